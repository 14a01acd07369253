/* Writing tensors to files or memory as other types. */
#ifndef INGOT_CONVERT_RUN_WRITE_H
#define INGOT_CONVERT_RUN_WRITE_H

#include <ingot/codec.h>

#include "base/staged_file.h"
#include "convert/run/meter.h"
#include "format/model.h"
#include "tensor/feedback.h"

typedef struct {
    const ingot_tensor *tensor;
    const ingot_entry *origin; /* Named in errors. May be NULL. */
    ingot_dtype dtype;
    ingot_overflow overflow;
    ingot_effort effort;
    /* NULL, or F32 values: one per column, for each of as many equal runs of rows as that makes. */
    const ingot_tensor *importance;
    ingot_feedback *feedback; /* May be NULL. Like importance, it counts only for a block format. */

    uint8_t *memory; /* Where it goes. If that is NULL, it goes to a place in a file. */
    ingot_staged_file *file;
    uint64_t offset;
    uint32_t *crc32; /* NULL, or gets the CRC-32 of what was written. */
} ingot_write;

/* Works through them in order, but reads a tensor only once, for all that have it. It leaves the meter unfinished. */
ingot_status ingot_write_tensors(const ingot_write *writes, size_t count, ingot_meter *meter, ingot_error *err);

#endif

/* Streaming tensors into files or memory as other types, a panel at a time on several threads. */
#ifndef INGOT_CONVERT_RUN_STREAM_H
#define INGOT_CONVERT_RUN_STREAM_H

#include <ingot/codec.h>
#include <ingot/run.h>

#include "format/model.h"
#include "os/file.h"

typedef struct {
    const ingot_tensor *tensor;
    const ingot_entry *source; /* Named in errors. May be NULL. */
    ingot_dtype dtype;
    ingot_overflow overflow;
    ingot_effort effort;
    /* NULL, or F32 values: one per column, for each of as many equal runs of rows as that makes. */
    const ingot_tensor *importance;

    uint8_t *memory; /* Where it goes. If that is NULL, it goes to a place in a file. */
    const char *path;
    ingot_os_file descriptor;
    uint64_t offset;
    uint32_t *crc32; /* NULL, or gets the CRC-32 of what was written. */
} ingot_stream_item;

ingot_status ingot_stream(const ingot_stream_item *items, size_t count, const ingot_run_options *options,
                          ingot_error *err);

#endif

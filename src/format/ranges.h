/* The byte ranges that a header gives its tensors, checked against each other and the file. */
#ifndef INGOT_FORMAT_RANGES_H
#define INGOT_FORMAT_RANGES_H

#include <inttypes.h>

#include "base/error.h"

typedef struct {
    uint64_t begin, end; /* From the start of the file. */
    const char *name;    /* Not terminated. */
    size_t name_length;
} ingot_range;

/* Sorts the ranges. Fails if one ends past `file_size`, giving the size that is needed, or if two overlap. */
ingot_status ingot_ranges_check(ingot_range *ranges, size_t count, uint64_t file_size, ingot_error *err);

/* "truncated: the file ends inside PART", with both sizes. */
static inline ingot_status ingot_fail_truncated(ingot_error *err, const char *part, uint64_t file_size,
                                                uint64_t needed) {
    return ingot_fail(err, INGOT_ERR_TRUNCATED,
                      "truncated or damaged: %s runs past the end of the file, which has %" PRIu64
                      " bytes and needs %" PRIu64 "; download it again",
                      part, file_size, needed);
}

/* As ingot_in_tensor(), for a name that is not terminated. */
ingot_status ingot_in_named(const char *kind, const char *name, size_t length, ingot_status status, ingot_error *err);

#endif

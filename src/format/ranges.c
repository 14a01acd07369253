#include "format/ranges.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/checked.h"

enum { SHOWN_NAME = 200 };

ingot_status ingot_in_named(const char *kind, const char *name, size_t length, ingot_status status, ingot_error *err) {
    if (status == INGOT_OK) return INGOT_OK;
    char terminated[SHOWN_NAME + 1];
    snprintf(terminated, sizeof terminated, "%.*s", (int)ingot_min(length, SHOWN_NAME), name);
    return ingot_in(kind, terminated, status, err);
}

static int compare_ranges(const void *left, const void *right) {
    const ingot_range *a = left, *b = right;
    return a->begin != b->begin ? (a->begin > b->begin) - (a->begin < b->begin) : (a->end > b->end) - (a->end < b->end);
}

static bool is_sorted(const ingot_range *ranges, size_t count) {
    for (size_t i = 1; i < count; i++) {
        if (compare_ranges(&ranges[i - 1], &ranges[i]) > 0) return false;
    }
    return true;
}

ingot_status ingot_ranges_check(ingot_range *ranges, size_t count, uint64_t file_size, ingot_error *err) {
    if (!is_sorted(ranges, count)) qsort(ranges, count, sizeof *ranges, compare_ranges);
    uint64_t needed = 0;
    for (size_t i = 0; i < count; i++) needed = ingot_max(needed, ranges[i].end);

    const ingot_range *previous = NULL;
    for (const ingot_range *range = ranges; range < ranges + count; range++) {
        ingot_status status = INGOT_OK;
        if (range->end > file_size) {
            status = ingot_fail_truncated(err, "its data", file_size, needed);
        } else if (range->begin == range->end) {
            continue;
        } else if (previous && range->begin < previous->end) {
            status = ingot_fail(err, INGOT_ERR_BAD_FILE, "its data overlaps that of tensor '%.*s'",
                                (int)ingot_min(previous->name_length, SHOWN_NAME), previous->name);
        }
        INGOT_TRY(ingot_in_named("tensor", range->name, range->name_length, status, err));
        previous = range;
    }
    return INGOT_OK;
}

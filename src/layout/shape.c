#include "layout/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"

ingot_shape_text ingot_format_shape(const uint64_t *shape, size_t rank) {
    enum { ROOM_TO_FINISH = sizeof ", 18446744073709551615, ...]" };
    ingot_shape_text out = {"["};
    size_t length = 1, k = 0;
    for (; k < rank && length + ROOM_TO_FINISH <= sizeof out.text; k++) {
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%" PRIu64, k ? ", " : "", shape[k]);
    }
    snprintf(out.text + length, sizeof out.text - length, "%s]", k < rank ? ", ..." : "");
    return out;
}

ingot_status ingot_rank_check(size_t rank, ingot_error *err) {
    if (rank <= INGOT_MAX_RANK) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_SHAPE, "rank %zu is above the limit of %d", rank, INGOT_MAX_RANK);
}

ingot_status ingot_shape_check(const uint64_t *shape, size_t rank, uint64_t *elements, ingot_error *err) {
    INGOT_REQUIRE(shape || rank == 0, err);
    INGOT_TRY(ingot_rank_check(rank, err));
    /* Zeros are left out, since strides multiply the other extents even in an empty shape. */
    uint64_t product = 1;
    for (size_t k = 0; k < rank; k++) {
        if (!ingot_checked_mul(product, ingot_max(shape[k], 1), &product) || product > INT64_MAX) {
            return ingot_fail(err, INGOT_ERR_OVERFLOW, "the element count of shape %s overflows",
                              ingot_format_shape(shape, rank).text);
        }
    }
    *elements = ingot_shape_product(shape, rank);
    return INGOT_OK;
}

uint64_t ingot_shape_product(const uint64_t *shape, size_t rank) {
    uint64_t product = 1;
    for (size_t k = 0; k < rank; k++) product *= shape[k];
    return product;
}

void ingot_row_major_strides(const uint64_t *shape, size_t rank, int64_t *strides) {
    uint64_t stride = 1;
    for (size_t k = rank; k-- > 0;) {
        strides[k] = (int64_t)stride;
        stride *= ingot_max(shape[k], 1);
    }
}

bool ingot_is_row_major(const uint64_t *shape, const int64_t *strides, size_t rank) {
    uint64_t stride = 1;
    bool matches = true;
    for (size_t k = rank; k-- > 0; stride *= shape[k]) matches &= shape[k] == 1 || strides[k] == (int64_t)stride;
    return matches || stride == 0;
}

bool ingot_same_shape(const uint64_t *a, size_t a_rank, const uint64_t *b, size_t b_rank) {
    return a_rank == b_rank && (a_rank == 0 || memcmp(a, b, a_rank * sizeof *a) == 0);
}

bool ingot_is_permutation(const uint64_t *order, size_t count) {
    bool seen[INGOT_MAX_RANK] = {false};
    if (count > INGOT_MAX_RANK) return false;
    for (size_t k = 0; k < count; k++) {
        if (order[k] >= count || seen[order[k]]) return false;
        seen[order[k]] = true;
    }
    return true;
}

bool ingot_strides_reach(const uint64_t *shape, const int64_t *strides, size_t rank, int64_t start, int64_t *lowest,
                         int64_t *highest) {
    *lowest = *highest = start;
    for (size_t k = 0; k < rank; k++) {
        int64_t step, *end = strides[k] < 0 ? lowest : highest;
        if (__builtin_mul_overflow((int64_t)shape[k] - 1, strides[k], &step)) return false;
        if (__builtin_add_overflow(*end, step, end)) return false;
    }
    return true;
}

uint64_t ingot_region_of_range(const uint64_t *shape, size_t rank, uint64_t first, uint64_t count, ingot_region *out) {
    uint64_t covered = 1;
    bool inner_axes_are_whole = true;
    for (size_t k = rank; k-- > 0; first /= shape[k]) {
        out->start[k] = first % shape[k];
        out->extent[k] = inner_axes_are_whole ? ingot_min(shape[k] - out->start[k], count / covered) : 1;
        inner_axes_are_whole &= out->extent[k] == shape[k];
        covered *= out->extent[k];
    }
    return covered;
}

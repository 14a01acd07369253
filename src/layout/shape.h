/* Shapes, and regions within them. */
#ifndef INGOT_LAYOUT_SHAPE_H
#define INGOT_LAYOUT_SHAPE_H

#include <ingot/error.h>
#include <ingot/shape.h>

/* A box of indices. Its rank is that of the shape that it lies in. */
typedef struct {
    uint64_t start[INGOT_MAX_RANK], extent[INGOT_MAX_RANK];
} ingot_region;

/* "[2, 3]", for messages. A long shape is cut short. */
typedef struct {
    char text[160];
} ingot_shape_text;

ingot_shape_text ingot_format_shape(const uint64_t *shape, size_t rank);

ingot_status ingot_rank_check(size_t rank, ingot_error *err);

/* Checks a caller's shape, which may be a scalar or empty. Its element count fits int64_t, as strides must. */
ingot_status ingot_shape_check(const uint64_t *shape, size_t rank, uint64_t *elements, ingot_error *err);

/* These take shapes whose product is known to fit. */
uint64_t ingot_shape_product(const uint64_t *shape, size_t rank);
void ingot_row_major_strides(const uint64_t *shape, size_t rank, int64_t *strides);
bool ingot_is_row_major(const uint64_t *shape, const int64_t *strides, size_t rank);

static inline uint64_t ingot_greatest_common_divisor(uint64_t a, uint64_t b) {
    return b == 0 ? a : ingot_greatest_common_divisor(b, a % b);
}

bool ingot_same_shape(const uint64_t *a, size_t a_rank, const uint64_t *b, size_t b_rank);
bool ingot_is_permutation(const uint64_t *order, size_t count);

/* The lowest and highest offsets that a non-empty shape reaches from `start`. False if one overflows. */
bool ingot_strides_reach(const uint64_t *shape, const int64_t *strides, size_t rank, int64_t start, int64_t *lowest,
                         int64_t *highest);

/* The largest region that starts at row-major position `first` and covers consecutive positions, at most `count` of
 * them. Returns how many it covers. */
uint64_t ingot_region_of_range(const uint64_t *shape, size_t rank, uint64_t first, uint64_t count, ingot_region *out);

#endif

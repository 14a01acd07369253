/* Size arithmetic. The checked forms return false on overflow. */
#ifndef INGOT_BASE_CHECKED_H
#define INGOT_BASE_CHECKED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

_Static_assert(sizeof(size_t) == sizeof(uint64_t), "ingot needs a 64-bit target: file sizes are held in size_t");

#define INGOT_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline bool ingot_checked_add(uint64_t a, uint64_t b, uint64_t *out) {
    return !__builtin_add_overflow(a, b, out);
}
static inline bool ingot_checked_mul(uint64_t a, uint64_t b, uint64_t *out) {
    return !__builtin_mul_overflow(a, b, out);
}

/* The element count of a shape. Extents that overflow are refused even beside a zero, since strides multiply them. */
static inline bool ingot_checked_product(const uint64_t *extents, size_t rank, uint64_t *out) {
    uint64_t product = 1;
    bool empty = false;
    for (size_t k = 0; k < rank; k++) {
        empty |= extents[k] == 0;
        if (extents[k] != 0 && !ingot_checked_mul(product, extents[k], &product)) return false;
    }
    *out = empty ? 0 : product;
    return true;
}

/* Whether `length` units from `offset` lie within `size`. */
static inline bool ingot_range_fits(uint64_t offset, uint64_t length, uint64_t size) {
    return offset <= size && length <= size - offset;
}

static inline uint64_t ingot_min(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t ingot_max(uint64_t a, uint64_t b) { return a > b ? a : b; }
static inline uint64_t ingot_ceil_div(uint64_t a, uint64_t b) { return a / b + (a % b != 0); }
static inline uint64_t ingot_round_up(uint64_t a, uint64_t b) { return ingot_ceil_div(a, b) * b; }

#endif

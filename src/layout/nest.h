/* Strided copies, as nests of loops. Every rearrangement of stored units comes down to these. */
#ifndef INGOT_LAYOUT_NEST_H
#define INGOT_LAYOUT_NEST_H

#include "layout/shape.h"

/* `from` and `to` are strides in the source and in the destination, in units. */
typedef struct {
    uint64_t extent;
    int64_t from, to;
} ingot_loop;

/* Here `from` and `to` are the offsets of the first unit. Loops are listed outermost first. Every extent is at least 2,
 * so a nest whose unit count fits 64 bits has room for all its loops. */
typedef struct {
    int64_t from, to;
    size_t depth;
    ingot_loop loops[INGOT_MAX_RANK];
} ingot_nest;

static inline void ingot_nest_start(ingot_nest *nest, int64_t from, int64_t to) {
    nest->from = from;
    nest->to = to;
    nest->depth = 0;
}

/* `extent` is not zero. */
static inline void ingot_nest_add(ingot_nest *nest, uint64_t extent, int64_t from, int64_t to) {
    if (extent > 1) nest->loops[nest->depth++] = (ingot_loop){extent, from, to};
}

/* Rewrites the nest so that it pairs the same units but walks the source forwards, with the largest stride outermost
 * and as few loops as can be. */
void ingot_nest_simplify(ingot_nest *nest);

/* From elements to blocks of `block` elements. A loop with strides of 1 runs over whole blocks, and every other
 * number is a multiple of `block`. */
void ingot_nest_in_blocks(ingot_nest *nest, uint64_t block);

/* A place in a nest's outer loops. Start it with the nest's offsets and zero indices. */
typedef struct {
    int64_t from, to;
    uint64_t index[INGOT_MAX_RANK];
} ingot_cursor;

/* Takes one step through the first `depth` loops. False after the last. */
static inline bool ingot_cursor_next(ingot_cursor *cursor, const ingot_loop *loops, size_t depth) {
    for (size_t k = depth; k-- > 0;) {
        const bool wraps = ++cursor->index[k] == loops[k].extent;
        const int64_t steps = wraps ? 1 - (int64_t)loops[k].extent : 1;
        cursor->from += steps * loops[k].from;
        cursor->to += steps * loops[k].to;
        if (!wraps) return true;
        cursor->index[k] = 0;
    }
    return false;
}

/* Copies units of `unit_bits`, which is below 8 or a multiple of 8. Bits of `dst` outside those units are kept.
 * Pointers may have any alignment, and the two sides must not overlap. The nest is used up. */
void ingot_nest_copy(ingot_nest *nest, size_t unit_bits, const uint8_t *src, uint8_t *dst);

#endif

#include "layout/nest.h"

#include <stdlib.h>

#include "layout/plane.h"

/* A copy this large would only push itself, and everything else, out of the caches. */
enum { STREAMING_BYTES = 8 << 20 };

static bool belongs_outside(ingot_loop a, ingot_loop b) {
    return a.from != b.from ? a.from > b.from : llabs(a.to) > llabs(b.to);
}

/* Whether each step of `outer` starts where `inner` would have gone next. */
static bool continues(ingot_loop outer, ingot_loop inner) {
    return (uint64_t)outer.from == (uint64_t)inner.from * inner.extent &&
           (uint64_t)outer.to == (uint64_t)inner.to * inner.extent;
}

void ingot_nest_simplify(ingot_nest *nest) {
    ingot_loop *loops = nest->loops;
    for (size_t k = 0; k < nest->depth; k++) {
        ingot_loop loop = loops[k];
        if (loop.from < 0) {
            nest->from += (int64_t)(loop.extent - 1) * loop.from;
            nest->to += (int64_t)(loop.extent - 1) * loop.to;
            loop = (ingot_loop){loop.extent, -loop.from, -loop.to};
        }
        size_t place = k;
        for (; place > 0 && belongs_outside(loop, loops[place - 1]); place--) loops[place] = loops[place - 1];
        loops[place] = loop;
    }
    size_t kept = 0;
    for (size_t k = 0; k < nest->depth; k++) {
        ingot_loop loop = loops[k];
        if (kept > 0 && continues(loops[kept - 1], loop)) loop.extent *= loops[--kept].extent;
        loops[kept++] = loop;
    }
    nest->depth = kept;
}

static bool is_run(ingot_loop loop) { return loop.from == 1 && loop.to == 1; }

void ingot_nest_in_blocks(ingot_nest *nest, uint64_t block) {
    if (block == 1) return;
    const int64_t size = (int64_t)block;
    const size_t depth = nest->depth;
    ingot_nest_start(nest, nest->from / size, nest->to / size);
    for (size_t k = 0; k < depth; k++) {
        const ingot_loop loop = nest->loops[k];
        if (is_run(loop)) {
            ingot_nest_add(nest, loop.extent / block, 1, 1);
        } else {
            ingot_nest_add(nest, loop.extent, loop.from / size, loop.to / size);
        }
    }
}

static ingot_loop take_loop(ingot_nest *nest, size_t at) {
    const ingot_loop loop = nest->loops[at];
    for (nest->depth--; at < nest->depth; at++) nest->loops[at] = nest->loops[at + 1];
    return loop;
}

/* The loop with the shortest step on one side, or a single step if there are no loops left. */
static ingot_loop take_shortest(ingot_nest *nest, bool in_source) {
    if (nest->depth == 0) return (ingot_loop){1, 0, 0};
    size_t best = 0;
    for (size_t k = 1; k < nest->depth; k++) {
        const ingot_loop *loop = &nest->loops[k], *rival = &nest->loops[best];
        if (in_source ? loop->from <= rival->from : llabs(loop->to) <= llabs(rival->to)) best = k;
    }
    return take_loop(nest, best);
}

/* Removes a loop that is consecutive on both sides, and returns its length. */
static uint64_t take_run(ingot_nest *nest) {
    for (size_t k = 0; k < nest->depth; k++) {
        if (is_run(nest->loops[k])) return take_loop(nest, k).extent;
    }
    return 1;
}

static bool falls_on_bytes(const ingot_nest *nest, uint64_t run, size_t unit_bits) {
    uint64_t all = run | (uint64_t)nest->from | (uint64_t)nest->to;
    for (size_t k = 0; k < nest->depth; k++) all |= (uint64_t)nest->loops[k].from | (uint64_t)nest->loops[k].to;
    return unit_bits % 8 == 0 || (all & -all) * unit_bits % 8 == 0;
}

/* Multiplies every offset and stride by `unit_bits`, then divides it by `divisor`. */
static void rescale(ingot_nest *nest, size_t unit_bits, int64_t divisor) {
    const int64_t bits = (int64_t)unit_bits;
    nest->from = nest->from * bits / divisor;
    nest->to = nest->to * bits / divisor;
    for (size_t k = 0; k < nest->depth; k++) {
        nest->loops[k].from = nest->loops[k].from * bits / divisor;
        nest->loops[k].to = nest->loops[k].to * bits / divisor;
    }
}

void ingot_nest_copy(ingot_nest *nest, size_t unit_bits, const uint8_t *src, uint8_t *dst) {
    ingot_nest_simplify(nest);
    const uint64_t run = take_run(nest);
    const bool in_bytes = falls_on_bytes(nest, run, unit_bits);
    rescale(nest, unit_bits, in_bytes ? 8 : 1);

    ingot_plane plane = {.cell = run * unit_bits / (in_bytes ? 8 : 1)};
    uint64_t total = plane.cell;
    for (size_t k = 0; k < nest->depth; k++) total *= nest->loops[k].extent;
    plane.streaming = in_bytes && total >= STREAMING_BYTES;
    plane.inner = take_shortest(nest, false);
    plane.outer = take_shortest(nest, true);

    ingot_cursor at = {.from = nest->from, .to = nest->to};
    do {
        if (in_bytes) {
            ingot_plane_copy(&plane, src + at.from, dst + at.to);
        } else {
            ingot_plane_copy_bits(&plane, src, at.from, dst, at.to);
        }
    } while (ingot_cursor_next(&at, nest->loops, nest->depth));
    if (plane.streaming) ingot_plane_finish_streaming();
}

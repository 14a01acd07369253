/* Between the bytes of a K format's block and its values. Codes pass through an array of bytes, in value order. */
#ifndef INGOT_CODEC_STAGES_K_BLOCKS_H
#define INGOT_CODEC_STAGES_K_BLOCKS_H

#include "codec/stages/decode.h"
#include "codec/stages/search_input.h"

enum { K_VALUES = 256 };

/* A plane holds some of the bits of every code. Each `run` of its bytes covers 8 / bits runs of values, the first in
 * the lowest bits. */
typedef struct {
    size_t at, run; /* In bytes. `run` is a multiple of 32. */
    int first_bit, bits;
} code_plane;

/* Wider than some CPUs' registers, so never a parameter or a result. */
typedef uint16_t plane_bytes __attribute__((vector_size(32)));

/* Takes `bits` bits of each of 32 bytes, from bit `from_bit` on, and adds them to `sum` at `to_bit`. */
INLINE void add_bits(plane_bytes *sum, int to_bit, const uint8_t *from, int from_bit, int bits) {
    plane_bytes bytes;
    memcpy(&bytes, from, sizeof bytes);
    bytes = to_bit > from_bit ? bytes << (to_bit - from_bit) : bytes >> (from_bit - to_bit);
    *sum |= bytes & (uint16_t)(0x0101 * (((1 << bits) - 1) << to_bit));
}

INLINE void pack_plane(const uint8_t *codes, code_plane plane, uint8_t *block) {
    const size_t fields = (size_t)(8 / plane.bits);
    UNROLLED
    for (size_t at = 0; at < K_VALUES / fields; at += sizeof(plane_bytes)) {
        const uint8_t *first = codes + at / plane.run * plane.run * fields + at % plane.run;
        plane_bytes packed = {0};
        UNROLLED
        for (size_t f = 0; f < fields; f++) {
            add_bits(&packed, (int)f * plane.bits, first + f * plane.run, plane.first_bit, plane.bits);
        }
        memcpy(block + plane.at + at, &packed, sizeof packed);
    }
}

/* The codes, less `middle`, whose bits `count` planes hold between them. */
INLINE void unpack_planes(const uint8_t *block, const code_plane *planes, size_t count, uint8_t middle,
                          uint8_t codes[K_VALUES]) {
    typedef uint8_t u8x32 __attribute__((vector_size(sizeof(plane_bytes))));
    UNROLLED
    for (size_t i = 0; i < K_VALUES; i += sizeof(plane_bytes)) {
        plane_bytes sum = {0};
        UNROLLED
        for (size_t p = 0; p < count; p++) {
            const code_plane plane = planes[p];
            const size_t fields = (size_t)(8 / plane.bits), run = i / plane.run;
            add_bits(&sum, plane.first_bit, block + plane.at + run / fields * plane.run + i % plane.run,
                     (int)(run % fields) * plane.bits, plane.bits);
        }
        const u8x32 levels = (u8x32)sum - middle;
        memcpy(codes + i, &levels, sizeof levels);
    }
}

/* to[i] = steps[g] * codes[i] - offsets[g], where g is the group of i. `offsets` may be NULL. */
INLINE void put_groups(float *to, const uint8_t *codes, size_t group_values, const float *steps, const float *offsets,
                       bool stream) {
    /* Widening loads from memory is cheaper than the shuffles that a compiler would put in their place. */
    __asm__("" : "+r"(codes), "+r"(steps) : : "memory");
    UNROLLED
    for (size_t first = 0; first < K_VALUES; first += group_values) {
        const vf32 step = f32_all(steps[first / group_values]);
        const vf32 offset = f32_all(offsets ? offsets[first / group_values] : 0);
        UNROLLED
        for (size_t i = first; i < first + group_values; i += LANES) {
            const vf32 scaled = i32_to_f32(load_i8_widened(codes + i)) * step;
            put_values(to + i, offsets ? scaled - offset : scaled, stream);
        }
    }
}

/* The codes of the block in one lane: round(value * slopes[g] + intercepts[g]), clamped to [0, top_code]. */
INLINE void round_groups(search_input values, size_t group_values, const vf32 *slopes, const vf32 *intercepts,
                         size_t lane, int top_code, uint8_t codes[K_VALUES]) {
    UNROLLED
    for (size_t first = 0; first < K_VALUES; first += VECTOR_BYTES) {
        vf32 x[4];
        vi32 four[4];
        load_four_vectors(input_from(values, lane * K_VALUES + first), x);
        UNROLLED
        for (size_t k = 0; k < 4; k++) {
            const size_t g = (first + k * LANES) / group_values;
            /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the search sets every group. */
            const vf32 slope = f32_all(slopes[g][lane]), intercept = f32_all(intercepts[g][lane]);
            four[k] = f32_to_nearest_i32(f32_fma(x[k], slope, intercept));
        }
        store_i32(codes + first, (vi32)i8_min(i8_max(i8_narrow(four), i8_all(0)), i8_all((int8_t)top_code)));
    }
}

/* Writes the planes of LANES blocks. The last plane holds the top bit. */
INLINE void write_planes(search_input values, size_t group_values, const vf32 *slopes, const vf32 *intercepts,
                         const code_plane *planes, size_t count, size_t block_bytes, uint8_t *out) {
    const int top_code = (1 << (planes[count - 1].first_bit + planes[count - 1].bits)) - 1;
    for (size_t lane = 0; lane < LANES; lane++) {
        uint8_t codes[K_VALUES];
        round_groups(values, group_values, slopes, intercepts, lane, top_code, codes);
        UNROLLED
        for (size_t p = 0; p < count; p++) pack_plane(codes, planes[p], out + lane * block_bytes);
    }
}

#endif

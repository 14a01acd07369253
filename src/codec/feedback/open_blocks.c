/* A format says only where its codes lie and what they stand for. Its scales and offsets are found by asking its own
 * formula what two codes would give. */
#include "codec/feedback/open_blocks.h"

#include <string.h>

#include "base/endian.h"
#include "codec/scalar/fp4.h"
#include "codec/scalar/iq4.h"
#include "codec/scalar/q2_k.h"
#include "codec/scalar/q3_k.h"
#include "codec/scalar/q4_k_q5_k.h"
#include "codec/scalar/q4_q5.h"
#include "codec/scalar/q6_k.h"
#include "codec/scalar/q8.h"

/* The next `bits` bits of every code, from the lowest up. Each `run` of its bytes covers 8 / bits runs of values, the
 * first in the lowest bits. */
typedef struct {
    size_t at, run;
    unsigned bits;
} plane;

typedef struct {
    size_t group_length;
    enum { UNSIGNED, SIGNED, IQ4, FP4 } levels;
    plane planes[2];
} open_format;

#define NIBBLES(at) \
    { (at), 16, 4 }
#define FIVE_BITS(at)                                    \
    {                                                    \
        NIBBLES((at) + FIFTH_BITS_BYTES), { (at), 1, 1 } \
    }

static const open_format formats[INGOT_DTYPE_COUNT] = {
    [INGOT_DTYPE_Q4_0] = {32, UNSIGNED, {NIBBLES(Q4_Q5_CODES_AFTER_D)}},
    [INGOT_DTYPE_Q4_1] = {32, UNSIGNED, {NIBBLES(Q4_Q5_CODES_AFTER_M)}},
    [INGOT_DTYPE_Q5_0] = {32, UNSIGNED, FIVE_BITS(Q4_Q5_CODES_AFTER_D)},
    [INGOT_DTYPE_Q5_1] = {32, UNSIGNED, FIVE_BITS(Q4_Q5_CODES_AFTER_M)},
    [INGOT_DTYPE_Q8_0] = {32, SIGNED, {{Q8_0_CODES_AT, 32, 8}}},
    [INGOT_DTYPE_Q2_K] = {16, UNSIGNED, {{Q2_K_CODES_AT, 32, 2}}},
    [INGOT_DTYPE_Q3_K] = {16, UNSIGNED, {{Q3_K_LOW_BITS_AT, 32, 2}, {0, 32, 1}}},
    [INGOT_DTYPE_Q4_K] = {32, UNSIGNED, {{Q4_K_NIBBLES_AT, 32, 4}}},
    [INGOT_DTYPE_Q5_K] = {32, UNSIGNED, {{Q5_K_NIBBLES_AT, 32, 4}, {Q5_K_FIFTH_BITS_AT, 32, 1}}},
    [INGOT_DTYPE_Q6_K] = {16, UNSIGNED, {{0, 64, 4}, {Q6_K_TOP_BITS_AT, 32, 2}}},
    [INGOT_DTYPE_IQ4_NL] = {32, IQ4, {NIBBLES(IQ4_NL_NIBBLES_AT)}},
    [INGOT_DTYPE_IQ4_XS] = {32, IQ4, {NIBBLES(IQ4_XS_NIBBLES_AT)}},
    [INGOT_DTYPE_MXFP4] = {32, FP4, {NIBBLES(MXFP4_PAIRS_AT)}},
    [INGOT_DTYPE_NVFP4] = {NVFP4_RUN, FP4, {{NVFP4_PAIRS_AT, 8, 4}}},
};

bool ingot_blocks_can_open(ingot_dtype dtype) { return formats[dtype].group_length > 0; }

#define E2M1 \
    { -6, -4, -3, -2, -1.5F, -1, -0.5F, 0, 0.5F, 1, 1.5F, 2, 3, 4, 6, 6 }
const ingot_level_set ingot_e2m1_levels = {true, .levels = E2M1, .codes = E2M1};

/* A format's levels, and those of the codes whose bits are all clear and all set. */
typedef struct {
    ingot_level_set set;
    float of_clear, of_set;
} format_levels;

static format_levels levels_of(const open_format *format) {
    static const float fp4_codes[16] = {15, 14, 13, 12, 11, 10, 9, 0, 1, 2, 3, 4, 5, 6, 7, 7};
    const float top = (float)((1 << (format->planes[0].bits + format->planes[1].bits)) - 1);
    if (format->levels == UNSIGNED) return (format_levels){{.highest = top}, 0, top};
    if (format->levels == SIGNED) return (format_levels){{.lowest = -INT8_MAX, .highest = INT8_MAX}, 0, -1};
    format_levels l = {ingot_e2m1_levels, 0, ingot_e2m1_levels.levels[0]};
    if (format->levels == IQ4) l = (format_levels){{.has_table = true}, iq4_levels[0], iq4_levels[15]};
    for (size_t k = 0; k < 16; k++) {
        if (format->levels == IQ4) l.set.levels[k] = iq4_levels[k];
        l.set.codes[k] = format->levels == IQ4 ? (float)k : fp4_codes[k];
    }
    return l;
}

typedef struct {
    const ingot_tile *tile;
    const open_format *format;
    const ingot_codec *codec;
    format_levels levels;
    size_t block_values, block_bytes;
} opener;

/* Gives every code of a row one pattern of bits, and decodes that. */
static void decode_filled(const opener *o, uint8_t *row, int bits, float *values) {
    for (size_t b = 0; b < o->tile->columns / o->block_values; b++) {
        for (const plane *p = o->format->planes; p < o->format->planes + 2; p++)
            memset(row + b * o->block_bytes + p->at, bits, o->block_values / 8 * p->bits);
    }
    o->codec->decode(row, values, o->tile->columns);
}

static void open_row(const opener *o, size_t row, uint8_t *blocks) {
    const ingot_tile *tile = o->tile;
    float *clear = tile->turned, *set = clear + tile->columns; /* It is not in use yet. */
    decode_filled(o, blocks, 0, clear);
    decode_filled(o, blocks, UINT8_MAX, set);
    for (size_t i = 0, at = row; i < tile->columns; i += o->format->group_length, at += INGOT_TILE_ROWS) {
        tile->scales[at] = (set[i] - clear[i]) / (o->levels.of_set - o->levels.of_clear);
        tile->offsets[at] = clear[i] - tile->scales[at] * o->levels.of_clear;
    }
}

/* Eight bytes at a time, where they lie side by side. */
static void put_plane(plane p, unsigned first_bit, const uint8_t *codes, size_t count, uint8_t *to) {
    const size_t width = p.run < 8 ? 1 : 8;
    const uint64_t mask = UINT64_MAX / UINT8_MAX * ((1U << p.bits) - 1);
    for (const uint8_t *end = codes + count; codes < end; codes += p.run * 8 / p.bits, to += p.run) {
        for (size_t i = 0; i < p.run; i += width) {
            uint64_t packed = 0;
            for (size_t shift = 0, from = i; shift < 8; shift += p.bits, from += p.run)
                packed |= (ingot_load_u64(codes + from) >> first_bit & mask) << shift;
            if (width == 8) ingot_store_u64(to + i, packed);
            if (width == 1) to[i] = (uint8_t)packed;
        }
    }
}

static void close_row(const opener *o, size_t row, uint8_t *blocks) {
    const ingot_tile *tile = o->tile;
    const plane *planes = o->format->planes;
    uint8_t *codes = (uint8_t *)tile->turned; /* It is no longer in use. */
    const ingot_encode_params params = {.columns = tile->columns, .overflow = INGOT_OVERFLOW_SATURATE};
    (void)tile->kernels->of[INGOT_DTYPE_I8]->encode(tile->values + row * tile->columns, codes, tile->columns, &params);
    for (size_t i = 0; i < tile->columns; i += o->block_values, blocks += o->block_bytes) {
        put_plane(planes[0], 0, codes + i, o->block_values, blocks + planes[0].at);
        if (planes[1].bits > 0) put_plane(planes[1], planes[0].bits, codes + i, o->block_values, blocks + planes[1].at);
    }
}

void ingot_choose_codes_again(const ingot_tile *tile, const ingot_gains *gains, ingot_dtype dtype, uint8_t *blocks) {
    const opener o = {tile,
                      &formats[dtype],
                      tile->kernels->of[dtype],
                      levels_of(&formats[dtype]),
                      ingot_dtype_block_elements(dtype),
                      ingot_dtype_block_bytes(dtype)};
    const size_t row_bytes = ingot_dtype_bytes_of(dtype, tile->columns);
    for (size_t row = 0; row < tile->rows; row++) open_row(&o, row, blocks + row * row_bytes);
    ingot_tile_round(tile, gains, &o.levels.set, o.format->group_length);
    for (size_t row = 0; row < tile->rows; row++) close_row(&o, row, blocks + row * row_bytes);
}

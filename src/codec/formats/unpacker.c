/* Decoding quantized checkpoints: stored bits to codes, and codes to values. */
#include "base/checked.h"
#include "codec/packings.h"
#include "codec/simd/lookup.h"
#include "codec/stages/decode.h"
#include "codec/stages/lanes.h"

/* Moves the four fields at the bottom of each 32-bit lane to a byte each. It takes vectors of any width. */
#define SPREAD_FIELDS(lanes, bits)                                                          \
    do {                                                                                    \
        const uint32_t pair = (1U << 2 * (bits)) - 1, one = ((1U << (bits)) - 1) * 0x10001; \
        (lanes) = ((lanes)&pair) | ((lanes) << (16 - 2 * (bits)) & pair << 16);             \
        (lanes) = ((lanes)&one) | ((lanes) << (8 - (bits)) & one << 8);                     \
    } while (0)

/* Four fields of 2 or 4 bits are whole bytes, which a widening load puts in their lane. */
INLINE void unpack_even_fields(const uint8_t *src, unsigned bits, bool swaps_pairs, uint8_t *codes, size_t count) {
    for (size_t i = 0; i < count; i += VECTOR_BYTES, src += VECTOR_BYTES / 8 * bits) {
        vu32 lanes = bits == 4 ? load_u16_widened(src) : (vu32)load_u8_widened(src);
        SPREAD_FIELDS(lanes, bits);
        store_u16(codes + i, swaps_pairs ? (vu16)lanes << 8 | (vu16)lanes >> 8 : (vu16)lanes);
    }
}

INLINE void unpack_odd_fields(const uint8_t *src, unsigned bits, uint8_t *codes, size_t count) {
    const u32x4 starts = (u32x4){0, 4, 8, 12} * bits;
    const u8x16 bytes_of_lanes = (u8x16)((starts >> 3) * 0x01010101 + 0x03020100);
    for (size_t i = 0; i < count; i += 16, src += 2 * bits) {
        u32x4 lanes = (u32x4)u8x16_lookup(load_u8x16(src), bytes_of_lanes) >> (starts & 7);
        SPREAD_FIELDS(lanes, bits);
        store_u8x16(codes + i, (u8x16)lanes);
    }
}

static void unpack_fields(const uint8_t *src, unsigned bits, uint8_t *codes, size_t count) {
    switch (bits) {
    case 2: unpack_even_fields(src, 2, false, codes, count); break;
    case 3: unpack_odd_fields(src, 3, codes, count); break;
    case 4: unpack_even_fields(src, 4, false, codes, count); break;
    case 5: unpack_odd_fields(src, 5, codes, count); break;
    default: unpack_odd_fields(src, 6, codes, count); break;
    }
}

static void unpack_high_nibbles_first(const uint8_t *src, uint8_t *codes, size_t count) {
    unpack_even_fields(src, 4, true, codes, count);
}

static void unpack_plane(const uint8_t *src, size_t unit, unsigned shift, unsigned bits, uint8_t *codes, size_t count) {
    const int32_t mask = (1 << bits) - 1;
    if (unit == 1) {
        const vi32 masks = (vi32)i8_all((int8_t)mask);
        for (size_t i = 0; i < count; i += VECTOR_BYTES) store_i32(codes + i, load_i32(src + i) >> shift & masks);
        return;
    }
    for (size_t i = 0; i < count; i += VECTOR_BYTES) {
        vi32 four[4];
        UNROLLED
        for (size_t k = 0; k < 4; k++) four[k] = load_i32(src + 4 * (i + k * LANES)) >> shift & mask;
        store_i32(codes + i, (vi32)u8_narrow(four));
    }
}

static void rows_of_band(const uint8_t *words, size_t word_stride, size_t count, uint8_t *rows, size_t row_stride) {
    enum { AHEAD = 48 }; /* Each word is in a line of its own, too far from the last for the hardware to foresee. */
    const size_t stride = word_stride / sizeof(float);
    for (size_t k = 0; k < count; k += LANES) {
        const float *first = (const float *)words + k * stride;
        for (size_t i = 0; i < LANES; i++) prefetch_values(first, (AHEAD + i) * stride, 1);
        UNROLLED
        for (size_t row = 0; row < INGOT_BAND; row += 4) {
            vf32 four[4];
            load_four_columns(first + row, stride, four);
            UNROLLED
            for (size_t i = 0; i < 4; i++) store_f32(rows + (row + i) * row_stride + k * sizeof(float), four[i]);
        }
    }
}

typedef struct {
    const uint8_t *codes;
    float codebook[16];
} level_source;

INLINE vf32 with_sign(vf32 magnitude, vi32 sign_on_top) { return (vf32)((vi32)magnitude ^ (sign_on_top & INT32_MIN)); }

/* A subnormal code, read as a normal one, is too large by just what the second term takes off. */
INLINE vf32 e4m3_levels(vi32 codes) {
    const vi32 fields = (vi32)((vu32)codes << 20) & 0x7F << 20;
    const vf32 normal = (vf32)(fields + ((127 - 7) << 23));
    const vf32 magnitude = f32_min(normal, normal + normal - 0x1p-6F);
    return with_sign(f32_select(fields == 0x7F << 20, (vf32)i32_all(F32_NAN_BITS), magnitude), codes);
}

INLINE vf32 e5m2_levels(vi32 codes) {
    const vi32 fields = (vi32)((vu32)codes << 21) & 0x7F << 21;
    const vf32 normal = (vf32)(fields + ((127 - 15) << 23));
    const vf32 magnitude = f32_min(normal, normal + normal - 0x1p-14F);
    const vi32 special = i32_select(fields == 0x7C << 21, i32_all(F32_INFINITY_BITS), i32_all(F32_NAN_BITS));
    return with_sign(f32_select(fields >= 0x7C << 21, (vf32)special, magnitude), codes);
}

INLINE vf32 levels_at(const level_source *source, ingot_levels levels, size_t i) {
    if (levels == INGOT_LEVELS_SIGNED) return i32_to_f32(load_i8_widened(source->codes + i));
    if (levels == INGOT_LEVELS_E4M3) return e4m3_levels(load_i8_widened(source->codes + i));
    if (levels == INGOT_LEVELS_E5M2) return e5m2_levels(load_i8_widened(source->codes + i));
    const vi32 codes = load_u8_widened(source->codes + i);
    if (levels == INGOT_LEVELS_MIRRORED)
        return with_sign(f32_lookup_of_eight(source->codebook, codes), (vi32)((vu32)codes << 28));
    return levels == INGOT_LEVELS_CODEBOOK ? f32_lookup(source->codebook, codes & 15) : i32_to_f32(codes);
}

/* What the loops below are compiled for. */
typedef struct {
    ingot_levels levels;
    bool has_biases, stream;
} scaling;

typedef struct {
    float scale, zero_point, bias;
} group_numbers;

INLINE group_numbers numbers_of(const ingot_row_groups *groups, scaling how, size_t group) {
    return (group_numbers){groups->scales[group],
                           groups->zero_points ? groups->zero_points[group] : groups->common_zero_point,
                           how.has_biases ? groups->biases[group] : 0};
}

INLINE vf32 values_at(const level_source *source, scaling how, group_numbers group, size_t i) {
    const vf32 values = (levels_at(source, how.levels, i) - group.zero_point) * group.scale;
    return how.has_biases ? values + group.bias : values;
}

enum { LINE = 16 }; /* The values of a cache line. */

INLINE void put_line(const level_source *source, scaling how, group_numbers group, size_t i, float *dst) {
    UNROLLED
    for (size_t k = i; k < i + LINE; k += LANES) put_values(dst + k, values_at(source, how, group, k), how.stream);
}

/* For groups so short that a loop over each would cost more than its values do. */
INLINE void scale_short_groups(const level_source *source, scaling how, ingot_row_groups groups, float *dst,
                               size_t count) {
    const int shift = __builtin_ctzll(groups.length);
    for (size_t i = 0; i < count; i += LINE)
        put_line(source, how, numbers_of(&groups, how, (groups.lead + i) >> shift), i, dst);
}

INLINE void scale_any_groups(const level_source *source, scaling how, ingot_row_groups groups, float *dst,
                             size_t count) {
    for (size_t i = 0, number = 0, end = groups.length - groups.lead; i < count; number++, end += groups.length) {
        const group_numbers group = numbers_of(&groups, how, number);
        end = ingot_min(end, count);
        for (; i + LINE <= end; i += LINE) put_line(source, how, group, i, dst);
        for (; i < end; i = ingot_min(i + LANES, end)) {
            const vf32 values = values_at(source, how, group, i);
            memcpy(dst + i, &values, ingot_min(LANES, end - i) * sizeof *dst);
        }
    }
}

INLINE void scale_groups(const level_source *source, scaling how, const ingot_row_groups *groups, float *dst,
                         size_t count) {
    const bool is_short = groups->length == LINE || groups->length == 2 * LINE || groups->length == 4 * LINE;
    if (is_short && (groups->lead | count) % LINE == 0) {
        scale_short_groups(source, how, *groups, dst, count);
    } else {
        scale_any_groups(source, how, *groups, dst, count);
    }
}

INLINE void scale_run(const level_source *source, scaling how, const ingot_row_groups *groups, float *dst,
                      size_t count) {
    const size_t group_starts = groups->lead + count <= groups->length ? 0 : groups->lead | groups->length;
    if (how.stream && ((uintptr_t)dst | group_starts * sizeof *dst) % STREAM_ALIGNMENT == 0) {
        scale_groups(source, (scaling){how.levels, how.has_biases, true}, groups, dst, count);
    } else {
        scale_groups(source, (scaling){how.levels, how.has_biases, false}, groups, dst, count);
    }
}

static void scale_codes(const uint8_t *codes, ingot_levels levels, const float *codebook,
                        const ingot_row_groups *groups, float *dst, size_t count, bool stream) {
    level_source source = {.codes = codes};
    if (codebook) memcpy(source.codebook, codebook, sizeof source.codebook);
#define SCALE_AS(levels, has_biases) scale_run(&source, (scaling){levels, has_biases, stream}, groups, dst, count)
    switch (levels) {
    case INGOT_LEVELS_SIGNED: SCALE_AS(INGOT_LEVELS_SIGNED, false); break;
    case INGOT_LEVELS_E4M3: SCALE_AS(INGOT_LEVELS_E4M3, false); break;
    case INGOT_LEVELS_E5M2: SCALE_AS(INGOT_LEVELS_E5M2, false); break;
    case INGOT_LEVELS_MIRRORED: SCALE_AS(INGOT_LEVELS_MIRRORED, false); break;
    case INGOT_LEVELS_CODEBOOK: SCALE_AS(INGOT_LEVELS_CODEBOOK, false); break;
    default: groups->biases ? SCALE_AS(INGOT_LEVELS_UNSIGNED, true) : SCALE_AS(INGOT_LEVELS_UNSIGNED, false); break;
    }
#undef SCALE_AS
}

/* A strip is LANES rows of a band. Memory takes its rows far faster one by one than interleaved. */
enum { STRIP_COLUMNS = 8192 / LANES, STRIP_STRIDE = STRIP_COLUMNS + 16 };

/* The codes of column `k` of a step. */
INLINE vi32 codes_of_column(const uint8_t *words, size_t stride, unsigned bits, size_t k) {
    const size_t word = k * bits / 32, shift = k * bits % 32;
    vu32 fields = (vu32)load_i32(words + word * stride) >> shift;
    if (shift + bits > 32) fields |= (vu32)load_i32(words + (word + 1) * stride) << (32 - shift);
    return (vi32)(fields & ((1U << bits) - 1));
}

/* Each column is a vector, so its scales are a load and not a gather. The values are then turned into rows. */
INLINE void scale_columns(const ingot_band *band, unsigned bits, size_t row, size_t column, float *strip) {
    const uint8_t *words = band->words + column * bits / 32 * band->word_stride + 4 * row;
    const float *zero_points = band->groups->zero_points + row, *scales = band->groups->scales + row;
    float turned[INGOT_BAND_STEP][LANES];
    UNROLLED
    for (size_t word = 0; word < bits; word++) __builtin_prefetch(words + word * band->word_stride + 4 * INGOT_BAND);
    UNROLLED
    for (size_t k = 0; k < INGOT_BAND_STEP; k++) {
        const size_t at = (size_t)band->group_of_column[column + k] * (sizeof(ingot_band_group) / sizeof(float));
        const vf32 levels = i32_to_f32(codes_of_column(words, band->word_stride, bits, k));
        store_f32(turned[k], (levels - load_f32(zero_points + at)) * load_f32(scales + at));
    }
    UNROLLED
    for (size_t i = 0; i < INGOT_BAND_STEP; i += 4) {
        const size_t first_column = i / LANES * LANES, first_row = i % LANES;
        vf32 four[4];
        load_four_columns(turned[first_column] + first_row, LANES, four);
        UNROLLED
        for (size_t k = 0; k < 4; k++) store_f32(strip + (first_row + k) * STRIP_STRIDE + first_column, four[k]);
    }
}

/* A finished strip, on its way out. */
typedef struct {
    const float *values;
    uint8_t *dst;
    ptrdiff_t stride;
    size_t rows, columns;
    size_t row, column; /* The next to go. */
} leaving_strip;

INLINE void put_part(leaving_strip *strip, size_t most, bool stream) {
    if (strip->row == strip->rows) return;
    const float *values = strip->values + strip->row * STRIP_STRIDE + strip->column;
    float *dst = (float *)(strip->dst + (ptrdiff_t)strip->row * strip->stride) + strip->column;
    const size_t count = ingot_min(most, strip->columns - strip->column);
    size_t i = 0;
    if (stream && (uintptr_t)dst % STREAM_ALIGNMENT == 0) {
        for (; i + LANES <= count; i += LANES) stream_f32(dst + i, load_f32(values + i));
    }
    if (i < count) memcpy((uint8_t *)dst + i * sizeof *dst, values + i, (count - i) * sizeof *dst);
    strip->column = strip->column + count < strip->columns ? strip->column + count : 0;
    strip->row += strip->column == 0;
}

static void put_rest(leaving_strip *strip, bool stream) {
    while (strip->row < strip->rows) put_part(strip, STRIP_COLUMNS, stream);
}

/* Each strip leaves in parts while the next is made, so that memory and arithmetic work at once. */
INLINE void scale_strips(ingot_band band, unsigned bits, float strips[2][LANES * STRIP_STRIDE], uint8_t *dst,
                         ptrdiff_t stride, bool stream) {
    leaving_strip last = {0};
    size_t turn = 0;
    for (size_t row = 0; row < band.rows; row += LANES) {
        for (size_t column = 0; column < band.lead + band.columns; column += STRIP_COLUMNS) {
            float *strip = strips[turn++ % 2];
            const size_t count = ingot_min(STRIP_COLUMNS, band.lead + band.columns - column);
            for (size_t c = 0; c < count; c += INGOT_BAND_STEP) {
                scale_columns(&band, bits, row, column + c, strip + c);
                put_part(&last, INGOT_BAND_STEP * LANES, stream);
            }
            put_rest(&last, stream);
            const size_t unwanted = column == 0 ? band.lead : 0;
            last =
                (leaving_strip){.values = strip + unwanted,
                                .dst = dst + (ptrdiff_t)row * stride + (column + unwanted - band.lead) * sizeof(float),
                                .stride = stride,
                                .rows = ingot_min(LANES, band.rows - row),
                                .columns = count - unwanted};
        }
    }
    put_rest(&last, stream);
}

static void scale_band(const ingot_band *band, uint8_t *dst, ptrdiff_t stride, bool stream) {
    _Alignas(64) float strips[2][LANES * STRIP_STRIDE];
    switch (band->bits) {
    case 2: scale_strips(*band, 2, strips, dst, stride, stream); break;
    case 3: scale_strips(*band, 3, strips, dst, stride, stream); break;
    case 4: scale_strips(*band, 4, strips, dst, stride, stream); break;
    default: scale_strips(*band, 8, strips, dst, stride, stream); break;
    }
}

static void end_streaming(void) { stream_fence(); }

const ingot_unpacker INGOT_CODEC(unpacker) = {
    unpack_fields, unpack_high_nibbles_first, unpack_plane, rows_of_band, scale_codes, scale_band, end_streaming};

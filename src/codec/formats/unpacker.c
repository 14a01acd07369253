/* Decoding quantized checkpoints: stored bits to codes, and codes to values. */
#include "base/checked.h"
#include "codec/packings.h"
#include "codec/simd/lookup.h"
#include "codec/stages/decode.h"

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

typedef enum { CODES, BIASED_CODES, CODEBOOK, FLOATS } level_kind;

typedef struct {
    const uint8_t *codes;
    const float *floats;
    int32_t codebook[16];
} level_source;

INLINE vf32 look_up(const int32_t codebook[16], vi32 codes) {
    const vi32 has_4 = (codes & 4) == 4;
    const vf32 low = f32_select(has_4, (vf32)i32_lookup(codebook + 4, codes), (vf32)i32_lookup(codebook, codes));
    const vf32 high = f32_select(has_4, (vf32)i32_lookup(codebook + 12, codes), (vf32)i32_lookup(codebook + 8, codes));
    return f32_select(codes > 7, high, low);
}

INLINE vf32 levels_at(const level_source *source, level_kind kind, size_t i) {
    if (kind == FLOATS) return load_f32(source->floats + i);
    const vi32 codes = load_u8_widened(source->codes + i);
    return kind == CODEBOOK ? look_up(source->codebook, codes) : i32_to_f32(codes);
}

INLINE float level_at(const level_source *source, level_kind kind, size_t i) {
    if (kind == FLOATS) return source->floats[i];
    return kind == CODEBOOK ? ingot_load_f32(source->codebook + source->codes[i]) : (float)source->codes[i];
}

INLINE void scale_groups(const level_source *source, level_kind kind, ingot_row_groups groups, float *dst, size_t count,
                         bool stream) {
    for (size_t i = 0, group = 0, end = groups.length - groups.lead; i < count; group++, end += groups.length) {
        const float scale = groups.scales[group], bias = kind == BIASED_CODES ? groups.biases[group] : 0;
        const float zero_point = groups.zero_points ? groups.zero_points[group] : groups.common_zero_point;
        end = ingot_min(end, count);
        for (; i + 16 <= end; i += 16) {
            UNROLLED
            for (size_t k = i; k < i + 16; k += LANES) {
                const vf32 values = (levels_at(source, kind, k) - zero_point) * scale;
                put_values(dst + k, kind == BIASED_CODES ? values + bias : values, stream);
            }
        }
        for (; i < end; i++) {
            const float value = (level_at(source, kind, i) - zero_point) * scale;
            ingot_store_f32(dst + i, kind == BIASED_CODES ? value + bias : value);
        }
    }
}

INLINE void scale_run(const level_source *source, level_kind kind, const ingot_row_groups *groups, float *dst,
                      size_t count, bool stream) {
    const size_t group_starts = groups->lead + count <= groups->length ? 0 : groups->lead | groups->length;
    if (stream && ((uintptr_t)dst | group_starts * sizeof *dst) % STREAM_ALIGNMENT == 0) {
        scale_groups(source, kind, *groups, dst, count, true);
    } else {
        scale_groups(source, kind, *groups, dst, count, false);
    }
}

static void scale_codes(const uint8_t *codes, const float *codebook, const ingot_row_groups *groups, float *dst,
                        size_t count, bool stream) {
    level_source source = {.codes = codes};
    if (codebook) {
        memcpy(source.codebook, codebook, sizeof source.codebook);
        scale_run(&source, CODEBOOK, groups, dst, count, stream);
    } else if (groups->biases) {
        scale_run(&source, BIASED_CODES, groups, dst, count, stream);
    } else {
        scale_run(&source, CODES, groups, dst, count, stream);
    }
}

static void scale_levels(const float *levels, const ingot_row_groups *groups, float *dst, size_t count, bool stream) {
    scale_run(&(level_source){.floats = levels}, FLOATS, groups, dst, count, stream);
}

/* A strip is LANES rows of a band. Memory takes its rows far faster one by one than interleaved. */
enum { STRIP_COLUMNS = 512, STRIP_STRIDE = STRIP_COLUMNS + 16 };

/* Sixteen columns are turned so that each is a vector. Their scales are then a load, and not a gather. */
INLINE void scale_columns(const ingot_band *band, size_t row, size_t column, float *strip) {
    vf32 four[4];
    float turned[16][LANES];
    load_four_columns((const float *)(band->codes + row * band->code_stride + column), band->code_stride / 4, four);
    UNROLLED
    for (size_t k = 0; k < 16; k++) {
        const ingot_band_group *group = band->groups + band->group_of_column[column + k];
        const vf32 levels = i32_to_f32((vi32)((vu32)four[k / 4] >> (k % 4 * 8) & 0xFF));
        store_f32(turned[k], (levels - load_f32(group->zero_points + row)) * load_f32(group->scales + row));
    }
    UNROLLED
    for (size_t i = 0; i < 16; i += 4) {
        const size_t first_column = i / LANES * LANES, first_row = i % LANES;
        load_four_columns(turned[first_column] + first_row, LANES, four);
        UNROLLED
        for (size_t k = 0; k < 4; k++) store_f32(strip + (first_row + k) * STRIP_STRIDE + first_column, four[k]);
    }
}

INLINE void put_row(const float *values, float *dst, size_t count, bool stream) {
    size_t i = 0;
    if (stream && (uintptr_t)dst % STREAM_ALIGNMENT == 0) {
        for (; i + LANES <= count; i += LANES) stream_f32(dst + i, load_f32(values + i));
    }
    if (i < count) memcpy((uint8_t *)dst + i * sizeof *dst, values + i, (count - i) * sizeof *dst);
}

static void scale_band(const ingot_band *given, uint8_t *dst, ptrdiff_t stride, bool stream) {
    const ingot_band band = *given;
    _Alignas(64) float strip[LANES * STRIP_STRIDE];
    for (size_t row = 0; row < band.rows; row += LANES) {
        for (size_t column = 0; column < band.columns; column += STRIP_COLUMNS) {
            const size_t count = ingot_min(STRIP_COLUMNS, band.columns - column);
            for (size_t c = 0; c < count; c += 16) scale_columns(&band, row, column + c, strip + c);
            for (size_t r = 0; r < ingot_min(LANES, band.rows - row); r++)
                put_row(strip + r * STRIP_STRIDE, (float *)(dst + (ptrdiff_t)(row + r) * stride) + column, count,
                        stream);
        }
    }
}

static void end_streaming(void) { stream_fence(); }

const ingot_unpacker INGOT_CODEC(unpacker) = {
    unpack_fields, unpack_high_nibbles_first, unpack_plane, scale_codes, scale_levels, scale_band, end_streaming};

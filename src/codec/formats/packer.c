/* Moving a checkpoint's codes into ggml blocks, and the steps of rounding values to a checkpoint's codes. */
#include "base/checked.h"
#include "codec/packings.h"
#include "codec/scalar/fp4.h"
#include "codec/scalar/ternary.h"
#include "codec/simd/lookup.h"
#include "codec/stages/nibbles.h"

/* What all the blocks of a group share. */
typedef struct {
    uint32_t head; /* The block's first bytes: its scale, and then its minimum if it has one. */
    uint8_t shift; /* Added to each code. */
} block_start;

INLINE bool has_minimum(ingot_dtype dtype) { return dtype == INGOT_DTYPE_Q4_1 || dtype == INGOT_DTYPE_Q5_1; }

/* Through the vector unit, which has an instruction for it. */
INLINE uint32_t f16_bits(float value) {
    uint16_t halves[LANES];
    store_f16_narrowed(halves, f32_all(value));
    return halves[0];
}

INLINE block_start start_of(ingot_dtype dtype, const ingot_row_groups *groups, size_t group) {
    const float scale = groups->scales[group];
    const float zero_point = groups->zero_points ? groups->zero_points[group] : groups->common_zero_point;
    if (dtype == INGOT_DTYPE_MXFP4) return (block_start){ingot_bits_of_f32(scale) >> 23, 0};
    if (has_minimum(dtype)) {
        const float minimum = groups->biases ? groups->biases[group] : -zero_point * scale;
        return (block_start){f16_bits(scale) | f16_bits(minimum) << 16, 0};
    }
    const int middle = dtype == INGOT_DTYPE_Q4_0 ? 8 : dtype == INGOT_DTYPE_Q5_0 ? 16 : dtype == INGOT_DTYPE_TQ2_0;
    return (block_start){f16_bits(scale), (uint8_t)(middle - (int)zero_point)};
}

INLINE uint8_t *pack_ternary_block(const uint8_t *codes, block_start start, uint8_t *to) {
    for (size_t byte = 0; byte < TQ2_0_D_AT; byte += 16) {
        const uint8_t *first = codes + byte / 32 * 128 + byte % 32;
        u8x16 packed = {0};
        UNROLLED
        for (int k = 0; k < 4; k++) packed |= shift_bytes_up(load_u8x16(first + 32 * k) + start.shift, 2 * k);
        store_u8x16(to + byte, packed);
    }
    ingot_store_u16(to + TQ2_0_D_AT, (uint16_t)start.head);
    return to + TQ2_0_BYTES;
}

INLINE size_t head_size(ingot_dtype dtype) {
    return dtype == INGOT_DTYPE_MXFP4 ? MXFP4_PAIRS_AT : has_minimum(dtype) ? Q4_Q5_CODES_AFTER_M : Q4_Q5_CODES_AFTER_D;
}

/* Returns the end of the block. Byte k of it has codes k and k + 16. Codes of four bits never need a shift. */
INLINE uint8_t *move_nibbles(ingot_dtype dtype, const uint8_t *nibbles, block_start start, uint8_t *to) {
    const u8x16 halves_in_turn = {0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15};
    const u16x8 fours = (u16x8)u8x16_lookup(load_u8x16(nibbles), halves_in_turn);
    const u16x8 swap = (fours ^ fours >> 4) & 0x00F0; /* Of the middle two nibbles. */
    ingot_store_u32(to, start.head);
    store_u8x16(to + head_size(dtype), (u8x16)(fours ^ swap ^ swap << 4));
    return to + head_size(dtype) + Q4_Q5_VALUES / 2;
}

/* Returns the end of the block. */
INLINE uint8_t *pack_block(ingot_dtype dtype, const uint8_t *codes, block_start start, uint8_t *to) {
    if (dtype == INGOT_DTYPE_TQ2_0) return pack_ternary_block(codes, start, to);
    const size_t head = head_size(dtype);
    const int bits = dtype == INGOT_DTYPE_Q8_0 ? 8 : dtype == INGOT_DTYPE_Q5_0 || dtype == INGOT_DTYPE_Q5_1 ? 5 : 4;
    const u8x16 halves[2] = {load_u8x16(codes) + start.shift, load_u8x16(codes + 16) + start.shift};
    ingot_store_u32(to, start.head); /* The codes overwrite what is too much. */
    if (bits == 8) {
        memcpy(to + head, halves, sizeof halves);
    } else {
        store_nibbles(to + head, halves, bits);
    }
    return to + head + Q4_Q5_VALUES / 8 * bits;
}

INLINE void pack_groups(ingot_dtype dtype, bool are_nibbles, const uint8_t *codes, ingot_row_groups groups,
                        uint8_t *dst, size_t count) {
    const size_t block = dtype == INGOT_DTYPE_TQ2_0 ? TQ_VALUES : Q4_Q5_VALUES;
    prefetch_values(groups.scales, 2 * count / groups.length, 1); /* Of a later run: rows may be taken in turns. */
    for (size_t i = 0, group = 0, end = groups.length - groups.lead; i < count; group++, end += groups.length) {
        const block_start start = start_of(dtype, &groups, group);
        for (end = ingot_min(end, count); i < end; i += block)
            dst =
                are_nibbles ? move_nibbles(dtype, codes + i / 2, start, dst) : pack_block(dtype, codes + i, start, dst);
    }
}

static void pack_blocks(ingot_dtype dtype, const uint8_t *codes, const ingot_row_groups *groups, uint8_t *dst,
                        size_t count) {
    switch (dtype) {
    case INGOT_DTYPE_Q4_0: pack_groups(INGOT_DTYPE_Q4_0, false, codes, *groups, dst, count); break;
    case INGOT_DTYPE_Q4_1: pack_groups(INGOT_DTYPE_Q4_1, false, codes, *groups, dst, count); break;
    case INGOT_DTYPE_Q5_0: pack_groups(INGOT_DTYPE_Q5_0, false, codes, *groups, dst, count); break;
    case INGOT_DTYPE_Q5_1: pack_groups(INGOT_DTYPE_Q5_1, false, codes, *groups, dst, count); break;
    case INGOT_DTYPE_Q8_0: pack_groups(INGOT_DTYPE_Q8_0, false, codes, *groups, dst, count); break;
    case INGOT_DTYPE_MXFP4: pack_groups(INGOT_DTYPE_MXFP4, false, codes, *groups, dst, count); break;
    default: pack_groups(INGOT_DTYPE_TQ2_0, false, codes, *groups, dst, count); break;
    }
}

static void pack_blocks_of_nibbles(ingot_dtype dtype, const uint8_t *nibbles, const ingot_row_groups *groups,
                                   uint8_t *dst, size_t count) {
    switch (dtype) {
    case INGOT_DTYPE_Q4_0: pack_groups(INGOT_DTYPE_Q4_0, true, nibbles, *groups, dst, count); break;
    case INGOT_DTYPE_Q4_1: pack_groups(INGOT_DTYPE_Q4_1, true, nibbles, *groups, dst, count); break;
    default: pack_groups(INGOT_DTYPE_MXFP4, true, nibbles, *groups, dst, count); break;
    }
}

/* A peak is the largest of the values' keys, as signed numbers: their bits, with `flip` flipped and `mask` kept. */
typedef struct {
    int32_t flip, mask;
} peak_key;

INLINE vi32 lane_peaks(const float *values, size_t count, peak_key key) {
    vi32 peaks = {0};
    for (size_t i = 0; i < count; i += LANES) peaks = i32_max(peaks, (load_i32(values + i) ^ key.flip) & key.mask);
    return peaks;
}

INLINE int32_t raised_peak(const float *values, size_t count, peak_key key, int32_t peak) {
    const size_t whole = count / LANES * LANES;
    const vi32 lanes = lane_peaks(values, whole, key);
    for (size_t k = 0; whole > 0 && k < LANES; k++) peak = lanes[k] > peak ? lanes[k] : peak;
    for (size_t i = whole; i < count; i++) {
        const int32_t own = ((int32_t)ingot_bits_of_f32(values[i]) ^ key.flip) & key.mask;
        if (own > peak) peak = own;
    }
    return peak;
}

INLINE void raise_by_key(const float *values, size_t count, size_t length, peak_key key, int32_t *peaks) {
    size_t i = 0;
    for (; length % LANES == 0 && (count - i) / LANES >= length; peaks += LANES) {
        vi32 of_groups[LANES];
        for (size_t k = 0; k < LANES; k++, i += length) of_groups[k] = lane_peaks(values + i, length, key);
        store_i32(peaks, i32_max(load_i32(peaks), fold_each(of_groups, i32_max)));
    }
    for (; i < count; i += length, peaks++) *peaks = raised_peak(values + i, ingot_min(length, count - i), key, *peaks);
}

static void raise_peaks(const float *values, size_t count, size_t length, int32_t *peaks) {
    raise_by_key(values, count, length, (peak_key){0, INT32_MAX}, peaks);
}

static void raise_extremes(const float *values, size_t count, size_t length, int32_t *below, int32_t *above) {
    raise_by_key(values, count, length, (peak_key){INT32_MIN, -1}, below);
    raise_by_key(values, count, length, (peak_key){0, -1}, above);
}

static void divide(float *values, size_t count, const ingot_row_groups *groups, float dead_zone) {
    const float *scales = groups->scales, *zero_points = groups->zero_points;
    const size_t length = groups->length;
    for (size_t i = 0; i < count;) {
        const float scale = *scales++, zero_point = zero_points ? *zero_points++ : -0.0F; /* Which changes no sign. */
        const size_t end = i + ingot_min(length, count - i);
        for (; i + LANES <= end; i += LANES) {
            const vf32 numbers = load_f32(values + i) / scale + zero_point;
            store_f32(values + i, f32_or_zero(f32_abs(numbers) > dead_zone, numbers));
        }
        for (; i < end; i++) {
            const float number = values[i] / scale + zero_point;
            values[i] = __builtin_fabsf(number) > dead_zone ? number : 0;
        }
    }
}

/* A binary search. Each step has so few limits that a lookup in four finds the one to test. */
static void count_limits(float *values, size_t count, const float *limits) {
    int32_t second[4] = {0}, third[4], fourth[2][4];
    for (size_t k = 0; k < 2; k++) ingot_store_f32(second + k, limits[8 * k + 3]);
    for (size_t k = 0; k < 4; k++) ingot_store_f32(third + k, limits[4 * k + 1]);
    for (size_t k = 0; k < 8; k++) ingot_store_f32(&fourth[k / 4][k % 4], limits[2 * k]);
    const float middle = limits[7];
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        const vf32 x = load_f32(values + i);
        const vi32 is_high = x > middle;
        vi32 code = -is_high;
        code += code - (x > (vf32)i32_lookup(second, code));
        code += code - (x > (vf32)i32_lookup(third, code));
        code += code - (x > f32_select(is_high, (vf32)i32_lookup(fourth[1], code), (vf32)i32_lookup(fourth[0], code)));
        store_f32(values + i, i32_to_f32(code));
    }
    for (; i < count; i++) {
        size_t code = 0;
        for (size_t step = 8; step > 0; step /= 2) code += values[i] > limits[code + step - 1] ? step : 0;
        values[i] = (float)code;
    }
}

const ingot_packer INGOT_CODEC(packer) = {pack_blocks, pack_blocks_of_nibbles, raise_peaks, raise_extremes, divide,
                                          count_limits};

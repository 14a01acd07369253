/* Q6_K packs 256 values, in sixteen groups of 16, into 210 bytes:
 *   | 128 pairs of low nibbles | 64 bytes of top two bits | 16 signed scales | d: f16 |
 *   value = (d * scale) * (code - 32)
 * In each half of the block, nibble pair j holds values j and j + 64, and top byte j values j + 0, 32, 64 and 96.
 *
 * The encoder puts the block's peak on a level, then tries a few stored scales for each group, starting at the
 * smallest that does not clip, and keeps the one with the least weighted error. Last it refits d.
 * Each lane is one block. */
#include "codec/batch.h"
#include "codec/stages/codes.h"
#include "codec/stages/decode.h"
#include "codec/stages/lanes.h"
#include "codec/stages/peaks.h"

enum {
    VALUES = 256,
    HALF = 128,
    BYTES = 210,
    TOP_BITS_AT = 128,
    SCALES_AT = 192,
    D_AT = 208,
    GROUPS = 16,
    GROUP_VALUES = 16,
    GROUP_PAIRS = 8,
    MIDDLE = 32, /* The code for zero. Levels run from -32 to 31. */
    TOP_SCALE = 127,
    PLAIN_TRIALS = 6,
    IMPORTANCE_TRIALS = 8,
    /* A group's peak in fixed point. Times the trial's factor it makes 32 * 2^16, so both get 10 or 11 bits. */
    PEAK_POSITION = 2048,
    TOP_ROOT_WEIGHT = 16383, /* Sixteen squares of residual * root / 2^16 add up within 31 bits. */
};

static float value_at(const uint8_t *block, size_t i) {
    const int low = block[64 * (i / HALF) + i % 64] >> (4 * (i / 64 % 2)) & 15;
    const int top = block[TOP_BITS_AT + 32 * (i / HALF) + i % 32] >> (2 * (i / 32 % 4)) & 3;
    return (f16_at(block + D_AT) * (float)(int8_t)block[SCALES_AT + i / GROUP_VALUES]) *
           (float)(low + 16 * top - MIDDLE);
}

INLINE bool decode_block(const uint8_t *block, float *to, bool stream) {
    if (!f16_is_finite(ingot_load_u16(block + D_AT))) return false;
    float steps[GROUPS];
    put_scaled(steps, block + SCALES_AT, GROUPS, load_f16(block + D_AT), false);
    UNROLLED
    for (size_t i = 0; i < VALUES; i += GROUP_VALUES) {
        const u16x8 low = (u16x8)load_u8x16(block + 64 * (i / HALF) + i % 64) >> (4 * (i / 64 % 2));
        const u16x8 top = (u16x8)load_u8x16(block + TOP_BITS_AT + 32 * (i / HALF) + i % 32) >> (2 * (i / 32 % 4));
        const u8x16 levels = (((u8x16)low & 15) | shift_bytes_up((u8x16)top & 3, 4)) - MIDDLE;
        put_scaled(to + i, &levels, GROUP_VALUES, steps[i / GROUP_VALUES], stream);
    }
    return true;
}

static void decode(const uint8_t *src, float *dst, size_t count) {
    decode_blocks(src, dst, count, VALUES, BYTES, decode_block, value_at);
}

typedef struct {
    vi16 position[GROUP_PAIRS];
    vi16 root_weight[GROUP_PAIRS];
    vf32 peak;
    vf32 root_unit;  /* What a root weight of 1 stands for, comparable between the groups of a block. */
    vf32 least_step; /* The smallest distance between levels that clips nothing. */
} fixed_group;

INLINE void weigh_by_importance(const float *importance, fixed_group *group) {
    vf32 roots[GROUP_VALUES], largest = {0};
    load_lanes(importance, VALUES, GROUP_VALUES, roots);
    for (size_t i = 0; i < GROUP_VALUES; i++) {
        roots[i] = f32_sqrt(roots[i]);
        largest = f32_max(largest, roots[i]);
    }
    const vf32 scale = (float)TOP_ROOT_WEIGHT / largest;
    for (size_t i = 0; i < GROUP_PAIRS; i++) group->root_weight[i] = to_fixed_pair(roots + 2 * i, scale, f32_all(0));
    group->root_unit = largest;
}

/* ggml weighs by x^2. The constant added to the root buys plain accuracy at almost no weighted cost. */
INLINE void weigh_plainly(fixed_group *group) {
    UNROLLED
    for (size_t i = 0; i < GROUP_PAIRS; i++)
        group->root_weight[i] = (vi16)(((vu16)i16_abs(group->position[i]) + PEAK_POSITION / 5) << 2);
    group->root_unit = f32_abs(group->peak);
}

INLINE void fix_group(const float *values, const float *importance, fixed_group *group) {
    vf32 x[GROUP_VALUES];
    load_lanes(values, VALUES, GROUP_VALUES, x);
    const reach extent = reach_of(x, GROUP_VALUES);
    group->peak = peak_of(extent);
    /* The peak gets the longer, negative side. A value may pass the last level by a little under half a step. */
    const vf32 far = f32_abs(group->peak), near = f32_min((vf32)extent.above, (vf32)extent.below);
    group->least_step = f32_max(far * (1 / (MIDDLE + 0.35F)), near * (1 / (MIDDLE - 0.55F)));
    const vf32 scale = (float)PEAK_POSITION / f32_max(far, f32_all(0x1p-60F)); /* Far below any F16 scale. */
    UNROLLED
    for (size_t i = 0; i < GROUP_PAIRS; i++) group->position[i] = to_fixed_pair(x + 2 * i, scale, f32_all(0));
    if (importance) {
        weigh_by_importance(importance, group);
    } else {
        weigh_plainly(group);
    }
}

/* The peak should be level -32 of a scale that leaves room above it for every group's trials. Of a few such scales,
 * this takes the one that rounding d to F16 disturbs least. */
INLINE vf32 choose_d(vf32 peak) {
    enum { FIRST_SCALE = 118, LAST_SCALE = 121 };
    /* Among subnormals, rounding down could clip. */
    vf32 best = f32_round_to_f16(f32_min(peak * (1.0F / (MIDDLE * LAST_SCALE)) + F16_LEAST / 2, f32_all(F16_LARGEST)));
    vf32 least_miss = peak * (0.25F / MIDDLE);
    for (int scale = FIRST_SCALE; scale <= LAST_SCALE; scale++) {
        const float levels = (float)(MIDDLE * scale);
        const vf32 d = f32_round_to_f16(peak * (1 / levels)), miss = f32_abs(d * levels - peak);
        best = f32_select(miss < least_miss, d, best);
        least_miss = f32_min(miss, least_miss);
    }
    return best;
}

/* Position times this is a value in 2^-16 of a level, at a stored scale of 1. So the low 16 bits of such a product,
 * signed, are its rounding residual. */
INLINE vf32 factor_of(const fixed_group *group, vf32 per_d) {
    return f32_abs(group->peak) * per_d * (65536.0F / PEAK_POSITION);
}

INLINE vi16 weighted_residual(const fixed_group *group, size_t i, vi16 factor) {
    return i16_mul_high((vi16)((vu16)group->position[i] * (vu16)factor), group->root_weight[i]);
}

/* The magnitude of the group's stored scale. */
INLINE vf32 search_group(const fixed_group *group, vf32 per_d, int trials) {
    const vf32 factor_at_one = factor_of(group, per_d);
    vf32 scale = f32_clamp(f32_round(f32_fma(group->least_step, per_d, f32_all(0.5F))), 1, TOP_SCALE);
    vf32 best = scale, least_error = f32_all(__builtin_inff());
    UNROLLED
    for (int trial = 0; trial < trials; trial++) {
        scale = f32_min(scale, f32_all(TOP_SCALE));
        const vi16 factor = to_fixed_twice(factor_at_one / scale);
        vi32 sum = {0};
        UNROLLED
        for (size_t i = 0; i < GROUP_PAIRS; i++) {
            const vi16 residual = weighted_residual(group, i, factor);
            sum = i16_dot(sum, residual, residual);
        }
        const vf32 error = i32_to_f32(sum) * (scale * scale);
        best = f32_select(error < least_error, scale, best);
        least_error = f32_min(error, least_error);
        scale += 1.0F;
    }
    return best;
}

/* The least-squares d for the chosen scales and their codes. It matters when few groups carry most of the weight. */
INLINE vf32 refit_d(const fixed_group *groups, const vf32 *scales, vf32 d, vf32 per_d) {
    vf32 pull = {0}, stiffness = {0};
    for (size_t g = 0; g < GROUPS; g++) {
        const fixed_group *group = &groups[g];
        const vf32 exact_factor = factor_of(group, per_d) / scales[g], factor = f32_round(exact_factor);
        const vi16 fixed_factor = to_fixed_twice(factor);
        vi32 residual_sum = {0}, square_sum = {0};
        UNROLLED
        for (size_t i = 0; i < GROUP_PAIRS; i++) {
            const vi16 weighted_position = i16_mul_round(group->position[i], group->root_weight[i]);
            residual_sum = i16_dot(residual_sum, weighted_position, weighted_residual(group, i, fixed_factor));
            square_sum = i16_dot(square_sum, weighted_position, weighted_position);
        }
        /* The residuals are those of the rounded factor, which the second term corrects for. */
        const vf32 squares = i32_to_f32(square_sum);
        const vf32 group_pull = f32_fma(squares, exact_factor - factor, 2.0F * i32_to_f32(residual_sum));
        const vf32 root = group->root_unit * scales[g], weight = root * root * exact_factor;
        pull = f32_fma(weight, group_pull, pull);
        stiffness = f32_fma(weight * exact_factor, squares, stiffness);
    }
    /* A larger change would mean that the codes no longer hold. */
    const vf32 change = f32_clamp(pull * f32_inverse(stiffness), -0x1p-6F, 0x1p-6F);
    return f32_round_to_f16(f32_min(f32_fma(d, change, d), f32_all(F16_LARGEST)));
}

typedef struct {
    const float *values;
    const vf32 *inverse_steps;
    size_t lane;
} scaled_groups;

INLINE vi32 round_at(const void *context, size_t i) {
    const scaled_groups *groups = context;
    return f32_to_nearest_i32(load_f32(groups->values + i) * groups->inverse_steps[i / GROUP_VALUES][groups->lane]);
}

INLINE void pack_half(const u8x16 *levels, uint8_t *nibbles, uint8_t *top_bits) {
    UNROLLED
    for (size_t i = 0; i < 32; i += 16) {
        u8x16 codes[4];
        UNROLLED
        for (size_t k = 0; k < 4; k++) codes[k] = levels[2 * k + i / 16] + MIDDLE;
        store_u8x16(nibbles + i, (codes[0] & 15) | shift_bytes_up(codes[2] & 15, 4));
        store_u8x16(nibbles + 32 + i, (codes[1] & 15) | shift_bytes_up(codes[3] & 15, 4));
        const u16x8 first_two = (u16x8)((codes[0] & 48) | shift_bytes_up(codes[1] & 48, 2)) >> 4;
        store_u8x16(top_bits + i, (u8x16)first_two | (codes[2] & 48) | shift_bytes_up(codes[3] & 48, 2));
    }
}

INLINE void write_blocks(const float *values, vf32 d, const vf32 *scales, uint8_t *out) {
    vf32 inverse_steps[GROUPS];
    vu32 scale_words[GROUPS / 4] = {{0}};
    uint16_t halves[LANES];
    store_f16_narrowed(halves, d);
    UNROLLED
    for (unsigned g = 0; g < GROUPS; g++) {
        inverse_steps[g] = f32_inverse(d * scales[g]);
        scale_words[g / 4] |= ((vu32)f32_to_nearest_i32(scales[g]) & 255) << (8 * (g % 4));
    }
    for (size_t lane = 0; lane < LANES; lane++, out += BYTES) {
        for (size_t half = 0; half < 2; half++) {
            u8x16 levels[HALF / 16];
            make_codes(
                levels, HALF, -MIDDLE, MIDDLE - 1, round_at,
                &(scaled_groups){values + lane * VALUES + half * HALF, inverse_steps + half * (GROUPS / 2), lane});
            pack_half(levels, out + 64 * half, out + TOP_BITS_AT + 32 * half);
        }
        for (size_t w = 0; w < GROUPS / 4; w++) ingot_store_u32(out + SCALES_AT + 4 * w, scale_words[w][lane]);
        ingot_store_u16(out + D_AT, halves[lane]);
    }
}

#define LARGEST (F16_LARGEST * MIDDLE * TOP_SCALE)

static uint32_t encode_batch(const float *values, const float *importance, uint8_t *out) {
    fixed_group groups[GROUPS];
    vi32 peak = {0};
    for (size_t g = 0; g < GROUPS; g++) {
        fix_group(values + g * GROUP_VALUES, importance ? importance + g * GROUP_VALUES : NULL, &groups[g]);
        peak = i32_max(peak, magnitude_bits(groups[g].peak));
    }
    const vf32 d = choose_d((vf32)peak), per_d = f32_inverse(d);
    vf32 scales[GROUPS];
    for (size_t g = 0; g < GROUPS; g++) {
        prefetch_values(values, (GROUPS + g) * LANES * GROUP_VALUES, (size_t)LANES * GROUP_VALUES);
        scales[g] = importance ? search_group(&groups[g], per_d, IMPORTANCE_TRIALS)
                               : search_group(&groups[g], per_d, PLAIN_TRIALS);
    }
    const vf32 final_d = refit_d(groups, scales, d, per_d);
    /* Each peak goes to the negative levels, which reach further. */
    for (size_t g = 0; g < GROUPS; g++) scales[g] = (vf32)((vi32)scales[g] | (~(vi32)groups[g].peak & INT32_MIN));
    write_blocks(values, final_d, scales, out);
    return lanes_beyond_f16((vf32)peak * (1.0F / (MIDDLE * (TOP_SCALE + 1))));
}

static size_t encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) {
    static const ingot_batch_encoder encoder = {VALUES, BYTES, LANES, encode_batch};
    return ingot_encode_batches(&encoder, src, dst, count, params);
}

const ingot_codec INGOT_CODEC(q6_k) = {decode, encode, value_at, -LARGEST, LARGEST};

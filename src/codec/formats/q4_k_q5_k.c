#include "codec/scalar/q4_k_q5_k.h"

#include "codec/stages/affine_search.h"
#include "codec/stages/k_blocks.h"
#include "codec/stages/searched_codec.h"

enum { GROUPS = 8, GROUP_VALUES = 32, Q4_TOP_CODE = 15, Q5_TOP_CODE = 31, TOP_SCALE = 63 };

typedef struct {
    affine_format format;
    size_t bytes, plane_count;
    code_plane planes[2];
} variant;

static const variant q4 = {
    {{GROUPS, GROUP_VALUES, false}, Q4_TOP_CODE, TOP_SCALE, 2, 1}, Q4_K_BYTES, 1, {{Q4_K_NIBBLES_AT, 32, 0, 4}}};
static const variant q5 = {{{GROUPS, GROUP_VALUES, false}, Q5_TOP_CODE, TOP_SCALE, 2, 1},
                           Q5_K_BYTES,
                           2,
                           {{Q5_K_NIBBLES_AT, 32, 0, 4}, {Q5_K_FIFTH_BITS_AT, 32, 4, 1}}};

/* The 12 packed bytes are three words, each with a byte for each of four groups: the first four scales, the first
 * four offsets, and the low nibbles of the other scales and offsets, whose top two bits ride on the first two words. */
#define LOW_SIX_BITS 0x3F3F3F3FU
#define LOW_NIBBLES 0x0F0F0F0FU
#define BITS_FOUR_AND_FIVE 0x30303030U

INLINE uint64_t eight_fields(uint32_t first_four, uint32_t nibbles) {
    return (first_four & LOW_SIX_BITS) | (uint64_t)((nibbles & LOW_NIBBLES) | (first_four >> 2 & BITS_FOUR_AND_FIVE))
                                             << 32;
}

INLINE bool decode_block(const variant *type, const uint8_t *block, float *to, bool stream) {
    if (!f16_is_finite(u16_at(block)) || !f16_is_finite(u16_at(block + Q4_K_DMIN_AT))) return false;
    uint32_t words[3];
    memcpy(words, block + Q4_K_SCALES_AT, sizeof words);
    /* The widest vectors take 16 at a time. */
    const uint64_t padded[2][2] = {{eight_fields(words[0], words[2]), 0}, {eight_fields(words[1], words[2] >> 4), 0}};
    float steps[16], offsets[16];
    uint8_t codes[K_VALUES];
    put_scaled(steps, padded[0], GROUPS, load_f16(block), false);
    put_scaled(offsets, padded[1], GROUPS, load_f16(block + Q4_K_DMIN_AT), false);
    unpack_planes(block, type->planes, type->plane_count, 0, codes);
    put_groups(to, codes, GROUP_VALUES, steps, offsets, stream);
    return true;
}

INLINE bool q4_k_decode_block(const uint8_t *block, float *to, bool stream) {
    return decode_block(&q4, block, to, stream);
}
INLINE bool q5_k_decode_block(const uint8_t *block, float *to, bool stream) {
    return decode_block(&q5, block, to, stream);
}

static const affine_trial q4_plain_trials[] = {
    {{13, 14, 9, -16}, {259, 260, 258, 255}},       {{-15, -33, 0, -39}, {259, 252, 263, 257}},
    {{-1, 17, 8, -83}, {242, 239, 242, 232}},       {{44, 55, 25, -3}, {260, 261, 255, 252}},
    {{-107, -106, 28, -101}, {242, 228, 230, 245}},
};
static const affine_trial q4_importance_trials[] = {
    {{50, 8, -13, -1}, {264, 261, 258, 255}},      {{11, -18, 19, -7}, {259, 258, 231, 261}},
    {{-2, 26, 4, -91}, {241, 226, 244, 228}},      {{72, 39, 55, -49}, {263, 262, 259, 244}},
    {{-97, -96, -113, -79}, {243, 248, 242, 246}}, {{-279, -28, 15, -141}, {226, 232, 258, 241}},
    {{-5, 67, 73, -25}, {268, 265, 274, 264}},     {{3, -50, 7, -90}, {263, 250, 268, 252}},
};
static const affine_trial q5_plain_trials[] = {
    {{6, 7, 4, -8}, {532, 533, 531, 528}},       {{-7, -16, 0, -19}, {532, 525, 535, 530}},
    {{0, 8, 4, -40}, {514, 511, 514, 504}},      {{21, 26, 12, -1}, {533, 534, 528, 525}},
    {{-52, -52, 14, -50}, {514, 500, 502, 517}},
};
static const affine_trial q5_importance_trials[] = {
    {{25, 4, -6, 0}, {537, 534, 531, 528}},       {{5, -9, 9, -3}, {532, 531, 504, 534}},
    {{-1, 13, 2, -45}, {514, 499, 517, 501}},     {{36, 19, 27, -24}, {536, 535, 532, 517}},
    {{-48, -48, -56, -39}, {516, 521, 515, 519}}, {{-135, -14, 7, -70}, {499, 505, 531, 514}},
    {{-2, 33, 36, -12}, {541, 538, 547, 537}},    {{1, -25, 3, -45}, {536, 523, 541, 525}},
};

static const affine_plan q4_plans[EFFORTS][2] = {
    {{.trials = {TABLE(q4_plain_trials), .unclamped = true}}, {.trials = {TABLE(q4_importance_trials)}}},
    {{{TABLE(q4_plain_trials), false, {-0.7F, 0.3F, 7}}, {64, -1, 8}, {64, -1, 8}, TABLE(nearby_moves), 1},
     {{TABLE(q4_importance_trials), false, {-0.7F, 0.3F, 7}}, {64, -1, 8}, {64, -1, 8}, TABLE(nearby_moves), 1}},
};
static const affine_plan q5_plans[EFFORTS][2] = {
    {{.trials = {TABLE(q5_plain_trials), .unclamped = true}}, {.trials = {TABLE(q5_importance_trials)}}},
    {{{TABLE(q5_plain_trials), false, {-0.7F, 0.3F, 7}}, {64, -1, 8}, {64, -1, 8}, TABLE(nearby_moves), 1},
     {{TABLE(q5_importance_trials), false, {-0.7F, 0.3F, 7}}, {64, -1, 8}, {64, -1, 8}, TABLE(nearby_moves), 1}},
};

INLINE void write_scales(const affine_fit *fit, size_t bytes, uint8_t *out) {
    vu32 scales[2] = {{0}, {0}}, offsets[2] = {{0}, {0}};
    UNROLLED
    for (unsigned g = 0; g < GROUPS; g++) {
        scales[g / 4] |= (vu32)f32_to_nearest_i32(fit->groups[g].scale) << (8 * (g % 4));
        offsets[g / 4] |= (vu32)f32_to_nearest_i32(fit->groups[g].offset) << (8 * (g % 4));
    }
    store_lanes_f16(out, bytes, fit->d);
    store_lanes_f16(out + Q4_K_DMIN_AT, bytes, fit->dmin);
    store_lanes_u32(out + Q4_K_SCALES_AT, bytes, scales[0] | (scales[1] & BITS_FOUR_AND_FIVE) << 2);
    store_lanes_u32(out + Q4_K_SCALES_AT + 4, bytes, offsets[0] | (offsets[1] & BITS_FOUR_AND_FIVE) << 2);
    store_lanes_u32(out + Q4_K_SCALES_AT + 8, bytes, (scales[1] & LOW_NIBBLES) | (offsets[1] & LOW_NIBBLES) << 4);
}

INLINE uint32_t search(const variant *type, const affine_plan *plan, const float *values, const float *importance,
                       uint8_t *out) {
    affine_fit fit;
    vf32 slopes[GROUPS], intercepts[GROUPS];
    const uint32_t refused = search_affine(&type->format, plan, values, importance, &fit);
    affine_code_lines(&type->format, &fit, slopes, intercepts);
    write_scales(&fit, type->bytes, out);
    write_planes(values, GROUP_VALUES, slopes, intercepts, type->planes, type->plane_count, type->bytes, out);
    return refused;
}

static uint32_t q4_k_search(const float *values, const float *importance, ingot_effort effort, uint8_t *out) {
    return search(&q4, &q4_plans[effort][importance != NULL], values, importance, out);
}

static uint32_t q5_k_search(const float *values, const float *importance, ingot_effort effort, uint8_t *out) {
    return search(&q5, &q5_plans[effort][importance != NULL], values, importance, out);
}

DEFINE_SEARCHED_CODEC(q4_k, K_VALUES, Q4_K_BYTES, LANES, AFFINE_LOWEST(TOP_SCALE),
                      AFFINE_HIGHEST(Q4_TOP_CODE, TOP_SCALE));
DEFINE_SEARCHED_CODEC(q5_k, K_VALUES, Q5_K_BYTES, LANES, AFFINE_LOWEST(TOP_SCALE),
                      AFFINE_HIGHEST(Q5_TOP_CODE, TOP_SCALE));

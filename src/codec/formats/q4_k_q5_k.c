/* The codecs of Q4_K and Q5_K. scalar/q4_k_q5_k.h gives the layout. */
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

#define FORMAT_WITH(top) \
    { .shape = {GROUPS, GROUP_VALUES, false}, .top_code = (top), .top_scale = TOP_SCALE, .spread = 2, .rms_share = 1 }

static const variant q4 = {FORMAT_WITH(Q4_TOP_CODE), Q4_K_BYTES, 1, {{Q4_K_NIBBLES_AT, 32, 0, 4}}};
static const variant q5 = {
    FORMAT_WITH(Q5_TOP_CODE), Q5_K_BYTES, 2, {{Q5_K_NIBBLES_AT, 32, 0, 4}, {Q5_K_FIFTH_BITS_AT, 32, 4, 1}}};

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
    /* The widest vectors take 16 at a time, and their load would stall behind two stores of 8. */
    const u64x2 padded[2] = {{eight_fields(words[0], words[2]), 0}, {eight_fields(words[1], words[2] >> 4), 0}};
    float steps[16], offsets[16];
    uint8_t codes[K_VALUES];
    put_scaled(steps, &padded[0], GROUPS, load_f16(block), false);
    put_scaled(offsets, &padded[1], GROUPS, load_f16(block + Q4_K_DMIN_AT), false);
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
    {{2, 7, 9, -20}, {529, 534, 531, 523}},     {{-7, -22, 6, -30}, {532, 522, 537, 526}},
    {{1, -1, 10, -40}, {514, 514, 516, 504}},   {{18, 25, 4, -4}, {531, 534, 525, 524}},
    {{-51, -61, 4, -56}, {515, 492, 500, 515}},
};
static const affine_trial q5_importance_trials[] = {
    {{13, 6, -8, 0}, {531, 534, 529, 528}},       {{-4, -43, 20, -5}, {529, 518, 505, 533}},
    {{-1, -1, 15, -59}, {512, 494, 522, 498}},    {{33, 19, 27, -24}, {535, 542, 532, 517}},
    {{-59, -64, -56, -45}, {511, 514, 515, 516}}, {{-129, -11, 7, -96}, {496, 508, 530, 503}},
    {{-9, 35, 93, -23}, {537, 543, 566, 530}},    {{1, -22, 7, -51}, {536, 522, 539, 523}},
};

static const affine_schedule q4_schedules[EFFORTS][2] = {
    [INGOT_EFFORT_DEFAULT][WITHOUT_IMPORTANCE] = {.trials = {.table = TABLE(q4_plain_trials), .unclamped = true},
                                                  .dominant_margins = {-0.3F, 0.45F, 3}},
    [INGOT_EFFORT_DEFAULT][WITH_IMPORTANCE] = {.trials = {.table = TABLE(q4_importance_trials)},
                                               .dominant_margins = {-0.7F, 0.5F, 5},
                                               .moves = TABLE(offset_moves)},
    [INGOT_EFFORT_BEST][WITHOUT_IMPORTANCE] = {.trials = {.table = TABLE(q4_plain_trials),
                                                          .margins = {{-0.7F, 0.35F, 6}}},
                                               .largest_stored = {65, -1, 12},
                                               .moves = TABLE(nearby_moves)},
    [INGOT_EFFORT_BEST][WITH_IMPORTANCE] = {.trials = {.table = TABLE(q4_importance_trials),
                                                       .margins = {{-0.7F, 0.35F, 6}, {-1.8F, 2, 3}}},
                                            .largest_stored = {65, -1, 12},
                                            .moves = TABLE(nearby_moves)},
};

static const affine_schedule q5_schedules[EFFORTS][2] = {
    [INGOT_EFFORT_DEFAULT][WITHOUT_IMPORTANCE] = {.trials = {.table = TABLE(q5_plain_trials), .unclamped = true},
                                                  .dominant_margins = {-0.3F, 0.45F, 3}},
    [INGOT_EFFORT_DEFAULT][WITH_IMPORTANCE] = {.trials = {.table = TABLE(q5_importance_trials)},
                                               .dominant_margins = {-0.7F, 0.5F, 5},
                                               .moves = TABLE(offset_moves)},
    [INGOT_EFFORT_BEST][WITHOUT_IMPORTANCE] = {.trials = {.table = TABLE(q5_plain_trials),
                                                          .margins = {{-0.6F, 0.4F, 6}}},
                                               .largest_stored = {65, -1, 14},
                                               .moves = TABLE(nearby_moves)},
    [INGOT_EFFORT_BEST][WITH_IMPORTANCE] = {.trials = {.table = TABLE(q5_importance_trials),
                                                       .margins = {{-0.6F, 0.4F, 6}, {-1.8F, 2.4F, 3}}},
                                            .largest_stored = {65, -1, 14},
                                            .moves = TABLE(nearby_moves)},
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

INLINE uint32_t search(const variant *type, const affine_schedule *schedule, search_input values,
                       const float *importance, uint8_t *out) {
    affine_fit fit;
    vf32 slopes[GROUPS], intercepts[GROUPS];
    const uint32_t refused = search_affine(&type->format, schedule, values, importance, &fit);
    affine_code_lines(&type->format, &fit, slopes, intercepts);
    write_scales(&fit, type->bytes, out);
    write_planes(values, GROUP_VALUES, slopes, intercepts, type->planes, type->plane_count, type->bytes, out);
    return refused;
}

INLINE uint32_t q4_k_search(search_input values, const float *importance, ingot_effort effort, uint8_t *out) {
    return search(&q4, &q4_schedules[effort][importance != NULL], values, importance, out);
}

INLINE uint32_t q5_k_search(search_input values, const float *importance, ingot_effort effort, uint8_t *out) {
    return search(&q5, &q5_schedules[effort][importance != NULL], values, importance, out);
}

DEFINE_SEARCHED_CODEC(q4_k, K_VALUES, Q4_K_BYTES, LANES, AFFINE_LOWEST(TOP_SCALE),
                      AFFINE_HIGHEST(Q4_TOP_CODE, TOP_SCALE));
DEFINE_SEARCHED_CODEC(q5_k, K_VALUES, Q5_K_BYTES, LANES, AFFINE_LOWEST(TOP_SCALE),
                      AFFINE_HIGHEST(Q5_TOP_CODE, TOP_SCALE));

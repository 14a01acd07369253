/* The codec of Q2_K. scalar/q2_k.h gives the layout. */
#include "codec/scalar/q2_k.h"

#include "codec/stages/affine_search.h"
#include "codec/stages/k_blocks.h"
#include "codec/stages/searched_codec.h"

enum { GROUPS = 16, GROUP_VALUES = 16, TOP_CODE = 3, TOP_SCALE = 15 };

static const code_plane plane = {Q2_K_CODES_AT, 32, 0, 2};

INLINE bool q2_k_decode_block(const uint8_t *block, float *to, bool stream) {
    if (!f16_is_finite(u16_at(block + Q2_K_D_AT)) || !f16_is_finite(u16_at(block + Q2_K_DMIN_AT))) return false;
    const u8x16 scales = load_u8x16(block) & 15, stored_offsets = load_u8x16(block) >> 4;
    float steps[GROUPS], offsets[GROUPS];
    uint8_t codes[K_VALUES];
    put_scaled(steps, &scales, GROUPS, load_f16(block + Q2_K_D_AT), false);
    put_scaled(offsets, &stored_offsets, GROUPS, load_f16(block + Q2_K_DMIN_AT), false);
    unpack_planes(block, &plane, 1, 0, codes);
    put_groups(to, codes, GROUP_VALUES, steps, offsets, stream);
    return true;
}

static const affine_format format = {.shape = {GROUPS, GROUP_VALUES, false},
                                     .top_code = TOP_CODE,
                                     .top_scale = TOP_SCALE,
                                     .spread = 1,
                                     .rms_share = 0.04F};

static const affine_trial q2_plain_trials[] = {
    {{17, 98, 479, 586}, {52, 49, 57, 95}},   {{61, -5, 276, -474}, {63, 51, 70, 44}},
    {{278, 322, 175, -27}, {59, 65, 56, 60}}, {{-114, -371, -109, -636}, {51, 60, 57, 34}},
    {{-26, -483, 33, -17}, {40, 41, 57, 49}}, {{201, -140, 165, -28}, {61, 51, 72, 53}},
};
static const affine_trial q2_importance_trials[] = {
    {{201, 44, 58, -60}, {42, 55, 53, 46}},       {{319, 233, 417, -8}, {79, 65, 63, 72}},
    {{96, 149, 992, -56}, {50, 41, 38, 57}},      {{47, 192, -262, -425}, {58, 74, 50, 42}},
    {{472, 368, 902, -312}, {71, 63, 88, 66}},    {{95, -49, 291, 220}, {75, 67, 81, 34}},
    {{-257, -284, -278, -508}, {50, 46, 33, 45}}, {{228, 638, 307, 1}, {62, 166, 69, 56}},
};

static const affine_schedule q2_schedules[EFFORTS][2] = {
    [INGOT_EFFORT_DEFAULT][WITHOUT_IMPORTANCE] = {.trials = {.table = TABLE(q2_plain_trials)}},
    [INGOT_EFFORT_DEFAULT][WITH_IMPORTANCE] = {.trials = {.table = TABLE(q2_importance_trials)},
                                               .dominant_margins = {-0.8F, 0.5F, 4},
                                               .moves = TABLE(offset_moves)},
    [INGOT_EFFORT_BEST][WITHOUT_IMPORTANCE] = {.trials = {.table = TABLE(q2_plain_trials),
                                                          .margins = {{-0.7F, 0.4F, 4}}},
                                               .largest_stored = {15.8F, -0.4F, 10},
                                               .moves = TABLE(nearby_moves)},
    [INGOT_EFFORT_BEST][WITH_IMPORTANCE] = {.trials = {.table = TABLE(q2_importance_trials),
                                                       .margins = {{-0.7F, 0.4F, 4}, {-1.5F, 1.2F, 3}}},
                                            .largest_stored = {15.8F, -0.4F, 10},
                                            .moves = TABLE(nearby_moves)},
};

INLINE void write_scales(const affine_fit *fit, uint8_t *out) {
    for (size_t first = 0; first < GROUPS; first += 4) {
        vu32 word = {0};
        UNROLLED
        for (unsigned k = 0; k < 4; k++) {
            const stored_line *group = &fit->groups[first + k];
            word |= (vu32)f32_to_nearest_i32(group->scale + 16.0F * group->offset) << (8 * k);
        }
        store_lanes_u32(out + first, Q2_K_BYTES, word);
    }
    store_lanes_f16(out + Q2_K_D_AT, Q2_K_BYTES, fit->d);
    store_lanes_f16(out + Q2_K_DMIN_AT, Q2_K_BYTES, fit->dmin);
}

INLINE uint32_t q2_k_search(search_input values, const float *importance, ingot_effort effort, uint8_t *out) {
    affine_fit fit;
    vf32 slopes[GROUPS], intercepts[GROUPS];
    const uint32_t refused =
        search_affine(&format, &q2_schedules[effort][importance != NULL], values, importance, &fit);
    affine_code_lines(&format, &fit, slopes, intercepts);
    write_scales(&fit, out);
    write_planes(values, GROUP_VALUES, slopes, intercepts, &plane, 1, Q2_K_BYTES, out);
    return refused;
}

DEFINE_SEARCHED_CODEC(q2_k, K_VALUES, Q2_K_BYTES, LANES, AFFINE_LOWEST(TOP_SCALE), AFFINE_HIGHEST(TOP_CODE, TOP_SCALE));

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

static const affine_format format = {{GROUPS, GROUP_VALUES, false}, TOP_CODE, TOP_SCALE, 1, 0.04F};

static const affine_trial q2_plain_trials[] = {
    {{0, 0, 0, 0}, {51, 51, 51, 51}},
    {{200, 200, 200, 0}, {64, 64, 64, 64}},
    {{200, 200, 200, 0}, {56, 56, 56, 56}},
    {{0, 0, 0, 0}, {57, 57, 57, 45}},
};
static const affine_trial q2_importance_trials[] = {
    {{0, 0, 0, 0}, {51, 51, 51, 51}}, {{200, 200, 200, 0}, {64, 64, 64, 64}}, {{200, 200, 200, 0}, {56, 56, 56, 56}},
    {{0, 0, 0, 0}, {57, 57, 57, 45}}, {{400, 400, 400, 0}, {70, 70, 70, 80}}, {{0, 0, 0, 0}, {70, 70, 70, 40}},
};

static const affine_plan q2_plans[EFFORTS][2] = {
    {{.trials = {TABLE(q2_plain_trials)}}, {.trials = {TABLE(q2_importance_trials)}}},
    {{{TABLE(q2_plain_trials), false, {-0.8F, 0.3F, 5}}, {16, -0.5F, 8}, {16, -0.5F, 8}, TABLE(nearby_moves), 1},
     {{TABLE(q2_importance_trials), false, {-0.8F, 0.3F, 5}}, {16, -0.5F, 8}, {16, -0.5F, 8}, TABLE(nearby_moves), 1}},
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

static uint32_t q2_k_search(const float *values, const float *importance, ingot_effort effort, uint8_t *out) {
    affine_fit fit;
    vf32 slopes[GROUPS], intercepts[GROUPS];
    const uint32_t refused = search_affine(&format, &q2_plans[effort][importance != NULL], values, importance, &fit);
    affine_code_lines(&format, &fit, slopes, intercepts);
    write_scales(&fit, out);
    write_planes(values, GROUP_VALUES, slopes, intercepts, &plane, 1, Q2_K_BYTES, out);
    return refused;
}

DEFINE_SEARCHED_CODEC(q2_k, K_VALUES, Q2_K_BYTES, LANES, AFFINE_LOWEST(TOP_SCALE), AFFINE_HIGHEST(TOP_CODE, TOP_SCALE));

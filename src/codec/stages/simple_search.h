/* With importance, Q4_0, Q5_0, Q4_1 and Q5_1 search for their F16 fields. Each function here takes LONE_BATCH blocks,
 * gives exact F16 values, and returns a bit for each block that it refuses. The caller rounds the values to codes. */
#ifndef INGOT_CODEC_STAGES_SIMPLE_SEARCH_H
#define INGOT_CODEC_STAGES_SIMPLE_SEARCH_H

#include "codec/stages/affine_trials.h"
#include "codec/stages/scale_trials.h"

/* For value = d * (code - middle), where `middle` is 8 or 16. */
INLINE uint32_t search_simple_scales(const float *values, const float *importance, int middle, ingot_effort effort,
                                     float d[LONE_BATCH]) {
    static const scale_trials simple_scale_schedules[2][EFFORTS] = {
        {{.peak_levels = {{-7, -0.15F, 14}, {6.4F, 0.3F, 5}, {-5.5F, -1, 7}}},
         {.peak_levels = {{-5, -0.08F, 64}, {5, 0.12F, 32}, {-10.5F, -0.5F, 8}}}},
        {{.peak_levels = {{-14.8F, -0.15F, 14}, {14.3F, 0.3F, 5}, {-12.3F, -0.8F, 9}}},
         {.peak_levels = {{-12.5F, -0.08F, 64}, {12.5F, 0.12F, 32}, {-9, -1.4F, 10}}}},
    };
    const scaled_format format = {.shape = LONE_SHAPE, .reach = middle, .scale_reach = 1, .spread = 1.25F};
    return search_lone_steps(&format, &simple_scale_schedules[middle > 8][effort], f32_input(values), importance, d);
}

/* The F16 fields that suit one of the group's lines best. */
INLINE void store_lone_line(const affine_group *group, size_t lines, float *d, float *m) {
    vf32 best_d = {0}, best_m = {0}, least_error = f32_all(__builtin_inff());
    for (size_t k = 0; k < lines; k++) {
        const free_line *line = &group->lines[k];
        const vf32 stored_d = f32_round_to_f16(f32_clamp(line->step * group->position_size, 0, F16_LARGEST));
        const vf32 step = stored_d * group->positions_per_unit, ideal = ideal_offset(group, &line->moments, step);
        const vf32 stored_m = f32_round_to_f16(f32_clamp(-ideal * group->position_size, -F16_LARGEST, F16_LARGEST));
        const vf32 error = line_error(&line->moments, step, f32_fma(stored_m, group->positions_per_unit, ideal));
        best_d = f32_select(error < least_error, stored_d, best_d);
        best_m = f32_select(error < least_error, stored_m, best_m);
        least_error = f32_min(error, least_error);
    }
    store_f32(d, best_d);
    store_f32(m, best_m);
}

/* For value = d * code + m, where codes end at `top_code`, 15 or 31. */
INLINE uint32_t search_simple_lines(const float *values, const float *importance, int top_code, ingot_effort effort,
                                    float d[LONE_BATCH], float m[LONE_BATCH]) {
    static const affine_trials simple_line_schedules[EFFORTS] = {{.margins = {{-0.6F, 0.3F, 6}, {-1.5F, 1.8F, 3}}},
                                                                 {.margins = {{-1, 0.2F, 12}, {-2.5F, 1, 7}}}};
    const affine_format format = {.shape = LONE_SHAPE, .top_code = top_code, .top_scale = 1, .spread = 1};
    affine_block block;
    const uint32_t refused = prepare_affine(&format, f32_input(values), importance, &block);
    run_affine_trials(&format, &simple_line_schedules[effort], f32_input(values), &block);
    for (size_t g = 0; g < format.shape.groups; g++)
        store_lone_line(&block.groups[g], block.lines, d + g * LANES, m + g * LANES);
    return refused;
}

#endif

/* The codec of Q6_K. scalar/q6_k.h gives the layout. */
#include "codec/scalar/q6_k.h"

#include "codec/stages/scaled_k.h"

enum { GROUPS = 16, GROUP_VALUES = 16, REACH = 32, SCALE_REACH = 128 };

static const code_plane planes[] = {{0, 64, 0, 4}, {Q6_K_TOP_BITS_AT, 32, 4, 2}};

INLINE bool q6_k_decode_block(const uint8_t *block, float *to, bool stream) {
    if (!f16_is_finite(u16_at(block + Q6_K_D_AT))) return false;
    float steps[GROUPS];
    uint8_t levels[K_VALUES];
    put_scaled(steps, block + Q6_K_SCALES_AT, GROUPS, load_f16(block + Q6_K_D_AT), false);
    unpack_planes(block, TABLE(planes), REACH, levels);
    put_groups(to, levels, GROUP_VALUES, steps, NULL, stream);
    return true;
}

static const scaled_format format = {
    .shape = {GROUPS, GROUP_VALUES, false}, .reach = REACH, .scale_reach = SCALE_REACH, .spread = 0};

static const scale_schedule schedules[EFFORTS][2] = {
    [INGOT_EFFORT_DEFAULT][WITHOUT_IMPORTANCE] = {.trials = {.peak_levels = {{-32.08F, 1.02F, 3}, {-31.78F, 0, 1}},
                                                             .weight_floor = 0.35F}},
    [INGOT_EFFORT_DEFAULT][WITH_IMPORTANCE] = {.trials = {.peak_levels = {{-32.3F, 0.53F, 5}, {-29.1F, 3.2F, 2}}}},
    [INGOT_EFFORT_BEST][WITHOUT_IMPORTANCE] = {.trials = {.peak_levels = {{-32.7F, 0.2F, 24}, {-27.8F, 0.5F, 16}},
                                                          .weight_floor = 0.4F},
                                               .largest_scale = {128, -1, 16},
                                               .moves = {-0.5F, 1, 2}},
    [INGOT_EFFORT_BEST][WITH_IMPORTANCE] =
        {.trials = {.peak_levels = {{-32.6F, 0.2F, 22}, {-28.2F, 0.6F, 14}, {-33, -0.6F, 6}}},
         .largest_scale = {128, -1, 16},
         .moves = {-2, 1, 5}},
};

INLINE void write_scales(const scaled_fit *fit, uint8_t *out) {
    for (size_t first = 0; first < GROUPS; first += 4) {
        vu32 word = {0};
        UNROLLED
        for (unsigned k = 0; k < 4; k++)
            word |= ((vu32)f32_to_nearest_i32(fit->groups[first + k].scale) & 255) << (8 * k);
        store_lanes_u32(out + Q6_K_SCALES_AT + first, Q6_K_BYTES, word);
    }
    store_lanes_f16(out + Q6_K_D_AT, Q6_K_BYTES, fit->d);
}

DEFINE_SCALED_K_CODEC(q6_k, Q6_K_BYTES, F16_LARGEST *(REACH *SCALE_REACH));

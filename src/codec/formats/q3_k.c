/* The codec of Q3_K. scalar/q3_k.h gives the layout. */
#include "codec/scalar/q3_k.h"

#include "codec/stages/scaled_k.h"

enum { GROUPS = 16, GROUP_VALUES = 16, REACH = 4, SCALE_REACH = 32 };

static const code_plane planes[] = {{Q3_K_LOW_BITS_AT, 32, 0, 2}, {0, 32, 2, 1}};

/* The 12 packed bytes are three words, each with a byte for each of four groups. The first two hold the low nibbles
 * of groups 0 to 7 and, above those, of groups 8 to 15. The third holds all the top bits. */
#define LOW_NIBBLES 0x0F0F0F0FU
#define LOW_TWO_BITS 0x03030303U

INLINE bool q3_k_decode_block(const uint8_t *block, float *to, bool stream) {
    if (!f16_is_finite(u16_at(block + Q3_K_D_AT))) return false;
    uint32_t words[3];
    memcpy(words, block + Q3_K_SCALES_AT, sizeof words);
    const u32x4 nibbles = (u32x4){words[0], words[1], words[0], words[1]} >> (u32x4){0, 0, 4, 4};
    const u32x4 tops = words[2] >> (u32x4){0, 2, 4, 6};
    const u8x16 scales = (u8x16)((nibbles & LOW_NIBBLES) | (tops & LOW_TWO_BITS) << 4) - SCALE_REACH;
    float steps[GROUPS];
    uint8_t levels[K_VALUES];
    put_scaled(steps, &scales, GROUPS, load_f16(block + Q3_K_D_AT), false);
    unpack_planes(block, TABLE(planes), REACH, levels);
    put_groups(to, levels, GROUP_VALUES, steps, NULL, stream);
    return true;
}

static const scaled_format format = {
    .shape = {GROUPS, GROUP_VALUES, false}, .reach = REACH, .scale_reach = SCALE_REACH, .spread = 3};

static const scale_schedule schedules[EFFORTS][2] = {
    [INGOT_EFFORT_DEFAULT][WITHOUT_IMPORTANCE] = {.trials = {.peak_levels = {{-3.8F, -0.3F, 3}, {3.15F, 0, 1}},
                                                             .weight_floor = 0.5F}},
    [INGOT_EFFORT_DEFAULT][WITH_IMPORTANCE] =
        {.trials = {.peak_levels = {{-3.2F, -0.2F, 8}, {2.8F, 0.35F, 3}, {-5.2F, -0.8F, 3}}},
         .largest_scale = {33, -1, 6}},
    [INGOT_EFFORT_BEST][WITHOUT_IMPORTANCE] = {.trials = {.peak_levels = {{-3.2F, -0.2F, 8}, {2.8F, 0.2F, 4}},
                                                          .weight_floor = 0.6F},
                                               .largest_scale = {33, -1, 8}},
    [INGOT_EFFORT_BEST][WITH_IMPORTANCE] =
        {.trials = {.peak_levels = {{-3.2F, -0.07F, 22}, {2, 0.2F, 14}, {-2, -0.45F, 14}}},
         .largest_scale = {34, -0.5F, 16},
         .moves = {-0.5F, 1, 2}},
};

INLINE void write_scales(const scaled_fit *fit, uint8_t *out) {
    vu32 words[3] = {{0}, {0}, {0, 0, 0}};
    UNROLLED
    for (unsigned g = 0; g < GROUPS; g++) {
        const vu32 scale = (vu32)f32_to_nearest_i32(fit->groups[g].scale) + SCALE_REACH;
        words[g / 4 % 2] |= (scale & 15) << (8 * (g % 4) + 4 * (g / 8));
        words[2] |= scale >> 4 << (8 * (g % 4) + 2 * (g / 4));
    }
    for (size_t w = 0; w < 3; w++) store_lanes_u32(out + Q3_K_SCALES_AT + 4 * w, Q3_K_BYTES, words[w]);
    store_lanes_f16(out + Q3_K_D_AT, Q3_K_BYTES, fit->d);
}

DEFINE_SCALED_K_CODEC(q3_k, Q3_K_BYTES, F16_LARGEST *(REACH *SCALE_REACH));

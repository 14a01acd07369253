/* The codecs of IQ4_NL and IQ4_XS. scalar/iq4.h gives the layout. */
#include "codec/stages/iq4_levels.h"
#include "codec/stages/k_blocks.h"
#include "codec/stages/scale_search.h"
#include "codec/stages/searched_codec.h"

enum { XS_GROUPS = 8, REACH = 127, XS_SCALE_REACH = 32 };

INLINE void unpack_levels(const uint8_t *pairs, uint8_t levels[IQ4_GROUP_VALUES]) {
    store_u8x16(levels, u8x16_lookup(load_u8x16(iq4_levels), load_u8x16(pairs) & 15));
    store_u8x16(levels + IQ4_GROUP_PAIRS, u8x16_lookup(load_u8x16(iq4_levels), load_u8x16(pairs) >> 4));
}

INLINE bool iq4_nl_decode_block(const uint8_t *block, float *to, bool stream) {
    if (!f16_is_finite(u16_at(block))) return false;
    uint8_t levels[IQ4_GROUP_VALUES];
    unpack_levels(block + IQ4_NL_NIBBLES_AT, levels);
    put_scaled(to, levels, IQ4_GROUP_VALUES, load_f16(block), stream);
    return true;
}

INLINE bool iq4_xs_decode_block(const uint8_t *block, float *to, bool stream) {
    static const uint32_t groups[16] = {0, 1, 2, 3, 4, 5, 6, 7}; /* The widest vectors take 16 at a time. */
    if (!f16_is_finite(u16_at(block))) return false;
    float steps[16];
    uint8_t levels[K_VALUES];
    UNROLLED
    for (size_t first = 0; first < XS_GROUPS; first += LANES) {
        const vu32 g = (vu32)load_i32(groups + first);
        const vu32 nibbles = u32_at(block + IQ4_XS_SCALE_NIBBLES_AT) >> 4 * g;
        const vu32 tops = (uint32_t)u16_at(block + IQ4_XS_SCALE_TOPS_AT) << 4 >> 2 * g;
        store_f32(steps + first, i32_to_f32((vi32)((nibbles & 15) | (tops & 48)) - XS_SCALE_REACH) * load_f16(block));
    }
    UNROLLED
    for (size_t i = 0; i < K_VALUES; i += IQ4_GROUP_VALUES)
        unpack_levels(block + IQ4_XS_NIBBLES_AT + i / 2, levels + i);
    put_groups(to, levels, IQ4_GROUP_VALUES, steps, NULL, stream);
    return true;
}

static const scaled_format nl_format = {
    .shape = LONE_SHAPE, .reach = REACH, .scale_reach = 1, .spread = 2, .table = &iq4_table};
static const scaled_format xs_format = {.shape = {XS_GROUPS, IQ4_GROUP_VALUES, false},
                                        .reach = REACH,
                                        .scale_reach = XS_SCALE_REACH,
                                        .spread = 2,
                                        .table = &iq4_table};

static const scale_trials nl_schedules[EFFORTS][2] = {
    [INGOT_EFFORT_DEFAULT][WITHOUT_IMPORTANCE] = {.peak_levels = {{-115, -7.2F, 4}, {108.5F, 6, 3}},
                                                  .weight_floor = 0.9F},
    [INGOT_EFFORT_DEFAULT][WITH_IMPORTANCE] = {.peak_levels = {{-114, -8.8F, 4}, {114, 16, 2}}},
    [INGOT_EFFORT_BEST][WITHOUT_IMPORTANCE] = {.peak_levels = {{-103, -1.6F, 24}, {96, 1.8F, 22}},
                                               .weight_floor = 1.2F},
    [INGOT_EFFORT_BEST][WITH_IMPORTANCE] = {.peak_levels = {{-90, -2.5F, 24}, {85, 2.5F, 22}, {-155, -10, 6}}},
};
static const scale_schedule xs_schedules[EFFORTS][2] = {
    [INGOT_EFFORT_DEFAULT][WITHOUT_IMPORTANCE] = {.trials = {.peak_levels = {{-122, -7.3F, 3}, {108, 6, 3}},
                                                             .weight_floor = 0.6F}},
    [INGOT_EFFORT_DEFAULT][WITH_IMPORTANCE] = {.trials = {.peak_levels = {{-112, -9, 4}, {113, 15, 2}}}},
    [INGOT_EFFORT_BEST][WITHOUT_IMPORTANCE] = {.trials = {.peak_levels = {{-94, -2.4F, 20}, {97, 2.4F, 18}},
                                                          .weight_floor = 1},
                                               .largest_scale = {33, -0.5F, 16},
                                               .moves = {-0.5F, 1, 2}},
    [INGOT_EFFORT_BEST][WITH_IMPORTANCE] = {.trials = {.peak_levels = {{-90, -3, 20}, {86, 3, 18}, {-155, -10, 6}}},
                                            .largest_scale = {33, -0.5F, 16},
                                            .moves = {-0.5F, 1, 2}},
};

INLINE uint32_t iq4_nl_search(search_input values, const float *importance, ingot_effort effort, uint8_t *out) {
    float steps[LONE_BATCH], slopes[LONE_BATCH];
    const uint32_t refused =
        search_lone_steps(&nl_format, &nl_schedules[effort][importance != NULL], values, importance, steps);
    for (size_t b = 0; b < LONE_BATCH; b += LANES) {
        store_lanes_f16(out + b * IQ4_NL_BYTES, IQ4_NL_BYTES, load_f32(steps + b));
        store_f32(slopes + b, iq4_slope(load_f32(steps + b)));
    }
    for (size_t b = 0; b < LONE_BATCH; b += 2) {
        u8x16 pairs[2];
        iq4_round_two_groups(input_from(values, b * IQ4_GROUP_VALUES), slopes + b, pairs);
        store_u8x16(out + b * IQ4_NL_BYTES + IQ4_NL_NIBBLES_AT, pairs[0]);
        store_u8x16(out + (b + 1) * IQ4_NL_BYTES + IQ4_NL_NIBBLES_AT, pairs[1]);
    }
    return refused;
}

INLINE void write_scales(const scaled_fit *fit, uint8_t *out) {
    vu32 nibbles = {0}, tops = {0};
    UNROLLED
    for (unsigned g = 0; g < XS_GROUPS; g++) {
        const vu32 scale = (vu32)f32_to_nearest_i32(fit->groups[g].scale) + XS_SCALE_REACH;
        nibbles |= (scale & 15) << 4 * g;
        tops |= scale >> 4 << 2 * g;
    }
    /* The top bits share the first word with d. */
    store_lanes_u32(out, IQ4_XS_BYTES, tops << 8 * IQ4_XS_SCALE_TOPS_AT);
    store_lanes_f16(out, IQ4_XS_BYTES, fit->d);
    store_lanes_u32(out + IQ4_XS_SCALE_NIBBLES_AT, IQ4_XS_BYTES, nibbles);
}

INLINE uint32_t iq4_xs_search(search_input values, const float *importance, ingot_effort effort, uint8_t *out) {
    scaled_fit fit;
    vf32 slopes[XS_GROUPS];
    const uint32_t refused =
        search_scaled(&xs_format, &xs_schedules[effort][importance != NULL], values, importance, &fit);
    for (size_t g = 0; g < XS_GROUPS; g++) slopes[g] = iq4_slope(fit.d * fit.groups[g].scale);
    write_scales(&fit, out);
    for (size_t lane = 0; lane < LANES; lane++) {
        for (size_t g = 0; g < XS_GROUPS; g += 2) {
            u8x16 pairs[2];
            iq4_round_two_groups(input_from(values, lane * K_VALUES + g * IQ4_GROUP_VALUES),
                                 (const float[]){slopes[g][lane], slopes[g + 1][lane]}, pairs);
            memcpy(out + lane * IQ4_XS_BYTES + IQ4_XS_NIBBLES_AT + g * IQ4_GROUP_PAIRS, pairs, sizeof pairs);
        }
    }
    return refused;
}

#define NL_LARGEST (F16_LARGEST * REACH)
#define XS_LARGEST (NL_LARGEST * XS_SCALE_REACH)

DEFINE_SEARCHED_CODEC(iq4_nl, IQ4_GROUP_VALUES, IQ4_NL_BYTES, LONE_BATCH, -NL_LARGEST, NL_LARGEST);
DEFINE_SEARCHED_CODEC(iq4_xs, K_VALUES, IQ4_XS_BYTES, LANES, -XS_LARGEST, XS_LARGEST);

/* The encoder of the K formats that have no offsets, Q3_K and Q6_K. */
#ifndef INGOT_CODEC_STAGES_SCALED_K_H
#define INGOT_CODEC_STAGES_SCALED_K_H

#include "codec/stages/k_blocks.h"
#include "codec/stages/scale_search.h"
#include "codec/stages/searched_codec.h"

/* Makes the codec from the file's `format`, `schedules`, `planes` and write_scales(), and its NAME_decode_block. */
#define DEFINE_SCALED_K_CODEC(name, block_bytes, largest)                                                            \
    INLINE uint32_t name##_search(search_input values, const float *importance, ingot_effort effort, uint8_t *out) { \
        scaled_fit fit;                                                                                              \
        vf32 slopes[MOST_GROUPS], intercepts[MOST_GROUPS];                                                           \
        const uint32_t refused =                                                                                     \
            search_scaled(&format, &schedules[effort][importance != NULL], values, importance, &fit);                \
        scaled_code_lines(&format, &fit, slopes, intercepts);                                                        \
        write_scales(&fit, out);                                                                                     \
        write_planes(values, format.shape.group_values, slopes, intercepts, TABLE(planes), block_bytes, out);        \
        return refused;                                                                                              \
    }                                                                                                                \
    DEFINE_SEARCHED_CODEC(name, K_VALUES, block_bytes, LANES, -(largest), largest)

#endif

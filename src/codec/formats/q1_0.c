/* Q1_0. */
#include "codec/scalar/q1_0.h"

#include "codec/stages/blocks.h"
#include "codec/stages/lanes.h"
#include "codec/stages/peaks.h"

enum { BATCH = 16, VECTORS = BATCH / LANES };

INLINE bool q1_0_decode_block(const uint8_t *block, float *to, bool stream) {
    if (!f16_is_finite(ingot_load_u16(block))) return false;
    put_packed_levels(to, block + Q1_0_BITS_AT, Q1_0_VALUES, 1, (f32x4){-1, 1, -1, 1} * load_f16(block), stream);
    return true;
}

/* The format fixes the order of the additions, so each block takes a lane. Several sums at once hide their latency. */
INLINE void sum_magnitudes(const float *values, vf32 sums[VECTORS]) {
    UNROLLED
    for (size_t v = 0; v < VECTORS; v++) sums[v] = f32_all(0);
    for (size_t i = 0; i < Q1_0_VALUES; i += 4) {
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++) {
            vf32 columns[4];
            load_four_columns(values + v * LANES * Q1_0_VALUES + i, Q1_0_VALUES, columns);
            UNROLLED
            for (size_t k = 0; k < 4; k++) sums[v] += f32_abs(columns[k]);
        }
    }
}

INLINE void write_signs(const float *values, uint8_t *to) {
    UNROLLED
    for (size_t i = 0; i < Q1_0_VALUES; i += 32) {
        uint32_t bits = 0;
        UNROLLED
        for (size_t k = 0; k < 32; k += LANES) bits |= lanes_set(load_f32(values + i + k) >= 0) << k;
        ingot_store_u32(to + i / 8, bits);
    }
}

static uint32_t q1_0_encode_batch(const float *values, const float *importance, uint8_t *out) {
    (void)importance;
    vf32 sums[VECTORS];
    uint16_t scales[BATCH];
    uint32_t refused = 0;
    sum_magnitudes(values, sums);
    UNROLLED
    for (size_t v = 0; v < VECTORS; v++) {
        const vf32 means = sums[v] / (float)Q1_0_VALUES;
        refused |= lanes_beyond_f16(means) << (v * LANES);
        store_f16_narrowed(scales + v * LANES, means);
    }
    for (size_t b = 0; b < BATCH; b++, out += Q1_0_BYTES) {
        prefetch_values(values, (BATCH + b) * Q1_0_VALUES, Q1_0_VALUES);
        ingot_store_u16(out, scales[b]);
        write_signs(values + b * Q1_0_VALUES, out + Q1_0_BITS_AT);
    }
    return refused;
}

DEFINE_BLOCK_CODEC(q1_0, Q1_0_VALUES, Q1_0_BYTES, BATCH, F16_LARGEST);

/* Q8_0 packs 32 values into 34 bytes:  | d: f16 | 32 signed codes |   value = d * code */
#include "codec/batch.h"
#include "codec/stages/codes.h"
#include "codec/stages/decode.h"
#include "codec/stages/lanes.h"
#include "codec/stages/peaks.h"

enum { VALUES = 32, BYTES = 34, CODES_AT = 2, BATCH = 32, TOP_CODE = 127 };

static float value_at(const uint8_t *block, size_t i) { return f16_at(block) * (float)(int8_t)block[CODES_AT + i]; }

INLINE bool decode_block(const uint8_t *block, float *to, bool stream) {
    if (!f16_is_finite(ingot_load_u16(block))) return false;
    put_scaled(to, block + CODES_AT, VALUES, load_f16(block), stream);
    return true;
}

static void decode(const uint8_t *src, float *dst, size_t count) {
    decode_blocks(src, dst, count, VALUES, BYTES, decode_block, value_at);
}

typedef struct {
    const float *values, *inverse_scales;
} scaled_blocks;

/* The format rounds halves away from zero. A half has an even last bit, so setting that bit moves it outward and
 * carries no other value across a half. */
INLINE vi32 round_at(const void *context, size_t i) {
    const scaled_blocks *blocks = context;
    return f32_to_nearest_i32((vf32)((vi32)(load_f32(blocks->values + i) * blocks->inverse_scales[i / VALUES]) | 1));
}

static uint32_t encode_batch(const float *values, const float *importance, uint8_t *out) {
    (void)importance;
    uint16_t scales[BATCH];
    float inverse_scales[BATCH];
    uint32_t refused = 0;
    for (size_t b = 0; b < BATCH; b += LANES) {
        const vf32 scale = (vf32)fold_runs(values + b * VALUES, VALUES, F32_MAGNITUDE_MASK, i32_max) / (float)TOP_CODE;
        refused |= lanes_beyond_f16(scale) << b;
        store_f16_narrowed(scales + b, scale);
        store_f32(inverse_scales + b, f32_inverse(scale));
    }
    for (size_t b = 0; b < BATCH; b += 2) {
        u8x16 codes[4];
        prefetch_values(values, (BATCH + b) * VALUES, sizeof codes);
        make_codes(codes, sizeof codes, INT8_MIN, INT8_MAX, round_at,
                   &(scaled_blocks){values + b * VALUES, inverse_scales + b});
        UNROLLED
        for (size_t k = 0; k < 2; k++) {
            ingot_store_u16(out + (b + k) * BYTES, scales[b + k]);
            store_u8x16(out + (b + k) * BYTES + CODES_AT, codes[2 * k]);
            store_u8x16(out + (b + k) * BYTES + CODES_AT + 16, codes[2 * k + 1]);
        }
    }
    return refused;
}

static size_t encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) {
    static const ingot_batch_encoder encoder = {VALUES, BYTES, BATCH, encode_batch};
    return ingot_encode_batches(&encoder, src, dst, count, params);
}

const ingot_codec INGOT_CODEC(q8_0) = {decode, encode, value_at, -F16_LARGEST *TOP_CODE, F16_LARGEST *TOP_CODE};

#include "codec/cast.h"

#include <string.h>

#include "base/endian.h"

enum { LARGEST_STEP_BYTES = INGOT_CAST_STEP * sizeof(uint64_t) };

void ingot_cast_decode(ingot_decode_steps_fn *decode, size_t bits, const uint8_t *src, float *dst, size_t count) {
    const size_t rest = count % INGOT_CAST_STEP, whole = count - rest;
    decode(src, dst, whole);
    if (rest == 0) return;
    uint8_t bytes[LARGEST_STEP_BYTES] = {0};
    float values[INGOT_CAST_STEP];
    memcpy(bytes, src + whole / 8 * bits, (rest * bits + 7) / 8);
    decode(bytes, values, INGOT_CAST_STEP);
    memcpy(dst + whole, values, rest * sizeof(float));
}

size_t ingot_cast_encode(ingot_encode_steps_fn *encode, size_t bits, const float *src, uint8_t *dst, size_t count,
                         ingot_overflow overflow) {
    const size_t rest = count % INGOT_CAST_STEP, whole = count - rest;
    const size_t done = encode(src, dst, whole, overflow);
    if (done < whole || rest == 0) return done;

    /* No value suits every type, so the padding repeats one that is there already. */
    float values[INGOT_CAST_STEP];
    uint8_t bytes[LARGEST_STEP_BYTES];
    for (size_t i = 0; i < INGOT_CAST_STEP; i++) values[i] = ingot_load_f32(src + whole + (i < rest ? i : 0));
    const size_t taken = encode(values, bytes, INGOT_CAST_STEP, overflow), used_bits = rest * bits;
    if (used_bits % 8) bytes[used_bits / 8] &= (uint8_t)((1U << used_bits % 8) - 1);
    memcpy(dst + whole / 8 * bits, bytes, (used_bits + 7) / 8);
    return taken < rest ? whole + taken : count;
}

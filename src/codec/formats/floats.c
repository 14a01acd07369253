/* F32, F64, F16 and BF16. */
#include "codec/codec.h"
#include "codec/stages/decode.h"

static void f32_decode(const uint8_t *src, float *dst, size_t count) { memcpy(dst, src, count * sizeof(float)); }

static size_t f32_encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) {
    (void)params;
    memcpy(dst, src, count * sizeof(float));
    return count;
}

static void f64_decode(const uint8_t *src, float *dst, size_t count) {
    for (size_t i = 0; i < count; i++) ingot_store_f32(dst + i, (float)ingot_load_f64(src + 8 * i));
}

static size_t f64_encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) {
    (void)params;
    for (size_t i = 0; i < count; i++) ingot_store_f64(dst + 8 * i, (double)ingot_load_f32(src + i));
    return count;
}

/* F16 and BF16 share their loops. */
enum { RUN = 128 }; /* Values between checks for overflow. */

INLINE void decode_halves(const uint8_t *src, float *dst, size_t count, vf32 (*widen)(const void *)) {
    enum { STEP = 4 * LANES };
    size_t i = 0;
    if (should_stream(dst, count)) {
        for (; count - i >= LANES; i += LANES) stream_f32(dst + i, widen(src + 2 * i));
        stream_fence();
    }
    for (; count - i >= STEP; i += STEP) {
        UNROLLED
        for (size_t k = 0; k < STEP; k += LANES) store_f32(dst + i + k, widen(src + 2 * (i + k)));
    }
    for (; i < count; i += LANES) {
        const size_t rest = count - i < LANES ? count - i : LANES;
        uint16_t padded[LANES] = {0};
        memcpy(padded, src + 2 * i, 2 * rest);
        const vf32 values = widen(padded);
        memcpy(dst + i, &values, rest * sizeof(float));
    }
}

typedef struct {
    uint32_t overflows_at; /* As the bits of an F32 magnitude. */
    uint16_t largest;
    uint16_t (*narrow)(float);
} half_format;

/* For tails, and for runs that hold an overflow, an infinity or a NaN. Returns how many values it took. */
static size_t encode_one_by_one(const float *src, uint8_t *dst, size_t count, const half_format *format,
                                ingot_overflow overflow) {
    for (size_t i = 0; i < count; i++) {
        const uint32_t magnitude = ingot_load_u32(src + i) & F32_MAGNITUDE_MASK;
        uint16_t half = format->narrow(ingot_load_f32(src + i));
        if (magnitude >= format->overflows_at) {
            if (overflow == INGOT_OVERFLOW_ERROR && magnitude < F32_INFINITY_BITS) return i;
            if (overflow == INGOT_OVERFLOW_SATURATE && magnitude <= F32_INFINITY_BITS)
                half = (uint16_t)((half & 0x8000) | format->largest);
        }
        ingot_store_u16(dst + 2 * i, half);
    }
    return count;
}

/* `narrow_two` stores two vectors. Unless `checked`, it must be right for every input. */
INLINE size_t encode_halves(const float *src, uint8_t *dst, size_t count, const half_format *format,
                            ingot_overflow overflow, void (*narrow_two)(uint8_t *, vf32, vf32), bool checked) {
    size_t i = 0;
    for (; count - i >= RUN; i += RUN) {
        vi32 largest = {0};
        UNROLLED
        for (size_t k = 0; k < RUN; k += (size_t)2 * LANES) {
            const vf32 first = load_f32(src + i + k), second = load_f32(src + i + k + LANES);
            largest = i32_max(largest, i32_max(magnitude_bits(first), magnitude_bits(second)));
            narrow_two(dst + 2 * (i + k), first, second);
        }
        if (checked && lanes_set(largest >= (int32_t)format->overflows_at)) {
            const size_t taken = encode_one_by_one(src + i, dst + 2 * i, RUN, format, overflow);
            if (taken < RUN) return i + taken;
        }
    }
    return i + encode_one_by_one(src + i, dst + 2 * i, count - i, format, overflow);
}

static void f16_decode(const uint8_t *src, float *dst, size_t count) {
    decode_halves(src, dst, count, load_f16_widened);
}

INLINE void f16_narrow_two(uint8_t *to, vf32 first, vf32 second) {
    store_f16_narrowed(to, first);
    store_f16_narrowed(to + VECTOR_BYTES / 2, second);
}

static size_t f16_encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) {
    static const half_format format = {0x477FF000, 0x7BFF, f32_to_f16};
    return params->overflow == INGOT_OVERFLOW_DEFAULT
               ? encode_halves(src, dst, count, &format, params->overflow, f16_narrow_two, false)
               : encode_halves(src, dst, count, &format, params->overflow, f16_narrow_two, true);
}

INLINE vf32 bf16_widen(const void *from) { return (vf32)(load_u16_widened(from) << 16); }

static void bf16_decode(const uint8_t *src, float *dst, size_t count) { decode_halves(src, dst, count, bf16_widen); }

/* Ties to even, on a scalar or a vector of bits. A NaN could carry into its sign. */
#define BF16_ROUNDED(bits) (((bits) + 0x7FFF + ((bits) >> 16 & 1)) >> 16)

static uint16_t bf16_narrow(float value) {
    const uint32_t bits = ingot_bits_of_f32(value);
    return (uint16_t)(__builtin_isnan(value) ? (bits | F32_QUIET_BIT) >> 16 : BF16_ROUNDED(bits));
}

INLINE void bf16_narrow_two(uint8_t *to, vf32 first, vf32 second) {
    store_u16(to, u16_narrow(BF16_ROUNDED((vu32)first), BF16_ROUNDED((vu32)second)));
}

static size_t bf16_encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) {
    static const half_format format = {0x7F7F8000, 0x7F7F, bf16_narrow};
    return encode_halves(src, dst, count, &format, params->overflow, bf16_narrow_two, true);
}

const ingot_codec INGOT_CODEC(f32) = {.decode = f32_decode, .encode = f32_encode};
const ingot_codec INGOT_CODEC(f64) = {.decode = f64_decode, .encode = f64_encode};
const ingot_codec INGOT_CODEC(f16) = {.decode = f16_decode, .encode = f16_encode};
const ingot_codec INGOT_CODEC(bf16) = {.decode = bf16_decode, .encode = bf16_encode};

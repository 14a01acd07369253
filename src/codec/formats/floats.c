/* F32, F64, F16 and BF16. */
#include "codec/stages/casts.h"

static void f32_decode(const uint8_t *src, float *dst, size_t count) { memcpy(dst, src, count * sizeof(float)); }

static size_t f32_encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) {
    (void)params;
    memcpy(dst, src, count * sizeof(float));
    return count;
}

typedef double f64_lanes __attribute__((vector_size(LANES * sizeof(double))));

INLINE vf32 f64_values(const uint8_t *step, size_t i) {
    f64_lanes wide;
    memcpy(&wide, step + sizeof(double) * i, sizeof wide);
    return __builtin_convertvector(wide, vf32);
}

static size_t f64_encode_steps(const float *src, uint8_t *dst, size_t count, ingot_overflow overflow) {
    (void)overflow;
    for (size_t i = 0; i < count; i += LANES) {
        const f64_lanes wide = __builtin_convertvector(load_f32(src + i), f64_lanes);
        memcpy(dst + sizeof(double) * i, &wide, sizeof wide);
    }
    return count;
}

DEFINE_CAST_DECODER(f64, 64)
DEFINE_CAST_CODEC(f64, 64);

/* F16 and BF16 share their loops. */
enum { RUN = 128 }; /* Values between checks for overflow. */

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

INLINE vf32 f16_values(const uint8_t *step, size_t i) { return load_f16_widened(step + 2 * i); }

DEFINE_CAST_DECODER(f16, 16)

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

INLINE vf32 bf16_values(const uint8_t *step, size_t i) { return (vf32)(load_u16_widened(step + 2 * i) << 16); }

DEFINE_CAST_DECODER(bf16, 16)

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
const ingot_codec INGOT_CODEC(f16) = {.decode = f16_decode, .encode = f16_encode};
const ingot_codec INGOT_CODEC(bf16) = {.decode = bf16_decode, .encode = bf16_encode};

/* Casts between two stored types: one rounding, and no value changed by passing through F32. */
#include "support/test.h"

#include <float.h>
#include <math.h>

#include "base/checked.h"
#include "base/endian.h"
#include "codec/transcode.h"

enum { COUNT = 4200, PLACE = 4100 }; /* Past the first chunk. */

static ingot_status transcode(ingot_dtype from, const void *src, ingot_dtype to, void *dst, size_t count,
                              ingot_overflow overflow, size_t *refused_at) {
    ingot_transcoder transcoder;
    assert_ok(ingot_transcoder_init(&transcoder, from, to, &err));
    transcoder.params.overflow = overflow;
    return ingot_transcode(&transcoder, src, dst, count, refused_at, NULL);
}

/* Casts one element among zeros. Both types have elements of whole bytes. */
static ingot_status cast_one(ingot_dtype from, uint64_t bits, ingot_dtype to, ingot_overflow overflow, uint64_t *out) {
    static uint8_t src[COUNT * 8], dst[COUNT * 8];
    const size_t from_size = ingot_dtype_block_bytes(from), to_size = ingot_dtype_block_bytes(to);
    size_t refused_at;
    memset(src, 0, sizeof src);
    memcpy(src + PLACE * from_size, &bits, from_size);
    const ingot_status status = transcode(from, src, to, dst, COUNT, overflow, &refused_at);
    if (status != INGOT_OK) assert_int_equal(refused_at, PLACE);
    *out = ingot_load_unsigned(dst + PLACE * to_size, to_size);
    return status;
}

static uint64_t f64(double value) { return ingot_load_u64(&value); }
static uint64_t f32(float value) { return ingot_bits_of_f32(value); }

#define assert_cast(from, bits, to, policy, want)                                                            \
    do {                                                                                                     \
        uint64_t got;                                                                                        \
        assert_int_equal(                                                                                    \
            cast_one(INGOT_DTYPE_##from, (uint64_t)(bits), INGOT_DTYPE_##to, INGOT_OVERFLOW_##policy, &got), \
            INGOT_OK);                                                                                       \
        assert_int_equal(got, want);                                                                         \
    } while (0)

#define assert_refused(from, bits, to, policy, status)                                                             \
    assert_int_equal(                                                                                              \
        cast_one(INGOT_DTYPE_##from, (uint64_t)(bits), INGOT_DTYPE_##to, INGOT_OVERFLOW_##policy, &(uint64_t){0}), \
        INGOT_ERR_##status)

static void wide_values_are_rounded_once(void **state) {
    (void)state;
    assert_cast(F64, f64(1 + 0x1p-8 + 0x1p-40), BF16, DEFAULT, 0x3F81);
    assert_cast(F64, f64(-1 - 0x3p-8 + 0x1p-40), BF16, DEFAULT, 0xBF81);
    assert_cast(F64, f64(1 + 0x1p-8), BF16, DEFAULT, 0x3F80);
    assert_cast(F64, f64(0x1p-134 + 0x1p-180), BF16, DEFAULT, 1);
    assert_cast(F64, f64(1 + 0x1p-11 + 0x1p-50), F16, DEFAULT, 0x3C01);
    assert_cast(F64, f64(65520 - 0x1p-30), F16, ERROR, 0x7BFF);
    assert_cast(F64, f64(1.0625 + 0x1p-40), F8_E4M3, DEFAULT, 0x39);
    assert_cast(F64, f64(1.5 - 0x1p-40), F8_E8M0, DEFAULT, 127);
    assert_cast(F64, f64(2.5 + 0x1p-40), I8, DEFAULT, 3);
    assert_cast(F64, f64(65535.5 - 0x1p-30), U16, DEFAULT, 65535);
    assert_cast(F64, f64(DBL_TRUE_MIN), BOOL, DEFAULT, 1);
    assert_cast(I64, (1LL << 40) + (1LL << 32) + 1, BF16, DEFAULT, 0x5381);
    assert_cast(I32, -(1 << 24) - (1 << 16) - 1, BF16, DEFAULT, 0xCB81);
    assert_cast(U64, (1ULL << 63) + (1ULL << 39) + 1, F32, DEFAULT, f32(0x1.000002p63F));
    assert_cast(U32, 0x80000081, F32, DEFAULT, f32(0x1.000002p31F));
}

static void wide_values_stay_exact(void **state) {
    (void)state;
    assert_cast(I64, (1LL << 53) - 1, F64, DEFAULT, f64(0x1p53 - 1));
    assert_cast(U64, UINT64_MAX, F64, DEFAULT, f64(0x1p64));
    assert_cast(I32, -16777217, F64, DEFAULT, f64(-16777217));
    assert_cast(F64, f64(1 - 0x1p53), I64, DEFAULT, (uint64_t)(1 - (1LL << 53)));
    assert_cast(F64, f64(0x1p64 - 2048), U64, DEFAULT, UINT64_MAX - 2047);
    assert_cast(F64, f64(4294967294.5), U32, DEFAULT, 4294967294);
    assert_cast(F64, f64(-0.5), U32, DEFAULT, 0);
    assert_cast(F32, f32(-0x1p63F), I64, DEFAULT, 1ULL << 63);
    assert_cast(F32, f32(-0x1p31F), I32, DEFAULT, 1U << 31);
    assert_cast(F16, 0x3555, F64, DEFAULT, f64(0x1.554p-2));
    assert_cast(I64, 256, BOOL, DEFAULT, 1);
    assert_cast(BOOL, 0x80, I64, DEFAULT, 1);
}

static void overflow_follows_the_policy(void **state) {
    (void)state;
    assert_cast(F64, f64(1e300), F32, DEFAULT, f32(INFINITY));
    assert_cast(F64, f64(-1e300), F32, SATURATE, f32(-FLT_MAX));
    assert_refused(F64, f64(1e300), F32, ERROR, OUT_OF_RANGE);
    assert_cast(F64, f64(1e300), BF16, DEFAULT, 0x7F80);
    assert_refused(F64, f64(1e300), BF16, ERROR, OUT_OF_RANGE);
    assert_cast(F64, f64(-INFINITY), F16, ERROR, 0xFC00);
    assert_cast(BF16, 0x4800, F16, SATURATE, 0x7BFF);
    assert_refused(BF16, 0x4800, F16, ERROR, OUT_OF_RANGE);
    assert_refused(F64, f64(0x1p63), I64, DEFAULT, OUT_OF_RANGE);
    assert_cast(F64, f64(0x1p63), I64, SATURATE, INT64_MAX);
    assert_cast(F32, f32(-INFINITY), U64, SATURATE, 0);
    assert_refused(F64, f64(NAN), I32, SATURATE, NOT_FINITE);
    assert_refused(F64, f64(NAN), U8, SATURATE, NOT_FINITE);
}

/* Holds every value of every integer type. */
__extension__ typedef __int128 any_integer;

static any_integer highest_of(ingot_dtype dtype) {
    return ((any_integer)1 << (ingot_dtype_bit_width(dtype) - ingot_dtype_is_signed_int(dtype))) - 1;
}

static any_integer lowest_of(ingot_dtype dtype) {
    return ingot_dtype_is_signed_int(dtype) ? -highest_of(dtype) - 1 : 0;
}

static void check_integer(ingot_dtype from, any_integer value, ingot_dtype to) {
    if (value < lowest_of(from) || value > highest_of(from)) return;
    const any_integer clamped = value < lowest_of(to) ? lowest_of(to) : value > highest_of(to) ? highest_of(to) : value;
    const uint64_t want = (uint64_t)clamped & UINT64_MAX >> (64 - ingot_dtype_bit_width(to));
    uint64_t got;
    assert_int_equal(cast_one(from, (uint64_t)value, to, INGOT_OVERFLOW_SATURATE, &got), INGOT_OK);
    assert_int_equal(got, want);
    const ingot_status status = cast_one(from, (uint64_t)value, to, INGOT_OVERFLOW_DEFAULT, &got);
    assert_int_equal(status, clamped == value ? INGOT_OK : INGOT_ERR_OUT_OF_RANGE);
    if (status == INGOT_OK) assert_int_equal(got, want);
}

static void integers_are_exact_to_the_ends_of_their_ranges(void **state) {
    (void)state;
    for (ingot_dtype from = INGOT_DTYPE_I8; from <= INGOT_DTYPE_U64; from++) {
        for (ingot_dtype to = INGOT_DTYPE_I8; to <= INGOT_DTYPE_U64; to++) {
            const any_integer ends[] = {lowest_of(from), highest_of(from), lowest_of(to), highest_of(to), 0};
            for (size_t i = 0; i < 3 * INGOT_COUNT_OF(ends); i++)
                check_integer(from, ends[i / 3] + (int)(i % 3) - 1, to);
        }
    }
}

static bool converts(ingot_dtype dtype) { return ingot_dtype_can_encode(dtype) && ingot_dtype_can_decode(dtype); }

static void every_pair_is_a_decode_and_an_encode(void **state) {
    (void)state;
    enum { VALUES = INGOT_LARGEST_BLOCK };
    const ingot_encode_options saturate = {.struct_size = sizeof saturate, .overflow = INGOT_OVERFLOW_SATURATE};
    float values[VALUES];
    uint8_t stored[8 * VALUES], got[8 * VALUES], want[8 * VALUES];
    for (ingot_dtype from = 0; from < ingot_dtype_count(); from++) {
        if (!converts(from)) continue;
        for (size_t i = 0; i < VALUES; i++) values[i] = 9 * sinf((float)i);
        assert_ok(ingot_encode(from, values, stored, 1, VALUES, &saturate, &err));
        assert_ok(ingot_decode(from, stored, values, VALUES, &err));
        for (ingot_dtype to = 0; to < ingot_dtype_count(); to++) {
            if (to == from || !converts(to)) continue;
            assert_int_equal(transcode(from, stored, to, got, VALUES, saturate.overflow, &(size_t){0}), INGOT_OK);
            assert_ok(ingot_encode(to, values, want, 1, VALUES, &saturate, &err));
            assert_memory_equal(got, want, ingot_dtype_bytes_of(to, VALUES));
        }
    }
}

static void a_finite_f64_saturates_into_a_block(void **state) {
    (void)state;
    const double values[32] = {[7] = 1e300};
    uint8_t block[34];
    size_t refused_at;
    assert_int_equal(
        transcode(INGOT_DTYPE_F64, values, INGOT_DTYPE_Q8_0, block, 32, INGOT_OVERFLOW_DEFAULT, &refused_at),
        INGOT_ERR_OUT_OF_RANGE);
    assert_int_equal(refused_at, 7);
    assert_int_equal(
        transcode(INGOT_DTYPE_F64, values, INGOT_DTYPE_Q8_0, block, 32, INGOT_OVERFLOW_SATURATE, &refused_at),
        INGOT_OK);
    assert_int_equal(ingot_load_u16(block), 0x7BFF);
}

static void complex_values_are_only_copied(void **state) {
    (void)state;
    ingot_transcoder transcoder;
    assert_ok(ingot_transcoder_init(&transcoder, INGOT_DTYPE_C64, INGOT_DTYPE_C64, &err));
    assert_fails(ingot_transcoder_init(&transcoder, INGOT_DTYPE_C64, INGOT_DTYPE_F32, &err),
                 INGOT_ERR_UNSUPPORTED_DTYPE, "C64");
    assert_fails(ingot_transcoder_init(&transcoder, INGOT_DTYPE_F64, INGOT_DTYPE_C128, &err),
                 INGOT_ERR_UNSUPPORTED_DTYPE, "C128");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_values_are_rounded_once),
        cmocka_unit_test(wide_values_stay_exact),
        cmocka_unit_test(overflow_follows_the_policy),
        cmocka_unit_test(integers_are_exact_to_the_ends_of_their_ranges),
        cmocka_unit_test(every_pair_is_a_decode_and_an_encode),
        cmocka_unit_test(a_finite_f64_saturates_into_a_block),
        cmocka_unit_test(complex_values_are_only_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

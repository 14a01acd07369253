/* Bytes and values depend on nothing but the input: not on the instruction set, on lengths and addresses, or on the
 * caller's floating-point mode. */
#include "harness.h"

#include <fenv.h>
#include <math.h>
#include <stdalign.h>

#include "base/endian.h"
#include "codec/stages/decode.h"
#include "codec/transcode.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

enum { GUARD = 64, GUARD_BYTE = 0xA5 };

/* Saturation lets every type take every finite value. */
static ingot_encode_options saturating(const float *importance, ingot_effort effort) {
    return (ingot_encode_options){.importance = importance, .overflow = INGOT_OVERFLOW_SATURATE, .effort = effort};
}

static void compare_with_portable(const subject *s, const float *values, size_t rows, ingot_encode_options options) {
    const subject portable = portable_twin(s);
    assert_same_bytes(encoded(s, values, rows, COLUMNS, options), encoded(&portable, values, rows, COLUMNS, options),
                      bytes_for(s, rows * COLUMNS), s->block_bytes);
}

/* Each run of 16 has its own magnitude, within a spread that grows from row to row until it covers all of F32. */
static const float *values_of_mixed_magnitudes(size_t rows) {
    float *values = random_weights(rows * COLUMNS, 1);
    uint64_t seed = 2;
    for (size_t i = 0; i < rows * COLUMNS; i += 16) {
        const int spread = 2 << (i / COLUMNS % 8);
        const int exponent = (int)(test_random(&seed) % (uint64_t)spread) - spread * 5 / 8;
        for (size_t k = i; k < i + 16; k++) values[k] = ldexpf(values[k], exponent);
    }
    return values;
}

static void encodes_as_portable_does(const subject *s) {
    enum { MIXED_ROWS = 8 };
    const float *input = reference_input(), *mixed = values_of_mixed_magnitudes(MIXED_ROWS);
    const float *importances[] = {NULL, reference_importance()};
    for (size_t k = 0; k < (is_searched(s->dtype) ? 2 : 1); k++) {
        compare_with_portable(s, input, ROWS, saturating(importances[k], INGOT_EFFORT_DEFAULT));
        compare_with_portable(s, mixed, MIXED_ROWS, saturating(importances[k], INGOT_EFFORT_DEFAULT));
        if (!is_searched(s->dtype)) continue;
        const size_t first = WEIGHT_ROWS - 4;
        compare_with_portable(s, input + first * COLUMNS, ROWS - first, saturating(importances[k], INGOT_EFFORT_BEST));
    }
}

static void importance_and_effort_change_nothing(const subject *s) {
    const float *input = reference_input();
    assert_same_bytes(encoded(s, input, ROWS, COLUMNS, saturating(reference_importance(), INGOT_EFFORT_BEST)),
                      encoded(s, input, ROWS, COLUMNS, saturating(NULL, INGOT_EFFORT_DEFAULT)),
                      bytes_for(s, INPUT_VALUES), s->block_bytes);
}

/* A thirty-second of random scales are not finite. */
static void decodes_any_bits_by_the_formula(const subject *s) {
    enum { BLOCKS = 300 };
    const size_t count = BLOCKS * s->block_values;
    uint8_t *blocks = random_bytes(BLOCKS * s->block_bytes, 3);
    memset(blocks, 0xFF, s->block_bytes);
    for (size_t at = 0; at + 1 < s->block_bytes && at < 2 * (BLOCKS - 1); at += 2) {
        ingot_store_u16(blocks + (1 + at / 2) * s->block_bytes + at, F16_EXPONENT_MASK); /* Infinity, in each field. */
    }
    uint32_t *want = case_memory(count * sizeof(float));
    for (size_t i = 0; i < count; i++) {
        const float value = s->codec->value_at(blocks + i / s->block_values * s->block_bytes, i % s->block_values);
        want[i] = isnan(value) ? F32_NAN_BITS : ingot_bits_of_f32(value);
    }
    assert_same_bytes(decoded(s, blocks, count), want, count * sizeof(float), sizeof(float));
}

static void decodes_as_portable_does(const subject *s) {
    const subject portable = portable_twin(s);
    const uint8_t *bytes = random_bytes(bytes_for(s, INPUT_VALUES), 4);
    assert_same_bytes(decoded(s, bytes, INPUT_VALUES), decoded(&portable, bytes, INPUT_VALUES),
                      INPUT_VALUES * sizeof(float), sizeof(float));
}

/* Large outputs bypass the cache, where they are aligned as malloc() aligns. */
static void streams_the_same_values(const subject *s) {
    enum { PIECE = 4096, COUNT = STREAM_FROM_VALUES + PIECE };
    static alignas(64) float memory[4 + COUNT];
    const size_t piece_bytes = bytes_for(s, PIECE);
    uint8_t *bytes = case_memory(bytes_for(s, COUNT));
    const uint8_t *piece = random_bytes(piece_bytes, 9);
    for (size_t i = 0; i < COUNT / PIECE; i++) memcpy(bytes + i * piece_bytes, piece, piece_bytes);
    assert_ok(ingot_decode_with(s->codecs, s->dtype, bytes, memory + 4, COUNT, &err));
    const float *want = decoded(s, piece, PIECE);
    for (size_t i = 0; i < COUNT; i += PIECE)
        assert_same_bytes(memory + 4 + i, want, PIECE * sizeof(float), sizeof(float));
}

/* Every policy, on values at and around each power of two and each rounding boundary near it. */
static void casts_hard_values_as_portable_does(const subject *s) {
    enum { RUN = 70 };
    const subject portable = portable_twin(s);
    uint8_t got[8 * RUN], want[8 * RUN];
    for (uint32_t top = 0; top < 3 * 512; top++) {
        uint32_t bits[RUN];
        for (uint32_t i = 0; i < RUN; i++) bits[i] = (top / 3 << 23) + (i / 2 << 18) + (i % 2) * (i % 4 - 2);
        const ingot_encode_options options = {.overflow = (ingot_overflow)(top % 3)};
        ingot_error got_error = {0}, want_error = {0};
        const ingot_status status = try_encode(s, (const void *)bits, got, 1, RUN, options, &got_error);
        assert_int_equal(status, try_encode(&portable, (const void *)bits, want, 1, RUN, options, &want_error));
        assert_string_equal(got_error.message, want_error.message);
        if (status == INGOT_OK) assert_same_bytes(got, want, bytes_for(s, RUN), s->block_bytes);
    }
}

/* An odd address, with nothing after the copy. */
static void *misaligned_copy(const void *from, size_t size) {
    return memcpy((char *)case_memory(size + 1) + 1, from, size);
}

static void *guarded_output(size_t size) {
    return (char *)memset(case_memory(size + 2 * GUARD + 1), GUARD_BYTE, size + 2 * GUARD + 1) + GUARD + 1;
}

static void assert_guards_whole(const void *output, size_t size) {
    const uint8_t *bytes = output;
    for (size_t i = 0; i < GUARD; i++) {
        assert_int_equal((bytes - GUARD)[i], GUARD_BYTE);
        assert_int_equal(bytes[size + i], GUARD_BYTE);
    }
}

static void compare_prefix(const subject *s, const float *input, const uint8_t *all_bytes, const float *all_values,
                           size_t count) {
    const size_t size = bytes_for(s, count), spare_bits = -(count * ingot_dtype_bit_width(s->dtype)) % 8;
    uint8_t *want = misaligned_copy(all_bytes, size), *bytes = guarded_output(size);
    float *values = guarded_output(count * sizeof(float));
    assert_ok(ingot_decode_with(s->codecs, s->dtype, want, values, count, &err));
    assert_same_bytes(values, all_values, count * sizeof(float), sizeof(float));
    assert_guards_whole(values, count * sizeof(float));

    if (spare_bits) want[size - 1] &= (uint8_t)(0xFF >> spare_bits);
    assert_ok(try_encode(s, misaligned_copy(input, count * sizeof(float)), bytes, 1, count,
                         saturating(NULL, INGOT_EFFORT_DEFAULT), &err));
    assert_same_bytes(bytes, want, size, s->block_bytes);
    assert_guards_whole(bytes, size);
}

static void takes_any_length_at_any_address(const subject *s) {
    static const size_t lengths[] = {0, 1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 33, 63, 64, 65, 127, 129, 255, 256, 257, 517};
    const bool blocked = ingot_dtype_is_quantized(s->dtype);
    const size_t unit = blocked ? s->block_values : 1, most = 17 * INGOT_LARGEST_BLOCK;
    const float *input = random_weights(most, 5);
    const uint8_t *bytes = encoded(s, input, 1, most, saturating(NULL, INGOT_EFFORT_DEFAULT));
    const float *values = decoded(s, bytes, most);
    for (size_t i = 0; i < INGOT_COUNT_OF(lengths) && lengths[i] * unit <= most; i++) {
        compare_prefix(s, input, bytes, values, lengths[i] * unit);
    }
}

static ingot_status try_transcode(const subject *s, ingot_dtype from, const void *src, uint8_t *dst, size_t count,
                                  ingot_overflow overflow, size_t *refused_at) {
    const ingot_transcoder transcoder = {
        .codecs = s->codecs, .from = from, .to = s->dtype, .params = {.overflow = overflow}};
    return ingot_transcode(&transcoder, src, dst, count, refused_at, NULL);
}

/* Some searches take BF16 undecoded. A value that is too large, or a NaN, comes after batches that are taken so. */
static void takes_bf16_as_it_takes_f32(const subject *s) {
    enum { USED_ROWS = 25, COUNT = USED_ROWS * COLUMNS, PLACE = 2 * INGOT_LARGEST_BATCH + 301 };
    static const uint16_t intruders[] = {0x3C00, 0x7F00, 0xFFC1};
    const float *input = reference_input();
    uint16_t *halves = case_memory(COUNT * sizeof *halves);
    uint32_t *words = case_memory(COUNT * sizeof *words);
    uint8_t *got = case_memory(bytes_for(s, COUNT)), *want = case_memory(bytes_for(s, COUNT));
    for (size_t k = 0; k < 2 * INGOT_COUNT_OF(intruders); k++) {
        for (size_t i = 0; i < COUNT; i++) {
            halves[i] = i == PLACE ? intruders[k / 2] : (uint16_t)(ingot_bits_of_f32(input[i]) >> 16);
            words[i] = (uint32_t)halves[i] << 16;
        }
        const ingot_overflow overflow = k % 2 ? INGOT_OVERFLOW_SATURATE : INGOT_OVERFLOW_ERROR;
        size_t got_at, want_at;
        assert_int_equal(try_transcode(s, INGOT_DTYPE_BF16, misaligned_copy(halves, COUNT * sizeof *halves), got, COUNT,
                                       overflow, &got_at),
                         try_transcode(s, INGOT_DTYPE_F32, words, want, COUNT, overflow, &want_at));
        assert_int_equal(got_at, want_at);
        assert_int_equal(want_at, k < 2 || k == 3 ? COUNT : PLACE);
        assert_same_bytes(got, want, bytes_for(s, want_at / s->block_values * s->block_values), s->block_bytes);
    }
}

/* Batches run across rows, so each block must still meet the importance of its own columns. */
static void importance_follows_the_columns(const subject *s) {
    enum { COUNT = 7 };
    const size_t columns = 3 * s->block_values;
    const float *input = random_weights(COUNT * columns, 6);
    float *importance = random_weights(columns, 7);
    for (size_t i = 0; i < columns; i++) importance[i] = expf(importance[i]);
    const ingot_encode_options options = {.importance = misaligned_copy(importance, columns * sizeof(float))};
    const uint8_t *together = encoded(s, input, COUNT, columns, options);
    for (size_t row = 0; row < COUNT; row++) {
        assert_same_bytes(together + bytes_for(s, row * columns),
                          encoded(s, input + row * columns, 1, columns, options), bytes_for(s, columns),
                          s->block_bytes);
    }
}

#if defined(__x86_64__)
enum { FLUSH_BITS = 0x8040, STICKY_BITS = 0x3F };
static uint64_t control_register(void) { return _mm_getcsr() & ~(unsigned)STICKY_BITS; }
static void flush_subnormals(void) { _mm_setcsr(_mm_getcsr() | FLUSH_BITS); }
#elif defined(__aarch64__)
static uint64_t control_register(void) {
    uint64_t bits;
    __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
}
static void flush_subnormals(void) { __asm__ volatile("msr fpcr, %0" : : "r"(control_register() | 1U << 24)); }
#else
static uint64_t control_register(void) { return (uint64_t)fegetround(); }
static void flush_subnormals(void) {}
#endif

static void sets_the_callers_float_mode_aside(const subject *s) {
    enum { USED_ROWS = 4, COUNT = USED_ROWS * COLUMNS }; /* The last rows: tiny, large, a ramp and subnormal. */
    const float *input = reference_input() + INPUT_VALUES - COUNT;
    const ingot_encode_options options = saturating(reference_importance(), INGOT_EFFORT_DEFAULT);
    const uint8_t *stored = random_bytes(bytes_for(s, COUNT), 8),
                  *want_bytes = encoded(s, input, USED_ROWS, COLUMNS, options);
    const float *want_values = decoded(s, stored, COUNT);

    fesetround(FE_UPWARD);
    flush_subnormals();
    const uint64_t before = control_register();
    const uint8_t *bytes = encoded(s, input, USED_ROWS, COLUMNS, options);
    const float *values = decoded(s, stored, COUNT);
    const uint64_t after = control_register();
    fesetenv(FE_DFL_ENV);

    assert_int_equal(after, before);
    assert_same_bytes(bytes, want_bytes, bytes_for(s, COUNT), s->block_bytes);
    assert_same_bytes(values, want_values, COUNT * sizeof(float), sizeof(float));
}

static bool is_unsearched(ingot_dtype dtype) { return is_real(dtype) && !is_searched(dtype); }
static bool has_way_for_bf16(ingot_dtype dtype) { return ingot_codecs_portable.of[dtype]->encode_bf16 != NULL; }
static bool is_cast(ingot_dtype dtype) { return is_real(dtype) && !ingot_dtype_is_quantized(dtype); }

/* The stores are shared, and each case writes 16 MiB. */
static bool is_streaming_sample(ingot_dtype dtype) {
    return dtype == INGOT_DTYPE_BF16 || dtype == INGOT_DTYPE_Q8_0 || dtype == INGOT_DTYPE_Q4_K ||
           dtype == INGOT_DTYPE_TQ1_0;
}

int main(int argc, char **argv) {
    static const check checks[] = {
        CHECK(encodes_as_portable_does, is_real),
        CHECK(importance_and_effort_change_nothing, is_unsearched),
        CHECK(decodes_any_bits_by_the_formula, ingot_dtype_is_quantized),
        CHECK(decodes_as_portable_does, is_cast),
        CHECK(casts_hard_values_as_portable_does, is_cast),
        CHECK(streams_the_same_values, is_streaming_sample),
        CHECK(takes_any_length_at_any_address, is_real),
        CHECK(takes_bf16_as_it_takes_f32, has_way_for_bf16),
        CHECK(importance_follows_the_columns, is_searched),
        CHECK(sets_the_callers_float_mode_aside, is_real),
    };
    return run_checks(checks, INGOT_COUNT_OF(checks), argc, argv);
}

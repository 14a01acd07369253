#include "harness.h"

#include <ctype.h>
#include <math.h>
#include <unistd.h>

#include "base/memory.h"
#include "codec/cpu.h"

typedef struct {
    const char *name;
    const ingot_codec_set *codecs;
    bool (*runs_here)(void); /* NULL if it always does. */
} instruction_set;

extern const ingot_codec_set ingot_codecs_emulated;

static const instruction_set instruction_sets[] = {
    {"portable", &ingot_codecs_portable, NULL},
#if defined(__x86_64__)
    {"avx2", &ingot_codecs_avx2, ingot_cpu_has_avx2},
    {"avx512", &ingot_codecs_avx512, ingot_cpu_has_avx512},
#if defined(__linux__)
    {"emulated_avx512", &ingot_codecs_emulated, ingot_cpu_has_avx2},
#endif
#elif defined(__aarch64__)
    {"neon", &ingot_codecs_neon, NULL},
#endif
};

typedef struct {
    const check *check;
    const instruction_set *set;
    ingot_dtype dtype;
    char name[128];
} test_case;

static struct {
    void **blocks;
    size_t count, capacity;
} held;

static void *hold(void *memory) {
    held.blocks = ingot_grow(held.blocks, &held.capacity, held.count + 1, sizeof *held.blocks);
    if (!memory || !held.blocks) abort();
    return held.blocks[held.count++] = memory;
}

void *case_memory(size_t size) { return hold(calloc(size ? size : 1, 1)); }

static int free_case_memory(void **state) {
    (void)state;
    while (held.count > 0) free(held.blocks[--held.count]);
    return 0;
}

static subject subject_of(const ingot_codec_set *codecs, ingot_dtype dtype) {
    return (subject){codecs, codecs->of[dtype], dtype, ingot_dtype_block_elements(dtype),
                     ingot_dtype_block_bytes(dtype)};
}

subject portable_twin(const subject *s) { return subject_of(&ingot_codecs_portable, s->dtype); }

static void run_case(void **state) {
    const test_case *test = *state;
    if (test->set->runs_here && !test->set->runs_here()) skip();
    const subject s = subject_of(test->set->codecs, test->dtype);
    if (!s.codec->encode) skip();
    test->check->run(&s);
}

static bool is_selected(const test_case *test, int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], test->set->name) != 0 && strcmp(argv[i], test->check->name) != 0 &&
            strcmp(argv[i], ingot_dtype_name(test->dtype)) != 0) {
            return false;
        }
    }
    return true;
}

int run_checks(const check *checks, size_t count, int argc, char **argv) {
    const size_t sets = INGOT_COUNT_OF(instruction_sets), most = count * INGOT_DTYPE_COUNT * sets;
    test_case *cases = calloc(most, sizeof *cases);
    struct CMUnitTest *tests = calloc(most, sizeof *tests);
    if (!cases || !tests) abort();
    size_t chosen = 0;
    for (size_t i = 0; i < most; i++) {
        test_case *test = &cases[chosen];
        test->check = &checks[i / sets / INGOT_DTYPE_COUNT];
        test->dtype = (ingot_dtype)(i / sets % INGOT_DTYPE_COUNT);
        test->set = &instruction_sets[i % sets];
        if (!test->check->applies_to(test->dtype) || !is_selected(test, argc, argv)) continue;
        snprintf(test->name, sizeof test->name, "%s %s %s", ingot_dtype_name(test->dtype), test->set->name,
                 test->check->name);
        tests[chosen++] = (struct CMUnitTest){test->name, run_case, NULL, free_case_memory, test};
    }
    const bool failed = chosen == 0 || _cmocka_run_group_tests(argv[0], tests, chosen, NULL, NULL) != 0;
    free(tests);
    free(cases);
    free(held.blocks);
    return failed;
}

bool is_real(ingot_dtype dtype) { return !ingot_dtype_is_complex(dtype); }

static bool searches_only_with_importance(ingot_dtype dtype) {
    return dtype >= INGOT_DTYPE_Q4_0 && dtype <= INGOT_DTYPE_Q5_1;
}

static bool always_searches(ingot_dtype dtype) {
    return dtype >= INGOT_DTYPE_Q2_K && dtype <= INGOT_DTYPE_IQ4_XS && dtype != INGOT_DTYPE_Q8_K;
}

bool has_exact_rule(ingot_dtype dtype) { return ingot_dtype_is_quantized(dtype) && !always_searches(dtype); }
bool is_searched(ingot_dtype dtype) { return always_searches(dtype) || searches_only_with_importance(dtype); }

const float *reference_input(void) { return hold(test_read_data("blocks/input.f32", &(size_t){0})); }
const float *reference_importance(void) { return hold(test_read_data("blocks/importance.f32", &(size_t){0})); }

void *reference_file(ingot_dtype dtype, const char *suffix, size_t *size) {
    char name[64], path[4096];
    snprintf(name, sizeof name, "blocks/%s.%s", ingot_dtype_name(dtype), suffix);
    for (char *c = name; *c; c++) *c = (char)tolower(*c);
    snprintf(path, sizeof path, "%s/%s", TEST_DATA, name);
    return access(path, F_OK) == 0 ? hold(test_read_data(name, size)) : NULL;
}

size_t bytes_for(const subject *s, size_t count) { return ingot_dtype_bytes_of(s->dtype, count); }

ingot_status try_encode(const subject *s, const float *values, void *bytes, size_t rows, size_t columns,
                        ingot_encode_options options, ingot_error *err) {
    options.struct_size = sizeof options;
    return ingot_encode_with(s->codecs, s->dtype, values, bytes, rows, columns, &options, err);
}

uint8_t *encoded(const subject *s, const float *values, size_t rows, size_t columns, ingot_encode_options options) {
    uint8_t *bytes = case_memory(bytes_for(s, rows * columns));
    assert_ok(try_encode(s, values, bytes, rows, columns, options, &err));
    return bytes;
}

float *decoded(const subject *s, const void *bytes, size_t count) {
    float *values = case_memory(count * sizeof(float));
    assert_ok(ingot_decode_with(s->codecs, s->dtype, bytes, values, count, &err));
    return values;
}

void *random_bytes(size_t size, uint64_t seed) {
    uint8_t *bytes = case_memory(size);
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)test_random(&seed);
    return bytes;
}

float *random_weights(size_t count, uint64_t seed) {
    float *values = case_memory(count * sizeof(float));
    for (size_t i = 0; i < count; i++) {
        const uint64_t bits = test_random(&seed); /* The sum of three uniform numbers from -1 to 1. */
        values[i] = (float)((bits & 0xFFFFF) + (bits >> 20 & 0xFFFFF) + (bits >> 40 & 0xFFFFF)) * 0x1p-19F - 3;
    }
    return values;
}

double root_mean_square(const float *values, const float *from, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        const double difference = (double)values[i] - (from ? (double)from[i] : 0);
        sum += difference * difference;
    }
    return sqrt(sum / (double)count);
}

void assert_same_bytes(const void *got, const void *want, size_t size, size_t unit) {
    if (memcmp(got, want, size) == 0) return;
    const uint8_t *a = got, *b = want;
    size_t i = 0;
    while (a[i] == b[i]) i++;
    fail_msg("item %zu, byte %zu: got 0x%02X, wanted 0x%02X", i / unit, i % unit, a[i], b[i]);
}

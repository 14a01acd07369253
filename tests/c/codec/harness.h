/* Runs checks on each pair of an instruction set and a dtype, so that a new row of the dtype table is covered at once.
 */
#ifndef INGOT_TESTS_CODEC_HARNESS_H
#define INGOT_TESTS_CODEC_HARNESS_H

#include "support/test.h"

#include "base/checked.h"
#include "codec/encode.h"

/* The shape of tests/data/blocks/input.f32, and the rows that its manifest describes. */
enum {
    ROWS = 32,
    COLUMNS = 512,
    INPUT_VALUES = ROWS * COLUMNS,
    WEIGHT_ROWS = 20,
    ZERO_RUNS_ROW = 24,
    PORTABLE_ROWS = 31
};

typedef struct {
    const ingot_codec_set *codecs;
    const ingot_codec *codec;
    ingot_dtype dtype;
    size_t block_values, block_bytes;
} subject;

typedef struct {
    const char *name;
    void (*run)(const subject *s);
    bool (*applies_to)(ingot_dtype dtype);
} check;

#define CHECK(run, applies_to) \
    { #run, run, applies_to }

/* A test's main(). An argument, such as Q4_K or avx2, selects the cases of that dtype, instruction set or check. */
int run_checks(const check *checks, size_t count, int argc, char **argv);

bool is_real(ingot_dtype dtype);
bool has_exact_rule(ingot_dtype dtype); /* Without importance, the format's rule fixes every byte. */
bool is_searched(ingot_dtype dtype);    /* At least with importance. */

/* The same dtype on the portable set. */
subject portable_twin(const subject *s);

/* Memory that lasts until the case ends. It ends at `size`, for the sanitizers' sake. */
void *case_memory(size_t size);

const float *reference_input(void);      /* ROWS x COLUMNS */
const float *reference_importance(void); /* COLUMNS */

/* The file NAME.SUFFIX of tests/data/blocks, or NULL if there is none. */
void *reference_file(ingot_dtype dtype, const char *suffix, size_t *size);

/* These must succeed, and return case memory. */
uint8_t *encoded(const subject *s, const float *values, size_t rows, size_t columns, ingot_encode_options options);
float *decoded(const subject *s, const void *bytes, size_t count);

ingot_status try_encode(const subject *s, const float *values, void *bytes, size_t rows, size_t columns,
                        ingot_encode_options options, ingot_error *err);

size_t bytes_for(const subject *s, size_t count);
void *random_bytes(size_t size, uint64_t seed);
float *random_weights(size_t count, uint64_t seed); /* Bell-shaped, with a standard deviation near 1. */

/* Of `values - from`, or of `values` if `from` is NULL. */
double root_mean_square(const float *values, const float *from, size_t count);

/* Unlike cmocka's, this reports only the first difference. */
void assert_same_bytes(const void *got, const void *want, size_t size, size_t unit);

#endif

/* Comparing two models, A and B, in any containers and types. Tensors are paired by name. Beside a GGUF that has
 * llama.cpp's names, a Hugging Face folder is seen as ingot_model_with_llama_names() gives it. */
#ifndef INGOT_DIFF_H
#define INGOT_DIFF_H

#include <ingot/model.h>
#include <ingot/run.h>

INGOT_BEGIN_DECLS

typedef enum ingot_pairing {
    INGOT_PAIR_COMPARED = 0,
    INGOT_PAIR_ONLY_IN_A = 1,
    INGOT_PAIR_ONLY_IN_B = 2,
    INGOT_PAIR_SHAPES_DIFFER = 3,
    INGOT_PAIR_UNKNOWN_TYPE = 4 /* One of them cannot be read. */
} ingot_pairing;

/* How far B's values are from A's. Each figure is 0 only if all values are equal, however wide their types.
 *
 * NaN equals NaN, an infinity equals itself, and -0 equals 0. Any other pair with NaN or infinity in it has an infinite
 * error. The error of a complex value is the magnitude of the difference. */
typedef struct ingot_distance {
    double rmse;
    double relative_rmse; /* Over the RMS of A's finite values. Infinite if those are all zero and B differs. */
    double max_abs_error;
    uint64_t count, differing; /* Values. */
} ingot_distance;

/* These two are made only by the library, which may add fields at the end. */
typedef struct ingot_tensor_pair {
    const char *name;
    ingot_pairing pairing;
    const ingot_tensor_info *a, *b; /* NULL for a model that lacks it. */
    ingot_distance distance;        /* Zeros unless they were compared. */
} ingot_tensor_pair;

typedef struct ingot_key_difference {
    const char *key;
    const ingot_value *a, *b; /* NULL for a model that lacks it. */
} ingot_key_difference;

typedef struct ingot_diff ingot_diff;

/* Reads both models and compares their values. The caller frees `*out` with ingot_diff_free(), and the models must
 * outlive it, unchanged. `options` may be NULL. */
INGOT_API ingot_status ingot_diff_create(const ingot_model *a, const ingot_model *b, const ingot_run_options *options,
                                         ingot_diff **out, ingot_error *err);

/* Frees a comparison and all that its calls returned. Takes NULL. */
INGOT_API void ingot_diff_free(ingot_diff *diff);

/* How many tensor names the two models have between them. */
INGOT_API size_t ingot_diff_tensor_count(const ingot_diff *diff);

/* How one tensor compares. A's come in their order, and then those that only B has. NULL past the end. */
INGOT_API const ingot_tensor_pair *ingot_diff_tensor(const ingot_diff *diff, size_t index);

/* The distance over all the values that were compared. It lasts as long as the comparison. */
INGOT_API const ingot_distance *ingot_diff_total(const ingot_diff *diff);

/* How many metadata keys differ. Keys that describe the files, such as split.no, are left out. Between two kinds of
 * container, a value equals the string that a conversion would make of it. */
INGOT_API size_t ingot_diff_key_count(const ingot_diff *diff);

/* A metadata key that differs. A's come in their order, and then those that only B has. NULL past the end. */
INGOT_API const ingot_key_difference *ingot_diff_key(const ingot_diff *diff, size_t index);

/* How the tensors were paired, where that was not by name alone. */
INGOT_API const ingot_notes *ingot_diff_notes(const ingot_diff *diff);

/* Whether every tensor was compared, and no relative_rmse is above `tolerance`. Metadata does not count. */
INGOT_API bool ingot_diff_within(const ingot_diff *diff, double tolerance);

/* Writes one self-contained page, with a chart of error by tensor. It marks the tensors above `tolerance`, or if that
 * is 0, those with a relative_rmse of 1 or more. It appears whole or not at all, and replaces any file at `path` that
 * is not one of the two models'. */
INGOT_API ingot_status ingot_diff_write_html(const ingot_diff *diff, double tolerance, const char *path,
                                             ingot_error *err);

INGOT_END_DECLS

#endif

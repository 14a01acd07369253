#include "model/recipe/calibration.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/float_mode.h"
#include "base/text.h"
#include "codec/half.h"
#include "codec/packings.h"
#include "model/recipe/weights.h"
#include "tensor/tensor.h"

#define KEY_PREFIX "ingot.calibration."

enum {
    VERSION = 1,
    CHECKED_AT_ONCE = 1 << 16,
    LONGEST_SAMPLE = 256,
    MOST_COMPARED = 16, /* Samples. Each may cost a request to a server. */
};

/* Longer than any name that llama.cpp loads. */
typedef struct {
    char text[256];
} joined_name;

static joined_name join(const char *first, const char *second) {
    joined_name name;
    if (snprintf(name.text, sizeof name.text, "%s%s", first, second) >= (int)sizeof name.text) name.text[0] = '\0';
    return name;
}

/* Empty if the key is absent or no text. */
static joined_name text_of(const ingot_metadata *metadata, const char *key) {
    joined_name name = {""};
    ingot_value value;
    if (ingot_metadata_get(metadata, key, &value) && value.type == INGOT_VALUE_STRING)
        memcpy(name.text, value.as.string.data, ingot_min(value.as.string.length, sizeof name.text - 1));
    return name;
}

static const ingot_entry *part_of(const ingot_importance *importance, const char *weight, const char *suffix) {
    return ingot_model_entry(importance->file, join(weight, suffix).text);
}

/* ---- Factors, as a kind of tensor. Its inputs are the stored ones and the counts. Correlations that were measured on
 * few inputs are mostly chance, so they are shrunk. */

static ingot_status compute_factors(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                    uint8_t *values, ingot_error *err) {
    const float half_trusted = (float)tensor->shape[2] / 4;
    const uint64_t length = region->extent[1] * region->extent[2];
    float *factors;
    INGOT_TRY(ingot_read_to_scratch(reader, tensor->inputs[0], region, INGOT_DTYPE_F32, (void **)&factors, err));
    for (uint64_t m = 0; m < region->extent[0]; m++) {
        float count;
        INGOT_TRY(ingot_read_run(reader, tensor->inputs[1], region->start[0] + m, 1, INGOT_DTYPE_F32, (uint8_t *)&count,
                                 0, err));
        const float trust = count > 0 ? sqrtf(count / (count + half_trusted)) : 0;
        for (uint64_t i = m * length; i < (m + 1) * length; i++) factors[i] *= trust;
    }
    memcpy(values, factors, region->extent[0] * length * sizeof *factors);
    return INGOT_OK;
}

static const ingot_tensor_kind factors_kind = {.compute = compute_factors};

static ingot_status check_shape(const ingot_tensor *factors, uint64_t matrices, uint64_t columns, ingot_error *err) {
    if (factors->dtype != INGOT_DTYPE_F16 && factors->dtype != INGOT_DTYPE_F32)
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "it is %s, not F16", ingot_dtype_name(factors->dtype));
    if (factors->elements == 0 || ingot_tensor_box(factors).columns != columns ||
        factors->elements / columns % matrices != 0 || (factors->rank > 2 && factors->shape[0] != matrices)) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "its shape %s is not [%" PRIu64 ", rank, %" PRIu64 "]",
                          ingot_format_shape(factors->shape, factors->rank).text, matrices, columns);
    }
    if (columns <= INGOT_MOST_CALIBRATED_COLUMNS &&
        factors->elements / columns / matrices <= INGOT_MOST_CALIBRATED_RANK)
        return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its shape %s is past the limit of rank %d and %d columns",
                      ingot_format_shape(factors->shape, factors->rank).text, INGOT_MOST_CALIBRATED_RANK,
                      INGOT_MOST_CALIBRATED_COLUMNS);
}

static ingot_status add_factors(ingot_importance *importance, const ingot_entry *means, const ingot_entry *stored,
                                ingot_error *err) {
    const char *name = means->info.name;
    ingot_tensor *flat, *inputs[2], *factors;
    INGOT_TRY(ingot_entry_tensor(stored, &flat, err));
    INGOT_TRY(ingot_entry_tensor(part_of(importance, name, ".counts"), &inputs[1], err));
    const uint64_t matrices = inputs[1]->elements, columns = ingot_info_elements(&means->info) / matrices;
    INGOT_TRY(ingot_in_tensor(stored->info.name, check_shape(flat, matrices, columns, err), err));
    const uint64_t shape[3] = {matrices, flat->elements / columns / matrices, columns};
    INGOT_TRY(ingot_tensor_reshape(flat, shape, 3, &inputs[0], err));
    const ingot_tensor_recipe recipe = {&factors_kind, INGOT_DTYPE_F32, shape, 3, inputs, 2, 0};
    const ingot_status status = ingot_tensor_new(&recipe, &factors, err);
    ingot_tensor_release(inputs[0]);
    INGOT_TRY(status);
    return ingot_model_adopt(importance->factors, name, strlen(name), factors, means->file, err);
}

static ingot_status find_factors(ingot_importance *importance, const ingot_entry *means, ingot_error *err) {
    const char *name = means->info.name;
    const joined_name owner = text_of(&importance->file->metadata, join(KEY_PREFIX "shares.", name).text);
    const ingot_entry *stored = part_of(importance, owner.text[0] ? owner.text : name, ".factors");
    return stored && part_of(importance, name, ".counts") ? add_factors(importance, means, stored, err) : INGOT_OK;
}

/* ---- Checking the values */

typedef struct {
    const ingot_codec_set *kernels;
    float *chunk;
    size_t empty; /* Matrices whose factors or sums are all zero. */
    const char *first_empty;
} survey;

/* Fails unless they are all finite. */
static ingot_status are_zero(const survey *s, const ingot_tensor *tensor, uint64_t first, uint64_t count, bool *out,
                             ingot_error *err) {
    int32_t peak = 0;
    for (uint64_t end = first + count; first < end; first += count) {
        count = ingot_min(end - first, CHECKED_AT_ONCE);
        INGOT_TRY(ingot_tensor_read(tensor, first, count, INGOT_DTYPE_F32, s->chunk, err));
        s->kernels->packer->raise_peaks(s->chunk, count, count, &peak);
        for (uint64_t i = 0; peak >= F32_INFINITY_BITS; i++) {
            if (isfinite(s->chunk[i])) continue;
            return ingot_fail(err, INGOT_ERR_BAD_FILE, "value %" PRIu64 " is not finite; calibrate the model again",
                              first + i);
        }
    }
    *out = peak == 0;
    return INGOT_OK;
}

static ingot_status survey_tensor(survey *s, const ingot_importance *importance, const ingot_entry *entry,
                                  ingot_error *err) {
    static const char *const suffixes[] = {".factors", ".in_sum2", ".counts", ".sample"};
    const char *name = entry->info.name;
    size_t kind = 0;
    while (kind < INGOT_COUNT_OF(suffixes) && !ingot_ends_with(name, suffixes[kind])) kind++;
    if (kind == INGOT_COUNT_OF(suffixes)) return INGOT_OK;
    ingot_tensor *tensor;
    INGOT_TRY(ingot_entry_tensor(entry, &tensor, err));
    joined_name weight = join(name, "");
    weight.text[ingot_min(strlen(name) - strlen(suffixes[kind]), sizeof weight.text - 1)] = '\0';
    const ingot_entry *factors = kind == 0 ? ingot_model_entry(importance->factors, weight.text) : NULL;
    const uint64_t matrices = factors ? factors->info.shape[0] : 1, length = tensor->elements / matrices;
    for (uint64_t m = 0; m < matrices; m++) {
        bool is_empty;
        INGOT_TRY(ingot_in_tensor(name, are_zero(s, tensor, m * length, length, &is_empty, err), err));
        if (is_empty && kind <= 1 && s->empty++ == 0) s->first_empty = name;
    }
    return INGOT_OK;
}

static ingot_status survey_tensors(const ingot_importance *importance, ingot_notes *notes, ingot_error *err) {
    survey s = {0};
    INGOT_TRY(ingot_codecs_active(&s.kernels, err));
    s.chunk = malloc(CHECKED_AT_ONCE * sizeof *s.chunk);
    ingot_status status = s.chunk ? INGOT_OK : ingot_fail_memory(err);
    for (size_t i = 0; status == INGOT_OK && i < importance->file->count; i++)
        status = survey_tensor(&s, importance, &importance->file->entries[i], err);
    free(s.chunk);
    if (s.empty > 0) {
        ingot_inform(notes, NULL,
                     "the calibration's statistics are all zero in %zu place(s), such as '%.200s', as for an expert "
                     "that saw no text; those matrices are rounded by importance alone",
                     s.empty, s.first_empty);
    }
    return status;
}

static ingot_status check_keys(const ingot_metadata *metadata, ingot_error *err) {
    uint64_t version;
    if (ingot_metadata_get_count(metadata, KEY_PREFIX "version", &version) && version > VERSION) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "it is a calibration of version %" PRIu64 ", and this release reads up to version %d",
                          version, VERSION);
    }
    for (const ingot_metadata_entry *key = metadata->entries; key != metadata->entries + metadata->count; key++) {
        if (!ingot_starts_with(key->key, KEY_PREFIX) || key->type != INGOT_VALUE_F32) continue;
        if (isfinite(ingot_load_f32(key->encoded))) continue;
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "key '%.200s' is not finite; calibrate the model again", key->key);
    }
    return INGOT_OK;
}

static ingot_status load(ingot_importance *importance, ingot_notes *notes, ingot_error *err) {
    INGOT_TRY(check_keys(&importance->file->metadata, err));
    INGOT_TRY(ingot_model_create(&importance->factors, err));
    for (size_t i = 0; i < importance->means->count; i++)
        INGOT_TRY(find_factors(importance, &importance->means->entries[i], err));
    return survey_tensors(importance, notes, err);
}

ingot_status ingot_calibration_load(ingot_importance *importance, ingot_notes *notes, ingot_error *err) {
    return ingot_in_file(importance->file->inputs->path, load(importance, notes, err), err);
}

/* ---- Telling another model */

static ingot_status fail_other_model(const ingot_importance *importance, const char *why, ingot_error *err) {
    const joined_name name = text_of(&importance->file->metadata, KEY_PREFIX "model");
    const ingot_status status =
        ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH,
                   "it is a calibration of another model%s%.80s%s: %s; run 'ingot calibrate' on this one",
                   name.text[0] ? " (" : "", name.text, name.text[0] ? ")" : "", why);
    return ingot_in_file(importance->file->inputs->path, status, err);
}

/* Adds 1 if the weight's first values are like the sample, and -1 if they are not. Zeros say nothing. */
static ingot_status compare_sample(const ingot_entry *weight, const ingot_entry *sample, int *votes, ingot_error *err) {
    float values[2][LONGEST_SAMPLE];
    const ingot_entry *const sides[2] = {weight, sample};
    const uint64_t count =
        ingot_min(ingot_min(ingot_info_elements(&weight->info), ingot_info_elements(&sample->info)), LONGEST_SAMPLE);
    for (size_t k = 0; k < 2; k++) {
        ingot_tensor *tensor;
        INGOT_TRY(ingot_entry_tensor(sides[k], &tensor, err));
        INGOT_TRY(ingot_in_entry(sides[k], ingot_tensor_read(tensor, 0, count, INGOT_DTYPE_F32, values[k], err), err));
    }
    double cross = 0, squares[2] = {0, 0};
    for (uint64_t i = 0; i < count; i++) {
        cross += (double)values[0][i] * values[1][i];
        for (size_t k = 0; k < 2; k++) squares[k] += (double)values[k][i] * values[k][i];
    }
    const double least = sqrt(squares[0] * squares[1]) / 2;
    if (least > 0 && isfinite(least)) *votes += cross >= least ? 1 : -1;
    return INGOT_OK;
}

/* A majority decides, since tuning can turn a row that was all but dead. */
static ingot_status check_samples(const ingot_importance *importance, const ingot_model *model, ingot_error *err) {
    size_t count = 0, seen = 0;
    for (size_t i = 0; i < model->count; i++)
        count += part_of(importance, model->entries[i].info.name, ".sample") != NULL;
    const char *unlike = NULL;
    int votes = 0;
    for (const ingot_entry *weight = model->entries; weight != model->entries + model->count; weight++) {
        const ingot_entry *sample = part_of(importance, weight->info.name, ".sample");
        if (!sample || seen++ % ingot_ceil_div(count, MOST_COMPARED) != 0) continue;
        const int before = votes;
        INGOT_TRY(compare_sample(weight, sample, &votes, err));
        if (votes < before && !unlike) unlike = weight->info.name;
    }
    if (!unlike || votes > 0) return INGOT_OK;
    char why[200];
    snprintf(why, sizeof why, "it was measured on other values of '%.100s' and more", unlike);
    return fail_other_model(importance, why, err);
}

static ingot_status check_size(const ingot_importance *importance, const ingot_tensor_info *weight, ingot_error *err) {
    const ingot_entry *means = ingot_model_entry(importance->means, weight->name),
                      *factors = ingot_model_entry(importance->factors, weight->name);
    /* In a plain importance matrix, an entry under the embedding's name may be about something else. */
    if (!means || (!factors && ingot_role_of(weight->name) == INGOT_ROLE_EMBEDDING)) return INGOT_OK;
    const uint64_t columns = ingot_info_columns(weight), matrices = ingot_matrix_count(weight);
    const uint64_t count = ingot_info_elements(&means->info), measured = factors ? factors->info.shape[0] : matrices;
    if (count == columns * matrices && measured == matrices) return INGOT_OK;
    char why[260];
    snprintf(why, sizeof why,
             "'%.100s' has %" PRIu64 " x %" PRIu64 " inputs, where %" PRIu64 " x %" PRIu64 " were measured",
             weight->name, matrices, columns, measured, count / ingot_max(measured, 1));
    return fail_other_model(importance, why, err);
}

static ingot_status check_model(const ingot_importance *importance, const ingot_model *model, ingot_error *err) {
    const joined_name measured = text_of(&importance->file->metadata, KEY_PREFIX "architecture"),
                      own = text_of(&model->metadata, INGOT_ARCHITECTURE_KEY);
    if (measured.text[0] && own.text[0] && strcmp(measured.text, own.text) != 0) {
        char why[160];
        snprintf(why, sizeof why, "its architecture is %.60s, not %.60s", measured.text, own.text);
        return fail_other_model(importance, why, err);
    }
    size_t shared = 0;
    for (const ingot_entry *weight = model->entries; weight != model->entries + model->count; weight++) {
        INGOT_TRY(check_size(importance, &weight->info, err));
        shared += ingot_model_entry(importance->means, weight->info.name) != NULL;
    }
    if (shared == 0) return fail_other_model(importance, "the two have no weight's name in common", err);
    return check_samples(importance, model, err);
}

ingot_status ingot_calibration_check_model(const ingot_importance *importance, const ingot_model *model,
                                           ingot_error *err) {
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = check_model(importance, model, err);
    ingot_float_mode_leave(mode);
    return status;
}

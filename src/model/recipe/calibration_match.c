/* Telling a calibration of another model. */
#include <inttypes.h>
#include <math.h>

#include "model/recipe/calibration.h"
#include "model/recipe/calibration_names.h"
#include "model/recipe/weights.h"

enum {
    LONGEST_SAMPLE = 256,
    MOST_COMPARED = 16, /* Samples. Each may cost a request to a server. */
};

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
        if (!sample || seen++ % (count / MOST_COMPARED + 1) != 0) continue;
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

ingot_status ingot_calibration_check_model(const ingot_importance *importance, const ingot_model *model,
                                           ingot_error *err) {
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

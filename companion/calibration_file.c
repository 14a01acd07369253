#include "calibration_file.h"

#include <stdlib.h>
#include <string.h>

enum { VERSION = 1, SAMPLE_VALUES = 256 };

typedef struct {
    char text[GGML_MAX_NAME + 64];
} joined;

static joined join(const char *start, const char *end) {
    joined name;
    snprintf(name.text, sizeof name.text, "%s%s", start, end);
    return name;
}

/* Stores a copy of `values` as `dtype`. */
static ingot_status add_tensor(ingot_model *out, const weight *w, const char *suffix, const float *values,
                               ingot_dtype dtype, const uint64_t *shape, size_t rank, ingot_error *err) {
    size_t count = 1;
    for (size_t k = 0; k < rank; k++) count *= shape[k];
    ingot_buffer *buffer = NULL;
    ingot_tensor *tensor = NULL;
    void *bytes;
    ingot_status status =
        ingot_buffer_allocate((ingot_device){0}, count * ingot_dtype_block_bytes(dtype), &buffer, err);
    if (status == INGOT_OK) status = ingot_buffer_mutable_data(&buffer, &bytes, err);
    if (status == INGOT_OK) status = ingot_encode(dtype, values, bytes, 1, count, NULL, err);
    if (status == INGOT_OK) status = ingot_tensor_from_buffer(buffer, 0, dtype, shape, rank, &tensor, err);
    if (status == INGOT_OK) status = ingot_model_add(out, join(w->info->name, suffix).text, tensor, err);
    ingot_tensor_release(tensor);
    ingot_buffer_release(buffer);
    return status;
}

static ingot_status add_importance(ingot_model *out, const weight *w, ingot_error *err) {
    const input_statistics *s = w->owner->statistics;
    float *values = cli_allocate(w->matrices * w->columns, sizeof *values);
    for (size_t i = 0; i < w->matrices * w->columns; i++) values[i] = (float)s->sums[i];
    ingot_status status =
        add_tensor(out, w, ".in_sum2", values, INGOT_DTYPE_F32, (uint64_t[]){w->matrices, w->columns}, 2, err);
    for (size_t i = 0; i < w->matrices; i++) values[i] = (float)s[i].count;
    if (status == INGOT_OK)
        status = add_tensor(out, w, ".counts", values, INGOT_DTYPE_F32, (uint64_t[]){w->matrices, 1}, 2, err);
    free(values);
    return status;
}

static ingot_status add_factors(ingot_model *out, const weight *w, ingot_error *err) {
    input_statistics *s = w->owner->statistics;
    if (s->rank == 0) return INGOT_OK;
    if (w->owner != w) {
        return ingot_metadata_set_string(ingot_model_metadata(out),
                                         join("ingot.calibration.shares.", w->info->name).text, w->owner->info->name,
                                         err);
    }
    const uint64_t shape[] = {w->matrices, s->rank, w->columns};
    TRY(add_tensor(out, w, ".factors", s->factors, INGOT_DTYPE_F16, shape, 3, err));
    free(s->factors);
    s->factors = NULL;
    return INGOT_OK;
}

static ingot_status add_sample(ingot_model *out, const ingot_model *model, const weight *w, ingot_error *err) {
    ingot_tensor *tensor;
    TRY(ingot_model_get(model, w->info->name, &tensor, err));
    float values[SAMPLE_VALUES];
    const uint64_t count = smaller(w->columns, SAMPLE_VALUES);
    const ingot_status status = ingot_tensor_read(tensor, 0, count, INGOT_DTYPE_F32, values, err);
    ingot_tensor_release(tensor);
    TRY(status);
    return add_tensor(out, w, ".sample", values, INGOT_DTYPE_F32, &count, 1, err);
}

static ingot_status set_count(ingot_metadata *keys, const char *key, uint64_t count, ingot_error *err) {
    return ingot_metadata_set(keys, key, &(ingot_value){INGOT_VALUE_U32, .as.u = count}, err);
}

static ingot_status describe(ingot_metadata *keys, const model_file *file, const text *t, ingot_error *err) {
    const ingot_value dataset = {INGOT_VALUE_STRING, .as.string = {t->name, strlen(t->name)}};
    TRY(ingot_metadata_set_string(keys, "general.type", "imatrix", err));
    TRY(ingot_metadata_set_array(keys, "imatrix.datasets", INGOT_VALUE_STRING, &dataset, 1, err));
    TRY(set_count(keys, "imatrix.chunk_count", t->chunks, err));
    TRY(set_count(keys, "imatrix.chunk_size", t->chunk_length, err));
    TRY(set_count(keys, "ingot.calibration.version", VERSION, err));
    ingot_value architecture;
    if (ingot_metadata_get(ingot_model_metadata(file->gguf), "general.architecture", &architecture))
        TRY(ingot_metadata_set(keys, "ingot.calibration.architecture", &architecture, err));
    return ingot_metadata_set_string(keys, "ingot.calibration.model", file->name, err);
}

ingot_status calibration_fill(gatherer *g, const text *t, ingot_model *out) {
    ingot_error *err = &g->job->error;
    ingot_metadata *keys = ingot_model_metadata(out);
    TRY(describe(keys, g->file, t, err));
    for (const weight *w = g->weights; w != g->weights + g->count; w++) {
        if (w->owner) {
            TRY(add_importance(out, w, err));
            TRY(add_factors(out, w, err));
        }
        if (w->owner || w->is_probed) TRY(add_sample(out, g->file->gguf, w, err));
        if (!w->is_probed) continue;
        TRY(ingot_metadata_set(keys, join("ingot.calibration.sensitivity.", w->info->name).text,
                               &(ingot_value){INGOT_VALUE_F32, .as.f = (float)w->sensitivity}, err));
    }
    return INGOT_OK;
}

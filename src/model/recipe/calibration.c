#include "model/recipe/calibration.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/endian.h"
#include "base/text.h"
#include "codec/half.h"
#include "codec/packings.h"
#include "model/recipe/calibration_names.h"
#include "tensor/tensor.h"

enum { VERSION = 1, CHUNK = INGOT_MOST_CALIBRATED_COLUMNS };

typedef struct {
    ingot_importance *importance;
    const ingot_codec_set *kernels;
    float *chunk, *explained; /* CHUNK values each. */
    size_t useless;           /* Matrices whose statistics are singular or empty. */
    const char *first_useless;
} loading;

/* Into the chunk. */
static ingot_status read_finite(const loading *l, const ingot_tensor *tensor, uint64_t first, size_t count,
                                ingot_error *err) {
    INGOT_TRY(ingot_tensor_read(tensor, first, count, INGOT_DTYPE_F32, l->chunk, err));
    int32_t peak = 0;
    l->kernels->packer->raise_peaks(l->chunk, count, count, &peak);
    if (peak < F32_INFINITY_BITS) return INGOT_OK;
    size_t i = 0;
    while (isfinite(l->chunk[i])) i++;
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "value %" PRIu64 " is not finite; calibrate the model again", first + i);
}

/* ---- Factors, as a kind of tensor. Its input is the stored ones, and its state what to multiply each matrix's by. */

static ingot_status compute_factors(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                    uint8_t *values, ingot_error *err) {
    const float *trust = (const float *)tensor->state + region->start[0];
    const uint64_t length = region->extent[1] * region->extent[2];
    void *scratch;
    INGOT_TRY(ingot_read_to_scratch(reader, tensor->inputs[0], region, INGOT_DTYPE_F32, &scratch, err));
    const float *stored = scratch;
    for (uint64_t m = 0; m < region->extent[0]; m++) {
        for (uint64_t i = m * length; i < (m + 1) * length; i++)
            ingot_store_f32(values + i * sizeof(float), stored[i] * trust[m]);
    }
    return INGOT_OK;
}

static const ingot_tensor_kind factors_kind = {.compute = compute_factors};

/* Inputs are singular if a few rows of factors explain all of every column: the text was too short or too uniform to
 * show how else they vary. Factors that are all zero count as that too. */
static ingot_status find_if_singular(const loading *l, const ingot_tensor *stored, uint64_t matrix, bool *out,
                                     ingot_error *err) {
    const float negligible = 1e-3F, whole = 0.99F;
    const size_t rank = stored->shape[1], columns = stored->shape[2];
    size_t live_rows = 0, live_columns = 0, whole_columns = 0;
    memset(l->explained, 0, columns * sizeof *l->explained);
    for (size_t row = 0, rows; row < rank; row += rows) {
        rows = ingot_min(rank - row, CHUNK / columns);
        INGOT_TRY(read_finite(l, stored, (matrix * rank + row) * columns, rows * columns, err));
        for (const float *factor = l->chunk; factor < l->chunk + rows * columns; factor += columns) {
            int is_live = 0;
            for (size_t i = 0; i < columns; i++) {
                l->explained[i] += factor[i] * factor[i];
                is_live |= factor[i] * factor[i] > negligible;
            }
            live_rows += (size_t)is_live;
        }
    }
    for (size_t i = 0; i < columns; i++) {
        live_columns += l->explained[i] > 0;
        whole_columns += l->explained[i] >= whole;
    }
    *out = whole_columns == live_columns && 2 * live_rows <= live_columns;
    return INGOT_OK;
}

/* Correlations that were measured on few inputs are mostly chance, so they are shrunk. */
static ingot_status find_trust(loading *l, const ingot_entry *means, const ingot_tensor *counts, ingot_tensor *factors,
                               ingot_error *err) {
    const size_t columns = factors->shape[2];
    for (uint64_t m = 0; m < factors->shape[0]; m++) {
        bool is_singular;
        float count;
        int32_t peak = 0;
        INGOT_TRY(find_if_singular(l, factors->inputs[0], m, &is_singular, err));
        INGOT_TRY(ingot_tensor_read(counts, m, 1, INGOT_DTYPE_F32, &count, err));
        INGOT_TRY(ingot_tensor_read(means->tensor, m * columns, columns, INGOT_DTYPE_F32, l->chunk, err));
        l->kernels->packer->raise_peaks(l->chunk, columns, columns, &peak);
        const bool is_useless = is_singular || count <= 0 || peak == 0;
        if (is_useless && l->useless++ == 0) l->first_useless = means->info.name;
        ((float *)factors->state)[m] = is_useless ? 0 : sqrtf(count / (count + (float)columns / 4));
    }
    return INGOT_OK;
}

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

static ingot_status add_factors(loading *l, const ingot_entry *means, const ingot_entry *stored, ingot_error *err) {
    const char *name = means->info.name;
    ingot_tensor *flat, *shaped, *counts, *factors;
    INGOT_TRY(ingot_entry_tensor(stored, &flat, err));
    INGOT_TRY(ingot_entry_tensor(part_of(l->importance, name, ".counts"), &counts, err));
    const uint64_t matrices = counts->elements, columns = ingot_info_elements(&means->info) / matrices;
    INGOT_TRY(ingot_in_tensor(stored->info.name, check_shape(flat, matrices, columns, err), err));
    const uint64_t shape[3] = {matrices, flat->elements / columns / matrices, columns};
    INGOT_TRY(ingot_tensor_reshape(flat, shape, 3, &shaped, err));
    const ingot_tensor_recipe recipe = {&factors_kind, INGOT_DTYPE_F32, shape, 3, &shaped, 1, matrices * sizeof(float)};
    const ingot_status status = ingot_tensor_new(&recipe, &factors, err);
    ingot_tensor_release(shaped);
    INGOT_TRY(status);
    INGOT_TRY(ingot_model_adopt(l->importance->factors, name, strlen(name), factors, means->file, err));
    return ingot_in_tensor(stored->info.name, find_trust(l, means, counts, factors, err), err);
}

static ingot_status share_factors(const ingot_importance *importance, const ingot_entry *means, ingot_error *err) {
    const char *name = means->info.name;
    const joined_name owner = text_of(&importance->file->metadata, join(KEY_PREFIX "shares.", name).text);
    const ingot_entry *shared = owner.text[0] ? ingot_model_entry(importance->factors, owner.text) : NULL;
    if (!shared || ingot_model_entry(importance->factors, name)) return INGOT_OK;
    if (shared->info.shape[0] * shared->info.shape[2] == ingot_info_elements(&means->info)) {
        return ingot_model_adopt(importance->factors, name, strlen(name), ingot_tensor_retain(shared->tensor),
                                 means->file, err);
    }
    return ingot_in_tensor(
        name, ingot_fail(err, INGOT_ERR_BAD_FILE, "it shares the factors of '%.200s', of another size", owner.text),
        err);
}

/* ---- The file */

/* Sums were checked as importance, and factors are as they are added. */
static ingot_status check_tensor(const loading *l, const ingot_entry *entry, ingot_error *err) {
    const char *name = entry->info.name;
    if (!ingot_ends_with(name, ".counts") && !ingot_ends_with(name, ".sample")) return INGOT_OK;
    ingot_tensor *tensor;
    INGOT_TRY(ingot_entry_tensor(entry, &tensor, err));
    for (uint64_t first = 0; first < tensor->elements; first += CHUNK)
        INGOT_TRY(
            ingot_in_tensor(name, read_finite(l, tensor, first, ingot_min(tensor->elements - first, CHUNK), err), err));
    return INGOT_OK;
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

static ingot_status load(loading *l, ingot_error *err) {
    ingot_importance *importance = l->importance;
    const ingot_model *file = importance->file, *means = importance->means;
    INGOT_TRY(ingot_codecs_active(&l->kernels, err));
    INGOT_TRY(check_keys(&file->metadata, err));
    for (size_t i = 0; i < file->count; i++) INGOT_TRY(check_tensor(l, &file->entries[i], err));
    INGOT_TRY(ingot_model_create(&importance->factors, err));
    for (size_t i = 0; i < means->count; i++) {
        const char *name = means->entries[i].info.name;
        const ingot_entry *stored = part_of(importance, name, ".factors");
        if (stored && part_of(importance, name, ".counts")) INGOT_TRY(add_factors(l, &means->entries[i], stored, err));
    }
    for (size_t i = 0; i < means->count; i++) INGOT_TRY(share_factors(importance, &means->entries[i], err));
    return INGOT_OK;
}

ingot_status ingot_calibration_load(ingot_importance *importance, ingot_notes *notes, ingot_error *err) {
    loading l = {importance, .chunk = malloc(2 * sizeof(float) * CHUNK)};
    if (!l.chunk) return ingot_fail_memory(err);
    l.explained = l.chunk + CHUNK;
    const ingot_status status = load(&l, err);
    free(l.chunk);
    if (l.useless > 0) {
        ingot_inform(
            notes, NULL,
            "the calibration's statistics of %zu input(s), such as that of '%.200s', are singular or empty, so "
            "their matrices are rounded by importance alone; a longer and more varied text helps",
            l.useless, l.first_useless);
    }
    return ingot_in_file(importance->file->inputs->path, status, err);
}

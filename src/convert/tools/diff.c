#include "convert/tools/diff.h"

#include <stdlib.h>
#include <string.h>

#include <ingot/convert.h>

#include "checkpoint/gguf.h"
#include "convert/run/driver.h"
#include "format/gguf/gguf.h"

/* ---- Metadata */

static bool equals_as_text(const ingot_metadata_entry *value, const ingot_metadata_entry *string, bool *failed) {
    const ingot_value wanted = ingot_value_decode(string->type, string->encoded);
    ingot_bytes text = {0};
    ingot_metadata_entry_as_text(value, &text);
    *failed |= text.failed;
    const bool equal =
        text.data && text.size == wanted.as.string.length && memcmp(text.data, wanted.as.string.data, text.size) == 0;
    ingot_bytes_free(&text);
    return equal;
}

static bool are_equal(ingot_diff *diff, const ingot_metadata_entry *a, const ingot_metadata_entry *b) {
    if (a->type == b->type) return ingot_metadata_entries_equal(a, b);
    if (diff->a->container == diff->b->container) return false;
    return (b->type == INGOT_VALUE_STRING && equals_as_text(a, b, &diff->notes.failed)) ||
           (a->type == INGOT_VALUE_STRING && equals_as_text(b, a, &diff->notes.failed));
}

static const ingot_value *decoded(const ingot_metadata_entry *entry, ingot_value *out) {
    if (!entry) return NULL;
    *out = ingot_value_decode(entry->type, entry->encoded);
    return out;
}

static void compare_key(ingot_diff *diff, const char *key, const ingot_metadata_entry *a,
                        const ingot_metadata_entry *b) {
    if (ingot_gguf_describes_files(key) || (a && b && are_equal(diff, a, b))) return;
    ingot_diff_key_row *row = &diff->keys[diff->key_count++];
    row->difference = (ingot_key_difference){key, decoded(a, &row->a), decoded(b, &row->b)};
}

static ingot_status compare_metadata(ingot_diff *diff, const ingot_metadata *a, const ingot_metadata *b,
                                     ingot_error *err) {
    diff->keys = calloc(a->count + b->count + 1, sizeof *diff->keys);
    if (!diff->keys) return ingot_fail_memory(err);
    for (size_t i = 0; i < a->count; i++)
        compare_key(diff, a->entries[i].key, &a->entries[i], ingot_metadata_find(b, a->entries[i].key));
    for (size_t i = 0; i < b->count; i++) {
        if (!ingot_metadata_find(a, b->entries[i].key)) compare_key(diff, b->entries[i].key, NULL, &b->entries[i]);
    }
    return INGOT_OK;
}

/* ---- Tensors */

static ingot_pairing pairing_of(const ingot_entry *a, const ingot_entry *b) {
    if (!a || !b) return a ? INGOT_PAIR_ONLY_IN_A : INGOT_PAIR_ONLY_IN_B;
    if (!ingot_same_shape(a->info.shape, a->info.rank, b->info.shape, b->info.rank)) return INGOT_PAIR_SHAPES_DIFFER;
    return a->info.unknown_type || b->info.unknown_type ? INGOT_PAIR_UNKNOWN_TYPE : INGOT_PAIR_COMPARED;
}

static void add_row(ingot_diff *diff, const char *name, const ingot_entry *a, const ingot_entry *b) {
    diff->rows[diff->row_count++] = (ingot_diff_row){
        .pair = {.name = name, .pairing = pairing_of(a, b), .a = a ? &a->info : NULL, .b = b ? &b->info : NULL},
        .a = a,
        .b = b,
    };
}

static ingot_status pair_tensors(ingot_diff *diff, const ingot_model *a, const ingot_model *b, ingot_error *err) {
    diff->rows = calloc(a->count + b->count + 1, sizeof *diff->rows);
    if (!diff->rows) return ingot_fail_memory(err);
    for (size_t i = 0; i < a->count; i++) {
        const char *name = a->entries[i].info.name;
        add_row(diff, name, &a->entries[i], ingot_model_entry(b, name));
    }
    for (size_t i = 0; i < b->count; i++) {
        const char *name = b->entries[i].info.name;
        if (!ingot_model_entry(a, name)) add_row(diff, name, NULL, &b->entries[i]);
    }
    return INGOT_OK;
}

static size_t count_shared_names(const ingot_model *a, const ingot_model *b) {
    size_t count = 0;
    for (size_t i = 0; i < a->count; i++) count += ingot_model_find(b, a->entries[i].info.name, NULL);
    return count;
}

/* A Hugging Face folder is seen as a conversion to GGUF would write it, if more tensors then find their partners. */
static ingot_status match_names(ingot_diff *diff, const char *side, const ingot_model **model, const ingot_model *other,
                                ingot_error *err) {
    const size_t shared = count_shared_names(*model, other);
    if (diff->translated || other->container != &ingot_gguf || 2 * shared >= (*model)->count) return INGOT_OK;
    ingot_model *translated;
    ingot_error refusal;
    const ingot_status status = ingot_model_with_llama_names(*model, &translated, &refusal);
    if (status == INGOT_ERR_NO_MEMORY) return ingot_fail_memory(err);
    if (status != INGOT_OK) {
        ingot_inform(&diff->notes, NULL, "%s could not be given llama.cpp's names: %s", side, refusal.message);
    } else if (translated && count_shared_names(translated, other) > shared) {
        ingot_inform(&diff->notes, NULL, "%s is compared under llama.cpp's names, and in its order of rows", side);
        *model = diff->translated = translated;
    } else {
        ingot_model_close(translated);
    }
    return INGOT_OK;
}

/* Beside another container, a GGUF's scales and recorded shapes are part of its tensors. */
static ingot_status resolve(ingot_diff *diff, const ingot_model **model, const ingot_model *other, ingot_error *err) {
    if (diff->resolved || (*model)->is_raw || other->container == &ingot_gguf) return INGOT_OK;
    INGOT_TRY(ingot_gguf_resolve(*model, other->folder != NULL, &diff->resolved, err));
    if (!diff->resolved) return INGOT_OK;
    *model = diff->resolved;
    ingot_notes_add_all(&diff->notes, &diff->resolved->notes);
    return INGOT_OK;
}

static ingot_status compare_panel(void *sums, const ingot_delivery *panel, ingot_error *err) {
    (void)sums;
    return ingot_error_sums_add(panel->result, panel->values[0], panel->values[1], panel->count, err);
}

static void merge(void *sums, const void *result) { ingot_error_sums_merge(sums, result); }

static const ingot_consumer_kind comparing = {compare_panel, merge, sizeof(ingot_error_sums)};

static ingot_status compare_values(ingot_diff *diff, const ingot_run_options *options, ingot_error *err) {
    ingot_driver driver = {0};
    ingot_status status = INGOT_OK;
    for (ingot_diff_row *row = diff->rows; status == INGOT_OK && row < diff->rows + diff->row_count; row++) {
        if (row->pair.pairing == INGOT_PAIR_COMPARED)
            status = ingot_driver_add_entries(&driver, row->a, row->b, (ingot_consumer){&comparing, &row->sums}, err);
    }
    return ingot_driver_finish(&driver, status, options, err);
}

static ingot_status compare(ingot_diff *diff, const ingot_run_options *options, ingot_error *err) {
    const ingot_model *a = diff->a, *b = diff->b;
    INGOT_TRY(resolve(diff, &a, b, err));
    INGOT_TRY(resolve(diff, &b, a, err));
    INGOT_TRY(match_names(diff, "A", &a, b, err));
    INGOT_TRY(match_names(diff, "B", &b, a, err));
    INGOT_TRY(compare_metadata(diff, &a->metadata, &b->metadata, err));
    INGOT_TRY(pair_tensors(diff, a, b, err));
    INGOT_TRY(compare_values(diff, options, err));
    ingot_error_sums total = {0};
    for (ingot_diff_row *row = diff->rows; row < diff->rows + diff->row_count; row++) {
        row->pair.distance = ingot_error_sums_result(&row->sums);
        ingot_error_sums_merge(&total, &row->sums);
    }
    diff->total = ingot_error_sums_result(&total);
    return ingot_notes_check(&diff->notes, err);
}

ingot_status ingot_diff_create(const ingot_model *a, const ingot_model *b, const ingot_run_options *options,
                               ingot_diff **out, ingot_error *err) {
    INGOT_REQUIRE(a && b && out, err);
    *out = NULL;
    ingot_diff *diff = malloc(sizeof *diff);
    if (!diff) return ingot_fail_memory(err);
    *diff = (ingot_diff){.a = a, .b = b};
    const ingot_status status = compare(diff, options, err);
    if (status == INGOT_OK) {
        *out = diff;
    } else {
        ingot_diff_free(diff);
    }
    return status;
}

void ingot_diff_free(ingot_diff *diff) {
    if (!diff) return;
    ingot_model_close(diff->translated);
    ingot_model_close(diff->resolved);
    ingot_notes_free(&diff->notes);
    free(diff->rows);
    free(diff->keys);
    free(diff);
}

size_t ingot_diff_tensor_count(const ingot_diff *diff) { return diff ? diff->row_count : 0; }
size_t ingot_diff_key_count(const ingot_diff *diff) { return diff ? diff->key_count : 0; }
const ingot_distance *ingot_diff_total(const ingot_diff *diff) { return diff ? &diff->total : NULL; }
const ingot_notes *ingot_diff_notes(const ingot_diff *diff) { return diff ? &diff->notes : NULL; }

const ingot_tensor_pair *ingot_diff_tensor(const ingot_diff *diff, size_t index) {
    return index < ingot_diff_tensor_count(diff) ? &diff->rows[index].pair : NULL;
}

const ingot_key_difference *ingot_diff_key(const ingot_diff *diff, size_t index) {
    return index < ingot_diff_key_count(diff) ? &diff->keys[index].difference : NULL;
}

bool ingot_diff_within(const ingot_diff *diff, double tolerance) {
    const ingot_tensor_pair *pair;
    for (size_t i = 0; (pair = ingot_diff_tensor(diff, i)); i++) {
        if (pair->pairing != INGOT_PAIR_COMPARED || !(pair->distance.relative_rmse <= tolerance)) return false;
    }
    return diff != NULL;
}

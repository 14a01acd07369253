#include "model/recipe/importance.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "base/text.h"
#include "format/gguf/gguf.h"
#include "source/load.h"

#define SUMS_SUFFIX ".in_sum2"
#define COUNTS_SUFFIX ".counts"

/* Takes over `name`, and leaves the values for the caller to fill. */
static ingot_status add_entry(ingot_importance *importance, char *name, size_t count, ingot_importance_entry **out,
                              ingot_error *err) {
    ingot_importance_entry *entries =
        ingot_grow(importance->entries, &importance->capacity, importance->count + 1, sizeof *entries);
    if (!entries) {
        free(name);
        return ingot_fail_memory(err);
    }
    importance->entries = entries;
    *out = &entries[importance->count++];
    **out = (ingot_importance_entry){name, calloc(count, sizeof(float)), count};
    return name && (*out)->values ? INGOT_OK : ingot_fail_memory(err);
}

/* ---- GGUF: each entry is a tensor of sums and a tensor of counts. */

/* An expert that the text never reached has nothing to tell its columns apart. */
static void take_means(float *sums, size_t columns, float count) {
    for (size_t i = 0; i < columns; i++) sums[i] = count == 0 ? 1 : sums[i] / count;
}

static ingot_status read_pair(ingot_importance_entry *entry, const ingot_tensor *sums, const ingot_tensor *counts,
                              ingot_error *err) {
    const uint64_t runs = ingot_tensor_elements(counts);
    if (runs == 0 || entry->count % runs != 0) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "its %zu sums do not divide among its %" PRIu64 " counts",
                          entry->count, runs);
    }
    INGOT_TRY(ingot_tensor_read(sums, 0, entry->count, INGOT_DTYPE_F32, entry->values, err));
    for (uint64_t run = 0; run < runs; run++) {
        float count;
        INGOT_TRY(ingot_tensor_read(counts, run, 1, INGOT_DTYPE_F32, &count, err));
        take_means(entry->values + run * (entry->count / runs), entry->count / runs, count);
    }
    return INGOT_OK;
}

/* The other tensor of a pair. */
static ingot_status find_partner(const ingot_model *file, const char *name, const char *own_suffix, const char *suffix,
                                 const ingot_entry **out, ingot_error *err) {
    ingot_bytes wanted = {0};
    ingot_bytes_append(&wanted, name, strlen(name) - strlen(own_suffix));
    ingot_bytes_text(&wanted, suffix);
    const ingot_status status = ingot_bytes_check(&wanted, err);
    *out = status == INGOT_OK ? ingot_model_entry(file, (char *)wanted.data) : NULL;
    ingot_bytes_free(&wanted);
    INGOT_TRY(status);
    return *out && !(*out)->info.unknown_type ? INGOT_OK
                                              : ingot_fail(err, INGOT_ERR_BAD_FILE, "its %s tensor is missing", suffix);
}

static ingot_status read_gguf_tensor(ingot_importance *importance, const ingot_entry *tensor, ingot_error *err) {
    const char *name = tensor->info.name;
    const ingot_entry *partner;
    if (ingot_ends_with(name, COUNTS_SUFFIX))
        return find_partner(importance->file, name, COUNTS_SUFFIX, SUMS_SUFFIX, &partner, err);
    if (!ingot_ends_with(name, SUMS_SUFFIX)) return INGOT_OK;
    INGOT_TRY(find_partner(importance->file, name, SUMS_SUFFIX, COUNTS_SUFFIX, &partner, err));
    const uint64_t count = ingot_info_elements(&tensor->info);
    if (tensor->info.unknown_type || count == 0) return ingot_fail(err, INGOT_ERR_BAD_FILE, "it holds no numbers");
    ingot_tensor *sums, *counts;
    INGOT_TRY(ingot_entry_tensor(tensor, &sums, err));
    INGOT_TRY(ingot_entry_tensor(partner, &counts, err));
    ingot_importance_entry *entry;
    INGOT_TRY(add_entry(importance, ingot_copy_text(name, strlen(name) - strlen(SUMS_SUFFIX)), count, &entry, err));
    return read_pair(entry, sums, counts, err);
}

static ingot_status read_gguf(ingot_importance *importance, const ingot_input *input, ingot_error *err) {
    ingot_model *file = importance->file;
    INGOT_TRY(ingot_gguf.read(input, file, err));
    for (const ingot_entry *tensor = file->entries; tensor != file->entries + file->count; tensor++)
        INGOT_TRY(ingot_in_tensor(tensor->info.name, read_gguf_tensor(importance, tensor, err), err));
    if (importance->count == 0) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE,
                          "not an importance matrix: it has no " SUMS_SUFFIX " tensors; llama-imatrix makes one");
    }
    uint64_t chunks;
    if (ingot_metadata_get_count(&file->metadata, "imatrix.chunk_count", &chunks))
        importance->chunks = (uint32_t)ingot_min(chunks, UINT32_MAX);
    ingot_value datasets, first;
    if (!ingot_metadata_get(&file->metadata, "imatrix.datasets", &datasets) || datasets.type != INGOT_VALUE_ARRAY ||
        !ingot_value_next(&datasets, &first) || first.type != INGOT_VALUE_STRING)
        return INGOT_OK;
    importance->dataset = ingot_copy_text(first.as.string.data, first.as.string.length);
    return importance->dataset ? INGOT_OK : ingot_fail_memory(err);
}

/* ---- The older format: | entries: i32 | each: name, calls: i32, count: i32, f32 values | chunks: i32, dataset |
 * A text is its length, as i32, and its bytes. The last two fields may be absent. */

typedef struct {
    const ingot_buffer *bytes;
    uint64_t at, size;
} cursor;

static ingot_status expect(const cursor *c, uint64_t size, ingot_error *err) {
    if (ingot_range_fits(c->at, size, c->size)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_TRUNCATED,
                      "not an importance matrix, or a truncated one: it needs %" PRIu64 " bytes at %" PRIu64
                      ", and has %" PRIu64 " in all",
                      size, c->at, c->size);
}

static ingot_status take(cursor *c, void *dst, size_t size, ingot_error *err) {
    INGOT_TRY(expect(c, size, err));
    c->at += size;
    return ingot_buffer_read(c->bytes, c->at - size, dst, size, err);
}

static ingot_status take_count(cursor *c, int32_t least, uint32_t *out, ingot_error *err) {
    int32_t count;
    INGOT_TRY(take(c, &count, sizeof count, err));
    *out = (uint32_t)count;
    if (count >= least) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "not an importance matrix: the count at byte %" PRIu64 " is %" PRId32,
                      c->at - sizeof count, count);
}

/* The caller frees `*out` whatever the result. */
static ingot_status take_text(cursor *c, char **out, ingot_error *err) {
    uint32_t length;
    INGOT_TRY(take_count(c, 0, &length, err));
    INGOT_TRY(expect(c, length, err));
    *out = calloc((size_t)length + 1, 1);
    return *out ? take(c, *out, length, err) : ingot_fail_memory(err);
}

static ingot_status read_legacy_entry(ingot_importance *importance, cursor *c, ingot_error *err) {
    char *name = NULL;
    uint32_t calls = 0, count = 0;
    ingot_status status = take_text(c, &name, err);
    if (status == INGOT_OK) status = take_count(c, 0, &calls, err);
    if (status == INGOT_OK) status = take_count(c, 1, &count, err);
    if (status == INGOT_OK) status = expect(c, count * sizeof(float), err);
    if (status != INGOT_OK) {
        free(name);
        return status;
    }
    ingot_importance_entry *entry;
    INGOT_TRY(add_entry(importance, name, count, &entry, err));
    INGOT_TRY(take(c, entry->values, count * sizeof(float), err));
    if (calls > 0) take_means(entry->values, count, (float)calls);
    return INGOT_OK;
}

static ingot_status read_legacy(ingot_importance *importance, const ingot_buffer *bytes, ingot_error *err) {
    cursor c = {.bytes = bytes, .size = ingot_buffer_size(bytes)};
    uint32_t count;
    INGOT_TRY(take_count(&c, 1, &count, err));
    for (uint32_t i = 0; i < count; i++) INGOT_TRY(read_legacy_entry(importance, &c, err));
    if (c.at < c.size) INGOT_TRY(take_count(&c, 0, &importance->chunks, err));
    return c.at < c.size ? take_text(&c, &importance->dataset, err) : INGOT_OK;
}

/* ---- Either format */

static ingot_status check_values(const ingot_importance_entry *entry, ingot_error *err) {
    for (size_t i = 0; i < entry->count; i++) {
        if (isfinite(entry->values[i]) && entry->values[i] >= 0) continue;
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "importance %zu is %s; measure the matrix again", i,
                          isfinite(entry->values[i]) ? "negative" : "not finite");
    }
    return INGOT_OK;
}

static bool index_entry(ingot_importance *importance, size_t i) {
    const char *name = importance->entries[i].name;
    return ingot_name_index_add(&importance->index, name, strlen(name), i) == i;
}

static ingot_status read_entries(ingot_importance *importance, const ingot_input *input, ingot_error *err) {
    uint8_t head[INGOT_HEAD_BYTES] = {0};
    const uint64_t size = ingot_buffer_size(input->bytes), head_size = ingot_min(size, sizeof head);
    INGOT_TRY(ingot_buffer_read(input->bytes, 0, head, head_size, err));
    INGOT_TRY(ingot_check_download((const char *)head, head_size, err));
    INGOT_TRY(ingot_gguf.recognises(head, size) ? read_gguf(importance, input, err)
                                                : read_legacy(importance, input->bytes, err));
    if (!ingot_name_index_reserve(&importance->index, importance->count)) return ingot_fail_memory(err);
    for (size_t i = 0; i < importance->count; i++) {
        const ingot_importance_entry *entry = &importance->entries[i];
        const ingot_status status = index_entry(importance, i) ? check_values(entry, err)
                                                               : ingot_fail(err, INGOT_ERR_BAD_FILE, "duplicate name");
        INGOT_TRY(ingot_in_tensor(entry->name, status, err));
    }
    return INGOT_OK;
}

ingot_status ingot_importance_load(const char *path, ingot_importance *importance, ingot_error *err) {
    const ingot_input *input;
    ingot_source *source;
    INGOT_TRY(ingot_source_for(path, &source, err));
    const ingot_status created = ingot_model_create_from(source, &importance->file, err);
    ingot_source_release(source);
    INGOT_TRY(created);
    INGOT_TRY(ingot_model_open_input(importance->file, path, &input, err));
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = read_entries(importance, input, err);
    ingot_float_mode_leave(mode);
    return ingot_in_file(path, status, err);
}

static void free_entry(ingot_importance_entry *entry) {
    free(entry->name);
    free(entry->values);
}

void ingot_importance_free(ingot_importance *importance) {
    for (size_t i = 0; i < importance->count; i++) free_entry(&importance->entries[i]);
    free(importance->entries);
    free(importance->dataset);
    ingot_name_index_free(&importance->index);
    ingot_model_close(importance->file);
    *importance = (ingot_importance){0};
}

static bool holds_any(const char *name, const char *const *parts) {
    while (*parts && !strstr(name, *parts)) parts++;
    return *parts != NULL;
}

void ingot_importance_filter(ingot_importance *importance, const char *const *parts, bool keeps_matches) {
    size_t kept = 0;
    ingot_name_index_clear(&importance->index);
    for (size_t i = 0; i < importance->count; i++) {
        if (holds_any(importance->entries[i].name, parts) == keeps_matches) {
            importance->entries[kept] = importance->entries[i];
            index_entry(importance, kept++);
        } else {
            free_entry(&importance->entries[i]);
        }
    }
    importance->count = kept;
}

const ingot_importance_entry *ingot_importance_find(const ingot_importance *importance, const char *name) {
    const size_t index = ingot_name_index_find(&importance->index, name, strlen(name));
    return index == INGOT_NO_INDEX ? NULL : &importance->entries[index];
}

ingot_status ingot_importance_describe(const ingot_importance *importance, ingot_metadata *metadata, ingot_error *err) {
    static const char dataset_key[] = "quantize.imatrix.dataset", chunks_key[] = "quantize.imatrix.chunks_count";
    ingot_metadata_delete(metadata, dataset_key);
    ingot_metadata_delete(metadata, chunks_key);
    INGOT_TRY(ingot_metadata_set_string(metadata, "quantize.imatrix.file", importance->file->inputs->path, err));
    if (importance->dataset && *importance->dataset)
        INGOT_TRY(ingot_metadata_set_string(metadata, dataset_key, importance->dataset, err));
    INGOT_TRY(
        ingot_metadata_set_count(metadata, "quantize.imatrix.entries_count", INGOT_VALUE_U32, importance->count, err));
    if (importance->chunks == 0) return INGOT_OK;
    return ingot_metadata_set_count(metadata, chunks_key, INGOT_VALUE_U32, importance->chunks, err);
}

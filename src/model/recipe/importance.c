#include "model/recipe/importance.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "format/gguf/gguf.h"
#include "source/load.h"
#include "tensor/tensor.h"

#define SUMS_SUFFIX ".in_sum2"
#define COUNTS_SUFFIX ".counts"

enum { CHECKED_AT_ONCE = 1 << 16 };

/* ---- Means, as a kind of tensor. Its inputs are sums and, unless the state has the one count, a count for each of
 * the sums' equal runs. */

static ingot_status compute_means(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                  uint8_t *values, ingot_error *err) {
    const ingot_tensor *counts = tensor->inputs[1];
    const uint64_t first = region->start[0], run = tensor->elements / (counts ? counts->elements : 1);
    float *means = ingot_reader_take(reader, region->extent[0] * sizeof *means), count = *(const float *)tensor->state;
    if (!means) return ingot_fail_memory(err);
    INGOT_TRY(
        ingot_read_run(reader, tensor->inputs[0], first, region->extent[0], INGOT_DTYPE_F32, (uint8_t *)means, 0, err));
    for (uint64_t i = 0; i < region->extent[0];) {
        const uint64_t index = (first + i) / run, end = ingot_min(region->extent[0], (index + 1) * run - first);
        if (counts) INGOT_TRY(ingot_read_run(reader, counts, index, 1, INGOT_DTYPE_F32, (uint8_t *)&count, 0, err));
        /* An expert that the text never reached has nothing to tell its columns apart. */
        for (; i < end; i++) means[i] = count == 0 ? 1 : means[i] / count;
    }
    memcpy(values, means, region->extent[0] * sizeof *means);
    return INGOT_OK;
}

static const ingot_tensor_kind means_kind = {.compute = compute_means};

typedef struct {
    ingot_importance *importance;
    ingot_importance_filter filter;
    size_t entries; /* In the file, kept or not. */
} loading;

static bool is_kept(ingot_importance_filter filter, const char *name) {
    const char *const *part = filter.parts;
    while (part && *part && !strstr(name, *part)) part++;
    return (part && *part) == filter.keeps_matches;
}

/* With no `counts`, every sum has the one `count`. */
static ingot_status add_entry(loading *l, const char *name, ingot_tensor *sums, ingot_tensor *counts, float count,
                              ingot_error *err) {
    l->entries++;
    if (!is_kept(l->filter, name)) return INGOT_OK;
    const ingot_tensor_recipe recipe = {
        &means_kind, INGOT_DTYPE_F32, &sums->elements, 1, (ingot_tensor *[]){sums, counts}, 2, sizeof count};
    ingot_tensor *means;
    INGOT_TRY(ingot_tensor_new(&recipe, &means, err));
    *(float *)means->state = count;
    return ingot_model_adopt(l->importance->means, name, strlen(name), means, l->importance->file->inputs->path, err);
}

/* ---- GGUF: each entry is a tensor of sums and a tensor of counts. */

/* The other tensor of a pair. */
static ingot_status find_partner(const ingot_model *file, const char *name, const char *own_suffix, const char *suffix,
                                 const ingot_entry **out, ingot_error *err) {
    char *wanted = ingot_format_text("%.*s%s", (int)(strlen(name) - strlen(own_suffix)), name, suffix);
    if (!wanted) return ingot_fail_memory(err);
    *out = ingot_model_entry(file, wanted);
    free(wanted);
    return *out && !(*out)->info.unknown_type ? INGOT_OK
                                              : ingot_fail(err, INGOT_ERR_BAD_FILE, "its %s tensor is missing", suffix);
}

static ingot_status read_gguf_tensor(loading *l, const ingot_entry *tensor, ingot_error *err) {
    const char *name = tensor->info.name;
    const ingot_entry *partner;
    if (ingot_ends_with(name, COUNTS_SUFFIX))
        return find_partner(l->importance->file, name, COUNTS_SUFFIX, SUMS_SUFFIX, &partner, err);
    if (!ingot_ends_with(name, SUMS_SUFFIX)) return INGOT_OK;
    INGOT_TRY(find_partner(l->importance->file, name, SUMS_SUFFIX, COUNTS_SUFFIX, &partner, err));
    const uint64_t count = ingot_info_elements(&tensor->info);
    if (tensor->info.unknown_type || count == 0) return ingot_fail(err, INGOT_ERR_BAD_FILE, "it holds no numbers");
    ingot_tensor *sums, *counts;
    INGOT_TRY(ingot_entry_tensor(tensor, &sums, err));
    INGOT_TRY(ingot_entry_tensor(partner, &counts, err));
    if (counts->elements == 0 || count % counts->elements != 0) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "its %" PRIu64 " sums do not divide among its %" PRIu64 " counts",
                          count, counts->elements);
    }
    char *weight = ingot_copy_text(name, strlen(name) - strlen(SUMS_SUFFIX));
    const ingot_status status = weight ? add_entry(l, weight, sums, counts, 0, err) : ingot_fail_memory(err);
    free(weight);
    return status;
}

static ingot_status read_gguf(loading *l, const ingot_input *input, ingot_error *err) {
    ingot_importance *importance = l->importance;
    ingot_model *file = importance->file;
    INGOT_TRY(ingot_gguf.read(input, file, err));
    for (const ingot_entry *tensor = file->entries; tensor != file->entries + file->count; tensor++)
        INGOT_TRY(ingot_in_tensor(tensor->info.name, read_gguf_tensor(l, tensor, err), err));
    if (l->entries == 0) {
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
    ingot_buffer *bytes;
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

static ingot_status read_legacy_values(loading *l, cursor *c, const char *name, ingot_error *err) {
    uint32_t calls, count;
    INGOT_TRY(take_count(c, 0, &calls, err));
    INGOT_TRY(take_count(c, 1, &count, err));
    INGOT_TRY(expect(c, count * sizeof(float), err));
    ingot_tensor *sums;
    INGOT_TRY(ingot_tensor_from_buffer(c->bytes, c->at, INGOT_DTYPE_F32, &(uint64_t){count}, 1, &sums, err));
    c->at += count * sizeof(float);
    const ingot_status status = add_entry(l, name, sums, NULL, (float)ingot_max(calls, 1), err);
    ingot_tensor_release(sums);
    return status;
}

static ingot_status read_legacy_entry(loading *l, cursor *c, ingot_error *err) {
    char *name = NULL;
    ingot_status status = take_text(c, &name, err);
    if (status == INGOT_OK) status = read_legacy_values(l, c, name, err);
    free(name);
    return status;
}

static ingot_status read_legacy(loading *l, ingot_buffer *bytes, ingot_error *err) {
    ingot_importance *importance = l->importance;
    cursor c = {.bytes = bytes, .size = ingot_buffer_size(bytes)};
    uint32_t count;
    INGOT_TRY(take_count(&c, 1, &count, err));
    for (uint32_t i = 0; i < count; i++) INGOT_TRY(read_legacy_entry(l, &c, err));
    if (c.at < c.size) INGOT_TRY(take_count(&c, 0, &importance->chunks, err));
    return c.at < c.size ? take_text(&c, &importance->dataset, err) : INGOT_OK;
}

/* ---- Either format */

static ingot_status check_values(const ingot_tensor *means, float *chunk, ingot_error *err) {
    for (uint64_t first = 0, count; first < means->elements; first += count) {
        count = ingot_min(means->elements - first, CHECKED_AT_ONCE);
        INGOT_TRY(ingot_tensor_read(means, first, count, INGOT_DTYPE_F32, chunk, err));
        for (uint64_t i = 0; i < count; i++) {
            if (isfinite(chunk[i]) && chunk[i] >= 0) continue;
            return ingot_fail(err, INGOT_ERR_BAD_FILE, "importance %" PRIu64 " is %s; measure the matrix again",
                              first + i, isfinite(chunk[i]) ? "negative" : "not finite");
        }
    }
    return INGOT_OK;
}

static ingot_status read_entries(loading *l, const ingot_input *input, ingot_error *err) {
    uint8_t head[INGOT_HEAD_BYTES] = {0};
    const uint64_t size = ingot_buffer_size(input->bytes), head_size = ingot_min(size, sizeof head);
    INGOT_TRY(ingot_buffer_read(input->bytes, 0, head, head_size, err));
    INGOT_TRY(ingot_check_download((const char *)head, head_size, err));
    if (head_size >= 4 && !ingot_gguf.recognises(head, size) && !memchr(head, 0, head_size)) {
        /* The older format starts with two counts, whose high bytes are 0. */
        return ingot_fail(err, INGOT_ERR_BAD_FILE,
                          "not an importance matrix; if it is a text, make one from it with 'ingot calibrate --text'");
    }
    INGOT_TRY(ingot_gguf.recognises(head, size) ? read_gguf(l, input, err) : read_legacy(l, input->bytes, err));
    const ingot_model *means = l->importance->means;
    float *chunk = malloc(CHECKED_AT_ONCE * sizeof *chunk);
    ingot_status status = chunk ? INGOT_OK : ingot_fail_memory(err);
    for (size_t i = 0; status == INGOT_OK && i < means->count; i++)
        status = ingot_in_tensor(means->entries[i].info.name, check_values(means->entries[i].tensor, chunk, err), err);
    free(chunk);
    return status;
}

ingot_status ingot_importance_load(const char *path, ingot_importance_filter filter, ingot_importance **out,
                                   ingot_error *err) {
    ingot_importance *importance = *out = calloc(1, sizeof **out);
    if (!importance) return ingot_fail_memory(err);
    INGOT_TRY(ingot_model_create(&importance->means, err));
    const ingot_input *input;
    ingot_source *source;
    INGOT_TRY(ingot_source_for(path, &source, err));
    const ingot_status created = ingot_model_create_from(source, &importance->file, err);
    ingot_source_release(source);
    INGOT_TRY(created);
    path = ingot_source_entry(importance->file->source, path);
    INGOT_TRY(ingot_model_open_input(importance->file, path, &input, err));
    return ingot_in_file(path, read_entries(&(loading){importance, filter, 0}, input, err), err);
}

void ingot_importance_free(ingot_importance *importance) {
    if (!importance) return;
    ingot_model_close(importance->factors);
    ingot_model_close(importance->means);
    ingot_model_close(importance->file);
    free(importance->dataset);
    free(importance);
}

ingot_status ingot_importance_describe(const ingot_importance *importance, ingot_metadata *metadata, ingot_error *err) {
    static const char dataset_key[] = "quantize.imatrix.dataset", chunks_key[] = "quantize.imatrix.chunks_count";
    ingot_metadata_delete(metadata, dataset_key);
    ingot_metadata_delete(metadata, chunks_key);
    const ingot_input *file = importance->file->inputs;
    INGOT_TRY(ingot_metadata_set_string(metadata, "quantize.imatrix.file", file ? file->path : "--auto-imatrix", err));
    if (importance->dataset && *importance->dataset)
        INGOT_TRY(ingot_metadata_set_string(metadata, dataset_key, importance->dataset, err));
    INGOT_TRY(ingot_metadata_set_count(metadata, "quantize.imatrix.entries_count", INGOT_VALUE_U32,
                                       importance->means->count - importance->alias_count, err));
    if (importance->chunks == 0) return INGOT_OK;
    return ingot_metadata_set_count(metadata, chunks_key, INGOT_VALUE_U32, importance->chunks, err);
}

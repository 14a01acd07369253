/* Sharded safetensors checkpoints. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "format/part_name.h"
#include "format/safetensors/safetensors.h"
#include "open/sets.h"
#include "source/load.h"

/* Keys that only a later shard has are the model's too. */
static ingot_status merge_metadata(ingot_metadata *into, const ingot_metadata *from, ingot_error *err) {
    ingot_value value;
    const char *key;
    for (size_t i = 0; (key = ingot_metadata_at(from, i, &value)); i++) {
        if (!ingot_metadata_get(into, key, NULL)) INGOT_TRY(ingot_metadata_set(into, key, &value, err));
    }
    return INGOT_OK;
}

static ingot_status join_shard(ingot_model *set, ingot_model *shard, bool is_first, ingot_error *err) {
    INGOT_TRY(ingot_join_part(set, shard, is_first, err));
    return merge_metadata(&set->metadata, &shard->metadata, err);
}

typedef struct {
    const char *tensor, *file;
} listing;

static int compare_by_file(const void *a, const void *b) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): read_listings() has refused every NULL. */
    return strcmp(((const listing *)a)->file, ((const listing *)b)->file);
}

static ingot_status read_listings(const ingot_json *map, listing *listings, size_t count, ingot_error *err) {
    const ingot_json *key = map + 1;
    for (size_t i = 0; i < count; i++, key += 1 + key[1].span) {
        listings[i] = (listing){ingot_json_string(key), ingot_json_string(key + 1)};
        if (!listings[i].tensor || !listings[i].file) {
            return ingot_fail(err, INGOT_ERR_BAD_FILE, "tensor '%.200s': its weight_map entry is not a file name",
                              key->text);
        }
        INGOT_TRY(ingot_in_tensor(key->text, ingot_path_check_inside(listings[i].file, err), err));
    }
    qsort(listings, count, sizeof *listings, compare_by_file);
    return INGOT_OK;
}

static const char *first_unlisted(const ingot_model *shard, const listing *listings, size_t count) {
    bool *is_listed = calloc(shard->count, sizeof *is_listed);
    size_t index;
    for (size_t i = 0; is_listed && i < count; i++) {
        if (ingot_model_find(shard, listings[i].tensor, &index)) is_listed[index] = true;
    }
    for (index = 0; is_listed && is_listed[index];) index++;
    const char *name = is_listed ? shard->entries[index].info.name : NULL;
    free(is_listed);
    return name;
}

static ingot_status check_listed(const ingot_model *shard, const listing *listings, size_t count, ingot_error *err) {
    for (size_t i = 0; i < count; i++) {
        if (ingot_model_find(shard, listings[i].tensor, NULL)) continue;
        return ingot_in_tensor(listings[i].tensor,
                               ingot_fail(err, INGOT_ERR_BAD_FILE,
                                          "shard mismatch: the index lists it, but it is missing from %.300s",
                                          listings[i].file),
                               err);
    }
    if (shard->count == count) return INGOT_OK;
    const char *extra = first_unlisted(shard, listings, count);
    if (!extra) return ingot_fail_memory(err);
    return ingot_in_tensor(
        extra,
        ingot_fail(
            err, INGOT_ERR_BAD_FILE,
            "shard mismatch: %.300s holds it, but the index does not list it there; fetch both from one revision",
            listings[0].file),
        err);
}

/* The listings all name one file. */
static ingot_status add_listed_shard(const char *index_path, const listing *listings, size_t count, bool is_first,
                                     ingot_model *set, ingot_error *err) {
    char *path = ingot_path_beside(index_path, listings[0].file);
    ingot_model *shard = NULL;
    ingot_status status =
        path ? ingot_open_part(set->source, path, &ingot_safetensors, index_path, &shard, err) : ingot_fail_memory(err);
    if (status == INGOT_OK) status = ingot_in_file(index_path, check_listed(shard, listings, count, err), err);
    if (status == INGOT_OK) status = join_shard(set, shard, is_first, err);
    ingot_model_close(shard);
    free(path);
    return status;
}

static ingot_status open_weight_map(const char *path, const ingot_json *map, ingot_model *set, ingot_error *err) {
    if (!ingot_json_is(map, INGOT_JSON_OBJECT)) {
        return ingot_in_file(path,
                             ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT,
                                        "this JSON is not a model, nor a shard index: it has no weight_map"),
                             err);
    }
    const size_t count = map->length;
    listing *listings = calloc(count + 1, sizeof *listings);
    ingot_status status =
        listings ? ingot_in_file(path, read_listings(map, listings, count, err), err) : ingot_fail_memory(err);
    for (size_t first = 0, end = 0; status == INGOT_OK && first < count; first = end) {
        while (end < count && compare_by_file(&listings[first], &listings[end]) == 0) end++;
        status = add_listed_shard(path, listings + first, end - first, first == 0, set, err);
    }
    free(listings);
    return status;
}

ingot_status ingot_open_index(const char *path, ingot_model *set, ingot_error *err) {
    const ingot_input *input;
    INGOT_TRY(ingot_model_open_input(set, path, &input, err));
    set->container = &ingot_safetensors;
    ingot_json_document index;
    INGOT_TRY(ingot_load_json(set->source, path, &index, err));
    const ingot_status status = open_weight_map(path, ingot_json_get(index.root, "weight_map"), set, err);
    ingot_json_free(&index);
    return status;
}

static ingot_status add_numbered_shard(const char *given, const char *whole, size_t number, size_t count,
                                       ingot_model *set, ingot_error *err) {
    char *path = ingot_part_path(whole, number, count);
    ingot_model *shard = NULL;
    ingot_status status =
        path ? ingot_open_part(set->source, path, &ingot_safetensors, given, &shard, err) : ingot_fail_memory(err);
    if (status == INGOT_OK) status = join_shard(set, shard, number == 1, err);
    ingot_model_close(shard);
    free(path);
    return status;
}

static ingot_status open_whole(const char *path, const char *whole, const char *index_path, ingot_model *set,
                               ingot_error *err) {
    size_t number, count;
    ingot_part_numbers(path, &number, &count);
    if (ingot_source_has(set->source, index_path)) {
        INGOT_TRY(ingot_open_index(index_path, set, err));
    } else {
        for (size_t i = 1; i <= count; i++) INGOT_TRY(add_numbered_shard(path, whole, i, count, set, err));
    }
    if (ingot_model_reads(set, path)) return INGOT_OK;
    return ingot_in_file(
        path,
        ingot_fail(err, INGOT_ERR_BAD_FILE,
                   "shard mismatch: it is not part of the set that %.300s gives; rename it to open it alone",
                   ingot_source_has(set->source, index_path) ? index_path : "its name"),
        err);
}

ingot_status ingot_open_numbered_shards(const char *path, ingot_model *set, ingot_error *err) {
    char *whole = ingot_part_whole(path), *index_path = NULL;
    if (whole && asprintf(&index_path, "%s" INGOT_SAFETENSORS_INDEX_SUFFIX, whole) < 0) index_path = NULL;
    const ingot_status status = index_path ? open_whole(path, whole, index_path, set, err) : ingot_fail_memory(err);
    free(index_path);
    free(whole);
    return status;
}

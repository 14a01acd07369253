/* Shard indexes. As in transformers, an index says which files count, and the model is all that those hold. */
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/settings.h"
#include "base/text.h"
#include "format/safetensors/safetensors.h"
#include "open/sets.h"
#include "source/load.h"

/* In byte order. */
static ingot_status list_files(const ingot_json *map, ingot_name_list *out, ingot_error *err) {
    if (!ingot_json_is(map, INGOT_JSON_OBJECT)) {
        return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT,
                          "this JSON is not a model, nor a shard index: it has no weight_map; name the model's folder");
    }
    ingot_name_index seen = {0};
    ingot_status status = INGOT_OK;
    INGOT_JSON_EACH_KEY (key, map) {
        const char *file = ingot_json_string(key + 1);
        if (!file || !ingot_json_string(key)) {
            status = ingot_fail(err, INGOT_ERR_BAD_FILE, "its weight_map entry is not a file name");
        } else if (!ingot_name_index_reserve(&seen, out->count + 1)) {
            status = ingot_fail_memory(err);
        } else if (ingot_name_index_add(&seen, file, key[1].length, out->count) == out->count) {
            status = ingot_name_list_add(out, file) ? ingot_path_check_inside(file, err) : ingot_fail_memory(err);
        }
        if (ingot_in_tensor(key->text, status, err) != INGOT_OK) break;
    }
    ingot_name_index_free(&seen);
    ingot_name_list_sort(out);
    return status;
}

ingot_status ingot_index_files(const ingot_source *source, const char *path, ingot_name_list *out, ingot_error *err) {
    *out = (ingot_name_list){0};
    ingot_json_document index;
    INGOT_TRY(ingot_load_json(source, path, &index, err));
    const ingot_status status = list_files(ingot_json_get(index.root, "weight_map"), out, err);
    ingot_json_free(&index);
    if (status != INGOT_OK) ingot_name_list_free(out);
    return ingot_in_source(source, path, status, err);
}

bool ingot_index_is_stale(const ingot_source *source, const char *path) {
    ingot_name_list files;
    bool is_stale = ingot_index_files(source, path, &files, NULL) == INGOT_OK && files.count > 0;
    for (size_t i = 0; i < files.count && is_stale; i++) {
        char *shard = ingot_path_beside(path, files.names[i]);
        is_stale = shard && !ingot_source_has(source, shard);
        free(shard);
    }
    ingot_name_list_free(&files);
    return is_stale;
}

/* The shard's copy of a tensor takes the place of an earlier one, as in transformers, and leaves the shard's list. */
static void replace_repeats(ingot_model *set, ingot_model *shard) {
    size_t kept = 0, earlier;
    for (size_t i = 0; i < shard->count; i++) {
        const ingot_entry entry = shard->entries[i];
        if (!ingot_model_find(set, entry.info.name, &earlier)) {
            shard->entries[kept++] = entry;
            continue;
        }
        if (kept == i) {
            ingot_warn(&set->notes, entry.info.name,
                       "both %.300s and %.300s hold it; as in transformers, the later shard's tensors are read",
                       ingot_path_name(set->entries[earlier].file), ingot_path_name(entry.file));
        }
        ingot_tensor_release(set->entries[earlier].tensor);
        set->entries[earlier] = entry;
    }
    shard->count = kept;
}

static ingot_status add_shard(const char *index_path, const char *name, bool is_first, ingot_model *set,
                              ingot_error *err) {
    char *path = ingot_path_beside(index_path, name);
    ingot_model *shard = NULL;
    ingot_status status = path ? ingot_open_part(set, path, index_path, &shard, err) : ingot_fail_memory(err);
    if (status == INGOT_OK) replace_repeats(set, shard);
    if (status == INGOT_OK) status = ingot_join_shard(set, shard, is_first, err);
    ingot_model_close(shard);
    free(path);
    return status;
}

/* Converting shards to safetensors drops a tied head and the rotary buffers, and may leave them in the index. */
static bool is_implied(const ingot_model *set, const char *index_path, const char *name) {
    if (ingot_ends_with(name, "rotary_emb.inv_freq")) return true;
    char *path = strcmp(name, "lm_head.weight") == 0 ? ingot_path_beside(index_path, INGOT_CONFIG_FILE) : NULL;
    ingot_json_document config = {0};
    const bool is_tied = path && ingot_load_settings(set->source, path, &config, NULL) == INGOT_OK &&
                         ingot_flag_or(config.root, "tie_word_embeddings", false);
    ingot_json_free(&config);
    free(path);
    return is_tied;
}

static ingot_status tick_listed(const char *path, const ingot_json *map, const ingot_model *set, bool *is_listed,
                                ingot_error *err) {
    INGOT_JSON_EACH_KEY (key, map) {
        size_t index;
        if (ingot_model_find(set, key->text, &index)) {
            is_listed[index] = true;
        } else if (!is_implied(set, path, key->text)) {
            return ingot_in_tensor(key->text,
                                   ingot_fail(err, INGOT_ERR_BAD_FILE,
                                              "shard mismatch: the index lists it, but it is missing from %.300s",
                                              key[1].text),
                                   err);
        }
    }
    return INGOT_OK;
}

static ingot_status compare_with_map(const char *path, const ingot_json *map, ingot_model *set, ingot_error *err) {
    bool *is_listed = calloc(set->count + 1, sizeof *is_listed);
    if (!is_listed) return ingot_fail_memory(err);
    const ingot_status status = tick_listed(path, map, set, is_listed, err);
    size_t first = 0, unlisted = 0;
    for (size_t i = set->count; i-- > 0;) {
        if (!is_listed[i]) first = i;
        unlisted += !is_listed[i];
    }
    free(is_listed);
    if (unlisted > 0) {
        ingot_warn(&set->notes, set->entries[first].info.name,
                   "the index does not list it; as in transformers, all %zu such tensor(s) of the shards are read",
                   unlisted);
    }
    return status;
}

static ingot_status open_weight_map(const char *path, const ingot_json *map, ingot_model *set, ingot_error *err) {
    ingot_name_list files = {0};
    ingot_status status = ingot_in_file(path, list_files(map, &files, err), err);
    for (size_t i = 0; status == INGOT_OK && i < files.count; i++)
        status = add_shard(path, files.names[i], i == 0, set, err);
    ingot_name_list_free(&files);
    INGOT_TRY(status);
    if (!set->container) set->container = &ingot_safetensors;
    return ingot_in_file(path, compare_with_map(path, map, set, err), err);
}

ingot_status ingot_open_index(const char *path, ingot_model *set, ingot_error *err) {
    const ingot_input *input;
    INGOT_TRY(ingot_model_open_input(set, path, &input, err));
    ingot_json_document index;
    INGOT_TRY(ingot_load_json(set->source, path, &index, err));
    const ingot_status status = open_weight_map(path, ingot_json_get(index.root, "weight_map"), set, err);
    ingot_json_free(&index);
    return status;
}

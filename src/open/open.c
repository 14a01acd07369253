/* From a path to a model. */
#include <stdlib.h>
#include <string.h>

#include "base/options.h"
#include "base/path.h"
#include "checkpoint/checkpoint.h"
#include "format/part_name.h"
#include "format/safetensors/safetensors.h"
#include "open/sets.h"

static bool is_numbered_shard(const char *path, const ingot_model *file) {
    size_t number, count;
    return file->container == &ingot_safetensors && ingot_part_numbers(path, &number, &count);
}

/* `*model` holds the file at `path`. If that belongs to a set, the set takes its place. */
static ingot_status widen_to_set(const char *path, bool is_index, ingot_model **model, ingot_error *err) {
    ingot_model *file = *model, *set;
    const bool is_shard = is_numbered_shard(path, file);
    if (!is_index && !is_shard && !ingot_is_gguf_part(file)) return INGOT_OK;
    INGOT_TRY(ingot_model_create_from(file->source, &set, err));
    *model = set;
    const ingot_status status = is_index   ? ingot_open_index(path, set, err)
                                : is_shard ? ingot_open_numbered_shards(path, set, err)
                                           : ingot_open_gguf_set(path, file, set, err);
    ingot_model_close(file);
    return status;
}

static ingot_status folder_of(const ingot_source *source, const char *path, ingot_source **out, ingot_error *err) {
    char *folder = ingot_path_folder(path);
    const ingot_status status = folder ? ingot_source_below(source, folder, out, err) : ingot_fail_memory(err);
    free(folder);
    return status;
}

static ingot_status open_weights(const ingot_source *source, const char *path, bool is_in_folder,
                                 const ingot_open_options *options, ingot_model **model, ingot_error *err) {
    bool is_index = false;
    INGOT_TRY(ingot_model_create_from(source, model, err));
    (*model)->npy_dtype = options->npy_dtype;
    INGOT_TRY(ingot_open_file(path, *model, &is_index, err));
    is_in_folder |= is_index || is_numbered_shard(path, *model);
    INGOT_TRY(widen_to_set(path, is_index, model, err));
    return is_in_folder ? folder_of(source, path, &(*model)->folder, err) : INGOT_OK;
}

static ingot_status open_path(const ingot_source *source, const char *path, const ingot_open_options *options,
                              ingot_model **model, ingot_error *err) {
    if (ingot_source_find(source, path) != INGOT_SOURCE_FOLDER)
        return open_weights(source, path, false, options, model, err);
    char *weights;
    INGOT_TRY(ingot_find_weights(source, path, &weights, err));
    const ingot_status status = open_weights(source, weights, true, options, model, err);
    free(weights);
    return status;
}

static ingot_status decode_checkpoint(ingot_model *model, ingot_error *err) {
    if (model->container != &ingot_safetensors) return INGOT_OK;
    ingot_source *folder = ingot_source_retain(model->folder);
    if (!folder) INGOT_TRY(folder_of(model->source, model->path, &folder, err));
    const ingot_status status = ingot_checkpoint_decode(model, folder, err);
    ingot_source_release(folder);
    return status;
}

ingot_status ingot_model_open(const char *path, const ingot_open_options *options, ingot_model **out,
                              ingot_error *err) {
    INGOT_REQUIRE(path && out, err);
    *out = NULL;
    ingot_open_options chosen;
    INGOT_TRY(ingot_options_read(options, &chosen, sizeof chosen, err));
    ingot_source *source;
    INGOT_TRY(ingot_source_for(path, &source, err));
    ingot_model *model = NULL;
    ingot_status status = open_path(source, path, &chosen, &model, err);
    ingot_source_release(source);
    if (status == INGOT_OK && !(model->path = strdup(path))) status = ingot_fail_memory(err);
    if (status == INGOT_OK && !chosen.raw) status = decode_checkpoint(model, err);
    if (status == INGOT_OK) status = ingot_notes_check(&model->notes, err);
    if (status == INGOT_OK) {
        *out = model;
    } else {
        ingot_model_close(model);
    }
    return status;
}

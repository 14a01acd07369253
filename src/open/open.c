/* From a path to a model. */
#include <stdlib.h>
#include <string.h>

#include "base/options.h"
#include "base/path.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "format/derived.h"
#include "open/folder.h"
#include "open/sets.h"

static ingot_status open_path(const ingot_model *like, const char *path, ingot_model **out, ingot_error *err) {
    if (ingot_source_find(like->source, path) == INGOT_SOURCE_FOLDER) return ingot_open_folder(like, path, out, err);
    INGOT_TRY(ingot_open_weights(like, path, out, err));
    if ((*out)->folder) (*out)->weights_name = ingot_weights_name_for(path);
    return INGOT_OK;
}

static ingot_status decode_checkpoint(ingot_model *model, ingot_error *err) {
    if (!ingot_has_hf_shards(model->container)) return INGOT_OK;
    ingot_source *folder = ingot_source_retain(model->folder);
    if (!folder) INGOT_TRY(ingot_folder_of(model->source, model->path, &folder, err));
    const ingot_status status = ingot_checkpoint_decode(model, folder, err);
    ingot_source_release(folder);
    return status;
}

/* Other tools take OWNER/NAME, or a page's address with no scheme, for a model on the hub. */
static void suggest_address(const char *path, ingot_error *err) {
    static const char site[] = "huggingface.co/";
    const char *name = path + (ingot_starts_with(path, site) ? strlen(site) : 0), *slash = strchr(name, '/');
    if (!slash || slash == name || !slash[1] || strchr(slash + 1, '/') || strpbrk(name, ":\\ ~$%") ||
        ingot_container_for_extension(name))
        return;
    char *folder = ingot_path_folder(path);
    if (folder && !ingot_path_exists(folder)) INGOT_APPEND(err->message, "; a model on the hub is hf://%s", name);
    free(folder);
}

/* A source's caveat is a warning, or perhaps why a file is missing. */
static void pass_on(const char *caveat, ingot_model *model, ingot_status status, ingot_error *err) {
    if (caveat && status == INGOT_OK) ingot_warn(&model->notes, NULL, "%s", caveat);
    if (caveat && status == INGOT_ERR_NOT_FOUND && err) INGOT_APPEND(err->message, "; %s", caveat);
}

/* Releases `source`. */
static ingot_status open_model(ingot_source *source, const char *path, const ingot_open_options *options,
                               ingot_model **out, ingot_error *err) {
    const ingot_model like = {.source = source, .is_raw = options->raw, .npy_dtype = options->npy_dtype};
    ingot_model *model = NULL;
    ingot_status status = open_path(&like, path, &model, err);
    if (status == INGOT_OK && !(model->path = strdup(path))) status = ingot_fail_memory(err);
    if (status == INGOT_OK && !options->raw) status = decode_checkpoint(model, err);
    pass_on(ingot_source_caveat(source), model, status, err);
    ingot_source_release(source);
    *out = model;
    return ingot_model_finish(out, status, err);
}

ingot_status ingot_model_open(const char *path, const ingot_open_options *options, ingot_model **out,
                              ingot_error *err) {
    INGOT_REQUIRE(path && out, err);
    *out = NULL;
    ingot_open_options chosen;
    INGOT_TRY(ingot_options_read(options, &chosen, sizeof chosen, err));
    ingot_source *source;
    INGOT_TRY(ingot_source_for(path, &source, err));
    const ingot_status status = open_model(source, ingot_source_entry(source, path), &chosen, out, err);
    if (status == INGOT_ERR_NOT_FOUND && err) suggest_address(path, err);
    return status;
}

ingot_status ingot_model_open_buffer(ingot_buffer *buffer, const char *name, const ingot_open_options *options,
                                     ingot_model **out, ingot_error *err) {
    INGOT_REQUIRE(buffer && out, err);
    *out = NULL;
    ingot_open_options chosen;
    INGOT_TRY(ingot_options_read(options, &chosen, sizeof chosen, err));
    const char *path = name ? name : "buffer";
    ingot_source *source;
    INGOT_TRY(ingot_source_of_buffer(buffer, path, &source, err));
    return open_model(source, path, &chosen, out, err);
}

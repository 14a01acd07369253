#include "open/folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "format/part_name.h"
#include "format/safetensors/safetensors.h"
#include "open/sets.h"
#include "source/load.h"

typedef struct {
    const ingot_model *like;
    const char *path;
    ingot_source *source; /* Of the folder itself. */
    ingot_name_list files;
    ingot_json_document config;
    ingot_loader loader;
} folder;

static bool has(const folder *f, const char *name) {
    for (size_t i = 0; i < f->files.count; i++) {
        if (strcmp(f->files.names[i], name) == 0) return true;
    }
    return false;
}

/* A file that cannot be read is no reason to refuse the weights: whatever needs it will say so. */
static ingot_status read_if_sound(const folder *f, const char *name, ingot_json_document *out, ingot_error *err) {
    ingot_error unread;
    const ingot_status status = has(f, name) ? ingot_load_json(f->source, name, out, &unread) : INGOT_OK;
    return status == INGOT_ERR_NO_MEMORY ? ingot_fail_memory(err) : INGOT_OK;
}

/* ---- Why there is no model */

static ingot_status explain_absence(const folder *f, ingot_error *err) {
    char below[300] = "";
    for (size_t i = 0; i < f->files.count; i++) {
        const char *name = f->files.names[i];
        INGOT_TRY(ingot_in_file(name, ingot_check_whole_name(name, INGOT_ERR_NOT_FOUND, err), err));
        if (strcmp(name, INGOT_PIPELINE_FILE) == 0 || strcmp(name, INGOT_MODULES_FILE) == 0) {
            ingot_json_document listing; /* It would have said where the weights are. */
            INGOT_TRY(ingot_load_json(f->source, name, &listing, err));
            ingot_json_free(&listing);
        }
        if (ingot_source_find(f->source, name) == INGOT_SOURCE_FOLDER)
            INGOT_APPEND(below, "%s%s", *below ? ", " : "", name);
    }
    return ingot_fail(err, INGOT_ERR_NOT_FOUND,
                      "the folder holds no model: found no model.safetensors, pytorch_model.bin, shard index or other "
                      "weights%s%s",
                      *below ? "; if it is in a subfolder, name that: " : "", below);
}

/* ---- What lies beside the weights */

static ingot_status note_hidden_index(const folder *f, const char *chosen, ingot_model *model, ingot_error *err) {
    char index[300];
    snprintf(index, sizeof index, "%s" INGOT_SAFETENSORS_INDEX_SUFFIX, chosen);
    if (!has(f, index)) return INGOT_OK;
    ingot_name_list shards;
    if (ingot_index_files(f->source, index, &shards, NULL) == INGOT_ERR_NO_MEMORY) return ingot_fail_memory(err);
    for (size_t i = 0; i < shards.count; i++) {
        if (strcmp(shards.names[i], chosen) == 0 || !ingot_source_has(f->source, shards.names[i])) continue;
        ingot_warn(&model->notes, NULL,
                   "%s is read, as transformers does, and not %.300s; name %s to read the shards that it lists", chosen,
                   shards.names[i], index);
        break;
    }
    ingot_name_list_free(&shards);
    return INGOT_OK;
}

static void note_other_weights(const folder *f, const char *chosen, ingot_model *model) {
    const char *first = NULL;
    size_t count = 0, number, total;
    for (size_t i = 0; i < f->files.count; i++) {
        const char *name = f->files.names[i];
        if (!ingot_path_has_extension(name, ingot_safetensors.extension) || ingot_part_numbers(name, &number, &total) ||
            (model->has_adapter && ingot_starts_with(name, "adapter_model")))
            continue;
        const ingot_input *input = model->inputs;
        while (input && strcmp(ingot_path_name(input->path), name) != 0) input = input->next;
        if (!input && count++ == 0) first = name;
    }
    if (first) {
        ingot_inform(&model->notes, NULL, "the weights are those of %s: %s%s left out", chosen, first,
                     count > 1 ? " and others are" : " is");
    }
}

static ingot_status note_neighbours(const folder *f, const char *chosen, ingot_model *model, ingot_error *err) {
    model->has_adapter = !ingot_starts_with(chosen, "adapter_model") && has(f, "adapter_config.json") &&
                         (has(f, "adapter_model.safetensors") || has(f, "adapter_model.bin"));
    if (model->has_adapter) ingot_warn(&model->notes, NULL, INGOT_UNMERGED_ADAPTER_WARNING);
    note_other_weights(f, chosen, model);
    return note_hidden_index(f, chosen, model, err);
}

/* ---- Opening */

static ingot_status open_named(const folder *f, const char *name, ingot_model **out, ingot_error *err) {
    char *path = ingot_path_join(f->path, name);
    const ingot_status status = path ? ingot_open_weights(f->like, path, out, err) : ingot_fail_memory(err);
    free(path);
    INGOT_TRY(status);
    ingot_source_release((*out)->folder);
    (*out)->folder = ingot_source_retain(f->source);
    (*out)->weights_name =
        ingot_weights_name_for(f->loader == INGOT_LOADER_DIFFUSERS ? "diffusion_pytorch_model" : name);
    return note_neighbours(f, name, *out, err);
}

/* Tools that shard a model anew copy its old index along, and people fetch one form of the weights with all the JSON,
 * or leave the pickles as Git LFS pointers. Such a leftover gives way to another whole model. */
static bool may_replace(const char *leftover, ingot_status cause, const char *name) {
    size_t number, count;
    if (name == leftover || ingot_starts_with(name, "adapter_model")) return false;
    if (cause == INGOT_ERR_UNKNOWN_FORMAT) return ingot_container_for_extension(name) != NULL;
    return ingot_is_usual_weights_name(name) || ingot_starts_with(name, "consolidated") ||
           ingot_part_numbers(name, &number, &count);
}

static bool is_leftover(const folder *f, const char *name, ingot_status cause) {
    if (cause == INGOT_ERR_UNKNOWN_FORMAT) return strstr(name, "pytorch_model.bin") != NULL;
    return cause == INGOT_ERR_NOT_FOUND && ingot_is_index_name(name) && ingot_index_is_stale(f->source, name);
}

/* It returns `cause`, and leaves `err` alone, if there is nothing else. */
static ingot_status open_instead(const folder *f, const char *leftover, ingot_status cause, ingot_model **out,
                                 ingot_error *err) {
    ingot_name_list others = {.names = calloc(f->files.count, sizeof(char *))};
    if (!others.names) return ingot_fail_memory(err);
    for (size_t i = 0; i < f->files.count; i++) {
        if (may_replace(leftover, cause, f->files.names[i])) others.names[others.count++] = f->files.names[i];
    }
    const char *other;
    const ingot_status status = ingot_in_file(f->path, ingot_choose_weights(&others, f->loader, &other, err), err);
    free(others.names);
    INGOT_TRY(status);
    if (!other) return cause;
    ingot_model_close(*out);
    *out = NULL;
    INGOT_TRY(open_named(f, other, out, err));
    ingot_warn(&(*out)->notes, NULL, "the weights of %s are not there, so those of %s are read", leftover, other);
    return INGOT_OK;
}

static ingot_status open_chosen(const folder *f, ingot_model **out, ingot_error *err) {
    const char *name;
    INGOT_TRY(ingot_in_file(f->path, ingot_choose_weights(&f->files, f->loader, &name, err), err));
    if (!name) return ingot_in_file(f->path, explain_absence(f, err), err);
    const ingot_status status = open_named(f, name, out, err);
    return is_leftover(f, name, status) ? open_instead(f, name, status, out, err) : status;
}

typedef ingot_status nested_opener(const ingot_model *, const ingot_source *, const ingot_json *, ingot_model **,
                                   ingot_error *);

static ingot_status open_nested(const folder *f, const char *listing, nested_opener *open, ingot_model **out,
                                ingot_error *err) {
    ingot_json_document list = {0};
    INGOT_TRY(read_if_sound(f, listing, &list, err));
    const ingot_status status = open(f->like, f->source, list.root, out, err);
    ingot_json_free(&list);
    return status;
}

/* A repository in a Hugging Face cache keeps the name of its current snapshot in a file. */
static ingot_status open_snapshot(const folder *f, ingot_model **out, ingot_error *err) {
    enum { LONGEST_REVISION = 256 };
    char *revision, snapshot[LONGEST_REVISION + sizeof "snapshots/"];
    size_t length;
    INGOT_TRY(ingot_load_text(f->source, "refs/main", LONGEST_REVISION, &revision, &length, err));
    revision[strcspn(revision, "\n")] = '\0';
    snprintf(snapshot, sizeof snapshot, "snapshots/%s", revision);
    ingot_status status = ingot_in_source(f->source, "refs/main", ingot_path_check_inside(revision, err), err);
    free(revision);
    INGOT_TRY(status);
    char *path = ingot_path_join(f->path, snapshot);
    status = path ? ingot_open_folder(f->like, path, out, err) : ingot_fail_memory(err);
    free(path);
    return status;
}

static ingot_status open_listed(folder *f, bool may_descend, ingot_model **out, ingot_error *err) {
    if (may_descend && has(f, "refs") && ingot_source_has(f->source, "refs/main")) return open_snapshot(f, out, err);
    if (may_descend) INGOT_TRY(open_nested(f, INGOT_PIPELINE_FILE, ingot_open_pipeline, out, err));
    if (may_descend && !*out) INGOT_TRY(open_nested(f, INGOT_MODULES_FILE, ingot_open_first_module, out, err));
    if (*out) return INGOT_OK;
    INGOT_TRY(read_if_sound(f, INGOT_CONFIG_FILE, &f->config, err));
    f->loader = ingot_json_get(f->config.root, "_diffusers_version")          ? INGOT_LOADER_DIFFUSERS
                : has(f, "adapter_config.json") && !has(f, INGOT_CONFIG_FILE) ? INGOT_LOADER_PEFT
                                                                              : INGOT_LOADER_TRANSFORMERS;
    const char *named = ingot_json_string(ingot_json_get(f->config.root, "transformers_weights"));
    if (!named) return open_chosen(f, out, err);
    INGOT_TRY(ingot_in_source(f->source, INGOT_CONFIG_FILE, ingot_path_check_inside(named, err), err));
    return open_named(f, named, out, err);
}

static ingot_status open_at(const ingot_model *like, const char *path, bool may_descend, ingot_model **out,
                            ingot_error *err) {
    *out = NULL;
    folder f = {.like = like, .path = path};
    INGOT_TRY(ingot_source_below(like->source, path, &f.source, err));
    ingot_status status = ingot_source_list(f.source, "", &f.files, err);
    if (status == INGOT_OK) status = open_listed(&f, may_descend, out, err);
    ingot_json_free(&f.config);
    ingot_name_list_free(&f.files);
    ingot_source_release(f.source);
    return status;
}

ingot_status ingot_open_folder(const ingot_model *like, const char *path, ingot_model **out, ingot_error *err) {
    return open_at(like, path, true, out, err);
}

ingot_status ingot_open_inner_folder(const ingot_model *like, const char *path, ingot_model **out, ingot_error *err) {
    return open_at(like, path, false, out, err);
}

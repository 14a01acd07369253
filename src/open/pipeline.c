/* Folders whose models lie in subfolders: diffusers' pipelines, and sentence-transformers' older layout. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "format/derived.h"
#include "format/torch/torch.h"
#include "open/file.h"
#include "open/folder.h"

enum { MOST_COMPONENTS = 64 };

/* Any other container's files pass through PyTorch's listing untouched. */
static ingot_status list_checksummed(const ingot_input *input, ingot_model *model, ingot_error *err) {
    return ingot_torch.list_checksummed(input, model, err);
}

static const ingot_container diffusers = {.name = "diffusers", .list_checksummed = list_checksummed};

static ingot_status open_inner(const ingot_model *like, const ingot_source *outer, const char *name, ingot_model **out,
                               ingot_error *err) {
    char *path = ingot_path_join(ingot_source_place(outer), name);
    const ingot_status status = path ? ingot_open_inner_folder(like, path, out, err) : ingot_fail_memory(err);
    free(path);
    INGOT_TRY(status);
    (*out)->outer = ingot_source_retain(outer);
    (*out)->place = ingot_arena_copy(&(*out)->descriptions, name, strlen(name));
    return (*out)->place ? INGOT_OK : ingot_fail_memory(err);
}

static ingot_status give_companions(ingot_model *model, const char *const *names, size_t count, ingot_error *err) {
    const char **copies = ingot_arena_allocate(&model->descriptions, count + 1, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++) {
        if (!(copies[i] = ingot_arena_copy(&model->descriptions, names[i], strlen(names[i])))) copies = NULL;
    }
    model->companions = copies;
    return copies ? INGOT_OK : ingot_fail_memory(err);
}

/* Whether the outer folder has a subfolder of this name, which may be NULL. */
static bool is_subfolder(const ingot_source *outer, const char *name) {
    return name && name[strspn(name, "./")] && ingot_path_check_inside(name, NULL) == INGOT_OK &&
           ingot_source_find(outer, name) == INGOT_SOURCE_FOLDER;
}

static ingot_status check_count(const ingot_source *outer, const char *file, const ingot_json *list, ingot_error *err) {
    if (list->length <= MOST_COMPONENTS) return INGOT_OK;
    return ingot_in_source(outer, file,
                           ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its %u entries are past the limit of %d",
                                      list->length, MOST_COMPONENTS),
                           err);
}

/* ---- sentence-transformers */

static const char *path_of_module(const ingot_json *module) {
    return ingot_json_string(ingot_json_get(module, "path"));
}

ingot_status ingot_open_first_module(const ingot_model *like, const ingot_source *outer, const ingot_json *modules,
                                     ingot_model **out, ingot_error *err) {
    const ingot_json *first = ingot_json_first(modules, INGOT_JSON_ARRAY);
    if (!is_subfolder(outer, path_of_module(first))) return INGOT_OK;
    INGOT_TRY(check_count(outer, INGOT_MODULES_FILE, modules, err));
    INGOT_TRY(open_inner(like, outer, path_of_module(first), out, err));
    const char *others[MOST_COMPONENTS];
    size_t count = 0;
    INGOT_JSON_EACH_ITEM (module, modules) {
        const char *path = path_of_module(module);
        if (is_subfolder(outer, path) && strcmp(path, (*out)->place) != 0) others[count++] = path;
    }
    return give_companions(*out, others, count, err);
}

/* ---- diffusers */

/* An entry is [library, class]. Schedulers, tokenizers and processors have settings of other names. */
static bool is_network(const ingot_source *outer, const ingot_json *key) {
    const ingot_json *library = ingot_json_first(key + 1, INGOT_JSON_ARRAY);
    const char *class_name = library ? ingot_json_string(ingot_json_after(key + 1, library)) : NULL;
    char config[300];
    snprintf(config, sizeof config, "%s/config.json", key->text);
    return class_name && !strstr(class_name, "Tokenizer") && !strstr(class_name, "Processor") &&
           ingot_source_has(outer, config);
}

static ingot_status list_tensor(ingot_model *pipeline, const char *place, const ingot_entry *entry, ingot_error *err) {
    char *name = ingot_format_text("%s.%s", place, entry->info.name);
    const ingot_status status = name ? ingot_model_add_same(pipeline, name, entry, err) : ingot_fail_memory(err);
    free(name);
    return status;
}

static ingot_status add_component(ingot_model *pipeline, const ingot_source *outer, const char *name,
                                  ingot_model **slot, ingot_error *err) {
    INGOT_TRY(open_inner(pipeline, outer, name, slot, err));
    ingot_model *component = *slot;
    if (!(component->path = strdup(ingot_source_place(component->folder)))) return ingot_fail_memory(err);
    if (!component->is_raw && ingot_has_hf_shards(component->container))
        INGOT_TRY(ingot_checkpoint_decode(component, component->folder, err));
    for (size_t i = 0; i < component->count; i++) INGOT_TRY(list_tensor(pipeline, name, &component->entries[i], err));
    ingot_notes_add_all(&pipeline->notes, &component->notes);
    return ingot_model_share_inputs(pipeline, component, err);
}

ingot_status ingot_open_pipeline(const ingot_model *like, const ingot_source *outer, const ingot_json *index,
                                 ingot_model **out, ingot_error *err) {
    if (!ingot_json_is(index, INGOT_JSON_OBJECT)) return INGOT_OK;
    INGOT_TRY(check_count(outer, INGOT_PIPELINE_FILE, index, err));
    INGOT_TRY(ingot_start_model(like, out, err));
    ingot_model *pipeline = *out, **slot = &pipeline->components;
    pipeline->container = &diffusers;
    const char *others[MOST_COMPONENTS], *absent = NULL;
    size_t count = 0;
    INGOT_JSON_EACH_KEY (key, index) {
        if (!ingot_json_string(ingot_json_first(key + 1, INGOT_JSON_ARRAY)) || key->text[0] == '_') continue;
        if (!is_subfolder(outer, ingot_json_string(key))) {
            absent = key->text;
        } else if (is_network(outer, key)) {
            INGOT_TRY(add_component(pipeline, outer, key->text, slot, err));
            slot = &(*slot)->next_component;
        } else {
            others[count++] = key->text;
        }
    }
    if (!pipeline->components) {
        ingot_model_close(pipeline);
        *out = NULL;
        return INGOT_OK;
    }
    /* A conversion takes its notes from the components. */
    for (size_t i = 0; absent && i < 2; i++) {
        ingot_warn(i == 0 ? &pipeline->notes : &pipeline->components->notes, NULL,
                   INGOT_PIPELINE_FILE " lists '%.100s', which is not in the folder", absent);
    }
    return give_companions(pipeline->components, others, count, err);
}

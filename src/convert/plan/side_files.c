/* The files beside a model's weights: its configuration, tokenizer and licence, and the modules that follow it. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/path.h"
#include "base/text.h"
#include "base/words.h"
#include "checkpoint/checkpoint.h"
#include "convert/plan/checkpoints.h"
#include "source/load.h"

enum { DEEPEST_FOLDER = 4, MOST_NAMED = 4 };

static bool is_index(const char *name) { return strstr(name, ".index.") && ingot_path_has_extension(name, ".json"); }

static bool is_side_file_at_top(const char *name) {
    static const char *const extensions[] = {".json", ".txt", ".model", ".jinja", ".tiktoken", ".md",       ".py",
                                             ".spm",  ".bpe", ".codes", ".vocab", ".yaml",     ".tokenizer"};
    static const char *const starts[] = {"license", "licence", "notice", "copying", "tokenizer.model."};
    for (size_t i = 0; i < INGOT_COUNT_OF(extensions); i++) {
        if (ingot_path_has_extension(name, extensions[i])) return !is_index(name);
    }
    for (size_t i = 0; i < INGOT_COUNT_OF(starts); i++) {
        if (ingot_starts_with_any_case(name, starts[i])) return true;
    }
    return false;
}

/* transformers' further templates, tokenizers and processors, and sentence-transformers' modules, as in 1_Pooling. */
static bool is_side_folder(const char *name, size_t length) {
    const size_t digits = strspn(name, "0123456789");
    return (digits > 0 && name[digits] == '_') ||
           ingot_is_among(name, length,
                          "*additional_chat_templates *tokenizer *processor *speaker_embeddings *language_model");
}

bool ingot_is_side_file(const char *name) {
    const char *slash = name ? strchr(name, '/') : NULL;
    return slash ? is_side_folder(name, (size_t)(slash - name)) : name && is_side_file_at_top(name);
}

/* The first few of some names, for a message. Start from zero. */
typedef struct {
    char text[400];
    size_t count;
} few_names;

static void add_name(few_names *few, const char *name, const char *suffix) {
    if (few->count < MOST_NAMED) INGOT_APPEND(few->text, "%s%.80s%s", few->count ? ", " : "", name, suffix);
    if (few->count++ == MOST_NAMED) INGOT_APPEND(few->text, " and more");
}

typedef struct {
    ingot_plan *plan;
    const ingot_model *model;
    const ingot_source *from;
    const char *to;
    ingot_name_list names, subfolders; /* In `from`. */
    ingot_name_index written;          /* The files that the output had before, by their names in its folder. */
    ingot_name_index read;             /* The model's files, by their names. */
    few_names left;
} copier;

static bool has_name(const ingot_name_index *index, const char *name) {
    return ingot_name_index_find(index, name, strlen(name)) != INGOT_NO_INDEX;
}

static ingot_status add_to_index(ingot_name_index *index, const char *name, ingot_error *err) {
    if (!ingot_name_index_reserve(index, index->count + 1)) return ingot_fail_memory(err);
    ingot_name_index_add(index, name, strlen(name), 0);
    return INGOT_OK;
}

static ingot_status index_written(const ingot_plan *plan, ingot_name_index *index, ingot_error *err) {
    for (size_t i = 0; i < plan->output.file_count; i++) {
        const char *name = plan->output.files[i].path + strlen(plan->folder);
        INGOT_TRY(add_to_index(index, name + strspn(name, "/"), err));
    }
    return INGOT_OK;
}

static ingot_status copy_file(const copier *c, const char *name, ingot_error *err) {
    if (has_name(&c->written, name)) return INGOT_OK;
    ingot_output *output = &c->plan->output;
    ingot_buffer *bytes;
    INGOT_TRY(ingot_source_open(c->from, name, &bytes, err));
    size_t file;
    ingot_status status = ingot_output_add_file(output, ingot_path_join(c->to, name), 0, &file, err);
    if (status == INGOT_OK) status = ingot_output_put_buffer(output, file, 0, bytes, err);
    ingot_buffer_release(bytes);
    return status;
}

static ingot_status copy_folder(const copier *c, const char *name, size_t depth, ingot_error *err);

static ingot_status copy_tree(const copier *c, const char *name, size_t depth, ingot_error *err) {
    const bool is_folder = ingot_source_find(c->from, name) == INGOT_SOURCE_FOLDER;
    return is_folder ? copy_folder(c, name, depth, err) : copy_file(c, name, err);
}

static ingot_status copy_folder(const copier *c, const char *name, size_t depth, ingot_error *err) {
    const ingot_source *folder = c->from;
    if (depth > DEEPEST_FOLDER) {
        return ingot_in_source(
            folder, name,
            ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "folders nest past the limit of %d", DEEPEST_FOLDER), err);
    }
    ingot_name_list below;
    INGOT_TRY(ingot_source_list(folder, name, &below, err));
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < below.count; i++) {
        char *path = ingot_path_join(name, below.names[i]);
        status = path ? copy_tree(c, path, depth + 1, err) : ingot_fail_memory(err);
        free(path);
    }
    ingot_name_list_free(&below);
    return status;
}

/* transformers applies an adapter that lies beside the weights, so one that is not merged stays beside them. */
static ingot_status copy_files_at_top(copier *c, ingot_error *err) {
    const bool drops_quantization = ingot_plan_drops_quantization(c->plan);
    for (size_t i = 0; i < c->names.count; i++) {
        const char *name = c->names.names[i];
        if (has_name(&c->read, name) || is_index(name) || (drops_quantization && ingot_is_quantization_file(name)))
            continue;
        const ingot_source_kind kind = ingot_source_find(c->from, name);
        if (kind == INGOT_SOURCE_FOLDER && !ingot_name_list_add(&c->subfolders, name)) return ingot_fail_memory(err);
        if (kind != INGOT_SOURCE_FILE) continue;
        if (is_side_file_at_top(name) || (c->model->has_adapter && ingot_starts_with(name, "adapter_model."))) {
            INGOT_TRY(copy_file(c, name, err));
        } else {
            add_name(&c->left, name, "");
        }
    }
    return INGOT_OK;
}

static const char *path_of_module(const ingot_json *module) {
    const char *path = ingot_json_string(ingot_json_get(module, "path"));
    return path && ingot_starts_with(path, "./") ? path + strlen("./") : path;
}

/* A web server lists no folders, so those of modules are asked for by name. */
static ingot_status add_unlisted_modules(copier *c, const ingot_json *modules, ingot_error *err) {
    enum { MOST_MODULES = 64 };
    size_t count = 0;
    if (c->subfolders.count > 0) return INGOT_OK;
    INGOT_JSON_EACH_ITEM (module, modules) {
        const char *path = path_of_module(module);
        if (!path || !*path || *path == '.' || strpbrk(path, "/\\:")) continue;
        if (++count > MOST_MODULES)
            return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "modules.json passes the limit of %d modules",
                              MOST_MODULES);
        char *config = ingot_path_join(path, "config.json");
        const bool has_room =
            config && (!ingot_source_has(c->from, config) || ingot_name_list_add(&c->subfolders, path));
        free(config);
        if (!has_room) return ingot_fail_memory(err);
    }
    return INGOT_OK;
}

static bool holds_module(const ingot_json *modules, const char *folder) {
    const size_t length = strlen(folder);
    INGOT_JSON_EACH_ITEM (module, modules) {
        const char *path = path_of_module(module);
        if (path && strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/')) return true;
    }
    return false;
}

static ingot_status copy_subfolders(copier *c, ingot_error *err) {
    const ingot_source *folder = c->from;
    ingot_json_document modules = {0};
    ingot_status status =
        ingot_source_has(folder, "modules.json") ? ingot_load_json(folder, "modules.json", &modules, err) : INGOT_OK;
    if (status == INGOT_OK) status = add_unlisted_modules(c, modules.root, err);
    for (size_t i = 0; status == INGOT_OK && i < c->subfolders.count; i++) {
        const char *name = c->subfolders.names[i];
        if (is_side_folder(name, strlen(name)) || holds_module(modules.root, name)) {
            status = copy_folder(c, name, 1, err);
        } else {
            add_name(&c->left, name, "/");
        }
    }
    ingot_json_free(&modules);
    return status;
}

static ingot_status copy_side_files(const ingot_request *request, copier *c, ingot_error *err) {
    const size_t first_copy = c->plan->output.file_count;
    INGOT_TRY(index_written(c->plan, &c->written, err));
    for (const ingot_input *input = c->model->inputs; input; input = input->next)
        INGOT_TRY(add_to_index(&c->read, ingot_path_name(input->path), err));
    if (c->from) INGOT_TRY(ingot_source_list(c->from, "", &c->names, err));
    INGOT_TRY(copy_files_at_top(c, err));
    INGOT_TRY(ingot_plan_update_config(request, c->plan, first_copy, err));
    if (c->from) INGOT_TRY(copy_subfolders(c, err));
    if (c->left.count > 0) ingot_inform(&c->plan->output.notes, NULL, "not copied from the folder: %s", c->left.text);
    return INGOT_OK;
}

/* For a model that lies in a subfolder: what lies around that. */
static ingot_status copy_outer_files(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    copier c = {.plan = plan, .model = plan->model, .from = plan->model->outer, .to = request->path};
    INGOT_TRY(ingot_source_list(c.from, "", &c.names, err));
    ingot_status status = copy_files_at_top(&c, err);
    for (const char *const *name = c.model->companions; status == INGOT_OK && *name; name++)
        status = copy_tree(&c, *name, 1, err);
    if (c.left.count > 0) ingot_inform(&plan->output.notes, NULL, "not copied from the outer folder: %s", c.left.text);
    ingot_name_list_free(&c.names);
    ingot_name_list_free(&c.subfolders);
    return status;
}

/* Loaders read whatever they find, so another model's settings would change this one. */
static ingot_status warn_of_leftovers(ingot_plan *plan, const ingot_name_index *written, ingot_error *err) {
    ingot_name_list present;
    INGOT_TRY(ingot_source_list(ingot_local_files(), plan->folder, &present, err));
    few_names stale = {0};
    for (size_t i = 0; i < present.count; i++) {
        const char *name = present.names[i];
        const bool is_read = ingot_lists_word("*config.json* *token* *vocab* modules.json chat_template*", name);
        if (is_read && is_side_file_at_top(name) && !has_name(written, name)) add_name(&stale, name, "");
    }
    if (stale.count > 0) {
        ingot_warn(&plan->output.notes, NULL,
                   "%.200s has files that are not this model's, and loaders will read them with it: %s", plan->folder,
                   stale.text);
    }
    ingot_name_list_free(&present);
    return INGOT_OK;
}

static ingot_status review_folder(ingot_plan *plan, ingot_name_index *written, ingot_error *err) {
    INGOT_TRY(index_written(plan, written, err));
    const bool has_config = has_name(written, INGOT_CONFIG_FILE) || has_name(written, "adapter_config.json");
    if (ingot_plan_follows_llama(plan)) {
        ingot_warn(&plan->output.notes, NULL,
                   "transformers will not load this folder, whose tensors have llama.cpp's names; --hf-names gives it "
                   "transformers' names, configuration and tokenizer");
    } else if (!has_config) {
        ingot_inform(&plan->output.notes, NULL, "no " INGOT_CONFIG_FILE " is written, which loaders need: %s",
                     plan->untranslated->folder ? "the input has none"
                                                : "side files come only from an input that is a folder");
    }
    return has_config && ingot_path_is_folder(plan->folder) ? warn_of_leftovers(plan, written, err) : INGOT_OK;
}

ingot_status ingot_plan_add_side_files(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    if (!plan->folder) return INGOT_OK;
    copier c = {.plan = plan, .model = plan->untranslated, .from = plan->untranslated->folder, .to = plan->folder};
    ingot_status status = copy_side_files(request, &c, err);
    if (status == INGOT_OK) status = review_folder(plan, &c.written, err);
    if (status == INGOT_OK && plan->model->companions) status = copy_outer_files(request, plan, err);
    ingot_name_list_free(&c.names);
    ingot_name_list_free(&c.subfolders);
    ingot_name_index_free(&c.written);
    ingot_name_index_free(&c.read);
    return status;
}

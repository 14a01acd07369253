/* Telling a loader which modules stay plain. It goes by their names in the model that it builds, which has modules
 * that no file stores, and may wrap the others differently. */
#include <string.h>

#include "base/json_writer.h"
#include "base/name_index.h"
#include "base/text.h"
#include "checkpoint/write/linear.h"

typedef struct {
    const ingot_scheme_writer *writer;
    const ingot_linear_module *modules;
    size_t count;
    ingot_name_index quantized_tails; /* The ends of quantized modules' names, from each dot. */
    ingot_name_index listed;
    ingot_bytes *json;
} listing;

static bool add_once(ingot_name_index *index, const char *text, size_t length, ingot_bytes *json) {
    const size_t before = index->count;
    if (ingot_name_index_reserve(index, before + 1)) return ingot_name_index_add(index, text, length, before) == before;
    json->failed = true;
    return false;
}

static void list_name(listing *l, const char *name, size_t length) {
    if (!add_once(&l->listed, name, length, l->json)) return;
    ingot_bytes_text(l->json, l->listed.count > 1 ? "," : "");
    ingot_json_write_text(l->json, name, length);
}

/* Follows some name, and so a comma. */
static void list_pattern(listing *l, const char *before, const char *name, size_t length, const char *after) {
    ingot_bytes pattern = {0};
    ingot_bytes_printf(&pattern, "re:%s", before);
    for (size_t i = 0; i < length; i++)
        ingot_bytes_printf(&pattern, strchr("\\^$.*+?()[]{}|", name[i]) ? "\\%c" : "%c", name[i]);
    ingot_bytes_text(&pattern, after);
    ingot_bytes_text(l->json, ",");
    l->json->failed |= pattern.failed;
    if (!pattern.failed) ingot_json_write_string(l->json, (const char *)pattern.data);
    ingot_bytes_free(&pattern);
}

/* Lists that take no patterns match the end of a name anyway. */
static void list_ending(listing *l, const char *ending) {
    const size_t length = strlen(ending);
    if (!l->writer->lists_patterns) {
        list_name(l, ending, length);
    } else if (ending[0] != '.' || add_once(&l->listed, ending, length, l->json)) {
        list_pattern(l, ending[0] == '.' ? ".*" : "(.*\\.)?", ending, length, "$");
    }
}

/* The shortest end of its name that no quantized module shares. */
static void list_tail(listing *l, const char *name) {
    for (size_t start = strlen(name); start-- > 0;) {
        const char *tail = name + start;
        if (*tail != '.' || ingot_name_index_find(&l->quantized_tails, tail, strlen(tail)) != INGOT_NO_INDEX) continue;
        list_ending(l, tail);
        return;
    }
}

/* A loader has one module for all the experts of a layer, or one for each of their matrices, however they are stored.
 */
static void list_experts(listing *l, const char *name, size_t length) {
    const size_t before = l->listed.count;
    list_name(l, name, length);
    if (l->writer->lists_patterns && l->listed.count > before) list_pattern(l, "", name, length, "\\.");
}

static void list_module(listing *l, const ingot_linear_module *module) {
    const char *name = module->name;
    const size_t experts = module->matrix ? ingot_experts_length(name) : strlen(name);
    if (experts > 0) list_experts(l, name, experts);
    list_name(l, name, strlen(name));
    if (module->matrix && experts == 0 && !ingot_module_is_lookup(name) && !ingot_starts_with(name, "model.layers."))
        list_tail(l, name);
}

static bool is_within_quantized(const listing *l, const char *text) {
    for (size_t i = 0; i < l->count; i++) {
        if (l->modules[i].group > 0 && strstr(l->modules[i].name, text)) return true;
    }
    return false;
}

/* A head that is tied to the embedding is not stored, so its name could be any of those in use. */
static void list_tied_heads(listing *l) {
    bool has_embedding = false;
    for (size_t i = 0; i < l->count; i++) {
        const char *name = l->modules[i].name;
        if (strcmp(name, "lm_head") == 0 || strcmp(name, "model.embed_tokens") == 0) return;
        has_embedding |= ingot_module_is_lookup(name);
    }
    for (const char *const *head = ingot_head_names; has_embedding && *head; head++) {
        if (!is_within_quantized(l, *head)) list_ending(l, *head);
    }
}

void ingot_write_plain_modules(const ingot_scheme_writer *writer, const ingot_linear_module *modules, size_t count,
                               ingot_bytes *json) {
    listing l = {writer, modules, count, .json = json};
    for (size_t i = 0; i < count; i++) {
        for (const char *tail = modules[i].name; modules[i].group > 0 && (tail = strchr(tail, '.')); tail++)
            add_once(&l.quantized_tails, tail, strlen(tail), json);
    }
    ingot_bytes_text(json, "[");
    list_name(&l, "lm_head", strlen("lm_head"));
    for (size_t i = 0; i < count; i++) {
        if (modules[i].group == 0) list_module(&l, &modules[i]);
    }
    list_tied_heads(&l);
    ingot_bytes_text(json, "]");
    ingot_name_index_free(&l.quantized_tails);
    ingot_name_index_free(&l.listed);
}

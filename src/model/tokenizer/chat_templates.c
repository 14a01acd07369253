/* Chat templates, from the first of transformers' three places that has any. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/tokenizer/parts.h"
#include "model/tokenizer/tokenizer.h"

#define EXTENSION ".jinja"
#define OLD_FILE "chat_template.json"

typedef struct {
    const ingot_tokenizer *t; /* NULL where no file is read. */
    ingot_metadata *metadata;
    bool has_any;
    ingot_bytes names; /* llama.cpp's array of those beside the default. */
    uint64_t name_count;
} collector;

static char plain_character(char c) {
    const bool is_plain = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    return (char)(is_plain ? c : '_');
}

static ingot_status add_default(collector *c, const char *text, size_t length, ingot_error *err) {
    c->has_any = true;
    return ingot_metadata_set_text(c->metadata, INGOT_TEMPLATE_KEY, text, length, err);
}

static ingot_status add_named(collector *c, const char *name, size_t name_length, const char *text, size_t length,
                              ingot_error *err) {
    if (name_length == strlen("default") && ingot_starts_with(name, "default"))
        return add_default(c, text, length, err);
    ingot_bytes key = {0};
    ingot_bytes_text(&key, INGOT_TEMPLATE_KEY ".");
    const size_t start = ingot_array_start_string(&c->names);
    for (size_t i = 0; i < name_length; i++) {
        const char plain = plain_character(name[i]);
        ingot_bytes_append(&key, &plain, 1);
        ingot_bytes_append(&c->names, &plain, 1);
    }
    ingot_array_end_string(&c->names, start);
    c->name_count++;
    c->has_any = true;
    ingot_status status = ingot_bytes_check(&key, err);
    if (status == INGOT_OK && ingot_metadata_find(c->metadata, (char *)key.data))
        status = ingot_fail(err, INGOT_ERR_UNSUPPORTED, "two chat templates would both be %.100s; rename one",
                            (char *)key.data);
    if (status == INGOT_OK) status = ingot_metadata_set_text(c->metadata, (char *)key.data, text, length, err);
    ingot_bytes_free(&key);
    return status;
}

static ingot_status add_item(collector *c, const ingot_json *name, const ingot_json *text, ingot_error *err) {
    if (!ingot_json_is(name, INGOT_JSON_STRING) || !ingot_json_is(text, INGOT_JSON_STRING))
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "an item of chat_template lacks its name or its template");
    return add_named(c, name->text, name->length, text->text, text->length, err);
}

static ingot_status add_from_json(collector *c, const ingot_json *settings, ingot_error *err) {
    const ingot_json *value = ingot_setting(settings, "chat_template");
    if (ingot_json_is(value, INGOT_JSON_STRING)) return add_default(c, value->text, value->length, err);
    if (value && value->kind != INGOT_JSON_ARRAY && value->kind != INGOT_JSON_OBJECT)
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "chat_template is neither a text nor a list");
    INGOT_JSON_EACH_KEY (name, value) INGOT_TRY(add_item(c, name, name + 1, err));
    INGOT_JSON_EACH_ITEM (item, value)
        INGOT_TRY(add_item(c, ingot_json_get(item, "name"), ingot_json_get(item, "template"), err));
    return INGOT_OK;
}

/* `file` may be absent. */
static ingot_status add_from_file(collector *c, const ingot_source *folder, const char *file, const char *name,
                                  size_t name_length, ingot_error *err) {
    char *text;
    size_t length;
    INGOT_TRY(ingot_load_optional_text(folder, file, &text, &length, err));
    if (!text) return INGOT_OK;
    if (length == 0) ingot_warn(c->t->notes, NULL, "the chat template %.100s is empty, and is left out", file);
    const ingot_status status = length > 0 ? add_named(c, name, name_length, text, length, err) : INGOT_OK;
    free(text);
    return ingot_in_source(folder, file, status, err);
}

static ingot_status add_from_folder(collector *c, ingot_error *err) {
    static const char name[] = "additional_chat_templates";
    if (ingot_source_find(c->t->folder, name) != INGOT_SOURCE_FOLDER) return INGOT_OK;
    ingot_source *folder;
    INGOT_TRY(ingot_source_below(c->t->folder, name, &folder, err));
    ingot_name_list files;
    ingot_status status = ingot_source_list(folder, "", &files, err);
    for (size_t i = 0; status == INGOT_OK && i < files.count; i++) {
        const char *file = files.names[i];
        if (ingot_ends_with(file, EXTENSION))
            status = add_from_file(c, folder, file, file, strlen(file) - strlen(EXTENSION), err);
    }
    ingot_name_list_free(&files);
    ingot_source_release(folder);
    return status;
}

static ingot_status collect(collector *c, ingot_error *err) {
    const ingot_source *folder = c->t->folder;
    INGOT_TRY(add_from_file(c, folder, "chat_template" EXTENSION, "default", strlen("default"), err));
    INGOT_TRY(add_from_folder(c, err));
    if (c->has_any) return INGOT_OK;
    INGOT_TRY(ingot_in_source(folder, INGOT_TOKENIZER_CONFIG_FILE, add_from_json(c, c->t->settings, err), err));
    if (c->has_any) return INGOT_OK;
    ingot_json_document old;
    INGOT_TRY(ingot_load_settings(folder, OLD_FILE, &old, err));
    const ingot_status status = add_from_json(c, old.root, err);
    ingot_json_free(&old);
    return ingot_in_source(folder, OLD_FILE, status, err);
}

/* Ends a call that has come to `status`. */
static ingot_status write_names(collector *c, ingot_status status, ingot_error *err) {
    ingot_array_set_count(&c->names, c->name_count);
    if (status == INGOT_OK && c->name_count > 0)
        status = ingot_metadata_adopt(c->metadata, INGOT_TEMPLATE_KEY "s", INGOT_VALUE_ARRAY, &c->names, err);
    ingot_bytes_free(&c->names);
    return status;
}

ingot_status ingot_tokenizer_write_chat_templates(const ingot_tokenizer *t, ingot_error *err) {
    collector c = {.t = t, .metadata = t->metadata};
    ingot_array_start(&c.names, INGOT_VALUE_STRING, 0);
    return write_names(&c, collect(&c, err), err);
}

ingot_status ingot_add_chat_template(ingot_metadata *metadata, const char *name, const char *text, ingot_error *err) {
    collector c = {.metadata = metadata};
    ingot_array_start(&c.names, INGOT_VALUE_STRING, 0);
    bool is_there = false;
    for (ingot_value names = ingot_value_or_none(metadata, INGOT_TEMPLATE_KEY "s"), old; ingot_value_next(&names, &old);
         c.name_count++) {
        is_there |= ingot_value_equals_text(&old, name);
        const size_t start = ingot_array_start_string(&c.names);
        ingot_bytes_append(&c.names, old.as.string.data, old.as.string.length);
        ingot_array_end_string(&c.names, start);
    }
    return write_names(&c, is_there ? INGOT_OK : add_named(&c, name, strlen(name), text, strlen(text), err), err);
}

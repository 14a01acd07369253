#include "convert/tools/changes.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "convert/tools/value_text.h"
#include "format/gguf/gguf.h"
#include "format/gguf/header.h"
#include "source/load.h"

/* ---- Changing the model's metadata */

static ingot_status refuse(const ingot_model *model, const char *key, ingot_status status, ingot_error *err) {
    return ingot_in_file(model->path, ingot_in("metadata key", key, status, err), err);
}

static ingot_status check_key(const char *key, ingot_error *err) {
    if (*key && ingot_utf8_prefix(key, strlen(key)) == strlen(key)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "a new key must be UTF-8, and not empty");
}

static ingot_status check_text(const ingot_value *value, ingot_error *err) {
    if (value->type != INGOT_VALUE_STRING) return INGOT_OK;
    const size_t sound = ingot_utf8_prefix(value->as.string.data, value->as.string.length);
    if (sound == value->as.string.length) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "text must be UTF-8, which byte %zu of the value is not", sound);
}

static void warn_of_new_form(const char *key, ingot_value_form old, ingot_value_form now, ingot_notes *notes) {
    if (old.type == now.type && old.is_array == now.is_array) return;
    ingot_warn(notes, NULL, "metadata key '%.200s' was %s%s and is now %s%s, which its readers may refuse", key,
               ingot_value_type_name(old.type), old.is_array ? "[]" : "", ingot_value_type_name(now.type),
               now.is_array ? "[]" : "");
}

static ingot_status set_key(ingot_model *model, const char *key, const ingot_value *value, ingot_notes *notes,
                            ingot_error *err) {
    ingot_value old;
    const bool existed = ingot_metadata_get(&model->metadata, key, &old);
    if (!existed) INGOT_TRY(refuse(model, key, check_key(key, err), err));
    INGOT_TRY(ingot_in_file(model->path, ingot_metadata_set(&model->metadata, key, value, err), err));
    ingot_value stored; /* Unlike the caller's, it is known to be well formed. */
    ingot_metadata_get(&model->metadata, key, &stored);
    if (existed) warn_of_new_form(key, ingot_form_of(&old), ingot_form_of(&stored), notes);
    INGOT_TRY(refuse(model, key, check_text(&stored, err), err));
    return refuse(model, key, model->container->check_change(key, &stored, err), err);
}

/* A string, for a key that is not there. */
static ingot_value_form form_of_key(const ingot_model *model, const char *key) {
    ingot_value old = {.type = INGOT_VALUE_STRING};
    ingot_metadata_get(&model->metadata, key, &old);
    return ingot_form_of(&old);
}

static ingot_status set_key_as(ingot_model *model, const char *key, ingot_value_form form, const char *text,
                               ingot_notes *notes, ingot_error *err) {
    ingot_bytes room = {0};
    ingot_value value;
    ingot_status status = refuse(model, key, ingot_value_parse_as(form, text, &room, &value, err), err);
    if (status == INGOT_OK) status = set_key(model, key, &value, notes, err);
    ingot_bytes_free(&room);
    return status;
}

/* Such as "llama.context_length" for "context_length". NULL if there is none. */
static const char *key_that_ends_in(const ingot_metadata *metadata, const char *end) {
    for (size_t i = 0; i < metadata->count; i++) {
        const char *key = metadata->entries[i].key;
        if (strlen(key) > strlen(end) && ingot_ends_with(key, end) && key[strlen(key) - strlen(end) - 1] == '.')
            return key;
    }
    return NULL;
}

static ingot_status fail_untyped(const ingot_metadata *metadata, const char *key, ingot_error *err) {
    const char *meant = key_that_ends_in(metadata, key);
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                      "it is new, so give it as TYPE:VALUE, such as str:text, u32:7, f32:0.5 or i32[]:[1,2]%s%.200s",
                      meant ? ", unless you mean " : "", meant ? meant : "");
}

static bool is_chat_template(const char *key) { return ingot_starts_with(key, "tokenizer.chat_template"); }

static ingot_status set_key_from_text(ingot_model *model, const char *key, const char *text, ingot_notes *notes,
                                      ingot_error *err) {
    ingot_value_form form = form_of_key(model, key);
    const char *value = text;
    INGOT_TRY(refuse(model, key, ingot_form_take(&value, &form, err), err));
    if (is_chat_template(key) && ingot_path_has_extension(value, ".jinja"))
        ingot_warn(notes, NULL, "the chat template is now the text '%.200s'; --set-file would read that file", value);
    if (value != text || model->container != &ingot_gguf || ingot_metadata_get(&model->metadata, key, NULL))
        return set_key_as(model, key, form, value, notes, err);
    return refuse(model, key, fail_untyped(&model->metadata, key, err), err);
}

static ingot_status set_key_from_file(ingot_model *model, const char *key, const char *path, ingot_notes *notes,
                                      ingot_error *err) {
    char *text;
    size_t length;
    ingot_source *source;
    INGOT_TRY(ingot_source_for(path, &source, err));
    ingot_status status =
        ingot_load_text(source, ingot_source_entry(source, path), INGOT_GGUF_MAX_HEADER_BYTES, &text, &length, err);
    ingot_source_release(source);
    INGOT_TRY(status);
    const ingot_value_form form = form_of_key(model, key);
    if (is_chat_template(key) && !form.is_array && ingot_path_has_extension(path, ".json"))
        ingot_warn(notes, NULL, "the chat template is now the whole of a JSON file, and not a template that it holds");
    if (form.type != INGOT_VALUE_STRING && ingot_ends_with(text, "\n")) text[length - 1] = '\0';
    status = set_key_as(model, key, form, text, notes, err);
    free(text);
    return status;
}

static ingot_status delete_key(ingot_model *model, const char *key, ingot_error *err) {
    if (ingot_metadata_delete(&model->metadata, key))
        return refuse(model, key, model->container->check_change(key, NULL, err), err);
    return refuse(model, key, ingot_fail(err, INGOT_ERR_NOT_FOUND, "not found; 'ingot inspect' lists the keys"), err);
}

static ingot_status apply_change(const ingot_change *change, size_t index, ingot_model *model, ingot_notes *notes,
                                 ingot_error *err) {
    if (!change->key || (change->value && change->file)) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                          "change %zu needs a key, and at most one of a value and a file", index);
    }
    return change->value  ? set_key(model, change->key, change->value, notes, err)
           : change->file ? set_key_from_file(model, change->key, change->file, notes, err)
                          : delete_key(model, change->key, err);
}

static ingot_status apply_setting(const char *setting, ingot_model *model, ingot_name_list *keys, ingot_notes *notes,
                                  ingot_error *err) {
    const size_t length = strcspn(setting, "=");
    if (!setting[length]) return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "'%.100s' is not KEY=VALUE", setting);
    char *key = ingot_copy_text(setting, length);
    const ingot_status status = key && ingot_name_list_add(keys, key)
                                    ? set_key_from_text(model, key, setting + length + 1, notes, err)
                                    : ingot_fail_memory(err);
    free(key);
    return status;
}

ingot_status ingot_changes_apply(const ingot_change *changes, size_t count, const char *const *settings,
                                 ingot_model *model, ingot_name_list *keys, ingot_notes *notes, ingot_error *err) {
    for (size_t i = 0; i < count; i++) {
        INGOT_TRY(apply_change(&changes[i], i, model, notes, err));
        if (!ingot_name_list_add(keys, changes[i].key)) return ingot_fail_memory(err);
    }
    for (; settings && *settings; settings++) INGOT_TRY(apply_setting(*settings, model, keys, notes, err));
    return INGOT_OK;
}

/* ---- Changing a file's */

ingot_status ingot_changes_copy(const ingot_name_list *keys, const ingot_metadata *edited, bool is_first,
                                ingot_metadata *own, bool *differs, ingot_error *err) {
    for (size_t i = 0; i < keys->count; i++) {
        const char *key = keys->names[i];
        const ingot_metadata_entry *old = ingot_metadata_find(own, key), *wanted = ingot_metadata_find(edited, key);
        if (!wanted) {
            *differs |= ingot_metadata_delete(own, key);
        } else if (old ? !ingot_metadata_entries_equal(old, wanted) : is_first) {
            *differs = true;
            INGOT_TRY(ingot_metadata_borrow_entry(own, wanted, err));
        }
    }
    return INGOT_OK;
}

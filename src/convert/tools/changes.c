#include "convert/tools/changes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/number_text.h"
#include "base/text.h"
#include "format/gguf/header.h"
#include "source/load.h"

/* ---- Values from text */

static bool is_word(const char *text, size_t length, const char *word) {
    return length == strlen(word) && ingot_same_ignoring_case(text, word, length);
}

static bool find_type(const char *name, size_t length, ingot_value_type *out) {
    for (ingot_value_type type = 0; ingot_value_type_name(type); type++) {
        if (type == INGOT_VALUE_ARRAY || !is_word(name, length, ingot_value_type_name(type))) continue;
        *out = type;
        return true;
    }
    return false;
}

static ingot_status parse_bool(const char *text, ingot_value *out) {
    const size_t length = strlen(text);
    out->as.b = is_word(text, length, "true") || is_word(text, length, "1");
    const bool is_false = is_word(text, length, "false") || is_word(text, length, "0");
    return out->as.b || is_false ? INGOT_OK : INGOT_ERR_INVALID_ARGUMENT;
}

static ingot_status parse_float(const char *text, ingot_value *out) {
    if (!ingot_parse_double(text, &out->as.f)) return INGOT_ERR_INVALID_ARGUMENT;
    const bool overflowed = isinf(out->as.f) && !strpbrk(text, "iI");
    return overflowed ? INGOT_ERR_OUT_OF_RANGE : INGOT_OK;
}

static ingot_status parse_integer(const char *text, bool is_signed, ingot_value *out) {
    const char *digits = text + (*text == '-' || *text == '+');
    if (!*digits || digits[strspn(digits, "0123456789")]) return INGOT_ERR_INVALID_ARGUMENT;
    text += *text == '+';
    const bool fits =
        is_signed ? ingot_parse_i64(text, strlen(text), &out->as.i) : ingot_parse_u64(text, strlen(text), &out->as.u);
    return fits ? INGOT_OK : INGOT_ERR_OUT_OF_RANGE;
}

/* The type is set already. */
static ingot_status parse_scalar(const char *text, ingot_value *out) {
    const char initial = *ingot_value_type_name(out->type);
    INGOT_TRY(initial == 'b'   ? parse_bool(text, out)
              : initial == 'f' ? parse_float(text, out)
                               : parse_integer(text, initial == 'i', out));
    ingot_bytes encoded = {0};
    const bool fits = ingot_value_encode(out, &encoded, NULL) != INGOT_ERR_OUT_OF_RANGE;
    ingot_bytes_free(&encoded);
    return fits ? INGOT_OK : INGOT_ERR_OUT_OF_RANGE;
}

ingot_status ingot_value_parse(const char *text, ingot_value *out, ingot_error *err) {
    INGOT_REQUIRE(text && out, err);
    const char *colon = strchr(text, ':');
    ingot_value_type type;
    if (!colon || !find_type(text, (size_t)(colon - text), &type)) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                          "'%.100s' is not TYPE:VALUE, where TYPE is str, bool, u8 to u64, i8 to i64, f32 or f64",
                          text);
    }
    const char *rest = colon + 1;
    *out = (ingot_value){type, .as.string = {rest, strlen(rest)}};
    const ingot_status status = type == INGOT_VALUE_STRING ? INGOT_OK : parse_scalar(rest, out);
    if (status == INGOT_OK) return INGOT_OK;
    return ingot_fail(err, status, "'%.100s' is %s %s", rest,
                      status == INGOT_ERR_OUT_OF_RANGE ? "out of range for" : "not a value of type",
                      ingot_value_type_name(type));
}

/* ---- Changing the model's metadata */

static ingot_status refuse(const ingot_model *model, const char *key, ingot_status status, ingot_error *err) {
    return ingot_in_file(model->path, ingot_in("metadata key", key, status, err), err);
}

static ingot_status check_key(const char *key, ingot_error *err) {
    if (*key && ingot_utf8_prefix(key, strlen(key)) == strlen(key)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "a new key must be UTF-8, and not empty");
}

static ingot_status set_key(ingot_model *model, const char *key, const ingot_value *value, ingot_notes *notes,
                            ingot_error *err) {
    ingot_value old;
    const bool existed = ingot_metadata_get(&model->metadata, key, &old);
    if (!existed) INGOT_TRY(refuse(model, key, check_key(key, err), err));
    INGOT_TRY(ingot_in_file(model->path, ingot_metadata_set(&model->metadata, key, value, err), err));
    ingot_value stored; /* Unlike the caller's, it is known to be well formed. */
    ingot_metadata_get(&model->metadata, key, &stored);
    if (existed && old.type != stored.type) {
        ingot_warn(notes, NULL, "metadata key '%.200s' was %s and is now %s, which its readers may refuse", key,
                   ingot_value_type_name(old.type), ingot_value_type_name(stored.type));
    }
    return refuse(model, key, model->container->check_change(key, &stored, err), err);
}

static ingot_status set_key_from_file(ingot_model *model, const char *key, const char *path, ingot_notes *notes,
                                      ingot_error *err) {
    char *text;
    size_t length;
    INGOT_TRY(ingot_load_text(ingot_local_files(), path, INGOT_GGUF_MAX_HEADER_BYTES, &text, &length, err));
    const ingot_status status =
        set_key(model, key, &(ingot_value){INGOT_VALUE_STRING, .as.string = {text, length}}, notes, err);
    free(text);
    return status;
}

static ingot_status delete_key(ingot_model *model, const char *key, ingot_error *err) {
    if (ingot_metadata_delete(&model->metadata, key))
        return refuse(model, key, model->container->check_change(key, NULL, err), err);
    return refuse(model, key, ingot_fail(err, INGOT_ERR_NOT_FOUND, "not found; 'ingot inspect' lists the keys"), err);
}

ingot_status ingot_changes_apply(const ingot_change *changes, size_t count, ingot_model *model, ingot_notes *notes,
                                 ingot_error *err) {
    for (size_t i = 0; i < count; i++) {
        const ingot_change *change = &changes[i];
        if (!change->key || (change->value && change->file)) {
            return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                              "change %zu needs a key, and at most one of a value and a file", i);
        }
        INGOT_TRY(change->value  ? set_key(model, change->key, change->value, notes, err)
                  : change->file ? set_key_from_file(model, change->key, change->file, notes, err)
                                 : delete_key(model, change->key, err));
    }
    return INGOT_OK;
}

/* ---- Changing a file's */

ingot_status ingot_changes_copy(const ingot_change *changes, size_t count, const ingot_metadata *edited, bool is_first,
                                ingot_metadata *own, bool *differs, ingot_error *err) {
    for (size_t i = 0; i < count; i++) {
        const char *key = changes[i].key;
        const ingot_metadata_entry *old = ingot_metadata_find(own, key), *wanted = ingot_metadata_find(edited, key);
        if (!wanted) {
            *differs |= ingot_metadata_delete(own, key);
        } else if (old ? !ingot_metadata_entries_equal(old, wanted) : is_first) {
            *differs = true;
            INGOT_TRY(ingot_metadata_borrow(own, key, strlen(key), wanted->type, wanted->encoded, wanted->size, err));
        }
    }
    return INGOT_OK;
}

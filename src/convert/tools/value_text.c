#include "convert/tools/value_text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include <ingot/edit.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/json.h"
#include "base/number_text.h"
#include "base/text.h"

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

static ingot_status parse_one(ingot_value_type type, const char *text, size_t length, ingot_value *out,
                              ingot_error *err) {
    *out = (ingot_value){type, .as.string = {text, length}};
    const ingot_status status = type == INGOT_VALUE_STRING ? INGOT_OK : parse_scalar(text, out);
    if (status == INGOT_OK) return INGOT_OK;
    return ingot_fail(err, status, "'%.100s' is %s %s", text,
                      status == INGOT_ERR_OUT_OF_RANGE ? "out of range for" : "not a value of type",
                      ingot_value_type_name(type));
}

/* A number may be in quotes, as ingot writes those that are not finite. */
static ingot_status parse_item(ingot_value_type type, const ingot_json *item, ingot_bytes *room, ingot_error *err) {
    const char *text = ingot_json_is(item, INGOT_JSON_NUMBER)  ? item->text
                       : ingot_json_is(item, INGOT_JSON_TRUE)  ? "true"
                       : ingot_json_is(item, INGOT_JSON_FALSE) ? "false"
                                                               : ingot_json_string(item);
    if (type == INGOT_VALUE_STRING) text = ingot_json_is(item, INGOT_JSON_STRING) ? item->text : NULL;
    if (!text) return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "it is not of type %s", ingot_value_type_name(type));
    ingot_value value;
    INGOT_TRY(parse_one(type, text, item->length, &value, err));
    return ingot_value_encode(&value, room, err);
}

static ingot_status parse_items(ingot_value_type type, const ingot_json *array, ingot_bytes *room, ingot_error *err) {
    size_t index = 0;
    INGOT_JSON_EACH_ITEM (item, array) {
        const ingot_status status = parse_item(type, item, room, err);
        if (status != INGOT_OK) {
            char place[40];
            snprintf(place, sizeof place, "item %zu", index);
            return ingot_in(NULL, place, status, err);
        }
        index++;
    }
    return INGOT_OK;
}

ingot_status ingot_value_parse_as(ingot_value_form form, const char *text, ingot_bytes *room, ingot_value *out,
                                  ingot_error *err) {
    if (!form.is_array) return parse_one(form.type, text, strlen(text), out, err);
    if (form.type == INGOT_VALUE_ARRAY)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "it is an array of arrays, which cannot be given as text");
    ingot_json_document json;
    ingot_status status = ingot_json_parse_as_python_writes(text, strlen(text), &json, err);
    if (status == INGOT_ERR_NO_MEMORY) return status;
    if (ingot_json_is(json.root, INGOT_JSON_ARRAY)) {
        status = parse_items(form.type, json.root, room, err);
        *out = (ingot_value){INGOT_VALUE_ARRAY, .as.array = {form.type, json.root->length, room->data}};
    } else {
        status = ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "its value must be a JSON array, such as %s",
                            form.type == INGOT_VALUE_STRING ? "[\"a\", \"b\"]" : "[1, 0]");
    }
    ingot_json_free(&json);
    return status;
}

static ingot_status fail_untyped(const char *text, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                      "'%.100s' is not TYPE:VALUE, where TYPE is str, bool, u8 to u64, i8 to i64, f32 or f64", text);
}

/* A type as other programs spell it, or with a width that it cannot have. */
static bool looks_like_type(const char *name, size_t length) {
    static const char *const words[] = {"string", "boolean", "int", "uint", "float", "double", "array"};
    size_t letters = length;
    while (letters > 0 && strchr("0123456789", name[letters - 1])) letters--;
    for (size_t i = 0; i < INGOT_COUNT_OF(words); i++) {
        if (is_word(name, letters, words[i])) return true;
    }
    return letters == 1 && length > 1 && strchr("uif", *name);
}

ingot_status ingot_form_take(const char **text, ingot_value_form *form, ingot_error *err) {
    const size_t length = strcspn(*text, "[:");
    const bool is_array = ingot_starts_with(*text + length, "[]:");
    if (!is_array && (*text)[length] != ':') return INGOT_OK;
    if (!find_type(*text, length, &form->type))
        return looks_like_type(*text, length) ? fail_untyped(*text, err) : INGOT_OK;
    form->is_array = is_array;
    *text += length + strlen(is_array ? "[]:" : ":");
    return INGOT_OK;
}

ingot_status ingot_value_parse(const char *text, ingot_value *out, ingot_error *err) {
    INGOT_REQUIRE(text && out, err);
    const size_t length = strcspn(text, ":");
    ingot_value_type type;
    if (!text[length] || !find_type(text, length, &type)) return fail_untyped(text, err);
    return parse_one(type, text + length + 1, strlen(text + length + 1), out, err);
}

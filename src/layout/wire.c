#include "layout/wire.h"

#include <inttypes.h>
#include <string.h>

#include "base/json_writer.h"
#include "dtype/dtype.h"

const ingot_wire_type ingot_wire_u64 = {.kind = INGOT_WIRE_UNSIGNED, .size = sizeof(uint64_t), .largest = UINT64_MAX};
const ingot_wire_type ingot_wire_u32 = {.kind = INGOT_WIRE_UNSIGNED, .size = sizeof(uint64_t), .largest = UINT32_MAX};
const ingot_wire_type ingot_wire_i64 = {.kind = INGOT_WIRE_SIGNED, .size = sizeof(int64_t)};
const ingot_wire_type ingot_wire_bool = {.kind = INGOT_WIRE_BOOLEAN, .size = sizeof(bool)};
const ingot_wire_type ingot_wire_text = {.kind = INGOT_WIRE_TEXT, .size = sizeof(char *)};
const ingot_wire_type ingot_wire_dtype = {.kind = INGOT_WIRE_DTYPE, .size = sizeof(ingot_dtype)};
const ingot_wire_type ingot_wire_u64s = {.kind = INGOT_WIRE_LIST, .item = &ingot_wire_u64};
const ingot_wire_type ingot_wire_u32s = {.kind = INGOT_WIRE_LIST, .item = &ingot_wire_u32};

/* Lists, pointers and enums of every type are moved with memcpy, through these. */
typedef INGOT_LIST_OF(uint8_t) any_list;
typedef unsigned any_enum;

typedef struct {
    char text[16];
} dtype_spelling;

static dtype_spelling lower_case_name(ingot_dtype dtype) {
    dtype_spelling out = {{0}};
    const char *name = ingot_dtype_name(dtype);
    for (size_t i = 0; name[i]; i++)
        out.text[i] = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i]);
    return out;
}

typedef struct {
    ingot_arena *arena;
    ingot_error *err;
} parser;

/* `key` names the value in messages. */
static ingot_status read_value(const parser *in, const ingot_wire_type *type, const char *key, const ingot_json *json,
                               uint8_t *out);

static ingot_status fail_kind(const parser *in, const char *key, const char *expected) {
    return ingot_fail(in->err, INGOT_ERR_BAD_JSON, "'%s' must be %s", key, expected);
}

static ingot_status read_unsigned(const parser *in, uint64_t largest, const char *key, const ingot_json *json,
                                  uint64_t *out) {
    if (ingot_json_u64(json, out) && *out <= largest) return INGOT_OK;
    const bool is_number = ingot_json_is(json, INGOT_JSON_NUMBER);
    return ingot_fail(in->err, INGOT_ERR_BAD_JSON, "'%s' takes integers from 0 to %" PRIu64 "%s%.40s", key, largest,
                      is_number ? ", not " : "", is_number ? json->text : "");
}

static ingot_status read_text(const parser *in, const char *key, const ingot_json *json, const char **out) {
    if (!ingot_json_string(json)) return fail_kind(in, key, "a string with no NUL");
    char *copy = ingot_arena_allocate(in->arena, (size_t)json->length + 1, 1);
    if (!copy) return ingot_fail_memory(in->err);
    *out = memcpy(copy, json->text, json->length);
    return INGOT_OK;
}

static ingot_status read_dtype(const parser *in, const char *key, const ingot_json *json, ingot_dtype *out) {
    const char *name = ingot_json_string(json);
    if (name && ingot_dtype_parse(name, out, NULL) == INGOT_OK && !ingot_dtype_is_quantized(*out) &&
        strcmp(name, lower_case_name(*out).text) == 0) {
        return INGOT_OK;
    }
    return fail_kind(in, key, "the lower-case name of an unquantized type, such as \"f16\"");
}

static ingot_status read_list(const parser *in, const ingot_wire_type *item, const char *key, const ingot_json *json,
                              uint8_t *out) {
    if (!ingot_json_is(json, INGOT_JSON_ARRAY)) return fail_kind(in, key, "an array");
    any_list list = {ingot_arena_allocate(in->arena, json->length, item->size), 0};
    if (!list.items) return ingot_fail_memory(in->err);
    INGOT_JSON_EACH_ITEM (element, json) {
        INGOT_TRY(read_value(in, item, key, element, list.items + list.count++ * item->size));
    }
    memcpy(out, &list, sizeof list);
    return INGOT_OK;
}

static ingot_status read_pointer(const parser *in, const ingot_wire_type *item, const char *key, const ingot_json *json,
                                 uint8_t *out) {
    uint8_t *value = ingot_arena_allocate(in->arena, 1, item->size);
    if (!value) return ingot_fail_memory(in->err);
    memcpy(out, &value, sizeof value);
    return read_value(in, item, key, json, value);
}

static ingot_status read_record(const parser *in, const ingot_wire_field *fields, const char *key,
                                const ingot_json *json, uint8_t *out) {
    if (!ingot_json_is(json, INGOT_JSON_OBJECT)) return fail_kind(in, key, "an object");
    for (const ingot_wire_field *field = fields; field->name; field++) {
        const ingot_json *member = ingot_json_get(json, field->name);
        if (member) {
            INGOT_TRY(read_value(in, field->type, field->name, member, out + field->offset));
        } else if (field->type->kind != INGOT_WIRE_OPTIONAL) {
            return ingot_fail(in->err, INGOT_ERR_BAD_JSON, "'%s' lacks the field '%s'", key, field->name);
        }
    }
    return INGOT_OK;
}

static ingot_status read_variant(const parser *in, const ingot_wire_field *choices, const char *key,
                                 const ingot_json *json, uint8_t *out) {
    const bool is_bare = ingot_json_is(json, INGOT_JSON_STRING);
    if (!is_bare && !(ingot_json_is(json, INGOT_JSON_OBJECT) && json->length == 1)) {
        return fail_kind(in, key, "one variant: a name, or an object with a single key");
    }
    const ingot_json *name = is_bare ? json : json + 1;
    for (any_enum tag = 0; choices[tag].name; tag++) {
        const ingot_wire_field *choice = &choices[tag];
        if (!ingot_json_equals(name, choice->name)) continue;
        if (is_bare != !choice->type)
            return fail_kind(in, choice->name, is_bare ? "the key of an object" : "a bare string");
        memcpy(out, &tag, sizeof tag);
        return is_bare ? INGOT_OK : read_value(in, choice->type, choice->name, name + 1, out + choice->offset);
    }
    return ingot_fail(in->err, INGOT_ERR_BAD_JSON, "'%s' has no variant '%.100s'", key, name->text);
}

static ingot_status read_value(const parser *in, const ingot_wire_type *type, const char *key, const ingot_json *json,
                               uint8_t *out) {
    switch (type->kind) {
    case INGOT_WIRE_UNSIGNED: return read_unsigned(in, type->largest, key, json, (uint64_t *)out);
    case INGOT_WIRE_SIGNED:
        return ingot_json_i64(json, (int64_t *)out) ? INGOT_OK : fail_kind(in, key, "a 64-bit integer");
    case INGOT_WIRE_BOOLEAN: return ingot_json_bool(json, (bool *)out) ? INGOT_OK : fail_kind(in, key, "true or false");
    case INGOT_WIRE_TEXT: return read_text(in, key, json, (const char **)out);
    case INGOT_WIRE_DTYPE: return read_dtype(in, key, json, (ingot_dtype *)out);
    case INGOT_WIRE_LIST: return read_list(in, type->item, key, json, out);
    case INGOT_WIRE_POINTER: return read_pointer(in, type->item, key, json, out);
    case INGOT_WIRE_OPTIONAL:
        return ingot_json_is(json, INGOT_JSON_NULL) ? INGOT_OK : read_pointer(in, type->item, key, json, out);
    case INGOT_WIRE_RECORD: return read_record(in, type->fields, key, json, out);
    default: return read_variant(in, type->fields, key, json, out);
    }
}

ingot_status ingot_wire_parse(const ingot_wire_type *type, const char *text, size_t length, ingot_arena *arena,
                              void *out, ingot_error *err) {
    ingot_json_document document;
    INGOT_TRY(ingot_json_parse(text, length, &document, err));
    const ingot_status status = read_value(&(parser){arena, err}, type, "the document", document.root, out);
    ingot_json_free(&document);
    return status;
}

static void write_value(ingot_bytes *out, const ingot_wire_type *type, const uint8_t *value);

static void write_list(ingot_bytes *out, const ingot_wire_type *item, const uint8_t *value) {
    any_list list;
    memcpy(&list, value, sizeof list);
    ingot_bytes_text(out, "[");
    for (size_t i = 0; i < list.count; i++) {
        if (i > 0) ingot_bytes_text(out, ",");
        write_value(out, item, list.items + i * item->size);
    }
    ingot_bytes_text(out, "]");
}

static void write_pointer(ingot_bytes *out, const ingot_wire_type *item, const uint8_t *value) {
    const uint8_t *pointer;
    memcpy(&pointer, value, sizeof pointer);
    if (pointer) {
        write_value(out, item, pointer);
    } else {
        ingot_bytes_text(out, "null");
    }
}

static void write_fields(ingot_bytes *out, const ingot_wire_field *fields, size_t most, const uint8_t *value) {
    for (size_t i = 0; i < most && fields[i].name; i++) {
        ingot_bytes_printf(out, "%s\"%s\":", i == 0 ? "{" : ",", fields[i].name);
        write_value(out, fields[i].type, value + fields[i].offset);
    }
    ingot_bytes_text(out, "}");
}

static void write_variant(ingot_bytes *out, const ingot_wire_field *choices, const uint8_t *value) {
    any_enum tag;
    memcpy(&tag, value, sizeof tag);
    if (choices[tag].type) {
        write_fields(out, &choices[tag], 1, value);
    } else {
        ingot_json_write_string(out, choices[tag].name);
    }
}

static void write_value(ingot_bytes *out, const ingot_wire_type *type, const uint8_t *value) {
    switch (type->kind) {
    case INGOT_WIRE_UNSIGNED: ingot_bytes_printf(out, "%" PRIu64, *(const uint64_t *)value); break;
    case INGOT_WIRE_SIGNED: ingot_bytes_printf(out, "%" PRId64, *(const int64_t *)value); break;
    case INGOT_WIRE_BOOLEAN: ingot_bytes_text(out, *(const bool *)value ? "true" : "false"); break;
    case INGOT_WIRE_TEXT: ingot_json_write_string(out, *(const char *const *)value); break;
    case INGOT_WIRE_DTYPE: ingot_json_write_string(out, lower_case_name(*(const ingot_dtype *)value).text); break;
    case INGOT_WIRE_LIST: write_list(out, type->item, value); break;
    case INGOT_WIRE_POINTER:
    case INGOT_WIRE_OPTIONAL: write_pointer(out, type->item, value); break;
    case INGOT_WIRE_RECORD: write_fields(out, type->fields, SIZE_MAX, value); break;
    case INGOT_WIRE_VARIANT: write_variant(out, type->fields, value); break;
    }
}

ingot_status ingot_wire_print(const ingot_wire_type *type, const void *value, char **out, ingot_error *err) {
    ingot_bytes text = {0};
    write_value(&text, type, value);
    return ingot_bytes_take_text(&text, out, err);
}

#include "format/value.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/json_writer.h"

typedef enum { UNSIGNED, SIGNED, FLOAT, BOOLEAN, STRING, ARRAY } value_kind;

static const struct {
    const char *name;
    value_kind kind;
    uint8_t width;
} types[INGOT_VALUE_TYPE_COUNT] = {
    [INGOT_VALUE_U8] = {"u8", UNSIGNED, 1},    [INGOT_VALUE_I8] = {"i8", SIGNED, 1},
    [INGOT_VALUE_U16] = {"u16", UNSIGNED, 2},  [INGOT_VALUE_I16] = {"i16", SIGNED, 2},
    [INGOT_VALUE_U32] = {"u32", UNSIGNED, 4},  [INGOT_VALUE_I32] = {"i32", SIGNED, 4},
    [INGOT_VALUE_U64] = {"u64", UNSIGNED, 8},  [INGOT_VALUE_I64] = {"i64", SIGNED, 8},
    [INGOT_VALUE_F32] = {"f32", FLOAT, 4},     [INGOT_VALUE_F64] = {"f64", FLOAT, 8},
    [INGOT_VALUE_BOOL] = {"bool", BOOLEAN, 1}, [INGOT_VALUE_STRING] = {"str", STRING, 0},
    [INGOT_VALUE_ARRAY] = {"array", ARRAY, 0},
};

/* A string is a u64 length and its bytes. An array is a u32 type, a u64 count and its items. */
enum { STRING_PREFIX = 8, ARRAY_PREFIX = 12 };

const char *ingot_value_type_name(ingot_value_type type) {
    return (unsigned)type < INGOT_VALUE_TYPE_COUNT ? types[type].name : NULL;
}

size_t ingot_value_width(ingot_value_type type) { return types[type].width; }

ingot_value ingot_value_decode(ingot_value_type type, const uint8_t *encoded) {
    const size_t width = types[type].width;
    ingot_value value = {.type = type};
    switch (types[type].kind) {
    case UNSIGNED: value.as.u = ingot_load_unsigned(encoded, width); break;
    case SIGNED: value.as.i = ingot_sign_extend(ingot_load_unsigned(encoded, width), 8 * width); break;
    case FLOAT: value.as.f = width == sizeof(float) ? (double)ingot_load_f32(encoded) : ingot_load_f64(encoded); break;
    case BOOLEAN: value.as.b = *encoded != 0; break;
    case STRING:
        value.as.string.length = ingot_load_u64(encoded);
        value.as.string.data = (const char *)encoded + STRING_PREFIX;
        break;
    case ARRAY:
        value.as.array.type = (ingot_value_type)ingot_load_u32(encoded);
        value.as.array.count = ingot_load_u64(encoded + sizeof(uint32_t));
        value.as.array.items = encoded + ARRAY_PREFIX;
        break;
    }
    return value;
}

static const uint8_t *end_of_items(const ingot_value *array) {
    const ingot_value_type type = array->as.array.type;
    const uint8_t *at = array->as.array.items;
    if (types[type].width > 0) return at + array->as.array.count * types[type].width;
    for (uint64_t i = 0; i < array->as.array.count; i++) at = ingot_value_end(type, at);
    return at;
}

const uint8_t *ingot_value_end(ingot_value_type type, const uint8_t *encoded) {
    if (type == INGOT_VALUE_STRING) return encoded + STRING_PREFIX + ingot_load_u64(encoded);
    if (type != INGOT_VALUE_ARRAY) return encoded + types[type].width;
    const ingot_value array = ingot_value_decode(type, encoded);
    return end_of_items(&array);
}

bool ingot_value_next(ingot_value *array, ingot_value *item) {
    if (!array || !item || array->type != INGOT_VALUE_ARRAY || array->as.array.count == 0) return false;
    *item = ingot_value_decode(array->as.array.type, array->as.array.items);
    array->as.array.items = ingot_value_end(array->as.array.type, array->as.array.items);
    array->as.array.count--;
    return true;
}

static bool fits_its_type(const ingot_value *value) {
    const size_t bits = 8 * (size_t)types[value->type].width;
    switch (types[value->type].kind) {
    case UNSIGNED: return bits == 64 || value->as.u >> bits == 0;
    case SIGNED: return ingot_sign_extend((uint64_t)value->as.i, bits) == value->as.i;
    case FLOAT: return bits == 64 || !isfinite(value->as.f) || isfinite((float)value->as.f);
    default: return true;
    }
}

static ingot_status check_value(const ingot_value *value, ingot_error *err) {
    const bool is_array = value->type == INGOT_VALUE_ARRAY;
    if (!ingot_value_type_name(is_array ? value->as.array.type : value->type)) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "the value's type is not an ingot_value_type");
    }
    if (is_array) INGOT_REQUIRE(value->as.array.items || value->as.array.count == 0, err);
    if (value->type == INGOT_VALUE_STRING) INGOT_REQUIRE(value->as.string.data || value->as.string.length == 0, err);
    if (is_array && value->as.array.count > PTRDIFF_MAX / sizeof(uint64_t)) {
        return ingot_fail(err, INGOT_ERR_OVERFLOW, "the array's size overflows");
    }
    return INGOT_OK;
}

ingot_status ingot_value_encode(const ingot_value *value, ingot_bytes *out, ingot_error *err) {
    INGOT_TRY(check_value(value, err));
    if (!fits_its_type(value)) {
        return ingot_fail(err, INGOT_ERR_OUT_OF_RANGE, "the value is out of range for %s", types[value->type].name);
    }
    if (value->type == INGOT_VALUE_STRING) {
        ingot_bytes_number(out, value->as.string.length, sizeof(uint64_t));
        ingot_bytes_append(out, value->as.string.data, value->as.string.length);
    } else if (value->type == INGOT_VALUE_ARRAY) {
        const uint8_t *items = value->as.array.items;
        ingot_array_start(out, value->as.array.type, value->as.array.count);
        if (items) ingot_bytes_append(out, items, (size_t)(end_of_items(value) - items));
    } else {
        const uint64_t bits = value->type == INGOT_VALUE_BOOL  ? value->as.b
                              : value->type == INGOT_VALUE_F32 ? ingot_bits_of_f32((float)value->as.f)
                                                               : value->as.u;
        ingot_bytes_number(out, bits, types[value->type].width);
    }
    return ingot_bytes_check(out, err);
}

bool ingot_value_as_count(const ingot_value *value, uint64_t *out) {
    const value_kind kind = types[value->type].kind;
    if (kind != UNSIGNED && (kind != SIGNED || value->as.i < 0)) return false;
    *out = value->as.u;
    return true;
}

bool ingot_value_equals_text(const ingot_value *value, const char *text) {
    return value->type == INGOT_VALUE_STRING && value->as.string.length == strlen(text) &&
           memcmp(value->as.string.data, text, strlen(text)) == 0;
}

static void write_items(ingot_bytes *out, ingot_value array) {
    ingot_bytes_text(out, "[");
    for (ingot_value item; ingot_value_next(&array, &item);) {
        ingot_value_write_json(out, &item);
        if (array.as.array.count > 0) ingot_bytes_text(out, ",");
    }
    ingot_bytes_text(out, "]");
}

void ingot_value_write_json(ingot_bytes *out, const ingot_value *value) {
    switch (types[value->type].kind) {
    case UNSIGNED: ingot_bytes_printf(out, "%" PRIu64, value->as.u); break;
    case SIGNED: ingot_bytes_printf(out, "%" PRId64, value->as.i); break;
    case FLOAT:
        ingot_json_write_float(out, value->as.f, false);
        break; /* Every digit, so that any reader gets the stored value. */
    case BOOLEAN: ingot_bytes_text(out, value->as.b ? "true" : "false"); break;
    case STRING: ingot_json_write_text(out, value->as.string.data, value->as.string.length); break;
    case ARRAY: write_items(out, *value); break;
    }
}

ingot_status ingot_value_to_json(const ingot_value *value, char **out, ingot_error *err) {
    INGOT_REQUIRE(value && out, err);
    *out = NULL;
    INGOT_TRY(check_value(value, err));
    ingot_bytes json = {0};
    ingot_value_write_json(&json, value);
    return ingot_bytes_take_text(&json, out, err);
}

/* Metadata values as the type that a caller expects. */
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "format/metadata.h"

#define TYPE(name) (1U << INGOT_VALUE_##name)

enum {
    UNSIGNED = TYPE(U8) | TYPE(U16) | TYPE(U32) | TYPE(U64),
    SIGNED = TYPE(I8) | TYPE(I16) | TYPE(I32) | TYPE(I64),
    FLOAT = TYPE(F32) | TYPE(F64)
};

static bool is_among(const ingot_value *value, unsigned types) { return types >> value->type & 1; }

#define fail_in_key(key, err, ...) ingot_in("metadata key", key, ingot_fail(err, __VA_ARGS__), err)

static ingot_status get_among(const ingot_metadata *metadata, const char *key, unsigned types, const char *wanted,
                              ingot_value *out, ingot_error *err) {
    if (!ingot_metadata_get(metadata, key, out)) return fail_in_key(key, err, INGOT_ERR_NOT_FOUND, "not found");
    if (is_among(out, types)) return INGOT_OK;
    return fail_in_key(key, err, INGOT_ERR_DTYPE_MISMATCH, "its type is %s, and %s is wanted",
                       ingot_value_type_name(out->type), wanted);
}

ingot_status ingot_metadata_get_u64(const ingot_metadata *metadata, const char *key, uint64_t *out, ingot_error *err) {
    INGOT_REQUIRE(metadata && key && out, err);
    ingot_value value;
    INGOT_TRY(get_among(metadata, key, UNSIGNED | SIGNED, "an integer", &value, err));
    if (is_among(&value, SIGNED) && value.as.i < 0)
        return fail_in_key(key, err, INGOT_ERR_OUT_OF_RANGE, "%" PRId64 " is negative", value.as.i);
    *out = value.as.u;
    return INGOT_OK;
}

ingot_status ingot_metadata_get_i64(const ingot_metadata *metadata, const char *key, int64_t *out, ingot_error *err) {
    INGOT_REQUIRE(metadata && key && out, err);
    ingot_value value;
    INGOT_TRY(get_among(metadata, key, UNSIGNED | SIGNED, "an integer", &value, err));
    if (is_among(&value, UNSIGNED) && value.as.u > INT64_MAX)
        return fail_in_key(key, err, INGOT_ERR_OUT_OF_RANGE, "%" PRIu64 " does not fit i64", value.as.u);
    *out = value.as.i;
    return INGOT_OK;
}

ingot_status ingot_metadata_get_f64(const ingot_metadata *metadata, const char *key, double *out, ingot_error *err) {
    INGOT_REQUIRE(metadata && key && out, err);
    ingot_value value;
    INGOT_TRY(get_among(metadata, key, UNSIGNED | SIGNED | FLOAT, "a number", &value, err));
    *out = is_among(&value, FLOAT) ? value.as.f : is_among(&value, SIGNED) ? (double)value.as.i : (double)value.as.u;
    return INGOT_OK;
}

ingot_status ingot_metadata_get_bool(const ingot_metadata *metadata, const char *key, bool *out, ingot_error *err) {
    INGOT_REQUIRE(metadata && key && out, err);
    ingot_value value;
    INGOT_TRY(get_among(metadata, key, TYPE(BOOL), "a boolean", &value, err));
    *out = value.as.b;
    return INGOT_OK;
}

ingot_status ingot_metadata_get_string(const ingot_metadata *metadata, const char *key, char **out, ingot_error *err) {
    INGOT_REQUIRE(metadata && key && out, err);
    *out = NULL;
    ingot_value value;
    INGOT_TRY(get_among(metadata, key, TYPE(STRING), "a string", &value, err));
    if (memchr(value.as.string.data, '\0', value.as.string.length))
        return fail_in_key(key, err, INGOT_ERR_OUT_OF_RANGE, "it holds NUL; ingot_metadata_get() gives all of it");
    *out = ingot_copy_text(value.as.string.data, value.as.string.length);
    return *out ? INGOT_OK : ingot_fail_memory(err);
}

ingot_status ingot_metadata_get_array(const ingot_metadata *metadata, const char *key, ingot_value_type type,
                                      ingot_value *out, ingot_error *err) {
    INGOT_REQUIRE(metadata && key && out && ingot_value_type_name(type), err);
    ingot_value value;
    INGOT_TRY(get_among(metadata, key, TYPE(ARRAY), "an array", &value, err));
    if (value.as.array.type != type) {
        return fail_in_key(key, err, INGOT_ERR_DTYPE_MISMATCH, "its items are %s, and %s is wanted",
                           ingot_value_type_name(value.as.array.type), ingot_value_type_name(type));
    }
    *out = value;
    return INGOT_OK;
}

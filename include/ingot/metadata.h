/* A model's metadata: keys in order, with typed values. GGUF has every type; the other containers have strings. */
#ifndef INGOT_METADATA_H
#define INGOT_METADATA_H

#include <ingot/error.h>

INGOT_BEGIN_DECLS

/* The numbers are GGUF's. */
typedef enum ingot_value_type {
    INGOT_VALUE_U8 = 0,
    INGOT_VALUE_I8 = 1,
    INGOT_VALUE_U16 = 2,
    INGOT_VALUE_I16 = 3,
    INGOT_VALUE_U32 = 4,
    INGOT_VALUE_I32 = 5,
    INGOT_VALUE_F32 = 6,
    INGOT_VALUE_BOOL = 7,
    INGOT_VALUE_STRING = 8,
    INGOT_VALUE_ARRAY = 9,
    INGOT_VALUE_U64 = 10,
    INGOT_VALUE_I64 = 11,
    INGOT_VALUE_F64 = 12
} ingot_value_type;

/* Strings and arrays point into the metadata that they came from, and last until that key is set or deleted. */
typedef struct ingot_value {
    ingot_value_type type;
    union {
        uint64_t u; /* U8 to U64 */
        int64_t i;  /* I8 to I64 */
        double f;   /* F32 and F64 */
        bool b;
        struct {
            const char *data; /* Not terminated. It may hold NUL, and bytes that are not UTF-8. */
            size_t length;
        } string;
        struct {
            ingot_value_type type;
            uint64_t count;
            const void *items; /* Numbers lie side by side, little-endian, at any alignment. */
        } array;
    } as;
} ingot_value;

/* The type's name: "u8", "f32", "bool", "str", "array" and so on. NULL for a number that is no type. */
INGOT_API const char *ingot_value_type_name(ingot_value_type type);

/* Takes the first item off an array value, so that arrays are decoded only as far as they are read. Returns false
 * when none is left. */
INGOT_API bool ingot_value_next(ingot_value *array, ingot_value *item);

/* The value as JSON, which the caller frees with ingot_free(). Non-finite numbers are the strings "nan", "inf" and
 * "-inf", and bytes that are not UTF-8 become U+FFFD. */
INGOT_API ingot_status ingot_value_to_json(const ingot_value *value, char **out, ingot_error *err);

typedef struct ingot_metadata ingot_metadata;

/* How many keys there are. */
INGOT_API size_t ingot_metadata_count(const ingot_metadata *metadata);

/* Returns the key at `index`, and unless `value` is NULL gives its value. NULL past the end. */
INGOT_API const char *ingot_metadata_at(const ingot_metadata *metadata, size_t index, ingot_value *value);

/* Returns whether the key is there, and unless `value` is NULL gives its value, of whatever type. */
INGOT_API bool ingot_metadata_get(const ingot_metadata *metadata, const char *key, ingot_value *value);

/* The key's value, if it is an integer of any width. Fails with INGOT_ERR_NOT_FOUND, INGOT_ERR_DTYPE_MISMATCH for
 * another type, or INGOT_ERR_OUT_OF_RANGE if it is negative. A failure leaves `*out` alone, so it may hold a default.
 */
INGOT_API ingot_status ingot_metadata_get_u64(const ingot_metadata *metadata, const char *key, uint64_t *out,
                                              ingot_error *err);

/* The key's value, if it is an integer of any width. Fails with INGOT_ERR_NOT_FOUND, INGOT_ERR_DTYPE_MISMATCH for
 * another type, or INGOT_ERR_OUT_OF_RANGE if it is above INT64_MAX. A failure leaves `*out` alone. */
INGOT_API ingot_status ingot_metadata_get_i64(const ingot_metadata *metadata, const char *key, int64_t *out,
                                              ingot_error *err);

/* The key's value, if it is a float or an integer, as the nearest double. Fails with INGOT_ERR_NOT_FOUND, or
 * INGOT_ERR_DTYPE_MISMATCH for another type. A failure leaves `*out` alone. */
INGOT_API ingot_status ingot_metadata_get_f64(const ingot_metadata *metadata, const char *key, double *out,
                                              ingot_error *err);

/* The key's value, if it is a boolean. Fails with INGOT_ERR_NOT_FOUND, or INGOT_ERR_DTYPE_MISMATCH for another type. A
 * failure leaves `*out` alone. */
INGOT_API ingot_status ingot_metadata_get_bool(const ingot_metadata *metadata, const char *key, bool *out,
                                               ingot_error *err);

/* A terminated copy of the key's value, if it is a string. Free it with ingot_free(). Fails with INGOT_ERR_NOT_FOUND,
 * INGOT_ERR_DTYPE_MISMATCH for another type, or INGOT_ERR_OUT_OF_RANGE if it holds NUL, and sets `*out` to NULL. */
INGOT_API ingot_status ingot_metadata_get_string(const ingot_metadata *metadata, const char *key, char **out,
                                                 ingot_error *err);

/* The key's value, if it is an array whose items are of exactly `type`, for ingot_value_next() to read. Fails with
 * INGOT_ERR_NOT_FOUND or INGOT_ERR_DTYPE_MISMATCH. A failure leaves `*out` alone. */
INGOT_API ingot_status ingot_metadata_get_array(const ingot_metadata *metadata, const char *key, ingot_value_type type,
                                                ingot_value *out, ingot_error *err);

/* Sets a key to a copy of `value`. A key that exists keeps its place. A number must fit its type
 * (INGOT_ERR_OUT_OF_RANGE). An array must come from the library, or hold numbers. */
INGOT_API ingot_status ingot_metadata_set(ingot_metadata *metadata, const char *key, const ingot_value *value,
                                          ingot_error *err);

/* Sets a key to a copy of the terminated `text`. A key that exists keeps its place. */
INGOT_API ingot_status ingot_metadata_set_string(ingot_metadata *metadata, const char *key, const char *text,
                                                 ingot_error *err);

/* Sets a key to an array of copies of `items`, every one of which must be of `type`. A key that exists keeps its
 * place. */
INGOT_API ingot_status ingot_metadata_set_array(ingot_metadata *metadata, const char *key, ingot_value_type type,
                                                const ingot_value *items, size_t count, ingot_error *err);

/* Removes a key, and returns whether it was there. */
INGOT_API bool ingot_metadata_delete(ingot_metadata *metadata, const char *key);

INGOT_END_DECLS

#endif

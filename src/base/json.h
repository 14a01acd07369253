/* Reading JSON. Text must be UTF-8, with no repeated key and no half of a surrogate pair; a byte-order mark is skipped.
 * Numbers keep their spelling, so that all 64 bits of an integer survive. */
#ifndef INGOT_BASE_JSON_H
#define INGOT_BASE_JSON_H

#include <ingot/error.h>

enum { INGOT_JSON_MAX_DEPTH = 128, INGOT_JSON_MAX_VALUES = 1 << 24, INGOT_JSON_MAX_BYTES = 1 << 28 };

typedef enum {
    INGOT_JSON_NULL,
    INGOT_JSON_FALSE,
    INGOT_JSON_TRUE,
    INGOT_JSON_NUMBER,
    INGOT_JSON_STRING,
    INGOT_JSON_ARRAY,
    INGOT_JSON_OBJECT
} ingot_json_kind;

/* Values lie in the order of the text. An array is followed by its items, an object by key, value, key, value... */
typedef struct {
    const char *text;   /* Of a string or number, with a NUL after it. A string may hold NUL too. */
    uint32_t length;    /* Bytes of text, items of an array, or members of an object. */
    unsigned span : 28; /* This value and all that it holds. */
    unsigned kind : 4;
} ingot_json;

typedef struct {
    ingot_json *root;
    char *texts;
} ingot_json_document;

/* Fails with INGOT_ERR_BAD_JSON or INGOT_ERR_NO_MEMORY, leaving `*out` empty. `text` need not outlive the call. */
ingot_status ingot_json_parse(const char *text, size_t length, ingot_json_document *out, ingot_error *err);

/* An object that is too large to be worth holding whole. */
typedef struct {
    size_t length; /* Of its text. */
    ingot_status (*read)(void *context, size_t offset, char *text, size_t length, ingot_error *err);
    /* Gets each member, whose value is `key + 1`. Both last until it returns. It is for this to refuse a repeated key.
     */
    ingot_status (*visit)(void *context, const ingot_json *key, ingot_error *err);
    void *context;
} ingot_json_stream;

/* Fails as the callbacks or ingot_json_parse() do, or with INGOT_ERR_BAD_JSON for anything but an object. */
ingot_status ingot_json_parse_stream(const ingot_json_stream *stream, ingot_error *err);

/* As ingot_json_parse(), but NaN, Infinity and -Infinity are taken for numbers. `text` has a NUL after it. */
ingot_status ingot_json_parse_as_python_writes(const char *text, size_t length, ingot_json_document *out,
                                               ingot_error *err);
void ingot_json_free(ingot_json_document *document);

/* Everything below takes NULL for a value, and treats it like a value of the wrong kind. */

static inline bool ingot_json_is(const ingot_json *value, ingot_json_kind kind) { return value && value->kind == kind; }

/* The member of an object, or NULL. It takes time in proportion to the members before it. */
const ingot_json *ingot_json_get(const ingot_json *object, const char *key);
/* The text of a string that holds no NUL, or NULL. */
const char *ingot_json_string(const ingot_json *value);
bool ingot_json_equals(const ingot_json *value, const char *text);

/* These return false if the value is not of that kind. Integers must be written as such, and fit. */
bool ingot_json_u64(const ingot_json *value, uint64_t *out);
bool ingot_json_i64(const ingot_json *value, int64_t *out);
bool ingot_json_double(const ingot_json *value, double *out);
bool ingot_json_bool(const ingot_json *value, bool *out);

static inline const ingot_json *ingot_json_first(const ingot_json *parent, ingot_json_kind kind) {
    return parent && parent->kind == kind && parent->length > 0 ? parent + 1 : NULL;
}

static inline const ingot_json *ingot_json_after(const ingot_json *parent, const ingot_json *child) {
    return child + child->span < parent + parent->span ? child + child->span : NULL;
}

#define INGOT_JSON_EACH_ITEM(item, array) \
    for (const ingot_json *item = ingot_json_first(array, INGOT_JSON_ARRAY); item; item = ingot_json_after(array, item))

/* `key` is a string, and its value is `key + 1`. */
#define INGOT_JSON_EACH_KEY(key, object)                                           \
    for (const ingot_json *key = ingot_json_first(object, INGOT_JSON_OBJECT); key; \
         key = ingot_json_after(object, key + 1))

#endif

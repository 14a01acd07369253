/* The JSON form of layouts and weight trees. Tables describe their structs, and one reader and one writer follow those.
 *
 * A record is an object whose fields are all required, and whose unknown fields are skipped. A variant is an object
 * with one key, or a bare string if it has no fields. Writing keeps the tables' order and has no spaces. */
#ifndef INGOT_LAYOUT_WIRE_H
#define INGOT_LAYOUT_WIRE_H

#include "base/arena.h"
#include "base/checked.h"
#include "base/error.h"

/* The C form of a JSON array. */
#define INGOT_LIST_OF(type) \
    struct {                \
        type *items;        \
        size_t count;       \
    }

typedef INGOT_LIST_OF(uint64_t) ingot_numbers;

typedef enum {
    INGOT_WIRE_UNSIGNED, /* uint64_t, up to `largest`. */
    INGOT_WIRE_SIGNED,   /* int64_t */
    INGOT_WIRE_BOOLEAN,  /* bool */
    INGOT_WIRE_TEXT,     /* const char * */
    INGOT_WIRE_DTYPE,    /* An unquantized ingot_dtype, by its name in lower case. */
    INGOT_WIRE_LIST,     /* INGOT_LIST_OF(item) */
    INGOT_WIRE_POINTER,  /* A pointer to an `item`. */
    INGOT_WIRE_OPTIONAL, /* The same, which is NULL where the JSON has null or no field. */
    INGOT_WIRE_RECORD,   /* A struct with `fields`. */
    INGOT_WIRE_VARIANT,  /* An enum, or a struct that starts with one, that picks one of `fields`. */
} ingot_wire_kind;

typedef struct ingot_wire_type ingot_wire_type;

typedef struct {
    const char *name; /* NULL after the last. */
    size_t offset;
    const ingot_wire_type *type; /* NULL for a variant's bare string. */
} ingot_wire_field;

struct ingot_wire_type {
    ingot_wire_kind kind;
    size_t size;
    uint64_t largest;
    const ingot_wire_type *item;
    const ingot_wire_field *fields;
};

/* Initializers. A field's key is the name of its member. */
#define INGOT_WIRE_FIELD(owner, member, type) \
    { #member, offsetof(owner, member), &type }
#define INGOT_WIRE_FIELDS(form, owner, ...)                                           \
    {                                                                                 \
        .kind = (form), .size = sizeof(owner), .fields = (const ingot_wire_field[]) { \
            __VA_ARGS__, { 0 }                                                        \
        }                                                                             \
    }
#define INGOT_WIRE_RECORD_OF(owner, ...) INGOT_WIRE_FIELDS(INGOT_WIRE_RECORD, owner, __VA_ARGS__)
#define INGOT_WIRE_VARIANT_OF(owner, ...) INGOT_WIRE_FIELDS(INGOT_WIRE_VARIANT, owner, __VA_ARGS__)

extern const ingot_wire_type ingot_wire_u64, ingot_wire_u32, ingot_wire_i64, ingot_wire_bool, ingot_wire_text,
    ingot_wire_dtype, ingot_wire_u64s, ingot_wire_u32s;

/* Fills the zeroed `*out`, with what it points to in `arena`, which the caller frees even after a failure. */
ingot_status ingot_wire_parse(const ingot_wire_type *type, const char *text, size_t length, ingot_arena *arena,
                              void *out, ingot_error *err);

/* The caller frees `*out`. */
ingot_status ingot_wire_print(const ingot_wire_type *type, const void *value, char **out, ingot_error *err);

#endif

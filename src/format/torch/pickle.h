/* Python's pickles, parsed as data. Nothing is imported or called: a call is only recorded, with its arguments. */
#ifndef INGOT_FORMAT_TORCH_PICKLE_H
#define INGOT_FORMAT_TORCH_PICKLE_H

#include <ingot/buffer.h>

#include "base/arena.h"
#include "base/error.h"

/* An opcode makes at most one value, so the first bounds the values, the stack and the memo. A tensor takes about 35.
 * Text is cut short at the second, which is too long for a name. */
enum { INGOT_PICKLE_MAX_OPCODES = 1 << 24, INGOT_PICKLE_LONGEST_TEXT = 1024 };

typedef enum {
    INGOT_PICKLED_NONE,
    INGOT_PICKLED_INTEGER, /* Or a bool. */
    INGOT_PICKLED_TEXT,    /* Or bytes. */
    INGOT_PICKLED_PLAIN,   /* A value that is not kept: a float, or a very large integer. */
    INGOT_PICKLED_GLOBAL,  /* Its text is "module.name". */
    INGOT_PICKLED_LIST,    /* Or a tuple or a set. */
    INGOT_PICKLED_DICT,    /* Its items are key, value, key, value... */
    INGOT_PICKLED_CALL,    /* It may be given items too, as a subclass of dict or list is. */
    INGOT_PICKLED_PERSISTENT
} ingot_pickled_kind;

typedef struct ingot_pickled_item {
    struct ingot_pickled *value;
    struct ingot_pickled_item *next;
} ingot_pickled_item;

/* Values may be shared, and may hold themselves. */
typedef struct ingot_pickled {
    uint8_t kind;
    bool has_pairs; /* Its items are those of a dict. */
    uint8_t mark;   /* Zero, and free for whoever walks the values. */
    uint32_t count; /* Of items, or of the text's bytes. */
    ingot_pickled_item *first, *last;
    union {
        int64_t integer;
        const char *text; /* With a NUL after it. */
        struct {
            struct ingot_pickled *callee;
            struct ingot_pickled *arguments; /* Or the id of a persistent value. */
            struct ingot_pickled *state;     /* NULL, or what BUILD gave it. */
        };
    };
} ingot_pickled;

typedef struct {
    ingot_pickled *root;
    ingot_pickled persistent; /* A list of every persistent value, wherever it lies. */
    size_t opcodes;
    ingot_arena memory;
} ingot_pickle;

/* Parses the pickle at `*offset`, and moves that past it. Freeing is needed whatever the result. */
ingot_status ingot_pickle_parse(const ingot_buffer *bytes, uint64_t *offset, ingot_pickle *out, ingot_error *err);
void ingot_pickle_free(ingot_pickle *pickle);

/* Everything below takes NULL for a value, and treats it like a value of the wrong kind. */

static inline bool ingot_pickled_is(const ingot_pickled *value, ingot_pickled_kind kind) {
    return value && value->kind == kind;
}

/* These give NULL if there is none. The first two take time in proportion to the items before it. */
ingot_pickled *ingot_pickled_at(const ingot_pickled *list, size_t index);
ingot_pickled *ingot_pickled_get(const ingot_pickled *dict, const char *key);

/* Whether it is of this kind, which is text or a global, with this text. */
bool ingot_pickled_says(const ingot_pickled *value, ingot_pickled_kind kind, const char *text);
/* False unless it is an integer from 0. */
bool ingot_pickled_count(const ingot_pickled *value, uint64_t *out);

#endif

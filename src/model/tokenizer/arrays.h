/* Building an array of metadata where it will stay, since a vocabulary is too large to hold twice. */
#ifndef INGOT_MODEL_TOKENIZER_ARRAYS_H
#define INGOT_MODEL_TOKENIZER_ARRAYS_H

#include "base/endian.h"
#include "format/value.h"

static inline void ingot_array_start(ingot_bytes *out, ingot_value_type type, uint64_t count) {
    ingot_bytes_number(out, type, sizeof(uint32_t));
    ingot_bytes_number(out, count, sizeof(uint64_t));
}

/* For an array whose length was not known at its start. */
static inline void ingot_array_set_count(ingot_bytes *out, uint64_t count) {
    if (!out->failed) ingot_store_u64(out->data + sizeof(uint32_t), count);
}

/* A string is whatever is appended between these two. The first returns what the second needs. */
static inline size_t ingot_array_start_string(ingot_bytes *out) {
    ingot_bytes_number(out, 0, sizeof(uint64_t));
    return out->size;
}

static inline void ingot_array_end_string(ingot_bytes *out, size_t start) {
    if (!out->failed) ingot_store_u64(out->data + start - sizeof(uint64_t), out->size - start);
}

/* Appends `text`, with `to` in place of each `from`. */
static inline void ingot_append_replacing(ingot_bytes *out, const char *text, size_t length, const char *from,
                                          const char *to) {
    for (const char *end = text + length; text < end;) {
        const char *found = memmem(text, (size_t)(end - text), from, strlen(from));
        ingot_bytes_append(out, text, (size_t)((found ? found : end) - text));
        if (found) ingot_bytes_text(out, to);
        text = found ? found + strlen(from) : end;
    }
}

#endif

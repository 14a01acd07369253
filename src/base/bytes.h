/* A growing run of bytes. Once memory runs out, appending does nothing and `failed` is set, so that a writer checks
 * once, at its end. Start from zero. */
#ifndef INGOT_BASE_BYTES_H
#define INGOT_BASE_BYTES_H

#include "base/error.h"

typedef struct {
    uint8_t *data; /* Followed by a NUL, unless it is NULL. */
    size_t size, capacity;
    bool failed;
} ingot_bytes;

/* Adds `size` bytes for the caller to fill, and returns them, or NULL. */
uint8_t *ingot_bytes_extend(ingot_bytes *bytes, size_t size);

void ingot_bytes_append(ingot_bytes *bytes, const void *data, size_t size);
void ingot_bytes_text(ingot_bytes *bytes, const char *text);
INGOT_PRINTF(2) void ingot_bytes_printf(ingot_bytes *bytes, const char *format, ...);
/* Appends `text`, with `to` in place of each `from`. */
void ingot_bytes_replacing(ingot_bytes *bytes, const char *text, size_t length, const char *from, const char *to);
/* The low `size` bytes of `value`, little-endian. */
void ingot_bytes_number(ingot_bytes *bytes, uint64_t value, size_t size);
void ingot_bytes_pad(ingot_bytes *bytes, size_t alignment, uint8_t fill);

ingot_status ingot_bytes_check(const ingot_bytes *bytes, ingot_error *err);
/* Hands the bytes over as text that the caller frees. `bytes` is left empty, whatever the result. */
ingot_status ingot_bytes_take_text(ingot_bytes *bytes, char **out, ingot_error *err);
void ingot_bytes_free(ingot_bytes *bytes);

#endif

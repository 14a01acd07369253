#include "base/bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"

uint8_t *ingot_bytes_extend(ingot_bytes *bytes, size_t size) {
    if (bytes->failed) return NULL;
    uint8_t *data = size < PTRDIFF_MAX ? ingot_grow(bytes->data, &bytes->capacity, bytes->size + size + 1, 1) : NULL;
    if (!data) {
        bytes->failed = true;
        return NULL;
    }
    bytes->data = data;
    bytes->size += size;
    data[bytes->size] = 0;
    return data + bytes->size - size;
}

void ingot_bytes_append(ingot_bytes *bytes, const void *data, size_t size) {
    uint8_t *room = ingot_bytes_extend(bytes, size);
    if (room && size > 0) memcpy(room, data, size);
}

void ingot_bytes_text(ingot_bytes *bytes, const char *text) { ingot_bytes_append(bytes, text, strlen(text)); }

void ingot_bytes_printf(ingot_bytes *bytes, const char *format, ...) {
    char short_text[256];
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    const int length = vsnprintf(short_text, sizeof short_text, format, arguments);
    if (length < 0) {
        bytes->failed = true;
    } else if ((size_t)length < sizeof short_text) {
        ingot_bytes_append(bytes, short_text, (size_t)length);
    } else {
        char *room = (char *)ingot_bytes_extend(bytes, (size_t)length);
        if (room) vsnprintf(room, (size_t)length + 1, format, again);
    }
    va_end(again);
    va_end(arguments);
}

void ingot_bytes_replacing(ingot_bytes *bytes, const char *text, size_t length, const char *from, const char *to) {
    for (const char *end = text + length; text < end;) {
        const char *found = ingot_find_text(text, (size_t)(end - text), from, strlen(from));
        ingot_bytes_append(bytes, text, (size_t)((found ? found : end) - text));
        if (found) ingot_bytes_text(bytes, to);
        text = found ? found + strlen(from) : end;
    }
}

void ingot_bytes_number(ingot_bytes *bytes, uint64_t value, size_t size) { ingot_bytes_append(bytes, &value, size); }

void ingot_bytes_pad(ingot_bytes *bytes, size_t alignment, uint8_t fill) {
    const size_t size = ingot_round_up(bytes->size, alignment) - bytes->size;
    uint8_t *room = ingot_bytes_extend(bytes, size);
    if (room) memset(room, fill, size);
}

ingot_status ingot_bytes_check(const ingot_bytes *bytes, ingot_error *err) {
    return bytes->failed ? ingot_fail_memory(err) : INGOT_OK;
}

ingot_status ingot_bytes_take_text(ingot_bytes *bytes, char **out, ingot_error *err) {
    *out = NULL;
    if (!ingot_bytes_extend(bytes, 0)) {
        ingot_bytes_free(bytes);
        return ingot_fail_memory(err);
    }
    *out = (char *)bytes->data;
    *bytes = (ingot_bytes){0};
    return INGOT_OK;
}

void ingot_bytes_free(ingot_bytes *bytes) {
    free(bytes->data);
    *bytes = (ingot_bytes){0};
}

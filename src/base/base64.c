#include "base/base64.h"

#include <nettle/base64.h>

bool ingot_base64_decode(const char *text, size_t length, ingot_bytes *out) {
    const size_t start = out->size;
    size_t size = BASE64_DECODE_LENGTH(length);
    uint8_t *decoded = ingot_bytes_extend(out, size);
    if (!decoded) return false;
    struct base64_decode_ctx state;
    base64_decode_init(&state);
    const bool is_sound = base64_decode_update(&state, &size, decoded, length, text) && base64_decode_final(&state);
    out->size = start + (is_sound ? size : 0);
    out->data[out->size] = '\0';
    return is_sound;
}

void ingot_base64_encode(const void *data, size_t size, ingot_bytes *out) {
    char *text = (char *)ingot_bytes_extend(out, BASE64_ENCODE_RAW_LENGTH(size));
    if (text) base64_encode_raw(text, size, data);
}

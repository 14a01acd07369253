#include "base/base64.h"

#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

bool ingot_base64_decode(const char *text, size_t length, ingot_bytes *out) {
    const size_t start = out->size;
    uint8_t *decoded = ingot_bytes_extend(out, length);
    if (!decoded) return false;
    size_t size = 0, pads = 0;
    unsigned held = 0, bits = 0; /* What makes no whole byte yet. */
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < length; i++) {
        const char *digit = pads == 0 ? memchr(digits, text[i], sizeof digits - 1) : NULL;
        if (!digit) {
            pads += text[i] == '=';
            is_sound = text[i] && strchr("= \t\n\v\f\r", text[i]);
            continue;
        }
        held = held << 6 | (unsigned)(digit - digits);
        if ((bits += 6) < 8) continue;
        decoded[size++] = (uint8_t)(held >> (bits -= 8));
        held &= (1U << bits) - 1;
    }
    is_sound = is_sound && held == 0 && pads <= 2 && bits == 2 * pads;
    out->size = start + (is_sound ? size : 0);
    out->data[out->size] = '\0';
    return is_sound;
}

void ingot_base64_encode(const void *data, size_t size, ingot_bytes *out) {
    uint8_t *text = ingot_bytes_extend(out, (size + 2) / 3 * 4);
    for (size_t at = 0; text && at < size; at += 3) {
        uint32_t group = 0;
        for (size_t k = at; k < at + 3; k++) group = group << 8 | (k < size ? ((const uint8_t *)data)[k] : 0U);
        for (size_t k = 0; k < 4; k++) *text++ = (uint8_t)(at + k <= size ? digits[group >> (18 - 6 * k) & 63] : '=');
    }
}

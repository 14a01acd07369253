#include "convert/tools/page/html.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

/* The bytes of the well-formed character at `text`. */
static size_t decode(const uint8_t *text, uint32_t *code) {
    const size_t length = text[0] < 0x80 ? 1 : text[0] < 0xE0 ? 2 : text[0] < 0xF0 ? 3 : 4;
    *code = length == 1 ? text[0] : text[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) *code = *code << 6 | (text[i] & 0x3FU);
    return length;
}

static bool is_invisible(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

static void write_characters(ingot_bytes *out, const char *text, size_t length) {
    for (size_t at = 0, bytes; at < length; at += bytes) {
        uint32_t code;
        bytes = decode((const uint8_t *)text + at, &code);
        if (code == '\n') {
            ingot_bytes_text(out, "\\n");
        } else if (is_invisible(code)) {
            ingot_bytes_printf(out, "\\u%04x", code);
        } else if (bytes == 1 && strchr("&<>\"'", (int)code)) {
            ingot_bytes_printf(out, "&#%u;", code);
        } else {
            ingot_bytes_append(out, text + at, bytes);
        }
    }
}

void ingot_html_text(ingot_bytes *out, const char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        const size_t sound = ingot_utf8_prefix(text + at, length - at);
        write_characters(out, text + at, sound);
        at += sound;
        if (at == length) break;
        ingot_bytes_text(out, "&#xFFFD;");
        at += ingot_utf8_damage_length(text + at, length - at);
    }
}

void ingot_html_string(ingot_bytes *out, const char *text) { ingot_html_text(out, text, strlen(text)); }

void ingot_html_number(ingot_bytes *out, double number) {
    if (isinf(number)) {
        ingot_bytes_text(out, "&infin;");
    } else {
        ingot_bytes_printf(out, "%.3g", number);
    }
}

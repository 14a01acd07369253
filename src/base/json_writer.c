#include "base/json_writer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/number_text.h"
#include "base/text.h"

static void write_escape(ingot_bytes *out, unsigned code) {
    static const char plain[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    const char *known = code != 0 ? strchr(plain, (int)code) : NULL;
    if (known) {
        ingot_bytes_printf(out, "\\%c", letters[known - plain]);
    } else {
        ingot_bytes_printf(out, "\\u%04x", code);
    }
}

static void write_valid_text(ingot_bytes *out, const uint8_t *text, size_t length) {
    size_t written = 0;
    for (size_t i = 0; i < length; i++) {
        const bool latin_control = text[i] == 0xC2 && text[i + 1] < 0xA0;
        if (!latin_control && text[i] >= 0x20 && text[i] != 0x7F && text[i] != '"' && text[i] != '\\') continue;
        ingot_bytes_append(out, text + written, i - written);
        i += latin_control;
        write_escape(out, text[i]);
        written = i + 1;
    }
    ingot_bytes_append(out, text + written, length - written);
}

void ingot_json_write_text(ingot_bytes *out, const char *text, size_t length) {
    ingot_bytes_text(out, "\"");
    for (size_t at = 0; at < length;) {
        const size_t valid = ingot_utf8_prefix(text + at, length - at);
        write_valid_text(out, (const uint8_t *)text + at, valid);
        at += valid;
        if (at == length) break;
        ingot_bytes_text(out, "\xEF\xBF\xBD");
        at += ingot_utf8_damage_length(text + at, length - at);
    }
    ingot_bytes_text(out, "\"");
}

void ingot_json_write_string(ingot_bytes *out, const char *text) { ingot_json_write_text(out, text, strlen(text)); }

void ingot_json_write_float(ingot_bytes *out, double value, bool single) {
    char text[INGOT_NUMBER_TEXT_SIZE];
    ingot_format_float(value, single, text);
    ingot_bytes_printf(out, isfinite(value) ? "%s" : "\"%s\"", text);
}

void ingot_json_write_u64s(ingot_bytes *out, const uint64_t *numbers, size_t count) {
    ingot_bytes_text(out, "[");
    for (size_t i = 0; i < count; i++) ingot_bytes_printf(out, "%s%" PRIu64, i > 0 ? "," : "", numbers[i]);
    ingot_bytes_text(out, "]");
}

static void write_container(ingot_bytes *out, const ingot_json *container) {
    const bool is_object = container->kind == INGOT_JSON_OBJECT;
    ingot_bytes_text(out, is_object ? "{" : "[");
    size_t position = 0;
    for (const ingot_json *child = container + 1; child < container + container->span; child += child->span) {
        if (position > 0) ingot_bytes_text(out, is_object && position % 2 ? ":" : ",");
        ingot_json_write_value(out, child);
        position++;
    }
    ingot_bytes_text(out, is_object ? "}" : "]");
}

void ingot_json_write_value(ingot_bytes *out, const ingot_json *value) {
    switch ((ingot_json_kind)value->kind) {
    case INGOT_JSON_NULL: ingot_bytes_text(out, "null"); break;
    case INGOT_JSON_FALSE: ingot_bytes_text(out, "false"); break;
    case INGOT_JSON_TRUE: ingot_bytes_text(out, "true"); break;
    case INGOT_JSON_NUMBER: ingot_bytes_text(out, value->text); break;
    case INGOT_JSON_STRING: ingot_json_write_text(out, value->text, value->length); break;
    case INGOT_JSON_ARRAY:
    case INGOT_JSON_OBJECT: write_container(out, value); break;
    }
}

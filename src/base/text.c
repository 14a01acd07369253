#include "base/text.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/endian.h"

char *ingot_format_text(const char *format, ...) {
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    const int length = vsnprintf(NULL, 0, format, arguments);
    char *text = length < 0 ? NULL : malloc((size_t)length + 1);
    if (text) vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    va_end(arguments);
    return text;
}

void ingot_append_text(char *text, size_t capacity, const char *format, ...) {
    const size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, capacity - used, format, arguments);
    va_end(arguments);
}

/* A sum that rolls along the text rules out most places, so that a long text to find costs no more than a short one. */
const char *ingot_find_text(const char *text, size_t length, const char *wanted, size_t wanted_length) {
    const uint64_t factor = 0x9E3779B97F4A7C15U;
    if (wanted_length > length) return NULL;
    if (wanted_length == 0) return text;
    uint64_t sum = 0, target = 0, power = 1;
    for (size_t i = 0; i < wanted_length; i++, power *= factor) {
        sum = sum * factor + (uint8_t)text[i];
        target = target * factor + (uint8_t)wanted[i];
    }
    for (size_t at = 0;; at++) {
        if (sum == target && memcmp(text + at, wanted, wanted_length) == 0) return text + at;
        if (at + wanted_length == length) return NULL;
        sum = sum * factor + (uint8_t)text[at + wanted_length] - power * (uint8_t)text[at];
    }
}

static int lower(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

bool ingot_same_ignoring_case(const char *a, const char *b, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (lower(a[i]) != lower(b[i])) return false;
    }
    return true;
}

bool ingot_equals_any_case(const char *a, const char *b) { return ingot_starts_with_any_case(a, b) && !a[strlen(b)]; }

bool ingot_starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

bool ingot_opens_with(const char *text, size_t length, const char *prefix) {
    return length >= strlen(prefix) && ingot_same_ignoring_case(text, prefix, strlen(prefix));
}

bool ingot_starts_with_any_case(const char *text, const char *prefix) {
    return ingot_opens_with(text, strnlen(text, strlen(prefix)), prefix);
}

bool ingot_ends_with(const char *text, const char *suffix) {
    const size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

/* The length of the character at `bytes`, or 0 if it is cut short, overlong, a surrogate or past U+10FFFF. */
static size_t character_length(const uint8_t *bytes, size_t available) {
    static const uint32_t least_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80) return 1;
    const size_t length = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4 || length > available) return 0;
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    return code >= least_of_length[length] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
}

size_t ingot_utf8_prefix(const char *text, size_t length) {
    size_t at = 0;
    while (at < length) {
        const bool ascii_run = length - at >= 8 && !(ingot_load_u64(text + at) & 0x8080808080808080U);
        const size_t step = ascii_run ? 8 : character_length((const uint8_t *)text + at, length - at);
        if (step == 0) break;
        at += step;
    }
    return at;
}

size_t ingot_utf8_damage_length(const char *text, size_t length) {
    size_t kept = 1;
    for (; kept < 3 && kept < length; kept++) {
        uint8_t completed[4] = {0x80, 0x80, 0x80, 0x80};
        memcpy(completed, text, kept + 1);
        if (character_length(completed, sizeof completed) <= kept + 1) break;
    }
    return kept;
}

size_t ingot_byte_order_mark_length(const char *text, size_t length) {
    return length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

#include "format/part_name.h"

#include <stdio.h>
#include <string.h>

#include "base/number_text.h"
#include "base/path.h"

enum { DIGITS = 5, SUFFIX_LENGTH = sizeof "-00001-of-00003" - 1 };

static size_t length_before_extension(const char *path) {
    const char *dot = strrchr(ingot_path_name(path), '.');
    return dot ? (size_t)(dot - path) : strlen(path);
}

char *ingot_part_path(const char *whole, size_t number, size_t count) {
    const size_t stem = length_before_extension(whole);
    char *path;
    return asprintf(&path, "%.*s-%05zu-of-%05zu%s", (int)stem, whole, number, count, whole + stem) < 0 ? NULL : path;
}

bool ingot_part_numbers(const char *path, size_t *number, size_t *count) {
    const size_t end = length_before_extension(path);
    if (end < SUFFIX_LENGTH) return false;
    const char *suffix = path + end - SUFFIX_LENGTH;
    return suffix[0] == '-' && ingot_parse_u64(suffix + 1, DIGITS, number) &&
           memcmp(suffix + 1 + DIGITS, "-of-", 4) == 0 && ingot_parse_u64(path + end - DIGITS, DIGITS, count);
}

char *ingot_part_whole(const char *path) {
    const size_t end = length_before_extension(path);
    char *whole;
    return asprintf(&whole, "%.*s%s", (int)(end - SUFFIX_LENGTH), path, path + end) < 0 ? NULL : whole;
}

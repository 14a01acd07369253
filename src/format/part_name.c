#include "format/part_name.h"

#include <stdio.h>
#include <string.h>

#include "base/number_text.h"
#include "base/path.h"
#include "base/text.h"

#define OF "-of-"

/* Where the two numbers lie in a path. */
typedef struct {
    const char *number, *of, *count, *end;
} numbering;

static bool find_numbering(const char *path, numbering *out) {
    const char *name = ingot_path_name(path);
    *out = (numbering){path, path, path, path};
    for (const char *of = strstr(name, OF); of; of = strstr(of + 1, OF)) {
        numbering n = {of, of, of + strlen(OF), NULL};
        while (n.number > name && n.number[-1] >= '0' && n.number[-1] <= '9') n.number--;
        n.end = n.count + strspn(n.count, "0123456789");
        if (n.number > name && strchr("-_.", n.number[-1]) && (*n.end == '.' || !*n.end)) *out = n;
    }
    return out->number > path;
}

char *ingot_part_path(const char *whole, size_t number, size_t count) {
    const char *dot = strrchr(ingot_path_name(whole), '.');
    const size_t stem = dot ? (size_t)(dot - whole) : strlen(whole);
    return ingot_format_text("%.*s-%05zu" OF "%05zu%s", (int)stem, whole, number, count, whole + stem);
}

bool ingot_part_numbers(const char *path, size_t *number, size_t *count) {
    numbering n;
    uint64_t first, second;
    if (!find_numbering(path, &n) || !ingot_parse_u64(n.number, (size_t)(n.of - n.number), &first) ||
        !ingot_parse_u64(n.count, (size_t)(n.end - n.count), &second))
        return false;
    *number = first;
    *count = second;
    return true;
}

char *ingot_part_whole(const char *path) {
    numbering n;
    find_numbering(path, &n);
    return ingot_format_text("%.*s%s", (int)(n.number - 1 - path), path, n.end);
}

bool ingot_part_is_padded(const char *path) {
    numbering n;
    return find_numbering(path, &n) && (*n.number == '0' || *n.count == '0');
}

char *ingot_part_sibling(const char *path, size_t number, bool is_padded) {
    numbering n;
    find_numbering(path, &n);
    const int width = is_padded ? (int)(n.of - n.number) : 1;
    return ingot_format_text("%.*s%0*zu%s", (int)(n.number - path), path, width, number, n.of);
}

#include "base/words.h"

#include <string.h>

bool ingot_is_among(const char *text, size_t length, const char *words) {
    while (text && *words) {
        const size_t size = strcspn(words, " "), stem = size - (words[size - 1] == '*');
        if ((stem < size ? length >= stem : length == size) && memcmp(text, words, stem) == 0) return true;
        words += size + (words[size] == ' ');
    }
    return false;
}

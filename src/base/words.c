#include "base/words.h"

/* Each "*" but the last multiplies the cost by the text's length. The lists are ours, and no word has more than two. */
static bool matches(const char *word, size_t size, const char *text, size_t length) {
    const char *star = memchr(word, '*', size);
    const size_t head = star ? (size_t)(star - word) : size;
    if ((star ? length < head : length != head) || memcmp(word, text, head) != 0) return false;
    if (!star) return true;
    const size_t rest = size - head - 1;
    if (!memchr(star + 1, '*', rest)) return length - head >= rest && memcmp(star + 1, text + length - rest, rest) == 0;
    for (size_t at = head; at <= length; at++) {
        if (matches(star + 1, rest, text + at, length - at)) return true;
    }
    return false;
}

bool ingot_is_among(const char *text, size_t length, const char *words) {
    for (size_t size; text && words && *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (matches(words, size, text, length)) return true;
    }
    return false;
}

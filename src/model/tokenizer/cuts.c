/* Merges for a vocabulary that only ranks its tokens: every way to make each, the best token's first. */
#include <stdlib.h>

#include "base/memory.h"
#include "model/tokenizer/vocabulary.h"

static size_t find_normal(const ingot_vocabulary *v, const char *text, size_t length) {
    const size_t id = ingot_vocabulary_find(v, text, length);
    return id != INGOT_NO_INDEX && v->tokens[id].type == INGOT_TOKEN_NORMAL ? id : INGOT_NO_INDEX;
}

/* Finds the first cut after byte `*at`. */
static bool next_cut(const ingot_vocabulary *v, size_t id, size_t *at, ingot_cut *out) {
    const ingot_token *token = &v->tokens[id];
    if (!token->text || token->type != INGOT_TOKEN_NORMAL || token->length > INGOT_LONGEST_CUT_TOKEN) return false;
    while (++*at < token->length) {
        if ((token->text[*at] & 0xC0) == 0x80) continue; /* Inside a character. */
        const size_t left = find_normal(v, token->text, *at);
        const size_t right = left == INGOT_NO_INDEX ? left : find_normal(v, token->text + *at, token->length - *at);
        if (right == INGOT_NO_INDEX) continue;
        *out = (ingot_cut){(uint32_t)id, (uint32_t)left, (uint32_t)right, token->score};
        return true;
    }
    return false;
}

bool ingot_vocabulary_can_cut(const ingot_vocabulary *v, size_t id) {
    size_t at = 0;
    ingot_cut cut;
    return next_cut(v, id, &at, &cut);
}

static int compare_cuts(const void *first, const void *second) {
    const ingot_cut *a = first, *b = second;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    if (a->whole != b->whole) return a->whole < b->whole ? -1 : 1;
    return (a->left > b->left) - (a->left < b->left);
}

ingot_status ingot_vocabulary_cuts(const ingot_vocabulary *v, ingot_cut **out, size_t *count, ingot_error *err) {
    *out = NULL;
    *count = 0;
    for (size_t id = 0, capacity = 0; id < v->end; id++) {
        ingot_cut cut;
        for (size_t at = 0; next_cut(v, id, &at, &cut);) {
            ingot_cut *grown = ingot_grow(*out, &capacity, *count + 1, sizeof cut);
            if (!grown) return ingot_fail_memory(err);
            *out = grown;
            grown[(*count)++] = cut;
        }
    }
    if (*out) qsort(*out, *count, sizeof **out, compare_cuts);
    return INGOT_OK;
}

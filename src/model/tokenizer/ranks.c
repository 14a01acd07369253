/* Byte-level BPE that ranks its tokens and lists no merges: tiktoken's files, and Mistral's tekken.json. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/checked.h"
#include "base/number_text.h"
#include "base/text.h"
#include "model/tokenizer/parts.h"

#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="

/* A byte that prints as Latin-1 stands for itself, and the others take the characters from U+0100 in turn. */
static unsigned character_of_byte(unsigned byte) {
    return byte <= ' ' ? 256 + byte : byte >= 127 && byte <= 160 ? 162 + byte : byte == 173 ? 323 : byte;
}

static ingot_status put_ranked(ingot_vocabulary *v, uint64_t id, const char *base64, size_t length,
                               ingot_bytes *scratch, ingot_error *err) {
    char text[INGOT_LONGEST_CUT_TOKEN];
    scratch->size = 0;
    const bool is_sound = ingot_base64_decode(base64, length, scratch);
    INGOT_TRY(ingot_bytes_check(scratch, err));
    if (!is_sound || scratch->size == 0)
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "token %zu is not in base64", (size_t)id);
    if (scratch->size > sizeof text / 2)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "token %zu is past the limit of %zu bytes", (size_t)id,
                          sizeof text / 2);
    uint32_t size = 0;
    for (size_t i = 0; i < scratch->size; i++) {
        const unsigned character = character_of_byte(scratch->data[i]);
        if (character >= 0x80) text[size++] = (char)(0xC0 | character >> 6);
        text[size++] = (char)(character >= 0x80 ? 0x80 | (character & 0x3F) : character);
    }
    return ingot_vocabulary_put_copy(v, id, (ingot_token){text, size, .type = INGOT_TOKEN_NORMAL}, err);
}

static ingot_status write_merges(ingot_tokenizer *t, ingot_error *err) {
    INGOT_TRY(ingot_vocabulary_index(&t->vocabulary, err));
    ingot_cut *cuts;
    size_t count;
    ingot_status status = ingot_vocabulary_cuts(&t->vocabulary, &cuts, &count, err);
    ingot_bytes out = {0};
    ingot_array_start(&out, INGOT_VALUE_STRING, count);
    for (size_t i = 0; i < count; i++) {
        const ingot_token *left = &t->vocabulary.tokens[cuts[i].left], *right = &t->vocabulary.tokens[cuts[i].right];
        const size_t start = ingot_array_start_string(&out);
        ingot_bytes_append(&out, left->text, left->length);
        ingot_bytes_text(&out, " ");
        ingot_bytes_append(&out, right->text, right->length);
        ingot_array_end_string(&out, start);
    }
    free(cuts);
    if (status == INGOT_OK)
        status = ingot_metadata_adopt(t->metadata, INGOT_TOKENIZER_KEY("merges"), INGOT_VALUE_ARRAY, &out, err);
    ingot_bytes_free(&out);
    return status;
}

/* ---- tiktoken: on each line a token and its rank */

bool ingot_is_ranks_text(const char *text) {
    text += ingot_byte_order_mark_length(text, strnlen(text, 3));
    const size_t length = strspn(text, BASE64_DIGITS);
    return length > 0 && text[length] == ' ' && text[length + 1] >= '0' && text[length + 1] <= '9';
}

static ingot_status read_lines(ingot_vocabulary *v, const char *at, const char *end, ingot_bytes *scratch,
                               ingot_error *err) {
    for (size_t count = 1; (at += strspn(at, " \t\r\n")) < end; count++) {
        const size_t length = strspn(at, BASE64_DIGITS);
        const char *digits = at + length + strspn(at + length, " \t");
        const size_t digit_count = strcspn(digits, " \t\r\n");
        uint64_t rank;
        if (!ingot_parse_u64(digits, digit_count, &rank))
            return ingot_fail(err, INGOT_ERR_BAD_FILE, "entry %zu is not a token in base64 and its rank", count);
        INGOT_TRY(put_ranked(v, rank, at, length, scratch, err));
        at = digits + digit_count;
    }
    return INGOT_OK;
}

ingot_status ingot_read_ranks_text(ingot_tokenizer *t, size_t size, ingot_error *err) {
    ingot_bytes scratch = {0};
    const char *start = t->text + ingot_byte_order_mark_length(t->text, size);
    ingot_status status = read_lines(&t->vocabulary, start, t->text + size, &scratch, err);
    ingot_bytes_free(&scratch);
    if (status == INGOT_OK) status = ingot_tokenizer_choose_pre(t, NULL, err);
    if (status == INGOT_OK) status = write_merges(t, err);
    return ingot_in_source(t->folder, t->file, status, err);
}

ingot_status ingot_read_tiktoken(ingot_tokenizer *t, ingot_error *err) {
    size_t size;
    INGOT_TRY(ingot_load_text(t->folder, t->file, INGOT_JSON_MAX_BYTES, &t->text, &size, err));
    return ingot_read_ranks_text(t, size, err);
}

/* ---- tekken.json: the special tokens, then the ranked ones */

/* Those of the first files, which list none. */
static const char *const first_specials[] = {"<unk>",
                                             "<s>",
                                             "</s>",
                                             "[INST]",
                                             "[/INST]",
                                             "[AVAILABLE_TOOLS]",
                                             "[/AVAILABLE_TOOLS]",
                                             "[TOOL_RESULTS]",
                                             "[/TOOL_RESULTS]",
                                             "[TOOL_CALLS]",
                                             "[IMG]",
                                             "<pad>",
                                             "[IMG_BREAK]",
                                             "[IMG_END]",
                                             "[PREFIX]",
                                             "[MIDDLE]",
                                             "[SUFFIX]",
                                             "[SYSTEM_PROMPT]",
                                             "[/SYSTEM_PROMPT]",
                                             "[TOOL_CONTENT]"};

static ingot_status put_special(ingot_vocabulary *v, uint64_t id, const char *text, ingot_error *err) {
    const ingot_token token = {text, (uint32_t)strlen(text), .type = INGOT_TOKEN_CONTROL, .is_added = true};
    return ingot_vocabulary_put_copy(v, id, token, err);
}

static ingot_status read_specials(ingot_vocabulary *v, const ingot_json *list, uint64_t count, ingot_error *err) {
    INGOT_JSON_EACH_ITEM (item, list) {
        const char *text = ingot_json_string(ingot_json_get(item, "token_str"));
        uint64_t rank;
        if (!text || !ingot_json_u64(ingot_json_get(item, "rank"), &rank) || rank >= count)
            return ingot_fail(err, INGOT_ERR_BAD_FILE, "the special token %s lacks a text or a sound rank",
                              ingot_excerpt_of(item).text);
        INGOT_TRY(put_special(v, rank, text, err));
    }
    for (size_t id = 0; id < count; id++) {
        if (id < v->count && v->tokens[id].text) continue;
        char filler[48];
        snprintf(filler, sizeof filler, "<SPECIAL_%zu>", id);
        INGOT_TRY(put_special(v, id, !list && id < INGOT_COUNT_OF(first_specials) ? first_specials[id] : filler, err));
    }
    return INGOT_OK;
}

static ingot_status read_tekken(ingot_tokenizer *t, const ingot_json *root, ingot_bytes *scratch, ingot_error *err) {
    const ingot_json *config = ingot_json_get(root, "config"), *ranked = ingot_json_get(root, "vocab");
    if (!ingot_json_first(ranked, INGOT_JSON_ARRAY)) return ingot_fail(err, INGOT_ERR_BAD_FILE, "it has no vocabulary");
    uint64_t id = 0, end = UINT64_MAX;
    INGOT_TRY(ingot_setting_count(config, "default_num_special_tokens", &id, err));
    INGOT_TRY(ingot_optional_count(config, "default_vocab_size", &end, err));
    INGOT_TRY(read_specials(&t->vocabulary, ingot_setting(root, "special_tokens"), id, err));
    INGOT_JSON_EACH_ITEM (item, ranked) {
        if (id >= end) break;
        const char *base64 = ingot_json_string(ingot_json_get(item, "token_bytes"));
        INGOT_TRY(put_ranked(&t->vocabulary, id++, base64 ? base64 : "", base64 ? strlen(base64) : 0, scratch, err));
    }
    INGOT_TRY(ingot_tokenizer_choose_pre(t, ingot_setting(config, "pattern"), err));
    return write_merges(t, err);
}

ingot_status ingot_read_tekken(ingot_tokenizer *t, ingot_error *err) {
    static const ingot_tokenizer_class tekken = {.specials = {"<s>", "</s>", "<unk>", "<pad>"}};
    t->hf_class = &tekken;
    t->adds_bos = true;
    const ingot_json *root;
    INGOT_TRY(ingot_tokenizer_load(t, t->file, &root, err));
    ingot_bytes scratch = {0};
    const ingot_status status = read_tekken(t, root, &scratch, err);
    ingot_bytes_free(&scratch);
    return ingot_in_source(t->folder, t->file, status, err);
}

/* Byte-pair encoding, as tokenizer.json or the older vocab.json and merges.txt give it. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "model/tokenizer/arrays.h"
#include "model/tokenizer/parts.h"

#define OLD_VOCABULARY_FILE "vocab.json"
#define OLD_MERGES_FILE "merges.txt"
#define BYTE_LEVEL_SPACE "\xC4\xA0" /* U+0120 */

typedef struct {
    const char *texts[2];
    size_t lengths[2];
} merge;

/* Where the merges go, in their order. */
typedef struct {
    ingot_tokenizer *t;
    uint64_t count;
    ingot_bytes bytes;      /* llama.cpp's array or, when scoring, the latest merge's result. */
    ingot_name_index index; /* When scoring: the ids of the tokens. */
} merger;

/* Below the score of any merge. */
static const float unmerged_score = -1e9F;

static void list_merge(merger *m, const merge *pair) {
    const size_t start = ingot_array_start_string(&m->bytes);
    ingot_append_replacing(&m->bytes, pair->texts[0], pair->lengths[0], " ", BYTE_LEVEL_SPACE);
    ingot_bytes_text(&m->bytes, " ");
    ingot_append_replacing(&m->bytes, pair->texts[1], pair->lengths[1], " ", BYTE_LEVEL_SPACE);
    ingot_array_end_string(&m->bytes, start);
}

/* llama.cpp runs this kind as SentencePiece, by scores. Ranking each token by its first merge gives the same cuts. */
static void score_merge(merger *m, const merge *pair) {
    m->bytes.size = 0;
    for (size_t half = 0; half < 2; half++) ingot_bytes_append(&m->bytes, pair->texts[half], pair->lengths[half]);
    if (m->bytes.failed) return;
    const size_t id = ingot_name_index_find(&m->index, (const char *)m->bytes.data, m->bytes.size);
    if (id != INGOT_NO_INDEX && m->t->tokens[id].score == unmerged_score) m->t->tokens[id].score = -(float)m->count;
}

static ingot_status take_merge(merger *m, const merge *pair, ingot_error *err) {
    if (pair->lengths[0] == 0 || pair->lengths[1] == 0)
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "merge %zu is not a pair of tokens", (size_t)m->count + 1);
    (m->t->is_byte_level ? list_merge : score_merge)(m, pair);
    m->count++;
    return INGOT_OK;
}

/* These give an empty merge for what is not one. */
static merge merge_of_text(const char *text, size_t length) {
    const char *space = memchr(text, ' ', length);
    if (!space) return (merge){0};
    const size_t first = (size_t)(space - text);
    return (merge){{text, space + 1}, {first, length - first - 1}};
}

static merge merge_of_json(const ingot_json *item) {
    if (ingot_json_is(item, INGOT_JSON_STRING)) return merge_of_text(item->text, item->length);
    const bool is_pair = ingot_json_is(item, INGOT_JSON_ARRAY) && item->length == 2 &&
                         ingot_json_is(item + 1, INGOT_JSON_STRING) && ingot_json_is(item + 2, INGOT_JSON_STRING);
    return is_pair ? (merge){{item[1].text, item[2].text}, {item[1].length, item[2].length}} : (merge){0};
}

static ingot_status take_listed_merges(merger *m, const ingot_json *list, ingot_error *err) {
    INGOT_JSON_EACH_ITEM (item, list) {
        const merge pair = merge_of_json(item);
        INGOT_TRY(take_merge(m, &pair, err));
    }
    return INGOT_OK;
}

static ingot_status take_lines(merger *m, const char *text, size_t size, ingot_error *err) {
    for (const char *line = text, *end = text + size; line < end;) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        const size_t length = (size_t)((newline ? newline : end) - line);
        const merge pair = merge_of_text(line, length);
        const bool is_heading = line == text && ingot_starts_with(line, "#version");
        if (length > 0 && !is_heading) INGOT_TRY(take_merge(m, &pair, err));
        line += length + 1;
    }
    return INGOT_OK;
}

static ingot_status take_merges(merger *m, const ingot_json *list, ingot_error *err) {
    const ingot_source *folder = m->t->folder;
    if (ingot_json_first(list, INGOT_JSON_ARRAY))
        return ingot_in_source(folder, INGOT_TOKENIZER_FILE, take_listed_merges(m, list, err), err);
    char *text;
    size_t size;
    INGOT_TRY(ingot_load_optional_text(folder, OLD_MERGES_FILE, &text, &size, err));
    const ingot_status status = text   ? take_lines(m, text, size, err)
                                : list ? INGOT_OK
                                       : ingot_fail(err, INGOT_ERR_NOT_FOUND, "the tokenizer's merges are missing");
    free(text);
    return ingot_in_source(folder, OLD_MERGES_FILE, status, err);
}

static ingot_status write_merges(ingot_tokenizer *t, const ingot_json *list, ingot_error *err) {
    merger m = {.t = t};
    ingot_array_start(&m.bytes, INGOT_VALUE_STRING, 0);
    ingot_status status = take_merges(&m, list, err);
    ingot_array_set_count(&m.bytes, m.count);
    if (status == INGOT_OK)
        status = ingot_metadata_adopt(t->metadata, INGOT_TOKENIZER_KEY("merges"), INGOT_VALUE_ARRAY, &m.bytes, err);
    ingot_bytes_free(&m.bytes);
    return status;
}

/* Such as <0x0A>. The text is a JSON key, so it is terminated. */
static bool is_byte_token(const ingot_token *token) {
    return token->length == strlen("<0x00>") && ingot_starts_with(token->text, "<0x") &&
           strspn(token->text + 3, "0123456789ABCDEFabcdef") == 2 && token->text[5] == '>';
}

static ingot_status score_tokens(ingot_tokenizer *t, const ingot_json *list, ingot_error *err) {
    merger m = {.t = t};
    if (!ingot_name_index_reserve(&m.index, t->count)) return ingot_fail_memory(err);
    for (size_t id = 0; id < t->count; id++) {
        ingot_token *token = &t->tokens[id];
        if (!token->text) continue;
        token->score = unmerged_score;
        if (is_byte_token(token)) token->type = INGOT_TOKEN_BYTE;
        ingot_name_index_add(&m.index, token->text, token->length, id);
    }
    ingot_status status = take_merges(&m, list, err);
    if (status == INGOT_OK) status = ingot_bytes_check(&m.bytes, err);
    ingot_name_index_free(&m.index);
    ingot_bytes_free(&m.bytes);
    return status;
}

/* The oldest files do not say that they are BPE, but have merges. */
static ingot_status check_model(const ingot_json *model, ingot_error *err) {
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    const ingot_json *type = ingot_setting(model, "type");
    if (type ? !ingot_json_equals(type, "BPE") : !ingot_setting(model, "merges")) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "unsupported tokenizer: its model is of type %s, and only BPE converts",
                          ingot_excerpt_of(type).text);
    }
    for (size_t i = 0; i < INGOT_COUNT_OF(affixes); i++) {
        const ingot_json *affix = ingot_setting(model, affixes[i]);
        if (affix && !ingot_json_equals(affix, ""))
            return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "unsupported tokenizer: llama.cpp has no %s", affixes[i]);
    }
    return INGOT_OK;
}

static ingot_status read_old_files(ingot_tokenizer *t, ingot_error *err) {
    INGOT_TRY(ingot_load_settings(t->folder, OLD_VOCABULARY_FILE, &t->old_vocabulary, err));
    if (!t->old_vocabulary.root) {
        return ingot_in_source(t->folder, "",
                               ingot_fail(err, INGOT_ERR_NOT_FOUND,
                                          "the tokenizer is missing: download the model's " INGOT_TOKENIZER_FILE
                                          " or " INGOT_SENTENCEPIECE_FILE " into the folder"),
                               err);
    }
    t->is_byte_level = true;
    INGOT_TRY(ingot_in_source(t->folder, OLD_VOCABULARY_FILE,
                              ingot_tokenizer_read_vocabulary(t, t->old_vocabulary.root, err), err));
    return write_merges(t, NULL, err);
}

ingot_status ingot_tokenizer_read_bpe(ingot_tokenizer *t, ingot_error *err) {
    if (!t->description.root) return read_old_files(t, err);
    const ingot_json *model = ingot_json_get(t->description.root, "model"), *merges = ingot_setting(model, "merges");
    ingot_status status = check_model(model, err);
    if (status == INGOT_OK) status = ingot_tokenizer_read_vocabulary(t, ingot_json_get(model, "vocab"), err);
    INGOT_TRY(ingot_in_source(t->folder, INGOT_TOKENIZER_FILE, status, err));
    t->is_byte_level = !ingot_flag_or(model, "byte_fallback", false);
    if (t->is_byte_level) return write_merges(t, merges, err);
    t->lacks_space_prefix = !ingot_tokenizer_prepends_space(t->description.root);
    return score_tokens(t, merges, err);
}

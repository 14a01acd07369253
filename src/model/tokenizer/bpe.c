/* Byte-pair encoding, as tokenizer.json or the older vocab.json and merges.txt give it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "model/keys.h"
#include "model/tokenizer/parts.h"

#define MERGES_FILE "merges.txt"
#define BYTE_LEVEL_SPACE "\xC4\xA0" /* U+0120 */

typedef struct {
    const char *texts[2];
    size_t lengths[2];
} merge;

/* Where the merges go, in their order. */
typedef struct {
    ingot_tokenizer *t;
    uint64_t count;
    uint64_t strays, first_stray; /* Merges that make no token, and the number of one, from 1. */
    bool lists, scores;
    ingot_bytes list, joined; /* llama.cpp's array, and the latest merge's result. */

    const ingot_vocabulary *pieces; /* Those of a SentencePiece model, while their scores fall as the merges go on. */
    float piece_score;
} merger;

/* Below the score of any merge. */
static const float unmerged_score = -1e9F;

static void list_merge(merger *m, const merge *pair) {
    const size_t start = ingot_array_start_string(&m->list);
    ingot_bytes_replacing(&m->list, pair->texts[0], pair->lengths[0], " ", BYTE_LEVEL_SPACE);
    ingot_bytes_text(&m->list, " ");
    ingot_bytes_replacing(&m->list, pair->texts[1], pair->lengths[1], " ", BYTE_LEVEL_SPACE);
    ingot_array_end_string(&m->list, start);
}

static size_t token_made_by(merger *m, const merge *pair) {
    m->joined.size = 0;
    for (size_t half = 0; half < 2; half++) ingot_bytes_append(&m->joined, pair->texts[half], pair->lengths[half]);
    return ingot_vocabulary_find(&m->t->vocabulary, (const char *)m->joined.data, m->joined.size);
}

/* Ranking each token by its first merge makes SentencePiece's algorithm give the same cuts. */
static void score_merge(merger *m, size_t id) {
    ingot_vocabulary *v = &m->t->vocabulary;
    if (v->tokens[id].score != unmerged_score) return;
    v->tokens[id].score = -(float)m->count;
    const ingot_token *piece = m->pieces ? &m->pieces->tokens[id] : NULL;
    if (!piece || (piece->text && piece->type != INGOT_TOKEN_NORMAL)) return;
    if (!piece->text || piece->score > m->piece_score) m->pieces = NULL;
    m->piece_score = piece->score;
}

static ingot_status take_merge(merger *m, const merge *pair, ingot_error *err) {
    if (pair->lengths[0] == 0 || pair->lengths[1] == 0)
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "merge %zu is not a pair of tokens", (size_t)m->count + 1);
    if (m->lists) list_merge(m, pair);
    const size_t id = token_made_by(m, pair);
    if (id == INGOT_NO_INDEX && m->strays++ == 0) m->first_stray = m->count + 1;
    if (id != INGOT_NO_INDEX && m->scores) score_merge(m, id);
    m->count++;
    return INGOT_OK;
}

/* These give an empty merge for what is not one. */
static merge merge_of_text(const char *text, size_t length) {
    const char *space = memchr(text, ' ', length);
    const size_t first = space ? (size_t)(space - text) : 0;
    if (!space || memchr(space + 1, ' ', length - first - 1)) return (merge){0};
    return (merge){{text, space + 1}, {first, length - first - 1}};
}

static merge merge_of_json(const ingot_json *item) {
    if (ingot_json_is(item, INGOT_JSON_STRING)) return merge_of_text(item->text, item->length);
    const bool is_pair = ingot_json_is(item, INGOT_JSON_ARRAY) && item->length == 2 &&
                         ingot_json_is(item + 1, INGOT_JSON_STRING) && ingot_json_is(item + 2, INGOT_JSON_STRING);
    return is_pair ? (merge){{item[1].text, item[2].text}, {item[1].length, item[2].length}} : (merge){0};
}

static ingot_status take_listed_merges(merger *m, const ingot_json *list, ingot_error *err) {
    if (!ingot_json_is(list, INGOT_JSON_ARRAY)) return ingot_fail(err, INGOT_ERR_BAD_FILE, "its merges are not a list");
    INGOT_JSON_EACH_ITEM (item, list) {
        const merge pair = merge_of_json(item);
        INGOT_TRY(take_merge(m, &pair, err));
    }
    return INGOT_OK;
}

/* No byte-level token holds white space, so any round a line is an editor's. */
static ingot_status take_lines(merger *m, const char *text, ingot_error *err) {
    for (const char *line = text; *(line += strspn(line, " \t\n")); line += strcspn(line, "\n")) {
        size_t length = strcspn(line, "\n");
        while (line[length - 1] == ' ' || line[length - 1] == '\t') length--;
        const merge pair = merge_of_text(line, length);
        if (!ingot_starts_with(line, "#version")) INGOT_TRY(take_merge(m, &pair, err));
    }
    return INGOT_OK;
}

static ingot_status take_merges(merger *m, const ingot_json *list, ingot_error *err) {
    const ingot_source *folder = m->t->folder;
    if (list) return ingot_in_source(folder, INGOT_TOKENIZER_FILE, take_listed_merges(m, list, err), err);
    char *text;
    size_t size;
    INGOT_TRY(ingot_load_optional_text(folder, MERGES_FILE, &text, &size, err));
    const ingot_status status = !text       ? ingot_fail(err, INGOT_ERR_NOT_FOUND, "the tokenizer's merges are missing")
                                : size == 0 ? ingot_check_download(text, size, err)
                                            : take_lines(m, text, err);
    free(text);
    return ingot_in_source(folder, MERGES_FILE, status, err);
}

/* Warns of tokens that are two others side by side, but that no merge makes. */
static void check_unmerged(const ingot_tokenizer *t, const char *consequence) {
    const ingot_vocabulary *v = &t->vocabulary;
    const ingot_token *first = NULL;
    size_t count = 0;
    for (size_t id = 0; id < v->end; id++) {
        if (v->tokens[id].score != unmerged_score || !ingot_vocabulary_can_cut(v, id)) continue;
        if (count++ == 0) first = &v->tokens[id];
    }
    if (!first) return;
    ingot_warn(t->notes, NULL, "the tokenizer's merges leave out %zu token%s, such as '%.*s'; %s", count,
               count == 1 ? "" : "s", INGOT_TOKEN_SHOWN(first), consequence);
}

static ingot_status read_merges(merger *m, const ingot_json *list, ingot_error *err) {
    ingot_vocabulary *v = &m->t->vocabulary;
    for (size_t id = 0; m->scores && id < v->end; id++) v->tokens[id].score = unmerged_score;
    ingot_array_start(&m->list, INGOT_VALUE_STRING, 0);
    ingot_status status = take_merges(m, list, err);
    ingot_array_set_count(&m->list, m->count);
    if (m->strays > 0) {
        ingot_warn(m->t->notes, NULL,
                   "%zu of the tokenizer's merges, such as number %zu, make no token of its vocabulary; it may be "
                   "damaged, or made of two models' files",
                   (size_t)m->strays, (size_t)m->first_stray);
    }
    if (status == INGOT_OK) status = ingot_bytes_check(&m->joined, err);
    if (status == INGOT_OK && m->lists)
        status = ingot_metadata_adopt(m->t->metadata, INGOT_TOKENIZER_KEY("merges"), INGOT_VALUE_ARRAY, &m->list, err);
    ingot_bytes_free(&m->list);
    ingot_bytes_free(&m->joined);
    return status;
}

/* A list in JSON shows where it ends, and a file of lines does not. */
static ingot_status list_merges(ingot_tokenizer *t, const ingot_json *list, ingot_error *err) {
    merger m = {.t = t, .lists = true, .scores = !ingot_json_first(list, INGOT_JSON_ARRAY)};
    INGOT_TRY(read_merges(&m, list, err));
    if (m.scores) check_unmerged(t, list ? "its list is empty" : MERGES_FILE " may be cut short");
    return INGOT_OK;
}

static ingot_status read_model(ingot_tokenizer *t, const ingot_json *model, ingot_error *err) {
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    for (size_t i = 0; i < INGOT_COUNT_OF(affixes); i++) {
        const ingot_json *affix = ingot_setting(model, affixes[i]);
        if (affix && !ingot_json_equals(affix, ""))
            return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "unsupported tokenizer: llama.cpp has no %s", affixes[i]);
    }
    double dropout;
    if (ingot_json_double(ingot_setting(model, "dropout"), &dropout) && dropout > 0)
        ingot_warn(t->notes, NULL, "llama.cpp does not apply the tokenizer's dropout, and makes every merge");
    INGOT_TRY(ingot_vocabulary_put_all(&t->vocabulary, ingot_json_get(model, "vocab"), err));
    return ingot_vocabulary_index(&t->vocabulary, err);
}

ingot_status ingot_read_byte_level(ingot_tokenizer *t, ingot_error *err) {
    const ingot_json *model = ingot_json_get(t->description, "model");
    INGOT_TRY(ingot_in_source(t->folder, t->file, read_model(t, model, err), err));
    INGOT_TRY(list_merges(t, ingot_setting(model, "merges"), err));
    return ingot_in_source(t->folder, t->file, ingot_tokenizer_choose_pre(t, NULL, err), err);
}

ingot_status ingot_read_old_byte_level(ingot_tokenizer *t, ingot_error *err) {
    const ingot_json *ids;
    INGOT_TRY(ingot_tokenizer_load(t, t->file, &ids, err));
    ingot_status status = ingot_vocabulary_put_all(&t->vocabulary, ids, err);
    if (status == INGOT_OK) status = ingot_vocabulary_index(&t->vocabulary, err);
    INGOT_TRY(ingot_in_source(t->folder, t->file, status, err));
    INGOT_TRY(list_merges(t, NULL, err));
    return ingot_in_source(t->folder, t->file, ingot_tokenizer_choose_pre(t, NULL, err), err);
}

/* ---- With marked spaces, as SentencePiece has them */

/* Such as <0x0A>. The text is a JSON key, so it is terminated. */
static bool is_byte_token(const ingot_token *token) {
    return token->length == strlen("<0x00>") && ingot_starts_with(token->text, "<0x") &&
           strspn(token->text + 3, "0123456789ABCDEFabcdef") == 2 && token->text[5] == '>';
}

/* A SentencePiece model that cuts text alike has the scores and types that the tokenizer was trained with. */
static bool adopt_pieces(ingot_vocabulary *v, const ingot_vocabulary *pieces) {
    for (size_t id = 0; id < pieces->end; id++) {
        if (pieces->tokens[id].type != INGOT_TOKEN_NORMAL) continue;
        if (!ingot_is_same_token(&pieces->tokens[id], &v->tokens[id])) return false;
        if (v->tokens[id].score == unmerged_score && ingot_vocabulary_can_cut(v, id)) return false;
    }
    for (size_t id = 0; id < pieces->end; id++) {
        if (ingot_is_same_token(&pieces->tokens[id], &v->tokens[id])) v->tokens[id] = pieces->tokens[id];
    }
    return true;
}

static ingot_status score_tokens(ingot_tokenizer *t, const ingot_json *list, ingot_error *err) {
    ingot_vocabulary pieces = {0};
    ingot_status status = ingot_read_pieces_beside(t, &pieces, err);
    merger m = {.t = t, .scores = true, .pieces = pieces.end > 0 ? &pieces : NULL, .piece_score = INFINITY};
    if (status == INGOT_OK) status = read_merges(&m, list, err);
    t->has_derived_scores = status != INGOT_OK || !m.pieces || !adopt_pieces(&t->vocabulary, &pieces);
    ingot_vocabulary_free(&pieces);
    return status;
}

ingot_status ingot_read_marked_bpe(ingot_tokenizer *t, ingot_error *err) {
    const ingot_json *model = ingot_json_get(t->description, "model"), *merges = ingot_setting(model, "merges");
    INGOT_TRY(ingot_in_source(t->folder, t->file, read_model(t, model, err), err));
    for (size_t id = 0; id < t->vocabulary.end; id++) {
        if (is_byte_token(&t->vocabulary.tokens[id])) t->vocabulary.tokens[id].type = INGOT_TOKEN_BYTE;
    }
    if (ingot_flag_or(model, "ignore_merges", false))
        ingot_warn(t->notes, NULL, "llama.cpp does not apply ignore_merges here, so some text may get other tokens");
    t->adds_bos = true;
    t->algorithm = ingot_architecture_is(t->metadata, "gemma4") ? INGOT_MARKED_BPE : INGOT_SCORED_BPE;
    return t->algorithm == INGOT_MARKED_BPE ? list_merges(t, merges, err) : score_tokens(t, merges, err);
}

void ingot_tokenizer_check_scores(const ingot_tokenizer *t) {
    if (t->has_derived_scores) check_unmerged(t, "llama.cpp will make them all the same");
}

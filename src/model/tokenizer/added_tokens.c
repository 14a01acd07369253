/* Tokens that are found whole in a text, before it is cut. Up to four files list them, and may disagree. */
#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "base/number_text.h"
#include "base/words.h"
#include "model/tokenizer/parts.h"

#define OLD_FILE "added_tokens.json"
#define SPECIAL_MAP_FILE "special_tokens_map.json"
#define WIDE_BAR "\xEF\xBD\x9C" /* U+FF5C */
#define NO_ID UINT64_MAX

static const float added_score = -1000;

/* Tokens that share a warning. */
typedef struct {
    ingot_token first;
    size_t count;
} tally;

typedef struct {
    ingot_tokenizer *t;
    tally rowless, moved;
} adder;

typedef enum {
    YIELDS,    /* To what another list has said of its text or its id. */
    LEADS,     /* The first list. */
    OVERRULES, /* What the vocabulary or the first list says of its text. */
} standing;

static void count_in(tally *tokens, const ingot_token *token) {
    if (tokens->count++ == 0) tokens->first = *token;
}

static ingot_token_type type_of(const ingot_tokenizer *t, const ingot_token *token, bool is_special) {
    /* llama.cpp's chat parser must see Gemma 4's markers, and control tokens are never printed. */
    if (t->algorithm == INGOT_MARKED_BPE &&
        ingot_is_among(token->text, token->length,
                       "<|channel> <channel|> <|tool_call> <tool_call|> <|tool_response> <tool_response|> <|\"|>"))
        return INGOT_TOKEN_USER_DEFINED;
    /* Some models leave their markers unflagged. */
    const bool is_marker = ingot_is_among(token->text, token->length,
                                          "<|*|> <" WIDE_BAR "*" WIDE_BAR "> <unused*> <pad> <mask> <2mass> [@BOS@]");
    return is_special || is_marker ? INGOT_TOKEN_CONTROL : INGOT_TOKEN_USER_DEFINED;
}

/* In llama.cpp's spelling, such a word would be the same as the piece that goes on with a word. */
static bool is_also_a_continuation(const ingot_tokenizer *t, const ingot_token *token) {
    char piece[128] = "##";
    if (t->algorithm != INGOT_WORDPIECE || token->length > sizeof piece - 2) return false;
    memcpy(piece + 2, token->text, token->length);
    return ingot_vocabulary_find(&t->vocabulary, piece, token->length + 2) != INGOT_NO_INDEX;
}

/* Lays `token` over the one that has its text. */
static void mark(const ingot_tokenizer *t, ingot_token *old, ingot_token token, standing how) {
    if (how == YIELDS && old->is_added) return;
    const bool is_piece = t->algorithm == INGOT_SCORED_BPE && !t->has_derived_scores && how != OVERRULES;
    if (is_piece || t->algorithm == INGOT_UNIGRAM) {
        token.score = old->score;
        if (old->type != INGOT_TOKEN_NORMAL && old->type != INGOT_TOKEN_USER_DEFINED) token.type = old->type;
    }
    *old = token;
}

/* As in transformers, a text that has an id keeps it, and one whose id is taken gets the next. */
static ingot_status add(adder *a, uint64_t id, ingot_token token, standing how, ingot_error *err) {
    ingot_vocabulary *v = &a->t->vocabulary;
    if (token.length == 0) return INGOT_OK;
    token.score = added_score;
    token.is_added = true;
    if (token.type == INGOT_TOKEN_USER_DEFINED && is_also_a_continuation(a->t, &token)) token.type = INGOT_TOKEN_NORMAL;
    const size_t known = ingot_vocabulary_find(v, token.text, token.length);
    if (known != INGOT_NO_INDEX) {
        if (id != known && id != NO_ID && how != YIELDS) count_in(&a->moved, &token);
        mark(a->t, &v->tokens[known], token, how);
        return INGOT_OK;
    }
    /* With no tokenizer.json, the lists are the only place where a token can have been renamed. */
    const bool is_taken = id < v->count && v->tokens[id].text && (a->t->description || v->tokens[id].is_added);
    if (is_taken && how == YIELDS) return INGOT_OK;
    if (is_taken) count_in(&a->moved, &token);
    if (is_taken || id == NO_ID) id = v->end;
    if (id < v->count) return ingot_vocabulary_replace(v, (size_t)id, token, err);
    if (a->rowless.count == 0 || !ingot_is_same_token(&a->rowless.first, &token)) count_in(&a->rowless, &token);
    return INGOT_OK;
}

static ingot_status fail_without_id(const ingot_json *token, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "the token %s lacks a text or an id", ingot_excerpt_of(token).text);
}

static ingot_status add_described(adder *a, uint64_t id, const ingot_json *item, standing how, ingot_error *err) {
    const ingot_json *text = ingot_json_get(item, "content");
    if (!ingot_json_is(text, INGOT_JSON_STRING)) return fail_without_id(item, err);
    ingot_token token = {text->text, text->length, .strips_left = ingot_flag_or(item, "lstrip", false),
                         .strips_right = ingot_flag_or(item, "rstrip", false),
                         .is_whole_word = ingot_flag_or(item, "single_word", false)};
    token.type = type_of(a->t, &token, ingot_flag_or(item, "special", false));
    return add(a, id, token, how, err);
}

static ingot_status add_from_description(adder *a, standing how, ingot_error *err) {
    INGOT_JSON_EACH_ITEM (item, ingot_json_get(a->t->description, "added_tokens")) {
        uint64_t id;
        if (!ingot_json_token_id(ingot_json_get(item, "id"), &id)) return fail_without_id(item, err);
        INGOT_TRY(add_described(a, id, item, how, err));
    }
    return INGOT_OK;
}

static ingot_status add_from_settings(adder *a, const ingot_json *decoder, ingot_error *err) {
    INGOT_JSON_EACH_KEY (key, decoder) {
        uint64_t id;
        if (!ingot_parse_u64(key->text, key->length, &id)) return fail_without_id(key + 1, err);
        INGOT_TRY(add_described(a, id, key + 1, OVERRULES, err));
    }
    return INGOT_OK;
}

static ingot_status add_from_old_file(adder *a, const ingot_json *ids, ingot_error *err) {
    INGOT_JSON_EACH_KEY (key, ids) {
        uint64_t id;
        if (!ingot_json_token_id(key + 1, &id)) return fail_without_id(key, err);
        ingot_token token = {.text = key->text, .length = key->length};
        token.type = type_of(a->t, &token, false);
        INGOT_TRY(add(a, id, token, YIELDS, err));
    }
    return INGOT_OK;
}

/* A class with a name builds its tokenizer anew from the settings, and the two older files count only without them. */
static ingot_status add_listed(adder *a, ingot_error *err) {
    ingot_tokenizer *t = a->t;
    const ingot_json *decoder = ingot_setting(t->settings, "added_tokens_decoder"), *old = NULL;
    const bool settings_lead = decoder && t->hf_class->name;
    if (!decoder) INGOT_TRY(ingot_tokenizer_load(t, OLD_FILE, &old, err));
    if (!decoder) INGOT_TRY(ingot_tokenizer_load(t, SPECIAL_MAP_FILE, &t->special_map, err));
    if (!settings_lead)
        INGOT_TRY(ingot_in_source(t->folder, INGOT_TOKENIZER_FILE, add_from_description(a, LEADS, err), err));
    INGOT_TRY(ingot_in_source(t->folder, INGOT_TOKENIZER_CONFIG_FILE, add_from_settings(a, decoder, err), err));
    if (settings_lead)
        return ingot_in_source(t->folder, INGOT_TOKENIZER_FILE, add_from_description(a, YIELDS, err), err);
    return ingot_in_source(t->folder, OLD_FILE, add_from_old_file(a, old, err), err);
}

/* A token that the settings call special is an added one, even if no list has it. */
static ingot_status add_named(adder *a, ingot_token token, bool has_role, ingot_error *err) {
    if (!token.text) return INGOT_OK;
    ingot_vocabulary *v = &a->t->vocabulary;
    const size_t id = ingot_vocabulary_find(v, token.text, token.length);
    const bool is_new = id == INGOT_NO_INDEX;
    /* An ordinary token such as "!" may pad too, and must still be printed. */
    token.type = type_of(a->t, &token, is_new || ingot_is_among(token.text, token.length, "<*> [*]"));
    if (is_new || v->tokens[id].type == INGOT_TOKEN_NORMAL) return add(a, NO_ID, token, YIELDS, err);
    if (has_role && v->tokens[id].type == INGOT_TOKEN_USER_DEFINED) v->tokens[id].type = token.type;
    return INGOT_OK;
}

static ingot_status add_named_in(adder *a, const ingot_json *settings, ingot_error *err) {
    INGOT_JSON_EACH_KEY (key, settings) {
        if (!ingot_is_among(key->text, key->length, "additional_special_tokens extra_special_tokens")) continue;
        INGOT_JSON_EACH_ITEM (item, key + 1) INGOT_TRY(add_named(a, ingot_token_of_setting(item), false, err));
        INGOT_JSON_EACH_KEY (name, key + 1) INGOT_TRY(add_named(a, ingot_token_of_setting(name + 1), false, err));
    }
    return INGOT_OK;
}

static ingot_status add_all_named(adder *a, ingot_error *err) {
    /* transformers' order, which decides the ids of new ones. */
    static const ingot_special order[] = {INGOT_BOS,     INGOT_EOS,        INGOT_UNKNOWN, INGOT_SEPARATOR,
                                          INGOT_PADDING, INGOT_CLASSIFIER, INGOT_MASK};
    for (size_t i = 0; i < INGOT_COUNT_OF(order); i++) {
        ingot_token token = ingot_tokenizer_named(a->t, order[i]);
        const char *usual = a->t->hf_class->specials[order[i]];
        if (!token.text && ingot_vocabulary_find_string(&a->t->vocabulary, usual) != INGOT_NO_INDEX)
            token = ingot_token_of_string(usual);
        INGOT_TRY(add_named(a, token, true, err));
    }
    INGOT_TRY(add_named_in(a, a->t->settings, err));
    return add_named_in(a, a->t->special_map, err);
}

static const char *and_others(const tally *tokens) { return tokens->count > 1 ? " and others" : ""; }

ingot_status ingot_tokenizer_add_tokens(ingot_tokenizer *t, ingot_error *err) {
    adder a = {.t = t};
    const ingot_vocabulary *v = &t->vocabulary;
    size_t gap = v->end;
    INGOT_TRY(add_listed(&a, err));
    while (gap < v->end && v->tokens[gap].text) gap++;
    if (gap < v->end && t->description) {
        ingot_warn(t->notes, NULL,
                   "no token has the id %zu; the added tokens after it keep the ids that the files give, "
                   "but transformers would close the gap",
                   gap);
    }
    INGOT_TRY(add_all_named(&a, err));
    if (a.moved.count > 0) {
        ingot_warn(t->notes, NULL, "the tokenizer's files disagree on the id of '%.*s'%s; transformers' choice is kept",
                   INGOT_TOKEN_SHOWN(&a.moved.first), and_others(&a.moved));
    }
    if (a.rowless.count > 0) {
        ingot_warn(t->notes, NULL, "left out the added token '%.*s'%s, past the model's vocab_size of %zu",
                   INGOT_TOKEN_SHOWN(&a.rowless.first), and_others(&a.rowless), v->count);
    }
    return INGOT_OK;
}

#include "model/tokenizer/vocabulary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/settings.h"

const char *const ingot_algorithm_names[INGOT_ALGORITHM_COUNT] = {"gpt2", "llama", "gemma4", "t5", "bert"};

static const float padding_score = -10000;

ingot_algorithm ingot_algorithm_of(const ingot_metadata *metadata) {
    const ingot_value name = ingot_value_or_none(metadata, INGOT_TOKENIZER_KEY("model"));
    size_t i = 0;
    while (i < INGOT_ALGORITHM_COUNT && !ingot_value_equals_text(&name, ingot_algorithm_names[i])) i++;
    return (ingot_algorithm)i;
}

ingot_status ingot_vocabulary_create(ingot_vocabulary *v, size_t count, ingot_error *err) {
    *v = (ingot_vocabulary){.tokens = calloc(count + 1, sizeof *v->tokens), .count = count};
    return v->tokens ? INGOT_OK : ingot_fail_memory(err);
}

void ingot_vocabulary_free(ingot_vocabulary *v) {
    free(v->tokens);
    ingot_name_index_free(&v->index);
    ingot_arena_free(&v->texts);
    *v = (ingot_vocabulary){0};
}

bool ingot_json_token_id(const ingot_json *value, uint64_t *out) {
    double number;
    if (ingot_json_u64(value, out)) return true;
    if (!ingot_json_double(value, &number) || !(number >= 0 && number <= UINT32_MAX) || number != floor(number))
        return false;
    *out = (uint64_t)number;
    return true;
}

ingot_status ingot_vocabulary_put(ingot_vocabulary *v, uint64_t id, ingot_token token, ingot_error *err) {
    if (id >= v->count) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE,
                          "token '%.*s' has id %" PRIu64 ", past the model's vocab_size of %zu; use the tokenizer that "
                          "belongs to these weights",
                          INGOT_TOKEN_SHOWN(&token), id, v->count);
    }
    if (v->tokens[id].text) return ingot_fail(err, INGOT_ERR_BAD_FILE, "two tokens have the id %" PRIu64, id);
    v->tokens[id] = token;
    v->end = (size_t)ingot_max(v->end, id + 1);
    return INGOT_OK;
}

ingot_status ingot_vocabulary_put_copy(ingot_vocabulary *v, uint64_t id, ingot_token token, ingot_error *err) {
    token.text = ingot_arena_copy(&v->texts, token.text, token.length);
    return token.text ? ingot_vocabulary_put(v, id, token, err) : ingot_fail_memory(err);
}

ingot_status ingot_vocabulary_put_all(ingot_vocabulary *v, const ingot_json *object, ingot_error *err) {
    INGOT_JSON_EACH_KEY (key, object) {
        uint64_t id;
        if (!ingot_json_token_id(key + 1, &id)) {
            return ingot_fail(err, INGOT_ERR_BAD_FILE, "the id of the token %.100s is %.100s, and not a whole number",
                              ingot_excerpt_of(key).text, ingot_excerpt_of(key + 1).text);
        }
        INGOT_TRY(ingot_vocabulary_put(v, id, (ingot_token){key->text, key->length, .type = INGOT_TOKEN_NORMAL}, err));
    }
    return INGOT_OK;
}

ingot_status ingot_vocabulary_index(ingot_vocabulary *v, ingot_error *err) {
    enum { AHEAD = 8 };
    if (v->end == 0) return ingot_fail(err, INGOT_ERR_BAD_FILE, "it has no vocabulary");
    if (!ingot_name_index_reserve(&v->index, v->count)) return ingot_fail_memory(err);
    for (size_t id = v->end; id-- > 0;) {
        ingot_token *token = &v->tokens[id];
        if (id >= AHEAD && token[-AHEAD].text)
            ingot_name_index_prefetch(&v->index, token[-AHEAD].text, token[-AHEAD].length);
        if (token->text && ingot_name_index_add(&v->index, token->text, token->length, id) != id)
            *token = (ingot_token){0};
    }
    return INGOT_OK;
}

ingot_status ingot_vocabulary_replace(ingot_vocabulary *v, size_t id, ingot_token token, ingot_error *err) {
    if (!ingot_name_index_reserve(&v->index, v->index.count + 1)) return ingot_fail_memory(err);
    ingot_name_index_add(&v->index, token.text, token.length, id);
    v->tokens[id] = token;
    v->end = (size_t)ingot_max(v->end, id + 1);
    return INGOT_OK;
}

size_t ingot_vocabulary_find(const ingot_vocabulary *v, const char *text, size_t length) {
    const size_t id = text ? ingot_name_index_find(&v->index, text, length) : INGOT_NO_INDEX;
    if (id == INGOT_NO_INDEX) return id;
    /* The index keeps the text of a token that was replaced. */
    const ingot_token *token = &v->tokens[id];
    return token->length == length && memcmp(token->text, text, length) == 0 ? id : INGOT_NO_INDEX;
}

size_t ingot_vocabulary_find_string(const ingot_vocabulary *v, const char *text) {
    return ingot_vocabulary_find(v, text, text ? strlen(text) : 0);
}

ingot_token ingot_token_of_string(const char *text) {
    return (ingot_token){.text = text, .length = (uint32_t)strlen(text)};
}

bool ingot_is_same_token(const ingot_token *a, const ingot_token *b) {
    return a->text && b->text && a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}

bool ingot_token_is(const ingot_token *token, const char *text) {
    const ingot_token other = ingot_token_of_string(text);
    return ingot_is_same_token(token, &other);
}

ingot_status ingot_vocabulary_from_llama(const ingot_metadata *metadata, ingot_vocabulary *v, ingot_error *err) {
    ingot_value texts = ingot_value_or_none(metadata, INGOT_TOKENIZER_KEY("tokens")),
                types = ingot_value_or_none(metadata, INGOT_TOKENIZER_KEY("token_type")),
                scores = ingot_value_or_none(metadata, INGOT_TOKENIZER_KEY("scores"));
    INGOT_TRY(
        ingot_vocabulary_create(v, ingot_is_array_of(&texts, INGOT_VALUE_STRING) ? texts.as.array.count : 0, err));
    for (ingot_value text, number; v->end < v->count && ingot_value_next(&texts, &text); v->end++) {
        ingot_token *token = &v->tokens[v->end];
        *token = (ingot_token){text.as.string.data, (uint32_t)text.as.string.length, .type = INGOT_TOKEN_NORMAL};
        uint64_t type;
        if (ingot_value_next(&types, &number) && ingot_value_as_count(&number, &type) && type <= INGOT_TOKEN_BYTE)
            token->type = type > 0 ? (ingot_token_type)type : INGOT_TOKEN_UNUSED;
        if (ingot_value_next(&scores, &number) && number.type == INGOT_VALUE_F32 && isfinite(number.as.f))
            token->score = (float)number.as.f;
    }
    return ingot_vocabulary_index(v, err);
}

/* ---- Writing */

/* WordPiece marks the pieces that go on with a word, and llama.cpp those that start one. */
static void spell_word_piece(const ingot_token *token, ingot_bytes *out) {
    const size_t mark = token->length > 2 && memcmp(token->text, "##", 2) == 0 ? 2 : 0;
    if (mark == 0) ingot_bytes_text(out, INGOT_SPACE_MARK);
    ingot_bytes_append(out, token->text + mark, token->length - mark);
}

static void spell(const ingot_token *token, ingot_algorithm algorithm, ingot_bytes *out) {
    if (algorithm == INGOT_WORDPIECE && token->type == INGOT_TOKEN_NORMAL) {
        spell_word_piece(token, out);
    } else if (token->is_added && token->type == INGOT_TOKEN_USER_DEFINED && algorithm != INGOT_MARKED_BPE) {
        /* llama.cpp looks for these in the text as it was typed, with its spaces. */
        ingot_bytes_replacing(out, token->text, token->length, INGOT_SPACE_MARK, " ");
    } else {
        ingot_bytes_append(out, token->text, token->length);
    }
}

static ingot_status write_texts(const ingot_vocabulary *v, ingot_algorithm algorithm, ingot_metadata *metadata,
                                ingot_error *err) {
    ingot_bytes out = {0};
    ingot_array_start(&out, INGOT_VALUE_STRING, v->count);
    for (size_t id = 0; id < v->count; id++) {
        const size_t start = ingot_array_start_string(&out);
        if (v->tokens[id].text) {
            spell(&v->tokens[id], algorithm, &out);
        } else {
            ingot_bytes_printf(&out, "[PAD%zu]", id);
        }
        ingot_array_end_string(&out, start);
    }
    return ingot_metadata_adopt(metadata, INGOT_TOKENIZER_KEY("tokens"), INGOT_VALUE_ARRAY, &out, err);
}

ingot_status ingot_check_distinct_tokens(ingot_value texts, ingot_error *err) {
    ingot_name_index seen = {0};
    ingot_status status = ingot_name_index_reserve(&seen, texts.as.array.count) ? INGOT_OK : ingot_fail_memory(err);
    ingot_value text;
    for (size_t id = 0; status == INGOT_OK && ingot_value_next(&texts, &text); id++) {
        /* llama.cpp reads a token up to its first NUL, and gives an empty one a name of its own. */
        const ingot_token token = {.text = text.as.string.data,
                                   .length = (uint32_t)strnlen(text.as.string.data, text.as.string.length)};
        const size_t first = token.length > 0 ? ingot_name_index_add(&seen, token.text, token.length, id) : id;
        if (first == id) continue;
        status = ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                            "tokens %zu and %zu are both '%.*s', and llama.cpp cannot load a duplicate; rename one",
                            first, id, INGOT_TOKEN_SHOWN(&token));
    }
    ingot_name_index_free(&seen);
    return status;
}

static uint32_t type_bits(const ingot_token *token) { return token->text ? token->type : INGOT_TOKEN_UNUSED; }
static uint32_t score_bits(const ingot_token *token) {
    return ingot_bits_of_f32(token->text ? token->score : padding_score);
}

static ingot_status write_numbers(const ingot_vocabulary *v, const char *key, ingot_value_type type,
                                  uint32_t (*bits_of)(const ingot_token *), ingot_metadata *metadata,
                                  ingot_error *err) {
    ingot_bytes out = {0};
    ingot_array_start(&out, type, v->count);
    for (size_t id = 0; id < v->count; id++) ingot_bytes_number(&out, bits_of(&v->tokens[id]), sizeof(uint32_t));
    return ingot_metadata_adopt(metadata, key, INGOT_VALUE_ARRAY, &out, err);
}

ingot_status ingot_vocabulary_write(const ingot_vocabulary *v, ingot_algorithm algorithm, ingot_metadata *metadata,
                                    ingot_error *err) {
    INGOT_TRY(write_texts(v, algorithm, metadata, err));
    INGOT_TRY(ingot_check_distinct_tokens(ingot_value_or_none(metadata, INGOT_TOKENIZER_KEY("tokens")), err));
    if (algorithm == INGOT_SCORED_BPE || algorithm == INGOT_UNIGRAM)
        INGOT_TRY(write_numbers(v, INGOT_TOKENIZER_KEY("scores"), INGOT_VALUE_F32, score_bits, metadata, err));
    return write_numbers(v, INGOT_TOKENIZER_KEY("token_type"), INGOT_VALUE_I32, type_bits, metadata, err);
}

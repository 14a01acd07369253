/* The table of tokens: filling it, laying added tokens over it, and writing it as llama.cpp's arrays. */
#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/number_text.h"
#include "base/text.h"
#include "model/tokenizer/arrays.h"
#include "model/tokenizer/parts.h"

#define OLD_ADDED_TOKENS_FILE "added_tokens.json"
#define SPACE_MARK "\xE2\x96\x81" /* U+2581 */
#define WIDE_BAR "\xEF\xBD\x9C"   /* U+FF5C */

static const float added_score = -1000, padding_score = -10000;

static int shown_length(uint64_t length) { return (int)ingot_min(length, 100); }

ingot_status ingot_tokenizer_put(ingot_tokenizer *t, uint64_t id, ingot_token token, ingot_error *err) {
    if (id >= t->count) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE,
                          "token '%.*s' has id %" PRIu64 ", past the model's vocab_size of %zu; use the tokenizer that "
                          "belongs to these weights",
                          shown_length(token.length), token.text, id, t->count);
    }
    if (t->tokens[id].text && !token.is_added)
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "two tokens have the id %" PRIu64, id);
    t->tokens[id] = token;
    return INGOT_OK;
}

static ingot_status fail_without_id(const ingot_json *token, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "the token %s lacks a text or an id", ingot_excerpt_of(token).text);
}

ingot_status ingot_tokenizer_read_vocabulary(ingot_tokenizer *t, const ingot_json *object, ingot_error *err) {
    if (!ingot_json_first(object, INGOT_JSON_OBJECT))
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "it has no vocabulary");
    INGOT_JSON_EACH_KEY (key, object) {
        uint64_t id;
        if (!ingot_json_u64(key + 1, &id)) return fail_without_id(key, err);
        INGOT_TRY(ingot_tokenizer_put(t, id, (ingot_token){key->text, key->length, .type = INGOT_TOKEN_NORMAL}, err));
    }
    return INGOT_OK;
}

/* Some models leave their markers unflagged. */
static bool is_spelled_as_control(const char *text) {
    static const char *const brackets[][2] = {{"<|", "|>"}, {"<" WIDE_BAR, WIDE_BAR ">"}, {"<unused", ">"}};
    static const char *const words[] = {"<pad>", "<mask>", "<2mass>", "[@BOS@]"};
    for (size_t i = 0; i < INGOT_COUNT_OF(brackets); i++) {
        if (ingot_starts_with(text, brackets[i][0]) && ingot_ends_with(text, brackets[i][1])) return true;
    }
    for (size_t i = 0; i < INGOT_COUNT_OF(words); i++) {
        if (strcmp(text, words[i]) == 0) return true;
    }
    return false;
}

static ingot_status add_token(ingot_tokenizer *t, uint64_t id, const ingot_json *text, bool is_special,
                              ingot_error *err) {
    const ingot_token_type type =
        is_special || is_spelled_as_control(text->text) ? INGOT_TOKEN_CONTROL : INGOT_TOKEN_USER_DEFINED;
    return ingot_tokenizer_put(t, id, (ingot_token){text->text, text->length, added_score, type, true}, err);
}

static ingot_status add_described_token(ingot_tokenizer *t, uint64_t id, const ingot_json *token, ingot_error *err) {
    const ingot_json *text = ingot_json_get(token, "content");
    if (!ingot_json_is(text, INGOT_JSON_STRING)) return fail_without_id(token, err);
    return add_token(t, id, text, ingot_flag_or(token, "special", false), err);
}

static ingot_status add_from_old_file(ingot_tokenizer *t, ingot_error *err) {
    INGOT_JSON_EACH_KEY (key, t->old_added_tokens.root) {
        uint64_t id;
        if (!ingot_json_u64(key + 1, &id)) return fail_without_id(key, err);
        INGOT_TRY(add_token(t, id, key, false, err));
    }
    return INGOT_OK;
}

static ingot_status add_from_description(ingot_tokenizer *t, ingot_error *err) {
    INGOT_JSON_EACH_ITEM (token, ingot_json_get(t->description.root, "added_tokens")) {
        uint64_t id;
        if (!ingot_json_u64(ingot_json_get(token, "id"), &id)) return fail_without_id(token, err);
        /* Beside a SentencePiece model, the list repeats pieces that have their types already. */
        if (t->sentencepiece && id < t->count && t->tokens[id].text && !t->tokens[id].is_added) {
            t->tokens[id].is_added = true;
        } else {
            INGOT_TRY(add_described_token(t, id, token, err));
        }
    }
    return INGOT_OK;
}

static ingot_status add_from_settings(ingot_tokenizer *t, ingot_error *err) {
    INGOT_JSON_EACH_KEY (key, ingot_json_get(t->settings.root, "added_tokens_decoder")) {
        uint64_t id;
        if (!ingot_parse_u64(key->text, key->length, &id)) return fail_without_id(key + 1, err);
        INGOT_TRY(add_described_token(t, id, key + 1, err));
    }
    return INGOT_OK;
}

ingot_status ingot_tokenizer_read_added_tokens(ingot_tokenizer *t, ingot_error *err) {
    INGOT_TRY(ingot_load_settings(t->folder, OLD_ADDED_TOKENS_FILE, &t->old_added_tokens, err));
    INGOT_TRY(ingot_in_source(t->folder, OLD_ADDED_TOKENS_FILE, add_from_old_file(t, err), err));
    INGOT_TRY(ingot_in_source(t->folder, INGOT_TOKENIZER_FILE, add_from_description(t, err), err));
    return ingot_in_source(t->folder, INGOT_TOKENIZER_CONFIG_FILE, add_from_settings(t, err), err);
}

static ingot_status write_texts(const ingot_tokenizer *t, ingot_error *err) {
    ingot_bytes out = {0};
    ingot_array_start(&out, INGOT_VALUE_STRING, t->count);
    for (size_t id = 0; id < t->count; id++) {
        const ingot_token *token = &t->tokens[id];
        const size_t start = ingot_array_start_string(&out);
        if (!token->text) {
            ingot_bytes_printf(&out, "[PAD%zu]", id);
        } else if (token->is_added && token->type == INGOT_TOKEN_USER_DEFINED) {
            /* llama.cpp looks for these in the text as it was typed, with its spaces. */
            ingot_append_replacing(&out, token->text, token->length, SPACE_MARK, " ");
        } else {
            ingot_bytes_append(&out, token->text, token->length);
        }
        ingot_array_end_string(&out, start);
    }
    return ingot_metadata_adopt(t->metadata, INGOT_TOKENIZER_KEY("tokens"), INGOT_VALUE_ARRAY, &out, err);
}

static ingot_status check_distinct(const ingot_tokenizer *t, ingot_error *err) {
    ingot_name_index seen = {0};
    ingot_value texts, text;
    ingot_metadata_get(t->metadata, INGOT_TOKENIZER_KEY("tokens"), &texts);
    ingot_status status = ingot_name_index_reserve(&seen, t->count) ? INGOT_OK : ingot_fail_memory(err);
    for (size_t id = 0; status == INGOT_OK && ingot_value_next(&texts, &text); id++) {
        const size_t first = ingot_name_index_add(&seen, text.as.string.data, text.as.string.length, id);
        if (first == id) continue;
        status = ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                            "tokens %zu and %zu are both '%.*s', and llama.cpp cannot load a duplicate; rename one",
                            first, id, shown_length(text.as.string.length), text.as.string.data);
    }
    ingot_name_index_free(&seen);
    return ingot_in_source(t->folder, "", status, err);
}

static uint32_t type_bits(const ingot_token *token) { return token->text ? token->type : INGOT_TOKEN_UNUSED; }
static uint32_t score_bits(const ingot_token *token) {
    return ingot_bits_of_f32(token->text ? token->score : padding_score);
}

static ingot_status write_numbers(const ingot_tokenizer *t, const char *key, ingot_value_type type,
                                  uint32_t (*bits_of)(const ingot_token *), ingot_error *err) {
    ingot_bytes out = {0};
    ingot_array_start(&out, type, t->count);
    for (size_t id = 0; id < t->count; id++) ingot_bytes_number(&out, bits_of(&t->tokens[id]), sizeof(uint32_t));
    return ingot_metadata_adopt(t->metadata, key, INGOT_VALUE_ARRAY, &out, err);
}

ingot_status ingot_tokenizer_write_tokens(const ingot_tokenizer *t, ingot_error *err) {
    INGOT_TRY(write_texts(t, err));
    INGOT_TRY(check_distinct(t, err));
    if (!t->is_byte_level) INGOT_TRY(write_numbers(t, INGOT_TOKENIZER_KEY("scores"), INGOT_VALUE_F32, score_bits, err));
    return write_numbers(t, INGOT_TOKENIZER_KEY("token_type"), INGOT_VALUE_I32, type_bits, err);
}

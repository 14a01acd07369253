/* The way back: from llama.cpp's keys to the files that transformers loads. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "model/card/sampling.h"
#include "model/keys.h"
#include "model/tokenizer/description.h"
#include "model/tokenizer/tokenizer.h"

#define NO_TOKEN INGOT_NO_INDEX

/* Undoes llama.cpp's spelling. `out` stays empty for a token that has the same in transformers. */
static void respell(const ingot_token *token, ingot_algorithm algorithm, ingot_bytes *out) {
    const size_t mark = strlen(INGOT_SPACE_MARK);
    if (algorithm == INGOT_WORDPIECE && token->type == INGOT_TOKEN_NORMAL) {
        const size_t start = token->length > mark && memcmp(token->text, INGOT_SPACE_MARK, mark) == 0 ? mark : 0;
        if (start == 0) ingot_bytes_text(out, "##");
        ingot_bytes_append(out, token->text + start, token->length - start);
    } else if (algorithm == INGOT_SCORED_BPE && token->type == INGOT_TOKEN_USER_DEFINED) {
        ingot_bytes_replacing(out, token->text, token->length, " ", INGOT_SPACE_MARK);
    }
}

static bool is_padding(const ingot_token *token, size_t id) {
    char text[32];
    snprintf(text, sizeof text, "[PAD%zu]", id);
    return token->type != INGOT_TOKEN_NORMAL && ingot_token_is(token, text);
}

static ingot_status read_vocabulary(ingot_llama_tokenizer *t, ingot_error *err) {
    ingot_vocabulary *v = &t->vocabulary;
    INGOT_TRY(ingot_vocabulary_from_llama(t->metadata, v, err));
    while (v->end > 1 && is_padding(&v->tokens[v->end - 1], v->end - 1)) v->end--;
    ingot_bytes text = {0};
    ingot_status status = INGOT_OK;
    for (size_t id = 0; status == INGOT_OK && id < v->end; id++, text.size = 0) {
        ingot_token token = v->tokens[id];
        if (token.text) respell(&token, t->algorithm, &text);
        status = ingot_bytes_check(&text, err);
        if (status != INGOT_OK || text.size == 0) continue;
        /* A word that is added with its spaces may also be a piece, with its marks. */
        if (t->algorithm != INGOT_WORDPIECE && ingot_vocabulary_find(v, (char *)text.data, text.size) != NO_TOKEN)
            continue;
        token.text = (char *)text.data;
        token.length = (uint32_t)text.size;
        v->tokens[id].text = NULL;
        status = ingot_vocabulary_put_copy(v, id, token, err);
    }
    ingot_bytes_free(&text);
    INGOT_TRY(status);
    ingot_name_index_clear(&v->index);
    return ingot_vocabulary_index(v, err);
}

static size_t id_under(const ingot_llama_tokenizer *t, const char *key, size_t otherwise) {
    uint64_t id = otherwise;
    if (key) ingot_metadata_get_count(t->metadata, key, &id);
    return id < t->vocabulary.end && t->vocabulary.tokens[id].text ? (size_t)id : NO_TOKEN;
}

/* Where a key is absent, llama.cpp's default holds. */
static void read_special_tokens(ingot_llama_tokenizer *t) {
    static const size_t usual[INGOT_ALGORITHM_COUNT][3] = {[INGOT_BYTE_LEVEL_BPE] = {NO_TOKEN, NO_TOKEN, NO_TOKEN},
                                                           [INGOT_SCORED_BPE] = {1, 2, 0},
                                                           [INGOT_MARKED_BPE] = {NO_TOKEN, NO_TOKEN, NO_TOKEN},
                                                           [INGOT_UNIGRAM] = {NO_TOKEN, 1, 2},
                                                           [INGOT_WORDPIECE] = {101, NO_TOKEN, 100}};
    for (size_t i = 0; i < INGOT_SPECIAL_COUNT; i++)
        t->ids[i] = id_under(t, ingot_specials[i].llama, i <= INGOT_UNKNOWN ? usual[t->algorithm][i] : NO_TOKEN);
    const bool is_wordpiece = t->algorithm == INGOT_WORDPIECE;
    if (is_wordpiece) {
        t->ids[INGOT_EOS] = t->ids[INGOT_SEPARATOR] = id_under(t, ingot_specials[INGOT_SEPARATOR].llama, 102);
        t->ids[INGOT_CLASSIFIER] = t->ids[INGOT_BOS];
    }
    const bool by_default[] = {t->rule ? t->rule->ignores_merges : t->algorithm != INGOT_UNIGRAM,
                               t->algorithm == INGOT_UNIGRAM};
    for (size_t edge = 0; edge < 2; edge++) {
        t->adds[edge] =
            t->ids[edge] != NO_TOKEN &&
            (is_wordpiece || ingot_metadata_flag_or(t->metadata, ingot_adding_keys[edge], by_default[edge]));
    }
}

static void write_settings(const ingot_llama_tokenizer *t, ingot_bytes *out) {
    ingot_bytes_text(out, "{\n");
    for (size_t i = 0; i < INGOT_SPECIAL_COUNT; i++) {
        /* To name an ordinary token would make it an added one, and to name none leaves a class its default. */
        const ingot_token *token = t->ids[i] == NO_TOKEN ? NULL : &t->vocabulary.tokens[t->ids[i]];
        ingot_bytes_printf(out, "  \"%s\": ", ingot_specials[i].text);
        if (token && token->type != INGOT_TOKEN_NORMAL) {
            ingot_json_write_text(out, token->text, token->length);
        } else {
            ingot_bytes_text(out, "null");
        }
        ingot_bytes_text(out, ",\n");
    }
    const uint64_t context = ingot_architecture_count(t->metadata, "context_length", 0);
    if (context > 0) ingot_bytes_printf(out, "  \"model_max_length\": %" PRIu64 ",\n", context);
    ingot_bytes_printf(out,
                       "  \"clean_up_tokenization_spaces\": %s,\n"
                       "  \"model_input_names\": [\"input_ids\", %s\"attention_mask\"],\n"
                       "  \"tokenizer_class\": \"PreTrainedTokenizerFast\"\n}\n",
                       ingot_metadata_flag_or(t->metadata, INGOT_TOKENIZER_KEY("clean_spaces"), false) ? "true"
                                                                                                       : "false",
                       t->algorithm == INGOT_WORDPIECE ? "\"token_type_ids\", " : "");
}

/* llama.cpp also stops at some tokens for their spelling. Those count that the chat template writes. */
static bool is_stop(const ingot_llama_tokenizer *t, const ingot_value *template, size_t id) {
    const ingot_token *token = &t->vocabulary.tokens[id];
    return template->type == INGOT_VALUE_STRING && token->type != INGOT_TOKEN_NORMAL &&
           ingot_llama_stops_at(&t->vocabulary, id) &&
           ingot_find_text(template->as.string.data, template->as.string.length, token->text, token->length);
}

static void write_generation(const ingot_llama_tokenizer *t, ingot_bytes *out) {
    ingot_bytes_text(out, "{\n");
    ingot_sampling_to_hf(t->metadata, out);
    if (t->ids[INGOT_BOS] != NO_TOKEN) ingot_bytes_printf(out, "  \"bos_token_id\": %zu,\n", t->ids[INGOT_BOS]);
    if (t->ids[INGOT_PADDING] != NO_TOKEN) ingot_bytes_printf(out, "  \"pad_token_id\": %zu,\n", t->ids[INGOT_PADDING]);
    const size_t start = id_under(t, ingot_architecture_key(t->metadata, "decoder_start_token_id").text, NO_TOKEN);
    if (start != NO_TOKEN) ingot_bytes_printf(out, "  \"decoder_start_token_id\": %zu,\n", start);

    uint64_t stops[32] = {t->ids[INGOT_EOS]};
    size_t count = stops[0] != NO_TOKEN;
    const size_t eot = id_under(t, INGOT_TOKENIZER_KEY("eot_token_id"), NO_TOKEN),
                 eom = id_under(t, INGOT_TOKENIZER_KEY("eom_token_id"), NO_TOKEN);
    const ingot_value template = ingot_value_or_none(t->metadata, INGOT_TEMPLATE_KEY);
    for (size_t id = 0; id < t->vocabulary.end && count < INGOT_COUNT_OF(stops); id++) {
        if (id != t->ids[INGOT_EOS] && (id == eot || id == eom || is_stop(t, &template, id))) stops[count++] = id;
    }
    ingot_bytes_text(out, "  \"eos_token_id\": ");
    if (count > 1) ingot_json_write_u64s(out, stops, count);
    if (count == 1) ingot_bytes_printf(out, "%" PRIu64, stops[0]);
    ingot_bytes_text(out, count == 0 ? "null\n}\n" : "\n}\n");
}

ingot_status ingot_put_file(const ingot_file_sink *sink, const char *name, ingot_status status, ingot_bytes *content,
                            ingot_error *err) {
    if (status == INGOT_OK) status = ingot_bytes_check(content, err);
    if (status == INGOT_OK) status = sink->put(sink->context, name, content, err);
    ingot_bytes_free(content);
    return status;
}

/* A name comes from a key, and must not lead out of the folder. */
static bool is_plain_name(const char *name) {
    const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    return length > 0 && length <= 100 && name[length] == '\0';
}

static ingot_status put_templates(const ingot_metadata *metadata, const ingot_file_sink *sink, ingot_notes *notes,
                                  ingot_error *err) {
    ingot_value value;
    const char *key;
    for (size_t i = 0; (key = ingot_metadata_at(metadata, i, &value)); i++) {
        const bool is_named = ingot_starts_with(key, INGOT_TEMPLATE_KEY ".");
        if (value.type != INGOT_VALUE_STRING || (!is_named && strcmp(key, INGOT_TEMPLATE_KEY) != 0)) continue;
        const char *name = is_named ? key + strlen(INGOT_TEMPLATE_KEY ".") : NULL;
        if (name && !is_plain_name(name)) {
            ingot_warn(notes, NULL, "%.100s is left out, as no file can have its name", key);
            continue;
        }
        char file[160] = "chat_template.jinja";
        if (name) snprintf(file, sizeof file, "additional_chat_templates/%s.jinja", name);
        ingot_bytes text = {0};
        ingot_bytes_append(&text, value.as.string.data, value.as.string.length);
        INGOT_TRY(ingot_put_file(sink, file, INGOT_OK, &text, err));
    }
    return INGOT_OK;
}

static ingot_status put_tokenizer(ingot_llama_tokenizer *t, const ingot_file_sink *sink, ingot_notes *notes,
                                  ingot_error *err) {
    const ingot_value pre = ingot_value_or_none(t->metadata, INGOT_TOKENIZER_KEY("pre"));
    const bool has_pre = pre.type == INGOT_VALUE_STRING;
    if (t->algorithm == INGOT_BYTE_LEVEL_BPE && has_pre)
        t->rule = ingot_pre_tokenizer_named(pre.as.string.data, pre.as.string.length);
    INGOT_TRY(read_vocabulary(t, err));
    read_special_tokens(t);
    ingot_bytes out = {0};
    write_generation(t, &out);
    INGOT_TRY(ingot_put_file(sink, INGOT_GENERATION_FILE, INGOT_OK, &out, err));
    if (t->algorithm == INGOT_BYTE_LEVEL_BPE && !t->rule) {
        ingot_warn(notes, NULL,
                   "the folder has no tokenizer, as the pre-tokenizer '%.*s' is not known; copy in the model's own",
                   has_pre ? (int)ingot_min(pre.as.string.length, 100) : 7, has_pre ? pre.as.string.data : "default");
        return INGOT_OK;
    }
    INGOT_TRY(ingot_put_file(sink, "tokenizer.json", ingot_write_description(t, &out, err), &out, err));
    write_settings(t, &out);
    return ingot_put_file(sink, "tokenizer_config.json", INGOT_OK, &out, err);
}

ingot_status ingot_tokenizer_to_hf(const ingot_metadata *metadata, const ingot_file_sink *sink, ingot_notes *notes,
                                   ingot_error *err) {
    INGOT_TRY(put_templates(metadata, sink, notes, err));
    ingot_llama_tokenizer t = {.metadata = metadata, .algorithm = ingot_algorithm_of(metadata)};
    const ingot_value tokens = ingot_value_or_none(metadata, INGOT_TOKENIZER_KEY("tokens"));
    if (t.algorithm == INGOT_ALGORITHM_COUNT || !ingot_is_array_of(&tokens, INGOT_VALUE_STRING) ||
        tokens.as.array.count == 0) {
        ingot_warn(
            notes, NULL,
            "the folder has no tokenizer, as the file holds none that transformers has; copy in the model's own");
        return INGOT_OK;
    }
    const ingot_status status = put_tokenizer(&t, sink, notes, err);
    ingot_vocabulary_free(&t.vocabulary);
    return status;
}

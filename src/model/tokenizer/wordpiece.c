/* WordPiece, from tokenizer.json or vocab.txt. llama.cpp always lowercases the text, strips its accents, and cuts it
 * as BERT does. */
#include <string.h>

#include "model/tokenizer/parts.h"

/* A token's id is its line's number, so an empty line counts. */
static ingot_status read_lines(ingot_vocabulary *v, const char *line, ingot_error *err) {
    for (uint64_t id = 0; *line; id++) {
        const size_t size = strcspn(line, "\n");
        size_t length = size;
        while (length > 0 && strchr(" \t", line[length - 1])) length--;
        if (length > 0)
            INGOT_TRY(
                ingot_vocabulary_put(v, id, (ingot_token){line, (uint32_t)length, .type = INGOT_TOKEN_NORMAL}, err));
        line += size + (line[size] == '\n');
    }
    return INGOT_OK;
}

static ingot_status read_model(ingot_tokenizer *t, const ingot_json *model, ingot_error *err) {
    const ingot_json *prefix = ingot_setting(model, "continuing_subword_prefix"), *ids = ingot_json_get(model, "vocab");
    if (!ingot_json_first(ids, INGOT_JSON_OBJECT))
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "its WordPiece model has no vocabulary");
    if (prefix && !ingot_json_equals(prefix, "##"))
        return ingot_setting_refuse(model, "continuing_subword_prefix", err);
    return ingot_vocabulary_put_all(&t->vocabulary, ids, err);
}

/* Markers such as [CLS] do not count. */
static const ingot_token *find_capital(const ingot_vocabulary *v) {
    for (const ingot_token *token = v->tokens; token < v->tokens + v->end; token++) {
        for (size_t i = 0; i < token->length && token->text[0] != '[' && token->text[0] != '<'; i++) {
            if (token->text[i] >= 'A' && token->text[i] <= 'Z') return token;
        }
    }
    return NULL;
}

/* BERT's class goes by its settings, and any other by the normalizer. */
static bool is_on(const ingot_tokenizer *t, const char *setting, const char *option, bool otherwise) {
    const bool by_step =
        ingot_flag_or(ingot_find_step(t->description, "normalizer", "BertNormalizer"), option, otherwise);
    return ingot_tokenizer_class_is(t, "Bert") ? ingot_flag_or(t->settings, setting, by_step) : by_step;
}

static ingot_status check_normalizing(const ingot_tokenizer *t, ingot_error *err) {
    const bool is_bert =
        ingot_tokenizer_class_is(t, "Bert") || ingot_find_step(t->description, "normalizer", "BertNormalizer");
    const bool lowercases =
        is_on(t, "do_lower_case", "lowercase", is_bert) || ingot_find_step(t->description, "normalizer", "Lowercase");
    const ingot_token *capital = lowercases ? NULL : find_capital(&t->vocabulary);
    if (capital) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "unsupported tokenizer: do_lower_case is off and its vocabulary is cased, as '%.*s' shows, "
                          "but llama.cpp lowercases every text",
                          INGOT_TOKEN_SHOWN(capital));
    }
    const bool strips = is_on(t, "strip_accents", "strip_accents", is_bert && lowercases) ||
                        ingot_find_step(t->description, "normalizer", "StripAccents");
    const char *off = !lowercases                                                            ? "do_lower_case"
                      : !strips                                                              ? "strip_accents"
                      : !is_on(t, "tokenize_chinese_chars", "handle_chinese_chars", is_bert) ? "tokenize_chinese_chars"
                                                                                             : NULL;
    if (off)
        ingot_warn(t->notes, NULL, "the tokenizer has %s off and llama.cpp has it on, so some text gets other tokens",
                   off);
    return INGOT_OK;
}

ingot_status ingot_read_wordpiece(ingot_tokenizer *t, ingot_error *err) {
    t->algorithm = INGOT_WORDPIECE;
    size_t size;
    if (!t->description) INGOT_TRY(ingot_load_text(t->folder, t->file, INGOT_JSON_MAX_BYTES, &t->text, &size, err));
    ingot_status status = t->description ? read_model(t, ingot_json_get(t->description, "model"), err)
                                         : read_lines(&t->vocabulary, t->text, err);
    if (status == INGOT_OK) status = ingot_vocabulary_index(&t->vocabulary, err);
    if (status == INGOT_OK) status = check_normalizing(t, err);
    return ingot_in_source(t->folder, t->file, status, err);
}

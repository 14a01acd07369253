#include "model/tokenizer/tokenizer.h"

#include <stdlib.h>

#include "model/keys.h"
#include "model/tokenizer/parts.h"

static ingot_status read_tokens(ingot_tokenizer *t, bool may_be_sentencepiece, ingot_error *err) {
    const bool is_sentencepiece = may_be_sentencepiece && ingot_source_has(t->folder, INGOT_SENTENCEPIECE_FILE);
    INGOT_TRY(is_sentencepiece ? ingot_tokenizer_read_sentencepiece(t, err) : ingot_tokenizer_read_bpe(t, err));
    return ingot_tokenizer_read_added_tokens(t, err);
}

/* llama.cpp puts a space before a text unless it is told not to. */
static ingot_status write_space_prefix(const ingot_tokenizer *t, ingot_error *err) {
    bool adds = false;
    const bool is_stated = ingot_json_bool(ingot_json_get(t->settings.root, "add_prefix_space"), &adds);
    if (!is_stated && !t->lacks_space_prefix) return INGOT_OK;
    return ingot_metadata_set(t->metadata, INGOT_TOKENIZER_KEY("add_space_prefix"),
                              &(ingot_value){INGOT_VALUE_BOOL, .as.b = adds}, err);
}

static ingot_status translate(ingot_tokenizer *t, const char *pre_tokenizer, ingot_error *err) {
    const bool is_gpt2 = ingot_architecture_is(t->metadata, "gpt2");
    const char *usual = is_gpt2 ? "gpt-2" : ingot_architecture_is(t->metadata, "llama") ? NULL : "qwen2";
    INGOT_TRY(ingot_load_settings(t->folder, INGOT_TOKENIZER_FILE, &t->description, err));
    INGOT_TRY(ingot_load_settings(t->folder, INGOT_TOKENIZER_CONFIG_FILE, &t->settings, err));
    t->tokens = calloc(t->count, sizeof *t->tokens);
    if (!t->tokens) return ingot_fail_memory(err);
    INGOT_TRY(read_tokens(t, !is_gpt2, err));
    INGOT_TRY(
        ingot_metadata_set_string(t->metadata, INGOT_TOKENIZER_KEY("model"), t->is_byte_level ? "gpt2" : "llama", err));
    INGOT_TRY(ingot_tokenizer_write_pre(t, pre_tokenizer, usual, err));
    INGOT_TRY(ingot_tokenizer_write_tokens(t, err));
    INGOT_TRY(ingot_tokenizer_write_special_tokens(t, err));
    INGOT_TRY(write_space_prefix(t, err));
    return ingot_tokenizer_write_chat_templates(t, err);
}

ingot_status ingot_tokenizer_to_llama(const ingot_source *folder, const ingot_json *config, uint64_t count,
                                      const char *pre_tokenizer, ingot_model *model, ingot_error *err) {
    ingot_tokenizer t = {
        .folder = folder, .model_config = config, .metadata = &model->metadata, .notes = &model->notes, .count = count};
    const ingot_status status = translate(&t, pre_tokenizer, err);
    ingot_json_free(&t.description);
    ingot_json_free(&t.settings);
    ingot_json_free(&t.old_vocabulary);
    ingot_json_free(&t.old_added_tokens);
    free(t.sentencepiece);
    free(t.tokens);
    return status;
}

bool ingot_token_id(const ingot_metadata *metadata, const char *text, uint64_t *id) {
    ingot_value tokens, token;
    if (!ingot_metadata_get(metadata, INGOT_TOKENIZER_KEY("tokens"), &tokens)) return false;
    for (uint64_t i = 0; ingot_value_next(&tokens, &token); i++) {
        if (!ingot_value_equals_text(&token, text)) continue;
        *id = i;
        return true;
    }
    return false;
}

ingot_status ingot_tokenizer_to_hf(const ingot_metadata *metadata, const ingot_file_sink *sink, ingot_notes *notes,
                                   ingot_error *err) {
    (void)metadata, (void)sink, (void)notes, (void)err;
    return INGOT_OK;
}

#include "model/tokenizer/tokenizer.h"

#include <stdlib.h>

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

static ingot_status translate(ingot_tokenizer *t, const ingot_architecture *architecture, const char *pre_tokenizer,
                              ingot_error *err) {
    INGOT_TRY(ingot_load_settings(t->folder, INGOT_TOKENIZER_FILE, &t->description, err));
    INGOT_TRY(ingot_load_settings(t->folder, INGOT_TOKENIZER_CONFIG_FILE, &t->settings, err));
    t->tokens = calloc(t->count, sizeof *t->tokens);
    if (!t->tokens) return ingot_fail_memory(err);
    INGOT_TRY(read_tokens(t, architecture->family->may_use_sentencepiece, err));
    INGOT_TRY(
        ingot_metadata_set_string(t->metadata, INGOT_TOKENIZER_KEY("model"), t->is_byte_level ? "gpt2" : "llama", err));
    INGOT_TRY(ingot_tokenizer_write_pre(t, pre_tokenizer, architecture->usual_pre_tokenizer, err));
    INGOT_TRY(ingot_tokenizer_write_tokens(t, err));
    INGOT_TRY(ingot_tokenizer_write_special_tokens(t, err));
    INGOT_TRY(write_space_prefix(t, err));
    return ingot_tokenizer_write_chat_templates(t, err);
}

ingot_status ingot_tokenizer_to_llama(const ingot_source *folder, const ingot_config *config, const ingot_json *json,
                                      const char *pre_tokenizer, ingot_model *model, ingot_error *err) {
    ingot_tokenizer t = {.folder = folder,
                         .model_config = json,
                         .metadata = &model->metadata,
                         .notes = &model->notes,
                         .count = config->sizes[INGOT_SIZE_VOCABULARY]};
    const ingot_status status = translate(&t, config->architecture, pre_tokenizer, err);
    ingot_json_free(&t.description);
    ingot_json_free(&t.settings);
    ingot_json_free(&t.old_vocabulary);
    ingot_json_free(&t.old_added_tokens);
    free(t.sentencepiece);
    free(t.tokens);
    return status;
}

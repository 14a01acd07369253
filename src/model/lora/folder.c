#include "model/lora/folder.h"

#include <inttypes.h>

#include "base/json_writer.h"
#include "base/settings.h"
#include "source/load.h"
#include "storage/buffer.h"

#define TIE_KEY "tie_word_embeddings"
#define VOCABULARY_KEY "vocab_size"

/* A set's files make sense only together, so an adapter with one of the set replaces them all. */
static const char *const vocabulary_files[] = {
    "tokenizer.json", "tokenizer.model",         "vocab.json",  "vocab.txt", "merges.txt",
    "spiece.model",   "sentencepiece.bpe.model", "tekken.json", NULL};
static const char *const token_files[] = {"tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
                                          NULL};
static const char *const template_files[] = {"chat_template.jinja", "chat_template.json", "additional_chat_templates",
                                             NULL};
/* sentence-transformers names a module's folder by its place and its class. */
static const char *const module_files[] = {"modules.json",
                                           "sentence_bert_config.json",
                                           "config_sentence_transformers.json",
                                           "1_Pooling",
                                           "2_Dense",
                                           "2_Normalize",
                                           "3_Dense",
                                           "3_Normalize",
                                           "4_Normalize",
                                           NULL};

static bool has_any(const ingot_source *folder, const char *const *names) {
    while (folder && *names && !ingot_source_has(folder, *names)) names++;
    return folder && *names;
}

static ingot_status take_set(ingot_source *folder, const ingot_source *from, const char *const *names,
                             ingot_error *err) {
    for (; *names; names++) INGOT_TRY(ingot_source_redirect(folder, *names, from, err));
    return INGOT_OK;
}

/* tokenizer_config.json may hold the chat template, which the base's template files must then not outrank. */
static ingot_status has_template(const ingot_source *folder, bool *out, ingot_error *err) {
    ingot_json_document settings;
    INGOT_TRY(ingot_load_settings(folder, token_files[0], &settings, err));
    *out = ingot_setting(settings.root, "chat_template") || has_any(folder, template_files);
    ingot_json_free(&settings);
    return INGOT_OK;
}

static ingot_status take_tokenizer(ingot_model *merged, const ingot_model *adapter, ingot_error *err) {
    const ingot_source *from = adapter->folder;
    if (!from) return INGOT_OK;
    const bool has_vocabulary = has_any(from, vocabulary_files),
               has_tokens = has_vocabulary || has_any(from, token_files);
    bool has_own_template;
    INGOT_TRY(has_template(from, &has_own_template, err));
    if (has_vocabulary) INGOT_TRY(take_set(merged->folder, from, vocabulary_files, err));
    if (has_tokens) INGOT_TRY(take_set(merged->folder, from, token_files, err));
    if (has_own_template) INGOT_TRY(take_set(merged->folder, from, template_files, err));
    if (has_tokens || has_own_template)
        ingot_inform(&merged->notes, NULL, "the %s is taken from %.300s", has_tokens ? "tokenizer" : "chat template",
                     adapter->path);
    return INGOT_OK;
}

/* An embedder may be trained with other pooling than its base has, or from a base that has none. */
static ingot_status take_modules(ingot_model *merged, const ingot_model *adapter, ingot_error *err) {
    if (!adapter->folder || !ingot_source_has(adapter->folder, module_files[0])) return INGOT_OK;
    ingot_inform(&merged->notes, NULL, "the pooling is taken from %.300s", adapter->path);
    return take_set(merged->folder, adapter->folder, module_files, err);
}

/* The text model's settings are at the top, or in text_config. */
static void write_config(const ingot_json *object, const ingot_lora_folder_changes *changes, ingot_bytes *out) {
    const char *separator = "{\n  ";
    INGOT_JSON_EACH_KEY (key, object) {
        if (changes->unties && ingot_json_equals(key, TIE_KEY)) continue;
        if (changes->vocabulary && ingot_json_equals(key, VOCABULARY_KEY)) continue;
        ingot_bytes_text(out, separator);
        separator = ",\n  ";
        ingot_json_write_value(out, key);
        ingot_bytes_text(out, ": ");
        if (ingot_json_equals(key, "text_config") && ingot_json_first(key + 1, INGOT_JSON_OBJECT)) {
            write_config(key + 1, changes, out);
        } else {
            ingot_json_write_value(out, key + 1);
        }
    }
    if (changes->vocabulary && (ingot_setting(object, VOCABULARY_KEY) || !ingot_setting(object, "text_config"))) {
        ingot_bytes_printf(out, "%s\"" VOCABULARY_KEY "\": %" PRIu64, separator, changes->vocabulary);
        separator = ",\n  ";
    }
    if (changes->unties) ingot_bytes_printf(out, "%s\"" TIE_KEY "\": false", separator);
    ingot_bytes_text(out, "\n}\n");
}

ingot_status ingot_lora_update_folder(ingot_model *merged, const ingot_json *config,
                                      const ingot_lora_folder_changes *changes, const ingot_lora *adapters,
                                      size_t count, ingot_error *err) {
    ingot_source *folder;
    INGOT_TRY(ingot_source_below(merged->folder, "", &folder, err));
    ingot_source_release(merged->folder);
    merged->folder = folder;
    merged->has_adapter = false;
    /* An adapter that lies beside its base would be loaded on top of the merged weights. */
    INGOT_TRY(ingot_source_redirect(folder, "adapter_config.json", NULL, err));
    bool has_tokens = false;
    for (size_t i = 0; i < count; i++) {
        INGOT_TRY(take_tokenizer(merged, adapters[i].file, err));
        INGOT_TRY(take_modules(merged, adapters[i].file, err));
        has_tokens |=
            has_any(adapters[i].file->folder, vocabulary_files) || has_any(adapters[i].file->folder, token_files);
    }
    if (changes->vocabulary && !has_tokens) {
        ingot_warn(&merged->notes, NULL,
                   "the adapter has a vocabulary of %" PRIu64 " tokens but no tokenizer, so any that were added in "
                   "training are lost; save the tokenizer in the adapter's folder",
                   changes->vocabulary);
    }
    if (!config || (!changes->vocabulary && !changes->unties)) return INGOT_OK;
    ingot_bytes text = {0};
    write_config(config, changes, &text);
    ingot_buffer *bytes = NULL;
    ingot_source *file = NULL;
    ingot_status status = ingot_bytes_check(&text, err);
    if (status == INGOT_OK) status = ingot_buffer_copy_of(text.data, text.size, &bytes, err);
    if (status == INGOT_OK) status = ingot_source_of_buffer(bytes, INGOT_CONFIG_FILE, &file, err);
    if (status == INGOT_OK) status = ingot_source_redirect(folder, INGOT_CONFIG_FILE, file, err);
    ingot_source_release(file);
    ingot_buffer_release(bytes);
    ingot_bytes_free(&text);
    return status;
}

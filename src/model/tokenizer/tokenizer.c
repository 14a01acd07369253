/* The kinds of tokenizer, and the order of the steps that read one. */
#include "model/tokenizer/tokenizer.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/words.h"
#include "model/tokenizer/parts.h"

ingot_status ingot_tokenizer_load(ingot_tokenizer *t, const char *file, const ingot_json **out, ingot_error *err) {
    ingot_json_document *document = &t->documents[t->document_count++];
    const ingot_status status = ingot_load_settings(t->folder, file, document, err);
    *out = document->root;
    return status;
}

const ingot_json *ingot_tokenizer_model_setting(const ingot_tokenizer *t, const char *key) {
    const ingot_json *nested = ingot_setting(ingot_setting(t->model_config, "text_config"), key);
    return nested ? nested : ingot_setting(t->model_config, key);
}

/* The oldest files do not give their model's type. */
static bool describes(const ingot_tokenizer *t, const char *type) {
    const ingot_json *model = ingot_json_get(t->description, "model");
    if (ingot_setting(model, "type")) return ingot_step_is(model, type);
    if (ingot_json_is(ingot_json_get(model, "vocab"), INGOT_JSON_ARRAY)) return strcmp(type, "Unigram") == 0;
    return strcmp(type, ingot_setting(model, "merges") ? "BPE" : "WordPiece") == 0;
}

static bool is_wordpiece(const ingot_tokenizer *t) { return describes(t, "WordPiece"); }
static bool is_unigram(const ingot_tokenizer *t) { return describes(t, "Unigram"); }
static bool is_bpe(const ingot_tokenizer *t) { return describes(t, "BPE"); }

static bool is_marked_bpe(const ingot_tokenizer *t) {
    const ingot_json *description = t->description;
    const bool marks_spaces = ingot_find_step(description, "pre_tokenizer", "Metaspace") ||
                              ingot_step_matches(ingot_find_step(description, "normalizer", "Replace"), " ");
    return is_bpe(t) && (ingot_flag_or(ingot_json_get(description, "model"), "byte_fallback", false) ||
                         (marks_spaces && !ingot_find_step(description, "pre_tokenizer", "ByteLevel")));
}

static bool is_bert(const ingot_tokenizer *t) { return ingot_tokenizer_class_is(t, "Bert"); }
static bool has_usual_pre(const ingot_tokenizer *t) { return t->hf_class->pre; }

static ingot_status refuse_model(ingot_tokenizer *t, ingot_error *err) {
    const ingot_json *type = ingot_json_get(ingot_json_get(t->description, "model"), "type");
    return ingot_in_source(t->folder, t->file,
                           ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                      "unsupported tokenizer: its model is of type %s, and only BPE, Unigram and "
                                      "WordPiece convert",
                                      ingot_excerpt_of(type).text),
                           err);
}

typedef struct {
    const char *file;                             /* One that starts with "*" gives only the end of the name. */
    bool (*recognises)(const ingot_tokenizer *t); /* NULL if having the file is enough. */
    ingot_status (*read)(ingot_tokenizer *t, ingot_error *err);
} tokenizer_kind;

/* The first that fits decides. As in transformers, tokenizer.json outranks every other file. */
static const tokenizer_kind kinds[] = {
    {INGOT_TOKENIZER_FILE, is_marked_bpe, ingot_read_marked_bpe},
    {INGOT_TOKENIZER_FILE, is_bpe, ingot_read_byte_level},
    {INGOT_TOKENIZER_FILE, is_unigram, ingot_read_unigram},
    {INGOT_TOKENIZER_FILE, is_wordpiece, ingot_read_wordpiece},
    {INGOT_TOKENIZER_FILE, NULL, refuse_model},
    {INGOT_WORDPIECE_FILE, is_bert, ingot_read_wordpiece},
    {INGOT_OLD_VOCABULARY_FILE, has_usual_pre, ingot_read_old_byte_level},
    {INGOT_TEKKEN_FILE, NULL, ingot_read_tekken},
    {INGOT_SENTENCEPIECE_FILE, NULL, ingot_read_sentencepiece},
    {"spiece.model", NULL, ingot_read_sentencepiece},
    {"sentencepiece.bpe.model", NULL, ingot_read_sentencepiece},
    {"tiktoken.model", NULL, ingot_read_tiktoken},
    {INGOT_OLD_VOCABULARY_FILE, NULL, ingot_read_old_byte_level},
    {"*.tiktoken", NULL, ingot_read_tiktoken},
};

static bool find_file(const ingot_name_list *files, const char *wanted, const char **out) {
    for (size_t i = 0; i < files->count; i++) {
        *out = files->names[i];
        if (ingot_lists_word(wanted, *out)) return true;
    }
    return false;
}

static ingot_status read_kind(ingot_tokenizer *t, const ingot_name_list *files, ingot_error *err) {
    for (size_t i = 0; i < INGOT_COUNT_OF(kinds); i++) {
        if (find_file(files, kinds[i].file, &t->file) && (!kinds[i].recognises || kinds[i].recognises(t)))
            return kinds[i].read(t, err);
    }
    return ingot_in_source(t->folder, "",
                           ingot_fail(err, INGOT_ERR_NOT_FOUND,
                                      "the tokenizer is missing: put the model's " INGOT_TOKENIZER_FILE
                                      " or " INGOT_SENTENCEPIECE_FILE " in the folder, with its tokenizer_config.json; "
                                      "a fine-tune that adds no tokens can take its base's"),
                           err);
}

static ingot_status read_settings(ingot_tokenizer *t, ingot_error *err) {
    static const char *const unknown_to_llama[] = {"split_special_tokens", "fast_tokenizer_files"};
    INGOT_TRY(ingot_tokenizer_load(t, INGOT_TOKENIZER_FILE, &t->description, err));
    INGOT_TRY(ingot_tokenizer_load(t, INGOT_TOKENIZER_CONFIG_FILE, &t->settings, err));
    t->hf_class = ingot_tokenizer_class_of(t);
    for (size_t i = 0; i < INGOT_COUNT_OF(unknown_to_llama); i++) {
        const ingot_json *value = ingot_setting(t->settings, unknown_to_llama[i]);
        if (value && value->kind != INGOT_JSON_FALSE)
            ingot_warn(t->notes, NULL, INGOT_TOKENIZER_CONFIG_FILE "'s %s is not followed", unknown_to_llama[i]);
    }
    return INGOT_OK;
}

static ingot_status write_keys(ingot_tokenizer *t, ingot_error *err) {
    INGOT_TRY(
        ingot_metadata_set_string(t->metadata, INGOT_TOKENIZER_KEY("model"), ingot_algorithm_names[t->algorithm], err));
    if (t->algorithm != INGOT_MARKED_BPE)
        INGOT_TRY(ingot_metadata_set_string(t->metadata, INGOT_TOKENIZER_KEY("pre"), t->pre ? t->pre : "default", err));
    INGOT_TRY(
        ingot_in_source(t->folder, "", ingot_vocabulary_write(&t->vocabulary, t->algorithm, t->metadata, err), err));
    INGOT_TRY(ingot_tokenizer_write_special_tokens(t, err));
    INGOT_TRY(ingot_tokenizer_write_spaces(t, err));
    const bool has_nfc = ingot_find_step(t->description, "normalizer", "NFC");
    if (t->description && t->algorithm == INGOT_BYTE_LEVEL_BPE && (has_nfc || ingot_normalizes_to_nfc(t->metadata)))
        INGOT_TRY(ingot_metadata_set_flag(t->metadata, INGOT_NFC_KEY, has_nfc, err));
    return ingot_tokenizer_write_chat_templates(t, err);
}

static ingot_status translate(ingot_tokenizer *t, const ingot_name_list *files, ingot_error *err) {
    const bool has_choice = t->pre;
    INGOT_TRY(read_settings(t, err));
    INGOT_TRY(read_kind(t, files, err));
    if (has_choice && t->algorithm != INGOT_BYTE_LEVEL_BPE)
        ingot_warn(t->notes, NULL, "--pre-tokenizer has no effect, as only byte-level BPE has one");
    if (t->description) INGOT_TRY(ingot_in_source(t->folder, t->file, ingot_tokenizer_read_steps(t, err), err));
    INGOT_TRY(ingot_tokenizer_add_tokens(t, err));
    ingot_tokenizer_check_scores(t);
    return write_keys(t, err);
}

ingot_status ingot_tokenizer_to_llama(const ingot_source *folder, const ingot_json *config, uint64_t count,
                                      const char *pre_tokenizer, ingot_model *model, ingot_error *err) {
    ingot_tokenizer t = {.folder = folder,
                         .model_config = config,
                         .metadata = &model->metadata,
                         .notes = &model->notes,
                         .pre = pre_tokenizer};
    ingot_name_list files = {0};
    ingot_status status = ingot_source_list(folder, "", &files, err);
    if (status == INGOT_OK) status = ingot_vocabulary_create(&t.vocabulary, count, err);
    if (status == INGOT_OK) status = translate(&t, &files, err);
    ingot_name_list_free(&files);
    for (size_t i = 0; i < t.document_count; i++) ingot_json_free(&t.documents[i]);
    free(t.text);
    ingot_vocabulary_free(&t.vocabulary);
    ingot_bytes_free(&t.character_map);
    return status;
}

bool ingot_token_id(const ingot_metadata *metadata, const char *text, uint64_t *id) {
    ingot_value tokens = ingot_value_or_none(metadata, INGOT_TOKENIZER_KEY("tokens")), token;
    for (uint64_t i = 0; ingot_value_next(&tokens, &token); i++) {
        if (!ingot_value_equals_text(&token, text)) continue;
        *id = i;
        return true;
    }
    return false;
}

/* The tokens that begin, end and pad a text. */
#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "model/tokenizer/parts.h"

#define NO_TOKEN UINT64_MAX

typedef struct {
    const char *text_key, *id_key; /* In tokenizer_config.json and config.json. */
    const char *llama_key;
} special_kind;

enum { BOS, EOS, KIND_COUNT = 6 };

static const special_kind kinds[KIND_COUNT] = {
    [BOS] = {"bos_token", "bos_token_id", INGOT_TOKENIZER_KEY("bos_token_id")},
    [EOS] = {"eos_token", "eos_token_id", INGOT_TOKENIZER_KEY("eos_token_id")},
    {"unk_token", "unk_token_id", INGOT_TOKENIZER_KEY("unknown_token_id")},
    {"pad_token", "pad_token_id", INGOT_TOKENIZER_KEY("padding_token_id")},
    {"sep_token", "sep_token_id", INGOT_TOKENIZER_KEY("seperator_token_id")}, /* llama.cpp spells it so. */
    {"mask_token", "mask_token_id", INGOT_TOKENIZER_KEY("mask_token_id")},
};

static uint64_t id_of(const ingot_tokenizer *t, const ingot_json *text, bool only_added) {
    for (size_t id = 0; ingot_json_is(text, INGOT_JSON_STRING) && id < t->count; id++) {
        const ingot_token *token = &t->tokens[id];
        if (token->text && (token->is_added || !only_added) && token->length == text->length &&
            memcmp(token->text, text->text, text->length) == 0)
            return id;
    }
    return NO_TOKEN;
}

static uint64_t find_special(const ingot_tokenizer *t, const special_kind *kind) {
    const ingot_json *text = ingot_setting(t->settings.root, kind->text_key);
    if (ingot_json_is(text, INGOT_JSON_OBJECT)) text = ingot_json_get(text, "content");
    uint64_t id = id_of(t, text, true);
    if (id != NO_TOKEN) return id;
    const ingot_json *given = ingot_setting(t->model_config, kind->id_key);
    if (ingot_json_is(given, INGOT_JSON_ARRAY)) given = ingot_json_first(given, INGOT_JSON_ARRAY);
    return ingot_json_u64(given, &id) ? id : id_of(t, text, false);
}

/* What the post-processor puts round a single text. NULL if it has no template. */
static const ingot_json *find_template(const ingot_tokenizer *t) {
    const ingot_steps steps = ingot_steps_of(t->description.root, "post_processor");
    for (size_t i = 0; i < steps.count; i++) {
        if (ingot_step_is(steps.items[i], "TemplateProcessing")) return ingot_json_get(steps.items[i], "single");
    }
    return NULL;
}

static uint64_t token_at_edge(const ingot_tokenizer *t, const ingot_json *template, size_t edge) {
    const ingot_json *piece = NULL;
    INGOT_JSON_EACH_ITEM (item, template) {
        if (!piece || edge == EOS) piece = item;
    }
    return id_of(t, ingot_json_get(ingot_json_get(piece, "SpecialToken"), "id"), false);
}

/* Whether BOS or EOS is added to every text. The template may also be all that names that token. */
static ingot_status write_adding(const ingot_tokenizer *t, size_t edge, uint64_t *id, ingot_error *err) {
    const ingot_json *template = find_template(t);
    const uint64_t added = token_at_edge(t, template, edge);
    if (*id == NO_TOKEN) *id = added;
    const bool by_structure = template ? added != NO_TOKEN && added == *id : edge == BOS && !t->is_byte_level;
    const bool adds = ingot_flag_or(t->settings.root, edge == BOS ? "add_bos_token" : "add_eos_token", by_structure);
    if (added != NO_TOKEN && added != *id) {
        ingot_warn(t->notes, NULL, "the tokenizer adds token %" PRIu64 " to every text; llama.cpp can add only its %s",
                   added, kinds[edge].text_key);
    }
    /* For SentencePiece, llama.cpp's own defaults are the usual ones. */
    if (adds && *id == NO_TOKEN && t->is_byte_level) {
        return ingot_in_source(
            t->folder, INGOT_TOKENIZER_CONFIG_FILE,
            ingot_fail(err, INGOT_ERR_BAD_FILE, "it adds a %s to every text, but names none", kinds[edge].text_key),
            err);
    }
    return ingot_metadata_set(t->metadata,
                              edge == BOS ? INGOT_TOKENIZER_KEY("add_bos_token") : INGOT_TOKENIZER_KEY("add_eos_token"),
                              &(ingot_value){INGOT_VALUE_BOOL, .as.b = adds}, err);
}

static ingot_status write_id(const ingot_tokenizer *t, size_t kind, uint64_t id, ingot_error *err) {
    if (id < t->count) return ingot_metadata_set_count(t->metadata, kinds[kind].llama_key, INGOT_VALUE_U32, id, err);
    if (id == NO_TOKEN) {
        if (kind == EOS && t->is_byte_level)
            ingot_warn(t->notes, NULL, "the model names no eos_token, so llama.cpp will guess where a text ends");
        return INGOT_OK;
    }
#define PAST_THE_END "%s %" PRIu64 " is past the vocab_size of %zu"
    if (kind == BOS || kind == EOS) {
        return ingot_in_source(t->folder, "config.json",
                               ingot_fail(err, INGOT_ERR_BAD_FILE, PAST_THE_END, kinds[kind].id_key, id, t->count),
                               err);
    }
    ingot_warn(t->notes, NULL, PAST_THE_END ", and is left out", kinds[kind].id_key, id, t->count);
    return INGOT_OK;
}

ingot_status ingot_tokenizer_write_special_tokens(const ingot_tokenizer *t, ingot_error *err) {
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        uint64_t id = find_special(t, &kinds[kind]);
        if (kind == BOS || kind == EOS) INGOT_TRY(write_adding(t, kind, &id, err));
        INGOT_TRY(write_id(t, kind, id, err));
    }
    return INGOT_OK;
}

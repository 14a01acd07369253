/* What happens to spaces: before a text, between words, and round added tokens. */
#include <string.h>

#include "base/text.h"
#include "base/words.h"
#include "model/tokenizer/parts.h"

#define NAME_KEY "general.name"

/* By its name alone, llama.cpp takes a model for one that drops the spaces after its special tokens. */
static ingot_status avoid_phi3_name(const ingot_tokenizer *t, ingot_error *err) {
    const ingot_vocabulary *v = &t->vocabulary;
    if (!ingot_is_named_phi3(t->metadata)) return INGOT_OK;
    for (size_t id = 0; id < v->end; id++) {
        if (v->tokens[id].strips_right) {
            if (!ingot_phi3_missing_token(v)) return INGOT_OK;
            break;
        }
    }
    ingot_value rest = ingot_value_or_none(t->metadata, NAME_KEY);
    ingot_bytes name = {0};
    for (size_t at; (at = ingot_find_phi3(&rest)) > 0; rest.as.string.data += at, rest.as.string.length -= at) {
        ingot_bytes_append(&name, rest.as.string.data, at - (rest.as.string.data[at - 1] == '-'));
        ingot_bytes_text(&name, "_");
    }
    ingot_bytes_append(&name, rest.as.string.data, rest.as.string.length);
    ingot_status status = ingot_bytes_check(&name, err);
    if (status == INGOT_OK) {
        ingot_inform(t->notes, NULL,
                     NAME_KEY " is '%.100s', since llama.cpp takes a model named Phi-3 to have that model's tokenizer",
                     (char *)name.data);
        status = ingot_metadata_set_text(t->metadata, NAME_KEY, (char *)name.data, name.size, err);
    }
    ingot_bytes_free(&name);
    return status;
}

/* The setting of an added token that llama.cpp does not follow, or NULL. */
static const char *unfollowed(const ingot_tokenizer *t, const ingot_token *token, bool is_phi3) {
    if (token->is_whole_word) return "single_word";
    if (t->algorithm == INGOT_WORDPIECE || t->collapses_spaces) return NULL;
    if (token->strips_left) return "lstrip";
    if (token->strips_right && !(is_phi3 && ingot_phi3_strips_after(token))) return "rstrip";
    const bool has_mark = token->is_added && token->type == INGOT_TOKEN_USER_DEFINED &&
                          ingot_find_text(token->text, token->length, INGOT_SPACE_MARK, strlen(INGOT_SPACE_MARK));
    return has_mark && t->algorithm == INGOT_BYTE_LEVEL_BPE ? "U+2581, which becomes a space," : NULL;
}

static void check_added_tokens(const ingot_tokenizer *t) {
    const bool is_phi3 = ingot_is_named_phi3(t->metadata);
    const ingot_token *first = NULL;
    size_t count = 0;
    for (size_t id = 0; id < t->vocabulary.end; id++) {
        if (unfollowed(t, &t->vocabulary.tokens[id], is_phi3) && count++ == 0) first = &t->vocabulary.tokens[id];
    }
    if (!first) return;
    /* Only training has masks. */
    const bool is_mask = count == 1 && ingot_is_among(first->text, first->length, "<mask> [MASK]");
    ingot_notes_add(t->notes, is_mask ? INGOT_NOTE_INFO : INGOT_NOTE_WARNING, NULL,
                    "llama.cpp ignores the %s of the added token '%.*s'%s, so the text beside it may get other tokens",
                    unfollowed(t, first, is_phi3), INGOT_TOKEN_SHOWN(first),
                    count > 1 ? " and the like of others" : "");
}

/* Llama's class has a Metaspace step, whatever the file says. */
static ingot_status write_prepend_scheme(const ingot_tokenizer *t, ingot_error *err) {
    const ingot_json *step = ingot_find_step(t->description, "pre_tokenizer", "Metaspace");
    const bool is_llama = ingot_tokenizer_class_is(t, "Llama");
    if (!is_llama && !step) return INGOT_OK;
    const bool is_first = is_llama ? !ingot_flag_or(t->settings, "legacy", false)
                                   : ingot_json_equals(ingot_json_get(step, "prepend_scheme"), "first");
    ingot_inform(t->notes, NULL,
                 "unlike the tokenizer's Metaspace, llama.cpp puts a space before a text that starts with one%s",
                 is_first ? ", and after each special token" : "");
    return ingot_metadata_set_string(t->metadata, INGOT_PREPEND_SCHEME_KEY, is_first ? "first" : "always", err);
}

/* llama.cpp's SentencePiece puts a space before a text unless it is told not to, and its Unigram only if it is told. */
static ingot_status write_prefix(const ingot_tokenizer *t, ingot_error *err) {
    bool adds = t->prefixes_space;
    /* Beside tokenizer.json, only a class that builds its own steps reads the setting. */
    if ((!t->description || t->hf_class->name) && !ingot_tokenizer_class_is(t, "Gemma") &&
        !ingot_tokenizer_class_is(t, "T5"))
        adds = ingot_flag_or(t->settings, "add_prefix_space", adds);
    if (adds && t->algorithm == INGOT_SCORED_BPE) INGOT_TRY(write_prepend_scheme(t, err));
    const bool is_followed = t->algorithm == INGOT_SCORED_BPE || t->algorithm == INGOT_UNIGRAM;
    if (adds && !is_followed && t->algorithm != INGOT_WORDPIECE)
        ingot_warn(t->notes, NULL,
                   "llama.cpp does not apply add_prefix_space to this tokenizer, so start each text with a space");
    const bool is_default = t->algorithm == INGOT_SCORED_BPE ? adds : !is_followed && t->algorithm != INGOT_MARKED_BPE;
    if (is_default && !ingot_setting(t->settings, "add_prefix_space")) return INGOT_OK;
    return ingot_metadata_set_flag(t->metadata, INGOT_TOKENIZER_KEY("add_space_prefix"), adds, err);
}

static ingot_status write_unigram_keys(const ingot_tokenizer *t, ingot_error *err) {
    INGOT_TRY(ingot_metadata_set_flag(t->metadata, INGOT_TOKENIZER_KEY("remove_extra_whitespaces"), t->collapses_spaces,
                                      err));
    const ingot_bytes *map = &t->character_map;
    if (map->size == 0) return INGOT_OK;
    const ingot_value value = {INGOT_VALUE_ARRAY, .as.array = {INGOT_VALUE_U8, map->size, map->data}};
    if (!ingot_is_character_map(&value))
        return ingot_in_source(t->folder, t->file,
                               ingot_fail(err, INGOT_ERR_BAD_FILE, "its precompiled_charsmap is cut short"), err);
    return ingot_metadata_set(t->metadata, INGOT_TOKENIZER_KEY("precompiled_charsmap"), &value, err);
}

ingot_status ingot_tokenizer_write_spaces(const ingot_tokenizer *t, ingot_error *err) {
    INGOT_TRY(avoid_phi3_name(t, err));
    check_added_tokens(t);
    INGOT_TRY(write_prefix(t, err));
    if (t->algorithm == INGOT_UNIGRAM) INGOT_TRY(write_unigram_keys(t, err));
    bool cleans;
    if (!ingot_json_bool(ingot_json_get(t->settings, "clean_up_tokenization_spaces"), &cleans)) return INGOT_OK;
    return ingot_metadata_set_flag(t->metadata, INGOT_TOKENIZER_KEY("clean_spaces"), cleans, err);
}

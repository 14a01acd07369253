/* Whether llama.cpp would load a file's vocabulary. The types of single values are checked with the other keys'. */
#include <inttypes.h>

#include "base/checked.h"
#include "base/text.h"
#include "base/words.h"
#include "model/tokenizer/loader.h"
#include "model/tokenizer/pre_tokenizer.h"
#include "model/tokenizer/tokenizer.h"

#define REFUSES "llama.cpp would not load it: "
#define TEXT_OF(value) (int)ingot_min((value).as.string.length, 100), (value).as.string.data

/* `least` is how many items it needs. */
static bool check_array(const ingot_metadata *metadata, const char *key, ingot_value_type type, uint64_t least,
                        bool is_needed, ingot_notes *notes) {
    ingot_value array;
    if (!ingot_metadata_get(metadata, key, &array)) {
        if (is_needed) ingot_warn(notes, NULL, REFUSES "%s is missing", key);
    } else if (!ingot_is_array_of(&array, type)) {
        ingot_warn(notes, NULL, "llama.cpp would refuse or misread %s, which must be an array of %s", key,
                   ingot_value_type_name(type));
    } else if (array.as.array.count < least) {
        ingot_warn(notes, NULL, REFUSES "%s has %" PRIu64 " items, and needs %" PRIu64, key, array.as.array.count,
                   least);
    } else {
        return true;
    }
    return false;
}

static void check_byte_level(const ingot_metadata *metadata, ingot_notes *notes) {
    const ingot_value pre = ingot_value_or_none(metadata, INGOT_TOKENIZER_KEY("pre"));
    if (pre.type != INGOT_VALUE_STRING || pre.as.string.length == 0) {
        ingot_warn(notes, NULL,
                   INGOT_TOKENIZER_KEY("pre") " is missing, so llama.cpp would guess how to cut text into tokens");
    } else if (!ingot_llama_knows_pre_tokenizer(pre.as.string.data, pre.as.string.length)) {
        ingot_warn(notes, NULL, "llama.cpp b9222 would not load it: it knows no " INGOT_TOKENIZER_KEY("pre") " '%.*s'",
                   TEXT_OF(pre));
    }
    check_array(metadata, INGOT_TOKENIZER_KEY("merges"), INGOT_VALUE_STRING, 0,
                !ingot_value_equals_text(&pre, "kimi-k2"), notes);
}

static void check_ids(const ingot_metadata *metadata, ingot_algorithm algorithm, uint64_t count, ingot_notes *notes) {
    ingot_value value;
    const char *key;
    uint64_t id;
    for (size_t i = 0; (key = ingot_metadata_at(metadata, i, &value)); i++) {
        if (ingot_starts_with(key, INGOT_TOKENIZER_KEY("")) && ingot_ends_with(key, "_token_id") &&
            ingot_value_as_count(&value, &id) && id >= count)
            ingot_warn(notes, NULL, "llama.cpp would ignore %.100s, since %" PRIu64 " is past the %" PRIu64 " tokens",
                       key, id, count);
    }
    for (size_t edge = 0; edge < 2 && algorithm != INGOT_WORDPIECE; edge++) {
        const bool has_default = algorithm == INGOT_SCORED_BPE || (algorithm == INGOT_UNIGRAM && edge == INGOT_EOS);
        const bool adds = ingot_metadata_flag_or(metadata, ingot_adding_keys[edge], false) ||
                          (algorithm == INGOT_MARKED_BPE && edge == INGOT_BOS);
        if (adds && !has_default && !ingot_metadata_find(metadata, ingot_specials[edge].llama))
            ingot_warn(notes, NULL, "llama.cpp would add a wrong token to every text, or abort: %s is missing",
                       ingot_specials[edge].llama);
    }
}

static ingot_status check_name(const ingot_metadata *metadata, ingot_notes *notes, ingot_error *err) {
    if (!ingot_is_named_phi3(metadata)) return INGOT_OK;
    ingot_vocabulary vocabulary;
    const ingot_status status = ingot_vocabulary_from_llama(metadata, &vocabulary, err);
    const char *missing = status == INGOT_OK ? ingot_phi3_missing_token(&vocabulary) : NULL;
    if (missing) ingot_warn(notes, NULL, REFUSES "general.name calls it a Phi-3, which needs the token %s", missing);
    ingot_vocabulary_free(&vocabulary);
    return status;
}

static ingot_status check_tokens(const ingot_metadata *metadata, ingot_algorithm algorithm, uint64_t rows,
                                 ingot_notes *notes, ingot_error *err) {
    if (!check_array(metadata, INGOT_TOKENIZER_KEY("tokens"), INGOT_VALUE_STRING, 1, true, notes)) return INGOT_OK;
    const ingot_value tokens = ingot_value_or_none(metadata, INGOT_TOKENIZER_KEY("tokens"));
    const uint64_t count = tokens.as.array.count;
    if (rows > 0 && rows != count)
        ingot_warn(notes, NULL, REFUSES "its vocabulary has %" PRIu64 " tokens, and its embedding %" PRIu64 " rows",
                   count, rows);
    check_array(metadata, INGOT_TOKENIZER_KEY("scores"), INGOT_VALUE_F32, count, false, notes);
    check_array(metadata, INGOT_TOKENIZER_KEY("token_type"), INGOT_VALUE_I32, count, false, notes);
    check_ids(metadata, algorithm, count, notes);
    ingot_error failure;
    const ingot_status status = ingot_check_distinct_tokens(tokens, &failure);
    if (status == INGOT_ERR_NO_MEMORY) return ingot_fail_memory(err);
    if (status != INGOT_OK) ingot_warn(notes, NULL, "%s", failure.message);
    return check_name(metadata, notes, err);
}

ingot_status ingot_tokenizer_check(const ingot_metadata *metadata, uint64_t rows, ingot_notes *notes,
                                   ingot_error *err) {
    ingot_value model, map;
    if (!ingot_metadata_get(metadata, INGOT_TOKENIZER_KEY("model"), &model)) {
        ingot_warn(notes, NULL, REFUSES "it has no vocabulary, as " INGOT_TOKENIZER_KEY("model") " is missing");
        return INGOT_OK;
    }
    if (model.type != INGOT_VALUE_STRING ||
        ingot_is_among(model.as.string.data, model.as.string.length, "none no_vocab"))
        return INGOT_OK;
    const ingot_algorithm algorithm = ingot_algorithm_of(metadata);
    if (algorithm == INGOT_ALGORITHM_COUNT &&
        !ingot_is_among(model.as.string.data, model.as.string.length, "rwkv plamo2"))
        ingot_warn(notes, NULL,
                   "llama.cpp b9222 would not load it: it knows no " INGOT_TOKENIZER_KEY("model") " '%.*s'",
                   TEXT_OF(model));
    if (algorithm == INGOT_BYTE_LEVEL_BPE) check_byte_level(metadata, notes);
    if (algorithm == INGOT_MARKED_BPE)
        check_array(metadata, INGOT_TOKENIZER_KEY("merges"), INGOT_VALUE_STRING, 0, true, notes);
    if (algorithm == INGOT_UNIGRAM && ingot_metadata_get(metadata, INGOT_TOKENIZER_KEY("precompiled_charsmap"), &map) &&
        !ingot_is_character_map(&map))
        ingot_warn(notes, NULL, REFUSES INGOT_TOKENIZER_KEY("precompiled_charsmap") " is not a whole map, in bytes");
    return check_tokens(metadata, algorithm, rows, notes, err);
}

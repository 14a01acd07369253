#include "model/tokenizer/loader.h"

#include "base/endian.h"
#include "base/text.h"
#include "base/words.h"

const ingot_special_keys ingot_specials[INGOT_SPECIAL_COUNT] = {
    [INGOT_BOS] = {"bos_token", "bos_token_id", INGOT_TOKENIZER_KEY("bos_token_id")},
    [INGOT_EOS] = {"eos_token", "eos_token_id", INGOT_TOKENIZER_KEY("eos_token_id")},
    [INGOT_UNKNOWN] = {"unk_token", "unk_token_id", INGOT_TOKENIZER_KEY("unknown_token_id")},
    [INGOT_PADDING] = {"pad_token", "pad_token_id", INGOT_TOKENIZER_KEY("padding_token_id")},
    [INGOT_SEPARATOR] = {"sep_token", "sep_token_id", INGOT_TOKENIZER_KEY("seperator_token_id")}, /* So spelled. */
    [INGOT_MASK] = {"mask_token", "mask_token_id", INGOT_TOKENIZER_KEY("mask_token_id")},
    [INGOT_CLASSIFIER] = {"cls_token", "cls_token_id", NULL},
};

const char *const ingot_adding_keys[2] = {INGOT_TOKENIZER_KEY("add_bos_token"), INGOT_TOKENIZER_KEY("add_eos_token")};

bool ingot_llama_stops_at(const ingot_vocabulary *v, size_t id) {
    const ingot_token *token = &v->tokens[id];
    /* Where a message may be a call, this ends only the message. */
    if (ingot_token_is(token, "<|end|>")) return ingot_vocabulary_find_string(v, "<|call|>") == INGOT_NO_INDEX;
    return ingot_is_among(
        token->text, token->length,
        "<|eot_id|> <|eom_id|> <|im_end|> <|return|> <|call|> <|endoftext|> <|end_of_text|> </s> <eos> "
        "<end_of_turn> <end_of_utterance> <turn|> <|tool_response> <EOT> [EOT] [EOS]");
}

size_t ingot_find_phi3(const ingot_value *name) {
    for (size_t at = 3; name->type == INGOT_VALUE_STRING && at < name->as.string.length; at++) {
        const char *three = name->as.string.data + at;
        if (*three == '3' && (ingot_same_ignoring_case(three - 3, "phi", 3) ||
                              (at > 3 && ingot_same_ignoring_case(three - 4, "phi-", 4))))
            return at;
    }
    return 0;
}

bool ingot_is_named_phi3(const ingot_metadata *metadata) {
    const ingot_value name = ingot_value_or_none(metadata, "general.name");
    return ingot_find_phi3(&name) > 0;
}

bool ingot_phi3_strips_after(const ingot_token *token) {
    return !ingot_is_among(token->text, token->length, "<unk> <s> <|endoftext|>");
}

const char *ingot_phi3_missing_token(const ingot_vocabulary *v) {
    static const char *const needed[] = {"</s>", "<unk>", "<s>", "<|endoftext|>", NULL};
    size_t i = 0;
    while (needed[i] && ingot_vocabulary_find_string(v, needed[i]) != INGOT_NO_INDEX) i++;
    return needed[i];
}

bool ingot_is_character_map(const ingot_value *map) {
    /* It starts with the size of its first part. */
    return (ingot_is_array_of(map, INGOT_VALUE_U8) || ingot_is_array_of(map, INGOT_VALUE_I8)) &&
           map->as.array.count > sizeof(uint32_t) &&
           ingot_load_u32(map->as.array.items) < map->as.array.count - sizeof(uint32_t);
}

bool ingot_normalizes_to_nfc(const ingot_metadata *metadata) {
    const bool is_usual = ingot_metadata_says(metadata, INGOT_TOKENIZER_KEY("pre"),
                                              "qwen2 qwen35 deepseek-r1-qwen olmo mpt command-r minimax-m2");
    return ingot_metadata_flag_or(metadata, INGOT_NFC_KEY, is_usual);
}

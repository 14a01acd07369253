/* Which of its tokenizer classes transformers picks for a folder. */
#include <string.h>

#include "base/checked.h"
#include "base/words.h"
#include "model/keys.h"
#include "model/tokenizer/parts.h"

#define END_OF_TEXT "<|endoftext|>"
#define ROBERTA_SPECIALS \
    { "<s>", "</s>", "<unk>", "<pad>", "</s>", "<mask>", "<s>" }

static const ingot_tokenizer_class classes[] = {
    {.model_types = ""},
    {.name = "Llama", .model_types = ""},
    {"Gemma", "gemma*", .specials = {"<bos>", "<eos>"}},
    {"Qwen3_5", "qwen3_5*", "qwen35", .specials = {[INGOT_EOS] = END_OF_TEXT}},
    {"Qwen2", "qwen*", "qwen2", .specials = {[INGOT_EOS] = END_OF_TEXT}},
    {"GPT2", "gpt2 phi starcoder2", "gpt-2", .specials = {END_OF_TEXT, END_OF_TEXT}},
    {"CodeGen", "", "gpt-2", .specials = {END_OF_TEXT, END_OF_TEXT}},
    {"GPTNeoX", "gpt_neox mamba mamba2 olmoe", "gpt-2", .specials = {END_OF_TEXT, END_OF_TEXT}},
    {"Cohere", "cohere cohere2", "smollm", .specials = {"<BOS_TOKEN>", "<|END_OF_TURN_TOKEN|>"}},
    {"Bert",
     "bert nomic_bert",
     NULL,
     {NULL, NULL, "[UNK]", "[PAD]", "[SEP]", "[MASK]", "[CLS]"},
     {"cls_token", "sep_token"}},
    {"Roberta", "roberta", "roberta-bpe", ROBERTA_SPECIALS, {"cls_token", "sep_token"}},
    {"XLMRoberta", "xlm-roberta", NULL, ROBERTA_SPECIALS, {"bos_token", "eos_token"}},
    {"T5", "t5", NULL, {NULL, "</s>", "<unk>", "<pad>"}, {NULL, "eos_token"}},
};

/* For these, a class that the folder names is ignored. */
#define FIXED_TYPES                                                                                                  \
    "qwen2 qwen3_5 qwen3_5_moe* granite* glm4* olmo2 olmo3 mistral* mixtral ministral* llava minimax_m2 modernbert " \
    "phi3 smolvlm"

bool ingot_model_type_is(const ingot_tokenizer *t, const char *words) {
    const ingot_json *type = ingot_setting(t->model_config, "model_type");
    if (ingot_json_string(type)) return ingot_is_among(type->text, type->length, words);
    /* Where config.json has none, llama.cpp's name is mostly the same. */
    return ingot_architecture_is(t->metadata, words);
}

static bool is_named(const ingot_tokenizer_class *hf_class, const char *name) {
    const size_t length = hf_class->name ? strlen(hf_class->name) : 0;
    return length > 0 && strncmp(name, hf_class->name, length) == 0 &&
           ingot_lists_word("Tokenizer TokenizerFast", name + length);
}

const ingot_tokenizer_class *ingot_tokenizer_class_of(const ingot_tokenizer *t) {
    const char *name = ingot_json_string(ingot_setting(t->settings, "tokenizer_class"));
    if (!name) name = ingot_json_string(ingot_setting(t->model_config, "tokenizer_class"));
    if (ingot_model_type_is(t, FIXED_TYPES)) name = NULL;
    for (size_t i = 0; name && i < INGOT_COUNT_OF(classes); i++) {
        if (is_named(&classes[i], name)) return &classes[i];
    }
    for (size_t i = 0; !(name && t->description) && i < INGOT_COUNT_OF(classes); i++) {
        if (ingot_model_type_is(t, classes[i].model_types)) return &classes[i];
    }
    return &classes[0];
}

bool ingot_tokenizer_class_is(const ingot_tokenizer *t, const char *name) {
    return t->hf_class->name && strcmp(t->hf_class->name, name) == 0;
}

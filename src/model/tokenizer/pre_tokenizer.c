/* A rule's name is found from its structure, so that a new vocabulary with a known rule converts. */
#include <string.h>

#include "model/tokenizer/pre_tokenizer.h"

#include "base/checked.h"
#include "base/words.h"
#include "model/tokenizer/parts.h"

/* The published tokenizers' own patterns, to the letter. */
#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define SPACES "|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define WORDS_AND(numbers) CONTRACTION "|" LEAD "\\p{L}+|" numbers "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*" SPACES
#define MARKED_WORDS CONTRACTION "|" LEAD "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*" SPACES
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define CASED_WORDS(ending, numbers)                                                \
    LEAD UPPER "*" LOWER "+" ending "|" LEAD UPPER "+" LOWER "*" ending "|" numbers \
               "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*" SPACES
#define DEEPSEEK_WORDS                                                                                  \
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\\r\\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+" \
    "| ?[\\p{P}\\p{S}]+[\\r\\n]*" SPACES
#define KANA_AND_HAN "[\u4E00-\u9FA5\u3040-\u309F\u30A0-\u30FF]+"
#define DEEPSEEK_IDEOGRAPHS "[\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]+"
#define DEEPSEEK_PUNCTUATION "\\s?[!-/:-~\uFF01-\uFF0F\uFF1A-\uFF5E\u2018-\u201F\u3000-\u3002]+"
#define DEEPSEEK_LETTERS                                                                                       \
    "\\s?[A-Za-z\u00B5\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u01BA\u01BC-\u01BF\u01C4-\u0293\u0295-\u02AF\u0370"    \
    "-\u0373\u0376\u0377\u037B-\u037D\u037F\u0386\u0388-\u038A\u038C\u038E-\u03A1\u03A3-\u03F5\u03F7-\u0481"   \
    "\u048A-\u052F\u0531-\u0556\u10A0-\u10C5\u13A0-\u13F5\u13F8-\u13FD\u1C90-\u1CBA\u1CBD-\u1CBF\u1D00-\u1D2B" \
    "\u1D6B-\u1D77\u1D79-\u1D9A\u1E00-\u1F15\u1F18-\u1F1D\u1F20-\u1F45\u1F48-\u1F4D\u1F50-\u1F57\u1F59\u1F5B"  \
    "\u1F5D\u1F5F-\u1F7D\u1F80-\u1FB4\u1FB6-\u1FBC\u1FBE\u1FC2-\u1FC4\u1FC6-\u1FCC\u1FD0-\u1FD3\u1FD6-\u1FDB"  \
    "\u1FE0-\u1FEC\u1FF2-\u1FF4\u1FF6-\u1FFC\u2102\u2107\u210A-\u2113\u2115\u2119-\u211D\u2124\u2126\u2128"    \
    "\u212A-\u212D\u212F-\u2134\u2139\u213C-\u213F\u2145-\u2149\u214E\u2183\u2184\u2C00-\u2C7B\u2C7E-\u2CE4"   \
    "\u2CEB-\u2CEE\u2CF2\u2CF3\uA640-\uA66D\uA680-\uA69B\uA722-\uA76F\uA771-\uA787\uA78B-\uA78E\uAB70-\uABBF"  \
    "\uFB00-\uFB06\uFB13-\uFB17\uFF21-\uFF3A\uFF41-\uFF5A\U00010400-\U0001044F\U000104B0-\U000104D3\U000104D8" \
    "-\U000104FB\U00010C80-\U00010CB2\U00010CC0-\U00010CF2\U000118A0-\U000118DF\U0001E900-\U0001E943]+"

#define SPLIT(pattern) \
    { INGOT_STEP_SPLIT, pattern }
#define STEP(kind) \
    { INGOT_STEP_##kind, NULL }
#define ONLY(pattern) \
    { SPLIT(pattern), STEP(BYTES) }

static const ingot_pre_tokenizer rules[] = {
    {"gpt-2", "roberta-bpe phi-2 olmo mpt modern-bert exaone4 jais trillion granite-docling gigachat mellum a.x-4.0",
     .steps = {STEP(GPT2)}},
    {"smollm", "starcoder refact command-r codeshell exaone minerva-7b", .steps = {STEP(DIGIT), STEP(GPT2)}},
    {"llama-bpe", "llama3 llama-v3 falcon3 falcon-h1 lfm2 midm-2.0", ONLY(WORDS_AND("\\p{N}{1,3}")),
     .ignores_merges = true},
    {"smaug-bpe", "dbrx glm4 chatglm-bpe", .steps = ONLY(WORDS_AND("\\p{N}{1,3}"))},
    {"qwen2", "deepseek-r1-qwen stablelm2 hunyuan megrez kormo f2llmv2 solar-open grok-2",
     .steps = ONLY(WORDS_AND("\\p{N}"))},
    {"qwen35", "", .steps = ONLY(MARKED_WORDS)},
    {"tekken", "pixtral", ONLY(CASED_WORDS("", "\\p{N}")), .ignores_merges = true},
    {"gpt-4o", "llama4 minimax-m2 kanana2", ONLY(CASED_WORDS(CONTRACTION "?", "\\p{N}{1,3}")), .is_either = true},
    {"deepseek-v3", "hunyuan-dense joyai-llm",
     .steps = {SPLIT("\\p{N}{1,3}"), SPLIT(KANA_AND_HAN), SPLIT(DEEPSEEK_WORDS), STEP(BYTES)}},
    {"deepseek-llm", "",
     .steps = {SPLIT("[\\r\\n]"), SPLIT(DEEPSEEK_LETTERS), SPLIT(DEEPSEEK_PUNCTUATION), SPLIT("\\s+$"),
               SPLIT(DEEPSEEK_IDEOGRAPHS), STEP(DIGIT), STEP(BYTES)}},
    {"deepseek-coder", "",
     .steps = {SPLIT("[\\r\\n]"), SPLIT("\\s?\\p{L}+"), SPLIT("\\s?\\p{P}+"), SPLIT(DEEPSEEK_IDEOGRAPHS), STEP(DIGIT),
               STEP(BYTES)}},
    {"falcon", "", .steps = {STEP(PUNCTUATION), STEP(GPT2), STEP(NUMBER), SPLIT("[0-9][0-9][0-9]")}},
};

/* The rest of those that llama.cpp b9222 loads. */
#define OTHER_NAMES                                                                                       \
    "kimi-k2 default jina-v5-nano youtu jina-es jina-de jina-v2-es jina-v2-de jais-2 gemma4 sarvam-moe "  \
    "jina-v1-en jina-v2-code poro-chat viking bloom gpt3-finnish exaone-moe chameleon tiny_aya superbpe " \
    "bailingmoe bailingmoe2 llada-moe seed-coder afmoe"

const ingot_pre_tokenizer *ingot_pre_tokenizer_named(const char *name, size_t length) {
    for (size_t i = 0; i < INGOT_COUNT_OF(rules); i++) {
        if (ingot_is_among(name, length, rules[i].name) || ingot_is_among(name, length, rules[i].aliases))
            return &rules[i];
    }
    return NULL;
}

bool ingot_llama_knows_pre_tokenizer(const char *name, size_t length) {
    return ingot_pre_tokenizer_named(name, length) || ingot_is_among(name, length, OTHER_NAMES);
}

/* A file may hold the line ends themselves in place of their escapes. */
static bool is_pattern(const ingot_json *given, const char *pattern) {
    const char *text = ingot_json_string(given);
    for (; text && *text && *pattern; text++, pattern++) {
        const bool is_escaped =
            pattern[0] == '\\' && ((*text == '\r' && pattern[1] == 'r') || (*text == '\n' && pattern[1] == 'n'));
        pattern += is_escaped;
        if (!is_escaped && *text != *pattern) return false;
    }
    return text && *text == *pattern;
}

static bool behaves(const ingot_json *step, const char *behavior) {
    return ingot_json_equals(ingot_json_get(step, "behavior"), behavior);
}

/* To remove what does not match is to isolate the matches, if the pattern takes in every character. */
static bool isolates(const ingot_json *step, const char *pattern) {
    return behaves(step, "Isolated") ||
           (behaves(step, "Removed") && ingot_flag_or(step, "invert", false) && strstr(pattern, SPACES));
}

static bool is_step(const ingot_json *step, const ingot_pre_step *wanted) {
    switch (wanted->kind) {
    case INGOT_STEP_SPLIT:
        return ingot_step_is(step, "Split") && isolates(step, wanted->pattern) &&
               is_pattern(ingot_json_get(ingot_json_get(step, "pattern"), "Regex"), wanted->pattern);
    case INGOT_STEP_DIGIT:
    case INGOT_STEP_NUMBER:
        return ingot_step_is(step, "Digits") &&
               ingot_flag_or(step, "individual_digits", false) == (wanted->kind == INGOT_STEP_DIGIT);
    case INGOT_STEP_PUNCTUATION: return ingot_step_is(step, "Punctuation") && behaves(step, "Contiguous");
    case INGOT_STEP_GPT2:
    case INGOT_STEP_BYTES:
        return ingot_step_is(step, "ByteLevel") && !ingot_flag_or(step, "add_prefix_space", true) &&
               ingot_flag_or(step, "use_regex", true) == (wanted->kind == INGOT_STEP_GPT2);
    case INGOT_STEP_END: break;
    }
    return false;
}

static bool has_steps(const ingot_steps *steps, const ingot_pre_tokenizer *rule) {
    for (size_t i = 0; i < steps->count; i++) {
        if (!is_step(steps->items[i], &rule->steps[i])) return false;
    }
    return rule->steps[steps->count].kind == INGOT_STEP_END;
}

/* The names that give llama.cpp other defaults for a rule. */
static const char *name_in_family(const ingot_tokenizer *t, const char *name) {
    if (strcmp(name, "gpt-2") == 0 && ingot_find_step(t->description, "post_processor", "RobertaProcessing"))
        return "roberta-bpe";
    return ingot_lists_word("llama-bpe smaug-bpe", name) && ingot_model_type_is(t, "glm*") ? "glm4" : name;
}

#define UNSUPPORTED \
    "unsupported pre-tokenizer; if llama.cpp has one that cuts text alike, name it with --pre-tokenizer. "

static ingot_status recognise_steps(ingot_tokenizer *t, ingot_error *err) {
    const ingot_steps steps = ingot_steps_of(t->description, "pre_tokenizer");
    const bool ignores_merges = ingot_flag_or(ingot_json_get(t->description, "model"), "ignore_merges", false);
    for (const ingot_pre_tokenizer *rule = rules; rule < rules + INGOT_COUNT_OF(rules); rule++) {
        if ((rule->ignores_merges != ignores_merges && !rule->is_either) || !has_steps(&steps, rule)) continue;
        t->pre = name_in_family(t, rule->name);
        return INGOT_OK;
    }
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED, UNSUPPORTED "It is, with ignore_merges %s: %s",
                      ignores_merges ? "true" : "false",
                      ingot_excerpt_of(ingot_json_get(t->description, "pre_tokenizer")).text);
}

static ingot_status recognise_pattern(ingot_tokenizer *t, const ingot_json *pattern, ingot_error *err) {
    for (const ingot_pre_tokenizer *rule = rules; rule < rules + INGOT_COUNT_OF(rules); rule++) {
        if (rule->steps[1].kind != INGOT_STEP_BYTES || !is_pattern(pattern, rule->steps[0].pattern)) continue;
        t->pre = rule->name;
        return INGOT_OK;
    }
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED, UNSUPPORTED "Its pattern is %s", ingot_excerpt_of(pattern).text);
}

/* Some of Mistral's tokenizer.json files have a wrong pattern, which transformers replaces with that of tekken.json. */
static bool is_mended_to_tekken(const ingot_tokenizer *t) {
    return ingot_model_type_is(t, "mistral* ministral*") &&
           ingot_flag_or(t->settings, "fix_mistral_regex", ingot_source_has(t->folder, INGOT_TEKKEN_FILE));
}

ingot_status ingot_tokenizer_choose_pre(ingot_tokenizer *t, const ingot_json *pattern, ingot_error *err) {
    if (t->pre && !ingot_llama_knows_pre_tokenizer(t->pre, strlen(t->pre))) {
        ingot_warn(t->notes, NULL,
                   "--pre-tokenizer '%.100s' is unchecked: llama.cpp refuses a name that it does not know", t->pre);
    }
    if (t->pre) return INGOT_OK;
    if (pattern) return recognise_pattern(t, pattern, err);
    if (t->description && !is_mended_to_tekken(t)) return recognise_steps(t, err);
    t->pre = t->description ? "tekken" : strcmp(t->file, INGOT_OLD_VOCABULARY_FILE) == 0 ? t->hf_class->pre : NULL;
    if (t->pre) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_NOT_FOUND,
                      "it does not say how text is cut into words, and " INGOT_TOKENIZER_FILE
                      " is missing, so name the pre-tokenizer with --pre-tokenizer");
}

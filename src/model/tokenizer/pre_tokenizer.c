/* llama.cpp knows the rules that cut text into words only by name. The name is found from the rule's structure, so
 * that a new vocabulary with a known rule converts. */
#include <string.h>

#include "base/checked.h"
#include "model/tokenizer/parts.h"

/* The published tokenizers' own patterns, to the letter. */
#define WORDS_AND(numbers)                                                \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" numbers \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define CASED_WORDS                                \
    LEAD UPPER "*" LOWER "+|" LEAD UPPER "+" LOWER \
               "*|\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

/* Each ends in a ByteLevel step, which cuts by GPT-2's pattern unless another pattern came before it. */
typedef struct {
    const char *name;
    const char *pattern;
    bool splits_digits;  /* A step before cuts numbers into single digits. */
    bool ignores_merges; /* A word that is a token is taken whole. */
} structure;

static const structure structures[] = {
    {"gpt-2", NULL, false, false},
    {"smollm", NULL, true, false},
    {"llama-bpe", WORDS_AND("\\p{N}{1,3}"), false, true},
    {"smaug-bpe", WORDS_AND("\\p{N}{1,3}"), false, false},
    {"qwen2", WORDS_AND("\\p{N}"), false, false},
    {"tekken", CASED_WORDS, false, true},
};

static bool splits_by(const ingot_json *step, const char *pattern) {
    return ingot_step_is(step, "Split") && ingot_json_equals(ingot_json_get(step, "behavior"), "Isolated") &&
           !ingot_flag_or(step, "invert", false) &&
           ingot_json_equals(ingot_json_get(ingot_json_get(step, "pattern"), "Regex"), pattern);
}

static bool has_structure(const ingot_steps *steps, const structure *s) {
    if (steps->count != (s->pattern || s->splits_digits ? 2U : 1U)) return false;
    const ingot_json *first = steps->items[0], *last = steps->items[steps->count - 1];
    if (s->pattern && !splits_by(first, s->pattern)) return false;
    if (s->splits_digits && !(ingot_step_is(first, "Digits") && ingot_flag_or(first, "individual_digits", false)))
        return false;
    return ingot_step_is(last, "ByteLevel") && !ingot_flag_or(last, "add_prefix_space", true) &&
           ingot_flag_or(last, "use_regex", true) == !s->pattern;
}

static ingot_status recognise(const ingot_json *description, const char **out, ingot_error *err) {
    const ingot_steps steps = ingot_steps_of(description, "pre_tokenizer");
    const bool ignores_merges = ingot_flag_or(ingot_json_get(description, "model"), "ignore_merges", false);
    for (size_t i = 0; i < INGOT_COUNT_OF(structures); i++) {
        *out = structures[i].name;
        if (structures[i].ignores_merges == ignores_merges && has_structure(&steps, &structures[i])) return INGOT_OK;
    }
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "unsupported pre-tokenizer; if llama.cpp has one that cuts text alike, name it with "
                      "--pre-tokenizer. It is, with ignore_merges %s: %s",
                      ignores_merges ? "true" : "false",
                      ingot_excerpt_of(ingot_json_get(description, "pre_tokenizer")).text);
}

static ingot_status check_normalizer(const ingot_tokenizer *t, ingot_error *err) {
    const ingot_steps steps = ingot_steps_of(t->description.root, "normalizer");
    for (size_t i = 0; i < steps.count; i++) {
        if (ingot_step_is(steps.items[i], "NFC")) continue;
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "unsupported normalizer, which llama.cpp would not apply: %s",
                          ingot_excerpt_of(steps.items[i]).text);
    }
    if (steps.count > 0)
        ingot_inform(t->notes, NULL,
                     "the tokenizer normalizes text to NFC and llama.cpp does not, so give it NFC text");
    return INGOT_OK;
}

/* llama.cpp's SentencePiece only marks spaces. */
static ingot_status check_marking_steps(const ingot_tokenizer *t, const char *stage, ingot_error *err) {
    const ingot_steps steps = ingot_steps_of(t->description.root, stage);
    for (size_t i = 0; i < steps.count; i++) {
        const ingot_json *step = steps.items[i];
        if (ingot_step_is(step, "ByteLevel"))
            return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                              "unsupported tokenizer: it has both ByteLevel and byte_fallback");
        if (ingot_step_is(step, "Prepend") || ingot_step_is(step, "Replace") || ingot_step_is(step, "Metaspace"))
            continue;
        ingot_warn(t->notes, NULL, "llama.cpp does not apply the %s %s, so some text may get other tokens", stage,
                   ingot_excerpt_of(step).text);
    }
    return INGOT_OK;
}

static ingot_status check_steps(const ingot_tokenizer *t, ingot_error *err) {
    if (t->sentencepiece) return INGOT_OK;
    if (t->is_byte_level) return check_normalizer(t, err);
    INGOT_TRY(check_marking_steps(t, "normalizer", err));
    return check_marking_steps(t, "pre_tokenizer", err);
}

static bool is_known(const char *name) {
    for (size_t i = 0; i < INGOT_COUNT_OF(structures); i++) {
        if (strcmp(name, structures[i].name) == 0) return true;
    }
    return strcmp(name, "default") == 0;
}

static ingot_status choose(const ingot_tokenizer *t, const char *usual, const char **name, ingot_error *err) {
    INGOT_TRY(check_steps(t, err));
    if (*name && !is_known(*name)) {
        ingot_warn(t->notes, NULL,
                   "--pre-tokenizer '%.100s' is unchecked: llama.cpp refuses a name that it does not know", *name);
    }
    if (*name) return INGOT_OK;
    *name = t->is_byte_level ? usual : "default";
    if (t->is_byte_level && t->description.root) return recognise(t->description.root, name, err);
    if (*name) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_NOT_FOUND, "it is missing, so name the pre-tokenizer with --pre-tokenizer");
}

ingot_status ingot_tokenizer_write_pre(const ingot_tokenizer *t, const char *chosen, const char *usual,
                                       ingot_error *err) {
    INGOT_TRY(ingot_in_source(t->folder, INGOT_TOKENIZER_FILE, choose(t, usual, &chosen, err), err));
    return ingot_metadata_set_string(t->metadata, INGOT_TOKENIZER_KEY("pre"), chosen, err);
}

static bool prepends_space(const ingot_json *step) {
    return ingot_step_is(step, "Prepend") ||
           (ingot_step_is(step, "Metaspace") && ingot_flag_or(step, "add_prefix_space", true) &&
            !ingot_json_equals(ingot_json_get(step, "prepend_scheme"), "never"));
}

bool ingot_tokenizer_prepends_space(const ingot_json *description) {
    const ingot_steps stages[] = {ingot_steps_of(description, "normalizer"),
                                  ingot_steps_of(description, "pre_tokenizer")};
    for (size_t k = 0; k < INGOT_COUNT_OF(stages); k++) {
        for (size_t i = 0; i < stages[k].count; i++) {
            if (prepends_space(stages[k].items[i])) return true;
        }
    }
    return false;
}

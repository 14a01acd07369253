/* The steps that tokenizer.json puts round its model. Each is reproduced by llama.cpp, warned of or refused. */
#include <string.h>

#include "base/base64.h"
#include "base/text.h"
#include "base/words.h"
#include "model/tokenizer/parts.h"

static void add_steps(ingot_steps *steps, const ingot_json *step) {
    if (!ingot_step_is(step, "Sequence")) {
        steps->has_more = steps->count == INGOT_MOST_STEPS;
        if (!steps->has_more) steps->items[steps->count++] = step;
        return;
    }
    /* Each kind of sequence has its own name for its one list. */
    INGOT_JSON_EACH_KEY (key, step) {
        INGOT_JSON_EACH_ITEM (item, key + 1) add_steps(steps, item);
    }
}

ingot_steps ingot_steps_of(const ingot_json *description, const char *stage) {
    ingot_steps steps = {0};
    if (ingot_setting(description, stage)) add_steps(&steps, ingot_setting(description, stage));
    return steps;
}

const ingot_json *ingot_find_step(const ingot_json *description, const char *stage, const char *type) {
    const ingot_steps steps = ingot_steps_of(description, stage);
    for (size_t i = 0; i < steps.count; i++) {
        if (ingot_step_is(steps.items[i], type)) return steps.items[i];
    }
    return NULL;
}

bool ingot_step_matches(const ingot_json *step, const char *pattern) {
    const ingot_json *kind = ingot_json_first(ingot_json_get(step, "pattern"), INGOT_JSON_OBJECT);
    return kind && ingot_json_equals(kind + 1, pattern);
}

static bool type_is_among(const ingot_json *step, const char *types) {
    const ingot_json *type = ingot_json_get(step, "type");
    return ingot_json_string(type) && ingot_is_among(type->text, type->length, types);
}

static bool has_mark(const ingot_json *step, const char *key) {
    return ingot_json_equals(ingot_json_get(step, key), INGOT_SPACE_MARK);
}

/* Whether a token has a space other than at its start, so that cutting at spaces would change the tokens. */
static bool spans_spaces(const ingot_vocabulary *v) {
    for (size_t id = 0; id < v->end; id++) {
        const ingot_token *token = &v->tokens[id];
        if (token->length > 1 &&
            ingot_find_text(token->text + 1, token->length - 1, INGOT_SPACE_MARK, strlen(INGOT_SPACE_MARK)))
            return true;
    }
    return false;
}

static bool take_metaspace(ingot_tokenizer *t, const ingot_json *step) {
    const ingot_json *scheme = ingot_json_get(step, "prepend_scheme");
    t->prefixes_space |= ingot_flag_or(step, "add_prefix_space", true) && !ingot_json_equals(scheme, "never");
    return has_mark(step, "replacement") && !(ingot_flag_or(step, "split", true) && spans_spaces(&t->vocabulary));
}

/* These return whether llama.cpp does what the step does. */
static bool take_marking_step(ingot_tokenizer *t, const ingot_json *step) {
    if (ingot_step_is(step, "Metaspace")) return take_metaspace(t, step);
    if (ingot_step_is(step, "Prepend") && has_mark(step, "prepend")) return t->prefixes_space = true;
    if (ingot_step_is(step, "Replace")) return ingot_step_matches(step, " ") && has_mark(step, "content");
    /* It finds no space once they are all marked. */
    return ingot_step_is(step, "Split") && ingot_step_matches(step, " ") &&
           ingot_step_matches(ingot_find_step(t->description, "normalizer", "Replace"), " ");
}

static bool take_unigram_step(ingot_tokenizer *t, const ingot_json *step) {
    if (ingot_step_is(step, "Precompiled")) {
        const ingot_json *map = ingot_setting(step, "precompiled_charsmap");
        return !map || (t->character_map.size == 0 && ingot_json_string(map) &&
                        ingot_base64_decode(map->text, map->length, &t->character_map));
    }
    const bool collapses = type_is_among(step, "WhitespaceSplit Strip") ||
                           (ingot_step_is(step, "Replace") && ingot_step_matches(step, " {2,}"));
    t->collapses_spaces |= collapses;
    return collapses || take_marking_step(t, step);
}

static bool take_step(ingot_tokenizer *t, const ingot_json *step) {
    if (t->algorithm == INGOT_BYTE_LEVEL_BPE) return false;
    if (t->algorithm == INGOT_WORDPIECE)
        return type_is_among(step, "BertNormalizer BertPreTokenizer Lowercase NFD StripAccents");
    return t->algorithm == INGOT_UNIGRAM ? take_unigram_step(t, step) : take_marking_step(t, step);
}

static ingot_status read_step(ingot_tokenizer *t, const char *stage, const ingot_json *step, ingot_error *err) {
    if (take_step(t, step)) return INGOT_OK;
    if (ingot_step_is(step, "NFC")) {
        ingot_inform(t->notes, NULL,
                     "the tokenizer normalizes text to NFC and llama.cpp does not, so give it NFC text");
        return INGOT_OK;
    }
    if (ingot_step_is(step, "ByteLevel") && t->algorithm != INGOT_BYTE_LEVEL_BPE)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "unsupported tokenizer: llama.cpp has ByteLevel only in BPE without byte_fallback");
    /* These change few texts, and the others nearly all. */
    const bool is_slight = type_is_among(step, "NFKC Nmt Precompiled Strip") ||
                           (t->algorithm != INGOT_BYTE_LEVEL_BPE && !ingot_step_is(step, "Lowercase"));
    if (!is_slight) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "unsupported %s, which llama.cpp would not apply: %s", stage,
                          ingot_excerpt_of(step).text);
    }
    ingot_warn(t->notes, NULL, "llama.cpp does not apply the %s %.150s, so some text may get other tokens", stage,
               ingot_excerpt_of(step).text);
    return INGOT_OK;
}

static ingot_status read_stage(ingot_tokenizer *t, const char *stage, ingot_error *err) {
    const ingot_steps steps = ingot_steps_of(t->description, stage);
    if (steps.has_more)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its %s is past the limit of %d steps", stage,
                          INGOT_MOST_STEPS);
    for (size_t i = 0; i < steps.count; i++) INGOT_TRY(read_step(t, stage, steps.items[i], err));
    return INGOT_OK;
}

ingot_status ingot_tokenizer_read_steps(ingot_tokenizer *t, ingot_error *err) {
    INGOT_TRY(read_stage(t, "normalizer", err));
    if (t->algorithm != INGOT_BYTE_LEVEL_BPE) INGOT_TRY(read_stage(t, "pre_tokenizer", err));
    return ingot_bytes_check(&t->character_map, err);
}

/* A Unigram model in tokenizer.json. */
#include <float.h>
#include <math.h>

#include "model/tokenizer/parts.h"

static ingot_status read_scored(ingot_vocabulary *v, const ingot_json *list, ingot_error *err) {
    INGOT_JSON_EACH_ITEM (item, list) {
        const ingot_json *text = ingot_json_first(item, INGOT_JSON_ARRAY);
        double score;
        if (!ingot_json_is(text, INGOT_JSON_STRING) || item->length != 2 || !ingot_json_double(text + 1, &score) ||
            !(fabs(score) <= FLT_MAX))
            return ingot_fail(err, INGOT_ERR_BAD_FILE, "the token %s is not a text and a score",
                              ingot_excerpt_of(item).text);
        const ingot_token token = {text->text, text->length, (float)score, .type = INGOT_TOKEN_NORMAL};
        INGOT_TRY(ingot_vocabulary_put(v, v->end, token, err));
    }
    return ingot_vocabulary_index(v, err);
}

ingot_status ingot_read_unigram(ingot_tokenizer *t, ingot_error *err) {
    const ingot_json *model = ingot_json_get(t->description, "model");
    ingot_vocabulary *v = &t->vocabulary;
    t->algorithm = INGOT_UNIGRAM;
    INGOT_TRY(ingot_in_source(t->folder, t->file, read_scored(v, ingot_json_get(model, "vocab"), err), err));
    uint64_t unknown;
    if (ingot_json_token_id(ingot_json_get(model, "unk_id"), &unknown) && unknown < v->end)
        v->tokens[unknown].type = INGOT_TOKEN_UNKNOWN;
    if (ingot_flag_or(model, "byte_fallback", false))
        ingot_warn(t->notes, NULL,
                   "llama.cpp has no byte_fallback for Unigram, so rare characters become the unknown token");
    /* These classes cut at white space, whatever the file says. */
    t->collapses_spaces = ingot_tokenizer_class_is(t, "T5") || ingot_tokenizer_class_is(t, "XLMRoberta");
    return INGOT_OK;
}

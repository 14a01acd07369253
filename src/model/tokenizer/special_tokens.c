/* The tokens that begin, end and pad a text. */
#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "model/card/sampling.h"
#include "model/tokenizer/parts.h"

#define NO_TOKEN INGOT_NO_INDEX

ingot_token ingot_token_of_setting(const ingot_json *value) {
    if (ingot_json_is(value, INGOT_JSON_OBJECT)) value = ingot_json_get(value, "content");
    return ingot_json_is(value, INGOT_JSON_STRING) ? (ingot_token){.text = value->text, .length = value->length}
                                                   : (ingot_token){0};
}

ingot_token ingot_tokenizer_named(const ingot_tokenizer *t, ingot_special special) {
    const char *key = ingot_specials[special].text, *usual = t->hf_class->specials[special];
    const ingot_json *value = ingot_json_get(t->special_map, key);
    if (!value) value = ingot_json_get(t->settings, key);
    if (value || !usual || !t->hf_class->edges[INGOT_EOS]) return ingot_token_of_setting(value);
    return ingot_token_of_string(usual);
}

static size_t id_of(const ingot_tokenizer *t, ingot_token token) {
    return ingot_vocabulary_find(&t->vocabulary, token.text, token.length);
}

/* Of a list, the first. */
static size_t id_in(const ingot_json *value) {
    uint64_t id;
    if (ingot_json_is(value, INGOT_JSON_ARRAY)) value = ingot_json_first(value, INGOT_JSON_ARRAY);
    return ingot_json_token_id(value, &id) ? (size_t)id : NO_TOKEN;
}

static size_t find_special(const ingot_tokenizer *t, const ingot_json *generation, ingot_special special) {
    const char *key = ingot_specials[special].id;
    size_t id = id_of(t, ingot_tokenizer_named(t, special));
    if (id == NO_TOKEN && special == INGOT_EOS) id = id_in(ingot_setting(generation, key));
    if (id == NO_TOKEN) id = id_in(ingot_tokenizer_model_setting(t, key));
    if (id == NO_TOKEN) id = ingot_vocabulary_find_string(&t->vocabulary, t->hf_class->specials[special]);
    if (id == NO_TOKEN && special == INGOT_BOS && ingot_model_type_is(t, "glm4_moe*"))
        id = ingot_vocabulary_find_string(&t->vocabulary, "[gMASK]");
    for (size_t i = 0; id == NO_TOKEN && special == INGOT_UNKNOWN && i < t->vocabulary.end; i++) {
        if (t->algorithm == INGOT_UNIGRAM && t->vocabulary.tokens[i].type == INGOT_TOKEN_UNKNOWN) id = i;
    }
    return id;
}

/* What is put round every text. */
typedef struct {
    size_t outermost[2], counts[2]; /* Before it, and after. */
    size_t between;                 /* How many tokens stand between the two texts of a pair. */
} wrapping;

static void wrap(wrapping *w, size_t edge, size_t id) {
    if (w->counts[edge]++ == 0 || edge == INGOT_EOS) w->outermost[edge] = id;
}

static void read_template(const ingot_tokenizer *t, const ingot_json *step, wrapping *w) {
    size_t edge = INGOT_BOS, texts = 0;
    INGOT_JSON_EACH_ITEM (item, ingot_json_get(step, "single")) {
        const ingot_json *name = ingot_json_get(ingot_json_get(item, "SpecialToken"), "id");
        if (!ingot_json_string(name)) {
            edge = INGOT_EOS;
            continue;
        }
        const ingot_json *ids =
            ingot_json_get(ingot_json_get(ingot_json_get(step, "special_tokens"), name->text), "ids");
        INGOT_JSON_EACH_ITEM (id, ids) wrap(w, edge, id_in(id));
        if (!ids) wrap(w, edge, id_of(t, ingot_token_of_setting(name)));
    }
    INGOT_JSON_EACH_ITEM (item, ingot_json_get(step, "pair")) {
        const bool is_text = ingot_json_get(item, "Sequence");
        texts += is_text;
        w->between += !is_text && texts == 1;
    }
}

/* Such as ["[CLS]", 101]. */
static size_t id_of_pair(const ingot_json *pair) {
    const ingot_json *text = ingot_json_first(pair, INGOT_JSON_ARRAY);
    return text ? id_in(ingot_json_after(pair, text)) : NO_TOKEN;
}

static void read_post_processor(const ingot_tokenizer *t, wrapping *w) {
    const ingot_steps steps = ingot_steps_of(t->description, "post_processor");
    for (size_t i = 0; i < steps.count; i++) {
        const ingot_json *step = steps.items[i];
        const bool is_roberta = ingot_step_is(step, "RobertaProcessing");
        if (is_roberta || ingot_step_is(step, "BertProcessing")) {
            wrap(w, INGOT_BOS, id_of_pair(ingot_json_get(step, "cls")));
            wrap(w, INGOT_EOS, id_of_pair(ingot_json_get(step, "sep")));
            w->between += is_roberta ? 2 : 1;
        } else if (ingot_step_is(step, "TemplateProcessing")) {
            read_template(t, step, w);
        } else if (!ingot_step_is(step, "ByteLevel")) {
            ingot_warn(t->notes, NULL, "llama.cpp does not apply the post_processor %.150s",
                       ingot_excerpt_of(step).text);
        }
    }
}

static wrapping find_wrapping(const ingot_tokenizer *t, const size_t *ids) {
    static const char *const flags[] = {"add_bos_token", "add_eos_token"};
    wrapping w = {0};
    if (t->hf_class->edges[INGOT_EOS]) {
        for (size_t i = 0; i < 2 * INGOT_SPECIAL_COUNT; i++) {
            const char *key = t->hf_class->edges[i % 2];
            if (key && strcmp(key, ingot_specials[i / 2].text) == 0) wrap(&w, i % 2, ids[i / 2]);
        }
        w.between = w.counts[INGOT_BOS] && t->algorithm != INGOT_WORDPIECE ? 2 : 1;
    } else if (ingot_setting(t->description, "post_processor")) {
        read_post_processor(t, &w);
    } else {
        for (size_t edge = 0; edge < 2; edge++) {
            if (ingot_flag_or(t->settings, flags[edge], edge == INGOT_BOS && t->adds_bos)) wrap(&w, edge, ids[edge]);
        }
    }
    return w;
}

/* llama.cpp can add only its BOS and its EOS, so the token that is added becomes that. */
static ingot_status write_adding(const ingot_tokenizer *t, const wrapping *w, size_t edge, size_t *id,
                                 ingot_error *err) {
    const char *place = edge == INGOT_BOS ? "before" : "after";
    const bool adds = w->counts[edge] == 1 || (w->counts[edge] > 1 && w->outermost[edge] == *id);
    if (adds) *id = w->outermost[edge];
    if (w->counts[edge] > 1) {
        ingot_warn(t->notes, NULL,
                   "the tokenizer's post_processor puts %zu tokens %s every text, and llama.cpp will put %s",
                   w->counts[edge], place, adds ? "only one" : "none");
    }
    if (!adds && (t->algorithm == INGOT_WORDPIECE || (t->algorithm == INGOT_MARKED_BPE && edge == INGOT_BOS)))
        ingot_warn(t->notes, NULL, "llama.cpp puts a token %s every text, and the tokenizer's post_processor does not",
                   place);
    /* For SentencePiece, llama.cpp's own defaults are the usual ones. */
    if (adds && *id == NO_TOKEN && t->algorithm != INGOT_SCORED_BPE) {
        return ingot_in_source(t->folder, INGOT_TOKENIZER_CONFIG_FILE,
                               ingot_fail(err, INGOT_ERR_BAD_FILE, "it adds a %s to every text, but names none",
                                          ingot_specials[edge].text),
                               err);
    }
    return ingot_metadata_set_flag(t->metadata, ingot_adding_keys[edge], adds, err);
}

static ingot_status write_id(const ingot_tokenizer *t, size_t special, size_t id, ingot_error *err) {
    const ingot_special_keys *keys = &ingot_specials[special];
    const size_t count = t->vocabulary.count;
    if (id < count) return ingot_metadata_set_count(t->metadata, keys->llama, INGOT_VALUE_U32, id, err);
    if (id == NO_TOKEN) {
        if (special == INGOT_EOS && t->algorithm == INGOT_BYTE_LEVEL_BPE)
            ingot_warn(t->notes, NULL, "the model names no eos_token, so llama.cpp will guess where a text ends");
        return INGOT_OK;
    }
#define PAST_THE_END "%s %zu is past the vocab_size of %zu"
    if (special == INGOT_BOS || special == INGOT_EOS)
        return ingot_in_source(t->folder, "", ingot_fail(err, INGOT_ERR_BAD_FILE, PAST_THE_END, keys->id, id, count),
                               err);
    ingot_warn(t->notes, NULL, PAST_THE_END ", and is left out", keys->id, id, count);
    return INGOT_OK;
}

/* transformers goes on without one that it cannot read. */
static ingot_status load_generation(ingot_tokenizer *t, const ingot_json **out, ingot_error *err) {
    ingot_error failure;
    const ingot_status status = ingot_tokenizer_load(t, INGOT_GENERATION_FILE, out, &failure);
    if (status == INGOT_ERR_NO_MEMORY || status == INGOT_ERR_IO) return ingot_fail(err, status, "%s", failure.message);
    if (status != INGOT_OK)
        ingot_warn(t->notes, NULL, "stop tokens and sampling settings may be missing: %s", failure.message);
    return INGOT_OK;
}

ingot_status ingot_tokenizer_write_special_tokens(ingot_tokenizer *t, ingot_error *err) {
    const ingot_json *generation;
    INGOT_TRY(load_generation(t, &generation, err));
    size_t ids[INGOT_SPECIAL_COUNT];
    for (size_t i = 0; i < INGOT_SPECIAL_COUNT; i++) ids[i] = find_special(t, generation, (ingot_special)i);
    const size_t own_eos = ids[INGOT_EOS];
    const wrapping w = find_wrapping(t, ids);
    for (size_t i = 0; ingot_specials[i].llama; i++) {
        if (i == INGOT_BOS || i == INGOT_EOS) INGOT_TRY(write_adding(t, &w, i, &ids[i], err));
        /* llama.cpp ends a WordPiece text with the separator, and a reranker's query with EOS and perhaps that. */
        if (i == INGOT_SEPARATOR && w.counts[INGOT_EOS] == 1 && (t->algorithm == INGOT_WORDPIECE || w.between > 1))
            ids[i] = ids[INGOT_EOS];
        INGOT_TRY(write_id(t, i, ids[i], err));
    }
    if (w.counts[INGOT_EOS] == 1 && ids[INGOT_SEPARATOR] != NO_TOKEN)
        INGOT_TRY(ingot_metadata_set_flag(t->metadata, INGOT_TOKENIZER_KEY("add_sep_token"), w.between > 1, err));
    return ingot_tokenizer_write_stop_tokens(t, generation, ids[INGOT_EOS], own_eos, err);
}

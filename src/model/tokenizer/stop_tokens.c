/* The tokens that end a text. llama.cpp has keys for two beside its EOS, and knows some others by their spelling. */
#include "model/tokenizer/parts.h"

enum { EOT, EOM, SLOT_COUNT };

typedef struct {
    const ingot_tokenizer *t;
    size_t eos, slots[SLOT_COUNT];
    bool takes_known; /* Whether this pass is for those that llama.cpp knows, which need no key. */
} stopper;

static void add(stopper *s, uint64_t id) {
    const ingot_vocabulary *v = &s->t->vocabulary;
    if (id == INGOT_NO_INDEX || id == s->eos || id == s->slots[EOT] || id == s->slots[EOM]) return;
    if ((id < v->count && ingot_llama_stops_at(v, (size_t)id)) != s->takes_known) return;
    if (id >= v->count) {
        ingot_warn(s->t->notes, NULL, "eos_token_id %zu is past the vocab_size of %zu, and is left out", (size_t)id,
                   v->count);
        return;
    }
    /* Programs end an interrupted turn with EOT, for which llama.cpp finds its own among those that it knows. */
    const size_t first = s->takes_known ? EOM : EOT, slot = s->slots[first] == INGOT_NO_INDEX ? first : 1 - first;
    if (s->slots[slot] == INGOT_NO_INDEX) {
        s->slots[slot] = (size_t)id;
    } else if (!s->takes_known) {
        const ingot_token *token = v->tokens[id].text ? &v->tokens[id] : &(ingot_token){.text = ""};
        ingot_warn(s->t->notes, NULL,
                   "llama.cpp has room for three stop tokens, and will not stop at eos_token_id %zu, '%.*s'",
                   (size_t)id, INGOT_TOKEN_SHOWN(token));
    }
}

static void add_setting(stopper *s, const ingot_json *value) {
    uint64_t id;
    if (ingot_json_is(value, INGOT_JSON_ARRAY)) {
        INGOT_JSON_EACH_ITEM (item, value) add_setting(s, item);
    } else if (ingot_json_token_id(value, &id)) {
        add(s, id);
    } else if (value && s->takes_known) {
        ingot_warn(s->t->notes, NULL, "eos_token_id %.100s is no token's id, and is left out",
                   ingot_excerpt_of(value).text);
    }
}

ingot_status ingot_tokenizer_write_stop_tokens(ingot_tokenizer *t, const ingot_json *generation, size_t eos,
                                               size_t own_eos, ingot_error *err) {
    stopper s = {
        t, eos, {own_eos != eos && own_eos < t->vocabulary.count ? own_eos : INGOT_NO_INDEX, INGOT_NO_INDEX}, false};
    /* A GLM ends its turn with the marker of whoever speaks next. */
    if (ingot_model_type_is(t, "glm4*")) s.slots[EOT] = ingot_vocabulary_find_string(&t->vocabulary, "<|user|>");
    if (ingot_model_type_is(t, "glm4_moe*"))
        s.slots[EOM] = ingot_vocabulary_find_string(&t->vocabulary, "<|observation|>");
    const ingot_json *generating = ingot_setting(generation, "eos_token_id");
    for (size_t pass = 0; pass < 2; pass++, s.takes_known = true) {
        add_setting(&s, generating);
        /* Beside those, a single id in config.json is often a default that means nothing in this vocabulary. */
        const ingot_json *configured[] = {ingot_setting(t->model_config, "eos_token_id"),
                                          ingot_setting(ingot_setting(t->model_config, "text_config"), "eos_token_id")};
        for (size_t i = 0; i < 2; i++) {
            if (!generating || ingot_json_is(configured[i], INGOT_JSON_ARRAY)) add_setting(&s, configured[i]);
        }
    }
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        if (s.slots[i] == INGOT_NO_INDEX) continue;
        INGOT_TRY(ingot_metadata_set_count(
            t->metadata, i == EOT ? INGOT_TOKENIZER_KEY("eot_token_id") : INGOT_TOKENIZER_KEY("eom_token_id"),
            INGOT_VALUE_U32, s.slots[i], err));
    }
    return INGOT_OK;
}

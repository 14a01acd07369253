/* A tokenizer while it is being read, and the steps that read it. Each step has a file, and its errors name a file. */
#ifndef INGOT_MODEL_TOKENIZER_PARTS_H
#define INGOT_MODEL_TOKENIZER_PARTS_H

#include "base/settings.h"
#include "format/model.h"
#include "source/load.h"

#define INGOT_TOKENIZER_KEY(name) "tokenizer.ggml." name

#define INGOT_TOKENIZER_FILE "tokenizer.json"
#define INGOT_TOKENIZER_CONFIG_FILE "tokenizer_config.json"
#define INGOT_SENTENCEPIECE_FILE "tokenizer.model"

/* The numbers are SentencePiece's, and llama.cpp's. */
typedef enum {
    INGOT_TOKEN_NORMAL = 1,
    INGOT_TOKEN_UNKNOWN = 2,
    INGOT_TOKEN_CONTROL = 3,
    INGOT_TOKEN_USER_DEFINED = 4,
    INGOT_TOKEN_UNUSED = 5,
    INGOT_TOKEN_BYTE = 6
} ingot_token_type;

typedef struct {
    const char *text; /* In one of the tokenizer's files, and not terminated. NULL for an id that has no token. */
    uint32_t length;
    float score; /* SentencePiece merges first the pair that makes the token with the highest. */
    ingot_token_type type;
    bool is_added;
} ingot_token;

typedef struct {
    const ingot_source *folder;
    const ingot_json *model_config;
    ingot_metadata *metadata;
    ingot_notes *notes;

    /* Its files. Those that the folder lacks are empty. */
    ingot_json_document description; /* tokenizer.json */
    ingot_json_document settings;    /* tokenizer_config.json */
    ingot_json_document old_vocabulary, old_added_tokens;
    char *sentencepiece;

    ingot_token *tokens; /* By id: one for each row of the embedding. */
    size_t count;
    bool is_byte_level;      /* Otherwise it works as SentencePiece does. */
    bool lacks_space_prefix; /* Its own files say that no space goes before a text. */
} ingot_tokenizer;

/* vocabulary.c: the first two give the cause alone. */
ingot_status ingot_tokenizer_put(ingot_tokenizer *t, uint64_t id, ingot_token token, ingot_error *err);
/* `object` has each token's id. */
ingot_status ingot_tokenizer_read_vocabulary(ingot_tokenizer *t, const ingot_json *object, ingot_error *err);
ingot_status ingot_tokenizer_read_added_tokens(ingot_tokenizer *t, ingot_error *err);
ingot_status ingot_tokenizer_write_tokens(const ingot_tokenizer *t, ingot_error *err);

/* sentencepiece.c */
ingot_status ingot_tokenizer_read_sentencepiece(ingot_tokenizer *t, ingot_error *err);

/* bpe.c: reads the vocabulary and merges of tokenizer.json, or else of vocab.json and merges.txt. */
ingot_status ingot_tokenizer_read_bpe(ingot_tokenizer *t, ingot_error *err);

/* pre_tokenizer.c: names the rule that cuts text into words. `chosen` is the user's, and `usual` the architecture's. */
ingot_status ingot_tokenizer_write_pre(const ingot_tokenizer *t, const char *chosen, const char *usual,
                                       ingot_error *err);
/* Whether the normalizer or the pre-tokenizer of a tokenizer.json puts a space before a text. */
bool ingot_tokenizer_prepends_space(const ingot_json *description);

/* special_tokens.c: their ids, and which are added to every text. */
ingot_status ingot_tokenizer_write_special_tokens(const ingot_tokenizer *t, ingot_error *err);

/* chat_templates.c */
ingot_status ingot_tokenizer_write_chat_templates(const ingot_tokenizer *t, ingot_error *err);

static inline bool ingot_step_is(const ingot_json *step, const char *type) {
    return ingot_json_equals(ingot_json_get(step, "type"), type);
}

/* steps.c: a normalizer, pre-tokenizer or post-processor, with its sequences flattened. */
enum { INGOT_MOST_STEPS = 16 };

typedef struct {
    const ingot_json *items[INGOT_MOST_STEPS];
    size_t count; /* Any more are left out. */
} ingot_steps;

ingot_steps ingot_steps_of(const ingot_json *description, const char *key);

#endif

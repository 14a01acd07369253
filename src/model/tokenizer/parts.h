/* A tokenizer while it is being read, and the steps that read it. A step's errors name a file unless it says not. */
#ifndef INGOT_MODEL_TOKENIZER_PARTS_H
#define INGOT_MODEL_TOKENIZER_PARTS_H

#include "base/settings.h"
#include "format/model.h"
#include "model/tokenizer/loader.h"
#include "source/load.h"

#define INGOT_TOKENIZER_FILE "tokenizer.json"
#define INGOT_TOKENIZER_CONFIG_FILE "tokenizer_config.json"
#define INGOT_SENTENCEPIECE_FILE "tokenizer.model"
#define INGOT_TEKKEN_FILE "tekken.json"
#define INGOT_WORDPIECE_FILE "vocab.txt"
#define INGOT_OLD_VOCABULARY_FILE "vocab.json"

/* What one of transformers' tokenizer classes takes for granted, whatever the files say. */
typedef struct {
    const char *name;                          /* Before "Tokenizer". NULL where tokenizer.json is taken as it is. */
    const char *model_types;                   /* Those that use it unless the folder names a class. */
    const char *pre;                           /* Its pre-tokenizer, for a folder with no tokenizer.json. */
    const char *specials[INGOT_SPECIAL_COUNT]; /* Their default spellings. */
    const char *edges[2];                      /* The settings that name what it puts before and after a text. */
} ingot_tokenizer_class;

enum { INGOT_MOST_TOKENIZER_DOCUMENTS = 8 };

typedef struct {
    const ingot_source *folder;
    const ingot_json *model_config;
    ingot_metadata *metadata;
    ingot_notes *notes;

    /* Files that the folder may lack. */
    const ingot_json *description; /* tokenizer.json */
    const ingot_json *settings;    /* tokenizer_config.json */
    const ingot_json *special_map; /* special_tokens_map.json, if it counts. */
    /* What the tokens' texts point into. */
    ingot_json_document documents[INGOT_MOST_TOKENIZER_DOCUMENTS];
    size_t document_count;
    char *text;

    const ingot_tokenizer_class *hf_class;
    const char *file; /* The one that has the vocabulary. */

    /* What a kind's reader finds. */
    ingot_vocabulary vocabulary; /* A token for each row of the embedding. */
    ingot_algorithm algorithm;
    const char *pre;           /* The user's choice, until it is settled. */
    bool has_derived_scores;   /* They come from merges. */
    bool adds_bos;             /* Where no file says. */
    bool prefixes_space;       /* A space goes before a text. */
    bool collapses_spaces;     /* Unigram only, as is the next. */
    ingot_bytes character_map; /* SentencePiece's compiled normalization. */
} ingot_tokenizer;

/* tokenizer.c: a JSON object that lasts as long as `t`, or NULL if the folder lacks the file. */
ingot_status ingot_tokenizer_load(ingot_tokenizer *t, const char *file, const ingot_json **out, ingot_error *err);
/* A setting of config.json, where that of the text model comes first. */
const ingot_json *ingot_tokenizer_model_setting(const ingot_tokenizer *t, const char *key);

/* classes.c */
const ingot_tokenizer_class *ingot_tokenizer_class_of(const ingot_tokenizer *t);
bool ingot_tokenizer_class_is(const ingot_tokenizer *t, const char *name);
/* Whether config.json's model_type is among the words (base/words.h). */
bool ingot_model_type_is(const ingot_tokenizer *t, const char *words);

/* The readers of the kinds. Each fills the vocabulary, indexes it, and adds any merges to the metadata. */
ingot_status ingot_read_byte_level(ingot_tokenizer *t, ingot_error *err);     /* bpe.c */
ingot_status ingot_read_old_byte_level(ingot_tokenizer *t, ingot_error *err); /* bpe.c */
ingot_status ingot_read_marked_bpe(ingot_tokenizer *t, ingot_error *err);     /* bpe.c */
ingot_status ingot_read_sentencepiece(ingot_tokenizer *t, ingot_error *err);  /* sentencepiece.c */
ingot_status ingot_read_unigram(ingot_tokenizer *t, ingot_error *err);        /* unigram.c */
ingot_status ingot_read_wordpiece(ingot_tokenizer *t, ingot_error *err);      /* wordpiece.c */
ingot_status ingot_read_tekken(ingot_tokenizer *t, ingot_error *err);         /* ranks.c */
ingot_status ingot_read_tiktoken(ingot_tokenizer *t, ingot_error *err);       /* ranks.c */

/* bpe.c: once the added tokens are known, warns of those that scores would make and the merges do not. */
void ingot_tokenizer_check_scores(const ingot_tokenizer *t);
/* sentencepiece.c: the pieces of a BPE model beside tokenizer.json. `out` stays empty if there is none that reads. */
ingot_status ingot_read_pieces_beside(ingot_tokenizer *t, ingot_vocabulary *out, ingot_error *err);
/* ranks.c: whether a file that starts with this text, which is terminated, is tiktoken's; and reading such text. */
bool ingot_is_ranks_text(const char *text);
ingot_status ingot_read_ranks_text(ingot_tokenizer *t, size_t size, ingot_error *err);

/* pre_tokenizer.c: settles `pre` for byte-level BPE. `pattern` is the one pattern of a file other than tokenizer.json,
 * or NULL. It gives the cause alone. */
ingot_status ingot_tokenizer_choose_pre(ingot_tokenizer *t, const ingot_json *pattern, ingot_error *err);

/* added_tokens.c */
ingot_status ingot_tokenizer_add_tokens(ingot_tokenizer *t, ingot_error *err);

/* special_tokens.c: their ids, which are added to every text, and which end one. */
ingot_status ingot_tokenizer_write_special_tokens(ingot_tokenizer *t, ingot_error *err);
/* These give a token with no text if there is none: that of a string or of an object's content, and the one that the
 * folder names, or else a class that wraps every text. */
ingot_token ingot_token_of_setting(const ingot_json *value);
ingot_token ingot_tokenizer_named(const ingot_tokenizer *t, ingot_special special);

/* stop_tokens.c: `eos` is llama.cpp's, and `own_eos` the tokenizer's. Each may be INGOT_NO_INDEX. */
ingot_status ingot_tokenizer_write_stop_tokens(ingot_tokenizer *t, const ingot_json *generation, size_t eos,
                                               size_t own_eos, ingot_error *err);

/* spaces.c: the keys about spaces, and notes on what llama.cpp does otherwise with them. */
ingot_status ingot_tokenizer_write_spaces(const ingot_tokenizer *t, ingot_error *err);

/* chat_templates.c */
ingot_status ingot_tokenizer_write_chat_templates(const ingot_tokenizer *t, ingot_error *err);

static inline bool ingot_step_is(const ingot_json *step, const char *type) {
    return ingot_json_equals(ingot_json_get(step, "type"), type);
}

/* steps.c: a normalizer, pre-tokenizer or post-processor, with its sequences flattened. */
enum { INGOT_MOST_STEPS = 64 };

typedef struct {
    const ingot_json *items[INGOT_MOST_STEPS];
    size_t count;
    bool has_more;
} ingot_steps;

ingot_steps ingot_steps_of(const ingot_json *description, const char *stage);
/* The first step of that type in a stage, or NULL. */
const ingot_json *ingot_find_step(const ingot_json *description, const char *stage, const char *type);
/* Whether a Replace or Split step's pattern is this text or regular expression. */
bool ingot_step_matches(const ingot_json *step, const char *pattern);
/* Takes in, warns of or refuses each step of tokenizer.json but a byte-level pre-tokenizer. It gives the cause alone.
 */
ingot_status ingot_tokenizer_read_steps(ingot_tokenizer *t, ingot_error *err);

#endif

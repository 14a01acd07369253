/* A table of tokens by id and by text, and llama.cpp's keys for it. Errors give the cause alone. */
#ifndef INGOT_MODEL_TOKENIZER_VOCABULARY_H
#define INGOT_MODEL_TOKENIZER_VOCABULARY_H

#include "base/arena.h"
#include "base/json.h"
#include "format/metadata.h"

#define INGOT_TOKENIZER_KEY(name) "tokenizer.ggml." name
#define INGOT_TEMPLATE_KEY "tokenizer.chat_template"
#define INGOT_SPACE_MARK "\xE2\x96\x81" /* U+2581, which stands for a space. */

/* How llama.cpp cuts text. */
typedef enum {
    INGOT_BYTE_LEVEL_BPE,
    INGOT_SCORED_BPE, /* As SentencePiece does: first the pair that makes the token with the highest score. */
    INGOT_MARKED_BPE, /* By merges, over text with marked spaces. */
    INGOT_UNIGRAM,
    INGOT_WORDPIECE,
    INGOT_ALGORITHM_COUNT
} ingot_algorithm;

/* Their names in tokenizer.ggml.model. */
extern const char *const ingot_algorithm_names[INGOT_ALGORITHM_COUNT];
/* That of the metadata, or INGOT_ALGORITHM_COUNT. */
ingot_algorithm ingot_algorithm_of(const ingot_metadata *metadata);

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
    const char *text; /* Borrowed, and not terminated. NULL for an id that has no token. */
    uint32_t length;
    float score;
    ingot_token_type type;
    bool is_added;
    bool strips_left, strips_right, is_whole_word; /* How an added token is found in a text. */
} ingot_token;

/* Start from zero. */
typedef struct {
    ingot_token *tokens;
    size_t count;
    size_t end; /* One past the highest id that has a token. */
    ingot_name_index index;
    ingot_arena texts; /* Those that no file holds as they are. */
} ingot_vocabulary;

ingot_status ingot_vocabulary_create(ingot_vocabulary *v, size_t count, ingot_error *err);
/* The tokens of llama.cpp's keys, indexed. Their texts are borrowed from the metadata. */
ingot_status ingot_vocabulary_from_llama(const ingot_metadata *metadata, ingot_vocabulary *v, ingot_error *err);
void ingot_vocabulary_free(ingot_vocabulary *v);

/* False unless the value is a whole number from 0, which may be written as 2.0. */
bool ingot_json_token_id(const ingot_json *value, uint64_t *out);

/* These three are for the tokens that are not added ones. The second copies the text, and the third takes an object of
 * ids. */
ingot_status ingot_vocabulary_put(ingot_vocabulary *v, uint64_t id, ingot_token token, ingot_error *err);
ingot_status ingot_vocabulary_put_copy(ingot_vocabulary *v, uint64_t id, ingot_token token, ingot_error *err);
ingot_status ingot_vocabulary_put_all(ingot_vocabulary *v, const ingot_json *object, ingot_error *err);
/* Follows those. Of tokens with one text the last stays, as in transformers. */
ingot_status ingot_vocabulary_index(ingot_vocabulary *v, ingot_error *err);
/* Puts a token in an indexed table, in place of any that has the id. */
ingot_status ingot_vocabulary_replace(ingot_vocabulary *v, size_t id, ingot_token token, ingot_error *err);

/* These return INGOT_NO_INDEX for a text that is no token. */
size_t ingot_vocabulary_find(const ingot_vocabulary *v, const char *text, size_t length);
size_t ingot_vocabulary_find_string(const ingot_vocabulary *v, const char *text);

ingot_token ingot_token_of_string(const char *text);
bool ingot_is_same_token(const ingot_token *a, const ingot_token *b); /* By their texts. */
bool ingot_token_is(const ingot_token *token, const char *text);
/* For a message's "%.*s". */
#define INGOT_TOKEN_SHOWN(token) (int)((token)->length < 100 ? (token)->length : 100), (token)->text

/* Adds the tokens, as the algorithm spells them, with their types and any scores. */
ingot_status ingot_vocabulary_write(const ingot_vocabulary *v, ingot_algorithm algorithm, ingot_metadata *metadata,
                                    ingot_error *err);
/* Fails with INGOT_ERR_UNSUPPORTED if llama.cpp would take two of this array's strings for the same token. */
ingot_status ingot_check_distinct_tokens(ingot_value texts, ingot_error *err);

/* cuts.c: a normal token that is two others side by side. Longer tokens than the limit are taken to have no cuts. */
enum { INGOT_LONGEST_CUT_TOKEN = 1024 };

typedef struct {
    uint32_t whole, left, right;
    float score;
} ingot_cut;

bool ingot_vocabulary_can_cut(const ingot_vocabulary *v, size_t id);
/* Every cut, in the order of merges that cut text as the scores, and then the ids, do. The caller frees `*out`. */
ingot_status ingot_vocabulary_cuts(const ingot_vocabulary *v, ingot_cut **out, size_t *count, ingot_error *err);

#endif

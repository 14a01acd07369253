/* The user's text, cut into chunks of tokens as llama.cpp's own tools cut it. */
#ifndef INGOT_COMPANION_TEXT_H
#define INGOT_COMPANION_TEXT_H

#include "runner.h"

typedef struct {
    char *name;
    char *bytes;
    size_t size;
    llama_token *tokens;
    size_t chunks, chunk_length; /* Tokens after the last whole chunk are not used. */
} text;

/* `out` starts zeroed, and needs freeing whatever the result. */
ingot_status text_read(job *j, text *out);
/* With `may_be_short`, a text of less than one chunk becomes one short chunk. */
ingot_status text_cut(text *t, const runner *r, bool may_be_short);
void text_free(text *t);

static inline const llama_token *text_chunk(const text *t, size_t index) { return t->tokens + index * t->chunk_length; }

#endif

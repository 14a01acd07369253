/* Any model as a GGUF file that llama.cpp can load. */
#ifndef INGOT_COMPANION_MODEL_FILE_H
#define INGOT_COMPANION_MODEL_FILE_H

#include "job.h"

typedef struct {
    const char *path;
    char *shown, *name; /* The path as messages show it, and its last part. */
    ingot_model *gguf;
    FILE *converted; /* NULL if `path` is itself a local GGUF file. Otherwise a temporary one that has no name. */
    uint64_t bytes;  /* Of all its GGUF files. */
} model_file;

/* `out` starts zeroed, and needs closing whatever the result. */
ingot_status model_file_open(job *j, const char *path, model_file *out);
void model_file_close(model_file *file);

/* Whether the two paths name different shards of one set. */
bool model_file_shares_set(const model_file *a, const model_file *b);

/* job_protect() for every file that the model is read from. */
ingot_status model_file_protect(job *j, const model_file *file, const char *output);

#endif

/* A tokenizer as a Hugging Face folder has it, and as llama.cpp's keys do. */
#ifndef INGOT_MODEL_TOKENIZER_H
#define INGOT_MODEL_TOKENIZER_H

#include "base/json.h"
#include "format/model.h"

/* Adds keys and notes to `model`, which has its general.architecture. `config` is the whole of the folder's
 * config.json, and `count` the rows of the embedding. `pre_tokenizer` is the user's choice, or NULL. */
ingot_status ingot_tokenizer_to_llama(const ingot_source *folder, const ingot_json *config, uint64_t count,
                                      const char *pre_tokenizer, ingot_model *model, ingot_error *err);

/* Finds a token among llama.cpp's keys by its spelling there. It takes time in proportion to the vocabulary. */
bool ingot_token_id(const ingot_metadata *metadata, const char *text, uint64_t *id);

/* Adds a template beside any that are there, unless one has that name already. */
ingot_status ingot_add_chat_template(ingot_metadata *metadata, const char *name, const char *text, ingot_error *err);

/* Warns of whatever in the tokenizer's keys llama.cpp would refuse or misread. `rows` are the embedding's, or 0. */
ingot_status ingot_tokenizer_check(const ingot_metadata *metadata, uint64_t rows, ingot_notes *notes, ingot_error *err);

/* Where the files of a folder go. `name` is relative to it, and may have a subfolder. `put` may take over `content`. */
typedef struct {
    ingot_status (*put)(void *context, const char *name, ingot_bytes *content, ingot_error *err);
    void *context;
} ingot_file_sink;

/* Ends the writing of `content`, which has come to `status`, and frees it. */
ingot_status ingot_put_file(const ingot_file_sink *sink, const char *name, ingot_status status, ingot_bytes *content,
                            ingot_error *err);

/* The way back: the tokenizer's files, chat templates and generation_config.json. A tokenizer that cannot be written is
 * a warning in `notes`. */
ingot_status ingot_tokenizer_to_hf(const ingot_metadata *metadata, const ingot_file_sink *sink, ingot_notes *notes,
                                   ingot_error *err);

#endif

/* What a model does with its last hidden states, if that is not to predict text: it pools them, or ranks by them. */
#ifndef INGOT_MODEL_TASK_H
#define INGOT_MODEL_TASK_H

#include "base/json.h"
#include "model/tokenizer/tokenizer.h"

#define INGOT_POOLING_KEY "pooling_type" /* After the architecture's name. */

/* llama.cpp's numbers. */
enum { INGOT_POOL_MEAN = 1, INGOT_POOL_FIRST = 2, INGOT_POOL_LAST = 3, INGOT_POOL_RANK = 4 };

/* Both add keys and tensors to `model`, which has its family's, and its tokenizer if it is to get one. */

/* modules.c: what follows the model in sentence-transformers' modules.json, if the folder has one. */
ingot_status ingot_add_modules(const ingot_source *folder, ingot_model *model, ingot_error *err);
/* ranking.c: for a model that has a head for scores, or that ranks by two tokens. `config` is config.json. */
ingot_status ingot_add_ranking(const ingot_source *folder, const ingot_json *config, ingot_model *model,
                               ingot_error *err);

/* modules.c: once the model has all its keys, notes an encoder that does not say how to pool. */
void ingot_remark_on_pooling(ingot_model *model);

/* modules.c: the way back, for a model that pools. */
ingot_status ingot_pooling_to_hf(const ingot_metadata *metadata, const ingot_file_sink *sink, ingot_error *err);

#endif

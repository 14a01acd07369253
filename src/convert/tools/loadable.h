/* Whether llama.cpp would load a GGUF file, as far as its keys show. */
#ifndef INGOT_CONVERT_TOOLS_LOADABLE_H
#define INGOT_CONVERT_TOOLS_LOADABLE_H

#include "format/model.h"

/* Adds a warning for each fault, if the model has an architecture and either its sizes or a tokenizer. */
ingot_status ingot_check_loadable(const ingot_model *model, ingot_notes *notes, ingot_error *err);

#endif

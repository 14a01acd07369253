/* Finding a base's tensors by the names that an adapter gives them. PEFT names a module as transformers holds it in
 * memory, which often differs from its name in the files. */
#ifndef INGOT_MODEL_LORA_BASE_H
#define INGOT_MODEL_LORA_BASE_H

#include "base/json.h"
#include "format/model.h"

enum { INGOT_LORA_LONGEST_NAME = 512 };

typedef struct {
    char text[2 * INGOT_LORA_LONGEST_NAME];
} ingot_lora_name;

INGOT_PRINTF(1) ingot_lora_name ingot_lora_name_of(const char *format, ...);

/* From a name to the spelling that all its forms share. */
typedef ingot_lora_name (*ingot_lora_spelling)(const char *name);

/* A model's entries by such a spelling. Start from zero. */
typedef struct {
    ingot_name_index index;
    ingot_arena keys;
    bool *is_ambiguous;
} ingot_lora_lookup;

ingot_status ingot_lora_lookup_fill(ingot_lora_lookup *lookup, const ingot_model *model, ingot_lora_spelling spell,
                                    ingot_error *err);
/* INGOT_NO_INDEX unless exactly one entry is spelled so. */
size_t ingot_lora_lookup_find(const ingot_lora_lookup *lookup, const char *key);
void ingot_lora_lookup_free(ingot_lora_lookup *lookup);

typedef struct {
    const ingot_model *model;
    ingot_json_document config; /* Empty if it has none. */
    ingot_lora_lookup lookup;
    /* Entries, or INGOT_NO_INDEX. Where they are tied and only one is stored, the other is `model->count`. */
    size_t embedding, head;
    bool is_tied;
    bool has_conv1d; /* Its c_attn, c_proj and c_fc are stored as GPT-2 stores them, inputs first. */
} ingot_lora_base;

/* `*out` must be freed whatever the result. */
ingot_status ingot_lora_base_open(const ingot_model *model, ingot_lora_base *out, ingot_error *err);
void ingot_lora_base_free(ingot_lora_base *base);

/* The entry of a parameter, or INGOT_NO_INDEX. */
size_t ingot_lora_find(const ingot_lora_base *base, const char *name);

static inline bool ingot_lora_is_tied(const ingot_lora_base *base, size_t target) {
    return base->is_tied && (target == base->embedding || target == base->head);
}

/* Whether it is not empty, and holds floats or quantized blocks. */
bool ingot_lora_is_real(const ingot_tensor *tensor);

#endif

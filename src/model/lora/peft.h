/* What the two halves of the reader of PEFT's adapters share. */
#ifndef INGOT_MODEL_LORA_PEFT_H
#define INGOT_MODEL_LORA_PEFT_H

#include "model/lora/adapter.h"
#include "model/lora/peft_settings.h"

typedef struct {
    ingot_adapter *adapter;
    const ingot_lora_base *base;
    ingot_peft_settings settings;
} ingot_peft_reader;

/* One of the adapter's tensors, with its name taken apart. */
typedef struct {
    const char *name;
    size_t stem_length;     /* Of what its siblings' names share. */
    ingot_lora_name module; /* As the base calls it. */
    size_t depth;           /* How many adapted parameters of the module come after this one. */
} ingot_peft_place;

/* For a sum on a module that holds experts, whose factors hold those of every expert. `*is_added` is false, with no
 * error, if the settings adapt no such parameter there. */
ingot_status ingot_peft_add_experts(ingot_peft_reader *r, const ingot_peft_place *place, const ingot_lora_change *sum,
                                    bool *is_added, ingot_error *err);

#endif

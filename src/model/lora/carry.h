/* Moving an adapter's sums between transformers' names and llama.cpp's. */
#ifndef INGOT_MODEL_LORA_CARRY_H
#define INGOT_MODEL_LORA_CARRY_H

#include "model/lora/adapter.h"

/* Reads an adapter, and leaves it with changes to the base, whichever names the two have. If theirs differ, the adapter
 * may hold only plain sums, whose factors are then read into memory. */
ingot_status ingot_adapter_read_for(ingot_adapter *adapter, const ingot_lora_base *base, ingot_error *err);

/* Reads an adapter, and leaves it with one plain sum in memory for each weight of llama.cpp's model that it changes.
 * Each has the scale that llama.cpp works out from the adapter's alpha. The targets are in `*translated`, for the
 * caller to close, or in the base itself if that is NULL. */
ingot_status ingot_adapter_read_for_llama(ingot_adapter *adapter, const ingot_lora_base *base, ingot_model **translated,
                                          ingot_error *err);

#endif

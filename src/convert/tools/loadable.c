#include "convert/tools/loadable.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "base/words.h"
#include "format/gguf/gguf.h"
#include "model/keys.h"
#include "model/tokenizer/tokenizer.h"

#define REFUSES "llama.cpp would not load it: "

typedef enum { WHOLE_KEY, AFTER_ARCHITECTURE, AFTER_TOKENIZER } key_start;

/* The keys that llama.cpp reads, which it takes in one type only. */
static const struct {
    key_start start;
    ingot_value_type type;
    bool may_be_by_layer;
    const char *keys;
} key_types[] = {
    {WHOLE_KEY, INGOT_VALUE_STRING, false, "general.architecture general.name"},
    {AFTER_ARCHITECTURE, INGOT_VALUE_U32, true, "feed_forward_length attention.head_count attention.head_count_kv"},
    {AFTER_ARCHITECTURE, INGOT_VALUE_U32, false,
     "context_length embedding_length* block_count leading_dense_block_count decoder_block_count "
     "decoder_start_token_id "
     "pooling_type expert_count expert_used_count expert_shared_count expert_group_count expert_group_used_count "
     "expert_feed_forward_length expert_shared_feed_forward_length expert_gating_func interleave_moe_layer_step "
     "nextn_predict_layers n_deepstack_layers full_attention_interval attention.key_length* attention.value_length* "
     "attention.sliding_window attention.q_lora_rank attention.kv_lora_rank attention.relative_buckets_count "
     "attention.shared_kv_layers rope.dimension_count* rope.scaling.original_context_length ssm.conv_kernel "
     "ssm.inner_size ssm.state_size ssm.time_step_rank ssm.group_count shortconv.l_cache dense_2_feat_* "
     "dense_3_feat_*"},
    {AFTER_ARCHITECTURE, INGOT_VALUE_F32, false,
     "logit_scale residual_scale embedding_scale expert_weights_scale attn_logit_softcapping final_logit_softcapping "
     "attention.layer_norm_epsilon attention.layer_norm_rms_epsilon attention.scale attention.temperature_scale "
     "attention.clamp_kqv attention.max_alibi_bias rope.freq_base* rope.scale_linear rope.scaling.factor "
     "rope.scaling.attn_factor rope.scaling.yarn_log_multiplier"},
    {AFTER_ARCHITECTURE, INGOT_VALUE_BOOL, false,
     "attention.causal use_parallel_residual expert_weights_norm rope.scaling.finetuned ssm.dt_b_c_rms"},
    {AFTER_ARCHITECTURE, INGOT_VALUE_STRING, false, "rope.scaling.type"},
    {AFTER_TOKENIZER, INGOT_VALUE_STRING, false, "model pre"},
    {AFTER_TOKENIZER, INGOT_VALUE_U32, false,
     "token_type_count bos_token_id eos_token_id eot_token_id eom_token_id unknown_token_id seperator_token_id "
     "padding_token_id mask_token_id prefix_token_id suffix_token_id middle_token_id fim_*"},
    {AFTER_TOKENIZER, INGOT_VALUE_BOOL, false,
     "add_bos_token add_eos_token add_sep_token add_space_prefix remove_extra_whitespaces"},
};

static void check_type(const char *key, const ingot_value *value, size_t row, uint64_t layers, ingot_notes *notes) {
    const ingot_value_type type = key_types[row].type;
    if (value->type == type) return;
    if (value->type != INGOT_VALUE_ARRAY || !key_types[row].may_be_by_layer) {
        ingot_warn(notes, NULL, REFUSES "the key %.100s is %s, and must be %s", key, ingot_value_type_name(value->type),
                   ingot_value_type_name(type));
    } else if ((value->as.array.type != INGOT_VALUE_U32 && value->as.array.type != INGOT_VALUE_I32) ||
               value->as.array.count != layers) {
        ingot_warn(notes, NULL,
                   REFUSES "the key %.100s must be a u32, or have a u32 or i32 for each of the %" PRIu64 " layers", key,
                   layers);
    }
}

static void check_types(const ingot_metadata *metadata, ingot_notes *notes) {
    const ingot_key architecture = ingot_architecture_key(metadata, "");
    const char *const starts[] = {"", architecture.text, "tokenizer.ggml."};
    const uint64_t layers = ingot_architecture_count(metadata, "block_count", 0);
    ingot_value value;
    const char *key;
    for (size_t i = 0; (key = ingot_metadata_at(metadata, i, &value)); i++) {
        for (size_t row = 0; row < INGOT_COUNT_OF(key_types); row++) {
            const char *start = starts[key_types[row].start];
            if (ingot_starts_with(key, start) && ingot_lists_word(key_types[row].keys, key + strlen(start)))
                check_type(key, &value, row, layers, notes);
        }
    }
}

static void check_sizes(const ingot_metadata *metadata, ingot_notes *notes) {
    static const char *const needed[] = {"context_length", "embedding_length", "block_count"};
    for (size_t i = 0; i < INGOT_COUNT_OF(needed); i++) {
        const ingot_key key = ingot_architecture_key(metadata, needed[i]);
        if (!ingot_metadata_find(metadata, key.text))
            ingot_warn(notes, NULL, REFUSES "the key %s is missing", *key.text ? key.text : needed[i]);
    }
}

static uint64_t rows_of(const ingot_model *model, const char *name) {
    const ingot_entry *entry = ingot_model_entry(model, name);
    return entry && entry->info.rank == 2 ? entry->info.shape[0] : 0;
}

ingot_status ingot_check_loadable(const ingot_model *model, ingot_notes *notes, ingot_error *err) {
    const ingot_metadata *metadata = &model->metadata;
    const bool has_sizes = ingot_metadata_find(metadata, ingot_architecture_key(metadata, "block_count").text);
    const bool has_tokenizer =
        ingot_metadata_find(metadata, "tokenizer.ggml.model") || ingot_metadata_find(metadata, "tokenizer.ggml.tokens");
    if (model->container != &ingot_gguf || !ingot_metadata_find(metadata, INGOT_ARCHITECTURE_KEY) ||
        !(has_sizes || has_tokenizer))
        return INGOT_OK;
    check_types(metadata, notes);
    const uint64_t rows = rows_of(model, "token_embd.weight"), outputs = rows_of(model, "output.weight");
    /* A file of a vocabulary alone needs no sizes. */
    if (model->count > 0) check_sizes(metadata, notes);
    if (rows > 0 && outputs > 0 && rows != outputs)
        ingot_warn(notes, "output.weight", REFUSES "it has %" PRIu64 " rows, and the vocabulary's embedding %" PRIu64,
                   outputs, rows);
    return ingot_tokenizer_check(metadata, rows, notes, err);
}

/* What GPTQ, AWQ and AutoRound share: codes in 32-bit words, and the tools that write all three. */
#ifndef INGOT_CHECKPOINT_SCHEMES_WORDS_H
#define INGOT_CHECKPOINT_SCHEMES_WORDS_H

#include "checkpoint/scheme.h"

/* How GPTQModel, AutoGPTQ, Optimum, AutoAWQ and AutoRound found the codes, and how their kernels are to run. None of
 * these bears on what the stored codes mean. */
#define INGOT_CALIBRATION_KEYS                                                                                        \
    "method meta sym desc_act static_groups true_sequential act_group_aware hyb_act damp_* mse v2 v2_* gptaq foem "   \
    "fallback failsafe hessian smooth mock_quantization device pack_impl offload_to_disk* parallel_packing "          \
    "activation backend dataset tokenizer batch_size pad_token_id model_seqlen max_input_length cache_block_outputs " \
    "block_name_to_quantize module_name_preceding_first_block modules_in_block_to_quantize inside_layer_modules "     \
    "model_name_or_path model_file_base_name use_cuda_fp16 use_exllama disable_exllama exllama_config do_fuse "       \
    "fuse_max_seq_len modules_to_fuse act_* amp enable_minmax_tuning enable_norm_bias_tuning enable_quanted_input "   \
    "use_quant_input gradient_accumulate_steps iters lr minmax_lr low_gpu_mem_usage nsamples n_samples seqlen seed "  \
    "train_bs scale_dtype quant_block_list to_quant_block_names supported_types static_kv_* static_attention_* "

/* Those that GPTQ and AWQ both read. */
#define INGOT_WORD_KEYS "bits w_bit group_size q_group_size format checkpoint_format pack_dtype data_type dynamic "

/* GPTQModel's `dynamic`, whose objects may have the `known` keys. */
ingot_status ingot_add_dynamic_targets(const ingot_json *config, const char *known, ingot_setup *out, ingot_error *err);

/* Fills the setup's bits, which are among `widths`, and its group size. Only integers are taken. */
ingot_status ingot_prepare_words(const ingot_json *config, const char *widths, ingot_setup *out, ingot_error *err);
/* Gives `w` the module's bits and group size. */
ingot_status ingot_module_word_settings(const ingot_stored_module *module, const char *widths, ingot_affine *w,
                                        ingot_error *err);
/* Gives it the module's g_idx, if there is one. The rest of `w` is filled. */
ingot_status ingot_module_take_group_index(ingot_stored_module *module, ingot_affine *w, ingot_error *err);

#define INGOT_GPTQ_WIDTHS "2348"
enum { INGOT_GPTQ_V1, INGOT_GPTQ_V2 }; /* The setup's variant. */

#endif

#include "model/config.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "base/json_writer.h"
#include "base/settings.h"
#include "model/keys.h"
#include "model/rope.h"

static const char *const llama_keys[INGOT_SIZE_COUNT] = {
    [INGOT_SIZE_LAYERS] = INGOT_BLOCK_COUNT_KEY,      [INGOT_SIZE_CONTEXT] = "context_length",
    [INGOT_SIZE_WIDTH] = "embedding_length",          [INGOT_SIZE_FEED_FORWARD] = "feed_forward_length",
    [INGOT_SIZE_HEADS] = INGOT_HEAD_COUNT_KEY,        [INGOT_SIZE_KV_HEADS] = INGOT_KV_HEAD_COUNT_KEY,
    [INGOT_SIZE_HEAD_WIDTH] = "attention.key_length",
};

static ingot_status check_heads(const ingot_config *config, ingot_error *err) {
    const uint64_t heads = config->sizes[INGOT_SIZE_HEADS], kv_heads = config->sizes[INGOT_SIZE_KV_HEADS],
                   head_width = config->sizes[INGOT_SIZE_HEAD_WIDTH], width = config->sizes[INGOT_SIZE_WIDTH];
    if (heads % kv_heads != 0) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "%" PRIu64 " heads cannot share %" PRIu64 " key-value heads evenly",
                          heads, kv_heads);
    }
    if (head_width == 0 || (config->architecture->family->has_rope && head_width % 2 != 0))
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "a head cannot be %" PRIu64 " wide", head_width);
    if (!config->architecture->heads_fill_width || heads * head_width == width) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "llama.cpp loads %s only if its heads fill its width, and %" PRIu64 " heads with a head_dim of "
                      "%" PRIu64 " do not make %" PRIu64,
                      config->architecture->name, heads, head_width, width);
}

/* Works out the sizes that are still 0. Those that were given fit 32 bits. */
static ingot_status complete(ingot_config *config, ingot_error *err) {
    uint64_t *sizes = config->sizes;
    if (sizes[INGOT_SIZE_FEED_FORWARD] == 0) sizes[INGOT_SIZE_FEED_FORWARD] = 4 * sizes[INGOT_SIZE_WIDTH];
    if (sizes[INGOT_SIZE_KV_HEADS] == 0) sizes[INGOT_SIZE_KV_HEADS] = sizes[INGOT_SIZE_HEADS];
    if (sizes[INGOT_SIZE_HEAD_WIDTH] == 0)
        sizes[INGOT_SIZE_HEAD_WIDTH] = sizes[INGOT_SIZE_WIDTH] / sizes[INGOT_SIZE_HEADS];
    sizes[INGOT_SIZE_QUERY_WIDTH] = sizes[INGOT_SIZE_HEADS] * sizes[INGOT_SIZE_HEAD_WIDTH];
    sizes[INGOT_SIZE_KV_WIDTH] = sizes[INGOT_SIZE_KV_HEADS] * sizes[INGOT_SIZE_HEAD_WIDTH];
    sizes[INGOT_SIZE_QKV_WIDTH] = sizes[INGOT_SIZE_QUERY_WIDTH] + 2 * sizes[INGOT_SIZE_KV_WIDTH];
    return check_heads(config, err);
}

static ingot_rope_setting rope_setting(const ingot_config *config) {
    return (ingot_rope_setting){config->sizes[INGOT_SIZE_HEAD_WIDTH], config->sizes[INGOT_SIZE_CONTEXT],
                                config->architecture->loads_rope_divisors};
}

/* ---- To llama.cpp */

static ingot_status check_fixed(const ingot_json *json, const ingot_fixed_setting *fixed, ingot_error *err) {
    for (; fixed->key; fixed++) {
        const ingot_json *value = ingot_setting(json, fixed->key);
        if (!value || strcmp(ingot_excerpt_of(value).text, fixed->json) == 0) continue;
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "unsupported %s %s: llama.cpp runs this architecture only with %s", fixed->key,
                          ingot_excerpt_of(value).text, fixed->json);
    }
    return INGOT_OK;
}

static void report_sliding_window(const ingot_json *json, const ingot_config *config, ingot_notes *notes) {
    const ingot_json *given = ingot_json_get(json, "sliding_window");
    uint64_t window = config->architecture->sliding_window;
    if (given && !ingot_json_u64(given, &window)) return;
    if (window == 0 || window >= config->sizes[INGOT_SIZE_CONTEXT] || !ingot_flag_or(json, "use_sliding_window", true))
        return;
    ingot_warn(notes, NULL,
               "llama.cpp ignores the model's sliding window, so its output differs after %" PRIu64 " tokens", window);
}

ingot_status ingot_config_from_json(const ingot_json *json, ingot_config *config, ingot_notes *notes,
                                    ingot_error *err) {
    const ingot_family *family = config->architecture->family;
    INGOT_TRY(check_fixed(json, family->fixed, err));
    memcpy(config->sizes, config->architecture->defaults, sizeof config->sizes);
    for (size_t i = 0; i < INGOT_SIZE_COUNT; i++) {
        if (family->size_keys[i]) INGOT_TRY(ingot_optional_count(json, family->size_keys[i], &config->sizes[i], err));
    }
    /* Here alone null is not the default: it means one for each head. */
    if (ingot_json_is(ingot_json_get(json, "num_key_value_heads"), INGOT_JSON_NULL))
        config->sizes[INGOT_SIZE_KV_HEADS] = 0;
    config->epsilon = family->epsilon;
    INGOT_TRY(ingot_optional_number(json, family->epsilon_key, &config->epsilon, err));
    config->is_tied = ingot_flag_or(json, "tie_word_embeddings", family->ties_by_default);
    report_sliding_window(json, config, notes);
    return complete(config, err);
}

ingot_status ingot_config_to_llama(const ingot_config *config, const ingot_json *json, ingot_model *model,
                                   ingot_error *err) {
    const ingot_family *family = config->architecture->family;
    const uint64_t head_width = config->sizes[INGOT_SIZE_HEAD_WIDTH];
    ingot_metadata *metadata = &model->metadata;
    for (size_t i = 0; i < INGOT_SIZE_COUNT; i++) {
        if (llama_keys[i] && family->size_keys[i])
            INGOT_TRY(ingot_architecture_set_count(metadata, llama_keys[i], config->sizes[i], err));
    }
    if (family->size_keys[INGOT_SIZE_HEAD_WIDTH])
        INGOT_TRY(ingot_architecture_set_count(metadata, "attention.value_length", head_width, err));
    INGOT_TRY(ingot_architecture_set_float(metadata, family->llama_epsilon_key, config->epsilon, err));
    if (config->architecture->has_size_keys) {
        INGOT_TRY(ingot_architecture_set_count(metadata, "vocab_size", config->sizes[INGOT_SIZE_VOCABULARY], err));
        INGOT_TRY(ingot_architecture_set_count(metadata, INGOT_ROPE_WIDTH_KEY, head_width, err));
    }
    return family->has_rope ? ingot_rope_to_llama(json, rope_setting(config), model, err) : INGOT_OK;
}

/* ---- The way back */

ingot_status ingot_config_from_llama(const ingot_model *model, ingot_config *config, ingot_error *err) {
    const ingot_metadata *metadata = &model->metadata;
    const ingot_family *family = config->architecture->family;
    if (ingot_architecture_count(metadata, INGOT_EXPERT_COUNT_KEY, 0) > 0)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "unsupported architecture: a model with experts");
    for (size_t i = 0; i < INGOT_SIZE_COUNT; i++) {
        if (!llama_keys[i]) continue;
        config->sizes[i] = ingot_architecture_count(metadata, llama_keys[i], 0);
        const bool may_follow = i == INGOT_SIZE_KV_HEADS || i == INGOT_SIZE_HEAD_WIDTH;
        if (config->sizes[i] <= UINT32_MAX && (config->sizes[i] > 0 || may_follow)) continue;
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "the key %s is missing or out of range",
                          ingot_architecture_key(metadata, llama_keys[i]).text);
    }
    const ingot_entry *embedding = ingot_model_entry(model, "token_embd.weight");
    config->sizes[INGOT_SIZE_VOCABULARY] = embedding && embedding->info.rank > 0 ? embedding->info.shape[0] : 0;
    config->epsilon = ingot_architecture_float(metadata, family->llama_epsilon_key, family->epsilon);
    config->is_tied = !ingot_model_entry(model, "output.weight");
    return complete(config, err);
}

/* The settings that show only in which tensors there are. */
static void write_biases(const ingot_config *config, const ingot_model *model, ingot_bytes *out) {
    if (!config->architecture->has_bias_settings) return;
    ingot_bytes_printf(out, ",\n  \"attention_bias\": %s,\n  \"mlp_bias\": %s",
                       ingot_model_entry(model, "blk.0.attn_q.bias") ? "true" : "false",
                       ingot_model_entry(model, "blk.0.ffn_up.bias") ? "true" : "false");
}

static void write_token_ids(const ingot_metadata *metadata, ingot_bytes *out) {
    static const struct {
        const char *hf, *llama;
    } ids[] = {{"bos_token_id", "tokenizer.ggml.bos_token_id"},
               {"eos_token_id", "tokenizer.ggml.eos_token_id"},
               {"pad_token_id", "tokenizer.ggml.padding_token_id"}};
    for (size_t i = 0; i < INGOT_COUNT_OF(ids); i++) {
        uint64_t id;
        if (ingot_metadata_get_count(metadata, ids[i].llama, &id) && id < UINT32_MAX)
            ingot_bytes_printf(out, ",\n  \"%s\": %" PRIu64, ids[i].hf, id);
    }
}

ingot_status ingot_config_to_json(const ingot_config *config, const ingot_model *model, ingot_dtype dtype,
                                  ingot_bytes *out, ingot_error *err) {
    const ingot_architecture *architecture = config->architecture;
    const ingot_family *family = architecture->family;
    ingot_bytes_printf(out, "{\n  \"architectures\": [\"%s\"],\n  \"model_type\": \"%s\",\n  \"torch_dtype\": \"%s\"",
                       architecture->hf_class, architecture->model_type,
                       dtype == INGOT_DTYPE_F16    ? "float16"
                       : dtype == INGOT_DTYPE_BF16 ? "bfloat16"
                                                   : "float32");
    for (size_t i = 0; i < INGOT_SIZE_COUNT; i++) {
        if (family->size_keys[i])
            ingot_bytes_printf(out, ",\n  \"%s\": %" PRIu64, family->size_keys[i], config->sizes[i]);
    }
    ingot_bytes_printf(out, ",\n  \"%s\": ", family->epsilon_key);
    ingot_json_write_float(out, config->epsilon, true);
    for (const ingot_fixed_setting *fixed = family->fixed; fixed->key; fixed++)
        ingot_bytes_printf(out, ",\n  \"%s\": %s", fixed->key, fixed->json);
    ingot_bytes_printf(out, ",\n  \"tie_word_embeddings\": %s", config->is_tied ? "true" : "false");
    write_biases(config, model, out);
    write_token_ids(&model->metadata, out);
    if (family->has_rope) INGOT_TRY(ingot_rope_to_config(model, rope_setting(config), out, err));
    ingot_bytes_text(out, "\n}\n");
    return ingot_bytes_check(out, err);
}

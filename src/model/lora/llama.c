/* llama.cpp's adapter files, read and made. A weight T has the factors T.lora_b and T.lora_a, and their sum is scaled
 * by alpha over their rank. */
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "format/derived.h"
#include "model/keys.h"
#include "model/lora/carry.h"
#include "model/lora/lora.h"

#define A ".lora_a"
#define B ".lora_b"
#define ALPHA_KEY "adapter.lora.alpha"
#define EMBEDDING "token_embd.weight" /* Its A is [V, r] and its B [D, r], for a weight of [V, D]. */

bool ingot_is_llama_adapter(const ingot_model *model) {
    return ingot_metadata_says(&model->metadata, "general.type", "adapter");
}

float ingot_llama_scale(double alpha, uint64_t rank) { return alpha == 0 ? 1 : (float)(alpha / (double)rank); }

static ingot_status transpose(ingot_adapter *adapter, ingot_tensor *matrix, ingot_tensor **out, ingot_error *err) {
    return ingot_adapter_keep(adapter, out, ingot_tensor_transpose(matrix, 0, 1, out, err), err);
}

/* ---- Reading */

static ingot_status check_keys(ingot_adapter *adapter, const ingot_model *base, ingot_error *err) {
    const ingot_metadata *own = &adapter->file->metadata;
    if (!ingot_metadata_says(own, "adapter.type", "lora") ||
        ingot_metadata_get(own, "adapter.alora.invocation_tokens", NULL))
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "it is not a plain LoRA adapter, so it cannot be merged");
    const ingot_metadata_entry *wanted = ingot_metadata_find(&base->metadata, INGOT_ARCHITECTURE_KEY),
                               *named = ingot_metadata_find(own, INGOT_ARCHITECTURE_KEY);
    if (wanted && !(named && ingot_metadata_entries_equal(named, wanted)))
        return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH, "its " INGOT_ARCHITECTURE_KEY " is not the base's");
    ingot_value value;
    if (!ingot_metadata_get(own, ALPHA_KEY, &value)) return INGOT_OK;
    adapter->alpha = value.type == INGOT_VALUE_F32 ? value.as.f : NAN;
    return isfinite(adapter->alpha) ? INGOT_OK : ingot_fail(err, INGOT_ERR_BAD_FILE, ALPHA_KEY " is not a finite f32");
}

static ingot_status read_tensor(ingot_adapter *adapter, const ingot_model *base, const char *name, ingot_error *err) {
    if (ingot_ends_with(name, "_norm.weight")) {
        ingot_warn(adapter->notes, name, "left out, as llama.cpp leaves it out");
        return INGOT_OK;
    }
    if (!ingot_ends_with(name, A) && !ingot_ends_with(name, B))
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "it is no part of a kind of LoRA that can be merged");
    const size_t stem = strlen(name) - strlen(A);
    ingot_tensor *a, *b;
    INGOT_TRY(ingot_adapter_tensor(adapter, name, stem, A, true, &a, err));
    INGOT_TRY(ingot_adapter_tensor(adapter, name, stem, B, true, &b, err));
    if (ingot_ends_with(name, B)) return INGOT_OK;
    const ingot_lora_name weight = ingot_lora_name_of("%.*s", (int)stem, name);
    ingot_lora_change sum = {INGOT_LORA_SUM, name, .left = b, .right = a};
    if (!ingot_model_find(base, weight.text, &sum.target)) return ingot_lora_fail_no_place(weight.text, err);
    if (strcmp(weight.text, EMBEDDING) == 0 && b->rank == 2) {
        sum.left = a;
        INGOT_TRY(transpose(adapter, b, &sum.right, err));
    }
    const size_t rank = a->rank;
    if (rank < 2 || b->rank != rank || sum.left->shape[rank - 1] != sum.right->shape[rank - 2] ||
        !ingot_same_shape(a->shape, rank - 2, b->shape, rank - 2))
        return ingot_lora_fail_factors(b, a, err);
    sum.scale = (float)(ingot_llama_scale(adapter->alpha, b->shape[rank - 1]) * adapter->weight);
    return ingot_adapter_add(adapter, &sum, err);
}

ingot_status ingot_adapter_read_llama(ingot_adapter *adapter, const ingot_lora_base *base, ingot_error *err) {
    const ingot_model *file = adapter->file;
    ingot_status status = check_keys(adapter, base->model, err);
    for (size_t i = 0; status == INGOT_OK && i < file->count; i++)
        status = ingot_in_tensor(file->entries[i].info.name,
                                 read_tensor(adapter, base->model, file->entries[i].info.name, err), err);
    return ingot_in_file(file->path, status, err);
}

/* ---- Making */

/* llama.cpp loads factors for these weights, and then computes without them, or in GLM-4 aborts. */
static const struct {
    const char *architecture; /* NULL for any. */
    const char *part;
} unadapted[] = {
    {"deepseek2", ".attn_q"},
    {"deepseek2", ".attn_k"},
    {"deepseek2", ".attn_v"},
    {"deepseek2", ".output."},
    {"glm4 glm4moe", ".attn_output."},
    {"glm4 glm4moe", ".ffn_down."},
    {"glm4moe", ".ffn_down_shexp."},
    {NULL, ".position_embd."},
    {NULL, ".token_types."},
    {NULL, ".altup_"},
    {NULL, ".per_layer_model_proj."},
    {NULL, ".per_layer_token_embd."},
    {NULL, ".ffn_latent_"},
    {NULL, ".cls."},
};

static ingot_status check_applied(const ingot_model *base, const char *weight, ingot_error *err) {
    const ingot_lora_name dotted = ingot_lora_name_of(".%s", weight);
    for (size_t i = 0; i < INGOT_COUNT_OF(unadapted); i++) {
        if (unadapted[i].architecture && !ingot_architecture_is(&base->metadata, unadapted[i].architecture)) continue;
        if (!strstr(dotted.text, unadapted[i].part)) continue;
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "llama.cpp cannot apply a sum to %.300s; merge the adapter with --lora", weight);
    }
    if (strcmp(weight, EMBEDDING) == 0 && !ingot_model_entry(base, "output.weight")) {
        return ingot_fail(
            err, INGOT_ERR_UNSUPPORTED,
            "the base's head is its embedding, and llama.cpp cannot adapt that; merge the adapter with --lora");
    }
    return INGOT_OK;
}

static ingot_status add_pair(ingot_adapter *adapter, const ingot_lora_change *sum, const ingot_model *base,
                             ingot_model *out, ingot_error *err) {
    const char *weight = base->entries[sum->target].info.name;
    INGOT_TRY(check_applied(base, weight, err));
    ingot_tensor *a = sum->right, *b = sum->left;
    if (strcmp(weight, EMBEDDING) == 0) {
        a = sum->left;
        INGOT_TRY(transpose(adapter, sum->right, &b, err));
    }
    INGOT_TRY(ingot_model_add(out, ingot_lora_name_of("%s" A, weight).text, a, err));
    return ingot_model_add(out, ingot_lora_name_of("%s" B, weight).text, b, err);
}

static ingot_status fill(ingot_adapter *adapter, const ingot_model *base, ingot_model *out, ingot_error *err) {
    ingot_value architecture;
    if (!ingot_metadata_get(&base->metadata, INGOT_ARCHITECTURE_KEY, &architecture))
        return ingot_in_file(base->path, ingot_fail(err, INGOT_ERR_BAD_FILE, "the base has no " INGOT_ARCHITECTURE_KEY),
                             err);
    INGOT_TRY(ingot_metadata_set(&out->metadata, INGOT_ARCHITECTURE_KEY, &architecture, err));
    INGOT_TRY(ingot_metadata_set_string(&out->metadata, "general.type", "adapter", err));
    INGOT_TRY(ingot_metadata_set_string(&out->metadata, "adapter.type", "lora", err));
    INGOT_TRY(
        ingot_metadata_set(&out->metadata, ALPHA_KEY, &(ingot_value){INGOT_VALUE_F32, .as.f = adapter->alpha}, err));
    for (const ingot_lora_change *sum = adapter->changes; sum < adapter->changes + adapter->count; sum++)
        INGOT_TRY(ingot_in_change(adapter, sum, add_pair(adapter, sum, base, out, err), err));
    return ingot_model_share_inputs(out, adapter->file, err);
}

ingot_status ingot_lora_to_llama(const ingot_model *file, const ingot_model *base, ingot_model **out,
                                 ingot_error *err) {
    INGOT_TRY(ingot_model_create(out, err));
    ingot_adapter adapter = {.file = file, .weight = 1, .notes = &(*out)->notes};
    ingot_lora_base lookup;
    ingot_model *translated = NULL;
    ingot_status status = ingot_lora_base_open(base, &lookup, err);
    if (status == INGOT_OK) status = ingot_adapter_read_for_llama(&adapter, &lookup, &translated, err);
    if (status == INGOT_OK) status = fill(&adapter, translated ? translated : base, *out, err);
    ingot_model_close(translated);
    ingot_lora_base_free(&lookup);
    ingot_adapter_free(&adapter);
    return ingot_model_finish(out, status, err);
}

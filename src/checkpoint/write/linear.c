#include "checkpoint/write/linear.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "base/name_index.h"
#include "base/text.h"
#include "checkpoint/known.h"
#include "tensor/affine/global_scale.h"

const char *const ingot_head_names[] = {"lm_head",
                                        "lm_head.decoder",
                                        "lm_head.out_proj",
                                        "predictions.decoder",
                                        "mlm_score.decoder",
                                        "head.decoder",
                                        "pred_layer.proj",
                                        "generator_lm_head",
                                        "proj_out",
                                        "output_projection",
                                        "vocab_projector",
                                        "lm_loss",
                                        "ctc_head",
                                        "embed_out",
                                        "decoder",
                                        "output",
                                        "head",
                                        NULL};

static const char *last_step(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

bool ingot_module_is_lookup(const char *name) {
    return strstr(name, "embed") || strstr(name, "embd") || strstr(last_step(name), "norm") ||
           ingot_lists_word("wte wpe shared relative_attention_bias *_emb *_token *_tokens codebook reference_points "
                            "query_feat queries_features bias_values",
                            last_step(name));
}

/* Only a name of several steps is a head's wherever it lies. */
static bool is_head(const char *name) {
    for (const char *const *head = ingot_head_names; *head; head++) {
        if (strchr(*head, '.') ? ingot_ends_with(name, *head) : strcmp(name, *head) == 0) return true;
    }
    return strstr(name, "lm_head") || ingot_lists_word("classifier score output_projection", last_step(name));
}

bool ingot_module_stays_plain(const ingot_scheme_writer *writer, const char *name) {
    const bool is_router = strstr(name, "router") || ingot_lists_word("gate shared_expert_gate", last_step(name));
    /* PyTorch's own attention reads this weight itself. */
    const bool is_pooling = ingot_ends_with(name, "head.attention.out_proj");
    /* transformers holds this one of T5's in F32, and so will not take it quantized. */
    const bool is_kept_wide = !writer->lists_patterns && ingot_ends_with(name, "DenseReluDense.wo");
    return ingot_module_is_lookup(name) || is_head(name) || is_router || is_pooling || is_kept_wide;
}

size_t ingot_experts_length(const char *name) {
    const char *found = strstr(name, ".experts.");
    const char *number = found ? found + strlen(".experts.") : "";
    return *number >= '0' && *number <= '9' ? (size_t)(number - 1 - name) : 0;
}

/* transformers stacks a layer's experts into one module, which is quantized as a whole or not at all. */
static ingot_status keep_experts_alike(const ingot_scheme_writer *writer, ingot_linear_module *modules, size_t count,
                                       ingot_notes *notes, ingot_error *err) {
    ingot_name_index plain = {0};
    if (!ingot_name_index_reserve(&plain, count)) return ingot_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        const size_t length = ingot_experts_length(modules[i].name);
        if (length > 0 && (modules[i].group == 0 || writer->lacks_experts))
            ingot_name_index_add(&plain, modules[i].name, length, i);
    }
    size_t changed = 0, stacks = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t length = ingot_experts_length(modules[i].name);
        stacks += !modules[i].matrix;
        if (length == 0 || ingot_name_index_find(&plain, modules[i].name, length) == INGOT_NO_INDEX) continue;
        changed += modules[i].group > 0;
        modules[i].group = 0;
    }
    ingot_name_index_free(&plain);
    if (stacks > 0) ingot_warn(notes, NULL, "%zu tensor(s) of stacked experts are not quantized", stacks);
    if (changed > 0) {
        ingot_warn(notes, NULL, "%zu matrices of experts are not quantized, as transformers %s", changed,
                   writer->lacks_experts ? "cannot load them so; it can in the other schemes"
                                         : "needs all of a layer's to be alike, and some stay plain");
    }
    return INGOT_OK;
}

enum { MOST_FUSED = 3 };

/* Modules that inference engines fuse into one matrix, in their order there. */
typedef struct {
    ingot_linear_module *members[MOST_FUSED];
    size_t count;
} fused_set;

static ingot_status index_modules(const ingot_linear_module *modules, size_t count, ingot_name_index *out,
                                  ingot_error *err) {
    if (!ingot_name_index_reserve(out, count)) return ingot_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (modules[i].matrix) ingot_name_index_add(out, modules[i].name, strlen(modules[i].name), i);
    }
    return INGOT_OK;
}

/* The last steps of the modules that are fused with this one, its own among them. NULL if there are none. */
static const char *const *fused_with(const char *name) {
    static const char *const sets[][MOST_FUSED] = {
        {"q_proj", "k_proj", "v_proj"}, {"gate_proj", "up_proj"}, {"w1", "w3"}, {"q_a_proj", "kv_a_proj_with_mqa"}};
    for (size_t i = 0; i < INGOT_COUNT_OF(sets); i++) {
        for (size_t k = 0; k < MOST_FUSED && sets[i][k]; k++) {
            if (strcmp(last_step(name), sets[i][k]) == 0) return sets[i];
        }
    }
    return NULL;
}

static ingot_status find_set(ingot_linear_module *modules, const ingot_name_index *index, size_t own, fused_set *out,
                             ingot_error *err) {
    const char *name = modules[own].name, *const *steps = fused_with(name);
    *out = (fused_set){{&modules[own]}, steps ? 0 : 1};
    ingot_bytes sibling = {0};
    for (size_t i = 0; steps && i < MOST_FUSED && steps[i]; i++) {
        sibling.size = 0;
        ingot_bytes_printf(&sibling, "%.*s%s", (int)(last_step(name) - name), name, steps[i]);
        const size_t found = sibling.failed ? own : ingot_name_index_find(index, (char *)sibling.data, sibling.size);
        if (found != INGOT_NO_INDEX) out->members[out->count++] = &modules[found];
    }
    const ingot_status status = ingot_bytes_check(&sibling, err);
    ingot_bytes_free(&sibling);
    return status;
}

/* For a set with a member that is quantized. Returns whether it warned. */
static bool warn_of_set(const ingot_scheme_writer *writer, const fused_set *set, ingot_notes *notes) {
    for (size_t i = 0; i < set->count; i++) {
        const ingot_linear_module *member = set->members[i];
        if (member->group == 0) {
            ingot_warn(notes, NULL,
                       "vLLM will not load it: it fuses '%.200s', which stays plain, with quantized layers",
                       member->name);
            return true;
        }
        if (i + 1 < set->count && writer->block_rows > 1 && member->matrix->shape[0] % writer->block_rows != 0) {
            ingot_warn(notes, NULL,
                       "vLLM will not load it: it fuses '%.200s' with other layers, which needs a multiple of %" PRIu64
                       " rows, not %" PRIu64 "; --scheme fp8 has no such limit",
                       member->name, writer->block_rows, member->matrix->shape[0]);
            return true;
        }
    }
    return false;
}

static const char *caution_for(const ingot_scheme_writer *writer, const ingot_linear_module *module) {
    if (strcmp(last_step(module->name), "c_attn") == 0 && module->matrix->shape[0] < module->matrix->shape[1])
        return "its layers are GPT-2's Conv1D, which transformers cannot load quantized";
    return writer->caution ? writer->caution(module) : NULL;
}

ingot_status ingot_suit_loaders(const ingot_scheme_writer *writer, ingot_linear_module *modules, size_t count,
                                ingot_notes *notes, ingot_error *err) {
    INGOT_TRY(keep_experts_alike(writer, modules, count, notes, err));
    ingot_name_index index = {0};
    ingot_status status = index_modules(modules, count, &index, err);
    const char *caution = NULL;
    bool has_warned = false;
    for (size_t i = 0; status == INGOT_OK && i < count; i++) {
        if (modules[i].group == 0) continue;
        if (!caution) caution = caution_for(writer, &modules[i]);
        fused_set set;
        status = find_set(modules, &index, i, &set, err);
        if (status == INGOT_OK && !has_warned) has_warned = warn_of_set(writer, &set, notes);
    }
    if (caution) ingot_warn(notes, NULL, "%s", caution);
    ingot_name_index_free(&index);
    return status;
}

static ingot_status share_global_scale(const fused_set *set, float top, ingot_error *err) {
    ingot_tensor *matrices[MOST_FUSED], *scale;
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++) {
        if (set->members[i]->group > 0) matrices[count++] = set->members[i]->matrix;
    }
    INGOT_TRY(ingot_global_scale_new(matrices, count, top, &scale, err));
    for (size_t i = 0; i < set->count; i++) set->members[i]->global_scale = ingot_tensor_retain(scale);
    ingot_tensor_release(scale);
    return INGOT_OK;
}

ingot_status ingot_add_global_scales(ingot_linear_module *modules, size_t count, float top, ingot_error *err) {
    ingot_name_index index = {0};
    ingot_status status = index_modules(modules, count, &index, err);
    for (size_t i = 0; status == INGOT_OK && i < count; i++) {
        if (modules[i].group == 0 || modules[i].global_scale) continue;
        fused_set set;
        status = find_set(modules, &index, i, &set, err);
        if (status == INGOT_OK) status = share_global_scale(&set, top, err);
    }
    ingot_name_index_free(&index);
    return status;
}

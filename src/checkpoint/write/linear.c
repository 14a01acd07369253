#include "checkpoint/write/linear.h"

#include <string.h>

#include "base/checked.h"
#include "base/name_index.h"
#include "tensor/affine/global_scale.h"

static const char *last_step(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static bool is_among(const char *word, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (words[i] && strcmp(word, words[i]) == 0) return true;
    }
    return false;
}

bool ingot_module_stays_plain(const char *name) {
    static const char *const anywhere[] = {"embed", "embd", "lm_head", "router", "relative_attention_bias"};
    static const char *const at_the_end[] = {"wte",        "wpe",  "shared", "gate", "shared_expert_gate",
                                             "classifier", "score"};
    static const char *const whole[] = {"output", "head"};
    for (size_t i = 0; i < INGOT_COUNT_OF(anywhere); i++) {
        if (strstr(name, anywhere[i])) return true;
    }
    return strstr(last_step(name), "norm") || is_among(last_step(name), at_the_end, INGOT_COUNT_OF(at_the_end)) ||
           is_among(name, whole, INGOT_COUNT_OF(whole));
}

const char *ingot_module_caution(const ingot_scheme_writer *writer, const ingot_linear_module *module) {
    if (strcmp(last_step(module->name), "c_attn") == 0 && module->matrix->shape[0] < module->matrix->shape[1])
        return "its layers are GPT-2's Conv1D, which transformers cannot load quantized";
    return writer->caution ? writer->caution(module) : NULL;
}

enum { MOST_FUSED = 3 };

/* The last steps of the modules that are fused with this one, its own among them. NULL if there are none. */
static const char *const *fused_with(const char *name) {
    static const char *const sets[][MOST_FUSED] = {
        {"q_proj", "k_proj", "v_proj"}, {"gate_proj", "up_proj"}, {"w1", "w3"}, {"q_a_proj", "kv_a_proj_with_mqa"}};
    for (size_t i = 0; i < INGOT_COUNT_OF(sets); i++) {
        if (is_among(last_step(name), sets[i], MOST_FUSED)) return sets[i];
    }
    return NULL;
}

static ingot_status share_global_scale(ingot_linear_module *modules, size_t own, const ingot_name_index *quantized,
                                       float top, ingot_error *err) {
    const char *name = modules[own].name, *const *steps = fused_with(name);
    size_t members[MOST_FUSED] = {own}, count = 1;
    for (size_t i = 0; steps && i < MOST_FUSED && steps[i]; i++) {
        ingot_bytes sibling = {0};
        ingot_bytes_append(&sibling, name, (size_t)(last_step(name) - name));
        ingot_bytes_text(&sibling, steps[i]);
        const bool failed = sibling.failed;
        const size_t found = failed ? own : ingot_name_index_find(quantized, (const char *)sibling.data, sibling.size);
        ingot_bytes_free(&sibling);
        if (failed) return ingot_fail_memory(err);
        if (found != INGOT_NO_INDEX && found != own) members[count++] = found;
    }
    ingot_tensor *matrices[MOST_FUSED];
    for (size_t i = 0; i < count; i++) matrices[i] = modules[members[i]].matrix;
    INGOT_TRY(ingot_global_scale_new(matrices, count, top, &modules[own].global_scale, err));
    for (size_t i = 1; i < count; i++)
        modules[members[i]].global_scale = ingot_tensor_retain(modules[own].global_scale);
    return INGOT_OK;
}

ingot_status ingot_add_global_scales(ingot_linear_module *modules, size_t count, float top, ingot_error *err) {
    ingot_name_index quantized = {0};
    if (!ingot_name_index_reserve(&quantized, count)) return ingot_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (modules[i].group > 0) ingot_name_index_add(&quantized, modules[i].name, strlen(modules[i].name), i);
    }
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < count; i++) {
        if (modules[i].group > 0 && !modules[i].global_scale)
            status = share_global_scale(modules, i, &quantized, top, err);
    }
    ingot_name_index_free(&quantized);
    return status;
}

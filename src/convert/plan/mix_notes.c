/* Showing the types that a budget chose, by role and depth. */
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "convert/plan/estimate.h"
#include "convert/plan/policy.h"
#include "dtype/dtype.h"
#include "format/gguf/gguf.h"
#include "model/formula.h"

enum { MOST_ROLES = 64 };

/* A weight's name without its layer, or NULL for any other tensor. */
static const char *role_of(const ingot_output *output, size_t index, uint64_t *layer) {
    const ingot_tensor_info *info = &output->tensors[index].info;
    if (!ingot_is_llama_weight(&output->metadata, info)) return NULL;
    const char *rest = ingot_layer_of(info->name, layer);
    return rest ? rest : info->name;
}

/* "Q5_K in 0-3, 7". `types` has INGOT_DTYPE_COUNT for a layer that lacks the role, and past the last. */
static void list_layers(const unsigned *types, unsigned dtype, ingot_bytes *text) {
    bool is_first = true;
    for (size_t first = 0; first < INGOT_MOST_LAYERS; first++) {
        if (types[first] != dtype) continue;
        size_t last = first;
        while (types[last + 1] == dtype) last++;
        if (is_first)
            ingot_bytes_printf(text, "%s%s in", text->size > 0 ? "; " : "", ingot_dtype_name((ingot_dtype)dtype));
        ingot_bytes_printf(text, "%s %zu", is_first ? "" : ",", first);
        if (last > first) ingot_bytes_printf(text, "-%zu", last);
        is_first = false;
        first = last;
    }
}

static void show_role(ingot_output *output, const char *role) {
    unsigned types[INGOT_MOST_LAYERS + 1];
    for (size_t i = 0; i < INGOT_COUNT_OF(types); i++) types[i] = INGOT_DTYPE_COUNT;
    ingot_bytes text = {0};
    for (size_t i = 0; i < output->tensor_count; i++) {
        uint64_t layer = UINT64_MAX;
        const char *own = role_of(output, i, &layer);
        if (!own || strcmp(own, role) != 0) continue;
        if (layer < INGOT_MOST_LAYERS) types[layer] = output->tensors[i].info.dtype;
        if (layer == UINT64_MAX) ingot_bytes_text(&text, ingot_dtype_name(output->tensors[i].info.dtype));
    }
    for (unsigned dtype = 0; dtype < INGOT_DTYPE_COUNT; dtype++) list_layers(types, dtype, &text);
    const size_t length = strlen(role) - (ingot_ends_with(role, ".weight") ? strlen(".weight") : 0);
    if (text.size > 0) ingot_inform(&output->notes, NULL, "  %-13.*s %s", (int)length, role, (const char *)text.data);
    output->notes.failed |= text.failed;
    ingot_bytes_free(&text);
}

static void remark_on_spare_room(const ingot_request *request, ingot_output *output) {
    double bytes = request->size ? (double)ingot_gguf.part_overhead(output, true) : 0, values = 0;
    for (size_t i = 0; i < output->tensor_count; i++) {
        const ingot_tensor_info *info = &output->tensors[i].info;
        bytes += (double)(info->bytes + (request->size ? ingot_gguf.tensor_overhead(output, info) : 0));
        values += (double)ingot_info_elements(info);
    }
    if (bytes >= 0.99 * (request->size ? (double)request->most_bytes : request->most_bits * values / 8)) return;
    ingot_inform(&output->notes, NULL,
                 "part of the budget is left: no better type fits it, or the weights have their own");
}

void ingot_remark_on_budget(const ingot_request *request, ingot_plan *plan) {
    ingot_output *output = &plan->output;
    remark_on_spare_room(request, output);
    if (!ingot_plan_follows_llama(plan)) return;
    ingot_inform(&output->notes, NULL, "the mix by role and layer, chosen by %s:", plan->estimate->basis);
    const char *shown[MOST_ROLES];
    size_t count = 0;
    for (size_t i = 0; i < output->tensor_count && count < MOST_ROLES; i++) {
        const char *role = role_of(output, i, &(uint64_t){0});
        for (size_t k = 0; role && k < count; k++) role = strcmp(shown[k], role) == 0 ? NULL : role;
        if (role) show_role(output, shown[count++] = role);
    }
}

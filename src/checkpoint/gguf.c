#include "checkpoint/gguf.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "base/words.h"
#include "checkpoint/known.h"
#include "checkpoint/substitute.h"
#include "format/derived.h"
#include "format/gguf/gguf.h"
#include "tensor/affine/parts.h"
#include "tensor/kinds.h"

#define SHAPE_KEY "comfy.gguf.orig_shape."

typedef struct {
    ingot_substitution substitution;
    bool keeps_expert_scales;
    size_t scaled, reshaped, dropped;
    ingot_bytes name;
} resolver;

/* The tensor that has `suffix` in place of the weight's own, or NULL. */
static const ingot_entry *find_beside(resolver *r, const char *weight, const char *suffix) {
    r->name.size = 0;
    ingot_bytes_append(&r->name, weight, strlen(weight) - strlen("weight"));
    ingot_bytes_text(&r->name, suffix);
    return r->name.failed ? NULL : ingot_model_entry(r->substitution.model, (const char *)r->name.data);
}

/* It multiplies the whole weight, or each expert. Any other tensor of that name is the model's own. */
static const ingot_entry *find_scale(resolver *r, const ingot_tensor_info *weight) {
    if (!ingot_lists_word("blk.* output.* token_embd.*", weight->name) || !ingot_ends_with(weight->name, ".weight") ||
        weight->rank < 2 || (r->keeps_expert_scales && ingot_ends_with(weight->name, "ffn_down_exps.weight")))
        return NULL;
    const ingot_entry *scale = find_beside(r, weight->name, "scale");
    const uint64_t count = scale ? ingot_info_elements(&scale->info) : 0;
    return count == 1 || (count > 1 && weight->rank == 3 && count == weight->shape[0]) ? scale : NULL;
}

static ingot_status multiply(const ingot_entry *scale, ingot_tensor **tensor, ingot_error *err) {
    ingot_tensor *stored, *product;
    INGOT_TRY(ingot_entry_tensor(scale, &stored, err));
    uint64_t block[INGOT_MAX_RANK], grid[INGOT_MAX_RANK];
    for (size_t k = 0; k < (*tensor)->rank; k++) {
        grid[k] = k == 0 ? stored->elements : 1;
        block[k] = ingot_max((*tensor)->shape[k] / grid[k], 1);
    }
    ingot_affine_parts parts = {*tensor, block, .scales = NULL};
    INGOT_TRY(ingot_tensor_reshape(stored, grid, (*tensor)->rank, &parts.scales, err));
    const ingot_status status = ingot_affine_from_parts(&parts, &product, err);
    ingot_tensor_release(parts.scales);
    return ingot_tensor_replace(tensor, &product, status);
}

static ingot_status reshape(ingot_value extents, ingot_tensor **tensor, ingot_error *err) {
    uint64_t shape[INGOT_MAX_RANK];
    size_t rank = 0;
    bool is_shape = extents.type == INGOT_VALUE_ARRAY && extents.as.array.count <= INGOT_MAX_RANK;
    for (ingot_value extent; is_shape && ingot_value_next(&extents, &extent); shape[rank++] = extent.as.u) {
        is_shape = ingot_lists_word("i32 u32 i64 u64", ingot_value_type_name(extent.type)) && extent.as.i >= 0;
    }
    if (!is_shape) return ingot_fail(err, INGOT_ERR_BAD_FILE, "it is not a list of extents");
    ingot_tensor *shaped;
    return ingot_tensor_replace(tensor, &shaped, ingot_tensor_reshape(*tensor, shape, rank, &shaped, err));
}

static ingot_status resolve_tensor(resolver *r, size_t index, ingot_error *err) {
    ingot_substitution *s = &r->substitution;
    const ingot_entry *entry = &s->model->entries[index], *scale = find_scale(r, &entry->info);
    const ingot_entry *of_inputs = scale ? find_beside(r, entry->info.name, "input_scale") : NULL;
    r->name.size = 0;
    ingot_bytes_printf(&r->name, SHAPE_KEY "%s", entry->info.name);
    INGOT_TRY(ingot_bytes_check(&r->name, err));
    const char *key = (const char *)r->name.data;
    ingot_value extents;
    const bool has_shape = ingot_metadata_get(&s->model->metadata, key, &extents);
    if (!scale && !has_shape) return INGOT_OK;

    ingot_tensor *stored;
    INGOT_TRY(ingot_entry_tensor(entry, &stored, err));
    ingot_substitute *out = &s->substitutes[index];
    *out = (ingot_substitute){ingot_tensor_retain(stored), strdup(entry->info.name), NULL, 0};
    if (!out->name) return ingot_fail_memory(err);
    ingot_status status = scale ? multiply(scale, &out->tensor, err) : INGOT_OK;
    if (status == INGOT_OK && has_shape) status = ingot_in("key", key, reshape(extents, &out->tensor, err), err);
    if (status != INGOT_OK) return ingot_in_entry(entry, status, err);
    out->bytes = ingot_tensor_bytes(out->tensor);
    s->is_taken[index] = true;
    if (scale) s->is_taken[scale - s->model->entries] = true;
    if (of_inputs) s->is_taken[of_inputs - s->model->entries] = true;
    r->scaled += scale != NULL;
    r->reshaped += has_shape;
    r->dropped += of_inputs != NULL;
    return INGOT_OK;
}

static ingot_status resolve(resolver *r, const ingot_model *model, ingot_model **out, ingot_error *err) {
    INGOT_TRY(ingot_substitution_start(model, &r->substitution, err));
    for (size_t i = 0; i < model->count; i++) INGOT_TRY(resolve_tensor(r, i, err));
    if (r->scaled + r->reshaped == 0) return INGOT_OK;
    INGOT_TRY(ingot_model_create_like(model, out, err));
    ingot_metadata_free(&(*out)->metadata); /* To delete keys one by one would take quadratic time. */
    for (size_t i = 0; i < model->metadata.count; i++) {
        const ingot_metadata_entry *entry = &model->metadata.entries[i];
        if (!ingot_starts_with(entry->key, SHAPE_KEY))
            INGOT_TRY(ingot_metadata_borrow_entry(&(*out)->metadata, entry, err));
    }
    ingot_notes *notes = &(*out)->notes;
    if (r->scaled > 0) ingot_inform(notes, NULL, "%zu weight(s) are multiplied by their .scale tensors", r->scaled);
    if (r->dropped > 0) ingot_inform(notes, NULL, INGOT_DROPPED_ACTIVATIONS, r->dropped);
    if (r->reshaped > 0) ingot_inform(notes, NULL, "%zu tensor(s) get the shapes that ComfyUI recorded", r->reshaped);
    return ingot_substitution_list(&r->substitution, *out, err);
}

ingot_status ingot_gguf_resolve(const ingot_model *model, bool is_for_transformers, ingot_model **out,
                                ingot_error *err) {
    *out = NULL;
    if (model->container != &ingot_gguf) return INGOT_OK;
    const bool is_gemma4 = ingot_metadata_says(&model->metadata, "general.architecture", "gemma4*");
    resolver r = {.keeps_expert_scales = is_for_transformers && is_gemma4};
    const ingot_status status = resolve(&r, model, out, err);
    ingot_substitution_free(&r.substitution);
    ingot_bytes_free(&r.name);
    return ingot_model_finish(out, status, err);
}

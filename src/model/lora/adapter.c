#include "model/lora/adapter.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"

ingot_status ingot_adapter_add(ingot_adapter *adapter, const ingot_lora_change *change, ingot_error *err) {
    const ingot_lora_change copy = *change; /* It may be one of those that are about to move. */
    ingot_lora_change *changes = ingot_grow(adapter->changes, &adapter->capacity, adapter->count + 1, sizeof *changes);
    if (!changes) return ingot_fail_memory(err);
    adapter->changes = changes;
    changes[adapter->count++] = copy;
    return INGOT_OK;
}

ingot_status ingot_adapter_keep(ingot_adapter *adapter, ingot_tensor **view, ingot_status status, ingot_error *err) {
    INGOT_TRY(status);
    ingot_tensor **views = ingot_grow(adapter->views, &adapter->view_capacity, adapter->view_count + 1, sizeof *views);
    if (!views) {
        ingot_tensor_release(*view);
        return ingot_fail_memory(err);
    }
    adapter->views = views;
    views[adapter->view_count++] = *view;
    return INGOT_OK;
}

void ingot_adapter_free(ingot_adapter *adapter) {
    for (size_t i = 0; i < adapter->view_count; i++) ingot_tensor_release(adapter->views[i]);
    free(adapter->views);
    free(adapter->changes);
    ingot_json_free(&adapter->settings);
}

ingot_status ingot_in_change(const ingot_adapter *adapter, const ingot_lora_change *change, ingot_status status,
                             ingot_error *err) {
    return ingot_in_file(adapter->file->path, ingot_in_tensor(change->name, status, err), err);
}

ingot_status ingot_lora_fail_no_place(const char *wanted, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH, "the base has no '%.300s'; is the adapter for another model?",
                      wanted);
}

ingot_status ingot_lora_fail_factors(const ingot_tensor *b, const ingot_tensor *a, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH, "factors of shapes %s and %s cannot be multiplied",
                      ingot_format_shape(b->shape, b->rank).text, ingot_format_shape(a->shape, a->rank).text);
}

ingot_status ingot_adapter_tensor(const ingot_adapter *adapter, const char *stem, size_t length, const char *suffix,
                                  bool is_needed, ingot_tensor **out, ingot_error *err) {
    *out = NULL;
    if (length > INGOT_LORA_LONGEST_NAME)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its name is past the limit of %d bytes",
                          INGOT_LORA_LONGEST_NAME);
    const ingot_lora_name name = ingot_lora_name_of("%.*s%s", (int)length, stem, suffix);
    const ingot_entry *entry = ingot_model_entry(adapter->file, name.text);
    if (!entry)
        return is_needed ? ingot_fail(err, INGOT_ERR_BAD_FILE, "the adapter lacks '%.300s'", name.text) : INGOT_OK;
    INGOT_TRY(ingot_entry_tensor(entry, out, err));
    if (ingot_lora_is_real(*out)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "'%.300s' is %s of shape %s, which holds no real numbers",
                      name.text, ingot_dtype_name((*out)->dtype), ingot_format_shape((*out)->shape, (*out)->rank).text);
}

static ingot_status as_matrix(ingot_adapter *adapter, ingot_tensor *tensor, ingot_tensor **out, ingot_error *err) {
    *out = tensor;
    if (tensor->rank == 2) return INGOT_OK;
    const uint64_t shape[] = {tensor->shape[0], tensor->elements / tensor->shape[0]};
    return ingot_adapter_keep(adapter, out, ingot_tensor_reshape(tensor, shape, 2, out, err), err);
}

ingot_status ingot_adapter_set_factors(ingot_adapter *adapter, ingot_lora_change *change, ingot_tensor *b,
                                       ingot_tensor *a, ingot_error *err) {
    if (a->rank < 2 || b->rank < 2 || b->shape[1] != a->shape[0] || b->elements != b->shape[0] * b->shape[1])
        return ingot_lora_fail_factors(b, a, err);
    change->effect = INGOT_LORA_SUM;
    INGOT_TRY(as_matrix(adapter, b, &change->left, err));
    return as_matrix(adapter, a, &change->right, err);
}

ingot_status ingot_adapter_transpose(ingot_adapter *adapter, ingot_lora_change *change, ingot_error *err) {
    ingot_tensor *const left = change->left, *const right = change->right;
    const size_t last = left->rank - 1;
    change->magnitude_axis = !change->magnitude_axis;
    INGOT_TRY(ingot_adapter_keep(adapter, &change->left,
                                 ingot_tensor_transpose(right, last - 1, last, &change->left, err), err));
    return ingot_adapter_keep(adapter, &change->right,
                              ingot_tensor_transpose(left, last - 1, last, &change->right, err), err);
}

ingot_status ingot_lora_check_sum(const ingot_lora_change *change, const char *name, const ingot_tensor *target,
                                  ingot_error *err) {
    const size_t rank = change->left->rank;
    if (change->left->shape[rank - 1] > INGOT_LORA_HIGHEST_RANK)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its rank is past the limit of %d", INGOT_LORA_HIGHEST_RANK);
    if (!ingot_lora_is_real(target)) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "the base's '%.300s' is %s, which cannot take a sum", name,
                          ingot_dtype_name(target->dtype));
    }
    uint64_t shape[INGOT_MAX_RANK];
    memcpy(shape, change->left->shape, rank * sizeof *shape);
    shape[rank - 1] = change->right->shape[rank - 1];
    const bool fits_flat =
        rank == 2 && target->rank > 0 && target->shape[0] == shape[0] && target->elements / shape[0] == shape[1];
    if (!fits_flat && !ingot_same_shape(shape, rank, target->shape, target->rank)) {
        return ingot_fail(
            err, INGOT_ERR_SHAPE_MISMATCH,
            "it is for a weight of shape %s, but the base's '%.300s' has shape %s; is the adapter for another model?",
            ingot_format_shape(shape, rank).text, name, ingot_format_shape(target->shape, target->rank).text);
    }
    if (!change->magnitudes || change->magnitudes->elements == shape[change->magnitude_axis]) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH, "it has %" PRIu64 " magnitudes, where the weight needs %" PRIu64,
                      change->magnitudes->elements, shape[change->magnitude_axis]);
}

/* ---- Reading */

/* As in PEFT, a change to either of two tied tensors is a change to both, unless it gives one values of its own. */
static ingot_status follow_tie(ingot_adapter *adapter, const ingot_lora_base *base, ingot_error *err) {
    bool has_sum[2] = {false, false};
    for (const ingot_lora_change *c = adapter->changes; c < adapter->changes + adapter->count; c++) {
        if (!ingot_lora_is_tied(base, c->target)) continue;
        if (c->unties) return INGOT_OK;
        has_sum[c->target == base->head] |= c->effect == INGOT_LORA_SUM;
    }
    if (has_sum[0] || has_sum[1]) {
        ingot_warn(adapter->notes, NULL,
                   "the base ties its head to its embedding, so, as when PEFT merges, %s; the result differs from the "
                   "model that was trained",
                   has_sum[0] && has_sum[1] ? "both take both of the adapter's sums"
                                            : "a sum for one changes the other too");
    }
    for (size_t i = 0, count = adapter->count; i < count; i++) {
        ingot_lora_change twin = adapter->changes[i];
        if (!ingot_lora_is_tied(base, twin.target)) continue;
        twin.target = twin.target == base->head ? base->embedding : base->head;
        if (adapter->changes[i].target == base->model->count) {
            adapter->changes[i] = twin;
        } else if (twin.target < base->model->count) {
            INGOT_TRY(ingot_adapter_add(adapter, &twin, err));
        }
    }
    return INGOT_OK;
}

ingot_status ingot_adapter_read(ingot_adapter *adapter, const ingot_lora_base *base, ingot_error *err) {
    const ingot_model *file = adapter->file;
    INGOT_TRY(ingot_is_llama_adapter(file)                       ? ingot_adapter_read_llama(adapter, base, err)
              : ingot_model_has_any(file, "*.lora_down.weight*") ? ingot_adapter_read_kohya(adapter, base, err)
                                                                 : ingot_adapter_read_peft(adapter, base, err));
    if (adapter->count > 0) return follow_tie(adapter, base, err);
    return ingot_in_file(file->path, ingot_fail(err, INGOT_ERR_BAD_FILE, "the adapter holds no tensors"), err);
}

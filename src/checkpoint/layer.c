#include "checkpoint/layer.h"

#include <string.h>

#include "tensor/strided.h"

void ingot_layer_start_again(ingot_stored_layer *layer) {
    while (layer->made_count > 0) ingot_tensor_release(layer->made[--layer->made_count]);
    layer->bytes = 0;
}

void ingot_stored_layer_free(ingot_stored_layer *layer) {
    ingot_layer_start_again(layer);
    ingot_bytes_free(&layer->full_name);
}

const ingot_entry *ingot_layer_find(ingot_stored_layer *layer, const char *suffix) {
    layer->full_name.size = 0;
    ingot_bytes_text(&layer->full_name, layer->name);
    ingot_bytes_text(&layer->full_name, suffix);
    return layer->full_name.failed ? NULL : ingot_model_entry(layer->model, (const char *)layer->full_name.data);
}

bool ingot_holds_codes(const ingot_entry *entry) {
    const ingot_dtype dtype = entry->info.dtype;
    return !entry->info.unknown_type && (ingot_dtype_is_integer(dtype) || ingot_dtype_bit_width(dtype) <= 8);
}

bool ingot_layer_has_plain_weight(ingot_stored_layer *layer) {
    const ingot_entry *weight = ingot_layer_find(layer, ".weight");
    return weight && !ingot_holds_codes(weight);
}

static bool lists_word(const char *list, const char *word) {
    for (size_t length; *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (length == strlen(word) && memcmp(list, word, length) == 0) return true;
    }
    return false;
}

/* A suffix without the dot or underscore that joins it on. */
static const char *component_name(const char *suffix) { return suffix + 1; }

static ingot_status fail_shape(const char *suffix, const ingot_tensor *tensor, const char *wanted, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "component '%s' has shape %s, but should %s",
                      component_name(suffix), ingot_format_shape(tensor->shape, tensor->rank).text, wanted);
}

ingot_status ingot_check_component(const char *suffix, const ingot_tensor *tensor, const uint64_t *shape, size_t rank,
                                   ingot_error *err) {
    if (ingot_same_shape(tensor->shape, tensor->rank, shape, rank)) return INGOT_OK;
    char wanted[sizeof(ingot_shape_text) + sizeof "have "];
    stpcpy(stpcpy(wanted, "have "), ingot_format_shape(shape, rank).text);
    return fail_shape(suffix, tensor, wanted, err);
}

static ingot_status check_shape(const char *suffix, const ingot_tensor *tensor, ingot_form form, ingot_error *err) {
    if (tensor->elements == 0) return fail_shape(suffix, tensor, "not be empty", err);
    if (form.rank == INGOT_ANY_RANK) return INGOT_OK;
    if (form.rank == INGOT_ONE_VALUE)
        return tensor->elements == 1 ? INGOT_OK : fail_shape(suffix, tensor, "have one value", err);
    if (tensor->rank != form.rank)
        return fail_shape(suffix, tensor, form.rank == 1 ? "be a vector" : "be a matrix", err);
    for (size_t k = 0; k < form.rank; k++) {
        if (form.shape[k] == 0) form.shape[k] = tensor->shape[k];
    }
    return ingot_check_component(suffix, tensor, form.shape, form.rank, err);
}

ingot_status ingot_layer_take(ingot_stored_layer *layer, const char *suffix, ingot_form form, ingot_tensor **out,
                              ingot_error *err) {
    const ingot_entry *entry = ingot_layer_find(layer, suffix);
    if (!entry) return ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "component '%s' is missing", component_name(suffix));
    const char *dtype = entry->info.unknown_type ? entry->info.unknown_type : ingot_dtype_name(entry->info.dtype);
    if (entry->info.unknown_type || (form.dtypes && !lists_word(form.dtypes, dtype))) {
        return ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "component '%s' has dtype %.40s, but should have %s%s",
                          component_name(suffix), dtype, form.dtypes && strchr(form.dtypes, ' ') ? "one of " : "",
                          form.dtypes ? form.dtypes : "a known one");
    }
    ingot_tensor *tensor;
    INGOT_TRY(ingot_entry_tensor(entry, &tensor, err));
    INGOT_TRY(check_shape(suffix, tensor, form, err));
    layer->is_taken[entry - layer->model->entries] = true;
    layer->bytes += entry->info.bytes;
    *out = tensor;
    return INGOT_OK;
}

ingot_status ingot_layer_take_number(ingot_stored_layer *layer, const char *suffix, float *out, ingot_error *err) {
    ingot_tensor *tensor;
    INGOT_TRY(ingot_layer_take(layer, suffix, (ingot_form){INGOT_FLOATS, .rank = INGOT_ONE_VALUE}, &tensor, err));
    return ingot_tensor_read(tensor, 0, 1, INGOT_DTYPE_F32, out, err);
}

ingot_tensor **ingot_layer_slot(ingot_stored_layer *layer) {
    layer->made[layer->made_count] = NULL;
    return &layer->made[layer->made_count++];
}

ingot_status ingot_layer_transpose(ingot_stored_layer *layer, ingot_tensor **tensor, ingot_error *err) {
    ingot_tensor **view = ingot_layer_slot(layer);
    INGOT_TRY(ingot_tensor_transpose(*tensor, 0, 1, view, err));
    *tensor = *view;
    return INGOT_OK;
}

ingot_status ingot_layer_reshape(ingot_stored_layer *layer, ingot_tensor **tensor, uint64_t rows, uint64_t columns,
                                 ingot_error *err) {
    ingot_tensor **view = ingot_layer_slot(layer);
    INGOT_TRY(ingot_tensor_reshape(*tensor, (const uint64_t[]){rows, columns}, 2, view, err));
    *tensor = *view;
    return INGOT_OK;
}

ingot_status ingot_layer_relabel(ingot_stored_layer *layer, ingot_tensor **tensor, ingot_dtype dtype, uint64_t rows,
                                 uint64_t columns, ingot_error *err) {
    uint64_t offset;
    ingot_buffer *bytes = (ingot_buffer *)ingot_strided_run(*tensor, 0, (*tensor)->elements, &offset);
    if (!bytes) return ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "a component is not stored in row-major order");
    ingot_tensor **view = ingot_layer_slot(layer);
    INGOT_TRY(ingot_tensor_from_buffer(bytes, offset, dtype, (const uint64_t[]){rows, columns}, 2, view, err));
    *tensor = *view;
    return INGOT_OK;
}

ingot_status ingot_layer_decode_as(ingot_stored_layer *layer, const ingot_packed *packed, const uint64_t *shape,
                                   size_t rank, ingot_tensor **out, ingot_error *err) {
    ingot_tensor **decoded = ingot_layer_slot(layer);
    INGOT_TRY(ingot_packed_new(packed, shape, rank, decoded, err));
    *out = *decoded;
    return INGOT_OK;
}

ingot_status ingot_layer_decode(ingot_stored_layer *layer, const ingot_packed *packed, ingot_tensor **out,
                                ingot_error *err) {
    return ingot_layer_decode_as(layer, packed, (const uint64_t[]){packed->rows, packed->columns}, 2, out, err);
}

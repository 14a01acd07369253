#include "tensor/tensor.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "dtype/dtype.h"

static unsigned depth_over(ingot_tensor *const *inputs, size_t count) {
    unsigned deepest = 0;
    for (size_t i = 0; i < count; i++) {
        if (inputs[i] && inputs[i]->depth > deepest) deepest = inputs[i]->depth;
    }
    return deepest + 1;
}

ingot_status ingot_tensor_new(const ingot_tensor_recipe *recipe, ingot_tensor **out, ingot_error *err) {
    *out = NULL;
    uint64_t elements, bytes;
    INGOT_TRY(ingot_shape_check(recipe->shape, recipe->rank, &elements, err));
    INGOT_TRY(ingot_check_rows_of_blocks(recipe->dtype, recipe->shape, recipe->rank, err));
    INGOT_TRY(ingot_dtype_storage_bytes(recipe->dtype, elements, &bytes, err));
    const unsigned depth = depth_over(recipe->inputs, recipe->input_count);
    if (depth > INGOT_DEEPEST_TENSOR) {
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "views are nested more than %d deep; copy the tensor first",
                          INGOT_DEEPEST_TENSOR);
    }

    const size_t shape_size = recipe->rank * sizeof(uint64_t), inputs_size = recipe->input_count * sizeof *out;
    ingot_tensor *tensor = calloc(1, sizeof *tensor + shape_size + inputs_size + recipe->state_size);
    if (!tensor) return ingot_fail_memory(err);
    *tensor = (ingot_tensor){.references = 1,
                             .kind = recipe->kind,
                             .dtype = recipe->dtype,
                             .depth = depth,
                             .rank = recipe->rank,
                             .shape = (uint64_t *)(tensor + 1),
                             .elements = elements,
                             .input_count = recipe->input_count,
                             .state_size = recipe->state_size};
    tensor->inputs = (ingot_tensor **)(tensor->shape + tensor->rank);
    tensor->state = tensor->inputs + tensor->input_count;
    for (size_t k = 0; k < tensor->rank; k++) tensor->shape[k] = recipe->shape[k];
    for (size_t i = 0; i < tensor->input_count; i++) {
        tensor->inputs[i] = ingot_tensor_retain(recipe->inputs[i]);
        if (tensor->inputs[i]) tensor->panel_rows = ingot_max(tensor->panel_rows, tensor->inputs[i]->panel_rows);
    }
    *out = tensor;
    return INGOT_OK;
}

ingot_box ingot_tensor_box(const ingot_tensor *tensor) {
    if (tensor->rank == 0) return (ingot_box){.rows = 1, .columns = 1};
    const size_t last = tensor->rank - 1;
    return (ingot_box){.rows = ingot_shape_product(tensor->shape, last), .columns = tensor->shape[last]};
}

const uint8_t *ingot_region_address(const ingot_tensor *tensor, const ingot_region *region) {
    return tensor->kind->address ? tensor->kind->address(tensor, region) : NULL;
}

size_t ingot_tensor_row_sources(const ingot_tensor *view) {
    return view->kind->row_sources ? view->kind->row_sources(view) : 0;
}

ingot_status ingot_tensor_rebuild(const ingot_tensor *view, ingot_tensor *const *sources, ingot_tensor **out,
                                  ingot_error *err) {
    *out = NULL;
    ingot_tensor **inputs = malloc(view->input_count * sizeof *inputs);
    if (!inputs) return ingot_fail_memory(err);
    const size_t replaced = ingot_tensor_row_sources(view);
    for (size_t i = 0; i < view->input_count; i++) inputs[i] = i < replaced ? sources[i] : view->inputs[i];
    const ingot_tensor_recipe recipe = {view->kind, sources[0]->dtype, view->shape,     view->rank,
                                        inputs,     view->input_count, view->state_size};
    const ingot_status status = ingot_tensor_new(&recipe, out, err);
    if (status == INGOT_OK) memcpy((*out)->state, view->state, view->state_size);
    free(inputs);
    return status;
}

ingot_tensor *ingot_tensor_retain(ingot_tensor *tensor) {
    if (tensor) ingot_refcount_add(&tensor->references);
    return tensor;
}

void ingot_tensor_release(ingot_tensor *tensor) {
    if (!tensor || !ingot_refcount_drop(&tensor->references)) return;
    if (tensor->kind->destroy) tensor->kind->destroy(tensor);
    for (size_t i = 0; i < tensor->input_count; i++) ingot_tensor_release(tensor->inputs[i]);
    free(tensor);
}

ingot_dtype ingot_tensor_dtype(const ingot_tensor *tensor) { return tensor->dtype; }
size_t ingot_tensor_rank(const ingot_tensor *tensor) { return tensor->rank; }
const uint64_t *ingot_tensor_shape(const ingot_tensor *tensor) { return tensor->shape; }
uint64_t ingot_tensor_elements(const ingot_tensor *tensor) { return tensor->elements; }
uint64_t ingot_tensor_bytes(const ingot_tensor *tensor) {
    return ingot_dtype_bytes_of(tensor->dtype, tensor->elements);
}

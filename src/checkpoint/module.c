#include "checkpoint/module.h"

#include <string.h>

#include "base/text.h"
#include "checkpoint/known.h"
#include "tensor/strided.h"

void ingot_module_start_again(ingot_stored_module *module) {
    while (module->made_count > 0) ingot_tensor_release(module->made[--module->made_count]);
    module->bytes = 0;
}

void ingot_stored_module_free(ingot_stored_module *module) {
    ingot_module_start_again(module);
    ingot_bytes_free(&module->full_name);
}

const ingot_entry *ingot_module_find(ingot_stored_module *module, const char *suffix) {
    module->full_name.size = 0;
    ingot_bytes_text(&module->full_name, module->name);
    ingot_bytes_text(&module->full_name, suffix);
    return module->full_name.failed ? NULL : ingot_model_entry(module->model, (const char *)module->full_name.data);
}

bool ingot_holds_codes(const ingot_entry *entry) {
    const ingot_dtype dtype = entry->info.dtype;
    return !entry->info.unknown_type && (ingot_dtype_is_integer(dtype) || ingot_dtype_bit_width(dtype) <= 8);
}

bool ingot_module_has_plain_weight(ingot_stored_module *module) {
    const ingot_entry *weight = ingot_module_find(module, ".weight");
    return weight && !ingot_holds_codes(weight);
}

const ingot_json *ingot_module_settings(const ingot_stored_module *module, const char *key) {
    return ingot_setting(module->own, key) ? module->own : module->config;
}

/* A suffix without the dot or underscore that joins it on. */
static const char *component_name(const char *suffix) { return *suffix ? suffix + 1 : "weight"; }

static ingot_status fail_shape(const char *suffix, const ingot_tensor *tensor, const char *wanted, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "component '%s' has shape %s, but should %s",
                      component_name(suffix), ingot_format_shape(tensor->shape, tensor->rank).text, wanted);
}

ingot_status ingot_check_component(const char *suffix, const ingot_tensor *tensor, const uint64_t *shape, size_t rank,
                                   ingot_error *err) {
    if (ingot_same_shape(tensor->shape, tensor->rank, shape, rank)) return INGOT_OK;
    char wanted[sizeof(ingot_shape_text) + sizeof "have "] = "have ";
    INGOT_APPEND(wanted, "%s", ingot_format_shape(shape, rank).text);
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

ingot_status ingot_module_take(ingot_stored_module *module, const char *suffix, ingot_form form, ingot_tensor **out,
                               ingot_error *err) {
    const ingot_entry *entry = ingot_module_find(module, suffix);
    if (!entry) return ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "component '%s' is missing", component_name(suffix));
    const char *dtype = entry->info.unknown_type ? entry->info.unknown_type : ingot_dtype_name(entry->info.dtype);
    if (entry->info.unknown_type || (form.dtypes && !ingot_lists_word(form.dtypes, dtype))) {
        return ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "component '%s' has dtype %.40s, but should have %s%s",
                          component_name(suffix), dtype, form.dtypes && strchr(form.dtypes, ' ') ? "one of " : "",
                          form.dtypes ? form.dtypes : "a known one");
    }
    ingot_tensor *tensor;
    INGOT_TRY(ingot_entry_tensor(entry, &tensor, err));
    INGOT_TRY(check_shape(suffix, tensor, form, err));
    module->is_taken[entry - module->model->entries] = true;
    module->bytes += entry->info.bytes;
    *out = tensor;
    return INGOT_OK;
}

ingot_status ingot_module_take_number(ingot_stored_module *module, const char *suffix, float *out, ingot_error *err) {
    ingot_tensor *tensor;
    INGOT_TRY(ingot_module_take(module, suffix, (ingot_form){INGOT_FLOATS, .rank = INGOT_ONE_VALUE}, &tensor, err));
    return ingot_tensor_read(tensor, 0, 1, INGOT_DTYPE_F32, out, err);
}

ingot_status ingot_module_take_json(ingot_stored_module *module, const char *suffix, ingot_json_document *out,
                                    ingot_error *err) {
    ingot_tensor *stored;
    char text[4096];
    INGOT_TRY(ingot_module_take(module, suffix, (ingot_form){"U8", .rank = 1}, &stored, err));
    if (stored->elements > sizeof text) {
        return ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "component '%s' is longer than %zu bytes",
                          component_name(suffix), sizeof text);
    }
    INGOT_TRY(ingot_tensor_read(stored, 0, stored->elements, INGOT_DTYPE_U8, text, err));
    return ingot_in("component", component_name(suffix), ingot_json_parse(text, stored->elements, out, err), err);
}

ingot_tensor **ingot_module_slot(ingot_stored_module *module) {
    module->made[module->made_count] = NULL;
    return &module->made[module->made_count++];
}

ingot_status ingot_module_transpose(ingot_stored_module *module, ingot_tensor **tensor, ingot_error *err) {
    ingot_tensor **view = ingot_module_slot(module);
    INGOT_TRY(ingot_tensor_transpose(*tensor, 0, 1, view, err));
    *tensor = *view;
    return INGOT_OK;
}

ingot_status ingot_module_reshape_as(ingot_stored_module *module, ingot_tensor **tensor, const uint64_t *shape,
                                     size_t rank, ingot_error *err) {
    ingot_tensor **view = ingot_module_slot(module);
    INGOT_TRY(ingot_tensor_reshape(*tensor, shape, rank, view, err));
    *tensor = *view;
    return INGOT_OK;
}

ingot_status ingot_module_reshape(ingot_stored_module *module, ingot_tensor **tensor, uint64_t rows, uint64_t columns,
                                  ingot_error *err) {
    return ingot_module_reshape_as(module, tensor, (const uint64_t[]){rows, columns}, 2, err);
}

ingot_status ingot_module_relabel(ingot_stored_module *module, ingot_tensor **tensor, ingot_dtype dtype, uint64_t rows,
                                  uint64_t columns, ingot_error *err) {
    ingot_tensor **view = ingot_module_slot(module);
    ingot_frame frame;
    ingot_frame_of(*tensor, &frame);
    /* PyTorch's files keep strides, which bytes can follow under any label. */
    if (frame.storage && ingot_dtype_bit_width(frame.dtype) == 8) {
        frame.dtype = dtype;
        INGOT_TRY(ingot_strided_new(&frame, view, err));
        *tensor = *view;
        return ingot_module_reshape(module, tensor, rows, columns, err);
    }
    uint64_t offset;
    ingot_buffer *bytes = (ingot_buffer *)ingot_strided_run(*tensor, 0, (*tensor)->elements, &offset);
    if (!bytes) return ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "a component is not stored in row-major order");
    INGOT_TRY(ingot_tensor_from_buffer(bytes, offset, dtype, (const uint64_t[]){rows, columns}, 2, view, err));
    *tensor = *view;
    return INGOT_OK;
}

ingot_status ingot_module_decode_as(ingot_stored_module *module, const ingot_affine *affine, const uint64_t *shape,
                                    size_t rank, ingot_tensor **out, ingot_error *err) {
    ingot_tensor **decoded = ingot_module_slot(module);
    INGOT_TRY(ingot_affine_new(affine, shape, rank, decoded, err));
    *out = *decoded;
    return INGOT_OK;
}

ingot_status ingot_module_decode(ingot_stored_module *module, const ingot_affine *affine, ingot_tensor **out,
                                 ingot_error *err) {
    return ingot_module_decode_as(module, affine, (const uint64_t[]){affine->rows, affine->columns}, 2, out, err);
}

#include "format/onnx/tensor.h"

#include <inttypes.h>

static ingot_status add_extent(ingot_onnx_tensor *tensor, uint64_t extent, ingot_error *err) {
    if (extent > INT64_MAX) return ingot_fail(err, INGOT_ERR_BAD_SHAPE, "bad shape: a dimension is negative");
    if (tensor->rank == INGOT_MAX_RANK)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its dimensions are past the limit of %d", INGOT_MAX_RANK);
    tensor->shape[tensor->rank++] = extent;
    return INGOT_OK;
}

static ingot_status add_packed_extents(ingot_onnx_window *window, ingot_onnx_field packed, ingot_onnx_tensor *tensor,
                                       ingot_error *err) {
    while (packed.start < packed.end) {
        uint64_t extent;
        INGOT_TRY(ingot_onnx_next_number(window, &packed, INGOT_WIRE_VARINT, &extent, err));
        INGOT_TRY(add_extent(tensor, extent, err));
    }
    return INGOT_OK;
}

ingot_status ingot_onnx_tensor_parse(ingot_onnx_window *window, const ingot_onnx_field *message, ingot_onnx_tensor *out,
                                     ingot_error *err) {
    *out = (ingot_onnx_tensor){.message = *message};
    for (ingot_onnx_field rest = *message, field; rest.start < rest.end;) {
        INGOT_TRY(ingot_onnx_next(window, &rest, &field, err));
        if (ingot_onnx_is(&field, ONNX_TENSOR_DIMS, INGOT_WIRE_VARINT)) INGOT_TRY(add_extent(out, field.value, err));
        if (ingot_onnx_is(&field, ONNX_TENSOR_DIMS, INGOT_WIRE_BYTES))
            INGOT_TRY(add_packed_extents(window, field, out, err));
        if (ingot_onnx_is(&field, ONNX_TENSOR_TYPE, INGOT_WIRE_VARINT)) out->type_id = field.value;
        if (ingot_onnx_is(&field, ONNX_TENSOR_SEGMENT, INGOT_WIRE_BYTES)) out->is_segment = true;
        if (ingot_onnx_is(&field, ONNX_TENSOR_RAW, INGOT_WIRE_BYTES)) out->raw = field;
        if (ingot_onnx_is(&field, ONNX_TENSOR_LOCATION, INGOT_WIRE_VARINT)) out->is_external = field.value == 1;
    }
    return INGOT_OK;
}

static ingot_status check_length(const char *what, uint64_t length, uint64_t needed, ingot_error *err) {
    if (length == needed) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE,
                      "size mismatch: its dims and type need %" PRIu64 " bytes, but its %s has a length of %" PRIu64,
                      needed, what, length);
}

ingot_status ingot_onnx_tensor_open(ingot_onnx_window *window, ingot_buffer *file, const ingot_onnx_tensor *tensor,
                                    ingot_dtype dtype, ingot_buffer *external, ingot_tensor **out, ingot_error *err) {
    if (tensor->is_segment)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "it is stored in segments, which are unsupported");
    uint64_t size;
    INGOT_TRY(ingot_stored_size(dtype, tensor->shape, tensor->rank, &size, err));
    if (external) {
        INGOT_TRY(check_length("external data", ingot_buffer_size(external), size, err));
        return ingot_tensor_from_buffer(external, 0, dtype, tensor->shape, tensor->rank, out, err);
    }
    if (tensor->raw.number != 0) {
        INGOT_TRY(check_length("raw_data", tensor->raw.value, size, err));
        return ingot_tensor_from_buffer(file, tensor->raw.start, dtype, tensor->shape, tensor->rank, out, err);
    }
    ingot_buffer *typed;
    INGOT_TRY(ingot_onnx_typed_data(window, file, &tensor->message, dtype,
                                    ingot_shape_product(tensor->shape, tensor->rank), &typed, err));
    const ingot_status status = ingot_tensor_from_buffer(typed, 0, dtype, tensor->shape, tensor->rank, out, err);
    ingot_buffer_release(typed);
    return status;
}

#include "tensor/computed.h"

#include <math.h>

#include "base/endian.h"
#include "base/error.h"
#include "codec/half.h"
#include "tensor/tensor.h"

ingot_status ingot_tensor_of_values(const void *values, ingot_dtype dtype, const uint64_t *shape, size_t rank,
                                    ingot_tensor **out, ingot_error *err) {
    ingot_buffer *buffer;
    *out = NULL;
    INGOT_TRY(
        ingot_buffer_copy_of(values, ingot_dtype_bytes_of(dtype, ingot_shape_product(shape, rank)), &buffer, err));
    const ingot_status status = ingot_tensor_from_buffer(buffer, 0, dtype, shape, rank, out, err);
    ingot_buffer_release(buffer);
    return status;
}

ingot_status ingot_zeros_of(ingot_dtype like, const uint64_t *shape, size_t rank, ingot_tensor **out,
                            ingot_error *err) {
    const bool is_half = like == INGOT_DTYPE_F16 || like == INGOT_DTYPE_BF16;
    ingot_tensor *zero;
    *out = NULL;
    INGOT_TRY(ingot_tensor_of_values(&(const float){0}, is_half ? like : INGOT_DTYPE_F32, NULL, 0, &zero, err));
    const ingot_status status = ingot_tensor_broadcast(zero, shape, rank, out, err);
    ingot_tensor_release(zero);
    return status;
}

typedef struct {
    double (*function)(double);
} mapped_state;

static ingot_status compute_mapped(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                   uint8_t *values, ingot_error *err) {
    const mapped_state *state = tensor->state;
    const uint8_t *given;
    INGOT_TRY(ingot_read_in_place(reader, tensor->inputs[0], region, INGOT_DTYPE_F32, &given, err));
    const uint64_t size = ingot_shape_product(region->extent, tensor->rank) * sizeof(float);
    for (uint64_t at = 0; at < size; at += sizeof(float)) {
        const float value = (float)state->function(ingot_load_f32(given + at));
        ingot_store_f32(values + at, value);
        if (isnan(value)) ingot_store_u32(values + at, F32_NAN_BITS);
    }
    return INGOT_OK;
}

static const ingot_tensor_kind mapped_kind = {.compute = compute_mapped};

ingot_status ingot_mapped_new(ingot_tensor *input, double (*function)(double), ingot_tensor **out, ingot_error *err) {
    const ingot_tensor_recipe recipe = {&mapped_kind,        INGOT_DTYPE_F32, input->shape, input->rank, &input, 1,
                                        sizeof(mapped_state)};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    ((mapped_state *)(*out)->state)->function = function;
    return INGOT_OK;
}

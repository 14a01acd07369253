/* A tensor that scales and shifts all the values of another alike. */
#include "base/endian.h"
#include "tensor/kinds.h"

typedef struct {
    double scale, bias;
} scaled_state;

static ingot_status compute_scaled(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                   uint8_t *values, ingot_error *err) {
    const scaled_state factors = *(const scaled_state *)tensor->state;
    const uint64_t count = ingot_shape_product(region->extent, tensor->rank);
    const uint8_t *stored;
    INGOT_TRY(ingot_read_in_place(reader, tensor->inputs[0], region, tensor->dtype, &stored, err));
    if (tensor->dtype == INGOT_DTYPE_F64) {
        for (uint64_t i = 0; i < count; i++)
            ingot_store_f64(values + 8 * i, ingot_load_f64(stored + 8 * i) * factors.scale + factors.bias);
    } else {
        for (uint64_t i = 0; i < count; i++)
            ingot_store_f32(values + 4 * i,
                            (float)((double)ingot_load_f32(stored + 4 * i) * factors.scale + factors.bias));
    }
    return INGOT_OK;
}

static const ingot_tensor_kind scaled_kind = {.compute = compute_scaled};

ingot_status ingot_scaled_new(ingot_tensor *stored, double scale, double bias, ingot_tensor **out, ingot_error *err) {
    const ingot_dtype dtype = stored->dtype == INGOT_DTYPE_F64 ? INGOT_DTYPE_F64 : INGOT_DTYPE_F32;
    const ingot_tensor_recipe recipe = {&scaled_kind, dtype, stored->shape,       stored->rank,
                                        &stored,      1,     sizeof(scaled_state)};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    *(scaled_state *)(*out)->state = (scaled_state){scale, bias};
    return INGOT_OK;
}

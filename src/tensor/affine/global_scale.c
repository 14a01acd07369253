#include "tensor/affine/global_scale.h"

#include <float.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/error.h"
#include "codec/packings.h"
#include "tensor/numbers.h"

typedef struct {
    float top;
    bool is_measured;
    _Atomic int32_t peak; /* As raise_peaks() has it. */
} scale_state;

static ingot_status compute_global_scale(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                         uint8_t *values, ingot_error *err) {
    (void)reader, (void)region;
    const scale_state *state = tensor->state;
    if (!state->is_measured) return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "its global scale has not been measured");
    /* A value that is not finite is refused by the block that has it, which can say where it is. */
    const float peak = ingot_f32_of_bits((uint32_t)state->peak);
    const float scale = peak > 0 && peak <= FLT_MAX ? state->top / peak : 1;
    ingot_store_f32(values, scale < FLT_MAX ? scale : FLT_MAX);
    return INGOT_OK;
}

static const ingot_tensor_kind global_scale_kind = {.compute = compute_global_scale};

ingot_status ingot_global_scale_new(ingot_tensor *const *matrices, size_t count, float top, ingot_tensor **out,
                                    ingot_error *err) {
    const ingot_tensor_recipe recipe = {&global_scale_kind, INGOT_DTYPE_F32, (const uint64_t[]){1}, 1,
                                        matrices,           count,           sizeof(scale_state)};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    ((scale_state *)(*out)->state)->top = top;
    (*out)->panel_rows = 0;
    return INGOT_OK;
}

ingot_tensor *ingot_global_scale_in(const ingot_tensor *tensor) {
    for (size_t i = 0; i < tensor->input_count; i++) {
        if (tensor->inputs[i] && tensor->inputs[i]->kind == &global_scale_kind) return tensor->inputs[i];
    }
    return tensor->kind == &global_scale_kind ? (ingot_tensor *)tensor : NULL;
}

bool ingot_global_scale_set_measured(ingot_tensor *scale, bool is_measured) {
    scale_state *state = scale->state;
    const bool was_measured = state->is_measured;
    state->is_measured = is_measured;
    return was_measured;
}

ingot_status ingot_global_scale_measure(ingot_tensor *scale, ingot_panel panel, uint64_t count, ingot_error *err) {
    enum { CHUNK = 8 * INGOT_NUMBER_CHUNK };
    const ingot_codec_set *kernels;
    INGOT_TRY(ingot_codecs_active(&kernels, err));
    int32_t peak = 0;
    for (uint64_t first = 0; first < count; first += CHUNK) {
        _Alignas(INGOT_ALIGNMENT) float values[CHUNK];
        const size_t length = ingot_min(CHUNK, count - first);
        INGOT_TRY(ingot_chunk_floats(panel, first, length, values, err));
        kernels->packer->raise_peaks(values, length, length, &peak);
    }
    scale_state *state = scale->state;
    int32_t highest = state->peak;
    while (peak > highest && !atomic_compare_exchange_weak(&state->peak, &highest, peak)) continue;
    return INGOT_OK;
}

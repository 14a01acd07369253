#include "tensor/affine/steps.h"

#include <float.h>
#include <math.h>

#include "base/error.h"

const float ingot_nf4_levels[16] = {
    -1.0F,         -0.696192801F, -0.525073051F, -0.394917488F, -0.284441382F, -0.18477343F, -0.0910500363F, 0.0F,
    0.0795802996F, 0.160930201F,  0.246112302F,  0.337915242F,  0.440709829F,  0.562617004F, 0.722956836F,   1.0F,
};

static void cast(const ingot_codec *codec, const float *values, uint8_t *dst, size_t count) {
    const ingot_encode_params params = {.columns = count, .overflow = INGOT_OVERFLOW_SATURATE};
    (void)codec->encode(values, dst, count, &params); /* Only NaN is refused, and there is none. */
}

void ingot_fit_to_peaks(const ingot_code_set *codes, size_t blocks, ingot_block_numbers scales, float global_scale) {
    const ingot_dtype dtype = scales.dtype;
    const float least = dtype == INGOT_DTYPE_F8_E4M3 ? 0x1p-9F : dtype == INGOT_DTYPE_F16 ? 0x1p-24F : FLT_MIN;
    const float top = codes->top;
    float *values = scales.values;
    for (size_t i = 0; i < blocks; i++) {
        const float scale = values[i] / top * global_scale;
        values[i] = scale > least ? scale : least;
    }
    cast(codes->kernels->of[dtype], values, scales.stored, blocks);
    codes->kernels->of[dtype]->decode(scales.stored, values, blocks);
    for (size_t i = 0; i < blocks; i++) values[i] /= global_scale;
}

static float scale_of_range(double bottom, double top, bool has_zero_point, double lowest, double highest) {
    if (has_zero_point) return (float)((highest - lowest) / (top - bottom));
    if (bottom >= 0 || top <= 0) return (float)((highest >= -lowest ? highest : lowest) / (top > 0 ? top : bottom));
    const double for_lowest = lowest / bottom, for_highest = highest / top;
    return (float)(for_lowest > for_highest ? for_lowest : for_highest);
}

static ingot_status store(const char *role, ingot_block_numbers numbers, size_t count, ingot_error *err) {
    const ingot_encode_options options = {.struct_size = sizeof options, .overflow = INGOT_OVERFLOW_ERROR};
    const ingot_status status = ingot_encode(numbers.dtype, numbers.values, numbers.stored, 1, count, &options, err);
    INGOT_TRY(ingot_in(NULL, role, status, err));
    return ingot_decode(numbers.dtype, numbers.stored, numbers.values, count, err);
}

ingot_status ingot_fit_to_ranges(const ingot_code_set *codes, size_t blocks, ingot_block_numbers scales,
                                 ingot_block_numbers zero_points, ingot_error *err) {
    const float bottom = codes->bottom, top = codes->top;
    for (size_t i = 0; i < blocks; i++) {
        const float lowest = scales.values[i];
        scales.values[i] = scale_of_range(bottom, top, zero_points.stored, lowest, zero_points.values[i]);
        if (isinf(scales.values[i]))
            return ingot_fail(err, INGOT_ERR_OUT_OF_RANGE, "the scale of block %zu overflows", i);
        zero_points.values[i] = zero_points.stored ? lowest : 0;
    }
    INGOT_TRY(store("scales", scales, blocks, err));
    if (!zero_points.stored) return INGOT_OK;
    for (size_t i = 0; i < blocks; i++) {
        const float scale = scales.values[i], zero_point = scale != 0 ? bottom - zero_points.values[i] / scale : 0;
        zero_points.values[i] = zero_point < top || scale == 0 ? zero_point : top;
    }
    return store("zero_points", zero_points, blocks, err);
}

void ingot_round_to_nearest(const ingot_code_set *codes, const ingot_row_groups *groups, float *values, size_t count) {
    codes->kernels->packer->divide(values, count, groups, codes->dead_zone);
    if (codes->has_limits) codes->kernels->packer->count_limits(values, count, codes->limits);
}

void ingot_pack_codes(const ingot_code_set *codes, float *rounded, size_t count, uint8_t *dst) {
    enum { NF4_ZERO = 7 };
    if (codes->packing == INGOT_PACK_NF4_HIGH_FIRST && count % 2 != 0) rounded[count++] = NF4_ZERO;
    cast(codes->kernels->of[codes->dtype], rounded, dst, count);
    const size_t size = ingot_dtype_bytes_of(codes->dtype, count);
    if (codes->packing == INGOT_PACK_NF4_HIGH_FIRST) {
        for (size_t i = 0; i < size; i++) dst[i] = (uint8_t)(dst[i] << 4 | dst[i] >> 4);
    } else if (codes->packing == INGOT_PACK_RAISED_BY_8) {
        for (size_t i = 0; i < size; i++) dst[i] ^= 0x88;
    }
}

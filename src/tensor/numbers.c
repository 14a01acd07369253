#include "tensor/numbers.h"

#include "base/endian.h"
#include "base/error.h"
#include "codec/wide.h"
#include "dtype/dtype.h"

_Static_assert(INGOT_NUMBER_CHUNK % INGOT_LARGEST_BLOCK == 0, "a chunk must not split a block");

bool ingot_fits_f32(ingot_dtype dtype) { return !ingot_is_wide(dtype) && !ingot_dtype_is_complex(dtype); }

ingot_status ingot_chunk_floats(ingot_panel panel, uint64_t first, size_t count, float *out, ingot_error *err) {
    return ingot_decode(panel.dtype, panel.data + ingot_dtype_bytes_of(panel.dtype, first), out, count, err);
}

static ingot_number of_halves(double upper, uint32_t lower) {
    const double nearest = upper * 0x1p32 + lower;
    return (ingot_number){nearest, (upper * 0x1p32 - nearest) + lower};
}

/* The nearest double may be 2^64, but a quarter of it fits. */
uint64_t ingot_number_bits(ingot_number integer) {
    const int64_t quarter = (int64_t)(integer.nearest / 4);
    return (uint64_t)quarter * 4 + (uint64_t)(int64_t)(integer.nearest - 4 * (double)quarter + integer.rest);
}

/* Every `step` bytes, a number of a wide type or of F32. */
static void widen(ingot_dtype dtype, const uint8_t *at, size_t step, size_t count, ingot_number *out) {
    for (size_t i = 0; i < count; i++, at += step) {
        switch (dtype) {
        case INGOT_DTYPE_F64: out[i] = (ingot_number){ingot_load_f64(at), 0}; break;
        case INGOT_DTYPE_I32: out[i] = (ingot_number){(int32_t)ingot_load_u32(at), 0}; break;
        case INGOT_DTYPE_I64: out[i] = of_halves((int32_t)ingot_load_u32(at + 4), ingot_load_u32(at)); break;
        case INGOT_DTYPE_U32: out[i] = (ingot_number){ingot_load_u32(at), 0}; break;
        case INGOT_DTYPE_U64: out[i] = of_halves(ingot_load_u32(at + 4), ingot_load_u32(at)); break;
        default: out[i] = (ingot_number){ingot_load_f32(at), 0}; break;
        }
    }
}

ingot_status ingot_chunk_wide(ingot_panel panel, uint64_t first, size_t count, ingot_wide_chunk *out,
                              ingot_error *err) {
    const uint8_t *stored = panel.data + ingot_dtype_bytes_of(panel.dtype, first);
    const size_t step = ingot_dtype_block_bytes(panel.dtype);
    if (ingot_dtype_is_complex(panel.dtype)) {
        const ingot_dtype part = panel.dtype == INGOT_DTYPE_C64 ? INGOT_DTYPE_F32 : INGOT_DTYPE_F64;
        widen(part, stored, step, count, out->real);
        widen(part, stored + step / 2, step, count, out->imaginary);
    } else if (ingot_is_wide(panel.dtype)) {
        widen(panel.dtype, stored, step, count, out->real);
    } else {
        float values[INGOT_NUMBER_CHUNK];
        INGOT_TRY(ingot_chunk_floats(panel, first, count, values, err));
        widen(INGOT_DTYPE_F32, (const uint8_t *)values, sizeof *values, count, out->real);
    }
    return INGOT_OK;
}

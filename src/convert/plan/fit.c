#include "convert/plan/fit.h"

#include <inttypes.h>

#include "base/checked.h"
#include "dtype/dtype.h"
#include "model/recipe/weights.h"

static ingot_status set_type(ingot_output_tensor *tensor, ingot_dtype dtype, ingot_error *err) {
    tensor->info.dtype = dtype;
    return ingot_stored_size(dtype, tensor->info.shape, tensor->info.rank, &tensor->info.bytes, err);
}

static bool rows_fit(const ingot_plan *plan, const ingot_tensor_info *info, ingot_dtype dtype) {
    const bool needs_whole_blocks = ingot_dtype_is_quantized(dtype) || plan->container->packs_whole_bytes;
    return !needs_whole_blocks || ingot_info_columns(info) % ingot_dtype_block_elements(dtype) == 0;
}

ingot_status ingot_fit_wanted_type(ingot_plan *plan, ingot_output_tensor *tensor, ingot_dtype wanted, bool strict,
                                   ingot_error *err) {
    if (rows_fit(plan, &tensor->info, wanted)) return set_type(tensor, wanted, err);
    ingot_dtype fallback;
    if (!ingot_narrow_block_type(wanted, &fallback) || !rows_fit(plan, &tensor->info, fallback))
        fallback = INGOT_DTYPE_F16;
#define REASON "its row length %" PRIu64 " is not a multiple of the %s block size %zu"
    const uint64_t columns = ingot_info_columns(&tensor->info);
    const size_t block = ingot_dtype_block_elements(wanted);
    if (strict) {
        return ingot_fail(err, INGOT_ERR_PARTIAL_QUANTIZED_BLOCK, REASON "; without --strict it falls back to %s",
                          columns, ingot_dtype_name(wanted), block, ingot_dtype_name(fallback));
    }
    ingot_warn(&plan->output.notes, tensor->info.name, "falls back to %s: " REASON, ingot_dtype_name(fallback), columns,
               ingot_dtype_name(wanted), block);
    return set_type(tensor, fallback, err);
}

static bool has_negative_values(ingot_dtype dtype) {
    return ingot_dtype_is_signed_int(dtype) || ingot_dtype_is_packed_signed(dtype) || dtype == INGOT_DTYPE_T1 ||
           dtype == INGOT_DTYPE_T2;
}

static bool integer_holds(ingot_dtype wide, ingot_dtype narrow) {
    const unsigned bits = narrow == INGOT_DTYPE_BOOL ? 1 : narrow == INGOT_DTYPE_T1 ? 2 : ingot_dtype_bit_width(narrow);
    if (has_negative_values(wide) == has_negative_values(narrow)) return ingot_dtype_bit_width(wide) >= bits;
    return has_negative_values(wide) && ingot_dtype_bit_width(wide) > bits;
}

static bool find_wider_type(const ingot_container *container, ingot_dtype dtype, ingot_dtype *out) {
    static const ingot_dtype integers[] = {INGOT_DTYPE_U2,  INGOT_DTYPE_I2,  INGOT_DTYPE_U4,  INGOT_DTYPE_I4,
                                           INGOT_DTYPE_U8,  INGOT_DTYPE_I8,  INGOT_DTYPE_U16, INGOT_DTYPE_I16,
                                           INGOT_DTYPE_U32, INGOT_DTYPE_I32, INGOT_DTYPE_U64, INGOT_DTYPE_I64};
    *out = INGOT_DTYPE_F32;
    if (!ingot_dtype_is_integer(dtype)) return !ingot_dtype_is_complex(dtype) && dtype != INGOT_DTYPE_F64;
    for (size_t i = 0; i < INGOT_COUNT_OF(integers); i++) {
        *out = integers[i];
        if (container->holds(*out) && integer_holds(*out, dtype)) return true;
    }
    return false;
}

ingot_status ingot_fit_own_type(const ingot_plan *plan, ingot_output_tensor *tensor, ingot_error *err) {
    const ingot_container *container = plan->container;
    const ingot_dtype own = tensor->source->info.scheme ? INGOT_DTYPE_F32 : tensor->source->info.dtype;
    const bool ends_inside_byte = ingot_info_elements(&tensor->source->info) % ingot_dtype_block_elements(own) != 0;
    if (container->holds(own) && !(container->packs_whole_bytes && ends_inside_byte)) return set_type(tensor, own, err);
    ingot_dtype wider;
    if (find_wider_type(container, own, &wider)) return set_type(tensor, wider, err);
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "%s cannot hold %s, or any type with all its values; %s",
                      container->name, ingot_dtype_name(own),
                      ingot_dtype_is_complex(own) ? "leave it out with --exclude"
                                                  : "cast it with --tensor-type, or leave it out with --exclude");
}

/* The types that a tensor's rows and its container allow. */
#include "base/checked.h"
#include "convert/plan/policy.h"
#include "dtype/dtype.h"

static bool rows_fit(const ingot_plan *plan, const ingot_tensor_info *info, ingot_dtype dtype) {
    const bool needs_whole_blocks = ingot_dtype_is_quantized(dtype) || plan->container->packs_whole_bytes;
    return !needs_whole_blocks || ingot_info_columns(info) % ingot_dtype_block_elements(dtype) == 0;
}

ingot_type_choice ingot_fit_wanted_type(const ingot_plan *plan, const ingot_tensor_info *info, ingot_dtype wanted) {
    ingot_type_choice choice = {.wanted = wanted, .dtype = wanted};
    if (rows_fit(plan, info, wanted)) return choice;
    if (!ingot_narrow_block_type(wanted, &choice.dtype) || !rows_fit(plan, info, choice.dtype))
        choice.dtype = INGOT_DTYPE_F16;
    return choice;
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

ingot_status ingot_fit_own_type(const ingot_plan *plan, const ingot_output_tensor *tensor, ingot_type_choice *out,
                                ingot_error *err) {
    const ingot_container *container = plan->container;
    const ingot_dtype own = tensor->origin->info.scheme ? INGOT_DTYPE_F32 : tensor->info.dtype;
    const bool ends_inside_byte = ingot_info_elements(&tensor->origin->info) % ingot_dtype_block_elements(own) != 0;
    ingot_dtype dtype = own;
    const bool is_held = container->holds(own) || plan->model->container == container;
    if ((is_held && !(container->packs_whole_bytes && ends_inside_byte)) || find_wider_type(container, own, &dtype)) {
        *out = (ingot_type_choice){.wanted = dtype, .dtype = dtype, .is_own = true};
        return INGOT_OK;
    }
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "%s cannot hold %s, or any type with all its values; %s",
                      container->name, ingot_dtype_name(own),
                      ingot_dtype_is_complex(own) ? "leave it out with --exclude"
                                                  : "cast it with --tensor-type, or leave it out with --exclude");
}

/* Keeping a quantized checkpoint's values exactly, in as few bytes as the container allows. */
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "convert/plan/checkpoints.h"
#include "convert/plan/fit.h"
#include "dtype/dtype.h"
#include "tensor/affine/recode.h"

bool ingot_asks_for_lossless(const char *type) {
    static const char name[] = "lossless";
    return type && strlen(type) == strlen(name) && ingot_same_ignoring_case(type, name, strlen(name));
}

static ingot_status repack_feed(ingot_feed *feed, ingot_dtype dtype, ingot_error *err) {
    ingot_tensor *repacked;
    INGOT_TRY(ingot_recode(feed->tensor, dtype, &repacked, err));
    ingot_tensor_release(feed->tensor);
    feed->tensor = repacked;
    return INGOT_OK;
}

ingot_status ingot_fit_lossless_type(ingot_plan *plan, ingot_output_tensor *tensor, ingot_error *err) {
    static const ingot_dtype smallest_first[] = {INGOT_DTYPE_TQ2_0, INGOT_DTYPE_MXFP4, INGOT_DTYPE_Q4_0,
                                                 INGOT_DTYPE_Q4_1,  INGOT_DTYPE_Q5_0,  INGOT_DTYPE_Q5_1,
                                                 INGOT_DTYPE_Q8_0,  INGOT_DTYPE_BF16};
    if (!tensor->source->info.scheme) return ingot_fit_own_type(plan, tensor, err);
    ingot_feed *feed = &plan->feeds[tensor - plan->output.tensors];
    ingot_dtype_set set = 0;
    for (size_t i = 0; i < INGOT_COUNT_OF(smallest_first); i++) {
        if (plan->container->holds(smallest_first[i])) set |= INGOT_DTYPE_BIT(smallest_first[i]);
    }
    INGOT_TRY(ingot_keep_lossless_types(feed->tensor, &set, err));
    for (size_t i = 0; i < INGOT_COUNT_OF(smallest_first); i++) {
        const ingot_dtype dtype = smallest_first[i];
        if (!(set & INGOT_DTYPE_BIT(dtype))) continue;
        if (ingot_dtype_is_quantized(dtype)) INGOT_TRY(repack_feed(feed, dtype, err));
        return ingot_fit_wanted_type(plan, tensor, dtype, true, err);
    }
    return ingot_fit_own_type(plan, tensor, err);
}

static ingot_status repack_if_lossless(ingot_feed *feed, ingot_dtype dtype, ingot_error *err) {
    if (ingot_tensor_dtype(feed->tensor) == dtype) return INGOT_OK;
    ingot_dtype_set set = INGOT_DTYPE_BIT(dtype);
    INGOT_TRY(ingot_keep_lossless_types(feed->tensor, &set, err));
    return set ? repack_feed(feed, dtype, err) : INGOT_OK;
}

ingot_status ingot_plan_repack(ingot_plan *plan, ingot_error *err) {
    size_t repacked[INGOT_DTYPE_COUNT] = {0};
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const ingot_output_tensor *tensor = &plan->output.tensors[i];
        const ingot_dtype dtype = tensor->info.dtype;
        if (!tensor->source->info.scheme || !ingot_dtype_is_quantized(dtype)) continue;
        INGOT_TRY(ingot_in_entry(tensor->source, repack_if_lossless(&plan->feeds[i], dtype, err), err));
        repacked[dtype] += ingot_tensor_dtype(plan->feeds[i].tensor) == dtype;
    }
    for (size_t dtype = 0; dtype < INGOT_DTYPE_COUNT; dtype++) {
        if (repacked[dtype] == 0) continue;
        ingot_inform(&plan->output.notes, NULL, "lossless repack of %zu tensor(s) to %s: every value is unchanged",
                     repacked[dtype], ingot_dtype_name((ingot_dtype)dtype));
    }
    return INGOT_OK;
}

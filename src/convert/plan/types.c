#include "convert/plan/types.h"

#include "codec/transcode.h"
#include "convert/plan/checkpoints.h"
#include "dtype/dtype.h"

ingot_status ingot_types_parse(const ingot_plan *plan, const char *text, ingot_dtype *out, ingot_error *err) {
    if (ingot_dtype_parse(text, out, NULL) != INGOT_OK) {
        return ingot_fail(
            err, INGOT_ERR_INVALID_ARGUMENT,
            "unknown type '%.100s'; 'ingot dtypes' lists the types, and 'ingot quantize --help' the presets", text);
    }
    const ingot_container *container = plan->container;
    if (container->holds(*out)) return INGOT_OK;
    return ingot_in_file(plan->output.path,
                         ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "%s cannot hold %s%s", container->name,
                                    ingot_dtype_name(*out),
                                    ingot_dtype_is_quantized(*out) ? "; write a .gguf file" : ""),
                         err);
}

ingot_mix ingot_types_start_mix(const ingot_plan *plan) {
    ingot_mix mix = ingot_mix_start(plan->preset, &plan->output.metadata, plan->importance.count > 0);
    for (size_t i = 0; i < plan->output.tensor_count; i++) ingot_mix_survey(&mix, plan->output.tensors[i].info.name);
    return mix;
}

void ingot_warn_of_requantizing(ingot_plan *plan, size_t count) {
    if (count == 0) return;
    ingot_warn(&plan->output.notes, NULL,
               "requantizing %zu tensor(s) that were quantized already adds to their error; start from the "
               "original weights if you can",
               count);
}

ingot_status ingot_types_review(ingot_plan *plan, ingot_error *err) {
    INGOT_TRY(ingot_plan_repack(plan, err));
    size_t requantized = 0;
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const ingot_output_tensor *tensor = &plan->output.tensors[i];
        const ingot_dtype from = ingot_tensor_dtype(plan->feeds[i].tensor), to = tensor->info.dtype;
        ingot_transcoder possible;
        INGOT_TRY(ingot_in_entry(tensor->source, ingot_transcoder_init(&possible, from, to, err), err));
        requantized += from != to && (ingot_dtype_is_for_weights(from) || tensor->source->info.scheme) &&
                       ingot_dtype_is_for_weights(to);
    }
    ingot_warn_of_requantizing(plan, requantized);
    return INGOT_OK;
}

ingot_dtype ingot_plan_main_type(const ingot_plan *plan) {
    uint64_t values[INGOT_DTYPE_COUNT] = {0};
    ingot_dtype most = INGOT_DTYPE_F32;
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const ingot_dtype dtype = plan->output.tensors[i].info.dtype;
        values[dtype] += ingot_tensor_elements(plan->feeds[i].tensor);
        if (values[dtype] > values[most]) most = dtype;
    }
    return most;
}

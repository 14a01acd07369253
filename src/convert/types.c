/* Which type each tensor should have. */
#include <stdlib.h>

#include "base/text.h"
#include "codec/transcode.h"
#include "convert/fit.h"
#include "convert/rules.h"
#include "format/gguf/gguf.h"
#include "model/weights.h"

/* A --tensor-type. */
typedef struct {
    ingot_dtype dtype;
    bool meets_usual_tensor; /* It matches a tensor that its type would go to anyway. */
} override;

typedef struct {
    ingot_plan *plan;
    bool strict;
    bool has_type;
    ingot_dtype type;
    ingot_rules rules;
    override *overrides; /* One for each rule. */
    bool has_llama_names, has_weight_names;
} chooser;

static bool is_real(ingot_dtype dtype) { return ingot_dtype_is_float(dtype) || ingot_dtype_is_quantized(dtype); }

/* Block types and floats of 8 bits or fewer. */
static bool is_for_weights(ingot_dtype dtype) { return is_real(dtype) && ingot_dtype_bit_width(dtype) <= 8; }

static bool is_weight(const chooser *c, const ingot_tensor_info *info) {
    if (c->has_llama_names) return ingot_is_llama_weight(info);
    return info->rank >= 2 && (!c->has_weight_names || ingot_ends_with(info->name, "weight"));
}

static bool needs_f32(const chooser *c, const ingot_tensor_info *info) {
    return c->has_llama_names && c->plan->container == &ingot_gguf && !ingot_is_llama_weight(info);
}

/* Whether `dtype` goes to this tensor when the user has not singled it out. */
static bool usually_takes(const chooser *c, const ingot_tensor_info *info, ingot_dtype dtype) {
    if (!is_real(dtype)) return !ingot_dtype_is_complex(info->dtype);
    return is_real(info->dtype) && (is_for_weights(dtype) ? is_weight(c, info) : !needs_f32(c, info));
}

static ingot_status parse_type(const chooser *c, const char *text, ingot_dtype *out, ingot_error *err) {
    if (ingot_dtype_parse(text, out, NULL) != INGOT_OK) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "unknown type '%.100s'; 'ingot dtypes' lists them", text);
    }
    const ingot_container *container = c->plan->container;
    if (container->holds(*out)) return INGOT_OK;
    return ingot_in_file(c->plan->output.path,
                         ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "%s cannot hold %s%s", container->name,
                                    ingot_dtype_name(*out),
                                    ingot_dtype_is_quantized(*out) ? "; write a .gguf file" : ""),
                         err);
}

static ingot_status read_options(chooser *c, const ingot_convert_options *options, ingot_error *err) {
    c->has_type = options->type != NULL;
    if (c->has_type) INGOT_TRY(parse_type(c, options->type, &c->type, err));
    if (c->has_type && !is_real(c->type)) {
        return ingot_fail(
            err, INGOT_ERR_UNSUPPORTED_DTYPE,
            "--type takes a float or block type; %s is a plain cast with no scale, which only --tensor-type asks for",
            ingot_dtype_name(c->type));
    }
    INGOT_TRY(ingot_rules_compile(options->tensor_types, "TYPE", &c->rules, err));
    c->overrides = calloc(c->rules.count + 1, sizeof *c->overrides);
    if (!c->overrides) return ingot_fail_memory(err);
    for (size_t i = 0; i < c->rules.count; i++)
        INGOT_TRY(parse_type(c, c->rules.items[i].value, &c->overrides[i].dtype, err));
    return INGOT_OK;
}

static ingot_status survey(chooser *c, ingot_error *err) {
    const ingot_output *output = &c->plan->output;
    for (size_t i = 0; i < output->tensor_count; i++) {
        c->has_llama_names |= ingot_is_llama_name(output->tensors[i].info.name);
        c->has_weight_names |= ingot_ends_with(output->tensors[i].info.name, "weight");
    }
    for (size_t r = 0; r < c->rules.count; r++) {
        for (size_t i = 0; i < output->tensor_count; i++) {
            const ingot_tensor_info *info = &output->tensors[i].info;
            bool found;
            INGOT_TRY(ingot_rule_test(&c->rules.items[r], info->name, &found, err));
            c->overrides[r].meets_usual_tensor |= found && usually_takes(c, info, c->overrides[r].dtype);
        }
    }
    ingot_rules_report_unused(&c->rules, "--tensor-type", &c->plan->output.notes);
    return INGOT_OK;
}

/* A pattern such as "blk.0" means that layer's weights and not its norms. One that matches nothing else means them. */
static ingot_status find_override(chooser *c, const ingot_tensor_info *info, const override **out, ingot_error *err) {
    *out = NULL;
    for (size_t r = 0; r < c->rules.count && !*out; r++) {
        const override *candidate = &c->overrides[r];
        bool found;
        INGOT_TRY(ingot_rule_test(&c->rules.items[r], info->name, &found, err));
        if (found && (!candidate->meets_usual_tensor || usually_takes(c, info, candidate->dtype))) *out = candidate;
    }
    return INGOT_OK;
}

static ingot_status choose_type(chooser *c, ingot_output_tensor *tensor, ingot_error *err) {
    const override *singled_out;
    INGOT_TRY(find_override(c, &tensor->info, &singled_out, err));
    if (singled_out) return ingot_fit_wanted_type(c->plan, tensor, singled_out->dtype, c->strict, err);
    if (c->has_type && usually_takes(c, &tensor->info, c->type))
        return ingot_fit_wanted_type(c->plan, tensor, c->type, c->strict, err);
    if (c->has_type && !is_for_weights(c->type) && is_real(tensor->info.dtype))
        return ingot_fit_wanted_type(c->plan, tensor, INGOT_DTYPE_F32, c->strict, err);
    return ingot_fit_own_type(c->plan, tensor, err);
}

static bool needs_importance(ingot_dtype dtype) {
    return dtype == INGOT_DTYPE_IQ2_XXS || dtype == INGOT_DTYPE_IQ2_XS || dtype == INGOT_DTYPE_IQ1_S;
}

static void report_losses(ingot_plan *plan) {
    size_t requantized = 0, unweighted = 0;
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const ingot_output_tensor *tensor = &plan->output.tensors[i];
        const ingot_dtype from = ingot_tensor_dtype(plan->feeds[i].tensor), to = tensor->info.dtype;
        if (from == to) continue;
        requantized += (is_for_weights(from) || tensor->source->info.scheme) && is_for_weights(to);
        unweighted += needs_importance(to) && !plan->feeds[i].importance;
    }
    if (requantized > 0) {
        ingot_warn(&plan->output.notes, NULL,
                   "requantizing %zu tensor(s) that were quantized already adds to their error; start from the "
                   "original weights if you can",
                   requantized);
    }
    if (unweighted > 0) {
        ingot_warn(&plan->output.notes, NULL,
                   "%zu tensor(s) get a type that needs an importance matrix; with none, importance is taken as "
                   "uniform and quality suffers",
                   unweighted);
    }
}

static ingot_status describe_types(const chooser *c, ingot_error *err) {
    ingot_metadata *metadata = &c->plan->output.metadata;
    const bool is_gguf = c->plan->container == &ingot_gguf;
    uint32_t file_type;
    if (c->has_type && is_gguf && ingot_file_type_of(c->type, &file_type)) {
        INGOT_TRY(ingot_metadata_set_count(metadata, INGOT_FILE_TYPE_KEY, INGOT_VALUE_U32, file_type, err));
    } else if (c->has_type || (!is_gguf && c->plan->model->container == &ingot_gguf)) {
        ingot_metadata_delete(metadata, INGOT_FILE_TYPE_KEY);
    }
    bool quantizes = false;
    for (size_t i = 0; i < c->plan->output.tensor_count; i++) {
        const ingot_output_tensor *tensor = &c->plan->output.tensors[i];
        quantizes |= ingot_dtype_is_quantized(tensor->info.dtype) && tensor->info.dtype != tensor->source->info.dtype;
    }
    if (is_gguf && !(c->has_llama_names && ingot_describes_architecture(metadata))) {
        ingot_inform(&c->plan->output.notes, NULL,
                     "llama.cpp will not run this file: it lacks llama.cpp's tensor names or model metadata");
    }
    return quantizes ? ingot_metadata_set_count(metadata, INGOT_QUANTIZATION_VERSION_KEY, INGOT_VALUE_U32,
                                                INGOT_QUANTIZATION_VERSION, err)
                     : INGOT_OK;
}

static ingot_status choose_types(chooser *c, const ingot_convert_options *options, ingot_error *err) {
    INGOT_TRY(read_options(c, options, err));
    INGOT_TRY(survey(c, err));
    for (size_t i = 0; i < c->plan->output.tensor_count; i++) {
        ingot_output_tensor *tensor = &c->plan->output.tensors[i];
        INGOT_TRY(ingot_in_entry(tensor->source, choose_type(c, tensor, err), err));
        ingot_transcoder possible;
        INGOT_TRY(ingot_in_entry(
            tensor->source,
            ingot_transcoder_init(&possible, ingot_tensor_dtype(c->plan->feeds[i].tensor), tensor->info.dtype, err),
            err));
    }
    report_losses(c->plan);
    return describe_types(c, err);
}

ingot_status ingot_plan_choose_types(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err) {
    chooser c = {.plan = plan, .strict = options->strict};
    const ingot_status status = choose_types(&c, options, err);
    ingot_rules_free(&c.rules);
    free(c.overrides);
    return status;
}

/* Which type `convert` gives each tensor. */
#include <stdlib.h>

#include "base/text.h"
#include "convert/plan/checkpoints.h"
#include "convert/plan/fit.h"
#include "convert/plan/rules.h"
#include "convert/plan/types.h"
#include "dtype/dtype.h"
#include "format/gguf/gguf.h"
#include "model/recipe/weights.h"

/* A --tensor-type. */
typedef struct {
    ingot_dtype dtype;
    bool meets_usual_tensor; /* It matches a tensor that its type would go to anyway. */
} override;

typedef struct {
    ingot_plan *plan;
    bool strict;
    bool has_type, is_lossless;
    ingot_dtype type; /* With a preset, its base. */
    ingot_mix mix;
    ingot_rules rules;
    override *overrides; /* One for each rule. */
    bool has_llama_names, has_weight_names;
} chooser;

static bool is_weight(const chooser *c, const ingot_tensor_info *info) {
    if (c->has_llama_names) return ingot_is_llama_weight(info);
    return info->rank >= 2 && (!c->has_weight_names || ingot_ends_with(info->name, "weight"));
}

static bool needs_f32(const chooser *c, const ingot_tensor_info *info) {
    return c->has_llama_names && c->plan->container == &ingot_gguf && !ingot_is_llama_weight(info);
}

/* Whether `dtype` goes to this tensor when the user has not singled it out. */
static bool usually_takes(const chooser *c, const ingot_tensor_info *info, ingot_dtype dtype) {
    if (!ingot_dtype_is_real(dtype)) return !ingot_dtype_is_complex(info->dtype);
    return ingot_dtype_is_real(info->dtype) &&
           (ingot_dtype_is_for_weights(dtype) ? is_weight(c, info) : !needs_f32(c, info));
}

/* A name that is both a dtype's and a preset's means the dtype, unless it was given as a preset. */
static ingot_status read_preset(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err) {
    if ((options->type != NULL) + (options->preset != NULL) + (options->scheme != NULL) > 1)
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "give only one of --type, --preset and --scheme");
    if (options->preset) return ingot_preset_parse(options->preset, &plan->preset, err);
    ingot_dtype dtype;
    if (options->type && ingot_dtype_parse(options->type, &dtype, NULL) != INGOT_OK)
        plan->preset = ingot_preset_named(options->type);
    return INGOT_OK;
}

static ingot_status read_options(chooser *c, const ingot_convert_options *options, ingot_error *err) {
    INGOT_TRY(read_preset(c->plan, options, err));
    const char *type = c->plan->preset ? ingot_dtype_name(c->plan->preset->base) : options->type;
    c->is_lossless = ingot_asks_for_lossless(type);
    c->has_type = type && !c->is_lossless;
    if (c->has_type) INGOT_TRY(ingot_types_parse(c->plan, type, &c->type, err));
    if (c->has_type && !ingot_dtype_is_real(c->type)) {
        return ingot_fail(
            err, INGOT_ERR_UNSUPPORTED_DTYPE,
            "--type takes a float or block type; %s is a plain cast with no scale, which only --tensor-type asks for",
            ingot_dtype_name(c->type));
    }
    INGOT_TRY(ingot_rules_compile(options->tensor_types, "TYPE", &c->rules, err));
    c->overrides = calloc(c->rules.count + 1, sizeof *c->overrides);
    if (!c->overrides) return ingot_fail_memory(err);
    for (size_t i = 0; i < c->rules.count; i++)
        INGOT_TRY(ingot_types_parse(c->plan, c->rules.items[i].value, &c->overrides[i].dtype, err));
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
    if (c->plan->preset && ingot_dtype_is_quantized(c->type) && !c->has_llama_names) {
        ingot_inform(&c->plan->output.notes, NULL,
                     "%s mixes types by llama.cpp's tensor names, so these weights all get %s", c->plan->preset->name,
                     ingot_dtype_name(c->type));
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

/* For a tensor that no option gives a type. */
static bool takes_f32(const chooser *c, const ingot_tensor_info *info) {
    if (c->plan->is_for_llama) return needs_f32(c, info) || info->dtype == INGOT_DTYPE_F64;
    return c->has_type && !ingot_dtype_is_for_weights(c->type) && ingot_dtype_is_real(info->dtype);
}

static ingot_status choose_type(chooser *c, ingot_output_tensor *tensor, ingot_error *err) {
    const override *singled_out;
    INGOT_TRY(find_override(c, &tensor->info, &singled_out, err));
    if (singled_out) return ingot_fit_wanted_type(c->plan, tensor, singled_out->dtype, c->strict, err);
    if (c->is_lossless && !needs_f32(c, &tensor->info)) return ingot_fit_lossless_type(c->plan, tensor, err);
    if (c->has_type && usually_takes(c, &tensor->info, c->type)) {
        const ingot_dtype wanted = c->plan->preset ? ingot_mix_next(&c->mix, &tensor->info) : c->type;
        return ingot_fit_wanted_type(c->plan, tensor, wanted, c->strict, err);
    }
    if (takes_f32(c, &tensor->info)) return ingot_fit_wanted_type(c->plan, tensor, INGOT_DTYPE_F32, c->strict, err);
    return ingot_fit_own_type(c->plan, tensor, err);
}

static int compare_tensors(const void *a, const void *b) {
    return ingot_compare_llama_names((*(ingot_output_tensor *const *)a)->info.name,
                                     (*(ingot_output_tensor *const *)b)->info.name);
}

/* A mix counts the weights that came before, in llama.cpp's order, whatever the file's. */
static ingot_status choose_each_type(chooser *c, ingot_error *err) {
    const ingot_output *output = &c->plan->output;
    const size_t count = output->tensor_count;
    ingot_output_tensor **order = calloc(count + 1, sizeof *order);
    if (!order) return ingot_fail_memory(err);
    for (size_t i = 0; i < count; i++) order[i] = &output->tensors[i];
    if (c->plan->preset) {
        c->mix = ingot_types_start_mix(c->plan);
        qsort(order, count, sizeof *order, compare_tensors);
    }
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < count; i++)
        status = ingot_in_entry(order[i]->source, choose_type(c, order[i], err), err);
    free(order);
    return status;
}

static bool find_file_type(const chooser *c, uint32_t *out) {
    if (c->plan->preset) {
        *out = c->plan->preset->file_type;
        return true;
    }
    if (c->has_type) return ingot_file_type_of(c->type, out);
    return c->plan->is_for_llama && ingot_file_type_of(ingot_plan_main_type(c->plan), out);
}

static ingot_status describe_types(const chooser *c, ingot_error *err) {
    ingot_metadata *metadata = &c->plan->output.metadata;
    const bool is_gguf = c->plan->container == &ingot_gguf;
    uint32_t file_type;
    if (is_gguf && find_file_type(c, &file_type)) {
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
    INGOT_TRY(choose_each_type(c, err));
    INGOT_TRY(ingot_types_review(c->plan, err));
    return describe_types(c, err);
}

ingot_status ingot_plan_choose_types(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err) {
    chooser c = {.plan = plan, .strict = options->strict};
    const ingot_status status = choose_types(&c, options, err);
    ingot_rules_free(&c.rules);
    free(c.overrides);
    return status;
}

/* Making a plan as llama-quantize would. */
#include "convert/plan/quantize.h"

#include <stdlib.h>

#include "base/options.h"
#include "base/path.h"
#include "format/gguf/gguf.h"
#include "format/part_name.h"
#include "model/keys.h"

static bool has_items(const char *const *list) { return list && list[0]; }

/* The names of shards are made by putting numbers before the extension, so there must be one. */
static ingot_status choose_path(ingot_output *output, const char *path, bool keeps_split, ingot_error *err) {
    ingot_bytes text = {0};
    ingot_bytes_text(&text, path);
    if (keeps_split && !ingot_path_has_extension(path, ingot_gguf.extension))
        ingot_bytes_text(&text, ingot_gguf.extension);
    return ingot_bytes_take_text(&text, &output->path, err);
}

/* Scripts that keep the split look for numbered names, even if there is only one part. */
static ingot_status number_lone_part(ingot_output *output, ingot_error *err) {
    if (output->part_count > 1) return INGOT_OK;
    char *numbered = ingot_part_path(output->path, 1, 1);
    if (!numbered) return ingot_fail_memory(err);
    free(output->path);
    output->path = numbered;
    return INGOT_OK;
}

static ingot_status load_importance(ingot_plan *plan, const ingot_quantize_options *options, ingot_error *err) {
    const bool includes = has_items(options->include_weights), excludes = has_items(options->exclude_weights);
    if (includes && excludes)
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "give --include-weights or --exclude-weights, not both");
    if (!options->imatrix) return INGOT_OK;
    INGOT_TRY(ingot_importance_load(options->imatrix, &plan->importance, err));
    if (includes) ingot_importance_filter(&plan->importance, options->include_weights, true);
    if (excludes) ingot_importance_filter(&plan->importance, options->exclude_weights, false);
    return INGOT_OK;
}

static ingot_status set_keys(ingot_plan *plan, const ingot_quantize_options *options, ingot_error *err) {
    ingot_metadata *metadata = &plan->output.metadata;
    INGOT_TRY(ingot_plan_copy_metadata(plan, err));
    INGOT_TRY(ingot_metadata_set_count(metadata, INGOT_QUANTIZATION_VERSION_KEY, INGOT_VALUE_U32,
                                       INGOT_QUANTIZATION_VERSION, err));
    if (plan->preset)
        INGOT_TRY(
            ingot_metadata_set_count(metadata, INGOT_FILE_TYPE_KEY, INGOT_VALUE_U32, plan->preset->file_type, err));
    return ingot_quantize_override_keys(metadata, options->override_kv, err);
}

static ingot_status count_kept_layers(ingot_plan *plan, ingot_error *err) {
    ingot_metadata *metadata = &plan->output.metadata;
    const uint64_t layers = ingot_architecture_count(&plan->output.source->metadata, INGOT_BLOCK_COUNT_KEY, 0);
    if (plan->pruned_layers == 0 || layers < plan->pruned_layers) return INGOT_OK;
    return ingot_architecture_set_count(metadata, INGOT_BLOCK_COUNT_KEY, layers - plan->pruned_layers, err);
}

static ingot_status make_plan(ingot_plan *plan, const char *path, const ingot_quantize_options *options,
                              ingot_error *err) {
    plan->container = &ingot_gguf;
    plan->output.may_pass_ggml = true;
    INGOT_TRY(ingot_preset_parse(options->preset, &plan->preset, err));
    INGOT_TRY(choose_path(&plan->output, path, options->keep_split, err));
    INGOT_TRY(load_importance(plan, options, err));
    INGOT_TRY(ingot_plan_choose_source(plan, &(ingot_convert_options){0}, err));
    INGOT_TRY(set_keys(plan, options, err));
    INGOT_TRY(ingot_quantize_list_tensors(plan, options, err));
    if (options->keep_split) INGOT_TRY(number_lone_part(&plan->output, err));
    INGOT_TRY(ingot_quantize_choose_types(plan, options, err));
    INGOT_TRY(count_kept_layers(plan, err)); /* Only now: the mix goes by the depth that the model had. */
    INGOT_TRY(ingot_plan_apply_importance(plan, !options->allow_missing_importance, err));
    return ingot_plan_lay_out(plan, path, 0, err);
}

ingot_status ingot_plan_create_quantize(const ingot_model *model, const char *path,
                                        const ingot_quantize_options *options, ingot_plan **out, ingot_error *err) {
    INGOT_REQUIRE(model && path && out, err);
    *out = NULL;
    ingot_quantize_options chosen;
    INGOT_TRY(ingot_options_read(options, &chosen, sizeof chosen, err));
    INGOT_REQUIRE(chosen.preset, err);
    const ingot_convert_options how_to_run = {.effort = chosen.effort,
                                              .force = true,
                                              .threads = chosen.threads,
                                              .progress = chosen.progress,
                                              .progress_context = chosen.progress_context};
    ingot_plan *plan;
    INGOT_TRY(ingot_plan_start(model, &how_to_run, &plan, err));
    return ingot_plan_hand_over(plan, make_plan(plan, path, &chosen, err), out);
}

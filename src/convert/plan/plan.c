/* Making a plan, and showing it. */
#include "convert/plan/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/options.h"
#include "base/path.h"
#include "base/text.h"
#include "codec/encode.h"
#include "convert/plan/checkpoints.h"
#include "format/safetensors/safetensors.h"

static ingot_status choose_container(ingot_plan *plan, const char *path, ingot_error *err) {
    plan->output.in_folder = ingot_ends_with(path, "/") || ingot_path_is_folder(path);
    if (plan->output.in_folder) {
        plan->container = &ingot_safetensors;
        plan->folder = strdup(path);
        plan->output.path = ingot_path_join(path, "model.safetensors");
        return plan->folder && plan->output.path ? INGOT_OK : ingot_fail_memory(err);
    }
    plan->container = ingot_container_for_extension(path);
    plan->output.path = strdup(path);
    if (plan->container) return plan->output.path ? INGOT_OK : ingot_fail_memory(err);
    char extensions[100];
    ingot_container_list_extensions(extensions, sizeof extensions);
    return ingot_in_file(path,
                         ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                                    "unknown extension: the output's name must end in %s, or in / for a folder",
                                    extensions),
                         err);
}

static ingot_status check_not_input(const ingot_plan *plan, const char *path, ingot_error *err) {
    const ingot_model *importance = plan->importance.file;
    if (!ingot_model_reads(plan->model, path) && !(importance && ingot_model_reads(importance, path))) return INGOT_OK;
    return ingot_in_file(
        path, ingot_fail(err, INGOT_ERR_EXISTS, "the output is the same file as the input; choose another name"), err);
}

static ingot_status choose_files(ingot_plan *plan, size_t only_part, ingot_error *err) {
    const ingot_output *output = &plan->output;
    plan->written = calloc(output->file_count, sizeof *plan->written);
    if (!plan->written) return ingot_fail_memory(err);
    for (size_t i = 0; i < output->file_count; i++) {
        INGOT_TRY(check_not_input(plan, output->files[i].path, err));
        if (only_part == 0 || output->files[i].part == only_part - 1) plan->written[plan->written_count++] = i;
    }
    return INGOT_OK;
}

ingot_status ingot_plan_lay_out(ingot_plan *plan, const char *path, size_t only_part, ingot_error *err) {
    INGOT_TRY(ingot_in_file(path, plan->container->lay_out(&plan->output, err), err));
    INGOT_TRY(ingot_plan_add_config(plan, err));
    INGOT_TRY(ingot_plan_add_side_files(plan, err));
    INGOT_TRY(choose_files(plan, only_part, err));
    return ingot_notes_check(&plan->output.notes, err);
}

static ingot_status make_plan(ingot_plan *plan, const char *path, const ingot_convert_options *options,
                              ingot_error *err) {
    INGOT_TRY(choose_container(plan, path, err));
    if (plan->folder) INGOT_TRY(check_not_input(plan, plan->output.path, err));
    INGOT_TRY(ingot_plan_choose_source(plan, options, err));
    INGOT_TRY(ingot_plan_choose_names(plan, options, err));
    INGOT_TRY(ingot_plan_copy_metadata(plan, err));
    if (options->imatrix) INGOT_TRY(ingot_importance_load(options->imatrix, &plan->importance, err));
    INGOT_TRY(ingot_plan_choose_types(plan, options, err));
    INGOT_TRY(ingot_plan_apply_importance(plan, true, err));
    INGOT_TRY(ingot_plan_apply_scheme(plan, options, err));
    INGOT_TRY(ingot_plan_cut_parts(plan, options, err));
    return ingot_plan_lay_out(plan, path, options->part, err);
}

ingot_status ingot_plan_start(const ingot_model *model, const ingot_convert_options *options, ingot_plan **out,
                              ingot_error *err) {
    const ingot_overflow overflow = options->saturate ? INGOT_OVERFLOW_SATURATE : INGOT_OVERFLOW_ERROR;
    INGOT_TRY(ingot_encode_choices_check(overflow, options->effort, err));
    *out = malloc(sizeof **out);
    if (!*out) return ingot_fail_memory(err);
    **out = (ingot_plan){
        .model = model,
        .output = {.source = model},
        .encoding = {.overflow = overflow, .effort = options->effort},
        .has_type = options->type != NULL,
        .force = options->force,
        .threads = options->threads,
        .progress = options->progress,
        .progress_context = options->progress_context,
    };
    ingot_notes_add_all(&(*out)->output.notes, &model->notes);
    return INGOT_OK;
}

ingot_status ingot_plan_hand_over(ingot_plan *plan, ingot_status status, ingot_plan **out) {
    if (status == INGOT_OK) {
        *out = plan;
    } else {
        ingot_plan_free(plan);
    }
    return status;
}

ingot_status ingot_plan_create(const ingot_model *model, const char *path, const ingot_convert_options *options,
                               ingot_plan **out, ingot_error *err) {
    INGOT_REQUIRE(model && path && out, err);
    *out = NULL;
    ingot_convert_options chosen;
    INGOT_TRY(ingot_options_read(options, &chosen, sizeof chosen, err));
    ingot_plan *plan;
    INGOT_TRY(ingot_plan_start(model, &chosen, &plan, err));
    return ingot_plan_hand_over(plan, make_plan(plan, path, &chosen, err), out);
}

void ingot_plan_free(ingot_plan *plan) {
    if (!plan) return;
    for (size_t i = 0; i < plan->output.tensor_count; i++) ingot_tensor_release(plan->feeds[i].tensor);
    ingot_output_free(&plan->output);
    ingot_model_close(plan->translated);
    ingot_importance_free(&plan->importance);
    free(plan->feeds);
    free(plan->folder);
    free(plan->quantization);
    free(plan->written);
    free(plan);
}

const char *ingot_plan_format(const ingot_plan *plan) { return plan ? plan->container->name : NULL; }
size_t ingot_plan_tensor_count(const ingot_plan *plan) { return plan ? plan->output.tensor_count : 0; }
size_t ingot_plan_file_count(const ingot_plan *plan) { return plan ? plan->written_count : 0; }
const ingot_notes *ingot_plan_notes(const ingot_plan *plan) { return plan ? &plan->output.notes : NULL; }

const ingot_tensor_info *ingot_plan_tensor_info(const ingot_plan *plan, size_t index) {
    return index < ingot_plan_tensor_count(plan) ? &plan->output.tensors[index].info : NULL;
}

const ingot_tensor_info *ingot_plan_source_info(const ingot_plan *plan, size_t index) {
    return index < ingot_plan_tensor_count(plan) ? &plan->output.tensors[index].source->info : NULL;
}

const char *ingot_plan_file(const ingot_plan *plan, size_t index, uint64_t *size) {
    if (index >= ingot_plan_file_count(plan)) return NULL;
    const ingot_output_file *file = &plan->output.files[plan->written[index]];
    if (size) *size = file->size;
    return file->path;
}

ingot_status ingot_model_save(const ingot_model *model, const char *path, const ingot_convert_options *options,
                              ingot_error *err) {
    ingot_plan *plan;
    INGOT_TRY(ingot_plan_create(model, path, options, &plan, err));
    const ingot_status status = ingot_plan_run(plan, err);
    ingot_plan_free(plan);
    return status;
}

ingot_status ingot_convert(const char *input, const char *output, const ingot_convert_options *options,
                           ingot_error *err) {
    ingot_convert_options chosen;
    INGOT_TRY(ingot_options_read(options, &chosen, sizeof chosen, err));
    ingot_model *model;
    INGOT_TRY(
        ingot_model_open(input, &(ingot_open_options){sizeof(ingot_open_options), .raw = chosen.raw}, &model, err));
    const ingot_status status = ingot_model_save(model, output, options, err);
    ingot_model_close(model);
    return status;
}

/* Making a plan, and showing it. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/float_mode.h"
#include "base/text.h"
#include "convert/plan/estimate.h"
#include "convert/plan/outputs.h"
#include "convert/plan/passes.h"

/* clang-format off */
static ingot_pass *const passes_once[] = {
    ingot_plan_load_importance,
    ingot_plan_resolve_gguf,
    ingot_plan_merge_adapters,
    ingot_plan_turn_experts,
    ingot_plan_convert_adapter,
    ingot_plan_translate,
    ingot_plan_match_calibration,
    ingot_plan_sketch,
    ingot_plan_open_like,
};

static ingot_pass *const passes_for_each_output[] = {
    ingot_plan_take_projector,
    ingot_plan_list_tensors,
    ingot_plan_restore_merged_types,
    ingot_plan_copy_metadata,
    ingot_plan_choose_types,
    ingot_plan_describe_types,
    ingot_plan_attach_importance,
    ingot_plan_apply_scheme,
    ingot_plan_attach_feedback,
    ingot_plan_check_stored,
    ingot_plan_cut_parts,
    ingot_plan_lay_out,
    ingot_plan_add_config,
    ingot_plan_add_side_files,
    ingot_plan_choose_files,
};

static ingot_pass *const passes_of_calibrate[] = {
    ingot_plan_resolve_gguf,
    ingot_plan_sketch,
    ingot_plan_take_estimate,
    ingot_plan_list_tensors,
    ingot_plan_copy_metadata,
    ingot_plan_cut_parts,
    ingot_plan_lay_out,
    ingot_plan_choose_files,
};
/* clang-format on */

void ingot_plan_derive(ingot_plan *plan, ingot_model *derived) {
    if (!derived) return;
    plan->output.origin = plan->derived[plan->derived_count++] = derived;
    ingot_notes_add_all(&plan->output.notes, &derived->notes);
}

static bool names_option(const char *message, const char *option) {
    const char *found = strstr(message, option);
    return found && found[strlen(option)] != '-';
}

ingot_status ingot_plan_qualify_remedy(const ingot_plan *plan, ingot_status status, ingot_error *err) {
    static const char *const only_in_convert[] = {"--saturate", "--keep-names", "--pre-tokenizer",
                                                  "--exclude",  "--rename",     "--raw",
                                                  "--type",     "--lora",       "--auto-imatrix"};
    if (status == INGOT_OK || !err || !plan->is_quantize || strstr(err->message, "ingot convert")) return status;
    for (size_t i = 0; i < INGOT_COUNT_OF(only_in_convert); i++) {
        if (!names_option(err->message, only_in_convert[i])) continue;
        INGOT_APPEND(err->message, "; %s is an option of 'ingot convert'", only_in_convert[i]);
        break;
    }
    return status;
}

static ingot_status run_passes(ingot_pass *const *passes, size_t count, const ingot_request *request, ingot_plan *plan,
                               ingot_error *err) {
    for (size_t i = 0; i < count; i++) INGOT_TRY(passes[i](request, plan, err));
    return ingot_notes_check(&plan->output.notes, err);
}

/* Later outputs have the very tensors of the first, which is how the run knows to read them once. */
static void share_input(const ingot_plan *first, ingot_plan *plan) {
    plan->output.origin = first->output.origin;
    plan->model = first->model;
    plan->adapter_hash = first->adapter_hash;
    plan->untranslated = first->untranslated;
    plan->is_for_llama = first->is_for_llama;
    plan->is_for_transformers = first->is_for_transformers;
    plan->importance = first->importance;
    plan->estimate = first->estimate;
}

/* `first` is NULL unless it has the same input. `*out` needs freeing whatever the result. */
static ingot_status plan_output(const ingot_model *model, const ingot_request *request, const ingot_plan *first,
                                ingot_plan **out, ingot_error *err) {
    ingot_plan *plan = *out = malloc(sizeof **out);
    if (!plan) return ingot_fail_memory(err);
    *plan = (ingot_plan){.output = {.origin = model},
                         .overflow = request->overflow,
                         .force = request->force,
                         .is_quantize = request->is_quantize,
                         .run = request->run,
                         .model = model};
    INGOT_TRY(ingot_plan_choose_container(request, plan, err));
    if (request->is_calibrate)
        return run_passes(passes_of_calibrate, INGOT_COUNT_OF(passes_of_calibrate), request, plan, err);
    if (first) {
        share_input(first, plan);
    } else {
        ingot_notes_add_all(&plan->output.notes, &model->notes);
        INGOT_TRY(run_passes(passes_once, INGOT_COUNT_OF(passes_once), request, plan, err));
    }
    INGOT_TRY(run_passes(passes_for_each_output, INGOT_COUNT_OF(passes_for_each_output), request, plan, err));
    return first ? ingot_plan_check_apart(request, first, plan, err) : INGOT_OK;
}

static ingot_status make_plan(const ingot_model *model, const ingot_request *request, ingot_plan **out,
                              ingot_error *err) {
    const ingot_float_mode mode = ingot_float_mode_enter();
    ingot_requests requests = {0};
    ingot_status status = ingot_requests_for_outputs(request, &requests, err);
    ingot_plan *first = NULL, **last = &first;
    for (size_t i = 0; status == INGOT_OK && i < requests.count; i++) {
        if (model->components) status = ingot_plan_check_pipeline(&requests.items[i], model, err);
        const ingot_model *part = model->components ? model->components : model;
        for (; status == INGOT_OK && part; part = part->next_component) {
            status = plan_output(part, &requests.items[i], part == model ? first : NULL, last, err);
            if (*last) last = &(*last)->next;
        }
    }
    ingot_requests_free(&requests);
    ingot_float_mode_leave(mode);
    if (first) status = ingot_plan_qualify_remedy(first, status, err);
    if (status == INGOT_OK) {
        *out = first;
    } else {
        ingot_plan_free(first);
    }
    return status;
}

ingot_status ingot_plan_create(const ingot_model *model, const char *path, const ingot_convert_options *options,
                               ingot_plan **out, ingot_error *err) {
    INGOT_REQUIRE(model && path && out, err);
    *out = NULL;
    ingot_request request;
    INGOT_TRY(ingot_request_of_convert(path, options, &request, err));
    return make_plan(model, &request, out, err);
}

ingot_status ingot_plan_create_quantize(const ingot_model *model, const char *path,
                                        const ingot_quantize_options *options, ingot_plan **out, ingot_error *err) {
    INGOT_REQUIRE(model && path && out, err);
    *out = NULL;
    ingot_request request;
    INGOT_TRY(ingot_request_of_quantize(path, options, &request, err));
    return make_plan(model, &request, out, err);
}

ingot_status ingot_plan_create_calibrate(const ingot_model *model, const char *path,
                                         const ingot_calibrate_options *options, ingot_plan **out, ingot_error *err) {
    INGOT_REQUIRE(model && path && out, err);
    *out = NULL;
    ingot_request request;
    INGOT_TRY(ingot_request_of_calibrate(path, options, &request, err));
    return make_plan(model, &request, out, err);
}

/* Later outputs go first, since they borrow from the first. */
static void free_outputs(ingot_plan *plan) {
    if (plan->next) free_outputs(plan->next);
    ingot_expectation_end(&plan->surveyed);
    ingot_output_free(&plan->output);
    while (plan->derived_count > 0) ingot_model_close(plan->derived[--plan->derived_count]);
    ingot_model_close(plan->like);
    free(plan->folder);
    free(plan->quantization);
    free(plan->written);
    free(plan);
}

void ingot_plan_free(ingot_plan *plan) {
    if (!plan) return;
    ingot_importance_free(plan->importance);
    ingot_estimate_free(plan->estimate);
    free_outputs(plan);
}

const ingot_plan *ingot_plan_next_output(const ingot_plan *plan) { return plan ? plan->next : NULL; }
const char *ingot_plan_format(const ingot_plan *plan) { return plan ? plan->container->name : NULL; }
size_t ingot_plan_tensor_count(const ingot_plan *plan) { return plan ? plan->output.tensor_count : 0; }
size_t ingot_plan_file_count(const ingot_plan *plan) { return plan ? plan->written_count : 0; }
const ingot_notes *ingot_plan_notes(const ingot_plan *plan) { return plan ? &plan->output.notes : NULL; }

const ingot_tensor_info *ingot_plan_tensor_info(const ingot_plan *plan, size_t index) {
    return index < ingot_plan_tensor_count(plan) ? &plan->output.tensors[index].info : NULL;
}

const ingot_tensor_info *ingot_plan_source_info(const ingot_plan *plan, size_t index) {
    return index < ingot_plan_tensor_count(plan) ? &plan->output.tensors[index].origin->info : NULL;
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
    ingot_request request;
    INGOT_TRY(ingot_request_of_convert(output, options, &request, err));
    ingot_model *model;
    INGOT_TRY(ingot_model_open(input, &(ingot_open_options){sizeof(ingot_open_options), request.raw, request.npy_dtype},
                               &model, err));
    const ingot_status status = ingot_model_save(model, output, options, err);
    ingot_model_close(model);
    return status;
}

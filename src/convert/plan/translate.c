/* Whose names the output gets: the input's, llama.cpp's or transformers'. */

#include "model/translate.h"
#include "base/path.h"
#include "base/text.h"
#include "convert/plan/policy.h"
#include "format/gguf/gguf.h"
#include "model/config.h"
#include "model/task/task.h"
#include "model/tokenizer/tokenizer.h"

static ingot_status add_remedy(ingot_status status, const char *remedy, ingot_error *err) {
    if (err && ingot_is_misfit(status)) INGOT_APPEND(err->message, " (%s)", remedy);
    return status;
}

static ingot_status translate(const ingot_request *request, ingot_plan *plan, ingot_model **out, ingot_error *err) {
    const ingot_model *model = plan->output.origin;
    switch (request->names) {
    case INGOT_NAMES_KEEP: return INGOT_OK;
    case INGOT_NAMES_HF:
        return add_remedy(ingot_translate_to_hf(model, out, err),
                          "without --hf-names, the tensors are written as they are", err);
    case INGOT_NAMES_DEFAULT:
        if (plan->container != &ingot_gguf || request->raw) return INGOT_OK;
        return add_remedy(ingot_translate_to_llama(
                              model, &(ingot_translation){request->pre_tokenizer, &plan->output.notes}, out, err),
                          "--keep-names writes the tensors as they are, in a file that llama.cpp will not run", err);
    }
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "%d is not an ingot_names", (int)request->names);
}

ingot_status ingot_plan_translate(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    ingot_model *translated = NULL;
    plan->untranslated = plan->output.origin;
    INGOT_TRY(translate(request, plan, &translated, err));
    plan->is_for_llama = translated && request->names == INGOT_NAMES_DEFAULT;
    plan->is_for_transformers = translated && request->names == INGOT_NAMES_HF;
    if (request->pre_tokenizer && !plan->is_for_llama)
        ingot_warn(&plan->output.notes, NULL, "--pre-tokenizer has no effect: no tokenizer is being converted");
    if (request->names == INGOT_NAMES_HF && !translated)
        ingot_warn(&plan->output.notes, NULL, "--hf-names has no effect: the tensors do not have llama.cpp's names");
    ingot_plan_derive(plan, translated);
    if (plan->is_for_llama && !request->mmproj && ingot_has_projector(plan->untranslated)) {
        ingot_inform(&plan->output.notes, NULL,
                     "this is the text model alone; for images llama.cpp also needs its projector, which "
                     "'ingot convert --mmproj FILE' writes");
    }
    return INGOT_OK;
}

ingot_status ingot_plan_take_projector(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    if (!request->is_projector) return INGOT_OK;
    ingot_model *projector = NULL;
    if (plan->is_for_llama) {
        const ingot_translation how = {.notes = &plan->output.notes};
        INGOT_TRY(ingot_translate_projector(plan->untranslated, &how, &projector, err));
    }
    ingot_plan_derive(plan, projector);
    if (projector) return INGOT_OK;
    return ingot_in_file(
        plan->model->path,
        ingot_fail(err, INGOT_ERR_NOT_FOUND,
                   "--mmproj needs the Hugging Face folder of a model with a vision tower, and this is not one"),
        err);
}

static ingot_status put_file(void *context, const char *name, ingot_bytes *content, ingot_error *err) {
    ingot_plan *plan = context;
    size_t file;
    INGOT_TRY(ingot_output_add_file(&plan->output, ingot_path_join(plan->folder, name), 0, &file, err));
    return ingot_output_put_bytes(&plan->output, file, 0, content, err);
}

ingot_status ingot_plan_add_config(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    (void)request;
    if (!plan->is_for_transformers) return INGOT_OK;
    if (!plan->folder) {
        ingot_inform(&plan->output.notes, NULL,
                     "transformers also needs a " INGOT_CONFIG_FILE
                     " and a tokenizer; to get them, end the output's name in /");
        return INGOT_OK;
    }
    ingot_bytes text = {0};
    ingot_status status = ingot_translate_config(plan->untranslated, ingot_plan_main_type(plan), &text, err);
    if (status == INGOT_OK) status = put_file(plan, INGOT_CONFIG_FILE, &text, err);
    ingot_bytes_free(&text);
    INGOT_TRY(status);
    const ingot_file_sink sink = {put_file, plan};
    INGOT_TRY(ingot_pooling_to_hf(&plan->untranslated->metadata, &sink, err));
    return ingot_in_file(plan->model->path,
                         ingot_tokenizer_to_hf(&plan->untranslated->metadata, &sink, &plan->output.notes, err), err);
}

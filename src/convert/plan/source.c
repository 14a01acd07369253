/* Whose names the output gets: the input's, llama.cpp's or transformers'. */
#include <stdio.h>
#include <string.h>

#include "base/path.h"
#include "convert/plan/plan.h"
#include "format/gguf/gguf.h"
#include "model/config.h"
#include "model/translate.h"

static ingot_status add_remedy(ingot_status status, const char *remedy, ingot_error *err) {
    if (err &&
        (status == INGOT_ERR_UNSUPPORTED || status == INGOT_ERR_NOT_FOUND || status == INGOT_ERR_SHAPE_MISMATCH)) {
        const size_t length = strlen(err->message);
        snprintf(err->message + length, sizeof err->message - length, " (%s)", remedy);
    }
    return status;
}

static ingot_status translate(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err) {
    switch (options->names) {
    case INGOT_NAMES_KEEP: return INGOT_OK;
    case INGOT_NAMES_HF:
        return add_remedy(ingot_translate_to_hf(plan->model, &plan->translated, err),
                          "without --hf-names, the tensors are written as they are", err);
    case INGOT_NAMES_DEFAULT:
        if (plan->container != &ingot_gguf || options->raw) return INGOT_OK;
        return add_remedy(ingot_translate_to_llama(plan->model,
                                                   &(ingot_translation){options->pre_tokenizer, &plan->output.notes},
                                                   &plan->translated, err),
                          "--keep-names writes the tensors as they are, in a file that llama.cpp will not run", err);
    }
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "%d is not an ingot_names", (int)options->names);
}

ingot_status ingot_plan_choose_source(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err) {
    ingot_notes *notes = &plan->output.notes;
    INGOT_TRY(translate(plan, options, err));
    plan->is_for_llama = plan->translated && options->names == INGOT_NAMES_DEFAULT;
    if (options->pre_tokenizer && !plan->is_for_llama)
        ingot_warn(notes, NULL, "--pre-tokenizer has no effect: no tokenizer is being converted");
    if (!plan->translated) return INGOT_OK;
    plan->output.source = plan->translated;
    ingot_notes_add_all(notes, &plan->translated->notes);
    return INGOT_OK;
}

ingot_status ingot_plan_add_config(ingot_plan *plan, ingot_error *err) {
    if (!plan->translated || plan->is_for_llama) return INGOT_OK;
    ingot_output *output = &plan->output;
    ingot_inform(&output->notes, NULL, "%s",
                 plan->folder ? "the tokenizer is not restored; copy its files from the original model"
                              : "transformers also needs a " INGOT_CONFIG_FILE
                                "; to get one, end the output's name in /");
    if (!plan->folder) return INGOT_OK;
    ingot_bytes text = {0};
    size_t file;
    ingot_status status = ingot_translate_config(plan->model, ingot_plan_main_type(plan), &text, err);
    if (status == INGOT_OK)
        status = ingot_output_add_file(output, ingot_path_join(plan->folder, INGOT_CONFIG_FILE), 0, &file, err);
    if (status == INGOT_OK) status = ingot_output_put_bytes(output, file, 0, &text, err);
    ingot_bytes_free(&text);
    return status;
}

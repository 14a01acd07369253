#include "convert/plan/estimate.h"

#include <stdlib.h>
#include <string.h>

#include "convert/run/meter.h"
#include "model/recipe/aliases.h"
#include "model/recipe/sensitivity.h"
#include "model/translate.h"

/* ---- Importance under the origin's names */

/* For an origin that has transformers' names. Importance lasts for its stage alone, so a weight is written in that of
 * its partner. */
static ingot_status add_aliases(const ingot_plan *plan, ingot_error *err) {
    const ingot_estimate *e = plan->estimate;
    ingot_model *llama = NULL; /* Links need the translation without a tokenizer, which can have other tensors. */
    if (e->view) INGOT_TRY(ingot_model_with_llama_names(e->origin, &llama, err));
    const ingot_model_pair models = {llama ? llama : e->sketched, e->origin, !llama};
    const ingot_entry **partners = calloc(e->origin->count, sizeof *partners);
    const ingot_status status =
        partners ? ingot_importance_add_aliases(plan->importance, models, partners, err) : ingot_fail_memory(err);
    for (size_t i = 0; status == INGOT_OK && i < e->origin->count; i++) {
        if (partners[i]) e->stages[i] = ingot_sketch_stage_of(e->sketch, partners[i]);
    }
    free(partners);
    ingot_model_close(llama);
    return status;
}

static ingot_status list_importance(ingot_plan *plan, ingot_error *err) {
    ingot_estimate *e = plan->estimate;
    plan->importance = calloc(1, sizeof *plan->importance);
    e->stages = calloc(e->origin->count, sizeof *e->stages);
    if (!plan->importance || !e->stages) return ingot_fail_memory(err);
    plan->importance->chunks = INGOT_SKETCH_ROWS / INGOT_SKETCH_RUN;
    if (!(plan->importance->dataset = strdup(INGOT_SKETCH_DATASET))) return ingot_fail_memory(err);
    INGOT_TRY(ingot_model_create(&plan->importance->file, err));
    INGOT_TRY(ingot_model_create(&plan->importance->means, err));
    for (size_t i = 0; i < e->sketched->count; i++) {
        const char *name = e->sketched->entries[i].info.name;
        ingot_tensor *means;
        INGOT_TRY(ingot_sketch_importance(e->sketch, &e->sketched->entries[i], &means, err));
        if (means) INGOT_TRY(ingot_model_adopt(plan->importance->means, name, strlen(name), means, NULL, err));
    }
    for (size_t i = 0; i < e->origin->count; i++)
        e->stages[i] = ingot_sketch_stage_of(e->sketch, &e->origin->entries[i]);
    return e->origin == e->sketched ? INGOT_OK : add_aliases(plan, err);
}

/* ---- The pass */

/* The tokenizer says which token starts a text, but a sketch can do without. */
static ingot_status view_for_llama(const ingot_model *model, ingot_model **out, ingot_error *err) {
    ingot_notes unheard = {0};
    const ingot_status status = ingot_translate_to_llama(model, &(ingot_translation){"default", &unheard}, out, err);
    ingot_notes_free(&unheard);
    return status == INGOT_OK || status == INGOT_ERR_NO_MEMORY ? status
                                                               : ingot_translate_to_llama(model, NULL, out, err);
}

static ingot_status make_sketch(const ingot_request *request, ingot_plan *plan, ingot_estimate *e, ingot_error *err) {
    if (!plan->is_for_llama && !plan->is_for_transformers) INGOT_TRY(view_for_llama(e->origin, &e->view, err));
    if (e->view &&
        request->is_calibrate) { /* Its file has llama.cpp's names, and nothing else that the notes are about. */
        ingot_notes_free(&e->view->notes);
        ingot_plan_derive(plan, e->view);
        e->origin = e->view;
        e->view = NULL;
    }
    e->sketched = e->view ? e->view : plan->is_for_transformers ? plan->untranslated : e->origin;
    return ingot_sketch_create(e->sketched, &e->sketch, err);
}

ingot_status ingot_plan_sketch(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    if (!request->auto_imatrix && !ingot_has_budget(request)) return INGOT_OK;
    ingot_estimate *e = plan->estimate = calloc(1, sizeof *e);
    if (!e) return ingot_fail_memory(err);
    e->origin = plan->output.origin;
    ingot_error cause;
    const ingot_status status = make_sketch(request, plan, e, &cause);
    const bool is_misfit = ingot_is_misfit(status);
    if (status != INGOT_OK && (!is_misfit || request->is_calibrate)) {
        if (err) *err = cause;
        return is_misfit
                   ? ingot_in_file(plan->model->path, ingot_in(NULL, "cannot estimate importance", status, err), err)
                   : status;
    }
    if (plan->importance) return INGOT_OK;
    if (!e->sketch) {
        ingot_notes_add(&plan->output.notes, request->auto_imatrix ? INGOT_NOTE_WARNING : INGOT_NOTE_INFO, NULL,
                        "importance is not estimated for this model: %s", cause.message);
        return INGOT_OK;
    }
    if (ingot_sketch_rough_layers(e->sketch) > 0) {
        ingot_inform(&plan->output.notes, NULL,
                     "%zu layer(s) mix tokens in a way that the estimate of importance cannot follow, so it uses a "
                     "stand-in; a matrix that is measured on text may do better",
                     ingot_sketch_rough_layers(e->sketch));
    }
    return list_importance(plan, err);
}

/* ---- Sensitivities */

static ingot_status show_progress(void *meter, ingot_error *err) { return ingot_meter_update(meter, err); }

static ingot_status probe(const ingot_plan *plan, ingot_error *err) {
    ingot_estimate *e = plan->estimate;
    ingot_meter meter = {.options = plan->run};
    for (size_t i = 0; i < e->origin->count; i++) meter.total += e->origin->entries[i].info.bytes;
    const size_t stages = ingot_sketch_stage_count(e->sketch);
    ingot_sketch_start(e->sketch, (ingot_sketch_pass){plan->run.threads, show_progress, &meter, .probes = true});
    ingot_status status = INGOT_OK;
    for (size_t stage = 0; stage < stages && status == INGOT_OK; stage++) {
        meter.done = meter.total / stages * stage;
        status = ingot_sketch_advance(e->sketch, err);
    }
    ingot_sketch_end(e->sketch);
    if (status == INGOT_ERR_CANCELLED) return ingot_in_file(plan->output.path, status, err);
    if (status == INGOT_OK && ingot_sketch_correct(e->sketch, e->sensitivities)) e->basis = "probes with random tokens";
    return status;
}

ingot_status ingot_estimate_sensitivities(const ingot_plan *plan, ingot_error *err) {
    ingot_estimate *e = plan->estimate;
    if (e->sensitivities) return INGOT_OK;
    e->sensitivities = calloc(e->origin->count + 1, sizeof *e->sensitivities);
    if (!e->sensitivities) return ingot_fail_memory(err);
    e->basis = "a rule of thumb";
    ingot_guess_sensitivities(e->origin, e->sensitivities);
    size_t measured = 0;
    if (plan->importance)
        INGOT_TRY(ingot_read_sensitivities(e->origin, plan->importance->file, e->sensitivities, &measured, err));
    if (measured > 0) e->basis = "the calibration's probes";
    const bool can_probe = e->sketch && e->sketched == e->origin && ingot_sketch_can_probe(e->sketch);
    return measured == 0 && can_probe ? probe(plan, err) : INGOT_OK;
}

void ingot_estimate_free(ingot_estimate *e) {
    if (!e) return;
    ingot_sketch_free(e->sketch);
    ingot_model_close(e->view);
    free(e->stages);
    free(e->sensitivities);
    free(e);
}

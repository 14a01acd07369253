#include "convert/plan/estimate.h"

#include <stdlib.h>
#include <string.h>

#include "convert/run/meter.h"
#include "model/recipe/sensitivity.h"
#include "model/recipe/weights.h"
#include "model/translate.h"
#include "tensor/tensor.h"

/* ---- Importance under the origin's names. Where those are transformers', one model is made of views of the other,
 * and following the views pairs their tensors. */

typedef struct {
    ingot_estimate *estimate;
    ingot_model *means;
    const ingot_entry **lower; /* The tensors of the model that is viewed, by address. */
    size_t lower_count;
    bool is_origin_lower;
} pairing;

/* Gives `own` the importance of `weight`: that of its matrix `index`, if it stacks several and `own` is one. */
static ingot_status adopt(const pairing *p, const ingot_entry *own, const ingot_entry *weight, size_t index,
                          ingot_error *err) {
    const uint64_t columns = ingot_info_columns(&own->info), matrices = ingot_matrix_count(&own->info);
    const uint64_t stacked = ingot_matrix_count(&weight->info);
    const char *name = own->info.name;
    if (columns != ingot_info_columns(&weight->info) || ingot_model_entry(p->means, name) ||
        (matrices != stacked && (matrices != 1 || index >= stacked)))
        return INGOT_OK;
    ingot_tensor *importance, *part;
    INGOT_TRY(ingot_sketch_importance(p->estimate->sketch, weight, &importance, err));
    if (!importance) return INGOT_OK;
    if (matrices != stacked) {
        const ingot_status status = ingot_tensor_slice(importance, 0, index * columns, columns, 1, &part, err);
        ingot_tensor_release(importance);
        INGOT_TRY(status);
        importance = part;
    }
    return ingot_model_adopt(p->means, name, strlen(name), importance, NULL, err);
}

/* Importance lasts for its stage alone, so a tensor that has it stays in that stage. */
static ingot_status pair(const pairing *p, const ingot_entry *own, const ingot_entry *weight, bool shares_columns,
                         size_t index, ingot_error *err) {
    const ingot_estimate *e = p->estimate;
    if (ingot_model_entry(p->means, own->info.name)) return INGOT_OK;
    e->stages[own - e->origin->entries] = ingot_sketch_stage_of(e->sketch, weight);
    return shares_columns ? adopt(p, own, weight, index, err) : INGOT_OK;
}

static int by_tensor(const void *a, const void *b) {
    const uintptr_t x = (uintptr_t)(*(const ingot_entry *const *)a)->tensor;
    const uintptr_t y = (uintptr_t)(*(const ingot_entry *const *)b)->tensor;
    return (x > y) - (x < y);
}

/* `index` is the matrix of `upper` that `tensor` is part of, or SIZE_MAX if that is not known. */
static ingot_status follow(const pairing *p, const ingot_entry *upper, ingot_tensor *tensor, bool shares_columns,
                           size_t index, ingot_error *err) {
    const ingot_entry *key = &(ingot_entry){.tensor = tensor};
    const ingot_entry **found = bsearch(&key, p->lower, p->lower_count, sizeof *p->lower, by_tensor);
    if (found && p->is_origin_lower) return pair(p, *found, upper, shares_columns, index, err);
    if (found) return pair(p, upper, *found, shares_columns, SIZE_MAX, err);
    const size_t sources = ingot_tensor_row_sources(tensor);
    const bool is_stack = sources > 1 && sources == ingot_matrix_count(&upper->info);
    for (size_t i = 0; i < tensor->input_count; i++) {
        if (tensor->inputs[i])
            INGOT_TRY(follow(p, upper, tensor->inputs[i], shares_columns && i < sources, is_stack ? i : index, err));
    }
    return INGOT_OK;
}

static ingot_status pair_models(pairing *p, const ingot_model *upper, const ingot_model *lower, ingot_error *err) {
    for (const ingot_entry *entry = lower->entries; entry < lower->entries + lower->count; entry++) {
        if (entry->tensor) p->lower[p->lower_count++] = entry; /* One that was never made has no view. */
    }
    qsort(p->lower, p->lower_count, sizeof *p->lower, by_tensor);
    for (const ingot_entry *entry = upper->entries; entry < upper->entries + upper->count; entry++) {
        if (entry->tensor) INGOT_TRY(follow(p, entry, entry->tensor, true, SIZE_MAX, err));
    }
    return INGOT_OK;
}

static ingot_status list_importance(ingot_plan *plan, ingot_error *err) {
    ingot_estimate *e = plan->estimate;
    const ingot_model *origin = e->origin;
    plan->importance = calloc(1, sizeof *plan->importance);
    e->stages = calloc(origin->count, sizeof *e->stages);
    if (!plan->importance || !e->stages) return ingot_fail_memory(err);
    plan->importance->chunks = INGOT_SKETCH_ROWS / INGOT_SKETCH_RUN;
    if (!(plan->importance->dataset = strdup(INGOT_SKETCH_DATASET))) return ingot_fail_memory(err);
    INGOT_TRY(ingot_model_create(&plan->importance->file, err));
    INGOT_TRY(ingot_model_create(&plan->importance->means, err));
    pairing p = {e, plan->importance->means, .is_origin_lower = e->view != NULL};
    if (origin == e->sketched) {
        for (const ingot_entry *entry = origin->entries; entry < origin->entries + origin->count; entry++)
            INGOT_TRY(pair(&p, entry, entry, true, 0, err));
        return INGOT_OK;
    }
    const ingot_model *upper = e->view ? e->view : origin, *lower = e->view ? origin : e->sketched;
    p.lower = calloc(lower->count, sizeof *p.lower);
    const ingot_status status = p.lower ? pair_models(&p, upper, lower, err) : ingot_fail_memory(err);
    free(p.lower);
    return status;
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
    if (!request->auto_imatrix && !request->size && !request->bits) return INGOT_OK;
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

bool ingot_plan_needs_sketch(const ingot_plan *plan) {
    const ingot_model *means = plan->estimate && plan->estimate->stages ? plan->importance->means : NULL;
    for (size_t i = 0; means && i < means->count; i++) {
        if (atomic_load(&means->entries[i].tensor->references) > 1) return true;
    }
    return false;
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

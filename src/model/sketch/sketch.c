/* A sketch's life: the survey of its model, and its passes. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/float_mode.h"
#include "model/recipe/weights.h"
#include "model/sketch/state.h"
#include "tensor/tensor.h"

static ingot_status walk(ingot_sketch *s, size_t stage, size_t copies, ingot_error *err) {
    s->stage = stage;
    s->copies = copies;
    s->status = INGOT_OK;
    const ingot_float_mode mode = ingot_float_mode_enter();
    ingot_walk_stage(s);
    ingot_float_mode_leave(mode);
    if (s->status != INGOT_OK && err) *err = s->error;
    return s->status;
}

/* ---- The survey */

/* Most vocabularies list common tokens first, so the choice leans that way. */
static void choose_tokens(ingot_sketch *s) {
    const uint64_t vocabulary = s->embedding->info.shape[0];
    uint64_t state = 1, start;
    for (size_t t = 0; t < ROWS; t++) {
        state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        const uint64_t fraction = state >> 48;
        uint64_t token = vocabulary;
        for (int k = 0; k < 3; k++) token = token * fraction >> 16;
        s->tokens[t] = token;
    }

    const ingot_metadata *keys = &s->model->metadata;
    if (!ingot_metadata_flag_or(keys, "tokenizer.ggml.add_bos_token", true)) return;
    if (!ingot_metadata_get_count(keys, "tokenizer.ggml.bos_token_id", &start) || start >= vocabulary) return;
    for (size_t t = 0; t < ROWS; t += RUN) s->tokens[t] = start;
}

static ingot_status survey(ingot_sketch *s, ingot_error *err) {
    const ingot_codec_set *codecs;
    INGOT_TRY(ingot_codecs_active(&codecs, err));
    s->kernel = codecs->multiplier;
    s->embedding = ingot_model_entry(s->model, "token_embd.weight");
    if (s->embedding && s->embedding->info.rank == 2 && ingot_info_elements(&s->embedding->info) > 0)
        ingot_read_traits(s);
    if (s->traits.layers == 0)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "it is not a language model that llama.cpp would know");
    s->head = ingot_model_entry(s->model, "output.weight");
    if (!s->head && s->traits.is_causal) s->head = s->embedding;
    choose_tokens(s);
    s->sketched = calloc(s->model->count, sizeof *s->sketched);
    if (!s->sketched) return ingot_fail_memory(err);
    for (size_t stage = 0; stage <= s->traits.layers; stage++) INGOT_TRY(walk(s, stage, 0, err));
    if (ingot_copies_at(s, s->traits.layers - 1) > 1) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "its layers are of a kind that ingot cannot follow");
}

ingot_status ingot_sketch_create(const ingot_model *model, ingot_sketch **out, ingot_error *err) {
    ingot_sketch *s = *out = calloc(1, sizeof *s);
    if (!s) return ingot_fail_memory(err);
    s->model = model;
    const ingot_status status = survey(s, err);
    if (status == INGOT_OK) return INGOT_OK;
    ingot_sketch_free(s);
    *out = NULL;
    return status;
}

void ingot_sketch_free(ingot_sketch *s) {
    if (!s) return;
    ingot_config_close(&s->config);
    free(s->sketched);
    free(s);
}

size_t ingot_sketch_stage_count(const ingot_sketch *s) { return s->traits.layers + 1; }
size_t ingot_sketch_rough_layers(const ingot_sketch *s) { return s->rough_layers; }
const uint64_t *ingot_sketch_tokens(const ingot_sketch *s) { return s->tokens; }

bool ingot_sketch_can_probe(const ingot_sketch *s) {
    return s->rough_layers == 0 && s->traits.is_causal && s->head->info.rank == 2 && s->head->info.shape[0] > 1 &&
           s->head->info.shape[0] <= MOST_FEATURES;
}

size_t ingot_sketch_stage_of(const ingot_sketch *s, const ingot_entry *entry) {
    uint64_t layer;
    return ingot_layer_of(entry->info.name, &layer) ? ingot_min(layer, s->traits.layers) : s->traits.layers;
}

/* ---- Importance, as a kind of tensor. Its state points to the sketch's record of the weight. */

static ingot_status compute_importance(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                       uint8_t *values, ingot_error *err) {
    (void)reader;
    const float *importance = (*(const ingot_sketched *const *)tensor->state)->importance;
    if (!importance) return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "its estimated importance is read out of turn");
    memcpy(values, importance + region->start[0], region->extent[0] * sizeof *importance);
    return INGOT_OK;
}

static const ingot_tensor_kind importance_kind = {.compute = compute_importance};

ingot_status ingot_sketch_importance(const ingot_sketch *s, const ingot_entry *weight, ingot_tensor **out,
                                     ingot_error *err) {
    const ingot_sketched *own = &s->sketched[weight - s->model->entries];
    *out = NULL;
    if (!own->is_estimated) return INGOT_OK;
    const uint64_t count = ingot_matrix_count(&weight->info) * ingot_info_columns(&weight->info);
    const ingot_tensor_recipe recipe = {&importance_kind, INGOT_DTYPE_F32, &count, 1, .state_size = sizeof(void *)};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    *(const ingot_sketched **)(*out)->state = own;
    return INGOT_OK;
}

/* ---- Passes */

/* Moves `*count` up to `end`, telling remote sources of each stage on the way. */
static void announce(ingot_sketch *s, size_t *count, size_t end, ingot_read_notice notice) {
    s->purpose = ANNOUNCING;
    s->notice = notice;
    for (; *count < ingot_min(end, ingot_sketch_stage_count(s)); ++*count) walk(s, *count, 0, NULL);
}

static void forget_importance(ingot_sketch *s) {
    for (ingot_sketched *own = s->sketched; own < s->sketched + s->model->count; own++) {
        free(own->importance);
        own->importance = NULL;
    }
}

void ingot_sketch_start(ingot_sketch *s, ingot_sketch_pass pass) {
    s->pass = pass;
    s->pass.threads = ingot_thread_count(pass.threads, UINT64_MAX);
    s->done = s->announced = s->released = 0;
}

ingot_status ingot_sketch_advance(ingot_sketch *s, ingot_error *err) {
    if (!s->workers && !(s->workers = calloc(s->pass.threads, sizeof *s->workers))) return ingot_fail_memory(err);
    const size_t stage = s->done++;
    forget_importance(s);
    announce(s, &s->announced, stage + 2, INGOT_WILL_READ);
    announce(s, &s->released, stage, INGOT_HAS_READ);
    s->purpose = COMPUTING;
    return walk(s, stage, s->pass.probes ? ingot_copies_at(s, stage) : 1, err);
}

void ingot_sketch_end(ingot_sketch *s) {
    forget_importance(s);
    announce(s, &s->released, s->announced, INGOT_HAS_READ);
    for (size_t i = 0; s->workers && i < s->pass.threads; i++) {
        ingot_reader_free(&s->workers[i].reader);
        ingot_scratch_free(&s->workers[i].weights);
        ingot_scratch_free(&s->workers[i].encoded);
        ingot_scratch_free(&s->workers[i].packed);
    }
    free(s->workers);
    s->workers = NULL;
    for (size_t i = 0; i < INGOT_COUNT_OF(s->slots); i++) ingot_scratch_free(&s->slots[i]);
    for (size_t i = 0; i < INGOT_COUNT_OF(s->vectors); i++) ingot_scratch_free(&s->vectors[i]);
}

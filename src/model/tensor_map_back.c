/* From llama.cpp's tensors back to transformers'. Running a rule's ops on zeros shows the shapes that it expects. */
#include <stdlib.h>
#include <string.h>

#include <ingot/join.h>

#include "base/checked.h"
#include "base/text.h"
#include "model/ops.h"
#include "model/places.h"
#include "model/recipe/weights.h"
#include "model/rope.h"
#include "model/tensor_map.h"
#include "tensor/computed.h"
#include "tensor/kinds.h"

enum { MOST_PARTS = 8 };

typedef struct {
    ingot_config *config;
    ingot_model *to;
    bool *is_taken; /* For each tensor of the input. */
} mapping;

static const ingot_entry *find(const mapping *m, const ingot_place *place, const ingot_tensor_rule *rule) {
    return ingot_model_entry(m->config->model, ingot_place_gguf_name(m->config, place, rule).text);
}

/* Takes llama.cpp's tensor for a rule or a part, whose ops make it from something shaped like `original`. */
static ingot_status take(const mapping *m, const ingot_place *place, const ingot_tensor_rule *rule,
                         ingot_tensor *original, ingot_tensor **out, ingot_error *err) {
    const ingot_entry *entry = find(m, place, rule);
    if (!entry) {
        const ingot_status status =
            ingot_fail(err, INGOT_ERR_NOT_FOUND, "it is missing, though the metadata calls for it");
        return ingot_in_file(m->config->model->path,
                             ingot_in_tensor(ingot_place_gguf_name(m->config, place, rule).text, status, err), err);
    }
    m->is_taken[entry - m->config->model->entries] = true;
    ingot_tensor *expected = ingot_tensor_retain(original), *stored;
    INGOT_TRY(ingot_apply_ops(&m->config->scope, place->layer, rule->ops, &expected, err));
    size_t dropped = 0; /* llama-quantize leaves out leading axes of 1. */
    while (expected->rank - dropped > ingot_max(entry->info.rank, 1) && expected->shape[dropped] == 1) dropped++;
    ingot_status status =
        ingot_take_weight(m->config, entry, expected->shape + dropped, expected->rank - dropped, &stored, err);
    if (status == INGOT_OK && dropped == 0) *out = ingot_tensor_retain(stored);
    if (status == INGOT_OK && dropped > 0)
        status = ingot_tensor_reshape(stored, expected->shape, expected->rank, out, err);
    ingot_tensor_release(expected);
    INGOT_TRY(status);
    return ingot_undo_ops(&m->config->scope, place->layer, rule->ops, original, out, err);
}

static ingot_status take_parts(const mapping *m, const ingot_place *place, ingot_tensor *original, ingot_tensor **out,
                               ingot_error *err) {
    const ingot_tensor_rule *rule = place->rule;
    ingot_tensor *whole = ingot_tensor_retain(original), *parts[MOST_PARTS] = {0};
    ingot_status status = ingot_apply_ops(&m->config->scope, place->layer, rule->ops, &whole, err);
    uint64_t first = 0;
    size_t count = 0;
    for (; status == INGOT_OK && count < MOST_PARTS && rule->parts[count].shape; count++) {
        ingot_tensor *share;
        status = ingot_place_cut(m->config, place, &rule->parts[count], whole, &first, &share, err);
        if (status == INGOT_OK) status = take(m, place, &rule->parts[count], share, &parts[count], err);
        ingot_tensor_release(share);
    }
    if (status == INGOT_OK) status = ingot_tensor_concatenate(parts, count, rule->axis, out, err);
    for (size_t i = 0; i < count; i++) ingot_tensor_release(parts[i]);
    ingot_tensor_release(whole);
    INGOT_TRY(status);
    return ingot_undo_ops(&m->config->scope, place->layer, rule->ops, original, out, err);
}

static ingot_status add(const mapping *m, const ingot_place *place, ingot_tensor *tensor, const char *file,
                        ingot_error *err) {
    for (uint64_t i = 0; i < (place->is_stack ? place->shape[0] : 1); i++) {
        ingot_tensor *item = ingot_tensor_retain(tensor), *made;
        if (place->is_stack) {
            INGOT_TRY(ingot_tensor_replace(&item, &made, ingot_tensor_slice(item, 0, i, 1, 1, &made, err)));
            INGOT_TRY(ingot_tensor_replace(&item, &made,
                                           ingot_tensor_reshape(item, place->shape + 1, place->rank - 1, &made, err)));
        }
        const ingot_name name = ingot_place_hf_name(m->config, place, i);
        INGOT_TRY(ingot_model_adopt(m->to, name.text, strlen(name.text), item, file, err));
    }
    return INGOT_OK;
}

static ingot_status map_place(void *context, const ingot_place *place, ingot_error *err) {
    const mapping *m = context;
    const ingot_tensor_rule *rule = place->rule;
    const ingot_entry *entry = find(m, place, rule->parts ? rule->parts : rule);
    if (entry && place->presence == INGOT_UNUSED) m->is_taken[entry - m->config->model->entries] = true;
    const bool may_lack = place->presence != INGOT_REQUIRED || ((rule->flags & INGOT_HEAD) && !place->is_bias);
    if (place->presence == INGOT_UNUSED || (!entry && may_lack)) return INGOT_OK;

    ingot_tensor *zeros, *tensor = NULL;
    INGOT_TRY(ingot_zeros_of(INGOT_DTYPE_F32, place->shape, place->rank, &zeros, err));
    ingot_status status = INGOT_OK;
    if (!entry && place->is_bias) { /* transformers has one setting for several biases, and llama.cpp none. */
        ingot_warn(&m->to->notes, ingot_place_gguf_name(m->config, place, rule->parts ? rule->parts : rule).text,
                   "it is missing, so transformers gets a bias of zeros");
        tensor = ingot_tensor_retain(zeros);
    } else {
        status = rule->parts ? take_parts(m, place, zeros, &tensor, err) : take(m, place, rule, zeros, &tensor, err);
    }
    if (status == INGOT_OK) status = add(m, place, tensor, entry ? entry->file : NULL, err);
    ingot_tensor_release(tensor);
    ingot_tensor_release(zeros);
    return status;
}

static ingot_status check_leftovers(const mapping *m, ingot_error *err) {
    const ingot_model *from = m->config->model;
    const bool has_drafts = ingot_config_rule(m->config, "draft_layers");
    size_t drafts = 0;
    for (size_t i = 0; i < from->count; i++) {
        const char *name = from->entries[i].info.name;
        uint64_t layer;
        if (m->is_taken[i] || ingot_is_rope_tensor(m->config->family, name)) continue;
        if (has_drafts && ingot_layer_of(name, &layer) && (double)layer >= ingot_config_value(m->config, "layers")) {
            drafts++;
            continue;
        }
        return ingot_in_entry(&from->entries[i],
                              ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                         "it has no place in the %s that the metadata describes; if the model does not "
                                         "need it, write a copy without it first, with --exclude",
                                         m->config->family->classes[0]),
                              err);
    }
    if (drafts > 0) ingot_inform(&m->to->notes, NULL, "left out %zu tensor(s) that predict further tokens", drafts);
    return INGOT_OK;
}

ingot_status ingot_map_tensors_back(ingot_config *config, ingot_model *to, ingot_error *err) {
    mapping m = {config, to, calloc(config->model->count + 1, sizeof(bool))};
    if (!m.is_taken) return ingot_fail_memory(err);
    ingot_status status = ingot_visit_places(config, map_place, &m, err);
    if (status == INGOT_OK) status = check_leftovers(&m, err);
    free(m.is_taken);
    return status;
}

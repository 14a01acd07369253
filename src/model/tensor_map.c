/* From transformers' tensors to llama.cpp's. */
#include "model/tensor_map.h"

#include <stdlib.h>
#include <string.h>

#include <ingot/join.h>

#include "base/checked.h"
#include "base/text.h"
#include "model/leftovers.h"
#include "model/ops.h"
#include "model/places.h"
#include "tensor/computed.h"

typedef struct {
    ingot_config *config;
    ingot_model *to;
    bool *is_taken;               /* For each tensor of the input. */
    const ingot_entry *embedding; /* Once it has been met. */
} mapping;

/* A place's tensor as transformers has it, and where that came from. */
typedef struct {
    ingot_tensor *tensor;
    const char *file, *scheme;
    uint64_t bytes; /* As stored. */
} origin;

static const ingot_entry *find(const mapping *m, const ingot_place *place, uint64_t index) {
    return ingot_bare_names_find(m->config->names, ingot_place_spellings(place, index).text);
}

static bool *taken_mark(const mapping *m, const ingot_entry *entry) {
    return &m->is_taken[entry - m->config->model->entries];
}

/* The place's tensor, if it is there under a prefix that is not one of the usual ones. */
static const ingot_entry *find_under_any_prefix(const mapping *m, const ingot_place *place) {
    const ingot_name bare = ingot_first_spelling(place->hf.text);
    for (size_t i = 0; i < m->config->model->count; i++) {
        if (ingot_ends_with(m->config->names->bare[i], bare.text)) return &m->config->model->entries[i];
    }
    return NULL;
}

static ingot_status fail_missing(const mapping *m, const ingot_place *place, uint64_t index, ingot_error *err) {
    const ingot_model *from = m->config->model;
    const ingot_entry *prefixed = place->rule->flags & INGOT_EMBEDDING ? find_under_any_prefix(m, place) : NULL;
    ingot_status status;
    if ((place->rule->flags & INGOT_HEAD) && !place->is_bias) {
        status = ingot_fail(err, INGOT_ERR_NOT_FOUND,
                            "it is missing; if the model shares its embedding, set tie_word_embeddings to true in %s",
                            INGOT_CONFIG_FILE);
    } else if (prefixed) {
        status = ingot_fail(err, INGOT_ERR_NOT_FOUND,
                            "it is missing, and '%.200s' has a prefix that is not known; write a copy without the "
                            "prefix first, with --rename",
                            prefixed->info.name);
    } else {
        status = ingot_fail(err, INGOT_ERR_NOT_FOUND, "it is missing, though %s calls for it", INGOT_CONFIG_FILE);
    }
    return ingot_in_file(from->path, ingot_in_tensor(ingot_place_hf_name(m->config, place, index).text, status, err),
                         err);
}

static ingot_status take(const mapping *m, const ingot_place *place, const ingot_entry *entry, origin *from,
                         ingot_tensor **out, ingot_error *err) {
    *taken_mark(m, entry) = true;
    if (!from->file) from->file = entry->file;
    if (!from->scheme) from->scheme = entry->info.scheme;
    from->bytes += entry->info.bytes;
    return ingot_take_weight(m->config, entry, place->shape + place->is_stack, place->rank - place->is_stack, out, err);
}

static ingot_status take_stack(const mapping *m, const ingot_place *place, origin *from, ingot_error *err) {
    const uint64_t count = ingot_min(place->shape[0], m->config->model->count + 1); /* Past that, one is missing. */
    ingot_tensor **parts = calloc(count + 1, sizeof *parts);
    if (!parts) return ingot_fail_memory(err);
    ingot_status status = INGOT_OK;
    for (uint64_t i = 0; status == INGOT_OK && i < count; i++) {
        const ingot_entry *entry = find(m, place, i);
        status = entry ? take(m, place, entry, from, &parts[i], err) : fail_missing(m, place, i, err);
    }
    if (status == INGOT_OK) status = ingot_tensor_stack(parts, count, 0, &from->tensor, err);
    free(parts);
    return status;
}

static const ingot_entry *with_real_values(const mapping *m, const ingot_entry *entry) {
    const ingot_model *model = m->config->model;
    return entry && model->stands_for ? &model->stands_for->entries[entry - model->entries] : entry;
}

/* `*entry` is the stored head, or NULL. It becomes what to write as the head, or NULL for nothing. */
static ingot_status choose_head(const mapping *m, const ingot_place *place, const ingot_entry **entry,
                                ingot_error *err) {
    const ingot_head_use use = m->config->family->head;
    if (!*entry && !ingot_config_holds(m->config, "tied || tied_above")) return fail_missing(m, place, 0, err);
    if (!*entry || *entry == m->embedding) {
        *entry = use == INGOT_HEAD_REQUIRED ? m->embedding : NULL;
        return INGOT_OK;
    }
    /* A PyTorch file holds a tied weight under both of its names. */
    const char *format = ingot_model_format(m->config->model);
    const bool is_alias =
        format && strcmp(format, "pytorch") == 0 && ingot_config_holds(m->config, "tied || tied_above");
    if (use == INGOT_HEAD_REQUIRED || (use == INGOT_HEAD_OPTIONAL && !is_alias)) return INGOT_OK;
    bool is_same;
    INGOT_TRY(ingot_have_same_values(with_real_values(m, *entry), with_real_values(m, m->embedding), &is_same, err));
    *taken_mark(m, *entry) = true;
    if (is_same) *entry = NULL;
    if (is_same || use != INGOT_HEAD_IGNORED) return INGOT_OK;
    return ingot_in_entry(*entry,
                          ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                     "it differs from the embedding, and llama.cpp runs %s only with the two tied",
                                     m->config->family->name),
                          err);
}

/* Leaves the origin without a tensor if nothing is to be written. */
static ingot_status find_origin(mapping *m, const ingot_place *place, origin *from, ingot_error *err) {
    const ingot_entry *entry = find(m, place, 0);
    const unsigned flags = place->is_bias ? 0 : place->rule->flags;
    if (entry && place->presence == INGOT_UNUSED) *taken_mark(m, entry) = true;
    if (place->presence == INGOT_UNUSED || (!entry && place->presence == INGOT_OPTIONAL)) return INGOT_OK;
    if (!entry && place->presence == INGOT_ZEROED)
        return ingot_zeros_of(INGOT_DTYPE_F16, place->shape, place->rank, &from->tensor, err);
    if (place->is_stack) return take_stack(m, place, from, err);
    if (flags & INGOT_EMBEDDING) {
        if (!entry && place->rule->twin && ingot_config_holds(m->config, "tied || tied_above"))
            entry = ingot_bare_names_find(m->config->names, place->rule->twin);
        m->embedding = entry;
    }
    if (flags & INGOT_HEAD) INGOT_TRY(choose_head(m, place, &entry, err));
    if (!entry) return flags & INGOT_HEAD ? INGOT_OK : fail_missing(m, place, 0, err);
    ingot_tensor *tensor;
    INGOT_TRY(take(m, place, entry, from, &tensor, err));
    from->tensor = ingot_tensor_retain(tensor);
    return INGOT_OK;
}

/* Takes over `tensor`, which is some or all of the origin's. */
static ingot_status add(const mapping *m, const ingot_place *place, const ingot_tensor_rule *rule, const origin *from,
                        ingot_tensor *tensor, ingot_error *err) {
    const ingot_name name = ingot_place_gguf_name(m->config, place, rule);
    INGOT_TRY(ingot_model_adopt(m->to, name.text, strlen(name.text), tensor, from->file, err));
    if (!from->scheme) return INGOT_OK;
    ingot_tensor_info *info = &m->to->entries[m->to->count - 1].info;
    const uint64_t elements = ingot_max(ingot_tensor_elements(from->tensor), 1);
    info->scheme = from->scheme;
    info->bytes = (uint64_t)((double)from->bytes * ((double)ingot_tensor_elements(tensor) / (double)elements));
    return INGOT_OK;
}

static ingot_status add_parts(const mapping *m, const ingot_place *place, const origin *from, ingot_tensor *whole,
                              ingot_error *err) {
    uint64_t first = 0;
    for (const ingot_tensor_rule *part = place->rule->parts; part->shape; part++) {
        ingot_tensor *tensor;
        INGOT_TRY(ingot_place_cut(m->config, place, part, whole, &first, &tensor, err));
        INGOT_TRY(ingot_apply_ops(&m->config->scope, place->layer, part->ops, &tensor, err));
        INGOT_TRY(add(m, place, part, from, tensor, err));
    }
    return INGOT_OK;
}

static ingot_status add_place(const mapping *m, const ingot_place *place, const origin *from, ingot_error *err) {
    ingot_tensor *tensor = ingot_tensor_retain(from->tensor);
    INGOT_TRY(ingot_apply_ops(&m->config->scope, place->layer, place->rule->ops, &tensor, err));
    if (!place->rule->parts) return add(m, place, place->rule, from, tensor, err);
    const ingot_status status = add_parts(m, place, from, tensor, err);
    ingot_tensor_release(tensor);
    return status;
}

static ingot_status map_place(void *context, const ingot_place *place, ingot_error *err) {
    mapping *m = context;
    origin from = {0};
    INGOT_TRY(find_origin(m, place, &from, err));
    if (!from.tensor) return INGOT_OK;
    const ingot_status status = add_place(m, place, &from, err);
    ingot_tensor_release(from.tensor);
    if (status == INGOT_OK) return status;
    return ingot_in_file(from.file, ingot_in_tensor(ingot_place_hf_name(m->config, place, 0).text, status, err), err);
}

ingot_status ingot_map_tensors(ingot_config *config, ingot_model *to, ingot_error *err) {
    INGOT_TRY(ingot_check_no_adapter(config->names, err));
    mapping m = {config, to, calloc(config->model->count + 1, sizeof(bool)), NULL};
    if (!m.is_taken) return ingot_fail_memory(err);
    ingot_status status = ingot_visit_places(config, map_place, &m, err);
    if (status == INGOT_OK) status = ingot_check_leftovers(config, m.is_taken, &to->notes, err);
    free(m.is_taken);
    return status;
}

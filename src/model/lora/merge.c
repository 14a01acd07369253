/* Applying adapters' changes to a base's tensors, as PEFT's merge_and_unload does. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "format/derived.h"
#include "model/lora/carry.h"
#include "model/lora/folder.h"
#include "model/lora/lora.h"
#include "tensor/computed.h"
#include "tensor/kinds.h"
#include "tensor/low_rank.h"

/* ---- A merged tensor remembers its type in the base */

static ingot_status read_marked(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                const ingot_target *target, ingot_error *err) {
    return ingot_read_region(reader, tensor->inputs[0], region, target, err);
}

static const ingot_tensor_kind marked_kind = {.read = read_marked};

static ingot_status mark(ingot_tensor *merged, ingot_dtype in_base, ingot_tensor **out, ingot_error *err) {
    const ingot_tensor_recipe recipe = {&marked_kind,    merged->dtype, merged->shape, merged->rank, &merged, 1,
                                        sizeof(uint64_t)};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    *(ingot_dtype *)(*out)->state =
        ingot_dtype_is_float(in_base) && ingot_dtype_bit_width(in_base) > 8 ? in_base : merged->dtype;
    return INGOT_OK;
}

static const ingot_tensor *find_marked(const ingot_tensor *tensor) {
    if (!tensor || tensor->kind == &marked_kind) return tensor;
    const ingot_tensor *found = NULL;
    for (size_t i = 0; !tensor->kind->compute && !found && i < tensor->input_count; i++)
        found = find_marked(tensor->inputs[i]);
    return found;
}

ingot_dtype ingot_lora_base_dtype(const ingot_tensor *tensor) {
    const ingot_tensor *marked = find_marked(tensor);
    return marked ? *(const ingot_dtype *)marked->state : tensor->dtype;
}

/* ---- Changes */

/* A tensor of the result. The tensors are borrowed from the base or an adapter. */
typedef struct {
    const ingot_entry *entry;
    ingot_tensor *merged;   /* NULL while nothing has changed it. */
    ingot_tensor *unsummed; /* What it was before the first sum. */
    const ingot_adapter *replaced_by;
} slot;

typedef struct {
    ingot_lora_base base;
    slot *slots; /* One for each entry of the base, and one for the tied tensor that it does not store. */
    ingot_adapter adapters[INGOT_MOST_ADAPTERS];
    size_t count;
    bool unties;
} merger;

static ingot_status replace(const merger *m, const ingot_lora_change *change, ingot_tensor **tensor, ingot_error *err) {
    const ingot_tensor *old = *tensor, *given = change->values;
    const bool may_resize =
        (change->target == m->base.embedding || change->target == m->base.head) && old->rank == 2 && given->rank == 2;
    *tensor = change->values;
    if (ingot_lora_is_real(old) == ingot_lora_is_real(given) &&
        ingot_same_shape(old->shape + may_resize, old->rank - may_resize, given->shape + may_resize,
                         given->rank - may_resize))
        return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH,
                      "it is %s %s, but the base's is %s %s; is the adapter for another model?",
                      ingot_dtype_name(given->dtype), ingot_format_shape(given->shape, given->rank).text,
                      ingot_dtype_name(old->dtype), ingot_format_shape(old->shape, old->rank).text);
}

/* For each row of the result, its number among the old rows followed by the new ones. */
static ingot_status number_rows(const ingot_json *listed, uint64_t rows, ingot_tensor **out, ingot_error *err) {
    uint64_t *numbers = calloc(rows, sizeof *numbers), next = rows, row;
    if (!numbers) return ingot_fail_memory(err);
    for (uint64_t i = 0; i < rows; i++) numbers[i] = i;
    ingot_status status = INGOT_OK;
    INGOT_JSON_EACH_ITEM (item, listed) {
        if (ingot_json_u64(item, &row) && row < rows) {
            numbers[row] = next++;
        } else {
            status = ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH,
                                "trainable_token_indices has a token that is not among the base's %" PRIu64, rows);
        }
    }
    if (status == INGOT_OK) status = ingot_tensor_of_values(numbers, INGOT_DTYPE_I64, &rows, 1, out, err);
    free(numbers);
    return status;
}

static ingot_status replace_rows(ingot_adapter *adapter, const ingot_lora_change *change, ingot_tensor **tensor,
                                 ingot_error *err) {
    ingot_tensor *const parts[] = {*tensor, change->values}, *both, *numbers;
    const uint64_t *old = parts[0]->shape;
    if (parts[0]->rank != 2 || !ingot_lora_is_real(parts[0]) ||
        !ingot_same_shape(parts[1]->shape, parts[1]->rank, (const uint64_t[]){change->rows->length, old[1]}, 2))
        return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH,
                          "it does not hold a row of the base's matrix for each of trainable_token_indices");
    const uint64_t shape[] = {old[0] + change->rows->length, old[1]}, offsets[] = {0, 0, old[0], 0};
    INGOT_TRY(ingot_adapter_keep(adapter, &both, ingot_composite_new(shape, 2, parts, offsets, 2, &both, err), err));
    INGOT_TRY(ingot_adapter_keep(adapter, &numbers, number_rows(change->rows, old[0], &numbers, err), err));
    return ingot_adapter_keep(adapter, tensor, ingot_indexed_new(both, 0, numbers, tensor, err), err);
}

static ingot_status reshape(ingot_adapter *adapter, ingot_tensor *tensor, const uint64_t *shape, size_t rank,
                            ingot_tensor **out, ingot_error *err) {
    *out = tensor;
    return tensor->rank == rank
               ? INGOT_OK
               : ingot_adapter_keep(adapter, out, ingot_tensor_reshape(tensor, shape, rank, out, err), err);
}

/* In the rank of the change's factors. */
static ingot_status sum_of(ingot_adapter *adapter, const ingot_lora_change *change, ingot_tensor *tensor,
                           ingot_tensor **out, ingot_error *err) {
    const uint64_t flat[] = {change->left->shape[0], change->right->shape[1]};
    INGOT_TRY(reshape(adapter, tensor, flat, change->left->rank, &tensor, err));
    return ingot_adapter_keep(
        adapter, out, ingot_low_rank_sum_new(tensor, change->left, change->right, change->scale, out, err), err);
}

/* DoRA measures the base with its own sum alone, whatever other adapters have added. */
static ingot_status add_sum(ingot_adapter *adapter, const ingot_lora_change *change, slot *s, ingot_error *err) {
    ingot_tensor *const old = s->merged, *sum;
    INGOT_TRY(ingot_lora_check_sum(change, s->entry->info.name, old, err));
    if (!s->unsummed) s->unsummed = old;
    INGOT_TRY(sum_of(adapter, change, old, &sum, err));
    if (change->magnitudes) {
        ingot_tensor *const values = sum, *measured = sum;
        if (old != s->unsummed) INGOT_TRY(sum_of(adapter, change, s->unsummed, &measured, err));
        INGOT_TRY(ingot_adapter_keep(
            adapter, &sum, ingot_renormed_new(values, measured, change->magnitudes, change->magnitude_axis, &sum, err),
            err));
    }
    return reshape(adapter, sum, old->shape, old->rank, &s->merged, err);
}

static ingot_status apply(merger *m, ingot_adapter *adapter, const ingot_lora_change *change, ingot_error *err) {
    slot *s = &m->slots[change->target];
    if (!s->merged) INGOT_TRY(ingot_entry_tensor(s->entry, &s->merged, err));
    if (change->effect == INGOT_LORA_SUM) return add_sum(adapter, change, s, err);
    if (adapter->weight != 1 && !s->replaced_by)
        ingot_warn(adapter->notes, s->entry->info.name, "the adapter replaces its values, which no scale applies to");
    if (s->replaced_by && s->replaced_by != adapter && change->effect == INGOT_LORA_REPLACEMENT)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "it replaces the same tensor as %.300s does, so the two cannot be merged together",
                          s->replaced_by->file->path);
    s->replaced_by = adapter;
    m->unties |= change->unties && ingot_lora_is_tied(&m->base, change->target);
    return change->effect == INGOT_LORA_ROWS ? replace_rows(adapter, change, &s->merged, err)
                                             : replace(m, change, &s->merged, err);
}

/* All replacements come before any sum, since they would undo it. */
static ingot_status apply_all(merger *m, ingot_error *err) {
    for (ingot_lora_effect effect = INGOT_LORA_REPLACEMENT; effect <= INGOT_LORA_SUM; effect++) {
        for (ingot_adapter *adapter = m->adapters; adapter < m->adapters + m->count; adapter++) {
            for (const ingot_lora_change *c = adapter->changes; c < adapter->changes + adapter->count; c++) {
                if (c->effect == effect) INGOT_TRY(ingot_in_change(adapter, c, apply(m, adapter, c, err), err));
            }
        }
    }
    return INGOT_OK;
}

/* ---- The model */

static ingot_status list_slot(const slot *s, const char *name, ingot_model *out, ingot_error *err) {
    ingot_entry like = {.info = s->entry->info, .file = s->entry->file};
    like.info.name = name;
    ingot_tensor *tensor;
    INGOT_TRY(s->merged ? mark(s->merged, like.info.dtype, &tensor, err) : ingot_entry_tensor(s->entry, &tensor, err));
    return ingot_model_adopt_like(out, &like, s->merged ? tensor : ingot_tensor_retain(tensor), err);
}

static const char *name_of_twin(const ingot_lora_base *base) {
    if (base->embedding == base->model->count) return "model.embed_tokens.weight";
    const bool is_nested = ingot_starts_with(base->model->entries[base->embedding].info.name, "language_model.");
    return is_nested ? "language_model.lm_head.weight" : "lm_head.weight";
}

/* 0 if it is not there. */
static uint64_t rows_of(const merger *m, size_t target) {
    if (target == INGOT_NO_INDEX || (target == m->base.model->count && !m->unties)) return 0;
    const slot *s = &m->slots[target];
    return !s->entry || s->entry->info.rank == 0 ? 0 : s->merged ? s->merged->shape[0] : s->entry->info.shape[0];
}

static ingot_status find_new_vocabulary(const merger *m, uint64_t *out, ingot_error *err) {
    const size_t targets[] = {m->base.embedding, m->base.head};
    for (size_t i = 0; i < 2; i++) {
        const uint64_t rows = rows_of(m, targets[i]), others = rows_of(m, targets[!i]);
        if (rows == 0 || rows == m->slots[targets[i]].entry->info.shape[0]) continue;
        *out = rows;
        if (others == 0 || others == rows) continue;
        return ingot_in_tensor(m->slots[targets[i]].entry->info.name,
                               ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH,
                                          "the adapter gives it %" PRIu64 " tokens, but leaves the %s with %" PRIu64,
                                          rows, i ? "embedding" : "head", others),
                               err);
    }
    return INGOT_OK;
}

/* Names and shapes alone would not tell two steps of one training apart, so a few values count too. */
static ingot_status add_to_hash(const ingot_adapter *adapter, ingot_sha256 *hash, ingot_error *err) {
    for (const ingot_lora_change *c = adapter->changes; c < adapter->changes + adapter->count; c++) {
        const ingot_tensor *tensor = c->left ? c->left : c->values;
        double sample[9] = {c->scale};
        INGOT_TRY(ingot_tensor_read(tensor, 0, ingot_min(tensor->elements, INGOT_COUNT_OF(sample) - 1), INGOT_DTYPE_F64,
                                    sample + 1, err));
        ingot_sha256_add(hash, c->name, strlen(c->name) + 1);
        ingot_sha256_add(hash, sample, sizeof sample);
    }
    return INGOT_OK;
}

static ingot_status merge(merger *m, const ingot_lora *adapters, size_t count, ingot_sha256 *hash, ingot_model *out,
                          ingot_error *err) {
    const ingot_lora_base *base = &m->base;
    const size_t stored = base->model->count;
    if (!(m->slots = calloc(stored + 1, sizeof *m->slots))) return ingot_fail_memory(err);
    for (size_t i = 0; i < stored; i++) m->slots[i].entry = &base->model->entries[i];
    if (base->is_tied) m->slots[stored].entry = &base->model->entries[ingot_min(base->embedding, base->head)];
    for (size_t i = 0; i < count; i++) {
        ingot_adapter *adapter = &m->adapters[m->count++];
        *adapter = (ingot_adapter){.file = adapters[i].file, .weight = adapters[i].weight, .notes = &out->notes};
        ingot_notes_add_all(&out->notes, &adapter->file->notes);
        INGOT_TRY(ingot_adapter_read_for(adapter, base, err));
        INGOT_TRY(ingot_model_share_inputs(out, adapter->file, err));
        if (hash) INGOT_TRY(add_to_hash(adapter, hash, err));
    }
    INGOT_TRY(apply_all(m, err));
    for (size_t i = 0; i < stored; i++) INGOT_TRY(list_slot(&m->slots[i], m->slots[i].entry->info.name, out, err));
    if (m->unties && ingot_lora_is_tied(base, stored))
        INGOT_TRY(list_slot(&m->slots[stored], name_of_twin(base), out, err));
    ingot_lora_folder_changes changes = {.unties = m->unties};
    INGOT_TRY(find_new_vocabulary(m, &changes.vocabulary, err));
    return out->folder ? ingot_lora_update_folder(out, base->config.root, &changes, adapters, count, err) : INGOT_OK;
}

ingot_status ingot_lora_merge(const ingot_model *base, const ingot_lora *adapters, size_t count, ingot_sha256 *hash,
                              ingot_model **out, ingot_error *err) {
    *out = NULL;
    if (base->remainder)
        return ingot_in_file(base->path,
                             ingot_fail(err, INGOT_ERR_UNSUPPORTED, "an adapter cannot be merged into a graph"), err);
    merger m = {0};
    ingot_status status = ingot_lora_base_open(base, &m.base, err);
    if (status == INGOT_OK) status = ingot_model_create_like(base, out, err);
    if (status == INGOT_OK) status = merge(&m, adapters, count, hash, *out, err);
    for (size_t i = 0; i < m.count; i++) ingot_adapter_free(&m.adapters[i]);
    ingot_lora_base_free(&m.base);
    free(m.slots);
    return ingot_model_finish(out, status, err);
}

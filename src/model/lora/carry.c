/* A sum is carried along each link of its target: the rows of `left` and the columns of `right` go where the link takes
 * those of the weight. Where several arrive at one weight, their ranks add up. */
#include "model/lora/carry.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "model/lora/links.h"
#include "model/translate.h"

typedef ingot_status (*translation)(const ingot_model *model, ingot_model **out, ingot_error *err);

/* A sum on one matrix of the model that it is carried to. */
typedef struct {
    size_t entry, order;
    uint64_t matrix, rank;
    const ingot_lora_change *origin;
    float *factors[2]; /* `left` transposed, and `right`: a row for each rank. */
} piece;

typedef struct {
    ingot_adapter *adapter;
    const ingot_model *from, *to;
    bool is_forward;                    /* `to` is the translation of `from`, and not the other way round. */
    size_t *first_change, *next_change; /* For each entry of `from`, its changes as a linked list. */
    uint64_t *carried;                  /* For each change, how many of its target's values have been. */
    piece *pieces;
    size_t count, capacity;
} carrier;

static const uint64_t *matrix_shape(const ingot_tensor_info *info) { return info->shape + info->rank - 2; }

/* ---- Along one link */

/* From one side of a change to the factor of a piece, which is zero where the link does not reach. */
static ingot_status move_factor(const ingot_lora_change *change, const ingot_link_end *from, const ingot_link_end *to,
                                size_t list, uint64_t count, uint64_t length, piece *p, ingot_error *err) {
    const bool is_right = list != from->is_transposed;
    const ingot_tensor *factor = is_right ? change->right : change->left;
    const uint64_t lines = factor->shape[factor->rank - 2 + is_right], size = lines * p->rank;
    float *values = malloc(size * sizeof *values), *moved = calloc(length, p->rank * sizeof *moved);
    p->factors[list != to->is_transposed] = moved;
    const ingot_status status = values && moved
                                    ? ingot_tensor_read(factor, from->matrix * size, size, INGOT_DTYPE_F32, values, err)
                                    : ingot_fail_memory(err);
    for (uint64_t k = 0; status == INGOT_OK && k < p->rank; k++) {
        for (uint64_t i = 0; i < count; i++) {
            const uint64_t line = from->lines[list][i];
            moved[k * length + to->lines[list][i]] = values[is_right ? k * lines + line : line * p->rank + k];
        }
    }
    free(values);
    return status;
}

static ingot_status carry_along(void *context, const ingot_link *link, ingot_error *err) {
    carrier *c = context;
    const ingot_link_end *from = c->is_forward ? &link->original : &link->translated;
    const ingot_link_end *to = c->is_forward ? &link->translated : &link->original;
    const uint64_t *shape = matrix_shape(&c->to->entries[to->entry].info);
    for (size_t i = c->first_change[from->entry]; i != INGOT_NO_INDEX; i = c->next_change[i]) {
        const ingot_lora_change *change = &c->adapter->changes[i];
        piece *pieces = ingot_grow(c->pieces, &c->capacity, c->count + 1, sizeof *pieces);
        if (!pieces) return ingot_fail_memory(err);
        c->pieces = pieces;
        piece *p = &pieces[c->count];
        *p = (piece){to->entry, c->count++, to->matrix, change->left->shape[change->left->rank - 1], change, {0}};
        for (size_t list = 0; list < 2; list++)
            INGOT_TRY(
                move_factor(change, from, to, list, link->counts[list], shape[list != to->is_transposed], p, err));
        c->carried[i] += link->counts[0] * link->counts[1];
    }
    return INGOT_OK;
}

/* ---- From pieces to changes */

static int compare_pieces(const void *a, const void *b) {
    const piece *x = a, *y = b;
    if (x->entry != y->entry) return x->entry < y->entry ? -1 : 1;
    if (x->matrix != y->matrix) return x->matrix < y->matrix ? -1 : 1;
    return x->order < y->order ? -1 : x->order > y->order;
}

/* Zeros in the target's shape, with `rank` in place of one of its last two axes. */
static ingot_status new_factor(ingot_adapter *adapter, const ingot_tensor_info *target, size_t from_end, uint64_t rank,
                               ingot_tensor **out, float **values, ingot_error *err) {
    uint64_t shape[INGOT_MAX_RANK], bytes;
    memcpy(shape, target->shape, target->rank * sizeof *shape);
    shape[target->rank - from_end] = rank;
    INGOT_TRY(ingot_stored_size(INGOT_DTYPE_F32, shape, target->rank, &bytes, err));
    if (!(*values = calloc(bytes, 1))) return ingot_fail_memory(err);
    ingot_buffer *buffer;
    ingot_status status = ingot_buffer_wrap(*values, bytes, free, *values, &buffer, err);
    if (status != INGOT_OK) {
        free(*values);
        return status;
    }
    status = ingot_tensor_from_buffer(buffer, 0, INGOT_DTYPE_F32, shape, target->rank, out, err);
    ingot_buffer_release(buffer);
    return ingot_adapter_keep(adapter, out, status, err);
}

/* The pieces all have one target, and are in the order of its matrices. */
static ingot_status join_pieces(carrier *c, const piece *pieces, size_t count, ingot_error *err) {
    uint64_t rank = 0, used = 0;
    for (size_t i = 0; i < count; i++) {
        used = pieces[i].rank + (i > 0 && pieces[i].matrix == pieces[i - 1].matrix ? used : 0);
        rank = ingot_max(rank, used);
    }
    const ingot_tensor_info *target = &c->to->entries[pieces->entry].info;
    const uint64_t rows = matrix_shape(target)[0], columns = matrix_shape(target)[1];
    ingot_lora_change sum = {INGOT_LORA_SUM, pieces->origin->name, pieces->entry,
                             .scale = ingot_llama_scale(c->adapter->alpha, rank)};
    float *left, *right;
    INGOT_TRY(new_factor(c->adapter, target, 1, rank, &sum.left, &left, err));
    INGOT_TRY(new_factor(c->adapter, target, 2, rank, &sum.right, &right, err));
    for (const piece *p = pieces; p < pieces + count; used += p++->rank) {
        if (p == pieces || p->matrix != p[-1].matrix) used = 0;
        const float ratio = p->origin->scale / sum.scale;
        for (uint64_t k = 0; k < p->rank; k++) {
            for (uint64_t i = 0; i < rows; i++)
                left[(p->matrix * rows + i) * rank + used + k] = ratio * p->factors[0][k * rows + i];
        }
        memcpy(right + (p->matrix * rank + used) * columns, p->factors[1], p->rank * columns * sizeof *right);
    }
    return ingot_adapter_add(c->adapter, &sum, err);
}

static ingot_status replace_changes(carrier *c, ingot_error *err) {
    ingot_adapter *adapter = c->adapter;
    ingot_lora_change *old = adapter->changes;
    adapter->changes = NULL;
    adapter->count = adapter->capacity = 0;
    qsort(c->pieces, c->count, sizeof *c->pieces, compare_pieces);
    ingot_status status = INGOT_OK;
    for (size_t first = 0, end = 0; status == INGOT_OK && first < c->count; first = end) {
        while (end < c->count && c->pieces[end].entry == c->pieces[first].entry) end++;
        status = join_pieces(c, c->pieces + first, end - first, err);
    }
    free(old);
    return status;
}

/* ---- The whole adapter */

static ingot_status check_plain_sum(const carrier *c, const ingot_lora_change *change, ingot_error *err) {
    const ingot_entry *entry = change->target < c->from->count ? &c->from->entries[change->target] : NULL;
    if (!entry || change->effect != INGOT_LORA_SUM || change->magnitudes || entry->info.rank != change->left->rank) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "%s, which has no form under llama.cpp's names; merge the adapter into the original model's "
                          "folder with --lora",
                          change->effect != INGOT_LORA_SUM ? "it replaces values of the base"
                          : change->magnitudes             ? "it is DoRA"
                                                           : "it changes a bias or a convolution");
    }
    ingot_tensor *target;
    INGOT_TRY(ingot_entry_tensor(entry, &target, err));
    return ingot_lora_check_sum(change, entry->info.name, target, err);
}

/* A translation leaves out whole tensors that its model does not use, such as a vision tower's. */
static ingot_status check_carried(const carrier *c, ingot_error *err) {
    const ingot_adapter *adapter = c->adapter;
    size_t left_out = 0;
    const char *example = NULL;
    for (size_t i = 0; i < adapter->count; i++) {
        const ingot_lora_change *change = &adapter->changes[i];
        if (c->carried[i] >= ingot_info_elements(&c->from->entries[change->target].info)) continue;
        if (c->carried[i] > 0 || c->count == 0 || !c->is_forward)
            return ingot_in_change(
                adapter, change,
                ingot_fail(err, INGOT_ERR_UNSUPPORTED, "its weight has no match under the other names"), err);
        if (left_out++ == 0) example = change->name;
    }
    if (left_out > 0)
        ingot_warn(adapter->notes, example, "left out, with %zu other sum(s): llama.cpp's model has no such weight",
                   left_out - 1);
    return INGOT_OK;
}

static ingot_status carry_all(carrier *c, translation translate, ingot_error *err) {
    ingot_adapter *adapter = c->adapter;
    if (!c->first_change || !c->next_change || !c->carried) return ingot_fail_memory(err);
    for (size_t i = 0; i < c->from->count; i++) c->first_change[i] = INGOT_NO_INDEX;
    for (size_t i = adapter->count; i-- > 0;) {
        const ingot_lora_change *change = &adapter->changes[i];
        INGOT_TRY(ingot_in_change(adapter, change, check_plain_sum(c, change, err), err));
        c->next_change[i] = c->first_change[change->target];
        c->first_change[change->target] = i;
    }
    INGOT_TRY(ingot_find_links(c->is_forward ? c->from : c->to, &(ingot_link_search){translate, carry_along, c}, err));
    INGOT_TRY(check_carried(c, err));
    return replace_changes(c, err);
}

static ingot_status carry(ingot_adapter *adapter, const ingot_model *from, const ingot_model *to, bool is_forward,
                          translation translate, ingot_error *err) {
    carrier c = {adapter,
                 from,
                 to,
                 is_forward,
                 calloc(from->count + 1, sizeof(size_t)),
                 calloc(adapter->count, sizeof(size_t)),
                 .carried = calloc(adapter->count, sizeof(uint64_t))};
    const ingot_status status = carry_all(&c, translate, err);
    for (size_t i = 0; i < 2 * c.count; i++) free(c.pieces[i / 2].factors[i % 2]);
    free(c.pieces);
    free(c.carried);
    free(c.next_change);
    free(c.first_change);
    return status;
}

static ingot_status to_llama(const ingot_model *model, ingot_model **out, ingot_error *err) {
    INGOT_TRY(ingot_translate_to_llama(model, NULL, out, err));
    if (*out) return INGOT_OK;
    return ingot_in_file(
        model->path,
        ingot_fail(
            err, INGOT_ERR_UNSUPPORTED,
            "the base is neither llama.cpp's GGUF nor a folder of an architecture that 'ingot architectures' lists"),
        err);
}

ingot_status ingot_adapter_read_for(ingot_adapter *adapter, const ingot_lora_base *base, ingot_error *err) {
    const bool is_llamas = ingot_is_llama_adapter(adapter->file);
    if (is_llamas == ingot_has_llama_names(base->model)) return ingot_adapter_read(adapter, base, err);
    const translation translate = is_llamas ? to_llama : ingot_translate_to_hf;
    ingot_model *other;
    INGOT_TRY(translate(base->model, &other, err));
    ingot_lora_base other_base;
    ingot_status status = ingot_lora_base_open(other, &other_base, err);
    if (status == INGOT_OK) status = ingot_adapter_read(adapter, &other_base, err);
    if (status == INGOT_OK) status = carry(adapter, other, base->model, false, translate, err);
    ingot_lora_base_free(&other_base);
    ingot_model_close(other);
    return status;
}

ingot_status ingot_adapter_read_for_llama(ingot_adapter *adapter, const ingot_lora_base *base, ingot_model **translated,
                                          ingot_error *err) {
    *translated = NULL;
    if (ingot_has_llama_names(base->model)) return ingot_adapter_read_for(adapter, base, err);
    INGOT_TRY(to_llama(base->model, translated, err));
    INGOT_TRY(ingot_adapter_read(adapter, base, err));
    return carry(adapter, base->model, *translated, true, to_llama, err);
}

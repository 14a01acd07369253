#include "model/recipe/aliases.h"

#include <stdlib.h>
#include <string.h>

#include <ingot/convert.h>

#include "model/lora/links.h"
#include "model/recipe/weights.h"
#include "model/translate.h"
#include "tensor/computed.h"
#include "tensor/kinds.h"

typedef struct {
    ingot_importance *importance;
    ingot_model_pair models;
    const ingot_entry **partners;
} aliasing;

/* A weight of transformers', and the matrix of llama.cpp's that has the same inputs, or else all its experts. */
typedef struct {
    const ingot_tensor_info *hf, *llama;
    uint64_t matrix;
    ingot_tensor *columns; /* For each of its columns, llama.cpp's. NULL if they are in the same order. */
} alias;

static ingot_status list_columns(const uint64_t *hf, const uint64_t *llama, uint64_t count, ingot_tensor **out,
                                 ingot_error *err) {
    if (memcmp(hf, llama, count * sizeof *hf) == 0) return INGOT_OK;
    uint64_t *list = calloc(count, sizeof *list);
    if (!list) return ingot_fail_memory(err);
    for (uint64_t i = 0; i < count; i++) list[hf[i]] = llama[i];
    const ingot_status status = ingot_tensor_of_values(list, INGOT_DTYPE_I64, &count, 1, out, err);
    free(list);
    return status;
}

/* `table` is the means, which are flat, or the factors. */
static ingot_status add_view(ingot_model *table, const alias *a, ingot_error *err) {
    const ingot_entry *entry = table ? ingot_model_entry(table, a->llama->name) : NULL;
    if (!entry) return INGOT_OK;
    const uint64_t matrices = ingot_matrix_count(a->llama), columns = ingot_info_columns(a->llama);
    const uint64_t shape[3] = {matrices, entry->info.rank == 3 ? entry->info.shape[1] : 1, columns};
    ingot_tensor *view = ingot_tensor_retain(entry->tensor), *made;
    /* One of another size is passed on as it is, to be refused under the name that the user knows. */
    if (ingot_shape_product(shape, 3) == view->elements) {
        INGOT_TRY(ingot_tensor_replace(&view, &made, ingot_tensor_reshape(view, shape, 3, &made, err)));
        if (a->hf->rank == 2)
            INGOT_TRY(ingot_tensor_replace(&view, &made, ingot_tensor_slice(view, 0, a->matrix, 1, 1, &made, err)));
        if (a->columns)
            INGOT_TRY(ingot_tensor_replace(&view, &made, ingot_indexed_new(view, 2, a->columns, &made, err)));
    }
    return ingot_model_adopt(table, a->hf->name, strlen(a->hf->name), view, entry->file, err);
}

static ingot_status follow_link(void *context, const ingot_link *link, ingot_error *err) {
    const aliasing *s = context;
    const ingot_link_end *llama = s->models.came_from_llama ? &link->original : &link->translated,
                         *hf = s->models.came_from_llama ? &link->translated : &link->original;
    alias a = {&s->models.hf->entries[hf->entry].info, &s->models.llama->entries[llama->entry].info, llama->matrix,
               NULL};
    if (ingot_model_entry(s->importance->means, a.hf->name)) return INGOT_OK;
    if (s->partners) s->partners[hf->entry] = &s->models.llama->entries[llama->entry];
    const bool are_same_experts = a.hf->rank == 3 && ingot_is_expert_name(a.llama->name) &&
                                  a.hf->shape[0] == ingot_matrix_count(a.llama) && hf->matrix == llama->matrix;
    if ((a.hf->rank != 2 && !are_same_experts) || a.llama->rank > 3 || link->original.is_transposed) return INGOT_OK;
    /* Where a matrix is cut into a stack, as for each head, the parts have other inputs than the whole had. */
    if (a.llama->rank == 3 && link->counts[0] != a.hf->shape[0] && !ingot_is_expert_name(a.llama->name))
        return INGOT_OK;
    if (link->counts[1] != ingot_info_columns(a.hf) || link->counts[1] != ingot_info_columns(a.llama)) return INGOT_OK;

    INGOT_TRY(list_columns(hf->lines[1], llama->lines[1], link->counts[1], &a.columns, err));
    ingot_status status = add_view(s->importance->means, &a, err);
    if (status == INGOT_OK) status = add_view(s->importance->factors, &a, err);
    ingot_tensor_release(a.columns);
    return status;
}

ingot_status ingot_importance_add_aliases(ingot_importance *importance, ingot_model_pair models,
                                          const ingot_entry **partners, ingot_error *err) {
    const ingot_link_search search = {models.came_from_llama ? ingot_translate_to_hf : ingot_model_with_llama_names,
                                      follow_link, &(aliasing){importance, models, partners}};
    const size_t measured = importance->means->count;
    INGOT_TRY(ingot_find_links(models.came_from_llama ? models.llama : models.hf, &search, err));
    importance->alias_count = importance->means->count - measured;
    return INGOT_OK;
}

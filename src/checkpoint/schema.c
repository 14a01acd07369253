/* A weight schema, applied to the tensors of a model. */
#include <stdlib.h>
#include <string.h>

#include <ingot/schema.h>

#include "checkpoint/substitute.h"
#include "tensor/strided.h"
#include "tensor/tree/tree.h"

static const ingot_entry *find_component(const ingot_model *model, const ingot_schema_entry *component) {
    const ingot_entry *entry = NULL;
    for (size_t i = 0; !entry && i < component->external_name_count; i++)
        entry = ingot_model_entry(model, component->external_names[i]);
    return entry;
}

static ingot_status bytes_of(const ingot_entry *entry, const ingot_component *component, ingot_buffer **out,
                             ingot_error *err) {
    ingot_tensor *tensor;
    INGOT_TRY(ingot_entry_tensor(entry, &tensor, err));
    const bool is_dense = component->encoding.kind <= INGOT_STORED_DENSE_AFFINE;
    if (is_dense && tensor->dtype != component->entry.element_type) {
        return ingot_fail(err, INGOT_ERR_DTYPE_MISMATCH, "it is %s, but component '%s' is %s",
                          ingot_dtype_name(tensor->dtype), component->id,
                          ingot_dtype_name(component->entry.element_type));
    }
    uint64_t offset;
    ingot_buffer *bytes = (ingot_buffer *)ingot_strided_run(tensor, 0, tensor->elements, &offset);
    if (!bytes) return ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "it is not stored as bytes in row-major order");
    return ingot_buffer_slice(bytes, offset, ingot_tensor_bytes(tensor), out, err);
}

static ingot_status take_components(const ingot_schema *schema, ingot_substitution *s, ingot_buffer **buffers,
                                    ingot_error *err) {
    for (size_t i = 0; i < schema->components.count; i++) {
        const ingot_component *component = &schema->components.items[i];
        const ingot_entry *entry = find_component(s->model, &component->entry);
        if (!entry && component->required) {
            return ingot_fail(err, INGOT_ERR_NOT_FOUND, "no tensor has an external name of component '%s'",
                              component->id);
        }
        if (!entry) continue;
        INGOT_TRY(ingot_in_tensor(entry->info.name, bytes_of(entry, component, &buffers[i], err), err));
        s->is_taken[entry - s->model->entries] = true;
    }
    return INGOT_OK;
}

static ingot_status list_weights(const ingot_schema *schema, ingot_buffer *const *buffers, ingot_model *list,
                                 ingot_error *err) {
    for (size_t i = 0; i < schema->tensors.count; i++) {
        const ingot_weight *weight = &schema->tensors.items[i];
        ingot_tensor *tensor;
        const ingot_status status = ingot_schema_open_tensor(schema, weight->id, buffers, &tensor, err);
        if (status == INGOT_ERR_NOT_FOUND && !weight->required) continue;
        INGOT_TRY(status);
        INGOT_TRY(ingot_model_adopt(list, weight->id, strlen(weight->id), tensor, NULL, err));
    }
    return INGOT_OK;
}

static ingot_status apply(ingot_model *model, const ingot_schema *schema, ingot_substitution *s, ingot_buffer **buffers,
                          ingot_model *list, ingot_error *err) {
    INGOT_TRY(ingot_substitution_start(model, s, err));
    INGOT_TRY(take_components(schema, s, buffers, err));
    INGOT_TRY(ingot_substitution_list(s, list, err));
    INGOT_TRY(list_weights(schema, buffers, list, err));
    ingot_swap_tensors(model, list);
    return INGOT_OK;
}

ingot_status ingot_model_apply_schema(ingot_model *model, const ingot_schema *schema, ingot_error *err) {
    INGOT_REQUIRE(model && schema, err);
    ingot_model *list;
    INGOT_TRY(ingot_model_create(&list, err));
    ingot_substitution substitution = {0};
    ingot_buffer **buffers = calloc(schema->components.count + 1, sizeof *buffers);
    const ingot_status status =
        buffers ? apply(model, schema, &substitution, buffers, list, err) : ingot_fail_memory(err);
    for (size_t i = 0; buffers && i < schema->components.count; i++) ingot_buffer_release(buffers[i]);
    free(buffers);
    ingot_substitution_free(&substitution);
    ingot_model_close(list);
    return ingot_in_file(model->path, status, err);
}

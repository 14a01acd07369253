#include "format/derived.h"

#include <stdlib.h>
#include <string.h>

ingot_status ingot_model_share_inputs(ingot_model *model, const ingot_model *other, ingot_error *err) {
    ingot_input **end = &model->inputs;
    while (*end) end = &(*end)->next;
    for (const ingot_input *input = other->inputs; input; input = input->next, end = &(*end)->next) {
        if (!(*end = malloc(sizeof **end))) return ingot_fail_memory(err);
        **end = *input;
        (*end)->next = NULL;
        ingot_buffer_retain(input->bytes);
        if (!((*end)->path = strdup(input->path))) return ingot_fail_memory(err);
    }
    return INGOT_OK;
}

static ingot_status copy_all_but_tensors(const ingot_model *model, ingot_model *copy, ingot_error *err) {
    copy->container = model->container;
    copy->folder = ingot_source_retain(model->folder);
    copy->weights_name = model->weights_name;
    copy->outer = ingot_source_retain(model->outer);
    copy->place = model->place;
    copy->companions = model->companions;
    copy->has_adapter = model->has_adapter;
    copy->is_raw = model->is_raw;
    copy->quantization = model->quantization;
    if (model->path && !(copy->path = strdup(model->path))) return ingot_fail_memory(err);
    for (size_t i = 0; i < model->metadata.count; i++) {
        const ingot_metadata_entry *entry = &model->metadata.entries[i];
        INGOT_TRY(ingot_metadata_borrow(&copy->metadata, entry->key, strlen(entry->key), entry->type, entry->encoded,
                                        entry->size, err));
    }
    return ingot_model_share_inputs(copy, model, err);
}

ingot_status ingot_model_create_like(const ingot_model *model, ingot_model **out, ingot_error *err) {
    INGOT_TRY(ingot_model_create_from(model->source, out, err));
    const ingot_status status = copy_all_but_tensors(model, *out, err);
    if (status == INGOT_OK) return INGOT_OK;
    ingot_model_close(*out);
    *out = NULL;
    return status;
}

ingot_status ingot_model_adopt_like(ingot_model *model, const ingot_entry *entry, ingot_tensor *tensor,
                                    ingot_error *err) {
    INGOT_TRY(ingot_model_adopt(model, entry->info.name, strlen(entry->info.name), tensor, entry->file, err));
    ingot_tensor_info *info = &model->entries[model->count - 1].info;
    info->scheme = entry->info.scheme;
    if (info->scheme) info->bytes = entry->info.bytes;
    return INGOT_OK;
}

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
    for (size_t i = 0; i < model->metadata.count; i++)
        INGOT_TRY(ingot_metadata_borrow_entry(&copy->metadata, &model->metadata.entries[i], err));
    return ingot_model_share_inputs(copy, model, err);
}

ingot_status ingot_model_create_like(const ingot_model *model, ingot_model **out, ingot_error *err) {
    INGOT_TRY(ingot_model_create_from(model->source, out, err));
    return ingot_model_finish(out, copy_all_but_tensors(model, *out, err), err);
}

ingot_status ingot_model_adopt_like(ingot_model *model, const ingot_entry *entry, ingot_tensor *tensor,
                                    ingot_error *err) {
    INGOT_TRY(ingot_model_adopt(model, entry->info.name, strlen(entry->info.name), tensor, entry->file, err));
    ingot_tensor_info *info = &model->entries[model->count - 1].info;
    info->scheme = entry->info.scheme;
    if (info->scheme) info->bytes = entry->info.bytes;
    return INGOT_OK;
}

ingot_status ingot_model_add_same(ingot_model *model, const char *name, const ingot_entry *entry, ingot_error *err) {
    const ingot_tensor_info *info = &entry->info;
    if (info->unknown_type)
        return ingot_model_add_unknown(model, name, strlen(name), info->unknown_type, info->shape, info->rank,
                                       entry->file, err);
    ingot_tensor *tensor;
    INGOT_TRY(ingot_entry_tensor(entry, &tensor, err));
    ingot_entry renamed = {.info = *info, .file = entry->file};
    renamed.info.name = name;
    return ingot_model_adopt_like(model, &renamed, ingot_tensor_retain(tensor), err);
}

ingot_status ingot_model_finish(ingot_model **model, ingot_status status, ingot_error *err) {
    if (status == INGOT_OK && *model) status = ingot_notes_check(&(*model)->notes, err);
    if (status == INGOT_OK) return INGOT_OK;
    ingot_model_close(*model);
    *model = NULL;
    return status;
}

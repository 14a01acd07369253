#include "format/model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/words.h"
#include "format/container.h"
#include "storage/buffer.h"
#include "tensor/strided.h"

ingot_status ingot_model_create_from(const ingot_source *source, ingot_model **out, ingot_error *err) {
    *out = calloc(1, sizeof **out);
    if (!*out) return ingot_fail_memory(err);
    (*out)->source = ingot_source_retain(source);
    return INGOT_OK;
}

ingot_status ingot_model_create(ingot_model **out, ingot_error *err) {
    INGOT_REQUIRE(out, err);
    return ingot_model_create_from(ingot_local_files(), out, err);
}

void ingot_model_close(ingot_model *model) {
    if (!model) return;
    if (model->remainder) model->free_remainder(model->remainder);
    for (size_t i = 0; i < model->count; i++) ingot_tensor_release(model->entries[i].tensor);
    for (ingot_input *input = model->inputs, *next; input; input = next) {
        next = input->next;
        ingot_buffer_release(input->bytes);
        free(input->path);
        free(input);
    }
    ingot_metadata_free(&model->metadata);
    ingot_name_index_free(&model->index);
    ingot_arena_free(&model->descriptions);
    ingot_notes_free(&model->notes);
    ingot_notes_free(&model->objections);
    free(model->entries);
    free(model->path);
    ingot_model_close(model->components);
    ingot_model_close(model->next_component);
    ingot_source_release(model->outer);
    ingot_source_release(model->folder);
    ingot_source_release(model->source);
    free(model);
}

ingot_status ingot_model_open_input(ingot_model *model, const char *path, const ingot_input **out, ingot_error *err) {
    ingot_input *input = calloc(1, sizeof *input);
    if (!input) return ingot_fail_memory(err);
    input->next = model->inputs;
    model->inputs = input;
    input->path = strdup(path);
    if (!input->path) return ingot_fail_memory(err);
    INGOT_TRY(ingot_source_open(model->source, path, &input->bytes, err));
    *out = input;
    const ingot_os_facts *facts = ingot_buffer_file_facts(input->bytes);
    if (facts) input->identity = facts->identity;
    return INGOT_OK;
}

bool ingot_model_reads(const ingot_model *model, const char *path) {
    ingot_os_facts facts;
    const bool is_local = ingot_os_path_facts(path, &facts) == 0;
    for (const ingot_input *input = model->inputs; input; input = input->next) {
        if (is_local ? ingot_os_same_file(input->identity, facts.identity) : strcmp(input->path, path) == 0)
            return true;
    }
    return false;
}

ingot_status ingot_model_reserve(ingot_model *model, uint64_t count, ingot_error *err) {
    if (count > INGOT_MAX_TENSORS) {
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "%" PRIu64 " tensors are past the limit of %d", count,
                          INGOT_MAX_TENSORS);
    }
    ingot_entry *entries = ingot_grow(model->entries, &model->capacity, count, sizeof *entries);
    if (entries) model->entries = entries;
    return entries && ingot_name_index_reserve(&model->index, count) ? INGOT_OK : ingot_fail_memory(err);
}

/* The model owns the entry if this succeeds. Its name is not indexed yet. */
static ingot_status append(ingot_model *model, const ingot_entry *entry, size_t name_length, ingot_error *err) {
    const char *name = entry->info.name;
    if (!name) return ingot_fail_memory(err);
    if (strlen(name) != name_length)
        return ingot_in_tensor(name, ingot_fail(err, INGOT_ERR_BAD_FILE, "its name goes on past a NUL byte"), err);
    INGOT_TRY(ingot_model_reserve(model, model->count + 1, err));
    model->entries[model->count++] = *entry;
    return INGOT_OK;
}

ingot_status ingot_model_index_names(ingot_model *model, ingot_error *err) {
    enum { LOOKAHEAD = 8 };
    for (size_t i = model->index.count; i < model->count; i++) {
        const char *name = model->entries[i].info.name;
        const char *later = model->entries[ingot_min(i + LOOKAHEAD, model->count - 1)].info.name;
        ingot_name_index_prefetch(&model->index, later, strlen(later));
        if (ingot_name_index_add(&model->index, name, strlen(name), i) != i)
            return ingot_in_tensor(name, ingot_fail(err, INGOT_ERR_BAD_FILE, "duplicate name"), err);
    }
    return INGOT_OK;
}

ingot_status ingot_model_adopt(ingot_model *model, const char *name, size_t length, ingot_tensor *tensor,
                               const char *file, ingot_error *err) {
    ingot_entry entry = {.tensor = tensor, .file = file};
    entry.info = (ingot_tensor_info){.name = ingot_arena_copy(&model->descriptions, name, length),
                                     .dtype = ingot_tensor_dtype(tensor),
                                     .rank = ingot_tensor_rank(tensor),
                                     .shape = ingot_tensor_shape(tensor),
                                     .bytes = ingot_tensor_bytes(tensor)};
    const ingot_status status = append(model, &entry, length, err);
    if (status == INGOT_OK) return ingot_model_index_names(model, err);
    ingot_tensor_release(tensor);
    return status;
}

/* For an entry that has no tensor to keep its shape. */
static ingot_status append_described(ingot_model *model, ingot_entry *entry, size_t name_length, ingot_error *err) {
    ingot_tensor_info *info = &entry->info;
    info->name = ingot_arena_copy(&model->descriptions, info->name, name_length);
    info->shape = ingot_arena_copy(&model->descriptions, info->shape, info->rank * sizeof *info->shape);
    return info->shape ? append(model, entry, name_length, err) : ingot_fail_memory(err);
}

ingot_status ingot_model_add_stored(ingot_model *model, const ingot_tensor_info *info, size_t name_length,
                                    const ingot_input *input, uint64_t offset, ingot_error *err) {
    ingot_entry entry = {.info = *info, .file = input->path, .source = input->bytes, .offset = offset};
    return append_described(model, &entry, name_length, err);
}

ingot_status ingot_model_add_unknown(ingot_model *model, const char *name, size_t length, const char *type,
                                     const uint64_t *shape, size_t rank, const char *file, ingot_error *err) {
    ingot_entry entry = {.info = {.name = name, .rank = rank, .shape = shape}, .file = file};
    entry.info.unknown_type = ingot_arena_copy(&model->descriptions, type, strlen(type));
    if (!entry.info.unknown_type) return ingot_fail_memory(err);
    INGOT_TRY(append_described(model, &entry, length, err));
    return ingot_model_index_names(model, err);
}

ingot_status ingot_model_absorb(ingot_model *model, ingot_model *part, ingot_error *err) {
    ingot_input **last = &part->inputs;
    while (*last) last = &(*last)->next;
    *last = model->inputs;
    model->inputs = part->inputs;
    part->inputs = NULL;
    ingot_arena_absorb(&model->descriptions, &part->descriptions);
    ingot_notes_add_all(&model->notes, &part->notes);
    ingot_notes_add_all(&model->objections, &part->objections);
    for (size_t i = 0; i < part->count; i++) {
        INGOT_TRY(append(model, &part->entries[i], strlen(part->entries[i].info.name), err));
        part->entries[i] = (ingot_entry){0};
    }
    return ingot_model_index_names(model, err);
}

ingot_status ingot_model_add(ingot_model *model, const char *name, ingot_tensor *tensor, ingot_error *err) {
    INGOT_REQUIRE(model && name && tensor, err);
    if (ingot_model_entry(model, name))
        return ingot_in_tensor(name, ingot_fail(err, INGOT_ERR_EXISTS, "the model has one already"), err);
    return ingot_model_adopt(model, name, strlen(name), ingot_tensor_retain(tensor), NULL, err);
}

const char *ingot_model_format(const ingot_model *model) {
    return model && model->container ? model->container->name : NULL;
}
ingot_metadata *ingot_model_metadata(ingot_model *model) { return model ? &model->metadata : NULL; }
const ingot_notes *ingot_model_notes(const ingot_model *model) { return model ? &model->notes : NULL; }
size_t ingot_model_tensor_count(const ingot_model *model) { return model ? model->count : 0; }

const ingot_tensor_info *ingot_model_tensor_info(const ingot_model *model, size_t index) {
    return index < ingot_model_tensor_count(model) ? &model->entries[index].info : NULL;
}

const char *ingot_model_tensor_location(const ingot_model *model, size_t index, uint64_t *offset) {
    if (index >= ingot_model_tensor_count(model)) return NULL;
    const ingot_entry *entry = &model->entries[index];
    const ingot_tensor *tensor = entry->tensor;
    uint64_t start = entry->offset, within;
    const ingot_buffer *bytes = tensor ? ingot_strided_run(tensor, 0, 0, &start) : entry->source;
    for (const ingot_input *input = model->inputs; bytes && !entry->info.scheme && input; input = input->next) {
        if (!input->bytes || !ingot_buffer_lies_in(bytes, input->bytes, &within)) continue;
        if (offset) *offset = within + start;
        return input->path;
    }
    return NULL;
}

bool ingot_model_find(const ingot_model *model, const char *name, size_t *index) {
    const size_t found = model && name ? ingot_name_index_find(&model->index, name, strlen(name)) : INGOT_NO_INDEX;
    if (found != INGOT_NO_INDEX && index) *index = found;
    return found != INGOT_NO_INDEX;
}

const ingot_entry *ingot_model_entry(const ingot_model *model, const char *name) {
    size_t index;
    return ingot_model_find(model, name, &index) ? &model->entries[index] : NULL;
}

bool ingot_model_has_any(const ingot_model *model, const char *words) {
    for (size_t i = 0; i < model->count; i++) {
        if (ingot_lists_word(words, model->entries[i].info.name)) return true;
    }
    return false;
}

ingot_status ingot_in_entry(const ingot_entry *entry, ingot_status status, ingot_error *err) {
    return ingot_in_file(entry->file, entry->info.name ? ingot_in_tensor(entry->info.name, status, err) : status, err);
}

ingot_status ingot_entry_check_known(const ingot_entry *entry, ingot_error *err) {
    if (!entry->info.unknown_type) return INGOT_OK;
    return ingot_in_entry(
        entry, ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "unknown type: %s", entry->info.unknown_type), err);
}

ingot_status ingot_entry_tensor(const ingot_entry *entry, ingot_tensor **out, ingot_error *err) {
    _Atomic(ingot_tensor *) *kept = &((ingot_entry *)entry)->tensor;
    if ((*out = atomic_load(kept))) return INGOT_OK;
    INGOT_TRY(ingot_entry_check_known(entry, err));
    const ingot_tensor_info *info = &entry->info;
    ingot_tensor *made;
    INGOT_TRY(ingot_in_entry(
        entry, ingot_tensor_from_buffer(entry->source, entry->offset, info->dtype, info->shape, info->rank, &made, err),
        err));
    if (atomic_compare_exchange_strong(kept, out, made)) {
        *out = made;
    } else {
        ingot_tensor_release(made); /* Another thread was first. */
    }
    return INGOT_OK;
}

ingot_status ingot_model_tensor(const ingot_model *model, size_t index, ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(model && out, err);
    *out = NULL;
    if (index >= model->count) {
        return ingot_fail(err, INGOT_ERR_INDEX_OUT_OF_BOUNDS, "there is no tensor %zu in a model of %zu", index,
                          model->count);
    }
    INGOT_TRY(ingot_entry_tensor(&model->entries[index], out, err));
    ingot_tensor_retain(*out);
    return INGOT_OK;
}

ingot_status ingot_model_get(const ingot_model *model, const char *name, ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(model && name && out, err);
    *out = NULL;
    size_t index;
    if (ingot_model_find(model, name, &index)) return ingot_model_tensor(model, index, out, err);
    return ingot_in_file(model->path, ingot_in_tensor(name, ingot_fail(err, INGOT_ERR_NOT_FOUND, "not found"), err),
                         err);
}

ingot_status ingot_stored_size(ingot_dtype dtype, const uint64_t *shape, size_t rank, uint64_t *bytes,
                               ingot_error *err) {
    uint64_t count;
    if (!ingot_checked_product(shape, rank, &count) || count > INT64_MAX) {
        return ingot_fail(err, INGOT_ERR_OVERFLOW, "the element count of its shape overflows 64 bits");
    }
    if (count == 0) INGOT_TRY(ingot_shape_check(shape, rank, &count, err)); /* Its strides may overflow all the same. */
    const uint64_t columns = rank > 0 ? shape[rank - 1] : 1;
    if (ingot_dtype_is_quantized(dtype) && columns % ingot_dtype_block_elements(dtype) != 0) {
        return ingot_fail(err, INGOT_ERR_PARTIAL_QUANTIZED_BLOCK,
                          "its row length %" PRIu64 " is not a multiple of the %s block size %zu", columns,
                          ingot_dtype_name(dtype), ingot_dtype_block_elements(dtype));
    }
    return ingot_dtype_storage_bytes(dtype, count, bytes, err);
}

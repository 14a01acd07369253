#include "format/output.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "format/part_name.h"

ingot_status ingot_output_add_file(ingot_output *output, char *path, size_t part, size_t *file, ingot_error *err) {
    ingot_output_file *files =
        path ? ingot_grow(output->files, &output->file_capacity, output->file_count + 1, sizeof *files) : NULL;
    if (!files) {
        free(path);
        return ingot_fail_memory(err);
    }
    output->files = files;
    *file = output->file_count++;
    files[*file] = (ingot_output_file){.path = path, .part = part};
    return INGOT_OK;
}

ingot_status ingot_output_add_part(ingot_output *output, size_t part, size_t *file, ingot_error *err) {
    char *path =
        output->part_count == 1 ? strdup(output->path) : ingot_part_path(output->path, part + 1, output->part_count);
    return ingot_output_add_file(output, path, part, file, err);
}

static ingot_status cover(ingot_output_file *file, uint64_t offset, uint64_t size, ingot_error *err) {
    if (!ingot_range_fits(offset, size, INT64_MAX))
        return ingot_fail(err, INGOT_ERR_OVERFLOW, "the output's size overflows 64 bits");
    file->size = ingot_max(file->size, offset + size);
    return INGOT_OK;
}

ingot_status ingot_output_put_buffer(ingot_output *output, size_t file, uint64_t offset, ingot_buffer *buffer,
                                     ingot_error *err) {
    ingot_output_file *target = &output->files[file];
    INGOT_TRY(cover(target, offset, ingot_buffer_size(buffer), err));
    ingot_piece *pieces = ingot_grow(target->pieces, &target->piece_capacity, target->piece_count + 1, sizeof *pieces);
    if (!pieces) return ingot_fail_memory(err);
    target->pieces = pieces;
    pieces[target->piece_count++] = (ingot_piece){offset, ingot_buffer_retain(buffer)};
    return INGOT_OK;
}

ingot_status ingot_output_put_bytes(ingot_output *output, size_t file, uint64_t offset, ingot_bytes *bytes,
                                    ingot_error *err) {
    ingot_buffer *buffer = NULL;
    ingot_status status = ingot_bytes_check(bytes, err);
    if (status == INGOT_OK) status = ingot_buffer_copy_of(bytes->data, bytes->size, &buffer, err);
    ingot_bytes_free(bytes);
    if (status == INGOT_OK) status = ingot_output_put_buffer(output, file, offset, buffer, err);
    ingot_buffer_release(buffer);
    return status;
}

ingot_status ingot_output_place(ingot_output *output, size_t file, ingot_output_tensor *tensor, ingot_error *err) {
    tensor->file = file;
    tensor->offset = output->files[file].size;
    return cover(&output->files[file], tensor->offset, tensor->info.bytes, err);
}

void ingot_output_tensor_free(ingot_output_tensor *tensor) {
    free((char *)tensor->info.name);
    ingot_tensor_release(tensor->values);
    ingot_tensor_release(tensor->importance);
    ingot_feedback_release(tensor->feedback);
}

void ingot_output_free(ingot_output *output) {
    for (size_t i = 0; i < output->file_count; i++) {
        ingot_output_file *file = &output->files[i];
        for (size_t k = 0; k < file->piece_count; k++) ingot_buffer_release(file->pieces[k].bytes);
        free(file->pieces);
        free(file->path);
    }
    for (size_t i = 0; i < output->tensor_count; i++) ingot_output_tensor_free(&output->tensors[i]);
    free(output->files);
    free(output->tensors);
    free(output->part_starts);
    free(output->path);
    ingot_metadata_free(&output->metadata);
    ingot_notes_free(&output->notes);
    *output = (ingot_output){0};
}

/* Running a plan: stage every file, fill them, and publish them together. */
#include <stdlib.h>

#include "base/checked.h"
#include "base/file.h"
#include "base/path.h"
#include "base/staged_file.h"
#include "convert/plan/plan.h"
#include "convert/run/stream.h"

enum { COPY_BYTES = 1 << 18 };

static ingot_status copy_piece(const ingot_piece *piece, ingot_os_file descriptor, uint8_t *chunk, ingot_error *err) {
    const uint64_t size = ingot_buffer_size(piece->bytes);
    for (uint64_t done = 0; done < size; done += COPY_BYTES) {
        const size_t length = ingot_min(COPY_BYTES, size - done);
        INGOT_TRY(ingot_buffer_read(piece->bytes, done, chunk, length, err));
        INGOT_TRY(ingot_file_write_at(descriptor, piece->offset + done, chunk, length, err));
    }
    return INGOT_OK;
}

static ingot_status write_pieces(const ingot_output_file *file, ingot_os_file descriptor, ingot_error *err) {
    uint8_t *chunk = malloc(COPY_BYTES);
    ingot_status status = chunk ? INGOT_OK : ingot_fail_memory(err);
    for (size_t i = 0; status == INGOT_OK && i < file->piece_count; i++)
        status = copy_piece(&file->pieces[i], descriptor, chunk, err);
    free(chunk);
    return ingot_in_file(file->path, status, err);
}

/* `descriptors` has one for each of the output's files, or INGOT_OS_NO_FILE for a file that this plan does not write.
 */
static ingot_status write_tensors(ingot_plan *plan, const ingot_os_file *descriptors, ingot_error *err) {
    ingot_output *output = &plan->output;
    ingot_stream_item *items = calloc(output->tensor_count + 1, sizeof *items);
    if (!items) return ingot_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < output->tensor_count; i++) {
        ingot_output_tensor *tensor = &output->tensors[i];
        if (descriptors[tensor->file] == INGOT_OS_NO_FILE) continue;
        items[count++] = (ingot_stream_item){
            .tensor = tensor->values,
            .source = tensor->origin,
            .dtype = tensor->info.dtype,
            .overflow = plan->overflow,
            .effort = tensor->effort,
            .importance = tensor->importance,
            .path = output->files[tensor->file].path,
            .descriptor = descriptors[tensor->file],
            .offset = tensor->offset,
            .crc32 = plan->container->finish ? &tensor->crc32 : NULL,
        };
    }
    const ingot_status status = ingot_stream(items, count, &plan->run, err);
    free(items);
    return status == INGOT_ERR_CANCELLED ? ingot_in_file(output->path, status, err) : status;
}

static ingot_status write_files(ingot_plan *plan, ingot_staged_file *staged, ingot_os_file *descriptors,
                                ingot_error *err) {
    ingot_output *output = &plan->output;
    for (size_t i = 0; i < output->file_count; i++) descriptors[i] = INGOT_OS_NO_FILE;
    for (size_t i = 0; i < plan->written_count; i++) {
        const ingot_output_file *file = &output->files[plan->written[i]];
        INGOT_TRY(ingot_staged_open(&staged[i], file->path, file->size, plan->force, err));
        descriptors[plan->written[i]] = staged[i].handle;
    }
    INGOT_TRY(write_tensors(plan, descriptors, err));
    if (plan->container->finish) INGOT_TRY(ingot_in_file(output->path, plan->container->finish(output, err), err));
    for (size_t i = 0; i < plan->written_count; i++)
        INGOT_TRY(write_pieces(&output->files[plan->written[i]], staged[i].handle, err));
    return ingot_staged_publish(staged, plan->written_count, err);
}

static ingot_status stage_and_write(ingot_plan *plan, ingot_error *err) {
    ingot_staged_file *staged = calloc(plan->written_count, sizeof *staged);
    ingot_os_file *descriptors = calloc(plan->output.file_count, sizeof *descriptors);
    const ingot_status status =
        staged && descriptors ? write_files(plan, staged, descriptors, err) : ingot_fail_memory(err);
    for (size_t i = 0; staged && i < plan->written_count; i++) ingot_staged_close(&staged[i]);
    free(descriptors);
    free(staged);
    return status;
}

ingot_status ingot_plan_run(ingot_plan *plan, ingot_error *err) {
    INGOT_REQUIRE(plan, err);
    const int cause = plan->folder ? ingot_os_make_folder(plan->folder) : 0;
    const bool made_folder = plan->folder && !cause;
    /* Another process, writing another part, may have made it. */
    if (cause && !ingot_path_is_folder(plan->folder))
        return ingot_in_file(plan->folder, ingot_fail_os(err, cause, "cannot create the folder"), err);
    const ingot_status status = ingot_plan_qualify_remedy(plan, stage_and_write(plan, err), err);
    /* Parts that other processes are staging in it have no names yet, so only a whole run may take it away. */
    if (status != INGOT_OK && made_folder && plan->written_count == plan->output.file_count)
        ingot_os_remove_folder(plan->folder);
    return status;
}

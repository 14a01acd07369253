/* Running a plan: stage the files of all its outputs, fill them, and publish them together. */
#include <stdlib.h>
#include <string.h>

#include <ingot/hub.h>

#include "base/memory.h"
#include "base/path.h"
#include "base/publish.h"
#include "convert/run/stages.h"

/* One of the outputs. */
typedef struct {
    ingot_plan *plan;
    ingot_staged_file **files; /* For each of the output's. NULL for one that this run does not write. */
    size_t listed;             /* Tensors. */
} target;

typedef struct {
    target *targets;
    size_t target_count;
    ingot_staged_file *files;
    size_t file_count;
    ingot_meter meter;
} runner;

/* ---- Files */

static ingot_staged_file staged_for(const ingot_plan *plan, size_t index) {
    return (ingot_staged_file){.path = plan->output.files[plan->written[index]].path,
                               .may_replace = plan->force,
                               .may_make_folders = plan->folder != NULL};
}

/* A model's own folder is made, but not those that lead to it. */
static ingot_status check_folder(const char *path, ingot_error *err) {
    if (ingot_path_is_folder(path) || ingot_is_address(path)) return INGOT_OK; /* Staging refuses an address. */
    char *folder = ingot_path_folder(path), *parent = folder ? ingot_path_folder(folder) : NULL; /* It ends in "/". */
    const int cause = !parent ? ENOMEM : !ingot_path_is_folder(parent) ? ENOENT : 0;
    free(parent);
    free(folder);
    return ingot_in_file(path, ingot_check_os(cause, "cannot create the folder", err), err);
}

static ingot_status check_outer_folder(const ingot_plan *plan, ingot_error *err) {
    const char *place = plan->model->place;
    char *path = ingot_copy_text(plan->folder, strlen(plan->folder) - (place ? strlen(place) : 0));
    const ingot_status status = path ? check_folder(path, err) : ingot_fail_memory(err);
    free(path);
    return status;
}

ingot_status ingot_plan_dry_run(const ingot_plan *plan, ingot_error *err) {
    INGOT_REQUIRE(plan, err);
    for (; plan; plan = plan->next) {
        if (plan->folder) INGOT_TRY(check_outer_folder(plan, err));
        for (size_t i = 0; i < plan->written_count; i++) {
            const ingot_staged_file file = staged_for(plan, i);
            INGOT_TRY(ingot_staged_check(&file, err));
        }
    }
    return INGOT_OK;
}

static ingot_status stage_files(runner *r, ingot_plan *plan, ingot_error *err) {
    target *t = &r->targets[r->target_count++];
    *t = (target){plan, calloc(plan->output.file_count, sizeof *t->files), 0};
    if (!t->files) return ingot_fail_memory(err);
    for (size_t i = 0; i < plan->written_count; i++) {
        ingot_staged_file *file = t->files[plan->written[i]] = &r->files[r->file_count++];
        *file = staged_for(plan, i);
        INGOT_TRY(ingot_staged_open(file, plan->output.files[plan->written[i]].size, err));
    }
    return INGOT_OK;
}

/* ---- Tensors */

static size_t list_tensors_until(target *t, size_t end, ingot_write *writes) {
    size_t count = 0;
    for (; t->listed < end; t->listed++) {
        ingot_output_tensor *tensor = &t->plan->output.tensors[t->listed];
        if (!t->files[tensor->file]) continue;
        writes[count++] = (ingot_write){.tensor = tensor->values,
                                        .origin = tensor->origin,
                                        .dtype = tensor->info.dtype,
                                        .overflow = t->plan->overflow,
                                        .effort = tensor->effort,
                                        .importance = tensor->importance,
                                        .feedback = tensor->feedback,
                                        .file = t->files[tensor->file],
                                        .offset = tensor->offset,
                                        .crc32 = t->plan->container->finish ? &tensor->crc32 : NULL};
    }
    return count;
}

/* The outputs advance side by side. So where two make different tensors of the same bytes, those are still cached. */
static ingot_status write_tensors(runner *r, ingot_error *err) {
    target *const end = r->targets + r->target_count;
    uint64_t total = 0;
    for (const target *t = r->targets; t < end; t++) total += t->plan->output.tensor_count;
    ingot_write *writes = calloc(total + 1, sizeof *writes);
    if (!writes) return ingot_fail_memory(err);
    size_t count = 0;
    for (uint64_t step = 1; step <= total; step++) {
        for (target *t = r->targets; t < end; t++)
            count += list_tensors_until(t, t->plan->output.tensor_count * step / total, writes + count);
    }
    const ingot_plan *first = r->targets->plan;
    const ingot_status status = ingot_plan_needs_sketch(first)
                                    ? ingot_write_in_stages(first->estimate, writes, count, &r->meter, err)
                                    : ingot_write_tensors(writes, count, &r->meter, err);
    free(writes);
    return status;
}

/* ---- Framing */

enum { COPY_BYTES = 1 << 18 };

static ingot_status copy_piece(const runner *r, const ingot_piece *piece, ingot_staged_file *file, uint8_t *chunk,
                               ingot_error *err) {
    const uint64_t size = ingot_buffer_size(piece->bytes);
    for (uint64_t done = 0; done < size; done += COPY_BYTES) {
        const size_t length = ingot_min(COPY_BYTES, size - done);
        if (done > 0) INGOT_TRY(ingot_meter_update(&r->meter, err));
        INGOT_TRY(ingot_in_file(file->path, ingot_buffer_read(piece->bytes, done, chunk, length, err), err));
        INGOT_TRY(ingot_staged_write(file, piece->offset + done, chunk, length, err));
    }
    return INGOT_OK;
}

static ingot_status write_framing(const runner *r, const target *t, ingot_error *err) {
    ingot_output *output = &t->plan->output;
    if (t->plan->container->finish)
        INGOT_TRY(ingot_in_file(output->path, t->plan->container->finish(output, err), err));
    uint8_t *chunk = malloc(COPY_BYTES);
    ingot_status status = chunk ? INGOT_OK : ingot_fail_memory(err);
    for (size_t i = 0; i < output->file_count; i++) {
        for (size_t k = 0; status == INGOT_OK && t->files[i] && k < output->files[i].piece_count; k++)
            status = copy_piece(r, &output->files[i].pieces[k], t->files[i], chunk, err);
    }
    free(chunk);
    return status;
}

/* ---- The run */

static ingot_status run(runner *r, ingot_plan *first, ingot_error *err) {
    size_t outputs = 0, files = 0;
    for (const ingot_plan *plan = first; plan; plan = plan->next, outputs++) files += plan->written_count;
    r->targets = calloc(outputs, sizeof *r->targets);
    r->files = calloc(files + 1, sizeof *r->files);
    if (!r->targets || !r->files) return ingot_fail_memory(err);
    for (ingot_plan *plan = first; plan; plan = plan->next) INGOT_TRY(stage_files(r, plan, err));
    INGOT_TRY(write_tensors(r, err));
    for (size_t i = 0; i < r->target_count; i++) INGOT_TRY(write_framing(r, &r->targets[i], err));
    return ingot_publish(r->files, r->file_count, ingot_meter_finish, &r->meter, err);
}

ingot_status ingot_plan_run(ingot_plan *plan, ingot_error *err) {
    INGOT_REQUIRE(plan, err);
    runner r = {.meter.options = plan->run};
    ingot_status status = ingot_plan_dry_run(plan, err);
    if (status == INGOT_OK) status = run(&r, plan, err);
    for (size_t i = 0; i < r.file_count; i++) ingot_staged_close(&r.files[i]);
    for (size_t i = 0; i < r.target_count; i++) free(r.targets[i].files);
    free(r.files);
    free(r.targets);
    if (status == INGOT_ERR_CANCELLED) ingot_in_file(plan->output.path, status, err);
    return ingot_plan_qualify_remedy(plan, status, err);
}

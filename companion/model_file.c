#include "model_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <ingot/hub.h>

static uint64_t size_of(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) ? (uint64_t)file.st_size : 0;
}

/* Steps `*index` to the model's next shard, and gives its path. NULL after the last. */
static const char *next_shard(const ingot_model *model, size_t *index) {
    const char *path = ingot_model_tensor_location(model, *index, NULL), *next = path;
    while (next && strcmp(next, path) == 0) next = ingot_model_tensor_location(model, ++*index, NULL);
    return path;
}

static ingot_status convert(job *j, const ingot_model *source, const char *path) {
    const ingot_convert_options options = {sizeof options, .threads = j->options->threads,
                                           .progress = cli_progress_report, .progress_context = &j->progress};
    ingot_plan *plan;
    TRY(ingot_plan_create(source, path, &options, &plan, &j->error));
    cli_print_warnings(ingot_plan_notes(plan));
    cli_progress_finish(&j->progress);
    cli_progress_start(&j->progress);
    const ingot_status status = ingot_plan_run(plan, &j->error);
    ingot_plan_free(plan);
    return status;
}

static ingot_status open_converted(job *j, const ingot_model *source, model_file *file) {
    const job_path path = job_temporary_path(".gguf");
    TRY(convert(j, source, path.text));
    file->bytes = size_of(path.text);
    file->converted = fopen(path.text, "rb");
    const ingot_status status =
        file->converted ? ingot_model_open(path.text, NULL, &file->gguf, &j->error) : job_fail_file(j, path.text, "");
    remove(path.text);
    return status;
}

ingot_status model_file_open(job *j, const char *path, model_file *out) {
    out->path = path;
    out->name = job_short_name(path);
    TRY(ingot_address_shown(path, &out->shown, &j->error));
    ingot_model *source;
    TRY(ingot_model_open(path, NULL, &source, &j->error));
    if (ingot_is_address(path) || size_of(path) == 0 || strcmp(ingot_model_format(source), "gguf") != 0) {
        const ingot_status status = open_converted(j, source, out);
        ingot_model_close(source);
        return status;
    }
    out->gguf = source;
    out->bytes = size_of(path);
    const char *shard;
    for (size_t i = 0; (shard = next_shard(source, &i));) out->bytes += strcmp(shard, path) != 0 ? size_of(shard) : 0;
    return INGOT_OK;
}

void model_file_close(model_file *file) {
    ingot_model_close(file->gguf);
    if (file->converted) fclose(file->converted);
    free(file->name);
    ingot_free(file->shown);
}

bool model_file_shares_set(const model_file *a, const model_file *b) {
    if (a->converted || b->converted || strcmp(a->path, b->path) == 0) return false;
    const char *ours = ingot_model_tensor_location(a->gguf, 0, NULL),
               *theirs = ingot_model_tensor_location(b->gguf, 0, NULL);
    return ours && theirs && strcmp(ours, theirs) == 0;
}

ingot_status model_file_protect(job *j, const model_file *file, const char *output) {
    const char *shard;
    for (size_t i = 0; (shard = next_shard(file->gguf, &i));) TRY(job_protect(j, shard, output));
    return job_protect(j, file->path, output);
}

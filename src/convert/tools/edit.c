/* Editing: each file whose metadata changes gets a new header, and the rest of its bytes are copied. */
#include <stdlib.h>
#include <string.h>

#include <ingot/hub.h>

#include "base/checked.h"
#include "base/options.h"
#include "base/path.h"
#include "base/publish.h"
#include "convert/run/write.h"
#include "convert/tools/changes.h"
#include "convert/tools/loadable.h"
#include "convert/tools/report.h"
#include "format/container.h"
#include "storage/buffer.h"

/* A file that is written. */
typedef struct {
    const ingot_input *input;
    char *path; /* Where it goes. */
    ingot_rewrite rewrite;
    ingot_entry origin; /* Names the input in errors. */
    ingot_tensor *data; /* What follows the old header, as a tensor of bytes. */
} edited_file;

typedef struct {
    const ingot_change *changes;
    size_t change_count;
    ingot_edit_options options;
    ingot_model *model;
    ingot_name_list keys;      /* Those that change. */
    const ingot_input **parts; /* First to last. */
    size_t part_count;
    edited_file *files; /* These two have room for every part. */
    ingot_staged_file *staged;
    size_t file_count;
    ingot_notes notes;
} editor;

/* ---- Which files, and where they go */

/* A model's inputs are listed last to first, and some are not parts, such as an index. */
static ingot_status list_parts(editor *e, ingot_error *err) {
    size_t count = 0;
    for (const ingot_input *input = e->model->inputs; input; input = input->next) count++;
    e->parts = calloc(count + 1, sizeof *e->parts);
    e->files = calloc(count + 1, sizeof *e->files);
    e->staged = calloc(count + 1, sizeof *e->staged);
    if (!e->parts || !e->files || !e->staged) return ingot_fail_memory(err);
    for (const ingot_input *input = e->model->inputs; input; input = input->next) {
        const uint64_t size = ingot_buffer_size(input->bytes);
        uint8_t head[INGOT_HEAD_BYTES] = {0};
        INGOT_TRY(ingot_in_file(input->path,
                                ingot_buffer_read(input->bytes, 0, head, ingot_min(size, sizeof head), err), err));
        if (e->model->container->recognises(head, size)) e->parts[count - ++e->part_count] = input;
    }
    memmove(e->parts, e->parts + count - e->part_count, e->part_count * sizeof *e->parts);
    if (e->part_count > 0) return INGOT_OK;
    return ingot_in_file(e->model->path, ingot_fail(err, INGOT_ERR_UNSUPPORTED, "it lists no shard to edit"), err);
}

static ingot_status check_output(const editor *e, ingot_error *err) {
    const ingot_container *named = ingot_container_for_extension(e->options.output);
    if (named && named != e->model->container) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "an edited %s file stays %s; 'ingot convert' makes it %s",
                          e->model->container->name, e->model->container->name, named->name);
    }
    if (e->part_count == 1) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "a set of %zu shards is edited only in place; copy it, or join it with 'ingot convert', first",
                      e->part_count);
}

/* Hugging Face, Ollama and git-annex name a file by its hash, and share it among revisions. */
static bool is_in_hashed_store(const char *path) {
    static const char folder[] = "/blobs/";
    const size_t folder_end = (size_t)(ingot_path_name(path) - path), length = strlen(folder);
    return strstr(path, "/annex/objects/") ||
           (folder_end >= length && memcmp(path + folder_end - length, folder, length) == 0);
}

static ingot_status find_place(editor *e, const char *path, char **out, ingot_error *err) {
    ingot_os_facts facts;
    const bool is_link = ingot_os_link_facts(path, &facts) == 0 && facts.kind == INGOT_OS_LINK;
    if (is_link) INGOT_TRY(ingot_check_os(ingot_os_resolve(path, out), "cannot open", err));
    if (!is_link && !(*out = strdup(path))) return ingot_fail_memory(err);
    if (is_link && is_in_hashed_store(*out)) {
        ingot_inform(&e->notes, NULL, "%s was a link into a cache, whose own copy is unchanged", path);
        free(*out);
        return (*out = strdup(path)) ? INGOT_OK : ingot_fail_memory(err);
    }
    /* A rename would get past the file's own permissions. */
    return ingot_check_os(ingot_os_check_writable(*out), "cannot edit it in place; use --output", err);
}

/* ---- New headers */

static ingot_status add_file(editor *e, const ingot_input *input, const ingot_metadata *metadata, ingot_error *err) {
    edited_file *file = &e->files[e->file_count++];
    *file = (edited_file){.input = input, .origin.file = input->path};
    if (!e->options.output) {
        INGOT_TRY(find_place(e, input->path, &file->path, err));
    } else if (!(file->path = strdup(e->options.output))) {
        return ingot_fail_memory(err);
    }
    INGOT_TRY(e->model->container->rewrite(input->bytes, metadata, &file->rewrite, err));
    const uint64_t start = file->rewrite.old_start, length = ingot_buffer_size(input->bytes) - start;
    return ingot_tensor_from_buffer(input->bytes, start, INGOT_DTYPE_U8, &length, 1, &file->data, err);
}

/* The model's metadata is that of all its parts together, so each is read again for its own. */
static ingot_status plan_part(editor *e, size_t index, ingot_error *err) {
    ingot_model *part;
    INGOT_TRY(ingot_model_create(&part, err));
    bool is_written = e->options.output != NULL;
    ingot_status status = e->model->container->read(e->parts[index], part, err);
    if (status == INGOT_OK) {
        status = ingot_changes_copy(&e->keys, &e->model->metadata, index == 0, &part->metadata, &is_written, err);
    }
    if (status == INGOT_OK && is_written) status = add_file(e, e->parts[index], &part->metadata, err);
    ingot_model_close(part);
    return ingot_in_file(e->parts[index]->path, status, err);
}

/* ---- Writing */

static ingot_status stage(const editor *e, const edited_file *file, ingot_staged_file *staged, ingot_error *err) {
    const ingot_bytes *header = &file->rewrite.header;
    const uint64_t size = file->rewrite.new_start + ingot_tensor_bytes(file->data);
    const bool in_place = !e->options.output;
    *staged = (ingot_staged_file){.path = file->path,
                                  .may_replace = in_place || e->options.force,
                                  .original = in_place ? ingot_buffer_file_facts(file->input->bytes) : NULL};
    INGOT_TRY(ingot_staged_open(staged, size, err));
    return ingot_staged_write(staged, 0, header->data, header->size, err);
}

static ingot_status copy_data(const editor *e, ingot_meter *meter, ingot_error *err) {
    ingot_write *writes = calloc(e->file_count + 1, sizeof *writes);
    if (!writes) return ingot_fail_memory(err);
    for (size_t i = 0; i < e->file_count; i++) {
        const edited_file *file = &e->files[i];
        writes[i] = (ingot_write){file->data, &file->origin, INGOT_DTYPE_U8, .file = &e->staged[i],
                                  .offset = file->rewrite.new_start};
    }
    const ingot_status status = ingot_write_tensors(writes, e->file_count, meter, err);
    free(writes);
    return status;
}

static ingot_status write_files(editor *e, ingot_error *err) {
    ingot_meter meter = {
        .options = {sizeof meter.options, e->options.threads, e->options.progress, e->options.progress_context}};
    for (size_t i = 0; i < e->file_count; i++) {
        INGOT_TRY(stage(e, &e->files[i], &e->staged[i], err));
        ingot_inform(&e->notes, NULL, "wrote %s", e->files[i].path);
    }
    if (e->file_count == 0)
        ingot_inform(&e->notes, NULL, "the metadata already has these values, so nothing was written");
    INGOT_TRY(ingot_notes_check(&e->notes, err));
    INGOT_TRY(copy_data(e, &meter, err));
    return ingot_publish(e->staged, e->file_count, ingot_meter_finish, &meter, err);
}

static ingot_status add_new_notes(const ingot_notes *before, const ingot_notes *after, ingot_notes *out,
                                  ingot_error *err) {
    ingot_name_index old = {0};
    if (before->failed || after->failed || !ingot_name_index_reserve(&old, before->count))
        return ingot_fail_memory(err);
    for (size_t i = 0; i < before->count; i++)
        ingot_name_index_add(&old, before->items[i].message, strlen(before->items[i].message), i);
    for (size_t i = 0; i < after->count; i++) {
        const ingot_note *note = &after->items[i];
        if (ingot_name_index_find(&old, note->message, strlen(note->message)) == INGOT_NO_INDEX)
            ingot_notes_add(out, note->severity, note->tensor, "%s", note->message);
    }
    ingot_name_index_free(&old);
    return INGOT_OK;
}

/* Warns of what llama.cpp would now refuse, and did not before. */
static ingot_status apply_changes(editor *e, ingot_error *err) {
    ingot_notes before = {0}, after = {0};
    ingot_status status = ingot_check_loadable(e->model, &before, err);
    if (status == INGOT_OK)
        status = ingot_changes_apply(e->changes, e->change_count, e->options.set, e->model, &e->keys, &e->notes, err);
    if (status == INGOT_OK) status = ingot_check_loadable(e->model, &after, err);
    if (status == INGOT_OK) status = add_new_notes(&before, &after, &e->notes, err);
    ingot_notes_free(&after);
    ingot_notes_free(&before);
    return status;
}

static ingot_status run(editor *e, const char *path, ingot_error *err) {
    if (e->options.output && strcmp(e->options.output, path) == 0) e->options.output = NULL;
    if (!e->options.output && ingot_is_address(path))
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "an address cannot be edited in place; use --output");
    INGOT_TRY(ingot_model_open(path, &(ingot_open_options){sizeof(ingot_open_options), .raw = true}, &e->model, err));
    if (!e->model->container->rewrite) {
        return ingot_in_file(path,
                             ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                        "only GGUF and safetensors metadata can be edited, and this is %s",
                                        e->model->container->name),
                             err);
    }
    INGOT_TRY(list_parts(e, err));
    if (e->options.output) INGOT_TRY(ingot_in_file(path, check_output(e, err), err));
    INGOT_TRY(apply_changes(e, err));
    for (size_t i = 0; i < e->part_count; i++) INGOT_TRY(plan_part(e, i, err));
    return write_files(e, err);
}

ingot_status ingot_edit(const char *path, const ingot_change *changes, size_t count, const ingot_edit_options *options,
                        ingot_report **report, ingot_error *err) {
    if (report) *report = NULL;
    INGOT_REQUIRE(path && (changes || count == 0), err);
    editor e = {.changes = changes, .change_count = count};
    INGOT_TRY(ingot_options_read(options, &e.options, sizeof e.options, err));
    const ingot_status status = run(&e, path, err);
    for (size_t i = 0; i < e.file_count; i++) {
        ingot_staged_close(&e.staged[i]);
        ingot_tensor_release(e.files[i].data);
        ingot_bytes_free(&e.files[i].rewrite.header);
        free(e.files[i].path);
    }
    ingot_name_list_free(&e.keys);
    free(e.staged);
    free(e.files);
    free(e.parts);
    ingot_model_close(e.model);
    return ingot_report_finish(&e.notes, status, report, err);
}

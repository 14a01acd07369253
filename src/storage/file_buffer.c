/* Buffers over files, read on demand or mapped. A process may have only so many descriptors and mappings, and a model
 * may have more shards and tensors than that. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/file.h"
#include "os/memory.h"
#include "storage/buffer.h"

typedef struct {
    char *path;                    /* Absolute, since the working folder may change. */
    ingot_os_facts facts;          /* When it was opened. */
    ingot_os_file handle;          /* INGOT_OS_NO_FILE if none could be spared. Then each use opens the file again. */
    _Atomic(ingot_buffer *) whole; /* NULL, or a mapping of all of it. */
} file_source;

static void release_file(void *context) {
    file_source *file = context;
    ingot_buffer_release(file->whole);
    ingot_os_close(file->handle);
    free(file->path);
    free(file);
}

static file_source *file_of(const ingot_buffer *buffer) {
    return buffer->source.release == release_file ? buffer->source.context : NULL;
}

/* ---- Descriptors */

static ingot_status fail_replaced(ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_IO, "it was replaced, changed or removed while in use; try again");
}

/* While no descriptor holds a file, a later one may be given its identity. That has another time of change. */
static bool is_same(const file_source *file, const ingot_os_facts *now) {
    return ingot_os_same_file(file->facts.identity, now->identity) &&
           (file->handle != INGOT_OS_NO_FILE || (file->facts.changed == now->changed && file->facts.size == now->size));
}

static ingot_status borrow_handle(const file_source *file, ingot_os_file *out, ingot_error *err) {
    *out = file->handle;
    if (*out != INGOT_OS_NO_FILE) return INGOT_OK;
    ingot_os_facts now;
    const ingot_status status = ingot_file_open(file->path, out, &now, err);
    if (status != INGOT_OK) return status == INGOT_ERR_NOT_FOUND ? fail_replaced(err) : status;
    if (is_same(file, &now)) return INGOT_OK;
    ingot_os_close(*out);
    return fail_replaced(err);
}

static ingot_status return_handle(const file_source *file, ingot_os_file handle, ingot_status status) {
    if (handle != file->handle) ingot_os_close(handle);
    return status;
}

const ingot_os_facts *ingot_buffer_file_facts(const ingot_buffer *buffer) {
    const file_source *file = file_of(buffer);
    return file ? &file->facts : NULL;
}

ingot_status ingot_buffer_check_unreplaced(const ingot_buffer *buffer, ingot_error *err) {
    const file_source *file = file_of(buffer);
    ingot_os_facts now;
    return !file || (ingot_os_path_facts(file->path, &now) == 0 && is_same(file, &now)) ? INGOT_OK : fail_replaced(err);
}

/* ---- Reading */

static ingot_status read_file(void *context, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    ingot_os_file handle;
    INGOT_TRY(borrow_handle(context, &handle, err));
    return return_handle(context, handle, ingot_file_read_at(handle, offset, dst, length, err));
}

/* The system's own reading ahead sees to short ranges. Of a very long one, the rest might be evicted before its turn.
 */
static void advise_file(void *context, uint64_t offset, uint64_t length, ingot_read_notice notice) {
    enum { SHORTEST = 32 << 10, LONGEST = 256 << 20 };
    ingot_os_file handle;
    if (notice != INGOT_WILL_READ || length < SHORTEST || borrow_handle(context, &handle, NULL) != INGOT_OK) return;
    ingot_os_start_reading(handle, offset, ingot_min(length, LONGEST));
    return_handle(context, handle, INGOT_OK);
}

static const ingot_read_advice file_advice = {advise_file, .lead = 32 << 20};

static ingot_status open_file(const char *path, file_source *file, ingot_buffer **out, ingot_error *err) {
    ingot_os_file handle;
    INGOT_TRY(ingot_file_open(path, &handle, &file->facts, err));
    /* The other half is for outputs, and for the rest of the program. */
    if (ingot_os_share_of_files_open(handle) < 0.5) file->handle = handle;
    INGOT_TRY(return_handle(file, handle, ingot_check_os(ingot_os_absolute(path, &file->path), "cannot open", err)));
    const ingot_buffer_source source = {
        .read = read_file, .release = release_file, .context = file, .advice = &file_advice};
    return ingot_buffer_new(source, NULL, file->facts.size, out, err);
}

ingot_status ingot_buffer_open_file(const char *path, ingot_buffer **out, ingot_error *err) {
    INGOT_REQUIRE(path && out, err);
    *out = NULL;
    file_source *file = malloc(sizeof *file);
    if (!file) return ingot_fail_memory(err);
    *file = (file_source){.handle = INGOT_OS_NO_FILE};
    const ingot_status status = open_file(path, file, out, err);
    if (status != INGOT_OK) release_file(file);
    return status;
}

/* ---- Mapping */

/* A range gets a mapping of its own, so that a borrower who writes to it in spite of all changes no one else's values.
 * Past a quarter of what Linux allows a process, the ranges of a file share one. */
enum { MOST_OWN_MAPPINGS = 1 << 14 };
static atomic_size_t mapping_count;

typedef struct {
    void *start;
    size_t size;
} mapping;

static void release_mapping(void *context) {
    mapping *mapped = context;
    ingot_os_unmap(mapped->start, mapped->size);
    mapping_count--;
    free(mapped);
}

static ingot_status map_range(ingot_os_file handle, uint64_t offset, uint64_t size, ingot_buffer **out,
                              ingot_error *err) {
    const uint64_t lead = offset % ingot_os_mapping_alignment();
    mapping *mapped = malloc(sizeof *mapped);
    if (!mapped) return ingot_fail_memory(err);
    mapped->size = lead + size;
    const int cause = ingot_os_map(handle, offset - lead, mapped->size, &mapped->start);
    if (cause) {
        free(mapped);
        return ingot_fail_os(err, cause, "cannot map");
    }
    mapping_count++;
    const ingot_buffer_source source = {.release = release_mapping, .context = mapped};
    const ingot_status status = ingot_buffer_new(source, (uint8_t *)mapped->start + lead, size, out, err);
    if (status != INGOT_OK) release_mapping(mapped);
    return status;
}

static ingot_status map_file(file_source *file, ingot_os_file handle, uint64_t offset, uint64_t size,
                             ingot_buffer **out, ingot_error *err) {
    ingot_os_facts now;
    INGOT_TRY(ingot_check_os(ingot_os_file_facts(handle, &now), "cannot map", err));
    if (now.size < offset + size) {
        return ingot_fail(err, INGOT_ERR_TRUNCATED, "truncated while open: byte %" PRIu64 " is gone",
                          offset + size - 1);
    }
    if (mapping_count < MOST_OWN_MAPPINGS) return map_range(handle, offset, size, out, err);
    if (!file->whole) {
        ingot_buffer *whole, *none = NULL;
        INGOT_TRY(map_range(handle, 0, file->facts.size, &whole, err));
        if (!atomic_compare_exchange_strong(&file->whole, &none, whole)) ingot_buffer_release(whole);
    }
    return ingot_buffer_slice(file->whole, offset, size, out, err);
}

ingot_status ingot_buffer_map(ingot_buffer *buffer, ingot_buffer **out, ingot_error *err) {
    INGOT_REQUIRE(buffer && out, err);
    *out = NULL;
    INGOT_TRY(ingot_buffer_check_on_host(buffer, err));
    if (buffer->data) {
        *out = ingot_buffer_retain(buffer);
        return INGOT_OK;
    }
    file_source *file = file_of(buffer);
    if (!file || buffer->size == 0) return ingot_buffer_copy_range(buffer, 0, buffer->size, out, err);
    ingot_os_file handle;
    INGOT_TRY(borrow_handle(file, &handle, err));
    return return_handle(file, handle, map_file(file, handle, buffer->offset, buffer->size, out, err));
}

ingot_status ingot_buffer_map_file(const char *path, ingot_buffer **out, ingot_error *err) {
    INGOT_REQUIRE(path && out, err);
    *out = NULL;
    ingot_buffer *file;
    INGOT_TRY(ingot_buffer_open_file(path, &file, err));
    const ingot_status status = ingot_buffer_map(file, out, err);
    ingot_buffer_release(file);
    return status;
}

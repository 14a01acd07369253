/* Buffers over files, read on demand or mapped. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/file.h"
#include "os/memory.h"
#include "storage/buffer.h"

/* The context of both kinds of buffer: it has an open file or a mapping. */
typedef struct {
    ingot_os_file handle;
    void *mapping;
    size_t mapping_size;
} file_source;

static void close_file(const file_source *file) {
    if (file->mapping) ingot_os_unmap(file->mapping, file->mapping_size);
    ingot_os_close(file->handle);
}

static void release_file(void *context) {
    close_file(context);
    free(context);
}

static ingot_status read_file(void *context, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    return ingot_file_read_at(((const file_source *)context)->handle, offset, dst, length, err);
}

/* Closes `file` on failure. */
static ingot_status adopt_file(file_source file, uint8_t *data, uint64_t size, ingot_buffer **out, ingot_error *err) {
    file_source *context = malloc(sizeof *context);
    const ingot_buffer_source source = {.read = read_file, .release = release_file, .context = context};
    if (context && ingot_buffer_new(source, data, size, out, err) == INGOT_OK) {
        *context = file;
        return INGOT_OK;
    }
    free(context);
    close_file(&file);
    return ingot_fail_memory(err);
}

ingot_status ingot_buffer_open_file(const char *path, ingot_buffer **out, ingot_error *err) {
    INGOT_REQUIRE(path && out, err);
    *out = NULL;
    ingot_os_file handle;
    ingot_os_facts facts;
    INGOT_TRY(ingot_file_open(path, &handle, &facts, err));
    const file_source file = {.handle = handle};
    return adopt_file(file, NULL, facts.size, out, err);
}

ingot_os_file ingot_buffer_file(const ingot_buffer *buffer) {
    return buffer->source.release == release_file ? ((const file_source *)buffer->source.context)->handle
                                                  : INGOT_OS_NO_FILE;
}

static ingot_status map_range(ingot_os_file handle, uint64_t offset, uint64_t size, ingot_buffer **out,
                              ingot_error *err) {
    ingot_os_facts facts;
    INGOT_TRY(ingot_check_os(ingot_os_file_facts(handle, &facts), "cannot map", err));
    if (facts.size < offset + size) {
        return ingot_fail(err, INGOT_ERR_TRUNCATED, "truncated while open: byte %" PRIu64 " is gone",
                          offset + size - 1);
    }
    const uint64_t lead = offset % ingot_os_mapping_alignment();
    void *mapping;
    INGOT_TRY(ingot_check_os(ingot_os_map(handle, offset - lead, lead + size, &mapping), "cannot map", err));
    const file_source file = {INGOT_OS_NO_FILE, mapping, lead + size};
    return adopt_file(file, (uint8_t *)mapping + lead, size, out, err);
}

ingot_status ingot_buffer_map(ingot_buffer *buffer, ingot_buffer **out, ingot_error *err) {
    INGOT_REQUIRE(buffer && out, err);
    *out = NULL;
    INGOT_TRY(ingot_buffer_check_on_host(buffer, err));
    if (buffer->data) {
        *out = ingot_buffer_retain(buffer);
        return INGOT_OK;
    }
    const ingot_os_file handle = ingot_buffer_file(buffer);
    if (handle == INGOT_OS_NO_FILE || buffer->size == 0)
        return ingot_buffer_copy_range(buffer, 0, buffer->size, out, err);
    return map_range(handle, buffer->offset, buffer->size, out, err);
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

/* Buffers over files, read with pread or mapped. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "storage/buffer.h"

/* The context of both kinds of buffer: it has a descriptor or a mapping. */
typedef struct {
    int descriptor;
    void *mapping;
    size_t mapping_size;
} file_source;

static void close_file(const file_source *file) {
    if (file->mapping) munmap(file->mapping, file->mapping_size);
    if (file->descriptor >= 0) close(file->descriptor);
}

static void release_file(void *context) {
    close_file(context);
    free(context);
}

static ingot_status read_file(void *context, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    return ingot_file_read_at(((const file_source *)context)->descriptor, offset, dst, length, err);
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
    int descriptor;
    struct stat facts;
    INGOT_TRY(ingot_file_open(path, &descriptor, &facts, err));
    const file_source file = {.descriptor = descriptor};
    return adopt_file(file, NULL, (uint64_t)facts.st_size, out, err);
}

int ingot_buffer_descriptor(const ingot_buffer *buffer) {
    return buffer->source.release == release_file ? ((const file_source *)buffer->source.context)->descriptor : -1;
}

/* The library never writes to a mapping, but a borrower may ignore that it is read-only, as PyTorch does. Such a write
 * then gets a private copy of its page instead of a SIGSEGV. A limit on writable memory can rule that out. */
static void *map_privately(int descriptor, uint64_t offset, size_t size) {
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, (off_t)offset);
    return mapping != MAP_FAILED ? mapping : mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, (off_t)offset);
}

static ingot_status map_range(int descriptor, uint64_t offset, uint64_t size, ingot_buffer **out, ingot_error *err) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) return ingot_fail_os(err, errno, "cannot map");
    if ((uint64_t)facts.st_size < offset + size) {
        return ingot_fail(err, INGOT_ERR_TRUNCATED, "truncated while open: byte %" PRIu64 " is gone",
                          offset + size - 1);
    }
    const uint64_t lead = offset % (uint64_t)sysconf(_SC_PAGESIZE);
    uint8_t *mapping = map_privately(descriptor, offset - lead, lead + size);
    if (mapping == MAP_FAILED) return ingot_fail_os(err, errno, "cannot map");
    const file_source file = {-1, mapping, lead + size};
    return adopt_file(file, mapping + lead, size, out, err);
}

ingot_status ingot_buffer_map(ingot_buffer *buffer, ingot_buffer **out, ingot_error *err) {
    INGOT_REQUIRE(buffer && out, err);
    *out = NULL;
    INGOT_TRY(ingot_buffer_check_on_host(buffer, err));
    if (buffer->data) {
        *out = ingot_buffer_retain(buffer);
        return INGOT_OK;
    }
    const int descriptor = ingot_buffer_descriptor(buffer);
    if (descriptor < 0 || buffer->size == 0) return ingot_buffer_copy_range(buffer, 0, buffer->size, out, err);
    return map_range(descriptor, buffer->offset, buffer->size, out, err);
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

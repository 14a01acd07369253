/* Inside a buffer. */
#ifndef INGOT_STORAGE_BUFFER_H
#define INGOT_STORAGE_BUFFER_H

#include <ingot/buffer.h>

#include "base/memory.h"
#include "os/file.h"
#include "storage/backend/backend.h"

/* Where the bytes come from. A slice has the same source as its root. */
typedef struct {
    ingot_device device;
    const ingot_backend_ops *backend; /* NULL unless `context` is an allocation of this backend. */
    ingot_read_fn read;               /* Not used if the buffer has `data`. */
    ingot_release_fn release;
    void *context;
    bool is_writable;
} ingot_buffer_source;

struct ingot_buffer {
    ingot_refcount references;
    ingot_buffer *root; /* For a slice, the buffer that owns the source. Otherwise NULL. */
    ingot_buffer_source source;
    uint64_t offset; /* Of the first byte, within the source. */
    uint64_t size;
    uint8_t *data; /* The first byte, if the host can address it. */
};

/* Owns the source if it succeeds. */
ingot_status ingot_buffer_new(ingot_buffer_source source, uint8_t *data, uint64_t size, ingot_buffer **out,
                              ingot_error *err);

/* ingot_buffer_allocate() on a backend that has been found already. */
ingot_status ingot_buffer_allocate_with(const ingot_backend_ops *backend, ingot_device device, uint64_t size,
                                        ingot_buffer **out, ingot_error *err);

/* A copy on `device` of a range that lies within the buffer. */
ingot_status ingot_buffer_copy_range_to(const ingot_buffer *buffer, uint64_t offset, uint64_t length,
                                        ingot_device device, ingot_buffer **out, ingot_error *err);

/* `count` F32 values on the buffer's device, whose backend decodes `dtype`. Their blocks lie within the buffer. */
ingot_status ingot_buffer_decode(const ingot_buffer *buffer, uint64_t offset, ingot_dtype dtype, uint64_t count,
                                 ingot_buffer **out, ingot_error *err);

/* Fails with INGOT_ERR_WRONG_BACKEND for a device's buffer. */
ingot_status ingot_buffer_check_on_host(const ingot_buffer *buffer, ingot_error *err);

/* The file that the buffer reads at `buffer->offset`, which stays the buffer's own, or INGOT_OS_NO_FILE. */
ingot_os_file ingot_buffer_file(const ingot_buffer *buffer);

#endif

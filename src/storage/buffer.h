/* Inside a buffer. */
#ifndef INGOT_STORAGE_BUFFER_H
#define INGOT_STORAGE_BUFFER_H

#include <ingot/buffer.h>

#include "base/memory.h"
#include "os/file.h"
#include "storage/backend/backend.h"

/* A run announces each range that it will read, in order and ahead of time. It later follows each such notice with one
 * that it is done with the same range, whether or not it read it. Ranges may overlap, and may hold more than is read.
 */
typedef enum {
    INGOT_WILL_READ,
    INGOT_WILL_READ_AGAIN, /* Only to a remote source, as the run starts: once it has these bytes, it should keep them.
                            */
    INGOT_HAS_READ,
} ingot_read_notice;

/* For a source that gains by knowing what will be read. Reads that no one announced must work too. */
typedef struct {
    /* Threads may call it at once. It should not wait. */
    void (*advise)(void *context, uint64_t offset, uint64_t length, ingot_read_notice notice);
    uint64_t lead;  /* How many bytes ahead of the workers it wants to be told. */
    bool is_remote; /* It keeps little of what was read, and reading that again is dear. */
} ingot_read_advice;

/* Where the bytes come from. A slice has the same source as its root. */
typedef struct {
    ingot_device device;
    const ingot_backend_ops *backend; /* NULL unless `context` is an allocation of this backend. */
    ingot_read_fn read;               /* Not used if the buffer has `data`. */
    ingot_release_fn release;
    void *context;
    bool is_writable;
    /* NULL, or a buffer whose bytes from `mirrored_at` on `read` passes through unchanged, as a checksum does. */
    const ingot_buffer *mirrored;
    uint64_t mirrored_at;
    const ingot_read_advice *advice; /* May be NULL. */
    const ingot_buffer *inner;       /* See ingot_buffer_pass_advice(). */
    uint64_t inner_offset;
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

/* Whether the bytes of `part` are a range of those of `whole`, and if so where that starts. */
bool ingot_buffer_lies_in(const ingot_buffer *part, const ingot_buffer *whole, uint64_t *offset);

/* Fails with INGOT_ERR_WRONG_BACKEND for a device's buffer. */
ingot_status ingot_buffer_check_on_host(const ingot_buffer *buffer, ingot_error *err);

/* For a new buffer whose bytes are made one for one from those of `inner` from `offset`, which it keeps alive. */
static inline void ingot_buffer_pass_advice(ingot_buffer *wrapper, const ingot_buffer *inner, uint64_t offset) {
    wrapper->source.inner = inner;
    wrapper->source.inner_offset = offset;
}

/* The local file that the buffer reads, as it was when it was opened. NULL if it reads none, or maps one. */
const ingot_os_facts *ingot_buffer_file_facts(const ingot_buffer *buffer);
/* Fails if the buffer reads a local file whose path now leads to another, or to none. */
ingot_status ingot_buffer_check_unreplaced(const ingot_buffer *buffer, ingot_error *err);

#endif

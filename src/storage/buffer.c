#include "storage/buffer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"

ingot_status ingot_buffer_new(ingot_buffer_source source, uint8_t *data, uint64_t size, ingot_buffer **out,
                              ingot_error *err) {
    *out = malloc(sizeof **out);
    if (!*out) return ingot_fail_memory(err);
    **out = (ingot_buffer){.references = 1, .source = source, .size = size, .data = data};
    return INGOT_OK;
}

ingot_buffer *ingot_buffer_retain(ingot_buffer *buffer) {
    if (buffer) ingot_refcount_add(&buffer->references);
    return buffer;
}

void ingot_buffer_release(ingot_buffer *buffer) {
    if (!buffer || !ingot_refcount_drop(&buffer->references)) return;
    if (buffer->root) {
        ingot_buffer_release(buffer->root);
    } else if (buffer->source.release) {
        buffer->source.release(buffer->source.context);
    }
    free(buffer);
}

uint64_t ingot_buffer_size(const ingot_buffer *buffer) { return buffer->size; }
ingot_device ingot_buffer_device(const ingot_buffer *buffer) { return buffer->source.device; }

/* Acquiring orders the caller's writes after the reads of holders that have just let go. */
bool ingot_buffer_is_unique(const ingot_buffer *buffer) {
    return atomic_load_explicit(&buffer->references, memory_order_acquire) == 1 &&
           (!buffer->root || ingot_buffer_is_unique(buffer->root));
}

static ingot_status check_range(const ingot_buffer *buffer, uint64_t offset, uint64_t length, ingot_error *err) {
    if (ingot_range_fits(offset, length, buffer->size)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_INDEX_OUT_OF_BOUNDS,
                      "%" PRIu64 " bytes at offset %" PRIu64 " run past the end of a buffer of %" PRIu64, length,
                      offset, buffer->size);
}

/* Releases `memory` on failure. */
static ingot_status adopt(const ingot_backend_ops *backend, ingot_device device, void *memory, uint64_t size,
                          ingot_buffer **out, ingot_error *err) {
    const ingot_buffer_source source = {device,           backend, backend->download,
                                        backend->release, memory,  .is_writable = true};
    uint8_t *data = backend->host_address ? backend->host_address(memory) : NULL;
    const ingot_status status = ingot_buffer_new(source, data, size, out, err);
    if (status != INGOT_OK) backend->release(memory);
    return status;
}

ingot_status ingot_buffer_allocate_with(const ingot_backend_ops *backend, ingot_device device, uint64_t size,
                                        ingot_buffer **out, ingot_error *err) {
    *out = NULL;
    void *memory;
    INGOT_TRY(backend->allocate(device.index, size, &memory, err));
    return adopt(backend, device, memory, size, out, err);
}

ingot_status ingot_buffer_allocate(ingot_device device, uint64_t size, ingot_buffer **out, ingot_error *err) {
    INGOT_REQUIRE(out, err);
    *out = NULL;
    const ingot_backend_ops *backend;
    INGOT_TRY(ingot_backend_find(device, &backend, err));
    return ingot_buffer_allocate_with(backend, device, size, out, err);
}

/* A zero-filled buffer on the same device as `neighbour`. */
static ingot_status allocate_beside(const ingot_buffer *neighbour, uint64_t size, ingot_buffer **out,
                                    ingot_error *err) {
    const ingot_backend_ops *backend = neighbour->source.backend ? neighbour->source.backend : &ingot_backend_cpu;
    return ingot_buffer_allocate_with(backend, neighbour->source.device, size, out, err);
}

ingot_status ingot_buffer_copy_of(const void *data, size_t size, ingot_buffer **out, ingot_error *err) {
    INGOT_REQUIRE(out, err);
    *out = NULL;
    INGOT_REQUIRE(data || size == 0, err);
    INGOT_TRY(ingot_buffer_allocate((ingot_device){0}, size, out, err));
    return ingot_buffer_write(out, 0, data, size, err); /* In place in host memory, so it cannot fail. */
}

static ingot_status wrap(uint8_t *data, size_t size, ingot_buffer_source source, ingot_buffer **out, ingot_error *err) {
    static _Alignas(INGOT_ALIGNMENT) uint8_t no_bytes[1]; /* A NULL `data` would mean "not in host memory". */
    INGOT_REQUIRE(out, err);
    *out = NULL;
    INGOT_REQUIRE(data || size == 0, err);
    return ingot_buffer_new(source, data ? data : no_bytes, size, out, err);
}

ingot_status ingot_buffer_wrap(const void *data, size_t size, ingot_release_fn release, void *context,
                               ingot_buffer **out, ingot_error *err) {
    return wrap((uint8_t *)data, size, (ingot_buffer_source){.release = release, .context = context}, out, err);
}

ingot_status ingot_buffer_wrap_mutable(void *data, size_t size, ingot_release_fn release, void *context,
                                       ingot_buffer **out, ingot_error *err) {
    const ingot_buffer_source source = {.release = release, .context = context, .is_writable = true};
    return wrap(data, size, source, out, err);
}

ingot_status ingot_buffer_from_reader(uint64_t size, ingot_read_fn read, ingot_release_fn release, void *context,
                                      ingot_buffer **out, ingot_error *err) {
    INGOT_REQUIRE(out, err);
    *out = NULL;
    INGOT_REQUIRE(read, err);
    const ingot_buffer_source source = {.read = read, .release = release, .context = context};
    return ingot_buffer_new(source, NULL, size, out, err);
}

ingot_status ingot_buffer_slice(ingot_buffer *buffer, uint64_t offset, uint64_t length, ingot_buffer **out,
                                ingot_error *err) {
    INGOT_REQUIRE(buffer && out, err);
    *out = NULL;
    INGOT_TRY(check_range(buffer, offset, length, err));
    INGOT_TRY(ingot_buffer_new(buffer->source, buffer->data ? buffer->data + offset : NULL, length, out, err));
    (*out)->root = ingot_buffer_retain(buffer->root ? buffer->root : buffer);
    (*out)->offset = buffer->offset + offset;
    return INGOT_OK;
}

bool ingot_buffer_lies_in(const ingot_buffer *part, const ingot_buffer *whole, uint64_t *offset) {
    if ((part->root ? part->root : part) == (whole->root ? whole->root : whole)) {
        *offset = part->offset - whole->offset;
        return true;
    }
    if (!part->source.mirrored || !ingot_buffer_lies_in(part->source.mirrored, whole, offset)) return false;
    *offset += part->source.mirrored_at + part->offset;
    return true;
}

ingot_status ingot_buffer_read(const ingot_buffer *buffer, uint64_t offset, void *dst, size_t length,
                               ingot_error *err) {
    INGOT_REQUIRE(buffer && (dst || length == 0), err);
    INGOT_TRY(check_range(buffer, offset, length, err));
    if (length == 0) return INGOT_OK;
    if (!buffer->data) return buffer->source.read(buffer->source.context, buffer->offset + offset, dst, length, err);
    memcpy(dst, buffer->data + offset, length);
    return INGOT_OK;
}

/* Writes in place. */
static ingot_status store(ingot_buffer *buffer, uint64_t offset, const void *src, size_t length, ingot_error *err) {
    if (length == 0) return INGOT_OK;
    if (!buffer->data)
        return buffer->source.backend->upload(buffer->source.context, buffer->offset + offset, src, length, err);
    memmove(buffer->data + offset, src, length);
    return INGOT_OK;
}

/* Fills all of the new buffer `to` from `offset` in `from`. */
static ingot_status transfer(const ingot_buffer *from, uint64_t offset, ingot_buffer *to, ingot_error *err) {
    enum { PIECE_BYTES = 4 << 20 };
    if (to->data) return ingot_buffer_read(from, offset, to->data, to->size, err);
    if (from->data) return store(to, 0, from->data + offset, to->size, err);
    uint8_t *piece = ingot_allocate_aligned(ingot_min(to->size, PIECE_BYTES));
    if (!piece) return ingot_fail_memory(err);
    ingot_status status = INGOT_OK;
    for (uint64_t done = 0; done < to->size && status == INGOT_OK; done += PIECE_BYTES) {
        const size_t length = ingot_min(to->size - done, PIECE_BYTES);
        status = ingot_buffer_read(from, offset + done, piece, length, err);
        if (status == INGOT_OK) status = store(to, done, piece, length, err);
    }
    ingot_free_aligned(piece);
    return status;
}

static ingot_status copy_through_host(const ingot_buffer *buffer, uint64_t offset, uint64_t length, ingot_device device,
                                      ingot_buffer **out, ingot_error *err) {
    INGOT_TRY(ingot_buffer_allocate(device, length, out, err));
    const ingot_status status = transfer(buffer, offset, *out, err);
    if (status != INGOT_OK) {
        ingot_buffer_release(*out);
        *out = NULL;
    }
    return status;
}

ingot_status ingot_buffer_copy_range(const ingot_buffer *buffer, uint64_t offset, uint64_t length, ingot_buffer **out,
                                     ingot_error *err) {
    INGOT_REQUIRE(buffer && out, err);
    *out = NULL;
    INGOT_TRY(check_range(buffer, offset, length, err));
    const ingot_buffer_source *source = &buffer->source;
    if (length == 0) return allocate_beside(buffer, 0, out, err);
    if (!source->backend) return copy_through_host(buffer, offset, length, source->device, out, err);
    void *memory;
    INGOT_TRY(source->backend->copy_range(source->context, buffer->offset + offset, length, &memory, err));
    return adopt(source->backend, source->device, memory, length, out, err);
}

ingot_status ingot_buffer_copy_range_to(const ingot_buffer *buffer, uint64_t offset, uint64_t length,
                                        ingot_device device, ingot_buffer **out, ingot_error *err) {
    return ingot_same_device(device, buffer->source.device)
               ? ingot_buffer_copy_range(buffer, offset, length, out, err)
               : copy_through_host(buffer, offset, length, device, out, err);
}

ingot_status ingot_buffer_copy_to(const ingot_buffer *buffer, ingot_device device, ingot_buffer **out,
                                  ingot_error *err) {
    INGOT_REQUIRE(buffer && out, err);
    return ingot_buffer_copy_range_to(buffer, 0, buffer->size, device, out, err);
}

ingot_status ingot_buffer_decode(const ingot_buffer *buffer, uint64_t offset, ingot_dtype dtype, uint64_t count,
                                 ingot_buffer **out, ingot_error *err) {
    const ingot_buffer_source *source = &buffer->source;
    if (count == 0) return allocate_beside(buffer, 0, out, err);
    uint64_t size;
    void *memory;
    INGOT_TRY(ingot_dtype_storage_bytes(INGOT_DTYPE_F32, count, &size, err));
    INGOT_TRY(source->backend->decode(source->context, buffer->offset + offset, dtype, count, &memory, err));
    return adopt(source->backend, source->device, memory, size, out, err);
}

ingot_status ingot_buffer_clone(ingot_buffer *buffer, ingot_buffer **out, ingot_error *err) {
    INGOT_REQUIRE(buffer && out, err);
    const bool caller_may_write = buffer->source.is_writable && !buffer->source.backend;
    if (caller_may_write) return ingot_buffer_copy_range(buffer, 0, buffer->size, out, err);
    *out = ingot_buffer_retain(buffer);
    return INGOT_OK;
}

ingot_status ingot_buffer_check_on_host(const ingot_buffer *buffer, ingot_error *err) {
    const ingot_device device = buffer->source.device;
    if (device.backend == INGOT_BACKEND_CPU) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_WRONG_BACKEND,
                      "the bytes are on %s:%" PRIu32 " and have no host address; copy them to the CPU first",
                      ingot_backend_name(device.backend), device.index);
}

ingot_status ingot_buffer_data(const ingot_buffer *buffer, const void **out, ingot_error *err) {
    INGOT_REQUIRE(buffer && out, err);
    INGOT_TRY(ingot_buffer_check_on_host(buffer, err));
    if (!buffer->data) {
        return ingot_fail(err, INGOT_ERR_WRONG_BACKEND,
                          "the bytes are read on demand and have no host address; map the buffer first");
    }
    *out = buffer->data;
    return INGOT_OK;
}

/* `buffer` itself if it can be written in place, or else a new private copy. */
static ingot_status writable_form(ingot_buffer *buffer, ingot_buffer **out, ingot_error *err) {
    *out = buffer;
    if (buffer->source.is_writable && ingot_buffer_is_unique(buffer)) return INGOT_OK;
    return ingot_buffer_copy_range(buffer, 0, buffer->size, out, err);
}

ingot_status ingot_buffer_write(ingot_buffer **buffer, uint64_t offset, const void *src, size_t length,
                                ingot_error *err) {
    INGOT_REQUIRE(buffer && *buffer && (src || length == 0), err);
    INGOT_TRY(check_range(*buffer, offset, length, err));
    ingot_buffer *writable;
    INGOT_TRY(writable_form(*buffer, &writable, err));
    const ingot_status status = store(writable, offset, src, length, err);
    if (writable != *buffer) ingot_buffer_release(status == INGOT_OK ? *buffer : writable);
    if (status == INGOT_OK) *buffer = writable;
    return status;
}

ingot_status ingot_buffer_mutable_data(ingot_buffer **buffer, void **out, ingot_error *err) {
    INGOT_REQUIRE(buffer && *buffer && out, err);
    INGOT_TRY(ingot_buffer_check_on_host(*buffer, err));
    INGOT_TRY(ingot_buffer_write(buffer, 0, NULL, 0, err));
    *out = (*buffer)->data;
    return INGOT_OK;
}

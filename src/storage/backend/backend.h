/* What a kind of device implements. Adding one is a file or a folder here, and a row in backends.c. */
#ifndef INGOT_STORAGE_BACKEND_H
#define INGOT_STORAGE_BACKEND_H

#include <ingot/buffer.h>
#include <ingot/dtype.h>

/* `memory` is the backend's own record of one allocation, which knows its device. Callers check indices and ranges,
 * and never transfer an empty range; an allocation may be empty. Any function may run on any thread. */
typedef struct {
    uint32_t (*device_count)(void);
    const char *(*failure)(void); /* NULL in a backend with no driver. See ingot_backend_failure(). */
    const char *(*describe)(uint32_t index);
    ingot_status (*allocate)(uint32_t index, uint64_t size, void **memory, ingot_error *err); /* Zero-filled. */
    ingot_status (*upload)(void *memory, uint64_t offset, const void *src, size_t length, ingot_error *err);
    ingot_read_fn download;
    /* Makes a new allocation on the same device. */
    ingot_status (*copy_range)(void *memory, uint64_t offset, uint64_t length, void **copy, ingot_error *err);
    ingot_release_fn release;
    uint8_t *(*host_address)(void *memory);   /* NULL in a backend whose memory the host cannot address. */
    uint64_t (*device_address)(void *memory); /* NULL in a backend whose memory other libraries cannot address. */
    /* These two are NULL in a backend that decodes nothing. `decode` makes a new allocation of `count` F32 values on
     * the same device, from whole blocks at any `offset`. They are bit for bit those of ingot_decode(). */
    bool (*decodes)(ingot_dtype dtype);
    ingot_status (*decode)(void *memory, uint64_t offset, ingot_dtype dtype, uint64_t count, void **values,
                           ingot_error *err);
} ingot_backend_ops;

extern const ingot_backend_ops ingot_backend_cpu, ingot_backend_cuda, ingot_backend_vulkan;

static inline bool ingot_same_device(ingot_device a, ingot_device b) {
    return a.backend == b.backend && a.index == b.index;
}

/* Fails with INGOT_ERR_BACKEND_UNAVAILABLE unless the device is there. */
ingot_status ingot_backend_find(ingot_device device, const ingot_backend_ops **out, ingot_error *err);

#endif

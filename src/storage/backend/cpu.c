/* Host memory. An allocation is a block from the C library, whose bytes start at its first aligned address. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "os/memory.h"
#include "storage/backend/backend.h"

static uint32_t device_count(void) { return 1; }

static const char *describe(uint32_t index) {
    (void)index;
    return "host memory";
}

static uint8_t *host_address(void *memory) { return (uint8_t *)memory + -(uintptr_t)memory % INGOT_ALIGNMENT; }

/* calloc rather than aligned_alloc and memset: fresh pages are zero already, and stay untouched until they are used. */
static ingot_status allocate(uint32_t index, uint64_t size, void **memory, ingot_error *err) {
    (void)index;
    *memory = size <= PTRDIFF_MAX - INGOT_ALIGNMENT ? calloc(size + INGOT_ALIGNMENT, 1) : NULL;
    if (!*memory) return ingot_fail(err, INGOT_ERR_NO_MEMORY, "out of memory for a buffer of %" PRIu64 " bytes", size);
    ingot_os_prefer_huge_pages(*memory, size);
    return INGOT_OK;
}

static ingot_status upload(void *memory, uint64_t offset, const void *src, size_t length, ingot_error *err) {
    (void)err;
    memcpy(host_address(memory) + offset, src, length);
    return INGOT_OK;
}

static ingot_status download(void *memory, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    (void)err;
    memcpy(dst, host_address(memory) + offset, length);
    return INGOT_OK;
}

static ingot_status copy_range(void *memory, uint64_t offset, uint64_t length, void **copy, ingot_error *err) {
    INGOT_TRY(allocate(0, length, copy, err));
    return download(memory, offset, host_address(*copy), length, err);
}

const ingot_backend_ops ingot_backend_cpu = {
    .device_count = device_count,
    .describe = describe,
    .allocate = allocate,
    .upload = upload,
    .download = download,
    .copy_range = copy_range,
    .release = free,
    .host_address = host_address,
};

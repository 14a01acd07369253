/* The table of backends, and the names of devices. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/text.h"
#include "storage/backend/backend.h"

#if defined(INGOT_HAS_CUDA)
#define CUDA_OPS (&ingot_backend_cuda)
#else
#define CUDA_OPS NULL
#endif

#if defined(INGOT_HAS_VULKAN)
#define VULKAN_OPS (&ingot_backend_vulkan)
#else
#define VULKAN_OPS NULL
#endif

static const struct {
    const char *name;
    const ingot_backend_ops *ops; /* NULL if this build lacks it. */
} backends[] = {
    [INGOT_BACKEND_CPU] = {"cpu", &ingot_backend_cpu},
    [INGOT_BACKEND_CUDA] = {"cuda", CUDA_OPS},
    [INGOT_BACKEND_VULKAN] = {"vulkan", VULKAN_OPS},
    [INGOT_BACKEND_METAL] = {"metal", NULL},
};

const char *ingot_backend_name(ingot_backend backend) {
    return (unsigned)backend < INGOT_COUNT_OF(backends) ? backends[backend].name : NULL;
}

uint32_t ingot_backend_device_count(ingot_backend backend) {
    return ingot_backend_name(backend) && backends[backend].ops ? backends[backend].ops->device_count() : 0;
}

const char *ingot_backend_failure(ingot_backend backend) {
    const ingot_backend_ops *ops = ingot_backend_name(backend) ? backends[backend].ops : NULL;
    return ops && ops->failure ? ops->failure() : NULL;
}

ingot_status ingot_backend_find(ingot_device device, const ingot_backend_ops **out, ingot_error *err) {
    const char *name = ingot_backend_name(device.backend);
    if (!name) {
        return ingot_fail(err, INGOT_ERR_BACKEND_UNAVAILABLE, "%d is not the number of a backend", (int)device.backend);
    }
    if (!backends[device.backend].ops) {
        return ingot_fail(err, INGOT_ERR_BACKEND_UNAVAILABLE, "this build of ingot has no %s backend", name);
    }
    const uint32_t count = ingot_backend_device_count(device.backend);
    const char *failure = device.index >= count ? ingot_backend_failure(device.backend) : NULL;
    if (failure) {
        return ingot_fail(err, INGOT_ERR_BACKEND_UNAVAILABLE, "cannot use %s:%" PRIu32 ": %s", name, device.index,
                          failure);
    }
    if (count == 0) {
        return ingot_fail(err, INGOT_ERR_BACKEND_UNAVAILABLE,
                          "there is no device %s:%" PRIu32 ": no %s driver is installed, or it finds no device", name,
                          device.index, name);
    }
    if (device.index >= count) {
        return ingot_fail(err, INGOT_ERR_BACKEND_UNAVAILABLE, "there is no device %s:%" PRIu32 "; found %" PRIu32, name,
                          device.index, count);
    }
    *out = backends[device.backend].ops;
    return INGOT_OK;
}

const char *ingot_device_description(ingot_device device) {
    const ingot_backend_ops *ops;
    return ingot_backend_find(device, &ops, NULL) == INGOT_OK ? ops->describe(device.index) : NULL;
}

/* Nothing, or a colon and a number that surely fits 32 bits. */
static bool is_index_suffix(const char *text) {
    enum { MOST_DIGITS = 9 };
    if (*text == '\0') return true;
    const size_t digits = strspn(text + 1, "0123456789");
    return digits > 0 && digits <= MOST_DIGITS && text[1 + digits] == '\0';
}

ingot_status ingot_device_parse(const char *text, ingot_device *out, ingot_error *err) {
    INGOT_REQUIRE(text && out, err);
    const size_t length = strcspn(text, ":");
    for (unsigned i = 0; i < INGOT_COUNT_OF(backends); i++) {
        if (strlen(backends[i].name) == length && ingot_same_ignoring_case(text, backends[i].name, length) &&
            is_index_suffix(text + length)) {
            *out = (ingot_device){(ingot_backend)i, text[length] ? (uint32_t)strtoul(text + length + 1, NULL, 10) : 0};
            return INGOT_OK;
        }
    }
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "unknown device '%.100s'; devices are named like cpu or cuda:0",
                      text);
}

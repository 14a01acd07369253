/* Where bytes live. */
#ifndef INGOT_DEVICE_H
#define INGOT_DEVICE_H

#include <ingot/error.h>

INGOT_BEGIN_DECLS

typedef enum ingot_backend {
    INGOT_BACKEND_CPU = 0,
    INGOT_BACKEND_CUDA = 1,
    INGOT_BACKEND_VULKAN = 2,
    INGOT_BACKEND_METAL = 3
} ingot_backend;

/* A plain value. All zeros is the CPU. */
typedef struct ingot_device {
    ingot_backend backend;
    uint32_t index;
} ingot_device;

/* The backend's name: "cpu", "cuda", "vulkan" or "metal". NULL for a number that is no backend. */
INGOT_API const char *ingot_backend_name(ingot_backend backend);

/* How many devices the backend has, which is 0 if this build or this machine lacks it. Calls that name a device which
 * is not there fail with INGOT_ERR_BACKEND_UNAVAILABLE. */
INGOT_API uint32_t ingot_backend_device_count(ingot_backend backend);

/* Why a backend whose driver is installed could not list its devices, in words that the library owns. NULL if it
 * could, and also if there is simply no driver or no device. */
INGOT_API const char *ingot_backend_failure(ingot_backend backend);

/* Reads a backend's name and an optional index, such as "vulkan:1". The device need not be there. */
INGOT_API ingot_status ingot_device_parse(const char *text, ingot_device *out, ingot_error *err);

/* Words for people about the device, such as its make, which the library owns. NULL if it is not there. */
INGOT_API const char *ingot_device_description(ingot_device device);

INGOT_END_DECLS

#endif

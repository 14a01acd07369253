#include "storage/backend/driver.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

pid_t ingot_driver_open(const char *library, const ingot_driver_symbol *symbols, size_t count) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle) return 0;
    for (size_t i = 0; i < count; i++) {
        const void *address = dlsym(handle, symbols[i].name);
        if (!address) {
            dlclose(handle);
            return 0;
        }
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    return getpid();
}

ingot_status ingot_driver_check_process(pid_t opener, ingot_device device, ingot_error *err) {
    if (opener == getpid()) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_DEVICE,
                      "%s:%" PRIu32 " was opened before this process was forked; start a fresh process instead",
                      ingot_backend_name(device.backend), device.index);
}

ingot_status ingot_driver_fail_memory(ingot_device device, uint64_t size, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_NO_DEVICE_MEMORY, "%s:%" PRIu32 " has no room for a buffer of %" PRIu64 " bytes",
                      ingot_backend_name(device.backend), device.index, size);
}

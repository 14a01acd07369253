#include "storage/backend/driver.h"

#include <inttypes.h>

#include "base/error.h"
#include "os/thread.h"

uint64_t ingot_driver_open(const char *library, const ingot_os_symbol *symbols, size_t count) {
    return ingot_os_load_library(library, symbols, count) ? ingot_os_process_id() : 0;
}

ingot_status ingot_driver_check_process(uint64_t opener, ingot_device device, ingot_error *err) {
    if (opener == ingot_os_process_id()) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_DEVICE,
                      "%s:%" PRIu32 " was opened before this process was forked; start a fresh process instead",
                      ingot_backend_name(device.backend), device.index);
}

ingot_status ingot_driver_fail_memory(ingot_device device, uint64_t size, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_NO_DEVICE_MEMORY, "%s:%" PRIu32 " has no room for a buffer of %" PRIu64 " bytes",
                      ingot_backend_name(device.backend), device.index, size);
}

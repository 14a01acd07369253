/* A device's driver, as a shared library that is opened when it is first needed and never closed. */
#ifndef INGOT_STORAGE_DRIVER_H
#define INGOT_STORAGE_DRIVER_H

#include <ingot/device.h>

#include "os/library.h"

/* Returns this process's id, or 0 if the library or one of the symbols is missing. */
uint64_t ingot_driver_open(const char *library, const ingot_os_symbol *symbols, size_t count);

/* Fails with INGOT_ERR_DEVICE in a forked child of `opener`: a driver's threads are not there, so calls would hang. */
ingot_status ingot_driver_check_process(uint64_t opener, ingot_device device, ingot_error *err);

/* INGOT_ERR_NO_DEVICE_MEMORY. */
ingot_status ingot_driver_fail_memory(ingot_device device, uint64_t size, ingot_error *err);

#endif

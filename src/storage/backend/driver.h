/* A device's driver, as a shared library that is opened when it is first needed and never closed. */
#ifndef INGOT_STORAGE_DRIVER_H
#define INGOT_STORAGE_DRIVER_H

#include <sys/types.h>

#include <ingot/device.h>

typedef struct {
    const char *name;
    void *pointer; /* To the function pointer that receives it. */
} ingot_driver_symbol;

/* For a list of functions that the driver's header declares: a member of a struct, and the symbol that fills it.
 * A header's macro that picks a version of the function applies to both. */
#define INGOT_DRIVER_MEMBER(function) __typeof__(function) *function;
#define INGOT_DRIVER_SYMBOL(table, function) {INGOT_DRIVER_QUOTE(function), &(table).function},
#define INGOT_DRIVER_QUOTE(function) #function

/* Returns this process's id, or 0 if the library or one of the symbols is missing. */
pid_t ingot_driver_open(const char *library, const ingot_driver_symbol *symbols, size_t count);

/* Fails with INGOT_ERR_DEVICE in a forked child of `opener`: a driver's threads are not there, so calls would hang. */
ingot_status ingot_driver_check_process(pid_t opener, ingot_device device, ingot_error *err);

/* INGOT_ERR_NO_DEVICE_MEMORY. */
ingot_status ingot_driver_fail_memory(ingot_device device, uint64_t size, ingot_error *err);

#endif

/* Shared libraries that ingot can do without. One is opened when it is first needed, and never closed. */
#ifndef INGOT_OS_LIBRARY_H
#define INGOT_OS_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *name;
    void *pointer; /* To the function pointer that receives it. */
} ingot_os_symbol;

/* For a list of functions that the library's header declares: a member of a struct, and the symbol that fills it.
 * A header's macro that picks a version of the function applies to both. */
#define INGOT_OS_MEMBER(function) __typeof__(function) *function;
#define INGOT_OS_SYMBOL(table, function) {INGOT_OS_QUOTE(function), &(table).function},
#define INGOT_OS_QUOTE(function) #function

#if defined(_WIN32)
#define INGOT_OS_VULKAN_LIBRARY "vulkan-1.dll"
#define INGOT_OS_CUDA_LIBRARY "nvcuda.dll"
#elif defined(__APPLE__)
#define INGOT_OS_VULKAN_LIBRARY "libvulkan.1.dylib"
#else
#define INGOT_OS_VULKAN_LIBRARY "libvulkan.so.1"
#define INGOT_OS_CUDA_LIBRARY "libcuda.so.1"
#endif

/* False if the library or one of the symbols is missing. */
bool ingot_os_load_library(const char *name, const ingot_os_symbol *symbols, size_t count);

#endif

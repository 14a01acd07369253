#include "os/library.h"

#include <dlfcn.h>
#include <string.h>

bool ingot_os_load_library(const char *name, const ingot_os_symbol *symbols, size_t count) {
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!handle) return false;
    for (size_t i = 0; i < count; i++) {
        const void *address = dlsym(handle, symbols[i].name);
        if (!address) {
            dlclose(handle);
            return false;
        }
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    return true;
}

#include "os/library.h"

#include <string.h>

#include "os/windows/native.h"

/* Never from the working folder, which may be a downloaded model's. */
bool ingot_os_load_library(const char *name, const ingot_os_symbol *symbols, size_t count) {
    HMODULE library = LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    if (!library) return false;
    for (size_t i = 0; i < count; i++) {
        const FARPROC address = GetProcAddress(library, symbols[i].name);
        if (!address) {
            FreeLibrary(library);
            return false;
        }
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    return true;
}

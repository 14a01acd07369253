#include "base/options.h"

#include <string.h>

#include "base/checked.h"
#include "base/error.h"

ingot_status ingot_options_copy(const void *given, size_t first_size, void *out, size_t size, ingot_error *err) {
    enum { LARGEST_PLAUSIBLE = 4096 };
    memset(out, 0, size);
    if (!given) return INGOT_OK;
    size_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size == 0) given_size = first_size;
    if (given_size > LARGEST_PLAUSIBLE) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "options.struct_size is %zu; set it to the struct's size",
                          given_size);
    }
    for (size_t i = size; i < given_size; i++) {
        if (((const uint8_t *)given)[i] != 0) {
            return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "an option is set that ingot " INGOT_VERSION " lacks");
        }
    }
    memcpy(out, given, ingot_min(given_size, size));
    return INGOT_OK;
}

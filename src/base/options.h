/* Reading a caller's options struct, which may be older or newer than this library. */
#ifndef INGOT_BASE_OPTIONS_H
#define INGOT_BASE_OPTIONS_H

#include <ingot/error.h>

/* Fills the `size` bytes of `out` from `given`, which is NULL or starts with its own size. Fields that the caller
 * lacks are zero. A field that the library lacks must be zero, since ignoring it could give a wrong result. */
ingot_status ingot_options_read(const void *given, void *out, size_t size, ingot_error *err);

#endif

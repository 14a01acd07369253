/* Reading a caller's options struct, which may be older or newer than this library. */
#ifndef INGOT_BASE_OPTIONS_H
#define INGOT_BASE_OPTIONS_H

#include <ingot/calibrate.h>
#include <ingot/edit.h>
#include <ingot/quantize.h>

#define INGOT_SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

/* The bytes of an options struct that its first release had. A new struct needs a row here; a new field changes none.
 */
/* clang-format off */
#define INGOT_FIRST_SIZE(options) _Generic(*(options), \
    ingot_encode_options:   INGOT_SIZE_THROUGH(ingot_encode_options, effort), \
    ingot_run_options:      INGOT_SIZE_THROUGH(ingot_run_options, progress_context), \
    ingot_open_options:     INGOT_SIZE_THROUGH(ingot_open_options, raw), \
    ingot_calibrate_options: INGOT_SIZE_THROUGH(ingot_calibrate_options, progress_context), \
    ingot_convert_options:  INGOT_SIZE_THROUGH(ingot_convert_options, progress_context), \
    ingot_quantize_options: INGOT_SIZE_THROUGH(ingot_quantize_options, progress_context), \
    ingot_edit_options:     INGOT_SIZE_THROUGH(ingot_edit_options, progress_context))
/* clang-format on */

/* Fills the `size` bytes of `out` from `given`, which is NULL or starts with its own size. A size of 0 stands for
 * that of the struct's first release. Fields that the caller lacks are zero. A field that the library lacks must be
 * zero, since ignoring it could give a wrong result. */
#define ingot_options_read(given, out, size, err) ingot_options_copy(given, INGOT_FIRST_SIZE(out), out, size, err)

ingot_status ingot_options_copy(const void *given, size_t first_size, void *out, size_t size, ingot_error *err);

#endif

#include "checkpoint/write/writer.h"

#include <string.h>

#include "base/checked.h"
#include "base/json_writer.h"
#include "base/text.h"

ingot_status ingot_scheme_writer_named(const char *name, const ingot_scheme_writer **out, ingot_error *err) {
    static const ingot_scheme_writer *const writers[] = {&ingot_fp8_block_writer, &ingot_fp8_writer, &ingot_int4_writer,
                                                         &ingot_nvfp4_writer, &ingot_nf4_writer};
    for (size_t i = 0; i < INGOT_COUNT_OF(writers); i++) {
        *out = writers[i];
        if (strlen(name) == strlen((*out)->name) && ingot_same_ignoring_case(name, (*out)->name, strlen(name)))
            return INGOT_OK;
    }
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                      "unknown scheme '%.100s'; --scheme takes fp8-block, fp8, int4, nvfp4 or nf4", name);
}

void ingot_write_plain_modules(const ingot_linear_module *modules, size_t count, ingot_bytes *json) {
    ingot_bytes_text(json, "[\"lm_head\"");
    for (size_t i = 0; i < count; i++) {
        if (modules[i].group > 0 || strcmp(modules[i].name, "lm_head") == 0) continue;
        ingot_bytes_text(json, ",");
        ingot_json_write_string(json, modules[i].name);
    }
    ingot_bytes_text(json, "]");
}

ingot_status ingot_constant_vector(const void *values, ingot_dtype dtype, uint64_t count, ingot_tensor **out,
                                   ingot_error *err) {
    ingot_buffer *bytes;
    INGOT_TRY(ingot_buffer_copy_of(values, ingot_dtype_bytes_of(dtype, count), &bytes, err));
    const ingot_status status = ingot_tensor_from_buffer(bytes, 0, dtype, &count, 1, out, err);
    ingot_buffer_release(bytes);
    return status;
}

#include "checkpoint/write/writer.h"

#include <ingot/schemes.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/text.h"

static const ingot_scheme_writer *const writers[] = {&ingot_fp8_block_writer, &ingot_fp8_writer, &ingot_int4_writer,
                                                     &ingot_nvfp4_writer, &ingot_nf4_writer};

size_t ingot_scheme_count(void) { return INGOT_COUNT_OF(writers); }
const char *ingot_scheme_name(size_t index) { return index < INGOT_COUNT_OF(writers) ? writers[index]->name : NULL; }
const char *ingot_scheme_description(size_t index) {
    return index < INGOT_COUNT_OF(writers) ? writers[index]->summary : NULL;
}

ingot_status ingot_scheme_writer_named(const char *name, const ingot_scheme_writer **out, ingot_error *err) {
    char names[200] = "";
    for (size_t i = 0; i < INGOT_COUNT_OF(writers); i++) {
        *out = writers[i];
        if (ingot_equals_any_case(name, (*out)->name)) return INGOT_OK;
        INGOT_APPEND(names, "%s%s", i == 0 ? "" : i + 1 < INGOT_COUNT_OF(writers) ? ", " : " or ", (*out)->name);
    }
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "unknown scheme '%.100s'; --scheme takes %s", name, names);
}

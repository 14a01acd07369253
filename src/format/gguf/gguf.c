#include "format/gguf/gguf.h"

#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "dtype/dtype.h"
#include "format/gguf/header.h"

static bool recognises(const uint8_t *head, uint64_t size) {
    return memcmp(head, INGOT_GGUF_MAGIC, ingot_min(size, strlen(INGOT_GGUF_MAGIC))) == 0;
}

/* Few releases of ggml load FP8, so only a tensor that a GGUF has in that type already is written so. */
static bool holds(ingot_dtype dtype) { return ingot_dtype_ggml_id(dtype) >= 0 && dtype != INGOT_DTYPE_F8_E4M3; }

const ingot_container ingot_gguf = {
    .name = "gguf",
    .extension = ".gguf",
    .recognises = recognises,
    .read = ingot_gguf_read,
    .holds = holds,
    .lay_out = ingot_gguf_lay_out,
    .part_overhead = ingot_gguf_part_overhead,
    .tensor_overhead = ingot_gguf_tensor_overhead,
    .check_change = ingot_gguf_check_change,
    .rewrite = ingot_gguf_rewrite,
};

bool ingot_gguf_describes_files(const char *key) {
    static const char *const keys[] = {INGOT_GGUF_ALIGNMENT_KEY, INGOT_GGUF_PART_NUMBER_KEY, INGOT_GGUF_PART_COUNT_KEY,
                                       INGOT_GGUF_TOTAL_TENSORS_KEY, INGOT_PLAN_KEY};
    for (size_t i = 0; i < INGOT_COUNT_OF(keys); i++) {
        if (strcmp(key, keys[i]) == 0) return true;
    }
    return ingot_starts_with(key, INGOT_GGUF_SHAPE_KEY_PREFIX);
}

ingot_status ingot_gguf_check_limits(size_t header_bytes, size_t key_count, ingot_error *err) {
    if (header_bytes <= INGOT_GGUF_MAX_HEADER_BYTES && key_count <= INGOT_GGUF_MAX_KEYS) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "the header would pass the limit of %d bytes or %d keys",
                      INGOT_GGUF_MAX_HEADER_BYTES, INGOT_GGUF_MAX_KEYS);
}

void ingot_ggml_check_tensor(const ingot_tensor_info *stored, ingot_notes *notes) {
    const char *name = stored->name;
    if (strlen(name) > INGOT_GGML_MAX_NAME)
        ingot_warn(notes, name, "ggml cannot load a name longer than %d bytes", INGOT_GGML_MAX_NAME);
    if (stored->rank > INGOT_GGML_MAX_RANK)
        ingot_warn(notes, name, "ggml cannot load more than %d dimensions", INGOT_GGML_MAX_RANK);
    if (stored->dtype == INGOT_DTYPE_Q2_0) ingot_warn(notes, name, "ggml from before July 2026 cannot load Q2_0");
    if (stored->dtype == INGOT_DTYPE_F8_E4M3) ingot_warn(notes, name, "only recent releases of ggml load F8_E4M3");
    bool has_empty_outer_axis = false;
    for (size_t k = 0; k + 1 < stored->rank; k++) has_empty_outer_axis |= stored->shape[k] == 0;
    if (has_empty_outer_axis)
        ingot_warn(notes, name, "some releases of ggml cannot load a shape that is empty before its last dimension");
}

void ingot_ggml_check_metadata(const ingot_metadata *metadata, ingot_notes *notes) {
    ingot_value value;
    const char *key;
    for (size_t i = 0; (key = ingot_metadata_at(metadata, i, &value)); i++) {
        if (!*key) ingot_warn(notes, NULL, "ggml cannot load a metadata key that is empty");
        if (value.type == INGOT_VALUE_ARRAY && value.as.array.type == INGOT_VALUE_ARRAY) {
            ingot_warn(notes, NULL, "ggml cannot load the nested array of metadata key '%.200s'", key);
        }
    }
}

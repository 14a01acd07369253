#include "format/safetensors/safetensors.h"

#include <string.h>

#include "base/checked.h"
#include "base/endian.h"

/* The commonest come first. */
static const struct {
    const char *name;
    ingot_dtype dtype;
} dtypes[] = {
    {"BF16", INGOT_DTYPE_BF16},
    {"F32", INGOT_DTYPE_F32},
    {"F16", INGOT_DTYPE_F16},
    {"F64", INGOT_DTYPE_F64},
    {"F8_E4M3", INGOT_DTYPE_F8_E4M3},
    {"F8_E5M2", INGOT_DTYPE_F8_E5M2},
    {"F8_E4M3FNUZ", INGOT_DTYPE_F8_E4M3_FNUZ},
    {"F8_E5M2FNUZ", INGOT_DTYPE_F8_E5M2_FNUZ},
    {"F8_E8M0", INGOT_DTYPE_F8_E8M0},
    {"F6_E2M3", INGOT_DTYPE_F6_E2M3},
    {"F6_E3M2", INGOT_DTYPE_F6_E3M2},
    {"F4", INGOT_DTYPE_F4_E2M1},
    {"I8", INGOT_DTYPE_I8},
    {"I16", INGOT_DTYPE_I16},
    {"I32", INGOT_DTYPE_I32},
    {"I64", INGOT_DTYPE_I64},
    {"U8", INGOT_DTYPE_U8},
    {"U16", INGOT_DTYPE_U16},
    {"U32", INGOT_DTYPE_U32},
    {"U64", INGOT_DTYPE_U64},
    {"BOOL", INGOT_DTYPE_BOOL},
    {"C64", INGOT_DTYPE_C64},
};

const char *ingot_safetensors_dtype_name(ingot_dtype dtype) {
    for (size_t i = 0; i < INGOT_COUNT_OF(dtypes); i++) {
        if (dtypes[i].dtype == dtype) return dtypes[i].name;
    }
    return NULL;
}

bool ingot_safetensors_find_dtype(const char *name, ingot_dtype *out) {
    for (size_t i = 0; i < INGOT_COUNT_OF(dtypes); i++) {
        if (strcmp(dtypes[i].name, name) != 0) continue;
        *out = dtypes[i].dtype;
        return true;
    }
    return false;
}

/* There is no magic number. A length that is too large is let through if the JSON after it is unmistakable, so that
 * the reader can say what is wrong; no text file has the zero or 0xFF bytes that such a length does. */
static bool recognises(const uint8_t *head, uint64_t size) {
    const uint64_t length = ingot_load_u64(head);
    size_t at = sizeof length;
    if (size <= at) return size >= 4 && length >= 2 && length <= INGOT_SAFETENSORS_MAX_HEADER_BYTES && head[3] == 0;
    while (at + 2 < INGOT_HEAD_BYTES && head[at] && strchr(" \t\r\n", head[at])) at++;
    if (length <= INGOT_SAFETENSORS_MAX_HEADER_BYTES) return head[at] == '{' || at + 2 == INGOT_HEAD_BYTES;
    return memcmp(head + at, "{\"", 2) == 0 && (memchr(head, 0, sizeof length) || memchr(head, 0xFF, sizeof length));
}

static bool holds(ingot_dtype dtype) { return ingot_safetensors_dtype_name(dtype) != NULL; }

const ingot_container ingot_safetensors = {
    .name = "safetensors",
    .extension = ".safetensors",
    .recognises = recognises,
    .read = ingot_safetensors_read,
    .holds = holds,
    .packs_whole_bytes = true,
    .lay_out = ingot_safetensors_lay_out,
    .part_overhead = ingot_safetensors_part_overhead,
    .tensor_overhead = ingot_safetensors_tensor_overhead,
    .check_change = ingot_safetensors_check_change,
    .rewrite = ingot_safetensors_rewrite,
};

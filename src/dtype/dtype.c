#include "dtype/dtype.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/text.h"

enum { U = 1, F = 2, S = 4, P = 8, N = 16, Q = 32 };

typedef struct {
    const char *name;
    const char *spellings; /* Separated by spaces. */
    uint16_t bytes, elements;
    uint8_t bits, flags;
    int8_t ggml_id, onnx_id;
} dtype_row;

#define ROW(name, bytes, elements, bits, flags, ggml_id, onnx_id, codec, spellings) \
    [INGOT_DTYPE_##name] = {#name, spellings, bytes, elements, bits, flags, ggml_id, onnx_id},
static const dtype_row rows[INGOT_DTYPE_COUNT] = {INGOT_DTYPE_TABLE(ROW)};

static const dtype_row *row_of(ingot_dtype dtype) {
    static const dtype_row no_dtype = {.ggml_id = -1, .onnx_id = -1};
    return (unsigned)dtype < INGOT_DTYPE_COUNT ? &rows[dtype] : &no_dtype;
}

size_t ingot_dtype_count(void) { return INGOT_DTYPE_COUNT; }
const char *ingot_dtype_name(ingot_dtype dtype) { return row_of(dtype)->name; }
size_t ingot_dtype_block_bytes(ingot_dtype dtype) { return row_of(dtype)->bytes; }
size_t ingot_dtype_block_elements(ingot_dtype dtype) { return row_of(dtype)->elements; }
unsigned ingot_dtype_bit_width(ingot_dtype dtype) { return row_of(dtype)->bits; }
bool ingot_dtype_is_universal(ingot_dtype dtype) { return row_of(dtype)->flags & U; }
bool ingot_dtype_is_float(ingot_dtype dtype) { return row_of(dtype)->flags & F; }
bool ingot_dtype_is_signed_int(ingot_dtype dtype) { return row_of(dtype)->flags & S; }
bool ingot_dtype_is_packed(ingot_dtype dtype) { return row_of(dtype)->flags & P; }
bool ingot_dtype_is_packed_signed(ingot_dtype dtype) { return row_of(dtype)->flags & N; }
bool ingot_dtype_is_quantized(ingot_dtype dtype) { return row_of(dtype)->flags & Q; }
bool ingot_dtype_is_plain(ingot_dtype dtype) { return row_of(dtype)->name && !(row_of(dtype)->flags & (P | Q)); }
bool ingot_dtype_is_complex(ingot_dtype dtype) { return dtype == INGOT_DTYPE_C64 || dtype == INGOT_DTYPE_C128; }
int ingot_dtype_ggml_id(ingot_dtype dtype) { return row_of(dtype)->ggml_id; }

bool ingot_dtype_is_integer(ingot_dtype dtype) {
    return !(row_of(dtype)->flags & (F | Q)) && !ingot_dtype_is_complex(dtype);
}

ingot_status ingot_dtype_check(ingot_dtype dtype, ingot_error *err) {
    if (ingot_dtype_name(dtype)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "%d is not the number of a dtype", (int)dtype);
}

static bool list_has_word(const char *list, const char *word) {
    const size_t word_length = strlen(word);
    while (*list) {
        const size_t length = strcspn(list, " ");
        if (length == word_length && ingot_same_ignoring_case(list, word, length)) return true;
        list += length + (list[length] == ' ');
    }
    return false;
}

ingot_status ingot_dtype_parse(const char *text, ingot_dtype *out, ingot_error *err) {
    INGOT_REQUIRE(text && out, err);
    static const char torch_prefix[] = "torch."; /* As PyTorch prints a dtype. */
    const char *name = text + (ingot_starts_with(text, torch_prefix) ? strlen(torch_prefix) : 0);
    for (unsigned i = 0; i < INGOT_DTYPE_COUNT; i++) {
        if (list_has_word(rows[i].name, name) || list_has_word(rows[i].spellings, name)) {
            *out = (ingot_dtype)i;
            return INGOT_OK;
        }
    }
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "unknown type '%.100s'", text);
}

/* A last, partial block of a packed type takes only the bytes that its elements touch. */
static uint64_t partial_block_bytes(const dtype_row *row, uint64_t count) {
    return ingot_ceil_div(count % row->elements * row->bits, 8);
}

uint64_t ingot_dtype_bytes_of(ingot_dtype dtype, uint64_t count) {
    const dtype_row *row = &rows[dtype];
    return count / row->elements * row->bytes + partial_block_bytes(row, count);
}

ingot_status ingot_dtype_storage_units(ingot_dtype dtype, uint64_t count, uint64_t *out, ingot_error *err) {
    INGOT_REQUIRE(out, err);
    INGOT_TRY(ingot_dtype_check(dtype, err));
    const dtype_row *row = &rows[dtype];
    if ((row->flags & Q) && count % row->elements != 0) {
        return ingot_fail(err, INGOT_ERR_PARTIAL_QUANTIZED_BLOCK,
                          "%" PRIu64 " values are not a whole number of %s blocks of %u", count, row->name,
                          row->elements);
    }
    *out = row->flags & P ? ingot_dtype_bytes_of(dtype, count) : count / row->elements;
    return INGOT_OK;
}

ingot_status ingot_dtype_storage_bytes(ingot_dtype dtype, uint64_t count, uint64_t *out, ingot_error *err) {
    INGOT_REQUIRE(out, err);
    uint64_t units, bytes;
    INGOT_TRY(ingot_dtype_storage_units(dtype, count, &units, err));
    const dtype_row *row = &rows[dtype];
    if (!ingot_checked_mul(units, row->flags & P ? 1 : row->bytes, &bytes)) {
        return ingot_fail(err, INGOT_ERR_OVERFLOW, "the size of %" PRIu64 " %s values overflows 64 bits", count,
                          row->name);
    }
    *out = bytes;
    return INGOT_OK;
}

uint64_t ingot_unit_elements(ingot_dtype dtype) { return ingot_dtype_is_quantized(dtype) ? rows[dtype].elements : 1; }

size_t ingot_unit_bits(ingot_dtype dtype) {
    return ingot_dtype_is_quantized(dtype) ? 8U * row_of(dtype)->bytes : row_of(dtype)->bits;
}

ingot_status ingot_check_rows_of_blocks(ingot_dtype dtype, const uint64_t *shape, size_t rank, ingot_error *err) {
    const uint64_t columns = rank > 0 ? shape[rank - 1] : 1, block = ingot_unit_elements(dtype);
    if (columns % block == 0) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_PARTIAL_QUANTIZED_BLOCK,
                      "rows of %" PRIu64 " values are not a whole number of %s blocks of %" PRIu64, columns,
                      ingot_dtype_name(dtype), block);
}

typedef enum { GGML, ONNX } registry;
static const char *const registry_names[] = {[GGML] = "ggml", [ONNX] = "ONNX"};

static int id_in(registry owner, const dtype_row *row) { return owner == GGML ? row->ggml_id : row->onnx_id; }

static ingot_status to_foreign(registry owner, ingot_dtype dtype, uint32_t *out, ingot_error *err) {
    INGOT_REQUIRE(out, err);
    INGOT_TRY(ingot_dtype_check(dtype, err));
    const int id = id_in(owner, &rows[dtype]);
    if (id < 0)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "%s has no type %s", registry_names[owner],
                          rows[dtype].name);
    *out = (uint32_t)id;
    return INGOT_OK;
}

static ingot_status from_foreign(registry owner, uint32_t id, ingot_dtype *out, ingot_error *err) {
    INGOT_REQUIRE(out, err);
    for (unsigned i = 0; i < INGOT_DTYPE_COUNT; i++) {
        if (id_in(owner, &rows[i]) == (int64_t)id) {
            *out = (ingot_dtype)i;
            return INGOT_OK;
        }
    }
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "%s type %" PRIu32 " is not one that ingot knows",
                      registry_names[owner], id);
}

ingot_status ingot_dtype_to_ggml(ingot_dtype dtype, uint32_t *out, ingot_error *err) {
    return to_foreign(GGML, dtype, out, err);
}
ingot_status ingot_dtype_to_onnx(ingot_dtype dtype, uint32_t *out, ingot_error *err) {
    return to_foreign(ONNX, dtype, out, err);
}
ingot_status ingot_dtype_from_ggml(uint32_t id, ingot_dtype *out, ingot_error *err) {
    return from_foreign(GGML, id, out, err);
}
ingot_status ingot_dtype_from_onnx(uint32_t id, ingot_dtype *out, ingot_error *err) {
    return from_foreign(ONNX, id, out, err);
}
bool ingot_dtype_find_ggml_id(uint32_t id, ingot_dtype *out) { return from_foreign(GGML, id, out, NULL) == INGOT_OK; }

const char *ingot_dtype_json_name(ingot_dtype dtype) {
    switch (dtype) {
    case INGOT_DTYPE_BOOL: return "Bool";
    case INGOT_DTYPE_BITSET: return "Bitset";
    case INGOT_DTYPE_F8_E5M2: return "F8";
    default: return ingot_dtype_name(dtype);
    }
}

ingot_status ingot_dtype_from_json_name(const char *text, ingot_dtype *out, ingot_error *err) {
    INGOT_REQUIRE(text && out, err);
    for (unsigned i = 0; i < INGOT_DTYPE_COUNT; i++) {
        if (strcmp(text, rows[i].name) == 0 || strcmp(text, ingot_dtype_json_name((ingot_dtype)i)) == 0) {
            *out = (ingot_dtype)i;
            return INGOT_OK;
        }
    }
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "'%.100s' is not the JSON name of a type", text);
}

ingot_shape_identity ingot_dtype_shape_identity(ingot_dtype dtype) {
    const uint64_t bytes = ingot_dtype_block_bytes(dtype);
    if (bytes == 0) return (ingot_shape_identity){0};
    return (ingot_shape_identity){"https://uor.foundation/type/ConstrainedType", bytes,
                                  bytes < sizeof(uint64_t) ? (uint64_t)1 << 8 * bytes : UINT64_MAX};
}

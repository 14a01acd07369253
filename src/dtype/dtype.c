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
bool ingot_dtype_is_complex(ingot_dtype dtype) { return dtype == INGOT_DTYPE_C64 || dtype == INGOT_DTYPE_C128; }
int ingot_dtype_ggml_id(ingot_dtype dtype) { return row_of(dtype)->ggml_id; }

bool ingot_dtype_is_integer(ingot_dtype dtype) {
    return !(row_of(dtype)->flags & (F | Q)) && !ingot_dtype_is_complex(dtype);
}

bool ingot_dtype_find_ggml_id(uint32_t id, ingot_dtype *out) {
    for (unsigned i = 0; i < INGOT_DTYPE_COUNT; i++) {
        if (rows[i].ggml_id == (int64_t)id) {
            *out = (ingot_dtype)i;
            return true;
        }
    }
    return false;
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
    for (unsigned i = 0; i < INGOT_DTYPE_COUNT; i++) {
        if (list_has_word(rows[i].name, text) || list_has_word(rows[i].spellings, text)) {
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

ingot_status ingot_dtype_storage_bytes(ingot_dtype dtype, uint64_t count, uint64_t *out, ingot_error *err) {
    INGOT_REQUIRE(out, err);
    INGOT_TRY(ingot_dtype_check(dtype, err));
    const dtype_row *row = &rows[dtype];
    if ((row->flags & Q) && count % row->elements != 0) {
        return ingot_fail(err, INGOT_ERR_PARTIAL_QUANTIZED_BLOCK,
                          "%" PRIu64 " values are not a whole number of %s blocks of %u", count, row->name,
                          row->elements);
    }
    uint64_t bytes;
    if (!ingot_checked_mul(count / row->elements, row->bytes, &bytes)) {
        return ingot_fail(err, INGOT_ERR_OVERFLOW, "the size of %" PRIu64 " %s values overflows 64 bits", count,
                          row->name);
    }
    *out = bytes + partial_block_bytes(row, count);
    return INGOT_OK;
}

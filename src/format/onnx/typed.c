/* Data in a typed field: numbers that may be varints, and may be spread over any number of fields. Opening counts
 * them and leaves marks, from which any thread can decode a range without holding the rest. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/memory.h"
#include "dtype/dtype.h"
#include "format/onnx/tensor.h"
#include "layout/bits.h"

enum { NUMBERS_PER_MARK = 8 << 10 };

typedef struct {
    const char *name;
    uint32_t number;
    ingot_wire_type type;
    size_t bits; /* How much of the raw data each number stands for. */
    bool is_boolean;
} typed_field;

static typed_field field_for(ingot_dtype dtype) {
    /* Elements of 2 and 4 bits share a number as they would a byte. Those of 6 have one each. */
    const size_t width = ingot_dtype_bit_width(dtype), bits = 8 % width == 0 ? 8 : width;
    switch (dtype) {
    case INGOT_DTYPE_F32:
    case INGOT_DTYPE_C64: return (typed_field){"float_data", ONNX_TENSOR_FLOATS, INGOT_WIRE_FIXED32, 32, false};
    case INGOT_DTYPE_F64:
    case INGOT_DTYPE_C128: return (typed_field){"double_data", ONNX_TENSOR_DOUBLES, INGOT_WIRE_FIXED64, 64, false};
    case INGOT_DTYPE_I64: return (typed_field){"int64_data", ONNX_TENSOR_INT64S, INGOT_WIRE_VARINT, bits, false};
    case INGOT_DTYPE_U32:
    case INGOT_DTYPE_U64: return (typed_field){"uint64_data", ONNX_TENSOR_UINT64S, INGOT_WIRE_VARINT, bits, false};
    default: return (typed_field){"int32_data", ONNX_TENSOR_INT32S, INGOT_WIRE_VARINT, bits, dtype == INGOT_DTYPE_BOOL};
    }
}

/* What is left of the tensor's message, and of the packed field that is being read. */
typedef struct {
    ingot_onnx_field message, packed;
} position;

typedef struct {
    ingot_buffer *file;
    typed_field field;
    uint64_t count;
    position *marks; /* Mark n is before number n * NUMBERS_PER_MARK. */
    size_t mark_capacity;
} typed_data;

/* `*is_found` is false at the end of the message. */
static ingot_status next_number(ingot_onnx_window *window, const typed_field *typed, position *at, uint64_t *out,
                                bool *is_found, ingot_error *err) {
    *is_found = true;
    while (at->packed.start == at->packed.end) {
        *is_found = at->message.start < at->message.end;
        if (!*is_found) return INGOT_OK;
        ingot_onnx_field field;
        INGOT_TRY(ingot_onnx_next(window, &at->message, &field, err));
        *out = field.value;
        if (ingot_onnx_is(&field, typed->number, typed->type)) return INGOT_OK;
        if (ingot_onnx_is(&field, typed->number, INGOT_WIRE_BYTES)) at->packed = field;
    }
    return ingot_onnx_next_number(window, &at->packed, typed->type, out, err);
}

static ingot_status read_typed(void *context, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    const typed_data *data = context;
    const uint64_t bits = data->field.bits, first_bit = 8 * offset, mark = first_bit / bits / NUMBERS_PER_MARK;
    const uint64_t end_bit = ingot_min(first_bit + 8 * length, data->count * bits);
    ingot_onnx_window window = {.file = data->file};
    position at = data->marks[mark];
    ((uint8_t *)dst)[length - 1] = 0; /* The numbers may end inside it. */
    for (uint64_t start = mark * NUMBERS_PER_MARK * bits; start < end_bit; start += bits) {
        uint64_t number;
        bool is_found;
        INGOT_TRY(next_number(&window, &data->field, &at, &number, &is_found, err));
        if (!is_found) return ingot_fail(err, INGOT_ERR_BAD_FILE, "the file was changed while open");
        if (data->field.is_boolean) number = number != 0;
        const uint64_t first = ingot_max(start, first_bit), end = ingot_min(start + bits, end_bit);
        if (first < end) ingot_bits_copy((const uint8_t *)&number, first - start, dst, first - first_bit, end - first);
    }
    return INGOT_OK;
}

static void release_typed(void *context) {
    typed_data *data = context;
    ingot_buffer_release(data->file);
    free(data->marks);
    free(data);
}

static ingot_status leave_marks(ingot_onnx_window *window, const ingot_onnx_field *tensor, typed_data *data,
                                ingot_error *err) {
    position at = {.message = *tensor};
    uint64_t count = 0;
    for (bool is_found = true; is_found; count += is_found) {
        if (count % NUMBERS_PER_MARK == 0) {
            const size_t mark = count / NUMBERS_PER_MARK;
            position *marks = ingot_grow(data->marks, &data->mark_capacity, mark + 1, sizeof *marks);
            if (!marks) return ingot_fail_memory(err);
            data->marks = marks;
            marks[mark] = at;
        }
        uint64_t number;
        INGOT_TRY(next_number(window, &data->field, &at, &number, &is_found, err));
    }
    if (count == data->count) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE,
                      "size mismatch: its dims need %" PRIu64 " values, but it has %s%" PRIu64 " in %s", data->count,
                      count == 0 ? "no data: no raw_data, and " : "", count, data->field.name);
}

/* Floats in one packed field, as is usual, are the raw bytes already. */
static ingot_status find_plain_run(ingot_onnx_window *window, ingot_onnx_field rest, const typed_field *typed,
                                   uint64_t size, ingot_onnx_field *run, bool *is_found, ingot_error *err) {
    size_t runs = 0;
    for (ingot_onnx_field field; typed->type != INGOT_WIRE_VARINT && runs < 2 && rest.start < rest.end;) {
        INGOT_TRY(ingot_onnx_next(window, &rest, &field, err));
        if (field.number != typed->number) continue;
        *run = field;
        runs++;
    }
    *is_found = runs == 1 && run->type == INGOT_WIRE_BYTES && run->value == size;
    return INGOT_OK;
}

ingot_status ingot_onnx_typed_data(ingot_onnx_window *window, ingot_buffer *file, const ingot_onnx_field *tensor,
                                   ingot_dtype dtype, uint64_t elements, ingot_buffer **out, ingot_error *err) {
    const uint64_t size = ingot_dtype_bytes_of(dtype, elements);
    const typed_field field = field_for(dtype);
    ingot_onnx_field run = {0};
    bool is_plain;
    INGOT_TRY(find_plain_run(window, *tensor, &field, size, &run, &is_plain, err));
    if (is_plain) return ingot_buffer_slice(file, run.start, size, out, err);

    typed_data *data = malloc(sizeof *data);
    if (!data) return ingot_fail_memory(err);
    *data = (typed_data){.file = ingot_buffer_retain(file),
                         .field = field,
                         .count = field.bits < 8 ? elements : size / (field.bits / 8)};
    ingot_status status = leave_marks(window, tensor, data, err);
    if (status == INGOT_OK) status = ingot_buffer_from_reader(size, read_typed, release_typed, data, out, err);
    if (status != INGOT_OK) release_typed(data);
    return status;
}

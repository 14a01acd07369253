#include "format/onnx/message.h"

#include <string.h>

#include "base/checked.h"
#include "format/ranges.h"

enum { FIELD_NUMBERS = 26 };

/* Every way from the model to a tensor or to the name of a value, by onnx.proto's field numbers. */
/* clang-format off */
static const uint8_t kinds[][FIELD_NUMBERS] = {
    [ONNX_MODEL]           = {[7] = ONNX_GRAPH, [20] = ONNX_TRAINING, [25] = ONNX_FUNCTION},
    [ONNX_GRAPH]           = {[1] = ONNX_NODE, [5] = ONNX_TENSOR, [11] = ONNX_ABOUT_VALUE, [12] = ONNX_ABOUT_VALUE,
                              [13] = ONNX_ABOUT_VALUE, [14] = ONNX_ANNOTATION, [15] = ONNX_SPARSE_TENSOR},
    [ONNX_NODE]            = {[1] = ONNX_VALUE_NAME, [2] = ONNX_VALUE_NAME, [5] = ONNX_ATTRIBUTE,
                              [10] = ONNX_NODE_DEVICES},
    [ONNX_ATTRIBUTE]       = {[5] = ONNX_TENSOR, [6] = ONNX_GRAPH, [10] = ONNX_TENSOR, [11] = ONNX_GRAPH,
                              [22] = ONNX_SPARSE_TENSOR, [23] = ONNX_SPARSE_TENSOR},
    [ONNX_TENSOR]          = {[8] = ONNX_VALUE_NAME},
    [ONNX_SPARSE_TENSOR]   = {[1] = ONNX_TENSOR, [2] = ONNX_TENSOR},
    [ONNX_FUNCTION]        = {[4] = ONNX_VALUE_NAME, [5] = ONNX_VALUE_NAME, [7] = ONNX_NODE, [11] = ONNX_ATTRIBUTE,
                              [12] = ONNX_ABOUT_VALUE},
    [ONNX_TRAINING]        = {[1] = ONNX_GRAPH, [2] = ONNX_GRAPH, [3] = ONNX_BINDING, [4] = ONNX_BINDING},
    [ONNX_ABOUT_VALUE]     = {[1] = ONNX_VALUE_NAME},
    [ONNX_ANNOTATION]      = {[1] = ONNX_VALUE_NAME, [2] = ONNX_ANNOTATION_PAIR},
    [ONNX_ANNOTATION_PAIR] = {[2] = ONNX_VALUE_NAME},
    [ONNX_BINDING]         = {[1] = ONNX_VALUE_NAME, [2] = ONNX_VALUE_NAME},
    [ONNX_NODE_DEVICES]    = {[2] = ONNX_ABOUT_VALUE},
};
/* clang-format on */

ingot_onnx_field ingot_onnx_whole(const ingot_buffer *file) {
    return (ingot_onnx_field){.kind = ONNX_MODEL, .type = INGOT_WIRE_BYTES, .end = ingot_buffer_size(file)};
}

/* The first `length` bytes of a field, or all if it has fewer. They must fit the window. */
static ingot_status look(ingot_onnx_window *window, const ingot_onnx_field *field, size_t length, ingot_protobuf *out,
                         ingot_error *err) {
    length = ingot_min(length, field->end - field->start);
    if (field->start < window->start || field->start + length > window->start + window->length) {
        const size_t available = ingot_min(sizeof window->bytes, ingot_buffer_size(window->file) - field->start);
        window->length = 0;
        INGOT_TRY(ingot_buffer_read(window->file, field->start, window->bytes, available, err));
        window->start = field->start;
        window->length = available;
    }
    out->at = window->bytes + (field->start - window->start);
    out->end = out->at + length;
    return INGOT_OK;
}

static ingot_status fail_overrun(const ingot_onnx_field *message, uint64_t start, uint64_t length, ingot_error *err) {
    if (message->depth > 0) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE,
                          "damaged: the field at offset %" PRIu64 " runs past the end of its message", message->start);
    }
    return ingot_fail_truncated(err, "a field", message->end, start + ingot_min(length, UINT64_MAX - start));
}

ingot_status ingot_onnx_next(ingot_onnx_window *window, ingot_onnx_field *message, ingot_onnx_field *field,
                             ingot_error *err) {
    if (message->depth >= INGOT_ONNX_MAX_DEPTH) {
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its messages are nested past the depth limit of %d",
                          INGOT_ONNX_MAX_DEPTH);
    }
    ingot_protobuf view;
    INGOT_TRY(look(window, message, INGOT_LONGEST_FIELD_HEAD, &view, err));
    const uint8_t *first = view.at;
    ingot_protobuf_field head;
    const ingot_status status = ingot_protobuf_next_head(&view, &head, err);
    if (status != INGOT_OK) return status == INGOT_ERR_TRUNCATED ? fail_overrun(message, message->end, 1, err) : status;

    const bool has_bytes = head.type == INGOT_WIRE_BYTES;
    const uint64_t start = message->start + (uint64_t)(view.at - first), length = has_bytes ? head.value : 0;
    if (length > message->end - start) return fail_overrun(message, start, length, err);
    *field = (ingot_onnx_field){.kind = has_bytes && head.number < FIELD_NUMBERS ? kinds[message->kind][head.number]
                                                                                 : ONNX_OTHER,
                                .depth = message->depth + 1,
                                .number = head.number,
                                .type = head.type,
                                .value = head.value,
                                .head = message->start,
                                .start = start,
                                .end = start + length};
    message->start = field->end;
    return INGOT_OK;
}

ingot_status ingot_onnx_next_number(ingot_onnx_window *window, ingot_onnx_field *packed, ingot_wire_type type,
                                    uint64_t *out, ingot_error *err) {
    ingot_protobuf view;
    INGOT_TRY(look(window, packed, INGOT_LONGEST_VARINT, &view, err));
    const uint8_t *first = view.at;
    INGOT_TRY(ingot_protobuf_number(&view, type, out, err));
    packed->start += (uint64_t)(view.at - first);
    return INGOT_OK;
}

ingot_status ingot_onnx_each(ingot_onnx_window *window, const ingot_onnx_field *message, ingot_onnx_visitor visit,
                             void *context, ingot_error *err) {
    for (ingot_onnx_field rest = *message, field; rest.start < rest.end;) {
        INGOT_TRY(ingot_onnx_next(window, &rest, &field, err));
        INGOT_TRY(visit(context, &field, err));
    }
    return INGOT_OK;
}

ingot_status ingot_onnx_find(ingot_onnx_window *window, const ingot_onnx_field *message, uint32_t number,
                             ingot_onnx_field *out, ingot_error *err) {
    *out = (ingot_onnx_field){0};
    for (ingot_onnx_field rest = *message, field; rest.start < rest.end;) {
        INGOT_TRY(ingot_onnx_next(window, &rest, &field, err));
        if (ingot_onnx_is(&field, number, INGOT_WIRE_BYTES)) *out = field;
    }
    return INGOT_OK;
}

ingot_status ingot_onnx_bytes(ingot_onnx_window *window, const ingot_onnx_field *field, size_t limit, ingot_bytes *out,
                              ingot_error *err) {
    const uint64_t length = field->end - field->start;
    if (length > limit) {
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "a string of %" PRIu64 " bytes is past the limit of %zu",
                          length, limit);
    }
    out->size = 0;
    uint8_t *room = ingot_bytes_extend(out, length);
    if (!room) return ingot_fail_memory(err);
    if (length == 0 || length > sizeof window->bytes)
        return ingot_buffer_read(window->file, field->start, room, length, err);
    ingot_protobuf view;
    INGOT_TRY(look(window, field, length, &view, err));
    memcpy(room, view.at, length);
    return INGOT_OK;
}

ingot_status ingot_onnx_text(ingot_onnx_window *window, const ingot_onnx_field *message, uint32_t number,
                             ingot_bytes *out, ingot_error *err) {
    ingot_onnx_field field;
    INGOT_TRY(ingot_onnx_find(window, message, number, &field, err));
    INGOT_TRY(ingot_onnx_bytes(window, &field, INGOT_ONNX_MAX_NAME_BYTES, out, err));
    const char *text = (const char *)out->data;
    if (strlen(text) == out->size) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "the name '%.200s' goes on past a NUL byte", text);
}

void ingot_onnx_put_message(ingot_bytes *out, uint32_t number, ingot_bytes *message) {
    ingot_protobuf_put_bytes(out, number, message->data, message->size);
    out->failed |= message->failed;
    ingot_bytes_free(message);
}

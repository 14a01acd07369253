#include "base/protobuf.h"

#include <inttypes.h>

#include "base/endian.h"

enum { TYPE_BITS = 3, DIGIT_BITS = 7, MORE_DIGITS = 1 << DIGIT_BITS };

static size_t remaining(const ingot_protobuf *message) { return (size_t)(message->end - message->at); }

static ingot_status fail_cut(ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_TRUNCATED, "truncated or damaged: a protobuf field runs past the end");
}

static ingot_status take_varint(ingot_protobuf *message, uint64_t *out, ingot_error *err) {
    *out = 0;
    for (size_t i = 0; i < INGOT_LONGEST_VARINT; i++) {
        if (message->at == message->end) return fail_cut(err);
        const uint64_t digit = *message->at++;
        *out |= digit % MORE_DIGITS << DIGIT_BITS * i;
        if (digit < MORE_DIGITS) return INGOT_OK;
    }
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "damaged: a protobuf varint is longer than %d bytes",
                      INGOT_LONGEST_VARINT);
}

ingot_status ingot_protobuf_number(ingot_protobuf *message, ingot_wire_type type, uint64_t *out, ingot_error *err) {
    if (type == INGOT_WIRE_VARINT || type == INGOT_WIRE_BYTES) return take_varint(message, out, err);
    const size_t width = type == INGOT_WIRE_FIXED32 ? sizeof(uint32_t) : sizeof(uint64_t);
    if (remaining(message) < width) return fail_cut(err);
    *out = ingot_load_unsigned(message->at, width);
    message->at += width;
    return INGOT_OK;
}

ingot_status ingot_protobuf_next_head(ingot_protobuf *message, ingot_protobuf_field *field, ingot_error *err) {
    uint64_t tag;
    INGOT_TRY(take_varint(message, &tag, err));
    const unsigned type = tag % (1U << TYPE_BITS);
    if (tag >> TYPE_BITS == 0 || tag > UINT32_MAX || (type > INGOT_WIRE_BYTES && type != INGOT_WIRE_FIXED32)) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "damaged: invalid protobuf tag (field %" PRIu64 ", wire type %u)",
                          tag >> TYPE_BITS, type);
    }
    *field = (ingot_protobuf_field){.number = (uint32_t)(tag >> TYPE_BITS), .type = (ingot_wire_type)type};
    INGOT_TRY(ingot_protobuf_number(message, field->type, &field->value, err));
    field->bytes = (ingot_protobuf){message->at, message->at};
    return INGOT_OK;
}

ingot_status ingot_protobuf_next(ingot_protobuf *message, ingot_protobuf_field *field, ingot_error *err) {
    INGOT_TRY(ingot_protobuf_next_head(message, field, err));
    if (field->type != INGOT_WIRE_BYTES) return INGOT_OK;
    if (field->value > remaining(message)) return fail_cut(err);
    message->at += field->value;
    field->bytes.end = message->at;
    return INGOT_OK;
}

static void put_digits(ingot_bytes *out, uint64_t value) {
    for (; value >= MORE_DIGITS; value >>= DIGIT_BITS) ingot_bytes_number(out, value | MORE_DIGITS, 1);
    ingot_bytes_number(out, value, 1);
}

void ingot_protobuf_put_varint(ingot_bytes *out, uint32_t number, uint64_t value) {
    put_digits(out, (uint64_t)number << TYPE_BITS | INGOT_WIRE_VARINT);
    put_digits(out, value);
}

void ingot_protobuf_put_head(ingot_bytes *out, uint32_t number, uint64_t length) {
    put_digits(out, (uint64_t)number << TYPE_BITS | INGOT_WIRE_BYTES);
    put_digits(out, length);
}

void ingot_protobuf_put_bytes(ingot_bytes *out, uint32_t number, const void *bytes, size_t length) {
    ingot_protobuf_put_head(out, number, length);
    ingot_bytes_append(out, bytes, length);
}

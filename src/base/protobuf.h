/* The Protocol Buffers wire format, in memory. What the fields mean is the caller's business. */
#ifndef INGOT_BASE_PROTOBUF_H
#define INGOT_BASE_PROTOBUF_H

#include "base/bytes.h"

enum { INGOT_LONGEST_VARINT = 10, INGOT_LONGEST_FIELD_HEAD = 2 * INGOT_LONGEST_VARINT };

typedef enum {
    INGOT_WIRE_VARINT = 0,
    INGOT_WIRE_FIXED64 = 1,
    INGOT_WIRE_BYTES = 2, /* A string, a message or packed numbers. */
    INGOT_WIRE_FIXED32 = 5
} ingot_wire_type;

/* What is left to read of a message. Reading is over when `at` reaches `end`. */
typedef struct {
    const uint8_t *at, *end;
} ingot_protobuf;

typedef struct {
    uint32_t number;
    ingot_wire_type type;
    uint64_t value;       /* A varint, the bits of a fixed number, or the length of bytes. */
    ingot_protobuf bytes; /* Empty for the other types. */
} ingot_protobuf_field;

/* These take from the front of `message`. They fail with INGOT_ERR_TRUNCATED if it ends too soon, and with
 * INGOT_ERR_BAD_FILE if it is not protobuf. */
ingot_status ingot_protobuf_next(ingot_protobuf *message, ingot_protobuf_field *field, ingot_error *err);
/* Stops before a field's bytes, for a message that is only partly in memory. */
ingot_status ingot_protobuf_next_head(ingot_protobuf *message, ingot_protobuf_field *field, ingot_error *err);
/* A number with no tag, as in a packed field. For INGOT_WIRE_BYTES it is the length. */
ingot_status ingot_protobuf_number(ingot_protobuf *message, ingot_wire_type type, uint64_t *out, ingot_error *err);

void ingot_protobuf_put_varint(ingot_bytes *out, uint32_t number, uint64_t value);
void ingot_protobuf_put_bytes(ingot_bytes *out, uint32_t number, const void *bytes, size_t length);
/* The tag and length of bytes that will follow. */
void ingot_protobuf_put_head(ingot_bytes *out, uint32_t number, uint64_t length);

#endif

#include "format/gguf/header.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/memory.h"
#include "format/byte_order.h"
#include "format/model.h"
#include "format/ranges.h"

/* Nothing says how long a header is, so it is read as far as the walk has come. */
typedef struct {
    const ingot_buffer *file;
    uint64_t file_size;
    uint8_t *bytes;
    size_t at, loaded, capacity;
    bool big_endian;
    const char *part; /* What is being read, for messages. */
} cursor;

static ingot_status check_room(const cursor *c, uint64_t count, uint64_t each, ingot_error *err) {
    uint64_t size, end;
    if (!ingot_checked_mul(count, each, &size) || !ingot_checked_add(c->at, size, &end)) end = UINT64_MAX;
    if (end > c->file_size) return ingot_fail_truncated(err, c->part, c->file_size, end);
    if (end <= INGOT_GGUF_MAX_HEADER_BYTES) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "%s makes the header larger than the limit of %d bytes", c->part,
                      INGOT_GGUF_MAX_HEADER_BYTES);
}

static ingot_status load_more(cursor *c, uint64_t size, ingot_error *err) {
    enum { READ_AHEAD = 1 << 17 };
    INGOT_TRY(check_room(c, size, 1, err));
    const size_t end = ingot_min(c->at + size + READ_AHEAD, ingot_min(c->file_size, INGOT_GGUF_MAX_HEADER_BYTES));
    uint8_t *bytes = ingot_grow(c->bytes, &c->capacity, end, 1);
    if (!bytes) return ingot_fail_memory(err);
    c->bytes = bytes;
    INGOT_TRY(ingot_buffer_read(c->file, c->loaded, bytes + c->loaded, end - c->loaded, err));
    c->loaded = end;
    return INGOT_OK;
}

static inline ingot_status pass(cursor *c, uint64_t size, ingot_error *err) {
    if (size > c->loaded - c->at) INGOT_TRY(load_more(c, size, err));
    c->at += size;
    return INGOT_OK;
}

static inline ingot_status take_number(cursor *c, size_t width, uint64_t *out, ingot_error *err) {
    INGOT_TRY(pass(c, width, err));
    if (c->big_endian) ingot_swap_numbers(c->bytes + c->at - width, width, 1);
    *out = ingot_load_unsigned(c->bytes + c->at - width, width);
    return INGOT_OK;
}

static ingot_status pass_numbers(cursor *c, size_t width, uint64_t count, ingot_error *err) {
    INGOT_TRY(check_room(c, count, width, err));
    INGOT_TRY(pass(c, count * width, err));
    if (c->big_endian) ingot_swap_numbers(c->bytes + c->at - count * width, width, count);
    return INGOT_OK;
}

static inline ingot_status pass_string(cursor *c, ingot_error *err) {
    uint64_t length;
    INGOT_TRY(take_number(c, sizeof(uint64_t), &length, err));
    return pass(c, length, err);
}

static ingot_status take_type(cursor *c, ingot_value_type *out, ingot_error *err) {
    uint64_t type;
    INGOT_TRY(take_number(c, sizeof(uint32_t), &type, err));
    if (type >= INGOT_VALUE_TYPE_COUNT) return ingot_fail(err, INGOT_ERR_BAD_FILE, "unknown value type %" PRIu64, type);
    *out = (ingot_value_type)type;
    return INGOT_OK;
}

static ingot_status pass_values(cursor *c, ingot_value_type type, uint64_t count, size_t depth, ingot_error *err) {
    if (ingot_value_width(type) > 0) return pass_numbers(c, ingot_value_width(type), count, err);
    INGOT_TRY(check_room(c, count, sizeof(uint64_t), err));
    if (type == INGOT_VALUE_STRING) {
        for (uint64_t i = 0; i < count; i++) INGOT_TRY(pass_string(c, err));
        return INGOT_OK;
    }
    if (count > 0 && depth == INGOT_VALUE_MAX_DEPTH) {
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "arrays are nested deeper than the limit of %d",
                          INGOT_VALUE_MAX_DEPTH);
    }
    c->part = "its array";
    for (uint64_t i = 0; i < count; i++) {
        ingot_value_type item_type;
        uint64_t item_count;
        INGOT_TRY(take_type(c, &item_type, err));
        INGOT_TRY(take_number(c, sizeof(uint64_t), &item_count, err));
        INGOT_TRY(pass_values(c, item_type, item_count, depth + 1, err));
    }
    return INGOT_OK;
}

static ingot_status pass_typed_value(cursor *c, ingot_error *err) {
    c->part = "its value";
    ingot_value_type type;
    INGOT_TRY(take_type(c, &type, err));
    return pass_values(c, type, 1, 0, err);
}

static ingot_status pass_tensor_fields(cursor *c, ingot_error *err) {
    uint64_t rank;
    INGOT_TRY(take_number(c, sizeof(uint32_t), &rank, err));
    if (rank > INGOT_MAX_RANK) {
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its %" PRIu64 " dimensions are past the limit of %d", rank,
                          INGOT_MAX_RANK);
    }
    INGOT_TRY(pass_numbers(c, sizeof(uint64_t), rank, err));
    INGOT_TRY(pass_numbers(c, sizeof(uint32_t), 1, err)); /* The type. */
    return pass_numbers(c, sizeof(uint64_t), 1, err);     /* The offset. */
}

/* Keys and tensors both start with a name. */
static ingot_status pass_entries(cursor *c, uint64_t count, const char *kind, const char *part,
                                 ingot_status (*pass_rest)(cursor *, ingot_error *), ingot_error *err) {
    for (uint64_t i = 0; i < count; i++) {
        c->part = part;
        const size_t name_at = c->at + sizeof(uint64_t);
        INGOT_TRY(pass_string(c, err));
        const size_t name_length = c->at - name_at;
        const ingot_status status = pass_rest(c, err);
        INGOT_TRY(ingot_in_named(kind, (const char *)c->bytes + name_at, name_length, status, err));
    }
    return INGOT_OK;
}

static ingot_status take_version(cursor *c, ingot_error *err) {
    INGOT_TRY(pass(c, 2 * sizeof(uint32_t), err));
    uint8_t *field = c->bytes + sizeof(uint32_t);
    c->big_endian = ingot_load_u16(field) == 0;
    if (c->big_endian) ingot_swap_numbers(field, sizeof(uint32_t), 1);
    const uint32_t version = ingot_load_u32(field);
    if (version == 2 || version == 3) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "unsupported GGUF version %" PRIu32 "; versions 2 and 3 are read",
                      version);
}

static ingot_status check_count(cursor *c, const char *part, uint64_t count, uint64_t least_bytes, int limit,
                                ingot_error *err) {
    c->part = part;
    INGOT_TRY(check_room(c, count, least_bytes, err));
    if (count <= (uint64_t)limit) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "%s has a count of %" PRIu64 ", past the limit of %d", part, count,
                      limit);
}

static ingot_status walk(cursor *c, ingot_gguf_header *header, ingot_error *err) {
    enum { LEAST_KEY_BYTES = 13, LEAST_TENSOR_BYTES = 24 };
    INGOT_TRY(take_version(c, err));
    INGOT_TRY(take_number(c, sizeof(uint64_t), &header->tensor_count, err));
    INGOT_TRY(take_number(c, sizeof(uint64_t), &header->key_count, err));
    INGOT_TRY(check_count(c, "the metadata", header->key_count, LEAST_KEY_BYTES, INGOT_GGUF_MAX_KEYS, err));
    INGOT_TRY(check_count(c, "the tensor table", header->tensor_count, LEAST_TENSOR_BYTES, INGOT_MAX_TENSORS, err));
    INGOT_TRY(
        pass_entries(c, header->key_count, "metadata key", "the string of a metadata key", pass_typed_value, err));
    header->table_offset = c->at;
    return pass_entries(c, header->tensor_count, "tensor", "the tensor table", pass_tensor_fields, err);
}

ingot_status ingot_gguf_header_load(const ingot_buffer *file, ingot_gguf_header *out, ingot_error *err) {
    cursor c = {.file = file, .file_size = ingot_buffer_size(file), .part = "the header"};
    *out = (ingot_gguf_header){0};
    const ingot_status status = walk(&c, out, err);
    if (status != INGOT_OK) {
        free(c.bytes);
        return status;
    }
    out->bytes = c.bytes;
    out->size = c.at;
    out->big_endian = c.big_endian;
    return INGOT_OK;
}

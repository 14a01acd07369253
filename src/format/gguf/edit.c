/* A GGUF header with other metadata. Tensor offsets count from the data's start, so the table is kept as it is. */
#include <stdlib.h>

#include "base/checked.h"
#include "base/endian.h"
#include "format/byte_order.h"
#include "format/gguf/gguf.h"
#include "format/gguf/header.h"

ingot_status ingot_gguf_check_change(const char *key, const ingot_value *value, ingot_error *err) {
    (void)value;
    if (!ingot_gguf_describes_files(key)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "it describes how the tensors are stored, so changing it would damage the model");
}

/* ---- Back to big-endian. These walk a sound little-endian header, and swap each number that they pass. */

static void swap_numbers(uint8_t **at, size_t width, uint64_t count) {
    ingot_swap_numbers(*at, width, count);
    *at += width * count;
}

static uint64_t swap_number(uint8_t **at, size_t width) {
    const uint64_t number = ingot_load_unsigned(*at, width);
    swap_numbers(at, width, 1);
    return number;
}

static void swap_values(uint8_t **at, ingot_value_type type, uint64_t count) {
    const size_t width = ingot_value_width(type);
    if (width > 0) swap_numbers(at, width, count);
    for (uint64_t i = 0; width == 0 && i < count; i++) {
        if (type == INGOT_VALUE_STRING) {
            const uint64_t length = swap_number(at, sizeof(uint64_t));
            *at += length;
        } else {
            const ingot_value_type item_type = (ingot_value_type)swap_number(at, sizeof(uint32_t));
            swap_values(at, item_type, swap_number(at, sizeof(uint64_t)));
        }
    }
}

static void swap_header(uint8_t *header) {
    uint8_t *at = header + strlen(INGOT_GGUF_MAGIC);
    swap_number(&at, sizeof(uint32_t)); /* The version. */
    const uint64_t tensor_count = swap_number(&at, sizeof(uint64_t));
    const uint64_t key_count = swap_number(&at, sizeof(uint64_t));
    for (uint64_t i = 0; i < key_count; i++) {
        swap_values(&at, INGOT_VALUE_STRING, 1);
        swap_values(&at, (ingot_value_type)swap_number(&at, sizeof(uint32_t)), 1);
    }
    for (uint64_t i = 0; i < tensor_count; i++) {
        swap_values(&at, INGOT_VALUE_STRING, 1);
        swap_numbers(&at, sizeof(uint64_t), swap_number(&at, sizeof(uint32_t))); /* The rank and the shape. */
        swap_number(&at, sizeof(uint32_t));                                      /* The type. */
        swap_number(&at, sizeof(uint64_t));                                      /* The offset. */
    }
}

/* ---- The new header */

static ingot_status write_header(const ingot_gguf_header *old, const ingot_metadata *metadata, ingot_bytes *out,
                                 ingot_error *err) {
    ingot_bytes_append(out, old->bytes, INGOT_GGUF_PREAMBLE_BYTES - sizeof old->key_count);
    ingot_bytes_number(out, metadata->count, sizeof old->key_count);
    ingot_gguf_write_metadata(out, metadata);
    ingot_bytes_append(out, old->bytes + old->table_offset, old->size - old->table_offset);
    INGOT_TRY(ingot_bytes_check(out, err));
    INGOT_TRY(ingot_gguf_check_limits(out->size, metadata->count, err));
    if (old->big_endian) swap_header(out->data);
    return INGOT_OK;
}

ingot_status ingot_gguf_rewrite(const ingot_buffer *file, const ingot_metadata *metadata, ingot_rewrite *out,
                                ingot_error *err) {
    ingot_gguf_header old;
    INGOT_TRY(ingot_gguf_header_load(file, &old, err));
    const ingot_status status = write_header(&old, metadata, &out->header, err);
    free(old.bytes);
    uint64_t alignment = INGOT_GGUF_DEFAULT_ALIGNMENT;
    ingot_metadata_get_count(metadata, INGOT_GGUF_ALIGNMENT_KEY, &alignment);
    out->old_start = ingot_min(ingot_round_up(old.size, alignment), ingot_buffer_size(file));
    out->new_start = ingot_round_up(out->header.size, alignment);
    return status;
}

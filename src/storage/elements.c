/* The typed face of a storage: its array, and single elements. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/error.h"
#include "codec/transcode.h"
#include "layout/bits.h"
#include "storage/storage.h"

static ingot_status check_dtype(const ingot_storage *storage, ingot_dtype dtype, ingot_error *err) {
    if (dtype == storage->dtype) return INGOT_OK;
    INGOT_TRY(ingot_dtype_check(dtype, err));
    return ingot_fail(err, INGOT_ERR_DTYPE_MISMATCH, "the storage holds %s, not %s", ingot_dtype_name(storage->dtype),
                      ingot_dtype_name(dtype));
}

static ingot_status check_array(const ingot_storage *storage, ingot_dtype dtype, ingot_error *err) {
    INGOT_TRY(check_dtype(storage, dtype, err));
    const size_t element_bytes = ingot_dtype_is_packed(dtype) ? 1 : ingot_dtype_block_bytes(dtype);
    if (storage->buffer->size % element_bytes == 0) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_LENGTH, "%" PRIu64 " bytes are not a whole number of %s elements of %zu bytes",
                      storage->buffer->size, ingot_dtype_name(dtype), element_bytes);
}

ingot_status ingot_storage_data(const ingot_storage *storage, ingot_dtype dtype, const void **out, ingot_error *err) {
    INGOT_REQUIRE(storage && out, err);
    INGOT_TRY(check_array(storage, dtype, err));
    return ingot_buffer_data(storage->buffer, out, err);
}

ingot_status ingot_storage_mutable_data(ingot_storage *storage, ingot_dtype dtype, void **out, ingot_error *err) {
    INGOT_REQUIRE(storage && out, err);
    INGOT_TRY(check_array(storage, dtype, err));
    return ingot_buffer_mutable_data(&storage->buffer, out, err);
}

/* The block that holds an element, and where in it the element lies. */
typedef struct {
    uint64_t offset;
    size_t size, bit;
} place;

static ingot_status find_element(const ingot_storage *storage, ingot_dtype dtype, uint64_t index, place *out,
                                 ingot_error *err) {
    const bool encodes_blocks =
        !ingot_encoding_is_plain(&storage->encoding) && ingot_dtype_is_quantized(storage->encoding.layers[0].dtype);
    if (encodes_blocks || ingot_dtype_is_quantized(storage->dtype)) {
        return ingot_fail(err, INGOT_ERR_QUANTIZED_ELEMENT_ACCESS, "%s has no single elements; decode whole blocks",
                          ingot_dtype_name(encodes_blocks ? storage->encoding.layers[0].dtype : storage->dtype));
    }
    INGOT_TRY(check_dtype(storage, dtype, err));
    /* The last block of a six-bit type may be short, and still hold elements. */
    const size_t block = ingot_dtype_block_elements(dtype), bytes = ingot_dtype_block_bytes(dtype);
    const size_t width = ingot_dtype_bit_width(dtype);
    const uint64_t size = storage->buffer->size, count = ingot_storage_elements(storage) + size % bytes * 8 / width;
    if (index >= count) {
        return ingot_fail(err, INGOT_ERR_INDEX_OUT_OF_BOUNDS,
                          "index %" PRIu64 " is past the storage's %" PRIu64 " elements", index, count);
    }
    const uint64_t offset = index / block * bytes;
    *out = (place){offset, ingot_min(bytes, size - offset), index % block * width};
    return INGOT_OK;
}

enum { LARGEST_PACKED_BLOCK = 3 };

ingot_status ingot_storage_get(const ingot_storage *storage, ingot_dtype dtype, uint64_t index, void *value,
                               ingot_error *err) {
    INGOT_REQUIRE(storage && value, err);
    place at;
    INGOT_TRY(find_element(storage, dtype, index, &at, err));
    if (!ingot_dtype_is_packed(dtype)) return ingot_buffer_read(storage->buffer, at.offset, value, at.size, err);

    uint8_t block[LARGEST_PACKED_BLOCK];
    INGOT_TRY(ingot_buffer_read(storage->buffer, at.offset, block, at.size, err));
    const uint8_t code[LARGEST_PACKED_BLOCK] = {(uint8_t)ingot_bits_get(block, at.bit, ingot_dtype_bit_width(dtype))};
    float decoded;
    INGOT_TRY(ingot_decode(dtype, code, &decoded, 1, err));
    if (ingot_dtype_is_float(dtype)) {
        ingot_store_f32(value, decoded);
    } else {
        *(int8_t *)value = (int8_t)decoded;
    }
    return INGOT_OK;
}

/* Unlike a cast, this does not round: the type must have the very value. */
static ingot_status find_code(ingot_dtype dtype, const void *value, unsigned *out, ingot_error *err) {
    const float wanted = ingot_dtype_is_float(dtype) ? ingot_load_f32(value) : (float)*(const int8_t *)value;
    uint8_t code[LARGEST_PACKED_BLOCK] = {0};
    float got = NAN;
    const ingot_status status = ingot_encode(dtype, &wanted, code, 1, 1, NULL, err);
    if (status == INGOT_OK) {
        INGOT_TRY(ingot_decode(dtype, code, &got, 1, err));
    } else if (status != INGOT_ERR_OUT_OF_RANGE && status != INGOT_ERR_NOT_FINITE) {
        return status;
    }
    if (ingot_bits_of_f32(got) != ingot_bits_of_f32(wanted) || isnan(wanted)) {
        return ingot_fail(err, INGOT_ERR_OUT_OF_RANGE, "%.9g is not a value of %s", (double)wanted,
                          ingot_dtype_name(dtype));
    }
    *out = code[0];
    return INGOT_OK;
}

ingot_status ingot_storage_set(ingot_storage *storage, ingot_dtype dtype, uint64_t index, const void *value,
                               ingot_error *err) {
    INGOT_REQUIRE(storage && value, err);
    place at;
    INGOT_TRY(find_element(storage, dtype, index, &at, err));
    if (dtype == INGOT_DTYPE_BOOL)
        return ingot_storage_write(storage, at.offset, &(uint8_t){*(const uint8_t *)value != 0}, 1, err);
    if (!ingot_dtype_is_packed(dtype)) return ingot_storage_write(storage, at.offset, value, at.size, err);

    unsigned code;
    INGOT_TRY(find_code(dtype, value, &code, err));
    uint8_t block[LARGEST_PACKED_BLOCK];
    INGOT_TRY(ingot_buffer_read(storage->buffer, at.offset, block, at.size, err));
    ingot_bits_set(block, at.bit, ingot_dtype_bit_width(dtype), code);
    return ingot_storage_write(storage, at.offset, block, at.size, err);
}

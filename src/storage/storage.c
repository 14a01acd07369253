#include "storage/storage.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "dtype/dtype.h"
#include "layout/shape.h"

static ingot_status check_whole_blocks(ingot_dtype dtype, uint64_t size, ingot_error *err) {
    INGOT_TRY(ingot_dtype_check(dtype, err));
    const size_t block_bytes = ingot_dtype_block_bytes(dtype);
    if (ingot_dtype_is_quantized(dtype) && size % block_bytes != 0) {
        return ingot_fail(err, INGOT_ERR_PARTIAL_QUANTIZED_BLOCK,
                          "%" PRIu64 " bytes are not a whole number of %s blocks of %zu bytes", size,
                          ingot_dtype_name(dtype), block_bytes);
    }
    uint64_t elements;
    if (!ingot_checked_mul(size / block_bytes, ingot_dtype_block_elements(dtype), &elements)) {
        return ingot_fail(err, INGOT_ERR_OVERFLOW, "the count of %s values in %" PRIu64 " bytes overflows",
                          ingot_dtype_name(dtype), size);
    }
    return INGOT_OK;
}

ingot_status ingot_storage_from_buffer(ingot_buffer *buffer, ingot_dtype dtype, ingot_storage **out, ingot_error *err) {
    INGOT_REQUIRE(buffer && out, err);
    *out = NULL;
    INGOT_TRY(check_whole_blocks(dtype, buffer->size, err));
    *out = malloc(sizeof **out);
    if (!*out) return ingot_fail_memory(err);
    **out = (ingot_storage){.references = 1, .buffer = ingot_buffer_retain(buffer), .dtype = dtype};
    return INGOT_OK;
}

ingot_status ingot_storage_adopt(ingot_buffer *buffer, ingot_dtype dtype, ingot_storage **out, ingot_error *err) {
    const ingot_status status = ingot_storage_from_buffer(buffer, dtype, out, err);
    ingot_buffer_release(buffer);
    return status;
}

ingot_status ingot_storage_allocate(ingot_device device, ingot_dtype dtype, uint64_t count, ingot_storage **out,
                                    ingot_error *err) {
    INGOT_REQUIRE(out, err);
    *out = NULL;
    uint64_t size;
    INGOT_TRY(ingot_dtype_storage_bytes(dtype, count, &size, err));
    ingot_buffer *buffer;
    INGOT_TRY(ingot_buffer_allocate(device, size, &buffer, err));
    return ingot_storage_adopt(buffer, dtype, out, err);
}

ingot_status ingot_storage_copy_of(ingot_dtype dtype, const void *elements, uint64_t count, ingot_storage **out,
                                   ingot_error *err) {
    INGOT_REQUIRE(out, err);
    *out = NULL;
    uint64_t size;
    INGOT_TRY(ingot_dtype_storage_bytes(dtype, count, &size, err));
    ingot_buffer *buffer;
    INGOT_TRY(ingot_buffer_copy_of(elements, size, &buffer, err));
    return ingot_storage_adopt(buffer, dtype, out, err);
}

ingot_status ingot_storage_copy_of_blocks(ingot_dtype dtype, const void *blocks, size_t size, uint64_t count,
                                          ingot_storage **out, ingot_error *err) {
    INGOT_REQUIRE(out, err);
    *out = NULL;
    INGOT_TRY(ingot_dtype_check(dtype, err));
    if (!ingot_dtype_is_quantized(dtype)) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "%s is not a quantized type", ingot_dtype_name(dtype));
    }
    uint64_t expected;
    INGOT_TRY(ingot_dtype_storage_bytes(dtype, count, &expected, err));
    if (size != expected) {
        return ingot_fail(err, INGOT_ERR_STORAGE_TOO_SMALL,
                          "shape [%" PRIu64 "] of %s takes %" PRIu64 " bytes, not %zu", count, ingot_dtype_name(dtype),
                          expected, size);
    }
    return ingot_storage_copy_of(dtype, blocks, count, out, err);
}

ingot_status ingot_storage_clone_into(const ingot_storage *storage, ingot_storage *target, ingot_error *err) {
    INGOT_REQUIRE(storage && target, err);
    if (storage == target) return INGOT_OK;
    ingot_buffer *buffer;
    INGOT_TRY(ingot_buffer_clone(storage->buffer, &buffer, err));
    ingot_buffer_release(target->buffer);
    ingot_bundle_release(target->bundle);
    target->buffer = buffer;
    target->dtype = storage->dtype;
    target->encoding = storage->encoding;
    target->bundle = ingot_bundle_retain(storage->bundle);
    return INGOT_OK;
}

ingot_status ingot_storage_clone(const ingot_storage *storage, ingot_storage **out, ingot_error *err) {
    INGOT_REQUIRE(storage && out, err);
    INGOT_TRY(ingot_storage_from_buffer(storage->buffer, storage->dtype, out, err));
    const ingot_status status = ingot_storage_clone_into(storage, *out, err);
    if (status != INGOT_OK) {
        ingot_storage_release(*out);
        *out = NULL;
    }
    return status;
}

ingot_storage *ingot_storage_retain(ingot_storage *storage) {
    if (storage) ingot_refcount_add(&storage->references);
    return storage;
}

void ingot_storage_release(ingot_storage *storage) {
    if (!storage || !ingot_refcount_drop(&storage->references)) return;
    ingot_buffer_release(storage->buffer);
    ingot_bundle_release(storage->bundle);
    free(storage);
}

ingot_buffer *ingot_storage_buffer(const ingot_storage *storage) { return storage->buffer; }
ingot_dtype ingot_storage_dtype(const ingot_storage *storage) { return storage->dtype; }
uint64_t ingot_storage_bytes(const ingot_storage *storage) { return storage->buffer->size; }
bool ingot_storage_is_empty(const ingot_storage *storage) { return ingot_storage_elements(storage) == 0; }
const ingot_encoding *ingot_storage_encoding(const ingot_storage *storage) { return &storage->encoding; }

uint64_t ingot_storage_elements(const ingot_storage *storage) {
    return storage->buffer->size / ingot_dtype_block_bytes(storage->dtype) * ingot_dtype_block_elements(storage->dtype);
}

ingot_status ingot_storage_set_encoding(ingot_storage *storage, const ingot_encoding *encoding, ingot_error *err) {
    INGOT_REQUIRE(storage && encoding, err);
    return ingot_encoding_from_layers(encoding->layers, encoding->layer_count, &storage->encoding, err);
}

ingot_status ingot_storage_write(ingot_storage *storage, uint64_t offset, const void *src, size_t length,
                                 ingot_error *err) {
    INGOT_REQUIRE(storage, err);
    return ingot_buffer_write(&storage->buffer, offset, src, length, err);
}

static void describe_encoding(const ingot_encoding *encoding, char *text, size_t size) {
    const ingot_layer *layer = &encoding->layers[0];
    if (ingot_encoding_is_plain(encoding)) {
        snprintf(text, size, "plain");
    } else if (layer->kind == INGOT_LAYER_GGML_BLOCK) {
        snprintf(text, size, "ggml_block %s", ingot_dtype_name(layer->dtype));
    } else {
        snprintf(text, size, "affine_block %s %s", layer->nf4 ? "NF4" : ingot_dtype_name(layer->dtype),
                 ingot_format_shape(layer->block_shape, layer->block_rank).text);
    }
}

ingot_status ingot_storage_describe(const ingot_storage *storage, char **out, ingot_error *err) {
    INGOT_REQUIRE(storage && out, err);
    char encoding[256], text[512];
    describe_encoding(&storage->encoding, encoding, sizeof encoding);
    const ingot_device device = ingot_buffer_device(storage->buffer);
    const size_t slots = ingot_storage_slot_count(storage);
    snprintf(text, sizeof text, "%" PRIu64 " x %s in %" PRIu64 " bytes on %s:%" PRIu32 ", %s, %zu slot%s",
             ingot_storage_elements(storage), ingot_dtype_name(storage->dtype), storage->buffer->size,
             ingot_backend_name(device.backend), device.index, encoding, slots, slots == 1 ? "" : "s");
    *out = ingot_copy_text(text, strlen(text));
    return *out ? INGOT_OK : ingot_fail_memory(err);
}

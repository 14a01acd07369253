/* The tensors that callers make from a buffer or a storage. */
#include <inttypes.h>

#include "base/checked.h"
#include "base/error.h"
#include "storage/storage.h"
#include "tensor/kinds.h"
#include "tensor/strided.h"

/* The dtype in which a storage's bytes are read, given its encoding. */
static ingot_status stored_dtype(const ingot_storage *storage, ingot_dtype *out, ingot_error *err) {
    if (ingot_encoding_requires_scale_sibling(&storage->encoding)) {
        return ingot_fail(err, INGOT_ERR_BAD_ENCODING,
                          "affine_block codes have no values without their scales; use ingot_tensor_from_affine()");
    }
    *out = ingot_encoding_is_plain(&storage->encoding) ? storage->dtype : storage->encoding.layers[0].dtype;
    return INGOT_OK;
}

static ingot_status check_exact_size(const ingot_storage *storage, ingot_dtype dtype, const uint64_t *shape,
                                     size_t rank, uint64_t count, ingot_error *err) {
    uint64_t expected;
    INGOT_TRY(ingot_dtype_storage_bytes(dtype, count, &expected, err));
    if (expected == storage->buffer->size) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_STORAGE_TOO_SMALL, "shape %s of %s takes %" PRIu64 " bytes, not %" PRIu64,
                      ingot_format_shape(shape, rank).text, ingot_dtype_name(dtype), expected, storage->buffer->size);
}

ingot_status ingot_tensor_from_storage(ingot_storage *storage, const uint64_t *shape, size_t rank, ingot_tensor **out,
                                       ingot_error *err) {
    INGOT_REQUIRE(storage && out, err);
    *out = NULL;
    ingot_dtype dtype;
    INGOT_TRY(stored_dtype(storage, &dtype, err));
    uint64_t elements;
    INGOT_TRY(ingot_shape_check(shape, rank, &elements, err));
    INGOT_TRY(ingot_check_rows_of_blocks(dtype, shape, rank, err));
    INGOT_TRY(check_exact_size(storage, dtype, shape, rank, elements, err));
    return ingot_strided_dense(storage, dtype, shape, rank, out, err);
}

static ingot_status view_by_strides(ingot_storage *storage, ingot_dtype dtype, const uint64_t *shape,
                                    const int64_t *strides, size_t rank, int64_t start, ingot_tensor **out,
                                    ingot_error *err) {
    ingot_frame frame;
    INGOT_TRY(ingot_frame_dense(&frame, dtype, shape, rank, err));
    frame.storage = storage;
    frame.start = start;
    /* The stride of an axis of extent 1 is never followed, so it could be anything. */
    for (size_t k = 0; k < rank; k++) {
        if (shape[k] > 1) frame.strides[k] = strides[k];
    }
    return ingot_strided_new(&frame, out, err);
}

ingot_status ingot_tensor_from_strides(ingot_storage *storage, const uint64_t *shape, const int64_t *strides,
                                       size_t rank, int64_t start, ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(storage && out && (strides || rank == 0), err);
    *out = NULL;
    ingot_dtype dtype;
    INGOT_TRY(stored_dtype(storage, &dtype, err));
    return view_by_strides(storage, dtype, shape, strides, rank, start, out, err);
}

ingot_status ingot_tensor_from_buffer(ingot_buffer *buffer, uint64_t byte_offset, ingot_dtype dtype,
                                      const uint64_t *shape, size_t rank, ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(buffer && out, err);
    *out = NULL;
    uint64_t elements, size;
    INGOT_TRY(ingot_shape_check(shape, rank, &elements, err));
    INGOT_TRY(ingot_check_rows_of_blocks(dtype, shape, rank, err));
    INGOT_TRY(ingot_dtype_storage_bytes(dtype, elements, &size, err));
    if (!ingot_range_fits(byte_offset, size, buffer->size)) {
        return ingot_fail(
            err, INGOT_ERR_STORAGE_TOO_SMALL,
            "shape %s of %s takes %" PRIu64 " bytes from offset %" PRIu64 ", but there are %" PRIu64 " in all",
            ingot_format_shape(shape, rank).text, ingot_dtype_name(dtype), size, byte_offset, buffer->size);
    }
    ingot_buffer *slice;
    INGOT_TRY(ingot_buffer_slice(buffer, byte_offset, size, &slice, err));
    ingot_storage *storage;
    INGOT_TRY(ingot_storage_adopt(slice, dtype, &storage, err));
    const ingot_status status = ingot_tensor_from_storage(storage, shape, rank, out, err);
    ingot_storage_release(storage);
    return status;
}

ingot_status ingot_tensor_from_layout(ingot_storage *storage, const uint64_t *shape, size_t rank,
                                      const ingot_layout *layout, ingot_tensor **out, ingot_error *err) {
    if (!layout) return ingot_tensor_from_storage(storage, shape, rank, out, err);
    INGOT_REQUIRE(storage && out, err);
    *out = NULL;
    ingot_dtype dtype;
    INGOT_TRY(stored_dtype(storage, &dtype, err));
    ingot_geometry geometry;
    uint64_t size;
    INGOT_TRY(ingot_geometry_of_values(layout, dtype, shape, rank, &geometry, &size, err));
    INGOT_TRY(check_exact_size(storage, dtype, shape, rank, geometry.span * ingot_unit_elements(dtype), err));
    return ingot_laid_out_new(storage, dtype, &geometry, out, err);
}

ingot_status ingot_tensor_from_slot(ingot_storage *bundled, size_t index, ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(bundled && out, err);
    *out = NULL;
    if (!bundled->bundle) return ingot_fail(err, INGOT_ERR_NOT_BUNDLED, "the storage has no bundle table");
    const ingot_slot *slot = ingot_storage_slot(bundled, index);
    if (!slot) {
        return ingot_fail(err, INGOT_ERR_INDEX_OUT_OF_BOUNDS, "there is no slot %zu in a bundle of %zu", index,
                          ingot_storage_slot_count(bundled));
    }
    const uint64_t window =
        slot->byte_offset / ingot_dtype_block_bytes(slot->dtype) * ingot_dtype_block_elements(slot->dtype);
    return view_by_strides(bundled, slot->dtype, slot->shape, slot->strides, slot->rank,
                           (int64_t)(window + (uint64_t)slot->start), out, err);
}

/* Decoding the affine_block encoding. */
#include "tensor/affine/blocking.h"

#include <inttypes.h>

#include "storage/storage.h"
#include "tensor/affine/parts.h"
#include "tensor/affine/steps.h"
#include "tensor/kinds.h"
#include "tensor/strided.h"

ingot_status ingot_blocking_of(const ingot_encoding *encoding, const uint64_t *shape, size_t rank, ingot_blocking *out,
                               ingot_error *err) {
    ingot_encoding checked;
    INGOT_TRY(ingot_encoding_from_layers(encoding->layers, encoding->layer_count, &checked, err));
    if (!ingot_encoding_requires_scale_sibling(&checked)) {
        return ingot_fail(err, INGOT_ERR_BAD_ENCODING, "the encoding is not affine_block");
    }
    *out = (ingot_blocking){.encoding_layer = checked.layers[0], .rank = checked.layers[0].block_rank, .blocks = 1};
    INGOT_TRY(ingot_shape_check(shape, rank, &out->elements, err));
    if (out->rank != 1 && out->rank != rank) {
        return ingot_fail(
            err, INGOT_ERR_BAD_ENCODING, "block_shape %s must have one entry, or one per axis of shape %s",
            ingot_format_shape(out->encoding_layer.block_shape, out->rank).text, ingot_format_shape(shape, rank).text);
    }
    for (size_t k = 0; k < out->rank; k++) {
        out->shape[k] = out->rank == 1 ? out->elements : shape[k];
        out->grid[k] = ingot_ceil_div(out->shape[k], out->encoding_layer.block_shape[k]);
        out->blocks *= out->grid[k];
    }
    return INGOT_OK;
}

ingot_status ingot_levels_of(const ingot_layer *layer, float levels[64], ingot_error *err) {
    for (unsigned code = 0; code < 64; code++) {
        const uint8_t stored[4] = {(uint8_t)code};
        levels[code] = layer->nf4 && code < 16 ? ingot_nf4_levels[code] : 0;
        if (!layer->nf4 && code >> ingot_dtype_bit_width(layer->dtype) == 0)
            INGOT_TRY(ingot_decode(layer->dtype, stored, &levels[code], 1, err));
    }
    return INGOT_OK;
}

static ingot_status open_codes(ingot_storage *storage, const ingot_blocking *blocking, ingot_tensor **out,
                               ingot_error *err) {
    const ingot_dtype dtype = blocking->encoding_layer.dtype;
    const ingot_slot *slot = ingot_storage_slot(storage, INGOT_SLOT_CODES);
    const uint64_t size = slot ? ingot_dtype_bytes_of(slot->dtype, slot->window_elements) : storage->buffer->size;
    const uint64_t expected = ingot_dtype_bytes_of(dtype, blocking->elements);
    if (size != expected) {
        return ingot_fail(err, INGOT_ERR_STORAGE_TOO_SMALL, "%" PRIu64 " %s codes take %" PRIu64 " bytes, not %" PRIu64,
                          blocking->elements, ingot_dtype_name(dtype), expected, size);
    }
    if (!slot) return ingot_strided_dense(storage, dtype, blocking->shape, blocking->rank, out, err);
    if (slot->dtype != dtype) {
        return ingot_fail(err, INGOT_ERR_DTYPE_MISMATCH, "slot 0 is %s, but the codes are %s",
                          ingot_dtype_name(slot->dtype), ingot_dtype_name(dtype));
    }
    INGOT_TRY(ingot_tensor_from_slot(storage, INGOT_SLOT_CODES, out, err));
    ingot_tensor *shaped;
    return ingot_tensor_replace(out, &shaped,
                                ingot_tensor_reshape(*out, blocking->shape, blocking->rank, &shaped, err));
}

/* Leaves `*out` NULL if a slot has the codes in another order. */
static ingot_status open_bit_string(ingot_storage *storage, const ingot_tensor *codes, ingot_tensor **out,
                                    ingot_error *err) {
    const ingot_slot *slot = ingot_storage_slot(storage, INGOT_SLOT_CODES);
    if (slot && (slot->start != 0 || !ingot_is_row_major(slot->shape, slot->strides, slot->rank))) return INGOT_OK;
    ingot_frame frame;
    INGOT_TRY(ingot_frame_dense(&frame, INGOT_DTYPE_U8, &(uint64_t){ingot_tensor_bytes(codes)}, 1, err));
    frame.storage = storage;
    frame.start = slot ? (int64_t)slot->byte_offset : 0;
    return ingot_strided_new(&frame, out, err);
}

/* Checks scales or zero points, and shapes them like the grid of blocks. */
static ingot_status open_sibling(const char *role, ingot_tensor *given, const ingot_requirement *required,
                                 const ingot_blocking *blocking, ingot_tensor **out, ingot_error *err) {
    if (!given != !required) {
        return ingot_fail(err, INGOT_ERR_BAD_ENCODING, "the encoding %s %s", required ? "needs" : "takes no", role);
    }
    if (!given) return INGOT_OK;
    if (given->dtype != required->dtype) {
        return ingot_fail(err, INGOT_ERR_DTYPE_MISMATCH, "the %s are %s, but the encoding requires %s", role,
                          ingot_dtype_name(given->dtype), ingot_dtype_name(required->dtype));
    }
    if (given->elements != blocking->blocks) {
        return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH, "there are %" PRIu64 " %s for %" PRIu64 " blocks",
                          given->elements, role, blocking->blocks);
    }
    return ingot_tensor_reshape(given, blocking->grid, blocking->rank, out, err);
}

static ingot_status open_nf4_levels(ingot_tensor **out, ingot_error *err) {
    ingot_buffer *table;
    INGOT_TRY(ingot_buffer_wrap(ingot_nf4_levels, sizeof ingot_nf4_levels, NULL, NULL, &table, err));
    const uint64_t count = INGOT_COUNT_OF(ingot_nf4_levels);
    const ingot_status status = ingot_tensor_from_buffer(table, 0, INGOT_DTYPE_F32, &count, 1, out, err);
    ingot_buffer_release(table);
    return status;
}

/* The caller releases the parts, whatever the result. */
static ingot_status open_parts(ingot_storage *storage, const ingot_blocking *blocking, ingot_tensor *scales,
                               ingot_tensor *zero_points, ingot_affine_parts *parts, ingot_error *err) {
    const ingot_layer *layer = &blocking->encoding_layer;
    INGOT_TRY(open_codes(storage, blocking, &parts->codes, err));
    INGOT_TRY(open_bit_string(storage, parts->codes, &parts->bit_string, err));
    INGOT_TRY(open_sibling("scales", scales, &layer->scale, blocking, &parts->scales, err));
    INGOT_TRY(open_sibling("zero points", zero_points, layer->has_zero_point ? &layer->zero_point : NULL, blocking,
                           &parts->zero_points, err));
    return layer->nf4 ? open_nf4_levels(&parts->codebook, err) : INGOT_OK;
}

ingot_status ingot_tensor_from_affine(ingot_storage *storage, const uint64_t *shape, size_t rank, ingot_tensor *scales,
                                      ingot_tensor *zero_points, ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(storage && out, err);
    *out = NULL;
    ingot_blocking blocking;
    INGOT_TRY(ingot_blocking_of(&storage->encoding, shape, rank, &blocking, err));
    const ingot_layer *layer = &blocking.encoding_layer;
    float levels[64];
    INGOT_TRY(ingot_levels_of(layer, levels, err));
    const bool is_unsigned = !layer->nf4 && (layer->dtype == INGOT_DTYPE_U4 || layer->dtype == INGOT_DTYPE_U2);
    ingot_affine_parts parts = {.block_shape = layer->block_shape,
                                .bits = ingot_dtype_bit_width(layer->dtype),
                                .levels = is_unsigned ? NULL : levels};
    ingot_status status = open_parts(storage, &blocking, scales, zero_points, &parts, err);
    if (status == INGOT_OK) status = ingot_affine_from_parts(&parts, out, err);
    ingot_affine_parts_release(&parts);
    if (status != INGOT_OK || blocking.rank == rank) return status;
    ingot_tensor *shaped;
    return ingot_tensor_replace(out, &shaped, ingot_tensor_reshape(*out, shape, rank, &shaped, err));
}

ingot_status ingot_tensor_from_affine_bundle(ingot_storage *bundled, ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(bundled && out, err);
    *out = NULL;
    ingot_tensor *scales, *zero_points = NULL;
    INGOT_TRY(ingot_tensor_from_slot(bundled, INGOT_SLOT_SCALES, &scales, err));
    ingot_status status = INGOT_OK;
    if (bundled->encoding.layers[0].has_zero_point)
        status = ingot_tensor_from_slot(bundled, INGOT_SLOT_ZERO_POINTS, &zero_points, err);
    const ingot_slot *codes = ingot_storage_slot(bundled, INGOT_SLOT_CODES);
    if (status == INGOT_OK)
        status = ingot_tensor_from_affine(bundled, codes->shape, codes->rank, scales, zero_points, out, err);
    ingot_tensor_release(scales);
    ingot_tensor_release(zero_points);
    return status;
}

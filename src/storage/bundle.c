/* Bundle tables, and attaching them to storage. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "dtype/dtype.h"
#include "layout/shape.h"
#include "storage/storage.h"

struct ingot_bundle {
    ingot_refcount references;
    uint64_t total_bytes;
    size_t count;
    ingot_slot slots[]; /* Each has one allocation, at `shape`, that also holds its strides and name. */
};

ingot_bundle *ingot_bundle_retain(ingot_bundle *bundle) {
    if (bundle) ingot_refcount_add(&bundle->references);
    return bundle;
}

void ingot_bundle_release(ingot_bundle *bundle) {
    if (!bundle || !ingot_refcount_drop(&bundle->references)) return;
    for (size_t i = 0; i < bundle->count; i++) free((void *)bundle->slots[i].shape);
    free(bundle);
}

size_t ingot_bundle_slot_count(const ingot_bundle *bundle) { return bundle->count; }
uint64_t ingot_bundle_bytes(const ingot_bundle *bundle) { return bundle->total_bytes; }

const ingot_slot *ingot_bundle_slot(const ingot_bundle *bundle, size_t index) {
    return index < bundle->count ? &bundle->slots[index] : NULL;
}

static ingot_status in_slot(size_t index, const char *name, ingot_status status, ingot_error *err) {
    if (status == INGOT_OK) return status;
    char place[32];
    snprintf(place, sizeof place, "slot %zu", index);
    return name ? ingot_in(place, name, status, err) : ingot_in(NULL, place, status, err);
}

static ingot_status copy_slot(const ingot_slot *given, ingot_slot *out, ingot_error *err) {
    uint64_t elements;
    INGOT_TRY(ingot_dtype_check(given->dtype, err));
    INGOT_TRY(ingot_shape_check(given->shape, given->rank, &elements, err));
    const size_t rank = given->rank, name_size = given->name ? strlen(given->name) + 1 : 1;
    uint64_t *shape = malloc(2 * rank * sizeof *shape + name_size);
    if (!shape) return ingot_fail_memory(err);
    int64_t *strides = (int64_t *)(shape + rank);
    ingot_row_major_strides(given->shape, rank, strides);
    for (size_t k = 0; k < rank; k++) {
        shape[k] = given->shape[k];
        if (given->strides) strides[k] = given->strides[k];
    }
    *out = *given;
    out->shape = shape;
    out->strides = strides;
    if (given->name) out->name = memcpy(strides + rank, given->name, name_size);
    return INGOT_OK;
}

static ingot_status check_contents(const ingot_slot *slot, ingot_error *err) {
    if (ingot_dtype_is_quantized(slot->dtype)) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "a slot cannot hold the quantized type %s",
                          ingot_dtype_name(slot->dtype));
    }
    if (ingot_shape_product(slot->shape, slot->rank) == 0) return INGOT_OK;
    int64_t lowest, highest;
    if (!ingot_strides_reach(slot->shape, slot->strides, slot->rank, slot->start, &lowest, &highest)) {
        return ingot_fail(err, INGOT_ERR_BAD_SLOT_LAYOUT, "its strides reach past any window");
    }
    if (lowest < 0 || (uint64_t)highest >= slot->window_elements) {
        return ingot_fail(err, INGOT_ERR_BAD_SLOT_LAYOUT,
                          "its layout reaches elements %" PRId64 " to %" PRId64 " of a window of %" PRIu64, lowest,
                          highest, slot->window_elements);
    }
    return INGOT_OK;
}

/* False on overflow. */
static bool window_end(const ingot_slot *slot, uint64_t *end) {
    const uint64_t block = ingot_dtype_block_elements(slot->dtype), partial = slot->window_elements % block;
    uint64_t size;
    if (!ingot_checked_mul(slot->window_elements / block, ingot_dtype_block_bytes(slot->dtype), &size)) return false;
    return ingot_checked_add(size, partial ? ingot_dtype_bytes_of(slot->dtype, partial) : 0, &size) &&
           ingot_checked_add(slot->byte_offset, size, end);
}

static ingot_status fail_size_overflow(ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_OVERFLOW, "the size of the bundle overflows 64 bits");
}

static bool align_to_block(uint64_t offset, ingot_dtype dtype, uint64_t *out) {
    const size_t block_bytes = ingot_dtype_block_bytes(dtype);
    return ingot_checked_mul(ingot_ceil_div(offset, block_bytes), block_bytes, out);
}

static ingot_status append_slot(ingot_bundle *bundle, const ingot_slot *given, bool composing, ingot_error *err) {
    ingot_slot *slot = &bundle->slots[bundle->count];
    INGOT_TRY(copy_slot(given, slot, err));
    bundle->count++;
    if (composing) {
        slot->window_elements = ingot_shape_product(slot->shape, slot->rank);
        INGOT_TRY(check_contents(slot, err));
        if (!align_to_block(bundle->total_bytes, slot->dtype, &slot->byte_offset)) return fail_size_overflow(err);
    }
    uint64_t end;
    if (!window_end(slot, &end)) return fail_size_overflow(err);
    bundle->total_bytes = ingot_max(bundle->total_bytes, end);
    return INGOT_OK;
}

static ingot_status make_table(const ingot_slot *slots, size_t count, bool composing, ingot_bundle **out,
                               ingot_error *err) {
    ingot_bundle *bundle = count < PTRDIFF_MAX / sizeof *slots ? malloc(sizeof *bundle + count * sizeof *slots) : NULL;
    if (!bundle) return ingot_fail_memory(err);
    *bundle = (ingot_bundle){.references = 1};
    for (size_t i = 0; i < count; i++) {
        const ingot_status status = append_slot(bundle, &slots[i], composing, err);
        if (status != INGOT_OK) {
            ingot_bundle_release(bundle);
            return in_slot(i, slots[i].name, status, err);
        }
    }
    *out = bundle;
    return INGOT_OK;
}

static ingot_status check_has_slots(size_t count, ingot_error *err) {
    return count > 0 ? INGOT_OK : ingot_fail(err, INGOT_ERR_EMPTY_BUNDLE, "a bundle needs at least one slot");
}

ingot_status ingot_bundle_from_slots(const ingot_slot *slots, size_t count, ingot_bundle **out, ingot_error *err) {
    INGOT_REQUIRE(out && (slots || count == 0), err);
    *out = NULL;
    return make_table(slots, count, false, out, err);
}

ingot_status ingot_bundle_compose(const ingot_slot *slots, size_t count, ingot_bundle **out, ingot_error *err) {
    INGOT_REQUIRE(out && (slots || count == 0), err);
    *out = NULL;
    INGOT_TRY(check_has_slots(count, err));
    return make_table(slots, count, true, out, err);
}

/* For a slot of a table, which is known not to overflow. */
static uint64_t end_of(const ingot_slot *slot) {
    return slot->byte_offset + ingot_dtype_bytes_of(slot->dtype, slot->window_elements);
}

static ingot_status check_slot(const ingot_slot *slot, uint64_t size, ingot_error *err) {
    INGOT_TRY(check_contents(slot, err));
    const size_t block_bytes = ingot_dtype_block_bytes(slot->dtype);
    if (slot->byte_offset % block_bytes != 0) {
        return ingot_fail(err, INGOT_ERR_MISALIGNED, "offset %" PRIu64 " is not a multiple of the %zu bytes of %s",
                          slot->byte_offset, block_bytes, ingot_dtype_name(slot->dtype));
    }
    if (end_of(slot) > size) {
        return ingot_fail(err, INGOT_ERR_STORAGE_TOO_SMALL, "it ends at byte %" PRIu64 " of a buffer of %" PRIu64,
                          end_of(slot), size);
    }
    return INGOT_OK;
}

static int compare_offsets(const void *a, const void *b) {
    const ingot_slot *x = *(const ingot_slot *const *)a, *y = *(const ingot_slot *const *)b;
    if (x->byte_offset != y->byte_offset) return x->byte_offset < y->byte_offset ? -1 : 1;
    return (x > y) - (x < y);
}

static ingot_status check_disjoint(const ingot_bundle *bundle, ingot_error *err) {
    const ingot_slot **sorted = malloc(bundle->count * sizeof *sorted);
    if (!sorted) return ingot_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < bundle->count; i++) {
        if (bundle->slots[i].window_elements > 0) sorted[count++] = &bundle->slots[i];
    }
    qsort(sorted, count, sizeof *sorted, compare_offsets);
    ingot_status status = INGOT_OK;
    for (size_t i = 1; i < count && status == INGOT_OK; i++) {
        const ingot_slot *first = sorted[i - 1], *second = sorted[i];
        if (end_of(first) <= second->byte_offset) continue;
        status =
            ingot_fail(err, INGOT_ERR_OVERLAP, "slot %td ends at byte %" PRIu64 ", after slot %td starts at %" PRIu64,
                       first - bundle->slots, end_of(first), second - bundle->slots, second->byte_offset);
    }
    free(sorted);
    return status;
}

ingot_status ingot_storage_attach_bundle(ingot_storage *storage, ingot_bundle *bundle, ingot_error *err) {
    INGOT_REQUIRE(storage && bundle, err);
    if (storage->bundle) {
        return ingot_fail(err, INGOT_ERR_ALREADY_BUNDLED, "the storage already has a table of %zu slots",
                          storage->bundle->count);
    }
    INGOT_TRY(check_has_slots(bundle->count, err));
    if (bundle->slots[0].dtype != storage->dtype) {
        return ingot_fail(err, INGOT_ERR_DTYPE_MISMATCH, "slot 0 is %s, but the storage is %s",
                          ingot_dtype_name(bundle->slots[0].dtype), ingot_dtype_name(storage->dtype));
    }
    for (size_t i = 0; i < bundle->count; i++) {
        const ingot_slot *slot = &bundle->slots[i];
        INGOT_TRY(in_slot(i, slot->name, check_slot(slot, storage->buffer->size, err), err));
    }
    INGOT_TRY(check_disjoint(bundle, err));
    storage->bundle = ingot_bundle_retain(bundle);
    return INGOT_OK;
}

ingot_status ingot_storage_from_bundle(ingot_buffer *buffer, ingot_dtype dtype, ingot_bundle *bundle,
                                       ingot_storage **out, ingot_error *err) {
    INGOT_TRY(ingot_storage_from_buffer(buffer, dtype, out, err));
    const ingot_status status = ingot_storage_attach_bundle(*out, bundle, err);
    if (status != INGOT_OK) {
        ingot_storage_release(*out);
        *out = NULL;
    }
    return status;
}

ingot_status ingot_storage_allocate_bundle(ingot_device device, const ingot_slot *slots, size_t count,
                                           ingot_storage **out, ingot_error *err) {
    INGOT_REQUIRE(out, err);
    *out = NULL;
    ingot_bundle *bundle;
    INGOT_TRY(ingot_bundle_compose(slots, count, &bundle, err));
    ingot_buffer *buffer = NULL;
    uint64_t size;
    ingot_status status = align_to_block(ingot_max(bundle->total_bytes, 1), slots[0].dtype, &size)
                              ? ingot_buffer_allocate(device, size, &buffer, err)
                              : fail_size_overflow(err);
    if (status == INGOT_OK) status = ingot_storage_from_bundle(buffer, slots[0].dtype, bundle, out, err);
    ingot_buffer_release(buffer);
    ingot_bundle_release(bundle);
    return status;
}

bool ingot_storage_is_bundled(const ingot_storage *storage) { return storage->bundle != NULL; }
ingot_bundle *ingot_storage_bundle(const ingot_storage *storage) { return storage->bundle; }
size_t ingot_storage_slot_count(const ingot_storage *storage) { return storage->bundle ? storage->bundle->count : 1; }

const ingot_slot *ingot_storage_slot(const ingot_storage *storage, size_t index) {
    return storage->bundle ? ingot_bundle_slot(storage->bundle, index) : NULL;
}

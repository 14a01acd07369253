/* Bundles: tables that divide one buffer among several outputs. A table is immutable, so threads may share it.
 * ingot/storage.h attaches one to a storage, and ingot/tensor.h takes slots out. */
#ifndef INGOT_BUNDLE_H
#define INGOT_BUNDLE_H

#include <ingot/dtype.h>
#include <ingot/shape.h>

INGOT_BEGIN_DECLS

typedef struct ingot_bundle ingot_bundle;

/* A slot's window is `window_elements` values of its dtype at `byte_offset`. Index i is the window's element
 * start + the sum of i[k] * strides[k]. */
typedef struct ingot_slot {
    ingot_dtype dtype;
    size_t rank;
    const uint64_t *shape;
    const int64_t *strides; /* `rank` of them, or NULL for row-major. In a table they are never NULL. */
    int64_t start;
    const char *name; /* For messages only. May be NULL. */
    uint64_t byte_offset, window_elements;
} ingot_slot;

/* Lays the slots out in order, each aligned to its dtype's block. Their `byte_offset` and `window_elements` are
 * ignored. Fails with INGOT_ERR_EMPTY_BUNDLE, INGOT_ERR_UNSUPPORTED_DTYPE (a quantized one) or
 * INGOT_ERR_BAD_SLOT_LAYOUT. The table copies all that the slots point to, and the caller owns one reference to it. */
INGOT_API ingot_status ingot_bundle_compose(const ingot_slot *slots, size_t count, ingot_bundle **out,
                                            ingot_error *err);

/* A table of slots that the caller has placed. They are checked when it is attached. */
INGOT_API ingot_status ingot_bundle_from_slots(const ingot_slot *slots, size_t count, ingot_bundle **out,
                                               ingot_error *err);

/* Adds a reference, and returns `bundle`. Takes NULL. */
INGOT_API ingot_bundle *ingot_bundle_retain(ingot_bundle *bundle);

/* Drops a reference. The last one frees the table. Takes NULL. */
INGOT_API void ingot_bundle_release(ingot_bundle *bundle);

/* How many slots the table has. */
INGOT_API size_t ingot_bundle_slot_count(const ingot_bundle *bundle);

/* A slot, which lasts as long as the table. NULL past the end. */
INGOT_API const ingot_slot *ingot_bundle_slot(const ingot_bundle *bundle, size_t index);

/* The size of buffer that the table needs: where its last window ends. */
INGOT_API uint64_t ingot_bundle_bytes(const ingot_bundle *bundle);

INGOT_END_DECLS

#endif

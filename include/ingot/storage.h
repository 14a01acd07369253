/* Storage: a buffer, a dtype, an encoding and perhaps a bundle table. It has no shape: that belongs to a tensor.
 *
 * ingot_storage_retain() shares the storage itself, so its holders, tensors among them, see each other's writes.
 * ingot_storage_clone() behaves as a copy, and shares the bytes only until either side writes.
 * Threads may read a storage at once; a call that takes it without const needs sole use of it, unless it only retains
 * or releases it. A call that makes one gives the caller a reference, or on failure sets `*out` to NULL. */
#ifndef INGOT_STORAGE_H
#define INGOT_STORAGE_H

#include <ingot/buffer.h>
#include <ingot/bundle.h>
#include <ingot/encoding.h>

INGOT_BEGIN_DECLS

typedef struct ingot_storage ingot_storage;

/* Makes a storage of `dtype` over `buffer`, and retains that: release your own reference before writing, or the first
 * write copies it. Any length will do, except that a quantized dtype needs whole blocks
 * (INGOT_ERR_PARTIAL_QUANTIZED_BLOCK). */
INGOT_API ingot_status ingot_storage_from_buffer(ingot_buffer *buffer, ingot_dtype dtype, ingot_storage **out,
                                                 ingot_error *err);

/* Makes a storage of `count` elements on `device`, whose bytes are all zero. */
INGOT_API ingot_status ingot_storage_allocate(ingot_device device, ingot_dtype dtype, uint64_t count,
                                              ingot_storage **out, ingot_error *err);

/* A copy of an array of `count` elements. */
INGOT_API ingot_status ingot_storage_copy_of(ingot_dtype dtype, const void *elements, uint64_t count,
                                             ingot_storage **out, ingot_error *err);

/* A copy of `size` bytes of blocks that hold `count` values. Fails, in this order, with INGOT_ERR_UNSUPPORTED_DTYPE,
 * INGOT_ERR_PARTIAL_QUANTIZED_BLOCK, or INGOT_ERR_STORAGE_TOO_SMALL if `size` is wrong in either direction. */
INGOT_API ingot_status ingot_storage_copy_of_blocks(ingot_dtype dtype, const void *blocks, size_t size, uint64_t count,
                                                    ingot_storage **out, ingot_error *err);

/* Makes a storage that behaves as a copy, with the same dtype, encoding and bundle table. The two share their bytes
 * until either is written. */
INGOT_API ingot_status ingot_storage_clone(const ingot_storage *storage, ingot_storage **out, ingot_error *err);

/* Makes `target` a clone of `storage`. Tensors over `target` that no longer fit it fail when they are read. */
INGOT_API ingot_status ingot_storage_clone_into(const ingot_storage *storage, ingot_storage *target, ingot_error *err);

/* Adds a reference, and returns `storage`. Takes NULL. */
INGOT_API ingot_storage *ingot_storage_retain(ingot_storage *storage);

/* Drops a reference. The last one frees the storage. Takes NULL. */
INGOT_API void ingot_storage_release(ingot_storage *storage);

/* The storage's buffer, borrowed until the storage is next written or released. */
INGOT_API ingot_buffer *ingot_storage_buffer(const ingot_storage *storage);

/* The type of the storage's elements. In a bundle it is that of slot 0. */
INGOT_API ingot_dtype ingot_storage_dtype(const ingot_storage *storage);

/* The size of the storage's buffer. */
INGOT_API uint64_t ingot_storage_bytes(const ingot_storage *storage);

/* How many elements the buffer's whole blocks hold, whatever the bundle and the encoding say. */
INGOT_API uint64_t ingot_storage_elements(const ingot_storage *storage);

/* Whether the storage holds no elements. */
INGOT_API bool ingot_storage_is_empty(const ingot_storage *storage);

/* One line about the storage, for debugging. Free it with ingot_free(). */
INGOT_API ingot_status ingot_storage_describe(const ingot_storage *storage, char **out, ingot_error *err);

/* ---- Typed access */

/* The array in host memory, good until the next clone, write access or release of `storage`. Fails with
 * INGOT_ERR_DTYPE_MISMATCH, INGOT_ERR_BAD_LENGTH if the bytes are not whole elements, or INGOT_ERR_WRONG_BACKEND.
 * Packed and quantized types give their raw bytes. */
INGOT_API ingot_status ingot_storage_data(const ingot_storage *storage, ingot_dtype dtype, const void **out,
                                          ingot_error *err);

/* The array in host memory, for writing. Bytes that a clone shares are copied first. The pointer is good until the next
 * clone, write access or release of `storage`. Fails as ingot_storage_data() does. */
INGOT_API ingot_status ingot_storage_mutable_data(ingot_storage *storage, ingot_dtype dtype, void **out,
                                                  ingot_error *err);

/* Replaces a range of bytes, on any device. */
INGOT_API ingot_status ingot_storage_write(ingot_storage *storage, uint64_t offset, const void *src, size_t length,
                                           ingot_error *err);

/* Reads one element, on any device. `value` gets it as it is stored, except that a packed integer is an int8_t and a
 * packed float is a float. Fails, in this order, with INGOT_ERR_QUANTIZED_ELEMENT_ACCESS, INGOT_ERR_DTYPE_MISMATCH or
 * INGOT_ERR_INDEX_OUT_OF_BOUNDS. */
INGOT_API ingot_status ingot_storage_get(const ingot_storage *storage, ingot_dtype dtype, uint64_t index, void *value,
                                         ingot_error *err);

/* Writes one element, on any device. `value` points to it as it is stored, except that a packed integer is an int8_t
 * and a packed float is a float. Fails as ingot_storage_get() does, and then with INGOT_ERR_OUT_OF_RANGE for a value
 * that a packed type does not have. */
INGOT_API ingot_status ingot_storage_set(ingot_storage *storage, ingot_dtype dtype, uint64_t index, const void *value,
                                         ingot_error *err);

/* ---- Encodings */

/* How the storage's bytes hold its values, borrowed from the storage. It starts as the plain encoding. */
INGOT_API const ingot_encoding *ingot_storage_encoding(const ingot_storage *storage);

/* Gives the storage a copy of `encoding`. This neither touches nor checks the bytes, the dtype or the bundle. */
INGOT_API ingot_status ingot_storage_set_encoding(ingot_storage *storage, const ingot_encoding *encoding,
                                                  ingot_error *err);

/* ---- Bundles */

/* Divides the storage by a bundle table, and retains that. Fails, in this order, with INGOT_ERR_ALREADY_BUNDLED,
 * INGOT_ERR_EMPTY_BUNDLE or INGOT_ERR_DTYPE_MISMATCH (of slot 0); then for each slot INGOT_ERR_UNSUPPORTED_DTYPE,
 * INGOT_ERR_BAD_SLOT_LAYOUT, INGOT_ERR_MISALIGNED or INGOT_ERR_STORAGE_TOO_SMALL; then INGOT_ERR_OVERLAP. */
INGOT_API ingot_status ingot_storage_attach_bundle(ingot_storage *storage, ingot_bundle *bundle, ingot_error *err);

/* Makes a bundled storage over `buffer`: ingot_storage_from_buffer(), then ingot_storage_attach_bundle(). */
INGOT_API ingot_status ingot_storage_from_bundle(ingot_buffer *buffer, ingot_dtype dtype, ingot_bundle *bundle,
                                                 ingot_storage **out, ingot_error *err);

/* Composes the slots and gives them one zero-filled buffer, tagged with slot 0's dtype. */
INGOT_API ingot_status ingot_storage_allocate_bundle(ingot_device device, const ingot_slot *slots, size_t count,
                                                     ingot_storage **out, ingot_error *err);

/* Whether the storage has a bundle table. */
INGOT_API bool ingot_storage_is_bundled(const ingot_storage *storage);

/* The storage's bundle table, borrowed. NULL if it has none. */
INGOT_API ingot_bundle *ingot_storage_bundle(const ingot_storage *storage);

/* How many slots the storage's bundle table has. 1 if it has no table. */
INGOT_API size_t ingot_storage_slot_count(const ingot_storage *storage);

/* A slot of the storage's bundle table, which lasts as long as that. NULL without a table, and past the end. */
INGOT_API const ingot_slot *ingot_storage_slot(const ingot_storage *storage, size_t index);

INGOT_END_DECLS

#endif

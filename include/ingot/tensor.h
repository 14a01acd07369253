/* Tensors: a shape over storage, or over other tensors.
 *
 * Making a tensor or a view copies nothing and reads nothing. A tensor retains all that it is made of, and never
 * changes, so threads may share it. A call that makes one gives the caller a reference, or on failure sets `*out` to
 * NULL. Scalars and empty shapes are allowed. */
#ifndef INGOT_TENSOR_H
#define INGOT_TENSOR_H

#include <ingot/layout.h>
#include <ingot/storage.h>

INGOT_BEGIN_DECLS

typedef struct ingot_tensor ingot_tensor;

/* ---- Making tensors */

/* Row-major values that start at `byte_offset`, at any alignment. A quantized dtype needs rows of whole blocks
 * (INGOT_ERR_PARTIAL_QUANTIZED_BLOCK). Fails with INGOT_ERR_STORAGE_TOO_SMALL if they run past the buffer's end. */
INGOT_API ingot_status ingot_tensor_from_buffer(ingot_buffer *buffer, uint64_t byte_offset, ingot_dtype dtype,
                                                const uint64_t *shape, size_t rank, ingot_tensor **out,
                                                ingot_error *err);

/* Row-major values that fill the storage exactly, or else INGOT_ERR_STORAGE_TOO_SMALL. A ggml_block encoding gives the
 * tensor its format as dtype. An affine_block one is INGOT_ERR_BAD_ENCODING here, as it needs scales. */
INGOT_API ingot_status ingot_tensor_from_storage(ingot_storage *storage, const uint64_t *shape, size_t rank,
                                                 ingot_tensor **out, ingot_error *err);

/* Index i is the storage's element start + the sum of i[k] * strides[k]. Strides may be negative or zero. */
INGOT_API ingot_status ingot_tensor_from_strides(ingot_storage *storage, const uint64_t *shape, const int64_t *strides,
                                                 size_t rank, int64_t start, ingot_tensor **out, ingot_error *err);

/* Values in a physical layout, whose span fills the storage exactly. `shape` and the layout's unit are as for
 * ingot_layout_bytes(). A NULL layout makes this ingot_tensor_from_storage(). */
INGOT_API ingot_status ingot_tensor_from_layout(ingot_storage *storage, const uint64_t *shape, size_t rank,
                                                const ingot_layout *layout, ingot_tensor **out, ingot_error *err);

/* The values of a storage with an affine_block encoding, whose bytes (or whose slot 0, in a bundle) are exactly the
 * shape's codes. `scales` and `zero_points` have one value per block, in any shape, and the dtypes that the encoding
 * requires; `zero_points` is NULL if it has none. Fails with INGOT_ERR_BAD_ENCODING, INGOT_ERR_STORAGE_TOO_SMALL,
 * INGOT_ERR_DTYPE_MISMATCH or INGOT_ERR_SHAPE_MISMATCH. */
INGOT_API ingot_status ingot_tensor_from_affine(ingot_storage *storage, const uint64_t *shape, size_t rank,
                                                ingot_tensor *scales, ingot_tensor *zero_points, ingot_tensor **out,
                                                ingot_error *err);

/* The values of a bundle that ingot_tensor_encode_affine() made, whose slots are its codes, scales and zero points. */
INGOT_API ingot_status ingot_tensor_from_affine_bundle(ingot_storage *bundled, ingot_tensor **out, ingot_error *err);

/* A view of a bundle's slot, through which later writes to the storage show. Fails with INGOT_ERR_NOT_BUNDLED, then
 * INGOT_ERR_INDEX_OUT_OF_BOUNDS. */
INGOT_API ingot_status ingot_tensor_from_slot(ingot_storage *bundled, size_t index, ingot_tensor **out,
                                              ingot_error *err);

/* A row-major copy of a bundle's slot, in a new plain storage on the same device. Fails with INGOT_ERR_NOT_BUNDLED,
 * then INGOT_ERR_INDEX_OUT_OF_BOUNDS. */
INGOT_API ingot_status ingot_tensor_copy_of_slot(ingot_storage *bundled, size_t index, ingot_tensor **out,
                                                 ingot_error *err);

/* Adds a reference, and returns `tensor`. Takes NULL. */
INGOT_API ingot_tensor *ingot_tensor_retain(ingot_tensor *tensor);

/* Drops a reference. The last one frees the tensor, and releases what it is made of. Takes NULL. */
INGOT_API void ingot_tensor_release(ingot_tensor *tensor);

/* ---- Facts */

/* The type in which the values are read without loss. It is the stored type, except that values which must be computed
 * are F32: those of an affine encoding, say, or of a view that cuts through quantized blocks. */
INGOT_API ingot_dtype ingot_tensor_dtype(const ingot_tensor *tensor);

/* How many axes the tensor has. 0 for a scalar. */
INGOT_API size_t ingot_tensor_rank(const ingot_tensor *tensor);

/* The extent of each axis, outermost first. It lasts as long as the tensor. */
INGOT_API const uint64_t *ingot_tensor_shape(const ingot_tensor *tensor);

/* How many values the tensor has: the product of its shape. */
INGOT_API uint64_t ingot_tensor_elements(const ingot_tensor *tensor);

/* The bytes that the tensor's values take as its dtype, row-major and with no padding. */
INGOT_API uint64_t ingot_tensor_bytes(const ingot_tensor *tensor);

/* Where the tensor's storage is. A file counts as the CPU. */
INGOT_API ingot_device ingot_tensor_device(const ingot_tensor *tensor);

/* The storage that the values come from, borrowed. NULL if they come from several. */
INGOT_API ingot_storage *ingot_tensor_storage(const ingot_tensor *tensor);

/* For a tensor that is only strides over one storage, those strides, in elements of its dtype. They last as long as the
 * tensor. NULL for any other. */
INGOT_API const int64_t *ingot_tensor_strides(const ingot_tensor *tensor);

/* For a tensor that is only strides over one storage, the element of its dtype at which it starts. 0 for any other. */
INGOT_API int64_t ingot_tensor_start(const ingot_tensor *tensor);

/* ---- Views */

/* A view of `count` coordinates of `axis`, `step` apart, from `start`. A negative step runs backwards. */
INGOT_API ingot_status ingot_tensor_slice(ingot_tensor *tensor, size_t axis, uint64_t start, uint64_t count,
                                          int64_t step, ingot_tensor **out, ingot_error *err);

/* A view whose axis k is axis `axes[k]` of the tensor. `axes` names each once. */
INGOT_API ingot_status ingot_tensor_permute(ingot_tensor *tensor, const size_t *axes, ingot_tensor **out,
                                            ingot_error *err);

/* A view with two axes swapped. */
INGOT_API ingot_status ingot_tensor_transpose(ingot_tensor *tensor, size_t first, size_t second, ingot_tensor **out,
                                              ingot_error *err);

/* A view of another shape, with the values in their row-major order. Even where strides cannot express that, nothing is
 * copied. */
INGOT_API ingot_status ingot_tensor_reshape(ingot_tensor *tensor, const uint64_t *shape, size_t rank,
                                            ingot_tensor **out, ingot_error *err);

/* A view that repeats the tensor along new leading axes and along axes of extent 1, as NumPy does. */
INGOT_API ingot_status ingot_tensor_broadcast(ingot_tensor *tensor, const uint64_t *shape, size_t rank,
                                              ingot_tensor **out, ingot_error *err);

/* ---- Reading
 *
 * These write dense row-major values of `dtype` to `dst`, at any alignment, using a few MiB whatever the tensor's size.
 * Values convert as in ingot_encode(), with one rounding; in the tensor's own dtype, the bytes are the stored ones.
 * A read that fails may have written part of `dst`. */

/* Writes `count` values from row-major position `first` to `dst`, as dense `dtype`. For a quantized `dtype`, `count` is
 * whole blocks. A range past the end is INGOT_ERR_INDEX_OUT_OF_BOUNDS. */
INGOT_API ingot_status ingot_tensor_read(const ingot_tensor *tensor, uint64_t first, uint64_t count, ingot_dtype dtype,
                                         void *dst, ingot_error *err);

/* Writes the box with one `start` and one `extent` per axis to `dst`, as dense row-major `dtype`. For a quantized
 * `dtype`, the last extent is whole blocks. A box that does not fit is INGOT_ERR_INDEX_OUT_OF_BOUNDS. */
INGOT_API ingot_status ingot_tensor_read_box(const ingot_tensor *tensor, const uint64_t *start, const uint64_t *extent,
                                             ingot_dtype dtype, void *dst, ingot_error *err);

/* ---- Copies */

/* The values as `dtype`, row-major, in a new storage on `device`. If the tensor is on that GPU already and `dtype` is
 * not its own, the GPU decodes it: that needs F32 and a decoder for the tensor's dtype, or else it is
 * INGOT_ERR_UNSUPPORTED_DTYPE. Any other conversion is done by the CPU. */
INGOT_API ingot_status ingot_tensor_copy(const ingot_tensor *tensor, ingot_dtype dtype, ingot_device device,
                                         ingot_tensor **out, ingot_error *err);

/* A copy with the tensor's values and dtype, in a new storage on the same device that has them in `layout` (NULL for
 * row-major). ingot_tensor_storage_data() gives its bytes. */
INGOT_API ingot_status ingot_tensor_relayout(const ingot_tensor *tensor, const ingot_layout *layout, ingot_tensor **out,
                                             ingot_error *err);

/* The layout that cuts this tensor into tiles with no gaps and the least padding, for ingot_tensor_relayout(). Unlike
 * a layout's own fields, `tile_shape` counts values, so for a quantized tensor its last extent is whole blocks
 * (INGOT_ERR_BAD_TILE). A NULL `axis_order` makes the grid of tiles row-major. The caller frees `*out`. */
INGOT_API ingot_status ingot_tensor_tiles_for(const ingot_tensor *tensor, const uint64_t *tile_shape,
                                              const size_t *axis_order, ingot_layout **out, ingot_error *err);

/* Whether the tensor is strides over host memory or a file, with its elements aligned for their type. */
INGOT_API bool ingot_tensor_maps_in_place(const ingot_tensor *tensor);

/* A tensor of the same values, for which ingot_tensor_strides() and ingot_tensor_data() work. If `tensor` maps in
 * place, it shares that memory or maps that file, as ingot_buffer_map() does; otherwise it is a row-major copy. It does
 * not see later writes to the storage. Fails with INGOT_ERR_WRONG_BACKEND on a device. */
INGOT_API ingot_status ingot_tensor_map(const ingot_tensor *tensor, ingot_tensor **out, ingot_error *err);

/* The address of the first value, good until the storage is written or the tensor released. Fails with
 * INGOT_ERR_UNSUPPORTED if the tensor has no strides, INGOT_ERR_MISALIGNED if it starts inside a byte, or as
 * ingot_buffer_data() does. */
INGOT_API ingot_status ingot_tensor_data(const ingot_tensor *tensor, const void **out, ingot_error *err);

/* The address and size of the storage that the tensor lies in. For one from ingot_tensor_relayout(), those are its
 * tiles as a kernel reads them, padding included. A view gives the whole of what it is a view of. The address is good
 * until the storage is written or the tensor released. Fails with INGOT_ERR_UNSUPPORTED if the values come from several
 * storages, or INGOT_ERR_WRONG_BACKEND if they are on a device or in a file that is not mapped. */
INGOT_API ingot_status ingot_tensor_storage_data(const ingot_tensor *tensor, const void **data, uint64_t *size,
                                                 ingot_error *err);

/* Quantizes with an affine_block encoding, into one bundle on the CPU that carries that encoding. Its slots are the
 * codes, the scales and, if the encoding has them, the zero points. Each block's range, widened to include 0, is mapped
 * onto the codes' range. Without zero points, codes of only one sign keep the sign of the block's largest magnitude.
 * Fails with INGOT_ERR_NOT_FINITE, or INGOT_ERR_OUT_OF_RANGE if a scale or zero point does not fit its dtype. */
INGOT_API ingot_status ingot_tensor_encode_affine(const ingot_tensor *tensor, const ingot_encoding *encoding,
                                                  ingot_storage **out, ingot_error *err);

INGOT_END_DECLS

#endif

/* Reading an affine tensor: a box of its codes at a time, with the groups that the box meets. */
#ifndef INGOT_TENSOR_AFFINE_CODE_BOX_H
#define INGOT_TENSOR_AFFINE_CODE_BOX_H

#include "codec/packings.h"
#include "tensor/affine/affine.h"

/* The most values of a row that are worked on at once, so that they stay in the first-level cache. */
enum { INGOT_LONGEST_RUN = 2048 };

/* Scales, zero points and biases as F32, with the factor and the common zero point applied. The last two may be NULL.
 */
typedef struct {
    ingot_box box; /* In the grid of groups. */
    float *scales, *zero_points, *biases;
    bool is_by_columns; /* Always so with a group index. */
    size_t pitch;       /* From one row to the next, or one column. */
    size_t count;       /* Of each, padding included. */
    bool are_finite;    /* Set only for those of an area. */
} ingot_group_values;

typedef struct {
    const ingot_affine *affine;
    const ingot_codec_set *kernels;
    ingot_box area;
    ingot_box units; /* The part of the matrix of codes that `stored` holds. */
    const uint8_t *stored;
    size_t pitch; /* Of `stored`, in bytes: between its rows, or between its columns if it is in bands. */
    const ingot_group_values *groups; /* Those that the box meets, and perhaps more to its sides. */
    /* NULL without a group index. It starts at the multiple of INGOT_BAND_STEP before the box, and zeros pad it. */
    int32_t *group_of_column;
    bool is_in_bands; /* Its words then lie as in an ingot_band. Otherwise it is for ingot_code_box_codes(). */
} ingot_code_box;

static inline bool ingot_is_stored_by_columns(const ingot_affine *affine) { return affine->codes->panel_rows > 0; }

/* Whether it is decoded by the kernel of bands. */
static inline bool ingot_is_read_in_bands(const ingot_affine *affine) {
    return affine->group_index && affine->packing == INGOT_CODES_ALONG_ROW && !affine->has_codebook &&
           ingot_dtype_bit_width(affine->codes->dtype) == 32;
}

/* Room for a run's codes, with what unpacking adds at each end. */
typedef struct {
    _Alignas(INGOT_ALIGNMENT) uint8_t bytes[INGOT_LONGEST_RUN + INGOT_UNPACK_SLACK];
} ingot_code_buffer;

/* Makes the code box's values in rows of the tensor's dtype, which start at `dst` and are `stride` bytes apart. */
typedef ingot_status (*ingot_code_box_writer)(ingot_reader *reader, const ingot_code_box *code_box, const void *context,
                                              uint8_t *dst, ptrdiff_t stride, ingot_error *err);

/* The `read` of a tensor with the values of `affine`. Boxes are cut between blocks of any dtype. */
ingot_status ingot_read_by_code_boxes(ingot_reader *reader, const ingot_tensor *tensor, const ingot_affine *affine,
                                      const ingot_region *region, const ingot_target *target, bool is_in_bands,
                                      ingot_code_box_writer write, const void *context, ingot_error *err);

/* For a run of up to INGOT_LONGEST_RUN. Here `row` and `column` count from the code box's corner. */
const uint8_t *ingot_code_box_codes(const ingot_code_box *code_box, uint64_t row, uint64_t column, size_t count,
                                    ingot_code_buffer *buffer);
ingot_row_groups ingot_code_box_groups(const ingot_code_box *code_box, uint64_t row, uint64_t column);

/* groups.c: these take the reader's scratch memory. A box is in the grid of groups, and an area among the values. */
ingot_status ingot_read_groups(ingot_reader *reader, const ingot_affine *affine, ingot_box box, bool is_by_columns,
                               ingot_group_values *out, ingot_error *err);
ingot_status ingot_read_groups_of_area(ingot_reader *reader, const ingot_affine *affine, ingot_box area,
                                       ingot_group_values *out, ingot_error *err);
ingot_status ingot_read_group_index(ingot_reader *reader, const ingot_affine *affine, uint64_t first, uint64_t count,
                                    int32_t **out, ingot_error *err);

#endif

/* Reading a packed tensor: a box of its codes at a time, with the groups that the box meets. */
#ifndef INGOT_CHECKPOINT_PANEL_H
#define INGOT_CHECKPOINT_PANEL_H

#include "checkpoint/packed.h"
#include "codec/packings.h"

/* The most values of a row that are worked on at once, so that they stay in the first-level cache. */
enum { INGOT_LONGEST_RUN = 2048 };

/* Scales, zero points and biases as F32, with the factor and the common zero point applied. The last two may be NULL.
 */
typedef struct {
    ingot_box box; /* In the grid of groups. */
    float *scales, *zero_points, *biases;
    size_t pitch;    /* From one row to the next; with a group index, from one column to the next. */
    size_t count;    /* Of each, padding included. */
    bool are_finite; /* Set only for a panel's groups. */
} ingot_group_values;

typedef struct {
    const ingot_packed *packed;
    const ingot_codec_set *kernels;
    ingot_box box;
    ingot_box units; /* The part of the matrix of codes that `stored` holds. */
    const uint8_t *stored;
    size_t pitch; /* Of `stored`, in bytes: between its rows, or between its columns if it is read in bands. */
    const ingot_group_values *groups; /* Those that the box meets, and perhaps more to its sides. */
    /* NULL without a group index. It starts at the multiple of INGOT_BAND_STEP before the box, and zeros pad it. */
    int32_t *group_of_column;
} ingot_code_panel;

/* Whether its panels are for the kernel of bands. Those of any other are for ingot_panel_codes(). */
static inline bool ingot_is_read_in_bands(const ingot_packed *packed) {
    return packed->group_index && packed->packing == INGOT_PACKED_ALONG_ROW && !packed->has_codebook &&
           ingot_dtype_bit_width(packed->codes->dtype) == 32;
}

/* Room for a run's codes, with what unpacking adds at each end. */
typedef struct {
    _Alignas(INGOT_ALIGNMENT) uint8_t bytes[INGOT_LONGEST_RUN + INGOT_UNPACK_SLACK];
} ingot_code_buffer;

/* Makes the panel's values in rows of the tensor's dtype, which start at `dst` and are `stride` bytes apart. */
typedef ingot_status (*ingot_panel_writer)(ingot_reader *reader, const ingot_code_panel *panel, const void *context,
                                           uint8_t *dst, ptrdiff_t stride, ingot_error *err);

/* The `read` of a tensor with the values of `packed`. Panels are cut between blocks of any dtype. */
ingot_status ingot_read_by_panels(ingot_reader *reader, const ingot_tensor *tensor, const ingot_packed *packed,
                                  const ingot_region *region, const ingot_target *target, ingot_panel_writer write,
                                  const void *context, ingot_error *err);

/* For a run of up to INGOT_LONGEST_RUN. Here `row` and `column` count from the panel's corner. */
const uint8_t *ingot_panel_codes(const ingot_code_panel *panel, uint64_t row, uint64_t column, size_t count,
                                 ingot_code_buffer *buffer);
ingot_row_groups ingot_panel_groups(const ingot_code_panel *panel, uint64_t row, uint64_t column);

/* These take the reader's scratch memory. */
ingot_status ingot_read_groups(ingot_reader *reader, const ingot_packed *packed, ingot_box box, ingot_group_values *out,
                               ingot_error *err);
ingot_status ingot_read_group_index(ingot_reader *reader, const ingot_packed *packed, uint64_t first, uint64_t count,
                                    int32_t **out, ingot_error *err);

#endif

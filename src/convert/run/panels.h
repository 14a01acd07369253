/* Cutting a tensor into the panels that workers take one at a time. Cuts fall on byte and block boundaries. */
#ifndef INGOT_CONVERT_RUN_PANELS_H
#define INGOT_CONVERT_RUN_PANELS_H

#include "tensor/reader.h"

typedef struct {
    ingot_box whole;
    uint64_t rows, columns; /* Of a full panel. With `rows` 0, panels are flat ranges of `columns` values. */
    uint64_t count;
    uint64_t step_rows; /* If it is not 0, a panel is a slab of whole rows, which is taken so many at a time. */
} ingot_panel_grid;

/* A panel's values lie in `runs` runs of `length`, which start at row-major position `first` and are `step` apart. */
typedef struct {
    uint64_t first, length, runs, step;
    ingot_box box; /* For a grid of boxes. */
} ingot_panel_place;

/* Enough to hide the cost of a read, and little enough that a panel stays in the second-level cache. */
enum { INGOT_FLAT_PANEL_VALUES = 1 << 17 };

/* A flat panel has `flat_values`, a multiple of the number above. */
ingot_panel_grid ingot_panel_grid_of(const ingot_tensor *tensor, bool becomes_packed, uint64_t flat_values);
/* For a tensor that is stored by columns, and consumers that have no results. Slabs make reads long, and their steps of
 * whole rows make writes long. False if the tensor has no use for slabs. */
bool ingot_slab_grid_of(const ingot_tensor *tensor, uint64_t step_values, size_t threads, ingot_panel_grid *out);
/* For one tensor, or two of one shape. If either is slow to read in flat ranges, it picks the panels for both. */
ingot_panel_grid ingot_shared_grid_of(const ingot_tensor *a, const ingot_tensor *b);
/* Panels that follow each other in row-major order. */
ingot_panel_grid ingot_ordered_grid_of(const ingot_tensor *tensor);
/* Panels of whole rows, in multiples of `rows`, which is a multiple of 8. The tensor is not empty. */
ingot_panel_grid ingot_row_grid_of(const ingot_tensor *tensor, uint64_t rows);

ingot_panel_place ingot_panel_place_of(const ingot_panel_grid *grid, uint64_t index);
/* The part of a panel that starts `done` values into it, which is all of it unless it is a slab. It also tells the
 * reader what is to come. Returns false, and has the reader forget its slab, once no part is left. */
bool ingot_panel_step(const ingot_panel_grid *grid, const ingot_panel_place *panel, uint64_t done, ingot_reader *reader,
                      ingot_panel_place *out);
ingot_status ingot_panel_read(ingot_reader *reader, const ingot_tensor *tensor, const ingot_panel_place *place,
                              ingot_panel *out, ingot_error *err);

#endif

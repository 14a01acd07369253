#include "convert/run/panels.h"

#include "base/checked.h"
#include "dtype/dtype.h"
#include "tensor/affine/recode.h"

_Static_assert(INGOT_FLAT_PANEL_VALUES % INGOT_LARGEST_BLOCK == 0, "a cut must not split a block");

/* This many packed values fill whole bytes, whatever their width. */
enum { VALUES_PER_WHOLE_BYTES = 8 };

static ingot_panel_grid flat_grid_of(const ingot_tensor *tensor, uint64_t values) {
    return (ingot_panel_grid){ingot_tensor_box(tensor), 0, values,
                              .count = ingot_ceil_div(ingot_tensor_elements(tensor), values)};
}

ingot_panel_grid ingot_panel_grid_of(const ingot_tensor *tensor, bool becomes_packed, uint64_t flat_values) {
    const bool is_packed = becomes_packed || ingot_dtype_is_packed(ingot_tensor_dtype(tensor));
    ingot_panel_grid grid = {.whole = ingot_tensor_box(tensor)};
    if (ingot_tensor_prefers_boxes(tensor, &grid.rows, &grid.columns)) {
        const bool rows_are_whole_bytes = !is_packed || grid.whole.columns % VALUES_PER_WHOLE_BYTES == 0;
        if (!rows_are_whole_bytes) grid.rows = ingot_round_up(grid.rows, VALUES_PER_WHOLE_BYTES);
        grid.count = ingot_ceil_div(grid.whole.rows, grid.rows) * ingot_ceil_div(grid.whole.columns, grid.columns);
        if (rows_are_whole_bytes || grid.columns >= grid.whole.columns) return grid;
    }
    return flat_grid_of(tensor, flat_values);
}

bool ingot_slab_grid_of(const ingot_tensor *tensor, uint64_t step_values, size_t threads, ingot_panel_grid *out) {
    enum { SHARED_BYTES = 32 << 20, MOST_BYTES = 16 << 20, LEAST_BYTES = 4 << 20, STEP = 16, LEAST_ROWS = 128 };
    const uint64_t bits = ingot_slab_bits(tensor);
    const ingot_box whole = ingot_tensor_box(tensor);
    if (bits == 0 || whole.columns % VALUES_PER_WHOLE_BYTES != 0) return false;
    const uint64_t bytes = ingot_min(ingot_max(SHARED_BYTES / threads, LEAST_BYTES), MOST_BYTES);
    const uint64_t most_rows = 8 * bytes / bits / whole.columns / LEAST_ROWS * LEAST_ROWS;
    if (most_rows == 0) return false;
    const uint64_t rows = ingot_round_up(ingot_ceil_div(whole.rows, ingot_ceil_div(whole.rows, most_rows)), LEAST_ROWS);
    *out = (ingot_panel_grid){whole, rows, whole.columns, ingot_ceil_div(whole.rows, rows),
                              ingot_max(step_values / whole.columns / STEP, 1) * STEP};
    return true;
}

ingot_panel_grid ingot_shared_grid_of(const ingot_tensor *a, const ingot_tensor *b) {
    const bool is_packed =
        ingot_dtype_is_packed(ingot_tensor_dtype(a)) || (b && ingot_dtype_is_packed(ingot_tensor_dtype(b)));
    const ingot_panel_grid grid = ingot_panel_grid_of(a, is_packed, INGOT_FLAT_PANEL_VALUES);
    return grid.rows > 0 || !b ? grid : ingot_panel_grid_of(b, is_packed, INGOT_FLAT_PANEL_VALUES);
}

ingot_panel_grid ingot_ordered_grid_of(const ingot_tensor *tensor) {
    enum { MANY_ROWS_OF_VALUES = 16 * INGOT_FLAT_PANEL_VALUES };
    uint64_t rows, columns;
    const bool prefers_boxes = ingot_tensor_prefers_boxes(tensor, &rows, &columns);
    return flat_grid_of(tensor, prefers_boxes ? MANY_ROWS_OF_VALUES : (uint64_t)INGOT_FLAT_PANEL_VALUES);
}

ingot_panel_grid ingot_row_grid_of(const ingot_tensor *tensor, uint64_t rows) {
    const ingot_box whole = ingot_tensor_box(tensor);
    uint64_t tall, wide;
    const uint64_t values = ingot_tensor_prefers_boxes(tensor, &tall, &wide) ? tall * wide : INGOT_FLAT_PANEL_VALUES;
    rows = ingot_round_up(ingot_ceil_div(values, whole.columns), rows);
    return (ingot_panel_grid){whole, rows, whole.columns, .count = ingot_ceil_div(whole.rows, rows)};
}

ingot_panel_place ingot_panel_place_of(const ingot_panel_grid *grid, uint64_t index) {
    const ingot_box whole = grid->whole;
    if (grid->rows == 0) {
        const uint64_t first = index * grid->columns;
        return (ingot_panel_place){
            .first = first, .length = ingot_min(grid->columns, whole.rows * whole.columns - first), .runs = 1};
    }
    const uint64_t across = ingot_ceil_div(whole.columns, grid->columns);
    ingot_box box = {.row = index / across * grid->rows, .column = index % across * grid->columns};
    box.rows = ingot_min(grid->rows, whole.rows - box.row);
    box.columns = ingot_min(grid->columns, whole.columns - box.column);
    const uint64_t first = box.row * whole.columns + box.column;
    if (across == 1) return (ingot_panel_place){first, box.rows * box.columns, 1, 0, box};
    return (ingot_panel_place){first, box.columns, box.rows, whole.columns, box};
}

bool ingot_panel_step(const ingot_panel_grid *grid, const ingot_panel_place *panel, uint64_t done, ingot_reader *reader,
                      ingot_panel_place *out) {
    *out = *panel;
    if (grid->step_rows == 0) return done == 0;
    reader->rows_ahead = panel->box.rows - done / grid->columns;
    if (reader->rows_ahead == 0) reader->slab = NULL;
    out->box.row += done / grid->columns;
    out->box.rows = ingot_min(reader->rows_ahead, grid->step_rows);
    out->first += done;
    out->length = out->box.rows * grid->columns;
    return out->length > 0;
}

ingot_status ingot_panel_read(ingot_reader *reader, const ingot_tensor *tensor, const ingot_panel_place *place,
                              ingot_panel *out, ingot_error *err) {
    return place->box.rows > 0 ? ingot_reader_box(reader, tensor, place->box, out, err)
                               : ingot_reader_range(reader, tensor, place->first, place->length, out, err);
}

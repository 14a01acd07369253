#include "convert/run/panels.h"

#include "base/checked.h"
#include "dtype/dtype.h"

_Static_assert(INGOT_FLAT_PANEL_VALUES % INGOT_LARGEST_BLOCK == 0, "a cut must not split a block");

/* This many packed values fill whole bytes, whatever their width. */
enum { VALUES_PER_WHOLE_BYTES = 8 };

static ingot_panel_grid flat_grid_of(const ingot_tensor *tensor, uint64_t values) {
    return (ingot_panel_grid){ingot_tensor_box(tensor), 0, values,
                              ingot_ceil_div(ingot_tensor_elements(tensor), values)};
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

ingot_status ingot_panel_read(ingot_reader *reader, const ingot_tensor *tensor, const ingot_panel_place *place,
                              ingot_panel *out, ingot_error *err) {
    return place->box.rows > 0 ? ingot_reader_box(reader, tensor, place->box, out, err)
                               : ingot_reader_range(reader, tensor, place->first, place->length, out, err);
}

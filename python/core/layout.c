/* Physical layouts. */
#include "core.h"

CORE_FUNCTION(layout_from_json) {
    const char *text;
    Py_ssize_t length;
    CORE_PARSE("s#", &text, &length);
    ingot_layout *made;
    ingot_error error;
    return core_layout_result(ingot_layout_from_json(text, (size_t)length, &made, &error), &made, &error);
}

CORE_FUNCTION(layout_to_json) {
    ingot_layout *layout;
    CORE_PARSE("O&", core_as_layout, &layout);
    char *json;
    ingot_error error;
    return core_text_result(ingot_layout_to_json(layout, &json, &error), &json, &error);
}

static bool has_rank(const core_list *list, size_t rank, const char *name) {
    if (list->count == rank) return true;
    PyErr_Format(PyExc_ValueError, "%s has %zu entries, and the shape %zu", name, list->count, rank);
    return core_adopt_exception();
}

/* For a tensor, unless that is None, and otherwise for the shape. */
CORE_FUNCTION(layout_tiles_for) {
    ingot_tensor *tensor;
    core_list shape, tile, order;
    CORE_PARSE("O&O&O&O&", core_as_tensor_or_null, &tensor, core_as_counts, &shape, core_as_counts, &tile,
               core_as_counts, &order);
    const size_t rank = tensor ? ingot_tensor_rank(tensor) : shape.count;
    if (!has_rank(&tile, rank, "the tile") || (!order.is_none && !has_rank(&order, rank, "the axis order")))
        return NULL;
    const size_t *axes = core_values_or_null(&order);
    ingot_layout *made;
    ingot_error error;
    const ingot_status status = tensor ? ingot_tensor_tiles_for(tensor, tile.values, axes, &made, &error)
                                       : ingot_layout_tiles_for(shape.values, tile.values, axes, rank, &made, &error);
    return core_layout_result(status, &made, &error);
}

CORE_FUNCTION(layout_validate) {
    ingot_layout *layout;
    core_list shape, dimensions;
    CORE_PARSE("O&O&O&", core_as_layout, &layout, core_as_counts, &shape, core_as_counts, &dimensions);
    ingot_error error;
    return core_none_or_fail(
        ingot_layout_validate(layout, shape.values, shape.count, dimensions.values, dimensions.count, &error), &error);
}

CORE_FUNCTION(layout_span) {
    ingot_layout *layout;
    core_list shape;
    CORE_PARSE("O&O&", core_as_layout, &layout, core_as_counts, &shape);
    uint64_t span;
    ingot_error error;
    return core_count_result(ingot_layout_span(layout, shape.values, shape.count, &span, &error), &span, &error);
}

CORE_FUNCTION(layout_offset) {
    ingot_layout *layout;
    core_list shape, index;
    CORE_PARSE("O&O&O&", core_as_layout, &layout, core_as_counts, &shape, core_as_counts, &index);
    if (!has_rank(&index, shape.count, "the index")) return NULL;
    uint64_t offset;
    ingot_error error;
    return core_count_result(ingot_layout_offset(layout, shape.values, shape.count, index.values, &offset, &error),
                             &offset, &error);
}

PyMethodDef core_layout_methods[] = {CORE_METHOD(layout_from_json),
                                     CORE_METHOD(layout_to_json),
                                     CORE_METHOD(layout_tiles_for),
                                     CORE_METHOD(layout_validate),
                                     CORE_METHOD(layout_span),
                                     CORE_METHOD(layout_offset),
                                     {0}};

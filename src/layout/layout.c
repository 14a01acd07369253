/* Layouts as values: making, comparing and printing them. */
#include "layout/layout.h"

#include <stdlib.h>
#include <string.h>

#include "layout/geometry.h"

#define FIELD INGOT_WIRE_FIELD

static const ingot_wire_type zero_fill =
    INGOT_WIRE_RECORD_OF(ingot_padding, FIELD(ingot_padding, padded_dimensions, ingot_wire_u64s));
const ingot_wire_type ingot_wire_padding =
    INGOT_WIRE_VARIANT_OF(ingot_padding, {"exact", 0, NULL}, {"zero_fill", 0, &zero_fill});

static const ingot_wire_type contiguous =
    INGOT_WIRE_RECORD_OF(ingot_layout, FIELD(ingot_layout, padding, ingot_wire_padding));
static const ingot_wire_type strided =
    INGOT_WIRE_RECORD_OF(ingot_layout, FIELD(ingot_layout, strides_in_elements, ingot_wire_u64s),
                         FIELD(ingot_layout, padding, ingot_wire_padding));
static const ingot_wire_type tiled = INGOT_WIRE_RECORD_OF(
    ingot_layout, FIELD(ingot_layout, tile_shape, ingot_wire_u64s), FIELD(ingot_layout, axis_order, ingot_wire_u32s),
    FIELD(ingot_layout, tile_strides_in_elements, ingot_wire_u64s), FIELD(ingot_layout, padding, ingot_wire_padding));
const ingot_wire_type ingot_wire_layout =
    INGOT_WIRE_VARIANT_OF(ingot_layout, {"contiguous", 0, &contiguous}, {"strided", 0, &strided}, {"tiled", 0, &tiled});

void ingot_layout_free(ingot_layout *layout) {
    if (!layout) return;
    ingot_arena_free(&layout->arena);
    free(layout);
}

ingot_status ingot_layout_from_json(const char *text, size_t length, ingot_layout **out, ingot_error *err) {
    INGOT_REQUIRE(text && out, err);
    *out = calloc(1, sizeof **out);
    if (!*out) return ingot_fail_memory(err);
    const ingot_status status = ingot_wire_parse(&ingot_wire_layout, text, length, &(*out)->arena, *out, err);
    if (status != INGOT_OK) {
        ingot_layout_free(*out);
        *out = NULL;
    }
    return status;
}

ingot_status ingot_layout_to_json(const ingot_layout *layout, char **out, ingot_error *err) {
    INGOT_REQUIRE(layout && out, err);
    return ingot_wire_print(&ingot_wire_layout, layout, out, err);
}

/* Trades borrowed items for a copy. */
static bool own(ingot_arena *arena, ingot_numbers *list) {
    if (!list->items) return true;
    uint64_t *copy = ingot_arena_allocate(arena, list->count, sizeof *copy);
    if (copy) list->items = memcpy(copy, list->items, list->count * sizeof *copy);
    return copy != NULL;
}

ingot_status ingot_layout_clone(const ingot_layout *layout, ingot_layout **out, ingot_error *err) {
    INGOT_REQUIRE(layout && out, err);
    *out = NULL;
    ingot_layout *copy = malloc(sizeof *copy);
    if (!copy) return ingot_fail_memory(err);
    *copy = *layout;
    copy->arena = (ingot_arena){0};
    if (!own(&copy->arena, &copy->padding.padded_dimensions) || !own(&copy->arena, &copy->strides_in_elements) ||
        !own(&copy->arena, &copy->tile_shape) || !own(&copy->arena, &copy->axis_order)) {
        ingot_layout_free(copy);
        return ingot_fail_memory(err);
    }
    *out = copy;
    return INGOT_OK;
}

static ingot_numbers borrow(const uint64_t *items, size_t count) {
    return (ingot_numbers){(uint64_t *)items, items ? count : 0};
}

static ingot_layout sketch(ingot_layout_kind kind, const uint64_t *strides, const uint64_t *padded, size_t rank) {
    return (ingot_layout){.kind = kind,
                          .padding = {padded ? INGOT_PADDING_ZERO_FILL : INGOT_PADDING_EXACT, borrow(padded, rank)},
                          .strides_in_elements = borrow(strides, rank)};
}

ingot_status ingot_layout_contiguous(const uint64_t *padded, size_t rank, ingot_layout **out, ingot_error *err) {
    const ingot_layout layout = sketch(INGOT_LAYOUT_CONTIGUOUS, NULL, padded, rank);
    return ingot_layout_clone(&layout, out, err);
}

ingot_status ingot_layout_strided(const uint64_t *strides, const uint64_t *padded, size_t rank, ingot_layout **out,
                                  ingot_error *err) {
    INGOT_REQUIRE(strides && out, err);
    const ingot_layout layout = sketch(INGOT_LAYOUT_STRIDED, strides, padded, rank);
    return ingot_layout_clone(&layout, out, err);
}

ingot_status ingot_layout_tiled(const uint64_t *tile_shape, const size_t *axis_order, const uint64_t *tile_strides,
                                const uint64_t *padded, size_t rank, ingot_layout **out, ingot_error *err) {
    INGOT_REQUIRE(tile_shape && axis_order && tile_strides && out, err);
    *out = NULL;
    INGOT_TRY(ingot_rank_check(rank, err));
    uint64_t order[INGOT_MAX_RANK];
    for (size_t j = 0; j < rank; j++) order[j] = ingot_min(axis_order[j], UINT32_MAX); /* As much as its JSON holds. */
    ingot_layout layout = sketch(INGOT_LAYOUT_TILED, tile_strides, padded, rank);
    layout.tile_shape = borrow(tile_shape, rank);
    layout.axis_order = borrow(order, rank);
    return ingot_layout_clone(&layout, out, err);
}

ingot_status ingot_layout_tiles_for(const uint64_t *shape, const uint64_t *tile_shape, const size_t *axis_order,
                                    size_t rank, ingot_layout **out, ingot_error *err) {
    INGOT_REQUIRE(shape && tile_shape && out, err);
    *out = NULL;
    INGOT_TRY(ingot_stored_shape_check(shape, rank, err));
    uint64_t order[INGOT_MAX_RANK], strides[INGOT_MAX_RANK], padded[INGOT_MAX_RANK], span;
    for (size_t j = 0; j < rank; j++) order[j] = axis_order ? axis_order[j] : j;
    ingot_layout layout = sketch(INGOT_LAYOUT_TILED, strides, NULL, rank);
    layout.tile_shape = borrow(tile_shape, rank);
    layout.axis_order = borrow(order, rank);
    INGOT_TRY(ingot_tiles_check(&layout, rank, err));
    INGOT_TRY(ingot_round_to_tiles(shape, tile_shape, rank, padded, err));
    if (!ingot_checked_product(padded, rank, &span)) {
        return ingot_fail(err, INGOT_ERR_OVERFLOW, "the padded shape %s overflows",
                          ingot_format_shape(padded, rank).text);
    }
    for (size_t j = 0; j < rank; j++) strides[j] = span /= padded[order[j]] / tile_shape[order[j]];
    if (!ingot_same_shape(shape, rank, padded, rank))
        layout.padding = (ingot_padding){INGOT_PADDING_ZERO_FILL, borrow(padded, rank)};
    return ingot_layout_clone(&layout, out, err);
}

static bool same_list(ingot_numbers a, ingot_numbers b) { return ingot_same_shape(a.items, a.count, b.items, b.count); }

bool ingot_layout_equal(const ingot_layout *a, const ingot_layout *b) {
    return a->kind == b->kind && a->padding.kind == b->padding.kind &&
           same_list(a->padding.padded_dimensions, b->padding.padded_dimensions) &&
           same_list(a->strides_in_elements, b->strides_in_elements) && same_list(a->tile_shape, b->tile_shape) &&
           same_list(a->axis_order, b->axis_order);
}

ingot_layout_kind ingot_layout_kind_of(const ingot_layout *layout) { return layout->kind; }

static const uint64_t *lend(ingot_numbers list, size_t *count) {
    *count = list.count;
    return list.items;
}

const uint64_t *ingot_layout_padded_shape(const ingot_layout *layout, size_t *count) {
    return lend(layout->padding.padded_dimensions, count);
}
const uint64_t *ingot_layout_strides(const ingot_layout *layout, size_t *count) {
    return lend(layout->strides_in_elements, count);
}
const uint64_t *ingot_layout_tile_shape(const ingot_layout *layout, size_t *count) {
    return lend(layout->tile_shape, count);
}
const size_t *ingot_layout_axis_order(const ingot_layout *layout, size_t *count) {
    return (const size_t *)lend(layout->axis_order, count); /* Both have 64 bits, but macOS tells them apart. */
}

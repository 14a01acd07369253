#include "layout/repack.h"

#include <inttypes.h>
#include <string.h>

#include "dtype/dtype.h"

void ingot_side_of_strides(const ingot_region *region, const int64_t *strides, size_t rank, int64_t offset,
                           ingot_side *out) {
    out->origin = (uint64_t)offset;
    out->geometry.rank = rank;
    for (size_t k = 0; k < rank; k++) {
        out->geometry.axes[k] = (ingot_axis){.stride = (uint64_t)strides[k]};
        out->origin -= region->start[k] * (uint64_t)strides[k];
    }
}

typedef struct {
    const ingot_geometry *from, *to;
    const ingot_region *region;
    ingot_nest_visitor visit;
    void *context;
    ingot_nest nest; /* Of the pieces chosen on the axes so far. */
} walk;

/* Coordinates first + i * period + j * step + k, for i < periods, j < steps and k < length. */
typedef struct {
    uint64_t first, periods, period, steps, step, length;
} piece;

static ingot_status walk_axis(walk *state, size_t axis);

static ingot_status walk_piece(walk *state, size_t axis, piece part) {
    const ingot_axis *from = &state->from->axes[axis], *to = &state->to->axes[axis];
    const uint64_t counts[] = {part.periods, part.steps, part.length}, distances[] = {part.period, part.step, 1};
    ingot_nest *nest = &state->nest;
    const uint64_t from_before = (uint64_t)nest->from, to_before = (uint64_t)nest->to;
    const size_t depth_before = nest->depth;
    nest->from = (int64_t)(from_before + ingot_axis_offset(from, part.first));
    nest->to = (int64_t)(to_before + ingot_axis_offset(to, part.first));
    for (size_t i = 0; i < INGOT_COUNT_OF(counts); i++) {
        ingot_nest_add(nest, counts[i], (int64_t)ingot_axis_offset(from, distances[i]),
                       (int64_t)ingot_axis_offset(to, distances[i]));
    }
    const ingot_status status = walk_axis(state, axis + 1);
    nest->from = (int64_t)from_before;
    nest->to = (int64_t)to_before;
    nest->depth = depth_before;
    return status;
}

static uint64_t room_in_tile(uint64_t tile, uint64_t at) { return tile ? tile - at % tile : UINT64_MAX; }

/* Cuts [first, end) at the tile edges of both sides, and repeats each stretch `periods` times. */
static ingot_status walk_stretches(walk *state, size_t axis, uint64_t first, uint64_t end, uint64_t periods) {
    const uint64_t from_tile = state->from->axes[axis].tile, to_tile = state->to->axes[axis].tile;
    for (uint64_t at = first; at < end;) {
        const uint64_t length = ingot_min(end - at, ingot_min(room_in_tile(from_tile, at), room_in_tile(to_tile, at)));
        INGOT_TRY(walk_piece(state, axis, (piece){at, periods, end - first, 1, 0, length}));
        at += length;
    }
    return INGOT_OK;
}

/* After how many coordinates the tile edges of both sides repeat; UINT64_MAX for never. */
static uint64_t common_period(uint64_t a, uint64_t b) {
    if (a == 0 || b == 0) return a | b ? a | b : UINT64_MAX;
    uint64_t period;
    return ingot_checked_mul(a / ingot_greatest_common_divisor(a, b), b, &period) ? period : UINT64_MAX;
}

static ingot_status walk_axis(walk *state, size_t axis) {
    if (axis == state->from->rank) {
        ingot_nest nest = state->nest;
        return state->visit(state->context, &nest);
    }
    const uint64_t from_tile = state->from->axes[axis].tile, to_tile = state->to->axes[axis].tile;
    const uint64_t first = state->region->start[axis], end = first + state->region->extent[axis];
    const uint64_t period = common_period(from_tile, to_tile), lead = (period - first % period) % period;
    const uint64_t periods = lead < end - first ? (end - first - lead) / period : 0;
    if (periods == 0) return walk_stretches(state, axis, first, end, 1);

    const uint64_t body = first + lead;
    INGOT_TRY(walk_stretches(state, axis, first, body, 1));
    if (period == ingot_max(from_tile, to_tile)) { /* The larger tile is made of whole smaller ones. */
        const uint64_t step = ingot_min(room_in_tile(from_tile, 0), room_in_tile(to_tile, 0));
        INGOT_TRY(walk_piece(state, axis, (piece){body, periods, period, period / step, step, step}));
    } else {
        INGOT_TRY(walk_stretches(state, axis, body, body + period, periods));
    }
    return walk_stretches(state, axis, body + periods * period, end, 1);
}

ingot_status ingot_visit_nests(const ingot_side *from, const ingot_side *to, const ingot_region *region,
                               ingot_nest_visitor visit, void *context) {
    walk state = {.from = &from->geometry, .to = &to->geometry, .region = region, .visit = visit, .context = context};
    ingot_nest_start(&state.nest, (int64_t)from->origin, (int64_t)to->origin);
    return walk_axis(&state, 0);
}

typedef struct {
    const uint8_t *src;
    uint8_t *dst;
    size_t unit_bits;
} copy;

static ingot_status copy_nest(void *context, ingot_nest *nest) {
    const copy *job = context;
    ingot_nest_copy(nest, job->unit_bits, job->src, job->dst);
    return INGOT_OK;
}

void ingot_repack_region(const ingot_side *from, const uint8_t *src, const ingot_side *to, uint8_t *dst,
                         const ingot_region *region, size_t unit_bits) {
    (void)ingot_visit_nests(from, to, region, copy_nest, &(copy){src, dst, unit_bits});
}

/* Zeroes what the values will not cover. A thin border is filled alone, which saves a pass over everything. */
static void zero_the_rest(const ingot_side *to, uint8_t *dst, size_t size, size_t unit_bits) {
    enum { LARGEST_UNIT_BYTES = 512, THIN_BORDER = 16 };
    static const uint8_t zeros[LARGEST_UNIT_BYTES];
    const ingot_geometry *geometry = &to->geometry;
    ingot_region border = {0};
    uint64_t units = 1, padded_units = 1;
    for (size_t k = 0; k < geometry->rank; k++) {
        units *= geometry->axes[k].extent;
        padded_units *= border.extent[k] = geometry->axes[k].padded;
    }
    if (padded_units < geometry->span || padded_units - units > units / THIN_BORDER) {
        memset(dst, 0, size);
        return;
    }
    dst[size - 1] = 0; /* For the spare bits of a packed type. */
    const ingot_side one_zero = {.geometry.rank = geometry->rank};
    for (size_t k = 0; k < geometry->rank; k++) {
        const ingot_axis *axis = &geometry->axes[k];
        border.start[k] = axis->extent;
        border.extent[k] = axis->padded - axis->extent;
        if (border.extent[k] > 0) ingot_repack_region(&one_zero, zeros, to, dst, &border, unit_bits);
        border.start[k] = 0;
        border.extent[k] = axis->extent;
    }
}

static ingot_status resolve_side(const char *name, const ingot_layout *layout, ingot_dtype dtype, const uint64_t *shape,
                                 size_t rank, size_t size, ingot_side *out, ingot_error *err) {
    uint64_t expected;
    out->origin = 0;
    INGOT_TRY(ingot_in(NULL, name, ingot_geometry_of_values(layout, dtype, shape, rank, &out->geometry, &expected, err),
                       err));
    if (size == expected) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_STORAGE_TOO_SMALL,
                      "%s: shape %s of %s takes %" PRIu64 " bytes in this layout, not %zu", name,
                      ingot_format_shape(shape, rank).text, ingot_dtype_name(dtype), expected, size);
}

ingot_status ingot_layout_repack(ingot_dtype dtype, const uint64_t *shape, size_t rank, const ingot_layout *from,
                                 const void *src, size_t src_size, const ingot_layout *to, void *dst, size_t dst_size,
                                 ingot_error *err) {
    INGOT_REQUIRE(src && dst, err);
    ingot_side source, destination;
    INGOT_TRY(resolve_side("source", from, dtype, shape, rank, src_size, &source, err));
    INGOT_TRY(resolve_side("destination", to, dtype, shape, rank, dst_size, &destination, err));
    if ((uintptr_t)src < (uintptr_t)dst + dst_size && (uintptr_t)dst < (uintptr_t)src + src_size) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "the source and the destination overlap");
    }
    ingot_region whole = {0};
    for (size_t k = 0; k < rank; k++) whole.extent[k] = source.geometry.axes[k].extent;
    zero_the_rest(&destination, dst, dst_size, ingot_unit_bits(dtype));
    ingot_repack_region(&source, src, &destination, dst, &whole, ingot_unit_bits(dtype));
    return INGOT_OK;
}

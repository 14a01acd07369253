/* Reading the scales, zero points and biases of an affine tensor, and its group index. */
#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "codec/half.h"
#include "tensor/affine/code_box.h"

/* A component that is absent has `usual` for every group. So does the padding that completes the last band. */
static ingot_status read_group_component(ingot_reader *reader, const ingot_affine *affine,
                                         const ingot_tensor *component, float usual, const ingot_group_values *groups,
                                         float *values, ingot_error *err) {
    const size_t count = groups->count;
    if (!component || affine->group_index) {
        for (size_t i = 0; i < count; i++) values[i] = usual;
    }
    const bool turns = groups->is_by_columns && !affine->group_index; /* With one, the components are turned already. */
    const int64_t pitch = (int64_t)groups->pitch;
    const ingot_target target = {INGOT_DTYPE_F32, (uint8_t *)values, .strides = {turns ? 1 : pitch, turns ? pitch : 1}};
    const ingot_box box = groups->box;
    const ingot_region region = {{box.row, box.column}, {box.rows, box.columns}};
    const ingot_region turned = {{box.column, box.row}, {box.columns, box.rows}};
    if (!component) return INGOT_OK;
    return ingot_read_region(reader, component, affine->group_index ? &turned : &region, &target, err);
}

static void apply_factor(const ingot_affine *affine, float *scales, size_t count) {
    const float factor = affine->factor;
    if (affine->factor_use == INGOT_TIMES_FACTOR) {
        for (size_t i = 0; i < count; i++) scales[i] *= factor;
    } else if (affine->factor_use == INGOT_OVER_FACTOR) {
        for (size_t i = 0; i < count; i++) scales[i] /= factor;
    } else if (affine->factor_use == INGOT_FACTOR_OVER_SCALE) {
        for (size_t i = 0; i < count; i++) scales[i] = factor / scales[i];
    }
}

ingot_status ingot_read_groups(ingot_reader *reader, const ingot_affine *affine, ingot_box box, bool is_by_columns,
                               ingot_group_values *out, ingot_error *err) {
    /* An odd number of bands, so that the columns do not all fall in the same cache sets. */
    const size_t column_pitch = (ingot_ceil_div(box.rows, INGOT_BAND) | 1) * INGOT_BAND;
    const size_t pitch = affine->group_index ? column_pitch : is_by_columns ? box.rows : box.columns;
    *out = (ingot_group_values){.box = box, .is_by_columns = is_by_columns || affine->group_index, .pitch = pitch};
    const size_t count = out->count = pitch * (out->is_by_columns ? box.columns : box.rows);
    const bool has_zero_points = affine->zero_points || affine->group_index, has_biases = affine->biases;
    /* A band that starts at any row may reach past the end. */
    float *values =
        ingot_reader_take(reader, ((1U + has_zero_points + has_biases) * count + INGOT_BAND) * sizeof(float));
    if (!values) return ingot_fail_memory(err);
    out->scales = values;
    INGOT_TRY(read_group_component(reader, affine, affine->scales, 1, out, values, err));
    apply_factor(affine, values, count);
    if (has_zero_points) {
        out->zero_points = values += count;
        INGOT_TRY(read_group_component(reader, affine, affine->zero_points, 0, out, values, err));
        const float common = affine->zero_point;
        for (size_t i = 0; common != 0 && i < count; i++) values[i] += common;
    }
    if (!has_biases) return INGOT_OK;
    out->biases = values + count;
    return read_group_component(reader, affine, affine->biases, 0, out, out->biases, err);
}

ingot_status ingot_read_group_index(ingot_reader *reader, const ingot_affine *affine, uint64_t first, uint64_t count,
                                    int32_t **out, ingot_error *err) {
    int32_t *index = *out = ingot_reader_take(reader, (count + INGOT_UNPACK_STEP) * sizeof *index);
    if (!index) return ingot_fail_memory(err);
    memset(index + count, 0, INGOT_UNPACK_STEP * sizeof *index);
    INGOT_TRY(ingot_read_run(reader, affine->group_index, first, count, INGOT_DTYPE_I32, (uint8_t *)index, 0, err));
    const uint64_t groups = affine->indexed_groups;
    for (uint64_t k = 0; k < count; k++) {
        if (index[k] >= 0 && (uint64_t)index[k] < groups) continue;
        return ingot_fail(err, INGOT_ERR_INDEX_OUT_OF_BOUNDS,
                          "the group index (g_idx) of column %" PRIu64 " is %" PRId32
                          ", which is out of range for %" PRIu64 " groups",
                          first + k, index[k], groups);
    }
    return INGOT_OK;
}

static ingot_box groups_of(const ingot_affine *affine, ingot_box box) {
    if (affine->group_index) return (ingot_box){box.row, box.rows, 0, affine->indexed_groups};
    const uint64_t row = box.row / affine->group_rows, column = box.column / affine->group_columns;
    return (ingot_box){row, ingot_ceil_div(box.row + box.rows, affine->group_rows) - row, column,
                       ingot_ceil_div(box.column + box.columns, affine->group_columns) - column};
}

/* `values` may be NULL. */
static bool are_finite(const float *values, size_t count) {
    if (!values) return true;
    int32_t beyond = 0;
    for (size_t i = 0; i < count; i++)
        beyond |= (int32_t)(ingot_bits_of_f32(values[i]) & F32_MAGNITUDE_MASK) >= F32_INFINITY_BITS;
    return !beyond;
}

ingot_status ingot_read_groups_of_area(ingot_reader *reader, const ingot_affine *affine, ingot_box area,
                                       ingot_group_values *out, ingot_error *err) {
    INGOT_TRY(ingot_read_groups(reader, affine, groups_of(affine, area), false, out, err));
    out->are_finite = are_finite(out->scales, out->count) && are_finite(out->zero_points, out->count) &&
                      are_finite(out->biases, out->count);
    return INGOT_OK;
}

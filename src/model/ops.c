#include "model/ops.h"

#include <math.h>
#include <string.h>

#include <ingot/join.h>

#include "base/checked.h"
#include "tensor/computed.h"
#include "tensor/kinds.h"

/* An op with its arguments worked out. */
typedef struct {
    size_t axis;
    uint64_t sizes[INGOT_MAX_RANK];
    size_t count;
    double number;
    const ingot_tensor *original; /* NULL to apply it. To undo it, a tensor of the shape that it was applied to. */
} step;

static ingot_status fail_fit(const ingot_tensor *tensor, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH, "the model's settings do not divide its shape %s",
                      ingot_format_shape(tensor->shape, tensor->rank).text);
}

static ingot_status reshape(const step *s, ingot_tensor *tensor, ingot_tensor **out, ingot_error *err) {
    if (s->original) return ingot_tensor_reshape(tensor, s->original->shape, s->original->rank, out, err);
    return ingot_tensor_reshape(tensor, s->sizes, s->count, out, err);
}

static ingot_status transpose(const step *s, ingot_tensor *tensor, ingot_tensor **out, ingot_error *err) {
    (void)s;
    return ingot_tensor_transpose(tensor, tensor->rank - 2, tensor->rank - 1, out, err);
}

static ingot_status swap(const step *s, ingot_tensor *tensor, ingot_tensor **out, ingot_error *err) {
    const uint64_t *digits = s->sizes + 1, order[] = {0, 2, 1, 3};
    const uint64_t radixes[] = {digits[0], digits[s->original ? 1 : 2], digits[s->original ? 2 : 1], digits[3]};
    uint64_t extent;
    if (!ingot_checked_product(radixes, INGOT_COUNT_OF(radixes), &extent) ||
        !ingot_range_fits(s->sizes[0], extent, tensor->shape[s->axis]))
        return fail_fit(tensor, err);
    const ingot_digit_permutation permutation = {s->axis, s->sizes[0], INGOT_COUNT_OF(radixes), radixes, order};
    return ingot_digit_permutation_new(tensor, &permutation, out, err);
}

/* Makes axes `axis` to `axis + old_count` of `*tensor` these. */
static ingot_status replace_axes(ingot_tensor **tensor, size_t axis, size_t old_count, const uint64_t *extents,
                                 size_t count, ingot_error *err) {
    const ingot_tensor *old = *tensor;
    uint64_t shape[INGOT_MAX_RANK];
    memcpy(shape, old->shape, axis * sizeof *shape);
    memcpy(shape + axis, extents, count * sizeof *shape);
    memcpy(shape + axis + count, old->shape + axis + old_count, (old->rank - axis - old_count) * sizeof *shape);
    ingot_tensor *made;
    return ingot_tensor_replace(tensor, &made,
                                ingot_tensor_reshape(*tensor, shape, old->rank + count - old_count, &made, err));
}

static ingot_status slice_in_place(ingot_tensor **tensor, size_t axis, uint64_t first, uint64_t count,
                                   ingot_error *err) {
    ingot_tensor *made;
    return ingot_tensor_replace(tensor, &made, ingot_tensor_slice(*tensor, axis, first, count, 1, &made, err));
}

/* Passes a failure through, and releases the pieces whatever the result. */
static ingot_status concatenate(ingot_status status, ingot_tensor **pieces, size_t count, size_t axis,
                                ingot_tensor **out, ingot_error *err) {
    if (status == INGOT_OK) status = ingot_tensor_concatenate(pieces, count, axis, out, err);
    for (size_t i = 0; i < count; i++) ingot_tensor_release(pieces[i]);
    return status;
}

/* One of the runs of every group, from `first` within a group of `total`. */
static ingot_status gather_run(const step *s, uint64_t first, uint64_t run, uint64_t total, ingot_tensor **tensor,
                               ingot_error *err) {
    const uint64_t groups = s->sizes[0];
    if (s->original) {
        INGOT_TRY(slice_in_place(tensor, s->axis, groups * first, groups * run, err));
        return replace_axes(tensor, s->axis, 1, (const uint64_t[]){groups, run}, 2, err);
    }
    INGOT_TRY(replace_axes(tensor, s->axis, 1, (const uint64_t[]){groups, total}, 2, err));
    INGOT_TRY(slice_in_place(tensor, s->axis + 1, first, run, err));
    return replace_axes(tensor, s->axis, 2, &(const uint64_t){groups * run}, 1, err);
}

static ingot_status regroup(const step *s, ingot_tensor *tensor, ingot_tensor **out, ingot_error *err) {
    const uint64_t *runs = s->sizes + 1;
    uint64_t total = 0, first = 0;
    for (size_t i = 0; i + 1 < s->count; i++) total += runs[i];
    ingot_tensor *pieces[INGOT_MAX_RANK];
    size_t count = 0;
    ingot_status status = INGOT_OK;
    for (; status == INGOT_OK && count + 1 < s->count; first += runs[count++]) {
        pieces[count] = ingot_tensor_retain(tensor);
        status = gather_run(s, first, runs[count], total, &pieces[count], err);
    }
    INGOT_TRY(concatenate(status, pieces, count, s->axis + (s->original != NULL), out, err));
    return s->original ? replace_axes(out, s->axis, 2, &tensor->shape[s->axis], 1, err) : INGOT_OK;
}

static ingot_status zeros_like(const ingot_tensor *tensor, size_t axis, uint64_t extent, ingot_tensor **out,
                               ingot_error *err) {
    uint64_t shape[INGOT_MAX_RANK];
    memcpy(shape, tensor->shape, tensor->rank * sizeof *shape);
    shape[axis] = extent;
    return ingot_zeros_of(tensor->dtype, shape, tensor->rank, out, err);
}

static ingot_status range(const step *s, ingot_tensor *tensor, ingot_tensor **out, ingot_error *err) {
    const uint64_t extent = tensor->shape[s->axis], count = s->original ? s->original->shape[s->axis] : s->sizes[1];
    const uint64_t lead = s->original ? ingot_min(s->sizes[0], count) : 0;
    const uint64_t first = s->original ? 0 : ingot_min(s->sizes[0], extent);
    const uint64_t kept = ingot_min(extent - first, count - lead);
    if (kept == count) return ingot_tensor_slice(tensor, s->axis, first, kept, 1, out, err);
    ingot_tensor *pieces[3] = {0};
    ingot_status status = zeros_like(tensor, s->axis, lead, &pieces[0], err);
    if (status == INGOT_OK) status = ingot_tensor_slice(tensor, s->axis, first, kept, 1, &pieces[1], err);
    if (status == INGOT_OK) status = zeros_like(tensor, s->axis, count - lead - kept, &pieces[2], err);
    return concatenate(status, pieces, INGOT_COUNT_OF(pieces), s->axis, out, err);
}

static ingot_status rotate(const step *s, ingot_tensor *tensor, ingot_tensor **out, ingot_error *err) {
    const uint64_t extent = tensor->shape[s->axis];
    if (s->sizes[0] > extent) return fail_fit(tensor, err);
    const uint64_t moved = s->original ? extent - s->sizes[0] : s->sizes[0];
    ingot_tensor *pieces[2] = {0};
    ingot_status status = ingot_tensor_slice(tensor, s->axis, moved, extent - moved, 1, &pieces[0], err);
    if (status == INGOT_OK) status = ingot_tensor_slice(tensor, s->axis, 0, moved, 1, &pieces[1], err);
    return concatenate(status, pieces, INGOT_COUNT_OF(pieces), s->axis, out, err);
}

static ingot_status add(const step *s, ingot_tensor *tensor, ingot_tensor **out, ingot_error *err) {
    return ingot_scaled_new(tensor, 1, s->original ? -s->number : s->number, out, err);
}

static ingot_status scale(const step *s, ingot_tensor *tensor, ingot_tensor **out, ingot_error *err) {
    return ingot_scaled_new(tensor, s->original ? 1 / s->number : s->number, 0, out, err);
}

static double minus_exp(double value) { return -exp(value); }
static double log_of_minus(double value) { return log(-value); }

static ingot_status negative_exp(const step *s, ingot_tensor *tensor, ingot_tensor **out, ingot_error *err) {
    return ingot_mapped_new(tensor, s->original ? log_of_minus : minus_exp, out, err);
}

static const struct {
    ingot_status (*run)(const step *s, ingot_tensor *tensor, ingot_tensor **out, ingot_error *err);
    bool takes_sizes;
} kinds[] = {
    [INGOT_OP_RESHAPE] = {reshape, true},
    [INGOT_OP_TRANSPOSE] = {transpose, false},
    [INGOT_OP_SWAP] = {swap, true},
    [INGOT_OP_REGROUP] = {regroup, true},
    [INGOT_OP_RANGE] = {range, true},
    [INGOT_OP_ROTATE] = {rotate, true},
    [INGOT_OP_ADD] = {add, false},
    [INGOT_OP_SCALE] = {scale, false},
    [INGOT_OP_NEGATIVE_EXP] = {negative_exp, false},
};

static ingot_status run_op(ingot_scope *scope, uint64_t layer, const ingot_op *op, const ingot_tensor *original,
                           ingot_tensor **tensor, ingot_error *err) {
    if (op->kind == INGOT_OP_NONE || !ingot_formula_holds(scope, op->when, layer)) return INGOT_OK;
    step s = {.axis = op->axis, .original = original};
    ingot_status status = INGOT_OK;
    if (kinds[op->kind].takes_sizes) {
        status = ingot_formula_sizes(scope, op->arguments, layer, s.sizes, &s.count, err);
    } else if (op->arguments) {
        s.number = ingot_formula(scope, op->arguments, layer);
    }
    ingot_tensor *made = NULL;
    if (status == INGOT_OK) status = kinds[op->kind].run(&s, *tensor, &made, err);
    return ingot_tensor_replace(tensor, &made, status);
}

ingot_status ingot_apply_ops(ingot_scope *scope, uint64_t layer, const ingot_op ops[INGOT_MOST_OPS],
                             ingot_tensor **tensor, ingot_error *err) {
    for (size_t i = 0; i < INGOT_MOST_OPS; i++) INGOT_TRY(run_op(scope, layer, &ops[i], NULL, tensor, err));
    return INGOT_OK;
}

ingot_status ingot_undo_ops(ingot_scope *scope, uint64_t layer, const ingot_op ops[INGOT_MOST_OPS],
                            ingot_tensor *original, ingot_tensor **tensor, ingot_error *err) {
    ingot_tensor *before[INGOT_MOST_OPS] = {ingot_tensor_retain(original)};
    ingot_status status = INGOT_OK;
    for (size_t i = 1; status == INGOT_OK && i < INGOT_MOST_OPS; i++) {
        before[i] = ingot_tensor_retain(before[i - 1]);
        status = run_op(scope, layer, &ops[i - 1], NULL, &before[i], err);
    }
    for (size_t i = INGOT_MOST_OPS; i-- > 0;) {
        if (status == INGOT_OK) status = run_op(scope, layer, &ops[i], before[i], tensor, err);
        ingot_tensor_release(before[i]);
    }
    return status == INGOT_OK ? status : ingot_tensor_replace(tensor, tensor, status);
}

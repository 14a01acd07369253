/* The kernel of low-rank sums gives the result of its formula, on every instruction set. */
#include <math.h>

#include "codec/half.h"
#include "codec/product.h"
#include "harness.h"

static void check_product(const subject *s, size_t rows, size_t depth, size_t columns) {
    const size_t right_stride = ingot_round_up(columns, INGOT_PRODUCT_STEP), stride = columns + 3;
    float *left = random_weights(rows * depth, 1), *want = random_weights(rows * stride, 3);
    float *got = random_weights(rows * stride, 3);
    const ingot_product p = {left, random_weights(depth * right_stride, 2), rows, depth, columns, right_stride, 0.3F};
    if (rows > 2) left[depth] = -NAN;
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < columns; j++) {
            float total = 0, *sum = &want[i * stride + j];
            for (size_t k = 0; k < depth; k++) total = fmaf(left[i * depth + k], p.right[k * right_stride + j], total);
            *sum = isnan(total) ? ingot_f32_of_bits(F32_NAN_BITS) : fmaf(total, p.scale, *sum);
        }
    }
    s->codecs->multiplier->add_product(&p, got, (ptrdiff_t)stride);
    assert_same_bytes(got, want, rows * stride * sizeof *got, sizeof *got);
}

static void products_follow_their_formula(const subject *s) {
    static const size_t widths[] = {1, 7, 8, 63, 64, 65, 200};
    for (size_t i = 0; i < INGOT_COUNT_OF(widths); i++) {
        for (size_t rows = 1; rows < 10; rows += 4) check_product(s, rows, 1 + 3 * i, widths[i]);
    }
}

static bool once(ingot_dtype dtype) { return dtype == INGOT_DTYPE_F32; }

int main(int argc, char **argv) {
    static const check checks[] = {CHECK(products_follow_their_formula, once)};
    return run_checks(checks, INGOT_COUNT_OF(checks), argc, argv);
}

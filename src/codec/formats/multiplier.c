/* Matrix products of a small depth, a tile of registers at a time. */
#include "codec/product.h"
#include "codec/simd/simd.h"

enum {
    TILE_ROWS = 4,
    TILE_VECTORS = VECTOR_BYTES == 64 ? 4 : 2, /* The tile takes half of the registers. */
    TILE_COLUMNS = TILE_VECTORS * LANES,
};

_Static_assert(INGOT_PRODUCT_STEP % TILE_COLUMNS == 0, "a tile must not read past a step");

/* Which NaN an operation gives depends on the CPU and on operand order. */
INLINE vf32 with_one_nan(vf32 a) {
    return f32_select(magnitude_bits(a) > F32_INFINITY_BITS, (vf32)i32_all(F32_NAN_BITS), a);
}

INLINE void add_tile(const ingot_product *p, const float *left, size_t rows, const float *right, float *sums,
                     ptrdiff_t stride) {
    vf32 totals[TILE_ROWS][TILE_VECTORS] = {0};
    for (size_t k = 0; k < p->depth; k++, right += p->right_stride) {
        UNROLLED
        for (size_t i = 0; i < rows; i++) {
            const vf32 factor = f32_all(left[i * p->depth + k]);
            UNROLLED
            for (size_t j = 0; j < TILE_VECTORS; j++)
                totals[i][j] = f32_fma(factor, load_f32(right + j * LANES), totals[i][j]);
        }
    }
    const vf32 scale = f32_all(p->scale);
    UNROLLED
    for (size_t i = 0; i < rows; i++) {
        UNROLLED
        for (size_t j = 0; j < TILE_VECTORS; j++) {
            float *at = sums + (ptrdiff_t)i * stride + j * LANES;
            store_f32(at, with_one_nan(f32_fma(totals[i][j], scale, load_f32(at))));
        }
    }
}

INLINE void add_rows(const ingot_product *p, size_t first, size_t rows, float *sums, ptrdiff_t stride) {
    const float *left = p->left + first * p->depth;
    const size_t rest = p->columns % TILE_COLUMNS, whole = p->columns - rest;
    sums += (ptrdiff_t)first * stride;
    for (size_t column = 0; column < whole; column += TILE_COLUMNS)
        add_tile(p, left, rows, p->right + column, sums + column, stride);
    for (size_t i = 0; rest > 0 && i < rows; i++) {
        float edge[TILE_COLUMNS] = {0};
        uint8_t *at = (uint8_t *)(sums + (ptrdiff_t)i * stride + whole);
        memcpy(edge, at, rest * sizeof *edge);
        add_tile(p, left + i * p->depth, 1, p->right + whole, edge, 0);
        memcpy(at, edge, rest * sizeof *edge);
    }
}

static void add_product(const ingot_product *product, float *sums, ptrdiff_t stride) {
    const ingot_product p = *product; /* Stores to `sums` cannot change a copy. */
    size_t row = 0;
    for (; row + TILE_ROWS <= p.rows; row += TILE_ROWS) add_rows(&p, row, TILE_ROWS, sums, stride);
    for (; row < p.rows; row++) add_rows(&p, row, 1, sums, stride);
}

const ingot_multiplier INGOT_CODEC(multiplier) = {add_product};

/* The kernel behind low-rank sums. Like codecs, it checks nothing and assumes the default float mode. */
#ifndef INGOT_CODEC_PRODUCT_H
#define INGOT_CODEC_PRODUCT_H

#include "codec/codec.h"

enum { INGOT_PRODUCT_STEP = 64 }; /* The kernel reads the rows of `right` in whole steps of up to this many values. */

/* scale * left * right */
typedef struct {
    const float *left;  /* rows x depth, dense. */
    const float *right; /* depth x columns, with `right_stride` values from one row to the next. */
    size_t rows, depth, columns, right_stride;
    float scale;
} ingot_product;

typedef struct ingot_multiplier {
    /* Adds the product to `sums`, whose rows are `stride` values apart, at any alignment. A value's terms are taken in
     * order by fused multiply-adds, and one more scales and adds their total, so every instruction set gives the same
     * bytes. */
    void (*add_product)(const ingot_product *product, float *sums, ptrdiff_t stride);
} ingot_multiplier;

#endif

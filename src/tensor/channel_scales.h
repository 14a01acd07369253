/* A scale for each channel of a tensor: each coordinate of one of its axes. */
#ifndef INGOT_TENSOR_CHANNEL_SCALES_H
#define INGOT_TENSOR_CHANNEL_SCALES_H

#include <ingot/tensor.h>

/* `*scales` is a vector with each channel's largest magnitude over `top`. `*quotients` is `values` divided by those,
 * and so lies within `top`. Both are F32, and are worked out as they are read. A channel that is not finite has
 * quotients that are not. The caller releases both whatever the result. */
ingot_status ingot_channel_scales_new(ingot_tensor *values, size_t axis, float top, ingot_tensor **scales,
                                      ingot_tensor **quotients, ingot_error *err);

#endif

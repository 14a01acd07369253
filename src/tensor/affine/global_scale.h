/* A scale that depends on every value of its matrices. Plans read no weights, so a run measures it before it reads
 * what is made from it. */
#ifndef INGOT_TENSOR_AFFINE_GLOBAL_SCALE_H
#define INGOT_TENSOR_AFFINE_GLOBAL_SCALE_H

#include "tensor/tensor.h"

/* One F32: `top` over the largest magnitude in all the matrices, which are its inputs. */
ingot_status ingot_global_scale_new(ingot_tensor *const *matrices, size_t count, float top, ingot_tensor **out,
                                    ingot_error *err);

/* The global scale that a tensor is or is directly made from, or NULL. */
ingot_tensor *ingot_global_scale_in(const ingot_tensor *tensor);

/* Says whether a run will have measured it by the time that it is read, and returns what was said before. Reading it
 * otherwise is an error. */
bool ingot_global_scale_set_measured(ingot_tensor *scale, bool is_measured);
/* Takes a panel of one of its matrices into account. Threads may call it at once. */
ingot_status ingot_global_scale_measure(ingot_tensor *scale, ingot_panel panel, uint64_t count, ingot_error *err);

#endif

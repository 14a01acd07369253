/* Error feedback for one weight, which is a stack of matrices that each have their own inputs. The threads that round a
 * matrix share its gains: the first makes them from the statistics, and the last frees them. */
#ifndef INGOT_TENSOR_FEEDBACK_H
#define INGOT_TENSOR_FEEDBACK_H

#include "codec/feedback/gains.h"
#include "codec/transcode.h"
#include "tensor/tensor.h"

typedef struct ingot_feedback ingot_feedback;

/* `factors` is [matrices, rank, columns], and `importance` has a value for each column of each matrix. It retains
 * both, and reads neither. `step` is as for ingot_gains_make(). */
ingot_status ingot_feedback_new(const ingot_tensor *weight, ingot_tensor *importance, ingot_tensor *factors,
                                size_t step, ingot_feedback **out, ingot_error *err);
/* These two take NULL. */
ingot_feedback *ingot_feedback_retain(ingot_feedback *feedback);
void ingot_feedback_release(ingot_feedback *feedback);

const ingot_tensor *ingot_feedback_factors(const ingot_feedback *feedback);

/* ---- These run on any thread, in the default floating-point mode. */

ingot_status ingot_feedback_borrow(ingot_feedback *feedback, uint64_t matrix, const ingot_gains **out,
                                   ingot_error *err);
/* `done` is how many more of the matrix's values will not be asked for again. */
void ingot_feedback_give_back(ingot_feedback *feedback, const ingot_gains *gains, uint64_t done);

/* As ingot_transcode(), for the whole rows that start at row-major position `first` of the weight. `*refused_at` is
 * left alone if the failure is not about a value. */
ingot_status ingot_feedback_encode(ingot_feedback *feedback, const ingot_transcoder *transcoder, const uint8_t *src,
                                   uint8_t *dst, uint64_t first, size_t count, ingot_scratch *scratch,
                                   size_t *refused_at, ingot_error *err);

#endif

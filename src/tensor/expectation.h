/* Tensors that will be read outside a run, such as a checkpoint's scales while it is planned. Telling a server of them
 * all first saves a round trip for each, and it fetches none of them twice while the expectation lasts. */
#ifndef INGOT_TENSOR_EXPECTATION_H
#define INGOT_TENSOR_EXPECTATION_H

#include <ingot/tensor.h>

/* Start from zero. */
typedef struct {
    ingot_tensor **tensors;
    size_t count, capacity;
    uint64_t bytes;
} ingot_expectation;

/* It does nothing for NULL, for local bytes, or once so much is expected that keeping it would be a burden. */
void ingot_expect(ingot_expectation *expectation, const ingot_tensor *tensor);
void ingot_expectation_end(ingot_expectation *expectation);

#endif

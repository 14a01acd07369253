/* The controls of the mock CUDA driver. */
#ifndef INGOT_TESTS_MOCK_CUDA_H
#define INGOT_TESTS_MOCK_CUDA_H

#include <stddef.h>

/* After `calls` more that could fail, one does: for lack of memory, or with another error. Negative for never. */
void mock_cuda_fail_after(int calls);

size_t mock_cuda_live_allocations(void);
size_t mock_cuda_pushed_contexts(void); /* On this thread. */

#endif

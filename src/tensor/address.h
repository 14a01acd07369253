/* Addresses of a tensor's values, in host memory or on a device whose memory other libraries can address. */
#ifndef INGOT_TENSOR_ADDRESS_H
#define INGOT_TENSOR_ADDRESS_H

#include <ingot/tensor.h>

/* ingot_tensor_map(), on such a device too. */
ingot_status ingot_tensor_pin(const ingot_tensor *tensor, ingot_tensor **out, bool *copied, ingot_error *err);

/* Where the first value of a pinned tensor is. */
void *ingot_pinned_address(const ingot_tensor *pinned);

#endif

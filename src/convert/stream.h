/* Streaming a plan's tensors into open files. */
#ifndef INGOT_CONVERT_STREAM_H
#define INGOT_CONVERT_STREAM_H

#include "convert/plan.h"

/* `descriptors` has one for each of the output's files, or -1 for a file whose tensors are to be left out. */
ingot_status ingot_stream_tensors(ingot_plan *plan, const int *descriptors, ingot_error *err);

#endif

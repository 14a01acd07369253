/* Types for an ONNX model that keeps its graph, and so must still run. */
#ifndef INGOT_CONVERT_PLAN_GRAPH_H
#define INGOT_CONVERT_PLAN_GRAPH_H

#include "convert/plan/policy.h"

bool ingot_plan_keeps_graph(const ingot_plan *plan);

/* That of `convert`, except that of the tensors that the graph uses, only its weights take --type, which may be I8. */
ingot_type_policy ingot_graph_policy;

/* For such a model: divides each float that the graph uses, and that is to be I8, by a scale for each channel. The
 * scales follow it as a tensor of the same origin. */
ingot_pass ingot_plan_scale_graph_weights;

#endif

/* One request as several: an output for each entry of a list of types, and the projectors that go with them. */
#ifndef INGOT_CONVERT_PLAN_OUTPUTS_H
#define INGOT_CONVERT_PLAN_OUTPUTS_H

#include "base/arena.h"
#include "convert/plan/request.h"

/* Start from zero. */
typedef struct {
    ingot_request *items;
    size_t count, capacity;
    ingot_arena texts; /* Their paths and types. */
} ingot_requests;

/* Each of `out` has one type and its own path. It needs freeing whatever the result. */
ingot_status ingot_requests_for_outputs(const ingot_request *request, ingot_requests *out, ingot_error *err);
void ingot_requests_free(ingot_requests *requests);

#endif

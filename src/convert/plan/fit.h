/* Giving a tensor a type that its rows and its container allow. */
#ifndef INGOT_CONVERT_PLAN_FIT_H
#define INGOT_CONVERT_PLAN_FIT_H

#include "convert/plan/plan.h"

/* Gives it `wanted`, or else the fallback for its width, with a note. With `strict`, a fallback is an error. */
ingot_status ingot_fit_wanted_type(ingot_plan *plan, ingot_output_tensor *tensor, ingot_dtype wanted, bool strict,
                                   ingot_error *err);

/* Keeps its values, in a wider type if the container lacks its own. */
ingot_status ingot_fit_own_type(const ingot_plan *plan, ingot_output_tensor *tensor, ingot_error *err);

#endif

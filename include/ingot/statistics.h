/* Statistics of a tensor's values, of any type. Wide types never pass through F32. */
#ifndef INGOT_STATISTICS_H
#define INGOT_STATISTICS_H

#include <ingot/model.h>
#include <ingot/run.h>

INGOT_BEGIN_DECLS

/* A complex value counts as its magnitude. */
typedef struct ingot_statistics {
    uint64_t count, zeros, nans, infinities;
    /* The rest are of the finite values, and are NaN if there are none. The extremes are exact: I64 or U64 for an
     * integer or boolean tensor, and otherwise F64. */
    ingot_value min, max;
    double mean, rms;
    double std; /* The standard deviation of the population. */
} ingot_statistics;

/* Reads every value of the tensor, and gives their statistics. `options` may be NULL. */
INGOT_API ingot_status ingot_tensor_statistics(const ingot_tensor *tensor, const ingot_run_options *options,
                                               ingot_statistics *out, ingot_error *err);

/* Gives the statistics of each of the model's tensors in `out`, which has room for one for each. A tensor of unknown
 * type gets those of an empty one. `options` may be NULL. */
INGOT_API ingot_status ingot_model_statistics(const ingot_model *model, const ingot_run_options *options,
                                              ingot_statistics *out, ingot_error *err);

INGOT_END_DECLS

#endif

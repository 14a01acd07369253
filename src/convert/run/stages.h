/* Writing in step with a sketch. Each layer is sketched and then written, while its bytes are still at hand. */
#ifndef INGOT_CONVERT_RUN_STAGES_H
#define INGOT_CONVERT_RUN_STAGES_H

#include "convert/plan/estimate.h"
#include "convert/run/write.h"

/* As ingot_write_tensors(), for writes that take their importance from the estimate. */
ingot_status ingot_write_in_stages(const ingot_estimate *estimate, const ingot_write *writes, size_t count,
                                   ingot_meter *meter, ingot_error *err);

#endif

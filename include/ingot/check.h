/* Reading all of a model, to find what is wrong with it.
 *
 * Damage and unknown types are notes of INGOT_NOTE_ERROR, whose messages are whole: they name the file and the tensor.
 * NaN, infinity and what only ggml would refuse are warnings. One INGOT_NOTE_INFO says how much was read.
 *
 * A damaged model is a result, so these calls fail only for bad arguments, lack of memory or cancellation. */
#ifndef INGOT_CHECK_H
#define INGOT_CHECK_H

#include <ingot/model.h>
#include <ingot/report.h>
#include <ingot/run.h>

INGOT_BEGIN_DECLS

/* Reads every value of an open model, and reports what is wrong with it. The caller frees `*out` with
 * ingot_report_free(). `options` may be NULL. */
INGOT_API ingot_status ingot_model_check(const ingot_model *model, const ingot_run_options *options, ingot_report **out,
                                         ingot_error *err);

/* Opens `path` as ingot_model_open() does, and reports on it as ingot_model_check() does. If it does not open, the
 * report has that one error. The caller frees `*out` with ingot_report_free(). `options` may be NULL. */
INGOT_API ingot_status ingot_check(const char *path, const ingot_run_options *options, ingot_report **out,
                                   ingot_error *err);

INGOT_END_DECLS

#endif

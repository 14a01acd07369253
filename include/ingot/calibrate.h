/* An importance matrix with no text: the estimate that `auto_imatrix` uses, as a file that llama.cpp reads too. */
#ifndef INGOT_CALIBRATE_H
#define INGOT_CALIBRATE_H

#include <ingot/convert.h>

INGOT_BEGIN_DECLS

/* The fields are the options of `ingot calibrate`. */
typedef struct ingot_calibrate_options {
    size_t struct_size; /* sizeof(ingot_calibrate_options) */
    bool force;         /* Replace a file that exists. */
    size_t threads;     /* 0 for one per CPU. */
    ingot_progress_fn progress;
    void *progress_context;
} ingot_calibrate_options;

/* Plans an importance matrix for `model`, which is a Hugging Face folder or has llama.cpp's names. The file is GGUF,
 * whatever the extension of `path`. The plan is used and freed as one from ingot_plan_create() is, and the model must
 * outlive it. `options` may be NULL. A model that ingot cannot follow gives INGOT_ERR_UNSUPPORTED. */
INGOT_API ingot_status ingot_plan_create_calibrate(const ingot_model *model, const char *path,
                                                   const ingot_calibrate_options *options, ingot_plan **out,
                                                   ingot_error *err);

INGOT_END_DECLS

#endif

/* How a call that reads many values runs. Its memory does not grow with a tensor's size, and no result depends on the
 * thread count. */
#ifndef INGOT_RUN_H
#define INGOT_RUN_H

#include <ingot/api.h>

INGOT_BEGIN_DECLS

/* Runs on the calling thread, with counts of input bytes. Returning false stops the work with INGOT_ERR_CANCELLED. */
typedef bool (*ingot_progress_fn)(void *context, uint64_t done, uint64_t total);

/* The options of a conversion or an edit have these fields too. */
typedef struct ingot_run_options {
    size_t struct_size; /* sizeof(ingot_run_options) */
    size_t threads;     /* 0 for one per CPU. */
    ingot_progress_fn progress;
    void *progress_context;
} ingot_run_options;

INGOT_END_DECLS

#endif

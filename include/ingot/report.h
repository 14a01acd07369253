/* What the calls that go through a whole model share: how they run, and what they have to say. */
#ifndef INGOT_REPORT_H
#define INGOT_REPORT_H

#include <ingot/convert.h>

INGOT_BEGIN_DECLS

/* Memory does not grow with a tensor's size, and no result depends on the thread count. */
typedef struct ingot_scan_options {
    size_t struct_size; /* sizeof(ingot_scan_options) */
    size_t threads;     /* 0 for one per CPU. */
    ingot_progress_fn progress;
    void *progress_context;
} ingot_scan_options;

typedef struct ingot_report ingot_report;

INGOT_API const ingot_notes *ingot_report_notes(const ingot_report *report); /* They belong to the report. */
INGOT_API void ingot_report_free(ingot_report *report);                      /* Takes NULL. */

INGOT_END_DECLS

#endif

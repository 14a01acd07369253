/* Making reports. */
#ifndef INGOT_CONVERT_TOOLS_REPORT_H
#define INGOT_CONVERT_TOOLS_REPORT_H

#include <ingot/report.h>

#include "base/notes.h"

/* Ends a call that has come to `status`. If all is well the notes become `*out`, unless `out` is NULL. They are left
 * empty whatever the result. */
ingot_status ingot_report_finish(ingot_notes *notes, ingot_status status, ingot_report **out, ingot_error *err);

#endif

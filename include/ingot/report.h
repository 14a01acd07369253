/* What a check or an edit has to say. */
#ifndef INGOT_REPORT_H
#define INGOT_REPORT_H

#include <ingot/notes.h>

INGOT_BEGIN_DECLS

typedef struct ingot_report ingot_report;

/* All that the report has to say. The list lasts as long as the report. */
INGOT_API const ingot_notes *ingot_report_notes(const ingot_report *report);

/* Frees a report and its notes. Takes NULL. */
INGOT_API void ingot_report_free(ingot_report *report);

INGOT_END_DECLS

#endif

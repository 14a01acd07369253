#include "convert/tools/report.h"

#include <stdlib.h>

struct ingot_report {
    ingot_notes notes;
};

static ingot_status take_notes(ingot_notes *notes, ingot_report **out, ingot_error *err) {
    INGOT_TRY(ingot_notes_check(notes, err));
    *out = malloc(sizeof **out);
    if (!*out) return ingot_fail_memory(err);
    (*out)->notes = *notes;
    *notes = (ingot_notes){0};
    return INGOT_OK;
}

ingot_status ingot_report_finish(ingot_notes *notes, ingot_status status, ingot_report **out, ingot_error *err) {
    if (status == INGOT_OK && out) status = take_notes(notes, out, err);
    ingot_notes_free(notes);
    return status;
}

const ingot_notes *ingot_report_notes(const ingot_report *report) { return report ? &report->notes : NULL; }

void ingot_report_free(ingot_report *report) {
    if (report) ingot_notes_free(&report->notes);
    free(report);
}

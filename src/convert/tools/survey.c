/* The statistics of a tensor, or of every tensor of a model. */
#include <stdlib.h>

#include "convert/run/scan.h"
#include "tensor/statistics.h"

typedef struct {
    const ingot_entry *entries;
    ingot_tally *tallies;
} survey;

static ingot_scan_item item(const void *context, size_t index) {
    return (ingot_scan_item){&((const survey *)context)->entries[index], NULL};
}

static ingot_status visit(const ingot_scan_panels *panels, void *result, ingot_error *err) {
    return ingot_tally_panel(result, panels->a, panels->count, err);
}

static void merge(void *context, size_t index, const void *result) {
    ingot_tally_merge(&((survey *)context)->tallies[index], result);
}

static ingot_status survey_entries(const ingot_entry *entries, size_t count, const ingot_run_options *options,
                                   ingot_statistics *out, ingot_error *err) {
    survey s = {entries, calloc(count + 1, sizeof *s.tallies)};
    if (!s.tallies) return ingot_fail_memory(err);
    const ingot_scan scan = {&s, count, item, visit, sizeof(ingot_tally), merge, NULL};
    const ingot_status status = ingot_scan_run(&scan, options, err);
    for (size_t i = 0; status == INGOT_OK && i < count; i++)
        out[i] = ingot_tally_result(&s.tallies[i], entries[i].info.dtype);
    free(s.tallies);
    return status;
}

ingot_status ingot_tensor_statistics(const ingot_tensor *tensor, const ingot_run_options *options,
                                     ingot_statistics *out, ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    const ingot_entry entry = {.info.dtype = ingot_tensor_dtype(tensor), .tensor = (ingot_tensor *)tensor};
    return survey_entries(&entry, 1, options, out, err);
}

ingot_status ingot_model_statistics(const ingot_model *model, const ingot_run_options *options, ingot_statistics *out,
                                    ingot_error *err) {
    INGOT_REQUIRE(model && (out || model->count == 0), err);
    return survey_entries(model->entries, model->count, options, out, err);
}

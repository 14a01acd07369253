/* The statistics of a tensor, or of every tensor of a model. */
#include "convert/tools/survey.h"

#include <stdlib.h>

static ingot_status tally_panel(void *tally, const ingot_delivery *panel, ingot_error *err) {
    (void)tally;
    return ingot_tally_panel(panel->result, panel->values[0], panel->count, err);
}

static ingot_status count_non_finite(void *tally, const ingot_delivery *panel, ingot_error *err) {
    (void)tally;
    return ingot_tally_non_finite(panel->result, panel->values[0], panel->count, err);
}

static void merge(void *tally, const void *result) { ingot_tally_merge(tally, result); }

static const ingot_consumer_kind tallying = {tally_panel, merge, sizeof(ingot_tally)};
const ingot_consumer_kind ingot_counting_non_finite = {count_non_finite, merge, sizeof(ingot_tally)};

static ingot_status survey_entries(const ingot_entry *entries, size_t count, const ingot_run_options *options,
                                   ingot_statistics *out, ingot_error *err) {
    ingot_tally *tallies = calloc(count + 1, sizeof *tallies);
    if (!tallies) return ingot_fail_memory(err);
    ingot_driver driver = {0};
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < count; i++) {
        if (entries[i].info.unknown_type) continue;
        status = ingot_driver_add_entries(&driver, &entries[i], NULL, (ingot_consumer){&tallying, &tallies[i]}, err);
    }
    status = ingot_driver_finish(&driver, status, options, err);
    for (size_t i = 0; status == INGOT_OK && i < count; i++)
        out[i] = ingot_tally_result(&tallies[i], entries[i].info.dtype);
    free(tallies);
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

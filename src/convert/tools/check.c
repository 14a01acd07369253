/* Checking a model. Opening it has checked the headers, so what is left is to read the values. */
#include <ingot/check.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "convert/tools/loadable.h"
#include "convert/tools/report.h"
#include "convert/tools/survey.h"
#include "format/container.h"

typedef struct {
    const ingot_model *model;
    ingot_tally *tallies;
    ingot_model **checksummed; /* For each input, what its container has to be read besides the tensors. */
    size_t checksummed_count, checksummed_capacity;
    ingot_notes notes;
} checker;

static void note_damage(void *context, const ingot_entry *entry, const ingot_error *failure) {
    ingot_notes_add(&((checker *)context)->notes, INGOT_NOTE_ERROR, entry->info.name, "%s", failure->message);
}

static void note_non_finite(checker *c, size_t index) {
    const ingot_entry *entry = &c->model->entries[index];
    const ingot_tally *tally = &c->tallies[index];
    if (tally->nans + tally->infinities == 0) return;
    const uint64_t count = ingot_info_elements(&entry->info);
    if (tally->nans > 0 && tally->infinities > 0) {
        ingot_warn(&c->notes, entry->info.name,
                   "non-finite values: %" PRIu64 " NaN and %" PRIu64 " infinite, of %" PRIu64, tally->nans,
                   tally->infinities, count);
    } else {
        ingot_warn(&c->notes, entry->info.name, "non-finite values: %" PRIu64 " %s, of %" PRIu64,
                   tally->nans + tally->infinities, tally->nans > 0 ? "NaN" : "infinite", count);
    }
}

static ingot_status take_nothing(void *state, const ingot_delivery *panel, ingot_error *err) {
    (void)state, (void)panel, (void)err;
    return INGOT_OK;
}

static ingot_status add_checksummed(checker *c, const ingot_input *input, ingot_driver *driver, ingot_error *err) {
    static const ingot_consumer_kind only_reading = {.take = take_nothing};
    ingot_model **all = ingot_grow(c->checksummed, &c->checksummed_capacity, c->checksummed_count + 1, sizeof *all);
    if (!all) return ingot_fail_memory(err);
    c->checksummed = all;
    INGOT_TRY(ingot_model_create(&all[c->checksummed_count], err));
    ingot_model *parts = all[c->checksummed_count++];
    ingot_error failure;
    if (ingot_in_file(input->path, c->model->container->list_checksummed(input, parts, &failure), &failure) != INGOT_OK)
        ingot_notes_add(&c->notes, INGOT_NOTE_ERROR, NULL, "%s", failure.message);
    for (size_t i = 0; i < parts->count; i++)
        INGOT_TRY(
            ingot_driver_add_entries(driver, &parts->entries[i], NULL, (ingot_consumer){&only_reading, NULL}, err));
    return INGOT_OK;
}

static ingot_status check_tensors(checker *c, const ingot_run_options *options, ingot_error *err) {
    const ingot_model *model = c->model;
    size_t known = 0;
    uint64_t bytes = 0;
    ingot_driver driver = {.note_failure = note_damage, .context = c};
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < model->count; i++) {
        ingot_error unknown;
        if (ingot_entry_check_known(&model->entries[i], &unknown) != INGOT_OK) {
            note_damage(c, &model->entries[i], &unknown);
            continue;
        }
        known++;
        bytes += model->entries[i].info.bytes;
        const ingot_consumer counter = {&ingot_counting_non_finite, &c->tallies[i]};
        status = ingot_driver_add_entries(&driver, &model->entries[i], NULL, counter, err);
    }
    const bool has_checksums = model->container && model->container->list_checksummed;
    for (const ingot_input *input = model->inputs; has_checksums && status == INGOT_OK && input; input = input->next)
        status = add_checksummed(c, input, &driver, err);
    INGOT_TRY(ingot_driver_finish(&driver, status, options, err));
    ingot_notes_add_all(&c->notes, &model->notes);
    ingot_notes_add_all(&c->notes, &model->objections);
    INGOT_TRY(ingot_check_loadable(model, &c->notes, err));
    for (size_t i = 0; i < model->count; i++) note_non_finite(c, i);
    ingot_inform(&c->notes, NULL, "checked %zu tensor%s, %" PRIu64 " bytes", known, known == 1 ? "" : "s", bytes);
    return INGOT_OK;
}

ingot_status ingot_model_check(const ingot_model *model, const ingot_run_options *options, ingot_report **out,
                               ingot_error *err) {
    INGOT_REQUIRE(model && out, err);
    *out = NULL;
    checker c = {.model = model, .tallies = calloc(model->count + 1, sizeof *c.tallies)};
    const ingot_status status = c.tallies ? check_tensors(&c, options, err) : ingot_fail_memory(err);
    free(c.tallies);
    for (size_t i = 0; i < c.checksummed_count; i++) ingot_model_close(c.checksummed[i]);
    free(c.checksummed);
    return ingot_report_finish(&c.notes, status, out, err);
}

/* With no model to ask, the tensor is the one that ingot_in_tensor() put in the message, unless it was shortened. */
static void note_refusal(ingot_notes *notes, const char *message) {
    static const char opening[] = ": tensor '";
    const char *start = strstr(message, opening), *end = start ? strstr(start += strlen(opening), "': ") : NULL;
    char *tensor = end ? ingot_copy_text(start, (size_t)(end - start)) : NULL;
    ingot_notes_add(notes, INGOT_NOTE_ERROR, tensor && !strstr(tensor, "...") ? tensor : NULL, "%s", message);
    free(tensor);
}

ingot_status ingot_check(const char *path, const ingot_run_options *options, ingot_report **out, ingot_error *err) {
    INGOT_REQUIRE(path && out, err);
    *out = NULL;
    ingot_model *model;
    ingot_error refusal;
    ingot_status status = ingot_model_open(path, NULL, &model, &refusal);
    if (status == INGOT_ERR_NO_MEMORY) return ingot_in_file(path, ingot_fail_memory(err), err);
    if (status == INGOT_ERR_CANCELLED) return ingot_fail(err, status, "%s", refusal.message);
    if (status != INGOT_OK) {
        ingot_notes notes = {0};
        note_refusal(&notes, refusal.message);
        return ingot_report_finish(&notes, INGOT_OK, out, err);
    }
    status = ingot_model_check(model, options, out, err);
    ingot_model_close(model);
    return status;
}

/* ingot calibrate --text */
#include <inttypes.h>
#include <string.h>

#include "calibration_file.h"
#include "probe.h"

/* With fewer, error feedback gains much less. */
enum { ENOUGH_TOKENS = 4096 };
enum { MOST_RANK = 4096 }; /* That a reader takes. */

typedef struct {
    job job;
    const cli_calibration *request;
    text text;
    model_file file;
    runner runner;
    gatherer gatherer;
    ingot_model *calibration;
    uint64_t bytes;
} calibrating;

/* Without `writes` it only checks, so that a file in the way is found before the work. */
static ingot_status save(calibrating *c, bool writes) {
    const char *path = c->request->output;
    const ingot_convert_options options = {sizeof options, .names = INGOT_NAMES_KEEP, .force = c->request->force,
                                           .threads = 1};
    ingot_plan *plan;
    TRY(ingot_plan_create(c->calibration, path, &options, &plan, &c->job.error));
    ingot_plan_file(plan, 0, &c->bytes);
    const ingot_status status =
        strcmp(ingot_plan_format(plan), "gguf") != 0
            ? job_fail(&c->job, INGOT_ERR_INVALID_ARGUMENT, "%s: a calibration is a GGUF file; end its name in .gguf",
                       path)
            : (writes ? ingot_plan_run(plan, &c->job.error) : ingot_plan_dry_run(plan, &c->job.error));
    ingot_plan_free(plan);
    return status;
}

static void warn_of_idle_experts(calibrating *c) {
    const gatherer *g = &c->gatherer;
    const weight *first = NULL;
    size_t in_first = 0, weights = 0;
    for (const weight *w = g->weights; w != g->weights + g->count; w++) {
        size_t idle = 0;
        for (size_t i = 0; w->owner && i < w->matrices; i++) idle += w->owner->statistics[i].count == 0;
        if (idle == 0 || weights++ > 0) continue;
        first = w;
        in_first = idle;
    }
    if (!first) return;
    job_warn(
        &c->job,
        "tensor '%s': %zu of its %zu experts saw no text, and will be rounded with no calibration; give more text, "
        "of more kinds (%zu tensors are like this)",
        first->info->name, in_first, first->matrices, weights);
}

static ingot_status calibrate(calibrating *c) {
    const cli_calibration *request = c->request;
    job *j = &c->job;
    TRY(job_protect(j, j->options->text, request->output));
    TRY(job_protect(j, request->model, request->output));
    TRY(ingot_model_create(&c->calibration, &j->error));
    TRY(save(c, false));
    TRY(text_read(j, &c->text));
    TRY(model_file_open(j, request->model, &c->file));
    TRY(model_file_protect(j, &c->file, request->output));
    job_expect(j, 0);
    TRY(runner_load(j, &c->file, request->probes, &c->runner));
    TRY(text_cut(&c->text, &c->runner, true));
    TRY(gatherer_start(&c->runner, &c->text, smaller(request->rank, MOST_RANK), request->memory, &c->gatherer));
    const size_t tokens = c->text.chunks * c->text.chunk_length;
    if (tokens < ENOUGH_TOKENS)
        job_warn(j, "too little text: %zu tokens, where at least %d give a good calibration", tokens, ENOUGH_TOKENS);

    job_expect(j, tokens + (request->probes ? probe_tokens(&c->gatherer, &c->runner, &c->text) : 0));
    TRY(gatherer_run(&c->gatherer, &c->runner, &c->text));
    warn_of_idle_experts(c);
    if (request->probes) TRY(probe_weights(&c->gatherer, &c->runner, &c->text));
    TRY(calibration_fill(&c->gatherer, &c->text, c->calibration));
    return job_goes_on(j) ? save(c, true) : job_fail(j, INGOT_ERR_CANCELLED, "interrupted");
}

static void print_summary(const calibrating *c) {
    size_t gathered = 0, probed = 0;
    for (size_t i = 0; i < c->gatherer.count; i++) {
        gathered += c->gatherer.weights[i].owner != NULL;
        probed += c->gatherer.weights[i].is_probed;
    }
    printf("The inputs of %zu weights over %zu tokens, and the sensitivities of %zu\nWrote ", gathered,
           c->text.chunks * c->text.chunk_length, probed);
    cli_print_string(stdout, c->request->output);
    printf(": %s (%" PRIu64 " bytes)\n", cli_bytes_text(c->bytes).text, c->bytes);
}

int cli_calibrate_on_text(const cli_arguments *arguments, const cli_calibration *request) {
    (void)arguments;
    calibrating c = {.job.options = &request->running, .request = request};
    cli_progress_start(&c.job.progress);
    const ingot_status status = calibrate(&c);
    cli_progress_finish_writing(&c.job.progress);
    if (status == INGOT_OK) print_summary(&c);
    ingot_model_close(c.calibration);
    runner_close(&c.runner);
    gatherer_free(&c.gatherer);
    model_file_close(&c.file);
    text_free(&c.text);
    return status == INGOT_OK ? EXIT_OK : job_give_up(&c.job);
}

/* ingot evaluate. One model is in memory at a time, and the base's predictions wait in a temporary file. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "results.h"
#include "text.h"

/* With fewer, the tail is made of a handful of tokens. */
enum { ENOUGH_SCORED = 1000 };

typedef struct {
    job job;
    text text;
    model_file *files;
    results results;
    FILE *kept;
    logit_gap *prediction;
    comparison *found; /* For each scored token. */
} evaluating;

static ingot_status check_vocabulary(job *j, const model_file *base, const model_file *other) {
    static const char key[] = "tokenizer.ggml.tokens";
    ingot_value ours = {INGOT_VALUE_ARRAY}, theirs = ours, a, b;
    ingot_metadata_get_array(ingot_model_metadata(base->gguf), key, INGOT_VALUE_STRING, &ours, NULL);
    ingot_metadata_get_array(ingot_model_metadata(other->gguf), key, INGOT_VALUE_STRING, &theirs, NULL);
    if (theirs.as.array.count == 0)
        return job_fail(j, INGOT_ERR_UNSUPPORTED, "%s: it has no vocabulary, so it is no model that can be run",
                        other->name);
    if (ours.as.array.count != theirs.as.array.count) {
        return job_fail(j, INGOT_ERR_SHAPE_MISMATCH,
                        "%s: its vocabulary has %" PRIu64 " tokens and that of %s has %" PRIu64
                        ", so they cannot be compared",
                        other->name, theirs.as.array.count, base->name, ours.as.array.count);
    }
    for (size_t i = 0; ingot_value_next(&ours, &a) && ingot_value_next(&theirs, &b); i++) {
        if (a.as.string.length == b.as.string.length &&
            memcmp(a.as.string.data, b.as.string.data, a.as.string.length) == 0)
            continue;
        return job_fail(j, INGOT_ERR_SHAPE_MISMATCH,
                        "%s: its vocabulary differs from that of %s at token %zu, so they cannot be compared",
                        other->name, base->name, i);
    }
    return INGOT_OK;
}

static result describe(const model_file *file) {
    double bytes = 0, values = 0;
    const ingot_tensor_info *info;
    for (size_t i = 0; (info = ingot_model_tensor_info(file->gguf, i)); i++) {
        double count = 1;
        for (size_t k = 0; k < info->rank; k++) count *= (double)info->shape[k];
        values += count;
        bytes += (double)info->bytes;
    }
    return (result){file->name, file->bytes, 8 * bytes / values};
}

/* Files of one name in different folders are told apart by their paths. */
static void name_apart(evaluating *e) {
    for (size_t i = 0; i < e->results.count; i++) {
        for (size_t k = 0; k < e->results.count; k++) {
            const model_file *file = &e->files[i];
            if (k != i && strcmp(file->name, e->files[k].name) == 0) e->results.models[i].name = file->shown;
        }
    }
}

static ingot_status fail_to_keep(evaluating *e) {
    return job_fail_file(&e->job, job_temporary_path(".logits").text,
                         "; set TMPDIR to a folder with room, or give --chunks");
}

/* As in llama-perplexity, a chunk's first half is only context, and its last token has none to predict. */
static size_t first_scored(const text *t) { return t->chunk_length / 2; }

static ingot_status prepare(evaluating *e, const runner *base) {
    text *t = &e->text;
    TRY(text_cut(t, base, false));
    e->results.text = t->name;
    e->results.chunks = t->chunks;
    e->results.chunk_length = t->chunk_length;
    e->results.scored = t->chunks * (t->chunk_length - 1 - first_scored(t));
    if (e->results.scored < ENOUGH_SCORED)
        job_warn(&e->job, "too little text for sure figures: only %zu tokens are scored", e->results.scored);
    e->prediction = cli_allocate(base->vocabulary, sizeof *e->prediction);
    e->found = cli_allocate(e->results.scored, sizeof *e->found);
    job_expect(&e->job, e->results.count * t->chunks * t->chunk_length);
    const job_path path = job_temporary_path(".logits");
    e->kept = fopen(path.text, "w+bx");
    return e->kept && remove(path.text) == 0 ? INGOT_OK : fail_to_keep(e);
}

static ingot_status score(evaluating *e, runner *r, bool is_base) {
    const text *t = &e->text;
    const size_t bytes = r->vocabulary * sizeof *e->prediction;
    if (fseek(e->kept, 0, SEEK_SET) != 0) return fail_to_keep(e);
    comparison *found = e->found;
    for (size_t chunk = 0; chunk < t->chunks; chunk++) {
        const llama_token *tokens = text_chunk(t, chunk);
        TRY(runner_run(r, tokens, t->chunk_length, first_scored(t)));
        for (size_t position = first_scored(t); position + 1 < t->chunk_length; position++) {
            if (is_base) TRY(prediction_keep(r, position, e->prediction));
            if ((is_base ? fwrite(e->prediction, bytes, 1, e->kept) : fread(e->prediction, bytes, 1, e->kept)) != 1)
                return fail_to_keep(e);
            TRY(prediction_compare(r, position, e->prediction, tokens[position + 1], found++));
        }
    }
    return INGOT_OK;
}

static ingot_status measure(evaluating *e, size_t index) {
    runner r;
    ingot_status status = runner_load(&e->job, &e->files[index], false, &r);
    if (status == INGOT_OK && index == 0) status = prepare(e, &r);
    if (status == INGOT_OK) status = runner_start(&r, e->text.chunk_length, NULL, NULL);
    if (status == INGOT_OK) status = score(e, &r, index == 0);
    if (status == INGOT_OK) result_summarize(&e->results.models[index], e->found, e->results.scored);
    runner_close(&r);
    return status;
}

/* A shell's pattern lists every shard of a set, in order, and the first stands for them all. */
static ingot_status add_model(evaluating *e, const char *path, const char *page) {
    model_file *file = &e->files[e->results.count];
    TRY(model_file_open(&e->job, path, file));
    if (page) TRY(model_file_protect(&e->job, file, page));
    if (file > e->files && model_file_shares_set(file - 1, file)) {
        model_file_close(file);
        *file = (model_file){0};
        return INGOT_OK;
    }
    TRY(check_vocabulary(&e->job, e->files, file));
    e->results.models[e->results.count++] = describe(file);
    return INGOT_OK;
}

static ingot_status evaluate(evaluating *e, const char *const *paths, size_t count, const char *page) {
    job *j = &e->job;
    if (page) TRY(job_protect(j, j->options->text, page));
    TRY(text_read(j, &e->text));
    for (size_t i = 0; i < count; i++) TRY(add_model(e, paths[i], page));
    name_apart(e);
    job_expect(j, 0);
    for (size_t i = 0; i < e->results.count; i++) TRY(measure(e, i));
    return INGOT_OK;
}

int cli_evaluate(const cli_arguments *arguments, const cli_evaluation *request) {
    const size_t count = arguments->operand_count;
    evaluating e = {.job.options = &request->running,
                    .files = cli_allocate(count, sizeof *e.files),
                    .results = {.models = cli_allocate(count, sizeof(result))}};
    cli_progress_start(&e.job.progress);
    ingot_status status = evaluate(&e, arguments->operands, count, request->html);
    cli_progress_finish(&e.job.progress);
    if (status == INGOT_OK) {
        /* First, so that a page that cannot be written does not cost the figures. */
        (request->json       ? results_print_json
         : request->markdown ? results_print_markdown
                             : results_print_table)(&e.results);
        if (job_reports_to_python()) results_print_markdown(&e.results);
        if (request->html) status = results_write_page(&e.job, &e.results, request->html);
    }
    if (e.kept) fclose(e.kept);
    for (size_t i = 0; i < count; i++) model_file_close(&e.files[i]);
    text_free(&e.text);
    free(e.files);
    free(e.results.models);
    free(e.prediction);
    free(e.found);
    return status == INGOT_OK ? EXIT_OK : job_give_up(&e.job);
}

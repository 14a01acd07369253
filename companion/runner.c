#include "runner.h"

#include <string.h>

enum { MOST_TOKENS_AT_ONCE = 512 };

/* llama.cpp gives the cause of a failure only in its log, and first. */
static char first_complaint[INGOT_ERROR_MESSAGE_SIZE / 2];

static void keep_complaint(enum ggml_log_level level, const char *text, void *context) {
    (void)context;
    if (level == GGML_LOG_LEVEL_ERROR && !*first_complaint)
        snprintf(first_complaint, sizeof first_complaint, "%.*s", (int)strcspn(text, "\n"), text);
}

static ingot_status refusal(const runner *r, const char *action) {
    if (!job_goes_on(r->job)) return job_fail(r->job, INGOT_ERR_CANCELLED, "interrupted");
    return job_fail(r->job, INGOT_ERR_UNSUPPORTED, "%s: llama.cpp cannot %s it: %s", r->file->name, action,
                    *first_complaint ? first_complaint : "it gives no reason");
}

static bool keeps_loading(float fraction, void *j) {
    (void)fraction;
    return job_goes_on(j);
}

static bool is_interrupted(void *j) { return !job_goes_on(j); }

static void start_llama_cpp(void) {
    llama_log_set(keep_complaint, NULL);
    /* Some builds keep each backend in a library of its own. Left to itself, ggml looks in the current folder. */
    if (ggml_backend_dev_count() == 0) ggml_backend_load_all_from_path(LLAMA_LIBRARY_FOLDER "/../bin");
    if (ggml_backend_dev_count() == 0) ggml_backend_load_all_from_path(LLAMA_LIBRARY_FOLDER);
    llama_backend_init();
    *first_complaint = '\0';
}

ingot_status runner_load(job *j, const model_file *file, bool is_writable, runner *out) {
    *out = (runner){j, file};
    start_llama_cpp();
    struct llama_model_params params = llama_model_default_params();
    params.progress_callback = keeps_loading;
    params.progress_callback_user_data = j;
    if (j->options->gpu_layers >= 0) params.n_gpu_layers = j->options->gpu_layers;
    if (is_writable) {
        params.use_extra_bufts = false; /* They hold weights in another layout. */
#ifdef LLAMA_HAS_LOAD_MODE
        params.load_mode = LLAMA_LOAD_MODE_NONE;
#else
        params.use_mmap = false;
#endif
    }
    out->model = file->converted ? llama_model_load_from_file_ptr(file->converted, params)
                                 : llama_model_load_from_file(file->path, params);
    if (!out->model) return refusal(out, "load");
    const struct llama_vocab *vocabulary = llama_model_get_vocab(out->model);
    out->vocabulary = (size_t)llama_vocab_n_tokens(vocabulary);
    if (llama_vocab_type(vocabulary) != LLAMA_VOCAB_TYPE_NONE) return INGOT_OK;
    return job_fail(j, INGOT_ERR_UNSUPPORTED, "%s: it has no tokenizer, so it cannot read a text", file->name);
}

ingot_status runner_start(runner *r, size_t length, ggml_backend_sched_eval_callback watch, void *watcher) {
    const size_t trained = (size_t)llama_model_n_ctx_train(r->model);
    if (length > trained) {
        return job_fail(r->job, INGOT_ERR_UNSUPPORTED, "%s: it takes at most %zu tokens at once; give --context %zu",
                        r->file->name, trained, trained);
    }
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = (uint32_t)length;
    params.n_ubatch = (uint32_t)smaller(length, MOST_TOKENS_AT_ONCE);
    params.n_threads = params.n_threads_batch = job_threads(r->job);
    params.cb_eval = watch;
    params.cb_eval_user_data = watcher;
    params.abort_callback = is_interrupted;
    params.abort_callback_data = r->job;
    r->context = llama_init_from_model(r->model, params);
    if (!r->context) return refusal(r, "run");
    r->batch = llama_batch_init((int32_t)length, 0, 1);
    if (llama_get_memory(r->context) && !llama_model_has_encoder(r->model)) return INGOT_OK;
    return job_fail(r->job, INGOT_ERR_UNSUPPORTED, "%s: only a model that continues a text can be run, not an encoder",
                    r->file->name);
}

ingot_status runner_run(runner *r, const llama_token *tokens, size_t count, size_t first_scored) {
    const struct llama_vocab *vocabulary = llama_model_get_vocab(r->model);
    r->batch.n_tokens = (int32_t)count;
    for (size_t i = 0; i < count; i++) {
        r->batch.token[i] = i == 0 && llama_vocab_get_add_bos(vocabulary) ? llama_vocab_bos(vocabulary) : tokens[i];
        r->batch.pos[i] = (llama_pos)i;
        r->batch.n_seq_id[i] = 1;
        r->batch.seq_id[i][0] = 0;
        r->batch.logits[i] = (int8_t)(i >= first_scored);
    }
    llama_memory_clear(llama_get_memory(r->context), true);
    if (llama_decode(r->context, r->batch) != 0 || !runner_logits(r, count - 1)) return refusal(r, "run");
    r->job->done += count;
    return job_goes_on(r->job) ? INGOT_OK : refusal(r, "run");
}

const float *runner_logits(const runner *r, size_t position) {
    return llama_get_logits_ith(r->context, (int32_t)position);
}

void runner_close(runner *r) {
    llama_batch_free(r->batch);
    llama_free(r->context);
    llama_model_free(r->model);
}

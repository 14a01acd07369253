#include "text.h"

#include <stdlib.h>
#include <string.h>

#include <ingot/hub.h>

enum { MOST_MIB = 64, USUAL_CHUNK = 512 };

/* Drops a byte order mark, and the CR of each CRLF. */
static void clean(text *t) {
    size_t kept = 0;
    for (size_t at = strncmp(t->bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; at < t->size; at++) {
        if (t->bytes[at] != '\r' || t->bytes[at + 1] != '\n') t->bytes[kept++] = t->bytes[at];
    }
    t->size = kept;
}

ingot_status text_read(job *j, text *out) {
    const char *path = j->options->text;
    const size_t most = (size_t)MOST_MIB << 20;
    out->name = job_short_name(path);
    if (ingot_is_address(path))
        return job_fail(j, INGOT_ERR_UNSUPPORTED, "%s: --text takes a local file; download it first", out->name);
    FILE *file = fopen(path, "rb");
    if (!file) return job_fail_file(j, path, "");
    out->bytes = cli_allocate(most + 2, 1); /* Pages that are not read into take no memory. */
    out->size = fread(out->bytes, 1, most + 1, file);
    const ingot_status status = ferror(file) ? job_fail_file(j, path, "") : INGOT_OK;
    fclose(file);
    TRY(status);
    if (out->size > most)
        return job_fail(j, INGOT_ERR_LIMIT_EXCEEDED, "%s: a text may have at most %d MiB; use a part", path, MOST_MIB);
    if (!cli_is_text(out->bytes, out->size)) return job_fail(j, INGOT_ERR_BAD_FILE, "%s: it is not UTF-8 text", path);
    clean(out);
    return INGOT_OK;
}

static size_t tokenize(text *t, const runner *r) {
    /* It refuses too little room by giving the count, negated. */
    for (int32_t room = (int32_t)t->size + 1;;) {
        t->tokens = cli_allocate((size_t)room, sizeof *t->tokens);
        const int32_t count = llama_tokenize(llama_model_get_vocab(r->model), t->bytes, (int32_t)t->size, t->tokens,
                                             room, true, r->job->options->parses_special);
        if (count >= 0) return (size_t)count;
        free(t->tokens);
        room = -count;
    }
}

ingot_status text_cut(text *t, const runner *r, bool may_be_short) {
    const cli_text_options *options = r->job->options;
    const size_t count = tokenize(t, r), trained = (size_t)llama_model_n_ctx_train(r->model);
    const size_t usual = options->context ? options->context : smaller(USUAL_CHUNK, trained);
    const size_t least = may_be_short || usual < CLI_LEAST_CONTEXT ? CLI_LEAST_CONTEXT : usual;
    if (count < least) {
        return job_fail(r->job, INGOT_ERR_BAD_FILE,
                        "%s: too little text: it has %zu tokens, and at least %zu are needed%s", options->text, count,
                        least, count >= CLI_LEAST_CONTEXT ? ", or a smaller --context" : "");
    }
    t->chunk_length = usual < least ? least : smaller(usual, count);
    t->chunks = smaller(count / t->chunk_length, options->chunks ? options->chunks : SIZE_MAX);
    return INGOT_OK;
}

void text_free(text *t) {
    free(t->name);
    free(t->bytes);
    free(t->tokens);
}

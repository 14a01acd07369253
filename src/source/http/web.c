/* Files on any web server, as a source. It lists no folders, so each name is asked for, once. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "source/http/remote_buffer.h"
#include "source/http/url.h"
#include "source/protocol.h"

typedef struct answer {
    struct answer *next;
    char *path;
    ingot_buffer *bytes; /* NULL if asking failed. */
    bool is_absent;
    ingot_error failure;
} answer;

typedef struct {
    ingot_client *client;
    char *url;   /* As it was given. Its password and its query, such as a signature, go with each request. */
    char *entry; /* Its path in the source, which has neither. */
    _Atomic(answer *) answers;
} web;

static ingot_status url_of(const web *w, const char *path, char **out, ingot_error *err) {
    const size_t origin = ingot_url_origin_length(w->url), query = strcspn(w->url, "?#");
    ingot_bytes url = {0};
    ingot_bytes_append(&url, w->url, origin);
    ingot_url_encode(&url, path + ingot_url_origin_length(w->entry), "/%!$&'()*+,;=:@");
    ingot_bytes_append(&url, w->url + query, strcspn(w->url + query, "#"));
    return ingot_bytes_take_text(&url, out, err);
}

static ingot_status ask_server(const web *w, const char *path, ingot_buffer **out, ingot_error *err) {
    if (!ingot_is_url(path) || !ingot_url_same_origin(path, w->entry)) return ingot_fail_os(err, ENOENT, "cannot open");
    ingot_remote_file file = {.client = ingot_client_retain(w->client)};
    ingot_status status = url_of(w, path, &file.url, err);
    if (status == INGOT_OK) status = ingot_remote_measure(&file, err);
    if (status == INGOT_OK) return ingot_remote_buffer_new(&file, out, err);
    ingot_remote_file_clear(&file);
    return status;
}

/* NULL if memory runs out. */
static const answer *answer_for(web *w, const char *path) {
    for (const answer *known = atomic_load(&w->answers); known; known = known->next) {
        if (known->failure.status != INGOT_ERR_CANCELLED && strcmp(known->path, path) == 0) return known;
    }
    answer *a = calloc(1, sizeof *a);
    if (!a || !(a->path = strdup(path))) {
        free(a);
        return NULL;
    }
    const ingot_status status = ask_server(w, path, &a->bytes, &a->failure);
    /* A store that hides its listing denies access to what it does not have. */
    a->is_absent = status == INGOT_ERR_NOT_FOUND || (a->failure.os_error == EACCES && strcmp(path, w->entry) != 0);
    a->next = atomic_load(&w->answers);
    while (!atomic_compare_exchange_weak(&w->answers, &a->next, a)) continue;
    return a;
}

static ingot_source_kind find(void *context, const char *path) {
    web *w = context;
    const bool holds_entry = ingot_starts_with(w->entry, path) && w->entry[strlen(path)] == '/';
    if (holds_entry || ingot_ends_with(path, "/")) return INGOT_SOURCE_FOLDER;
    const answer *a = answer_for(w, path);
    return a && a->is_absent ? INGOT_SOURCE_ABSENT : INGOT_SOURCE_FILE;
}

static ingot_status open_file(void *context, const char *path, ingot_buffer **out, ingot_error *err) {
    const answer *a = answer_for(context, path);
    if (!a) return ingot_fail_memory(err);
    if ((*out = ingot_buffer_retain(a->bytes))) return INGOT_OK;
    if (err) *err = a->failure;
    return a->failure.status;
}

static ingot_status list_if_there(web *w, const char *folder, const char *name, ingot_name_list *out,
                                  ingot_error *err) {
    char *path = ingot_path_join(folder, name);
    const answer *a = path ? answer_for(w, path) : NULL;
    free(path);
    if (a && !a->bytes && !a->is_absent) {
        if (err) *err = a->failure;
        return a->failure.status;
    }
    return a && (a->is_absent || ingot_name_list_add(out, name)) ? INGOT_OK : ingot_fail_memory(err);
}

/* Gives those of a model folder's usual files that are there. */
static ingot_status list(void *context, const char *folder, ingot_name_list *out, ingot_error *err) {
    static const char *const usual[] = {"LICENSE",
                                        "README.md",
                                        "adapter_config.json",
                                        "adapter_model.safetensors",
                                        "added_tokens.json",
                                        "chat_template.jinja",
                                        "chat_template.json",
                                        "config.json",
                                        "config_sentence_transformers.json",
                                        "generation_config.json",
                                        "hf_quant_config.json",
                                        "merges.txt",
                                        "model.safetensors",
                                        "model.safetensors.index.json",
                                        "modules.json",
                                        "preprocessor_config.json",
                                        "processor_config.json",
                                        "pytorch_model.bin",
                                        "pytorch_model.bin.index.json",
                                        "quant_config.json",
                                        "quantize_config.json",
                                        "sentence_bert_config.json",
                                        "sentencepiece.bpe.model",
                                        "special_tokens_map.json",
                                        "spiece.model",
                                        "tekken.json",
                                        "tiktoken.model",
                                        "tokenizer.json",
                                        "tokenizer.model",
                                        "tokenizer_config.json",
                                        "vocab.json",
                                        "vocab.txt"};
    for (size_t i = 0; i < INGOT_COUNT_OF(usual); i++) INGOT_TRY(list_if_there(context, folder, usual[i], out, err));
    return INGOT_OK;
}

static ingot_status resolve(void *context, const char *path, char **out, ingot_error *err) {
    (void)context;
    ingot_bytes plain = {0};
    ingot_url_decode(&plain, path, strlen(path) - ingot_ends_with(path, "/"));
    return ingot_bytes_take_text(&plain, out, err);
}

static void release(void *context) {
    web *w = context;
    for (answer *a = w->answers, *next; a; a = next) {
        next = a->next;
        ingot_buffer_release(a->bytes);
        free(a->path);
        free(a);
    }
    ingot_client_release(w->client);
    free(w->url);
    free(w->entry);
    free(w);
}

static const ingot_protocol protocol = {find, open_file, list, resolve, release};

ingot_status ingot_web_source(const char *url, const char *entry, ingot_source **out, ingot_error *err) {
    web *w = malloc(sizeof *w);
    if (!w) return ingot_fail_memory(err);
    *w = (web){.url = strdup(url), .entry = strdup(entry)};
    const ingot_status status =
        w->url && w->entry ? ingot_client_new(NULL, NULL, &w->client, err) : ingot_fail_memory(err);
    if (status == INGOT_OK) return ingot_source_create(&protocol, w, out, err);
    release(w);
    return status;
}

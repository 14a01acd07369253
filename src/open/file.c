#include "open/file.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "format/derived.h"
#include "format/part_name.h"
#include "format/safetensors/safetensors.h"
#include "format/torch/torch.h"
#include "source/load.h"

ingot_status ingot_start_model(const ingot_model *like, ingot_model **out, ingot_error *err) {
    INGOT_TRY(ingot_model_create_from(like->source, out, err));
    (*out)->is_raw = like->is_raw;
    (*out)->npy_dtype = like->npy_dtype;
    return INGOT_OK;
}

ingot_status ingot_folder_of(const ingot_source *source, const char *path, ingot_source **out, ingot_error *err) {
    char *folder = ingot_path_folder(path);
    const ingot_status status = folder ? ingot_source_below(source, folder, out, err) : ingot_fail_memory(err);
    free(folder);
    return status;
}

bool ingot_has_hf_shards(const ingot_container *container) {
    return container == &ingot_safetensors || container == &ingot_torch;
}

/* ---- What a file is */

static bool starts(const uint8_t *head, const char *bytes) { return memcmp(head, bytes, strlen(bytes)) == 0; }

static char first_visible(const uint8_t *head) {
    const char *text = (const char *)head;
    text += ingot_byte_order_mark_length(text, INGOT_HEAD_BYTES);
    return text[strspn(text, " \t\r\n")];
}

static const char *what_else_it_is(const uint8_t *head) {
    enum { PICKLE_PROTOCOL = 0x80, LATEST_PICKLE = 5 };
    static const uint8_t zeros[INGOT_HEAD_BYTES];
    if (head[0] == PICKLE_PROTOCOL && head[1] >= 2 && head[1] <= LATEST_PICKLE) {
        return "unrecognised format: this is a plain Python pickle, not a file that torch.save wrote";
    }
    if (starts(head, "lmgg") || starts(head, "fmgg") || starts(head, "tjgg")) {
        return "unrecognised format: this is an obsolete ggml file from before GGUF; use a GGUF of the model";
    }
    if (memcmp(head, zeros, sizeof zeros) == 0) {
        return "unrecognised format: it starts with only zero bytes, as an unfinished download does; download it again";
    }
    if (starts(head, "\x1F\x8B")) return "unrecognised format: this is gzip data; unpack it first";
    if (first_visible(head) == '<')
        return "this is an HTML page, not a model; check the address and your access, and download it again";
    return first_visible(head) == '{' ? "unrecognised format: this is JSON text, perhaps a server's error message"
                                      : NULL;
}

static ingot_status explain_unknown(const uint8_t *head, size_t length, ingot_error *err) {
    INGOT_TRY(ingot_check_download((const char *)head, length, err));
    const char *known = what_else_it_is(head);
    if (known) return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT, "%s", known);
    char extensions[100];
    ingot_container_list_extensions(extensions, sizeof extensions);
    return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT,
                      "unrecognised format: its content is not that of a PyTorch, %s file", extensions);
}

static ingot_status read_by_content(const ingot_input *input, ingot_model *model, bool *is_json, ingot_error *err) {
    const uint64_t size = ingot_buffer_size(input->bytes), length = ingot_min(size, INGOT_HEAD_BYTES);
    uint8_t head[INGOT_HEAD_BYTES + 1] = {0};
    INGOT_TRY(ingot_buffer_read(input->bytes, 0, head, length, err));
    model->container = size > 0 ? ingot_container_for_content(head, size) : NULL;
    if (model->container) return model->container->read(input, model, err);
    const bool seems_json = first_visible(head) == '{' || (size > 0 && ingot_path_has_extension(input->path, ".json"));
    if (!is_json || !seems_json) return explain_unknown(head, length, err);
    *is_json = true;
    return INGOT_OK;
}

ingot_status ingot_check_whole_name(const char *name, ingot_status status, ingot_error *err) {
#define WEIGHTS "(?i)\\.(gguf|safetensors|bin|pth?|ckpt|onnx|npz)"
    static const struct {
        const char *pattern, *message;
    } signs[] = {{WEIGHTS "([._-](part|split|chunk)[._-]?(\\d+(-?of-?\\d+)?|[a-z]{1,2})|[._-]\\d{2,3}|\\.a?[a-z])$|[._]"
                          "part\\d+of\\d+\\.",
                  "it is one piece of a file that was cut up; join the pieces in order, with cat or copy /b, and open "
                  "the result"},
                 {WEIGHTS ".*\\.(incomplete|crdownload|download|partial|part)$",
                  "it is a download that has not finished; let it finish, or download it again"}};
    for (size_t i = 0; i < INGOT_COUNT_OF(signs); i++) {
        ingot_pattern *pattern;
        bool matches = false;
        INGOT_TRY(ingot_pattern_compile(signs[i].pattern, strlen(signs[i].pattern), &pattern, err));
        const ingot_status matched = ingot_pattern_search(pattern, name, &matches, err);
        ingot_pattern_free(pattern);
        INGOT_TRY(matched);
        if (matches) return ingot_fail(err, status, "%s", signs[i].message);
    }
    return INGOT_OK;
}

ingot_status ingot_open_file(const char *path, ingot_model *model, bool *is_json, ingot_error *err) {
    const ingot_input *input;
    INGOT_TRY(ingot_model_open_input(model, path, &input, err));
    const ingot_status status = read_by_content(input, model, is_json, err);
    if (status == INGOT_ERR_TRUNCATED || status == INGOT_ERR_UNKNOWN_FORMAT || status == INGOT_ERR_BAD_FILE)
        INGOT_TRY(ingot_in_file(path, ingot_check_whole_name(ingot_path_name(path), status, err), err));
    return ingot_in_file(path, status, err);
}

/* ---- Parts */

/* In NAME-10-of-12, nothing shows whether the first part is 1 or 01. */
char *ingot_find_sibling(const ingot_source *source, const char *path, size_t number) {
    char *padded = ingot_part_sibling(path, number, true);
    if (!padded || ingot_part_is_padded(path) || ingot_source_has(source, padded)) return padded;
    free(padded);
    return ingot_part_sibling(path, number, false);
}

static ingot_status fail_missing(const ingot_model *set, const char *path, const char *listed_by, ingot_error *err) {
    const bool is_from_parts = ingot_metadata_get(&set->metadata, INGOT_PLAN_KEY, NULL);
    ingot_error_set(err, INGOT_ERR_NOT_FOUND, "the shard %.500s is missing; %s", path,
                    is_from_parts ? "write that part too, or put it beside the others"
                                  : "a set needs all its shards in one folder");
    if (err) err->os_error = ENOENT;
    return ingot_in_file(listed_by, INGOT_ERR_NOT_FOUND, err);
}

ingot_status ingot_open_part(const ingot_model *set, const char *path, const char *listed_by, ingot_model **out,
                             ingot_error *err) {
    INGOT_TRY(ingot_start_model(set, out, err));
    ingot_model *part = *out;
    part->path = strdup(path);
    ingot_status status = part->path ? ingot_open_file(path, part, NULL, err) : ingot_fail_memory(err);
    if (status == INGOT_ERR_NOT_FOUND) {
        status = fail_missing(set, path, listed_by, err);
    } else if (status == INGOT_OK &&
               !(set->container ? part->container == set->container : ingot_has_hf_shards(part->container))) {
        status = ingot_in_file(path,
                               ingot_fail(err, INGOT_ERR_BAD_FILE, "shard mismatch: it is not a %s file",
                                          set->container ? set->container->name : "safetensors or PyTorch"),
                               err);
    }
    return ingot_model_finish(out, status, err);
}

static bool have_same_plan(const ingot_metadata *a, const ingot_metadata *b) {
    const ingot_metadata_entry *first = ingot_metadata_find(a, INGOT_PLAN_KEY),
                               *second = ingot_metadata_find(b, INGOT_PLAN_KEY);
    return first && second ? ingot_metadata_entries_equal(first, second) : first == second;
}

ingot_status ingot_join_part(ingot_model *set, ingot_model *part, bool is_first, ingot_error *err) {
    if (is_first) {
        set->container = part->container;
        set->metadata = part->metadata;
        part->metadata = (ingot_metadata){0};
    } else if (!have_same_plan(&set->metadata, &part->metadata)) {
        return ingot_in_file(part->path,
                             ingot_fail(err, INGOT_ERR_BAD_FILE,
                                        "shard mismatch: it was made from a different plan than the first part; make "
                                        "every part from the same input and options"),
                             err);
    }
    return ingot_in_file(part->path, ingot_in(NULL, "shard mismatch", ingot_model_absorb(set, part, err), err), err);
}

ingot_status ingot_join_shard(ingot_model *set, ingot_model *shard, bool is_first, ingot_error *err) {
    INGOT_TRY(ingot_join_part(set, shard, is_first, err));
    ingot_value value;
    const char *key;
    for (size_t i = 0; (key = ingot_metadata_at(&shard->metadata, i, &value)); i++) {
        if (!ingot_metadata_get(&set->metadata, key, NULL))
            INGOT_TRY(ingot_metadata_set(&set->metadata, key, &value, err));
    }
    return INGOT_OK;
}

#include "open/file.h"

#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "source/load.h"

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
        return "this is a Python pickle, which is never evaluated because it can run code; use the model's safetensors "
               "files";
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
    return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT, "unrecognised format: its content is not that of a %s file",
                      extensions);
}

static ingot_status read_by_content(const ingot_input *input, ingot_model *model, bool *is_json, ingot_error *err) {
    const uint64_t size = ingot_buffer_size(input->bytes), length = ingot_min(size, INGOT_HEAD_BYTES);
    uint8_t head[INGOT_HEAD_BYTES + 1] = {0};
    INGOT_TRY(ingot_buffer_read(input->bytes, 0, head, length, err));
    model->container = size > 0 ? ingot_container_for_content(head, size) : NULL;
    if (model->container) return model->container->read(input, model, err);
    if (!is_json || first_visible(head) != '{') return explain_unknown(head, length, err);
    *is_json = true;
    return INGOT_OK;
}

ingot_status ingot_open_file(const char *path, ingot_model *model, bool *is_json, ingot_error *err) {
    const ingot_input *input;
    INGOT_TRY(ingot_model_open_input(model, path, &input, err));
    return ingot_in_file(path, read_by_content(input, model, is_json, err), err);
}

ingot_status ingot_open_part(const ingot_source *source, const char *path, const ingot_container *container,
                             const char *listed_by, ingot_model **out, ingot_error *err) {
    INGOT_TRY(ingot_model_create_from(source, out, err));
    (*out)->path = strdup(path);
    ingot_status status = (*out)->path ? ingot_open_file(path, *out, NULL, err) : ingot_fail_memory(err);
    if (status == INGOT_ERR_NOT_FOUND) {
        status = ingot_in_file(listed_by, ingot_fail(err, status, "the shard %.500s is missing; download it too", path),
                               err);
        if (err) err->os_error = ENOENT;
    } else if (status == INGOT_OK && (*out)->container != container) {
        status = ingot_in_file(
            path, ingot_fail(err, INGOT_ERR_BAD_FILE, "shard mismatch: it is not a %s file", container->name), err);
    }
    if (status == INGOT_OK) return INGOT_OK;
    ingot_model_close(*out);
    *out = NULL;
    return status;
}

static bool have_same_plan(const ingot_metadata *a, const ingot_metadata *b) {
    ingot_value plans[2] = {{INGOT_VALUE_STRING, .as.string = {"", 0}}, {INGOT_VALUE_STRING, .as.string = {"", 0}}};
    ingot_metadata_get(a, INGOT_PLAN_KEY, &plans[0]);
    ingot_metadata_get(b, INGOT_PLAN_KEY, &plans[1]);
    return plans[0].type == INGOT_VALUE_STRING && plans[1].type == INGOT_VALUE_STRING &&
           plans[0].as.string.length == plans[1].as.string.length &&
           memcmp(plans[0].as.string.data, plans[1].as.string.data, plans[0].as.string.length) == 0;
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

/* Tensor data in other files. Names are checked as text and joined to the model's path as it was given, and only then
 * are links followed: every file in a Hugging Face cache is a link out of its folder. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/number_text.h"
#include "base/path.h"
#include "format/container.h"
#include "format/onnx/tensor.h"
#include "format/ranges.h"
#include "source/load.h"

typedef struct {
    ingot_onnx_window *window;
    ingot_bytes key, value, location;
    uint64_t offset, length;
    bool has_length;
} reference;

static ingot_status read_count(reference *r, const ingot_onnx_field *pair, uint64_t *out, ingot_error *err) {
    INGOT_TRY(ingot_onnx_text(r->window, pair, ONNX_PAIR_VALUE, &r->value, err));
    const char *text = (const char *)r->value.data;
    if (ingot_parse_u64(text, r->value.size, out) && *out <= INT64_MAX) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE,
                      "bad header: its external %s '%.40s' is not a decimal integer of at most 63 bits",
                      (const char *)r->key.data, text);
}

static ingot_status read_pair(void *context, const ingot_onnx_field *pair, ingot_error *err) {
    reference *r = context;
    if (!ingot_onnx_is(pair, ONNX_TENSOR_EXTERNAL, INGOT_WIRE_BYTES)) return INGOT_OK;
    INGOT_TRY(ingot_onnx_text(r->window, pair, ONNX_PAIR_KEY, &r->key, err));
    const char *key = (const char *)r->key.data;
    if (strcmp(key, "location") == 0) return ingot_onnx_text(r->window, pair, ONNX_PAIR_VALUE, &r->location, err);
    if (strcmp(key, "offset") == 0) return read_count(r, pair, &r->offset, err);
    if (strcmp(key, "length") != 0) return INGOT_OK;
    r->has_length = true;
    return read_count(r, pair, &r->length, err);
}

/* Data files have no header to go wrong, so a pointer or an error page could otherwise pass for weights. */
static ingot_status check_download(const ingot_input *input, ingot_error *err) {
    char head[INGOT_HEAD_BYTES + 1] = {0};
    const size_t length = ingot_min(ingot_buffer_size(input->bytes), INGOT_HEAD_BYTES);
    INGOT_TRY(ingot_buffer_read(input->bytes, 0, head, length, err));
    return length > 0 ? ingot_check_download(head, length, err) : INGOT_OK;
}

static ingot_status open_once(ingot_onnx_data_files *files, const char *path, const ingot_input **out,
                              ingot_error *err) {
    const size_t index = ingot_name_index_find(&files->index, path, strlen(path));
    if (index != INGOT_NO_INDEX) {
        *out = files->inputs[index];
        return INGOT_OK;
    }
    const ingot_input **inputs = ingot_grow(files->inputs, &files->capacity, files->count + 1, sizeof *inputs);
    if (inputs) files->inputs = inputs;
    if (!inputs || !ingot_name_index_reserve(&files->index, files->count + 1)) return ingot_fail_memory(err);
    const ingot_status status = ingot_model_open_input(files->model, path, out, err);
    if (status == INGOT_ERR_NOT_FOUND) {
        ingot_error_set(err, status, "its external data file %.500s is missing; download it too", path);
        if (err) err->os_error = ENOENT;
    }
    INGOT_TRY(status);
    ingot_name_index_add(&files->index, (*out)->path, strlen(path), files->count);
    inputs[files->count++] = *out;
    return ingot_in_file(path, check_download(*out, err), err);
}

static ingot_status open_range(ingot_onnx_data_files *files, const reference *r, ingot_buffer **out, ingot_error *err) {
    const char *location = r->location.data ? (const char *)r->location.data : "";
    INGOT_TRY(ingot_in(NULL, "external data", ingot_path_check_inside(location, err), err));
    char *path = ingot_path_beside(files->model_path, location);
    if (!path) return ingot_fail_memory(err);
    const ingot_input *input = NULL;
    const ingot_status status = open_once(files, path, &input, err);
    free(path);
    INGOT_TRY(status);
    const uint64_t size = ingot_buffer_size(input->bytes);
    if (ingot_range_fits(r->offset, r->length, size))
        return ingot_buffer_slice(input->bytes, r->offset, r->has_length ? r->length : size - r->offset, out, err);
    const char *part = r->offset > size ? "the offset of its external data" : "its external data";
    return ingot_in_file(input->path, ingot_fail_truncated(err, part, size, r->offset + r->length), err);
}

ingot_status ingot_onnx_external_data(ingot_onnx_window *window, ingot_onnx_data_files *files,
                                      const ingot_onnx_field *tensor, ingot_buffer **out, ingot_error *err) {
    reference r = {.window = window};
    ingot_status status = ingot_onnx_each(window, tensor, read_pair, &r, err);
    if (status == INGOT_OK) status = open_range(files, &r, out, err);
    ingot_bytes_free(&r.key);
    ingot_bytes_free(&r.value);
    ingot_bytes_free(&r.location);
    return status;
}

void ingot_onnx_data_files_free(ingot_onnx_data_files *files) {
    free(files->inputs);
    ingot_name_index_free(&files->index);
}

#include "source/load.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

ingot_status ingot_check_download(const char *head, size_t length, ingot_error *err) {
    if (length == 0) return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT, "the file is empty; download it again");
    size_t at = ingot_byte_order_mark_length(head, length);
    while (at < length && head[at] && strchr(" \t\r\n", head[at])) at++;
    head += at;
    length -= at;
    if (ingot_opens_with(head, length, "version https://git-lfs")) {
        return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT,
                          "this is a Git LFS pointer, not the file itself; fetch that with 'git lfs pull'");
    }
    if (ingot_opens_with(head, length, "<!doctype") || ingot_opens_with(head, length, "<html") ||
        ingot_opens_with(head, length, "<?xml")) {
        return ingot_fail(
            err, INGOT_ERR_UNKNOWN_FORMAT,
            "this is an HTML page, not the file itself; check the address and your access, and download it again");
    }
    return INGOT_OK;
}

static ingot_status read_whole(const ingot_buffer *file, size_t limit, bool may_be_empty, char **out,
                               ingot_error *err) {
    const size_t size = ingot_buffer_size(file);
    if (size > limit)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its %zu bytes are past the limit of %zu", size, limit);
    char *data = malloc(size + 1);
    if (!data) return ingot_fail_memory(err);
    data[size] = '\0';
    ingot_status status = ingot_buffer_read(file, 0, data, size, err);
    if (status == INGOT_OK && (size > 0 || !may_be_empty)) status = ingot_check_download(data, size, err);
    if (status == INGOT_OK) {
        *out = data;
    } else {
        free(data);
    }
    return status;
}

static ingot_status load(const ingot_source *source, const char *name, size_t limit, bool may_be_empty, char **out,
                         size_t *size, ingot_error *err) {
    *out = NULL;
    ingot_buffer *file;
    INGOT_TRY(ingot_source_open(source, name, &file, err));
    *size = ingot_buffer_size(file);
    const ingot_status status = read_whole(file, limit, may_be_empty, out, err);
    ingot_buffer_release(file);
    ingot_in_source(source, name, status, err);
    return status;
}

ingot_status ingot_load_bytes(const ingot_source *source, const char *name, size_t limit, char **out, size_t *size,
                              ingot_error *err) {
    return load(source, name, limit, false, out, size, err);
}

/* No text holds NUL, and UTF-16 of plain letters would otherwise pass. */
static ingot_status check_text(const char *text, size_t size, ingot_error *err) {
    const size_t sound = ingot_utf8_prefix(text, strlen(text));
    if (sound == size) return INGOT_OK;
    size_t line = 1;
    for (size_t i = 0; i < sound; i++) line += text[i] == '\n';
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "it is not UTF-8 text: line %zu has the byte 0x%02X; save it as UTF-8",
                      line, (uint8_t)text[sound]);
}

ingot_status ingot_load_text(const ingot_source *source, const char *name, size_t limit, char **out, size_t *length,
                             ingot_error *err) {
    size_t size;
    INGOT_TRY(load(source, name, limit, true, out, &size, err));
    char *text = *out;
    const ingot_status status = ingot_in_source(source, name, check_text(text, size, err), err);
    if (status != INGOT_OK) {
        free(text);
        *out = NULL;
        return status;
    }
    *length = 0;
    for (size_t i = ingot_byte_order_mark_length(text, size); i < size; i++) {
        if (text[i] != '\r' || text[i + 1] != '\n') text[(*length)++] = (char)(text[i] == '\r' ? '\n' : text[i]);
    }
    text[*length] = '\0';
    return INGOT_OK;
}

ingot_status ingot_load_json(const ingot_source *source, const char *name, ingot_json_document *out, ingot_error *err) {
    *out = (ingot_json_document){0};
    char *text;
    size_t length;
    INGOT_TRY(ingot_load_text(source, name, INGOT_JSON_MAX_BYTES, &text, &length, err));
    const ingot_status status = ingot_json_parse_as_python_writes(text, length, out, err);
    free(text);
    return ingot_in_source(source, name, status, err);
}

ingot_status ingot_load_settings(const ingot_source *source, const char *name, ingot_json_document *out,
                                 ingot_error *err) {
    *out = (ingot_json_document){0};
    if (!ingot_source_has(source, name)) return INGOT_OK;
    INGOT_TRY(ingot_load_json(source, name, out, err));
    if (ingot_json_is(out->root, INGOT_JSON_OBJECT)) return INGOT_OK;
    ingot_json_free(out);
    return ingot_in_source(source, name, ingot_fail(err, INGOT_ERR_BAD_FILE, "it does not hold a JSON object"), err);
}

ingot_status ingot_load_optional_text(const ingot_source *source, const char *name, char **out, size_t *length,
                                      ingot_error *err) {
    *out = NULL;
    if (!ingot_source_has(source, name)) return INGOT_OK;
    return ingot_load_text(source, name, INGOT_JSON_MAX_BYTES, out, length, err);
}

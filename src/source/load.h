/* A source's small files, whole. Errors name the file, and a download that went wrong is refused as such. */
#ifndef INGOT_SOURCE_LOAD_H
#define INGOT_SOURCE_LOAD_H

#include "base/json.h"
#include "source/source.h"

/* Fails, naming the cause alone, if a file that starts with these bytes is what a download leaves when it goes wrong:
 * empty, a Git LFS pointer or an HTML page. */
ingot_status ingot_check_download(const char *head, size_t length, ingot_error *err);

/* At most `limit` bytes, with a NUL after them, for the caller to free. */
ingot_status ingot_load_bytes(const ingot_source *source, const char *name, size_t limit, char **out, size_t *size,
                              ingot_error *err);
/* As ingot_load_bytes(), for UTF-8 text with no NUL, which may be empty. It loses any byte-order mark, and CRLF or CR
 * becomes LF. */
ingot_status ingot_load_text(const ingot_source *source, const char *name, size_t limit, char **out, size_t *length,
                             ingot_error *err);
/* JSON as Python writes it. */
ingot_status ingot_load_json(const ingot_source *source, const char *name, ingot_json_document *out, ingot_error *err);

/* For files that a folder need not have: one that is absent leaves `*out` empty. Settings are a JSON object. */
ingot_status ingot_load_settings(const ingot_source *source, const char *name, ingot_json_document *out,
                                 ingot_error *err);
ingot_status ingot_load_optional_text(const ingot_source *source, const char *name, char **out, size_t *length,
                                      ingot_error *err);

#endif

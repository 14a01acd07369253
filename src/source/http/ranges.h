/* Ranges of a file on a server, which all come from one version of it or else fail. */
#ifndef INGOT_SOURCE_HTTP_RANGES_H
#define INGOT_SOURCE_HTTP_RANGES_H

#include <stdatomic.h>

#include "source/http/client.h"

enum { INGOT_COMMIT_DIGITS = 40, INGOT_LONGEST_TAG = 64 };

/* Start from zero. Threads may fetch from one at once. */
typedef struct {
    ingot_client *client; /* Retained. */
    char *url, *shortcut;
    uint64_t size;
    /* What the hub listed it with, or else empty. */
    char commit[INGOT_COMMIT_DIGITS + 1], tag[INGOT_LONGEST_TAG + 1];
    atomic_uint_fast64_t version; /* Stands for the first ETag or date that it came with. 0 until then. */
} ingot_remote_file;

void ingot_remote_file_clear(ingot_remote_file *file);

/* Sets `size`, for a file that no listing describes. */
ingot_status ingot_remote_measure(ingot_remote_file *file, ingot_error *err);
/* A non-empty range within the file. */
ingot_status ingot_remote_fetch(ingot_remote_file *file, uint64_t offset, void *dst, size_t size, ingot_error *err);

#endif

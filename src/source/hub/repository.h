/* A repository at one commit: the hub's listing of it, or without the hub, the cache's snapshot. */
#ifndef INGOT_SOURCE_HUB_REPOSITORY_H
#define INGOT_SOURCE_HUB_REPOSITORY_H

#include <ingot/buffer.h>

#include "source/http/ranges.h"
#include "source/hub/address.h"

typedef struct {
    char *path;
    uint64_t size;
    char tag[INGOT_LONGEST_TAG + 1]; /* Its hash, in hex, or empty. */
    _Atomic(ingot_buffer *) remote;  /* NULL until it is opened. All who open it then share what is fetched. */
} ingot_hub_file;

typedef struct {
    ingot_hub_address address;
    char *cache;                          /* The cache's folder for it, which need not exist. */
    char commit[INGOT_COMMIT_DIGITS + 1]; /* Empty for a bucket. */
    ingot_client *client;
    ingot_hub_file *files; /* Sorted by path. */
    size_t count, capacity;
    char *snapshot;         /* NULL, or the cache's folder that stands in for the hub. Then no files are listed. */
    ingot_error hub_outage; /* Why, unless it is that the user wants to be offline. */
} ingot_repository;

/* Finds the commit. The caller closes `*out` even on failure. */
ingot_status ingot_repository_open(const char *address, ingot_repository *out, ingot_error *err);
ingot_status ingot_repository_list(ingot_repository *repository, ingot_error *err);
void ingot_repository_close(ingot_repository *repository);

/* Lends a buffer that fetches the file. Threads may call it at once. */
ingot_status ingot_repository_remote(const ingot_repository *repository, ingot_hub_file *file, ingot_buffer **out,
                                     ingot_error *err);
/* The cache's copy, which the caller releases, or NULL if it has none of the right size. */
ingot_buffer *ingot_repository_cached(const ingot_repository *repository, const ingot_hub_file *file);

#endif

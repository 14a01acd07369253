/* Addresses on the hub. */
#ifndef INGOT_SOURCE_HUB_ADDRESS_H
#define INGOT_SOURCE_HUB_ADDRESS_H

#include "base/bytes.h"

#define INGOT_HUB_SCHEME "hf://"

typedef struct {
    const char *kind;   /* "models", "datasets" and so on. */
    char *repository;   /* "owner/name". */
    char *revision;     /* Without escapes. NULL for a bucket, which has none. */
    char *root;         /* The address as it was spelled, up to any path. */
    size_t revision_at; /* Where "@" is in that, or would be. */
} ingot_hub_address;

/* `text` starts with the scheme. The caller frees `*out` even on failure. */
ingot_status ingot_hub_address_parse(const char *text, ingot_hub_address *out, ingot_error *err);
void ingot_hub_address_free(ingot_hub_address *address);

/* The path within the repository that `path` leads to: "" for its top, and with no empty, "." or ".." step. The caller
 * frees it. NULL if it lies outside, or memory runs out. */
char *ingot_hub_inner_path(const ingot_hub_address *address, const char *path);

/* If `url` is that of a repository, a folder or a file on the hub, as a browser shows it, appends its hf:// form. */
bool ingot_hub_address_of_url(const char *url, ingot_bytes *out);

#endif

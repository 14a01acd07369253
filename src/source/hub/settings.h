/* What the environment says of the hub: where it is, the token, and the cache that its own client keeps. */
#ifndef INGOT_SOURCE_HUB_SETTINGS_H
#define INGOT_SOURCE_HUB_SETTINGS_H

#include "source/http/client.h"

#define INGOT_PUBLIC_HUB "https://huggingface.co"

/* `*length` leaves out trailing slashes. */
const char *ingot_hub_endpoint(size_t *length);
/* For that endpoint, with the user's token. */
ingot_status ingot_hub_client_new(ingot_client **out, ingot_error *err);
/* The folder that the cache would keep a repository in, for the caller to free. */
ingot_status ingot_hub_cache_folder(const char *kind, const char *repository, char **out, ingot_error *err);

#endif

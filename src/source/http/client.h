/* Getting a URL's content: through redirects, with the token for the hub alone, and with retries. Threads may share a
 * client, and so may a forked child. */
#ifndef INGOT_SOURCE_HTTP_CLIENT_H
#define INGOT_SOURCE_HTTP_CLIENT_H

#include "source/http/connection.h"

typedef struct ingot_client ingot_client;

/* `hub` is the hub's endpoint, or NULL for other servers. It alone gets `token`, which may be NULL. */
ingot_status ingot_client_new(const char *hub, const char *token, ingot_client **out, ingot_error *err);
ingot_client *ingot_client_retain(ingot_client *client); /* Returns `client`. */
void ingot_client_release(ingot_client *client);         /* Takes NULL. */

/* The first member of a struct that holds whatever else its callbacks need. */
typedef struct ingot_transfer {
    const char *url;
    /* NULL, or where the client keeps the URL that `url` last led to, for use until it expires. The owner frees that.
     */
    char **shortcut;
    /* The bytes wanted, which `receive` passes as they come, so that a retry resumes. The transfer is whole when
     * `count` reaches 0. One that starts at 0 is of a document, which is whole when a reply is. */
    uint64_t first, count;
    /* Sees each reply that is a success or a redirect, before its body. */
    ingot_status (*begin)(struct ingot_transfer *transfer, const ingot_reply *reply, bool is_from_hub,
                          ingot_error *err);
    /* Gets the body of a success, a part at a time. */
    ingot_status (*receive)(struct ingot_transfer *transfer, const uint8_t *data, size_t size, ingot_error *err);
    bool has_alternative; /* The caller can do without it, so it is retried only once. */
    long last_status;     /* Set by the client: that of the last reply, or 0. */
    bool is_unreachable;  /* Set by the client, for a failure that is the network's or the server's own. */
} ingot_transfer;

/* A message names the cause and a remedy, and of any URL only the host. */
ingot_status ingot_client_get(ingot_client *client, ingot_transfer *transfer, ingot_error *err);

#endif

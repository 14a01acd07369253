/* Inputs that are addresses. Wherever a call takes the path of a model or an importance matrix, it also takes
 * hf://[KIND/]owner/name[@REVISION][/PATH], for the Hugging Face hub, or an http:// or https:// URL.
 *
 * Bytes are fetched as they are read, through libcurl, which is loaded when it is first needed. Without it such a call
 * fails with INGOT_ERR_UNSUPPORTED. The environment gives the token, the endpoint, proxies and the hub's cache, which
 * is read and never written. */
#ifndef INGOT_HUB_H
#define INGOT_HUB_H

#include <ingot/error.h>

INGOT_BEGIN_DECLS

/* Whether `path` starts with hf://, http:// or https://, in any letter case. */
INGOT_API bool ingot_is_address(const char *path);

/* Gives `path` as messages show it: a URL loses any password and query, which may be secrets, and that of a page or a
 * file on the hub becomes its hf:// address. The caller frees `*out` with ingot_free(). */
INGOT_API ingot_status ingot_address_shown(const char *path, char **out, ingot_error *err);

/* Gives an address on the hub with its revision replaced by the commit that it names now, so that several processes
 * read the same files. Any other path comes back as it is. The caller frees `*out` with ingot_free(). Fails as opening
 * the address would if the repository cannot be reached, and then sets `*out` to NULL. */
INGOT_API ingot_status ingot_address_pin(const char *path, char **out, ingot_error *err);

/* A way to end a call that waits for the network, which may take minutes if a server limits its rate. */
typedef struct ingot_waiter {
    bool (*keeps_waiting)(void *context); /* NULL waits for as long as it takes. */
    void *context;
} ingot_waiter;

/* Sets the calling thread's waiter, and returns the one that it had. While a call on this thread waits, it asks the
 * waiter many times a second, and fails with INGOT_ERR_CANCELLED if the answer is false. While it reads
 * tensors, a call that reports progress goes on doing so as it waits, and can be stopped that way too. */
INGOT_API ingot_waiter ingot_set_waiter(ingot_waiter waiter);

INGOT_END_DECLS

#endif

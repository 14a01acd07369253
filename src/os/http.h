/* HTTP from the system itself. Only Windows has this, where the others have libcurl. */
#ifndef INGOT_OS_HTTP_H
#define INGOT_OS_HTTP_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    INGOT_OS_HTTP_DONE,
    INGOT_OS_HTTP_BAD_URL,
    INGOT_OS_HTTP_UNKNOWN_HOST,
    INGOT_OS_HTTP_UNREACHABLE,
    INGOT_OS_HTTP_TIMED_OUT,
    INGOT_OS_HTTP_UNTRUSTED,
    INGOT_OS_HTTP_BROKEN, /* Also where a callback hung up. */
} ingot_os_http_outcome;

typedef struct {
    const char *url;
    const char *headers; /* Each ends in CRLF. */
    int connect_seconds, silent_seconds;
    /* Each returns false to hang up. They run on the caller's thread. */
    bool (*take_head)(void *context, long status, const char *lines);
    bool (*take_body)(void *context, const void *data, size_t size);
    bool (*keeps_waiting)(void *context);
    void *context;
} ingot_os_http_request;

bool ingot_os_http_load(void); /* The rest is for when this has succeeded. */
/* A session keeps its connections open. `proxy` is HOST:PORT, or "" for none, or NULL for the system's choice. Gives
 * NULL on failure. */
void *ingot_os_http_open(const char *agent, const char *proxy);
void ingot_os_http_close(void *session);
/* Sends a GET, and follows no redirect. */
ingot_os_http_outcome ingot_os_http_get(void *session, const ingot_os_http_request *request);

#endif

/* One request and its reply, on a connection that stays open for the next. One thread uses a connection at a time. */
#ifndef INGOT_SOURCE_HTTP_CONNECTION_H
#define INGOT_SOURCE_HTTP_CONNECTION_H

#include "base/bytes.h"

typedef struct ingot_connection ingot_connection;

/* Fails, saying what to install, if the machine has no library for them: libcurl, or on Windows WinHTTP. */
ingot_status ingot_connections_load(ingot_error *err);
ingot_status ingot_connection_new(ingot_connection **out, ingot_error *err);
/* False in a forked child, which must not speak on its parent's sockets. */
bool ingot_connection_is_own(const ingot_connection *connection);
void ingot_connection_free(ingot_connection *connection); /* Takes NULL. A parent's is left open. */

typedef struct {
    long status;          /* 0 if no reply came. */
    ingot_bytes headers;  /* Each "name: value", then a NUL. */
    const char *location; /* Where a redirect leads, made absolute, or NULL. Good until the connection's next use. */
    int result;           /* A CURLE_ value, on every system. */
} ingot_reply;

/* The value of a header, or NULL. */
const char *ingot_reply_header(const ingot_reply *reply, const char *name);
/* Reads the digits at `*text`, which may be NULL, and passes them. False if there are none, or too many. */
bool ingot_take_count(const char **text, uint64_t *out);

typedef struct {
    const char *url;
    const char *token;     /* May be NULL. */
    uint64_t first, count; /* The bytes wanted. A `count` of 0 asks for all. */
    /* Gets the body of any reply, a part at a time. Returning false hangs up. */
    bool (*receive)(void *context, const ingot_reply *reply, const uint8_t *data, size_t size);
    void *context;
} ingot_http_request;

/* Sends a GET, and follows no redirect. It fails only if it is cancelled or memory runs out: `*out` tells how the
 * exchange went. Either way the caller frees `out->headers`. */
ingot_status ingot_connection_ask(ingot_connection *connection, const ingot_http_request *request, ingot_reply *out,
                                  ingot_error *err);
/* What a reply's `result` means. */
const char *ingot_connection_fault(int result);

#if defined(_WIN32)
#define INGOT_TRUST_REMEDY "Windows' own store has the certificates to trust"
#else
#define INGOT_TRUST_REMEDY "SSL_CERT_FILE names the certificates to trust"
#endif

/* ---- For each system's connection.c */

enum { INGOT_CONNECT_SECONDS = 15 };
int ingot_silent_seconds(void); /* How long a server may say nothing. */
/* Appends the request's headers, each with `ending` after it. */
void ingot_request_headers(const ingot_http_request *request, const char *ending, size_t ending_size, ingot_bytes *out);

#endif

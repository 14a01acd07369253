#include "source/http/connection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/text.h"
#include "os/http.h"
#include "source/http/environment.h"
#include "source/http/libcurl.h"
#include "source/http/url.h"
#include "source/http/wait.h"

struct ingot_connection {
    void *session;    /* NULL until the first request. */
    ingot_host proxy; /* That of the session, or "*" for the system's choice. */
    char *location;
};

static const struct {
    int result;
    const char *meaning;
} outcomes[] = {
    [INGOT_OS_HTTP_DONE] = {CURLE_OK, "no fault"},
    [INGOT_OS_HTTP_BAD_URL] = {CURLE_URL_MALFORMAT, "the address is malformed"},
    [INGOT_OS_HTTP_UNKNOWN_HOST] = {CURLE_COULDNT_RESOLVE_HOST, "its name does not resolve"},
    [INGOT_OS_HTTP_UNREACHABLE] = {CURLE_COULDNT_CONNECT, "cannot connect to it"},
    [INGOT_OS_HTTP_TIMED_OUT] = {CURLE_OPERATION_TIMEDOUT, "it does not answer in time"},
    [INGOT_OS_HTTP_UNTRUSTED] = {CURLE_PEER_FAILED_VERIFICATION, "its certificate is not trusted, or TLS fails"},
    [INGOT_OS_HTTP_BROKEN] = {CURLE_PARTIAL_FILE, "the connection broke"},
};

const char *ingot_connection_fault(int result) {
    size_t i = 0;
    while (i < INGOT_OS_HTTP_BROKEN && outcomes[i].result != result) i++;
    return outcomes[i].meaning;
}

ingot_status ingot_connections_load(ingot_error *err) {
    if (ingot_os_http_load()) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "reading an address needs Windows' winhttp.dll, which cannot be loaded");
}

ingot_status ingot_connection_new(ingot_connection **out, ingot_error *err) {
    INGOT_TRY(ingot_connections_load(err));
    *out = calloc(1, sizeof **out);
    return *out ? INGOT_OK : ingot_fail_memory(err);
}

bool ingot_connection_is_own(const ingot_connection *connection) { return connection != NULL; }

void ingot_connection_free(ingot_connection *connection) {
    if (!connection) return;
    if (connection->session) ingot_os_http_close(connection->session);
    free(connection->location);
    free(connection);
}

/* ---- What libcurl would do by itself */

/* Whether NO_PROXY lists the host, or a domain that holds it. */
static bool needs_no_proxy(const char *url) {
    ingot_host host = ingot_url_host(url);
    char *port = strrchr(host.text, ':');
    if (port && !strchr(port, ']')) *port = '\0';
    const size_t host_length = strlen(host.text);
    size_t length;
    for (const char *name = ingot_variable("NO_PROXY"); name && *(name += strspn(name, ", .")); name += length) {
        length = strcspn(name, ", ");
        if (length == 1 && *name == '*') return true;
        if (length > host_length) continue;
        const char *tail = host.text + host_length - length;
        if (ingot_same_ignoring_case(tail, name, length) && (tail == host.text || tail[-1] == '.')) return true;
    }
    return false;
}

static ingot_host proxy_for(const char *url) {
    const char *proxy =
        INGOT_FIRST_VARIABLE(ingot_starts_with_any_case(url, "https:") ? "HTTPS_PROXY" : "HTTP_PROXY", "ALL_PROXY");
    ingot_host host = {""};
    if (needs_no_proxy(url)) return host;
    if (proxy && ingot_is_url(proxy)) return ingot_url_host(proxy);
    snprintf(host.text, sizeof host.text, "%s", proxy ? proxy : "*");
    return host;
}

static ingot_status open_session(ingot_connection *connection, const char *url, ingot_error *err) {
    const ingot_host proxy = proxy_for(url);
    if (connection->session && strcmp(proxy.text, connection->proxy.text) == 0) return INGOT_OK;
    if (connection->session) ingot_os_http_close(connection->session);
    connection->proxy = proxy;
    connection->session = ingot_os_http_open("ingot/" INGOT_VERSION, strcmp(proxy.text, "*") == 0 ? NULL : proxy.text);
    return connection->session ? INGOT_OK : ingot_fail(err, INGOT_ERR_IO, "WinHTTP does not start; check any proxy");
}

static void add_password(const char *url, ingot_bytes *headers) {
    const char *user = strstr(url, "//") + 2, *end = url + ingot_url_origin_length(url);
    while (end > user && *end != '@') end--;
    if (end == user) return;
    ingot_bytes plain = {0};
    ingot_url_decode(&plain, user, (size_t)(end - user));
    if (!memchr(user, ':', (size_t)(end - user))) ingot_bytes_text(&plain, ":");
    ingot_bytes_text(headers, "Authorization: Basic ");
    ingot_base64_encode(plain.data, plain.size, headers);
    ingot_bytes_text(headers, "\r\n");
    headers->failed |= plain.failed;
    ingot_bytes_free(&plain);
}

/* How much of `url` goes before `location`. */
static size_t base_length(const char *url, const char *location) {
    if (location[strcspn(location, ":/?#")] == ':') return 0;
    if (ingot_starts_with(location, "//")) return strcspn(url, "/");
    const size_t origin = ingot_url_origin_length(url);
    size_t length = *location == '/' ? origin : origin + strcspn(url + origin, "?#");
    while (*location != '?' && length > origin && url[length - 1] != '/') length--;
    return length;
}

static char *absolute(const char *url, const char *location) {
    const size_t length = base_length(url, location);
    const bool lacks_slash = length == ingot_url_origin_length(url) && *location != '/';
    return ingot_format_text("%.*s%s%s", (int)length, url, lacks_slash ? "/" : "", location);
}

/* ---- An exchange */

typedef struct {
    const ingot_http_request *request;
    ingot_reply *reply;
    uint64_t received;
    ingot_status status;
    ingot_error *err;
} exchange;

static bool take_head(void *context, long status, const char *lines) {
    ingot_reply *reply = ((exchange *)context)->reply;
    reply->status = status;
    for (size_t length; *(lines += strspn(lines, " \t\r\n")); lines += length) {
        for (length = strcspn(lines, "\r\n"); strchr(" \t", lines[length - 1]);) length--;
        ingot_bytes_append(&reply->headers, lines, length);
        ingot_bytes_append(&reply->headers, "", 1);
    }
    return !reply->headers.failed;
}

static bool take_body(void *context, const void *data, size_t size) {
    exchange *x = context;
    x->received += size;
    return x->request->receive(x->request->context, x->reply, data, size);
}

static bool keeps_waiting(void *context) {
    exchange *x = context;
    return (x->status = ingot_check_waiting(x->err)) == INGOT_OK;
}

ingot_status ingot_connection_ask(ingot_connection *connection, const ingot_http_request *request, ingot_reply *out,
                                  ingot_error *err) {
    *out = (ingot_reply){0};
    INGOT_TRY(open_session(connection, request->url, err));
    ingot_bytes lines = {0};
    ingot_request_headers(request, "\r\n", 2, &lines);
    if (!request->token) add_password(request->url, &lines);
    char *headers;
    INGOT_TRY(ingot_bytes_take_text(&lines, &headers, err));
    exchange x = {request, out, .err = err};
    const ingot_os_http_request get = {request->url, headers,   INGOT_CONNECT_SECONDS, ingot_silent_seconds(),
                                       take_head,    take_body, keeps_waiting,         &x};
    out->result = outcomes[ingot_os_http_get(connection->session, &get)].result;
    free(headers);

    const char *promised = ingot_reply_header(out, "Content-Length"), *location = ingot_reply_header(out, "Location");
    uint64_t size;
    if (out->result == CURLE_OK && ingot_take_count(&promised, &size) && x.received < size)
        out->result = CURLE_PARTIAL_FILE;
    free(connection->location);
    out->location = connection->location = location && *location ? absolute(request->url, location) : NULL;
    return location && *location && !out->location ? ingot_fail_memory(err) : x.status;
}

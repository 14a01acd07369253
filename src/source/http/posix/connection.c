#include "source/http/connection.h"

#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"
#include "base/text.h"
#include "os/thread.h"
#include "source/http/environment.h"
#include "source/http/libcurl.h"
#include "source/http/wait.h"

enum {
    RECEIVE_BYTES = 256 << 10,
    MOST_HEADER_BYTES = 256 << 10,
    KEPT_HOSTS = 4, /* The hub, and those that it redirects to. */
};

/* A multi handle of one transfer, since libcurl's blocking call cannot be left promptly. */
struct ingot_connection {
    uint64_t process;
    void *multi, *easy;
    const ingot_http_request *request;
    ingot_reply *reply;
};

static size_t take_header(char *line, size_t one, size_t size, void *context) {
    (void)one;
    ingot_connection *connection = context;
    ingot_bytes *headers = &connection->reply->headers;
    ingot_curl.easy_getinfo(connection->easy, CURLINFO_RESPONSE_CODE, &connection->reply->status);
    size_t length = size;
    while (length > 0 && strchr(" \t\r\n", line[length - 1])) length--;
    if (headers->size + length > MOST_HEADER_BYTES) return 0;
    if (connection->reply->status < 200) return size; /* An interim reply. */
    ingot_bytes_append(headers, line, length);
    ingot_bytes_append(headers, "", 1);
    return headers->failed ? 0 : size;
}

static size_t take_body(char *data, size_t one, size_t size, void *context) {
    (void)one;
    const ingot_connection *connection = context;
    const ingot_http_request *request = connection->request;
    return request->receive(request->context, connection->reply, (const uint8_t *)data, size) ? size : 0;
}

static void set_options(ingot_connection *connection) {
    void *easy = connection->easy;
    ingot_curl.multi_setopt(connection->multi, CURLMOPT_MAXCONNECTS, (long)KEPT_HOSTS);
    ingot_curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    ingot_curl.easy_setopt(easy, CURLOPT_USERAGENT, "ingot/" INGOT_VERSION);
    /* HTTP/2 costs more for each byte, and gains nothing for one request at a time. */
    ingot_curl.easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    ingot_curl.easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_BYTES);
    ingot_curl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)INGOT_CONNECT_SECONDS);
    ingot_curl.easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    ingot_curl.easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, (long)ingot_silent_seconds());
    ingot_curl.easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    ingot_curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
    ingot_curl.easy_setopt(easy, CURLOPT_HEADERDATA, connection);
    ingot_curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    ingot_curl.easy_setopt(easy, CURLOPT_WRITEDATA, connection);
    const char *file = INGOT_FIRST_VARIABLE("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE");
    const char *folder = ingot_variable("SSL_CERT_DIR");
    if (file) ingot_curl.easy_setopt(easy, CURLOPT_CAINFO, file);
    if (folder) ingot_curl.easy_setopt(easy, CURLOPT_CAPATH, folder);
}

ingot_status ingot_connection_new(ingot_connection **out, ingot_error *err) {
    INGOT_TRY(ingot_connections_load(err));
    ingot_connection *connection = malloc(sizeof *connection);
    if (!connection) return ingot_fail_memory(err);
    *connection = (ingot_connection){
        .process = ingot_os_process_id(), .multi = ingot_curl.multi_init(), .easy = ingot_curl.easy_init()};
    if (!connection->multi || !connection->easy) {
        ingot_connection_free(connection);
        return ingot_fail_memory(err);
    }
    set_options(connection);
    *out = connection;
    return INGOT_OK;
}

bool ingot_connection_is_own(const ingot_connection *connection) {
    return connection->process == ingot_os_process_id();
}

void ingot_connection_free(ingot_connection *connection) {
    if (connection && ingot_connection_is_own(connection)) {
        ingot_curl.easy_cleanup(connection->easy);
        ingot_curl.multi_cleanup(connection->multi);
    }
    free(connection);
}

const char *ingot_connection_fault(int result) { return ingot_curl.easy_strerror(result); }

/* NULL if memory runs out. */
static void *headers_of(const ingot_http_request *request) {
    ingot_bytes lines = {0};
    ingot_request_headers(request, "", 1, &lines);
    void *list = NULL;
    for (size_t at = 0; !lines.failed && at < lines.size; at += strlen((char *)lines.data + at) + 1) {
        void *longer = ingot_curl.slist_append(list, (char *)lines.data + at);
        if (!longer) ingot_curl.slist_free_all(list);
        lines.failed = !longer;
        list = longer;
    }
    ingot_bytes_free(&lines);
    return list;
}

static ingot_status perform(ingot_connection *connection, ingot_error *err) {
    const double pause_seconds = 0.001;
    for (int running, ready, left;;) {
        if (ingot_curl.multi_perform(connection->multi, &running) != 0) return ingot_fail_memory(err);
        const ingot_curl_message *message = ingot_curl.multi_info_read(connection->multi, &left);
        if (message) {
            connection->reply->result = message->data.result;
            return INGOT_OK;
        }
        INGOT_TRY(ingot_check_waiting(err));
        const double start = ingot_os_seconds();
        if (ingot_curl.multi_wait(connection->multi, NULL, 0, (int)(1000 * INGOT_WATCH_SECONDS), &ready) != 0)
            return ingot_fail_memory(err);
        /* It returns at once while it has no socket to wait on. */
        if (ready == 0 && connection->reply->status == 0) INGOT_TRY(ingot_wait_until(start + pause_seconds, err));
    }
}

ingot_status ingot_connection_ask(ingot_connection *connection, const ingot_http_request *request, ingot_reply *out,
                                  ingot_error *err) {
    *out = (ingot_reply){0};
    connection->request = request;
    connection->reply = out;
    void *easy = connection->easy, *headers = headers_of(request);
    /* libcurl reads the proxy variables itself, but for this spelling. */
    const bool is_plain = ingot_starts_with_any_case(request->url, "http:");
    const char *proxy = is_plain ? INGOT_FIRST_VARIABLE("http_proxy", "HTTP_PROXY") : NULL;
    ingot_curl.easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    const bool has_started = headers && ingot_curl.easy_setopt(easy, CURLOPT_URL, request->url) == CURLE_OK &&
                             ingot_curl.easy_setopt(easy, CURLOPT_PROXY, proxy) == CURLE_OK &&
                             ingot_curl.multi_add_handle(connection->multi, easy) == 0;
    const ingot_status status = has_started ? perform(connection, err) : ingot_fail_memory(err);
    if (has_started) ingot_curl.multi_remove_handle(connection->multi, easy);
    ingot_curl.easy_getinfo(easy, CURLINFO_REDIRECT_URL, &out->location);
    ingot_curl.slist_free_all(headers);
    return status;
}

#include "source/http/client.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/guard.h"
#include "base/memory.h"
#include "base/text.h"
#include "source/http/environment.h"
#include "source/http/libcurl.h"
#include "source/http/refusal.h"
#include "source/http/url.h"
#include "source/http/wait.h"

enum {
    IDLE_CONNECTIONS = 32,
    MOST_REDIRECTS = 20,
    MOST_RETRIES = 5,
    LONGEST_BACKOFF_SECONDS = 8,
    LONGEST_RATE_LIMIT_SECONDS = 900, /* The hub counts requests over five minutes. */
    MOST_UNWANTED_BYTES = 64 << 10,   /* Of a body that is read only to keep the connection. */
};

struct ingot_client {
    ingot_refcount references;
    char *hub, *token;
    atomic_bool has_been_answered;
    ingot_guard guard;  /* For what follows, and transfers' shortcuts. A fork cannot leave either half changed. */
    double quiet_until; /* A 429 holds for every connection. */
};

/* All clients share these, so that open models do not each keep sockets. They are closed with the last client. */
static _Atomic(ingot_connection *) idle[IDLE_CONNECTIONS];
static ingot_refcount client_count;

ingot_status ingot_client_new(const char *hub, const char *token, ingot_client **out, ingot_error *err) {
    ingot_client *client = *out = malloc(sizeof *client);
    if (!client) return ingot_fail_memory(err);
    ingot_refcount_add(&client_count);
    *client = (ingot_client){.references = 1, .hub = hub ? strdup(hub) : NULL, .token = token ? strdup(token) : NULL};
    if ((!hub || client->hub) && (!token || client->token)) return INGOT_OK;
    ingot_client_release(client);
    *out = NULL;
    return ingot_fail_memory(err);
}

ingot_client *ingot_client_retain(ingot_client *client) {
    ingot_refcount_add(&client->references);
    return client;
}

void ingot_client_release(ingot_client *client) {
    if (!client || !ingot_refcount_drop(&client->references)) return;
    const bool is_last = ingot_refcount_drop(&client_count);
    for (size_t i = 0; is_last && i < IDLE_CONNECTIONS; i++) ingot_connection_free(atomic_exchange(&idle[i], NULL));
    ingot_guard_destroy(&client->guard);
    free(client->hub);
    free(client->token);
    free(client);
}

static ingot_status take_connection(ingot_connection **out, ingot_error *err) {
    for (size_t i = 0; i < IDLE_CONNECTIONS; i++) {
        *out = atomic_exchange(&idle[i], NULL);
        if (*out && ingot_connection_is_own(*out)) return INGOT_OK;
        ingot_connection_free(*out);
    }
    return ingot_connection_new(out, err);
}

static void put_back(ingot_connection *connection) {
    for (size_t i = 0; i < IDLE_CONNECTIONS && connection; i++) connection = atomic_exchange(&idle[i], connection);
    ingot_connection_free(connection);
}

/* Takes over `url`, which may be NULL. */
static void set_shortcut(ingot_client *client, char **shortcut, char *url) {
    ingot_guard_enter(&client->guard);
    char *old = *shortcut;
    *shortcut = url;
    ingot_guard_leave(&client->guard);
    free(old);
}

static char *copy_shortcut(ingot_client *client, char *const *shortcut) {
    ingot_guard_enter(&client->guard);
    char *url = shortcut && *shortcut ? strdup(*shortcut) : NULL;
    ingot_guard_leave(&client->guard);
    return url;
}

/* Returns when requests may be sent again, which is then no sooner than `moment`. */
static double keep_quiet(ingot_client *client, double moment) {
    ingot_guard_enter(&client->guard);
    moment = client->quiet_until = fmax(client->quiet_until, moment);
    ingot_guard_leave(&client->guard);
    return moment;
}

/* ---- One attempt: a request, and its redirects */

typedef struct {
    ingot_client *client;
    ingot_transfer *transfer;
    ingot_error *err;
    bool is_range;
    char *url; /* Of the latest request. */
    bool is_from_hub, has_begun, used_shortcut;
    size_t redirects, unwanted_bytes;
    ingot_reply reply;
    ingot_status status; /* Of the transfer's callbacks. */
} attempt;

static bool is_success(const ingot_reply *reply) { return reply->status / 100 == 2; }
static bool is_redirect(const ingot_reply *reply) { return reply->status / 100 == 3; }

static ingot_status begin(attempt *a) {
    const bool is_due = !a->has_begun && (is_success(&a->reply) || is_redirect(&a->reply));
    a->has_begun = true;
    return is_due ? a->transfer->begin(a->transfer, &a->reply, a->is_from_hub, a->err) : INGOT_OK;
}

static bool receive(void *context, const ingot_reply *reply, const uint8_t *data, size_t size) {
    attempt *a = context;
    if ((a->status = begin(a)) != INGOT_OK) return false;
    if (!is_success(reply) || (a->is_range && a->transfer->count == 0))
        return (a->unwanted_bytes += size) <= MOST_UNWANTED_BYTES;
    return (a->status = a->transfer->receive(a->transfer, data, size, a->err)) == INGOT_OK;
}

static ingot_status ask(attempt *a, ingot_connection *connection) {
    ingot_client *client = a->client;
    a->is_from_hub = client->hub && ingot_url_same_origin(a->url, client->hub);
    a->has_begun = false;
    a->unwanted_bytes = 0;
    const ingot_http_request request = {
        a->url, a->is_from_hub ? client->token : NULL, a->transfer->first, a->transfer->count, receive, a};
    ingot_bytes_free(&a->reply.headers);
    INGOT_TRY(ingot_connection_ask(connection, &request, &a->reply, a->err));
    INGOT_TRY(a->status);
    a->transfer->last_status = a->reply.status;
    if (a->reply.status != 0) atomic_store(&client->has_been_answered, true);
    return a->reply.result == CURLE_OK ? begin(a) : INGOT_OK;
}

static ingot_status follow(attempt *a) {
    const char *location = a->reply.location;
    const ingot_host host = ingot_url_host(a->url);
    if (++a->redirects > MOST_REDIRECTS)
        return ingot_fail(a->err, INGOT_ERR_LIMIT_EXCEEDED, "%s redirects more than %d times", host.text,
                          MOST_REDIRECTS);
    const bool is_secure = ingot_starts_with_any_case(a->url, "https:");
    if (!ingot_is_url(location) || (is_secure && !ingot_starts_with_any_case(location, "https:"))) {
        return ingot_fail(a->err, INGOT_ERR_IO, "%s redirects to an address that is not %s", host.text,
                          is_secure ? "https" : "http or https");
    }
    free(a->url);
    return (a->url = strdup(location)) ? INGOT_OK : ingot_fail_memory(a->err);
}

/* Fails only for what no retry would mend. */
static ingot_status make_attempt(attempt *a) {
    a->url = copy_shortcut(a->client, a->transfer->shortcut);
    a->used_shortcut = a->url != NULL;
    if (!a->url && !(a->url = strdup(a->transfer->url))) return ingot_fail_memory(a->err);
    ingot_connection *connection;
    INGOT_TRY(take_connection(&connection, a->err));
    ingot_status status = ask(a, connection);
    while (status == INGOT_OK && is_redirect(&a->reply) && a->reply.location) {
        status = follow(a);
        if (status == INGOT_OK) status = ask(a, connection);
    }
    put_back(connection);
    return status;
}

/* ---- Retries */

static bool is_whole(const attempt *a) {
    return is_success(&a->reply) && (a->is_range ? a->transfer->count == 0 : a->reply.result == CURLE_OK);
}

static bool is_lost(const attempt *a) {
    return a->reply.status == 0 || is_success(&a->reply) || (is_redirect(&a->reply) && a->reply.result != CURLE_OK);
}

static bool is_outage(const attempt *a) {
    const long status = a->reply.status;
    if (is_lost(a)) return ingot_exchange_may_recover(a->reply.result);
    return status == 408 || status == 500 || (status >= 502 && status <= 504);
}

/* With no network, or a wrong name, waiting would only put off the message. */
static bool was_never_reached(const attempt *a) {
    const int result = a->reply.result;
    return !atomic_load(&a->client->has_been_answered) &&
           (result == CURLE_COULDNT_RESOLVE_PROXY || result == CURLE_COULDNT_RESOLVE_HOST ||
            result == CURLE_COULDNT_CONNECT || result == CURLE_OPERATION_TIMEDOUT);
}

/* A signed URL that has expired is refused, and the first URL leads to a new one. */
static bool may_have_expired(const attempt *a) {
    const long status = a->reply.status;
    const bool is_signed = a->redirects > 0 && (!a->is_from_hub || strchr(a->url, '?'));
    return status / 100 == 4 && (a->used_shortcut || (is_signed && (status <= 403 || status == 410)));
}

static bool find_count(const char *text, const char *key, uint64_t *out) {
    const char *at = text ? strstr(text, key) : NULL;
    if (at) at += strlen(key);
    return ingot_take_count(&at, out);
}

static double seconds_asked_for(const ingot_reply *reply, double otherwise) {
    const char *limit = ingot_reply_header(reply, "RateLimit"), *after = ingot_reply_header(reply, "Retry-After");
    uint64_t left, seconds;
    const bool is_spent = find_count(limit, "r=", &left) && left == 0 && find_count(limit, "t=", &seconds);
    return is_spent || ingot_take_count(&after, &seconds) ? (double)seconds : otherwise;
}

/* Says when to try again, after so many failures in a row. False if that is of no use. */
static bool plan_retry(const attempt *a, int failures, double *moment) {
    const double resume_seconds = 0.1, now = ingot_os_seconds();
    const double backoff = failures == 0 ? resume_seconds : fmin(1 << (failures - 1), LONGEST_BACKOFF_SECONDS);
    const double seconds = is_lost(a) ? backoff : seconds_asked_for(&a->reply, backoff);
    if (failures > MOST_RETRIES || seconds > LONGEST_RATE_LIMIT_SECONDS) return false;
    if (a->reply.status == 429) {
        *moment = keep_quiet(a->client, now + seconds);
        return true;
    }
    *moment = is_outage(a) ? now + seconds : now;
    if (!is_outage(a)) return may_have_expired(a);
    return !was_never_reached(a) && !(a->transfer->has_alternative && failures > 1);
}

static ingot_status give_up(const attempt *a) {
    a->transfer->is_unreachable = is_outage(a);
    if (is_lost(a)) return ingot_fail_exchange(a->url, a->reply.result, a->err);
    return a->is_from_hub ? ingot_fail_hub_reply(a->url, a->client->token, &a->reply, a->err)
                          : ingot_fail_server_reply(a->url, &a->reply, a->err);
}

ingot_status ingot_client_get(ingot_client *client, ingot_transfer *transfer, ingot_error *err) {
    if (ingot_variable_is_on("HF_HUB_OFFLINE"))
        return ingot_fail(err, INGOT_ERR_IO, "HF_HUB_OFFLINE forbids downloading it; unset that");
    ingot_status status = INGOT_OK;
    bool is_done = false;
    double moment = 0;
    for (int failures = 0; status == INGOT_OK && !is_done;) {
        INGOT_TRY(ingot_wait_until(fmax(moment, keep_quiet(client, 0)), err));
        const uint64_t first = transfer->first;
        attempt a = {.client = client, .transfer = transfer, .err = err, .is_range = transfer->count > 0};
        status = make_attempt(&a);
        is_done = status == INGOT_OK && is_whole(&a);
        const bool has_advanced = transfer->first > first;
        if (transfer->shortcut && (a.used_shortcut ? !is_done && !has_advanced : is_done && a.redirects > 0))
            set_shortcut(client, transfer->shortcut, is_done ? strdup(a.url) : NULL);
        failures = has_advanced ? 0 : failures + 1;
        if (status == INGOT_OK && !is_done && !plan_retry(&a, failures, &moment)) status = give_up(&a);
        ingot_bytes_free(&a.reply.headers);
        free(a.url);
    }
    return status;
}

#include "source/http/refusal.h"

#include <string.h>

#include "source/http/libcurl.h"
#include "source/http/url.h"

static bool is_about_certificates(int result) {
    return result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_PEER_FAILED_VERIFICATION_BEFORE_7_62 ||
           result == CURLE_SSL_CACERT_BADFILE;
}

bool ingot_exchange_may_recover(int curl_result) {
    return !is_about_certificates(curl_result) && curl_result != CURLE_URL_MALFORMAT &&
           curl_result != CURLE_UNSUPPORTED_PROTOCOL;
}

ingot_status ingot_fail_exchange(const char *url, int curl_result, ingot_error *err) {
    const char *remedy = is_about_certificates(curl_result)        ? "; " INGOT_TRUST_REMEDY
                         : ingot_exchange_may_recover(curl_result) ? "; check the network and any proxy"
                                                                   : "";
    /* libcurl's fuller text may quote the URL. */
    return ingot_fail(err, INGOT_ERR_IO, "cannot download from %s: %s%s", ingot_url_host(url).text,
                      curl_result == CURLE_OK ? "its reply ends early" : ingot_connection_fault(curl_result), remedy);
}

static ingot_status with_cause(int os_error, ingot_status status, ingot_error *err) {
    if (err) err->os_error = os_error;
    return status;
}

#define fail_absent(err, ...) with_cause(ENOENT, ingot_fail(err, INGOT_ERR_NOT_FOUND, __VA_ARGS__), err)
#define fail_denied(err, ...) with_cause(EACCES, ingot_fail(err, INGOT_ERR_IO, __VA_ARGS__), err)

ingot_status ingot_fail_server_reply(const char *url, const ingot_reply *reply, ingot_error *err) {
    const ingot_host host = ingot_url_host(url);
    const long status = reply->status;
    if (status == 404 || status == 410) return fail_absent(err, "not found on %s (HTTP %ld)", host.text, status);
    if (status == 401 || status == 403) return fail_denied(err, "%s denies access (HTTP %ld)", host.text, status);
    if (status == 416)
        return ingot_fail(err, INGOT_ERR_TRUNCATED, "the file on %s is shorter than it was (HTTP 416)", host.text);
    if (status == 429)
        return ingot_fail(err, INGOT_ERR_IO, "%s limits the rate of requests (HTTP 429); try again later", host.text);
    return ingot_fail(err, INGOT_ERR_IO, "cannot download from %s: it answers HTTP %ld%s", host.text, status,
                      status >= 500 ? "; try again later" : "");
}

static bool header_has(const ingot_reply *reply, const char *name, const char *text) {
    const char *value = ingot_reply_header(reply, name);
    return value && strstr(value, text);
}

/* The hub's own text is never quoted, as it may repeat the token. */
ingot_status ingot_fail_hub_reply(const char *url, const char *token, const ingot_reply *reply, ingot_error *err) {
    const char *remedy = token ? "use a token that may read it (HF_TOKEN, or else the one from 'hf auth login')"
                               : "set HF_TOKEN to a token that may read it, or run 'hf auth login'";
    const long status = reply->status;
    if (header_has(reply, "X-Error-Code", "GatedRepo"))
        return fail_absent(err, "the repository is gated: accept its terms on its page on the hub, and %s", remedy);
    if (header_has(reply, "X-Error-Code", "RevisionNotFound"))
        return fail_absent(err, "revision not found: the repository has no such branch, tag or commit");
    if (header_has(reply, "X-Error-Code", "EntryNotFound")) return fail_absent(err, "not found in the repository");
    if (token && status == 401 &&
        (header_has(reply, "X-Error-Message", "Invalid credentials") ||
         header_has(reply, "X-Error-Message", "expired")))
        return fail_absent(err, "the hub rejects the token as invalid or expired; %s", remedy);
    if (header_has(reply, "X-Error-Code", "RepoNotFound") || status == 401 || status == 404)
        return fail_absent(err, "repository not found: check its name, or if it is private, %s", remedy);
    if (status == 403) return fail_denied(err, "the hub denies access (HTTP 403); %s", remedy);
    if (status == 429 && !token) {
        return ingot_fail(err, INGOT_ERR_IO,
                          "the hub limits the rate of requests (HTTP 429); try again later, or set HF_TOKEN to a "
                          "token, which raises the limit");
    }
    return ingot_fail_server_reply(url, reply, err);
}

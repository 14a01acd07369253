/* The part of connection.h that is the same on every system. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "source/http/connection.h"
#include "source/http/environment.h"

const char *ingot_reply_header(const ingot_reply *reply, const char *name) {
    const char *lines = (const char *)reply->headers.data;
    for (size_t at = 0; at < reply->headers.size; at += strlen(lines + at) + 1) {
        if (!ingot_starts_with_any_case(lines + at, name) || lines[at + strlen(name)] != ':') continue;
        const char *value = lines + at + strlen(name) + 1;
        return value + strspn(value, " \t");
    }
    return NULL;
}

bool ingot_take_count(const char **text, uint64_t *out) {
    enum { MOST_DIGITS = 18 };
    const size_t digits = *text ? strspn(*text, "0123456789") : 0;
    if (digits == 0 || digits > MOST_DIGITS) return false;
    *out = strtoull(*text, NULL, 10);
    *text += digits;
    return true;
}

int ingot_silent_seconds(void) {
    enum { USUAL = 30, MOST = 86400 };
    const char *timeout = ingot_variable("HF_HUB_DOWNLOAD_TIMEOUT");
    uint64_t seconds;
    return ingot_take_count(&timeout, &seconds) && seconds > 0 ? (int)ingot_min(seconds, MOST) : USUAL;
}

void ingot_request_headers(const ingot_http_request *request, const char *ending, size_t ending_size,
                           ingot_bytes *out) {
    ingot_bytes_text(out, "Accept-Encoding: identity");
    ingot_bytes_append(out, ending, ending_size);
    if (request->token) {
        ingot_bytes_printf(out, "Authorization: Bearer %s", request->token);
        ingot_bytes_append(out, ending, ending_size);
    }
    if (request->count > 0) {
        ingot_bytes_printf(out, "Range: bytes=%" PRIu64 "-%" PRIu64, request->first,
                           request->first + request->count - 1);
        ingot_bytes_append(out, ending, ending_size);
    }
}

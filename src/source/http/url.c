#include "source/http/url.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

bool ingot_is_url(const char *text) {
    return ingot_starts_with_any_case(text, "http://") || ingot_starts_with_any_case(text, "https://");
}

static size_t scheme_length(const char *url) { return strcspn(url, ":") + strlen("://"); }

size_t ingot_url_origin_length(const char *url) {
    return scheme_length(url) + strcspn(url + scheme_length(url), "/?#");
}

bool ingot_url_same_origin(const char *a, const char *b) {
    const size_t length = ingot_url_origin_length(a);
    return length == ingot_url_origin_length(b) && ingot_same_ignoring_case(a, b, length);
}

static size_t host_start(const char *url) {
    size_t start = ingot_url_origin_length(url);
    while (start > scheme_length(url) && url[start - 1] != '@') start--;
    return start;
}

void ingot_url_append_without_secrets(ingot_bytes *out, const char *url) {
    ingot_bytes_append(out, url, scheme_length(url));
    ingot_bytes_append(out, url + host_start(url), strcspn(url + host_start(url), "?#"));
    if (url[ingot_url_origin_length(url)] != '/') ingot_bytes_text(out, "/");
}

ingot_host ingot_url_host(const char *url) {
    const size_t start = host_start(url), end = ingot_url_origin_length(url);
    ingot_host host;
    snprintf(host.text, sizeof host.text, "%.*s", (int)(end - start), url + start);
    return host;
}

void ingot_url_encode(ingot_bytes *out, const char *text, const char *kept) {
    for (; *text; text++) {
        const int letter = *text | ('a' - 'A');
        if ((letter >= 'a' && letter <= 'z') || strchr("0123456789-._~", *text) || strchr(kept, *text)) {
            ingot_bytes_append(out, text, 1);
        } else {
            ingot_bytes_printf(out, "%%%02X", (unsigned char)*text);
        }
    }
}

void ingot_url_decode(ingot_bytes *out, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        char digits[3] = {0};
        if (text[i] == '%' && i + 2 < length) memcpy(digits, text + i + 1, 2);
        const unsigned long byte = strspn(digits, INGOT_HEX_DIGITS) == 2 ? strtoul(digits, NULL, 16) : 0;
        ingot_bytes_number(out, byte ? byte : (unsigned char)text[i], 1);
        if (byte) i += 2;
    }
}

/* URLs as text. */
#ifndef INGOT_SOURCE_HTTP_URL_H
#define INGOT_SOURCE_HTTP_URL_H

#include "base/bytes.h"

/* Whether it starts with http:// or https://. Each `url` below does. */
bool ingot_is_url(const char *text);

/* Where the path starts: the length of the scheme, any user's name and password, the host and the port. */
size_t ingot_url_origin_length(const char *url);
/* Whether those are spelled alike. */
bool ingot_url_same_origin(const char *a, const char *b);

/* The host and port, which is all of a URL that a message may show: the rest can hold a secret. */
typedef struct {
    char text[128];
} ingot_host;
ingot_host ingot_url_host(const char *url);

/* Appends a URL with no user's name, password, query or fragment, and with a path of at least "/". */
void ingot_url_append_without_secrets(ingot_bytes *out, const char *url);
/* Appends `text`, with a percent escape for each byte but letters, digits, "-._~" and those in `kept`. */
void ingot_url_encode(ingot_bytes *out, const char *text, const char *kept);
/* Appends `length` bytes of `text` with their escapes undone, but for %00. */
void ingot_url_decode(ingot_bytes *out, const char *text, size_t length);

#define INGOT_HEX_DIGITS "0123456789abcdefABCDEF"

#endif

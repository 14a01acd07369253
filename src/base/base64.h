/* Base64, from nettle. */
#ifndef INGOT_BASE_BASE64_H
#define INGOT_BASE_BASE64_H

#include "base/bytes.h"

/* Both append to `out`. The first returns false if the text is not base64, or if memory runs out. */
bool ingot_base64_decode(const char *text, size_t length, ingot_bytes *out);
void ingot_base64_encode(const void *data, size_t size, ingot_bytes *out);

#endif

/* Base64, with padding. */
#ifndef INGOT_BASE_BASE64_H
#define INGOT_BASE_BASE64_H

#include "base/bytes.h"

/* Both append to `out`. The first skips white space, and returns false if the rest is not base64 or if memory
 * runs out. */
bool ingot_base64_decode(const char *text, size_t length, ingot_bytes *out);
void ingot_base64_encode(const void *data, size_t size, ingot_bytes *out);

#endif

/* Writing HTML. Whatever comes from a file goes through these, so that it stays text. */
#ifndef INGOT_CONVERT_TOOLS_PAGE_HTML_H
#define INGOT_CONVERT_TOOLS_PAGE_HTML_H

#include "base/bytes.h"

/* Control characters and marks that reorder text are spelled out, and bytes that are not UTF-8 become U+FFFD. */
void ingot_html_text(ingot_bytes *out, const char *text, size_t length);
void ingot_html_string(ingot_bytes *out, const char *text);

/* To three digits. */
void ingot_html_number(ingot_bytes *out, double number);

#endif

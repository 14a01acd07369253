/* Regular expressions in Perl's syntax, from PCRE2. A pattern is used by one thread at a time. */
#ifndef INGOT_BASE_PATTERN_H
#define INGOT_BASE_PATTERN_H

#include <ingot/error.h>

typedef struct ingot_pattern ingot_pattern;

/* Fails with INGOT_ERR_INVALID_ARGUMENT, quoting the pattern. */
ingot_status ingot_pattern_compile(const char *source, size_t length, ingot_pattern **out, ingot_error *err);
void ingot_pattern_free(ingot_pattern *pattern);

/* Looks anywhere in the text. A search that takes too long is an error, never a miss. */
ingot_status ingot_pattern_search(ingot_pattern *pattern, const char *text, bool *found, ingot_error *err);

/* Replaces every match. Groups are $1 or \1 in the replacement, and $$ is a dollar sign. The caller frees `*out`. */
ingot_status ingot_pattern_replace(ingot_pattern *pattern, const char *text, const char *replacement, char **out,
                                   ingot_error *err);

#endif

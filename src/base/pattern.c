#include "base/pattern.h"

#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/bytes.h"
#include "base/checked.h"

struct ingot_pattern {
    pcre2_code *code;
    pcre2_match_data *match;
    char quoted[201]; /* The start of its source, for messages. */
};

static ingot_status fail_pattern(const ingot_pattern *pattern, int code, ingot_error *err) {
    if (code == PCRE2_ERROR_NOMEMORY || code == PCRE2_ERROR_HEAP_FAILED) return ingot_fail_memory(err);
    PCRE2_UCHAR cause[200];
    pcre2_get_error_message(code, cause, sizeof cause);
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "bad regular expression pattern '%s': %s", pattern->quoted,
                      cause);
}

ingot_status ingot_pattern_compile(const char *source, size_t length, ingot_pattern **out, ingot_error *err) {
    *out = NULL;
    ingot_pattern *pattern = calloc(1, sizeof *pattern);
    if (!pattern) return ingot_fail_memory(err);
    memcpy(pattern->quoted, source, ingot_min(length, sizeof pattern->quoted - 1));
    int code;
    PCRE2_SIZE offset;
    pattern->code = pcre2_compile((PCRE2_SPTR)source, length, 0, &code, &offset, NULL);
    if (pattern->code) pattern->match = pcre2_match_data_create_from_pattern(pattern->code, NULL);
    if (pattern->match) {
        *out = pattern;
        return INGOT_OK;
    }
    const ingot_status status = fail_pattern(pattern, pattern->code ? PCRE2_ERROR_NOMEMORY : code, err);
    ingot_pattern_free(pattern);
    return status;
}

void ingot_pattern_free(ingot_pattern *pattern) {
    if (!pattern) return;
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
    free(pattern);
}

ingot_status ingot_pattern_search(ingot_pattern *pattern, const char *text, bool *found, ingot_error *err) {
    const int result = pcre2_match(pattern->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0, pattern->match, NULL);
    *found = result >= 0;
    return *found || result == PCRE2_ERROR_NOMATCH ? INGOT_OK : fail_pattern(pattern, result, err);
}

/* PCRE2 knows only the dollar form of a group. */
static void respell_groups(const char *replacement, ingot_bytes *out) {
    ingot_bytes_extend(out, 0);
    for (const char *at = replacement; *at; at++) {
        if (at[0] == '\\' && at[1] >= '0' && at[1] <= '9') {
            ingot_bytes_printf(out, "${%c}", *++at);
        } else {
            ingot_bytes_append(out, at, 1);
        }
    }
}

static ingot_status substitute(ingot_pattern *pattern, const char *text, const ingot_bytes *replacement,
                               ingot_bytes *out, ingot_error *err) {
    const uint32_t flags = PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH | PCRE2_SUBSTITUTE_UNSET_EMPTY;
    for (PCRE2_SIZE size = strlen(text) + replacement->size + 1; ingot_bytes_extend(out, size - out->size);) {
        const int result =
            pcre2_substitute(pattern->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, flags, pattern->match, NULL,
                             replacement->data, replacement->size, out->data, &size);
        if (result >= 0) return INGOT_OK;
        if (result != PCRE2_ERROR_NOMEMORY || size <= out->size) return fail_pattern(pattern, result, err);
    }
    return ingot_fail_memory(err);
}

ingot_status ingot_pattern_replace(ingot_pattern *pattern, const char *text, const char *replacement, char **out,
                                   ingot_error *err) {
    *out = NULL;
    ingot_bytes respelled = {0}, result = {0};
    respell_groups(replacement, &respelled);
    ingot_status status = ingot_bytes_check(&respelled, err);
    if (status == INGOT_OK) status = substitute(pattern, text, &respelled, &result, err);
    if (status == INGOT_OK) status = ingot_bytes_take_text(&result, out, err);
    ingot_bytes_free(&respelled);
    ingot_bytes_free(&result);
    return status;
}

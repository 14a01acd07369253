#include "base/number_text.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/float_mode.h"

bool ingot_parse_u64(const char *text, size_t length, uint64_t *out) {
    uint64_t value = 0;
    for (size_t i = 0; i < length; i++) {
        const unsigned digit = (unsigned)(text[i] - '0');
        if (digit > 9 || !ingot_checked_mul(value, 10, &value) || !ingot_checked_add(value, digit, &value))
            return false;
    }
    if (length > 0) *out = value;
    return length > 0;
}

bool ingot_parse_i64(const char *text, size_t length, int64_t *out) {
    const bool negative = length > 0 && text[0] == '-';
    uint64_t magnitude;
    if (!ingot_parse_u64(text + negative, length - negative, &magnitude)) return false;
    if (magnitude > (uint64_t)INT64_MAX + negative) return false;
    *out = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

/* If it cannot be made it stays 0, with which uselocale() changes nothing. */
static locale_t plain_locale;
static void make_plain_locale(void) { plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

static locale_t use_plain_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_plain_locale);
    return uselocale(plain_locale);
}

bool ingot_parse_double(const char *text, double *out) {
    const locale_t callers = use_plain_locale();
    const ingot_float_mode mode = ingot_float_mode_enter();
    char *end;
    const double value = strtod(text, &end);
    ingot_float_mode_leave(mode);
    uselocale(callers);
    if (end == text || *end) return false;
    *out = value;
    return true;
}

void ingot_format_float(double value, bool single, char out[INGOT_NUMBER_TEXT_SIZE]) {
    if (!isfinite(value)) {
        snprintf(out, INGOT_NUMBER_TEXT_SIZE, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    const locale_t callers = use_plain_locale();
    /* %g drops trailing zeros, so starting at the digits that always survive still finds short forms. */
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        if (snprintf(out, INGOT_NUMBER_TEXT_SIZE, "%.*g", digits, value) < 0) break;
        if ((single ? (double)strtof(out, NULL) : strtod(out, NULL)) == value) break;
    }
    uselocale(callers);
    if (!strpbrk(out, ".e")) memcpy(out + strlen(out), ".0", sizeof ".0");
}

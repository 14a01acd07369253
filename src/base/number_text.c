#include "base/number_text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/float_mode.h"
#include "os/locale.h"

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

bool ingot_parse_double(const char *text, double *out) {
    const ingot_float_mode mode = ingot_float_mode_enter();
    char *end;
    const double value = ingot_os_parse_double(text, &end);
    ingot_float_mode_leave(mode);
    if (end == text || *end) return false;
    *out = value;
    return true;
}

void ingot_format_float(double value, bool single, char out[INGOT_NUMBER_TEXT_SIZE]) {
    if (!isfinite(value)) {
        snprintf(out, INGOT_NUMBER_TEXT_SIZE, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    /* %g drops trailing zeros, so starting at the digits that always survive still finds short forms. */
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        ingot_os_print_double(out, INGOT_NUMBER_TEXT_SIZE, digits, value);
        if ((single ? (double)ingot_os_parse_float(out, NULL) : ingot_os_parse_double(out, NULL)) == value) break;
    }
    if (!strpbrk(out, ".e")) memcpy(out + strlen(out), ".0", sizeof ".0");
}

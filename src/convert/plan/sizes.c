#include "convert/plan/sizes.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/number_text.h"
#include "base/text.h"

/* K, M, G and T are powers of 1000, unless an "i" follows. 0 if it is no unit. */
static double size_of_unit(const char *unit) {
    static const char *const prefixes[] = {"K", "M", "G", "T"};
    double size = 1;
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes && size == 1; i++) {
        if (!ingot_starts_with_any_case(unit, prefixes[i])) continue;
        const bool is_binary = ingot_starts_with_any_case(++unit, "i");
        unit += is_binary;
        for (size_t step = 0; step <= i; step++) size *= is_binary ? 1024 : 1000;
    }
    return unit[ingot_starts_with_any_case(unit, "B")] ? 0 : size;
}

static bool read_size(const char *text, uint64_t *out) {
    char digits[INGOT_NUMBER_TEXT_SIZE];
    const size_t length = strspn(text, "0123456789.");
    snprintf(digits, sizeof digits, "%.*s", (int)length, text);
    double number;
    if (length >= sizeof digits || !ingot_parse_double(digits, &number)) return false;
    const double bytes = number * size_of_unit(text + length + (text[length] == ' '));
    *out = bytes >= 1 && bytes < 0x1p62 ? (uint64_t)bytes : 0;
    return *out > 0;
}

ingot_status ingot_read_budget(const char *entry, ingot_request *request, ingot_error *err) {
    if (request->bits) {
        request->bits = entry;
        if (ingot_parse_double(entry, &request->most_bits) && request->most_bits > 0 && isfinite(request->most_bits))
            return INGOT_OK;
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "--bits needs a number above 0, such as 4.5, not '%.100s'",
                          entry);
    }
    request->size = entry;
    if (read_size(entry, &request->most_bytes)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "--size needs a size such as 500M, 4G or 2GiB, not '%.100s'",
                      entry);
}

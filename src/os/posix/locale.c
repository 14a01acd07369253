#include "os/locale.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if defined(__APPLE__)
#include <xlocale.h>
#endif

#include "os/thread.h"

/* If it cannot be made it stays 0, with which uselocale() changes nothing. */
static locale_t plain_locale;
static void make_plain_locale(void) { plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

static locale_t plain(void) {
    static ingot_os_once once = INGOT_OS_ONCE_INIT;
    ingot_os_run_once(&once, make_plain_locale);
    return plain_locale;
}

double ingot_os_parse_double(const char *text, char **end) {
    const locale_t callers = uselocale(plain());
    const double value = strtod(text, end);
    uselocale(callers);
    return value;
}

float ingot_os_parse_float(const char *text, char **end) {
    const locale_t callers = uselocale(plain());
    const float value = strtof(text, end);
    uselocale(callers);
    return value;
}

void ingot_os_print_double(char *out, size_t size, int digits, double value) {
    const locale_t callers = uselocale(plain());
    snprintf(out, size, "%.*g", digits, value);
    uselocale(callers);
}

/* strerror is not thread-safe, and strerror_r has two rival signatures. */
void ingot_os_describe_error(int cause, char *out, size_t size) {
#if defined(__APPLE__)
    strerror_r(cause, out, size);
#else
    snprintf(out, size, "%s", plain() ? strerror_l(cause, plain()) : "system error");
#endif
}

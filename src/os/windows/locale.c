#include "os/locale.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/thread.h"

/* If it cannot be made it stays NULL, which stands for the caller's. */
static _locale_t plain_locale;
static void make_plain_locale(void) { plain_locale = _create_locale(LC_ALL, "C"); }

static _locale_t plain(void) {
    static ingot_os_once once = INGOT_OS_ONCE_INIT;
    ingot_os_run_once(&once, make_plain_locale);
    return plain_locale;
}

double ingot_os_parse_double(const char *text, char **end) { return _strtod_l(text, end, plain()); }
float ingot_os_parse_float(const char *text, char **end) { return _strtof_l(text, end, plain()); }

/* The runtime's functions that take a locale round in an older way, so the point is put right afterwards. */
void ingot_os_print_double(char *out, size_t size, int digits, double value) {
    snprintf(out, size, "%.*g", digits, value);
    char *point = strchr(out, *localeconv()->decimal_point);
    if (point) *point = '.';
}

void ingot_os_describe_error(int cause, char *out, size_t size) {
    snprintf(out, size, "%s",
             cause == EBUSY    ? "Another program has it open"
             : cause == EILSEQ ? "Windows does not allow that name"
                               : strerror(cause));
}

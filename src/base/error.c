#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "os/locale.h"

void ingot_error_set(ingot_error *err, ingot_status status, const char *format, ...) {
    if (!err) return;
    err->status = status;
    err->os_error = 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
}

void ingot_error_set_os(ingot_error *err, ingot_status status, int os_error, const char *action) {
    if (!err) return;
    char cause[128];
    ingot_os_describe_error(os_error, cause, sizeof cause);
    ingot_error_set(err, status, "%s: %s", action, cause);
    err->os_error = os_error;
}

void ingot_error_locate(ingot_error *err, const char *kind, const char *name) {
    enum { KEPT_AT_EACH_END = 140, LONGEST_NAME = 2 * KEPT_AT_EACH_END + 3 };
    if (!err) return;
    char shortened[LONGEST_NAME + 1];
    const size_t length = strlen(name);
    if (length > LONGEST_NAME) {
        snprintf(shortened, sizeof shortened, "%.*s...%s", KEPT_AT_EACH_END, name, name + length - KEPT_AT_EACH_END);
        name = shortened;
    }
    const ingot_error cause = *err;
    if (kind) {
        ingot_error_set(err, cause.status, "%s '%s': %s", kind, name, cause.message);
    } else {
        ingot_error_set(err, cause.status, "%s: %s", name, cause.message);
    }
    err->os_error = cause.os_error;
}

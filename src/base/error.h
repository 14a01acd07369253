/* Building errors. The place that finds a fault gives the cause; callers add the tensor and the file. */
#ifndef INGOT_BASE_ERROR_H
#define INGOT_BASE_ERROR_H

#include <errno.h>

#include <ingot/error.h>

#define INGOT_PRINTF(format_at) __attribute__((format(printf, (format_at), (format_at) + 1)))

INGOT_PRINTF(3) void ingot_error_set(ingot_error *err, ingot_status status, const char *format, ...);
void ingot_error_set_os(ingot_error *err, ingot_status status, int os_error, const char *action);
/* Puts "KIND 'NAME': ", or "NAME: " if `kind` is NULL, before the message. A long name loses its middle, so that
 * the cause always fits. */
void ingot_error_locate(ingot_error *err, const char *kind, const char *name);

/* A macro, so that compilers and analysers see which status comes back. */
#define ingot_fail(err, status, ...) (ingot_error_set(err, status, __VA_ARGS__), (ingot_status)(status))
#define ingot_fail_memory(err) ingot_fail(err, INGOT_ERR_NO_MEMORY, "out of memory")

/* "ACTION: what errno says". */
static inline ingot_status ingot_fail_os(ingot_error *err, int os_error, const char *action) {
    const ingot_status status = os_error == ENOENT   ? INGOT_ERR_NOT_FOUND
                                : os_error == ENOMEM ? INGOT_ERR_NO_MEMORY
                                                     : INGOT_ERR_IO;
    ingot_error_set_os(err, status, os_error, action);
    return status;
}

/* For the result of a call into os/, which is 0 or an errno value. */
static inline ingot_status ingot_check_os(int result, const char *action, ingot_error *err) {
    return result == 0 ? INGOT_OK : ingot_fail_os(err, result, action);
}

/* These pass `status` through, and add the place if it is a failure. */
static inline ingot_status ingot_in(const char *kind, const char *name, ingot_status status, ingot_error *err) {
    if (status != INGOT_OK) ingot_error_locate(err, kind, name);
    return status;
}

static inline ingot_status ingot_in_file(const char *path, ingot_status status, ingot_error *err) {
    return path ? ingot_in(NULL, path, status, err) : status;
}

static inline ingot_status ingot_in_tensor(const char *name, ingot_status status, ingot_error *err) {
    return ingot_in("tensor", name, status, err);
}

/* Returns on failure, so it is for code that holds nothing yet. */
#define INGOT_TRY(call)                                    \
    do {                                                   \
        const ingot_status tried_status = (call);          \
        if (tried_status != INGOT_OK) return tried_status; \
    } while (0)

/* Guards a public function against NULL arguments. */
#define INGOT_REQUIRE(condition, err)                                                                        \
    do {                                                                                                     \
        if (!(condition))                                                                                    \
            return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "%s: a required argument is NULL", __func__); \
    } while (0)

#endif

/* What every C test includes. */
#ifndef INGOT_TESTS_TEST_H
#define INGOT_TESTS_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <ingot/error.h>

/* Calls under these macros pass `&err`, which the macro declares. */
#define assert_ok(call)                                      \
    do {                                                     \
        ingot_error err = {0};                               \
        if ((call) != INGOT_OK) fail_msg("%s", err.message); \
    } while (0)

#define assert_fails(call, wanted_status, words)                                                  \
    do {                                                                                          \
        ingot_error err = {0};                                                                    \
        assert_int_equal((call), (wanted_status));                                                \
        assert_int_equal(err.status, (wanted_status));                                            \
        if (!strstr(err.message, (words))) fail_msg("\"%s\" lacks \"%s\"", err.message, (words)); \
    } while (0)

/* SplitMix64, so that a seed gives the same cases everywhere. */
static inline uint64_t test_random(uint64_t *state) {
    uint64_t z = *state += 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

/* A file of tests/data, with a NUL after it. The caller frees it. */
static inline void *test_read_data(const char *name, size_t *size) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", TEST_DATA, name);
    FILE *file = fopen(path, "rb");
    if (!file) abort();
    fseek(file, 0, SEEK_END);
    *size = (size_t)ftell(file);
    rewind(file);
    char *bytes = calloc(*size + 1, 1);
    assert_int_equal(fread(bytes, 1, *size, file), *size);
    fclose(file);
    return bytes;
}

#endif

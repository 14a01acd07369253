/* What every public header shares. */
#ifndef INGOT_API_H
#define INGOT_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INGOT_VERSION "1.1.0"

#if defined(__GNUC__) && !defined(_WIN32)
#define INGOT_API __attribute__((visibility("default")))
#else
#define INGOT_API
#endif

#ifdef __cplusplus
#define INGOT_BEGIN_DECLS extern "C" {
#define INGOT_END_DECLS }
#else
#define INGOT_BEGIN_DECLS
#define INGOT_END_DECLS
#endif

INGOT_BEGIN_DECLS

/* The version of the library that is running, which may be later than INGOT_VERSION. */
INGOT_API const char *ingot_version(void);

/* Frees text that the library allocated for the caller. Takes NULL. */
INGOT_API void ingot_free(void *memory);

INGOT_END_DECLS

#endif

/* How calls fail. The library never prints, exits or aborts. */
#ifndef INGOT_ERROR_H
#define INGOT_ERROR_H

#include <ingot/api.h>

INGOT_BEGIN_DECLS

/* The numbers are fixed for good; new ones may be added. */
typedef enum ingot_status {
    INGOT_OK = 0,
    INGOT_ERR_INVALID_ARGUMENT = 1,
    INGOT_ERR_NO_MEMORY = 2,
    INGOT_ERR_OVERFLOW = 3, /* A size does not fit its integer type. */
    INGOT_ERR_IO = 4,
    INGOT_ERR_NOT_FOUND = 5,
    INGOT_ERR_EXISTS = 6,
    INGOT_ERR_CANCELLED = 7,
    INGOT_ERR_UNSUPPORTED = 8, /* The input may be sound, but ingot does not handle it. */
    INGOT_ERR_UNKNOWN_FORMAT = 9,
    INGOT_ERR_TRUNCATED = 10,
    INGOT_ERR_BAD_FILE = 11,
    INGOT_ERR_BAD_JSON = 12,
    INGOT_ERR_NOT_FINITE = 13,   /* NaN or infinity, for a type that has neither. */
    INGOT_ERR_OUT_OF_RANGE = 14, /* A finite value that the type cannot hold. */
    INGOT_ERR_UNSUPPORTED_DTYPE = 15,
    INGOT_ERR_PARTIAL_QUANTIZED_BLOCK = 16,
    INGOT_ERR_STORAGE_TOO_SMALL = 17,
    INGOT_ERR_INDEX_OUT_OF_BOUNDS = 18,
    INGOT_ERR_BAD_SHAPE = 19,
    INGOT_ERR_BAD_COMPONENT = 20,
    INGOT_ERR_BAD_PADDING = 21,
    INGOT_ERR_SHAPE_MISMATCH = 22,
    INGOT_ERR_BAD_STRIDES = 23,
    INGOT_ERR_OVERLAP = 24,
    INGOT_ERR_SPAN_MISMATCH = 25,
    INGOT_ERR_BAD_TILE = 26,
    INGOT_ERR_PADDING_REQUIRED = 27,
    INGOT_ERR_PADDING_NOT_MINIMAL = 28,
    INGOT_ERR_QUANTIZED_ELEMENT_ACCESS = 29,
    INGOT_ERR_DTYPE_MISMATCH = 30,
    INGOT_ERR_BAD_LENGTH = 31,
    INGOT_ERR_BACKEND_UNAVAILABLE = 32,
    INGOT_ERR_WRONG_BACKEND = 33,
    INGOT_ERR_EMPTY_BUNDLE = 34,
    INGOT_ERR_ALREADY_BUNDLED = 35,
    INGOT_ERR_NOT_BUNDLED = 36,
    INGOT_ERR_BAD_SLOT_LAYOUT = 37,
    INGOT_ERR_MISALIGNED = 38,
    INGOT_ERR_BAD_ENCODING = 39,
    INGOT_ERR_BAD_TREE = 40,
    INGOT_ERR_BAD_SCHEMA = 41,
    INGOT_ERR_LIMIT_EXCEEDED = 42,
    INGOT_ERR_NO_DEVICE_MEMORY = 43,
    INGOT_ERR_DEVICE = 44
} ingot_status;

#define INGOT_ERROR_MESSAGE_SIZE 1024

/* Owned by the caller, and written only by a call that fails. Every `err` argument may be NULL. */
typedef struct ingot_error {
    ingot_status status;
    int os_error; /* The errno behind the failure, or 0. */
    /* The file, the tensor and the cause. Names appear as the file has them, so escape control characters
     * before showing this on a terminal. */
    char message[INGOT_ERROR_MESSAGE_SIZE];
} ingot_error;

INGOT_END_DECLS

#endif

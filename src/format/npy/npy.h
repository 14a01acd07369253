/* npy: a Python dict that describes one array, and then its values. npz members are the same. */
#ifndef INGOT_FORMAT_NPY_H
#define INGOT_FORMAT_NPY_H

#include "format/container.h"

enum {
    INGOT_NPY_MAGIC_BYTES = 6,
    INGOT_NPY_ALIGNMENT = 64, /* Of the values, in what we write. */
    INGOT_NPY_MAX_HEADER_BYTES = 1 << 20
};

extern const ingot_container ingot_npy;

typedef struct {
    /* Empty, or what the array holds if that is no tensor. Then `dtype` means nothing and `data_bytes` is 0. */
    char other_type[200];
    ingot_dtype dtype;
    size_t raw_width; /* 0, or the bytes of each value of an array that has no type. */
    bool is_big_endian, is_fortran;
    size_t rank;
    uint64_t shape[INGOT_MAX_RANK];
    uint64_t data_start, data_bytes;
} ingot_npy_header;

bool ingot_npy_has_magic(const uint8_t head[INGOT_NPY_MAGIC_BYTES]);
bool ingot_npy_holds(ingot_dtype dtype);

/* Reads nothing past the header, and does not check that the values are there. `named` is NULL, or the dtypes that
 * raw bytes have, as in ingot_open_options. */
ingot_status ingot_npy_header_read(const ingot_buffer *bytes, const char *named, ingot_npy_header *out,
                                   ingot_error *err);
/* Gives the header the dtype in `named` that is `width` bytes wide, if there is one. Fails for a bad name. */
ingot_status ingot_npy_take_named(const char *named, size_t width, ingot_npy_header *header, ingot_error *err);
/* Appends the magic and the header. */
void ingot_npy_header_write(ingot_bytes *out, const ingot_tensor_info *info);

/* The tensor in `bytes`, which hold the header and all the values. */
ingot_status ingot_npy_tensor(ingot_buffer *bytes, const ingot_npy_header *header, ingot_tensor **out,
                              ingot_error *err);

/* Neither npy nor npz has room for any. */
void ingot_npy_warn_of_metadata(ingot_output *output);

#endif

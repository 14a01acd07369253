/* The kernels behind quantized checkpoints, whose codes and scales lie in separate tensors. They work on a run of one
 * row, by way of codes that are a byte each. Like codecs, they check nothing and assume the default float mode. */
#ifndef INGOT_CODEC_PACKINGS_H
#define INGOT_CODEC_PACKINGS_H

#include "codec/codec.h"

enum {
    INGOT_UNPACK_STEP = 64,                     /* Unpacking rounds its count up to a multiple of this. */
    INGOT_UNPACK_SLACK = 4 * INGOT_UNPACK_STEP, /* So it may read, or write, this many bytes past the end. */
    INGOT_BAND = 16,                            /* The rows of a band. */
    INGOT_BAND_STEP = 32,                       /* Fields of any width fill whole words after this many columns. */
};

/* What a code stands for. */
typedef enum {
    INGOT_LEVELS_UNSIGNED, /* Itself. Only these may have biases. */
    INGOT_LEVELS_SIGNED,   /* Itself, as an int8_t. */
    INGOT_LEVELS_E4M3,
    INGOT_LEVELS_E5M2,
    INGOT_LEVELS_MIRRORED, /* An entry of a codebook of 16, whose last eight are the first eight negated. */
    INGOT_LEVELS_CODEBOOK, /* An entry of any codebook of 16. */
} ingot_levels;

/* value = (level - zero point) * scale + bias, with one of each for a group of `length` values. */
typedef struct {
    const float *scales;
    const float *zero_points; /* NULL if every group has `common_zero_point`. */
    const float *biases;      /* NULL if there are none. */
    float common_zero_point;
    size_t length;
    size_t lead; /* The run starts this many values into its first group. */
} ingot_row_groups;

/* One group's numbers for each row of a band. */
typedef struct {
    float scales[INGOT_BAND], zero_points[INGOT_BAND];
} ingot_band_group;

/* Up to INGOT_BAND rows of codes, whose columns each name their group. A row is a little-endian bit string, and its
 * 32-bit words lie beside those of the other rows. Everything is read as if there were INGOT_BAND rows, and a multiple
 * of INGOT_BAND_STEP columns. */
typedef struct {
    const uint8_t *words;
    size_t word_stride; /* In bytes, from one word of a row to its next. */
    unsigned bits;      /* 2, 3, 4 or 8. */
    size_t rows;
    size_t lead, columns; /* The columns that are wanted, and how many come before them. */
    const int32_t *group_of_column;
    const ingot_band_group *groups;
} ingot_band;

typedef struct ingot_unpacker {
    /* Fields of 2 to 6 bits from a little-endian bit string. */
    void (*fields)(const uint8_t *src, unsigned bits, uint8_t *codes, size_t count);
    /* Nibbles, the high one of each byte first. */
    void (*high_nibbles_first)(const uint8_t *src, uint8_t *codes, size_t count);
    /* The field at bit `shift` of each unit, of 1 or 4 bytes. */
    void (*plane)(const uint8_t *src, size_t unit, unsigned shift, unsigned bits, uint8_t *codes, size_t count);
    /* Gives each row of a band its own `count` words, side by side, or up to the next multiple of INGOT_BAND. */
    void (*rows_of_band)(const uint8_t *words, size_t word_stride, size_t count, uint8_t *rows, size_t row_stride);

    /* It may read up to INGOT_UNPACK_STEP codes past the end. With `stream`, `dst` bypasses the cache where it can, and
     * `end_streaming` must follow the last call. */
    void (*scale_codes)(const uint8_t *codes, ingot_levels levels, const float *codebook,
                        const ingot_row_groups *groups, float *dst, size_t count, bool stream);
    void (*scale_band)(const ingot_band *band, uint8_t *dst, ptrdiff_t stride_bytes, bool stream);
    void (*end_streaming)(void);
} ingot_unpacker;

typedef struct ingot_packer {
    /* Whole blocks of Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, MXFP4 or TQ2_0, which must be able to hold the codes and groups. */
    void (*blocks)(ingot_dtype dtype, const uint8_t *codes, const ingot_row_groups *groups, uint8_t *dst, size_t count);
    /* The same for Q4_0, Q4_1 or MXFP4, from codes that are still packed: two to a byte, the low nibble first. */
    void (*blocks_of_nibbles)(ingot_dtype dtype, const uint8_t *nibbles, const ingot_row_groups *groups, uint8_t *dst,
                              size_t count);

    /* In these three, the last group of `length` values may be short. A peak is the bits of a magnitude, so that a NaN
     * outranks every number. */
    void (*raise_peaks)(const float *values, size_t count, size_t length, int32_t *peaks);
    /* The peaks of the negative values, and of the others. */
    void (*raise_extremes)(const float *values, size_t count, size_t length, int32_t *below, int32_t *above);
    /* value / scale + zero point, or +0 if that has a magnitude up to `dead_zone`. The run starts a group. */
    void (*divide)(float *values, size_t count, const ingot_row_groups *groups, float dead_zone);
    /* Replaces each value with the number of the 15 rising limits that are below it. */
    void (*count_limits)(float *values, size_t count, const float *limits);
} ingot_packer;

#endif

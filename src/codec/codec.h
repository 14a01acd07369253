/* What a format implements. Each file of formats/ is compiled once per instruction set, and defines the codecs that
 * the dtype table names. Kernels check no arguments and assume the default floating-point mode. */
#ifndef INGOT_CODEC_CODEC_H
#define INGOT_CODEC_CODEC_H

#include <ingot/codec.h>

#include "dtype/dtype.h"

/* The most values that an encoder takes in one step. */
enum { INGOT_LARGEST_BATCH = 16 * INGOT_LARGEST_BLOCK };

typedef struct {
    /* NULL, or one positive weight of at most 1 per column, repeated for INGOT_LARGEST_BATCH entries past the last
     * column so that a batch can run across rows. */
    const float *importance;
    size_t columns;
    size_t first_column; /* The column of the first value. */
    ingot_overflow overflow;
    ingot_effort effort;
} ingot_encode_params;

typedef struct {
    /* Counts are in values, and whole blocks if the type is quantized. Pointers may have any alignment. */
    void (*decode)(const uint8_t *src, float *dst, size_t count);
    /* Returns `count`, or the index at which the first value or block that it refuses starts. All before that index
     * is written. NULL if the type can only be read. */
    size_t (*encode)(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params);
    /* Block formats only: the format's formula for value `i`, which `decode` must match. */
    float (*value_at)(const uint8_t *block, size_t i);
    /* Block formats only: a block within this range is never refused. Saturation clamps to it. */
    float lowest, highest;
    /* May be NULL. A quicker way to the bytes that `encode` gives for BF16 values, at the default effort and with no
     * importance. It stops short of a tail or a refusal, and returns how many values it took. */
    size_t (*encode_bf16)(const uint8_t *src, uint8_t *dst, size_t count);
} ingot_codec;

/* The codecs of one instruction set, by dtype. */
typedef struct {
    const ingot_codec *of[INGOT_DTYPE_COUNT];
    const struct ingot_unpacker *unpacker; /* These two are in packings.h. */
    const struct ingot_packer *packer;
    const struct ingot_multiplier *multiplier; /* In product.h. */
    const struct ingot_rounder *rounder;       /* In rounder.h. */
} ingot_codec_set;

extern const ingot_codec_set ingot_codecs_portable, ingot_codecs_avx2, ingot_codecs_avx512, ingot_codecs_neon;

/* The best set that the CPU runs and INGOT_ISA allows. Fails only if that variable is misspelt. */
ingot_status ingot_codecs_active(const ingot_codec_set **out, ingot_error *err);

/* The build defines INGOT_KERNEL_SUFFIX for the files that it compiles per instruction set. */
#define INGOT_JOIN_NOW(a, b) a##_##b
#define INGOT_JOIN(a, b) INGOT_JOIN_NOW(a, b)
#define INGOT_CODEC(name) INGOT_JOIN(ingot_codec_##name, INGOT_KERNEL_SUFFIX)

#endif

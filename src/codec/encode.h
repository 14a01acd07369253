/* The public codec calls, on a given instruction set. */
#ifndef INGOT_CODEC_ENCODE_H
#define INGOT_CODEC_ENCODE_H

#include "codec/codec.h"

/* Refuses numbers from a caller that are not in their enums. */
ingot_status ingot_encode_choices_check(ingot_overflow overflow, ingot_effort effort, ingot_error *err);

/* `codecs` is NULL for the active set. */
ingot_status ingot_encode_with(const ingot_codec_set *codecs, ingot_dtype dtype, const float *src, void *dst,
                               size_t rows, size_t columns, const ingot_encode_options *options, ingot_error *err);
ingot_status ingot_decode_with(const ingot_codec_set *codecs, ingot_dtype dtype, const void *src, float *dst,
                               size_t count, ingot_error *err);

#endif

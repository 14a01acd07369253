/* From any dtype to any other, with one rounding. Every conversion of values goes through here. */
#ifndef INGOT_CODEC_TRANSCODE_H
#define INGOT_CODEC_TRANSCODE_H

#include "codec/codec.h"

typedef struct {
    const ingot_codec_set *codecs;
    ingot_dtype from, to;
    ingot_encode_params params;
} ingot_transcoder;

/* Uses the active instruction set and default parameters. Fails if there is no way from `from` to `to`. */
ingot_status ingot_transcoder_init(ingot_transcoder *transcoder, ingot_dtype from, ingot_dtype to, ingot_error *err);

/* `count` is whole blocks of any quantized type involved. When a value is refused, `*refused_at` is its index and the
 * message gives only the cause, since the caller knows better where that value lies. */
ingot_status ingot_transcode(const ingot_transcoder *transcoder, const void *src, void *dst, size_t count,
                             size_t *refused_at, ingot_error *err);

/* Checks a caller's importance, and makes the form that ingot_encode_params holds. The caller gives `*out` to
 * ingot_free_aligned(). */
ingot_status ingot_importance_prepare(const float *importance, size_t columns, float **out, ingot_error *err);

#endif

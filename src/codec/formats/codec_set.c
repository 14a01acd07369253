/* Gathers the codecs of one instruction set, as the dtype table names them. */
#include "codec/packings.h"
#include "codec/product.h"
#include "codec/rounder.h"

#define DECLARE(name, bytes, elements, bits, flags, ggml_id, onnx_id, codec, spellings) \
    extern const ingot_codec INGOT_CODEC(codec);
INGOT_DTYPE_TABLE(DECLARE)
extern const ingot_unpacker INGOT_CODEC(unpacker);
extern const ingot_packer INGOT_CODEC(packer);
extern const ingot_multiplier INGOT_CODEC(multiplier);
extern const ingot_rounder INGOT_CODEC(rounder);

const ingot_codec INGOT_CODEC(none) = {0};

#define ENTRY(name, bytes, elements, bits, flags, ggml_id, onnx_id, codec, spellings) \
    [INGOT_DTYPE_##name] = &INGOT_CODEC(codec),
const ingot_codec_set INGOT_JOIN(ingot_codecs, INGOT_KERNEL_SUFFIX) = {{INGOT_DTYPE_TABLE(ENTRY)},
                                                                       &INGOT_CODEC(unpacker),
                                                                       &INGOT_CODEC(packer),
                                                                       &INGOT_CODEC(multiplier),
                                                                       &INGOT_CODEC(rounder)};

/* Encoding schemes. A dtype says what a value is; an encoding says how a storage's bytes hold it.
 * Encodings are plain values that hold no data. ingot/tensor.h has the calls that decode them. */
#ifndef INGOT_ENCODING_H
#define INGOT_ENCODING_H

#include <ingot/dtype.h>

INGOT_BEGIN_DECLS

#define INGOT_MAX_BLOCK_RANK 4

typedef enum ingot_layer_kind {
    INGOT_LAYER_GGML_BLOCK = 0,   /* ggml blocks, with their scales inside. */
    INGOT_LAYER_AFFINE_BLOCK = 1, /* Packed codes alone: value = scale * (code's value - zero point). */
    INGOT_LAYER_MX = 2            /* Reserved. */
} ingot_layer_kind;

/* Only a label: `block_shape` alone sets how many scales there are. */
typedef enum ingot_granularity { INGOT_PER_TENSOR = 0, INGOT_PER_TOKEN = 1, INGOT_PER_CHANNEL = 2 } ingot_granularity;

/* What the decoder requires of a tensor of scales or zero points. */
typedef struct ingot_requirement {
    ingot_dtype dtype;
    ingot_granularity granularity;
} ingot_requirement;

typedef struct ingot_layer {
    ingot_layer_kind kind;
    /* ggml_block: a quantized dtype, F32, F16 or BF16. affine_block: the packed dtype of the codes. */
    ingot_dtype dtype;

    /* The rest is for affine_block. One extent cuts the flattened tensor into runs; one per axis cuts it into boxes,
     * numbered row-major. Blocks at an edge may be short. */
    size_t block_rank;
    uint64_t block_shape[INGOT_MAX_BLOCK_RANK];
    ingot_requirement scale, zero_point;
    bool has_zero_point;
    bool nf4; /* U4 codes index the NormalFloat table. */
} ingot_layer;

/* All zeros is the plain encoding: a dense array of the dtype. */
typedef struct ingot_encoding {
    size_t layer_count;
    ingot_layer layers[1]; /* Outermost first. */
} ingot_encoding;

/* Makes an encoding: checks the layers, and zeroes the fields that they do not use. Every other call takes only an
 * encoding that was made so, or the plain one. Fails with INGOT_ERR_BAD_ENCODING. */
INGOT_API ingot_status ingot_encoding_from_layers(const ingot_layer *layers, size_t count, ingot_encoding *out,
                                                  ingot_error *err);

/* Whether the encoding has no layers, so that a storage's bytes are a dense array of its dtype. */
INGOT_API bool ingot_encoding_is_plain(const ingot_encoding *encoding);

/* Whether the encoding's bytes have no values without a separate tensor of scales, as those of affine_block. */
INGOT_API bool ingot_encoding_requires_scale_sibling(const ingot_encoding *encoding);

/* Whether two encodings have the same layers, field for field. */
INGOT_API bool ingot_encoding_equal(const ingot_encoding *a, const ingot_encoding *b);

/* A hash for tables, which is the same for encodings that ingot_encoding_equal() finds equal. */
INGOT_API uint64_t ingot_encoding_hash(const ingot_encoding *encoding);

INGOT_END_DECLS

#endif

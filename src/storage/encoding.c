#include <string.h>

#include <ingot/encoding.h>

#include "base/error.h"
#include "dtype/dtype.h"

#define fail_encoding(err, ...) ingot_fail(err, INGOT_ERR_BAD_ENCODING, __VA_ARGS__)

static const char *name_of(ingot_dtype dtype) {
    const char *name = ingot_dtype_name(dtype);
    return name ? name : "an unknown dtype";
}

static ingot_status read_ggml_block(const ingot_layer *given, ingot_layer *out, ingot_error *err) {
    const ingot_dtype format = given->dtype;
    if (!ingot_dtype_is_quantized(format) && format != INGOT_DTYPE_F32 && format != INGOT_DTYPE_F16 &&
        format != INGOT_DTYPE_BF16) {
        return fail_encoding(err, "ggml_block takes a quantized type, F32, F16 or BF16, not %s", name_of(format));
    }
    *out = (ingot_layer){.kind = INGOT_LAYER_GGML_BLOCK, .dtype = format};
    return INGOT_OK;
}

static ingot_status check_requirement(ingot_requirement requirement, const char *role, ingot_error *err) {
    if (!ingot_dtype_name(requirement.dtype) || ingot_dtype_is_complex(requirement.dtype) ||
        ingot_dtype_is_quantized(requirement.dtype)) {
        return fail_encoding(err, "a %s cannot be %s", role, name_of(requirement.dtype));
    }
    if ((unsigned)requirement.granularity > INGOT_PER_CHANNEL) {
        return fail_encoding(err, "%d is not a granularity, in the %s", (int)requirement.granularity, role);
    }
    return INGOT_OK;
}

static ingot_status read_affine_block(const ingot_layer *given, ingot_layer *out, ingot_error *err) {
    if (!ingot_dtype_is_packed(given->dtype)) {
        return fail_encoding(err, "affine_block takes a packed type, not %s", name_of(given->dtype));
    }
    if (given->nf4 && given->dtype != INGOT_DTYPE_U4) {
        return fail_encoding(err, "nf4 takes U4 codes, not %s", name_of(given->dtype));
    }
    if (given->block_rank == 0 || given->block_rank > INGOT_MAX_BLOCK_RANK) {
        return fail_encoding(err, "block_shape has %zu entries; it takes 1 to %d", given->block_rank,
                             INGOT_MAX_BLOCK_RANK);
    }
    *out = *given;
    for (size_t k = 0; k < INGOT_MAX_BLOCK_RANK; k++) {
        if (k >= given->block_rank) {
            out->block_shape[k] = 0;
        } else if (given->block_shape[k] == 0) {
            return fail_encoding(err, "entry %zu of block_shape is 0", k);
        }
    }
    if (!given->has_zero_point) out->zero_point = (ingot_requirement){0};
    INGOT_TRY(check_requirement(out->scale, "scale", err));
    return check_requirement(out->zero_point, "zero point", err);
}

static ingot_status read_layer(const ingot_layer *given, ingot_layer *out, ingot_error *err) {
    switch (given->kind) {
    case INGOT_LAYER_GGML_BLOCK: return read_ggml_block(given, out, err);
    case INGOT_LAYER_AFFINE_BLOCK: return read_affine_block(given, out, err);
    case INGOT_LAYER_MX: return fail_encoding(err, "the mx layer is reserved, and has no decoding");
    }
    return fail_encoding(err, "%d is not a kind of layer", (int)given->kind);
}

ingot_status ingot_encoding_from_layers(const ingot_layer *layers, size_t count, ingot_encoding *out,
                                        ingot_error *err) {
    INGOT_REQUIRE(out && (layers || count == 0), err);
    if (count > 1) return fail_encoding(err, "an encoding has at most 1 layer, not %zu", count);
    ingot_encoding encoding = {.layer_count = count};
    if (count == 1) INGOT_TRY(read_layer(layers, encoding.layers, err));
    *out = encoding;
    return INGOT_OK;
}

bool ingot_encoding_is_plain(const ingot_encoding *encoding) { return encoding->layer_count == 0; }

bool ingot_encoding_requires_scale_sibling(const ingot_encoding *encoding) {
    return encoding->layer_count > 0 && encoding->layers[0].kind == INGOT_LAYER_AFFINE_BLOCK;
}

/* Every field as a word, so that comparing and hashing never see a struct's padding. */
enum { IDENTITY_WORDS = 10 + INGOT_MAX_BLOCK_RANK };
typedef struct {
    uint64_t words[IDENTITY_WORDS];
} identity;

static identity identity_of(const ingot_encoding *encoding) {
    const ingot_layer *layer = &encoding->layers[0];
    return (identity){{encoding->layer_count, layer->kind, layer->dtype, layer->block_rank, layer->block_shape[0],
                       layer->block_shape[1], layer->block_shape[2], layer->block_shape[3], layer->scale.dtype,
                       layer->scale.granularity, layer->zero_point.dtype, layer->zero_point.granularity,
                       layer->has_zero_point, layer->nf4}};
}

bool ingot_encoding_equal(const ingot_encoding *a, const ingot_encoding *b) {
    const identity of_a = identity_of(a), of_b = identity_of(b);
    return memcmp(of_a.words, of_b.words, sizeof of_a.words) == 0;
}

uint64_t ingot_encoding_hash(const ingot_encoding *encoding) {
    const identity fields = identity_of(encoding);
    uint64_t hash = 0;
    for (size_t i = 0; i < IDENTITY_WORDS; i++) {
        hash = (hash ^ fields.words[i]) * 0x9E3779B97F4A7C15U;
        hash ^= hash >> 32;
    }
    return hash;
}

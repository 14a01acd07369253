/* The types of bitsandbytes. That of 8 bits is a weight of I8, and SCB: each row's largest magnitude, whose code is
 * 127. In those of 4 bits, blocks run over the flattened tensor, so they may cross rows.
 *
 *   weight                                   codes, the high nibble first, under any dtype's label
 *   weight.quant_map F32 [16]                their levels
 *   weight.absmax                            a scale for each block: F32, or if nested, a U8 code
 *   weight.nested_quant_map F32 [256]        the levels of those codes
 *   weight.nested_absmax F32                 a scale for each block of them
 *   weight.quant_state.bitsandbytes__TYPE    JSON, with the shape and the block sizes */
#include <inttypes.h>

#include "checkpoint/scheme.h"
#include "tensor/affine/parts.h"
#include "tensor/kinds.h"

#define NF4_STATE ".weight.quant_state.bitsandbytes__nf4"
#define FP4_STATE ".weight.quant_state.bitsandbytes__fp4"

/* The components say all that matters. */
static ingot_status prepare(const ingot_json *config, ingot_setup *out, ingot_error *err) {
    (void)out;
    return ingot_check_known(config,
                             "load_in_4bit load_in_8bit _load_in_4bit _load_in_8bit bnb_4bit_compute_dtype "
                             "bnb_4bit_quant_type bnb_4bit_use_double_quant bnb_4bit_quant_storage llm_int8_threshold "
                             "llm_int8_enable_fp32_cpu_offload llm_int8_has_fp16_weight",
                             err);
}

static ingot_status take_vector(ingot_stored_module *module, const char *suffix, const char *dtypes, uint64_t length,
                                ingot_tensor **out, ingot_error *err) {
    return ingot_module_take(module, suffix, (ingot_form){dtypes, 1, {length}}, out, err);
}

static ingot_status take_nested_scales(ingot_stored_module *module, const ingot_json *state, uint64_t blocks,
                                       ingot_tensor **out, ingot_error *err) {
    uint64_t block;
    double offset;
    INGOT_TRY(ingot_setting_count(state, "nested_blocksize", &block, err));
    if (!ingot_json_double(ingot_setting(state, "nested_offset"), &offset))
        return ingot_setting_refuse(state, "nested_offset", err);
    ingot_affine_parts parts = {.block_shape = &block};
    INGOT_TRY(take_vector(module, ".weight.absmax", "U8", blocks, &parts.codes, err));
    INGOT_TRY(take_vector(module, ".weight.nested_quant_map", INGOT_FLOATS, 256, &parts.codebook, err));
    INGOT_TRY(
        take_vector(module, ".weight.nested_absmax", INGOT_FLOATS, ingot_ceil_div(blocks, block), &parts.scales, err));
    ingot_tensor **centred = ingot_module_slot(module), **scales = ingot_module_slot(module);
    INGOT_TRY(ingot_affine_from_parts(&parts, centred, err));
    INGOT_TRY(ingot_scaled_new(*centred, 1, (float)offset, scales, err));
    *out = *scales;
    return INGOT_OK;
}

static ingot_status read_shape(const ingot_json *state, uint64_t *shape, size_t *rank, uint64_t *count,
                               ingot_error *err) {
    const ingot_json *extents = ingot_setting(state, "shape");
    *rank = 0;
    INGOT_JSON_EACH_ITEM (extent, extents) {
        if (*rank == INGOT_MAX_RANK || !ingot_json_count(extent, &shape[(*rank)++]))
            return ingot_setting_refuse(state, "shape", err);
    }
    return *rank > 0 ? ingot_shape_check(shape, *rank, count, err) : ingot_setting_refuse(state, "shape", err);
}

static ingot_status take_codes(ingot_stored_module *module, uint64_t count, ingot_affine *w, ingot_error *err) {
    ingot_tensor *levels;
    INGOT_TRY(take_vector(module, ".weight.quant_map", INGOT_FLOATS, INGOT_COUNT_OF(w->codebook), &levels, err));
    INGOT_TRY(ingot_tensor_read(levels, 0, levels->elements, INGOT_DTYPE_F32, w->codebook, err));
    INGOT_TRY(ingot_module_take(module, ".weight", (ingot_form){.rank = INGOT_ANY_RANK}, &w->codes, err));
    if (ingot_tensor_bytes(w->codes) != ingot_ceil_div(count, 2)) {
        return ingot_fail(err, INGOT_ERR_BAD_COMPONENT,
                          "component 'weight' has %" PRIu64 " bytes, but the shape in its quant_state needs %" PRIu64,
                          ingot_tensor_bytes(w->codes), ingot_ceil_div(count, 2));
    }
    return ingot_module_relabel(module, &w->codes, INGOT_DTYPE_U8, w->rows, ingot_ceil_div(w->columns, 2), err);
}

static ingot_status build_from_state(ingot_stored_module *module, const ingot_json *state, ingot_tensor **out,
                                     ingot_error *err) {
    ingot_affine w = {.packing = INGOT_CODES_HIGH_FIRST, .bits = 4, .has_codebook = true};
    uint64_t shape[INGOT_MAX_RANK], count = 0;
    size_t rank;
    INGOT_TRY(
        ingot_check_known(state, "quant_type blocksize dtype shape nested_blocksize nested_dtype nested_offset", err));
    INGOT_TRY(read_shape(state, shape, &rank, &count, err));
    INGOT_TRY(ingot_setting_count(state, "blocksize", &w.group_columns, err));
    const bool rows_stand_alone = rank > 1 && shape[rank - 1] % w.group_columns == 0 && shape[rank - 1] % 2 == 0;
    w.columns = rows_stand_alone ? shape[rank - 1] : count;
    w.rows = rows_stand_alone ? ingot_shape_product(shape, rank - 1) : 1;
    INGOT_TRY(take_codes(module, count, &w, err));

    const uint64_t blocks = ingot_ceil_div(count, w.group_columns);
    INGOT_TRY(ingot_setting(state, "nested_blocksize")
                  ? take_nested_scales(module, state, blocks, &w.scales, err)
                  : take_vector(module, ".weight.absmax", INGOT_FLOATS, blocks, &w.scales, err));
    INGOT_TRY(ingot_module_reshape(module, &w.scales, w.rows, ingot_ceil_div(w.columns, w.group_columns), err));
    if (rows_stand_alone) return ingot_module_decode_as(module, &w, shape, rank, out, err);
    INGOT_TRY(ingot_module_decode(module, &w, out, err));
    return ingot_module_reshape_as(module, out, shape, rank, err);
}

/* Old releases could store the codes in tiles for a GPU, and then said so in weight_format. */
static ingot_status build_int8(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    module->scheme = "bitsandbytes-int8";
    if (ingot_module_find(module, ".weight_format")) {
        ingot_tensor *stored;
        int64_t format;
        INGOT_TRY(ingot_module_take(module, ".weight_format", (ingot_form){.rank = INGOT_ONE_VALUE}, &stored, err));
        INGOT_TRY(ingot_tensor_read(stored, 0, 1, INGOT_DTYPE_I64, &format, err));
        if (format != 0) {
            return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "its 'weight_format' is %" PRId64 ", which is not supported",
                              format);
        }
    }
    const ingot_scaled_bytes how = {"I8", ".SCB", .factor_use = INGOT_OVER_FACTOR, .factor = 127};
    return ingot_module_decode_bytes(module, &how, out, err);
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    const ingot_entry *codes = ingot_module_find(module, ".weight");
    const bool has_absmax = ingot_module_find(module, ".weight.absmax");
    if (ingot_module_find(module, ".SCB") || (codes && codes->info.dtype == INGOT_DTYPE_I8 && !has_absmax))
        return build_int8(module, out, err);
    if (!module->config && !has_absmax) return INGOT_OK;
    const bool is_fp4 = ingot_module_find(module, FP4_STATE) ||
                        (!ingot_module_find(module, NF4_STATE) &&
                         ingot_setting_says(ingot_setting(module->config, "bnb_4bit_quant_type"), "fp4"));
    module->scheme = is_fp4 ? "bitsandbytes-fp4" : "bitsandbytes-nf4";
    ingot_json_document state;
    INGOT_TRY(ingot_module_take_json(module, is_fp4 ? FP4_STATE : NF4_STATE, &state, err));
    const ingot_status status = build_from_state(module, state.root, out, err);
    ingot_json_free(&state);
    return status;
}

const ingot_scheme ingot_bitsandbytes = {"bitsandbytes",
                                         "bitsandbytes bitsandbytes-*",
                                         {NF4_STATE, FP4_STATE, ".weight.absmax", ".weight.quant_map", ".SCB"},
                                         prepare,
                                         build,
                                         false};

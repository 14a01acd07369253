#include "tensor/affine/recode.h"

#include <math.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "tensor/affine/code_box.h"

_Static_assert(INGOT_DTYPE_COUNT <= 64, "a set of dtypes is one word");
#define ONLY(name) INGOT_DTYPE_BIT(INGOT_DTYPE_##name)
#define WITH_MINIMUM (ONLY(Q4_1) | ONLY(Q5_1))

/* The types whose value is a scale in F16 times an integer, and the range of that. */
static const struct {
    ingot_dtype dtype;
    float lowest, highest;
} centred_types[] = {
    {INGOT_DTYPE_TQ2_0, -1, 2}, {INGOT_DTYPE_Q4_0, -8, 7}, {INGOT_DTYPE_Q5_0, -16, 15}, {INGOT_DTYPE_Q8_0, -128, 127}};

static ingot_dtype_set all_centred_types(void) {
    ingot_dtype_set set = 0;
    for (size_t i = 0; i < INGOT_COUNT_OF(centred_types); i++) set |= INGOT_DTYPE_BIT(centred_types[i].dtype);
    return set;
}

static bool has_signed_codes(const ingot_affine *affine) {
    return affine->packing == INGOT_CODES_ARE_LEVELS && affine->codes->dtype == INGOT_DTYPE_I8;
}

/* The most significant bits in a level less its zero point, or 0 if that is too many to be of use. */
static int level_precision(const ingot_affine *affine) {
    if (affine->zero_points || affine->biases) return 0;
    if (affine->codes->dtype == INGOT_DTYPE_F8_E4M3) return 4;
    if (affine->codes->dtype == INGOT_DTYPE_F8_E5M2) return 0;
    if (affine->is_fp4) return 2;
    return affine->has_codebook ? 0 : (int)affine->bits - 1;
}

/* What the layout allows, before any scale is seen. */
static ingot_dtype_set possible_types(const ingot_affine *affine) {
    ingot_dtype_set set = 0;
    if (affine->is_fp4 && !affine->zero_points && affine->scales->dtype == INGOT_DTYPE_F8_E8M0) set = ONLY(MXFP4);
    if (has_signed_codes(affine)) set = ONLY(Q8_0);
    if (affine->packing != INGOT_CODES_ARE_LEVELS && !affine->has_codebook) {
        set = (affine->biases ? 0 : all_centred_types()) | (affine->bits <= 4 ? ONLY(Q4_1) : 0) |
              (affine->bits <= 5 ? ONLY(Q5_1) : 0);
    }
    for (ingot_dtype_set rest = set; rest; rest &= rest - 1) {
        const ingot_dtype dtype = (ingot_dtype)__builtin_ctzll(rest);
        const uint64_t block = ingot_dtype_block_elements(dtype);
        if (affine->group_index || affine->columns % block != 0 || affine->group_columns % block != 0)
            set &= ~INGOT_DTYPE_BIT(dtype);
    }
    return set | (level_precision(affine) > 0 && !affine->group_index ? ONLY(BF16) : 0);
}

/* Adding a power of two rounds a small magnitude to a multiple of F16's least step. There are no branches, so that
 * loops over this vectorise. */
static int32_t is_exact_in_f16(float value) {
    const float magnitude = fabsf(value);
    return (magnitude <= 65504.0F) & ((ingot_bits_of_f32(value) & 0x1FFF) == 0) &
           ((magnitude >= 0x1p-14F) | (magnitude + 0.5F - 0.5F == magnitude));
}

static bool are_exact_in_f16(const float *values, size_t count) {
    int32_t all = 1;
    for (size_t i = 0; i < count; i++) all &= is_exact_in_f16(values[i]);
    return all;
}

/* Whether each scale times any level of `precision` bits is exact in BF16, which has 8. */
static bool products_fit_bf16(const float *scales, size_t count, int precision) {
    const int spare_bits = precision == 1 ? 7 : precision >= 7 ? 0 : 7 - precision;
    int32_t all = 1;
    for (size_t i = 0; i < count; i++) {
        const float magnitude = fabsf(scales[i]);
        all &= (ingot_bits_of_f32(magnitude) << (9 + spare_bits) == 0) & (magnitude <= 0x1p118F) &
               ((magnitude >= 0x1p-117F) | (magnitude == 0));
    }
    return all;
}

static bool has_nan(const float *values, size_t count) {
    int32_t any = 0;
    for (size_t i = 0; i < count; i++) any |= values[i] != values[i];
    return any;
}

static bool are_integers_within(const float *values, size_t count, float lowest, float highest) {
    int32_t all = 1;
    for (size_t i = 0; i < count; i++)
        all &= (values[i] >= lowest) & (values[i] <= highest) & (values[i] + 0x1.8p23F - 0x1.8p23F == values[i]);
    return all;
}

static bool zero_points_are_within(const ingot_affine *affine, const ingot_group_values *groups, float lowest,
                                   float highest) {
    return groups->zero_points ? are_integers_within(groups->zero_points, groups->count, lowest, highest)
                               : are_integers_within(&affine->zero_point, 1, lowest, highest);
}

static bool minimums_are_exact(const ingot_affine *affine, const ingot_group_values *groups) {
    if (groups->biases) return are_exact_in_f16(groups->biases, groups->count);
    if (!zero_points_are_within(affine, groups, -256, 256)) return false;
    const float *scales = groups->scales, *zero_points = groups->zero_points, common = affine->zero_point;
    const size_t count = groups->count;
    int32_t all = 1;
    if (zero_points) {
        for (size_t i = 0; i < count; i++) all &= is_exact_in_f16(zero_points[i] * scales[i]);
    } else {
        for (size_t i = 0; i < count; i++) all &= is_exact_in_f16(common * scales[i]);
    }
    return all;
}

static ingot_dtype_set types_that_hold(const ingot_affine *affine, const ingot_group_values *groups,
                                       ingot_dtype_set set) {
    if (set & ONLY(BF16) && !products_fit_bf16(groups->scales, groups->count, level_precision(affine)))
        set &= ~ONLY(BF16);
    if (set & ONLY(MXFP4) && has_nan(groups->scales, groups->count)) set &= ~ONLY(MXFP4);
    const ingot_dtype_set with_f16_scale = all_centred_types() | WITH_MINIMUM;
    if (set & with_f16_scale && !are_exact_in_f16(groups->scales, groups->count)) set &= ~with_f16_scale;
    if (set & WITH_MINIMUM && !minimums_are_exact(affine, groups)) set &= ~WITH_MINIMUM;

    const float lowest_code = has_signed_codes(affine) ? INT8_MIN : 0;
    const float highest_code = lowest_code + (float)((1 << affine->bits) - 1);
    for (size_t i = 0; i < INGOT_COUNT_OF(centred_types); i++) {
        const ingot_dtype_set bit = INGOT_DTYPE_BIT(centred_types[i].dtype);
        if (set & bit && !zero_points_are_within(affine, groups, highest_code - centred_types[i].highest,
                                                 lowest_code - centred_types[i].lowest))
            set &= ~bit;
    }
    return set;
}

static ingot_status survey_groups(ingot_reader *reader, const ingot_affine *affine, ingot_dtype_set *set,
                                  ingot_error *err) {
    enum { GROUPS_AT_ONCE = 1 << 16 };
    const uint64_t rows = ingot_ceil_div(affine->rows, affine->group_rows);
    const uint64_t columns = ingot_ceil_div(affine->columns, affine->group_columns);
    /* Any order will do, so they are taken as they are stored. */
    const bool is_by_columns = affine->scales && affine->scales->panel_rows > 0;
    const uint64_t along = ingot_min(is_by_columns ? rows : columns, GROUPS_AT_ONCE), across = GROUPS_AT_ONCE / along;
    const uint64_t width = is_by_columns ? across : along, height = is_by_columns ? along : across;
    for (uint64_t row = 0; *set && row < rows; row += height) {
        for (uint64_t column = 0; *set && column < columns; column += width) {
            const ingot_box box = {row, ingot_min(height, rows - row), column, ingot_min(width, columns - column)};
            ingot_group_values groups;
            reader->used = 0;
            INGOT_TRY(ingot_read_groups(reader, affine, box, is_by_columns, &groups, err));
            *set = types_that_hold(affine, &groups, *set);
        }
    }
    return INGOT_OK;
}

static ingot_status survey(ingot_reader *reader, const ingot_tensor *tensor, ingot_dtype_set *set, ingot_error *err) {
    const ingot_affine *affine = ingot_affine_of(tensor);
    if (affine) {
        *set &= possible_types(affine);
        return survey_groups(reader, affine, set, err);
    }
    const size_t sources = ingot_tensor_row_sources(tensor);
    if (sources == 0) *set = 0;
    for (size_t i = 0; i < sources; i++) INGOT_TRY(survey(reader, tensor->inputs[i], set, err));
    return INGOT_OK;
}

void ingot_expect_survey(ingot_expectation *expectation, const ingot_tensor *tensor, ingot_dtype_set dtypes) {
    const ingot_affine *affine = ingot_affine_of(tensor);
    if (affine && dtypes & possible_types(affine)) {
        ingot_expect(expectation, affine->scales);
        ingot_expect(expectation, affine->zero_points);
        ingot_expect(expectation, affine->biases);
    }
    const size_t sources = affine ? 0 : ingot_tensor_row_sources(tensor);
    for (size_t i = 0; i < sources; i++) ingot_expect_survey(expectation, tensor->inputs[i], dtypes);
}

ingot_status ingot_keep_lossless_types(const ingot_tensor *tensor, ingot_dtype_set *dtypes, ingot_error *err) {
    ingot_expectation expectation = {0};
    ingot_expect_survey(&expectation, tensor, *dtypes);
    ingot_reader reader = {0};
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = survey(&reader, tensor, dtypes, err);
    ingot_float_mode_leave(mode);
    ingot_reader_free(&reader);
    ingot_expectation_end(&expectation);
    return status;
}

/* One run of a row, whose blocks start at `blocks`. */
static void pack_run(const ingot_code_box *code_box, ingot_dtype dtype, const uint8_t *nibbles, uint64_t row,
                     uint64_t column, uint8_t *blocks) {
    const ingot_packer *packer = code_box->kernels->packer;
    const size_t count = ingot_min(INGOT_LONGEST_RUN, code_box->area.columns - column);
    const ingot_row_groups groups = ingot_code_box_groups(code_box, row, column);
    ingot_code_buffer buffer;
    if (nibbles) {
        packer->blocks_of_nibbles(dtype, nibbles, &groups, blocks, count);
    } else {
        packer->blocks(dtype, ingot_code_box_codes(code_box, row, column, count, &buffer), &groups, blocks, count);
    }
}

/* Whether the codes go into the blocks without being unpacked. Each stored row of a box then starts at a block. */
static bool moves_nibbles(const ingot_affine *affine, ingot_dtype dtype) {
    return affine->bits == 4 && affine->packing == INGOT_CODES_ALONG_ROW &&
           INGOT_DTYPE_BIT(dtype) & (ONLY(Q4_0) | ONLY(Q4_1) | ONLY(MXFP4));
}

static ingot_status pack_rows(ingot_reader *reader, const ingot_code_box *code_box, const void *context, uint8_t *dst,
                              ptrdiff_t stride, ingot_error *err) {
    (void)reader, (void)err;
    const ingot_dtype dtype = *(const ingot_dtype *)context;
    const bool has_nibbles = moves_nibbles(code_box->affine, dtype);
    for (uint64_t row = 0; row < code_box->area.rows; row++) {
        for (uint64_t column = 0; column < code_box->area.columns; column += INGOT_LONGEST_RUN) {
            pack_run(code_box, dtype, has_nibbles ? code_box->stored + row * code_box->pitch + column / 2 : NULL, row,
                     column, dst + (ptrdiff_t)row * stride + ingot_dtype_bytes_of(dtype, column));
        }
    }
    return INGOT_OK;
}

/* GPTQ's words are turned a run at a time, in the first-level cache. */
static ingot_status pack_bands(ingot_reader *reader, const ingot_code_box *code_box, const void *context, uint8_t *dst,
                               ptrdiff_t stride, ingot_error *err) {
    (void)reader, (void)err;
    enum { PER_WORD = 8 };
    const ingot_dtype dtype = *(const ingot_dtype *)context;
    const ingot_box area = code_box->area;
    _Alignas(INGOT_ALIGNMENT) uint8_t nibbles[INGOT_BAND][INGOT_LONGEST_RUN / 2 + INGOT_ALIGNMENT];
    for (uint64_t first = 0; first < area.rows; first += INGOT_BAND) {
        for (uint64_t column = 0; column < area.columns; column += INGOT_LONGEST_RUN) {
            const uint8_t *words = code_box->stored + first * sizeof(uint32_t) + column / PER_WORD * code_box->pitch;
            const size_t count = ingot_min(INGOT_LONGEST_RUN, area.columns - column) / PER_WORD;
            code_box->kernels->unpacker->rows_of_band(words, code_box->pitch, count, *nibbles, sizeof *nibbles);
            for (uint64_t row = first; row < ingot_min(first + INGOT_BAND, area.rows); row++) {
                pack_run(code_box, dtype, nibbles[row - first], row, column,
                         dst + (ptrdiff_t)row * stride + ingot_dtype_bytes_of(dtype, column));
            }
        }
    }
    return INGOT_OK;
}

static ingot_status read_recoded(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                 const ingot_target *target, ingot_error *err) {
    const ingot_affine *affine = ingot_affine_of(tensor->inputs[0]);
    const bool is_in_bands = moves_nibbles(affine, tensor->dtype) && ingot_is_stored_by_columns(affine) &&
                             ingot_dtype_bit_width(affine->codes->dtype) == 32;
    return ingot_read_by_code_boxes(reader, tensor, affine, region, target, is_in_bands,
                                    is_in_bands ? pack_bands : pack_rows, &tensor->dtype, err);
}

static const ingot_tensor_kind recoded_kind = {.read = read_recoded};

static ingot_status recode_sources(const ingot_tensor *view, ingot_dtype dtype, ingot_tensor **out, ingot_error *err) {
    const size_t count = ingot_tensor_row_sources(view);
    ingot_tensor **sources = calloc(count + 1, sizeof *sources);
    if (!sources) return ingot_fail_memory(err);
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < count; i++)
        status = ingot_recode(view->inputs[i], dtype, &sources[i], err);
    if (status == INGOT_OK) status = ingot_tensor_rebuild(view, sources, out, err);
    for (size_t i = 0; i < count; i++) ingot_tensor_release(sources[i]);
    free(sources);
    return status;
}

ingot_status ingot_recode(const ingot_tensor *tensor, ingot_dtype dtype, ingot_tensor **out, ingot_error *err) {
    *out = NULL;
    if (!ingot_affine_of(tensor)) return recode_sources(tensor, dtype, out, err);
    ingot_tensor *const input = (ingot_tensor *)tensor;
    INGOT_TRY(ingot_tensor_new(&(ingot_tensor_recipe){&recoded_kind, dtype, tensor->shape, tensor->rank, &input, 1, 0},
                               out, err));
    /* A panel of blocks has four times the values of one of floats, so it can be twice as tall. */
    (*out)->panel_rows *= 2;
    return INGOT_OK;
}

uint64_t ingot_slab_bits(const ingot_tensor *tensor) {
    const ingot_affine *affine = ingot_affine_of(tensor->kind == &recoded_kind ? tensor->inputs[0] : tensor);
    if (affine) {
        const uint64_t of_groups = ingot_ceil_div(sizeof(float) * 2 * 8, affine->group_columns);
        return ingot_is_stored_by_columns(affine) ? affine->bits + of_groups : 0;
    }
    uint64_t bits = 0;
    for (size_t i = ingot_tensor_row_sources(tensor); i-- > 0;) {
        const uint64_t own = ingot_slab_bits(tensor->inputs[i]);
        if (own == 0 || ingot_tensor_box(tensor->inputs[i]).columns != ingot_tensor_box(tensor).columns) return 0;
        bits = ingot_max(bits, own);
    }
    return bits;
}

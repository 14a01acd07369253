/* The kernels of quantized checkpoints give the results of their formulas, on every instruction set. */
#include <math.h>

#include "codec/half.h"
#include "codec/packings.h"
#include "harness.h"

enum { COUNT = 768, ROOM = 4 * COUNT + INGOT_UNPACK_SLACK };

static unsigned field_at(const uint8_t *bytes, size_t first_bit, unsigned bits) {
    return ingot_load_u16(bytes + first_bit / 8) >> first_bit % 8 & ((1U << bits) - 1);
}

static uint8_t *random_codes(unsigned bits) {
    uint8_t *codes = random_bytes(COUNT, bits);
    for (size_t i = 0; i < COUNT; i++) codes[i] &= (uint8_t)((1 << bits) - 1);
    return codes;
}

static void fields_are_unpacked(const subject *s) {
    const ingot_unpacker *unpack = s->codecs->unpacker;
    const uint8_t *stored = (uint8_t *)random_bytes(ROOM + 1, 1) + 1;
    uint8_t *codes = case_memory(ROOM);
    for (unsigned bits = 2; bits <= 6; bits++) {
        unpack->fields(stored, bits, codes, COUNT - 3);
        for (size_t i = 0; i < COUNT - 3; i++) assert_int_equal(codes[i], field_at(stored, i * bits, bits));
    }
    unpack->high_nibbles_first(stored, codes, COUNT);
    for (size_t i = 0; i < COUNT; i++) assert_int_equal(codes[i], field_at(stored, (i ^ 1) * 4, 4));
    for (unsigned bits = 2; bits <= 8; bits *= 2) {
        const size_t unit = bits == 2 ? 1 : 4;
        for (unsigned shift = 0; shift < 8 * unit; shift += bits) {
            unpack->plane(stored, unit, shift, bits, codes, COUNT);
            for (size_t i = 0; i < COUNT; i++) assert_int_equal(codes[i], field_at(stored, 8 * unit * i + shift, bits));
        }
    }
}

static float level_of(uint8_t code, ingot_levels levels, const float *codebook) {
    float level = levels == INGOT_LEVELS_SIGNED ? (float)(int8_t)code : (float)code;
    if (levels == INGOT_LEVELS_E4M3) assert_ok(ingot_decode(INGOT_DTYPE_F8_E4M3, &code, &level, 1, &err));
    if (levels == INGOT_LEVELS_E5M2) assert_ok(ingot_decode(INGOT_DTYPE_F8_E5M2, &code, &level, 1, &err));
    if (levels == INGOT_LEVELS_MIRRORED) return code < 8 ? codebook[code] : -codebook[code - 8];
    return levels == INGOT_LEVELS_CODEBOOK ? codebook[code] : level;
}

static void check_scaling(const subject *s, const ingot_row_groups *groups, ingot_levels levels, bool stream) {
    const float *codebook = random_weights(16, 3);
    uint8_t *codes = random_bytes(COUNT + INGOT_UNPACK_STEP, 1);
    float *want = case_memory(COUNT * sizeof(float)), *got = case_memory(COUNT * sizeof(float));
    for (size_t i = 0; i < COUNT; i++) {
        const size_t group = (groups->lead + i) / groups->length;
        codes[i] = (uint8_t)(i * 37 % (levels >= INGOT_LEVELS_MIRRORED ? 16 : 256));
        const float zero_point = groups->zero_points ? groups->zero_points[group] : groups->common_zero_point;
        want[i] = (level_of(codes[i], levels, codebook) - zero_point) * groups->scales[group];
        if (groups->biases) want[i] += groups->biases[group];
    }
    s->codecs->unpacker->scale_codes(codes, levels, codebook, groups, got, COUNT, stream);
    s->codecs->unpacker->end_streaming();
    assert_same_bytes(got, want, COUNT * sizeof(float), sizeof(float));
}

static void groups_are_scaled(const subject *s) {
    static const size_t cuts[][2] = {{1, 0}, {16, 0}, {32, 5}, {64, 48}, {50, 7}, {128, 100}, {128, 3}, {1000, 1}};
    const float *scales = random_weights(COUNT, 1), *others = random_weights(COUNT, 2);
    for (size_t i = 0; i < 2 * INGOT_COUNT_OF(cuts); i++) {
        const size_t length = cuts[i / 2][0], lead = cuts[i / 2][1];
        check_scaling(s, &(ingot_row_groups){scales, others, NULL, 0, length, lead}, INGOT_LEVELS_UNSIGNED, i % 2);
        check_scaling(s, &(ingot_row_groups){scales, NULL, others, 3, length, lead}, INGOT_LEVELS_UNSIGNED, i % 2);
        for (ingot_levels levels = INGOT_LEVELS_SIGNED; levels <= INGOT_LEVELS_CODEBOOK; levels++)
            check_scaling(s, &(ingot_row_groups){scales, NULL, NULL, 0, length, lead}, levels, i % 2);
    }
}

static void check_band(const subject *s, const ingot_band *band, bool stream) {
    const size_t size = band->rows * band->columns * sizeof(float);
    float *got = case_memory(size), *want = case_memory(size);
    for (size_t i = 0; i < band->rows * band->columns; i++) {
        const size_t row = i / band->columns, column = band->lead + i % band->columns;
        unsigned code = 0;
        for (size_t k = 0, bit = column * band->bits; k < band->bits; k++, bit++)
            code |= field_at(band->words + bit / 32 * band->word_stride + 4 * row, bit % 32, 1) << k;
        const ingot_band_group *group = &band->groups[band->group_of_column[column]];
        want[i] = ((float)code - group->zero_points[row]) * group->scales[row];
    }
    s->codecs->unpacker->scale_band(band, (uint8_t *)got, (ptrdiff_t)(band->columns * sizeof(float)), stream);
    s->codecs->unpacker->end_streaming();
    assert_same_bytes(got, want, size, sizeof(float));
}

static void bands_follow_their_group_index(const subject *s) {
    enum { WIDTH = 35 * INGOT_BAND_STEP, STRIDE = 4 * INGOT_BAND + 4, GROUPS = 5 };
    static const unsigned widths[] = {2, 3, 4, 8};
    int32_t index[WIDTH];
    for (size_t c = 0; c < WIDTH; c++) index[c] = (int32_t)((c * c + c / 3) % GROUPS);
    const uint8_t *words = (uint8_t *)random_bytes(WIDTH / 4 * STRIDE + 1, 1) + 1;
    const ingot_band_group *groups = (ingot_band_group *)random_weights(COUNT, 1);
    for (size_t cut = 0; cut < 4 * INGOT_COUNT_OF(widths); cut++) {
        const size_t lead = cut / 2 % 2 * 7;
        const ingot_band band = {words, STRIDE, widths[cut / 4], INGOT_BAND - lead, lead, WIDTH - 12, index, groups};
        check_band(s, &band, cut % 2);
    }
}

static void values_become_codes(const subject *s) {
    static const size_t lengths[] = {1, 16, 32, 50, COUNT};
    const ingot_packer *packer = s->codecs->packer;
    const float *values = random_weights(COUNT, 1), *scales = random_weights(COUNT, 2);
    for (size_t k = 0; k < INGOT_COUNT_OF(lengths); k++) {
        int32_t peaks[3][COUNT] = {{0}};
        float want[3][COUNT] = {{0}}, *numbers = random_weights(COUNT, 1);
        packer->raise_peaks(values, COUNT, lengths[k], peaks[0]);
        packer->raise_extremes(values, COUNT, lengths[k], peaks[1], peaks[2]);
        packer->divide(numbers, COUNT, &(ingot_row_groups){scales, values, .length = lengths[k]}, 0.5F);
        for (size_t i = 0; i < COUNT; i++) {
            const size_t group = i / lengths[k];
            const float keys[3] = {fabsf(values[i]), -values[i], values[i]};
            for (size_t j = 0; j < 3; j++) want[j][group] = keys[j] > want[j][group] ? keys[j] : want[j][group];
            const float number = values[i] / scales[group] + values[group];
            assert_true(numbers[i] == (fabsf(number) > 0.5F ? number : 0));
        }
        assert_same_bytes(peaks, want, sizeof want, sizeof(float));
    }
    float limits[15], *codes = random_weights(COUNT, 1);
    for (int k = 0; k < 15; k++) limits[k] = ((float)k - 7.5F) / 4;
    packer->count_limits(codes, COUNT - 3, limits);
    assert_true(codes[COUNT - 3] == values[COUNT - 3]);
    for (size_t i = 0; i < COUNT - 3; i++) assert_true(codes[i] == fminf(fmaxf(rintf(values[i] * 4) + 8, 0), 15));
}

static void blocks_hold_the_codes(const subject *s) {
    static const float fp4[16] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6, 0, -0.5F, -1, -1.5F, -2, -3, -4, -6};
    static const float scales[] = {0.25F, 2, 0x1p-20F, 8};
    const bool is_fp4 = s->dtype == INGOT_DTYPE_MXFP4, is_ternary = s->dtype == INGOT_DTYPE_TQ2_0;
    const unsigned bits = is_ternary ? 2 : (unsigned)s->block_bytes / 11 + 3; /* 4, 5 or 6 */
    const float zero_point = is_fp4 ? 0 : is_ternary ? 1 : (float)(1 << (bits - 1));
    const uint8_t *codes = random_codes(bits);
    const ingot_row_groups groups = {scales, NULL, NULL, zero_point, 256, is_ternary ? 0 : 64};
    uint8_t *blocks = case_memory(bytes_for(s, COUNT));
    s->codecs->packer->blocks(s->dtype, codes, &groups, blocks, COUNT);
    const float *got = decoded(s, blocks, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        assert_true(got[i] ==
                    (is_fp4 ? fp4[codes[i]] : (float)codes[i] - zero_point) * scales[(groups.lead + i) / 256]);
    if (bits != 4) return;
    uint8_t *nibbles = case_memory(COUNT / 2), *moved = case_memory(bytes_for(s, COUNT));
    for (size_t i = 0; i < COUNT; i += 2) nibbles[i / 2] = (uint8_t)(codes[i] | codes[i + 1] << 4);
    s->codecs->packer->blocks_of_nibbles(s->dtype, nibbles, &groups, moved, COUNT);
    assert_same_bytes(moved, blocks, bytes_for(s, COUNT), s->block_bytes);
}

static void bands_are_turned_into_rows(const subject *s) {
    enum { WORDS = 3 * INGOT_BAND, WANTED = WORDS - 5, STRIDE = INGOT_BAND + 3 };
    const uint32_t *words = random_bytes(sizeof *words * WORDS * STRIDE, 5);
    uint32_t rows[INGOT_BAND][WORDS];
    s->codecs->unpacker->rows_of_band((const uint8_t *)words, sizeof *words * STRIDE, WANTED, (uint8_t *)rows,
                                      sizeof *rows);
    for (size_t row = 0; row < INGOT_BAND; row++) {
        for (size_t k = 0; k < WANTED; k++) assert_int_equal(rows[row][k], words[k * STRIDE + row]);
    }
}

static bool once(ingot_dtype dtype) { return dtype == INGOT_DTYPE_F32; }

static bool is_repack_target(ingot_dtype dtype) {
    return dtype == INGOT_DTYPE_Q4_0 || dtype == INGOT_DTYPE_Q4_1 || dtype == INGOT_DTYPE_Q5_0 ||
           dtype == INGOT_DTYPE_Q5_1 || dtype == INGOT_DTYPE_Q8_0 || dtype == INGOT_DTYPE_MXFP4 ||
           dtype == INGOT_DTYPE_TQ2_0;
}

int main(int argc, char **argv) {
    static const check checks[] = {CHECK(fields_are_unpacked, once),
                                   CHECK(groups_are_scaled, once),
                                   CHECK(bands_follow_their_group_index, once),
                                   CHECK(values_become_codes, once),
                                   CHECK(bands_are_turned_into_rows, once),
                                   CHECK(blocks_hold_the_codes, is_repack_target)};
    return run_checks(checks, INGOT_COUNT_OF(checks), argc, argv);
}

/* Unsigned codes of any width up to a byte, including widths that no dtype has. */
#include "base/endian.h"
#include "tensor/kinds.h"

/* Eight fields are `bits` whole bytes. The last load of `bytes` may run up to 7 bytes past them. */
static void unpack(const uint8_t *bytes, unsigned bits, uint64_t groups, uint8_t *codes) {
    const uint64_t one = (1U << bits) - 1, two = (one << bits | one), four = two << 2 * bits | two;
    const uint64_t each_half = 0x0000000100000001U, each_quarter = 0x0001000100010001U;
    for (uint64_t i = 0; i < groups; i++) {
        uint64_t word = ingot_load_u64(bytes + i * bits);
        word = (word & four) | (word >> 4 * bits & four) << 32;
        word = (word & two * each_half) | (word >> 2 * bits & two * each_half) << 16;
        word = (word & one * each_quarter) | (word >> bits & one * each_quarter) << 8;
        ingot_store_u64(codes + 8 * i, word);
    }
}

/* The tensor is flat; a view gives it its shape. */
static ingot_status read_fields(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                const ingot_target *target, ingot_error *err) {
    if (region->extent[0] > INGOT_PANEL_ELEMENTS) return ingot_read_halves(reader, tensor, region, target, 0, err);
    const unsigned bits = *(const unsigned *)tensor->state;
    const uint64_t lead = region->start[0] % 8, count = lead + region->extent[0], groups = ingot_ceil_div(count, 8);
    const uint64_t size = ingot_ceil_div(count * bits, 8), slack = 2 * sizeof(uint64_t);
    uint8_t *bytes = ingot_reader_take(reader, size + slack), *codes = ingot_reader_take(reader, 8 * groups);
    if (!bytes || !codes) return ingot_fail_memory(err);
    INGOT_TRY(
        ingot_read_run(reader, tensor->inputs[0], region->start[0] / 8 * bits, size, INGOT_DTYPE_U8, bytes, 0, err));
    memset(bytes + size, 0, slack);
    unpack(bytes, bits, groups, codes);
    ingot_target_fill(target, region->extent, 1, codes, (int64_t)lead, &(int64_t){1});
    return INGOT_OK;
}

static const ingot_tensor_kind bit_fields_kind = {.read = read_fields};

ingot_status ingot_bit_fields_new(ingot_tensor *bytes, unsigned bits, const uint64_t *shape, size_t rank,
                                  ingot_tensor **out, ingot_error *err) {
    uint64_t count;
    INGOT_TRY(ingot_shape_check(shape, rank, &count, err));
    INGOT_ASSERT(bytes->dtype == INGOT_DTYPE_U8 && bits >= 1 && bits <= 8 && count / 8 * bits <= bytes->elements);
    const ingot_tensor_recipe recipe = {&bit_fields_kind, INGOT_DTYPE_U8, &count, 1, &bytes, 1, sizeof bits};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    *(unsigned *)(*out)->state = bits;
    ingot_tensor *shaped;
    return ingot_tensor_replace(out, &shaped, ingot_tensor_reshape(*out, shape, rank, &shaped, err));
}

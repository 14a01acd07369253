#include "codec/grids/tables.h"

#include "base/checked.h"
#include "codec/scalar/grid.h"
#include "os/thread.h"

ingot_grid_table_set ingot_grid_tables;

typedef struct {
    const uint16_t *entries;
    size_t count, elements;
} grid;

#define GRID(name, elements) ((grid){name##_entries, INGOT_COUNT_OF(name##_entries), elements})

static void expand(grid source, int (*level_of)(uint16_t entry, size_t k), int shift, void *out) {
    int8_t *next = out;
    for (size_t e = 0; e < source.count; e++) {
        for (size_t k = 0; k < source.elements; k++) *next++ = (int8_t)(level_of(source.entries[e], k) + shift);
    }
}

static void index_cells(grid source, uint16_t *entry_at) {
    const size_t radix = source.elements == 8 ? 3 : 8, digit_bits = source.elements == 8 ? 2 : 3;
    for (size_t e = 0; e < source.count; e++) {
        size_t cell = 0;
        for (size_t k = source.elements; k-- > 0;) {
            cell = cell * radix + (size_t)bits_at(source.entries[e], k * digit_bits, digit_bits);
        }
        entry_at[cell] = (uint16_t)e;
    }
}

static uint64_t sign_mask(int signs) {
    uint64_t mask = 0;
    for (size_t k = 0; k < GRID_RUN_VALUES; k++) mask |= (uint64_t)(0xFF * bits_at((uint32_t)signs, k, 1)) << (8 * k);
    return mask;
}

static void build(void) {
    ingot_grid_table_set *tables = &ingot_grid_tables;
    expand(GRID(iq1, 8), iq1_level, 1, tables->iq1[0]);
    expand(GRID(iq1, 8), iq1_level, -1, tables->iq1[1]);
    expand(GRID(iq2_xxs, 8), iq2_level, 0, tables->iq2_xxs);
    expand(GRID(iq2_xs, 8), iq2_level, 0, tables->iq2_xs);
    expand(GRID(iq2_s, 8), iq2_level, 0, tables->iq2_s);
    expand(GRID(iq3_xxs, 4), iq3_xxs_level, 0, tables->iq3_xxs);
    expand(GRID(iq3_s, 4), iq3_s_level, 0, tables->iq3_s);

    for (int signs = 0; signs < 256; signs++) tables->signs[signs] = sign_mask(signs);
    for (int seven = 0; seven < 128; seven++) tables->even_signs[seven] = sign_mask(with_even_signs(seven));

    index_cells(GRID(iq1, 8), tables->entry_at.iq1);
    index_cells(GRID(iq2_xxs, 8), tables->entry_at.iq2_xxs);
    index_cells(GRID(iq2_xs, 8), tables->entry_at.iq2_xs);
    index_cells(GRID(iq2_s, 8), tables->entry_at.iq2_s);
    index_cells(GRID(iq3_xxs, 4), tables->entry_at.iq3_xxs);
    index_cells(GRID(iq3_s, 4), tables->entry_at.iq3_s);
}

void ingot_grid_tables_prepare(void) {
    static ingot_os_once once = INGOT_OS_ONCE_INIT;
    ingot_os_run_once(&once, build);
}

#include <pthread.h>

#include "codec/grids/grids.h"
#include "codec/scalar/grid.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

ingot_grid_bytes ingot_grid_tables;

static uint64_t expand(uint16_t entry, size_t elements, int (*level_of)(uint16_t, size_t), int shift) {
    uint64_t bytes = 0;
    for (size_t k = 0; k < elements; k++) bytes |= (uint64_t)(uint8_t)(level_of(entry, k) + shift) << (8 * k);
    return bytes;
}

static int sign_mask(uint16_t signs, size_t k) { return -bits_at(signs, k, 1); }

static void build(void) {
    ingot_grid_bytes *tables = &ingot_grid_tables;
    for (size_t e = 0; e < COUNT(iq1_entries); e++) {
        tables->iq1[0][e] = expand(iq1_entries[e], 8, iq1_level, 1);
        tables->iq1[1][e] = expand(iq1_entries[e], 8, iq1_level, -1);
    }
    for (size_t e = 0; e < COUNT(iq2_xxs_entries); e++)
        tables->iq2_xxs[e] = expand(iq2_xxs_entries[e], 8, iq2_level, 0);
    for (size_t e = 0; e < COUNT(iq2_xs_entries); e++) tables->iq2_xs[e] = expand(iq2_xs_entries[e], 8, iq2_level, 0);
    for (size_t e = 0; e < COUNT(iq2_s_entries); e++) tables->iq2_s[e] = expand(iq2_s_entries[e], 8, iq2_level, 0);
    for (size_t e = 0; e < COUNT(iq3_xxs_entries); e++)
        tables->iq3_xxs[e] = (uint32_t)expand(iq3_xxs_entries[e], 4, iq3_xxs_level, 0);
    for (size_t e = 0; e < COUNT(iq3_s_entries); e++)
        tables->iq3_s[e] = (uint32_t)expand(iq3_s_entries[e], 4, iq3_s_level, 0);
    for (size_t s = 0; s < COUNT(tables->signs); s++) tables->signs[s] = expand((uint16_t)s, 8, sign_mask, 0);
    for (size_t s = 0; s < COUNT(tables->even_signs); s++)
        tables->even_signs[s] = tables->signs[with_even_signs((int)s)];
}

void ingot_grid_tables_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build);
}

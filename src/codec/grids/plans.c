#include <pthread.h>
#include <stdbool.h>

#include "codec/grids/grids.h"
#include "codec/scalar/grid_entries.h"

typedef struct {
    const uint16_t *entries;
    size_t count;
    size_t half_elements, digit_bits, radix;
} grid_source;

#define ENTRIES(array) array, sizeof(array) / sizeof((array)[0])

static const grid_source sources[INGOT_GRID_COUNT] = {
    [INGOT_GRID_IQ1] = {ENTRIES(iq1_entries), 4, 2, 3},
    [INGOT_GRID_IQ2_XXS] = {ENTRIES(iq2_xxs_entries), 4, 2, 3},
    [INGOT_GRID_IQ2_XS] = {ENTRIES(iq2_xs_entries), 4, 2, 3},
    [INGOT_GRID_IQ2_S] = {ENTRIES(iq2_s_entries), 4, 2, 3},
    [INGOT_GRID_IQ3_XXS] = {ENTRIES(iq3_xxs_entries), 2, 3, 8},
    [INGOT_GRID_IQ3_S] = {ENTRIES(iq3_s_entries), 2, 3, 8},
};

static ingot_grid_plan plans[INGOT_GRID_COUNT];

/* The rows that use a term. */
typedef struct {
    uint64_t words[2];
} row_set;

static bool has_row(row_set set, size_t row) { return set.words[row / 64] >> (row % 64) & 1; }
static int size_of(row_set set) { return __builtin_popcountll(set.words[0]) + __builtin_popcountll(set.words[1]); }
static row_set in_both(row_set a, row_set b) { return (row_set){{a.words[0] & b.words[0], a.words[1] & b.words[1]}}; }
static row_set without(row_set a, row_set b) { return (row_set){{a.words[0] & ~b.words[0], a.words[1] & ~b.words[1]}}; }

typedef struct {
    size_t side, count;
    row_set users[GRID_MOST_TERMS];
} term_list;

static size_t cell_of(const grid_source *source, uint16_t entry) {
    size_t cell = 0;
    for (size_t k = 2 * source->half_elements; k-- > 0;) {
        cell = cell * source->radix + (size_t)bits_at(entry, k * source->digit_bits, source->digit_bits);
    }
    return cell;
}

static void place_entries(const grid_source *source, ingot_grid_plan *plan, term_list *terms) {
    size_t side = 1;
    for (size_t k = 0; k < source->half_elements; k++) side *= source->radix;
    *terms = (term_list){.side = side, .count = side};
    for (size_t e = 0; e < source->count; e++) {
        const size_t cell = cell_of(source, source->entries[e]), row = cell / side;
        plan->entry_at[cell] = (uint16_t)e;
        terms->users[cell % side].words[row / 64] |= (uint64_t)1 << (row % 64);
    }
}

/* The two terms that the most rows share. A merge costs two loads and a store, so it must serve at least four. */
static bool find_merge(const term_list *terms, uint8_t pair[2]) {
    enum { BREAK_EVEN_ROWS = 3 };
    int sizes[GRID_MOST_TERMS], most = BREAK_EVEN_ROWS;
    for (size_t a = 0; a < terms->count; a++) {
        sizes[a] = size_of(terms->users[a]);
        for (size_t b = 0; b < a && sizes[a] > most; b++) {
            if (sizes[b] <= most) continue;
            const int shared = size_of(in_both(terms->users[a], terms->users[b]));
            if (shared <= most) continue;
            most = shared;
            pair[0] = (uint8_t)a;
            pair[1] = (uint8_t)b;
        }
    }
    return most > BREAK_EVEN_ROWS;
}

static void merge_terms(ingot_grid_plan *plan, term_list *terms) {
    while (terms->count < GRID_MOST_TERMS && find_merge(terms, plan->merges[plan->merge_count])) {
        const uint8_t *pair = plan->merges[plan->merge_count++];
        const row_set shared = in_both(terms->users[pair[0]], terms->users[pair[1]]);
        for (size_t k = 0; k < 2; k++) terms->users[pair[k]] = without(terms->users[pair[k]], shared);
        terms->users[terms->count++] = shared;
    }
}

static void list_rows(ingot_grid_plan *plan, const term_list *terms) {
    size_t lengths[GRID_LONGEST_SIDE] = {0};
    for (size_t row = 0; row < terms->side; row++) {
        for (size_t t = 0; t < terms->count; t++) lengths[row] += has_row(terms->users[t], row);
    }
    uint8_t *next = plan->row_terms;
    for (size_t length = 1; length <= terms->side; length++) {
        for (size_t row = 0; row < terms->side; row++) {
            if (lengths[row] != length) continue;
            plan->rows[plan->row_count].number = (uint8_t)row;
            plan->rows[plan->row_count++].term_count = (uint8_t)length;
            for (size_t t = 0; t < terms->count; t++) {
                if (has_row(terms->users[t], row)) *next++ = (uint8_t)t;
            }
        }
    }
}

static void build(void) {
    for (size_t grid = 0; grid < INGOT_GRID_COUNT; grid++) {
        term_list terms;
        place_entries(&sources[grid], &plans[grid], &terms);
        merge_terms(&plans[grid], &terms);
        list_rows(&plans[grid], &terms);
    }
}

const ingot_grid_plan *ingot_grid_plan_get(ingot_grid_id grid) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build);
    return &plans[grid];
}

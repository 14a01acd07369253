#include "model/recipe/budget.h"

#include <stdlib.h>

enum {
    MOST_TOP_UPS = 64,
    MOST_PAIRED_ITEMS = 256, /* Among more, some are small enough to fill any gap. */
};

/* From one of an item's options to the one that then saves most for each byte. */
typedef struct {
    size_t item, from, to;
    double saving; /* For each byte. */
} step;

typedef struct {
    ingot_budget_item *items;
    size_t count;
    uint64_t left; /* Bytes. */
} spending;

static const ingot_option *chosen(const ingot_budget_item *item) { return &item->options[item->chosen]; }

static void change(spending *s, size_t item, size_t to) {
    s->left += chosen(&s->items[item])->bytes - s->items[item].options[to].bytes;
    s->items[item].chosen = to;
}

static bool affords(const spending *s, size_t item, size_t to) {
    return s->items[item].options[to].bytes <= chosen(&s->items[item])->bytes + s->left;
}

/* ---- Steps, the best first */

static size_t list_steps(const ingot_budget_item *item, size_t index, step *out) {
    size_t count = 0;
    for (size_t from = 0;; from = out[count++].to) {
        step best = {index, from, from, 0};
        for (size_t to = from + 1; to < item->count; to++) {
            const ingot_option *a = &item->options[from], *b = &item->options[to];
            const double saving = b->bytes > a->bytes ? (a->cost - b->cost) / (double)(b->bytes - a->bytes) : 0;
            if (saving > best.saving) best = (step){index, from, to, saving};
        }
        if (best.to == from) return count;
        out[count] = best;
    }
}

static int by_saving(const void *left, const void *right) {
    const step *a = left, *b = right;
    if (a->saving != b->saving) return a->saving > b->saving ? -1 : 1;
    return a->item != b->item ? (a->item > b->item) - (a->item < b->item) : (a->from > b->from) - (a->from < b->from);
}

/* Spends what the steps have left on whichever single change saves most. */
static void top_up(spending *s) {
    for (size_t round = 0; round < MOST_TOP_UPS; round++) {
        step best = {0};
        for (size_t i = 0; i < s->count; i++) {
            for (size_t to = 0; to < s->items[i].count; to++) {
                const double saving = chosen(&s->items[i])->cost - s->items[i].options[to].cost;
                if (saving > best.saving && affords(s, i, to)) best = (step){i, 0, to, saving};
            }
        }
        if (best.saving == 0) return;
        change(s, best.item, best.to);
    }
}

/* Starts again, from `forced` unless that is NULL. Returns the total cost, and sets `*missed` to the best step that did
 * not fit, or NULL. */
static double take_steps(spending *s, const step *steps, size_t count, const step *forced, const step **missed) {
    for (size_t i = 0; i < s->count; i++) change(s, i, 0);
    if (forced && affords(s, forced->item, forced->to)) change(s, forced->item, forced->to);
    *missed = NULL;
    for (const step *next = steps; next < steps + count; next++) {
        if (s->items[next->item].chosen != next->from) continue;
        if (affords(s, next->item, next->to)) {
            change(s, next->item, next->to);
        } else if (!*missed) {
            *missed = next;
        }
    }
    top_up(s);
    double cost = 0;
    for (size_t i = 0; i < s->count; i++) cost += chosen(&s->items[i])->cost;
    return cost;
}

/* ---- Filling a gap that no single change fits */

typedef struct {
    size_t items[2], to[2];
    uint64_t left;
    double cost;
} exchange;

/* One that closes the gap beats one that only narrows it. Of those that close it, the cheapest wins. */
static bool is_better(const exchange *a, const exchange *b, uint64_t slack) {
    return a->left <= slack && b->left <= slack ? a->cost < b->cost : a->left < b->left;
}

static void try_exchanges(const spending *s, size_t i, size_t j, uint64_t slack, exchange *best) {
    const ingot_budget_item *a = &s->items[i], *b = &s->items[j];
    const uint64_t room = s->left + chosen(a)->bytes + chosen(b)->bytes;
    for (size_t x = 0; x < a->count; x++) {
        for (size_t y = 0; y < b->count && a->options[x].bytes + b->options[y].bytes <= room; y++) {
            const exchange tried = {{i, j},
                                    {x, y},
                                    room - a->options[x].bytes - b->options[y].bytes,
                                    a->options[x].cost + b->options[y].cost - chosen(a)->cost - chosen(b)->cost};
            if (is_better(&tried, best, slack)) *best = tried;
        }
    }
}

static void fill_gap(spending *s, uint64_t slack) {
    for (size_t round = 0; round < MOST_TOP_UPS && s->left > slack && s->count <= MOST_PAIRED_ITEMS; round++) {
        exchange best = {.left = s->left};
        for (size_t i = 0; i < s->count; i++) {
            for (size_t j = i + 1; j < s->count; j++) try_exchanges(s, i, j, slack, &best);
        }
        if (best.left == s->left) return;
        for (size_t k = 0; k < 2; k++) s->items[best.items[k]].chosen = best.to[k];
        s->left = best.left;
    }
}

ingot_status ingot_spend_budget(ingot_budget_item *items, size_t count, uint64_t bytes, uint64_t slack,
                                ingot_error *err) {
    step *steps = calloc(count + 1, INGOT_MOST_OPTIONS * sizeof *steps);
    if (!steps) return ingot_fail_memory(err);
    spending s = {items, count, bytes};
    size_t step_count = 0;
    for (size_t i = 0; i < count; i++) {
        items[i].chosen = 0;
        s.left -= items[i].options[0].bytes;
        step_count += list_steps(&items[i], i, steps + step_count);
    }
    qsort(steps, step_count, sizeof *steps, by_saving);

    /* The step that just misses may be a large one, such as the embedding's, and worth making room for. */
    const step *missed, *other;
    const double cost = take_steps(&s, steps, step_count, NULL, &missed);
    if (missed && take_steps(&s, steps, step_count, missed, &other) > cost)
        take_steps(&s, steps, step_count, NULL, &other);
    fill_gap(&s, slack);
    free(steps);
    return INGOT_OK;
}

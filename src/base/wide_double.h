/* Numbers with a double's precision and no limit of range, so that sums of squares of any F64 values neither overflow
 * nor vanish. Within 2^-500 to 2^500, they cost little more than doubles. Start from zero. */
#ifndef INGOT_BASE_WIDE_DOUBLE_H
#define INGOT_BASE_WIDE_DOUBLE_H

#include <math.h>
#include <stdbool.h>

enum { INGOT_WIDE_STEP_BITS = 500 };

typedef struct {
    double value; /* Zero, infinite or within that range. */
    int steps;    /* It stands for value * 2^(500 * steps). */
} ingot_wide;

static inline ingot_wide ingot_wide_by_steps(double value, int steps) {
    for (; fabs(value) > 0x1p500 && isfinite(value); steps++) value *= 0x1p-500;
    for (; fabs(value) < 0x1p-500 && value != 0; steps--) value *= 0x1p500;
    return (ingot_wide){value, steps};
}

static inline ingot_wide ingot_wide_of(double value) { return ingot_wide_by_steps(value, 0); }
static inline double ingot_wide_to_double(ingot_wide a) { return ldexp(a.value, INGOT_WIDE_STEP_BITS * a.steps); }

static inline ingot_wide ingot_wide_add(ingot_wide a, ingot_wide b) {
    if (a.steps == b.steps) return ingot_wide_by_steps(a.value + b.value, a.steps);
    if (a.value == 0 || b.value == 0) return a.value == 0 ? b : a;
    const int steps = a.steps > b.steps ? a.steps : b.steps;
    a.steps -= steps;
    b.steps -= steps;
    return ingot_wide_by_steps(ingot_wide_to_double(a) + ingot_wide_to_double(b), steps);
}

static inline ingot_wide ingot_wide_subtract(ingot_wide a, ingot_wide b) {
    return ingot_wide_add(a, (ingot_wide){-b.value, b.steps});
}

static inline ingot_wide ingot_wide_multiply(ingot_wide a, ingot_wide b) {
    return ingot_wide_by_steps(a.value * b.value, a.steps + b.steps);
}

static inline ingot_wide ingot_wide_divide(ingot_wide a, ingot_wide b) {
    return ingot_wide_by_steps(a.value / b.value, a.steps - b.steps);
}

static inline ingot_wide ingot_wide_square(ingot_wide a) { return ingot_wide_multiply(a, a); }

/* The square root, which is 0 for a number that rounding has left below zero. */
static inline double ingot_wide_root(ingot_wide a) {
    return a.value > 0 ? ldexp(sqrt(a.value), INGOT_WIDE_STEP_BITS / 2 * a.steps) : 0;
}

static inline bool ingot_wide_is_above(ingot_wide a, ingot_wide b) { return ingot_wide_subtract(a, b).value > 0; }

#endif

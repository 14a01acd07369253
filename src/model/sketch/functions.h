/* Functions from plain arithmetic alone, since the C library's differ in their last bits from one system to the next.
 */
#ifndef INGOT_MODEL_SKETCH_FUNCTIONS_H
#define INGOT_MODEL_SKETCH_FUNCTIONS_H

#include <math.h>
#include <stdint.h>
#include <string.h>

/* To six digits, for magnitudes up to 80. It takes larger ones, and NaN, as 80. It has no branch, so loops of it are
 * vectorized. */
static inline float ingot_exp(float x) {
    const float log2_e = 1.44269504F, ln_2_high = 0.693359375F, ln_2_low = -2.12194440e-4F, rounding = 0x1.8p23F;
    const int32_t bits_of_80 = 0x42A00000;
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    const int32_t magnitude = bits & INT32_MAX;
    bits = (bits & INT32_MIN) | (magnitude < bits_of_80 ? magnitude : bits_of_80);
    memcpy(&x, &bits, sizeof x);

    const float whole = (x * log2_e + rounding) - rounding, rest = x - whole * ln_2_high - whole * ln_2_low;
    const float series =
        1 + rest * (1 + rest * (0.5F + rest * (1.0F / 6 + rest * (1.0F / 24 + rest * (1.0F / 120 + rest / 720)))));
    float power;
    bits = ((int32_t)whole + 127) << 23;
    memcpy(&power, &bits, sizeof power);
    return series * power;
}

static inline float ingot_sigmoid(float x) { return 1 / (1 + ingot_exp(-x)); }

/* `cap` times the hyperbolic tangent of x / cap. */
static inline float ingot_soft_cap(float x, float cap) { return cap * (2 * ingot_sigmoid(2 * x / cap) - 1); }

/* For x above 0. */
static inline double ingot_log(double x) {
    const double ln_2 = 0.6931471805599453;
    int exponent;
    const double fraction = frexp(x, &exponent), ratio = (fraction - 1) / (fraction + 1);
    double sum = 0, power = ratio;
    for (int k = 1; k < 24; k += 2, power *= ratio * ratio) sum += power / k;
    return 2 * sum + exponent * ln_2;
}

typedef struct {
    double cosine, sine;
} ingot_turn;

/* For up to about one radian. */
static inline ingot_turn ingot_turn_by(double angle) {
    ingot_turn turn = {0, 0};
    double term = 1;
    for (int k = 1; k < 16; k += 2) {
        turn.cosine += term;
        term *= angle / k;
        turn.sine += term;
        term *= -angle / (k + 1);
    }
    return turn;
}

#endif

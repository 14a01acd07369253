/* What the two directions of rope share. */
#ifndef INGOT_MODEL_ROPE_SCALING_H
#define INGOT_MODEL_ROPE_SCALING_H

#include <math.h>

#include "model/rope.h"

#define KIND_KEY "rope.scaling.type"
#define FACTOR_KEY "rope.scaling.factor"
#define ATTENTION_FACTOR_KEY "rope.scaling.attn_factor"
#define ORIGINAL_CONTEXT_KEY "rope.scaling.original_context_length"
#define TRUNCATE_KEY "rope.scaling.yarn_truncate" /* llama.cpp ignores it. It is kept for the way back. */
#define YARN_ATTENTION_KEY "rope.scaling.yarn_attn_factor"
#define BETA_FAST_KEY "rope.scaling.yarn_beta_fast"
#define BETA_SLOW_KEY "rope.scaling.yarn_beta_slow"

#define UNROTATED 1e30F /* The divisor of a frequency that does not turn. */

/* Llama 3 slows the low frequencies by `factor`, keeps the high ones, and blends between them. */
typedef struct {
    double factor, low, high;
    uint64_t original_context;
} llama3_scaling;

#define USUAL_LLAMA3 ((llama3_scaling){.factor = 8, .low = 1, .high = 4, .original_context = 8192})

static inline float llama3_divisor(const llama3_scaling *scaling, double base, uint64_t index, uint64_t count) {
    const double wavelength = 2 * M_PI * pow(base, (double)index / (double)count);
    const double turns = (double)scaling->original_context / wavelength;
    if (turns >= scaling->high) return 1;
    if (turns <= scaling->low) return (float)scaling->factor;
    const double kept = (turns - scaling->low) / (scaling->high - scaling->low);
    return (float)(1 / (kept + (1 - kept) / scaling->factor));
}

/* What YaRN multiplies the rotated values by. */
static inline double yarn_gain(double factor, double strength) {
    return factor > 1 ? 0.1 * strength * log(factor) + 1 : 1;
}

/* The same as llama.cpp works it out, before it multiplies by ATTENTION_FACTOR_KEY. */
static inline double llama_yarn_gain(ingot_config *config, double factor) {
    if (!ingot_config_rule(config, "mscale_all_dim") || !ingot_config_holds(config, "mscale_all_dim"))
        return yarn_gain(factor, 1);
    return yarn_gain(factor, ingot_config_value(config, "assumed_mscale")) /
           yarn_gain(factor, ingot_config_value(config, "mscale_all_dim"));
}

#endif

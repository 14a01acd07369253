/* The rules give the types that llama-quantize gives. */
#include "model/recipe/mix.h"

#include <string.h>

#include "base/checked.h"

/* What a rule may ask. A weight's depth is its place among those of its role. */
enum {
    ALWAYS = 0,
    FALCON = 1 << 0,
    SEVENTY_B = 1 << 1, /* Its V is so small beside the rest that more bits there cost little. */
    GROUPED = 1 << 2,   /* At least four heads share each key and value. */
    FOUR_EXPERTS_UP = 1 << 3,
    EIGHT_EXPERTS = 1 << 4,
    WEIGHTED = 1 << 5, /* There is an importance matrix. */
    UNWEIGHTED = 1 << 6,
    RAGGED = 1 << 7,  /* Its rows are not whole blocks of the base type. */
    EXPERTS = 1 << 8, /* It is a stack of them. */
    FIRST_TWO = 1 << 9,
    FIRST_FOUR = 1 << 10,
    FIRST_SIXTEENTH = 1 << 11,
    EARLY = 1 << 12,  /* The first eighth. */
    MIDDLE = 1 << 13, /* Neither the first eighth nor the last. */
    SPREAD = 1 << 14, /* Those two eighths, and every third between them. */
    DELICATE = 1 << 15,
};

#define P(name) (UINT64_C(1) << INGOT_PRESET_##name)
#define EVERY UINT64_MAX
#define LOWEST (P(IQ1_S) | P(IQ1_M) | P(IQ2_XXS) | P(IQ2_XS))
#define LOW (LOWEST | P(IQ2_S) | P(IQ2_M))
#define IQ3 (P(IQ3_XXS) | P(IQ3_XS) | P(IQ3_S) | P(IQ3_M))
#define IQ4 (P(IQ4_NL) | P(IQ4_XS))

enum {
    OUTPUT = INGOT_ROLE_OUTPUT,
    EMBEDDING = INGOT_ROLE_EMBEDDING,
    Q = INGOT_ROLE_QUERY,
    K = INGOT_ROLE_KEY,
    V = INGOT_ROLE_VALUE,
    O = INGOT_ROLE_ATTENTION_OUTPUT,
    GATE = INGOT_ROLE_GATE,
    UP = INGOT_ROLE_UP,
    DOWN = INGOT_ROLE_DOWN,
    ANY = (1 << INGOT_ROLE_COUNT) - 1,
};

typedef struct {
    uint64_t presets;
    unsigned roles, needs;
    bool takes_base;
    ingot_dtype dtype;
} rule;

#define GETS(name) false, INGOT_DTYPE_##name
#define BASE true, INGOT_DTYPE_F32

/* The first that applies decides. With none, a weight takes the preset's base type. */
/* clang-format off */
static const rule rules[] = {
    {EVERY,                            ANY,       DELICATE,                 GETS(Q8_0)},

    {P(Q8_0) | P(MXFP4_MOE),           OUTPUT,    ALWAYS,                   GETS(Q8_0)},
    {EVERY,                            OUTPUT,    FALCON,                   GETS(Q8_0)},
    {EVERY,                            OUTPUT,    RAGGED,                   GETS(Q8_0)},
    {LOW | P(IQ3_XXS),                 OUTPUT,    ALWAYS,                   GETS(Q5_K)},
    {EVERY,                            OUTPUT,    ALWAYS,                   GETS(Q6_K)},

    {P(MXFP4_MOE),                     ANY,       EXPERTS,                  BASE},
    {P(MXFP4_MOE),                     ANY,       ALWAYS,                   GETS(Q8_0)},

    {LOWEST,                           EMBEDDING, ALWAYS,                   GETS(Q2_K)},
    {LOW | P(IQ3_XXS),                 EMBEDDING, ALWAYS,                   GETS(IQ3_S)},
    {P(TQ1_0) | P(TQ2_0) | P(Q2_0),    EMBEDDING, ALWAYS,                   GETS(Q4_K)},

    {LOW,                              V,         GROUPED,                  GETS(Q4_K)},
    {LOW,                              V,         FOUR_EXPERTS_UP,          GETS(Q4_K)},
    {LOWEST,                           V,         ALWAYS,                   GETS(Q2_K)},
    {LOW,                              K,         EIGHT_EXPERTS,            GETS(Q4_K)},
    {LOWEST,                           DOWN,      EARLY,                    GETS(Q2_K)},
    {LOW,                              DOWN,      EARLY,                    GETS(IQ3_S)},
    {LOW,                              O,         EIGHT_EXPERTS,            GETS(Q5_K)},
    {P(IQ1_S) | P(IQ1_M),              O,         ALWAYS,                   GETS(IQ2_XXS)},
    {P(IQ2_S) | P(IQ2_M),              V | O,     ALWAYS,                   GETS(IQ3_S)},

    {P(Q3_K_L),                        O | DOWN,  FALCON,                   GETS(Q4_K)},
    {EVERY,                            O,         FALCON,                   BASE},
    {P(Q3_K_M),                        DOWN,      FIRST_SIXTEENTH,          GETS(Q5_K)},
    {P(Q3_K_M),                        DOWN,      FALCON | SPREAD,          GETS(Q4_K)},
    {P(Q4_K_M),                        DOWN,      FALCON | FIRST_SIXTEENTH, GETS(Q6_K)},
    {P(Q4_K_M),                        DOWN,      FALCON | SPREAD,          GETS(Q5_K)},
    {P(Q3_K_M) | P(Q4_K_S) | P(Q4_K_M), DOWN,     FALCON,                   BASE},

    {EVERY,                            V | K,     EIGHT_EXPERTS,            GETS(Q8_0)},
    {P(Q2_K) | P(Q3_K_S) | P(Q3_K_M),  O,         EIGHT_EXPERTS,            GETS(Q5_K)},
    {P(Q4_K_S) | P(Q4_K_M) | IQ3 | IQ4, O,        EIGHT_EXPERTS,            GETS(Q5_K)},
    {EVERY,                            O,         EIGHT_EXPERTS,            BASE},
    {P(IQ3_M),                         DOWN,      EIGHT_EXPERTS | SPREAD,   GETS(Q4_K)},

    {P(Q2_K) | P(Q2_K_S) | IQ3,        V,         GROUPED,                  GETS(Q4_K)},
    {P(Q2_K),                          V | O | DOWN, ALWAYS,                GETS(Q3_K)},
    {P(Q2_K_S) | P(IQ3_M),             DOWN,      EARLY,                    GETS(Q4_K)},
    {P(Q3_K_M),                        V,         FIRST_TWO,                GETS(Q5_K)},
    {P(Q3_K_M),                        V | O | DOWN, ALWAYS,                GETS(Q4_K)},
    {P(Q3_K_L),                        V | O | DOWN, ALWAYS,                GETS(Q5_K)},
    {P(Q4_K_S),                        V,         FIRST_FOUR,               GETS(Q5_K)},
    {P(Q4_K_S),                        DOWN,      EARLY,                    GETS(Q5_K)},
    {P(Q4_K_M) | P(Q5_K_M),            V | DOWN,  SPREAD,                   GETS(Q6_K)},
    {P(IQ3_XXS),                       V,         UNWEIGHTED,               GETS(IQ3_S)},
    {P(IQ3_XXS),                       DOWN,      UNWEIGHTED | EARLY,       GETS(Q4_K)},
    {P(IQ3_XXS),                       DOWN,      UNWEIGHTED,               GETS(Q3_K)},
    {P(IQ3_XXS),                       O,         ALWAYS,                   GETS(IQ3_S)},
    {P(IQ3_XXS),                       Q | K,     ALWAYS,                   GETS(IQ2_S)},
    {P(IQ3_XS),                        Q | K,     ALWAYS,                   GETS(IQ3_XXS)},
    {P(IQ3_XS),                        GATE | UP, MIDDLE,                   GETS(IQ3_XXS)},
    {P(IQ3_M),                         V | O,     ALWAYS,                   GETS(Q4_K)},
    {IQ4,                              V,         GROUPED,                  GETS(Q5_K)},
    {IQ4,                              DOWN,      UNWEIGHTED | EARLY,       GETS(Q5_K)},
    {P(Q4_0),                          DOWN,      WEIGHTED | EARLY,         GETS(Q4_1)},
    {P(Q5_0),                          DOWN,      WEIGHTED | EARLY,         GETS(Q5_1)},
};
/* clang-format on */

static unsigned fact_if(bool holds, unsigned fact) { return holds ? fact : 0; }

static bool is_seventy_b(const ingot_metadata *metadata, uint64_t layers, bool shares_heads, uint64_t experts) {
    if (layers != 80) return layers == 68 && ingot_architecture_is(metadata, "jais2");
    return ingot_architecture_is(metadata, "qwen2 qwen2vl olmo deci") ||
           (ingot_architecture_is(metadata, "llama") && shares_heads && experts != 8);
}

ingot_mix ingot_mix_start(const ingot_preset *preset, const ingot_metadata *metadata, bool has_importance) {
    const uint64_t layers = ingot_architecture_count(metadata, INGOT_BLOCK_COUNT_KEY, 0),
                   experts = ingot_architecture_count(metadata, INGOT_EXPERT_COUNT_KEY, 0),
                   heads = ingot_architecture_count(metadata, INGOT_HEAD_COUNT_KEY, 0),
                   kv_heads = ingot_architecture_count(metadata, INGOT_KV_HEAD_COUNT_KEY, heads);
    const unsigned facts = fact_if(ingot_architecture_is(metadata, "falcon"), FALCON) |
                           fact_if(is_seventy_b(metadata, layers, heads != kv_heads, experts), SEVENTY_B) |
                           fact_if(kv_heads > 0 && heads / kv_heads >= 4, GROUPED) |
                           fact_if(experts >= 4, FOUR_EXPERTS_UP) | fact_if(experts == 8, EIGHT_EXPERTS) |
                           (has_importance ? WEIGHTED : UNWEIGHTED);
    return (ingot_mix){
        .preset = preset, .metadata = metadata, .facts = facts, .has_experts = experts > 1, .layers = layers};
}

void ingot_mix_survey(ingot_mix *mix, const char *name) {
    const ingot_role role = ingot_role_of(name);
    mix->has_output |= role == INGOT_ROLE_OUTPUT;
    mix->value_count += role == INGOT_ROLE_VALUE;
}

bool ingot_mix_is_output(const ingot_mix *mix, const char *name) {
    return ingot_role_of(name) == (mix->has_output ? INGOT_ROLE_OUTPUT : INGOT_ROLE_EMBEDDING);
}

static unsigned facts_of_depth(uint64_t depth, uint64_t count) {
    const bool is_early = depth < count / 8, is_middle = !is_early && depth < 7 * count / 8;
    return fact_if(depth < 2, FIRST_TWO) | fact_if(depth < 4, FIRST_FOUR) |
           fact_if(depth < count / 16, FIRST_SIXTEENTH) | fact_if(is_early, EARLY) | fact_if(is_middle, MIDDLE) |
           fact_if(!is_middle || (depth - count / 8) % 3 == 2, SPREAD);
}

static unsigned facts_of_tensor(const ingot_mix *mix, const ingot_tensor_info *info) {
    return fact_if(ingot_info_columns(info) % ingot_dtype_block_elements(mix->preset->base) != 0, RAGGED) |
           fact_if(ingot_is_expert_name(info->name), EXPERTS) |
           fact_if(ingot_is_delicate(mix->metadata, info->name), DELICATE);
}

static ingot_role role_in_mix(const ingot_mix *mix, const char *name) {
    return ingot_mix_is_output(mix, name) ? INGOT_ROLE_OUTPUT : ingot_role_of(name);
}

void ingot_mix_count(const ingot_mix *mix, const char *name, ingot_role_counts *counts) {
    counts->of[__builtin_ctz(role_in_mix(mix, name))]++;
}

ingot_dtype ingot_mix_type(const ingot_mix *mix, const ingot_tensor_info *info, const ingot_role_counts *before) {
    const ingot_dtype base = mix->preset->base;
    if (!ingot_dtype_is_quantized(base)) return base;
    const uint64_t preset = UINT64_C(1) << mix->preset->file_type;
    const ingot_role role = role_in_mix(mix, info->name);
    uint64_t depth = before->of[__builtin_ctz(role)];
    /* A layer with experts may have several weights of one role. */
    if (mix->has_experts && role != INGOT_ROLE_VALUE && !(preset & LOW)) ingot_layer_of(info->name, &depth);
    const unsigned facts = mix->facts | facts_of_tensor(mix, info) |
                           facts_of_depth(depth, role == INGOT_ROLE_VALUE ? mix->value_count : mix->layers);

    const rule *r = rules, *end = rules + INGOT_COUNT_OF(rules);
    while (r < end && !((r->presets & preset) && (r->roles & role) && (r->needs & facts) == r->needs)) r++;
    const ingot_dtype dtype = r == end || r->takes_base ? base : r->dtype;
    const bool is_raised = role == INGOT_ROLE_VALUE && (facts & SEVENTY_B) && !(preset & LOW) &&
                           (dtype == INGOT_DTYPE_Q3_K || dtype == INGOT_DTYPE_Q4_K);
    return is_raised ? INGOT_DTYPE_Q5_K : dtype;
}

/* What a model's tensors do not show of its arithmetic. Its family and its keys say most of that. */
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "model/architectures.h"
#include "model/recipe/weights.h"
#include "model/sketch/state.h"

/* What llama.cpp knows of an architecture by its name alone. */
typedef struct {
    const char *names;
    const char *turns;
    bool is_rough, pairs_neighbours, keeps_scores, scales_embedding, divides_logits, clamps;
} habits;

static const habits known_habits[] = {
    {"cohere2", .turns = "sliding", .pairs_neighbours = true},
    {"command-r glm4", .pairs_neighbours = true},
    {"deepseek2 olmoe qwen2moe", .keeps_scores = true},
    {"exaone4", .turns = "!window || sliding"},
    {"gemma-embedding gemma2 gemma3", .scales_embedding = true},
    {"gemma3n gemma4", .is_rough = true, .scales_embedding = true},

    {"gpt-oss", .clamps = true},
    {"granite granitehybrid granitemoe", .divides_logits = true},
    {"llama4", .is_rough = true, .keeps_scores = true},

    {"smollm3", .turns = "(layer + 1) % 4"},
};

static habits habits_of(const ingot_metadata *keys) {
    for (size_t i = 0; i < INGOT_COUNT_OF(known_habits); i++) {
        if (ingot_architecture_is(keys, known_habits[i].names)) return known_habits[i];
    }
    return (habits){0};
}

static bool flag(const ingot_metadata *keys, const char *suffix, bool otherwise) {
    return ingot_metadata_flag_or(keys, ingot_architecture_key(keys, suffix).text, otherwise);
}

/* llama.cpp takes a scale of 0 as none. */
static float scale(const ingot_metadata *keys, const char *suffix, float otherwise) {
    const float value = (float)ingot_architecture_float(keys, suffix, 0);
    return value > 0 ? value : otherwise;
}

static ingot_activation activation_of(ingot_sketch *s) {
    const ingot_setting_rule *rule = s->config.family ? ingot_config_rule(&s->config, "activation") : NULL;
    if (!rule || !rule->choices) return s->traits.centres ? GELU : SILU;
    const ingot_name name = ingot_choice_text(rule, ingot_config_value(&s->config, "activation"));
    return strstr(name.text, "gelu") ? GELU : strcmp(name.text, "relu2") == 0 ? RELU_SQUARED : SILU;
}

bool ingot_layer_has(ingot_sketch *s, const char *formula) {
    return s->config.family && ingot_formula_holds(&s->config.scope, formula, s->stage);
}

void ingot_read_traits(ingot_sketch *s) {
    const ingot_metadata *keys = &s->model->metadata;
    const habits own = habits_of(keys);
    ingot_find_gguf_family(s->model, &s->config);
    const ingot_family *family = s->config.family;
    const uint64_t blocks = ingot_min(ingot_architecture_count(keys, INGOT_BLOCK_COUNT_KEY, 0), INGOT_MOST_LAYERS);
    const size_t width = ingot_info_columns(&s->embedding->info);
    const float rms_epsilon = scale(keys, "attention.layer_norm_rms_epsilon", 0);
    const float logit_scale = scale(keys, "logit_scale", 1);
    s->traits = (ingot_traits){
        .layers = blocks - ingot_min(blocks, ingot_architecture_count(keys, "nextn_predict_layers", 0)),
        .width = width,
        .is_rough = own.is_rough || !family,
        .centres = rms_epsilon == 0,
        .is_causal = flag(keys, "attention.causal", true),
        .is_parallel = flag(keys, "use_parallel_residual", false),
        .pairs_neighbours = own.pairs_neighbours || ingot_layer_has(s, "pairs_rows"),
        .keeps_scores = !flag(keys, "expert_weights_norm", !own.keeps_scores),
        /* Granite's hybrids say by this key that they have no rope. */
        .turns = family && family->rope && (!own.divides_logits || flag(keys, "rope.scaling.finetuned", true))
                     ? own.turns
                     : "0",
        .epsilon = rms_epsilon > 0 ? rms_epsilon : scale(keys, "attention.layer_norm_epsilon", 1e-5F),
        .embedding_scale = scale(keys, "embedding_scale", own.scales_embedding ? sqrtf((float)width) : 1),
        .residual_scale = scale(keys, "residual_scale", 1),
        .logit_scale = own.divides_logits ? 1 / logit_scale : logit_scale,
    };
    s->traits.activation = own.clamps ? CLAMPED_SILU : activation_of(s);
}

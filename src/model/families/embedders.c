/* Decoders that embed or rank, and so have no head for text. */
#include "model/families/bert.h"
#include "model/families/gemma.h"
#include "model/families/qwen.h"

/* clang-format off */
#define HEADLESS(attention) \
    RULES(EMBEDDING("embed_tokens", "lm_head"), NORM("output_norm", "norm", "width"), \
          LAYERS("layers", WITH(ingot_pre_norms), UNDER("self_attn.", attention), UNDER("mlp.", ingot_gated_mlp)))

static const ingot_tensor_rule plain_tensors[] = {WITH(HEADLESS(ingot_attention)), {0}};
static const ingot_tensor_rule qwen3_tensors[] = {WITH(HEADLESS(ingot_normed_attention)), {0}};

/* llama.cpp takes the softmax of Qwen3's scores. Beside a score of zero, that is the sigmoid of a lone one. */
static const ingot_tensor_rule qwen3_ranker[] = {
    WITH(qwen3_tensors),
    WEIGHT("cls.output", "score", "labels, width", .flags = INGOT_UNPREFIXED,
           .ops = {RANGE("0, 2", .when = "labels == 1")}),
    {0},
};

/* Its window reaches half as far each way, in llama.cpp as in transformers. */
static const ingot_setting_rule gemma_settings[] = {
    SETTING("bidirectional", "use_bidirectional_attention", NULL, FLAG, .otherwise = "0", .back = "1"),
    SETTING("looks_back", NULL, "attention.causal", FLAG, .only = "0"),
    DERIVED("causal", "1"), /* For the shared rules, which know only windows that look back. */
    WITH(ingot_gemma3_settings),
    {0},
};

#define BASE_MODEL .when = BY_CLASS_ONLY, .ignored = "lm_head.weight", .harmless = ENCODER_HARMLESS
#define LLAMA .name = "llama", BASE_MODEL, .tensors = plain_tensors, .rope = INGOT_ROPE_USUAL | INGOT_ROPE_LLAMA3, \
    .settings = SETTINGS(WITH(ingot_unwindowed_settings), WITH(ingot_bias_settings))
#define LLAMA_SIZES "pairs_rows=1, layers=32, width=4096, heads=32, " STATED_BIASES
#define QWEN_SIZES "layers=32, context=32768, width=4096, ff=22016, heads=32, terse=1, " QWEN_WINDOW
#define QWEN3 .name = "qwen3", .model_types = {"qwen3"}, .defaults = QWEN_SIZES ", head=128", .rope = INGOT_ROPE_USUAL
#define GEMMA .classes = {"Gemma3TextModel"}, .model_types = {"gemma3_text"}, .tensors = ingot_gemma3_tensors, \
    .harmless = GEMMA_HARMLESS, .head = INGOT_HEAD_SPARED, .rope = INGOT_ROPE_PLAIN | INGOT_ROPE_LINEAR
#define GEMMA3_SIZES GEMMA_SIZES "norm_offset=1, theta=1e6, window=4096, usual_period=6"

const ingot_family ingot_embedders_families[] = {
    {LLAMA, .classes = {"LlamaModel"}, .model_types = {"llama"}, .defaults = LLAMA_SIZES ", context=2048, ff=11008"},
    {LLAMA, .classes = {"MistralModel"}, .model_types = {"mistral"},
     .defaults = LLAMA_SIZES ", context=131072, ff=14336, kv_heads=8, window=4096"},
    {.name = "qwen2", BASE_MODEL, .classes = {"Qwen2Model"}, .model_types = {"qwen2"},
     .defaults = QWEN_SIZES ", qkv_bias=1", .settings = SETTINGS(WITH(ingot_unwindowed_settings), HEADS_FILL_WIDTH),
     .tensors = plain_tensors, .rope = INGOT_ROPE_USUAL},
    {QWEN3, BASE_MODEL, .classes = {"Qwen3Model"}, .settings = ingot_qwen3_settings, .tensors = qwen3_tensors},
    {QWEN3, .classes = {"Qwen3ForSequenceClassification"}, .when = GOES_BACK_AS_RANKER, .prefix = "model.",
     .settings = SETTINGS(WITH(ingot_qwen3_settings), LABELS("score")), .tensors = qwen3_ranker,
     .harmless = ENCODER_HARMLESS},
    {.name = "gemma-embedding", GEMMA, .when = "bidirectional", .defaults = GEMMA3_SIZES, .settings = gemma_settings},
    {.name = "gemma3", GEMMA, .when = BY_CLASS_ONLY, .defaults = GEMMA3_SIZES ", window_is_optional=1",
     .settings = ingot_gemma3_settings},
    {0},
};
/* clang-format on */

/* BERT, RoBERTa and XLM-RoBERTa, as embedders and as rerankers. The last two go back as the BERT that they equal. */
#include "model/families/bert.h"

#include "model/config.h"

ingot_status ingot_count_token_types(ingot_config *config, ingot_model *out, ingot_error *err) {
    return ingot_metadata_set_count(&out->metadata, "tokenizer.ggml.token_type_count", INGOT_VALUE_U32,
                                    (uint64_t)ingot_config_value(config, "types"), err);
}

/* clang-format off */
const ingot_setting_rule ingot_encoder_settings[] = {
    SETTING("causal", NULL, "attention.causal", FLAG, .only = "0"),
    FIXED("is_causal", FLAG, "0"),
    FIXED("is_decoder", FLAG, "0"),
    DERIVED("kv_heads", "heads"),
    SETTING("head", "head_dim", NULL, COUNT, .otherwise = "floor(width / heads)", .flags = INGOT_ONLY_READ),
    DERIVED("value_head", "head"),
    DERIVED("terse", "1"),
    WITH(ingot_decoder_settings),
    HEADS_FILL_WIDTH,
    {0},
};

static const ingot_setting_rule bert_settings[] = {
    LAYER_NORM_EPSILON("layer_norm_eps"),
    ACTIVATION("hidden_act", "gelu|" ANY_GELU),
    VOCABULARY("embeddings.word_embeddings"),
    WITH(ingot_encoder_settings),
    TOKEN_TYPES,
    FIXED("position_embedding_type", CHOICE, "0", .choices = "absolute"),
    DERIVED("first_position", "0"),
    {0},
};

/* Its positions start after the padding token's id. */
static const ingot_setting_rule roberta_settings[] = {
    SETTING("padding", "pad_token_id", NULL, SIZE, .otherwise = "1"),
    SETTING("positions", "max_position_embeddings", NULL, COUNT, .otherwise = "512"),
    DERIVED("first_position", "padding + 1"),
    SETTING("context", NULL, "context_length", COUNT, .otherwise = "positions - first_position"),
    NEEDS("context > 0", "max_position_embeddings is {positions}, which leaves none after pad_token_id {padding}"),
    WITH(bert_settings),
    {0},
};

static const ingot_tensor_rule body[] = {
    EMBEDDING("embeddings.word_embeddings", "(cls.predictions|lm_head).decoder"),
    WEIGHT("token_types", "embeddings.token_type_embeddings", "types, width"),
    WEIGHT("position_embd", "embeddings.position_embeddings", "first_position + context, width",
           .ops = {RANGE("first_position, context", .when = "first_position")}),
    NORM("token_embd_norm", "embeddings.LayerNorm", "width"),
    LAYERS("encoder.layer",
           WEIGHT("attn_q", "attention.self.query", "width, width", .bias = "1"),
           WEIGHT("attn_k", "attention.self.key", "width, width", .bias = "1"),
           WEIGHT("attn_v", "attention.self.value", "width, width", .bias = "1"),
           WEIGHT("attn_output", "attention.output.dense", "width, width", .bias = "1"),
           NORM("attn_output_norm", "attention.output.LayerNorm", "width"),
           WEIGHT("ffn_up", "intermediate.dense", "ff, width", .bias = "1"),
           WEIGHT("ffn_down", "output.dense", "width, ff", .bias = "1"),
           NORM("layer_output_norm", "output.LayerNorm", "width")),
    {0},
};

static const ingot_tensor_rule bert_ranker[] = {
    WITH(body),
    WEIGHT("cls", "pooler.dense", "width, width", .bias = "1"),
    WEIGHT("cls.output", "classifier", "labels, width", .bias = "1", .flags = INGOT_UNPREFIXED),
    {0},
};

static const ingot_tensor_rule roberta_ranker[] = {
    WITH(body),
    WEIGHT("cls", "classifier.dense", "width, width", .bias = "1", .flags = INGOT_UNPREFIXED),
    WEIGHT("cls.output", "classifier.out_proj", "labels, width", .bias = "1", .flags = INGOT_UNPREFIXED),
    {0},
};

#define BERT .name = "bert", .ignored = "pooler.* cls.* lm_head.*", .finish = ingot_count_token_types, \
    .defaults = "layers=12, context=512, width=768, ff=3072, heads=12, epsilon=1e-12, tied=1, norm_bias=1"
#define ROBERTA .name = "bert", .ignored = "pooler.* lm_head.*", .prefix = "roberta.", .harmless = HARMLESS, \
    .finish = ingot_count_token_types, \
    .defaults = "layers=12, width=768, ff=3072, heads=12, epsilon=1e-12, tied=1, norm_bias=1"
#define HARMLESS ENCODER_HARMLESS " directionality pooler_*"
#define ROBERTA_RANKER .when = BY_CLASS_ONLY, .tensors = roberta_ranker, \
    .settings = SETTINGS(WITH(roberta_settings), LABELS("classifier.out_proj"))

const ingot_family ingot_bert_families[] = {
    {BERT, .classes = {"BertForSequenceClassification"}, .model_types = {"bert"}, .when = GOES_BACK_AS_RANKER,
     .prefix = "bert.", .harmless = HARMLESS, .tensors = bert_ranker,
     .settings = SETTINGS(WITH(bert_settings), LABELS("classifier"),
                          WARNS_UNLESS("types == 1", "llama.cpp gives both texts of a pair the token type 0, so this "
                                                     "model's scores will differ from transformers'"))},
    {BERT, .classes = {"BertModel", "BertForMaskedLM", "BertForPreTraining"}, .model_types = {"bert"},
     .harmless = HARMLESS, .settings = bert_settings, .tensors = body},
    {ROBERTA, .classes = {"RobertaForSequenceClassification"}, .model_types = {"roberta"}, ROBERTA_RANKER},
    {ROBERTA, .classes = {"RobertaModel", "RobertaForMaskedLM"}, .model_types = {"roberta"},
     .settings = roberta_settings, .tensors = body},
    {ROBERTA, .classes = {"XLMRobertaForSequenceClassification"}, .model_types = {"xlm-roberta"}, ROBERTA_RANKER},
    {ROBERTA, .classes = {"XLMRobertaModel", "XLMRobertaForMaskedLM"}, .model_types = {"xlm-roberta"},
     .settings = roberta_settings, .tensors = body},
    {0},
};
/* clang-format on */

/* The architectures that can be taken between transformers and llama.cpp. Each is a row of a table. */
#ifndef INGOT_MODEL_ARCHITECTURES_H
#define INGOT_MODEL_ARCHITECTURES_H

#include <ingot/metadata.h>

typedef enum {
    INGOT_SIZE_NONE,
    INGOT_SIZE_LAYERS,
    INGOT_SIZE_CONTEXT,
    INGOT_SIZE_WIDTH,
    INGOT_SIZE_FEED_FORWARD,
    INGOT_SIZE_HEADS,
    INGOT_SIZE_KV_HEADS,
    INGOT_SIZE_HEAD_WIDTH,
    INGOT_SIZE_VOCABULARY,
    /* These follow from those above. */
    INGOT_SIZE_QUERY_WIDTH,
    INGOT_SIZE_KV_WIDTH,
    INGOT_SIZE_QKV_WIDTH,
    INGOT_SIZE_COUNT
} ingot_size;

enum {
    INGOT_RULE_IN_LAYERS = 1 << 0,
    INGOT_RULE_HEAD = 1 << 1, /* It lies outside transformers' base model, and is absent if the embedding is tied. */
    INGOT_RULE_BIAS = 1 << 2,
    INGOT_RULE_OPTIONAL_BIAS = 1 << 3,
    INGOT_RULE_TRANSPOSED = 1 << 4, /* transformers stores the weight as [columns, rows]. */
    INGOT_RULE_ROTARY = 1 << 5,     /* llama.cpp pairs neighbouring rows of a head; transformers pairs its halves. */
};

/* A weight, and its bias if it has one. Names lack the layer and ".weight". */
typedef struct {
    const char *llama, *hf;
    ingot_size rows, columns; /* A vector has no columns. */
    unsigned flags;
} ingot_tensor_rule;

/* A setting that GGUF cannot express, because llama.cpp knows only one value of it. */
typedef struct {
    const char *key, *json;
} ingot_fixed_setting;

/* What architectures with the same config.json share. Lists end with an empty item. */
typedef struct {
    const char *base_prefix, *layer_prefix; /* Of transformers' names. */
    const char *size_keys[INGOT_SIZE_COUNT];
    const char *epsilon_key, *llama_epsilon_key;
    double epsilon; /* The default. */
    bool ties_by_default, has_rope, may_use_sentencepiece;
    const ingot_fixed_setting *fixed;
    const ingot_tensor_rule *tensors;
} ingot_family;

typedef struct {
    const char *hf_class, *model_type;
    const char *name; /* llama.cpp's. */
    const ingot_family *family;
    const ingot_tensor_rule *own_tensors; /* Beside the family's. May be NULL. */
    uint64_t defaults[INGOT_SIZE_COUNT];  /* What transformers takes for an absent key. 0 if it follows from others. */
    uint64_t sliding_window;              /* Likewise. */
    const char *usual_pre_tokenizer;      /* For a folder with no tokenizer.json to tell. May be NULL. */
    bool heads_fill_width;                /* llama.cpp loads it only if the heads are as wide as the model. */
    bool loads_rope_divisors;
    bool has_bias_settings; /* config.json says which of the optional biases it has. */
    bool has_size_keys;     /* llama.cpp's files also give its vocabulary's size and its rope's width. */
} ingot_architecture;

/* These give NULL if there is none. */
const ingot_architecture *ingot_architecture_of_class(const char *hf_class);
const ingot_architecture *ingot_architecture_of_metadata(const ingot_metadata *metadata);

/* For messages. */
#define INGOT_ARCHITECTURE_LIST "Llama, Mistral, Qwen2, Qwen3 and GPT-2"

#endif

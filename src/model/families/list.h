/* The files of this folder. NAME.c defines ingot_NAME_families. */
#ifndef INGOT_MODEL_FAMILIES_LIST_H
#define INGOT_MODEL_FAMILIES_LIST_H

/* clang-format off */
#define INGOT_FAMILY_FILES(X) \
    X(llama) \
    X(mistral3) \
    X(llama4) \
    X(embedders) \
    X(qwen) \
    X(qwen_moe) \
    X(qwen_delta) \
    X(gemma) \
    X(gemma3n) \
    X(gemma4) \
    X(gpt_oss) \
    X(deepseek) \
    X(glm) \
    X(phi) \
    X(granite_hybrid) \
    X(granite) \
    X(smollm3) \
    X(minimax) \
    X(olmo) \
    X(cohere) \
    X(exaone) \
    X(starcoder2) \
    X(falcon) \
    X(gpt_neox) \
    X(gpt2) \
    X(tower_qwen) \
    X(tower_pixtral) /* Before tower_clip, which takes any other tower of LLaVA. */ \
    X(tower_clip) \
    X(bert) \
    X(modern_bert) \
    X(t5) \
    X(lfm2) \
    X(nemotron_h) \
    X(mamba) \
    /* The list ends here. */
/* clang-format on */

#endif

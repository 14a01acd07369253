#include "model/recipe/weights.h"

#include <string.h>

#include "base/checked.h"
#include "base/number_text.h"
#include "base/text.h"

ingot_role ingot_role_of(const char *name) {
    static const struct {
        const char *part;
        ingot_role role;
    } roles[] = {
        {"attn_qkv.weight", INGOT_ROLE_VALUE},
        {"attn_qkv_gate.weight", INGOT_ROLE_VALUE},
        {"attn_kv_b.weight", INGOT_ROLE_VALUE},
        {"attn_v.weight", INGOT_ROLE_VALUE},
        {"attn_k.weight", INGOT_ROLE_KEY},
        {"attn_q.weight", INGOT_ROLE_QUERY},
        {"attn_output.weight", INGOT_ROLE_ATTENTION_OUTPUT},
        {"ffn_up", INGOT_ROLE_UP},
        {"ffn_gate", INGOT_ROLE_GATE},
        {"ffn_down", INGOT_ROLE_DOWN},
    };
    if (strcmp(name, "output.weight") == 0) return INGOT_ROLE_OUTPUT;
    if (strcmp(name, "token_embd.weight") == 0 || strcmp(name, "per_layer_token_embd.weight") == 0)
        return INGOT_ROLE_EMBEDDING;
    for (size_t i = 0; i < INGOT_COUNT_OF(roles); i++) {
        if (strstr(name, roles[i].part)) return roles[i].role;
    }
    return INGOT_ROLE_OTHER;
}

const char *ingot_number_after(const char *name, const char *prefix, uint64_t *number) {
    if (!ingot_starts_with(name, prefix)) return NULL;
    const char *digits = name + strlen(prefix), *dot = strchr(digits, '.');
    uint64_t parsed;
    if (!dot || !ingot_parse_u64(digits, (size_t)(dot - digits), &parsed)) return NULL;
    *number = parsed;
    return dot + 1;
}

int ingot_compare_llama_names(const char *a, const char *b) {
    uint64_t layer_a = 0, layer_b = 0;
    const int is_in_layer_a = ingot_layer_of(a, &layer_a) != NULL, is_in_layer_b = ingot_layer_of(b, &layer_b) != NULL;
    if (is_in_layer_a != is_in_layer_b) return is_in_layer_a - is_in_layer_b;
    if (layer_a != layer_b) return layer_a < layer_b ? -1 : 1;
    return strcmp(a, b);
}

bool ingot_is_for_llama(const ingot_metadata *metadata) {
    return ingot_describes_architecture(metadata) || ingot_architecture_is(metadata, "clip");
}

bool ingot_is_llama_name(const char *name) {
    return strcmp(name, "token_embd.weight") == 0 ||
           (ingot_starts_with(name, "blk.") && name[4] >= '0' && name[4] <= '9');
}

/* Parts of names, in one architecture or, if that is NULL, in all. A part that starts with ^ starts the name. */
typedef struct {
    const char *architecture;
    const char *const *parts;
} name_parts;

#define PARTS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define INDEXER "indexer.attn_q_b", "indexer.attn_k", "indexer.proj"
#define INKLING "_conv.weight", "_clip.weight", "_res_query.weight", "attn_rel_bias.weight", ".loop_"

/* clang-format off */
static const name_parts spared[] = {
    {NULL, PARTS("_norm.weight", "^position_embd.weight", "^token_types.weight", "attn_rel_b.weight",
                 "ffn_gate_inp.weight", "ffn_gate_tid2eid.weight", "engram_gate.weight", "altup", "laurel",
                 "per_layer_model_proj", "indexer.k_proj.weight", "indexer.q_proj.weight",
                 /* Convolutions */
                 "ssm_conv1d", "shortconv.conv.weight", "conv_dw", "conv2d_spatial.weight", "^a.conv1d.",
                 /* Towers */
                 ".position_embd", ".patch_embd", ".patch_merger", ".rel_pos", "sam.pos_embd", "sam.neck.", "sam.net_",
                 "a.rvq.codebook", "mm.a.code_embd", "^a.gen.wav.quant.",
                 /* RWKV */
                 "time_mix_first.weight", "time_mix_lerp_fused.weight", "time_mix_decay_w1.weight",
                 "time_mix_decay_w2.weight", "time_mix_w0.weight", "time_mix_w1.weight", "time_mix_w2.weight",
                 "time_mix_g1.weight", "time_mix_g2.weight", "time_mix_v0.weight", "time_mix_v1.weight",
                 "time_mix_v2.weight", "time_mix_a0.weight", "time_mix_a1.weight", "time_mix_a2.weight")},
    {"glm5-next",      PARTS(INDEXER, "hc_", "indexer_compressor_gate", "indexer_compressor_ape", "ssm_f_a.weight",
                             "ssm_f_b.weight", "ssm_g_a.weight", "ssm_g_b.weight", "ssm_beta.weight",
                             "attn_kv_a_mqa.weight", "attn_k_b.weight", "attn_v_b.weight")},
    {"inkling2",       PARTS(INKLING)},
    {"inkling2_loop",  PARTS(INKLING)},
    {"kimi-k31",       PARTS(INDEXER)},
    {"limite",         PARTS("attn_gate.weight", "attn_ve_gate.weight", "mudd_")},
    {"metis16",        PARTS("stream_embd", "attn_pass_lora", "ffn_exp_embd", "hc_", "^depth_mem_", "^cont_")},
    {"vllm-decision2", PARTS("^decision.")},
    {"xing4_0",        PARTS("hc_")},
    {"zaya1",          PARTS("ffn_router_", "cca_conv_grp")},
    {0}};

static const name_parts delicate[] = {
    {"glm5-next",  PARTS("attn_q_a", "attn_q_b", "nextn.eh_proj")},
    {"muse-spark", PARTS("ffn_latent", "attn_gate.weight")},
    {0}};
/* clang-format on */

static bool is_listed(const name_parts *list, const ingot_metadata *metadata, const char *name) {
    for (; list->parts; list++) {
        if (list->architecture && !ingot_architecture_is(metadata, list->architecture)) continue;
        for (const char *const *part = list->parts; *part; part++) {
            if (**part == '^' ? ingot_starts_with(name, *part + 1) : strstr(name, *part) != NULL) return true;
        }
    }
    return false;
}

bool ingot_is_llama_weight(const ingot_metadata *metadata, const ingot_tensor_info *info) {
    bool has_several_rows = false; /* ggml does not count outer dimensions of 1. */
    for (size_t k = 0; k + 1 < info->rank; k++) has_several_rows |= info->shape[k] > 1;
    const bool is_factor = ingot_ends_with(info->name, "weight.lora_a") || ingot_ends_with(info->name, "weight.lora_b");
    return has_several_rows && (is_factor || ingot_ends_with(info->name, "weight")) &&
           !is_listed(spared, metadata, info->name);
}

bool ingot_takes_no_blocks(const char *name) { return strcmp(name, "mm.input_projection.weight") == 0; }

bool ingot_is_expert_name(const char *name) { return strstr(name, "_exps.") || strstr(name, "_chexps."); }

bool ingot_is_delicate(const ingot_metadata *metadata, const char *name) { return is_listed(delicate, metadata, name); }

bool ingot_narrow_block_type(ingot_dtype dtype, ingot_dtype *out) {
    switch (dtype) {
    case INGOT_DTYPE_IQ1_S:
    case INGOT_DTYPE_IQ1_M:
    case INGOT_DTYPE_IQ2_XXS:
    case INGOT_DTYPE_IQ2_XS:
    case INGOT_DTYPE_IQ2_S:
    case INGOT_DTYPE_IQ3_XXS:
    case INGOT_DTYPE_IQ3_S:
    case INGOT_DTYPE_IQ4_XS: *out = INGOT_DTYPE_IQ4_NL; return true;
    case INGOT_DTYPE_Q2_0:
    case INGOT_DTYPE_Q2_K:
    case INGOT_DTYPE_Q3_K:
    case INGOT_DTYPE_TQ1_0:
    case INGOT_DTYPE_TQ2_0: *out = INGOT_DTYPE_Q4_0; return true;
    case INGOT_DTYPE_Q4_K: *out = INGOT_DTYPE_Q5_0; return true;
    case INGOT_DTYPE_Q5_K: *out = INGOT_DTYPE_Q5_1; return true;
    case INGOT_DTYPE_Q6_K: *out = INGOT_DTYPE_Q8_0; return true;
    default: return false;
    }
}

bool ingot_file_type_of(ingot_dtype dtype, uint32_t *out) {
    /* A K format takes the number of its smallest mix, which is nearest to using it throughout. */
    static const struct {
        ingot_dtype dtype;
        uint32_t file_type;
    } numbers[] = {
        {INGOT_DTYPE_F32, 0},      {INGOT_DTYPE_F16, 1},     {INGOT_DTYPE_Q4_0, 2},     {INGOT_DTYPE_Q4_1, 3},
        {INGOT_DTYPE_Q8_0, 7},     {INGOT_DTYPE_Q5_0, 8},    {INGOT_DTYPE_Q5_1, 9},     {INGOT_DTYPE_Q2_K, 10},
        {INGOT_DTYPE_Q3_K, 11},    {INGOT_DTYPE_Q4_K, 14},   {INGOT_DTYPE_Q5_K, 16},    {INGOT_DTYPE_Q6_K, 18},
        {INGOT_DTYPE_IQ2_XXS, 19}, {INGOT_DTYPE_IQ2_XS, 20}, {INGOT_DTYPE_IQ3_XXS, 23}, {INGOT_DTYPE_IQ1_S, 24},
        {INGOT_DTYPE_IQ4_NL, 25},  {INGOT_DTYPE_IQ3_S, 26},  {INGOT_DTYPE_IQ2_S, 28},   {INGOT_DTYPE_IQ4_XS, 30},
        {INGOT_DTYPE_IQ1_M, 31},   {INGOT_DTYPE_BF16, 32},   {INGOT_DTYPE_TQ1_0, 36},   {INGOT_DTYPE_TQ2_0, 37},
        {INGOT_DTYPE_MXFP4, 38},   {INGOT_DTYPE_NVFP4, 39},  {INGOT_DTYPE_Q1_0, 40},    {INGOT_DTYPE_Q2_0, 41},
    };
    for (size_t i = 0; i < INGOT_COUNT_OF(numbers); i++) {
        if (numbers[i].dtype != dtype) continue;
        *out = numbers[i].file_type;
        return true;
    }
    return false;
}

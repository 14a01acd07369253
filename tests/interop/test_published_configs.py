"""The config.json of published models, at their real sizes, beside weights that are holes in a file.

transformers says which tensors each config stands for. Members about tokens and training are left out.
"""

import json
import struct

import pytest
import torch
import transformers
from hf_folders import byte_level_tokenizer
from support import run


def sizes(layers, width, ff, heads, kv_heads, vocabulary, context):
    names = ["num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads"]
    values = [layers, width, ff, heads, kv_heads, vocabulary, context]
    return dict(zip([*names, "vocab_size", "max_position_embeddings"], values, strict=True))


def yarn(factor, original, **more):
    return {"factor": factor, "original_max_position_embeddings": original, "beta_fast": 32, "beta_slow": 1} | more


def period(count, layers):
    return ["sliding_attention" if (layer + 1) % count else "full_attention" for layer in range(layers)]


QWEN_EXPERTS = sizes(48, 2048, 6144, 32, 4, 151936, 262144) | json.loads("""{"attention_bias": false,
    "decoder_sparse_step": 1, "head_dim": 128, "mlp_only_layers": [], "moe_intermediate_size": 768,
    "norm_topk_prob": true, "num_experts": 128, "num_experts_per_tok": 8, "router_aux_loss_coef": 0.001}""")
LATENT = json.loads("""{"attention_bias": false, "ep_size": 1, "kv_lora_rank": 512, "moe_layer_freq": 1,
    "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128, "pretraining_tp": 1, "seq_aux": true,
    "aux_loss_alpha": 0.001, "rope_theta": 10000}""")

# The class, the model_type, the other members, and what the GGUF must say.
# fmt: off
PUBLISHED = {
    "Qwen3-Coder-30B-A3B": ("Qwen3MoeForCausalLM", "qwen3_moe", QWEN_EXPERTS | json.loads("""{"max_window_layers": 28,
        "qkv_bias": false, "rope_scaling": null, "rope_theta": 10000000, "shared_expert_intermediate_size": 0,
        "sliding_window": null, "use_qk_norm": true, "use_sliding_window": false}"""),
        {"expert_count": 128, "rope.freq_base": 1e7}),
    "Qwen3-VL-30B-A3B": ("Qwen3VLMoeForConditionalGeneration", "qwen3_vl_moe", {
        "vision_config": {"depth": 1, "deepstack_visual_indexes": [8, 16, 24]},
        "text_config": QWEN_EXPERTS | json.loads("""{"model_type": "qwen3_vl_moe_text", "rope_theta": 5000000,
        "rope_scaling": {"mrope_interleaved": true, "mrope_section": [24, 20, 20], "rope_type": "default"}}""")},
        {"rope.dimension_sections": [24, 20, 20, 0], "n_deepstack_layers": 3, "rope.freq_base": 5e6}),
    "Qwen2.5-VL-3B": ("Qwen2_5_VLForConditionalGeneration", "qwen2_5_vl", sizes(36, 2048, 11008, 16, 2, 151936, 128000)
        | json.loads("""{"max_window_layers": 70, "rms_norm_eps": 1e-06, "rope_theta": 1000000.0,
        "rope_scaling": {"type": "mrope", "mrope_section": [16, 24, 24]}, "sliding_window": 32768,
        "tie_word_embeddings": true, "use_sliding_window": false, "vision_config": {"depth": 1}}"""),
        {"rope.dimension_sections": [16, 24, 24, 0]}),
    "gemma-2-27b": ("Gemma2ForCausalLM", "gemma2", sizes(46, 4608, 36864, 32, 16, 256000, 8192) | json.loads("""{
        "attn_logit_softcapping": 50.0, "cache_implementation": "hybrid", "final_logit_softcapping": 30.0,
        "head_dim": 128, "hidden_act": "gelu_pytorch_tanh", "hidden_activation": "gelu_pytorch_tanh",
        "query_pre_attn_scalar": 144, "sliding_window": 4096, "sliding_window_size": 4096}"""),
        {"attention.sliding_window_pattern": 2, "rope.freq_base": 1e4}),
    "gemma-3-4b": ("Gemma3ForConditionalGeneration", "gemma3", json.loads("""{"vision_config": {"num_hidden_layers": 1},
        "text_config": {"hidden_size": 2560, "intermediate_size": 10240, "model_type": "gemma3_text",
        "num_hidden_layers": 34, "rope_scaling": {"factor": 8.0, "rope_type": "linear"}, "sliding_window": 1024}}"""),
        {"attention.head_count": 8, "rope.freq_base": 1e6, "rope.freq_base_swa": 1e4, "rope.scaling.factor": 8}),
    "gemma-4-E2B": ("Gemma4ForConditionalGeneration", "gemma4", {"text_config":
        sizes(35, 1536, 6144, 8, 1, 262144, 131072) | {"layer_types": period(5, 35)} | json.loads("""{
        "attention_k_eq_v": false, "enable_moe_block": false, "final_logit_softcapping": 30.0, "global_head_dim": 512,
        "head_dim": 256, "hidden_size_per_layer_input": 256, "model_type": "gemma4_text", "num_experts": null,
        "num_global_key_value_heads": null, "num_kv_shared_layers": 20, "sliding_window": 512, "top_k_experts": null,
        "rope_parameters": {"sliding_attention": {"rope_theta": 10000.0, "rope_type": "default"},
        "full_attention": {"partial_rotary_factor": 0.25, "rope_theta": 1000000.0, "rope_type": "proportional"}},
        "use_bidirectional_attention": null, "use_double_wide_mlp": true, "vocab_size_per_layer_input": 262144}""")},
        {"attention.key_length": 512, "feed_forward_length": [6144] * 15 + [12288] * 20}),
    "gpt-oss-20b": ("GptOssForCausalLM", "gpt_oss", sizes(24, 2880, 2880, 64, 8, 201088, 131072)
        | {"layer_types": period(2, 24), "rope_scaling": yarn(32.0, 4096, rope_type="yarn", truncate=False)}
        | json.loads("""{"attention_bias": true, "experts_per_token": 4, "head_dim": 64, "initial_context_length": 4096,
        "num_experts_per_tok": 4, "num_local_experts": 32, "rope_theta": 150000, "sliding_window": 128,
        "swiglu_limit": 7.0}"""),
        {"attention.sliding_window": 128, "rope.scaling.original_context_length": 4096}),
    "Ministral-3-3B": ("Mistral3ForConditionalGeneration", "mistral3", {"text_config":
        sizes(26, 3072, 9216, 32, 8, 131072, 262144) | {"model_type": "ministral3", "head_dim": 128,
        "sliding_window": None, "tie_word_embeddings": True, "rope_parameters": yarn(16.0, 16384, type="yarn",
        rope_type="yarn", rope_theta=1e6, mscale=1.0, mscale_all_dim=1.0, llama_4_scaling_beta=0.1)}},
        {"rope.scaling.factor": 16, "rope.scaling.yarn_log_multiplier": 1}),
    "Phi-4-mini": ("Phi3ForCausalLM", "phi3", sizes(32, 3072, 8192, 24, 8, 200064, 131072)
        | {"rope_scaling": {"type": "longrope", "long_factor": [2.0] * 48, "short_factor": [1.0] * 48}}
        | json.loads("""{"attention_bias": false, "full_attn_mod": 1, "interpolate_factor": 1, "lm_head_bias": false,
        "mlp_bias": false, "original_max_position_embeddings": 4096, "partial_rotary_factor": 0.75,
        "sliding_window": 262144, "tie_word_embeddings": true}"""),
        {"rope.dimension_count": 96, "rope.scaling.original_context_length": 4096}),
    "GLM-4.5-Air": ("Glm4MoeForCausalLM", "glm4_moe", sizes(46, 4096, 10944, 96, 8, 151552, 131072) | json.loads("""{
        "attention_bias": true, "head_dim": 128, "partial_rotary_factor": 0.5, "moe_intermediate_size": 1408,
        "norm_topk_prob": true, "n_group": 1, "topk_group": 1, "n_routed_experts": 128, "n_shared_experts": 1,
        "routed_scaling_factor": 1.0, "num_experts_per_tok": 8, "first_k_dense_replace": 1, "rope_scaling": null,
        "rope_theta": 1000000, "num_nextn_predict_layers": 1}"""),
        {"block_count": 46, "rope.dimension_count": 64, "expert_gating_func": 2}),
    "GLM-4.7-Flash": ("Glm4MoeLiteForCausalLM", "glm4_moe_lite", sizes(47, 2048, 10240, 20, 20, 154880, 202752)
        | json.loads("""{"first_k_dense_replace": 1, "moe_intermediate_size": 1536, "n_group": 1, "topk_group": 1,
        "n_routed_experts": 64, "num_experts_per_tok": 4, "num_nextn_predict_layers": 1, "partial_rotary_factor": 1.0,
        "q_lora_rank": 768, "qk_nope_head_dim": 192, "rope_theta": 1000000, "topk_method": "noaux_tc"}"""),
        {"attention.key_length": 576, "attention.key_length_mla": 256, "leading_dense_block_count": 1}),
    "DeepSeek-V3": ("DeepseekV3ForCausalLM", "deepseek_v3", sizes(61, 7168, 18432, 128, 128, 129280, 163840) | LATENT
        | {"rope_scaling": yarn(40, 4096, type="yarn", mscale=1.0, mscale_all_dim=1.0)}
        | json.loads("""{"first_k_dense_replace": 3, "n_group": 8, "n_routed_experts": 256, "norm_topk_prob": true,
        "q_lora_rank": 1536, "scoring_func": "sigmoid", "topk_group": 4, "topk_method": "noaux_tc"}"""),
        {"expert_group_count": 8, "expert_group_used_count": 4, "expert_weights_scale": 2.5}),
    "granite-3.0-1b-a400m": ("GraniteMoeForCausalLM", "granitemoe", sizes(24, 1024, 512, 16, 8, 49155, 4096)
        | {"num_local_experts": 32, "num_experts_per_tok": 8, "rope_theta": 10000},
        {"expert_used_count": 8}),
    "SmolLM3-3B": ("SmolLM3ForCausalLM", "smollm3", sizes(36, 2048, 11008, 16, 4, 128256, 65536)
        | {"layer_types": ["full_attention"] * 36, "no_rope_layers": [1, 1, 1, 0] * 9, "no_rope_layer_interval": 4,
        "rope_theta": 5e6, "use_sliding_window": False, "tie_word_embeddings": True},
        {"rope.freq_base": 5e6}),
    "Mixtral-8x7B": ("MixtralForCausalLM", "mixtral", sizes(32, 4096, 14336, 32, 8, 32000, 32768)
        | {"num_experts_per_tok": 2, "num_local_experts": 8, "rope_theta": 1e6, "router_aux_loss_coef": 0.02,
        "sliding_window": None},
        {"expert_count": 8}),
}
# fmt: on


def write_holes(folder):
    config = transformers.AutoConfig.from_pretrained(folder)
    with torch.device("meta"):
        model = getattr(transformers, config.architectures[0])(config)
    header, size = {}, 0
    for name, tensor in model.state_dict().items():
        if name not in model.all_tied_weights_keys:
            start, size = size, size + 2 * tensor.numel()
            header[name] = {"dtype": "BF16", "shape": list(tensor.shape), "data_offsets": [start, size]}
    text = json.dumps(header).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(8 + len(text) + size)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_config_is_understood(tmp_path, name):
    hf_class, model_type, members, wanted = PUBLISHED[name]
    config = {"architectures": [hf_class], "model_type": model_type, "torch_dtype": "bfloat16"} | members
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "tokenizer.json").write_text(json.dumps(byte_level_tokenizer()))
    write_holes(tmp_path)
    result = run("convert", tmp_path, tmp_path / "out.gguf", "--include", "output_norm")
    (tmp_path / "model.safetensors").unlink()
    assert "unknown" not in result.stderr and "window" not in result.stderr
    keys = json.loads(run("inspect", tmp_path / "out.gguf", "--json").stdout)["metadata"]
    assert {key: keys[f"{keys['general.architecture']}.{key}"] for key in wanted} == wanted

"""Hybrid and state-space models: settings that the tiny ones lack, published spellings, and what is refused."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from llama_models import run_peer
from support import dtypes_of, fails, read_gguf, run
from test_families import assert_goes_back, assert_runs_alike, error_of, probe, tiny  # noqa: F401
from test_family_variations import TIED, UNTIED, varied

ATTENTION_ONLY = {"layer_types": ["attention"] * 2, "position_embedding_type": "rope"}
VARIATIONS = {
    "qwen35-period": varied("qwen35-text", 4, layer_types=None, full_attention_interval=2, linear_num_value_heads=6),
    "qwen3-next-fused": replace(varied("qwen3-next", linear_num_value_heads=2, **TIED), fused_experts=True),
    "lfm2-unadjusted": varied("lfm2", 3, layer_types=None, full_attn_idxs=[0, 2], block_auto_adjust_ff_dim=False),
    "lfm2-moe-unbiased": varied("lfm2-moe", use_expert_bias=False, num_dense_layers=0, **UNTIED),
    "granite-hybrid-rope": varied(
        "granite-hybrid", position_embedding_type="rope", attention_bias=True, mamba_n_groups=2, mamba_conv_bias=False
    ),
    "granite-micro": varied("granite-hybrid-dense", **ATTENTION_ONLY),
    "granite-no-rope": varied("granite-hybrid-dense", layer_types=["attention"] * 2),
    "granite-shared-moe": varied("granite-hybrid", **ATTENTION_ONLY),
    "nemotron-h-biases": varied("nemotron-h", mlp_bias=True, use_conv_bias=False, **TIED),
    "nemotron-h-latent": replace(
        varied("nemotron-h-moe", moe_latent_size=64, n_routed_experts=8, n_group=4, topk_group=2, norm_topk_prob=False),
        fused_experts=True,
    ),
    "mamba-untied": varied("mamba", use_conv_bias=False, time_step_rank=5, conv_kernel=3, **UNTIED),
    "mamba2-groups": varied("mamba2", n_groups=4, **TIED),
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_other_settings_agree_both_ways(tmp_path, tiny, probe, name):  # noqa: F811
    folder, expected = tiny(name, VARIATIONS[name])
    assert_runs_alike(folder, expected, tmp_path / "model.gguf", probe)
    assert_goes_back(tmp_path / "model.gguf", VARIATIONS[name], expected, tmp_path / "back")


@pytest.mark.parametrize(
    "name",
    ["qwen3-next", "qwen35-moe", "lfm2-moe", "granite-hybrid", "nemotron-h", "nemotron-h-moe", "mamba", "mamba2"],
)
def test_presets_and_the_way_back_go_with_llama_quantize(tmp_path, tiny, probe, name):  # noqa: F811
    folder, expected = tiny(name)
    run("convert", folder, tmp_path / "half.gguf", "--type", "F16")
    run("check", tmp_path / "half.gguf", "--strict")
    assert error_of(probe(tmp_path / "half.gguf", "logits", expected["prompt"])[1], expected["values"]) < 0.05
    assert run_peer("llama-quantize", tmp_path / "half.gguf", tmp_path / "theirs.gguf", "Q4_K_M", 1).returncode == 0
    run("quantize", tmp_path / "half.gguf", tmp_path / "ours.gguf", "Q4_K_M")
    assert dtypes_of(tmp_path / "ours.gguf") == dtypes_of(tmp_path / "theirs.gguf")
    run("convert", tmp_path / "theirs.gguf", f"{tmp_path}/back/", "--hf-names")


def respelled(folder, target, changes):
    """None removes a member."""
    shutil.copytree(folder, target)
    config = json.loads((target / "config.json").read_text())
    text = config.get("text_config", config)
    text |= changes
    for key in [key for key, value in changes.items() if value is None]:
        del text[key]
    (target / "config.json").write_text(json.dumps(config))
    return target


OLD_ROPE = {"rope_parameters": None, "rope_theta": 5000.0}
LFM2_BLOCKS = {"block_dim": 256, "block_norm_eps": 1e-5, "block_use_swiglu": True, "block_use_xavier_init": True}
LFM2_BLOCKS |= {"conv_dim": 256, "conv_dim_out": 256, "conv_use_xavier_init": True, "num_heads": 4, "use_pos_enc": True}
NEMOTRON = {"layers_block_type": None, "num_hidden_layers": 4, "time_step_limit": [0.0, float("inf")]}
NEMOTRON |= {"attention_head_dim": 32, "rms_norm_eps": 1e-5, "norm_eps": 1e-5, "rope_theta": 10000}

# The members by which the makers' own configurations differ from those that transformers 5 saves.
PUBLISHED = {
    "qwen3-next": OLD_ROPE
    | {"partial_rotary_factor": 0.5, "layer_types": None, "full_attention_interval": 4, "use_sliding_window": False},
    "qwen35": {
        "attn_output_gate": True,
        "full_attention_interval": 4,
        "mlp_only_layers": [],
        "output_gate_type": "swish",
    }
    | {"mamba_ssm_dtype": "float32", "mtp_use_dedicated_embeddings": False},
    "qwen35-moe": {"intermediate_size": None, "attn_output_gate": True, "mlp_only_layers": []},
    "lfm2": OLD_ROPE
    | LFM2_BLOCKS
    | {"layer_types": None, "full_attn_idxs": [1], "intermediate_size": None, "block_ff_dim": 320}
    | {"tie_word_embeddings": None, "tie_embedding": True},
    "lfm2-moe": OLD_ROPE | {"tie_word_embeddings": None},
    "granite-hybrid": OLD_ROPE
    | {"layer_types": ["mamba", "attention"], "normalization_function": "rmsnorm", "init_method": "mup"}
    | {"time_step_limit": None, "mamba_d_head": "auto"},
    "nemotron-h": NEMOTRON | {"hybrid_override_pattern": "M-*-"},
    "nemotron-h-moe": NEMOTRON | {"hybrid_override_pattern": "ME*E"},
    "mamba": {"d_inner": 512, "d_model": 256, "n_layer": 2, "fused_add_norm": True, "rms_norm": True, "ssm_cfg": {}}
    | {"pad_vocab_size_multiple": 8, "time_step_rank": "auto", "tie_word_embeddings": None},
    "mamba2": {"intermediate_size": 512, "norm_before_gate": True, "time_step_limit": [0.0, float("inf")]},
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_spellings_give_the_same_model(tmp_path, tiny, probe, name):  # noqa: F811
    folder, expected = tiny(name)
    said = run("convert", respelled(folder, tmp_path / name, PUBLISHED[name]), tmp_path / "a.gguf", "--type", "F32")
    assert said.stderr == run("convert", folder, tmp_path / "b.gguf", "--type", "F32").stderr
    np.testing.assert_equal(read_gguf(tmp_path / "a.gguf"), read_gguf(tmp_path / "b.gguf"))
    assert error_of(probe(tmp_path / "a.gguf", "logits", expected["prompt"])[1], expected["values"]) <= 1e-4


LINEAR, FULL = "linear_attention", "full_attention"
REFUSED = [
    ("qwen35", {"layer_types": [LINEAR, FULL, FULL, LINEAR]}, "layer_types"),
    ("qwen35", {"linear_value_head_dim": 32}, "linear_value_head_dim"),
    ("qwen35", {"attn_output_gate": False}, "attn_output_gate"),
    ("qwen35", {"output_gate_type": "sigmoid"}, "output_gate_type"),
    ("qwen3-next", {"norm_topk_prob": False}, "norm_topk_prob"),
    ("qwen3-next", {"mlp_only_layers": [1]}, "mlp_only_layers"),
    ("qwen3-next", {"num_experts": 5}, "mlp.gate.weight"),
    ("lfm2", {"conv_bias": True}, "conv_bias"),
    ("lfm2", {"layer_types": ["conv", "sliding_attention"]}, "layer_types"),
    ("lfm2-moe", {"routed_scaling_factor": 2.0}, "routed_scaling_factor"),
    ("lfm2-moe", {"norm_topk_prob": False}, "norm_topk_prob"),
    ("granite-hybrid", {"mamba_expand": 3}, "mamba_expand"),
    ("granite-hybrid", {"mamba_proj_bias": True}, "mamba_proj_bias"),
    ("granite-hybrid", {"position_embedding_type": "alibi"}, "position_embedding_type"),
    ("nemotron-h", {"mlp_hidden_act": "silu"}, "mlp_hidden_act"),
    ("nemotron-h", {"layers_block_type": None, "hybrid_override_pattern": "M-X-"}, "hybrid_override_pattern"),
    ("nemotron-h-moe", {"layers_block_type": ["mamba", "moe", "attention", "mlp"]}, "not both"),
    ("mamba", {"expand": 4}, "expand"),
    ("mamba", {"use_bias": True}, "use_bias"),
    ("mamba2", {"time_step_limit": [0.001, 0.1]}, "time_step_limit"),
    ("mamba2", {"head_dim": 32}, "inner size"),
]


@pytest.mark.parametrize(("name", "changes", "saying"), REFUSED)
def test_what_llama_cpp_would_get_wrong_is_refused(tmp_path, tiny, name, changes, saying):  # noqa: F811
    fails("convert", respelled(tiny(name)[0], tmp_path / name, changes), tmp_path / "m.gguf", saying=saying)
    assert not (tmp_path / "m.gguf").exists()

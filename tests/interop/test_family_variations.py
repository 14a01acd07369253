"""Settings and stored forms that the tiny models lack, and that published ones have."""

import json
from dataclasses import replace

import numpy as np
import pytest
import tiny_models as tm
import torch
from safetensors.torch import load_file, save_file
from support import dtypes_of, read_gguf, run
from test_families import assert_goes_back, assert_runs_alike, probe, tiny  # noqa: F401


def varied(name, layers=None, narrow=False, **settings):
    """A deep model is made narrow, to be quick."""
    family = tm.FAMILIES[name]

    def config(shape):
        return family.config(replace(shape, hidden=64, ff=32, heads=2, kv_heads=1) if narrow else shape) | settings

    return replace(family, config=config, layers=layers or family.layers)


LINEAR, TIED, UNTIED = tm.rope("linear", factor=3.0), {"tie_word_embeddings": True}, {"tie_word_embeddings": False}
GROUPS = {"topk_method": "group_limited_greedy", "n_group": 2, "topk_group": 2}
VARIATIONS = {
    "llama-biases": varied("llama", attention_bias=True, mlp_bias=True),
    "qwen3-yarn-gain": varied("qwen3", rope_parameters=tm.yarn(attention_factor=1.7)),
    "qwen3-yarn-mscale": varied("qwen3", rope_parameters=tm.yarn(mscale=2.0, mscale_all_dim=0.5)),
    "qwen2-moe-tied": varied("qwen2-moe", qkv_bias=False, **TIED),
    "ministral3-yarn": varied(
        "ministral3", rope_parameters=tm.yarn(beta_fast=8.0, mscale=2.0, mscale_all_dim=0.5, llama_4_scaling_beta=0.1)
    ),
    "gemma2-linear": varied("gemma2", 3, rope_parameters=LINEAR),
    "gemma3-period": varied("gemma3", 4, sliding_window_pattern=2, final_logit_softcapping=2.0, **UNTIED),
    "gemma3-no-window": varied("gemma3", 2, layer_types=["full_attention"] * 2),
    "gemma3n-shared": varied(
        "gemma3n", 25, num_kv_shared_layers=5, activation_sparsity_pattern=[0.95] * 10 + [0.0] * 15
    ),
    "llama4-scaled": varied(
        "llama4",
        rope_parameters=tm.rope(
            "llama3", factor=16.0, low_freq_factor=1.0, high_freq_factor=2.0, original_max_position_embeddings=64
        ),
    ),
    "deepseek-v2-lite": varied("deepseek-v2", 27, True, q_lora_rank=None, **GROUPS),
    "glm4-moe-groups": varied("glm4-moe", n_routed_experts=8, n_group=4, topk_group=2, use_qk_norm=False),
    "granite-biases": varied("granite", attention_bias=True, mlp_bias=True, **UNTIED),
    "granite-moe-fused": replace(tm.FAMILIES["granite-moe"], fused_experts=True),
    "minimax-fused": replace(tm.FAMILIES["minimax-m2"], fused_experts=True),
    "olmo3-gain": varied(
        "olmo3", rope_parameters={"full_attention": tm.yarn(attention_factor=1.5), "sliding_attention": tm.rope()}
    ),
    "command-r-plus": varied("command-r", 64, True, use_qk_norm=True),
    "exaone4-window": varied("exaone4", 64, True, sliding_window=tm.WINDOW, layer_types=None),
    "phi2-grouped": varied("phi2", num_key_value_heads=2, **TIED),
    "starcoder2-plain": varied("starcoder2", use_bias=False),
    "falcon-many-heads": varied("falcon", multi_query=False),
    "falcon-11b": varied("falcon-40b", num_ln_in_parallel_attn=1, **UNTIED),
    "gpt-neox-serial": varied("gpt-neox", use_parallel_residual=False, attention_bias=False),
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_other_settings_agree_both_ways(tmp_path, tiny, probe, name):  # noqa: F811
    folder, expected = tiny(name, VARIATIONS[name])
    assert_runs_alike(folder, expected, tmp_path / "model.gguf", probe)
    assert_goes_back(tmp_path / "model.gguf", VARIATIONS[name], expected, tmp_path / "back")


def restored(folder, target, change, **settings):
    """A copy of a folder in one file, in which `change` gives the tensors that stand for each."""
    target.mkdir()
    tensors = {}
    for path in folder.iterdir():
        if path.suffix == ".safetensors":
            for name, values in load_file(path).items():
                tensors |= {key: x.contiguous().clone() for key, x in change(name, values).items()}
        elif "index" not in path.name:
            (target / path.name).write_bytes(path.read_bytes())
    save_file(tensors, target / "model.safetensors")
    (target / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | settings))
    return target


def converted(folder, out, *words):
    run("convert", folder, out, *words)
    return read_gguf(out)


def transpose_experts(name, values):
    return {name: values.mT if ".experts." in name else values}


def add_keys_to_shared_layers(name, values):
    copies = {name.replace(".1.", ".3."): values} if ".1.self_attn.k_" in name or ".1.self_attn.v_" in name else {}
    return {name: values} | copies


@pytest.mark.parametrize(
    ("name", "change"), [("qwen3-vl-moe", transpose_experts), ("gemma4", add_keys_to_shared_layers)]
)
def test_the_published_form_gives_the_same_file(tmp_path, tiny, name, change):  # noqa: F811
    folder = tiny(name)[0]
    published = restored(folder, tmp_path / "published", change)
    np.testing.assert_equal(converted(published, tmp_path / "a.gguf"), converted(folder, tmp_path / "b.gguf"))


def test_gpt_oss_keeps_its_mxfp4_codes(tmp_path, tiny):  # noqa: F811
    levels = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])
    torch.manual_seed(0)
    decoded = {}

    def encode(name, values):
        if not name.endswith("_proj") or ".experts." not in name:
            return {name: values}
        experts, columns, rows = values.shape
        codes = torch.randint(16, (experts, rows, columns // 32, 32))
        scales = torch.randint(118, 124, codes.shape[:-1])
        decoded[name] = (levels[codes] * 2.0 ** (scales[..., None] - 127)).flatten(2).mT
        return {name + "_blocks": (codes[..., ::2] | codes[..., 1::2] << 4).byte(), name + "_scales": scales.byte()}

    folder = tiny("gpt-oss")[0]
    published = restored(folder, tmp_path / "published", encode, quantization_config={"quant_method": "mxfp4"})
    plain = restored(folder, tmp_path / "plain", lambda name, values: {name: decoded.get(name, values)})
    np.testing.assert_equal(converted(published, tmp_path / "a.gguf"), converted(plain, tmp_path / "b.gguf"))
    assert {dtype for name, dtype in dtypes_of(tmp_path / "a.gguf").items() if "exps.weight" in name} == {"MXFP4"}


def test_block_fp8_goes_straight_to_a_preset(tmp_path, tiny):  # noqa: F811
    decoded = {}

    def encode(name, values):
        if "proj" not in name:
            return {name: values}
        scales = torch.rand([-(-extent // 128) for extent in values.shape]) / 100 + 0.01
        spread = scales.repeat_interleave(128, 0).repeat_interleave(128, 1)[: len(values), : values.shape[1]]
        codes = (values / spread).to(torch.float8_e4m3fn)
        decoded[name] = codes.float() * spread
        return {name: codes, name + "_scale_inv": scales}

    folder, settings = tiny("deepseek-v3")[0], {"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [128, 128]}
    published = restored(folder, tmp_path / "published", encode, quantization_config=settings)
    plain = restored(folder, tmp_path / "plain", lambda name, values: {name: decoded.get(name, values)})
    np.testing.assert_equal(
        converted(published, tmp_path / "a.gguf", "--type", "Q4_K_M"),
        converted(plain, tmp_path / "b.gguf", "--type", "Q4_K_M"),
    )
    assert dtypes_of(tmp_path / "a.gguf")["blk.1.ffn_up_exps.weight"] == "Q4_K"

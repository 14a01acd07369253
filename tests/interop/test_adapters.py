"""Adapters that PEFT writes: our merge is its merge, and llama.cpp with our adapter file gives the merged logits."""

import json
import warnings

import numpy as np
import peft
import pytest
import torch
import transformers
from hf_folders import byte_level_tokenizer
from support import run

SIZES = {"vocab_size": 264, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "head_dim": 8}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "bos_token_id": 257, "eos_token_id": 257}
EXPERTS = {"num_local_experts": 3, "num_experts_per_tok": 2}
BASES = {
    "llama": ("llama", SIZES | {"tie_word_embeddings": False, "attention_bias": True}),
    "tied": ("llama", SIZES | {"tie_word_embeddings": True}),
    "gpt2": (
        "gpt2",
        {"vocab_size": 264, "n_embd": 32, "n_layer": 1, "n_head": 4, "bos_token_id": 257, "eos_token_id": 257},
    ),
    "mixtral": ("mixtral", SIZES | EXPERTS),
    "square-experts": ("mixtral", SIZES | EXPERTS | {"intermediate_size": 32}),
    "gpt-oss": ("gpt_oss", SIZES | EXPERTS | {"intermediate_size": 32}),
}
LINEAR = {"target_modules": "all-linear"}
BOTH_ENDS = {"target_modules": ["embed_tokens", "lm_head", "q_proj"]}
ALL_EXPERTS = {"target_modules": ["q_proj"], "target_parameters": ["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]}
PATTERNS = {"rank_pattern": {"q_proj": 2, r"layers\.1\..*_proj": 6}, "alpha_pattern": {"mlp.down_proj": 3}}
# Those that have a form as llama.cpp's adapter.
PLAIN = {
    "plain": ("llama", LINEAR),
    "patterns": ("llama", LINEAR | PATTERNS | {"use_rslora": True}),
    "embedding": ("llama", BOTH_ENDS),
    "conv1d": ("gpt2", LINEAR),
    "experts": ("mixtral", ALL_EXPERTS),
    "gpt-oss": ("gpt-oss", ALL_EXPERTS),
}
CASES = PLAIN | {
    "dora": ("llama", BOTH_ENDS | {"use_dora": True}),
    "conv1d-dora": ("gpt2", LINEAR | {"use_dora": True}),
    "conv1d-and-head": ("gpt2", {"target_modules": ["c_proj", "lm_head"]}),
    "bias": ("llama", {"target_modules": ["q_proj", "v_proj"], "lora_bias": True, "bias": "all"}),
    "saved": ("llama", LINEAR | {"modules_to_save": ["lm_head", "input_layernorm"]}),
    "tokens": ("llama", LINEAR | {"trainable_token_indices": [7, 2, 200]}),
    "tied-tokens": ("tied", LINEAR | {"trainable_token_indices": {"embed_tokens": [9, 3]}}),
    "tied-sum": ("tied", {"target_modules": ["lm_head"]}),
    "tied-twice": ("tied", {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
    "tied-saved-head": ("tied", {"target_modules": ["embed_tokens"], "modules_to_save": ["lm_head"]}),
    "tied-saved-embedding": ("tied", LINEAR | {"modules_to_save": ["embed_tokens"]}),
    "tied-kept": ("tied", LINEAR | {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}),
    "one-expert-parameter": (
        "mixtral",
        {"target_modules": [], "target_parameters": ["down_proj"], "alpha_pattern": {"down_proj": 5}},
    ),
    "square-experts": ("square-experts", ALL_EXPERTS),
}


@pytest.fixture(autouse=True)
def quiet_peft():
    with warnings.catch_warnings(action="ignore"):
        yield


def load(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")


def write_base(folder, name):
    torch.manual_seed(0)
    kind, sizes = BASES[name]
    config = transformers.AutoConfig.for_model(kind, **sizes, initializer_range=0.2)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    (folder / "tokenizer.json").write_text(json.dumps(byte_level_tokenizer()))
    return folder


def write_adapter(folder, base, settings, **saving):
    model = peft.get_peft_model(load(base), peft.LoraConfig(r=4, lora_alpha=6, **settings))
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder, **saving)
    return folder


def assert_same_weights(folder, wanted):
    got = load(folder).state_dict()
    for name, values in wanted.state_dict().items():
        torch.testing.assert_close(
            got[name], values, rtol=1e-5, atol=1e-6, msg=lambda text, name=name: f"{name}: {text}"
        )


@pytest.mark.parametrize("case", CASES)
def test_a_merge_is_pefts(tmp_path, case):
    base = write_base(tmp_path / "base", CASES[case][0])
    adapter = write_adapter(tmp_path / "adapter", base, CASES[case][1], safe_serialization=case != "dora")
    run("convert", base, f"{tmp_path}/out/", "--lora", adapter)
    assert_same_weights(tmp_path / "out", peft.PeftModel.from_pretrained(load(base), adapter).merge_and_unload())


def test_several_adapters_merge_as_in_peft(tmp_path):
    base = write_base(tmp_path / "base", "llama")
    first, second = (write_adapter(tmp_path / name, base, LINEAR | {"use_dora": True}) for name in "ab")
    model = peft.PeftModel.from_pretrained(load(base), first, "a")
    model.load_adapter(second, "b")
    run("convert", base, f"{tmp_path}/out/", "--lora", first, "--lora", second)
    assert_same_weights(tmp_path / "out", model.merge_and_unload(adapter_names=["a", "b"]))


@pytest.mark.parametrize("case", PLAIN)
def test_llama_cpp_applies_our_adapter(tmp_path, llama_cpp, case):
    base = write_base(tmp_path / "base", PLAIN[case][0])
    adapter = write_adapter(tmp_path / "adapter", base, PLAIN[case][1], save_embedding_layers=False)
    run("convert", base, tmp_path / "base.gguf")
    run("convert", base, tmp_path / "merged.gguf", "--lora", adapter)
    run("convert", adapter, tmp_path / "adapter.gguf")
    ids = [5, 77, 130, 9, 200]
    wanted = llama_cpp.logits(tmp_path / "merged.gguf", ids)
    limit = 2e-3 * np.abs(wanted).max()
    assert np.abs(llama_cpp.logits(tmp_path / "base.gguf", ids) - wanted).max() > 10 * limit
    assert np.abs(llama_cpp.logits(tmp_path / "base.gguf", ids, tmp_path / "adapter.gguf") - wanted).max() < limit

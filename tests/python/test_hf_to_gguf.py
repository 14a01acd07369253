"""From a Hugging Face folder to llama.cpp's names and keys, and back. tests/interop runs the results."""

import json

import gguf
import numpy as np
import pytest
from hf_folders import LLAMA, byte_level_tokenizer, llama_tensors, write_folder
from llama_models import Model, keys_of
from safetensors.numpy import load_file
from support import dtypes_of, fails, read_gguf, run, weights

U32, F32 = [gguf.GGUFValueType.UINT32], [gguf.GGUFValueType.FLOAT32]
QUERY = "model.layers.0.self_attn.q_proj.weight"


def convert(tmp_path, *words, **contents):
    run("convert", write_folder(tmp_path / "tiny", **contents), tmp_path / "out.gguf", *words)
    return tmp_path / "out.gguf"


def paired_rows(values, heads):
    return values.reshape(heads, 2, -1, values.shape[-1]).swapaxes(1, 2).reshape(values.shape)


def test_names_rows_types_and_keys(tmp_path):
    tensors = llama_tensors(dtype="float16")
    out = convert(tmp_path, tensors=tensors | {"model.layers.0.self_attn.rotary_emb.inv_freq": weights(4)})
    got, keys = read_gguf(out), keys_of(out)
    assert len(got) == len(tensors)
    np.testing.assert_array_equal(got["blk.0.attn_q.weight"], paired_rows(tensors[QUERY], 4))
    np.testing.assert_array_equal(got["blk.0.attn_k.weight"], paired_rows(tensors[QUERY.replace("q_", "k_")], 2))
    np.testing.assert_array_equal(got["blk.0.attn_v.weight"], tensors[QUERY.replace("q_", "v_")])
    assert all(dtype == ("F32" if "norm" in name else "F16") for name, dtype in dtypes_of(out).items())
    assert keys["general.name"][1] == "tiny"
    assert keys["general.file_type"] == (U32, 1)
    assert keys["llama.context_length"] == (U32, 2048)
    assert keys["llama.attention.key_length"] == (U32, 8)
    assert keys["llama.rope.freq_base"] == (F32, 10000)
    assert keys["llama.attention.layer_norm_rms_epsilon"] == (F32, np.float32(1e-6))


def test_one_pass_gives_what_two_give(tmp_path):
    two, folder = tmp_path / "two.gguf", tmp_path / "tiny"
    run("quantize", convert(tmp_path, "--type", "F32", tensors=llama_tensors(dtype="float16")), two, "Q4_K_M")
    run("convert", folder, tmp_path / "one.gguf", "--type", "Q4_K_M")
    run("quantize", folder, tmp_path / "direct.gguf", "Q4_K_M")
    for path in (tmp_path / "one.gguf", tmp_path / "direct.gguf"):
        assert (keys_of(path), dtypes_of(path)) == (keys_of(two), dtypes_of(two))
        np.testing.assert_equal(read_gguf(path), read_gguf(two))


def test_the_way_back_restores_every_value(tmp_path):
    scaling = {"rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    scaling |= {"original_max_position_embeddings": 8192}
    out = convert(tmp_path, rope_scaling=scaling, rope_theta=500000)
    assert read_gguf(out)["rope_freqs.weight"][[0, -1]].tolist() == [1, 32]
    run("convert", out, f"{tmp_path}/back/", "--hf-names")
    np.testing.assert_equal(load_file(tmp_path / "back/model.safetensors"), llama_tensors())
    config = json.loads((tmp_path / "back/config.json").read_text())
    assert config.items() >= (LLAMA | {"rope_scaling": scaling, "rope_theta": 500000}).items()


def test_quantized_rows_go_back_as_their_bytes(tmp_path):
    out, back = convert(tmp_path, "--type", "Q4_0"), tmp_path / "back.gguf"
    assert "requantizing" not in run("convert", out, back, "--hf-names").stderr
    assert dtypes_of(back)[QUERY] == "Q4_0"
    np.testing.assert_array_equal(paired_rows(read_gguf(back)[QUERY], 4), read_gguf(out)["blk.0.attn_q.weight"])


def test_the_way_back_names_what_it_cannot_do(tmp_path):
    back = f"{tmp_path}/back/"
    fails("convert", Model("bloom").write(tmp_path / "a.gguf"), back, "--hf-names", saying="architecture bloom")
    fails("convert", Model(experts=8).write(tmp_path / "b.gguf"), back, "--hf-names", saying="ffn_norm")
    fails("convert", tmp_path / "a.gguf", back, "--hf-names", "--keep-names", saying="not both", status=2)


@pytest.mark.parametrize(("words", "architecture"), [(["--keep-names"], "LlamaForCausalLM"), ([], "ViTModel")])
def test_names_may_stay(tmp_path, words, architecture):
    folder, out = write_folder(tmp_path / "tiny", files={}, architectures=[architecture]), tmp_path / "out.gguf"
    assert "llama.cpp will not run" in run("convert", folder, out, *words).stdout
    np.testing.assert_equal(read_gguf(out), llama_tensors())


def test_a_tied_model_needs_no_head_and_no_prefix(tmp_path):
    tensors = {name.removeprefix("model."): values for name, values in llama_tensors().items() if "head" not in name}
    assert "output.weight" not in dtypes_of(convert(tmp_path, tensors=tensors, tie_word_embeddings=True))


def test_each_head_has_its_own_keys_unless_the_config_says_otherwise(tmp_path):
    config = {key: value for key, value in LLAMA.items() if key != "num_key_value_heads"}
    tensors = llama_tensors() | {QUERY.replace("q_", role): weights(32, 32) for role in ("k_", "v_")}
    out = convert(tmp_path, tensors=tensors, files={"config.json": config, "tokenizer.json": byte_level_tokenizer()})
    assert keys_of(out)["llama.attention.head_count_kv"] == (U32, 4)


@pytest.mark.parametrize(
    ("settings", "saying"),
    [
        ({"architectures": ["MistralForCausalLM"]}, "sliding window"),
        ({"rope_scaling": {"type": "yarn", "factor": 2, "beta_fast": 16}}, "beta_fast"),
    ],
)
def test_what_llama_cpp_ignores_is_a_warning(tmp_path, settings, saying):
    assert saying in run("convert", write_folder(tmp_path / "tiny", **settings), tmp_path / "out.gguf").stderr


def without(name):
    return {"tensors": {key: values for key, values in llama_tensors().items() if key != name}}


REFUSALS = [
    ({"architectures": ["RwkvForCausalLM"]}, ["config.json", "RwkvForCausalLM", "--keep-names"]),
    ({"rope_scaling": {"rope_type": "dynamic", "factor": 2}}, ["config.json", "dynamic"]),
    ({"rope_scaling": {"rope_type": "linear"}}, "needs a factor"),
    ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
    ({"hidden_act": "gelu"}, ["hidden_act", "gelu"]),
    ({"architectures": ["Qwen2ForCausalLM"], "head_dim": 16}, "head_dim"),
    ({"architectures": ["Qwen2ForCausalLM"]}, ["q_proj.bias", "missing"]),
    ({"num_attention_heads": 0}, "num_attention_heads"),
    ({"num_key_value_heads": 3}, "evenly"),
    ({"num_key_value_heads": 4}, ["k_proj.weight", "[16, 32]", "[32, 32]"]),
    ({"num_hidden_layers": 4_000_000_000}, ["model.layers.1.", "missing"]),
    ({"rms_norm_eps": float("nan")}, "rms_norm_eps"),
    ({"eos_token_id": 264}, "eos_token_id 264"),
    (without(QUERY), [QUERY, "missing"]),
    (without("lm_head.weight"), "tie_word_embeddings"),
    ({"tensors": llama_tensors() | {"model.extra.weight": weights(4)}}, ["model.extra.weight", "no place"]),
    ({"tensors": llama_tensors() | {QUERY: np.ones((32, 32), np.int8)}}, [QUERY, "I8"]),
]


@pytest.mark.parametrize(("contents", "saying"), REFUSALS, ids=[str(saying) for _, saying in REFUSALS])
def test_what_would_run_wrongly_is_refused(tmp_path, contents, saying):
    fails("convert", write_folder(tmp_path / "tiny", **contents), tmp_path / "out.gguf", saying=saying)
    assert not (tmp_path / "out.gguf").exists()

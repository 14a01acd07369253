"""A quantized folder, converted straight to GGUF, gives llama.cpp the logits of its decoded weights."""

import re

import numpy as np
import pytest
import tiny_models
import torch
from checkpoint_layers import bits_of, load, save_folder
from checkpoint_support import LLAMA_LAYERS, config_of, write_quantized_llama
from support import dtypes_of, relative_rmse, run
from transformers import AutoModelForCausalLM


@pytest.mark.parametrize("dtype", LLAMA_LAYERS)
def test_logits_are_those_of_the_decoded_weights(dtype, tmp_path, llama_cpp):
    folder = write_quantized_llama(tmp_path / "in", LLAMA_LAYERS[dtype])
    run("convert", folder, tmp_path / "lossless.gguf", "--type", "lossless")
    run("convert", folder, f"{tmp_path}/plain/")
    run("convert", tmp_path / "plain", tmp_path / "plain.gguf")
    ids = np.random.default_rng(0).integers(0, 256, 50).tolist()
    got, wanted = (llama_cpp.logits(tmp_path / name, ids) for name in ("lossless.gguf", "plain.gguf"))
    # Beside block weights, llama.cpp rounds activations to 8 bits.
    assert np.abs(got - wanted).max() <= (0 if dtype == "F32" else 0.02) * np.abs(wanted).max()


def tiny_model(name, scratch):
    """Its folder, and its tensors."""
    tiny_models.write_family(scratch / "in", tiny_models.FAMILIES[name], 0, 0)
    run("convert", scratch / "in", f"{scratch}/whole/", "--type", "F32")
    return scratch / "whole", load(scratch / "whole" / "model.safetensors")


def assert_runs_as_in_transformers(model, folder, llama_cpp, within):
    ids = np.random.default_rng(0).integers(0, 256, 6).tolist()
    with torch.no_grad():
        wanted = (
            AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)(torch.tensor([ids])).logits[0].numpy()
        )
    assert relative_rmse(llama_cpp.logits(model, ids), wanted) < within


def test_gpt_oss_experts_are_recoded_without_loss(tmp_path, llama_cpp):
    folder, tensors = tiny_model("gpt-oss", tmp_path)
    rng = np.random.default_rng(0)
    for name in [name for name, values in tensors.items() if values.ndim == 3]:
        experts, inputs, outputs = tensors.pop(name).shape
        tensors[name + "_blocks"] = bits_of(rng, np.uint8, experts, outputs, inputs // 32, 16)
        tensors[name + "_scales"] = bits_of(rng, np.uint8, experts, outputs, inputs // 32) % 3 + 120
    save_folder(folder, tensors, config_of(folder) | {"quantization_config": {"quant_method": "mxfp4"}})
    run("convert", folder, tmp_path / "kept.gguf")
    assert {dtype for name, dtype in dtypes_of(tmp_path / "kept.gguf").items() if "_exps.w" in name} == {"MXFP4"}
    run("convert", folder, tmp_path / "ample.gguf", "--bits", 32)
    run("diff", tmp_path / "kept.gguf", tmp_path / "ample.gguf")
    assert dtypes_of(tmp_path / "ample.gguf") == dtypes_of(tmp_path / "kept.gguf")
    run("convert", folder, f"{tmp_path}/plain/")
    run("convert", tmp_path / "plain", tmp_path / "plain.gguf")
    run("diff", tmp_path / "kept.gguf", tmp_path / "plain.gguf", "--tolerance", 0)
    assert_runs_as_in_transformers(tmp_path / "kept.gguf", tmp_path / "plain", llama_cpp, 0.02)


def test_block_fp8_experts_go_straight_to_a_k_format(tmp_path, llama_cpp):
    folder, _ = tiny_model("deepseek-v3", tmp_path)
    run("convert", folder, f"{tmp_path}/fp8/", "--scheme", "fp8-block")
    run("convert", tmp_path / "fp8", f"{tmp_path}/plain/")
    for name in ("fp8", "plain"):
        run(
            "convert",
            tmp_path / name,
            tmp_path / f"{name}.gguf",
            "--type",
            "F32",
            "--tensor-type",
            "(up|gate)_exps=Q6_K",
        )
    assert "Q6_K" in dtypes_of(tmp_path / "fp8.gguf").values()
    run("diff", tmp_path / "fp8.gguf", tmp_path / "plain.gguf", "--tolerance", 0)
    assert_runs_as_in_transformers(tmp_path / "fp8.gguf", tmp_path / "plain", llama_cpp, 0.03)


@pytest.mark.parametrize("name", ["phi3", "gpt-neox", "mixtral"])
def test_codes_survive_a_family_s_views(name, tmp_path):
    """These split fused rows, regroup them by head, and stack experts."""
    folder, _ = tiny_model(name, tmp_path)
    run("convert", folder, f"{tmp_path}/half/", "--type", "F16")
    run("convert", tmp_path / "half", f"{tmp_path}/int4/", "--scheme", "int4")
    run("convert", tmp_path / "int4", tmp_path / "kept.gguf", "--type", "lossless")
    linear = re.compile(r"(attn_(q|k|v|qkv|output)|ffn_(up|gate|down)(_exps)?)\.weight")
    assert {dtype for name, dtype in dtypes_of(tmp_path / "kept.gguf").items() if linear.search(name)} == {"Q4_0"}
    run("diff", tmp_path / "int4", tmp_path / "kept.gguf", "--tolerance", 0)

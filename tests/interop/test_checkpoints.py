"""The makers' packages load what --scheme writes, and get our values."""

import pytest
import torch
from bitsandbytes.functional import dequantize_4bit
from safetensors.torch import load_file
from support import run
from transformers import AutoModelForCausalLM, CompressedTensorsConfig, LlamaConfig, LlamaForCausalLM

torch.set_num_threads(1)

TOKENS = torch.arange(3, 19)[None]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    torch.manual_seed(0)
    sizes = {"hidden_size": 256, "intermediate_size": 384, "num_attention_heads": 4, "num_key_value_heads": 2}
    folder = tmp_path_factory.mktemp("original")
    LlamaForCausalLM(LlamaConfig(vocab_size=64, num_hidden_layers=1, **sizes)).to(torch.bfloat16).save_pretrained(
        folder
    )
    return folder


def load(folder, **options):
    model, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True, **options)
    assert not (report["missing_keys"] or report["unexpected_keys"] or report["mismatched_keys"]), report
    return model


def weight_of(module):
    state = getattr(module.weight, "quant_state", None)
    return module.weight if state is None else dequantize_4bit(module.weight.data, state)


@pytest.mark.parametrize("scheme", ["fp8-block", "fp8", "int4", "nvfp4", "nf4"])
def test_transformers_gets_our_values(original, scheme, tmp_path):
    """Without a GPU, transformers decodes block FP8 as it loads, so its FP8 kernels are not run."""
    run("convert", original, f"{tmp_path}/quantized/", "--scheme", scheme)
    run("convert", tmp_path / "quantized", f"{tmp_path}/decoded/")
    options = {"device_map": "cpu"}
    if scheme in ("fp8", "int4", "nvfp4"):
        options["quantization_config"] = CompressedTensorsConfig(run_compressed=False)
    theirs = load(tmp_path / "quantized", **options)
    for name, ours in load_file(tmp_path / "decoded" / "model.safetensors").items():
        got = weight_of(theirs.get_submodule(name.removesuffix(".weight")))
        torch.testing.assert_close(got.float(), ours.float(), rtol=2**-7, atol=0, msg=name)  # They multiply in BF16.
    with torch.no_grad():
        wanted = load(tmp_path / "decoded")(TOKENS).logits
        assert (theirs(TOKENS).logits - wanted).abs().max() < 0.03 * wanted.abs().max()

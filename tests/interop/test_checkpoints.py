"""The makers' packages load what --scheme writes, and get our values."""

import shutil

import pytest
import torch
import transformers
from bitsandbytes.functional import dequantize_4bit, int8_vectorwise_dequant
from checkpoint_support import CASES
from safetensors.torch import load_file
from support import run
from transformers import (
    AutoModelForCausalLM,
    BitsAndBytesConfig,
    CompressedTensorsConfig,
    LlamaConfig,
    LlamaForCausalLM,
)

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


def load(folder, loader=AutoModelForCausalLM, **options):
    model, report = loader.from_pretrained(folder, output_loading_info=True, **options)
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


SIZES = {"vocab_size": 64, "hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 1}
SIZES |= {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 64}
TOWER = {"model_type": "clip_vision_model", "hidden_size": 128, "intermediate_size": 136, "num_hidden_layers": 1}
TOWER |= {"num_attention_heads": 2, "image_size": 28, "patch_size": 14}
AWKWARD = {
    "a tied head": ("BertForMaskedLM", SIZES),
    "a module held in F32": (
        "T5ForConditionalGeneration",
        {"vocab_size": 64, "d_model": 128, "d_ff": 128, "num_layers": 1, "num_heads": 2},
    ),
    "single experts": ("MixtralForCausalLM", SIZES | {"num_local_experts": 2}),
    "stacked experts": ("GptOssForCausalLM", SIZES | {"num_local_experts": 2, "num_experts_per_tok": 2}),
    "a plain module that is renamed": (
        "LlavaForConditionalGeneration",
        {"text_config": SIZES | {"model_type": "llama"}, "vision_config": TOWER},
    ),
}


@pytest.mark.parametrize(
    ("kind", "scheme"),
    [(kind, "nf4") for kind in AWKWARD] + [(kind, "int4") for kind in AWKWARD if "F32" not in kind],
)
def test_transformers_loads_a_model_with(kind, scheme, tmp_path):
    """transformers loads no packed T5, as it tries to initialize the weights that those lack."""
    name, settings = AWKWARD[kind]
    loader = getattr(transformers, name)
    torch.manual_seed(0)
    loader(loader.config_class(**settings)).to(torch.bfloat16).save_pretrained(tmp_path / "in")
    run("convert", tmp_path / "in", f"{tmp_path}/quantized/", "--scheme", scheme)
    run("convert", tmp_path / "quantized", f"{tmp_path}/decoded/", "--type", "BF16")
    given = {"decoder_input_ids": TOKENS} if name.startswith("T5") else {}
    with torch.no_grad():
        got, wanted = (
            load(tmp_path / folder, loader, device_map="cpu")(TOKENS, **given).logits
            for folder in ("quantized", "decoded")
        )
    assert (got - wanted).abs().max() < 0.03 * wanted.abs().max()


@pytest.mark.parametrize("container", ["safetensors", "pytorch"])
def test_we_get_the_values_of_8_bit_bitsandbytes(original, container, tmp_path):
    model = load(original, device_map="cpu", quantization_config=BitsAndBytesConfig(load_in_8bit=True))
    model.save_pretrained(tmp_path / "in")
    stored = load_file(tmp_path / "in" / "model.safetensors")
    if container == "pytorch":
        torch.save(stored, tmp_path / "in" / "pytorch_model.bin")
        (tmp_path / "in" / "model.safetensors").unlink()
    run("convert", tmp_path / "in", tmp_path / "out.safetensors", "--type", "F32")
    ours = load_file(tmp_path / "out.safetensors")
    modules = [name.removesuffix(".SCB") for name in stored if name.endswith(".SCB")]
    assert len(modules) == 7 and len(ours) == len(stored) - 2 * 7
    for name in modules:
        theirs = int8_vectorwise_dequant(stored[name + ".weight"], stored[name + ".SCB"])
        torch.testing.assert_close(ours[name + ".weight"], theirs, rtol=1e-6, atol=0)


@pytest.mark.parametrize("name", ["gptq-4bit-g32-actorder", "bnb-nf4-nested", "ct-mxfp4", "fp8-block-ragged"])
def test_checkpoint_in_a_pytorch_file(name, tmp_path):
    """torch.save keeps strides, and packers often leave a component transposed."""
    stored = load_file(CASES / name / "model.safetensors")
    turned = {key: value.T.contiguous().T if value.ndim == 2 else value for key, value in stored.items()}
    torch.save(turned, tmp_path / "pytorch_model.bin")
    shutil.copy(CASES / name / "config.json", tmp_path)
    run("diff", CASES / name, tmp_path, "--tolerance", 0)

"""What the tests of quantized checkpoints share."""

import json
from functools import partial

import numpy as np
from checkpoint_layers import LAYERS, awq, gptq, load, mlx, save, save_folder
from hf_folders import llama_tensors, write_folder
from support import DATA, run

CASES = DATA / "checkpoints"
MANIFEST = {case["case"]: case for case in json.loads((CASES / "manifest.json").read_text())}
Q = "model.layers.0.self_attn.q_proj"


def decoded(path, scratch):
    run("convert", path, scratch / "decoded.safetensors", "--type", "F32", "--force")
    return load(scratch / "decoded.safetensors")


def assert_same_values(got, wanted):
    assert got.keys() == wanted.keys()
    for name in wanted:
        assert got[name].dtype == wanted[name].dtype and np.array_equal(got[name], wanted[name]), name


def layer_of(name, rows, columns):
    return LAYERS[name](np.random.default_rng(rows), rows, columns)


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


class Case:
    """A fixture, to change and save again."""

    def __init__(self, name):
        self.tensors = load(CASES / name / "model.safetensors")
        self.expected = load(CASES / name / "expected.safetensors")
        self.config = config_of(CASES / name)
        self.settings = self.config.get("quantization") or self.config["quantization_config"]

    def save(self, scratch):
        return save_folder(scratch / "in", self.tensors, self.config)

    def assert_decodes(self, scratch):
        assert_same_values(decoded(self.save(scratch), scratch), self.expected)


def write_quantized_llama(folder, make):
    """`make` gives a layer from a generator and a shape."""
    rng, tensors = np.random.default_rng(0), {}
    for name, values in llama_tensors(dtype="float16").items():
        if name.endswith("_proj.weight"):
            layer = make(rng, *values.shape)
            tensors |= layer.named(name.removesuffix(".weight"))
        else:
            tensors[name] = values + 1 if values.ndim == 1 else values
    write_folder(folder, quantization_config=layer.settings)
    save(folder / "model.safetensors", tensors)
    return folder


LLAMA_LAYERS = {
    "Q4_0": partial(gptq, group=32, sym=True),
    "Q5_0": partial(awq, group=32),
    "Q4_1": partial(mlx, group=32),
    "F32": partial(gptq, group=16, shuffled=True),
}

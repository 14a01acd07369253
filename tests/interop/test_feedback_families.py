"""A calibration serves a scheme in families whose weights llama.cpp cuts, stacks or puts in another order."""

import numpy as np
import pytest
from calibrations import inputs_of, write_calibration
from llama_models import keys_of
from support import read_gguf, run
from test_families import tiny  # noqa: F401


@pytest.mark.parametrize("name", ["qwen35-text", "qwen3-moe", "falcon-40b", "phi3", "gemma3-vl", "t5"])
def test_every_quantized_weight_gains(tmp_path, tiny, name):  # noqa: F811
    def as_llama_has_it(folder):
        run("convert", folder, tmp_path / "model.gguf", "--type", "F32", "--force")
        return read_gguf(tmp_path / "model.gguf")

    def rounded(option):
        out = tmp_path / option.strip("-")
        run("convert", folder, f"{out}/", "--scheme", "nvfp4", option, file)
        return as_llama_has_it(out)

    folder = tiny(name)[0]
    wanted = as_llama_has_it(folder)
    inputs = inputs_of({name: values for name, values in wanted.items() if values.ndim <= 3}, rank=2)
    architecture = keys_of(tmp_path / "model.gguf")["general.architecture"][1]
    file = write_calibration(tmp_path / "calibration.gguf", inputs, wanted, architecture=architecture)
    plain, fed = rounded("--imatrix"), rounded("--calibration")
    quantized = [weight for weight in inputs if np.any(plain[weight] != wanted[weight])]
    assert len(quantized) >= 8
    for weight in quantized:
        before, after = (inputs[weight].error(values[weight], wanted[weight]) for values in (plain, fed))
        assert max(after / before) < 0.9, weight

"""A quantized folder, converted straight to GGUF, gives llama.cpp the logits of its decoded weights."""

import numpy as np
import pytest
from checkpoint_support import LLAMA_LAYERS, write_quantized_llama
from support import run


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

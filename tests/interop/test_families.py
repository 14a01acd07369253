"""Every family, as a tiny random model that transformers wrote and ran, must give the same results in llama.cpp.

INGOT_TINY_SEED and INGOT_TINY_VARIANT choose other weights and shapes. INGOT_TINY_MODELS names a folder that keeps the
models from one run to the next.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tiny_models
import torch
import transformers
from llama_models import peer_dry_run
from peer import build_program
from support import PEER, dtypes_of, run

SEED, VARIANT = (int(os.environ.get(f"INGOT_TINY_{name}", "0")) for name in ("SEED", "VARIANT"))
NAMES = list(tiny_models.FAMILIES)
GENERATORS = [name for name, family in tiny_models.FAMILIES.items() if family.task in ("logits", "seq2seq")]


class Probe:
    def __init__(self, folder):
        self.program = build_program("probe.c", folder, "-lmtmd")

    def __call__(self, *words):
        """The numbers of its first line, and those of its second."""
        result = subprocess.run([self.program, *words], capture_output=True, cwd=PEER / "bin", check=False)
        assert result.returncode == 0, result.stderr.decode(errors="replace")[-2000:]
        first, second = result.stdout.splitlines()[-2:]
        return [int(word) for word in first.split()], np.array(second.split(), np.float64)


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    if PEER is None:
        pytest.skip("INGOT_PEER does not name an installed llama.cpp")
    return Probe(tmp_path_factory.mktemp("probe"))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Gives a family's folder, and what transformers computes from it."""
    home = Path(os.environ.get("INGOT_TINY_MODELS") or tmp_path_factory.mktemp("tiny"))
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    def make(name, family=None):
        folder = home / (f"{SEED}-{VARIANT}" if SEED or VARIANT else "") / name
        if not (folder / "expected.json").exists():
            tiny_models.write_family(folder, family or tiny_models.FAMILIES[name], SEED, VARIANT)
        return folder, json.loads((folder / "expected.json").read_text())

    return make


def error_of(values, wanted):
    wanted = np.ravel(wanted)
    return np.abs(np.ravel(values) - wanted).max() / max(1, np.abs(wanted).max())


def assert_runs_alike(folder, expected, out, probe):
    assert "unknown" not in run("convert", folder, out, "--type", "F32").stderr
    tokens, values = probe(out, expected["task"], expected["prompt"])
    assert tokens == expected["tokens"]
    assert error_of(values, expected["values"]) <= expected["within"]


def assert_goes_back(converted, family, expected, back):
    run("convert", converted, f"{back}/", "--hf-names")
    loader = transformers.AutoModelForSeq2SeqLM if expected["task"] == "seq2seq" else transformers.AutoModelForCausalLM
    model, report = loader.from_pretrained(
        back, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert not report["missing_keys"] and not report["unexpected_keys"]
    with torch.no_grad():
        values = tiny_models.compute(back, family, model, None, expected["tokens"])
    assert error_of(values.numpy(), expected["values"]) <= 1e-5
    assert transformers.AutoTokenizer.from_pretrained(back)(expected["prompt"]).input_ids == expected["tokens"]


@pytest.mark.parametrize("name", NAMES)
def test_llama_cpp_agrees_with_transformers(tmp_path, tiny, probe, name):
    folder, expected = tiny(name)
    assert_runs_alike(folder, expected, tmp_path / "f32.gguf", probe)
    run("convert", folder, tmp_path / "small.gguf", "--type", "Q4_K_M")
    assert dtypes_of(tmp_path / "small.gguf") == peer_dry_run(tmp_path / "f32.gguf", "Q4_K_M")
    assert np.isfinite(probe(tmp_path / "small.gguf", expected["task"], expected["prompt"])[1]).all()
    quantize = [PEER / "bin" / "llama-quantize", tmp_path / "f32.gguf", tmp_path / "peer.gguf", "Q4_K_M", "1"]
    subprocess.run(quantize, capture_output=True, check=True)
    assert dtypes_of(tmp_path / "small.gguf") == dtypes_of(tmp_path / "peer.gguf")


@pytest.mark.parametrize("name", GENERATORS)
def test_the_way_back_gives_the_original(tmp_path, tiny, name):
    folder, expected = tiny(name)
    run("convert", folder, tmp_path / "model.gguf", "--type", "F32")
    assert_goes_back(tmp_path / "model.gguf", tiny_models.FAMILIES[name], expected, tmp_path / "back")

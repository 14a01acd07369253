"""Files that PyTorch writes here and now, and folders as their own loaders read them."""

import hashlib
import json
import shutil
import subprocess
import sys

import diffusers
import pytest
import torch
import transformers
from package import ingot
from safetensors.torch import load_file, save_file
from support import COMMAND, run
from test_models import RANDOM, write_random_model
from torch_files import describe, write_all


def described(path):
    with ingot.open(path) as model:
        return {
            name: {"dtype": t.dtype.name, "shape": [*t.shape], "sha256": hashlib.sha256(t.tobytes()).hexdigest()[:16]}
            for name, t in model.items()
        }


def test_every_kind_of_file_has_its_values(tmp_path):
    for file, tensors in write_all(tmp_path, seed=1).items():
        assert described(tmp_path / file) == {name: describe(x) for name, x in tensors.items()}, file
    for file in ("views.pt", "views_legacy.pth", "deflated.pt", "big_endian.pt", "types.bin", "no_checksums.pt"):
        loaded = torch.load(tmp_path / file, weights_only=False)
        assert described(tmp_path / file) == {name: describe(x) for name, x in loaded.items()}, file


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("family", ["Llama", "GPT2"])
def test_a_folder_of_pickles_converts_as_its_twin(tmp_path, family, is_zip):
    first, second = tmp_path / "a" / "model", tmp_path / "b" / "model"
    settings = next(settings for name, settings in RANDOM.values() if name == family)
    write_random_model(first, family, settings | {"tie_word_embeddings": True})
    shutil.copytree(first, second, ignore=shutil.ignore_patterns("*.safetensors"))
    state = transformers.AutoModelForCausalLM.from_pretrained(first).state_dict()
    assert "lm_head.weight" in state.keys() - load_file(first / "model.safetensors").keys()
    torch.save(state, second / "pytorch_model.bin", _use_new_zipfile_serialization=is_zip)
    for folder in (first, second):
        run("convert", folder, folder.parent / "m.gguf")
    assert (tmp_path / "a" / "m.gguf").read_bytes() == (tmp_path / "b" / "m.gguf").read_bytes()


def test_the_weights_that_count_are_those_that_transformers_loads(tmp_path):
    write_random_model(tmp_path, *next(iter(RANDOM.values())))
    weights, key = load_file(tmp_path / "model.safetensors"), "model.norm.weight"

    def marked(value):
        return weights | {key: torch.full_like(weights[key], value)}

    def write_index(name, first, second):
        places = dict.fromkeys(weights, first) | {"model.embed_tokens.weight": second}
        (tmp_path / name).write_text(json.dumps({"metadata": {}, "weight_map": places}))

    for value, name in enumerate(["s1.safetensors", "s2.safetensors"], 2):
        save_file(marked(value), tmp_path / name, {"format": "pt"})
    for value, name in enumerate(["pytorch_model.bin", "s1.bin", "s2.bin"], 4):
        torch.save(marked(value), tmp_path / name)
    write_index("model.safetensors.index.json", "s1.safetensors", "s2.safetensors")
    write_index("pytorch_model.bin.index.json", "s1.bin", "s2.bin")
    for name in ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "s1.bin"):
        loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path).state_dict()[key]
        assert described(tmp_path)[key] == describe(loaded), name
        (tmp_path / name).unlink()


def test_memory_does_not_grow_with_a_tensor(tmp_path):
    torch.save({"a.weight": torch.ones(8192, 8192).t()}, tmp_path / "m.pt")
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = [COMMAND, "convert", tmp_path / "m.pt", tmp_path / "m.gguf", "--type", "Q8_0", "--threads", "2"]
    output = subprocess.run([sys.executable, "-c", measure, *words], capture_output=True, check=True).stdout
    assert int(output.split()[-1]) < 128 * 1024


def test_diffusers_loads_a_pipeline_that_was_converted_whole(tmp_path):

    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "block_out_channels": [32]}
    original = diffusers.DDPMPipeline(diffusers.UNet2DModel(8, layers_per_block=1, **blocks), diffusers.DDPMScheduler())
    original.save_pretrained(tmp_path / "in", variant="fp32", safe_serialization=False)
    run("convert", tmp_path / "in", f"{tmp_path}/out/", "--type", "F16", "--split-max-size", "100KB")
    loaded = diffusers.DiffusionPipeline.from_pretrained(tmp_path / "out").unet.state_dict()
    for name, values in original.unet.state_dict().items():
        assert torch.equal(loaded[name].half(), values.half())

"""Every family converts within a budget and runs in llama.cpp, and the sketch computes what transformers does."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from support import read_gguf, run, run_json
from test_families import NAMES, probe, tiny  # noqa: F401

# Those that need no stand-in.
FOLLOWED = ["cohere2", "command-r", "exaone4", "falcon", "falcon-40b", "gemma2", "gemma3", "glm4", "glm4-moe"]
FOLLOWED += ["gpt-neox", "gpt-oss", "granite", "granite-moe", "llama"]
FOLLOWED += ["minimax-m2", "ministral3", "mixtral", "olmo2", "olmo3", "olmoe", "phi2", "phi3", "qwen2-moe", "qwen3"]
FOLLOWED += ["qwen3-moe", "smollm3", "starcoder2"]


@pytest.mark.parametrize("name", NAMES)
def test_a_mix_runs_in_llama_cpp(tmp_path, tiny, probe, name):  # noqa: F811
    folder, expected = tiny(name)
    size = run_json("convert", folder, out := tmp_path / "out.gguf", "--type", "Q5_0", "--dry-run")["files"][0]["bytes"]
    run("convert", folder, out, "--size", size)
    assert 0.99 * size <= out.stat().st_size <= size
    assert np.isfinite(probe(out, expected["task"], expected["prompt"])[1]).all()


def for_long_texts(settings):
    """The sketch leaves out what real models use only on long texts, and tiny ones on any."""
    if settings.get("rope_type", settings.get("type")) in ("llama3", "yarn", "longrope"):
        kept = {key: settings[key] for key in ("rope_theta", "partial_rotary_factor") if key in settings}
        if "llama_4_scaling_beta" in settings:
            kept |= {"llama_4_scaling_beta": 0.1, "original_max_position_embeddings": 64}
        return kept | {"rope_type": "default"}
    return settings | ({"sliding_window": 64} if settings.get("sliding_window") else {})


@pytest.mark.parametrize("name", FOLLOWED)
def test_the_last_rows_are_those_of_transformers(tmp_path, tiny, name):  # noqa: F811
    folder = shutil.copytree(tiny(name)[0], tmp_path / "model")
    config = json.loads((folder / "config.json").read_text(), object_hook=for_long_texts)
    (folder / "config.json").write_text(json.dumps(config))
    run("calibrate", folder, out := tmp_path / "imatrix.gguf")
    tokens = torch.tensor(run_json("inspect", out)["metadata"]["ingot.sketch.tokens"]).view(-1, 32)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    with torch.no_grad():
        wanted = model.base_model(tokens, use_cache=False).last_hidden_state.square().mean((0, 1)).numpy()
    estimate = read_gguf(out)
    last = estimate["output.weight.in_sum2" if "output.weight.in_sum2" in estimate else "token_embd.weight.in_sum2"]
    floor = last[0] - wanted
    assert floor.std() < 1e-3 * wanted.std()

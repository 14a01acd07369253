"""llama.cpp computes from our files what transformers computes from the folder, and transformers loads the way back."""

import json

import numpy as np
import pytest
import torch
import transformers
from hf_folders import byte_level_tokenizer
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from support import run
from texts import varied_texts
from tokenizers import Tokenizer

torch.set_num_threads(1)

SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
SIZES |= {"num_key_value_heads": 2, "max_position_embeddings": 256}
ORIGINAL = {"original_max_position_embeddings": 64}


def rope(kind, **settings):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 5000.0, "factor": 4.0, **settings}}


RANDOM = {
    "llama": ("Llama", SIZES),
    "llama with biases": ("Llama", SIZES | {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True}),
    "llama, linear rope": ("Llama", SIZES | rope("linear")),
    "llama, yarn": ("Llama", SIZES | rope("yarn", **ORIGINAL)),
    "llama 3 rope": ("Llama", SIZES | rope("llama3", low_freq_factor=1.0, high_freq_factor=4.0, **ORIGINAL)),
    "unusual llama 3 rope": ("Llama", SIZES | rope("llama3", low_freq_factor=0.3, high_freq_factor=7.0, **ORIGINAL)),
    "mistral with wide heads": ("Mistral", SIZES | {"head_dim": 32}),
    "qwen2": ("Qwen2", SIZES),
    "qwen2, yarn": ("Qwen2", SIZES | rope("yarn", **ORIGINAL)),
    "qwen3": ("Qwen3", SIZES | {"head_dim": 32, "tie_word_embeddings": True}),
    "gpt2": ("GPT2", {"n_embd": 64, "n_layer": 2, "n_head": 4, "n_inner": 96, "n_positions": 256}),
}


def logits_of(folder, ids):
    model, report = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32", output_loading_info=True)
    assert not any(report.values()), report
    with torch.no_grad():
        return model.eval()(torch.tensor([ids])).logits[0].numpy()


def assert_close(got, wanted, share):
    assert np.abs(got - wanted).max() <= share * np.abs(wanted).max()


def write_random_model(folder, family, settings):
    config = getattr(transformers, family + "Config")(vocab_size=300, bos_token_id=0, eos_token_id=0, **settings)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, values in model.named_parameters():
        # Far from their usual start, so that attention is sharp and every norm and bias matters.
        values.data.normal_(1 if values.ndim == 1 and name.endswith("weight") else 0, 0.15)
    model.save_pretrained(folder)
    (folder / "tokenizer.json").write_text(json.dumps(byte_level_tokenizer()))


@pytest.mark.parametrize("kind", RANDOM)
def test_a_random_model_there_and_back(tmp_path, llama_cpp, kind):
    folder, model, back = tmp_path / "model", tmp_path / "model.gguf", tmp_path / "back"
    write_random_model(folder, *RANDOM[kind])
    ids = np.random.default_rng(0).integers(0, 256, 100).tolist()
    wanted = logits_of(folder, ids)
    run("convert", folder, model, "--type", "F32")
    assert_close(llama_cpp.logits(model, ids), wanted, 1e-3)
    run("convert", model, f"{back}/", "--hf-names")
    assert_close(logits_of(back, ids), wanted, 1e-4)


@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "Qwen/Qwen3-0.6B"])
def test_a_published_model(tmp_path, llama_cpp, name):
    try:
        folder = snapshot_download(name, allow_patterns=["config.json", "tokenizer*", "model.safetensors"])
    except (HfHubHTTPError, LocalEntryNotFoundError):
        if name == "openai-community/gpt2":
            raise
        pytest.skip(f"{name} is not available here")
    model, tokenizer = tmp_path / "model.gguf", Tokenizer.from_file(f"{folder}/tokenizer.json")
    run("convert", folder, model, "--type", "F32")
    texts = [*varied_texts(), "<|im_start|>user\nHi<|im_end|><|endoftext|>"]
    assert llama_cpp.token_ids(model, texts) == [tokenizer.encode(text).ids for text in texts]

    ids = tokenizer.encode("One, two, three, four, five, six, seven, eight,").ids
    wanted = logits_of(folder, ids)
    assert_close(llama_cpp.logits(model, ids), wanted, 1e-3)
    run("convert", folder, model, "--type", "Q4_K_M", "--force")
    assert tokenizer.decode([llama_cpp.logits(model, ids)[-1].argmax()]) == " nine"
    model.unlink()

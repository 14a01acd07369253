"""Small LoRA adapters for the folders of hf_folders.py, written without PEFT."""

import json

from safetensors.numpy import save_file
from support import weights

PREFIX = "base_model.model."
Q, DOWN = "model.layers.0.self_attn.q_proj", "model.layers.0.mlp.down_proj"


def factors(module, rows, columns, rank=4, seed=0):
    a, b = weights(rank, columns, seed=100 + seed), weights(rows, rank, seed=200 + seed)
    return {f"{module}.lora_A.weight": 10 * a, f"{module}.lora_B.weight": 10 * b}


def product(tensors, module):
    return tensors[f"{module}.lora_B.weight"].astype("float64") @ tensors[f"{module}.lora_A.weight"]


def write_adapter(folder, tensors, **settings):
    """Of rank 4 and alpha 8, unless `settings` say otherwise."""
    folder.mkdir(exist_ok=True)
    (folder / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA", "r": 4, "lora_alpha": 8} | settings))
    save_file({PREFIX + name: values for name, values in tensors.items()}, folder / "adapter_model.safetensors")
    return folder

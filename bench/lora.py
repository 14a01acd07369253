"""Merging an adapter on the way to Q4_K_M: beside the same conversion without it, and beside PEFT and llama.cpp."""

import json
import sys
from pathlib import Path

import numpy as np
from checkpoint_layers import save
from common import (
    COMMAND,
    Table,
    Words,
    best_command_seconds,
    best_seconds,
    peak_mib,
    run_quietly,
    scratch_folder,
)
from families import LAYERS, peer_converter
from model_folders import write_llama
from peer_quantize import peer_seconds
from safetensors import safe_open

RANK = 16
MERGE_IN_PEFT = """
import shutil, sys, peft, transformers
base, adapter, out = sys.argv[1:]
model = transformers.AutoModelForCausalLM.from_pretrained(base, dtype="auto")
peft.PeftModel.from_pretrained(model, adapter).merge_and_unload().save_pretrained(out)
shutil.copy(base + "/tokenizer.model", out)
"""


def write_adapter(folder: Path, base: Path) -> None:
    """For every linear module of every layer."""
    rng, tensors = np.random.default_rng(0), {}
    with safe_open(base / "model.safetensors", "numpy") as weights:
        names = weights.keys()
        for name in (name for name in names if name.endswith("_proj.weight")):
            rows, columns = weights.get_slice(name).get_shape()
            module = "base_model.model." + name.removesuffix(".weight")
            tensors[f"{module}.lora_A.weight"] = rng.standard_normal((RANK, columns), np.float32) / 50
            tensors[f"{module}.lora_B.weight"] = rng.standard_normal((rows, RANK), np.float32) / 50
    folder.mkdir()
    save(folder / "adapter_model.safetensors", tensors)
    settings = {"peft_type": "LORA", "r": RANK, "lora_alpha": 2 * RANK, "target_modules": ".*_proj"}
    (folder / "adapter_config.json").write_text(json.dumps(settings))


def main() -> None:
    converter = peer_converter()
    with scratch_folder() as folder:
        base, adapter, merged, whole, out = (folder / name for name in ("base", "lora", "merged", "f.gguf", "out.gguf"))
        count = write_llama(base, LAYERS)
        write_adapter(adapter, base)
        plain: Words = [COMMAND, "convert", base, out, "--type", "Q4_K_M", "--threads", "2"]
        merging: Words = [*plain, "--lora", adapter]

        def peer() -> None:
            run_quietly([sys.executable, "-c", MERGE_IN_PEFT, base, adapter, merged])
            run_quietly([sys.executable, converter, merged, "--outfile", whole, "--outtype", "bf16"])

        table = Table(f"Merging an adapter of rank {RANK} into {count / 1e6:.0f} M weights, to Q4_K_M on two threads")
        best = best_command_seconds({"plain": plain, "merging": merging}, out, rounds=7)
        measured = f"{best['merging']:.2f} s; without it {best['plain']:.2f} s"
        table.row("Time, over that with no adapter", measured, best["merging"] / best["plain"], at_most=1.5)
        out.unlink()
        table.row("Resident memory", "", peak_mib(merging), unit=" MiB")
        theirs = best_seconds({"peer": peer}, 1)["peer"] + peer_seconds(whole, out, "Q4_K_M", rounds=1)
        table.row("Beside PEFT, llama.cpp's converter and llama-quantize", f"{theirs:.1f} s", theirs / best["merging"])


if __name__ == "__main__":
    main()

"""Small models with llama.cpp's names, and importance matrices for them."""

import re
import struct
import subprocess
from dataclasses import dataclass

import gguf
import numpy as np
from support import PEER, weights, write_gguf


@dataclass(frozen=True)
class Model:
    architecture: str = "llama"
    layers: int = 2
    width: int = 256
    heads: int = 8
    kv_heads: int = 8
    experts: int = 0
    shared_expert: bool = False
    tied: bool = False
    fused: bool = False

    def shapes(self):
        """Quantizing looks only at the widths, so every matrix has just a few rows."""
        matrix, stack = (4, self.width), (self.experts, 4, self.width)
        layer = {"attn_norm": (self.width,), "attn_output": matrix}
        layer |= {f"attn_{role}": matrix for role in (["qkv"] if self.fused else "qkv")}
        for role in ("gate", "up", "down"):
            layer |= {f"ffn_{role}_exps": stack} if self.experts else {f"ffn_{role}": matrix}
            layer |= {f"ffn_{role}_shexp": matrix} if self.shared_expert else {}
        layer |= {"ffn_gate_inp": (self.experts, self.width)} if self.experts else {}
        shapes = {f"blk.{i}.{name}": shape for i in reversed(range(self.layers)) for name, shape in layer.items()}
        shapes |= {"token_embd": matrix, "output_norm": (self.width,)} | ({} if self.tied else {"output": matrix})
        return {name + ".weight": shape for name, shape in shapes.items()}

    def tensors(self):
        return {name: weights(*shape, seed=i) for i, (name, shape) in enumerate(self.shapes().items())}

    def describe(self, writer):
        writer.add_block_count(self.layers)
        writer.add_context_length(64)
        writer.add_embedding_length(self.width)
        writer.add_feed_forward_length(self.width)
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.kv_heads)
        writer.add_layer_norm_rms_eps(1e-5)
        writer.add_layer_norm_eps(1e-5)
        if self.experts:
            writer.add_expert_count(self.experts)
            writer.add_expert_used_count(2)

    def write(self, path):
        return write_gguf(path, self.tensors(), self.architecture, self.describe)

    def importance(self):
        """One row for each of a weight's matrices, spread over several powers of ten."""
        rng = np.random.default_rng(1)
        return {
            name: rng.lognormal(0, 2, (shape[0] if len(shape) == 3 else 1, shape[-1])).astype(np.float32)
            for name, shape in self.shapes().items()
            if name.startswith("blk.") and len(shape) > 1
        }


def write_imatrix(path, importance, counts=None):
    """`counts` may give a weight's number of activations for each of its matrices."""

    def describe(writer):
        writer.add_type("imatrix")
        writer.add_array("imatrix.datasets", ["first.txt", "second.txt"])
        writer.add_uint32("imatrix.chunk_count", 7)
        writer.add_uint32("imatrix.chunk_size", 512)

    tensors = {}
    for name, values in importance.items():
        count = np.array((counts or {}).get(name, [4] * len(values)), np.float32).reshape(-1, 1)
        tensors |= {name + ".in_sum2": values * count, name + ".counts": count}
    return write_gguf(path, tensors, fill=describe)


def write_legacy_imatrix(path, importance, calls=4, trailer=True):
    def text(value):
        return struct.pack("<i", len(value)) + value.encode()

    data = struct.pack("<i", len(importance))
    for name, values in importance.items():
        data += text(name) + struct.pack("<ii", calls, values.size) + (values * max(calls, 1)).astype("<f4").tobytes()
    path.write_bytes(data + (struct.pack("<i", 7) + text("first.txt") if trailer else b""))
    return path


def run_peer(program, *words):
    return subprocess.run(
        [PEER / "bin" / program, *map(str, words)], capture_output=True, errors="replace", check=False
    )


def peer_dry_run(*words):
    """The type that llama-quantize would give each tensor, in its order. None if it refuses."""
    result = run_peer("llama-quantize", "--dry-run", *words)
    rows = re.findall(r"^\[ *\d+/ *\d+\] (\S+) .*?type = +(\w+),[^(\n]*(?:\((\w+)\))?", result.stderr, re.MULTILINE)
    return {name: (new or old).upper() for name, old, new in rows} if result.returncode == 0 else None


def keys_of(path):
    """Each key's types and value."""
    fields = gguf.GGUFReader(path).fields
    return {key: (field.types, field.contents()) for key, field in fields.items() if not key.startswith("GGUF.")}

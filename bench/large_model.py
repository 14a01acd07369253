"""The benchmarks' model of 428 MB, made twelve times as deep."""

from pathlib import Path

import gguf
from make_model import HEADS, make_model

LAYERS = 4
LARGE_LAYERS = 12 * LAYERS


def repeat_layers(model: Path, path: Path) -> None:
    """A deeper model with the same weights over again, which is much quicker than drawing new ones."""
    reader, writer = gguf.GGUFReader(model), gguf.GGUFWriter(path, "llama")
    writer.add_block_count(LARGE_LAYERS)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    for tensor in reader.tensors:
        names = [tensor.name]
        if tensor.name.startswith("blk."):
            _, first, rest = tensor.name.split(".", 2)
            names = [f"blk.{layer}.{rest}" for layer in range(int(first), LARGE_LAYERS, LAYERS)]
        for name in names:
            writer.add_tensor(name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def make_large_model(folder: Path) -> Path:
    small, large = folder / "small.gguf", folder / "large.gguf"
    make_model(small, LAYERS)
    repeat_layers(small, large)
    small.unlink()
    return large

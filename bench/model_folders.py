"""Hugging Face folders of real sizes, written without transformers."""

import json
import math
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from make_model import EMBD, FF, HEADS, KV_HEADS, VOCAB, weights

Shapes = dict[str, tuple[int, ...]]
Tensors = Mapping[str, tuple[str, tuple[int, ...]]]  # The dtype and the shape.
BYTES = {"F8_E4M3": 1, "BF16": 2, "F32": 4}


def write_tokenizer(folder: Path, size: int) -> None:
    """A SentencePiece BPE model, which llama.cpp's converter takes whatever its pieces are."""

    def field(number: int, data: bytes) -> bytes:
        return bytes([number << 3 | 2, len(data)]) + data

    pieces = [("<unk>", 2), ("<s>", 3), ("</s>", 3), *((f"<0x{byte:02X}>", 6) for byte in range(256))]
    pieces += [(f"w{i}", 1) for i in range(size - len(pieces))]
    encoded = (field(1, text.encode()) + struct.pack("<BfBB", 0x15, 0, 0x18, kind) for text, kind in pieces)
    is_bpe_with_byte_fallback = field(2, b"\x18\x02\x98\x02\x01")
    (folder / "tokenizer.model").write_bytes(b"".join(field(1, piece) for piece in encoded) + is_bpe_with_byte_fallback)


def write_folder(folder: Path, config: dict[str, Any], tensors: Tensors, shards: int = 1, sparse: bool = False) -> None:
    """Weights repeat one block of random values. In a sparse folder they are holes, which take no room."""
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config | {"bos_token_id": 1, "eos_token_id": 2}))
    write_tokenizer(folder, config["vocab_size"])
    block = b"" if sparse else weights(np.random.default_rng(1), 2048, 2048).tobytes()
    names, places = list(tensors), {}
    for shard in range(shards):
        path = folder / (f"model-{shard + 1:05}-of-{shards:05}.safetensors" if shards > 1 else "model.safetensors")
        header, size = {}, 0
        for name in names[shard * len(names) // shards : (shard + 1) * len(names) // shards]:
            dtype, shape = tensors[name]
            start, size = size, size + BYTES[dtype] * math.prod(shape)
            header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, size]}
            places[name] = path.name
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        with path.open("wb") as file:
            file.write(struct.pack("<Q", len(text)) + text)
            file.writelines(block for _ in range(0 if sparse else -(-size // len(block))))
            file.truncate(8 + len(text) + size)
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": places}))


def mlp(width: int, inner: int, names: tuple[str, str, str] = ("gate_proj", "up_proj", "down_proj")) -> Shapes:
    return dict(zip(names, [(inner, width), (inner, width), (width, inner)], strict=True))


def under(prefix: str, shapes: Shapes) -> Shapes:
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}


def decoder(vocabulary: int, width: int, layers: list[Shapes]) -> Shapes:
    shapes: Shapes = {"model.embed_tokens": (vocabulary, width), "model.norm": (width,), "lm_head": (vocabulary, width)}
    for i, layer in enumerate(layers):
        shapes |= under(
            f"model.layers.{i}", layer | {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
        )
    return {f"{name}.weight": shape for name, shape in shapes.items()}


def write_llama(folder: Path, layers: int, experts: int = 0) -> int:
    """With experts it is a Mixtral of about the same size. Returns the number of weights."""
    inner = 256 if experts else FF
    kv = EMBD // HEADS * KV_HEADS
    layer = {f"self_attn.{name}_proj": (rows, EMBD) for name, rows in {"q": EMBD, "k": kv, "v": kv, "o": EMBD}.items()}
    blocks: Shapes = {"block_sparse_moe.gate": (experts, EMBD)} if experts else under("mlp", mlp(EMBD, inner))
    for i in range(experts):
        blocks |= under(f"block_sparse_moe.experts.{i}", mlp(EMBD, inner, ("w1", "w3", "w2")))
    kind = "Mixtral" if experts else "Llama"
    config: dict[str, Any] = {"architectures": [f"{kind}ForCausalLM"], "model_type": kind.lower(), "vocab_size": VOCAB}
    config |= {"hidden_size": EMBD, "intermediate_size": inner, "num_hidden_layers": layers, "rms_norm_eps": 1e-5}
    config |= {"num_attention_heads": HEADS, "num_key_value_heads": KV_HEADS, "max_position_embeddings": 2048}
    config |= {"num_local_experts": experts, "num_experts_per_tok": 2} if experts else {}
    shapes = decoder(VOCAB, EMBD, [layer | blocks] * layers)
    write_folder(folder, config, {name: ("BF16", shape) for name, shape in shapes.items()})
    return sum(map(math.prod, shapes.values()))


def write_sparse_deepseek_v3(folder: Path) -> int:
    """The published sizes, which are the class's defaults, in block FP8. Returns the number of tensors."""
    width, vocabulary, heads = 7168, 129280, 128
    attention: Shapes = {"q_a_proj": (1536, width), "q_a_layernorm": (1536,), "q_b_proj": (heads * 192, 1536)}
    attention |= {"kv_a_proj_with_mqa": (576, width), "kv_a_layernorm": (512,), "kv_b_proj": (heads * 256, 512)}
    attention = under("self_attn", attention | {"o_proj": (width, heads * 128)})
    routed = under("mlp.shared_experts", mlp(width, 2048)) | {"mlp.gate": (256, width)}
    for i in range(256):
        routed |= under(f"mlp.experts.{i}", mlp(width, 2048))
    layers = [attention | under("mlp", mlp(width, 18432))] * 3 + [attention | routed] * 59  # With its draft layer.

    tensors: dict[str, tuple[str, tuple[int, ...]]] = {}
    for name, shape in decoder(vocabulary, width, layers).items():
        tensors[name] = ("F8_E4M3" if "_proj" in name else "BF16", shape)
        if "_proj" in name:
            tensors[name + "_scale_inv"] = ("F32", tuple(-(-extent // 128) for extent in shape))
        if name.endswith("mlp.gate.weight"):
            tensors[name.replace("weight", "e_score_correction_bias")] = ("F32", (256,))
    config: dict[str, Any] = {"architectures": ["DeepseekV3ForCausalLM"], "vocab_size": vocabulary}
    config["quantization_config"] = {"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [128, 128]}
    write_folder(folder, config, tensors, shards=163, sparse=True)
    return len(tensors)

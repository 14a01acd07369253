"""Small Hugging Face folders, written without transformers."""

import json

from safetensors.numpy import save_file
from support import weights

WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|%s| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
PATTERNS = {
    "llama-bpe": WORDS % r"\p{N}{1,3}",
    "smaug-bpe": WORDS % r"\p{N}{1,3}",
    "qwen2": WORDS % r"\p{N}",
    "tekken": r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|"
    r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
}

LLAMA = {"architectures": ["LlamaForCausalLM"], "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
LLAMA |= {"num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 264, "eos_token_id": 257}


def byte_level_tokenizer(**changes):
    """The 256 bytes, then "ab" and "<|end|>"."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    alphabet = [chr(code) for code in printable + list(range(256, 512 - len(printable)))]
    return {
        "added_tokens": [{"id": 257, "content": "<|end|>", "special": True}],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "model": {"type": "BPE", "vocab": {text: i for i, text in enumerate([*alphabet, "ab"])}, "merges": ["a b"]},
    } | changes


def llama_tensors(vocabulary=264, dtype="float32"):
    shapes = {"embed_tokens": (vocabulary, 32), "norm": (32,)}
    layer = {"input_layernorm": (32,), "post_attention_layernorm": (32,)}
    layer |= {f"self_attn.{name}_proj": (rows, 32) for name, rows in {"q": 32, "k": 16, "v": 16, "o": 32}.items()}
    layer |= {"mlp.gate_proj": (64, 32), "mlp.up_proj": (64, 32), "mlp.down_proj": (32, 64)}
    shapes |= {"layers.0." + name: shape for name, shape in layer.items()}
    shapes = {"model." + name: shape for name, shape in shapes.items()} | {"lm_head": (vocabulary, 32)}
    return {f"{name}.weight": weights(*shape, seed=i).astype(dtype) for i, (name, shape) in enumerate(shapes.items())}


def write_folder(folder, tensors=None, files=None, **settings):
    """A Llama, unless `settings` say otherwise. `files` are bytes, text or JSON, in place of the usual tokenizer."""
    config = LLAMA | settings
    files = {"config.json": config} | ({"tokenizer.json": byte_level_tokenizer()} if files is None else files)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    save_file(tensors or llama_tensors(config["vocab_size"]), folder / "model.safetensors")
    return folder

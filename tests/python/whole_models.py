"""Small Llama folders whose weights all have their true shapes, so that tokens can be passed through them."""

import numpy as np
from hf_folders import write_folder
from support import weights

WIDTH, VOCABULARY = 256, 264


def whole_tensors(layers=3, width=WIDTH, experts=0, tied=False):
    """Each norm makes a few features large, as those of trained models do."""
    layer = {f"self_attn.{name}_proj": (width // (2 if name in "kv" else 1), width) for name in "qkvo"}
    layer |= {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
    if experts:
        layer |= {f"block_sparse_moe.experts.{e}.w{k}": (width, width) for e in range(experts) for k in "123"}
        layer |= {"block_sparse_moe.gate": (experts, width)}
    else:
        layer |= {f"mlp.{name}_proj": (width, width) for name in ("gate", "up", "down")}
    shapes = {f"model.layers.{i}.{name}": shape for i in range(layers) for name, shape in layer.items()}
    shapes |= {"model.embed_tokens": (VOCABULARY, width), "model.norm": (width,)}
    shapes |= {} if tied else {"lm_head": (VOCABULARY, width)}
    tensors = {f"{name}.weight": weights(*shape, seed=i) for i, (name, shape) in enumerate(shapes.items())}
    return {name: np.exp(40 * values) if values.ndim == 1 else values for name, values in tensors.items()}


def write_whole(folder, tensors=None, layers=3, width=WIDTH, experts=0, tied=False):
    settings = {"hidden_size": width, "intermediate_size": width, "num_hidden_layers": layers}
    if experts:
        settings |= {"architectures": ["MixtralForCausalLM"], "num_local_experts": experts, "num_experts_per_tok": 2}
    tensors = tensors or whole_tensors(layers, width, experts, tied)
    return write_folder(folder, tensors, tie_word_embeddings=tied, **settings)

"""Mean KL divergence between model folders in transformers, scored as `ingot evaluate` scores GGUF files."""

import math
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def log_probabilities(folder: Path, chunks: torch.Tensor) -> list[torch.Tensor]:
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        return [model(chunk[None], logits_to_keep=len(chunk) // 2).logits[0, :-1].log_softmax(-1) for chunk in chunks]


def mean_divergences(base: Path, others: list[Path], text: str, count: int, context: int) -> list[tuple[float, float]]:
    """The mean and its standard error for each of `others`, over `count` chunks of `context` tokens."""
    tokens = AutoTokenizer.from_pretrained(base)(text)["input_ids"]
    chunks = torch.tensor(tokens[: count * context]).reshape(count, context)
    expected = log_probabilities(base, chunks)
    results = []
    for other in others:
        pairs = zip(expected, log_probabilities(other, chunks), strict=True)
        divergences = torch.cat([(p.exp() * (p - q)).sum(-1) for p, q in pairs])
        results.append((float(divergences.mean()), float(divergences.std()) / math.sqrt(len(divergences))))
    return results

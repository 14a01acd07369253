"""Published embedders, a reranker and T5 give in llama.cpp what they give in transformers."""

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from support import run
from test_families import error_of, probe  # noqa: F401
from tiny_models import PROMPT

FILES = ["*.json", "*.txt", "*.model", "README.md", "model.safetensors"]


def embedding(folder, ids):
    return transformers.AutoModel.from_pretrained(folder)(ids).last_hidden_state[0].mean(0)


def rank(folder, ids):
    return transformers.AutoModelForSequenceClassification.from_pretrained(folder)(ids).logits[0]


def seq2seq(folder, ids):
    answer = torch.nn.functional.pad(ids, (1, 0))  # Its start token is 0.
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)(ids, decoder_input_ids=answer).logits[0, -1]


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("sentence-transformers/all-MiniLM-L6-v2", embedding),
        ("cross-encoder/ms-marco-MiniLM-L6-v2", rank),
        ("google-t5/t5-small", seq2seq),
    ],
)
def test_llama_cpp_agrees_with_transformers(tmp_path, probe, name, task):  # noqa: F811
    folder, model = snapshot_download(name, allow_patterns=FILES, ignore_patterns=["onnx/*"]), tmp_path / "model.gguf"
    run("convert", folder, model, "--type", "F32")
    run("check", model, "--strict")
    tokens, values = probe(model, task.__name__, PROMPT)
    model.unlink()
    assert tokens == transformers.AutoTokenizer.from_pretrained(folder)(PROMPT).input_ids
    with torch.no_grad():
        assert error_of(values, task(folder, torch.tensor([tokens])).numpy()) <= 5e-3

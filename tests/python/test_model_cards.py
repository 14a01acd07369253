"""A folder's model card, name and sampling settings, as general.* keys."""

import gguf
import pytest
from hf_folders import byte_level_tokenizer, write_folder
from llama_models import keys_of
from support import run, run_json

USUAL = ("architecture", "type", "name", "quantization_version", "file_type", "size_label")


def general_keys(tmp_path, files, name="tiny", skipped=USUAL):
    """Without their prefix, and with what was said."""
    folder = write_folder(tmp_path / name, files={"tokenizer.json": byte_level_tokenizer()} | files)
    result = run("convert", folder, tmp_path / "out.gguf")
    keys = run_json("inspect", tmp_path / "out.gguf")["metadata"].items()
    general = {key.removeprefix("general."): value for key, value in keys if key.startswith("general.")}
    return {key: value for key, value in general.items() if key not in skipped}, result.stdout + result.stderr


CARD = """\
---
# A comment
language: [en, no]  # Norwegian
license: other
license_name: "acme's \\u00e9 \\"open\\""
license_link: >-
  https://example.org/licence#terms
extra_gated_prompt: |
  license: none
  ---
widget:
- text: "a quotation that goes on
license: at the margin"
  example: {license: [inside, {more: 1}]}
- text: plain text that
    'goes on
base_model:
  - acme-labs/tiny-base-v2-7b
  - /home/me/checkpoint
  - gpt2
datasets: https://huggingface.co/datasets/acme/web
pipeline_tag: text-generation
tags:
- 'it''s'
- two words # no more
---
license: after the end
"""


@pytest.mark.parametrize(
    "card", [CARD, "\ufeff\n" + CARD.replace("\n", "\r\n"), CARD.replace("\n", "\r")], ids=["LF", "CRLF", "CR"]
)
def test_a_card(tmp_path, card):
    keys, said = general_keys(tmp_path, {"README.md": card})
    assert keys == {
        "license": "other",
        "license.name": 'acme\'s é "open"',
        "license.link": "https://example.org/licence#terms",
        "base_model.count": 2,
        "base_model.0.name": "Tiny Base v2 7b",
        "base_model.0.organization": "Acme Labs",
        "base_model.0.repo_url": "https://huggingface.co/acme-labs/tiny-base-v2-7b",
        "base_model.1.name": "Gpt2",
        "dataset.count": 1,
        "dataset.0.name": "Web",
        "dataset.0.organization": "Acme",
        "dataset.0.repo_url": "https://huggingface.co/datasets/acme/web",
        "tags": ["it's", "two words", "text-generation"],
        "languages": ["en", "no"],
    }
    assert "left out 1 of README.md's base_model" in said


@pytest.mark.parametrize(
    ("card", "saying"),
    [
        ("# Title\n---\nlicense: mit\n---\n", ""),
        ("---\nlicense: mit\n", ""),
        ("---\n---\n", ""),
        ("---\nlicense:\ntags: []\nlanguage: ~\n---\n", ""),
        ("---\nfirst: &it mit\nlicense: *it\n---\n", "README.md's license"),
        ("---\nlicense:\n  name: mit\n---\n", "README.md's license"),
        ("---\ntags:\n- a\n- b: c\n---\n", "README.md's tags"),
        ('---\nlicense: mit\ntags: ["a\n---\n', "line 3"),
        ("---\nlicense: mit\nsome words\n---\n", "line 3"),
        ("---\na: " + "- " * 10 + "\nb:\n" + "- " * 10000 + "\n---\n", "README.md"),
        ("---\nlicense: mit\n---\n".encode("utf-16"), "UTF-8"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_gives_no_key_and_no_failure(tmp_path, card, saying):
    keys, said = general_keys(tmp_path, {"README.md": card})
    assert keys == {} and saying in said and ("README" in said) == bool(saying)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("model", {"size_label": "26K"}),
        (
            "Tiny-3.1-30k-Instruct-v0.2",
            {"basename": "Tiny-3.1", "finetune": "Instruct", "version": "v0.2", "size_label": "30K"},
        ),
        ("Phi-4-mini-128k-chat-F16", {"basename": "Phi-4", "finetune": "128k-chat", "size_label": "mini"}),
        ("Mix-8x7b-A3B", {"basename": "Mix", "size_label": "8x7B-A3B"}),
        ("all-MiniLM-L6-v2", {"basename": "all-MiniLM-L6", "version": "v2", "size_label": "26K"}),
        ("my 7B model", {"size_label": "26K"}),
    ],
)
def test_the_parts_of_a_name(tmp_path, name, parts):
    assert general_keys(tmp_path, {}, name, USUAL[:-1])[0] == parts


def test_sampling_settings(tmp_path):
    settings = {"temperature": 1, "top_k": 20.0, "top_p": 0.875, "min_p": "low", "repetition_penalty": 1.125}
    keys, said = general_keys(tmp_path, {"generation_config.json": settings})
    assert keys == {"sampling.top_k": 20, "sampling.top_p": 0.875, "sampling.temp": 1, "sampling.penalty_repeat": 1.125}
    assert "min_p" in said
    types = [keys_of(tmp_path / "out.gguf")[f"general.sampling.{key}"][0] for key in ("top_k", "temp")]
    assert types == [[gguf.GGUFValueType.INT32], [gguf.GGUFValueType.FLOAT32]]

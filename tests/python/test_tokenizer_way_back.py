"""The files that --hf-names makes of a GGUF file's tokenizer. tests/interop loads them in transformers."""

import json

import pytest
from hf_folders import byte_level_tokenizer, write_folder
from support import run


def there_and_back(tmp_path, files, *edits):
    folder = write_folder(tmp_path / "tiny", files={"tokenizer.json": byte_level_tokenizer()} | files)
    run("convert", folder, tmp_path / "tiny.gguf")
    if edits:
        run("edit", tmp_path / "tiny.gguf", *edits)
    return run("convert", tmp_path / "tiny.gguf", f"{tmp_path}/back/", "--hf-names").stderr


def test_templates_and_generation_settings_return(tmp_path):
    generation = {"do_sample": True, "temperature": 0.7, "top_k": 20, "eos_token_id": [257, 256]}
    templates = {"chat_template.jinja": "{{ a }}\n", "additional_chat_templates/tool_use.jinja": "{{ b }}"}
    there_and_back(tmp_path, templates | {"generation_config.json": generation})
    assert json.loads((tmp_path / "back/generation_config.json").read_text()) == generation
    assert {name: (tmp_path / "back" / name).read_text() for name in templates} == templates


def test_the_folder_converts_to_the_same_tokenizer(tmp_path):
    there_and_back(tmp_path, {})
    run("convert", tmp_path / "back", tmp_path / "again.gguf")
    first, second = (run("inspect", tmp_path / name).stdout.splitlines() for name in ("tiny.gguf", "again.gguf"))
    assert [line for line in first if "tokenizer." in line and line not in second] == []


def test_a_stop_token_that_llama_cpp_knows_by_its_spelling_is_listed(tmp_path):
    added = [{"id": 257 + i, "content": text} for i, text in enumerate(["<|end|>", "<|im_end|>", "<|eot_id|>"])]
    there_and_back(
        tmp_path, {"tokenizer.json": byte_level_tokenizer(added_tokens=added), "chat_template.jinja": "<|im_end|>"}
    )
    assert json.loads((tmp_path / "back/generation_config.json").read_text())["eos_token_id"] == [257, 258]


def test_what_cannot_return_is_a_warning(tmp_path):
    said = there_and_back(
        tmp_path, {}, "--set", "tokenizer.ggml.pre=str:viking", "--set", "tokenizer.chat_template.../x=str:a"
    )
    assert "'viking'" in said and "chat_template.../x" in said
    assert sorted(path.name for path in (tmp_path / "back").iterdir()) == [
        "config.json",
        "generation_config.json",
        "model.safetensors",
    ]


@pytest.mark.parametrize("normalizer", [None, {"type": "NFC"}])
def test_the_normalizer_returns(tmp_path, normalizer):
    there_and_back(tmp_path, {"tokenizer.json": byte_level_tokenizer(normalizer=normalizer)})
    assert json.loads((tmp_path / "back/tokenizer.json").read_text())["normalizer"] == normalizer

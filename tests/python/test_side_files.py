"""A folder that is written from a folder has all that its loader reads, under the names that it looks for."""

import json
import os
from pathlib import Path

import pytest
from safetensors.numpy import save_file
from support import fails, run, weights


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(folder, files, weights_name="model.safetensors"):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(content if isinstance(content, str) else json.dumps(content))
    save_file({"a.weight": weights(4, 32), "b.weight": weights(4, 32)}, Path(folder, weights_name))


def names_in(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}


def test_tokenizers_templates_and_licences_are_copied_and_the_rest_is_named():
    copied = ["source.spm", "bpe.codes", "tokenizer.model.v3", "License", "additional_chat_templates/tool_use.jinja"]
    copied += ["qformer_tokenizer/vocab.txt", "speaker_embeddings/v2/en.npy"]
    left = ["optimizer.pt", "onnx/config.json", "pytorch_model.bin.index.json"]
    write("in", {name: name for name in copied + left} | {"config.json": {}})
    result = run("convert", "in", "out/", "--type", "F16")
    assert names_in("out") == {*copied, "config.json", "model.safetensors"}
    assert all(Path("out", name).read_text() == name for name in copied)
    assert "not copied from the folder: optimizer.pt, onnx/\n" in result.stdout


def test_the_modules_of_an_embedding_model_are_copied_as_they_are():
    modules = [{"path": path} for path in ("", "1_Pooling", "./head", "3_Normalize")]
    files = {"1_Pooling/config.json": {"dtype": "float32"}, "head/config.json": {}, "head/pytorch_model.bin": "weights"}
    write("in", files | {"modules.json": modules})
    run("convert", "in", "out/", "--type", "F16")
    assert names_in("out") == names_in("in")
    assert all(Path("out", name).read_bytes() == Path("in", name).read_bytes() for name in files)


def test_a_folder_that_holds_itself_is_refused():
    write("in", {"1_Pooling/config.json": {}})
    os.symlink(".", "in/1_Pooling/again")
    fails("convert", "in", "out/", saying="nest past the limit")


@pytest.mark.parametrize(
    ("files", "given", "written"),
    [
        ({"adapter_config.json": {"peft_type": "LORA"}}, "adapter_model", "adapter_model"),
        ({"config.json": {"_diffusers_version": "0.30.0"}}, "diffusion_pytorch_model.fp16", "diffusion_pytorch_model"),
        ({"config.json": {}}, "weights", "model"),
    ],
)
def test_weights_get_the_name_that_their_loader_looks_for(files, given, written):
    write("in", files, given + ".safetensors")
    run("convert", "in", "out/", "--type", "BF16")
    assert names_in("out") == {*files, written + ".safetensors"}


def test_an_adapter_is_not_cut_into_shards():
    write("in", {"adapter_config.json": {"peft_type": "LORA"}}, "adapter_model.safetensors")
    fails("convert", "in", "out/", "--parts", 2, saying="PEFT")


def test_another_model_s_settings_in_the_output_are_pointed_out():
    write("old", {"config.json": {}, "chat_template.jinja": "old", "README.md": "old"})
    write("new", {"config.json": {}})
    run("convert", "old", "out/")
    assert run("convert", "old", "out/", "--force").stderr == ""
    assert run("convert", "new", "out/", "--force").stderr.endswith("will read them with it: chat_template.jinja\n")


def test_an_older_index_beside_a_new_file_is_pointed_out():
    write("in", {"config.json": {}})
    run("convert", "in", "out/", "--parts", 2)
    assert "model.safetensors.index.json lists older shards" in run("convert", "in", "out/model.safetensors").stderr

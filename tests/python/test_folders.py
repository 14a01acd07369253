"""Sharded safetensors, model folders, Hugging Face caches, and parts that are written separately."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import fails, run, run_json, tensors_of, weights

MODEL = {f"layers.{i}.weight": weights(8, 32 * (1 + i % 3), seed=i) for i in range(7)}
INDEX = "model.safetensors.index.json"


@pytest.fixture(autouse=True)
def in_folder_with_source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("source")
    save_file(MODEL, "source/model.safetensors", {"format": "pt", "note": "kept"})
    for name in ("tokenizer.json", "LICENSE", "pytorch_model.bin"):
        Path("source", name).write_text("{}")


def shard():
    run("convert", "source", "sharded/", "--split-max-size", "5KB")
    return sorted(Path("sharded").glob("*.safetensors"))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_shards_and_their_index_are_what_transformers_expects():
    shards = shard()
    index = json.loads(Path("sharded", INDEX).read_text())
    assert index["metadata"]["total_size"] == sum(values.nbytes for values in MODEL.values())
    assert sorted(set(index["weight_map"].values())) == [path.name for path in shards] and len(shards) > 2
    for name, values in MODEL.items():
        assert np.array_equal(load_file(Path("sharded", index["weight_map"][name]))[name], values)
    for path in shards:
        assert path.stat().st_size <= 5000
        with safe_open(path, "numpy") as file:
            assert file.metadata()["format"] == "pt"
    assert set(contents("sharded")) == {INDEX, "tokenizer.json", "LICENSE", *index["weight_map"].values()}


def test_a_set_opens_by_folder_index_or_any_shard():
    shards = shard()
    for path in ("sharded", Path("sharded", INDEX), shards[1]):
        assert tensors_of(path) == tensors_of("source")
        assert run_json("inspect", path)["metadata"] == {"format": "pt", "note": "kept"}
    Path("sharded", INDEX).unlink()
    assert tensors_of("sharded") == tensors_of("source")
    shards[1].unlink()
    fails("inspect", "sharded", saying=[shards[1].name, "missing"])


def test_an_index_may_have_a_byte_order_mark_and_crlf():
    shard()
    index = Path("sharded", INDEX)
    index.write_bytes(b"\xef\xbb\xbf" + index.read_bytes().replace(b"\n", b"\r\n"))
    assert tensors_of(index) == tensors_of("source")


@pytest.mark.parametrize(
    ("file", "saying"),
    [("/etc/hostname", "absolute"), ("a/../../source/model.safetensors", "outside")],
)
def test_an_index_must_agree_with_its_own_folder(file, saying):
    shard()
    index = json.loads(Path("sharded", INDEX).read_text())
    index["weight_map"]["layers.0.weight"] = file
    Path("sharded", INDEX).write_text(json.dumps(index))
    fails("inspect", "sharded", saying=["layers.0.weight", saying])


def test_a_hugging_face_cache_opens_through_its_links():
    shard()
    snapshot = Path("models--a--b/snapshots/abc")
    for folder in (snapshot, Path("models--a--b/blobs"), Path("models--a--b/refs")):
        folder.mkdir(parents=True)
    Path("models--a--b/refs/main").write_text("abc")
    for number, path in enumerate(Path("sharded").iterdir()):
        shutil.copy(path, f"models--a--b/blobs/{number}")
        (snapshot / path.name).symlink_to(f"../../blobs/{number}")
    assert tensors_of(snapshot) == tensors_of(snapshot / INDEX) == tensors_of("models--a--b") == tensors_of("source")


def test_a_folder_says_what_it_lacks():
    shutil.copy("source/model.safetensors", "source/b.safetensors")
    os.rename("source/model.safetensors", "source/a.safetensors")
    fails("inspect", "source", saying=["a.safetensors", "b.safetensors"])
    os.remove("source/a.safetensors")
    os.remove("source/b.safetensors")
    fails("inspect", "source", saying=["pytorch_model.bin", "no weight_map"])
    os.remove("source/pytorch_model.bin")
    fails("inspect", "source", saying="no model")


def test_rewriting_a_folder_deletes_nothing_and_opens_as_the_new_model():
    shards = shard()
    before = contents("sharded")
    fails("convert", "source", "sharded", saying="--force")
    fails("convert", "sharded", "sharded", "--force", saying="same file as the input")
    assert contents("sharded") == before
    run("convert", "source", "sharded", "--force", "--type", "F16")
    assert {tensor["dtype"] for tensor in tensors_of("sharded").values()} == {"F16"}
    assert all(path.read_bytes() == before[path.name] for path in shards)


@pytest.mark.parametrize("name", ["", "m.gguf"])
def test_parts_written_separately_are_the_same_bytes(name):
    shutil.copytree("source", "elsewhere")
    os.mkdir("together")
    os.mkdir("apart")
    run("convert", "source", f"together/{name}", "--type", "F16", "--parts", 3)
    for part in (3, 2, 1):
        assert len(contents("apart")) == 3 - part
        run("convert", "elsewhere", f"apart/{name}", "--type", "F16", "--parts", 3, "--part", part)
    assert contents("apart") == contents("together")
    assert tensors_of("apart").keys() == MODEL.keys()
    run("convert", "source", f"apart/{name}", "--type", "BF16", "--parts", 3, "--part", 2, "--force")
    fails("inspect", "apart", saying=["00002-of-00003", "different plan"])


def test_parts_are_balanced_and_never_empty():
    save_file({name: weights(size) for name, size in zip("abcde", [100, 1, 1, 49, 49], strict=True)}, "in.safetensors")
    for parts, wanted in [(2, ["a", "bcde"]), (5, list("abcde"))]:
        files = run_json("convert", "in.safetensors", f"p{parts}.safetensors", "--parts", parts)["files"][1:]
        assert ["".join(sorted(load_file(file["path"]))) for file in files] == wanted
    fails("convert", "in.safetensors", "p.gguf", "--parts", 6, saying="5 tensors")

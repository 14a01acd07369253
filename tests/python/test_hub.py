"""Addresses as inputs: what they open, and what that costs."""

import json
import math
import os

import numpy as np
import pytest
from adapters import factors, write_adapter
from checkpoint_layers import gptq, save, save_folder
from hf_folders import write_folder
from hub_support import (  # noqa: F401
    ADDRESS,
    assert_converts_alike,
    contents,
    fill_cache,
    hub_fixture,
    noise,
    size_of,
    write_plain,
)
from mock_hub import closed_port
from support import DATA, fails, not_on_windows, run, run_json, tensors_of, weights, write_gguf

MIB = 1 << 20


def names_in(address):
    return [tensor["name"] for tensor in run_json("inspect", address)["tensors"]]


def write_shards(folder, count, tensors_in_each=1, size=1024):
    folder.mkdir(parents=True)
    files = {}
    for i in range(count):
        tensors = {f"t{i}.{j}.weight": noise(size, i) for j in range(tensors_in_each)}
        name = f"model-{i + 1:05}-of-{count:05}.safetensors"
        save(folder / name, tensors)
        files |= dict.fromkeys(tensors, name)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    return folder


# ---- What an address opens


@pytest.mark.parametrize("output", ["out.gguf", "out/"])
def test_a_repository_converts_as_a_folder_of_its_name_does(hub, tmp_path, output):
    folder = write_folder(tmp_path / "tiny")
    (folder / "additional_chat_templates").mkdir()
    for name in ("LICENSE", "README.md", "chat_template.jinja", "additional_chat_templates/tool use.jinja"):
        (folder / name).write_text(f"The text of {name}.")
    (folder / "training_args.bin").write_bytes(b"never read")
    hub.publish("acme/tiny", folder, "v1.0")
    hub.page_size = 2
    assert_converts_alike(f"{ADDRESS}@v1.0", folder, "--type", "F16", output=output)
    assert not any("training_args" in request.path for request in hub.requests)
    assert all(request.headers["Accept-Encoding"] == "identity" for request in hub.requests)
    assert not (tmp_path / "hf").exists()


@pytest.mark.parametrize(
    ("repository", "revision", "address"),
    [
        ("acme/tiny", "main", "hf://acme/tiny/sub dir"),
        ("acme/tiny", "main", "HF://models/acme/tiny//./other/../sub dir/"),
        ("acme/tiny", "refs/pr/12", "hf://acme/tiny@refs/pr/12/sub dir/model.safetensors.index.json"),
        ("acme/tiny", "a/b", "hf://acme/tiny@a%2Fb/sub dir/model-00002-of-00003.safetensors"),
        ("acme/tiny", "other", "hf://acme/tiny@{commit}/sub dir"),
        ("datasets/acme/tiny", "main", "hf://datasets/acme/tiny/sub dir"),
        ("buckets/acme/tiny", "main", "hf://buckets/acme/tiny/sub dir"),
        ("acme/tiny", "main", "{endpoint}/acme/tiny/tree/main/sub%20dir"),
        ("acme/tiny", "v2", "{endpoint}/acme/tiny/blob/v2/sub%20dir/model-00001-of-00003.safetensors?download=true"),
        ("acme/tiny", "main", "{store}/files/{commit}/sub%20dir/"),
        ("acme/tiny", "main", "{store}/files/{commit}/sub dir/model-00003-of-00003.safetensors?key=a/b#c"),
    ],
)
def test_each_form_of_address_opens_the_whole_set(hub, tmp_path, repository, revision, address):
    folder = write_shards(tmp_path / "tiny" / "sub dir", 3)
    commit = hub.publish(repository, folder.parent, revision)
    assert tensors_of(address.format(commit=commit, endpoint=hub.endpoint, store=hub.store)) == tensors_of(folder)


def test_a_folder_on_a_web_server_converts_as_a_local_one(hub, tmp_path):
    folder = write_folder(tmp_path / "site" / "tiny")
    (folder / "README.md").touch()
    commit = hub.publish("acme/tiny", folder.parent)
    assert_converts_alike(f"{hub.store}/files/{commit}/tiny/", folder, "--type", "Q8_0")
    assert_converts_alike(f"{hub.store}/files/{commit}/tiny/", folder, output="out/")


def test_an_embedder_on_a_web_server_keeps_its_modules(hub, tmp_path):
    kinds = {"": "Transformer", "1_Pooling": "Pooling", "2_Normalize": "Normalize"}
    modules = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in kinds.items()]
    files = {"modules.json": modules, "1_Pooling/config.json": {"pooling_mode": "lasttoken"}}
    folder = write_folder(tmp_path / "site" / "tiny", files=files | {"config_sentence_transformers.json": {}})
    commit = hub.publish("acme/tiny", folder.parent)
    run("convert", f"{hub.store}/files/{commit}/tiny/", f"{tmp_path}/out/")
    assert {name: json.loads((tmp_path / "out" / name).read_text()) for name in files} == files


def test_every_command_takes_an_address(hub, tmp_path):
    (folder := tmp_path / "tiny").mkdir()
    name = "blk.0.attn_q.weight"
    model = write_gguf(folder / "model.gguf", {name: weights(8, 256)}, "llama", lambda w: w.add_block_count(1))
    entry = len(name).to_bytes(4, "little") + name.encode() + np.int32([1, 256]).tobytes()
    (folder / "imatrix.dat").write_bytes(np.int32(1).tobytes() + entry + np.arange(256, dtype="f4").tobytes())
    hub.publish("acme/tiny", folder)
    remote = f"{ADDRESS}/model.gguf"
    run("check", remote)
    run("diff", remote, model)
    run("quantize", "--imatrix", f"{ADDRESS}/imatrix.dat", remote, "remote.gguf", "Q4_K_M")
    run("quantize", "--imatrix", folder / "imatrix.dat", model, "local.gguf", "Q4_K_M")
    assert tensors_of("remote.gguf") == tensors_of("local.gguf")
    run("edit", remote, "--set", "a=str:b", "--output", "edited.gguf")
    assert run_json("inspect", "edited.gguf")["metadata"]["a"] == "b" and tensors_of("edited.gguf") == tensors_of(model)


def test_an_adapter_may_be_an_address(hub, tmp_path):
    base = write_folder(tmp_path / "tiny")
    adapter = write_adapter(tmp_path / "adapter", factors("model.layers.0.mlp.up_proj", 64, 32))
    hub.publish("acme/tiny", base)
    url = f"{hub.store}/files/{hub.publish('acme/adapter', adapter)}/?expires=1800000000"
    for remote, scale in (("hf://acme/adapter", "=0.5"), (url, ""), (url, "=2")):
        run("convert", ADDRESS, "fetched.gguf", "--lora", remote + scale, "--force")
        run("convert", base, "local.gguf", "--lora", f"{adapter}{scale}", "--force")
        assert contents(tmp_path / "fetched.gguf") == contents(tmp_path / "local.gguf")


@pytest.mark.parametrize("name", ["state_dict.pt", "state_dict_legacy.pth", "deflated.pt", "views.pt"])
def test_pytorch_files_open(hub, name):
    hub.publish("acme/tiny", DATA / "pytorch")
    assert tensors_of(f"{ADDRESS}/{name}") == tensors_of(DATA / "pytorch" / name)


# ---- The cache


def test_cached_files_are_not_fetched_even_from_another_commit(hub, tmp_path):
    folder = write_folder(tmp_path / "tiny")
    fill_cache(tmp_path, folder, "a" * 40, ["model.safetensors"])
    hub.publish("acme/tiny", folder)
    assert_converts_alike(ADDRESS, folder)
    assert not any("model.safetensors" in request.path for request in hub.requests)


def test_a_cached_file_that_is_old_or_cut_short_is_not_used(hub, tmp_path):
    fill_cache(tmp_path, write_plain(tmp_path / "old", seed=5), "a" * 40)
    folder = write_plain(tmp_path / "tiny")
    root = fill_cache(tmp_path, folder, hub.publish("acme/tiny", folder), revision="other")
    os.truncate(root / "snapshots" / (root / "refs/other").read_text() / "model.safetensors", MIB)
    assert tensors_of(ADDRESS) == tensors_of(folder)


@pytest.mark.parametrize(
    "variable",
    [
        "HF_HUB_CACHE",
        "HUGGINGFACE_HUB_CACHE",
        "XDG_CACHE_HOME",
        pytest.param("HF_HOME", marks=not_on_windows("Wine chooses the home folder itself")),
    ],
)
def test_offline_the_cache_serves_and_nothing_is_asked(hub, tmp_path, monkeypatch, variable):
    folder = write_folder(tmp_path / "tiny")
    fill_cache(tmp_path, folder, "a" * 40)
    (tmp_path / "hf").rename(tmp_path / "huggingface")
    monkeypatch.delenv("HF_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv(variable, {"HF_HOME": "~/huggingface", "XDG_CACHE_HOME": "."}.get(variable, "huggingface/hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "True")
    assert_converts_alike(ADDRESS, folder)
    assert names_in(f"{ADDRESS}@{'a' * 40}") == names_in(folder)
    fails("inspect", f"{ADDRESS}@other", saying="HF_HUB_OFFLINE")
    fails("inspect", f"{hub.store}/files/model.gguf", saying="HF_HUB_OFFLINE")
    assert not hub.requests


def test_the_cache_serves_with_a_warning_when_the_hub_is_unreachable(hub, tmp_path, monkeypatch):
    fill_cache(tmp_path, write_plain(tmp_path / "tiny"), "a" * 40)
    with closed_port() as endpoint:
        monkeypatch.setenv("HF_ENDPOINT", endpoint)
        assert "may be old" in run("convert", ADDRESS, "out.gguf").stderr
        fails("inspect", f"{ADDRESS}/other.gguf", saying=["not found in the cache's copy", "cannot download"])
        fails("inspect", "hf://acme/other", saying=["cannot download from 127.0.0.1", "network"])
    assert tensors_of("out.gguf") == tensors_of(tmp_path / "tiny")


@pytest.mark.parametrize("is_cached", [False, True])
def test_nothing_is_written_to_an_address_or_into_the_cache(hub, tmp_path, is_cached):
    (folder := tmp_path / "tiny").mkdir()
    write_gguf(folder / "model.gguf", {"blk.0.attn_q.weight": weights(2, 32)}, "llama")
    commit = hub.publish("acme/tiny", folder)
    remote = f"{ADDRESS}/model.gguf"
    if is_cached:
        cached = fill_cache(tmp_path, folder, commit) / "snapshots" / commit / "model.gguf"
        run("quantize", cached, "Q4_0")
        assert (tmp_path / "ggml-model-Q4_0.gguf").exists()
    before = contents(tmp_path / "hf") if is_cached else None
    run("quantize", remote, "Q8_0")
    assert (tmp_path / "ggml-model-Q8_0.gguf").exists()
    fails("edit", remote, "--set", "a=str:b", saying=["address", "--output"])
    fails("convert", folder, remote, "--force", saying="address")
    fails("convert", folder, f"{ADDRESS}/", saying="address")
    assert not (tmp_path / "hf:").exists()
    assert contents(tmp_path / "hf") == before if is_cached else not (tmp_path / "hf").exists()


# ---- What is fetched


def test_inspect_and_a_dry_run_fetch_little(hub, tmp_path):
    hub.publish("acme/tiny", write_plain(tmp_path / "tiny", [4 * MIB] * 2))
    run("inspect", ADDRESS)
    run("convert", ADDRESS, "out.gguf", "--type", "Q8_0", "--dry-run")
    assert len(hub.requests) == 8 and hub.sent < 8 * MIB / 100


def test_the_headers_of_many_shards_are_fetched_at_once(hub, tmp_path):
    """Each is longer than the first guess at it."""
    hub.publish("acme/tiny", write_shards(tmp_path / "tiny", 40, tensors_in_each=150))
    hub.latency = 0.05
    assert len(names_in(ADDRESS)) == 40 * 150
    assert hub.most_at_once >= 8 and len(hub.requests) <= 3 * 40 + 8


def test_a_long_header_takes_few_requests(hub, tmp_path):
    (folder := tmp_path / "tiny").mkdir()
    words = ["x" * 1000] * 10_000
    write_gguf(folder / "model.gguf", {"w": noise(32 * MIB)}, fill=lambda writer: writer.add_array("words", words))
    hub.publish("acme/tiny", folder)
    run("inspect", ADDRESS)
    assert len(hub.requests) <= 14 and hub.sent < 15 * MIB


def test_a_conversion_fetches_each_byte_once_over_several_connections(hub, tmp_path):
    folder = write_plain(tmp_path / "tiny", [1024, 13 * MIB, *[64 << 10] * 100, 9 * MIB])
    hub.publish("acme/tiny", folder)
    hub.latency = 0.05
    assert_converts_alike(ADDRESS, folder, "--type", "Q8_0", "--threads", "1")
    assert hub.sent == size_of(folder) and hub.most_at_once >= 4 and len(hub.requests) < 40


@pytest.mark.parametrize("options", [("--include", "t[26]"), ("--parts", "4", "--part", "2")])
def test_only_the_tensors_that_are_written_are_fetched(hub, tmp_path, options):
    folder = write_plain(tmp_path / "tiny", [MIB] * 8)
    hub.publish("acme/tiny", folder)
    assert_converts_alike(ADDRESS, folder, *options)
    assert hub.sent <= 1.05 * 2 * MIB


@pytest.mark.parametrize("type", ["F16", "Q4_0"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_gptq_is_fetched_once(hub, tmp_path, type, shuffled):
    layer = gptq(np.random.default_rng(0), 2048, 4096, group=32, sym=True, shuffled=shuffled)
    folder = save_folder(
        tmp_path / "tiny", layer.named("a") | layer.named("b"), {"quantization_config": layer.settings}
    )
    hub.publish("acme/tiny", folder)
    assert_converts_alike(ADDRESS, folder, "--type", type)
    assert hub.sent <= size_of(folder)


@pytest.mark.parametrize("type", ["Q4_0", "lossless"])
def test_the_indexes_and_scales_of_a_checkpoint_are_fetched_at_once(hub, tmp_path, type):
    layer = gptq(np.random.default_rng(0), 512, 1024, sym=True)
    tensors = {name: values for i in range(24) for name, values in layer.named(f"m{i}").items()}
    hub.publish("acme/tiny", save_folder(tmp_path / "tiny", tensors, {"quantization_config": layer.settings}))
    hub.latency = 0.05
    run("inspect", ADDRESS)
    assert hub.most_at_once >= 8 and hub.sent < 24 * (5 << 10) + (40 << 10)
    hub.requests.clear()
    run("convert", ADDRESS, "out.gguf", "--type", type, "--dry-run")
    assert len(hub.requests) < 3 * 24 + 10 and hub.sent < size_of(tmp_path / "tiny") / 10


def test_a_transposed_tensor_larger_than_memory_is_fetched_once(hub, tmp_path):
    """Each of its panels needs a little of every stored row."""
    (folder := tmp_path / "tiny").mkdir()
    rows = noise(MIB).reshape(-1, 4096)
    with (folder / "w.npy").open("wb") as file:
        shape = (4096, 160 * len(rows))
        np.lib.format.write_array_header_1_0(file, {"descr": "<f2", "fortran_order": True, "shape": shape})
        for i in range(160):
            file.write(np.roll(rows, i))
    hub.publish("acme/tiny", folder)
    assert tensors_of(ADDRESS) == tensors_of(folder)
    assert math.prod(shape) * 2 < hub.sent == size_of(folder)
    (folder / "w.npy").unlink()

"""A mock hub for each test, which the command and the package are pointed at."""

import os

import numpy as np
import pytest
from checkpoint_layers import save
from mock_hub import MockHub, tag_of
from support import run

ADDRESS = "hf://acme/tiny"
TOKEN = "hf_notToBeShown"


def point_at(hub, monkeypatch, tmp_path):
    wanted = hub.environment(tmp_path / "hf")
    for name in set(os.environ) - set(wanted):
        monkeypatch.delenv(name)
    for name, value in wanted.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(name="hub")
def hub_fixture(monkeypatch, tmp_path):
    with MockHub() as hub:
        point_at(hub, monkeypatch, tmp_path)
        yield hub


def noise(size, seed=0):
    """F16 values in `size` bytes, as rows of 1 KiB."""
    codes = np.random.default_rng(seed).bit_generator.random_raw(size // 8).view(np.uint16)
    return (codes & 0xB3FF).view(np.float16).reshape(-1, 512)


def write_plain(folder, sizes=(1 << 20, 1 << 20), seed=0):
    folder.mkdir(exist_ok=True)
    save(folder / "model.safetensors", {f"t{i}.weight": noise(size, seed + i) for i, size in enumerate(sizes)})
    return folder


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def contents(path):
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    return {str(file.relative_to(path)): file.read_bytes() for file in files}


def assert_converts_alike(address, local, *options, output="out.gguf"):
    """Both outputs have the same name, each in a folder of its own."""
    results = []
    for source, folder in ((address, local.parent / "fetched"), (local, local.parent / "local")):
        folder.mkdir(exist_ok=True)
        run("convert", source, f"{folder}/{output}", "--force", *options)
        results.append(contents(folder))
    assert results[0].keys() == results[1].keys()
    assert results[0] and all(results[0][name] == results[1][name] for name in results[0])


def fill_cache(home, folder, commit, names=None, revision="main"):
    """As the hub's own client would, for acme/tiny."""
    root = home / "hf/hub/models--acme--tiny"
    for name in names or [path.name for path in folder.iterdir()]:
        blob, link = root / "blobs" / tag_of(folder / name), root / "snapshots" / commit / name
        for path in (blob, link, root / "refs" / revision):
            path.parent.mkdir(parents=True, exist_ok=True)
        blob.write_bytes((folder / name).read_bytes())
        link.symlink_to(f"../../blobs/{blob.name}")
    (root / "refs" / revision).write_text(commit)
    return root

"""The real hub, and Ray's workers reading from a mock one."""

import hashlib

import pytest
from hub_support import ADDRESS, contents, hub_fixture, write_plain  # noqa: F401
from package import PATH, ingot
from support import run


def test_a_published_model_converts_from_the_hub_as_from_a_copy(tmp_path, monkeypatch):
    address = "hf://HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        copy = ingot.hub.download(address)
    except ingot.Error as error:
        pytest.skip(str(error))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    hashes = set()
    for source in (address, copy):
        run("convert", source, tmp_path / "model.gguf", "--type", "Q8_0", "--force")
        hashes.add(hashlib.sha256((tmp_path / "model.gguf").read_bytes()).digest())
    assert len(hashes) == 1


def test_the_workers_of_ray_read_the_commit_that_was_planned(hub, tmp_path, monkeypatch):
    import ingot.ray
    import ray

    folder, newer = write_plain(tmp_path / "tiny"), write_plain(tmp_path / "newer", seed=9)
    hub.publish("acme/tiny", folder)
    hub.meddle = lambda request, _: hub.publish("acme/tiny", newer) and None if "/tree/" in request.path else None
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("PYTHONPATH", str(PATH))
    ray.init(num_cpus=1, object_store_memory=100 << 20, include_dashboard=False, _node_ip_address="127.0.0.1")
    try:
        ingot.ray.convert(ADDRESS, f"{tmp_path}/cluster/", type="BF16", parts=2)
    finally:
        ray.shutdown()
    ingot.convert(folder, f"{tmp_path}/alone/", type="BF16", parts=2)
    assert contents(tmp_path / "cluster") == contents(tmp_path / "alone")

"""Python holds more tensors and shards than a process may have mappings and descriptors."""

import os
import resource

import numpy as np
import pytest
from package import ingot
from safetensors.numpy import save_file


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def few_files():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_arrays_of_seventy_thousand_tensors_outlive_their_model():
    save_file({str(i): np.full(2, i, "i4") for i in range(70000)}, "m.safetensors")
    with ingot.open("m.safetensors") as model:
        arrays = [model[str(i)].numpy() for i in range(70000)]
    assert np.array_equal(np.stack(arrays)[:, 1], np.arange(70000))


@pytest.mark.usefixtures("few_files")
def test_a_shard_that_was_replaced_gives_an_error_and_no_other_values():
    ingot.save("set/", {f"w{i:03}": np.full(8, i, "f4") for i in range(200)}, parts=200)
    model = ingot.open("set")
    os.chdir("set")
    assert [tensor.numpy().max() for tensor in model.values()] == list(range(200))
    ingot.save("./", {f"w{i:03}": np.full(8, -1, "f4") for i in range(200)}, parts=200)
    assert model["w000"].numpy().max() == 0
    for copy in (False, True):
        with pytest.raises(ingot.Error, match="replaced"):
            model["w199"].numpy(copy=copy)


def test_force_replaces_a_file_that_appears_during_the_run():
    ingot.save("in.gguf", {"w": np.ones(8, "f4")})
    ingot.convert("in.gguf", "out.gguf", force=True, progress=lambda *_: open("out.gguf", "ab").close())
    assert ingot.open("out.gguf")["w"].numpy().max() == 1

"""The Python package with PyTorch, JAX, the Hugging Face hub and Ray."""

import contextlib
import os
import signal
import threading
import time

import numpy as np
import pytest
from hf_folders import byte_level_tokenizer, write_folder
from package import PATH, ingot
from support import weights

# Keeps Ray on loopback, and silent.
RAY_ENVIRONMENT = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "PYTHONPATH": str(PATH)}


@pytest.mark.parametrize("name", ["float32", "bfloat16", "float8_e4m3fn", "int64"])
def test_pytorch_shares_memory_both_ways(name):
    import torch

    theirs = torch.arange(24).reshape(4, 6).to(getattr(torch, name)).T[1:]
    ours = ingot.tensor(theirs)
    assert ours.dtype == ingot.dtype(theirs.dtype) and ours.numpy("float32").tolist() == theirs.float().tolist()
    back = torch.from_dlpack(ours)
    assert (back.data_ptr(), back.stride(), back.dtype) == (theirs.data_ptr(), theirs.stride(), theirs.dtype)


def test_pytorch_cannot_write_to_a_file(tmp_path):
    import torch

    ingot.save(tmp_path / "m.gguf", {"w": torch.nn.Parameter(torch.ones(4, 32))})
    tensor = ingot.open(tmp_path / "m.gguf")["w"]
    torch.from_dlpack(tensor).add_(1)  # It ignores DLPack's read-only flag.
    assert (tensor.numpy() == 1).all()


def test_pytorch_and_ingot_exchange_fp4_in_pairs():
    import torch

    ours = ingot.quantize(weights(3, 8) * 100, "F4_E2M1")
    theirs = torch.from_dlpack(ours)
    assert (theirs.dtype, theirs.shape) == (torch.float4_e2m1fn_x2, (3, 4))
    assert theirs.view(torch.uint8).numpy().tobytes() == ours.tobytes()
    assert ingot.tensor(theirs[1:, 1:3]).tolist() == ours[1:, 2:6].tolist()


def test_a_state_dict_of_a_gguf_loads_into_transformers(tmp_path):
    import torch
    from transformers import AutoModelForCausalLM

    network = AutoModelForCausalLM.from_pretrained(write_folder(tmp_path / "llama", model_type="llama"))
    original = {name: value.clone() for name, value in network.state_dict().items()}
    ingot.convert(tmp_path / "llama", tmp_path / "m.gguf", type="Q8_0")
    model = ingot.open(tmp_path / "m.gguf", hf_names=True)
    network.load_state_dict(model.state_dict(torch.bfloat16), assign=True)
    for name, value in network.state_dict().items():
        assert value.dtype == torch.bfloat16 and (value.float() - original[name]).abs().max() < 1e-3
    norm = model["model.norm.weight"]
    assert torch.equal(torch.from_dlpack(norm.to(torch.bfloat16)), network.model.norm.weight)


def test_a_state_dict_owns_its_values_and_keeps_integers(tmp_path):
    import torch

    saved = {"step": torch.tensor(7), "none": torch.ones(0, 3), "half": torch.ones(2, 3, dtype=torch.bfloat16)}
    ingot.save(tmp_path / "m.safetensors", saved)
    model = ingot.open(tmp_path / "m.safetensors")
    model.state_dict()["half"].add_(1)
    torch.testing.assert_close(model.state_dict(), saved)
    assert model.state_dict("F16")["step"].dtype == torch.int64


def test_jax_shares_memory_both_ways():
    import jax.numpy as jnp

    theirs = jnp.arange(64, dtype=jnp.bfloat16).reshape(2, 32)
    ours = ingot.tensor(theirs)
    assert ours.numpy().ctypes.data == theirs.unsafe_buffer_pointer()
    half = ingot.quantize(ours, "F16")
    back = jnp.from_dlpack(half)
    assert back.unsafe_buffer_pointer() == half.numpy().ctypes.data and back.tolist() == theirs.tolist()


def test_a_hub_address_opens_a_repository_or_one_file():
    whole = ingot.open("hf://openai-community/gpt2")
    assert whole["wte.weight"].shape == (50257, 768) and os.path.exists(f"{whole.path}/config.json")
    assert list(ingot.open("hf://openai-community/gpt2@main/model.safetensors")) == list(whole)
    with pytest.raises(FileNotFoundError, match="gpt2/absent"):
        ingot.open("hf://openai-community/gpt2/absent")


@pytest.fixture
def two_nodes(monkeypatch):
    for key, value in RAY_ENVIRONMENT.items():
        monkeypatch.setenv(key, value)
    import ray
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    cluster.add_node(**node)
    ray.init(address=cluster.address)
    yield
    ray.shutdown()
    cluster.shutdown()


def kill_a_busy_worker(killed, stop):
    import psutil  # Ray brings it.

    while not killed and not stop.is_set():
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if not killed and any(
                    "/.ingot-" in file.path or "in.safetensors" in file.path for file in process.open_files()
                ):
                    process.send_signal(signal.SIGKILL)
                    killed.append(process.pid)
        time.sleep(0.01)


@pytest.mark.usefixtures("two_nodes")
def test_ray_writes_the_same_bytes_though_a_worker_is_killed(tmp_path, monkeypatch):
    def contents(name):
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    source, options = tmp_path / "in.safetensors", {"type": "IQ3_S", "parts": 4}
    ingot.save(source, {f"{i}.weight": weights(1024, 1024, seed=i) for i in range(4)})
    for name in ("alone", "cluster", "failed"):
        (tmp_path / name).mkdir()
    ingot.convert(source, tmp_path / "alone/m.gguf", **options)

    killed, stop = [], threading.Event()
    threading.Thread(target=kill_a_busy_worker, args=(killed, stop)).start()
    try:
        ingot.ray.convert(source, tmp_path / "cluster/m.gguf", **options)
    finally:
        stop.set()
    assert killed and contents("cluster") == contents("alone")

    def tree(name):
        files = filter(os.path.isfile, (tmp_path / name).rglob("*"))
        return {path.relative_to(tmp_path / name): path.read_bytes() for path in files}

    monkeypatch.chdir(tmp_path)  # The workers are elsewhere.
    files = {"tokenizer.json": byte_level_tokenizer(), "additional_chat_templates/tools.jinja": "{{ a }}"}
    ingot.convert(write_folder(tmp_path / "llama", files=files), "halves/", type="F16")
    ingot.convert("llama", "like-alone/", like="halves", parts=2)
    ingot.ray.convert("llama", "like-cluster/", like="halves", parts=2)
    assert tree("like-cluster") == tree("like-alone")

    ingot.save(source, {"good": weights(2, 32), "bad": np.full((2, 32), np.nan, np.float32)})
    with pytest.raises(ValueError, match=r"'bad'.*NaN"):
        ingot.ray.convert(source, tmp_path / "failed/m.gguf", type="Q8_0")
    assert not contents("failed")

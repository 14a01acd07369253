"""Addresses in the Python package and in the wheel's command."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from checkpoint_layers import gptq, save_folder
from hf_folders import write_folder
from hub_support import ADDRESS, contents, hub_fixture, noise, size_of, write_plain  # noqa: F401
from mock_hub import closed_port, refusal
from package import ingot, needs_package
from support import COMMAND, ROOT, weights, write_gguf

pytestmark = needs_package
MIB = 1 << 20


def python(code, **variables):
    """huggingface_hub reads the environment once, so it gets a process of its own."""
    words = [sys.executable, "-c", f"import ingot, ingot.hub, os, sys\n{code}"]
    return subprocess.run(
        words, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.strip()


def test_a_slice_fetches_its_own_rows(hub, tmp_path):
    hub.publish("acme/tiny", write_plain(tmp_path / "tiny", [MIB, 10 * MIB]))
    with ingot.open(ADDRESS) as model:
        tensor = model["t1.weight"]
        assert ADDRESS in repr(model)
    np.testing.assert_array_equal(tensor[5000:5100].numpy("float32"), noise(10 * MIB, 1)[5000:5100])
    assert hub.sent < MIB / 4
    np.testing.assert_array_equal(tensor.numpy(), noise(10 * MIB, 1))
    assert hub.sent < 11 * MIB and not (tmp_path / "hf").exists()


def test_the_package_converts_checks_and_compares_addresses(hub, tmp_path):
    folder = write_folder(tmp_path / "tiny")
    hub.publish("acme/tiny", folder)
    ingot.convert(ADDRESS, "fetched.gguf", type="F16")
    ingot.convert(folder, "local.gguf", type="F16")
    assert contents(tmp_path / "fetched.gguf") == contents(tmp_path / "local.gguf")
    assert not ingot.check(ADDRESS).errors and ingot.diff(ADDRESS, folder)


def test_threads_share_a_model(hub, tmp_path):
    hub.publish("acme/tiny", write_plain(tmp_path / "tiny", [5 * MIB] * 4))
    model, same = ingot.open(ADDRESS), []

    def read(i):
        same.append(np.array_equal(model[f"t{i % 4}.weight"].numpy("float32"), noise(5 * MIB, i % 4)))

    threads = [threading.Thread(target=read, args=(i,)) for i in range(8)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert same == [True] * 8 and hub.sent == size_of(tmp_path / "tiny")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_during_a_download_reads_for_itself(hub, tmp_path):
    hub.publish("acme/tiny", write_plain(tmp_path / "tiny", [9 * MIB, MIB]))
    model, got, is_waiting, may_answer = ingot.open(ADDRESS), [], threading.Event(), threading.Event()
    hub.meddle = lambda *_: is_waiting.set() or (may_answer.wait() and None)
    reader = threading.Thread(target=lambda: got.append(model["t0.weight"].numpy("float32")))
    reader.start()
    is_waiting.wait()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            assert np.array_equal(model["t0.weight"].numpy("float32"), noise(9 * MIB))
            model.close()
            os._exit(0)
        finally:
            os._exit(1)
    may_answer.set()
    reader.join()
    assert os.waitpid(child, 0)[1] == 0 and np.array_equal(got[0], noise(9 * MIB))
    assert np.array_equal(model["t1.weight"].numpy(), noise(MIB, 1))


@pytest.mark.parametrize("place", ["api", "resolve", "store"])
@pytest.mark.parametrize("call", [lambda: ingot.open(ADDRESS)["t0.weight"].numpy(), lambda: ingot.check(ADDRESS)])
def test_ctrl_c_ends_a_wait_for_a_rate_limit(hub, tmp_path, place, call):
    hub.publish("acme/tiny", write_plain(tmp_path / "tiny", [MIB]))

    def meddle(request, _):
        if request.place == place and request.number == (place == "store"):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            return refusal(429, Retry_After="100")

    hub.meddle, start = meddle, time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        call()
    assert time.monotonic() - start < 50


def test_ctrl_c_stops_every_thread_that_waits_for_a_checkpoints_scales(hub, tmp_path):
    layer = gptq(np.random.default_rng(0), 256, 1024, group=32, sym=True)
    tensors = {name: values for i in range(8) for name, values in layer.named(f"layer{i}").items()}
    folder = save_folder(tmp_path / "tiny", tensors, {"quantization_config": layer.settings})
    hub.publish("acme/tiny", folder)
    stored = ingot.open(folder, raw=True)
    second_layer = min(stored.location(name).offset for name in layer.named("layer1"))

    def meddle(request, _):
        """The calling thread most likely has the first layer, and then only waits for the others."""
        time.sleep(0.1)
        if int(request.headers["Range"].removeprefix("bytes=").split("-")[0]) >= second_layer:
            return refusal(429, Retry_After="100")

    model, interrupt = ingot.open(ADDRESS), threading.Timer(0.4, os.kill, (os.getpid(), signal.SIGINT))
    hub.meddle, start = meddle, time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        interrupt.start()
        ingot.convert(model, "out.gguf", type="lossless", keep_names=True, threads=8)
    assert time.monotonic() - start < 50


def test_refusals_raise_the_matching_built_in(hub, tmp_path):
    hub.publish("acme/tiny", write_plain(tmp_path / "tiny", [1024]))
    python(
        """
for address, words in [("acme/other", "HF_TOKEN"), ("acme/tiny@v9", "revision"), ("acme/tiny/absent", "tiny/absent")]:
    try:
        sys.exit(repr(ingot.open(f"hf://{address}")))
    except FileNotFoundError as error:
        assert words in str(error), error
"""
    )


def test_download_fills_the_cache_with_one_copy_and_its_side_files(hub, tmp_path):
    folder = write_folder(tmp_path / "tiny")
    (folder / "1_Pooling").mkdir()
    for name in ("LICENSE", "1_Pooling/config.json", "pytorch_model.bin", "training_args.bin"):
        (folder / name).write_text("{}")
    hub.publish("acme/tiny", folder)
    copy = tmp_path / python(f"print(ingot.open('{ADDRESS}').path)")
    assert contents(copy) == {name: data for name, data in contents(folder).items() if not name.endswith(".bin")}
    with closed_port() as endpoint:
        assert python("print(ingot.hub.download('hf://models/acme/tiny'))", HF_ENDPOINT=endpoint) == str(copy)


def test_an_address_opens_without_huggingface_hub(hub, tmp_path):
    hub.publish("acme/tiny", write_plain(tmp_path / "tiny", [1024]))
    code = f"sys.modules['huggingface_hub'] = None; model = ingot.open('{ADDRESS}'); print(model.path, *model)"
    assert python(code) == f"{ADDRESS} t0.weight"


def test_without_libcurl_the_wheel_downloads_and_leaves_the_cache_alone(hub, tmp_path, monkeypatch):
    (folder := tmp_path / "tiny").mkdir()
    write_gguf(folder / "model.gguf", {"blk.0.attn_q.weight": weights(2, 32)}, "llama")
    hub.publish("acme/tiny", folder)
    (tmp_path / "wheel/ingot/bin").mkdir(parents=True)
    (tmp_path / "wheel/ingot/bin/ingot").symlink_to(COMMAND)
    shutil.copy(ROOT / "python/_ingot_command.py", tmp_path / "wheel")
    monkeypatch.setenv("INGOT_LIBCURL", str(tmp_path / "absent.so"))

    def command(*words):
        code = "import sys; sys.path.append('wheel'); from _ingot_command import main; main()"
        return subprocess.run([sys.executable, "-c", code, *words], check=False).returncode

    remote = f"{ADDRESS}/model.gguf"
    assert command("quantize", remote, "Q8_0") == 0 and (tmp_path / "ggml-model-Q8_0.gguf").exists()
    assert command("edit", remote, "--set", "a=str:b") == 1
    assert command("convert", "ggml-model-Q8_0.gguf", remote, "--force") == 1
    assert [file.read_bytes() for file in (tmp_path / "hf").rglob("*.gguf")] == list(contents(folder).values())

"""`ingot calibrate --text`: its sums beside llama-imatrix's, its factors beside NumPy's, and its probes."""

import os
import pty
import signal
import subprocess

import ingot
import numpy as np
import pytest
from llama_models import run_peer
from running import CONTEXT, needs_companion, peer_sizes, sizes, write_text
from support import COMMAND, fails, run, run_json
from test_families import tiny  # noqa: F401

pytestmark = needs_companion
PREFIX = "ingot.calibration."


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    write_text(tmp_path / "text.txt")


@pytest.fixture
def llama(tiny):  # noqa: F811
    run("convert", tiny("llama")[0], "model.gguf", "--type", "F32")
    return "model.gguf"


def read(path):
    with ingot.open(path) as file:
        return {name: np.array(file[name].numpy("float32")) for name in file}, dict(file.metadata)


def calibrated(model, *more, chunks=4):
    run("calibrate", model, "out.gguf", "--text", "text.txt", *sizes(chunks), "--force", *more)
    return read("out.gguf")


def edited(model, name, change):
    tensors, _ = read(model)
    with ingot.open(model) as file:
        ingot.save("edited.gguf", tensors | {name: change(tensors[name])}, metadata=file.metadata, force=True)
    return "edited.gguf"


@pytest.mark.parametrize("family", ["llama", "gemma3", "qwen2-moe", "deepseek-v3", "mamba2"])
def test_importance_is_that_of_llama_imatrix(tiny, family):  # noqa: F811
    run("convert", tiny(family)[0], "model.gguf", "--type", "F32")
    ours, keys = calibrated("model.gguf")
    words = ["-m", "model.gguf", "-f", "text.txt", "-o", "theirs.gguf", "--no-ppl", "--process-output"]
    assert run_peer("llama-imatrix", *words, *peer_sizes(4)).returncode == 0
    theirs, _ = read("theirs.gguf")
    assert len(theirs) >= 8 and len(ours.keys() & {"output.weight.counts", "token_embd.weight.counts"}) == 1
    for name, wanted in theirs.items():
        assert np.allclose(ours[name], wanted.reshape(-1, ours[name].shape[1]), rtol=1e-3), name
    for name in (name.removesuffix(".counts") for name in ours if name.endswith(".counts")):
        factors = ours[keys.get(f"{PREFIX}shares.{name}", name) + ".factors"]
        assert factors.shape[::2] == ours[name + ".in_sum2"].shape
        assert 0.2 < np.square(factors).sum(1).max() < 1.02, name
    assert run_peer("llama-quantize", "--imatrix", "out.gguf", "model.gguf", "q.gguf", "Q4_K_M", 1).returncode == 0


@pytest.mark.parametrize("rank", [16, 64])
def test_factors_are_nearly_the_best_of_their_rank_and_claim_no_more_than_was_seen(llama, llama_cpp, tmp_path, rank):
    tensors, keys = calibrated(llama, "--rank", rank, "--no-probes", chunks=16)
    weights, model_keys = read(llama)
    tokens = np.array(llama_cpp.token_ids(tmp_path / llama, [(tmp_path / "text.txt").read_text()])[0])
    start = model_keys["tokenizer.ggml.bos_token_id"]
    tokens = np.insert(tokens, 0, start) if tokens[0] != start else tokens
    tokens[::CONTEXT] = start
    rows = weights["token_embd.weight"][tokens[: 16 * CONTEXT]].astype(np.float64)
    inputs = rows / np.sqrt(np.square(rows).mean(1, keepdims=True) + 1e-6) * weights["blk.0.attn_norm.weight"]
    assert np.allclose(tensors["blk.0.attn_v.weight.in_sum2"], np.square(inputs).sum(0), rtol=1e-4)
    inputs /= np.linalg.norm(inputs, axis=0)
    correlation = inputs.T @ inputs
    (factors,) = tensors[keys[f"{PREFIX}shares.blk.0.attn_v.weight"] + ".factors"]
    strengths = np.linalg.eigvalsh(correlation)
    assert len(factors) == rank and np.square(factors).sum() > 0.9 * strengths[-rank:].sum()
    assert np.linalg.eigvalsh(correlation - factors.T @ factors)[0] > -2e-3 * strengths[-1]
    assert np.array_equal(tensors["blk.1.ffn_up.weight.sample"], weights["blk.1.ffn_up.weight"][0])
    assert not [key for key in keys if "sensitivity" in key]


def test_sensitivities_predict_the_divergence(llama):
    _, keys = calibrated(llama, chunks=8)
    for name in ("token_embd.weight", "blk.0.attn_v.weight", "blk.1.ffn_up.weight", "output.weight"):
        run("convert", llama, "q.gguf", "--tensor-type", f"^{name}=Q4_K", "--imatrix", "out.gguf", "--force")
        run("convert", "q.gguf", "decoded.gguf", "--type", "F32", "--force")
        (measured,) = run_json("evaluate", llama, "decoded.gguf", "--text", "text.txt", *sizes(8))["models"]
        assert 0.6 < keys[f"{PREFIX}sensitivity.{name}"] * 0.0711**2 / measured["kl_mean"] < 1.6, name


def test_a_folder_and_a_text_as_windows_saves_it_give_the_same(tiny, tmp_path):  # noqa: F811
    folder, text = tiny("llama")[0], tmp_path / "text.txt"
    run("convert", folder, "model.gguf")
    text.write_text(text.read_text().replace(". ", ".\n"))
    wanted, _ = calibrated("model.gguf", "--no-probes")
    text.write_bytes(b"\xef\xbb\xbf" + text.read_bytes().replace(b"\n", b"\r\n"))
    got, _ = calibrated(folder, "--no-probes")
    assert got.keys() == wanted.keys() and all(np.array_equal(got[name], wanted[name]) for name in wanted)
    assert sorted(os.listdir()) == ["model.gguf", "out.gguf", "text.txt"]


def test_memory_caps_the_statistics(tiny):  # noqa: F811
    tensors, _ = calibrated(tiny("qwen2-moe")[0], "--memory", "400KiB", "--no-probes")
    factors = [values for name, values in tensors.items() if name.endswith(".factors")]
    assert 300 << 10 < sum(4 * values.size + 8 * values[:, 0].size for values in factors) <= 400 << 10
    fails(
        "calibrate",
        tiny("qwen2-moe")[0],
        "x.gguf",
        "--text",
        "text.txt",
        "--memory",
        "1K",
        saying="needs a --memory of",
    )


def test_it_warns_of_little_text_and_of_idle_experts(tiny, tmp_path):  # noqa: F811
    run("convert", tiny("qwen2-moe")[0], "model.gguf", "--type", "F32")
    model = edited("model.gguf", "blk.1.ffn_gate_inp.weight", np.zeros_like)
    write_text(tmp_path / "text.txt", words=20)
    warned = run("calibrate", model, "out.gguf", "--text", "text.txt", "--threads", 1).stderr
    assert "too little text" in warned and "experts saw no text" in warned
    tensors, _ = read("out.gguf")
    assert tensors["blk.1.ffn_down_exps.weight.counts"].min() == 0
    assert all(np.isfinite(values).all() for values in tensors.values())


def test_refusals_leave_every_file_as_it_was(llama, tiny, tmp_path):  # noqa: F811
    damaged = edited(llama, "blk.0.ffn_up.weight", lambda values: values * np.float32(np.nan))
    (tmp_path / "old.gguf").write_text("old")
    (tmp_path / "latin.txt").write_bytes(b"caf\xe9 " * 100)
    (tmp_path / "empty.txt").touch()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for model, out, text, more, saying in [
        (llama, "old.gguf", "text.txt", [], "--force"),
        (llama, llama, "text.txt", ["--force"], "also an input"),
        (llama, "out.gguf", "missing.txt", [], "missing.txt"),
        (llama, "out.gguf", "latin.txt", [], "not UTF-8"),
        (llama, "out.gguf", "empty.txt", [], "too little text"),
        (llama, "out.gguf", "text.txt", ["--context", 2048], "at most 1024 tokens"),
        (damaged, "old.gguf", "text.txt", ["--force", *sizes(1)], "'blk.0.ffn_down.weight': its inputs are not finite"),
        (tiny("bert")[0], "out.gguf", "text.txt", [], "encoder"),
    ]:
        fails("calibrate", model, out, "--text", text, *more, saying=saying)
    fails("calibrate", llama, "out.safetensors", "--text", "text.txt", saying="GGUF", status=2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_terminal_shows_the_time_left_and_an_interrupt_leaves_nothing(tiny, tmp_path):  # noqa: F811
    write_text(tmp_path / "text.txt", words=200_000)
    terminal, stderr = pty.openpty()
    words = [COMMAND, "calibrate", tiny("llama")[0], "out.gguf", "--text", "text.txt", "--threads", "1"]
    with subprocess.Popen(words, stderr=stderr) as process:
        os.close(stderr)
        shown = b""
        while b" left" not in shown.partition(b"tokens/s")[2]:
            shown += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    os.close(terminal)
    assert os.listdir() == ["text.txt"]

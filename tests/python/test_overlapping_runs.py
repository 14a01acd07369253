"""Runs that overlap, signals that come late, and sets of more files than a process may keep open."""

import os
import resource
import select
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from support import COMMAND, UNDER_WINE, fails, run, run_json


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_revisions(count):
    """1.safetensors is all ones, and 2.safetensors all twos."""
    for value in (1, 2):
        save_file({f"w{i}": np.full((2, 32), value, "f4") for i in range(count)}, f"{value}.safetensors")


def values_in(path, **options):
    return {tensor["stats"]["max"] for tensor in run_json("inspect", path, "--stats", **options)["tensors"]}


def at_once(*commands):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return [process.wait() for process in [subprocess.Popen([COMMAND, *words], **quiet) for words in commands]]


def test_forced_runs_do_not_mix_their_shards():
    write_revisions(24)
    for _ in range(8):
        commands = [["convert", f"{value}.safetensors", "out/", "--parts", "24", "--force"] for value in (1, 2)]
        assert at_once(*commands) == [0, 0]
        assert values_in("out") in ({1}, {2}) and len(os.listdir("out")) == 25


def test_edits_at_once_lose_no_change():
    write_revisions(1)
    for turn in range(20):
        statuses = at_once(*(["edit", "1.safetensors", "--set", f"{key}={turn}"] for key in "abcd"))
        metadata = run_json("inspect", "1.safetensors")["metadata"]
        assert 0 in statuses and [metadata.get(key) == str(turn) for key in "abcd"] == [s == 0 for s in statuses]


def test_a_signal_after_publishing_does_not_end_the_run_as_interrupted():
    """stdout is a full pipe, which holds the command at its summary."""
    write_revisions(1)
    reader, writer = os.pipe()
    while select.select([], [writer], [], 0)[1]:
        os.write(writer, bytes(select.PIPE_BUF))
    process = subprocess.Popen([COMMAND, "convert", "1.safetensors", "m.gguf"], stdout=writer)
    os.close(writer)
    while process.poll() is None and not os.path.exists("m.gguf"):
        time.sleep(0.005)
    process.send_signal(signal.SIGINT if UNDER_WINE else signal.SIGTERM)
    with open(reader, "rb") as pipe:
        assert b"Wrote m.gguf" in pipe.read()
    assert process.wait() == 0


def with_few_files(count):
    """Windows has no such limit, so there the same runs go without one."""
    return {} if UNDER_WINE else {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))}


def test_a_thousand_shards_under_a_low_limit_on_files():
    write_revisions(1000)
    few = with_few_files(64)
    run("convert", "1.safetensors", "old/", "--parts", 1000, **few)
    run("convert", "old", "new/", "--parts", 1000, "--type", "F16", **few)
    assert values_in("new", **few) == {1} and len(os.listdir("new")) == 1001


def test_shards_that_cannot_stay_open_are_replaced_or_cleared_away():
    write_revisions(40)
    few = with_few_files(32)
    run("convert", "1.safetensors", "out/", "--parts", 40)
    for path in Path("out").iterdir():
        path.chmod(0o440)
    save_file({f"w{i}": np.full((2, 32), 1e6 * (i == 39), "f4") for i in range(40)}, "large.safetensors")
    fails("convert", "large.safetensors", "out/", "--parts", 40, "--force", "--type", "F16", saying="--saturate", **few)
    assert values_in("out") == {1}
    run("convert", "2.safetensors", "out/", "--parts", 40, "--force", **few)
    assert values_in("out") == {2}
    bits = 0o666 if UNDER_WINE else 0o777  # Wine adds the right to execute, on the way through an access list.
    assert [path.stat().st_mode & bits for path in Path("out").iterdir()] == [0o440] * 41

"""A failure is one line and exit 1, leaves nothing behind, and keeps the old file whole."""

import os
import resource
import signal
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support import COMMAND, INTERRUPTED, UNDER_WINE, fails, not_on_windows, read_gguf, run, weights


@pytest.fixture(autouse=True)
def in_folder_with_old_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_file({"w.weight": weights(600, 512)}, "in.safetensors")
    Path("out.gguf").write_bytes(b"old")


def assert_untouched():
    assert sorted(os.listdir()) == ["in.safetensors", "out.gguf"]
    assert Path("out.gguf").read_bytes() == b"old"


def with_value(value):
    values = weights(600, 512)
    values[555, 7] = values[599, 0] = value
    save_file({"w.weight": values}, "in.safetensors")


@pytest.mark.parametrize(
    ("value", "dtype", "cause"),
    [
        (np.nan, "Q4_K", "NaN"),
        (-np.inf, "Q8_0", "infinity"),
        (1e30, "Q4_0", "--saturate"),
        (65520, "F16", "--saturate"),
    ],
)
def test_a_weight_that_cannot_be_stored_is_located(value, dtype, cause):
    with_value(value)
    fails(
        "convert",
        "in.safetensors",
        "out.gguf",
        "--force",
        "--type",
        dtype,
        saying=["in.safetensors", "'w.weight'", "row 555, column 7", cause],
    )
    assert_untouched()


def test_saturate_clamps_only_finite_values_for_blocks():
    with_value(-1e30)
    run("convert", "in.safetensors", "half.safetensors", "--type", "F16", "--saturate")
    assert load_file("half.safetensors")["w.weight"][555, 7] == -65504
    run("convert", "in.safetensors", "q.gguf", "--type", "Q8_0", "--saturate")
    assert read_gguf("q.gguf")["w.weight"][555, 7] == -127 * 65504
    with_value(np.nan)
    fails("convert", "in.safetensors", "nan.gguf", "--type", "Q8_0", "--saturate", saying="NaN")


def test_a_cast_keeps_an_infinity_that_was_there():
    with_value(-np.inf)
    run("convert", "in.safetensors", "half.safetensors", "--type", "F16")
    assert load_file("half.safetensors")["w.weight"][555, 7] == -np.inf


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        (["absent.gguf", "new.gguf"], ["absent.gguf", "No such file"]),
        (["out.gguf", "new.gguf"], ["out.gguf", "unrecognised"]),
        (["in.safetensors", "out.gguf"], ["out.gguf", "--force"]),
        (["in.safetensors", "absent/new.gguf"], ["absent/new.gguf", "does not exist"]),
        (["in.safetensors", "absent/deeper/"], ["absent/deeper/", "cannot create"]),
        (["in.safetensors", "./in.safetensors", "--force"], "same file as the input"),
        (["in.safetensors", "new.safetensors", "--type", "Q4_K"], ["new.safetensors", "cannot hold Q4_K"]),
        (["in.safetensors", "new.gguf", "--type", "I8"], "--tensor-type"),
    ],
)
def test_bad_paths_and_types(words, saying):
    fails("convert", *words, saying=saying)
    assert_untouched()


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_link_to_the_input_is_the_input(link):
    link("in.safetensors", "alias.safetensors")
    fails("convert", "in.safetensors", "alias.safetensors", "--force", saying="same file as the input")


def test_a_pipe_is_refused_without_waiting():
    os.mkfifo("pipe")
    fails("inspect", "pipe", saying="regular file", timeout=10)


def test_a_new_folder_is_taken_away_after_a_failure():
    with_value(1e30)
    fails("convert", "in.safetensors", "folder/", "--type", "F16", "--split-max-size", "10M", saying="overflows")
    assert_untouched()


@not_on_windows("Windows has no limit on a process's file size")
def test_a_limit_on_file_size_is_an_error():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    fails("convert", "in.safetensors", "out.gguf", "--force", saying=["out.gguf", "too large"], preexec_fn=limit)
    assert_untouched()


def test_a_full_disk_is_an_error():
    script = """mount -t tmpfs -o size=256k none disk || exit
        printf old >disk/out.gguf
        "$0" convert in.safetensors disk/out.gguf --force
        echo $? $(ls -A disk) $(cat disk/*)"""
    os.mkdir("disk")
    words = ["unshare", "-rm", "sh", "-c", script, COMMAND]
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        pytest.skip("a private file system cannot be mounted here")
    assert result.stdout == "1 out.gguf old\n"
    assert "disk/out.gguf" in result.stderr and "No space left" in result.stderr


def write_slow_input():
    """Many weights that take no disk."""
    rows = 2**17
    header = b'{"w":{"dtype":"F32","shape":[%d,4096],"data_offsets":[0,%d]}}' % (rows, rows * 4096 * 4)
    with open("in.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.truncate(8 + len(header) + rows * 4096 * 4)


def bytes_written(process):
    return int(Path(f"/proc/{process.pid}/io").read_text().split("wchar:")[1].split()[0])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_behind(number):
    write_slow_input()
    words = [COMMAND, "convert", "in.safetensors", "out.gguf", "--force", "--type", "Q4_K"]
    environment = os.environ | {"INGOT_ISA": "portable"}
    process = subprocess.Popen(words, env=environment, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while process.poll() is None and bytes_written(process) < 1 << 20:
        time.sleep(0.002)
    process.send_signal(number)
    assert process.wait() == (INTERRUPTED if number == signal.SIGINT else -number)
    if UNDER_WINE and number != signal.SIGINT:  # These kill it, and its file has had a name from the start.
        next(Path().glob(".ingot-*.tmp")).unlink()
    assert_untouched()

"""Running the command under test, and reading what it writes with the makers' own packages."""

import hashlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
BUILD = Path(os.environ.get("INGOT_BUILD", ROOT / "build" / "release")).resolve()
# .ci/wine names a script there, which starts the ingot.exe beside it.
COMMAND = Path(os.environ.get("INGOT_COMMAND", BUILD / "ingot")).resolve()
UNDER_WINE = COMMAND.with_suffix(".exe").exists()
CTRL_C_STATUS = 0xC000013A & 0xFF  # Windows' own, as Wine passes it on.
INTERRUPTED = CTRL_C_STATUS if UNDER_WINE else -signal.SIGINT
PEER = Path(os.environ["INGOT_PEER"]).resolve() if os.environ.get("INGOT_PEER") else None

# A shell starts a background job with SIGINT ignored, and the commands that tests interrupt would inherit that.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

needs_peer = pytest.mark.skipif(PEER is None, reason="INGOT_PEER does not name an installed llama.cpp")


def not_on_windows(reason):
    return pytest.mark.skipif(UNDER_WINE, reason=reason)


def run(*words, status=0, **options):
    result = subprocess.run([COMMAND, *map(str, words)], capture_output=True, text=True, check=False, **options)
    assert result.returncode == status, result.stderr
    return result


def run_json(*words, **options):
    return json.loads(run(*words, "--json", **options).stdout)


def fails(*words, saying, status=1, **options):
    """Checks for one line on stderr, after any warnings, that holds each text of `saying`, and nothing on stdout."""
    result = run(*words, status=status, **options)
    assert result.stdout == ""
    message = re.sub(r"\A(ingot: warning: .*\n)*", "", result.stderr)
    assert message.startswith("ingot: ") and message.count("\n") == 1, result.stderr
    for text in [saying] if isinstance(saying, str) else saying:
        assert str(text) in message, message
    return message


def peak_mib(*words):
    """The resident memory of a command that writes, measured from a small process: a child starts with its parent's."""
    code = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    environment = os.environ | {"ASAN_OPTIONS": "quarantine_size_mb=0"}  # AddressSanitizer holds on to freed memory.
    lines = subprocess.check_output([sys.executable, "-S", "-c", code, COMMAND, *words], env=environment).splitlines()
    assert lines[-2].startswith(b"Wrote")
    return int(lines[-1]) / 1024


def commands():
    listing = run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def options_of(command):
    """Whether each takes a value."""
    return {name: bool(value) for name, value in re.findall(r"^  (--\S+) (\S*)", run(command, "--help").stdout, re.M)}


def tensors_of(path, *options):
    """What `inspect --hash` lists, by name."""
    return {tensor["name"]: tensor for tensor in run_json("inspect", path, "--hash", *options)["tensors"]}


def dtypes_of(path):
    return {tensor["name"]: tensor["dtype"] for tensor in run_json("inspect", path)["tensors"]}


def f32_hash(values):
    return hashlib.sha256(np.ascontiguousarray(values, dtype="<f4").tobytes()).hexdigest()


def weights(*shape, seed=0):
    return np.random.default_rng(seed).normal(0, 0.02, shape).astype(np.float32)


def relative_rmse(got, wanted):
    return float(np.sqrt(np.mean((got.astype(np.float64) - wanted) ** 2) / np.mean(wanted.astype(np.float64) ** 2)))


def write_gguf(path, tensors, architecture="test", fill=None):
    """`fill` may add metadata to the writer."""
    writer = gguf.GGUFWriter(path, architecture)
    if fill:
        fill(writer)
    for name, values in tensors.items():
        writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def read_gguf(path):
    """Each tensor's values as the gguf package decodes them."""
    result = {}
    for tensor in gguf.GGUFReader(path).tensors:
        is_plain = tensor.data.dtype != np.uint8
        values = np.array(tensor.data) if is_plain else gguf.dequantize(tensor.data, tensor.tensor_type)
        result[tensor.name] = values.reshape(tuple(reversed(tensor.shape.tolist())))
    return result

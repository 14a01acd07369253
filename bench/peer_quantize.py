"""llama.cpp's quantizer in both builds, since either may be the faster on a given CPU and preset."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gguf
import llama_cpp
from common import PEER, Words, best_seconds, run_quietly

THREADS = 2


@contextmanager
def silenced() -> Iterator[None]:
    saved = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def quantize_natively(model: Path, out: Path, preset: str, imatrix: Path | None) -> None:
    """llama-cpp-python builds no llama-quantize, so this makes the call that the program would."""
    params = llama_cpp.llama_model_quantize_default_params()
    params.nthread, params.ftype = THREADS, gguf.LlamaFileType[f"MOSTLY_{preset}"]
    sums = [t for t in gguf.GGUFReader(imatrix).tensors if t.name.endswith(".in_sum2")] if imatrix else []
    entries = (llama_cpp.llama_model_imatrix_data * (len(sums) + 1))()
    for entry, tensor in zip(entries, sums, strict=False):
        entry.name, entry.size = tensor.name.removesuffix(".in_sum2").encode(), tensor.data.size
        entry.data = tensor.data.ctypes.data_as(ctypes.POINTER(ctypes.c_float))
    if sums:
        params.imatrix = entries
    with silenced():
        status = llama_cpp.llama_model_quantize(bytes(model), bytes(out), ctypes.byref(params))
    if status != 0:
        raise RuntimeError(f"llama_model_quantize gave {status} for {model}")


def peer_seconds(model: Path, out: Path, preset: str, imatrix: Path | None = None, rounds: int = 2) -> float:
    """The best time of the faster build."""
    flags: Words = ["--imatrix", imatrix] if imatrix else []
    works = {
        "conda-forge": lambda: run_quietly([PEER / "bin" / "llama-quantize", *flags, model, out, preset, str(THREADS)]),
        "native": lambda: quantize_natively(model, out, preset, imatrix),
    }
    seconds = min(best_seconds(works, rounds, before=lambda: out.unlink(missing_ok=True)).values())
    out.unlink()
    return seconds

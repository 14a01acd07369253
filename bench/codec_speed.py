"""The speed of each codec on one thread, beside its peers in the same rounds."""

import ctypes
import functools
import multiprocessing
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import codec_errors
import codec_library as ours
import ggml
import numpy as np
from codec_errors import ALWAYS_SEARCHED, COLUMNS, GRID_FORMATS, IQ4_FORMATS, K_FORMATS, SEARCHED
from codec_library import SMALL_FLOATS, Floats, address, aligned
from common import Work, best_seconds

HALVES = ("F16", "BF16")

IN_CACHE_ROWS = 64  # 192 KiB of F32, which any second-level cache holds.
STREAMING_ROWS = 21_845  # 64 MiB.
SEARCH_ROWS = 2048  # 6 MiB.
LEAST_SECONDS = 0.0005  # Of one timing.
BUDGET_SECONDS = 0.5  # Of all the rounds of one row.

_PLAIN_TARGETS = {"Q4_K": 60, "Q2_K": 40, "Q5_K": 40, "Q6_K": 35, "Q3_K": 12, "Q8_0": 20, "F16": 0.95, "BF16": 0.95}
_FAMILY_TARGETS = dict.fromkeys(IQ4_FORMATS, 200) | dict.fromkeys(GRID_FORMATS, 10)
_IMPORTANCE_TARGETS = {"Q2_K": 40, "Q4_K": 40, "Q5_K": 40}

Job = tuple[Work, int]  # A call, and the values that it handles.


@dataclass(frozen=True)
class Speed:
    dtype: str
    work: str
    rate: float  # Values a second.
    peers: dict[str, float]
    target: float | None = None  # Times the fastest peer.
    memset: float | None = None  # Of as many bytes as a decoder writes.

    @property
    def ratio(self) -> float | None:
        return self.rate / max(self.peers.values()) if self.peers else None


def _repeated(call: Work, repeats: int) -> Work:
    def work() -> None:
        for _ in range(repeats):
            call()

    return work


def _crossing_alone(call: Work) -> Work:
    """For a call into C, one that passes the same arguments to a function that does next to nothing."""
    if not isinstance(call, functools.partial) or not hasattr(call.func, "errcheck"):
        return lambda: None
    idle: Any = ctypes.CDLL(None)["labs"]
    if call.func.errcheck:
        idle.errcheck = lambda *_: None
    return functools.partial(idle, *call.args)


def _rates(jobs: dict[str, Job]) -> dict[str, float]:
    """Short calls are repeated, so that reading the clock does not count. What ctypes itself takes is left out, ours
    and the peers' alike: it would be a fifth of the shortest calls."""
    once = best_seconds({name: call for name, (call, _) in jobs.items()}, 2, time.thread_time)
    repeats = {name: 1 + int(LEAST_SECONDS / max(seconds, 1e-6)) for name, seconds in once.items()}
    rounds = int(np.clip(BUDGET_SECONDS / sum(once[name] * repeats[name] for name in jobs), 3, 100))
    works = {name: _repeated(call, repeats[name]) for name, (call, _) in jobs.items()}
    works |= {f"idle {name}": _repeated(_crossing_alone(call), repeats[name]) for name, (call, _) in jobs.items()}
    seconds = best_seconds(works, rounds, time.thread_time)
    return {
        name: count * repeats[name] / (seconds[name] - seconds[f"idle {name}"]) for name, (_, count) in jobs.items()
    }


@functools.cache
def _weights(rows: int) -> Floats:
    values = aligned(rows * COLUMNS, np.float32).reshape(rows, COLUMNS)
    values[:] = codec_errors.heavy_tailed(rows)
    return values


def _output(dtype: str, values: Floats) -> ours.Bytes:
    return aligned(ours.storage_bytes(dtype, values.size), np.uint8)


def _encode_target(dtype: str, weighted: bool) -> float | None:
    if dtype in _FAMILY_TARGETS:
        return _FAMILY_TARGETS[dtype]
    return _IMPORTANCE_TARGETS.get(dtype) if weighted else _PLAIN_TARGETS.get(dtype, 5)


def _encoding(dtype: str, weighted: bool) -> Iterator[Speed]:
    """ggml's input always stays in the cache. Ours does too, unless there is a search."""
    searches = weighted or dtype in ALWAYS_SEARCHED
    small = _weights(IN_CACHE_ROWS)
    values = _weights(SEARCH_ROWS) if searches and dtype not in GRID_FORMATS else small
    importance, out = codec_errors.log_normal_importance() if weighted else None, _output(dtype, values)
    jobs: dict[str, Job] = {"ours": (ours.encoder(dtype, values, out, importance), values.size)}
    if searches:
        jobs["best"] = (ours.encoder(dtype, values, out, importance, best=True), values.size)
    for peer in ggml.builds():
        if peer.encodes(dtype) and (weighted or dtype not in ggml.NEEDS_IMPORTANCE):
            jobs[peer.name] = (peer.encoder(dtype, small, out, importance), small.size)
    rates = _rates(jobs)
    work, rate, best = "encode, importance" if weighted else "encode", rates.pop("ours"), rates.pop("best", None)
    yield Speed(dtype, work, rate, rates, _encode_target(dtype, weighted))
    if best:
        yield Speed(dtype, f"{work}, best", best, rates, 5 if dtype in K_FORMATS + IQ4_FORMATS else None)


def _decoding(dtype: str) -> Speed:
    values = _weights(IN_CACHE_ROWS)
    stored, out = ours.encode(dtype, values), aligned(values.size, np.float32)
    jobs: dict[str, Job] = {"ours": (ours.decoder(dtype, stored, out), out.size)}
    jobs |= {peer.name: (peer.decoder(dtype, stored, out), out.size) for peer in ggml.builds() if peer.decodes(dtype)}
    if dtype not in HALVES:
        jobs["memset"] = (
            functools.partial(ctypes.CDLL(None).memset, address(out), 0, ctypes.c_size_t(out.nbytes)),
            out.size,
        )
    rates = _rates(jobs)
    rate, memset = rates.pop("ours"), rates.pop("memset", None)
    return Speed(dtype, "decode", rate, rates, 0.95 if dtype in HALVES else 1.2, memset)


def _narrowing(dtype: str) -> Speed:
    values = _weights(STREAMING_ROWS) * 50
    if dtype == "F8_E8M0":
        np.abs(values, out=values)
    part = values[:SEARCH_ROWS]  # ml_dtypes is too slow to notice memory.
    theirs = functools.partial(np.copyto, np.zeros(part.shape, SMALL_FLOATS[dtype]), part, casting="unsafe")
    call = ours.encoder(dtype, values, _output(dtype, values))
    rates = _rates({"ours": (call, values.size), "ml_dtypes": (theirs, part.size)})
    return Speed(dtype, "encode, streaming", rates.pop("ours"), rates, 8 if dtype == "F8_E8M0" else 25)


def speeds_of(dtype: str) -> Iterator[Speed]:
    if dtype in SMALL_FLOATS:
        yield _narrowing(dtype)
        return
    yield from _encoding(dtype, weighted=False)
    if dtype in SEARCHED:
        yield from _encoding(dtype, weighted=True)
    yield _decoding(dtype)


def _time_one_row(dtype: str) -> float:
    values = _weights(1)
    call = ours.encoder(dtype, values, _output(dtype, values))
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def first_result_seconds(dtype: str) -> float:
    """The time that a new process takes over its first row, with any tables that it must build."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_time_one_row, (dtype,))

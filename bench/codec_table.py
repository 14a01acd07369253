"""Each codec's speed and error, as ratios to ggml's or ml_dtypes' in the same run, on one thread."""

import argparse
import functools
import statistics
import sys
from collections.abc import Sequence

import codec_errors
import codec_library
import codec_speed
import ggml
import numpy as np
from codec_errors import GRID_FORMATS, SEARCHED, WEIGHTS
from codec_library import SMALL_FLOATS, Floats
from codec_speed import HALVES, Speed
from common import Table, cpu_name

FORMATS = (*HALVES, *ggml.BLOCK_FORMATS, *SMALL_FLOATS)
ERROR_ROWS = 256
MEMSET_SHARE = 0.9


@functools.cache
def weights(kind: str) -> Floats:
    return WEIGHTS[kind](ERROR_ROWS)


def millions(rate: float) -> str:
    return f"{rate / 1e6:.0f}" if rate >= 100e6 else f"{rate / 1e6:.3g}"


def show_speed(table: Table, speed: Speed) -> None:
    """A decoder that misses its ratio to ggml, or that ggml lacks, is held to memset instead."""
    rates = {"ingot": speed.rate} | speed.peers | ({"memset": speed.memset} if speed.memset else {})
    work, measured = f"{speed.dtype} {speed.work}", ", ".join(f"{name} {millions(r)}" for name, r in rates.items())
    if speed.memset and speed.target and (speed.ratio or 0) < speed.target:
        table.row(
            f"{work}, against memset",
            measured,
            speed.rate / speed.memset,
            at_least=MEMSET_SHARE if speed.peers else None,
        )
    elif speed.ratio:
        table.row(work, measured, speed.ratio, at_least=speed.target)
    else:
        table.row(f"{work}, which ggml cannot", "", speed.rate / 1e6, unit=" M/s")


def show_speeds(formats: Sequence[str]) -> None:
    table = Table("Codec speed, in millions of values a second, against the fastest peer")
    decode_ratios = []
    for dtype in formats:
        for speed in codec_speed.speeds_of(dtype):
            show_speed(table, speed)
            if speed.memset and speed.ratio:
                decode_ratios.append(speed.ratio)
        if dtype in GRID_FORMATS:
            seconds = codec_speed.first_result_seconds(dtype)
            table.row(f"{dtype} first result", "a new process", 1000 * seconds, at_most=50, unit=" ms")
    if set(formats) >= set(ggml.BLOCK_FORMATS):
        target = 3 if codec_library.instruction_set() == "avx2" else 5
        mean = statistics.geometric_mean(decode_ratios)
        table.row("Decode, geometric mean", f"{len(decode_ratios)} block formats", mean, at_least=target)


def show_worst(table: Table, work: str, ratios: Sequence[float], limit: float) -> None:
    measured = ", ".join(f"{ratio:.4f}" for ratio in ratios)
    table.row(work, measured, max(ratios), at_most=limit if np.isfinite(limit) else None)


def show_errors(table: Table, peer: ggml.Ggml, dtype: str, weighted: bool) -> None:
    importance = codec_errors.log_normal_importance() if weighted else None
    to_peer, best_to_default = [], []
    for values in map(weights, WEIGHTS):
        ours = codec_errors.our_errors(dtype, values, importance)
        to_peer.append(ours.over(codec_errors.peer_errors(peer, dtype, values, importance)))
        best_to_default.append(codec_errors.our_errors(dtype, values, importance, best=True).over(ours).own)
    name, limits = f"{dtype}, importance" if weighted else dtype, codec_errors.limits(weighted)
    show_worst(table, f"{name}: ggml's own error", [ratios.own for ratios in to_peer], limits.own)
    show_worst(table, f"{name}: {'weighted ' * weighted}RMSE", [ratios.rmse for ratios in to_peer], limits.rmse)
    show_worst(table, f"{name}: own error, best effort over default", best_to_default, 0.9999)


def manual_row(dtype: str) -> list[str]:
    values = weights("Gaussian")
    stored = codec_library.encode(dtype, values)
    error = np.linalg.norm(codec_library.decode(dtype, stored, values.shape) - values) / np.linalg.norm(values)
    speeds = {speed.work: speed for speed in codec_speed.speeds_of(dtype)}

    def cell(work: str) -> str:
        if work not in speeds:
            return ""
        ratio = speeds[work].ratio
        return millions(speeds[work].rate) + (f" ({ratio:.{0 if ratio >= 10 else 1}f}x)" if ratio else "")

    bits = 8 * stored.size / values.size
    return [dtype, f"{bits:.4g}", f"{error:.3g}", cell("encode"), cell("encode, importance"), cell("decode")]


def show_manual_table(formats: Sequence[str]) -> None:
    print(f"Measured with {codec_library.instruction_set()} on {cpu_name()}.\n")
    print("| Format | Bits | Error | Encode | With importance | Decode |\n|---|--:|--:|--:|--:|--:|")
    for dtype in formats:
        if dtype not in SMALL_FLOATS:
            print("|", " | ".join(manual_row(dtype)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", type=str.upper, metavar="FORMAT", help="all of them, by default")
    parser.add_argument("--only", choices=("speed", "error"))
    parser.add_argument("--manual", action="store_true", help="print the table of docs/benchmarks.md instead")
    options = parser.parse_args()
    formats = options.formats or FORMATS
    if unknown := [dtype for dtype in formats if dtype not in FORMATS]:
        parser.error(f"{unknown[0]} is not one of {', '.join(FORMATS)}")
    peer = ggml.reference()
    if not peer or not ggml.native():
        sys.exit("This needs llama.cpp in the prefix INGOT_PEER, and the package llama-cpp-python. Run `make bench`.")

    if options.manual:
        show_manual_table(formats)
        return
    if options.only != "error":
        show_speeds(formats)
    if options.only != "speed" and (searched := [dtype for dtype in formats if dtype in SEARCHED]):
        table = Table(f"Codec error over ggml's, on {', '.join(WEIGHTS)} weights; the result is the worst")
        for dtype in searched:
            for weighted in codec_errors.comparable_cases(dtype):
                show_errors(table, peer, dtype, weighted)


if __name__ == "__main__":
    main()

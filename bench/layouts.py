"""Repacking between physical layouts on one thread, beside NumPy and memcpy."""

import ctypes
import json
import time

import numpy as np
from common import Table, Work, best_seconds, load_library
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Shape = tuple[int, int]
TILE = 32

library = load_library()


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"ingot failed with status {status}")


def make_layout(kind: str, **fields: list[int]) -> ctypes.c_void_p:
    text = json.dumps({kind: {**fields, "padding": "exact"}}).encode()
    layout = ctypes.c_void_p()
    check(library.ingot_layout_from_json(text, ctypes.c_size_t(len(text)), ctypes.byref(layout), None))
    return layout


def tiles(shape: Shape, side: int) -> ctypes.c_void_p:
    strides = [side * shape[1], side * side]
    return make_layout("tiled", tile_shape=[side, side], axis_order=[0, 1], tile_strides_in_elements=strides)


def repacking(
    dtype: str, shape: Shape, old: ctypes.c_void_p | None, src: Bytes, new: ctypes.c_void_p | None, dst: Bytes
) -> Work:
    number = ctypes.c_int()
    check(library.ingot_dtype_parse(dtype.encode(), ctypes.byref(number), None))
    arguments = (
        *(number, (ctypes.c_uint64 * 2)(*shape), ctypes.c_size_t(2)),
        *(old, ctypes.c_void_p(src.ctypes.data), ctypes.c_size_t(src.size)),
        *(new, ctypes.c_void_p(dst.ctypes.data), ctypes.c_size_t(dst.size)),
    )
    return lambda: check(library.ingot_layout_repack(*arguments, None))


def random_bytes(size: int) -> Bytes:
    return np.random.default_rng(0).integers(0, 256, size, dtype=np.uint8)


def compare(table: Table, work: str, ours: Work, rival: str, theirs: Work, size: int, target: float | None) -> None:
    seconds = best_seconds({"ingot": ours, rival: theirs}, rounds=5, clock=time.thread_time)
    measured = ", ".join(f"{name} {size / best / 1e9:.2f} GB/s" for name, best in seconds.items())
    table.row(work, measured, seconds[rival] / seconds["ingot"], at_least=target)


def transposing(table: Table, dtype: str, element_bytes: int, shape: Shape, target: float | None = None) -> None:
    src = random_bytes(shape[0] * shape[1] * element_bytes)
    ours, theirs = np.empty_like(src), np.empty_like(src)
    unit = f"u{element_bytes}"
    compare(
        table,
        f"Transpose {dtype}, {shape[0]} x {shape[1]}",
        repacking(dtype, shape, None, src, make_layout("strided", strides_in_elements=[1, shape[0]]), ours),
        "NumPy",
        lambda: np.copyto(theirs.view(unit).reshape(shape[::-1]), src.view(unit).reshape(shape).T),
        src.size,
        target,
    )
    if not np.array_equal(ours, theirs):
        raise RuntimeError("the transposes differ")


def copying(src: Bytes) -> Work:
    copy = np.empty_like(src)
    return lambda: ctypes.memmove(copy.ctypes.data, src.ctypes.data, src.size)


def transposing_units(table: Table, dtype: str, shape: Shape, size: int) -> None:
    """For nibbles and blocks, which NumPy lacks."""
    src = random_bytes(size)
    dst = np.empty_like(src)
    ours = repacking(dtype, shape, None, src, make_layout("strided", strides_in_elements=[1, shape[0]]), dst)
    compare(table, f"Transpose {dtype} units, {shape[0]} x {shape[1]}", ours, "memcpy", copying(src), size, None)


def tiling(table: Table, shape: Shape) -> None:
    src = random_bytes(shape[0] * shape[1] * 4)
    dst, memcpy = np.empty_like(src), copying(src)
    for work, old, new, target in [
        ("8 x 8 tiles to 32 x 32 tiles", tiles(shape, 8), tiles(shape, TILE), None),
        ("32 x 32 tiles to rows", tiles(shape, TILE), None, None),
        ("Rows to 32 x 32 tiles", None, tiles(shape, TILE), 0.5),
    ]:
        ours = repacking("F32", shape, old, src, new, dst)
        compare(table, f"{work}, F32, {shape[0]} x {shape[1]}", ours, "memcpy", memcpy, src.size, target)
    if not np.array_equal(dst, src.reshape(shape[0] // TILE, TILE, -1, TILE * 4).swapaxes(1, 2).ravel()):
        raise RuntimeError("the tiles differ from NumPy's")


def main() -> None:
    table = Table("Layouts, one thread")
    transposing(table, "F32", 4, (4000, 8200), target=4)
    transposing(table, "F32", 4, (4096, 8192), target=15)
    transposing(table, "F16", 2, (4000, 8200))
    transposing(table, "I8", 1, (4000, 8200))
    transposing_units(table, "I4", (8192, 8192), 8192 * 4096)
    transposing_units(table, "Q4_0", (8192, 8192), 8192 * 256 * 18)
    tiling(table, (4096, 8192))


if __name__ == "__main__":
    main()

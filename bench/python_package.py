"""The Python package against the C calls under it, and against the gguf package."""

import ctypes
from functools import partial

import gguf
import ingot
import numpy as np
from common import Table, best_seconds, load_library, scratch_folder
from containers import write_vocabulary
from ingot.compat.gguf import dequantize

LIBRARY = load_library()
ROWS, COLUMNS = 4096, 4096


def address(array: np.ndarray) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def against_c(table: Table, values: np.ndarray, name: str) -> None:
    """Both sides use one thread, and write to new memory."""
    dtype = ingot.dtype(name)
    sizes = [ctypes.c_size_t(size) for size in (ROWS, COLUMNS, values.size)]
    tensor = ingot.quantize(values, dtype)
    stored = np.frombuffer(tensor.tobytes(), np.uint8)

    def encode() -> None:
        result = np.empty(stored.size, np.uint8)
        assert LIBRARY.ingot_encode(dtype.number, address(values), address(result), *sizes[:2], None, None) == 0

    def decode() -> None:
        result = np.empty_like(values)
        assert LIBRARY.ingot_decode(dtype.number, address(stored), address(result), sizes[2], None) == 0

    for work, in_c, source, to in (("encode", encode, values, name), ("decode", decode, tensor, "F32")):
        times = best_seconds({"c": in_c, "python": partial(ingot.quantize, source, to, threads=1)}, rounds=15)
        measured = f"{times['python'] * 1e3:.1f} ms; C {times['c'] * 1e3:.1f} ms"
        table.row(f"Time to {work} 16M values of {name}, over C's", measured, times["python"] / times["c"], at_most=1.1)


def against_gguf(table: Table, values: np.ndarray) -> None:
    ratios = {}
    for qtype in gguf.GGMLQuantizationType:
        if not ingot.dtype(qtype.name).is_quantized or qtype not in gguf.quants._type_traits:
            continue
        stored = np.tile(
            np.frombuffer(ingot.quantize(values[:64], qtype.name).tobytes(), np.uint8).reshape(64, -1), (16, 1)
        )
        times = best_seconds(
            {"ours": partial(dequantize, stored, qtype), "theirs": partial(gguf.dequantize, stored, qtype)}, rounds=5
        )
        ratios[qtype.name] = times["theirs"] / times["ours"]
    least, most = min(ratios, key=ratios.__getitem__), max(ratios, key=ratios.__getitem__)
    measured = f"least: {least}; most: {most}, {ratios[most]:.0f}x"
    table.row(f"`dequantize` of 4M values against gguf's, {len(ratios)} formats", measured, ratios[least], at_least=5)


def open_vocabulary(table: Table) -> None:
    with scratch_folder() as folder:
        path = folder / "vocabulary.gguf"
        write_vocabulary(path)

        def ours() -> None:
            with ingot.open(path) as model:
                assert list(model) and list(model.metadata)

        mine = best_seconds({"ours": ours})["ours"]
        theirs = best_seconds({"theirs": partial(gguf.GGUFReader, path)}, rounds=2)["theirs"]
    table.row(
        "Open a GGUF of 150,000 tokens", f"{mine * 1e3:.1f} ms; GGUFReader {theirs:.1f} s", theirs / mine, at_least=100
    )


def main() -> None:
    table = Table("Python")
    values = np.random.default_rng(0).normal(0, 0.02, (ROWS, COLUMNS)).astype(np.float32)
    for name in ("Q4_K", "Q8_0"):
        against_c(table, values, name)
    against_gguf(table, values)
    open_vocabulary(table)


if __name__ == "__main__":
    main()

"""Quantized checkpoints: decoding beside our own Q4_0, the public affine encoder beside the checkpoints', the memory
and time of converting a very large layer, and opening a model whose configuration names each of its modules.

Usage: checkpoints.py [decode | affine | convert | open] [TEXT]   where TEXT picks the schemes whose names hold it
"""

import ctypes
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import ingot
import ml_dtypes
import numpy as np
from checkpoint_layers import LAYERS, Array, Layer, bits_of, compressed, gptq, packed_integers, save_folder
from common import (
    COMMAND,
    Table,
    best_command_seconds,
    best_seconds,
    copy_command,
    load_library,
    peak_mib,
    run_quietly,
    scratch_folder,
)

DECODED_SHAPE = (4096, 8192)
LARGE_SHAPE = (8192, 28672)
LARGE_LAYERS = ["GPTQ 4-bit", "GPTQ 4-bit, act-order", "AWQ", "block FP8", "bitsandbytes NF4, nested", "MLX 4-bit"]
SCHEMES = ["fp8-block", "fp8", "int4", "nvfp4", "nf4"]

library = load_library()


def call(name: str, *arguments: object) -> None:
    status = getattr(library, name)(*arguments, None)
    if status != 0:
        raise RuntimeError(f"{name} gave status {status}")


def dtype_number(name: str) -> ctypes.c_int:
    number = ctypes.c_int()
    call("ingot_dtype_parse", name.encode(), ctypes.byref(number))
    return number


def address(values: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(values.ctypes.data)


@contextmanager
def first_tensor(folder: Path) -> Iterator[ctypes.c_void_p]:
    model, tensor = ctypes.c_void_p(), ctypes.c_void_p()
    call("ingot_model_open", bytes(folder), None, ctypes.byref(model))
    call("ingot_model_tensor", model, ctypes.c_size_t(0), ctypes.byref(tensor))
    library.ingot_model_close(model)
    try:
        yield tensor
    finally:
        library.ingot_tensor_release(tensor)


def layer_of(name: str, shape: tuple[int, int]) -> Layer:
    return LAYERS[name](np.random.default_rng(1), *shape)


def measure_decoding(folder: Path, text: str) -> None:
    """Q4_0 is decoded from a pointer. A checkpoint is read from the page cache, so its time includes that copy."""
    table = Table(f"Decoding a {DECODED_SHAPE[0]} x {DECODED_SHAPE[1]} layer on one thread, beside Q4_0")
    count = DECODED_SHAPE[0] * DECODED_SHAPE[1]
    room = np.zeros(count + 16, np.float32)
    values = room[-room.ctypes.data % 64 // 4 :][:count]
    blocks = bits_of(np.random.default_rng(1), np.uint8, count // 32, 18)
    blocks[:, 1] = 0x20  # A finite scale.
    size, f32 = ctypes.c_uint64(count), dtype_number("F32")
    decode = partial(call, "ingot_decode", dtype_number("Q4_0"), address(blocks), address(values), size)
    for name in (name for name in LAYERS if text in name):
        with first_tensor(layer_of(name, DECODED_SHAPE).save(folder)) as tensor:
            read = partial(call, "ingot_tensor_read", tensor, ctypes.c_uint64(0), size, f32, address(values))
            best = best_seconds({"ours": read, "Q4_0": decode}, clock=time.thread_time)
        measured = f"{best['ours'] / count * 1e9:.2f} ns a value; Q4_0 {best['Q4_0'] / count * 1e9:.2f}"
        table.row(name, measured, best["Q4_0"] / best["ours"], at_least=0.4)


def measure_affine(folder: Path, text: str) -> None:
    """Both sides read the same files. The checkpoints' encoder has no public call, so its time includes its write."""
    table = Table(f"The public affine encoding of a {DECODED_SHAPE[0]} x {DECODED_SHAPE[1]} matrix on one thread")
    weights = bits_of(np.random.default_rng(1), np.uint16, *DECODED_SHAPE) & 0x81FF | 0x3C00
    source = save_folder(folder / "in", {"layer.weight": weights.view(ml_dtypes.bfloat16)}, {})
    encodings = {
        "int4": ingot.Encoding.affine_block("I4", [1, 128], "BF16"),
        "nf4": ingot.Encoding.affine_block("U4", [64], "F32", nf4=True),
    }
    matrix, out = ingot.open(source)["layer.weight"], f"{folder}/out/"
    for scheme in (scheme for scheme in encodings if text in scheme):
        write = partial(ingot.convert, source, out, scheme=scheme, threads=1, force=True)
        encode = partial(ingot.Storage.encode, matrix, encodings[scheme])
        encoding = best_seconds({"public": encode, "scheme": write}, clock=time.process_time)
        decoders = {"public": encode().decode(), "scheme": ingot.open(out)["layer.weight"]}
        decoding = best_seconds({side: t.numpy for side, t in decoders.items()}, clock=time.process_time)
        for work, best in (("Encoding", encoding), ("Decoding", decoding)):
            measured = f"{best['public'] * 1e3:.1f} ms; as a checkpoint {best['scheme'] * 1e3:.1f} ms"
            table.row(f"{work} {scheme}", measured, best["scheme"] / best["public"], at_least=1)


def measure_opening(folder: Path, text: str) -> None:
    table = Table("Opening about 70,000 components, when the configuration names each module and when it names none")
    rng = np.random.default_rng(1)
    names = [f"model.layers.{i // 768}.mlp.experts.{i % 768 // 3}.w{i % 3}" for i in range(23_000)]
    by_name = compressed("pack-quantized", num_bits=4, strategy="group", group_size=128)["config_groups"]
    by_name["group_0"]["targets"] = names
    cases = {
        "compressed-tensors targets": (packed_integers(rng, 8, 128), {"config_groups": by_name}),
        "GPTQ dynamic": (gptq(rng, 8, 128), {"dynamic": {f"+:.*{re.escape(name)}.*": {"bits": 4} for name in names}}),
    }
    for work, (layer, naming) in ((work, case) for work, case in cases.items() if text in work):
        tensors = {key: values for name in names for key, values in layer.named(name).items()}
        works = {}
        for side, more in (("named", naming), ("not", {})):
            model = save_folder(folder / side, tensors, {"quantization_config": layer.settings | more})
            works[side] = partial(run_quietly, [COMMAND, "inspect", model])
        best = best_seconds(works, rounds=3)
        measured = f"{best['named']:.2f} s; naming none {best['not']:.2f} s"
        table.row(work, measured, best["named"] / best["not"], at_most=3)


def measure_conversion(
    table: Table, work: str, source: Path, output: Path, option: list[str], at_most: float | None = None
) -> None:
    words: list[str | Path] = [COMMAND, "convert", source, output, *option, "--keep-names", "--force", "--threads", "2"]
    table.row(work, "peak resident memory", peak_mib(words), at_most=64, unit=" MiB")
    written = output / "model.safetensors" if output.is_dir() else output
    larger = max(source / "model.safetensors", written, key=lambda path: path.stat().st_size)
    run_quietly(copy_command(larger, source / "larger.bin"))
    commands = {"ours": words, "copy": copy_command(source / "larger.bin", written)}
    best = best_command_seconds(commands, written, rounds=9 if at_most else 3)
    measured = f"{best['ours']:.3f} s; cp of the larger file {best['copy']:.3f} s"
    table.row(work, measured, best["ours"] / best["copy"], at_most=at_most)


def measure_large_layers(folder: Path, text: str) -> None:
    table = Table(f"Converting a {LARGE_SHAPE[0]} x {LARGE_SHAPE[1]} layer on two threads")
    for name in (name for name in LARGE_LAYERS if text in name):
        source = layer_of(name, LARGE_SHAPE).save(folder / "in")
        target = 1.5 if name == "GPTQ 4-bit" else None
        for wanted in ("F16", "lossless"):
            measure_conversion(table, f"{name} to {wanted}", source, folder / "out.gguf", ["--type", wanted], target)
    weights = bits_of(np.random.default_rng(1), np.uint16, *LARGE_SHAPE) & 0x81FF | 0x3C00
    source = save_folder(folder / "in", {"layer.weight": weights.view(ml_dtypes.bfloat16)}, {})
    (folder / "out").mkdir()
    for scheme in (scheme for scheme in SCHEMES if text in scheme):
        measure_conversion(table, f"BF16 to {scheme}", source, folder / "out", ["--scheme", scheme])


def main(part: str = "", text: str = "") -> None:
    parts = {"decode": measure_decoding, "affine": measure_affine, "convert": measure_large_layers}
    for name, measure in (parts | {"open": measure_opening}).items():
        if part in ("", name):
            with scratch_folder() as folder:
                measure(folder, text)


if __name__ == "__main__":
    main(*sys.argv[1:])

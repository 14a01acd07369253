"""Opening and copying containers, and the memory that a conversion takes."""

import ctypes
import json
import struct
import time
from pathlib import Path

import gguf
import numpy as np
import safetensors
from common import (
    COMMAND,
    PEER,
    ROOT,
    Table,
    Words,
    best_command_seconds,
    best_seconds,
    copy_command,
    load_library,
    peak_mib,
    run_quietly,
    scratch_folder,
)
from make_model import make_model

LIBRARY = load_library()


def open_and_close(path: Path) -> None:
    model = ctypes.c_void_p()
    if LIBRARY.ingot_model_open(bytes(path), None, ctypes.byref(model), None) != 0:
        raise RuntimeError(f"ingot cannot open {path}")
    LIBRARY.ingot_model_close(model)


class GgufParameters(ctypes.Structure):
    _fields_ = (("no_alloc", ctypes.c_bool), ("context", ctypes.c_void_p))


def write_vocabulary(path: Path, tokens: int = 150_000) -> None:
    """Tokens, their types and their merges, as a byte-level BPE tokenizer has."""
    words = [f"tok{number * 7919 % 1_000_003:x}" for number in range(tokens)]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list(words)
    writer.add_token_types([1] * tokens)
    writer.add_token_merges([f"{word[:3]} {word[3:]}" for word in words])
    for number in range(300):
        writer.add_tensor(f"blk.{number}.attn_q.weight", np.zeros((2, 32), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def open_vocabulary(table: Table, folder: Path) -> None:
    path = folder / "vocabulary.gguf"
    write_vocabulary(path)
    ggml = ctypes.CDLL(str(PEER / "lib" / "libggml-base.so"))
    ggml.gguf_init_from_file.restype = ctypes.c_void_p

    def with_ggml() -> None:
        context = ggml.gguf_init_from_file(bytes(path), GgufParameters(no_alloc=True))
        if not context:
            raise RuntimeError(f"ggml cannot open {path}")
        ggml.gguf_free(ctypes.c_void_p(context))

    times = best_seconds({"ingot": lambda: open_and_close(path), "ggml": with_ggml})
    measured = f"{times['ingot'] * 1e3:.1f} ms; libggml {times['ggml'] * 1e3:.1f} ms"
    table.row("Open a GGUF of 150,000 tokens", measured, times["ggml"] / times["ingot"], at_least=2)


def write_safetensors(path: Path, shapes: dict[str, tuple[int, int]], noise_values: int = 1 << 22) -> Path:
    """F32 tensors that repeat one piece of Gaussian noise."""
    header, size = {}, 0
    for name, (rows, columns) in shapes.items():
        header[name] = {"dtype": "F32", "shape": [rows, columns], "data_offsets": [size, size + 4 * rows * columns]}
        size += 4 * rows * columns
    text = json.dumps(header, separators=(",", ":")).encode()
    noise = np.random.default_rng(0).normal(0, 0.02, noise_values).astype(np.float32).tobytes()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for offset in range(0, size, len(noise)):
            file.write(noise[: size - offset])
    return path


def open_many_tensors(table: Table, folder: Path) -> None:
    few, many = (
        write_safetensors(
            folder / f"{count}.safetensors",
            {f"model.layers.{i // 500}.mlp.experts.{i % 500}.up_proj.weight": (2, 2) for i in range(count)},
        )
        for count in (10_000, 100_000)
    )

    def with_package() -> None:
        with safetensors.safe_open(many, "numpy"):  # type: ignore[no-untyped-call, unused-ignore]
            pass

    times = best_seconds(
        {"few": lambda: open_and_close(few), "many": lambda: open_and_close(many), "peer": with_package}
    )
    measured = f"{times['many'] * 1e3:.0f} ms; safetensors {times['peer'] * 1e3:.0f} ms"
    table.row("Open a safetensors file of 100,000 tensors", measured, times["peer"] / times["many"], at_least=2)
    measured = f"{times['many'] * 1e3:.0f} ms; 10,000 take {times['few'] * 1e3:.1f} ms"
    table.row("Its time, over that for a tenth of the tensors", measured, times["many"] / times["few"], at_most=12)


def open_many_shards(table: Table, folder: Path) -> None:
    def write_set(shards: int) -> Path:
        place = folder / str(shards)
        place.mkdir()
        files: dict[str, str] = {}
        for shard in range(1, shards + 1):
            name = f"model-{shard:05}-of-{shards:05}.safetensors"
            shapes = {f"model.layers.{shard}.mlp.experts.{i}.up_proj.weight": (2, 2) for i in range(70)}
            write_safetensors(place / name, shapes, noise_values=280)
            files |= dict.fromkeys(shapes, name)
        (place / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
        return place

    few, many = write_set(100), write_set(1000)
    times = best_seconds({"few": lambda: open_and_close(few), "many": lambda: open_and_close(many)})
    measured = f"{times['many'] * 1e3:.0f} ms; 100 shards take {times['few'] * 1e3:.1f} ms"
    work = "Time to open 1,000 shards of 70 tensors, over that for a tenth"
    table.row(work, measured, times["many"] / times["few"], at_most=15)


def change_container(table: Table, folder: Path) -> None:
    make_model(folder / "bf16.gguf", 4)
    run_quietly([COMMAND, "convert", folder / "bf16.gguf", folder / "f16.safetensors", "--type", "F16"])
    for source, extension in [
        ("bf16.gguf", "safetensors"),
        *(("f16.safetensors", to) for to in ("gguf", "npz", "onnx")),
    ]:
        output = folder / f"out.{extension}"
        commands: dict[str, Words] = {
            "ingot": [COMMAND, "convert", folder / source, output],
            "cp": copy_command(folder / source, output),
        }
        times = best_command_seconds(commands, output, rounds=7)
        output.unlink()
        work = f"Time for 428 MB, {source.split('.')[1]} to {extension}, over cp's"
        table.row(work, f"{times['ingot']:.3f} s; cp {times['cp']:.3f} s", times["ingot"] / times["cp"], at_most=1.3)


def resident_memory(table: Table, folder: Path) -> None:
    shapes = {"large.weight": (16384, 16384)} | {f"layers.{i}.weight": (4096, 4096) for i in range(16)}
    source = write_safetensors(folder / "large.safetensors", shapes)
    peak = peak_mib([COMMAND, "convert", source, folder / "large.gguf", "--type", "Q4_K", "--threads", "2"])
    table.row("Memory for Q4_K of a 2 GiB file with a 1 GiB tensor", "two threads", peak, at_most=64, unit=" MiB")


def refuse_bad_files(table: Table, folder: Path) -> None:
    fixtures = ROOT / "tests" / "data" / "containers"
    cases = json.loads((fixtures / "manifest.json").read_text())["bad"]
    seconds, peaks = [], []
    for case in cases:
        start = time.perf_counter()
        peaks.append(peak_mib([COMMAND, "check", fixtures / case["file"]], status=1))
        seconds.append(time.perf_counter() - start)
    table.row("Time to refuse a bad file", f"the worst of {len(cases)}", max(seconds), at_most=1, unit=" s")
    table.row("Memory to refuse a bad file", f"the worst of {len(cases)}", max(peaks), at_most=256, unit=" MiB")


def main() -> None:
    table = Table("Containers")
    for benchmark in (
        open_vocabulary,
        open_many_tensors,
        open_many_shards,
        refuse_bad_files,
        change_container,
        resident_memory,
    ):
        with scratch_folder() as folder:
            benchmark(table, folder)


if __name__ == "__main__":
    main()

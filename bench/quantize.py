"""The whole `ingot quantize` command beside llama-quantize, with its scaling and its memory."""

import os
from pathlib import Path

import gguf
from common import (
    COMMAND,
    PEER,
    Table,
    Words,
    best_command_seconds,
    best_seconds,
    copy_command,
    peak_mib,
    run_quietly,
    scratch_folder,
)
from make_model import HEADS, make_model

LAYERS = 4
SPEEDUPS = {"Q4_K_M": 30, "Q6_K": 15, "IQ4_XS": 100, "Q8_0": 5}
LADDER = ["Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M"]
BESIDE_COPY = ["Q4_0", "Q8_0", "Q4_K_M", "Q5_K_M", "Q6_K", "IQ4_XS"]


def repeat_layers(model: Path, path: Path, layers: int) -> None:
    """A deeper model with the same weights over again, which is much quicker than drawing new ones."""
    reader, writer = gguf.GGUFReader(model), gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    for tensor in reader.tensors:
        names = [tensor.name]
        if tensor.name.startswith("blk."):
            _, first, rest = tensor.name.split(".", 2)
            names = [f"blk.{layer}.{rest}" for layer in range(int(first), layers, LAYERS)]
        for name in names:
            writer.add_tensor(name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def forget(path: Path) -> None:
    """Takes a file out of the page cache, as happens to a model that is larger than memory."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def ladder_row(table: Table, model: Path, folder: Path, is_cached: bool) -> None:
    def convert(*lists: str) -> None:
        for presets in lists:
            if not is_cached:
                forget(model)
            run_quietly([COMMAND, "convert", model, folder / "rung-{type}.gguf", "--preset", presets, "--threads", "2"])

    def clear() -> None:
        for path in folder.glob("rung-*"):
            path.unlink()

    best = best_seconds({"one": lambda: convert(",".join(LADDER)), "four": lambda: convert(*LADDER)}, 3, before=clear)
    clear()
    work = f"Four presets in one run, over four runs, from {'the page cache' if is_cached else 'the disk'}"
    table.row(work, f"{best['one']:.2f} s; four runs {best['four']:.2f} s", best["four"] / best["one"])


def main() -> None:
    with scratch_folder() as folder:
        model, large, out = folder / "model.gguf", folder / "large.gguf", folder / "out.gguf"
        make_model(model, LAYERS)

        def ours(preset: str, threads: int = 2, source: Path = model) -> Words:
            return [COMMAND, "quantize", source, out, preset, str(threads)]

        table = Table(f"Quantizing {model.stat().st_size / 1e6:.0f} MB of BF16 on two threads")
        for preset, target in SPEEDUPS.items():
            peer: Words = [PEER / "bin" / "llama-quantize", model, out, preset, "2"]
            best = best_command_seconds({"ours": ours(preset), "peer": peer}, out, rounds=3)
            measured = f"{best['ours']:.2f} s; llama-quantize {best['peer']:.2f} s"
            table.row(preset, measured, best["peer"] / best["ours"], at_least=target)

        best = best_command_seconds({name: ours(name) for name in BESIDE_COPY} | {"cp": copy_command(model, out)}, out)
        for preset in BESIDE_COPY:
            measured = f"{best[preset]:.3f} s; cp {best['cp']:.3f} s"
            table.row(f"Time for {preset}, over cp's", measured, best[preset] / best["cp"], at_most=0.5)

        best = best_command_seconds({"one": ours("Q4_K_M", 1), "two": ours("Q4_K_M")}, out)
        measured = f"{best['two']:.2f} s; one thread {best['one']:.2f} s"
        table.row("Q4_K_M, two threads over one", measured, best["one"] / best["two"], at_least=1.7)

        for is_cached in (True, False):
            ladder_row(table, model, folder, is_cached)

        repeat_layers(model, large, 12 * LAYERS)
        for source in (model, large):
            size = f"a model of {source.stat().st_size / 1e9:.1f} GB"
            table.row("Q4_K_M, resident memory", size, peak_mib(ours("Q4_K_M", source=source)), at_most=64, unit=" MiB")


if __name__ == "__main__":
    main()

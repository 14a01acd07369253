"""The whole `ingot quantize` command beside llama-quantize, with its scaling and its memory."""

import resource
from pathlib import Path

from common import (
    COMMAND,
    Table,
    Words,
    best_command_seconds,
    best_seconds,
    copy_command,
    peak_mib,
    run_quietly,
    scratch_folder,
    sync,
)
from large_model import LAYERS, repeat_layers
from make_model import make_model
from peer_quantize import peer_seconds

SPEEDUPS = {"Q4_K_M": 30, "Q6_K": 15, "IQ4_XS": 100, "Q8_0": 5}
LADDER = ["Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M"]
AT_THE_GOAL = ["Q4_0", "Q8_0"]  # Half of cp's time is the goal for all.
BESIDE_COPY = [*AT_THE_GOAL, "Q4_K_M", "Q5_K_M", "Q6_K", "IQ4_XS"]


def ladder_row(table: Table, model: Path, folder: Path, is_cached: bool) -> None:
    def convert(*lists: str) -> None:
        for presets in lists:
            if not is_cached:
                sync(model, then_evict=True)
            run_quietly([COMMAND, "convert", model, folder / "rung-{type}.gguf", "--preset", presets, "--threads", "2"])

    def clear() -> None:
        for path in folder.glob("rung-*"):
            path.unlink()

    best = best_seconds({"one": lambda: convert(",".join(LADDER)), "four": lambda: convert(*LADDER)}, 7, before=clear)
    clear()
    work = f"Four presets in one run, over four runs, from {'the page cache' if is_cached else 'the disk'}"
    measured = f"{best['one']:.2f} s; four runs {best['four']:.2f} s"
    table.row(work, measured, best["four"] / best["one"], at_least=1.1 if is_cached else None)
    if not is_cached:
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock
        convert(",".join(LADDER))
        read = 512 * (resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock - before)
        clear()
        work = "Four presets in one run, bytes read from the disk over the model's"
        table.row(work, f"{read / 1e6:.0f} MB", round(read / model.stat().st_size, 2), at_most=1)


def main() -> None:
    with scratch_folder() as folder:
        model, large, out = folder / "model.gguf", folder / "large.gguf", folder / "out.gguf"
        make_model(model, LAYERS)

        def ours(preset: str, threads: int = 2, source: Path = model) -> Words:
            return [COMMAND, "quantize", source, out, preset, str(threads)]

        table = Table(f"Quantizing {model.stat().st_size / 1e6:.0f} MB of BF16 on two threads")
        for preset, target in SPEEDUPS.items():
            best = {"peer": peer_seconds(model, out, preset)} | best_command_seconds({"ours": ours(preset)}, out)
            measured = f"{best['ours']:.2f} s; llama-quantize {best['peer']:.2f} s"
            table.row(preset, measured, best["peer"] / best["ours"], at_least=target)

        best = best_command_seconds(
            {name: ours(name) for name in BESIDE_COPY} | {"cp": copy_command(model, out)}, out, 15
        )
        for preset in BESIDE_COPY:
            measured = f"{best[preset]:.3f} s; cp {best['cp']:.3f} s"
            table.row(
                f"Time for {preset}, over cp's",
                measured,
                best[preset] / best["cp"],
                at_most=0.5 if preset in AT_THE_GOAL else 0.7,
            )

        best = best_command_seconds({"one": ours("Q4_K_M", 1), "two": ours("Q4_K_M")}, out, 15)
        measured = f"{best['two']:.2f} s; one thread {best['one']:.2f} s"
        table.row("Q4_K_M, two threads over one", measured, best["one"] / best["two"], at_least=1.7)

        for is_cached in (True, False):
            ladder_row(table, model, folder, is_cached)

        repeat_layers(model, large)
        for source in (model, large):
            size = f"a model of {source.stat().st_size / 1e9:.1f} GB"
            table.row("Q4_K_M, resident memory", size, peak_mib(ours("Q4_K_M", source=source)), at_most=64, unit=" MiB")


if __name__ == "__main__":
    main()

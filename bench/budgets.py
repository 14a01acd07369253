"""--auto-imatrix and --size: their time, their memory, and how fast llama.cpp runs the mix."""

import json
import subprocess
from pathlib import Path

from common import COMMAND, PEER, Table, Words, best_command_seconds, peak_mib, run_quietly, scratch_folder
from large_model import LAYERS, repeat_layers
from make_model import make_model
from peer_quantize import peer_seconds


def tokens_a_second(model: Path) -> list[float]:
    """For a prompt, and then for writing."""
    words: Words = [
        PEER / "bin" / "llama-bench",
        "-m",
        model,
        "-t",
        "2",
        "-p",
        "64",
        "-n",
        "64",
        "-r",
        "3",
        "-o",
        "json",
    ]
    return [max(row["samples_ts"]) for row in json.loads(subprocess.run(words, capture_output=True, check=True).stdout)]


def main() -> None:
    with scratch_folder() as folder:
        model, large, out = folder / "model.gguf", folder / "large.gguf", folder / "out.gguf"
        make_model(model, LAYERS)

        def ours(*options: str, source: Path = model) -> Words:
            return [COMMAND, "convert", source, out, "--force", "--threads", "2", *options]

        def measure(*options: str, source: Path = model) -> str:
            run_quietly(ours(*options, source=source))
            return str(out.stat().st_size)

        table = Table(f"Quantizing {model.stat().st_size / 1e6:.0f} MB of BF16 with no text, on two threads")
        commands: dict[str, Words] = {
            "plain": ours("--preset", "Q4_K_M"),
            "auto": ours("--preset", "Q4_K_M", "--auto-imatrix"),
            "size": ours("--size", measure("--preset", "Q4_K_M")),
        }
        best = best_command_seconds(commands, out, rounds=3) | {"peer": peer_seconds(model, out, "Q4_K_M")}
        measured = f"{best['auto']:.2f} s; without {best['plain']:.2f} s"
        table.row(
            "Time for Q4_K_M with --auto-imatrix, over without", measured, best["auto"] / best["plain"], at_most=4
        )
        measured = f"{best['size']:.2f} s; llama-quantize {best['peer']:.2f} s"
        table.row("--size of Q4_K_M", measured, best["peer"] / best["size"], at_least=3)

        for preset in ("Q4_K_M", "Q3_K_M"):
            size = measure("--preset", preset)
            theirs = tokens_a_second(out)
            measure("--size", size)
            for work, mix, usual in zip(("a prompt", "writing"), tokens_a_second(out), theirs, strict=True):
                measured = f"{mix:.0f} tokens/s; {preset} {usual:.0f}"
                table.row(f"llama.cpp's speed on the mix of {preset}'s size, for {work}", measured, mix / usual)

        repeat_layers(model, large)
        measured = f"a model of {large.stat().st_size / 1e9:.1f} GB"
        table.row(
            "--bits 5, resident memory", measured, peak_mib(ours("--bits", "5", source=large)), at_most=256, unit=" MiB"
        )


if __name__ == "__main__":
    main()

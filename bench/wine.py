"""Quantizing with the Windows build under Wine, beside this machine's. It builds the Windows command first."""

import os
import subprocess
from pathlib import Path

from common import COMMAND, ROOT, Table, Words, best_command_seconds, run_quietly, scratch_folder
from large_model import LAYERS, repeat_layers
from make_model import make_model

PORT = ROOT / "build/dist/windows-x86_64"


def starting_row(table: Table, folder: Path) -> None:
    source, empty = folder / "empty.c", folder / "empty.exe"
    source.write_text("int main(void) { return 0; }\n")
    subprocess.run(["zig/cc", source, "-o", empty], cwd=PORT, check=True)  # zig's cache goes by the working folder.
    commands: dict[str, Words] = {
        "empty": [PORT / "run", empty],
        "ours": [PORT / "run", PORT / "ingot.exe", "--version"],
    }
    seconds = best_command_seconds(commands, folder / "none", rounds=20)
    measured = f"{seconds['ours']:.3f} s, and {seconds['empty']:.3f} s for an empty program under Wine"
    table.row("Time to start", measured, seconds["ours"] / seconds["empty"])


def quantizing_row(table: Table, model: Path, preset: str) -> None:
    out = model.with_name("out.gguf")
    programs: dict[str, Words] = {"Linux": [COMMAND], "Wine": [PORT / "run", PORT / "ingot.exe"]}
    commands = {name: [*words, "quantize", model, out, preset, "2"] for name, words in programs.items()}
    seconds = best_command_seconds(commands, out, rounds=9)
    work = f"Time for {preset}, {model.stat().st_size / 1e9:.1f} GB"
    measured = f"{seconds['Wine']:.2f} s, and {seconds['Linux']:.2f} s on Linux"
    table.row(work, measured, seconds["Wine"] / seconds["Linux"], at_most=1.5)


def measure(folder: Path) -> None:
    table = Table("Windows' build under Wine")
    starting_row(table, folder)
    small, large = folder / "small.gguf", folder / "large.gguf"
    make_model(small, LAYERS)
    for preset in ("Q8_0", "Q4_K_M", "IQ3_S"):
        quantizing_row(table, small, preset)
    repeat_layers(small, large)
    os.sync()  # Or the disk would be busy with it meanwhile.
    for preset in ("Q8_0", "Q4_K_M"):
        quantizing_row(table, large, preset)


def main() -> None:
    run_quietly([ROOT / "scripts/need-packages", "wine", "wine64"])
    run_quietly([ROOT / "scripts/cross-configure", PORT.name])
    run_quietly(["cmake", "--build", PORT, "--target", "ingot_command"])
    # Wine's services stay up meanwhile, as Windows' own would.
    prefix = PORT.parent / "wine"
    prefix.mkdir(exist_ok=True)
    os.environ["WINEPREFIX"] = str(prefix)
    starts: list[Words] = [["wineserver", "--persistent"], [PORT / "run", "wineboot"]]
    for words in starts:
        subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    try:
        with scratch_folder() as folder:
            measure(folder)
    finally:
        run_quietly(["wineserver", "--kill"])


if __name__ == "__main__":
    main()

"""Quantizing with the Windows build under Wine, beside this machine's. It builds the Windows archive first."""

import os
import subprocess
from pathlib import Path

from common import COMMAND, Table, Words, best_command_seconds, run_quietly, scratch_folder
from make_model import make_model

ROOT = Path(__file__).resolve().parent.parent
PORT = ROOT / "build/dist/windows-x86_64"


def measure(folder: Path) -> None:
    table = Table("Windows' build under Wine")
    model, out = folder / "model.gguf", folder / "out.gguf"
    make_model(model, 4)
    programs: dict[str, Words] = {"Linux": [COMMAND], "Wine": [PORT / "run", PORT / "ingot.exe"]}
    for preset in ("Q8_0", "Q4_K_M", "IQ3_S"):
        commands = {name: [*words, "quantize", model, out, preset, "2"] for name, words in programs.items()}
        seconds = best_command_seconds(commands, out)
        measured = f"{seconds['Wine']:.2f} s, and {seconds['Linux']:.2f} s on Linux"
        table.row(f"Time for {preset}", measured, seconds["Wine"] / seconds["Linux"], at_most=1.5)


def main() -> None:
    run_quietly([ROOT / "scripts/need-packages", "wine", "wine64"])
    run_quietly([ROOT / "scripts/dist", PORT.name])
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

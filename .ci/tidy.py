"""Runs clang-tidy on every C file of a build, once: tidy.py COMPILE_COMMANDS.json [FOLDER...]"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def choose_commands(database: Path, folders: list[Path]) -> list[dict[str, str]]:
    """A kernel is compiled for each instruction set. Its AVX2 build is checked, and one small file in all of them."""
    chosen: dict[str, dict[str, str]] = {}
    for command in json.loads(database.read_text()):
        file = Path(command["file"])
        if file.suffix != ".c" or database.parent in file.parents or not any(map(file.is_relative_to, folders)):
            continue
        key = command["command"] if file.name == "q8.c" and "simde" not in command["command"] else str(file)
        if key not in chosen or "-DINGOT_SIMD_AVX2" in command["command"]:
            chosen[key] = command
    return list(chosen.values())


def main() -> int:
    commands = choose_commands(Path(sys.argv[1]).resolve(), [Path(name).resolve() for name in sys.argv[2:]] or [ROOT])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps(commands))

        def passes(file: str) -> bool:
            words = ["clang-tidy", "--quiet", "-p", folder, file]
            result = subprocess.run(words, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                print(result.stdout or result.stderr, flush=True)
            return result.returncode == 0

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = list(pool.map(passes, sorted({command["file"] for command in commands})))
    print(f"clang-tidy: {sum(results)} of {len(results)} files pass")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

"""The `ingot` command of the wheel. It becomes the native program, once any input that only huggingface_hub can reach
has been downloaded.

It lies outside the package because importing that, and NumPy with it, takes longer than most commands do.
"""

import itertools
import os
import signal
import sys
import warnings

_INPUT_OPTIONS = ("--imatrix", "--lora", "--base", "--like", "--calibration")


def _is_input(words: list[str], at: int) -> bool:
    """An address that would be written to is left for the program to refuse, so that the cache never changes."""
    if words[at - 1] in _INPUT_OPTIONS or words[0] in ("diff", "evaluate"):
        return words[at - 1] != "--html"
    operands = [word for before, word in itertools.pairwise(words[:at]) if before not in _INPUT_OPTIONS]
    is_first = not any("://" in word or os.path.exists(word) for word in operands)
    is_in_place = words[0] == "edit" and not any(word.startswith("--output") for word in words)
    return is_first and not is_in_place and words[at - 1] not in ("--output", "--mmproj")


def _resolved(words: list[str], at: int) -> str:
    from ingot import Error, hub

    try:
        with warnings.catch_warnings(action="ignore"):
            if words[at - 1] in ("--tensor-type-file", "--text"):  # The program reads only a local one.
                return hub.download(words[at])
            return os.fsdecode(hub.resolve(os.fsencode(words[at]))) if _is_input(words, at) else words[at]
    except Error as error:
        sys.exit(f"ingot: {error}")
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
        raise


def main() -> None:
    given = sys.argv[1:]
    words = [_resolved(given, at) if word.startswith("hf://") else word for at, word in enumerate(given)]
    program = os.path.join(os.path.dirname(__file__), "ingot", "bin", "ingot")
    if sys.platform == "win32":  # It cannot replace a process. The program gets Ctrl-C too, and cleans up.
        import subprocess

        signal.signal(signal.SIGINT, lambda *_: None)
        status = subprocess.call([f"{program}.exe", *words])
        sys.exit(status - (1 << 32) if status >> 31 else status)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.execv(program, ["ingot", *words])

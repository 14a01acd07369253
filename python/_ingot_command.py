"""The `ingot` command of the wheel. It fetches any hf:// input, and then becomes the native program.

It lies outside the package because importing that, and NumPy with it, takes longer than most commands do.
"""

import os
import signal
import sys


def _fetched(address: str) -> str:
    from ingot import Error, hub

    try:
        return hub.download(address)
    except Error as error:
        sys.exit(f"ingot: {error}")


def main() -> None:
    words = [_fetched(word) if word.startswith("hf://") else word for word in sys.argv[1:]]
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.execv(os.path.join(os.path.dirname(__file__), "ingot", "bin", "ingot"), ["ingot", *words])

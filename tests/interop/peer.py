"""Asking llama.cpp for token ids and logits, through a small program that is built against its library."""

import subprocess
from pathlib import Path

import numpy as np
from support import PEER


def build_program(name, folder, *libraries):
    """Compiles a C file of this folder against llama.cpp."""
    library, source = PEER / "lib", Path(__file__).with_name(name)
    flags = [f"-I{PEER / 'include'}", f"-L{library}", f"-Wl,-rpath,{library}", "-Wl,--allow-shlib-undefined"]
    subprocess.run(["cc", source, "-o", folder / source.stem, *flags, *libraries, "-lllama", "-lggml"], check=True)
    return folder / source.stem


class LlamaCpp:
    def __init__(self, folder):
        self.program = build_program("ask_llama.c", folder)

    def ask(self, question, model, given, *more):
        words = [self.program, question, model, *more]
        result = subprocess.run(words, input=given, capture_output=True, cwd=PEER / "bin", check=False)
        assert result.returncode == 0, result.stderr.decode(errors="replace")[-2000:]
        return result.stdout

    def token_ids(self, model, texts):
        lines = self.ask("tokens", model, "".join(text + "\0" for text in texts).encode()).splitlines()
        return [[int(word) for word in line.split()] for line in lines]

    def logits(self, model, ids, *adapter):
        answer = self.ask("logits", model, np.array(ids, np.int32).tobytes(), *adapter)
        return np.frombuffer(answer, np.float32).reshape(len(ids), -1)

"""How `ingot` hands over to ingot-llama, or does without. tests/interop runs the real one."""

import os
import shutil
import subprocess

import pytest
from support import COMMAND, UNDER_WINE, fails

EVALUATE = ["evaluate", "a.gguf", "b.gguf", "--text", "text.txt"]
CALIBRATE = ["calibrate", "a.gguf", "b.gguf", "--text", "text.txt"]


def run_alone(folder, *words):
    """A copy of the command, with only its own folder to look in."""
    environment = os.environ | {"INGOT_COMPANION": ""}
    if UNDER_WINE:  # It has a PATH of its own.
        program = [COMMAND.with_name("run"), shutil.copy(COMMAND.with_suffix(".exe"), folder)]
    else:
        program, environment["PATH"] = [shutil.copy(COMMAND, folder)], "/nonexistent"
    return subprocess.run([*program, *words], env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("words", [EVALUATE, CALIBRATE])
def test_without_it_the_command_says_how_to_get_it(words, tmp_path):
    result = run_alone(tmp_path, *words)
    assert result.returncode == 1 and "ingot-llama" in result.stderr and "-DINGOT_LLAMA_CPP=" in result.stderr


def test_it_gets_every_word_and_gives_the_status(tmp_path):
    source = tmp_path / "echo.c"
    source.write_text('#include <stdio.h>\nint main(int n, char **w) { while (--n) printf("%s;", *++w); return 7; }')
    compiler, name = ("zig/cc", "ingot-llama.exe") if UNDER_WINE else ("cc", "ingot-llama")
    subprocess.run([compiler, source, "-o", tmp_path / name], cwd=COMMAND.parent, check=True)
    odd = 'a "b\\" c\\'  # Windows passes all words as one line.
    result = run_alone(tmp_path, "evaluate", odd, "--text=x=y", "--json", "--gpu-layers", "0", "--", "-c")
    assert (result.returncode, result.stdout) == (7, f"evaluate;--text;x=y;--json;--gpu-layers;0;--;{odd};-c;")


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        (EVALUATE[:3], "--text FILE"),
        ([*EVALUATE, "--json", "--markdown"], "not both"),
        ([*EVALUATE, "--context", "4"], "at least 16"),
        ([*CALIBRATE, "--memory", "much"], "--memory"),
        ([*CALIBRATE[:3], "--rank", "8"], "--rank needs --text"),
    ],
)
def test_wrong_usage_needs_no_companion(words, saying):
    fails(*words, saying=saying, status=2)


@pytest.mark.loads_library
def test_python_says_how_to_get_it(monkeypatch):
    from package import ingot

    monkeypatch.setenv("INGOT_COMPANION", "/nonexistent/ingot-llama")
    with pytest.raises(FileNotFoundError, match="INGOT_LLAMA_CPP"):
        ingot.evaluate("a.gguf", "b.gguf", text="text.txt")

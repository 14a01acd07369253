"""Shell completion and the man page."""

import os
import shutil
import subprocess

import pytest
from support import COMMAND, commands, fails, options_of, run

CASES = [
    ("con", ["convert"]),
    ("help dt", ["dtypes"]),
    ("convert a b --par", ["--parts", "--part"]),
    ("convert a b --type q4_k", ["Q4_K_S", "Q4_K_M", "Q4_K"]),
    ("convert a b --type Q6", ["Q6_K"]),
    ("convert a --force --scheme n", ["nvfp4", "nf4"]),
    ("quantize --imatrix i a b IQ4", ["IQ4_NL", "IQ4_XS"]),
    ("completion z", ["zsh"]),
]
FILES_ONLY = ["convert ", "convert a b --imatrix ", "quantize --imatrix i IQ4", "convert --tensor-type Q", "nonsense "]

# Each loads its script, and prints what that offers for the line in $LINE.
DRIVERS = {
    "bash": """source <(ingot completion bash); COMP_WORDS=($LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
               _ingot ingot "${COMP_WORDS[-1]}"; printf '%s\\n' "${COMPREPLY[@]}" """,
    "zsh": """compdef() { :; }; compadd() { print -l -- ${(P)@[-1]}; }; source <(ingot completion zsh)
              words=(${=LINE}); CURRENT=$#words; _ingot""",
    "fish": "ingot completion fish | source; complete --do-complete $LINE",
}


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"there is no {program}")


@pytest.mark.parametrize("shell", DRIVERS)
def test_a_shell_completes_commands_options_and_types(shell, tmp_path):
    needs(shell)
    for line, wanted in CASES:
        environment = os.environ | {
            "PATH": f"{COMMAND.parent}:{os.environ['PATH']}",
            "LINE": f"ingot {line}",
            "HOME": tmp_path,
        }
        offered = subprocess.run([shell, "-c", DRIVERS[shell]], env=environment, capture_output=True, text=True)
        assert (sorted(offered.stdout.split()), offered.stderr) == (sorted(wanted), ""), line


@pytest.mark.parametrize("line", FILES_ONLY)
def test_files_are_left_to_the_shell(line):
    assert run("completion", "--next", "--", *line.split(" ")).stdout == ""


def test_an_unknown_shell_is_named():
    fails("completion", "bsah", saying="unknown shell 'bsah'", status=2)


def test_the_man_page_has_every_option_and_example():
    needs("groff")
    words = ["groff", "-man", "-Tascii", "-ww", "-rLL=200n", "-P-cbou"]
    page = subprocess.run(words, input=run("help", "--man").stdout, capture_output=True, text=True, check=True)
    assert page.stderr == ""
    for command in commands():
        examples = run(command, "--help").stdout.split("Examples:\n")[1].splitlines()
        assert [text for text in [*options_of(command), *map(str.strip, examples)] if text not in page.stdout] == []

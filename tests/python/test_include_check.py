"""The check of includes that CI runs."""

import subprocess
import sys

import pytest
from support import ROOT


@pytest.mark.parametrize(
    ("file", "header", "fault"),
    [
        ("src/tensor/a.c", '"base/error.h"', None),
        ("src/os/posix/a.c", "<unistd.h>", None),
        ("src/base/a.c", '"tensor/tensor.h"', "one before it"),
        ("src/base/a.c", '"../tensor/tensor.h"', "one before it"),
        ("src/format/a.h", "<sys/stat.h>", "belongs in src/os/"),
        ("src/extra/a.c", "<stdio.h>", "no place"),
        ("cli/a.c", '"base/error.h"', "not public"),
    ],
)
def test_includes_run_one_way(tmp_path, file, header, fault):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"#include {header}\n")
    words = [sys.executable, ROOT / ".ci/includes.py", tmp_path]
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    assert result.returncode == (1 if fault else 0)
    assert (fault or "pass") in result.stdout


def test_calls_that_windows_lacks_are_refused(tmp_path):
    (tmp_path / "cli").mkdir()
    (tmp_path / "cli/a.c").write_text("/* As memmem(). */ int f(void) { return asprintf(0, 0); }")
    result = subprocess.run([sys.executable, ROOT / ".ci/includes.py", tmp_path], capture_output=True, text=True)
    assert result.returncode == 1 and "asprintf()" in result.stdout and "memmem" not in result.stdout

"""Every example of the README, the manual and the help runs. Those that need more are in tests/interop."""

import re
import shutil
import subprocess

import pytest
from manual import (
    PAGES,
    blocks_of,
    every_block,
    fill_folder,
    help_examples,
    needs_more,
    run_python,
    run_shell,
    runs_a_model,
)
from support import BUILD, ROOT, commands, run, run_json

SHELL = {name: block for name, block in every_block("sh").items() if not needs_more(block)}
BUILDING = {name: SHELL.pop(name) for name in list(SHELL) if SHELL[name].startswith(("make ", "cc "))}
PYTHON = {page: kept for page in PAGES if (kept := [s for s in blocks_of(page, "python") if not needs_more(s)])}
C = every_block("c")

# A fragment may use these. `err` is written only by a call that fails, so it shows any failure.
AROUND_FRAGMENT = """
#include <stdio.h>
#include <stdlib.h>
#include <ingot/ingot.h>

int main(void) {
    ingot_error err = {0};
    ingot_model *model;
    ingot_tensor *weight;
    ingot_model_open("model.gguf", NULL, &model, &err);
    ingot_model_get(model, "blk.0.attn_q.weight", &weight, &err);
    { %s }
    fputs(err.message, stderr);
    return err.status != INGOT_OK;
}
"""


@pytest.fixture(scope="module")
def examples_folder(tmp_path_factory):
    return fill_folder(tmp_path_factory.mktemp("examples"))


@pytest.fixture
def folder(examples_folder, tmp_path):
    return shutil.copytree(examples_folder, tmp_path / "examples")


@pytest.mark.parametrize("name", SHELL)
def test_commands_run(name, folder):
    run_shell(SHELL[name], folder)


@pytest.mark.parametrize("command", ["", *commands()])
def test_the_examples_in_the_help_run(command, folder):
    examples = [line for line in help_examples(command) if not runs_a_model(line)]
    if not examples:
        pytest.skip("they need ingot-llama, so tests/interop runs them")
    run_shell("".join(examples), folder)


def test_the_commands_that_build_are_steps_of_ci():
    """A test cannot run `make test`. test_install.py runs the compiler's commands."""
    steps = re.findall(r"^step (make [\w-]+)", (ROOT / ".ci/run").read_text(), re.MULTILINE)
    lines = [line.partition("#")[0].strip() for block in BUILDING.values() for line in block.splitlines()]
    assert {"make demo", "make test"} <= {line for line in lines if line.startswith("make ")} <= set(steps)


def test_the_targets_that_are_named_exist():
    targets = {target for text in PAGES.values() for target in re.findall(r"`(?:sudo )?make ([a-z-]+)", text)}
    assert "bench" in targets
    subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("page", PAGES)
def test_a_page_has_no_example_that_the_tests_miss(page):
    assert set(re.findall(r"^```(\w+)", PAGES[page], re.MULTILINE)) <= {"sh", "c", "python", "json", "text"}
    prose = re.sub(r"^```\w+\n.*?^```", "", PAGES[page], flags=re.MULTILINE | re.DOTALL)
    assert "```" not in prose and not re.search(r"^ {4,}ingot ", prose, re.MULTILINE)
    for command, rest in re.findall(r"^ingot (\w+) (.*)", "".join(blocks_of(page, "text")), re.MULTILINE):
        assert set(re.findall(r"--[\w-]+", rest)) <= set(run(command, "--help").stdout.split())


@pytest.mark.parametrize("page", PAGES)
def test_links_and_c_names_lead_somewhere(page):
    declared = set(re.findall(r"\w+", "".join(path.read_text() for path in ROOT.glob("include/ingot/*.h"))))
    inner = {"ingot_packed", "ingot_static"}
    assert set(re.findall(r"\bingot_\w*", PAGES[page])) <= declared | inner
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT if page == "README.md" else ROOT / "docs") / (path or page)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], anchor


@pytest.mark.loads_library
@pytest.mark.parametrize("name", C)
def test_c_examples_run(name, folder):
    if "vulkan:0" in C[name] and "vulkan:0" not in [device["name"] for device in run_json("devices")]:
        pytest.skip("there is no Vulkan device")
    (folder / "example.c").write_text(C[name] if "int main" in C[name] else AROUND_FRAGMENT % C[name])
    flags = ["-std=c11", "-Wall", "-Werror", f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lingot"]
    subprocess.run(["cc", "example.c", "-o", "example", *flags], cwd=folder, check=True)
    subprocess.run(["./example"], cwd=folder, check=True)


@pytest.mark.loads_library
@pytest.mark.parametrize("page", PYTHON)
def test_python_examples_run(page, folder):
    run_python(PYTHON[page], folder)


@pytest.mark.loads_library
def test_the_python_reference_is_current():
    import package  # noqa: F401
    from python_api import reference_page

    assert PAGES["python-reference.md"] == reference_page()

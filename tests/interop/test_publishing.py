"""The manual's and the help's examples that run a model, on a tiny one that a mock hub serves."""

import os
import re
import shutil

import pytest
from manual import PAGES, blocks_of, every_block, help_examples, run_python, run_shell, runs_a_model
from mock_hub import MockHub
from running import needs_companion, sizes, write_text
from support import run, run_json
from test_families import tiny  # noqa: F401

pytestmark = needs_companion
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHELL = {name: block for name, block in every_block("sh").items() if runs_a_model(block)}


@pytest.fixture
def environment(tiny, tmp_path):  # noqa: F811
    shutil.copytree(tiny("llama")[0], tmp_path / "my-model")
    write_text(tmp_path / "sample.txt", words=250)
    write_text(tmp_path / "other.txt", words=250, seed=1)
    # With one CPU they use one thread. ggml's threads spin, which on a busy machine takes many times as long.
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cpus)})
    with MockHub() as hub:
        hub.publish(REPOSITORY, tmp_path / "my-model")
        yield hub.environment(tmp_path / "home") | {"no_proxy": "*"}
    os.sched_setaffinity(0, cpus)


@pytest.mark.parametrize("name", SHELL)
def test_commands_run(name, environment, tmp_path):
    run_shell(SHELL[name], tmp_path, **environment)
    if name.startswith("publishing"):
        rows = re.findall(r"^\| smol-.*?\|.*?\| (\S+) \| (\S+) ±", (tmp_path / "table.md").read_text(), re.MULTILINE)
        divergences = [divergence for _, divergence in sorted((float(bits), float(kl)) for bits, kl in rows)]
        assert len(rows) == 5 and divergences[0] > divergences[3] > divergences[4] > 0
        assert (tmp_path / "ladder.html").read_text().count("<circle") == 5


@pytest.mark.parametrize("page", [page for page in PAGES if any(map(runs_a_model, blocks_of(page, "python")))])
def test_python_examples_run(page, environment, tmp_path):
    run_python(blocks_of(page, "python"), tmp_path, **environment)


@pytest.mark.parametrize("command", ["calibrate", "evaluate"])
def test_the_examples_in_the_help_run(command, environment, tmp_path):
    run("convert", "my-model", "model-{type}.gguf", "--type", "Q8_0,Q4_0", cwd=tmp_path)
    examples = list(filter(runs_a_model, help_examples(command)))
    assert examples
    run_shell("".join(examples), tmp_path, **environment)


def test_both_take_an_address(environment, tmp_path):
    there = {"cwd": tmp_path, "env": environment}
    text = ["--text", "sample.txt", *sizes(1)]
    run("calibrate", f"hf://{REPOSITORY}", "calibration.gguf", "--no-probes", *text, **there)
    run("convert", "my-model", "q.gguf", "--type", "Q4_0", "--calibration", "calibration.gguf", **there)
    same, other = run_json("evaluate", f"hf://{REPOSITORY}", "my-model", "q.gguf", *text, **there)["models"]
    assert same["kl_max"] == 0 < other["kl_mean"]

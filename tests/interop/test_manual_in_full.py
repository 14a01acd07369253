"""The manual's examples that download a model, or need PyTorch, JAX or Ray."""

import pytest
from manual import PAGES, blocks_of, every_block, fill_folder, needs_more, run_python, run_shell, runs_a_model
from test_package import RAY_ENVIRONMENT

SHELL = {name: block for name, block in every_block("sh").items() if needs_more(block) and not runs_a_model(block)}
PYTHON = [page for page in PAGES if any(needs_more(s) and not runs_a_model(s) for s in blocks_of(page, "python"))]


@pytest.mark.parametrize("name", SHELL)
def test_commands_run(name, tmp_path):
    run_shell(SHELL[name], fill_folder(tmp_path))


@pytest.mark.parametrize("page", PYTHON)
def test_python_examples_run(page, tmp_path):
    run_python(blocks_of(page, "python"), fill_folder(tmp_path), **RAY_ENVIRONMENT)

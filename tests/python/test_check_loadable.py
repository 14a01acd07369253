"""`check` says whether llama.cpp would load a file. tests/interop asks llama.cpp about the same files."""

import pytest
from loadable_faults import FAULTS, Type, write_changed
from support import run, run_json

IGNORED = {"id past the end": ("tokenizer.ggml.eos_token_id", lambda _: (264, Type.UINT32), "264 is past")}


def test_a_sound_file_has_no_warning(tmp_path):
    run("check", write_changed(tmp_path), "--strict")


@pytest.mark.parametrize("fault", FAULTS | IGNORED)
def test_a_fault_is_one_warning(tmp_path, fault):
    key, change, saying = (FAULTS | IGNORED)[fault]
    path = write_changed(tmp_path, key, change)
    [warning] = run_json("check", path)["warnings"]
    assert saying in warning["message"]
    run("check", path, "--strict", status=1)


def test_edit_warns_of_the_faults_that_it_makes_and_of_no_others(tmp_path):
    model = write_changed(tmp_path)
    assert "past the 264 tokens" in run("edit", model, "--set", "tokenizer.ggml.eos_token_id=u32:999").stderr
    said = run("edit", model, "--delete", "llama.context_length").stderr
    assert "llama.context_length is missing" in said and "264" not in said

"""Several outputs from one read: a list of types, and a vision model's projector."""

import os
from pathlib import Path

import numpy as np
import pytest
from hf_folders import write_folder
from llama_models import Model, write_imatrix
from package import ingot
from support import fails, run, run_json, write_gguf


@pytest.fixture(autouse=True)
def in_folder_with_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Model().write("in.gguf")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("source", "name", "option", "entries", "more"),
    [
        ("in.gguf", "m-{type}.gguf", "--type", "Q8_0,Q5_K_M,Q4_K,F32", ["--imatrix", "imatrix.gguf"]),
        ("in.gguf", "m-{type}.gguf", "--preset", "Q4_K_M,IQ3_S,COPY", ["--split-max-size", "20K"]),
        ("in.gguf", "{type}.npz", "--type", "F16,F64", []),
        ("folder", "m-{type}.gguf", "--type", "Q4_0,BF16,lossless", ["--parts", 3, "--part", 2]),
        ("folder", "m-{type}/", "--type", "F16,BF16", []),
    ],
)
def test_each_output_is_what_a_run_of_its_own_writes(source, name, option, entries, more):
    write_folder(Path("folder"))
    write_imatrix("imatrix.gguf", Model().importance())
    for folder in ("together", "apart"):
        os.mkdir(folder)
    run("convert", source, "together/" + name, option, entries, *more)
    for entry in entries.split(","):
        run("convert", source, "apart/" + name.format(type=entry), option, entry, *more)
    assert contents("together") == contents("apart") and len(contents("apart")) > entries.count(",")


def test_names_are_spelled_as_the_tables_spell_them():
    def names(*words):
        return [file["path"] for file in run_json("convert", "in.gguf", "{type}.gguf", *words, "--dry-run")["files"]]

    assert names("--type", "q4_k, q4_k_m ,bf16") == ["Q4_K.gguf", "Q4_K_M.gguf", "BF16.gguf"]
    assert names("--preset", "q4_k,7") == ["Q4_K_M.gguf", "Q8_0.gguf"]
    assert names("--type", "f16") == ["F16.gguf"]


def test_the_result_describes_each_output():
    words = "convert", "in.gguf", "{type}.gguf", "--type", "Q8_0,F16", "--force"
    result = run_json(*words)
    alone = [run_json("convert", "in.gguf", "{type}.gguf", "--type", dtype, "--force") for dtype in ("Q8_0", "F16")]
    assert result.pop("outputs") == [only for each in alone for only in each.pop("outputs")] == alone
    assert result == alone[0] | {"files": alone[0]["files"] + alone[1]["files"]}
    summary = run(*words).stdout
    assert summary.count("bits per weight") == summary.count("Wrote") == 2


def test_the_input_is_read_once():
    def bytes_read(dtypes):
        def so_far():
            return int(Path("/proc/self/io").read_text().split()[1])

        before = so_far()
        result = ingot.convert("large.gguf", "{type}.gguf", type=dtypes, force=True)
        assert list(result.files) == [dtype + ".gguf" for dtype in dtypes]
        return so_far() - before

    if not os.path.exists("/proc/self/io"):
        pytest.skip("the system does not count the bytes that a process reads")
    write_gguf("large.gguf", {"w": np.ones((4096, 1024), np.float16)})
    assert 8 << 20 <= bytes_read(["Q8_0", "Q4_K", "Q6_K", "BF16"]) < 10 << 20


def test_python_describes_each_output():
    result = ingot.convert("in.gguf", "{type}.gguf", preset=["Q8_0", "Q4_K_M"])
    assert [list(output.files) for output in result.outputs] == [["Q8_0.gguf"], ["Q4_K_M.gguf"]]
    assert result.files == {name: os.path.getsize(name) for name in ("Q8_0.gguf", "Q4_K_M.gguf")}
    assert result.tensors == result.outputs[0].tensors != result.outputs[1].tensors
    assert ingot.convert("in.gguf", "{type}.gguf", preset=["Q8_0"], force=True).outputs == result.outputs[:1]


def test_outputs_appear_together_or_not_at_all():
    write_gguf("huge.gguf", {"w": np.full((2, 32), 1e6, np.float32)})
    fails("convert", "huge.gguf", "{type}.safetensors", "--type", "BF16,F16", saying="overflows")
    Path("F16.gguf").write_text("old")
    for more in ([], ["--dry-run"]):
        fails("convert", "in.gguf", "{type}.gguf", "--type", "Q8_0,F16", *more, saying=["F16.gguf", "--force"])
    assert sorted(os.listdir()) == ["F16.gguf", "huge.gguf", "in.gguf"]


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        ("out.gguf --type Q8_0,F16", "needs {type}"),
        ("{type}.gguf --type Q8_0,q8_0", "Q8_0 twice"),
        ("{type}.gguf --preset Q4_K,15", "Q4_K_M twice"),
        ("{type}.gguf --type Q8_0,Q4KM", "did you mean Q4_K_M"),
        ("{type}.gguf --type Q8_0,", "no space after a comma"),
        ("out/ --mmproj p.gguf", "are .gguf files"),
        ("out.gguf --mmproj p.safetensors", "are .gguf files"),
        ("out.gguf --mmproj p.gguf --keep-names", "not with --keep-names"),
    ],
)
def test_wrong_requests_are_named(words, saying):
    fails("convert", "in.gguf", *words.split(), saying=saying, status=2)


@pytest.mark.parametrize("source", ["in.gguf", "folder"])
def test_a_model_with_no_tower_has_no_projector(source):
    write_folder(Path("folder"))
    fails("convert", source, "out.gguf", "--mmproj", "p.gguf", saying="vision tower")
    assert not os.path.exists("out.gguf")

"""What a conversion tells its user: that it is true, brief and in time, and that it leaves nothing out."""

import json
import os
import re
import select
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from hf_folders import write_folder
from llama_models import Model, write_imatrix
from package import ingot
from safetensors.numpy import save_file
from support import COMMAND, fails, options_of, run, run_json, tensors_of, weights, write_gguf


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def remarks(*words):
    result = run_json(*words)
    return "\n".join(note["message"] for note in result["warnings"] + result["notes"])


def quantized_folder():
    os.mkdir("plain")
    save_file({f"layers.{i}.up_proj.weight": weights(64, 256, seed=i) for i in range(2)}, "plain/model.safetensors")
    return run("convert", "plain", "int4/", "--scheme", "int4")


def test_many_warnings_of_a_kind_take_one_line_and_json_has_them_all():
    Model(layers=8, width=96).write("in.gguf")
    words = "convert", "in.gguf", "out.gguf", "--type", "Q4_K_M", "--dry-run"
    result = run(*words)
    assert re.findall(r"falls back to (\w+).*\((\d+) tensors are like this\)", result.stderr) == [
        ("Q5_0", "49"),
        ("Q8_0", "8"),
    ]
    assert result.stderr.count("\n") == 2
    assert len({note["tensor"] for note in run_json(*words)["warnings"]}) == 57
    has, wanted = map(float, re.search(r"Q4_K_M has (\S+) bits per weight and not (\S+),", result.stdout).groups())
    assert f", {has:.2f} bits per weight\n" in result.stdout and has > wanted + 1


@pytest.mark.parametrize(("count", "lines"), [(3, 3), (4, 1)])
def test_a_few_warnings_each_name_their_tensor(count, lines):
    save_file({f"w{i}": weights(2, 7 + 11 * i) for i in range(count)}, "in.safetensors")
    assert run("convert", "in.safetensors", "out.gguf", "--type", "Q8_0").stderr.count("falls back") == lines


def test_python_warns_once_for_a_kind_and_before_it_writes():
    Model(layers=8, width=96).write("in.gguf")
    with pytest.warns(ingot.IngotWarning) as raised:
        result = ingot.convert("in.gguf", "out.gguf", type="Q4_K", progress=lambda *_: raised[0])
    assert [warning.filename for warning in raised] == [__file__]
    assert "(58 tensors are like this)" in str(raised[0].message) and len(result.warnings) == 58


@pytest.mark.parametrize("command", ["convert in.gguf out.gguf --type Q4_K", "quantize in.gguf out.gguf Q4_K_M"])
def test_warnings_come_before_the_work(command):
    """stderr is a full pipe, so the command stops at its first warning."""
    Model(width=96).write("in.gguf")
    reader, writer = os.pipe()
    while select.select([], [writer], [], 0)[1]:
        os.write(writer, bytes(select.PIPE_BUF))
    with subprocess.Popen([COMMAND, *command.split()], stdout=subprocess.DEVNULL, stderr=writer) as process:
        os.close(writer)
        time.sleep(0.3)
        was_written = os.path.exists("out.gguf")
        with open(reader, "rb") as pipe:
            assert b"Q5_0" in pipe.read()
    assert process.returncode == 0 and not was_written


@pytest.mark.parametrize("fault", ["overflow", "architecture", "type"])
def test_quantize_says_whose_options_it_advises(fault):
    if fault == "overflow":
        write_gguf("in", {"blk.0.attn_q.weight": np.full((2, 32), 1e6, np.float32)})
    elif fault == "architecture":
        write_folder(Path("in"), architectures=["NoSuchForCausalLM"])
    else:
        save_file({"w": np.zeros(2, np.uint64)}, "in")
    message = fails("quantize", "in", "out.gguf", "F16", saying="is an option of 'ingot convert'")
    named = re.search(r"(--\S+) is an option", message)[1]
    assert named in options_of("convert") and named not in options_of("quantize")


def test_quantize_asks_before_requantizing_a_checkpoint():
    quantized_folder()
    fails("quantize", "int4", "out.gguf", "Q2_K", saying="--allow-requantize")
    assert "requantizing 2 tensor(s)" in remarks("quantize", "int4", "out.gguf", "Q2_K", "--allow-requantize")
    assert "requantizing" not in remarks("quantize", "int4", "out.gguf", "F16")


def test_a_scheme_s_summary_counts_weights_and_not_packed_words():
    assert re.match(r"\d tensors, 32\.8 K parameters, .*, 4\.\d\d bits per weight", quantized_folder().stdout)


def test_decoding_that_was_not_asked_for_is_noted_with_advice_that_works():
    quantized_folder()
    assert re.search("2 tensor.* decoded .* to F32; --raw keeps", remarks("convert", "int4", "a/", "--parts", 2))
    assert "decoded" not in remarks("convert", "int4", "b/", "--parts", 2, "--raw")
    assert tensors_of("b") == tensors_of("int4")
    assert "decoded" not in remarks("convert", "int4", "c/", "--type", "BF16")
    run("convert", "plain", "q.gguf", "--type", "Q8_0")
    assert "from Q8_0 to F32" in remarks("convert", "q.gguf", "q.safetensors")


def test_matrices_that_a_type_passes_over_are_noted():
    save_file({"a.weight": weights(4, 32), "experts.up_proj": weights(2, 4, 32)}, "in.safetensors")
    words = "convert", "in.safetensors", "out.gguf", "--type", "Q8_0", "--dry-run"
    assert re.search("1 tensor.*'experts.up_proj', keep their type.*--tensor-type", remarks(*words))
    assert "keep their type" not in remarks(*words, "--tensor-type", "experts=Q8_0")
    save_file({"a": weights(32)}, "in.safetensors")
    assert "no tensor is a weight" in remarks(*words)


def test_a_pattern_that_decides_nothing_is_pointed_out():
    Model().write("in.gguf")
    words = "--tensor-type", "attn=Q8_0", "--tensor-type", "attn_v=Q6_K", "--tensor-type", "absent=F16", "--dry-run"
    for command in [("convert", "in.gguf", "out.gguf", "--type", "Q4_0"), ("quantize", "in.gguf", "Q4_0")]:
        said = remarks(*command, *words)
        assert "'attn_v=Q6_K' has no effect" in said and "'absent=F16' matches no tensor" in said
        assert "attn=" not in said


def test_a_folder_of_a_block_type_is_pointed_to_the_schemes():
    write_folder(Path("in"))
    fails("convert", "in", "out/", "--type", "nvfp4", saying="--scheme nvfp4")
    fails("convert", "in", "out/", "--type", "Q4_K_M", saying=[".gguf", "--scheme"])


def test_importance_is_recorded_only_if_it_changes_values():
    kind = Model(layers=1)
    kind.write("in.gguf")
    write_imatrix("imatrix.gguf", kind.importance())
    for dtype in (row["name"] for row in run_json("dtypes") if row["is_quantized"]):
        words = "--type", dtype, "--include", "attn_q", "--force"
        run("convert", "in.gguf", "plain.gguf", *words)
        said = remarks("convert", "in.gguf", "weighted.gguf", *words, "--imatrix", "imatrix.gguf")
        is_used = tensors_of("plain.gguf") != tensors_of("weighted.gguf")
        assert ("quantize.imatrix.file" in run_json("inspect", "weighted.gguf")["metadata"]) == is_used, dtype
        assert ("--imatrix has no effect" in said) != is_used, dtype


def test_weights_that_the_importance_matrix_lacks_are_noted():
    kind = Model()
    kind.write("in.gguf")
    write_imatrix("imatrix.gguf", {name: values for name, values in kind.importance().items() if "up" not in name})
    said = remarks("quantize", "in.gguf", "Q4_K_M", "--imatrix", "imatrix.gguf", "--dry-run")
    assert said == "2 weight(s) have no entry in the importance matrix, such as 'blk.0.ffn_up.weight'"


def test_a_folder_that_transformers_cannot_load_says_why():
    write_folder(Path("in"))
    run("convert", "in", "m.gguf")
    assert "--hf-names" in run("convert", "m.gguf", "a/").stderr
    assert run("convert", "m.gguf", "b/", "--hf-names").stderr == ""
    assert json.loads(Path("b/config.json").read_text())["model_type"] == "llama"
    assert "no config.json is written" in remarks("convert", "in/model.safetensors", "c/")


@pytest.mark.parametrize(
    ("words", "option"),
    [
        ("quantize in.gguf Q4_0 --include-weights attn", "--include-weights"),
        ("quantize in.gguf COPY --token-embedding-type q8_0", "--token-embedding-type"),
        ("quantize in.gguf Q4_0 --output-tensor-type q8_0 --leave-output-tensor", "--output-tensor-type"),
        ("convert folder out/ --hf-names", "--hf-names"),
        ("convert folder out/ --scheme fp8 --imatrix imatrix.gguf", "--imatrix"),
    ],
)
def test_an_option_that_has_no_effect_is_pointed_out(words, option):
    Model().write("in.gguf")
    write_imatrix("imatrix.gguf", Model().importance())
    write_folder(Path("folder"))
    assert f"{option} has no effect" in run(*words.split()).stderr


def test_a_model_that_loses_llama_cpp_s_names_says_so():
    Model().write("in.gguf")
    words = "convert", "in.gguf", "out.gguf", "--dry-run"
    assert remarks(*words) == ""
    assert "llama.cpp will not run" in remarks(*words, "--rename", "^=model.")


def test_importance_that_one_rung_of_a_ladder_cannot_use_is_no_warning():
    write_folder(Path("model"))
    result = run("convert", "model", "{type}.gguf", "--type", "Q8_0,Q4_0", "--auto-imatrix")
    assert result.stderr == "" and result.stdout.count("--auto-imatrix has no effect") == 1


def test_a_type_that_needs_importance_is_pointed_to_the_estimate():
    write_gguf("in.gguf", {"w": weights(4, 256)})
    assert "--auto-imatrix" in remarks("convert", "in.gguf", "out.gguf", "--type", "IQ2_XS")


def test_a_part_of_a_folder_is_pointed_to_the_whole():
    write_folder(Path("model"))
    assert "whole folder" in remarks("convert", "model/model.safetensors", "out.gguf")
    assert "whole folder" not in remarks("convert", "model", "kept.gguf", "--keep-names")
    fails("convert", "model/config.json", "other.gguf", saying="name the model's folder")


@pytest.mark.parametrize("option", ["--imatrix", "--calibration"])
def test_a_text_in_place_of_importance_is_pointed_to_calibrate(option):
    write_folder(Path("model"))
    Path("sample.txt").write_text("Some prose, which is not measured yet.")
    fails("convert", "model", "out.gguf", "--type", "Q4_0", option, "sample.txt", saying="'ingot calibrate --text'")


def test_a_missing_path_that_could_be_on_the_hub_is_pointed_there():
    for path in ["owner/name-1.5B", "huggingface.co/owner/name-1.5B"]:
        fails("inspect", path, saying="is hf://owner/name-1.5B")
    os.mkdir("here")
    for path in ["here/name", "owner/name.gguf", "name", "a/b/c", "./name", "~/name"]:
        assert "hf://" not in fails("inspect", path, saying="cannot open")

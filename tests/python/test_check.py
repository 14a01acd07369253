"""`ingot check`, and `ingot inspect --stats`."""

import json
import struct

import numpy as np
import pytest
from safetensors.numpy import save_file
from support import DATA, fails, run, run_json, weights, write_gguf

CONTAINERS = DATA / "containers"
MANIFEST = json.loads((CONTAINERS / "manifest.json").read_text())


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.safetensors"


def test_good_files_pass():
    for case in MANIFEST["good"]:
        assert run_json("check", CONTAINERS / case["file"])["errors"] == [], case["file"]


def test_bad_files_fail_with_json_and_one_line():
    for case in MANIFEST["bad"]:
        result = run("check", CONTAINERS / case["file"], "--json", status=1)
        assert json.loads(result.stdout)["errors"][0]["message"], case["file"]
        assert result.stderr.startswith("ingot: ") and result.stderr.count("\n") == 1, case["file"]


def test_a_file_that_does_not_open(model):
    fails("check", model, saying=[model, "No such file"])
    save_file({"a": weights(8), "b": weights(8)}, model)
    model.write_bytes(model.read_bytes()[:-1])
    [error] = run_json("check", model, status=1)["errors"]
    assert error["tensor"] == "b" and "truncated" in error["message"]


def test_non_finite_values_are_warnings_by_tensor(model):
    late = weights(300, 1000)
    late[-1, -3:] = np.nan, np.inf, np.nan
    half, sound = np.array([1, -np.inf], np.float16), np.array([1e300])
    save_file({"late": late, "half": half, "sound": sound, "complex": np.array([complex(0, np.nan)], "c8")}, model)
    assert {warning["tensor"]: warning["message"] for warning in run_json("check", model)["warnings"]} == {
        "late": "non-finite values: 2 NaN and 1 infinite, of 300000",
        "half": "non-finite values: 1 infinite, of 2",
        "complex": "non-finite values: 1 NaN, of 1",
    }
    assert run("check", model).stdout.endswith("OK, with 3 warnings\n")
    assert "(and 2 more)" in run("check", model, "--strict", status=1).stderr


def test_what_only_ggml_refuses_is_a_warning(tmp_path):
    path = write_gguf(tmp_path / "m.gguf", {"n" * 64: weights(4)})
    [warning] = run_json("check", path, "--strict", status=1)["warnings"]
    assert warning["tensor"] == "n" * 64 and "ggml" in warning["message"]
    run("check", path)


def test_an_unknown_type_hides_nothing_else(model):
    header = b'{"new":{"dtype":"F99","shape":[1],"data_offsets":[0,4]},'
    header += b'"old":{"dtype":"F32","shape":[1],"data_offsets":[4,8]}}'
    model.write_bytes(struct.pack("<Q", len(header)) + header + struct.pack("<2f", 0, np.nan))
    report = run_json("check", model, status=1)
    assert [note["tensor"] for note in report["errors"] + report["warnings"]] == ["new", "old"]
    new, old = run_json("inspect", model, "--stats")["tensors"]
    assert new["stats"] is None and old["stats"]["nans"] == 1 and old["stats"]["mean"] == "nan"
    assert [pair["name"] for pair in run_json("diff", model, model, status=1)["unknown_types"]] == ["new"]


def test_statistics_agree_with_numpy(model):
    values = weights(500, 777) + 1000
    values[3] = 0
    save_file({"w": values, "ids": np.array([2**63 - 1, -(2**62) - 1])}, model)
    found = {tensor["name"]: tensor["stats"] for tensor in run_json("inspect", model, "--stats")["tensors"]}
    exact = values.astype(np.float64)
    wanted = {"min": 0, "max": exact.max(), "mean": exact.mean(), "rms": np.sqrt(np.mean(exact**2)), "std": exact.std()}
    assert found["w"] == pytest.approx(wanted | {"zeros": 777, "nans": 0, "infinities": 0}, rel=1e-12)
    assert (found["ids"]["min"], found["ids"]["max"]) == (-(2**62) - 1, 2**63 - 1)
    text = run("inspect", model, "--stats").stdout
    assert f"max {2**63 - 1}" in text and "zeros 777" in text

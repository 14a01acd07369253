"""Types that their containers gained late, or cannot name: ggml's FP8, ONNX's FP6, and NumPy's raw bytes."""

import json
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from package import ingot
from safetensors.numpy import save_file
from support import dtypes_of, f32_hash, fails, run, run_json, tensors_of, weights
from test_onnx import model_of

FP8 = (weights(3, 40) * 2000).astype(ml_dtypes.float8_e4m3fn)
BF16 = weights(3, 5).astype(ml_dtypes.bfloat16)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_ggml_type_43_is_fp8_and_is_kept_only_where_it_was():
    head = struct.pack("<4sIQQ Q1sIQQIQ", b"GGUF", 3, 1, 0, 1, b"w", 2, 40, 3, 43, 0)
    Path("in.gguf").write_bytes(head + bytes(-len(head) % 32) + FP8.tobytes())
    assert "only recent releases of ggml" in run("convert", "in.gguf", "out.gguf").stderr
    for path in ("in.gguf", "out.gguf"):
        assert (dtypes_of(path)["w"], tensors_of(path)["w"]["f32_sha256"]) == ("F8_E4M3", f32_hash(FP8))
    save_file({"w": FP8}, "in.safetensors")
    run("convert", "in.safetensors", "widened.gguf")
    assert dtypes_of("widened.gguf") == {"w": "F32"}


@pytest.mark.parametrize("is_raw", [True, False], ids=["raw", "typed"])
@pytest.mark.parametrize("count", [1, 3, 64, 20_003])
@pytest.mark.parametrize(("number", "name"), [(27, "float6_e2m3fn"), (28, "float6_e3m2fn")])
def test_onnx_fp6_is_read_and_kept(number, name, count, is_raw):
    codes = (np.arange(count) * 37 % 64).astype(np.uint8)
    raw = np.packbits(np.unpackbits(codes[:, None], axis=1, bitorder="little")[:, :6], bitorder="little").tobytes()
    data = {"raw_data": raw} if is_raw else {"int32_data": codes.tolist()}
    onnx.save(model_of([onnx.TensorProto(name="w", dims=[count], data_type=number, **data)]), "in.onnx")
    values = codes.view(getattr(ml_dtypes, name)).astype(np.float32)
    assert tensors_of("in.onnx")["w"]["f32_sha256"] == f32_hash(values)
    assert np.array_equal(ingot.open("in.onnx")["w"][count // 2 :].numpy("F32"), values[count // 2 :])
    run("convert", "in.onnx", "out.onnx")
    (written,) = onnx.load("out.onnx").graph.initializer
    assert (written.data_type, written.raw_data) == (number, raw)


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (BF16, "BF16"),
        (np.asfortranarray(BF16), "bfloat16"),
        (FP8, "F8_E4M3"),
        (FP8.astype(ml_dtypes.float8_e5m2), "F8_E5M2"),
    ],
    ids=["BF16", "Fortran", "E4M3", "E5M2"],
)
def test_npy_of_raw_bytes_is_read_once_its_type_is_named(values, name):
    np.save("w.npy", values)
    fails("inspect", "w.npy", saying="--npy-dtype")
    assert tensors_of("w.npy", "--npy-dtype", name)["w"]["f32_sha256"] == f32_hash(values)
    assert ingot.open("w.npy", npy_dtype=values.dtype)["w"].dtype == ingot.dtype(name)


def test_the_bits_of_bf16_may_be_saved_as_integers_but_floats_keep_their_type():
    np.save("bits.npy", BF16.view("u2").astype(">u2"))
    assert tensors_of("bits.npy", "--npy-dtype", "BF16")["bits"]["f32_sha256"] == f32_hash(BF16)
    np.save("half.npy", BF16.astype("f2"))
    assert "no effect on an array of F16" in run("inspect", "half.npy", "--npy-dtype", "BF16").stderr


def test_check_reads_raw_bytes_once_their_type_is_named():
    np.save("w.npy", np.array([1, np.nan], ml_dtypes.bfloat16))
    fails("check", "w.npy", saying="--npy-dtype")
    assert "NaN" in run_json("check", "w.npy", "--npy-dtype", "BF16")["warnings"][0]["message"]
    report = json.loads(run("check", "w.npy", "--npy-dtype", "F8_E4M3", "--json", status=1).stdout)
    assert "raw bytes" in report["errors"][0]["message"] and report["warnings"] == []


def test_an_npz_takes_a_type_for_each_width():
    np.savez("m.npz", wide=BF16, narrow=FP8, ids=np.arange(3, dtype="u2"))
    model = ingot.open("m.npz", npy_dtype=("F8_E4M3", ml_dtypes.bfloat16))
    assert [t.hash() for t in model.values()] == [f32_hash(BF16), f32_hash(FP8), f32_hash(range(3))]
    assert ingot.open("m.npz", npy_dtype="BF16").info("narrow").dtype is None


@pytest.mark.parametrize("named", ["F16", "I4", "Q4_0", "F8_E4M3,F8_E5M2", "BF17", "F8_E4M3"])
def test_a_type_that_the_bytes_cannot_have_is_refused(named):
    np.save("w.npy", BF16)
    with pytest.raises(ValueError, match="--npy-dtype"):
        ingot.open("w.npy", npy_dtype=named)

"""GGUF against the gguf package and ggml: metadata, limits, byte order and split sets."""

import os
import shutil
import struct
import subprocess

import gguf
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import DATA, PEER, fails, needs_peer, read_gguf, run, run_json, tensors_of, weights, write_gguf

GOOD = DATA / "containers/good/gguf"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def typed_metadata(path):
    fields = gguf.GGUFReader(path).fields.items()
    return [
        (key, field.types, [part.tobytes() for part in field.parts])
        for key, field in fields
        if not key.startswith("GGUF.")
    ]


@pytest.mark.parametrize("name", ["all_value_types", "nested_arrays", "odd_values", "align_256", "model"])
def test_metadata_survives_with_its_types(name):
    run("convert", GOOD / f"{name}.gguf", "out.gguf")
    assert typed_metadata("out.gguf") == typed_metadata(GOOD / f"{name}.gguf")
    assert tensors_of("out.gguf") == tensors_of(GOOD / f"{name}.gguf")


def test_metadata_becomes_text_in_safetensors():
    def fill(writer):
        writer.add_uint32("count", 7)
        writer.add_array("words", ["a", "é"])

    run("convert", write_gguf("in.gguf", {"w": weights(2)}, fill=fill), "out.safetensors")
    with safe_open("out.safetensors", "numpy") as file:
        assert file.metadata() == {"general.architecture": "test", "count": "7", "words": '["a","é"]', "format": "pt"}


def test_an_alignment_that_is_text_is_not_written():
    save_file({"w": weights(3)}, "in.safetensors", {"general.alignment": "64", "split.count": "9"})
    run("convert", "in.safetensors", "out.gguf")
    assert typed_metadata("out.gguf") == []


def test_a_high_rank_is_folded_and_restored():
    values = weights(2, 3, 1, 4, 5, 32)
    save_file({"video": values}, "in.safetensors")
    run("convert", "in.safetensors", "out.gguf")
    assert read_gguf("out.gguf")["video"].shape == (6, 4, 5, 32)
    run("convert", "out.gguf", "renamed.gguf", "--rename", "video=v")
    run("convert", "renamed.gguf", "back.safetensors")
    assert np.array_equal(load_file("back.safetensors")["v"], values)
    assert run_json("inspect", "back.safetensors")["metadata"] == {}


def test_a_long_name_is_never_clipped():
    save_file({"n" * 64: weights(2)}, "in.safetensors")
    fails("convert", "in.safetensors", "out.gguf", saying=["n" * 64, "63", "--rename"])
    run("convert", "in.safetensors", "out.gguf", "--rename", "^n=")
    assert list(read_gguf("out.gguf")) == ["n" * 63]


@pytest.mark.parametrize(
    ("name", "words"), [("nested_arrays", "nested array"), ("quant_q2_0", "Q2_0"), ("empty_tensors", "empty")]
)
def test_what_ggml_cannot_load_is_kept_with_a_warning(name, words):
    assert words in run("convert", GOOD / f"{name}.gguf", "out.gguf").stderr
    assert tensors_of("out.gguf") == tensors_of(GOOD / f"{name}.gguf")


def test_an_unknown_type_hides_nothing_else():
    path = DATA / "containers/bad/gguf/unknown_type.gguf"
    listed = run_json("inspect", path)["tensors"]
    assert [t["name"] for t in listed if t["dtype"] == "unknown"] == ["blk.0.attn_q.weight"] and len(listed) > 1
    fails("convert", path, "out.gguf", saying=["blk.0.attn_q.weight", "200"])
    run("convert", path, "out.gguf", "--exclude", "attn_q")
    assert len(read_gguf("out.gguf")) == len(listed) - 1


# Each block as a format string of struct, with "B" for bytes that are not swapped.
BLOCKS = {
    "Q4_0": "H16B",
    "Q4_1": "2H16B",
    "Q5_0": "HI16B",
    "Q5_1": "2HI16B",
    "Q8_0": "H32B",
    "Q8_1": "2H32B",
    "Q2_K": "80B2H",
    "Q3_K": "108BH",
    "Q4_K": "2H140B",
    "Q5_K": "2H172B",
    "Q6_K": "208BH",
    "Q8_K": "I256B16H",
    "IQ2_XXS": "H" + "4BI" * 8,
    "IQ2_XS": "33H8B",
    "IQ3_XXS": "H64B8I",
    "IQ1_S": "H32B8H",
    "IQ4_NL": "H16B",
    "IQ3_S": "H108B",
    "IQ2_S": "H80B",
    "IQ4_XS": "2H132B",
    "IQ1_M": "48B4H",
    "TQ1_0": "52BH",
    "TQ2_0": "64BH",
    "MXFP4": "17B",
    "NVFP4": "36B",
    "Q1_0": "H16B",
    "Q2_0": "H16B",
}
NEWER_IDS = {"MXFP4": 39, "NVFP4": 40, "Q1_0": 41, "Q2_0": 42}


@pytest.mark.parametrize("dtype", BLOCKS)
def test_big_endian_blocks_of_every_type(dtype):
    values = next(row["block_elements"] for row in run_json("dtypes") if row["name"] == dtype)
    type_id = NEWER_IDS.get(dtype) or gguf.GGMLQuantizationType[dtype].value
    little = np.random.default_rng(type_id).bytes(3 * struct.calcsize("<" + BLOCKS[dtype]))
    big = struct.pack(">" + BLOCKS[dtype] * 3, *struct.unpack("<" + BLOCKS[dtype] * 3, little))
    header = b"GGUF" + struct.pack(">IQQQ1sIQIQ", 3, 1, 0, 1, b"w", 1, 3 * values, type_id, 0)
    with open("big.gguf", "wb") as file:
        file.write(header.ljust(64, b"\0") + big)
    run("convert", "big.gguf", "out.gguf")
    with open("out.gguf", "rb") as file:
        assert file.read()[64 : 64 + len(little)] == little


def make_split_set():
    model = {f"blk.{i}.w.weight": weights(10 + i, 32, seed=i) for i in range(9)}
    write_gguf("whole.gguf", model, fill=lambda writer: writer.add_custom_alignment(64))
    return [file["path"] for file in run_json("convert", "whole.gguf", "m.gguf", "--split-max-size", "6K")["files"]]


def test_a_split_set_opens_from_any_part_and_merges_to_the_same_bytes():
    parts = make_split_set()
    assert parts == [f"m-{i:05}-of-{len(parts):05}.gguf" for i in range(1, len(parts) + 1)] and len(parts) > 2
    for number, part in enumerate(parts):
        assert os.path.getsize(part) <= 6000
        assert tensors_of(part) == tensors_of("whole.gguf")
        keys = {key: (field.types[0].name, field.contents()) for key, field in gguf.GGUFReader(part).fields.items()}
        assert [keys["split.no"], keys["split.count"], keys["split.tensors.count"]] == [
            ("UINT16", number),
            ("UINT16", len(parts)),
            ("INT32", 9),
        ]
    run("convert", parts[1], "merged.gguf")
    with open("merged.gguf", "rb") as merged, open("whole.gguf", "rb") as whole:
        assert merged.read() == whole.read()


def test_a_part_that_has_lost_its_name_is_not_taken_for_the_model():
    shutil.copy(make_split_set()[0], "alone.gguf")
    fails("inspect", "alone.gguf", saying=["split", "-00001-of-"])


@needs_peer
def test_ggml_merges_our_split_set():
    model = {
        "a": weights(2, 1, 2, 3, 32),
        "scalar": np.array(1, np.float32),
        "b": weights(40, 32),
        "c": weights(40, 32),
    }
    save_file(model, "in.safetensors")
    first = run_json("convert", "in.safetensors", "m.gguf", "--parts", "2")["files"][0]["path"]
    subprocess.run([PEER / "bin/llama-gguf-split", "--merge", first, "merged.gguf"], check=True, capture_output=True)
    assert {name: values.tobytes() for name, values in read_gguf("merged.gguf").items()} == {
        name: values.tobytes() for name, values in model.items()
    }

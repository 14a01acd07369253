"""How `convert` chooses types and names, checked with the gguf and safetensors packages."""

import os

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support import dtypes_of, f32_hash, fails, read_gguf, relative_rmse, run, run_json, tensors_of, weights, write_gguf


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def convert(tensors, *options, to="out.gguf"):
    save_file(tensors, "in.safetensors")
    return run("convert", "in.safetensors", to, "--force", *options)


@pytest.mark.parametrize(
    ("dtype", "limit"),
    [("F16", 0.0003), ("BF16", 0.002), ("Q8_0", 0.006), ("Q6_K", 0.02), ("Q5_0", 0.05), ("Q4_K", 0.08), ("Q4_0", 0.09)],
)
def test_the_gguf_package_gets_our_values_and_they_come_back(dtype, limit):
    source = weights(33, 512)
    convert({"w": source}, "--type", dtype.lower())
    theirs = read_gguf("out.gguf")["w"]
    assert tensors_of("out.gguf")["w"]["dtype"] == dtype
    assert tensors_of("out.gguf")["w"]["f32_sha256"] == f32_hash(theirs)
    assert 0 < relative_rmse(theirs, source) < limit
    run("convert", "out.gguf", "back.safetensors", "--type", "F32")
    assert load_file("back.safetensors")["w"].tobytes() == theirs.astype(np.float32).tobytes()


@pytest.mark.parametrize(
    ("wanted", "width", "stored"),
    [
        ("Q4_K", 96, "Q5_0"),
        ("Q4_K", 100, "F16"),
        ("Q6_K", 96, "Q8_0"),
        ("Q8_0", 100, "F16"),
        ("IQ3_S", 32, "IQ4_NL"),
        ("Q1_0", 96, "F16"),
    ],
)
def test_a_width_that_does_not_fit_falls_back_and_says_why(wanted, width, stored):
    source = weights(5, width)
    result = convert({"odd.weight": source}, "--type", wanted)
    assert dtypes_of("out.gguf") == {"odd.weight": stored}
    assert relative_rmse(read_gguf("out.gguf")["odd.weight"], source) < 0.1
    assert all(word in result.stderr for word in ("odd.weight", stored, str(width), wanted))
    fails("convert", "in.safetensors", "strict.gguf", "--type", wanted, "--strict", saying=["odd.weight", width])
    assert not os.path.exists("strict.gguf")


def test_block_types_go_to_weights_and_wide_floats_to_every_float():
    model = {
        "a.weight": weights(2, 32),
        "norm.weight": weights(32),
        "mask": weights(2, 32),
        "ids": np.arange(64).reshape(2, 32),
    }
    convert(model, "--type", "Q8_0")
    assert dtypes_of("out.gguf") == {"a.weight": "Q8_0", "norm.weight": "F32", "mask": "F32", "ids": "I64"}
    convert(model, "--type", "BF16")
    assert dtypes_of("out.gguf") == {"a.weight": "BF16", "norm.weight": "BF16", "mask": "BF16", "ids": "I64"}
    convert({"mask": model["mask"], "row": weights(32)}, "--type", "F8_E4M3", to="out.safetensors")
    assert dtypes_of("out.safetensors") == {"mask": "F8_E4M3", "row": "F32"}


@pytest.mark.parametrize("dtype", ["Q8_0", "F16"])
def test_llama_names_keep_what_llama_cpp_needs_as_f32(dtype):
    kept = ["position_embd.weight", "blk.0.ffn_gate_inp.weight", "blk.0.attn_q_norm.weight", "blk.0.ssm_a"]
    write_gguf(
        "in.gguf",
        {name: weights(2, 32) for name in [*kept, "blk.0.attn_q.weight"]} | {"blk.0.row.weight": weights(1, 32)},
    )
    run("convert", "in.gguf", "out.gguf", "--type", dtype)
    assert dtypes_of("out.gguf") == dict.fromkeys([*kept, "blk.0.row.weight"], "F32") | {"blk.0.attn_q.weight": dtype}
    assert run_json("inspect", "out.gguf")["metadata"]["general.file_type"] == gguf.LlamaFileType[f"MOSTLY_{dtype}"]


def test_tensor_type_takes_the_first_match_and_spares_norms():
    model = {name: weights(2, 256) for name in ("l.1.up.weight", "l.1.down.weight", "l.2.up.weight")}
    model |= {"l.1.norm.weight": weights(256), "ids": np.array([7, -(2**31)])}
    rules = ["down=Q8_0", r"l\.1\.=Q6_K", "^ids$=I32", "absent=F16"]
    result = convert(model, "--type", "Q4_K", *(f"--tensor-type={rule}" for rule in rules))
    assert [dtypes_of("out.gguf")[name] for name in model] == ["Q6_K", "Q8_0", "Q4_K", "F32", "I32"]
    assert read_gguf("out.gguf")["ids"].tolist() == [7, -(2**31)]
    assert "'absent=F16' matches no tensor" in result.stderr


def test_missing_types_are_widened_without_loss():
    model = {
        "bool": np.array([True, False]),
        "u8": np.array([255], np.uint8),
        "u16": np.array([65535], np.uint16),
        "u32": np.array([2**32 - 1], np.uint32),
        "f8": np.array([448, -0.5], ml_dtypes.float8_e4m3fn),
        "i64": np.array([2**63 - 1]),
        "f64": np.array([1 + 2**-52]),
    }
    convert(model)
    assert [dtypes_of("out.gguf")[name] for name in model] == ["I8", "I16", "I32", "I64", "F32", "I64", "F64"]
    assert {name: values.tolist() for name, values in read_gguf("out.gguf").items()} == {
        name: values.tolist() for name, values in model.items()
    }
    save_file({"big": np.array([1], np.uint64)}, "in.safetensors")
    fails("convert", "in.safetensors", "u64.gguf", saying=["'big'", "U64"])


def test_requantizing_warns_and_an_unchanged_type_is_copied():
    convert({"w": weights(4, 256)}, "--type", "Q4_K")
    assert "requantizing" in run("convert", "out.gguf", "again.gguf", "--type", "Q4_0").stderr
    assert run("convert", "out.gguf", "same.gguf", "--type", "Q4_K").stderr == ""
    assert tensors_of("same.gguf") == tensors_of("out.gguf")


def test_include_exclude_and_rename():
    model = {name: weights(4, seed=seed) for seed, name in enumerate(["h.0.a", "h.0.b", "h.11.a", "wte"])}
    convert(
        model,
        "--include",
        r"^h\.\d+",
        "--exclude",
        "b$",
        "--rename",
        r"h\.(\d+)=layer_\1",
        "--rename",
        r"(.*)\.a=$1/$1",
    )
    assert {name: t["f32_sha256"] for name, t in tensors_of("out.gguf").items()} == {
        "layer_0/layer_0": f32_hash(model["h.0.a"]),
        "layer_11/layer_11": f32_hash(model["h.11.a"]),
    }
    fails("convert", "in.safetensors", "x.gguf", "--rename", "b$=a", saying=["h.0.a", "h.0.b", "same name"])
    fails("convert", "in.safetensors", "x.gguf", "--include", "absent", saying="no tensor matches")


def test_bytes_do_not_depend_on_threads_or_instruction_set(tmp_path):
    save_file({"a.weight": weights(1100, 512), "b.weight": weights(3, 96), "c": weights(7)}, "in.safetensors")
    outputs = set()
    for threads, isa in [(1, "portable"), (2, "avx2"), (7, "avx512")]:
        run(
            "convert",
            "in.safetensors",
            "out.gguf",
            "--force",
            "--type=Q4_K",
            "--threads",
            threads,
            env=os.environ | {"INGOT_ISA": isa},
        )
        outputs.add((tmp_path / "out.gguf").read_bytes())
    assert len(outputs) == 1


def test_a_dry_run_predicts_the_output_exactly_and_writes_nothing():
    save_file({"a.weight": weights(4, 256), "b.weight": weights(3, 100)}, "in.safetensors")
    planned = run_json("convert", "in.safetensors", "out.gguf", "--type", "Q4_K", "--dry-run")
    assert os.listdir() == ["in.safetensors"]
    assert run_json("convert", "in.safetensors", "out.gguf", "--type", "Q4_K") == planned
    assert planned["tensors"] == run_json("inspect", "out.gguf")["tensors"]
    assert planned["files"] == [{"path": "out.gguf", "bytes": os.path.getsize("out.gguf")}]
    assert [warning["tensor"] for warning in planned["warnings"]] == ["b.weight"]


def test_the_summary_says_when_llama_cpp_will_not_run_the_file():
    assert "llama.cpp will not run" in convert({"w": weights(2)}).stdout
    write_gguf("in.gguf", {"token_embd.weight": weights(2, 2)}, "llama", lambda writer: writer.add_block_count(1))
    assert "llama.cpp" not in run("convert", "in.gguf", "copy.gguf").stdout


def test_the_size_of_panels_changes_no_byte(tmp_path):
    """Many threads get smaller ones."""
    save_file({"w": weights(700, 1024)}, tmp_path / "in.safetensors")
    for threads in (1, 16, 40):
        run(
            "convert", tmp_path / "in.safetensors", tmp_path / f"{threads}.gguf", "--type", "Q8_0", "--threads", threads
        )
    assert len({path.read_bytes() for path in tmp_path.glob("*.gguf")}) == 1


@pytest.mark.parametrize("options", [["--type", "F16,Q8_0"], ["--type", "F32", "--split-max-size", "6M"]])
def test_many_threads_write_the_same_files(options, tmp_path):
    """On Linux they write through mappings of a few MiB, which these outputs outgrow."""
    save_file({f"w{k}": weights(701 + k, 2048) for k in range(7)}, "in.safetensors")
    contents = []
    for threads in (2, 9):
        run("convert", "in.safetensors", "out-{type}.gguf", *options, "--force", "--threads", threads)
        contents.append({path.name: path.read_bytes() for path in tmp_path.glob("*.gguf")})
    assert len(contents[0]) > 1
    assert contents[0] == contents[1]

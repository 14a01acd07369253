"""`ingot quantize` in place of llama-quantize."""

import gguf
import numpy as np
import pytest
from llama_models import Model, keys_of, run_peer, write_imatrix, write_legacy_imatrix
from support import (
    dtypes_of,
    fails,
    needs_peer,
    read_gguf,
    relative_rmse,
    run,
    run_json,
    tensors_of,
    weights,
    write_gguf,
)


@pytest.fixture
def model(tmp_path):
    return Model(layers=8).write(tmp_path / "in.gguf")


def layout_of(path):
    return [(tensor.name, tensor.tensor_type.name, tensor.shape.tolist()) for tensor in gguf.GGUFReader(path).tensors]


FLAGS = [
    "Q4_K_M",
    "15",
    "f16",
    "--pure Q4_K_M",
    "--leave-output-tensor Q4_K_M",
    "--token-embedding-type q8_0 --output-tensor-type f16 Q3_K",
    "--output-tensor-type q5_0 Q4_K_M",
    "--output-tensor-type q5_0 --pure Q4_K_M",
    "--output-tensor-type q5_0 --tensor-type token_embd=q4_1 Q4_K_M",
    "--token-embedding-type q5_0 --output-tensor-type q8_0 F16",
    r"--tensor-type blk\.[01]\.(attn_v|ffn_down)=q8_0 --tensor-type attn=q5_0 Q4_K_M",
    "--tensor-type-file {types} --tensor-type attn=q5_0 Q4_K_M",
    "--tensor-type attn=q5_0 --tensor-type-file {types} Q4_K_M",
    "--tensor-type attn=q5_0 BF16",
    "--prune-layers 1,5 Q4_K_M",
    "--prune-layers 7 --prune-layers 0 --imatrix {imatrix} Q4_K_M",
    "--override-kv a.b=int:7 --override-kv c=float:0.5 --override-kv d=bool:true --override-kv e=str:x=y:z Q8_0",
    "--override-kv general.file_type=int:3 --override-kv llama.attention.head_count_kv=int:1 Q2_K",
    "--imatrix {imatrix} Q4_0",
    "--imatrix {legacy} --include-weights attn_v --include-weights ffn IQ4_XS",
    "--imatrix {imatrix} --exclude-weights blk.0 Q5_K_S",
    "--imatrix {imatrix} --include-weights nothing Q4_0",
]


@needs_peer
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("flags", FLAGS)
def test_flags_give_the_tensors_and_keys_of_the_peer(tmp_path, flags, tied):
    kind = Model(layers=8, tied=tied)
    model, ours, theirs = kind.write(tmp_path / "in.gguf"), tmp_path / "ours.gguf", tmp_path / "theirs.gguf"
    (tmp_path / "types.txt").write_text("attn_q=q8_0 \r\n\n ffn_up=f16\n")
    *words, preset = flags.format(
        types=tmp_path / "types.txt",
        imatrix=write_imatrix(tmp_path / "imatrix", kind.importance()),
        legacy=write_legacy_imatrix(tmp_path / "legacy", kind.importance()),
    ).split()
    assert run_peer("llama-quantize", *words, model, theirs, preset, 1).returncode == 0
    run("quantize", model, ours, preset, *words)
    assert layout_of(ours) == layout_of(theirs)
    assert keys_of(ours) == keys_of(theirs)
    if "--prune-layers" in words:
        return  # Whichever layers are named, build 9222 writes the values of the first ones.
    wanted = read_gguf(theirs)
    assert all(relative_rmse(values, wanted[name]) < 0.6 for name, values in read_gguf(ours).items())


@needs_peer
@pytest.mark.parametrize("how", [[], ["--no-tensor-first-split"]])
def test_shards_are_kept_or_merged(tmp_path, model, how):
    assert run_peer("llama-gguf-split", "--split-max-tensors", 25, *how, model, tmp_path / "in").returncode == 0
    first = min(tmp_path.glob("in-*"))
    assert run_peer("llama-quantize", "--keep-split", first, tmp_path / "theirs.gguf", "Q4_K_M").returncode == 0
    run("quantize", "--keep-split", first, tmp_path / "ours", "Q4_K_M")
    ours, theirs = sorted(tmp_path.glob("ours*")), sorted(tmp_path.glob("theirs*"))
    assert [path.name[4:] for path in ours] == [path.name[6:] for path in theirs]
    assert [layout_of(path) for path in ours] == [layout_of(path) for path in theirs]
    run("quantize", first, tmp_path / "merged.gguf", "Q4_K_M")
    run("quantize", model, tmp_path / "whole.gguf", "Q4_K_M")
    assert (tmp_path / "merged.gguf").read_bytes() == (tmp_path / "whole.gguf").read_bytes()
    assert dtypes_of(ours[0]).keys() == dtypes_of(model).keys()


@needs_peer
def test_one_file_is_numbered_too_if_the_split_is_kept(tmp_path, model):
    assert run_peer("llama-quantize", "--keep-split", model, tmp_path / "theirs.gguf", "Q8_0").returncode == 0
    run("quantize", "--keep-split", model, tmp_path / "ours.gguf", "Q8_0")
    assert keys_of(tmp_path / "ours-00001-of-00001.gguf") == keys_of(tmp_path / "theirs-00001-of-00001.gguf")


def test_the_output_may_be_left_out_and_is_replaced(tmp_path, model):
    usual = tmp_path / "ggml-model-Q8_0.gguf"
    usual.write_text("old")
    run("quantize", model, "q8_0", 2)
    run("quantize", model, tmp_path / "out.bin", 7)
    assert usual.read_bytes() == (tmp_path / "out.bin").read_bytes()


def test_a_dry_run_gives_the_exact_size_and_needs_no_importance(tmp_path, model):
    out = tmp_path / "out.gguf"
    assert "needs an importance matrix" in run("quantize", model, "--dry-run", out, "IQ2_XS").stderr
    said = run("quantize", model, out, "Q4_K_M", "--dry-run").stdout
    assert not out.exists()
    run("quantize", model, out, "Q4_K_M")
    assert f"({out.stat().st_size} bytes)" in said


def test_copy_and_pruning_keep_the_values(tmp_path, model):
    run("quantize", "--prune-layers", "0,2", model, tmp_path / "out.gguf", "COPY")
    before, after = tensors_of(model), tensors_of(tmp_path / "out.gguf")
    for new, old in enumerate([1, 3, 4, 5, 6, 7]):
        assert after[f"blk.{new}.ffn_up.weight"]["f32_sha256"] == before[f"blk.{old}.ffn_up.weight"]["f32_sha256"]
    assert keys_of(tmp_path / "out.gguf")["llama.block_count"][1] == 6


def test_requantizing_must_be_allowed(tmp_path, model):
    q8, out = tmp_path / "q8.gguf", tmp_path / "out.gguf"
    run("quantize", model, q8, "Q8_0")
    run("quantize", q8, out, "Q8_0")
    fails("quantize", q8, out, "Q4_0", saying=["output.weight", "--allow-requantize"])
    assert out.read_bytes() == q8.read_bytes()
    assert "requantizing" in run("quantize", q8, out, "Q4_0", "--allow-requantize").stderr


def test_a_diffusion_model_keeps_its_long_names_and_high_ranks(tmp_path):
    long_name = "model.diffusion_model.output_blocks.11.1.transformer_blocks.0.attn1.to_q.weight"
    tensors = {long_name: weights(8, 256), "conv.weight": weights(2, 2, 2, 3, 3), "conv.bias": weights(2)}
    out = tmp_path / "out.gguf"
    result = run("quantize", write_gguf(tmp_path / "in.gguf", tensors, "sd1"), out, "Q8_0")
    assert "warning" in result.stderr and long_name in result.stderr
    assert layout_of(out) == [
        ("conv.bias", "F32", [2]),
        ("conv.weight", "F16", [3, 3, 2, 2, 2]),
        (long_name, "Q8_0", [256, 8]),
    ]


@pytest.mark.parametrize(
    ("words", "saying", "status"),
    [
        ("Q9_K", "unknown preset 'Q9_K'", 2),
        ("", "a preset is needed", 2),
        ("Q4_0 many", "THREADS", 2),
        ("Q4_0 --prune-layers 1,x", "--prune-layers", 2),
        ("Q4_0 --prune-layers 8", "no layer 8", 1),
        ("Q4_0 --override-kv a=int:1.5", "KEY=TYPE:VALUE", 2),
        ("Q4_0 --override-kv a=bool:yes", "KEY=TYPE:VALUE", 2),
        ("Q4_0 --tensor-type attn", "REGEX=TYPE", 2),
        ("Q4_0 --output-tensor-type q9", "unknown type", 2),
        ("Q4_0 --tensor-type-file absent.txt", "absent.txt", 1),
        ("Q4_0 --include-weights a --exclude-weights b", "not both", 2),
        ("IQ1_S", "needs an importance matrix", 1),
    ],
)
def test_wrong_arguments_are_named(tmp_path, model, words, saying, status):
    fails("quantize", model, tmp_path / "out.gguf", *words.split(), saying=saying, status=status)
    assert not (tmp_path / "out.gguf").exists()


def test_a_failure_leaves_the_input_and_the_old_output(tmp_path):
    kind, out = Model(), tmp_path / "out.gguf"
    tensors = kind.tensors()
    tensors["blk.1.ffn_up.weight"][2, 3] = np.nan
    model = write_gguf(tmp_path / "in.gguf", tensors, "llama", kind.describe)
    out.write_text("old")
    fails("quantize", model, out, "Q4_K_M", saying=["blk.1.ffn_up.weight", "row 2, column 3"])
    fails("quantize", model, model, "Q4_K_M", saying="same file")
    assert out.read_text() == "old"


@pytest.mark.parametrize(
    ("content", "saying"),
    [
        ("attn=q8_0\r\n".encode("utf-16"), "not UTF-8"),
        ("attn=q8_0".encode("utf-16-le"), "not UTF-8"),
        (b"attn=q8_0 " * 110_000, "limit of 1 MiB"),
    ],
    ids=["UTF-16", "with no mark", "too large"],
)
def test_a_file_of_types_that_is_not_one_is_named(tmp_path, model, content, saying):
    (tmp_path / "types.txt").write_bytes(content)
    fails("quantize", model, "Q4_0", "--tensor-type-file", tmp_path / "types.txt", saying=["types.txt", saying])


def test_patterns_have_a_limit(tmp_path, model):
    (tmp_path / "types.txt").write_text("a=f16\n" * 16385)
    fails("quantize", model, "Q4_0", "--tensor-type-file", tmp_path / "types.txt", saying="limit of 16384")


def test_pruning_keeps_the_keys_that_go_by_layer_true(tmp_path):
    kind = Model(layers=4)

    def describe(writer):
        kind.describe(writer)
        writer.add_leading_dense_block_count(2)
        writer.add_sliding_window_pattern([True, False, False, True])
        writer.add_rope_dimension_sections([1, 2, 3, 4])

    model = write_gguf(tmp_path / "in.gguf", kind.tensors(), "llama", describe)
    run("quantize", model, tmp_path / "out.gguf", "COPY", "--prune-layers", "1,3")
    keys = run_json("inspect", tmp_path / "out.gguf")["metadata"]
    assert keys["llama.attention.sliding_window_pattern"] == [True, False]
    assert (keys["llama.block_count"], keys["llama.leading_dense_block_count"]) == (2, 1)
    assert keys["llama.rope.dimension_sections"] == [1, 2, 3, 4]

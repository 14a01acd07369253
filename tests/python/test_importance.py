"""Importance matrices: both formats, experts, and damaged files."""

import numpy as np
import pytest
from llama_models import Model, write_imatrix, write_legacy_imatrix
from support import fails, peak_mib, read_gguf, run, run_json, weights, write_gguf

KIND = Model(experts=4)
EXPERTS, QUERY = "blk.0.ffn_up_exps.weight", "blk.1.attn_q.weight"


@pytest.fixture
def model(tmp_path):
    return KIND.write(tmp_path / "in.gguf")


def converted(model, *words):
    out = model.with_name("out.gguf")
    run("convert", model, out, "--force", *words)
    return read_gguf(out)


@pytest.mark.parametrize("dtype", ["Q4_0", "Q4_K", "Q3_K", "IQ4_XS", "IQ2_XS"])
def test_each_expert_has_less_error_by_its_own_importance(tmp_path, model, dtype):
    importance, original = KIND.importance(), KIND.tensors()[EXPERTS]

    def error_with(entries):
        got = converted(model, "--type", dtype, "--imatrix", write_imatrix(tmp_path / "imatrix", entries))
        return ((got[EXPERTS] - original) ** 2 * importance[EXPERTS][:, None]).sum(axis=(1, 2))

    assert (error_with(importance) < error_with({EXPERTS: np.roll(importance[EXPERTS], 1, axis=0)})).all()


def test_importance_follows_its_rows_across_panels_and_threads(tmp_path):
    values, importance = weights(3, 700, 768), np.random.default_rng(0).lognormal(0, 2, (3, 768)).astype(np.float32)
    entries = {EXPERTS: importance} | {f"blk.{i}.ffn_up.weight": importance[i : i + 1] for i in range(3)}
    tensors = {EXPERTS: values} | {f"blk.{i}.ffn_up.weight": values[i] for i in range(3)}
    imatrix = write_imatrix(tmp_path / "imatrix", entries)
    got = converted(write_gguf(tmp_path / "in.gguf", tensors), "--type", "Q4_K", "--imatrix", imatrix, "--threads", 3)
    for i in range(3):
        np.testing.assert_array_equal(got[EXPERTS][i], got[f"blk.{i}.ffn_up.weight"])


@pytest.mark.parametrize(("calls", "trailer"), [(4, True), (0, False)])
def test_both_formats_give_the_same_weights(tmp_path, model, calls, trailer):
    wanted = converted(model, "--type", "Q4_K_M", "--imatrix", write_imatrix(tmp_path / "new.dat", KIND.importance()))
    legacy = write_legacy_imatrix(tmp_path / "old.gguf", KIND.importance(), calls, trailer)
    np.testing.assert_equal(converted(model, "--type", "Q4_K_M", "--imatrix", legacy), wanted)
    keys = run_json("inspect", tmp_path / "out.gguf")["metadata"]
    assert keys["quantize.imatrix.entries_count"] == len(KIND.importance())
    assert keys.get("quantize.imatrix.dataset") == ("first.txt" if trailer else None)


def test_an_expert_that_was_never_used_has_uniform_importance(tmp_path, model):
    importance = KIND.importance()
    unused = write_imatrix(tmp_path / "unused", importance, counts={EXPERTS: [4, 0, 4, 4]})
    importance[EXPERTS][1] = 1
    wanted = converted(model, "--type", "Q4_K", "--imatrix", write_imatrix(tmp_path / "uniform", importance))
    np.testing.assert_equal(converted(model, "--type", "Q4_K", "--imatrix", unused), wanted)


def test_a_matrix_that_fits_nothing_is_pointed_out(tmp_path, model):
    imatrix = write_imatrix(tmp_path / "imatrix", {"token_embd.weight": np.ones((1, 7), np.float32)})
    assert "no effect" in run("convert", model, tmp_path / "out.gguf", "--type", "Q4_K", "--imatrix", imatrix).stderr


@pytest.mark.parametrize("write", [write_imatrix, write_legacy_imatrix])
@pytest.mark.parametrize(
    ("values", "saying"),
    [
        (np.ones(128), "128 values, where the tensor needs 256"),
        (np.full(256, np.nan), "not finite"),
        (-np.ones(256), "negative"),
    ],
)
def test_a_wrong_entry_is_named(tmp_path, model, write, values, saying):
    imatrix = write(tmp_path / "imatrix", {QUERY: values.astype(np.float32)[None]})
    fails(
        "convert", model, tmp_path / "out.gguf", "--type", "Q4_K", "--imatrix", imatrix, saying=[imatrix, QUERY, saying]
    )
    assert not (tmp_path / "out.gguf").exists()


def test_other_files_are_refused(tmp_path, model):
    imatrix, out = write_legacy_imatrix(tmp_path / "imatrix", KIND.importance()), tmp_path / "out.gguf"
    whole = imatrix.read_bytes()
    fails("quantize", model, imatrix, "Q4_0", "--imatrix", imatrix, saying="same file")
    fails("quantize", model, out, "Q4_0", "--imatrix", model, saying="not an importance matrix")
    for damaged in [whole[:3], whole[:20], whole[:5000], whole[:-1], b"Some calibration text.\n" * 9, bytes(64)]:
        imatrix.write_bytes(damaged)
        fails("quantize", model, out, "Q4_0", "--imatrix", imatrix, saying=[imatrix, "not an importance matrix"])
    write_gguf(imatrix, {QUERY + ".in_sum2": weights(256)})
    fails("quantize", model, out, "Q4_0", "--imatrix", imatrix, saying=".counts tensor is missing")
    write_imatrix(imatrix, {QUERY: np.ones((1, 256), np.float32)})
    fails("quantize", model, out, "IQ2_XS", "--imatrix", imatrix, saying=["blk.0.attn_k.weight", "no entry"])


def test_memory_does_not_grow_with_the_matrix(tmp_path):
    """With experts it grows with the model. This one is 96 MiB."""
    names, experts, columns = [f"blk.{i}.ffn_up_exps.weight" for i in range(12)], 256, 8192
    model = write_gguf(tmp_path / "in.gguf", dict.fromkeys(names, np.ones((experts, 1, columns), np.float16)))
    matrix = write_legacy_imatrix(tmp_path / "imatrix.dat", dict.fromkeys(names, np.ones((experts, columns), "f4")))

    words = "quantize", model, tmp_path / "out.gguf", "Q4_0", "2"
    assert peak_mib(*words, "--imatrix", matrix) - peak_mib(*words) < 32

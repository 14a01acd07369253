"""--size, --bits and --like."""

import math
import re

import numpy as np
import pytest
from package import ingot
from support import dtypes_of, fails, run, run_json, tensors_of, weights, write_gguf
from whole_models import whole_tensors, write_whole


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_whole(tmp_path_factory.mktemp("whole") / "model")


def bits_of(tensors):
    return 8 * sum(tensor["bytes"] for tensor in tensors) / sum(math.prod(tensor["shape"]) for tensor in tensors)


def planned_bits(source, out, *options):
    tensors = run_json("convert", source, out, "--dry-run", *options)["tensors"]
    return {tensor["name"]: bits_of([tensor]) for tensor in tensors}


@pytest.mark.parametrize("kind", [{}, {"tied": True}, {"experts": 4}, {"layers": 1}], ids=str)
def test_a_budget_is_filled_and_never_passed(tmp_path, kind):
    folder, rng = write_whole(tmp_path / "model", **kind), np.random.default_rng(0)
    rungs = np.unique(rng.uniform(1.9, 9, 40).round(2)).tolist()
    by_bits = run_json("convert", folder, tmp_path / "{type}.gguf", "--bits", ",".join(map(str, rungs)), "--dry-run")
    for bits, output in zip(rungs, by_bits["outputs"], strict=True):
        assert 0.99 * bits <= bits_of(output["tensors"]) <= bits
    sizes = [file["bytes"] + 1234 + i for i, file in enumerate(by_bits["files"])]
    by_size = ingot.convert(folder, tmp_path / "{type}.gguf", size=sizes, dry_run=True)
    for size in sizes:
        assert 0.99 * size <= by_size.files[str(tmp_path / f"{size}.gguf")] <= size


@pytest.mark.parametrize("cut", [(), ("--parts", "3"), ("--split-max-size", "100K")], ids=" ".join)
def test_the_size_counts_every_shard(folder, tmp_path, cut):
    run("convert", folder, tmp_path / "out.gguf", "--size", "0.75MiB", *cut)
    assert 0.99 * 786432 <= sum(path.stat().st_size for path in tmp_path.iterdir()) <= 786432


def test_a_list_gives_the_files_of_single_runs(folder, tmp_path):
    run("convert", folder, tmp_path / "{type}.gguf", "--size", "600K, 900K")
    ingot.convert(folder, tmp_path / "alone.gguf", size="900K")
    assert (tmp_path / "900K.gguf").read_bytes() == (tmp_path / "alone.gguf").read_bytes()
    assert (tmp_path / "600K.gguf").stat().st_size <= 600_000


@pytest.mark.parametrize("option", ["--size", "--bits"])
def test_a_refusal_names_the_least_that_can_be_met(folder, tmp_path, option):
    message = fails("convert", folder, out := tmp_path / "out.gguf", option, "1", saying="cannot be met")
    least = re.search(r"the least is ([\d.]+)", message)[1]
    fails("convert", folder, out, option, f"{0.99 * float(least):.2f}", saying=least)
    run("convert", folder, out, option, least)


def test_probes_find_the_weights_that_matter(tmp_path):
    """A rule sees two equal models. In the second, the first layers' feed-forward halves add next to nothing."""
    tensors, spent = whole_tensors(layers=6), []
    for _ in range(2):
        bits = planned_bits(write_whole(tmp_path / "model", tensors, layers=6), tmp_path / "out.gguf", "--bits", "4.5")
        spent.append(sum(bits[f"blk.{layer}.ffn_up.weight"] for layer in range(3)) / 3)
        for layer in range(3):
            tensors[f"model.layers.{layer}.mlp.down_proj.weight"] *= 1e-3
    assert spent[1] < spent[0] - 0.5


def test_measured_sensitivities_take_the_place_of_probes(folder, tmp_path):
    names = [name for name, bits in planned_bits(folder, tmp_path / "out.gguf", "--type", "Q8_0").items() if bits < 9]
    run("calibrate", folder, matrix := tmp_path / "imatrix.gguf")
    measured = dict.fromkeys(names, 1) | {"blk.1.attn_q.weight": 20, "blk.0.attn_v.weight": 0}
    key = "--set=ingot.calibration.sensitivity.{}=f32:{}"
    run("edit", matrix, *(key.format(*item) for item in measured.items()))
    bits = planned_bits(folder, tmp_path / "out.gguf", "--bits", "4.5", "--imatrix", matrix)
    assert bits["blk.0.attn_v.weight"] < bits["blk.1.attn_output.weight"] < bits["blk.1.attn_q.weight"]
    run("edit", matrix, key.format("output.weight", -1))
    fails(
        "convert", folder, tmp_path / "out.gguf", "--bits", "4", "--imatrix", matrix, saying=["output.weight", matrix]
    )


def test_a_pinned_tensor_keeps_its_type_and_the_mix_is_shown(folder, tmp_path):
    result = run("convert", folder, out := tmp_path / "out.gguf", "--bits", "4", "--tensor-type", "attn_q=Q8_0")
    assert {dtype for name, dtype in dtypes_of(out).items() if "attn_q" in name} == {"Q8_0"}
    assert 3.96 <= bits_of(run_json("inspect", out)["tensors"]) <= 4
    assert re.search(r"attn_q +Q8_0 in 0-2\n", result.stdout) and result.stderr == ""


def test_only_types_that_fit_the_rows_are_chosen(tmp_path):
    folder = write_whole(tmp_path / "model", width=96)
    out = tmp_path / "out.gguf"
    assert run("convert", folder, out, "--bits", "6", "--strict").stderr == ""
    assert set(dtypes_of(out).values()) <= {"F32", "IQ4_NL", "Q4_1", "Q5_0", "Q5_1", "Q8_0"}


def test_no_tensor_grows_past_its_own_type(folder, tmp_path):
    run("convert", folder, source := tmp_path / "in.gguf", "--type", "Q5_K")
    assert "budget is left" in run("convert", source, tmp_path / "out.gguf", "--size", "1G").stdout
    assert tensors_of(tmp_path / "out.gguf") == tensors_of(source)


def test_any_weights_can_be_given_a_budget(tmp_path):
    source = write_gguf(tmp_path / "in.gguf", {f"{i}.weight": weights(8 + i, 256) for i in range(12)})
    assert 2.97 <= bits_of(run_json("convert", source, tmp_path / "out.gguf", "--bits", "3")["tensors"]) <= 3


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        (["out.gguf", "--size", "4X"], "--size needs a size"),
        (["out.gguf", "--size", "0"], "--size needs a size"),
        (["out.gguf", "--bits", "nan"], "--bits needs a number"),
        (["out.gguf", "--bits", "3,4"], "{type}"),
        (["out.gguf", "--bits", "4", "--size", "1G"], "only one of"),
        (["out.gguf", "--like", "a.gguf", "--type", "Q8_0"], "only one of"),
        (["out.safetensors", "--bits", "4"], ".gguf"),
    ],
)
def test_wrong_usage(folder, tmp_path, options, saying):
    fails("convert", folder, *options, saying=saying, status=2, cwd=tmp_path)


def test_like_takes_another_models_types(folder, tmp_path):
    run("convert", folder, other := tmp_path / "other.gguf", "--bits", "3.7", "--effort", "best")
    ingot.convert(folder, out := tmp_path / "out.gguf", like=other, auto_imatrix=True, effort="best")
    assert tensors_of(out) == tensors_of(other)
    run("convert", folder, out, "--like", other, "--tensor-type", r"^output\.w=Q8_0", "--force")
    assert dtypes_of(out) == dtypes_of(other) | {"output.weight": "Q8_0"}


def test_like_says_what_the_other_model_lacks(folder, tmp_path):
    run("convert", write_whole(tmp_path / "short", layers=2, tied=True), other := tmp_path / "q.gguf", "--type", "Q6_K")
    out = tmp_path / "out.gguf"
    assert "no tensor of its name" in run("convert", folder, out, "--like", other).stderr
    assert dtypes_of(out)["output.weight"] == "Q6_K"
    write_gguf(other, {"a.weight": weights(4, 256)})
    fails("convert", folder, out, "--like", other, "--force", saying=[other, "none of the output's tensors"])

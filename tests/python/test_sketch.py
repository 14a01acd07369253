"""--auto-imatrix and `calibrate` with no text. tests/interop compares the estimate with transformers' activations."""

import os

import numpy as np
import pytest
from adapters import Q, factors, write_adapter
from hub_support import ADDRESS, assert_converts_alike, hub_fixture, size_of  # noqa: F401
from llama_models import Model
from package import ingot
from support import dtypes_of, fails, read_gguf, run, run_json, tensors_of, weights, write_gguf
from whole_models import WIDTH, whole_tensors, write_whole

AUTO = ("--type", "Q4_K_M", "--auto-imatrix")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_whole(tmp_path_factory.mktemp("whole") / "model")


def converted(source, path, *options, **how):
    run("convert", source, path, "--force", *options, **how)
    return tensors_of(path)


def test_the_first_layer_reads_the_normalized_embedding(folder, tmp_path):
    run("calibrate", folder, out := tmp_path / "imatrix.gguf")
    tensors, estimate = whole_tensors(), read_gguf(out)
    rows = tensors["model.embed_tokens.weight"][run_json("inspect", out)["metadata"]["ingot.sketch.tokens"]]
    rows = rows / np.sqrt((rows**2).mean(1, keepdims=True) + 1e-6) * tensors["model.layers.0.input_layernorm.weight"]
    squares = (rows**2).mean(0)
    for role in "qkv":
        floor = estimate[f"blk.0.attn_{role}.weight.in_sum2"][0] - squares
        assert floor == pytest.approx(np.median(squares) / 4, rel=0.15)


@pytest.mark.parametrize("kind", [{}, {"tied": True}, {"experts": 4}], ids=str)
def test_calibrate_writes_what_a_folder_and_its_gguf_are_quantized_with(tmp_path, kind):
    folder, out = write_whole(tmp_path / "model", **kind), tmp_path / "out.gguf"
    run("convert", folder, tmp_path / "f32.gguf")
    run("calibrate", folder, matrix := tmp_path / "imatrix.dat")
    wanted = converted(folder, out, "--type", "Q4_K_M", "--imatrix", matrix)
    assert wanted == converted(folder, out, *AUTO) == converted(tmp_path / "f32.gguf", out, *AUTO)
    plain = converted(folder, out, "--type", "Q4_K_M")
    unchanged = {name for name, tensor in plain.items() if tensor == wanted[name] and tensor["dtype"] != "F32"}
    assert unchanged == (set() if kind.get("tied") else {"token_embd.weight"})


def test_each_expert_has_its_own_estimate(tmp_path):
    run("calibrate", write_whole(tmp_path / "model", experts=4), tmp_path / "imatrix.gguf")
    estimate = read_gguf(tmp_path / "imatrix.gguf")
    assert len(np.unique(estimate["blk.1.ffn_down_exps.weight.in_sum2"], axis=0)) == 4
    assert estimate["blk.1.ffn_down_exps.weight.counts"].tolist() == [[1]] * 4


@pytest.mark.parametrize("options", [AUTO, ("--bits", "4")], ids=" ".join)
def test_the_bytes_depend_on_neither_threads_nor_instruction_set(tmp_path, options):
    folder, results = write_whole(tmp_path / "model", layers=1, experts=2), set()
    for threads, isa in enumerate(["portable", "avx2", "avx512"], 1):
        out = tmp_path / f"{isa}.gguf"
        run("convert", folder, out, *options, "--threads", threads, env=os.environ | {"INGOT_ISA": isa})
        results.add(out.read_bytes())
    assert len(results) == 1


def test_an_adapter_is_merged_first(folder, tmp_path):
    adapter = write_adapter(tmp_path / "adapter", factors(Q, WIDTH, WIDTH))
    run("convert", folder, f"{tmp_path}/merged/", "--lora", adapter)
    merged = converted(folder, out := tmp_path / "out.gguf", *AUTO, "--lora", adapter)
    assert merged == converted(tmp_path / "merged", out, *AUTO)
    assert merged["blk.0.attn_output.weight"] != converted(folder, out, *AUTO)["blk.0.attn_output.weight"]


def test_transformers_names_get_the_same_estimate(tmp_path):
    folder, options = write_whole(tmp_path / "model", experts=2), ("--type", "Q4_K", "--auto-imatrix")
    run("convert", folder, tmp_path / "llama.gguf", *options)
    run("convert", folder, tmp_path / "kept.gguf", *options, "--keep-names")
    llama, kept = read_gguf(tmp_path / "llama.gguf"), read_gguf(tmp_path / "kept.gguf")
    assert np.array_equal(kept["model.layers.2.self_attn.o_proj.weight"], llama["blk.2.attn_output.weight"])
    expert = kept["model.layers.1.block_sparse_moe.experts.1.w2.weight"]
    assert np.array_equal(expert, llama["blk.1.ffn_down_exps.weight"][1])


@pytest.mark.parametrize("from_gguf", [False, True])
def test_a_scheme_uses_the_estimate(tmp_path, from_gguf):
    folder = write_whole(tmp_path / "model", experts=2)
    run("convert", folder, tmp_path / "f32.gguf")
    run("calibrate", folder, matrix := tmp_path / "imatrix.gguf")
    source, options = (tmp_path / "f32.gguf", ["--hf-names"]) if from_gguf else (folder, [])
    plain = converted(source, f"{tmp_path}/plain/", "--scheme", "int4", *options)
    weighted = converted(source, f"{tmp_path}/weighted/", "--scheme", "int4", "--auto-imatrix", *options)
    assert all((plain[name] != weighted[name]) == ("_proj" in name or ".experts." in name) for name in plain)
    assert weighted == converted(source, f"{tmp_path}/file/", "--scheme", "int4", "--imatrix", matrix, *options)


def test_lists_and_parts_have_the_bytes_of_single_runs(folder, tmp_path):
    run("convert", folder, tmp_path / "{type}.gguf", "--type", "Q8_0,Q4_K_M", "--auto-imatrix")
    alone = converted(folder, tmp_path / "alone.gguf", *AUTO)
    assert tensors_of(tmp_path / "Q4_K_M.gguf") == alone
    for part in (2, 1):
        run("convert", folder, tmp_path / "cut.gguf", *AUTO, "--parts", 2, "--part", part)
    assert tensors_of(tmp_path / "cut-00001-of-00002.gguf") == alone


@pytest.mark.parametrize("preset", ["IQ1_S", "IQ2_XS", "IQ3_XXS"])
def test_the_smallest_presets_need_no_file(folder, tmp_path, preset):
    fails("convert", folder, tmp_path / "out.gguf", "--preset", preset, saying="--auto-imatrix")
    assert run("convert", folder, tmp_path / "out.gguf", "--preset", preset, "--auto-imatrix").stderr == ""
    assert preset in dtypes_of(tmp_path / "out.gguf").values()


def test_the_hub_is_read_once_and_a_dry_run_reads_no_weights(hub, tmp_path):
    """The model is larger than all that a remote source keeps in memory."""
    layer = {name: values.astype(np.float16) for name, values in whole_tensors(1, 1024).items()}
    tensors = {name.replace(".0.", f".{i}."): values for i in range(14) for name, values in layer.items()}
    hub.publish("acme/tiny", folder := write_whole(tmp_path / "tiny", tensors, layers=14, width=1024))
    run("convert", ADDRESS, "out.gguf", *AUTO, "--dry-run")
    before = hub.sent
    assert before < size_of(folder) / 100
    assert_converts_alike(ADDRESS, folder, *AUTO)
    assert hub.sent - before < 1.01 * size_of(folder)


@pytest.mark.parametrize("is_llama", [False, True])
def test_a_model_that_cannot_be_followed_goes_without_and_says_so(tmp_path, is_llama):
    source = tmp_path / "in.gguf"
    Model().write(source) if is_llama else write_gguf(source, {"a.weight": weights(4, 256)})
    assert "importance is not estimated" in run("convert", source, tmp_path / "out.gguf", *AUTO).stderr
    assert tensors_of(tmp_path / "out.gguf") == converted(source, tmp_path / "plain.gguf", "--type", "Q4_K_M")
    fails("calibrate", source, tmp_path / "imatrix.gguf", saying=["cannot estimate importance", source])


@pytest.mark.parametrize("options", [AUTO, ("--bits", "5")], ids=" ".join)
def test_values_that_are_not_finite_are_blamed_on_their_tensor(tmp_path, options):
    tensors = whole_tensors()
    tensors["model.layers.1.mlp.up_proj.weight"][3, 5] = np.nan
    fails("convert", write_whole(tmp_path / "model", tensors), tmp_path / "out.gguf", *options, saying="blk.1.ffn_up")


def test_an_overflow_leaves_importance_uniform(tmp_path):
    tensors = whole_tensors()
    tensors["model.layers.1.post_attention_layernorm.weight"][:] = 1e30
    run("calibrate", folder := write_whole(tmp_path / "model", tensors), tmp_path / "imatrix.gguf")
    assert (read_gguf(tmp_path / "imatrix.gguf")["blk.2.attn_q.weight.in_sum2"] == 1).all()
    assert "rule of thumb" in run("convert", folder, tmp_path / "out.gguf", "--bits", "5").stdout


def test_options_that_contradict_it_or_leave_it_idle_are_reported(folder, tmp_path):
    out = tmp_path / "out.gguf"
    fails("convert", folder, out, *AUTO, "--imatrix", "file", saying="not both", status=2)
    assert "--auto-imatrix has no effect" in run("convert", folder, out, "--type", "Q8_0", "--auto-imatrix").stderr
    fails("calibrate", folder, out, saying="--force")


def test_python_shows_progress_and_can_stop_it(folder, tmp_path):
    reports = []
    ingot.calibrate(folder, tmp_path / "python.gguf", progress=lambda *report: reports.append(report))
    run("calibrate", folder, tmp_path / "command.gguf")
    assert (tmp_path / "python.gguf").read_bytes() == (tmp_path / "command.gguf").read_bytes()
    assert reports == sorted(reports) and reports[0][0] < reports[-1][0] == reports[-1][1]

    def stop(done, total):
        if done > total / 4:
            raise KeyboardInterrupt

    for options in ({"type": "Q4_K_M", "auto_imatrix": True}, {"bits": 4}):
        with pytest.raises(KeyboardInterrupt):
            ingot.convert(folder, tmp_path / "stopped.gguf", progress=stop, **options)
    assert not (tmp_path / "stopped.gguf").exists()

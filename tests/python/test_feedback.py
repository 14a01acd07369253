"""--calibration: error feedback in every format, and what is done about a bad file."""

import os
from dataclasses import replace

import numpy as np
import pytest
from calibrations import inputs_of, random_inputs, write_calibration
from checkpoint_support import decoded
from hf_folders import write_folder
from llama_models import keys_of, write_imatrix
from package import ingot
from support import fails, peak_mib, read_gguf, run, run_json, weights, write_gguf

QUERY, KEY, EXPERTS = "blk.0.attn_q.weight", "blk.0.attn_k.weight", "blk.0.ffn_up_exps.weight"
TENSORS = {QUERY: weights(150, 1024), KEY: weights(3, 1024, seed=1), EXPERTS: weights(3, 21, 1024, seed=2)}
INPUTS = inputs_of(TENSORS)
CODED = [
    "Q4_0",
    "Q4_1",
    "Q5_0",
    "Q5_1",
    "Q8_0",
    "Q2_K",
    "Q3_K",
    "Q4_K",
    "Q5_K",
    "Q6_K",
    "IQ4_NL",
    "IQ4_XS",
    "MXFP4",
    "NVFP4",
]
GRIDS = ["IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S"]


@pytest.fixture
def model(tmp_path):
    return write_gguf(tmp_path / "in.gguf", TENSORS, "llama")


@pytest.fixture
def calibration(tmp_path):
    return write_calibration(tmp_path / "calibration.gguf", INPUTS, TENSORS)


def converted(model, dtype, *words, **options):
    out = model.with_name("out.gguf")
    run("convert", model, out, "--force", "--type", dtype, "--tensor-type", f".={dtype}", *words, **options)
    return read_gguf(out)


def notes_of(model, *words):
    result = run("convert", model, model.with_name("out.gguf"), "--force", "--type", "Q4_K", *words)
    return result.stdout + result.stderr


@pytest.mark.parametrize("dtype", CODED + GRIDS)
def test_the_error_of_each_matrix_falls(model, calibration, dtype):
    plain, fed = (converted(model, dtype, option, calibration) for option in ("--imatrix", "--calibration"))
    for name in (QUERY, EXPERTS):
        ratios = INPUTS[name].error(fed[name], TENSORS[name]) / INPUTS[name].error(plain[name], TENSORS[name])
        assert max(ratios) < (0.65 if dtype in GRIDS else 0.45)


def test_bytes_depend_on_neither_threads_nor_instruction_set_nor_other_outputs(model, calibration, tmp_path):
    dtypes, pattern = ["Q4_0", "Q3_K", "IQ2_XS", "F16"], tmp_path / "{type}.gguf"
    run("convert", model, pattern, "--type", ",".join(dtypes), "--calibration", calibration, "--threads", 3)
    for dtype, isa in zip(dtypes, ["portable", "avx2", "avx2", "avx2"], strict=True):
        words = ["--type", dtype, "--calibration", calibration, "--threads", 1, "--force"]
        run("convert", model, tmp_path / "alone.gguf", *words, env=os.environ | {"INGOT_ISA": isa})
        assert (tmp_path / "alone.gguf").read_bytes() == (tmp_path / f"{dtype}.gguf").read_bytes()
    ingot.convert(model, tmp_path / "python.gguf", type="Q4_0", calibration=calibration)
    assert (tmp_path / "python.gguf").read_bytes() == (tmp_path / "Q4_0.gguf").read_bytes()
    assert keys_of(tmp_path / "python.gguf")["quantize.imatrix.dataset"][1] == "text.txt"


def test_shared_factors_serve_both_weights(model, tmp_path):
    inputs = INPUTS | {KEY: INPUTS[QUERY]}
    wanted = converted(model, "Q4_K", "--calibration", write_calibration(tmp_path / "own", inputs))
    shared = write_calibration(tmp_path / "shared", inputs, shares={KEY: QUERY})
    np.testing.assert_equal(converted(model, "Q4_K", "--calibration", shared), wanted)


def test_parts_of_different_calibrations_do_not_pass_for_one_set(model, calibration, tmp_path):
    other = write_calibration(tmp_path / "other", INPUTS | {KEY: replace(INPUTS[KEY], factors=INPUTS[QUERY].factors)})
    hashes = set()
    for file in (calibration, other):
        run("convert", model, tmp_path / "p.gguf", "--type", "Q4_K", "--calibration", file, "--parts", 2, "--force")
        hashes.add(keys_of(tmp_path / "p-00001-of-00002.gguf")["ingot.plan"][1])
    assert len(hashes) == 2


def test_memory_does_not_grow_with_the_number_of_experts(tmp_path):
    """The gains of them all would take 96 MiB."""
    tensors = {EXPERTS: weights(64, 1, 2048)}
    file = write_calibration(tmp_path / "calibration", inputs_of(tensors))
    model = write_gguf(tmp_path / "in.gguf", tensors, "llama")
    words = "convert", model, tmp_path / "out.gguf", "--type", "Q4_K", "--force", "--threads", "2"
    assert peak_mib(*words, "--calibration", file) - peak_mib(*words) < 32


# ---- Statistics that say too little


def test_missing_correlations_leave_importance_alone(model, tmp_path):
    lacking = write_calibration(tmp_path / "lacking", INPUTS | {QUERY: replace(INPUTS[QUERY], factors=None)})
    assert f"no correlations for 1 weight(s), such as '{QUERY}'" in notes_of(model, "--calibration", lacking)
    wanted = converted(model, "Q4_K", "--imatrix", lacking)
    np.testing.assert_equal(converted(model, "Q4_K", "--calibration", lacking)[QUERY], wanted[QUERY])

    imatrix = write_imatrix(tmp_path / "imatrix", {name: own.importance for name, own in INPUTS.items()})
    assert "warning: the calibration has no correlations" in notes_of(model, "--calibration", imatrix)
    np.testing.assert_equal(converted(model, "Q4_K", "--calibration", imatrix), wanted)


@pytest.mark.parametrize("tokens", [0, 1000])
def test_an_expert_that_saw_no_text_or_one_token_over_and_over_is_rounded_plainly(model, tmp_path, tokens):
    own = random_inputs(TENSORS[EXPERTS].shape)
    own.counts[1], own.importance[1], own.factors[1] = tokens, 1, 0
    own.factors[1, 0] = np.sign(own.factors[0, 0]) * (tokens > 0)
    file = write_calibration(tmp_path / "unseen", INPUTS | {EXPERTS: own})
    assert "importance alone" in notes_of(model, "--calibration", file)
    plain, fed = (converted(model, "Q4_K", option, file)[EXPERTS] for option in ("--imatrix", "--calibration"))
    assert np.mean(plain[1] == fed[1]) > 0.999 > np.mean(plain[0] == fed[0])


@pytest.mark.parametrize("dtype", ["Q4_K", "IQ2_S"])
@pytest.mark.parametrize(("importance", "factor"), [(0, 0.1), (1, 0.35), (1e30, 65504), (1e-44, 1e-7)])
def test_extreme_statistics_give_a_sound_model(model, tmp_path, dtype, importance, factor):
    own = random_inputs(TENSORS[QUERY].shape)
    own.importance[:], own.factors[:] = importance, factor
    got = converted(model, dtype, "--calibration", write_calibration(tmp_path / "singular", {QUERY: own}))[QUERY]
    plain = converted(model, dtype)[QUERY]
    assert np.std(got - TENSORS[QUERY]) < 1.1 * np.std(plain - TENSORS[QUERY])


# ---- Files that are refused


def refused(model, file, *saying):
    fails("convert", model, model.with_name("no.gguf"), "--type", "Q4_K", "--calibration", file, saying=[file, *saying])
    assert not model.with_name("no.gguf").exists()


def test_a_calibration_of_another_model_is_refused(model, tmp_path):
    others = {name: weights(*values.shape, seed=9) for name, values in TENSORS.items()}
    file = tmp_path / "other"
    refused(model, write_calibration(file, INPUTS, others), "another model (measured)", QUERY)
    refused(model, write_calibration(file, INPUTS, architecture="qwen2"), "another model", "qwen2, not llama")
    refused(model, write_calibration(file, {"blk.9.x.weight": INPUTS[KEY]}), "another model", "in common")
    for shape in [(1, 512), (2, 1, 512)]:
        refused(model, write_calibration(file, INPUTS | {KEY: random_inputs(shape)}), "another model", KEY)

    tuned = {name: values + others[name] / 4 for name, values in TENSORS.items()} | {KEY: others[KEY]}
    converted(model, "Q4_K", "--calibration", write_calibration(file, INPUTS, tuned))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("part", ["importance", "factors", "counts", "sample", "sensitivity"])
def test_values_that_are_not_finite_are_refused(model, tmp_path, part, value):
    own, sampled = random_inputs(TENSORS[EXPERTS].shape), TENSORS[EXPERTS].copy()
    if part != "sensitivity":
        (sampled[0, 0, :256] if part == "sample" else getattr(own, part)).flat[-1] = value
    sensitivity = value if part == "sensitivity" else 1
    file = write_calibration(tmp_path / "bad", {EXPERTS: own}, {EXPERTS: sampled}, sensitivity=sensitivity)
    refused(model, file, EXPERTS, "not finite")


def test_other_faults_are_refused(model, calibration, tmp_path):
    file = tmp_path / "bad"
    refused(model, write_calibration(file, INPUTS, version=2), "version 2")
    for factors, saying in [
        (np.zeros((1, 4, 512), np.float16), "its shape"),
        (np.zeros((1, 4, 1024), np.int32), "not F16"),
        (np.zeros((1, 4097, 1024), np.float16), "limit"),
    ]:
        refused(model, write_calibration(file, {KEY: replace(INPUTS[KEY], factors=factors)}), KEY, saying)
    refused(model, write_calibration(file, INPUTS, shares={KEY: EXPERTS}), KEY, "another size")
    file.write_bytes(calibration.read_bytes()[:-2000])
    refused(model, file)
    words = ["convert", model, tmp_path / "no.gguf", "--calibration", calibration]
    fails(*words, "--imatrix", calibration, saying="not both", status=2)
    fails("convert", model, calibration, "--force", "--calibration", calibration, saying="same file")
    assert "--calibration has no effect" in run(*words, "--type", "F16").stderr


@pytest.mark.parametrize("dtype", ["Q4_K", "IQ2_S"])
def test_a_weight_that_cannot_be_stored_is_named(calibration, tmp_path, dtype):
    values = TENSORS[QUERY].copy()
    values[140, 300] = 1e30
    model = write_gguf(tmp_path / "large.gguf", {QUERY: values}, "llama")
    words = ["--type", dtype, "--tensor-type", f".={dtype}", "--calibration", calibration]
    fails("convert", model, tmp_path / "no.gguf", *words, saying=[QUERY, "row 140, column 300"])
    got = converted(model, dtype, "--calibration", calibration, "--saturate")[QUERY]
    assert np.isfinite(got).all() and got[140, 300] > 1e6


# ---- Schemes, whose weights have transformers' names

WIDTH = 256
PLACES = {f"self_attn.{role}_proj": f"attn_{role}" for role in "qkv"} | {"self_attn.o_proj": "attn_output"}
EXPERT_PLACES = {"w1": "gate", "w2": "down", "w3": "up"}


@pytest.fixture(scope="module")
def mixtral(tmp_path_factory):
    """The folder, its tensors, its calibration, and the inputs of each linear module."""
    root, layer = tmp_path_factory.mktemp("mixtral"), "model.layers.0."
    experts = [(f"block_sparse_moe.experts.{e}.{w}", e, w) for e in range(2) for w in EXPERT_PLACES]
    shapes = {"model.embed_tokens": (264, WIDTH), "lm_head": (264, WIDTH), "model.norm": (WIDTH,)}
    shapes |= {layer + name: (WIDTH,) for name in ("input_layernorm", "post_attention_layernorm")}
    shapes |= {layer + name: (WIDTH, WIDTH) for name in [*PLACES, *(name for name, _, _ in experts)]}
    shapes |= {layer + "block_sparse_moe.gate": (2, WIDTH)}
    tensors = {f"{name}.weight": weights(*shape, seed=i) for i, (name, shape) in enumerate(shapes.items())}
    settings = {"architectures": ["MixtralForCausalLM"], "num_local_experts": 2, "num_key_value_heads": 4}
    folder = write_folder(root / "model", tensors, hidden_size=WIDTH, intermediate_size=WIDTH, **settings)
    run("convert", folder, root / "model.gguf")
    llama = read_gguf(root / "model.gguf")
    inputs = inputs_of(llama)
    modules = {f"{layer}{name}.weight": inputs[f"blk.0.{place}.weight"] for name, place in PLACES.items()}
    for name, e, w in experts:
        own = inputs[f"blk.0.ffn_{EXPERT_PLACES[w]}_exps.weight"]
        modules[f"{layer}{name}.weight"] = type(own)(own.importance[[e]], own.factors[[e]], own.counts[[e]])
    return folder, tensors, write_calibration(root / "calibration.gguf", inputs, llama), modules


def in_scheme(source, out, scheme, *words):
    run("convert", source, f"{out}/", "--scheme", scheme, "--force", *words)
    return decoded(out, out.parent)


@pytest.mark.parametrize("scheme", ["int4", "nvfp4", "nf4"])
def test_schemes_gain_from_importance_and_again_from_feedback(mixtral, tmp_path, scheme):
    folder, tensors, file, modules = mixtral
    options = [[], ["--imatrix", file], ["--calibration", file, "--threads", 3]]
    results = [in_scheme(folder, tmp_path / "out", scheme, *words) for words in options]
    for name, inputs in modules.items():
        if scheme != "nf4" or "experts" not in name:
            plain, weighted, fed = (inputs.error(result[name], tensors[name])[0] for result in results)
            assert weighted < 0.95 * plain and fed < 0.5 * weighted, name

    wanted = (tmp_path / "out/model.safetensors").read_bytes()
    words = ["--scheme", scheme, "--calibration", file, "--threads", 1]
    run("convert", folder, f"{tmp_path}/other/", *words, env=os.environ | {"INGOT_ISA": "avx2"})
    assert (tmp_path / "other/model.safetensors").read_bytes() == wanted


def test_a_gguf_gives_a_scheme_what_its_folder_does(mixtral, tmp_path):
    folder, _, file, modules = mixtral
    wanted = in_scheme(folder, tmp_path / "a", "int4", "--calibration", file)
    got = in_scheme(folder.with_name("model.gguf"), tmp_path / "b", "int4", "--calibration", file, "--hf-names")
    for name in modules:
        np.testing.assert_equal(got[name], wanted[name])


def test_schemes_say_what_they_did_with_a_calibration(mixtral, calibration, tmp_path):
    folder, _, file, modules = mixtral
    words = ["convert", folder, f"{tmp_path}/out/", "--dry-run", "--calibration"]
    assert f"{len(modules)} weight(s) are rounded with error feedback" in str(
        run_json(*words, file, "--scheme", "int4")
    )
    assert "--scheme fp8 does not use it" in run(*words, file, "--scheme", "fp8").stderr
    fails(*words, calibration, "--scheme", "int4", saying="another model")

"""--scheme writes a folder whose values are the nearest that its scales allow."""

import os
import re

import ml_dtypes
import numpy as np
import pytest
from checkpoint_layers import E2M1, load, save, save_folder, spread
from checkpoint_support import assert_same_values, config_of, decoded, layer_of
from hf_folders import write_folder
from support import fails, relative_rmse, run, weights

ERRORS = {"fp8-block": 0.03, "fp8": 0.03, "int4": 0.12, "nvfp4": 0.11, "nf4": 0.1}
E4M3 = np.arange(256, dtype=np.uint8).view(ml_dtypes.float8_e4m3fn).astype(np.float32)
PLAIN = ["model.embed_tokens.weight", "lm_head.weight", "model.layers.0.mlp.gate.weight"]


def source_of(scratch, tensors):
    return save_folder(scratch / "in", tensors, {"model_type": "llama", "dtype": "bfloat16"})


def write(source, scratch, scheme, *options, name="out"):
    run("convert", source, f"{scratch}/{name}/", "--scheme", scheme, *options)
    return scratch / name


def levels_and_scales(scheme, stored, shape):
    if scheme == "fp8-block":
        return E4M3[~np.isnan(E4M3)], spread(stored["w.weight_scale_inv"], shape, 128, 128)
    if scheme == "nf4":
        return stored["w.weight.quant_map"], stored["w.weight.absmax"].repeat(64)[: np.prod(shape)].reshape(shape)
    scales = spread(stored["w.weight_scale"], shape, 1, shape[1] // stored["w.weight_scale"].shape[1])
    if scheme == "nvfp4":
        return E2M1, scales / stored["w.weight_global_scale"]
    return (np.arange(-8, 8) if scheme == "int4" else E4M3[~np.isnan(E4M3)]), scales


def assert_nearest(scheme, folder, original, scratch):
    got = decoded(folder, scratch)["w.weight"]
    levels, scales = levels_and_scales(scheme, load(folder / "model.safetensors"), original.shape)
    assert (scales > 0).all()
    levels, scaled = np.unique(levels), original.astype(np.float64) / scales
    nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, scaled)]
    assert (np.abs(got / scales - scaled) <= np.abs(nearest - scaled) + 1e-6 * np.abs(scaled) + 1e-7).all()
    assert relative_rmse(got, original.astype(np.float32)) < ERRORS[scheme]


@pytest.mark.parametrize("scheme", ERRORS)
@pytest.mark.parametrize(
    ("shape", "dtype"), [((130, 8448), ml_dtypes.bfloat16), ((300, 384), np.float16), ((3, 70_016), np.float32)]
)
def test_values_are_rounded_to_nearest(scheme, shape, dtype, tmp_path):
    original = weights(*shape).astype(dtype)
    original[1], original[2, :128] = 0, 0
    assert_nearest(scheme, write(source_of(tmp_path, {"w.weight": original}), tmp_path, scheme), original, tmp_path)


@pytest.mark.parametrize("scheme", ["fp8-block", "fp8", "nf4"])
def test_any_shape(scheme, tmp_path):
    original = weights(1001, 333)
    assert_nearest(scheme, write(source_of(tmp_path, {"w.weight": original}), tmp_path, scheme), original, tmp_path)


@pytest.mark.parametrize("scheme", ERRORS)
def test_only_linear_layers_change(scheme, tmp_path):
    kept = {name: weights(8, 128).astype(ml_dtypes.bfloat16) for name in PLAIN}
    kept |= {"model.norm.weight": weights(128), "w.bias": weights(8), "steps": np.arange(6).reshape(2, 3)}
    source = source_of(tmp_path, kept | {"w.weight": weights(8, 128)})
    (source / "tokenizer.json").write_text("{}")
    folder = write(source, tmp_path, scheme.upper())
    stored, config = load(folder / "model.safetensors"), config_of(folder)
    assert_same_values({name: stored[name] for name in kept}, kept)
    settings = config.pop("quantization_config")
    (skipped,) = (
        settings[key] for key in ("ignore", "modules_to_not_convert", "llm_int8_skip_modules") if key in settings
    )
    assert sorted(skipped) == sorted(name.removesuffix(".weight") for name in PLAIN)
    assert config == config_of(source)
    assert (folder / "tokenizer.json").exists()


@pytest.mark.parametrize("scheme", ERRORS)
def test_same_bytes_however_the_work_is_cut(scheme, tmp_path):
    layer = layer_of("AWQ", 1032, 1152)
    packed, plain = layer.save(tmp_path / "packed"), tmp_path / "plain"
    run("convert", packed, f"{plain}/")
    wanted = (write(plain, tmp_path, scheme, "--threads", 1) / "model.safetensors").read_bytes()
    assert (write(packed, tmp_path, scheme, "--threads", 5, name="again") / "model.safetensors").read_bytes() == wanted
    run("convert", plain, f"{tmp_path}/portable/", "--scheme", scheme, env=os.environ | {"INGOT_ISA": "portable"})
    assert (tmp_path / "portable" / "model.safetensors").read_bytes() == wanted
    for part in (2, 1):
        write(plain, tmp_path, scheme, "--parts", 2, "--part", part, name="parts")
    run("diff", tmp_path / "out", tmp_path / "parts")


def test_requantizing_replaces_the_old_configuration(tmp_path):
    source = layer_of("GPTQ 4-bit", 32, 128).save(tmp_path / "in")
    (source / "quantize_config.json").write_text("{}")
    assert "requantizing" in run("convert", source, f"{tmp_path}/out/", "--scheme", "fp8").stderr
    assert config_of(tmp_path / "out")["quantization_config"]["quant_method"] == "compressed-tensors"
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["config.json", "model.safetensors"]


def test_lone_file_gets_a_configuration(tmp_path):
    save(tmp_path / "in.safetensors", {"w.weight": weights(8, 128)})
    run("diff", tmp_path / "in.safetensors", write(tmp_path / "in.safetensors", tmp_path, "nf4"), "--tolerance", 0.1)


def test_rows_that_fit_no_whole_group_fall_back(tmp_path):
    tensors = {f"w{columns}.weight": weights(8, columns) for columns in (128, 192, 96, 100)}
    source = source_of(tmp_path, tensors)
    warnings = run("convert", source, f"{tmp_path}/out/", "--scheme", "int4").stderr
    assert all(text in warnings for text in ("groups of 64", "groups of 32", "falls back to F32"))
    settings = config_of(tmp_path / "out")["quantization_config"]
    assert settings["ignore"] == ["lm_head", "w100"]
    assert [group["weights"]["group_size"] for group in settings["config_groups"].values()] == [32]
    run("diff", source, tmp_path / "out", "--tolerance", 0.12)
    fails("convert", source, f"{tmp_path}/strict/", "--scheme", "int4", "--strict", saying=["w192.weight", "128"])


@pytest.mark.parametrize(("name", "scheme", "saying"), [("w", "fp8-block", "no GPU"), ("c_attn", "nf4", "Conv1D")])
def test_layers_that_transformers_gets_wrong_have_a_warning(name, scheme, saying, tmp_path):
    source = source_of(tmp_path, {name + ".weight": weights(64, 192)})
    assert saying in run("convert", source, f"{tmp_path}/out/", "--scheme", scheme).stderr


def is_listed(folder, module):
    """As transformers reads each scheme's list."""
    settings = config_of(folder)["quantization_config"]
    if "ignore" in settings:
        return any(re.match(p[3:], module) if p.startswith("re:") else p == module for p in settings["ignore"])
    skipped = settings.get("modules_to_not_convert") or settings["llm_int8_skip_modules"]
    return any(re.match(p + r"(\.|$)", module) or module.endswith(p) for p in skipped)


@pytest.mark.parametrize("scheme", ["fp8-block", "int4", "nf4"])
@pytest.mark.parametrize(
    ("embedding", "linear", "head"),
    [
        ("model.decoder.embed_tokens", "model.decoder.layers.0.fc1", "proj_out"),
        ("bert.embeddings.word_embeddings", "bert.encoder.layer.0.output.dense", "cls.predictions.decoder"),
        ("model.embeddings.tok_embeddings", "head.dense", "decoder"),
        ("language_model.shared", "language_model.decoder.block.0.q", "language_model.lm_head"),
    ],
)
def test_tied_head_is_listed_as_plain(scheme, embedding, linear, head, tmp_path):
    source = source_of(tmp_path, {name + ".weight": weights(128, 128) for name in (embedding, linear)})
    folder = write(source, tmp_path, scheme)
    assert is_listed(folder, head) and not is_listed(folder, linear)


@pytest.mark.parametrize("scheme", ["fp8-block", "int4", "nf4"])
def test_plain_module_is_listed_under_any_wrapper(scheme, tmp_path):
    names = ["tower.layers.0.fc2", "tower.layers.0.fc1", "text.layers.0.fc2"]
    source = source_of(tmp_path, {name + ".weight": weights(128, 128) for name in names})
    folder = write(source, tmp_path, scheme, "--tensor-type", "tower.*fc1=F32")
    assert [is_listed(folder, "model." + name) for name in names] == [False, True, False]


EXPERTS, ATTENTION = "model.layers.0.mlp.experts", "model.layers.0.self_attn"


@pytest.mark.parametrize("scheme", ["fp8-block", "int4", "nf4"])
def test_stacked_experts_are_listed_as_plain(scheme, tmp_path):
    tensors = {f"{EXPERTS}.down_proj": weights(2, 128, 128), f"{ATTENTION}.o_proj.weight": weights(128, 128)}
    result = run("convert", source_of(tmp_path, tensors), f"{tmp_path}/out/", "--scheme", scheme)
    assert "stacked experts are not quantized" in result.stderr
    assert is_listed(tmp_path / "out", EXPERTS) and is_listed(tmp_path / "out", f"{EXPERTS}.0.down_proj")
    assert not is_listed(tmp_path / "out", f"{ATTENTION}.o_proj")


@pytest.mark.parametrize(("scheme", "options"), [("nf4", []), ("fp8-block", ["--tensor-type", r"experts\.1=F32"])])
def test_experts_stay_plain_together(scheme, options, tmp_path):
    experts = {f"{EXPERTS}.{i}.down_proj.weight": weights(128, 128) for i in range(2)}
    source = source_of(tmp_path, experts | {f"{ATTENTION}.o_proj.weight": weights(128, 128)})
    assert (
        "experts are not quantized" in run("convert", source, f"{tmp_path}/out/", "--scheme", scheme, *options).stderr
    )
    stored = load(tmp_path / "out" / "model.safetensors")
    assert_same_values({name: stored[name] for name in experts}, experts)
    assert is_listed(tmp_path / "out", EXPERTS)


@pytest.mark.parametrize(
    ("rows", "options", "warns"),
    [((128, 64, 64), [], True), ((128, 128, 64), [], False), ((128, 128, 128), ["--tensor-type", "v_proj=F32"], True)],
)
def test_fused_layers_that_vllm_refuses_have_a_warning(rows, options, warns, tmp_path):
    tensors = {f"{ATTENTION}.{x}_proj.weight": weights(count, 128) for x, count in zip("qkv", rows, strict=True)}
    result = run("convert", source_of(tmp_path, tensors), f"{tmp_path}/out/", "--scheme", "fp8-block", *options)
    assert ("vLLM" in result.stderr) == warns


def test_configuration_loses_the_name_of_the_old_weights(tmp_path):
    source = save_folder(tmp_path / "in", {"w": weights(2)}, {"a": 1, "transformers_weights": "model.safetensors"})
    run("convert", source, f"{tmp_path}/out/")
    assert config_of(tmp_path / "out") == {"a": 1}


def test_tensor_type_overrules_the_scheme(tmp_path):
    source = source_of(tmp_path, {"a.weight": weights(8, 128), "b.weight": weights(8, 128)})
    folder = write(source, tmp_path, "fp8", "--tensor-type", "^a=F16")
    assert load(folder / "model.safetensors")["a.weight"].dtype == np.float16
    assert "a" in config_of(folder)["quantization_config"]["ignore"]


def test_fused_layers_share_their_global_scale(tmp_path):
    names = ["0.q_proj", "0.k_proj", "0.v_proj", "0.o_proj", "1.q_proj"]
    source = source_of(tmp_path, {f"{n}.weight": np.full((4, 16), i + 1, np.float32) for i, n in enumerate(names)})
    stored = load(write(source, tmp_path, "nvfp4") / "model.safetensors")
    peaks = [6 * 448 / stored[name + ".weight_global_scale"].item() for name in names]
    assert peaks == pytest.approx([3, 3, 3, 4, 5])


@pytest.mark.parametrize("scheme", ERRORS)
def test_zeros_and_extremes_stay_finite(scheme, tmp_path):
    tensors = {f"w{i}.weight": np.full((2, 128), value, np.float32) for i, value in enumerate([0, 1e-44, -2.9e38])}
    got = decoded(write(source_of(tmp_path, tensors), tmp_path, scheme), tmp_path)
    for name, values in tensors.items():
        np.testing.assert_allclose(got[name], values, rtol=0.07, atol=1e-38)


@pytest.mark.parametrize("scheme", ERRORS)
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_value_that_is_not_finite_is_refused(scheme, bad, tmp_path):
    values = weights(384, 256)
    values[200, 77] = bad
    words = ["convert", source_of(tmp_path, {"w.weight": values}), f"{tmp_path}/out/", "--scheme", scheme]
    fails(*words, saying=["w.weight", "row 200, column 77", "not finite"])
    assert not (tmp_path / "out").exists()


def test_requests_that_make_no_sense(tmp_path):
    source = source_of(tmp_path, {"w.weight": weights(8, 128), "w.weight_scale": weights(1)})
    out = f"{tmp_path}/out/"
    fails("convert", source, out, "--scheme", "gptq", saying="nvfp4", status=2)
    fails("convert", source, out, "--scheme", "nf4", "--raw", saying="--raw", status=2)
    fails("convert", source, tmp_path / "out.safetensors", "--scheme", "nf4", saying="folder", status=2)
    fails("convert", source, out, "--scheme", "nf4", "--include", "scale", saying="no linear layer")
    fails("convert", source, out, "--scheme", "fp8", saying=["w.weight_scale", "--exclude"])


def test_gguf_goes_straight_to_a_scheme(tmp_path):
    run("convert", write_folder(tmp_path / "in"), tmp_path / "model.gguf")
    folder = write(tmp_path / "model.gguf", tmp_path, "nvfp4", "--hf-names")
    assert config_of(folder)["hidden_size"] == 32
    run("diff", folder, write(tmp_path / "in", tmp_path, "nvfp4", name="direct"))

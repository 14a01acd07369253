"""Weights of one byte a value, under each tool's names for their scales, with or without a configuration."""

import json

import ml_dtypes
import numpy as np
import pytest
from checkpoint_layers import E2M1, bits_of, compressed, fields, fp8_of, load, save, save_folder, scales_of, spread
from checkpoint_support import Case, assert_same_values, config_of, decoded, layer_of
from support import fails, run, run_json, tensors_of

RNG = np.random.default_rng(0)
SHAPE = (40, 96)
CODES = fp8_of(RNG, *SHAPE)
LEVELS = CODES.astype(np.float32)
ONE, ROWS, EXPONENTS = (
    np.array(2e-3, np.float32),
    scales_of(RNG, np.float32, 40),
    bits_of(RNG, np.uint8, 40, 3) % 9 + 110,
)
BLOCKS = scales_of(RNG, np.float32, 2, 3)
POWERS = np.exp2(spread(EXPONENTS, SHAPE, 1, 32) - 127)
FP8, BLOCKS_OF_32 = {"quant_method": "fp8"}, {"weight_block_size": [32, 32]}
INVERSE = FP8 | {"bits": 8, "format": "float8_e4m3fn", "weight_scale_semantics": "inverse"}
MX = compressed("mxfp8-quantized", num_bits=8, type="float", strategy="group", group_size=32, scale_dtype="torch.uint8")


def modelopt(algorithm, **more):
    return {"quant_method": "modelopt", "quant_algo": algorithm, **more}


def folder_of(scratch, components, settings):
    return save_folder(scratch / "in", {"w" + k: v for k, v in components.items()}, {"quantization_config": settings})


@pytest.mark.parametrize(
    ("settings", "components", "scales"),
    [
        (FP8 | {"weight_block_size": None}, {".weight_scale_inv": ONE, ".activation_scale": ONE}, ONE),
        (FP8 | {"activation_scheme": "static"}, {".weight_scale": ONE.reshape(1), ".input_scale": ONE}, ONE),
        (FP8, {".qscale_weight": ONE, ".qscale_act": ONE}, ONE),
        (FP8 | BLOCKS_OF_32, {".scale": BLOCKS}, spread(BLOCKS, SHAPE, 32, 32)),
        ({"quant_method": "fbgemm_fp8", "activation_scale_ub": 1200}, {".weight_scale": ROWS[:, None]}, ROWS[:, None]),
        (INVERSE, {".weight_scale_inv": ONE}, 1 / ONE),
        (INVERSE | {"weight_scale_method": "row"}, {".weight_scale_inv": ROWS}, 1 / ROWS[:, None]),
        (INVERSE | BLOCKS_OF_32, {".weight_scale_inv": BLOCKS}, 1 / spread(BLOCKS, SHAPE, 32, 32)),
        (INVERSE | {"dynamic": {"w": {"weight_scale_semantics": "multiplier"}}}, {".weight_scale_inv": ONE}, ONE),
        ({"quant_method": "mxfp8", "weight_block_size": [1, 32]}, {".weight_scale_inv": EXPONENTS}, POWERS),
        (MX, {".weight_scale": EXPONENTS}, POWERS),
        (modelopt("MXFP8"), {".weight_scale": EXPONENTS}, POWERS),
        (modelopt("FP8"), {".weight_scale": ONE, ".input_scale": ONE, ".k_scale": ONE}, ONE),
        (modelopt("FP8_PER_CHANNEL_PER_TOKEN"), {".weight_scale": ROWS}, ROWS[:, None]),
        (
            modelopt("FP8_PB_WO", group_size=32),
            {".weight_scale": BLOCKS.reshape(2, 1, 3, 1)},
            spread(BLOCKS, SHAPE, 32, 32),
        ),
    ],
)
def test_fp8_is_read(settings, components, scales, tmp_path):
    folder = folder_of(tmp_path, {".weight": CODES} | components, settings)
    assert_same_values(decoded(folder, tmp_path), {"w.weight": LEVELS * scales})


def test_e5m2(tmp_path):
    codes = np.arange(256, dtype=np.uint8).reshape(4, 64).view(ml_dtypes.float8_e5m2)
    folder = folder_of(tmp_path, {".weight": codes, ".weight_scale_inv": ONE}, FP8 | {"format": "float8_e5m2"})
    np.testing.assert_array_equal(decoded(folder, tmp_path)["w.weight"], codes.astype(np.float32) * ONE)


@pytest.mark.parametrize("rows", [64, 40])
def test_stack_of_experts(rows, tmp_path):
    codes, scales = fp8_of(RNG, 3, rows, 96), scales_of(RNG, np.float32, 3, 2, 3)
    tensors = {".up": codes, ".up_scale_inv": scales, ".up_bias": ROWS, ".down": codes, ".down_scale": ROWS[:3]}
    wanted = {
        "w.up": codes.astype(np.float32) * np.stack([spread(one, (rows, 96), 32, 32) for one in scales]),
        "w.up_bias": ROWS,
        "w.down": codes.astype(np.float32) * ROWS[:3, None, None],
    }
    assert_same_values(decoded(folder_of(tmp_path, tensors, FP8 | BLOCKS_OF_32), tmp_path), wanted)


def test_fp4_experts_of_an_fp8_model(tmp_path):
    codes = bits_of(RNG, np.int8, 40, 48)
    folder = folder_of(tmp_path, {".weight": codes, ".scale": EXPONENTS}, FP8 | {"expert_dtype": "fp4"})
    assert_same_values(decoded(folder, tmp_path), {"w.weight": E2M1[fields(codes, 4)] * POWERS})


@pytest.mark.parametrize("listed", ["a", "model.a"])
def test_modelopt_mix(listed, tmp_path):
    nvfp4 = layer_of("ModelOpt NVFP4", 8, 64)
    layers = {listed: {"quant_algo": "NVFP4", "group_size": 16}, "b": {"quant_algo": "FP8"}}
    tensors = nvfp4.named("a") | {"b.weight": CODES, "b.weight_scale": ONE}
    folder = save_folder(tmp_path / "in", tensors, {})
    settings = {"producer": {"name": "modelopt"}, "quantization": {"quant_algo": "MIXED_PRECISION"}}
    settings["quantization"]["quantized_layers"] = layers
    (folder / "hf_quant_config.json").write_text(json.dumps(settings))
    assert_same_values(decoded(folder, tmp_path), {"a.weight": nvfp4.values(), "b.weight": LEVELS * ONE})


def test_bitsandbytes_int8(tmp_path):
    codes, settings = bits_of(RNG, np.int8, *SHAPE), {"quant_method": "bitsandbytes", "load_in_8bit": True}
    components = {".weight": codes, ".SCB": ROWS, ".weight_format": np.zeros((), np.uint8)}
    wanted = {"w.weight": codes * (ROWS[:, None] / np.float32(127))}
    assert_same_values(decoded(folder_of(tmp_path, components, settings), tmp_path), wanted)
    tiled = folder_of(tmp_path, components | {".weight_format": np.array(2, np.uint8)}, settings)
    fails("inspect", tiled, saying="weight_format")


def text(**members):
    return np.frombuffer(json.dumps(members).encode(), np.uint8)


@pytest.mark.parametrize(
    "tensors",
    [
        {"m.w.scale_weight": ONE, "m.w.scale_input": ONE, "m.scaled_fp8": CODES[0, :0]},
        {"m.w.weight_scale": ONE, "m.w.comfy_quant": text(format="float8_e4m3fn", full_precision_matrix_mult=True)},
    ],
)
def test_comfyui_scaled_fp8(tensors, tmp_path):
    kernel = CODES.reshape(10, 6, 8, 8)
    save(tmp_path / "in.safetensors", tensors | {"m.w.weight": kernel, "m.bare.weight": CODES})
    wanted = {"m.w.weight": kernel.astype(np.float32) * ONE, "m.bare.weight": LEVELS}
    assert_same_values(decoded(tmp_path / "in.safetensors", tmp_path), wanted)
    assert run("check", tmp_path / "in.safetensors", "--strict").stderr == ""


def test_comfyui_scale_of_wider_floats(tmp_path):
    save(tmp_path / "in.safetensors", {"w.weight": LEVELS, "w.scale_weight": ONE, "scaled_fp8": CODES[0, :2]})
    assert_same_values(decoded(tmp_path / "in.safetensors", tmp_path), {"w.weight": LEVELS * ONE})


def test_comfyui_list_in_the_metadata(tmp_path):
    path = tmp_path / "in.safetensors"
    save(path, {"w.weight": CODES, "w.weight_scale": ONE})
    listed = {"format_version": "1.0", "layers": {"w": {"format": "float8_e4m3fn"}}}
    run("edit", path, "--set", f"_quantization_metadata={json.dumps(listed)}")
    assert_same_values(decoded(path, tmp_path), {"w.weight": LEVELS * ONE})
    assert run_json("inspect", tmp_path / "decoded.safetensors")["metadata"] == {}
    run("edit", path, "--set", f"_quantization_metadata={json.dumps(listed).replace('float8_e4m3fn', 'mxfp8')}")
    fails("inspect", path, saying="mxfp8")


@pytest.mark.parametrize("settings", [{"format": "nvfp4"}, {"format": "int8_tensorwise", "convrot": True}])
def test_comfyui_format_that_is_refused(settings, tmp_path):
    save(tmp_path / "in.safetensors", {"w.weight": CODES, "w.weight_scale": ONE, "w.comfy_quant": text(**settings)})
    fails("inspect", tmp_path / "in.safetensors", saying=f"'{list(settings)[-1]}'")


@pytest.mark.parametrize(("name", "warns"), [("fp8-block-ragged", True), ("bnb-nf4-nested", False)])
def test_components_that_explain_themselves_need_no_configuration(name, warns, tmp_path):
    case = Case(name)
    save(tmp_path / "alone.safetensors", case.tensors)
    result = run("convert", tmp_path / "alone.safetensors", tmp_path / "out.safetensors", "--type", "F32")
    assert ("no config.json" in result.stderr) == warns
    assert_same_values(load(tmp_path / "out.safetensors"), case.expected)


@pytest.mark.parametrize(
    "tensors",
    [
        {"w.weight": CODES, "w.weight_scale_inv": 1 / ONE},
        {"w.weight": CODES, "w.weight_scale": ONE, "w.pre_quant_scale": ONE},
        {"w.weight._data": CODES, "w.weight._scale": ROWS},
        {"w.weight": CODES, "w.my_scales": ROWS},
    ],
)
def test_other_codes_without_a_configuration_are_not_cast(tensors, tmp_path):
    source, out = tmp_path / "alone.safetensors", tmp_path / "out.safetensors"
    save(source, tensors)
    fails("convert", source, out, "--type", "F32", saying=["config.json", "--raw"])
    assert "no config.json" in run("convert", source, out).stderr
    assert tensors_of(out) == tensors_of(source)
    run("convert", source, out, "--type", "F32", "--raw", "--force")


def test_packed_codes_without_a_configuration_get_a_warning(tmp_path):
    save(tmp_path / "alone.safetensors", Case("gptq-2bit-g64").tensors)
    result = run("convert", tmp_path / "alone.safetensors", tmp_path / "out.safetensors")
    assert "_proj.qweight" in result.stderr and "no config.json" in result.stderr


def test_fp8_with_no_scales_is_plain(tmp_path):
    folder = save_folder(tmp_path / "in", {"w.weight": CODES, "norm.scale": ROWS, "logit_scale": ONE}, {"a": 1})
    assert run("convert", folder, f"{tmp_path}/out/", "--type", "F32").stderr == ""
    assert np.array_equal(load(tmp_path / "out" / "model.safetensors")["w.weight"], LEVELS)
    assert config_of(tmp_path / "out") == {"a": 1}

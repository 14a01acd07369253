"""Quantized checkpoints decode to the values that their makers' packages give."""

import json

import numpy as np
import pytest
from checkpoint_layers import (
    LAYERS,
    Layer,
    bitsandbytes,
    compressed,
    fp8_block,
    gptq,
    load,
    mlx,
    packed_integers,
    save,
    save_folder,
)
from checkpoint_support import CASES, MANIFEST, Case, Q, assert_same_values, config_of, decoded, layer_of
from support import f32_hash, fails, run, run_json, tensors_of


@pytest.mark.parametrize("case", MANIFEST)
def test_fixture(case, tmp_path):
    got, expected = decoded(CASES / case, tmp_path), load(CASES / case / "expected.safetensors")
    assert got.keys() == expected.keys()
    for name, values in expected.items():
        assert got[name].shape == values.shape
        assert np.abs(got[name] - values).max() <= MANIFEST[case]["rel_tol"] * np.abs(values).max()
    run("check", CASES / case, "--strict")
    run("diff", CASES / case / "expected.safetensors", CASES / case, "--tolerance", "1e-6")


@pytest.mark.parametrize("name", LAYERS)
def test_layer_of_several_panels(name, tmp_path):
    layer = layer_of(name, 288, 4224)
    values = layer.values()
    assert_same_values(decoded(layer.save(tmp_path / "in"), tmp_path), {"layer.weight": values})
    assert tensors_of(tmp_path / "in")["layer.weight"]["f32_sha256"] == f32_hash(values)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: bitsandbytes(rng, 1001, 333, nested=True),
        lambda rng: fp8_block(rng, 301, 777, (7, 50)),
        lambda rng: gptq(rng, 40, 1000, group=48, shuffled=True),
        lambda rng: gptq(rng, 24, 200, bits=8, group=48, shuffled=True),
        lambda rng: gptq(rng, 8, 140_000),
    ],
)
def test_groups_that_fit_no_vector_or_row(make, tmp_path):
    layer = make(np.random.default_rng(0))
    assert_same_values(decoded(layer.save(tmp_path / "in"), tmp_path), {"layer.weight": layer.values()})


@pytest.mark.parametrize("name", ["GPTQ 4-bit", "GPTQ 4-bit, act-order", "AWQ"])
def test_layer_of_several_slabs(name, tmp_path):
    """Many threads make slabs of 128 rows. `diff` reads without slabs."""
    folder = layer_of(name, 296, 32_768).save(tmp_path / "in")
    run("convert", folder, tmp_path / "out.gguf", "--type", "lossless", "--keep-names", "--threads", 8)
    run("diff", folder, tmp_path / "out.gguf", "--tolerance", 0)


def test_listing_gives_the_scheme_and_the_stored_size():
    case, stored = CASES / "awq-gemm-g128", Case("awq-gemm-g128").tensors
    weight = tensors_of(case)[Q + ".weight"]
    assert weight["shape"] == [64, 256]
    assert weight["bytes"] == sum(stored[Q + suffix].nbytes for suffix in (".qweight", ".qzeros", ".scales"))
    assert "awq" in run("inspect", case).stdout
    assert tensors_of(case, "--raw").keys() == stored.keys()


def test_components_in_different_shards(tmp_path):
    case = Case("ct-int4-g32-asym-actorder")
    folder = case.save(tmp_path)
    (folder / "model.safetensors").unlink()
    files = {name: f"model-0000{i % 3 + 1}-of-00003.safetensors" for i, name in enumerate(case.tensors)}
    for file in set(files.values()):
        save(folder / file, {name: values for name, values in case.tensors.items() if files[name] == file})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    for path in (folder, folder / "model-00002-of-00003.safetensors", folder / "model.safetensors.index.json"):
        assert_same_values(decoded(path, tmp_path), case.expected)


def test_weights_file_is_decoded_by_the_configuration_beside_it(tmp_path):
    assert_same_values(decoded(CASES / "ct-nvfp4" / "model.safetensors", tmp_path), Case("ct-nvfp4").expected)


def test_activation_scales_are_dropped_with_a_note(tmp_path):
    result = run("convert", CASES / "ct-fp8-tensor", tmp_path / "out.safetensors")
    assert "dropped 2 activation scale" in result.stdout
    result = run("convert", CASES / "ct-fp8-tensor", tmp_path / "raw.safetensors", "--raw")
    assert "activation scale" not in result.stdout
    assert Q + ".input_scale" in load(tmp_path / "raw.safetensors")


@pytest.mark.parametrize(
    ("name", "file", "rewrite"),
    [
        ("gptq-v2-4bit-g64", "quantize_config.json", lambda old: {"bits": 4, "group_size": 64, "format": "gptq_v2"}),
        ("gptq-3bit-g128", "quantize_config.json", lambda old: {"bits": 3, "group_size": 128}),
        ("awq-gemm-g128", "quantize_config.json", lambda old: old),
        ("awq-gemm-g128", "quant_config.json", lambda old: {"w_bit": 4, "q_group_size": 128, "version": "GEMM"}),
        ("modelopt-nvfp4", "hf_quant_config.json", lambda old: {"quantization": {"quant_algo": "W4A16_NVFP4"}}),
    ],
)
def test_side_configuration(name, file, rewrite, tmp_path):
    case = Case(name)
    folder = tmp_path / "in"
    folder.mkdir()
    (folder / file).write_text(json.dumps(rewrite(case.config.pop("quantization_config"))))
    case.assert_decodes(tmp_path)
    run("convert", folder, f"{tmp_path}/plain/")
    run("convert", folder, f"{tmp_path}/raw/", "--raw")
    assert not (tmp_path / "plain" / file).exists()
    assert_same_values(decoded(tmp_path / "raw", tmp_path), case.expected)


def weights_of(case, group="group_0"):
    return case.settings["config_groups"][group]["weights"]


def change(case, suffix, how):
    case.tensors |= {name: how(values) for name, values in case.tensors.items() if name.endswith(suffix)}


def remove(case, suffix):
    case.tensors = {name: values for name, values in case.tensors.items() if not name.endswith(suffix)}


def use_dots(case):
    case.tensors = {n.replace("_blocks", ".blocks").replace("_scales", ".scales"): v for n, v in case.tensors.items()}


SPELLINGS = [
    ("gptq-v2-4bit-g64", lambda c: c.settings.update(format=c.settings.pop("checkpoint_format"))),
    ("gptq-2bit-g64", lambda c: c.settings.update(quant_method="GPTQ", checkpoint_format=None, is_marlin_format=False)),
    ("gptq-3bit-g128", lambda c: remove(c, ".g_idx")),
    (
        "gptq-4bit-g128-sym",
        lambda c: c.config.update(text_config={"quantization_config": c.config.pop("quantization_config")}),
    ),
    ("awq-gemm-g128", lambda c: c.settings.update(version="GEMM")),
    ("fp8-block-ragged", lambda c: c.settings.pop("fmt")),
    ("fp8-block-ragged", lambda c: c.settings.pop("weight_block_size")),
    ("awq-gemm-g128", lambda c: c.settings.update(zero_point=False)),
    ("mxfp4-gpt-oss", use_dots),
    ("modelopt-nvfp4", lambda c: change(c, ".weight_scale_2", lambda v: v.reshape(1))),
    ("ct-fp8-tensor", lambda c: change(c, ".weight_scale", lambda v: v.reshape(()))),
    ("ct-fp8-block", lambda c: weights_of(c).update(block_structure="128x128")),
    ("ct-fp8-channel", lambda c: c.settings.update(sparsity_config={"format": "dense"}, transform_config=None)),
    ("ct-fp8-channel", lambda c: c.config.update(compression_config=c.config.pop("quantization_config"))),
    ("ct-int4-g128-sym", lambda c: change(c, ".weight_shape", lambda v: v.astype(np.int32))),
    ("ct-int4-g128-sym", lambda c: c.tensors.update({Q + ".weight_g_idx": np.full(256, -1, np.int32)})),
    ("ct-int4-g128-sym", lambda c: c.settings["config_groups"]["group_0"].pop("format")),
    ("ct-mixed", lambda c: c.settings["config_groups"]["group_0"].update(targets=[Q])),
    ("ct-mixed", lambda c: c.settings["config_groups"]["group_0"].update(targets=["Linear"])),
    ("ct-mixed", lambda c: [g.update(targets=["re:elsewhere"]) for g in c.settings["config_groups"].values()]),
    ("ct-mixed", lambda c: [g.pop("format") for g in c.settings["config_groups"].values()]),
    ("bnb-nf4", lambda c: c.settings.pop("quant_method")),
    ("bnb-nf4", lambda c: c.settings.update(bnb_4bit_quant_type="fp4", bnb_4bit_use_double_quant=True)),
    ("bnb-nf4", lambda c: change(c, "proj.weight", lambda v: v.reshape(-1, 4).view(np.float32))),
    ("mlx-3bit-6bit", lambda c: c.config.pop("quantization_config")),
    ("mlx-4bit-g64", lambda c: c.settings.update({Q: True, "lm_head": False})),
    ("bitnet-bitlinear", lambda c: c.settings.update(linear_class="bitlinear")),
]


@pytest.mark.parametrize(("name", "respell"), SPELLINGS)
def test_other_spelling(name, respell, tmp_path):
    case = Case(name)
    respell(case)
    case.assert_decodes(tmp_path)


def test_gptq_dynamic_overrides_a_layer(tmp_path):
    rng = np.random.default_rng(0)
    usual, special = gptq(rng, 32, 256), gptq(rng, 32, 256, bits=8, group=32)
    del special.components[".g_idx"]
    dynamic = {"-:.*head": {}, "proj": {"bits": 2}, r"+:.*\.1\.": {"bits": 8, "group_size": 32}, ".*1": {"bits": 3}}
    config = {"quantization_config": usual.settings | {"dynamic": dynamic}}
    folder = save_folder(tmp_path / "in", usual.named("h.0.proj") | special.named("h.1.proj"), config)
    wanted = {"h.0.proj.weight": usual.values(), "h.1.proj.weight": special.values()}
    assert_same_values(decoded(folder, tmp_path), wanted)


def test_signed_zero_points_that_are_not_packed(tmp_path):
    rng = np.random.default_rng(0)
    layer = packed_integers(rng, 16, 256)
    zeros = layer.components[".weight_zero_point"] = rng.integers(-8, 8, (16, 2), np.int8)
    offsets = (zeros * layer.components[".weight_scale"].astype(np.float32)).repeat(128, 1)
    assert_same_values(decoded(layer.save(tmp_path / "in"), tmp_path), {"layer.weight": layer.values() - offsets})


def test_group_index_on_signed_bytes(tmp_path):
    rng = np.random.default_rng(0)
    codes, scales = rng.integers(-128, 128, (20, 2112), np.int8), rng.random((20, 33), np.float32)
    index = rng.permutation(np.arange(2112, dtype=np.int32) // 64)
    settings = compressed("int-quantized", num_bits=8, strategy="group", group_size=64, actorder="group")
    layer = Layer(settings, {".weight": codes, ".weight_scale": scales, ".weight_g_idx": index}, None)
    assert_same_values(decoded(layer.save(tmp_path / "in"), tmp_path), {"layer.weight": codes * scales[:, index]})


def test_mlx_experts(tmp_path):
    layer = mlx(np.random.default_rng(0), 3 * 20, 128)
    layer.components = {suffix: values.reshape(3, 20, -1) for suffix, values in layer.components.items()}
    wanted = {"layer.weight": layer.values().reshape(3, 20, 128)}
    assert_same_values(decoded(layer.save(tmp_path / "in"), tmp_path), wanted)


@pytest.mark.parametrize("name", ["ct-fp8-channel", "bitnet-bitlinear"])
def test_float_weight_beside_its_scale_is_plain(name, tmp_path):
    case = Case(name)
    case.tensors[Q + ".weight"] = values = np.ones((64, 256), np.float32)
    assert np.array_equal(decoded(case.save(tmp_path), tmp_path)[Q + ".weight"], values)


def test_scale_that_is_not_finite_gives_one_nan(tmp_path):
    layer = layer_of("GPTQ 4-bit", 32, 128)
    layer.components[".scales"][0, :2] = [np.inf, -np.nan]
    values = decoded(layer.save(tmp_path / "in"), tmp_path)["layer.weight"]
    assert np.isnan(values[1]).all() and np.isfinite(values[2:]).all()
    assert set(values.view(np.uint32)[np.isnan(values)]) == {0x7FC00000}
    assert run_json("check", tmp_path / "in")["warnings"][0]["tensor"] == "layer.weight"


def with_item(values, value):
    values[5] = value
    return values


def change_state(case, **members):
    name = Q + ".weight.quant_state.bitsandbytes__nf4"
    text = json.dumps(json.loads(case.tensors[name].tobytes()) | members)
    case.tensors[name] = np.frombuffer(text.encode(), np.uint8)


REFUSALS = [
    ("gptq-2bit-g64", lambda c: c.settings.update(checkpoint_format="marlin"), "marlin"),
    ("gptq-2bit-g64", lambda c: c.settings.update(format="bitblas"), "bitblas"),
    ("gptq-2bit-g64", lambda c: c.settings.update(checkpoint_format="gptq_p"), "gptq_p"),
    ("gptq-2bit-g64", lambda c: c.settings.update(is_marlin_format=True), "is_marlin_format"),
    ("gptq-2bit-g64", lambda c: c.settings.update(bits=5), "'bits' is 5"),
    ("gptq-2bit-g64", lambda c: c.settings.update(bits=4), "has shape"),
    ("gptq-2bit-g64", lambda c: c.settings.update(group_size=0), "group_size"),
    ("gptq-2bit-g64", lambda c: c.settings.pop("bits"), "lacks 'bits'"),
    ("gptq-2bit-g64", lambda c: c.settings.update(dynamic={"(": {}}), "("),
    ("gptq-2bit-g64", lambda c: change(c, ".qweight", lambda v: v.view(np.int16)), "I16"),
    ("gptq-2bit-g64", lambda c: change(c, ".g_idx", lambda v: with_item(v, 4)), "column 5 is 4"),
    ("gptq-2bit-g64", lambda c: change(c, ".g_idx", lambda v: with_item(v, -1)), "column 5 is -1"),
    ("gptq-2bit-g64", lambda c: c.tensors.update({Q + ".weight": np.ones(1, np.float32)}), "plain weight"),
    ("awq-gemm-g128", lambda c: c.settings.update(version="gemv"), "gemv"),
    ("awq-gemm-g128", lambda c: c.settings.update(version="gemv_fast"), "gemv_fast"),
    ("awq-gemm-g128", lambda c: c.settings.update(zero_point="no"), "zero_point"),
    ("awq-gemm-g128", lambda c: c.settings.update(bits=8), "'bits' is 8"),
    ("ct-int4-g128-sym", lambda c: c.settings.update(transform_config={"config_groups": {}}), "transform_config"),
    ("ct-int4-g128-sym", lambda c: c.settings.update(sparsity_config={"format": "sparse-24-bitmask"}), "sparsity"),
    ("ct-int4-g128-sym", lambda c: c.settings.update(format="marlin-24"), "marlin-24"),
    ("ct-int4-g128-sym", lambda c: weights_of(c).update(num_bits=3), "'num_bits' is 3"),
    ("ct-int8-packed-channel", lambda c: weights_of(c).update(num_bits=7), "'num_bits' is 7"),
    ("ct-int4-g128-sym", lambda c: change(c, ".weight_shape", lambda v: -v), "weight_shape"),
    ("ct-int4-g128-sym", lambda c: change(c, ".weight_shape", lambda v: v << 20), "weight_packed"),
    ("ct-int4-g32-asym-actorder", lambda c: change(c, "g_idx", lambda v: with_item(v, 99)), "out of range"),
    ("fp8-block-ragged", lambda c: c.settings.update(fmt="e5m2"), "F8_E5M2"),
    ("fp8-block-ragged", lambda c: c.settings.update(weight_block_size=[64, 64]), "with blocks '[64, 64]'"),
    ("fp8-block-ragged", lambda c: c.settings.update(weight_block_size=[128, 0]), "weight_block_size"),
    ("fp8-block-ragged", lambda c: c.tensors.update({"experts.up_proj": c.tensors[Q + ".weight"]}), "no known layout"),
    ("modelopt-nvfp4", lambda c: c.settings.update(quant_algo="W4A8_AWQ"), "W4A8_AWQ"),
    ("modelopt-nvfp4", lambda c: c.tensors.update({Q + ".pre_quant_scale": np.ones(1, np.float32)}), "pre_quant_scale"),
    ("modelopt-nvfp4", lambda c: c.tensors.update({Q + ".svdquant_lora_a": np.ones(1, np.float32)}), "svdquant"),
    ("bnb-nf4", lambda c: c.tensors.update({Q + ".SCB": np.ones(1, np.float32)}), "I8"),
    ("bnb-nf4", lambda c: change_state(c, packing_format_for_cpu=True), "packing_format_for_cpu"),
    ("bnb-nf4", lambda c: change_state(c, shape=[64, 512]), "bytes"),
    ("bnb-nf4", lambda c: change_state(c, shape=[2**30] * 3), "shape"),
    ("bnb-nf4", lambda c: change_state(c, blocksize=0), "blocksize"),
    ("mlx-4bit-g64", lambda c: c.settings.update(mode="mxfp4"), "mxfp4"),
    ("mlx-4bit-g64", lambda c: c.settings.update({Q: {"mode": "nvfp4"}}), "nvfp4"),
    ("mlx-4bit-g64", lambda c: c.settings.update({Q: False}), "plain"),
    ("mlx-4bit-g64", lambda c: c.settings.update(bits=7), "'bits' is 7"),
    ("bitnet-bitlinear", lambda c: c.settings.update(linear_class="other"), "linear_class"),
    ("fp8-block-ragged", lambda c: c.settings.update(quant_method="hqq"), "unknown quantization scheme"),
]


def assert_refused(case, scratch, *saying):
    scheme = case.settings.get("quant_method", "mlx")
    fails("convert", case.save(scratch), scratch / "out.safetensors", saying=[f"{scheme}", "_proj", *saying])
    assert not (scratch / "out.safetensors").exists()


@pytest.mark.parametrize(("name", "spoil", "saying"), REFUSALS)
def test_refusal(name, spoil, saying, tmp_path):
    case = Case(name)
    spoil(case)
    assert_refused(case, tmp_path, saying)
    assert {tensor["name"] for tensor in run_json("inspect", tmp_path / "in", "--raw")["tensors"]} == set(case.tensors)


@pytest.mark.parametrize("name", MANIFEST)
def test_each_component_missing_or_misshapen(name, tmp_path):
    case = Case(name)
    whole = case.tensors
    components = [
        n for n in whole if ("q_proj." in n or "gate_up" in n) and not n.endswith("bias") and "input_" not in n
    ]
    assert components
    for component in components:
        if not component.endswith(".g_idx"):
            case.tensors = {n: values for n, values in whole.items() if n != component}
            assert_refused(case, tmp_path, "layer '")
        values = np.atleast_1d(whole[component])
        case.tensors = whole | {component: np.concatenate([values, values], axis=-1)}
        scale = whole.get(component + "_scale")
        if scale is None or scale.shape[-1] > 1:  # With one scale for a row, any length of row is sound.
            assert_refused(case, tmp_path, "layer '")


@pytest.mark.parametrize("name", ["gptq-4bit-g128-sym", "mlx-4bit-g64"])
def test_configuration_follows_what_is_written(name, tmp_path):
    run("convert", CASES / name, f"{tmp_path}/raw/", "--raw")
    assert (tmp_path / "raw" / "config.json").read_bytes() == (CASES / name / "config.json").read_bytes()
    run("convert", CASES / name, f"{tmp_path}/wide/")
    assert config_of(tmp_path / "wide") == {"model_type": "llama", "torch_dtype": "float32"}
    run("convert", tmp_path / "wide", f"{tmp_path}/narrow/", "--type", "BF16")
    assert config_of(tmp_path / "narrow") == {"model_type": "llama", "torch_dtype": "bfloat16"}


def test_nested_configuration_follows_too(tmp_path):
    case = Case("fp8-block-ragged")
    case.config = {
        "dtype": "bfloat16",
        "limit": float("inf"),
        "text_config": case.config,
        "names": [{"dtype": "é"}, []],
    }
    run("convert", case.save(tmp_path), f"{tmp_path}/out/", "--type", "F16")
    text_config = {"model_type": "llama", "torch_dtype": "float16"}
    assert config_of(tmp_path / "out") == case.config | {"dtype": "float16", "text_config": text_config}


@pytest.mark.parametrize("name", ["fp8-block-ragged", "bnb-fp4-bf16-storage"])
def test_raw_codes_cannot_change_type_under_their_configuration(name, tmp_path):
    fails("convert", CASES / name, f"{tmp_path}/out/", "--raw", "--type", "F32", saying=["_proj.weight", "--raw"])

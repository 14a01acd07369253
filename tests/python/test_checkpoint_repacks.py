"""Codes move into ggml blocks with every value unchanged, as the gguf package decodes them."""

import numpy as np
import pytest
from checkpoint_layers import gptq, load
from checkpoint_support import (
    CASES,
    LLAMA_LAYERS,
    MANIFEST,
    assert_same_values,
    decoded,
    layer_of,
    write_quantized_llama,
)
from support import dtypes_of, read_gguf, run

SMALLEST = {
    "GPTQ 4-bit": "Q4_0",
    "GPTQ 4-bit, groups of 32": "Q5_0",
    "GPTQ 4-bit, act-order": "F32",
    "GPTQ 2-bit": "Q4_0",
    "GPTQ 3-bit": "Q4_0",
    "GPTQ 8-bit": "Q8_0",
    "AWQ": "Q5_0",
    "compressed-tensors int4": "Q4_0",
    "compressed-tensors int4, asymmetric": "Q5_0",
    "compressed-tensors int8": "Q8_0",
    "compressed-tensors FP8": "F32",
    "compressed-tensors NVFP4": "F32",
    "MXFP4": "MXFP4",
    "bitsandbytes NF4": "F32",
    "MLX 3-bit": "Q4_1",
    "MLX 4-bit": "Q4_1",
    "MLX 5-bit": "Q5_1",
    "MLX 6-bit": "F32",
    "BitNet": "TQ2_0",
}


def convert(layer, scratch, wanted):
    """Checks the values, and returns the type and what was printed."""
    result = run("convert", layer.save(scratch / "in"), scratch / "out.gguf", "--type", wanted, "--keep-names")
    values, dtype = read_gguf(scratch / "out.gguf")["layer.weight"], dtypes_of(scratch / "out.gguf")["layer.weight"]
    np.testing.assert_array_equal(values, layer.values())
    assert ("lossless repack" in result.stdout) == (dtype not in ("F32", "BF16"))
    assert "requantizing" not in result.stderr
    return dtype


@pytest.mark.parametrize(("name", "dtype"), SMALLEST.items())
def test_lossless_picks_the_smallest_type(name, dtype, tmp_path):
    assert convert(layer_of(name, 288, 2304), tmp_path, "lossless") == dtype


@pytest.mark.parametrize("case", MANIFEST)
def test_lossless_keeps_each_fixture(case, tmp_path):
    run("convert", CASES / case, tmp_path / "out.gguf", "--type", "Lossless", "--keep-names")
    got = {name: values.astype(np.float32) for name, values in read_gguf(tmp_path / "out.gguf").items()}
    assert_same_values(got, decoded(CASES / case, tmp_path))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("GPTQ 4-bit", dtype) for dtype in ("Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0")]
    + [("AWQ", "Q8_0"), ("MLX 4-bit", "Q5_1"), ("BitNet", "Q4_0")],
)
def test_any_type_that_can_is_repacked(name, dtype, tmp_path):
    assert convert(layer_of(name, 32, 256), tmp_path, dtype) == dtype


@pytest.mark.parametrize("dtype", ["Q4_0", "Q4_1"])
@pytest.mark.parametrize(
    ("rows", "columns", "group"), [(8, 32, 32), (40, 2208, 96), (24, 4160, 4160), (136, 2080, 128)]
)
def test_gptq_with_a_short_last_band_run_and_group(rows, columns, group, dtype, tmp_path):
    layer = gptq(np.random.default_rng(3), rows, columns, group=group, sym=True)
    assert convert(layer, tmp_path, dtype) == dtype


def test_panels_narrower_than_a_row(tmp_path):
    assert convert(layer_of("AWQ", 1032, 4224), tmp_path, "lossless") == "Q5_0"


def test_zero_points_fit_q4_1_if_their_products_are_exact(tmp_path):
    layer = layer_of("AWQ", 32, 256)
    layer.components[".scales"].view(np.uint16)[:] &= 0xFFF0
    assert convert(layer, tmp_path, "lossless") == "Q4_1"


def test_one_zero_point_decides(tmp_path):
    layer = layer_of("GPTQ 4-bit", 2048, 4224)
    layer.components[".qzeros"][-1, -1] ^= 1 << 28
    layer.components[".scales"][-1, -1] = 1 + 2**-10
    assert convert(layer, tmp_path, "lossless") == "Q5_0"


@pytest.mark.parametrize(("scale", "dtype"), [(2**-24, "Q4_0"), (65280, "Q4_0"), (1.5 * 2**-24, "F32"), (65536, "F32")])
def test_one_scale_decides(scale, dtype, tmp_path):
    layer = layer_of("compressed-tensors int4", 32, 256)
    layer.components[".weight_scale"][-1, -1] = scale
    assert convert(layer, tmp_path, "lossless") == dtype


def test_groups_shorter_than_a_block(tmp_path):
    assert convert(gptq(np.random.default_rng(0), 32, 256, group=16, sym=True), tmp_path, "lossless") == "F32"


def test_fp8_with_scales_that_are_powers_of_two_fits_bf16(tmp_path):
    layer = layer_of("block FP8", 32, 256)
    layer.components[".weight_scale_inv"][:] = 2**-11
    assert convert(layer, tmp_path, "lossless") == "BF16"


def test_mxfp4_scale_that_is_nan_is_not_repacked(tmp_path):
    layer = layer_of("MXFP4", 32, 256)
    layer.components[".weight_scales"][3, 0] = 255
    run("convert", layer.save(tmp_path / "in"), tmp_path / "out.gguf", "--type", "lossless", "--keep-names")
    assert np.isnan(read_gguf(tmp_path / "out.gguf")["layer.weight"][3, :32]).all()


def test_type_that_cannot_hold_the_values_is_requantized(tmp_path):
    folder = layer_of("AWQ", 32, 256).save(tmp_path / "in")
    result = run("convert", folder, tmp_path / "out.gguf", "--type", "Q4_0", "--keep-names")
    assert "requantizing" in result.stderr and "lossless repack" not in result.stdout


@pytest.mark.parametrize(("name", "dtype"), [("AWQ", "F32"), ("MXFP4", "BF16"), ("BitNet", "BF16")])
def test_container_without_blocks_gets_a_float(name, dtype, tmp_path):
    layer = layer_of(name, 32, 256)
    run("convert", layer.save(tmp_path / "in"), tmp_path / "out.safetensors", "--type", "lossless")
    assert dtypes_of(tmp_path / "out.safetensors") == {"layer.weight": dtype}
    assert np.array_equal(load(tmp_path / "out.safetensors")["layer.weight"].astype(np.float32), layer.values())


@pytest.mark.parametrize("dtype", LLAMA_LAYERS)
def test_repacks_follow_the_row_order_of_llama_cpp(dtype, tmp_path):
    folder = write_quantized_llama(tmp_path / "in", LLAMA_LAYERS[dtype])
    run("convert", folder, f"{tmp_path}/plain/")
    run("convert", tmp_path / "plain", tmp_path / "plain.gguf")
    run("convert", folder, tmp_path / "out.gguf", "--type", "lossless")
    dtypes = dtypes_of(tmp_path / "out.gguf")
    assert [dtypes[f"blk.0.{name}.weight"] for name in ("attn_q", "attn_k", "attn_norm")] == [dtype, dtype, "F32"]
    assert_same_values(read_gguf(tmp_path / "out.gguf"), read_gguf(tmp_path / "plain.gguf"))

"""The scales and shapes that a GGUF keeps beside its tensors count exactly once."""

import numpy as np
import pytest
from checkpoint_layers import load
from checkpoint_support import assert_same_values
from hf_folders import write_folder
from package import ingot
from support import dtypes_of, fails, read_gguf, run, run_json, tensors_of, weights, write_gguf

UP, EXPERTS = "blk.0.ffn_up", "blk.0.ffn_up_exps"
SCALES = {UP + ".scale": np.float32([2**-13]), EXPERTS + ".scale": np.float32([0.5, 3])}


@pytest.fixture
def scaled(tmp_path):
    tensors = {UP + ".weight": weights(4, 128) * 1e4, EXPERTS + ".weight": weights(2, 4, 64)}
    plain = write_gguf(tmp_path / "plain.gguf", tensors | SCALES | {UP + ".input_scale": np.float32([3])}, "llama")
    run("convert", plain, tmp_path / "in.gguf", "--tensor-type", "weight=NVFP4")
    assert dtypes_of(tmp_path / "in.gguf")[UP + ".weight"] == "NVFP4"
    return tmp_path / "in.gguf"


def test_scales_are_applied_on_leaving_gguf(scaled, tmp_path):
    stored = read_gguf(scaled)
    assert "multiplied" in run("convert", scaled, tmp_path / "out.safetensors", "--type", "F32").stdout
    wanted = {
        UP + ".weight": stored[UP + ".weight"] * SCALES[UP + ".scale"],
        EXPERTS + ".weight": stored[EXPERTS + ".weight"] * SCALES[EXPERTS + ".scale"][:, None, None],
    }
    assert_same_values(load(tmp_path / "out.safetensors"), wanted)
    run("diff", scaled, tmp_path / "out.safetensors")
    run("convert", scaled, tmp_path / "raw.safetensors", "--raw", "--type", "F32")
    assert_same_values(load(tmp_path / "raw.safetensors"), stored)


def test_scales_stay_apart_within_gguf(scaled, tmp_path):
    run("convert", scaled, tmp_path / "out.gguf")
    assert tensors_of(tmp_path / "out.gguf") == tensors_of(scaled)


def test_scales_are_applied_on_the_way_back(tmp_path):
    run("convert", write_folder(tmp_path / "in"), tmp_path / "plain.gguf", "--type", "F32")
    with ingot.open(tmp_path / "plain.gguf") as model:
        tensors = dict(model) | {UP + ".weight": model[UP + ".weight"].numpy() * 4, UP + ".scale": np.float32([0.25])}
        ingot.save(tmp_path / "in.gguf", tensors, metadata=model.metadata)
    run("convert", tmp_path / "in.gguf", f"{tmp_path}/out/", "--hf-names")
    run("diff", tmp_path / "in", tmp_path / "out")
    run("diff", tmp_path / "in", tmp_path / "in.gguf")
    name = "model.layers.0.mlp.up_proj.weight"
    with ingot.open(tmp_path / "in.gguf", hf_names=True) as model, ingot.open(tmp_path / "in") as original:
        assert np.array_equal(model[name].numpy("float32"), original[name].numpy("float32"))


def test_other_tensors_named_scale_are_left(tmp_path):
    tensors = {"blk.0.ffn_gate_inp.weight": weights(2, 8), "blk.0.ffn_gate_inp.scale": weights(8)}
    tensors |= {"own.weight": weights(2, 8), "own.scale": weights(1)}
    run("convert", write_gguf(tmp_path / "in.gguf", tensors), tmp_path / "out.safetensors")
    assert_same_values(load(tmp_path / "out.safetensors"), tensors)


def comfyui_file(path, values, shape):
    key = "comfy.gguf.orig_shape.conv.weight"
    return write_gguf(path, {"conv.weight": values.reshape(-1, 256)}, "sdxl", lambda w: w.add_array(key, shape))


@pytest.mark.parametrize("dtype", ["F32", "Q8_0"])
def test_shape_that_comfyui_recorded(dtype, tmp_path):
    values = weights(16, 16, 3, 3)
    run("convert", comfyui_file(tmp_path / "a.gguf", values, [16, 16, 3, 3]), tmp_path / "in.gguf", "--type", dtype)
    run("convert", tmp_path / "in.gguf", tmp_path / "out.safetensors", "--type", "F32")
    wanted = {"conv.weight": read_gguf(tmp_path / "in.gguf")["conv.weight"].reshape(values.shape)}
    assert_same_values(load(tmp_path / "out.safetensors"), wanted)
    assert not any("orig_shape" in key for key in run_json("inspect", tmp_path / "out.safetensors")["metadata"])


def test_only_the_keys_of_recorded_shapes_are_dropped(tmp_path):
    def fill(writer):
        for i in range(2000):
            writer.add_array(f"comfy.gguf.orig_shape.w{i}", [4, 2])
            writer.add_string(f"note.{i}", str(i))

    source = write_gguf(tmp_path / "in.gguf", {f"w{i}": weights(8) for i in range(2000)}, "sdxl", fill)
    run("convert", source, tmp_path / "out.safetensors")
    listed = run_json("inspect", tmp_path / "out.safetensors")
    keys = [key for key in listed["metadata"] if key.startswith(("note.", "comfy."))]
    assert sorted(keys) == sorted(f"note.{i}" for i in range(2000))
    assert all(tensor["shape"] == [4, 2] for tensor in listed["tensors"])


@pytest.mark.parametrize("shape", [[16, 15], [-16, -16], ["a"], [2] * 100])
def test_recorded_shape_that_does_not_fit(shape, tmp_path):
    source = comfyui_file(tmp_path / "in.gguf", weights(256), shape)
    fails("convert", source, tmp_path / "out.safetensors", saying="orig_shape.conv.weight")

"""ONNX, with the onnx package and onnxruntime on the other side."""

import os
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file, save_file
from support import dtypes_of, f32_hash, fails, read_gguf, run, run_json, tensors_of, weights
from test_npy import in_folder, write_sparse_model  # noqa: F401
from test_round_trips import TEXT, any_bits, quick

PLAIN_TYPES = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8"]
SMALL_FLOATS = ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"]
NARROW_BITS = {"bool": 1, "int4": 4, "uint4": 4, "float4_e2m1fn": 4, "int2": 2, "uint2": 2}
X = weights(2, 32, seed=9)


def bits(values):
    return values.dtype, values.shape, values.tobytes()


def initializers(path):
    return {tensor.name: bits(numpy_helper.to_array(tensor)) for tensor in onnx.load(path).graph.initializer}


def model_of(tensors, nodes=(), inputs=(), outputs=(), **options):
    graph = helper.make_graph(nodes, "g", inputs, outputs, tensors)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)], **options)


def as_typed(tensor):
    """Moves integers and bit patterns from raw_data to their typed field, as onnx.proto says."""
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    field = getattr(tensor, helper.tensor_dtype_to_field(tensor.data_type))
    is_value = dtype.name not in NARROW_BITS and dtype.kind in "iu"
    field.extend(np.frombuffer(tensor.raw_data, dtype if is_value else f"u{dtype.itemsize}").tolist())
    tensor.ClearField("raw_data")


@st.composite
def any_values(draw):
    values = draw(any_bits([*PLAIN_TYPES, "c16", *SMALL_FLOATS, *NARROW_BITS], 5))
    if values.dtype.name not in NARROW_BITS:
        return values
    return np.asarray(values.view("u1") % (1 << NARROW_BITS[values.dtype.name]), "u1").view(values.dtype)


@quick
@given(st.dictionaries(TEXT, any_values(), max_size=8), st.sampled_from(["raw", "typed", "external"]))
def test_every_type_keeps_every_bit(model, place):
    tensors = [numpy_helper.from_array(values, name) for name, values in model.items()]
    for tensor, values in zip(tensors, model.values(), strict=True):
        if place == "typed" and values.dtype.name not in ("float32", "float64", "complex64", "complex128"):
            as_typed(tensor)
    Path("in.data").unlink(missing_ok=True)
    proto = model_of(tensors)
    onnx.save(proto, "in.onnx", save_as_external_data=place == "external", location="in.data", size_threshold=0)
    run("convert", "in.onnx", "out.onnx", "--force")
    assert initializers("out.onnx") == {name: bits(values) for name, values in model.items()}


@quick
@given(
    st.dictionaries(TEXT, any_bits([*PLAIN_TYPES, *SMALL_FLOATS[:2]], 5), max_size=5),
    st.dictionaries(TEXT, st.text(), min_size=1, max_size=3),
)
def test_models_from_another_container_pass_the_checker(model, metadata):
    save_file(model, "in.safetensors", metadata)
    run("convert", "in.safetensors", "out.onnx", "--force")
    onnx.checker.check_model("out.onnx", full_check=True)
    assert initializers("out.onnx") == {name: bits(values) for name, values in model.items()}
    assert {entry.key: entry.value for entry in onnx.load("out.onnx").metadata_props} == metadata
    assert run_json("inspect", "out.onnx")["metadata"] == metadata


@quick
@given(st.dictionaries(TEXT, any_bits(PLAIN_TYPES, 5), max_size=5))
def test_initializers_reach_another_container(model):
    onnx.save(model_of([numpy_helper.from_array(values, name) for name, values in model.items()]), "in.onnx")
    run("convert", "in.onnx", "out.safetensors", "--force")
    assert {n: bits(v) for n, v in load_file("out.safetensors").items()} == {n: bits(v) for n, v in model.items()}


def test_long_typed_fields_are_read_by_many_threads():
    numbers = np.random.default_rng(0).integers(-(2**63), 2**63, 300001) >> np.arange(300001) % 64
    model = {"i": numbers, "h": numbers.astype("i2"), "f": weights(70001), "c": weights(2, 10).astype("f8").view("c16")}
    tensors = [helper.make_tensor(n, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape, v) for n, v in model.items()]
    onnx.save(model_of(tensors), "in.onnx")
    run("convert", "in.onnx", "out.onnx", "--threads", 8)
    assert initializers("out.onnx") == {name: bits(values) for name, values in model.items()}


@pytest.mark.parametrize(
    ("dtype", "version"), [("F16", 4), ("F8_E4M3", 9), ("I4", 10), ("F4_E2M1", 11), ("F8_E8M0", 12), ("I2", 13)]
)
def test_the_lowest_version_that_has_the_types_is_declared(dtype, version):
    np.save("w.npy", np.ones((3, 5), "f4"))
    run("convert", "w.npy", "out.onnx", "--tensor-type", f"w={dtype}")
    onnx.checker.check_model("out.onnx")
    model = onnx.load("out.onnx")
    assert model.ir_version == version
    assert np.array_equal(numpy_helper.to_array(model.graph.initializer[0]).astype("f4"), np.ones((3, 5)))


def test_missing_types_are_widened():
    np.savez("in.npz", w=weights(4, 32))
    run("convert", "in.npz", "q.gguf", "--type", "Q8_0")
    run("convert", "q.gguf", "out.onnx")
    assert initializers("out.onnx") == {"w": bits(read_gguf("q.gguf")["w"])}
    codes = np.arange(-7, 8).reshape(3, 5)
    onnx.save(model_of([numpy_helper.from_array(codes.astype(ml_dtypes.int4), "w")]), "in.onnx")
    run("convert", "in.onnx", "out.npy")
    assert bits(np.load("out.npy")) == bits(codes.astype("i1"))


# ---- Models that run


def floats(name, shape=(2, 32)):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def constant(name, values):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(values))


def branch(name, seed):
    """Both branches have an initializer of the same name, and use one from outside."""
    nodes = [helper.make_node("Mul", ["h", "gain"], [f"{name}_h"]), helper.make_node("Add", [f"{name}_h", "b"], [name])]
    return helper.make_graph(nodes, name, [], [floats(name)], [numpy_helper.from_array(weights(32, seed=seed), "gain")])


def write_network(path, external=False):
    nodes = [
        constant("c", weights(32, 32, seed=1)),
        constant("one", np.float32(1).reshape(())),
        constant("shape", np.array([2, 32])),
        helper.make_node("MatMul", ["x", "w"], ["xw"]),
        helper.make_node("MatMul", ["xw", "c"], ["xwc"]),
        helper.make_node("Add", ["xwc", "one"], ["sum"]),
        helper.make_node("Reshape", ["sum", "shape"], ["h"]),
        helper.make_node("If", ["flag"], ["y"], then_branch=branch("then", 2), else_branch=branch("else", 3)),
    ]
    model = {"w": weights(32, 32), "b": weights(32, seed=4), "spare": weights(4, 32)}
    tensors = [numpy_helper.from_array(values, name) for name, values in model.items()]
    tensors[0].doc_string = "kept"
    tensors.append(helper.make_tensor("labels", TensorProto.STRING, [2], [b"cat", b"dog"]))
    inputs = [floats("x"), helper.make_tensor_value_info("flag", TensorProto.BOOL, [])]
    proto = model_of(tensors, nodes, inputs, [floats("y")], doc_string="a network")
    helper.set_model_props(proto, {"licence": "none"})
    options = {"location": "weights.bin", "size_threshold": 100, "convert_attribute": True}
    onnx.save(proto, path, save_as_external_data=external, **options)


def outputs(path):
    onnx.checker.check_model(path)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    return [session.run(None, {"x": X, "flag": np.array(flag)})[0].tobytes() for flag in (False, True)]


def test_constants_that_hold_weights_and_subgraph_tensors_are_listed():
    write_network("in.onnx")
    wanted = {"w": (32, 32), "b": (32,), "spare": (4, 32), "c": (32, 32), "gain": (32,), "gain#5": (32,)}
    seeds = {"b": 4, "c": 1, "gain": 3, "gain#5": 2}
    assert {name: tensor["f32_sha256"] for name, tensor in tensors_of("in.onnx").items()} == {
        name: f32_hash(weights(*shape, seed=seeds.get(name, 0))) for name, shape in wanted.items()
    }
    assert "1 string or sparse" in run("check", "in.onnx").stdout


@pytest.mark.parametrize("external", [False, True])
def test_onnx_to_onnx_keeps_the_whole_model(external):
    os.mkdir("source")
    write_network("source/in.onnx", external)
    wanted, proto = outputs("source/in.onnx"), onnx.load("source/in.onnx")
    run("convert", "source/in.onnx", "out.onnx")
    shutil.rmtree("source")
    assert sorted(os.listdir()) == ["out.onnx", "out.onnx.data"][: 1 + external]
    assert outputs("out.onnx") == wanted and wanted[0] != wanted[1]
    assert onnx.load("out.onnx") == proto


def test_external_data_of_tensors_that_are_not_listed_moves_too():
    os.mkdir("source")
    body = [constant("k", weights(2, 32)), helper.make_node("Add", ["a", "k"], ["z"])]
    shift = helper.make_function("local", "Shift", ["a"], ["z"], body, [helper.make_opsetid("", 21)])
    proto = model_of([], [constant("one", np.ones(1, "f4"))], functions=[shift])
    onnx.save(proto, "source/in.onnx", save_as_external_data=True, size_threshold=0, convert_attribute=True)
    wanted = onnx.load("source/in.onnx")
    assert run_json("convert", "source/in.onnx", "out.onnx")["tensors"] == []
    shutil.rmtree("source")
    assert onnx.load("out.onnx") == wanted and os.path.getsize("out.onnx.data") > 256


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        (["--exclude", "spare"], {"spare": None}),
        (["--tensor-type", "spare=F16"], {"spare": "F16"}),
        (["--type", "F32"], {"w": "F32"}),
        (["--rename", "^[wbc]$=layer.$0"], {"w": None, "layer.w": "F32", "layer.b": "F32", "layer.c": "F32"}),
        (["--rename", "^w$=t", "--rename", "^b$=w", "--rename", "^t$=b"], {"w": "F32", "b": "F32"}),
    ],
    ids=["exclude unused", "cast unused", "same type", "rename", "swap names"],
)
def test_changes_that_the_graph_can_bear(options, wanted):
    write_network("in.onnx", external=True)
    run("convert", "in.onnx", "out.onnx", *options)
    assert {name: dtypes_of("out.onnx").get(name) for name in wanted} == wanted
    assert outputs("out.onnx") == outputs("in.onnx")


@pytest.mark.parametrize(
    "options",
    [
        ["--tensor-type", "^c$=I16"],
        ["--tensor-type", "^gain$=F16"],
        ["--exclude", "^b$"],
        ["--exclude", "gain#"],
        ["--include", "^w$"],
        ["--rename", "^w$=h"],
        ["--rename", "^spare$=labels"],
        ["--rename", "^gain$=other"],
    ],
    ids=" ".join,
)
def test_changes_that_would_break_the_graph_are_refused(options):
    write_network("in.onnx")
    fails("convert", "in.onnx", "out.onnx", *options, saying="would break the graph")
    assert os.listdir() == ["in.onnx"]


# ---- External data


def write_reference(path, size, **keys):
    tensor = TensorProto(name="w", data_type=TensorProto.UINT8, dims=[size], data_location=TensorProto.EXTERNAL)
    for key, value in keys.items():
        tensor.external_data.add(key=key, value=value)
    Path(path).write_bytes(model_of([tensor]).SerializeToString())


def test_the_links_of_a_hugging_face_cache_are_followed():
    os.makedirs("snapshots/main/onnx")
    os.mkdir("blobs")
    write_reference("blobs/1", 3, location="model.onnx_data")
    Path("blobs/2").write_bytes(b"\1\2\3")
    os.symlink("../../../blobs/1", "snapshots/main/onnx/model.onnx")
    os.symlink("../../../blobs/2", "snapshots/main/onnx/model.onnx_data")
    assert tensors_of("snapshots/main/onnx/model.onnx")["w"]["f32_sha256"] == f32_hash([1, 2, 3])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"location": "../outside"}, "outside the model's folder"),
        ({"location": "inner/../../outside"}, "outside the model's folder"),
        ({"location": "data\0"}, "NUL"),
        ({}, "empty path"),
        ({"location": "inner"}, "is a folder"),
        ({"location": "pointer", "length": "3"}, "Git LFS"),
        ({"location": "data", "offset": "-1"}, "not a decimal integer"),
        ({"location": "data", "offset": "1"}, "size mismatch"),
    ],
)
def test_bad_references_are_refused(keys, cause):
    os.makedirs("model/inner")
    Path("outside").write_bytes(b"abc")
    Path("model/data").write_bytes(b"abc")
    Path("model/pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    write_reference("model/in.onnx", 3, **keys)
    fails("inspect", "model/in.onnx", saying=["'w'", cause])


def test_the_input_data_file_is_never_replaced():
    Path("out.onnx.data").write_bytes(b"abc")
    write_reference("in.onnx", 3, location="out.onnx.data")
    fails("convert", "in.onnx", "out.onnx", "--force", saying="same file")


def test_a_model_past_2_gib_gets_external_data():
    size = 1 << 31
    write_sparse_model("in.safetensors", size)
    run("convert", "in.safetensors", "out.onnx")
    onnx.checker.check_model("out.onnx")
    big, after = onnx.load("out.onnx", load_external_data=False).graph.initializer
    keys = {entry.key: entry.value for entry in big.external_data}
    assert keys == {"location": "out.onnx.data", "offset": "0", "length": str(size)}
    assert after.raw_data == b"\2\3" and np.memmap("out.onnx.data", mode="r")[size - 1] == 1
    assert run_json("inspect", "out.onnx")["tensors"][0]["shape"] == [size]


# ---- The encoding


def field(number, payload):
    length, digits = len(payload), b""
    while length >= 0x80:
        digits += bytes([length & 0x7F | 0x80])
        length >>= 7
    return bytes([number << 3 | 2]) + digits + bytes([length]) + payload


def test_fields_may_come_in_any_order_and_in_pieces():
    numbers = field(7, b"\1\2") + b"\x38\3" + field(8, b"w") + field(7, b"\4")
    tensor = numbers + b"\x10\7" + field(1, b"\2") + b"\x08\2"
    Path("in.onnx").write_bytes(field(7, field(2, b"g")) + field(7, field(5, tensor)) + b"\x08\x08")
    run("convert", "in.onnx", "out.onnx")
    assert initializers("out.onnx") == initializers("in.onnx") == {"w": bits(np.array([[1, 2], [3, 4]]))}


def test_deep_nesting_is_refused():
    graph = b""
    for _ in range(1000):
        graph = field(1, field(5, field(6, graph)))
    Path("in.onnx").write_bytes(b"\x08\x08" + field(7, graph))
    fails("inspect", "in.onnx", saying="depth limit of 100")

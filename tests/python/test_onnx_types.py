"""ONNX models whose weights change type, and that onnxruntime must still run."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import dtypes_of, fails, relative_rmse, run, run_json, weights
from test_npy import in_folder  # noqa: F401
from test_onnx import constant, floats, outputs, write_network

ERRORS = {"F16": 1e-3, "BF16": 1e-2, "I8": 2e-2}


def save(nodes, tensors, inputs, results, opset=17, ir_version=8):
    initializers = [numpy_helper.from_array(values, name) for name, values in tensors.items()]
    graph = helper.make_graph(nodes, "g", inputs, results, initializers)
    onnx.save(
        helper.make_model(graph, ir_version=ir_version, opset_imports=[helper.make_opsetid("", opset)]), "in.onnx"
    )


def results_of(path, **inputs):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options).run(None, inputs)


def uneven(*shape, axis):
    """Channels whose sizes differ a millionfold, and one of zeros."""
    sizes = np.append(np.logspace(-3, 3, shape[axis] - 1), 0).astype("f4")
    return weights(*shape) * sizes.reshape([-1 if k == axis else 1 for k in range(len(shape))])


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("dtype", ERRORS)
def test_a_network_with_constants_and_subgraphs_still_runs(dtype, external):
    write_network("in.onnx", external)
    planned = run_json("convert", "in.onnx", "out.onnx", "--type", dtype)["tensors"]
    types = dtypes_of("out.onnx")
    assert [types[name] for name in ("w", "c", "b", "gain")] == [dtype, dtype, "F32", "F32"]
    assert {tensor["name"] for tensor in planned if "#" not in tensor["name"]} == {n for n in types if "#" not in n}
    for got, wanted in zip(outputs("out.onnx"), outputs("in.onnx"), strict=True):
        assert 0 < relative_rmse(np.frombuffer(got, "f4"), np.frombuffer(wanted, "f4")) < ERRORS[dtype]


@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize(
    ("operator", "attributes", "shape", "axis", "x"),
    [
        ("MatMul", {}, (48, 20), 1, weights(3, 48)),
        ("MatMul", {}, (1100, 1000), 1, weights(3, 1100)),
        ("Gemm", {"transB": 1}, (20, 48), 0, weights(3, 48)),
        ("Gemm", {}, (48, 20), 1, weights(3, 48)),
        ("Conv", {}, (6, 4, 3, 3), 0, weights(1, 4, 5, 5)),
        ("ConvTranspose", {}, (4, 6, 3, 3), 1, weights(1, 4, 5, 5)),
    ],
    ids=["MatMul", "several panels", "Gemm transposed", "Gemm", "Conv", "ConvTranspose"],
)
def test_int8_has_a_scale_for_each_output_channel(operator, attributes, shape, axis, x, opset):
    w = uneven(*shape, axis=axis)
    node = helper.make_node(operator, ["x", "w"], ["y"], **attributes)
    save([node], {"w": w}, [floats("x", x.shape)], [floats("y", [None] * x.ndim)], opset)
    run("convert", "in.onnx", "out.onnx", "--type", "int8", "--threads", 3)
    model = onnx.load("out.onnx")
    codes, scales = map(numpy_helper.to_array, model.graph.initializer)
    peaks = np.abs(w).max(tuple(k for k in range(w.ndim) if k != axis), keepdims=True)
    wanted = np.maximum(peaks / np.float32(127), np.finfo("f4").tiny)
    assert np.array_equal(scales.ravel(), wanted.ravel()) and np.array_equal(codes, np.rint(w / wanted).astype("i1"))
    assert model.graph.node[0].op_type == ("DequantizeLinear" if opset >= 13 else "Cast")
    (got,), (original,) = results_of("out.onnx", x=x), results_of("in.onnx", x=x)
    assert relative_rmse(got, original) < 3e-2


@pytest.mark.parametrize("dtype", ERRORS)
def test_masks_and_small_constants_keep_their_type(dtype):
    tensors = {"w": weights(32, 32), "mask": np.full((2, 32), -3e38, "f4"), "epsilon": np.full(1, 1e-12, "f4")}
    steps = [("MatMul", ["x", "w"], "h"), ("Max", ["h", "mask"], "m"), ("Add", ["m", "epsilon"], "y")]
    save([helper.make_node(op, inputs, [out]) for op, inputs, out in steps], tensors, [floats("x")], [floats("y")])
    assert "such as 'mask', keep their type" in run("convert", "in.onnx", "out.onnx", "--type", dtype).stdout
    assert [dtypes_of("out.onnx")[name] for name in tensors] == [dtype, "F32", "F32"]


@pytest.mark.parametrize("dtype", ["F16", "I8"])
def test_an_old_model_lists_its_weights_as_inputs(dtype):
    inputs = [floats("x"), floats("w", (32, 32))]
    save([helper.make_node("MatMul", ["x", "w"], ["y"])], {"w": weights(32, 32)}, inputs, [floats("y")], 8, 3)
    run("convert", "in.onnx", "out.onnx", "--type", dtype, "--rename", "^w$=renamed")
    x = weights(2, 32, seed=1)
    assert relative_rmse(results_of("out.onnx", x=x)[0], x @ weights(32, 32)) < ERRORS[dtype]
    fails("convert", "in.onnx", "bf16.onnx", "--type", "BF16", saying=["operator set 13", "F16 or I8"])


def test_weights_of_an_f16_graph_and_of_subgraphs_become_int8():
    def half(name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT16, (2, 32))

    def branch(name, seed):
        w = numpy_helper.from_array(weights(32, 32, seed=seed).astype("f2"), "w")
        return helper.make_graph([helper.make_node("MatMul", ["x", "w"], [name])], name, [], [half(name)], [w])

    node = helper.make_node("If", ["flag"], ["y"], then_branch=branch("a", 1), else_branch=branch("b", 2))
    save([node], {}, [half("x"), helper.make_tensor_value_info("flag", TensorProto.BOOL, [])], [half("y")])
    run("convert", "in.onnx", "out.onnx", "--type", "I8")
    assert list(dtypes_of("out.onnx").values()).count("I8") == 2
    for flag in (False, True):
        inputs = {"x": weights(2, 32).astype("f2") * 50, "flag": np.array(flag)}
        assert relative_rmse(results_of("out.onnx", **inputs)[0], results_of("in.onnx", **inputs)[0]) < ERRORS["I8"]


def test_a_pattern_for_int8_means_matrices_and_never_a_plain_cast():
    write_network("in.onnx")
    run("convert", "in.onnx", "out.onnx", "--tensor-type", "^[wb]$=I8")
    assert [dtypes_of("out.onnx")[name] for name in ("w", "w.scale", "b", "c")] == ["I8", "F32", "F32", "F32"]


@pytest.mark.parametrize(
    ("w", "results", "saying"),
    [
        (np.full((32, 32), np.inf, "f4"), ["y"], "'w'"),
        (weights(32, 32), ["y", "w"], "outputs or trains it"),
        (weights(32, 32), ["y", "w.restored"], "another value has it"),
        (weights(32, 32), ["y", "w.scale"], "another value has it"),
    ],
    ids=["not finite", "an output", "a step's name is taken", "the scales' name is taken"],
)
def test_what_cannot_become_int8_is_refused(w, results, saying):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"]), *(constant(n, w[0, :1]) for n in results if "." in n)]
    save(nodes, {"w": w}, [floats("x")], [floats(name, None) for name in results])
    fails("convert", "in.onnx", "out.onnx", "--type", "I8", saying=saying)
    assert os.listdir() == ["in.onnx"]


def test_matmul_weights_are_quantized_whatever_their_names():
    tensors = {"embeddings.weight": weights(64, 32), "onnx::MatMul_7": weights(32, 32)}
    nodes = [
        helper.make_node("Gather", ["embeddings.weight", "ids"], ["x"]),
        helper.make_node("MatMul", ["x", "onnx::MatMul_7"], ["y"]),
    ]
    save(nodes, tensors, [helper.make_tensor_value_info("ids", TensorProto.INT64, [2])], [floats("y")])
    run("convert", "in.onnx", "out.gguf", "--type", "Q8_0")
    assert dtypes_of("out.gguf") == dict.fromkeys(tensors, "Q8_0")

"""Inputs on which a fuzz target found a fault."""

import struct

from support import fails, run, run_json


def test_gguf_with_no_keys_is_written(tmp_path):
    """Its list of keys is a null pointer, to which clang's UBSan lets nothing be added."""
    (tmp_path / "in.gguf").write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 0, 0))
    run("convert", tmp_path / "in.gguf", tmp_path / "out.gguf")
    assert run_json("inspect", tmp_path / "out.gguf")["metadata"] == {}


def test_onnx_with_an_empty_graph_is_no_model(tmp_path):
    """Written again, it would be four bytes that look like the start of a safetensors file."""
    (tmp_path / "in.onnx").write_bytes(b"\x08\x0d\x08\x0d\x3a\x00")
    fails("convert", tmp_path / "in.onnx", tmp_path / "out.onnx", saying="no graph")

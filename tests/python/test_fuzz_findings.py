"""Inputs on which a fuzz target found a fault."""

import struct

from support import run, run_json


def test_gguf_with_no_keys_is_written(tmp_path):
    """Its list of keys is a null pointer, to which clang's UBSan lets nothing be added."""
    (tmp_path / "in.gguf").write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 0, 0))
    run("convert", tmp_path / "in.gguf", tmp_path / "out.gguf")
    assert run_json("inspect", tmp_path / "out.gguf")["metadata"] == {}

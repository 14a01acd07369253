"""safetensors headers that are read in several pieces, and whose names are indexed together."""

import json
import struct

import pytest
from support import f32_hash, fails, tensors_of

COUNT = 3000


def write_model(path, last_members=""):
    """Each name has commas and a character of several bytes, so that pieces end inside names."""
    entries = {f"{i},é,": {"dtype": "U8", "shape": [1], "data_offsets": [i, i + 1]} for i in range(COUNT)}
    text = (json.dumps({"__metadata__": {}} | entries, ensure_ascii=False)[:-1] + last_members + "}").encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + bytes(i % 256 for i in range(COUNT)))
    return path


def test_every_tensor_has_its_value(tmp_path):
    hashes = {name: tensor["f32_sha256"] for name, tensor in tensors_of(write_model(tmp_path / "m")).items()}
    assert hashes == {f"{i},é,": f32_hash([i % 256]) for i in range(COUNT)}


@pytest.mark.parametrize(
    "member",
    [
        '"__metadata__": {}',
        '"7,é,": {"dtype": "U8", "shape": [0], "data_offsets": [0, 0]}',
        '"7,\\u00e9,": {"dtype": "NEW", "shape": [0], "data_offsets": [0, 0]}',
    ],
)
def test_a_name_that_comes_again_far_later_is_refused(member, tmp_path):
    fails("inspect", write_model(tmp_path / "m", "," + member), saying="duplicate name")


def test_an_empty_shape_whose_strides_overflow_is_refused_on_opening(tmp_path):
    member = f',"e": {{"dtype": "U8", "shape": [0, {2**40}, {2**40}], "data_offsets": [0, 0]}}'
    fails("inspect", write_model(tmp_path / "m", member), saying=["'e'", "overflows"])

"""Random models through GGUF and safetensors, with the makers' packages on the other side."""

import json
import struct

import gguf
import ml_dtypes
import numpy as np
import safetensors
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from safetensors.numpy import save_file
from support import read_gguf, run, run_json, write_gguf

GGUF_TYPES = [np.float32, np.float16, np.float64, np.int8, np.int16, np.int32, np.int64]
OTHER_TYPES = [
    np.uint8,
    np.uint16,
    np.uint32,
    np.uint64,
    np.complex64,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e5m2,
]
# st.text() also draws words from the project's source, such as __metadata__, which a container reserves.
TEXT = st.lists(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=12).map("".join)
quick = settings(
    max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


@st.composite
def any_bits(draw, dtypes, max_dims):
    dtype = np.dtype(draw(st.sampled_from(dtypes)))
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=max_dims, min_side=0, max_side=4))
    data = np.random.default_rng(draw(st.integers(0, 99))).bytes(int(np.prod(shape)) * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(shape)


def stored(path):
    tensors = safetensors.deserialize(path.read_bytes())
    return {name: (tensor["dtype"], tensor["shape"], bytes(tensor["data"])) for name, tensor in tensors}


@quick
@given(
    st.dictionaries(TEXT, any_bits(GGUF_TYPES + OTHER_TYPES, 6), max_size=5),
    st.dictionaries(TEXT, st.text(), min_size=1, max_size=3),
)
def test_safetensors_keeps_every_bit(tmp_path, model, metadata):
    source, output = tmp_path / "in.safetensors", tmp_path / "out.safetensors"
    save_file(model, source, metadata)
    run("convert", source, output, "--force")
    assert stored(output) == stored(source)
    with safetensors.safe_open(output, "numpy") as file:
        assert file.metadata() == metadata == run_json("inspect", source)["metadata"]


@quick
@given(st.dictionaries(TEXT, any_bits(GGUF_TYPES, 4).filter(lambda values: values.ndim > 0), max_size=5))
def test_gguf_keeps_every_bit_in_both_directions(tmp_path, model):
    save_file(model, tmp_path / "theirs.safetensors")
    run("convert", write_gguf(tmp_path / "theirs.gguf", model), tmp_path / "ours.safetensors", "--force")
    assert stored(tmp_path / "ours.safetensors") == stored(tmp_path / "theirs.safetensors")
    run("convert", tmp_path / "theirs.safetensors", tmp_path / "ours.gguf", "--force")
    described = [
        {name: (v.dtype, v.shape, v.tobytes()) for name, v in m.items()}
        for m in (read_gguf(tmp_path / "ours.gguf"), model)
    ]
    assert described[0] == described[1]


@quick
@given(st.dictionaries(TEXT, any_bits(GGUF_TYPES, 7), max_size=5), st.integers(1, 3))
def test_scalars_empty_tensors_and_high_ranks_pass_through_split_gguf(tmp_path, model, parts):
    save_file(model, tmp_path / "in.safetensors")
    options = ["--force", "--parts", max(1, min(parts, len(model)))]
    last = run_json("convert", tmp_path / "in.safetensors", tmp_path / "m.gguf", *options)["files"][-1]["path"]
    run("convert", last, tmp_path / "back.safetensors", "--force")
    assert stored(tmp_path / "back.safetensors") == stored(tmp_path / "in.safetensors")


def test_a_tensor_past_4_gib(tmp_path):
    """The input is sparse, and the output is narrow, so that neither takes much disk."""
    rows, columns = 2**17 + 3, 4096
    size = rows * columns * 8
    marks = np.linspace(-1, 1, columns)
    header = json.dumps({
        "big": {"dtype": "F64", "shape": [rows, columns], "data_offsets": [0, size]},
        "after": {"dtype": "F64", "shape": [columns], "data_offsets": [size, size + marks.nbytes]},
    }).encode()  # fmt: skip
    assert size > 2**32
    with open(tmp_path / "in.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.seek(size - marks.nbytes, 1)
        file.write(marks.tobytes() * 2)
    run("convert", tmp_path / "in.safetensors", tmp_path / "out.gguf", "--type", "Q8_0")
    big, after = gguf.GGUFReader(tmp_path / "out.gguf").tensors
    tail = gguf.dequantize(big.data[-3:], big.tensor_type)
    assert not tail[:2].any() and np.allclose(tail[2], marks, atol=0.005)
    assert np.array_equal(after.data, marks)
    for path in tmp_path.iterdir():
        path.unlink()

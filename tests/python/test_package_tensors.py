"""Tensors, storage and layouts from Python."""

import gc
import pickle

import gguf
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from package import compat, ingot
from support import DATA, ROOT, relative_rmse, weights

BLOCK_TYPES = [dtype for dtype in ingot.dtypes() if dtype.is_quantized]
NUMPY_TYPES = [
    np.float16,
    np.float64,
    np.int8,
    np.uint64,
    np.bool_,
    np.complex64,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e5m2,
    ml_dtypes.int4,
    ml_dtypes.uint2,
    ml_dtypes.float4_e2m1fn,
    ml_dtypes.float6_e3m2fn,
]


@pytest.mark.parametrize("dtype", NUMPY_TYPES)
def test_arrays_come_back_as_they_went_in(dtype):
    array = (np.arange(30).reshape(2, 3, 5) % 4).astype(dtype)[::-1, :, ::2]
    tensor = ingot.tensor(array)
    assert tensor.dtype == ingot.dtype(dtype) and tensor.shape == array.shape
    for back in (tensor.numpy(), np.asarray(tensor), pickle.loads(pickle.dumps(tensor)).numpy()):
        assert back.dtype == array.dtype and back.tolist() == array.tolist()
    assert np.shares_memory(tensor.numpy(), array) != tensor.dtype.is_packed


def test_awkward_arrays():
    records = np.zeros(6, [("tag", "u1"), ("value", "<f4")])
    records["value"] = range(6)
    for array in (
        records["value"],
        np.arange(6, dtype=">i4"),
        np.broadcast_to(np.float32(2), (2, 3)),
        np.float64(3),
        np.zeros((2, 0)),
    ):
        assert ingot.tensor(array).tolist() == array.tolist()


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(arrays.basic_indices((3, 4, 64), allow_newaxis=True), st.sampled_from(["F32", "Q8_0", "I4"]))
def test_indexing_follows_numpy(index, dtype):
    tensor = ingot.quantize(np.round(100 * weights(3, 4, 64)), dtype, saturate=True)
    wanted = tensor.numpy("float32")[index]
    assert np.array_equal(tensor[index].numpy("float32"), wanted) and tensor[index].shape == wanted.shape
    assert np.array_equal(tensor[index].T.reshape(-1).numpy("float32"), wanted.T.reshape(-1))


@pytest.mark.parametrize("dtype", BLOCK_TYPES, ids=str)
def test_quantizing_does_not_depend_on_strides_threads_or_the_way_in(dtype):
    values, importance = weights(8, 512).astype(ml_dtypes.bfloat16), np.linspace(1, 9, 512)
    wanted = ingot.quantize(values.astype(np.float32), dtype, importance.astype(np.float32), threads=1)
    assert ingot.quantize(np.asfortranarray(values), dtype.name.lower(), importance).tobytes() == wanted.tobytes()
    again = ingot.Tensor.from_bytes(bytearray(wanted.tobytes()), dtype, (8, 512))
    assert again.nbytes == dtype.storage_bytes(4096) and relative_rmse(again.numpy(), values.astype(np.float32)) < 0.95


@pytest.mark.parametrize("name", ["q4_0", "q8_0", "q4_k", "iq2_xs", "tq1_0"])
def test_the_gguf_stand_in_decodes_as_the_package_does(name):
    qtype = gguf.GGMLQuantizationType[name.upper()]
    stored = np.fromfile(DATA / f"blocks/{name}.random.bin", np.uint8).reshape(2, -1)
    ours, theirs = compat.dequantize(stored, qtype), gguf.dequantize(stored, qtype)
    assert ours.dtype == np.float32 and ours.flags.writeable and np.array_equal(ours, theirs)


@pytest.mark.parametrize("name", ["F32", "F16", "BF16", "Q4_0", "Q5_1", "Q8_0"])
def test_the_gguf_stand_in_encodes_as_the_package_does(name):
    values, qtype = weights(2, 3, 64), gguf.GGMLQuantizationType[name]
    ours, theirs = compat.quantize(values, compat.GGMLQuantizationType[name]), gguf.quantize(values, qtype)
    assert ours.dtype == theirs.dtype and np.array_equal(ours, theirs)
    assert np.array_equal(compat.dequantize(ours, qtype), gguf.dequantize(theirs, qtype))
    with pytest.raises(gguf.QuantError):
        compat.quantize(weights(2, 33), gguf.GGMLQuantizationType.Q4_K)


def test_exports_are_read_only_and_keep_their_memory():
    array = weights(4, 6)
    tensor = ingot.tensor(array.copy())[:, ::2]
    exports = [tensor.numpy(), np.from_dlpack(tensor), np.asarray(memoryview(tensor))]
    assert np.shares_memory(exports[0], exports[1]) and np.shares_memory(exports[0], exports[2])
    assert tensor.numpy(copy=True).flags.writeable
    del tensor
    gc.collect()
    assert all(not export.flags.writeable and np.array_equal(export, array[:, ::2]) for export in exports)
    assert np.shares_memory(ingot.from_dlpack(array).numpy(), array)


def test_layouts():
    values = np.arange(15, dtype=np.float32).reshape(3, 5)
    layout = ingot.Layout.tiles_for((3, 5), (2, 4))
    assert layout == ingot.Layout.tiled((2, 4), (0, 1), (16, 8), padded=(4, 8)) == pickle.loads(pickle.dumps(layout))
    tiled = ingot.tensor(values).relayout(layout)
    stored = np.frombuffer(tiled.tobytes(), np.float32)
    assert tiled.nbytes == 4 * layout.span((3, 5)) == 128 and stored[layout.offset((3, 5), (2, 4))] == 14
    again = ingot.Tensor.from_bytes(stored, "F32", (3, 5), layout.to_json())
    assert np.array_equal(again.numpy(), values) and again.layout == layout
    assert again.relayout(None).tobytes() == values.tobytes()


def test_storage_is_copy_on_write_and_views_see_writes():
    storage = ingot.Storage(bytes([0xE1, 0x87, 0x03]), "I4")
    assert list(storage) == [1, -2, 7, -8, 3, 0]
    clone, view = storage.clone(), storage.tensor((2, 3))
    assert not storage.is_unique
    storage[-1] = -1
    assert view.tolist()[1] == [-8, 3, -1] and clone.tobytes() == b"\xe1\x87\x03" and clone.is_unique
    with pytest.raises(OverflowError):
        storage[0] = 8


def test_bundles_and_encodings():
    bundle = ingot.Storage.bundle([ingot.Slot("F32", (2, 3)), ingot.Slot("F64", (3,), name="sums")])
    assert [slot.byte_offset for slot in bundle.slots] == [0, 24] and bundle.slots[1].name == "sums"
    view, owned, exported = bundle.view(1), bundle.owned_view(1), bundle.view(1).numpy()
    bundle.write(24, np.array([1.0, 2, 3]))
    assert view.tolist() == [1, 2, 3] and owned.tolist() == exported.tolist() == [0, 0, 0]

    values, encoding = weights(4, 128), ingot.Encoding.affine_block("U4", (64,), "F16", "U8")
    encoded = ingot.Storage.encode(values, encoding)
    assert encoded.encoding == encoding and len(encoded.slots) == 3
    assert 0 < relative_rmse(encoded.decode().numpy(), values) < 0.11
    by_hand = encoded.decode((4, 128), encoded.view(1), encoded.view(2))
    assert np.array_equal(by_hand.numpy(), encoded.decode().numpy())


def test_the_manuals_schema_builds_its_tensor():
    schema = ingot.Schema((ROOT / "docs/weight-trees.md").read_text().split("```json")[1].split("```")[0])
    assert (schema.components, schema.tensors) == (["codes", "scales"], ["w"])
    assert ingot.Schema(schema.to_json()).to_json() == schema.to_json()
    scales = np.arange(1, 17, dtype=np.float16).reshape(4, 4)
    values = schema.tensor("w", {"codes": b"\x99" * 256, "scales": scales}).numpy()
    assert np.array_equal(values, np.repeat(scales, 32, axis=1)[:, :100])  # Code 9 is one step above the middle.
    with pytest.raises(ingot.Error, match="scales"):
        schema.tensor("w", {"codes": bytes(256)})


VALUES = np.ones((2, 32), np.float32)


@pytest.mark.parametrize(
    ("call", "built_in", "words"),
    [
        (lambda: ingot.quantize(VALUES, "Q4_K"), ValueError, "256"),
        (lambda: ingot.quantize(VALUES.reshape(4, 16), "Q8_0"), ValueError, "row length 16"),
        (lambda: ingot.quantize(VALUES * np.nan, "Q8_0"), ValueError, "NaN"),
        (lambda: ingot.quantize(VALUES, "Q8_0", importance=[1, 2]), ValueError, "32 columns"),
        (lambda: ingot.quantize(VALUES, "Q4_0", importance=-VALUES[0]), ValueError, "negative"),
        (lambda: ingot.quantize(VALUES, "Q9"), ValueError, "Q9"),
        (lambda: ingot.quantize(VALUES, "Q8_0", threads=-1), ValueError, "negative"),
        (lambda: ingot.quantize("text", "Q8_0"), TypeError, "numbers"),
        (lambda: ingot.Tensor.from_bytes(b"123", "F32", (1,)), ValueError, "3"),
        (lambda: ingot.Tensor.from_bytes(b"", "F32", (2**40, 2**40)), ValueError, "overflow"),
        (lambda: ingot.Tensor.from_bytes(b"", "F32", (1,) * 65), ValueError, "limit"),
        (lambda: ingot.Tensor.from_bytes(7, "F32", (1,)), TypeError, "int"),
        (lambda: ingot.Tensor(), TypeError, "from_bytes"),
        (lambda: ingot.tensor(VALUES)[2], IndexError, "extent 2"),
        (lambda: ingot.tensor(VALUES)[[0]], TypeError, "slices"),
        (lambda: ingot.tensor(VALUES).transpose(0, 0), ValueError, ""),
        (lambda: ingot.tensor(VALUES).to(device="metal"), RuntimeError, "metal"),
        (lambda: ingot.tensor(VALUES).broadcast_to((2**50, 2, 32)).tobytes(), MemoryError, ""),
        (lambda: memoryview(ingot.quantize(VALUES, "BF16")), BufferError, "BF16"),
        (lambda: ingot.quantize(VALUES, "Q8_0").__dlpack__(), BufferError, "Q8_0"),
        (lambda: ingot.Layout("{}"), ValueError, ""),
        (lambda: ingot.Storage.bundle([]), ValueError, "slot"),
        (lambda: ingot.Encoding.affine_block("F32", (8,)), ValueError, "F32"),
    ],
)
def test_failures_are_ours_and_the_matching_built_in(call, built_in, words):
    with pytest.raises(ingot.Error, match=words or None) as raised:
        call()
    assert isinstance(raised.value, built_in)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)

"""npy and npz, with NumPy on the other side."""

import io
import json
import os
import pickle
import struct
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib import format as npy_format
from safetensors.numpy import load_file, save_file
from support import UNDER_WINE, f32_hash, fails, read_gguf, run, run_json, tensors_of, weights
from test_round_trips import TEXT, any_bits, quick

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
METHODS = pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED], ids=["stored", "deflated"])
MIB = 1 << 20


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    """pytest keeps the folders of its last runs, and some of these files take gigabytes."""
    monkeypatch.chdir(tmp_path)
    yield
    for path in tmp_path.glob("out.*"):
        path.unlink()


@st.composite
def any_layout(draw):
    values = draw(any_bits(TYPES, 5))
    if draw(st.booleans()):
        values = values.byteswap().view(values.dtype.newbyteorder())
    return values.copy(order=draw(st.sampled_from("CF")))


def bits(values):
    native = values if values.dtype.isnative else values.byteswap().view(values.dtype.newbyteorder())
    return native.dtype, native.shape, native.tobytes()


def npy_bytes(values, version=None):
    file = io.BytesIO()
    npy_format.write_array(file, values, version)
    return file.getvalue()


class Pipe(io.FileIO):
    """A file that cannot seek makes zipfile write data descriptors."""

    def seek(self, *_):
        raise OSError


def write_zip(path, members, method=zipfile.ZIP_STORED, opener=io.FileIO):
    with opener(path, "w") as file, zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def read_npz(path):
    """zipfile checks each CRC."""
    with zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name))) for name in archive.namelist()}


def write_header(path, text):
    with open(path, "wb") as file:
        file.write(b"\x93NUMPY\2\0" + struct.pack("<I", len(text)) + text.encode() + bytes(8))


def patch_directory(path, offset, data):
    """Changes the last entry of the central directory."""
    with open(path, "r+b") as file:
        file.seek(file.read().rindex(b"PK\1\2") + offset)
        file.write(data)


@quick
@given(any_layout(), st.sampled_from([(1, 0), (2, 0), (3, 0)]))
def test_npy_keeps_every_bit(tmp_path, values, version):
    (tmp_path / "a.b.npy").write_bytes(npy_bytes(values, version))
    assert [tensor["name"] for tensor in run_json("convert", "a.b.npy", "out.npy", "--force")["tensors"]] == ["a.b"]
    assert bits(np.load("out.npy")) == bits(values)


@METHODS
@quick
@given(st.dictionaries(TEXT, any_layout(), max_size=6), st.sampled_from([io.FileIO, Pipe]))
def test_npz_keeps_every_bit(method, model, opener):
    write_zip("in.npz", {f"{name}.npy": npy_bytes(values) for name, values in model.items()}, method, opener)
    run("convert", "in.npz", "out.npz", "--force")
    assert [(name, bits(v)) for name, v in read_npz("out.npz").items()] == [(n, bits(v)) for n, v in model.items()]


@quick
@given(st.dictionaries(TEXT, any_bits(TYPES[1:-1], 5), max_size=5))
def test_npz_to_and_from_safetensors(model):
    wanted = {name: bits(values) for name, values in model.items()}
    np.savez_compressed("theirs.npz", **model)
    run("convert", "theirs.npz", "ours.safetensors", "--force")
    assert {name: bits(values) for name, values in load_file("ours.safetensors").items()} == wanted
    save_file(model, "theirs.safetensors")
    run("convert", "theirs.safetensors", "ours.npz", "--force")
    with np.load("ours.npz") as archive:
        assert {name: bits(values) for name, values in archive.items()} == wanted


def test_missing_types_are_widened_and_lost_metadata_is_reported():
    model = {"b": weights(3, 32).astype(ml_dtypes.bfloat16), "e": weights(5).astype(ml_dtypes.float8_e4m3fn)}
    save_file(model, "in.safetensors", {"licence": "none"})
    assert "licence" in run("convert", "in.safetensors", "out.npz").stderr
    assert {n: bits(v) for n, v in read_npz("out.npz").items()} == {n: bits(v.astype("f4")) for n, v in model.items()}
    run("convert", "in.safetensors", "q.gguf", "--type", "Q4_0", "--include", "b")
    run("convert", "q.gguf", "q.npy")
    assert bits(np.load("q.npy")) == bits(read_gguf("q.gguf")["b"])
    fails("convert", "in.safetensors", "b.npz", "--type", "BF16", saying="cannot hold BF16")


def test_npy_holds_exactly_one_tensor():
    np.savez("in.npz", a=weights(2), b=weights(3))
    fails("convert", "in.npz", "out.npy", saying=["one tensor", "--include"])
    run("convert", "in.npz", "out.npy", "--include", "b")
    assert bits(np.load("out.npy")) == bits(weights(3))


def test_values_in_our_npz_are_aligned(tmp_path):
    model = {"n" * length: weights(length, seed=length) for length in range(1, 70)}
    save_file(model, "in.safetensors")
    run("convert", "in.safetensors", "out.npz")
    data = (tmp_path / "out.npz").read_bytes()
    assert {data.index(values.tobytes()) % 64 for values in model.values()} == {0}


@METHODS
@pytest.mark.parametrize("order", "CF")
def test_large_members_are_read_and_checked_by_many_threads(method, order):
    """The member is larger than what a deflate stream remembers, and has bytes after its values."""
    values = np.arange(2500 * 1100, dtype=">i4").reshape(2500, 1100).copy(order=order)
    write_zip("in.npz", {"first.npy": npy_bytes(weights(9)), "w.npy": npy_bytes(values) + bytes(50000)}, method)
    run("convert", "in.npz", "out.npz", "--threads", 16)
    assert np.array_equal(read_npz("out.npz")["w"], values)
    assert tensors_of("in.npz")["w"]["f32_sha256"] == f32_hash(values)

    patch_directory("in.npz", 16, b"\1\2\3\4")
    run("inspect", "in.npz")
    fails("inspect", "in.npz", "--hash", saying=["'w'", "CRC-32"])
    fails("convert", "in.npz", "bad.npz", "--threads", 16, saying=["'w'", "CRC-32"])
    assert not os.path.exists("bad.npz")


@METHODS
def test_the_crc_of_an_empty_tensor_is_checked(method):
    write_zip("in.npz", {"w.npy": npy_bytes(weights(0, 3))}, method)
    patch_directory("in.npz", 16, b"\1\2\3\4")
    fails("inspect", "in.npz", "--hash", saying="CRC-32")


def test_only_reading_out_of_order_needs_a_temporary_file():
    np.savez_compressed("in.npz", c=np.ones((3000, 1000), "f4"), f=np.ones((3000, 1000), "f4", order="F"))
    environment = os.environ | {"tmpdir" if UNDER_WINE else "TMPDIR": "absent"}  # Wine itself reads the capitals.
    run("convert", "in.npz", "c.npy", "--include", "c", "--threads", 1, env=environment)
    fails("convert", "in.npz", "f.npy", "--include", "f", saying=["TMPDIR", "absent"], env=environment)
    os.mkdir("absent")
    run("convert", "in.npz", "f.npy", "--include", "f", env=environment)
    assert os.listdir("absent") == [] and np.load("f.npy").all()


def test_65536_members_need_zip64():
    count = 1 << 16
    write_zip("in.npz", dict.fromkeys(map(str, range(count)), npy_bytes(np.uint8(7).reshape(()))))
    run("convert", "in.npz", "out.npz")
    with np.load("out.npz") as archive:
        assert len(archive.files) == count and archive[str(count - 1)] == 7


def write_sparse_model(path, size):
    """Safetensors with `size` bytes in "big", of which only the last is not zero, and then [2, 3] in "after"."""
    header = json.dumps({
        "big": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]},
        "after": {"dtype": "U8", "shape": [2], "data_offsets": [size, size + 2]},
    }).encode()  # fmt: skip
    with open(path, "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.seek(size - 1, os.SEEK_CUR)
        file.write(b"\1\2\3")


def test_a_member_past_4_gib():
    size = (1 << 32) + 64
    write_sparse_model("in.safetensors", size)
    run("convert", "in.safetensors", "out.npz")
    with zipfile.ZipFile("out.npz") as archive, archive.open("big.npy") as member:
        assert npy_format.read_magic(member) == (1, 0)
        assert npy_format.read_array_header_1_0(member) == ((size,), False, np.uint8)
        assert archive.getinfo("big.npy").file_size == member.tell() + size
        assert np.load(archive.open("after.npy")).tolist() == [2, 3]
    run("check", "out.npz")


def test_members_that_are_no_tensors_hide_nothing():
    objects = npy_bytes(np.array([{}], object))
    write_zip("in.npz", {"dir/": b"", "notes.txt": b"hello", "w": npy_bytes(weights(3)), "config.npy": objects})
    assert [tensor["name"] for tensor in run_json("inspect", "in.npz")["tensors"]] == ["w", "config"]
    fails("convert", "in.npz", "out.npy", saying=["'config'", "pickle"])
    assert "1 member(s) are not npy" in run("inspect", "in.npz").stderr
    assert "are left out" in run("convert", "in.npz", "out.npy", "--exclude", "config").stderr
    assert bits(np.load("out.npy")) == bits(weights(3))


@pytest.mark.parametrize(
    ("members", "method", "cause"),
    [
        ({"model/data.pkl": pickle.dumps({}), "model/data/0": bytes(8)}, zipfile.ZIP_STORED, "pickle"),
        ({"model.safetensors": bytes(80)}, zipfile.ZIP_DEFLATED, "unpack it"),
        ({"w.npy": bytes(80)}, zipfile.ZIP_STORED, "magic"),
        ({"w.npy": npy_bytes(weights(3))}, zipfile.ZIP_BZIP2, "compression method 12"),
    ],
    ids=["pytorch", "other", "no magic", "bzip2"],
)
def test_other_archives_are_named(members, method, cause):
    write_zip("model.bin", members, method)
    fails("inspect", "model.bin", saying=cause)


@pytest.mark.parametrize(
    ("offset", "data", "cause"),
    [
        (8, b"\1", "encrypted"),
        (20, struct.pack("<I", 12), "ends too soon"),
        (20, struct.pack("<I", 1 << 20), "past the end"),
        (24, struct.pack("<I", 1 << 30), "cannot unpack"),
        (42, b"\1", "local header"),
        (46, b"x", "another name"),
    ],
)
def test_a_damaged_directory_is_refused(offset, data, cause):
    np.savez_compressed("in.npz", w=weights(100))
    patch_directory("in.npz", offset, data)
    fails("inspect", "in.npz", "--hash", saying=cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{'descr': '<f4', 'fortran_order': False, 'shape': (" + "1, " * 65 + ")}", "limit of 64"),
        ("{'descr': '<f4', 'fortran_order': False, 'shape': ()}" + " " * MIB, "limit of 1048576"),
        ("{'descr': '<f4', 'fortran_order': False, 'shape': (1.0,)}", "integers"),
        ("{'descr': '<f4', 'fortran_order': 0, 'shape': ()}", "True or False"),
        ("{'descr': '<f4', 'descr': '<f8', 'fortran_order': False, 'shape': ()}", "repeated"),
        ("{'descr': open('x'), 'fortran_order': False, 'shape': ()}", "not a string"),
        ("{'descr': " + "[" * 100000, "no end"),
        ("{'descr': '<V2', 'fortran_order': False, 'shape': ()}", "BF16"),
    ],
    ids=lambda text: text[-16:].strip(),
)
def test_a_bad_header_is_refused(text, cause):
    write_header("in.npy", text)
    fails("inspect", "in.npy", saying=cause)


def test_hashing_finds_damage_in_a_complex_member():
    np.savez("in.npz", z=np.full(4, 3 + 4j, np.complex64))
    assert tensors_of("in.npz")["z"]["f32_sha256"] is None
    Path("in.npz").write_bytes(Path("in.npz").read_bytes().replace(np.float32(3).tobytes(), np.float32(5).tobytes(), 1))
    fails("inspect", "in.npz", "--hash", saying="CRC")

"""Files of every kind that torch.save writes, each with the tensors that it holds.

Run as a program, it writes tests/data/pytorch afresh.
"""

import argparse
import collections
import hashlib
import json
import zipfile
from pathlib import Path

import numpy as np
import torch

DTYPES = {
    torch.float32: "F32", torch.float16: "F16", torch.bfloat16: "BF16", torch.float64: "F64",
    torch.int8: "I8", torch.int16: "I16", torch.int32: "I32", torch.int64: "I64", torch.uint8: "U8",
    torch.bool: "BOOL", torch.complex64: "C64", torch.complex128: "C128",
}  # fmt: skip
NEWER_DTYPES = {
    torch.uint16: "U16", torch.uint32: "U32", torch.uint64: "U64",
    torch.float8_e4m3fn: "F8_E4M3", torch.float8_e4m3fnuz: "F8_E4M3_FNUZ", torch.float8_e5m2: "F8_E5M2",
    torch.float8_e5m2fnuz: "F8_E5M2_FNUZ", torch.float8_e8m0fnu: "F8_E8M0", torch.float4_e2m1fn_x2: "F4_E2M1",
}  # fmt: skip


class Tagged(torch.Tensor):
    pass


def network():
    net = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 2, bias=False))
    net.register_buffer("scratch", torch.ones(2), persistent=False)
    return net


def types(dtypes):
    pairs = torch.arange(17, 29, dtype=torch.uint8).reshape(3, 4).view(torch.float4_e2m1fn_x2)
    values = {name: pairs[1:] if name == "F4_E2M1" else (torch.rand(2, 3) * 9).to(t) for t, name in dtypes.items()}
    return values, values


def views():
    x, z = torch.randn(4, 5, 6), torch.randn(2, 3, dtype=torch.complex64)
    with_attribute = torch.randn(3)
    with_attribute.origin = "somewhere"
    values = {
        "whole": x, "tied": x, "permuted": x.permute(2, 0, 1), "slice": x[1:3], "stepped": x[::2, 1:, ::3],
        "expanded": x[0, 0].expand(3, 6), "windows": x.flatten().unfold(0, 4, 3), "scalar": x[3, 2, 1],
        "empty": x[:, :0], "nothing": torch.empty(0), "conjugate": z.conj(), "negative": z.clone().conj().imag,
        "parameter": torch.nn.Parameter(torch.randn(2, 2)), "subclass": torch.randn(2).as_subclass(Tagged),
        "attribute": with_attribute, "größe": torch.ones(1),
    }  # fmt: skip
    return values, values


def nested():
    a, b, c = torch.randn(2), torch.randn(3), torch.randn(4)
    saved = {"list": [a, (None, b)], 7: collections.defaultdict(list, x=c), "step": 2**70, "rate": 0.1}
    saved |= {"arguments": argparse.Namespace(hidden=torch.ones(5, dtype=torch.int16)), "loss": np.float32(1)}
    saved |= {"sparse": torch.eye(2).to_sparse(), "names": {"x", "y"}, "bytes": b"\xff", "last": torch.randn(1)}
    return saved, {"list.0": a, "list.1.1": b, "7.x": c, "last": saved["last"]}


def training():
    net = network()
    optimizer = torch.optim.Adam(net.parameters())
    net(torch.randn(5, 3)).sum().backward()
    optimizer.step()
    weights = {f"module._orig_mod.{name}": x for name, x in net.state_dict().items()}
    return {"epoch": 3, "state_dict": weights, "optimizer_states": [optimizer.state_dict()]}, net.state_dict()


def module():
    net = network()
    return net, net.state_dict()


def state_dict():
    values = network().state_dict()
    return values, values


def repack(path, change=lambda name, data: data, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", method) as archive:
        for name in sorted(members, reverse=True):
            archive.writestr(zipfile.ZipInfo(name), change(name, members[name]), method)


def to_big_endian(name, data):
    """For a file whose storages all hold numbers of 4 bytes."""
    if "/data/" in name:
        return np.frombuffer(data, "<u4").astype(">u4").tobytes()
    return b"big" if name.endswith("/byteorder") else data


def write_all(folder, seed=0):
    """Returns the tensors of each file, by its name."""
    torch.manual_seed(seed)
    files = {}

    def save(name, contents, **options):
        torch.save(contents[0], folder / name, **options)
        files[name] = contents[1]

    legacy = {"_use_new_zipfile_serialization": False}
    for make in (views, nested, training, module, state_dict):
        save(f"{make.__name__}.pt", make())
        save(f"{make.__name__}_legacy.pth", make(), **legacy)
    save("types.bin", types(DTYPES | NEWER_DTYPES))
    save("types_legacy.bin", types(DTYPES), **legacy)
    save("protocol_4.ckpt", module(), pickle_protocol=4)
    save("protocol_5_legacy.ckpt", nested(), pickle_protocol=5, **legacy)
    lone = torch.randn(2, 3)
    save("lone.pt", (lone, {"lone": lone}))
    save("deflated.pt", views())
    repack(folder / "deflated.pt", method=zipfile.ZIP_DEFLATED)
    save("big_endian.pt", views())
    repack(folder / "big_endian.pt", to_big_endian)
    torch.serialization.set_crc32_options(False)
    save("no_checksums.pt", state_dict())
    torch.serialization.set_crc32_options(True)
    return files


def describe(tensor):
    dtype, shape = (DTYPES | NEWER_DTYPES)[tensor.dtype], list(tensor.shape)
    if dtype == "F4_E2M1":
        shape[-1] *= 2
    flat = tensor.detach().resolve_conj().resolve_neg().flatten().clone(memory_format=torch.contiguous_format)
    data = bytes(flat.untyped_storage().tolist())
    return {"dtype": dtype, "shape": shape, "sha256": hashlib.sha256(data).hexdigest()[:16]}


if __name__ == "__main__":
    fixtures = Path(__file__).resolve().parents[1] / "data" / "pytorch"
    lines = [
        f"{json.dumps(file)}: {json.dumps({name: describe(x) for name, x in tensors.items()})}"
        for file, tensors in write_all(fixtures).items()
    ]
    (fixtures / "manifest.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

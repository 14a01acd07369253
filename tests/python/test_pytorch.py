"""PyTorch files: those that torch wrote, and pickles that it never would."""

import hashlib
import json
import os
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hf_folders import llama_tensors, write_folder
from package import ingot
from safetensors.numpy import load_file
from support import DATA, fails, run, run_json, tensors_of, weights

FIXTURES = DATA / "pytorch"
MANIFEST = json.loads((FIXTURES / "manifest.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # The notes are tested through the command.


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


# Pickles are put together from their opcodes, so that these tests need no torch.


def plain(value):
    return pickle.dumps(value, 2)[2:-1]


def call(name, *arguments):
    return b"c%s\n%s\n(%stR" % (*name.encode().rsplit(b".", 1), b"".join(arguments))


def tensor(shape=(2,), strides=(1,), offset=0, key="0", held=2):
    storage = b"(%sctorch\nFloatStorage\n%stQ" % (plain("storage"), b"".join(map(plain, (key, "cpu", held))))
    return call("torch._utils._rebuild_tensor_v2", storage, *map(plain, (offset, shape, strides, False, {})))


def mapping(items):
    return b"}(%su" % b"".join(plain(key) + value for key, value in items.items())


def write(path, opcodes, storages=None):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", b"\x80\x02" + opcodes + b".")
        for key, values in (storages or {"0": np.float32([1, 2])}).items():
            archive.writestr(f"archive/data/{key}", values.tobytes())
    return path


def save(path, arrays):
    arrays = {name: np.array(x, np.float32, order="C") for name, x in arrays.items()}
    items = {n: tensor(x.shape, tuple(s // 4 for s in x.strides), key=n, held=x.size) for n, x in arrays.items()}
    write(path, mapping(items), arrays)


def values_of(path):
    with ingot.open(path) as model:
        return {name: t.numpy(copy=True).tolist() for name, t in model.items()}


@pytest.mark.parametrize("file", MANIFEST)
def test_what_torch_wrote_has_its_values(file):
    run("check", FIXTURES / file)
    with ingot.open(FIXTURES / file) as model:
        assert model.format == "pytorch"
        assert {
            name: {"dtype": t.dtype.name, "shape": [*t.shape], "sha256": hashlib.sha256(t.tobytes()).hexdigest()[:16]}
            for name, t in model.items()
        } == MANIFEST[file]


def test_every_command_takes_one():
    source = FIXTURES / "state_dict.pt"
    run("convert", source, "m.safetensors")
    run("diff", source, "m.safetensors")
    assert tensors_of("m.safetensors") == tensors_of(source)
    fails("edit", source, "--set", "a=str:b", saying="pytorch")
    assert run("convert", "m.safetensors", "m.pt", status=2).stderr and not Path("m.pt").exists()


def test_a_training_checkpoint_says_what_is_left_out():
    said = run("convert", FIXTURES / "training.pt", "m.safetensors").stderr
    assert all(word in said for word in ("state_dict", "module._orig_mod.", "optimizer_states", "--raw"))
    names = tensors_of(FIXTURES / "training.pt", "--raw")
    assert {"state_dict.module._orig_mod.0.weight", "optimizer_states.0.state.0.exp_avg"} <= names.keys()


def test_objects_are_named_and_never_run():
    write("m.pt", mapping({"trap": call("os.mkdir", plain("made")), "w": tensor()}))
    said = run("convert", "m.pt", "m.safetensors").stderr
    assert "'trap' (os.mkdir)" in said and not Path("made").exists()
    assert values_of("m.safetensors") == {"w": [1, 2]}
    said = run("inspect", FIXTURES / "nested.pt").stderr
    assert all(word in said for word in ("argparse.Namespace", "'sparse'", "storage(s)"))
    fails("inspect", write("none.pt", call("os.mkdir", plain("made"))), saying=["no plain tensors", "os.mkdir"])


def test_python_2_gave_an_ordered_dict_its_items_as_a_list():
    pairs = b"](](U\x01w%see" % tensor()
    assert values_of(write("m.pt", call("collections.OrderedDict", pairs))) == {"w": [1, 2]}


def test_a_torchscript_archive_gives_its_parameters():
    def module(attributes):
        return b"c__torch__.nn\nNet\n)\x81%sb" % mapping({"training": plain(True)} | attributes)

    with zipfile.ZipFile(write("m.pt", module({"fc": module({"weight": tensor()})})), "a") as archive:
        archive.writestr("archive/constants.pkl", pickle.dumps(()))
    assert "TorchScript" in run("inspect", "m.pt").stderr and values_of("m.pt") == {"fc.weight": [1, 2]}


def test_a_value_that_holds_itself_is_listed_once():
    write("m.pt", b"}q\xf0(%sh\xf0%s%su" % (plain("again"), plain("w"), tensor()))
    assert "holds itself" in run("inspect", "m.pt").stderr and values_of("m.pt") == {"w": [1, 2]}


def doubled(leaf, times):
    return leaf + b"q\xf0h\xf0\x86" * times


def test_shared_values_with_no_tensor_cost_nothing():
    assert values_of(write("m.pt", mapping({"laughs": doubled(plain(1), 100), "w": tensor()}))) == {"w": [1, 2]}


BAD = {
    "names": (doubled(tensor(), 40), "shares values"),
    "depth": (tensor() + b"\x85" * 200, "128 deep"),
    "name": (mapping({"a" * 600: mapping({"b" * 600: tensor()})}), "1024 bytes"),
    "key": (mapping({"a" * 2000: tensor()}), "1024 bytes"),
    "memo": (b"Nr\xff\xff\xff\x7f", "memo entry"),
    "opcodes": (b"\x80\x02" * 2**24 + b"N", "16777216 opcodes"),
    "repeats": (tensor((2**20, 2**20), (0, 0)), "repeats"),
    "rank": (tensor((1,) * 65, (1,) * 65), "65 dimensions"),
    "reach": (tensor(offset=1), "past the 2 values"),
    "stride": (tensor(strides=(2**62,), shape=(5,)), "past the 2 values"),
    "negative": (tensor(strides=(-1,), offset=1), "negative"),
    "short": (tensor(held=3), "holds only 8"),
    "absent": (tensor(key="1"), "storage '1' is missing"),
    "twice": (mapping({"a.b": tensor(), "a": mapping({"b": tensor()})}), "duplicate name"),
    "recall": (b"h\x05", "never kept"),
    "operands": (b"NR", "lacks its operands"),
    "length": (b"X\xff\xff\xff\x7f", "runs past the end"),
    "opcode": (b"I1\n", "opcode 0x49"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_pickle_is_refused_with_its_cause(case):
    fails("inspect", write("m.pt", BAD[case][0]), saying=["m.pt", BAD[case][1]])


@pytest.mark.parametrize("file", ["state_dict.pt", "state_dict_legacy.pth"])
def test_a_file_that_is_cut_short_says_so(file):
    data = (FIXTURES / file).read_bytes()
    for length in (30, 400, len(data) - 1):
        Path("cut.pt").write_bytes(data[:length])
        fails("inspect", "cut.pt", saying="truncated")


def test_check_finds_a_changed_weight():
    data = bytearray((FIXTURES / "lone.pt").read_bytes())
    data[data.index(struct.pack("<f", values_of(FIXTURES / "lone.pt")["lone"][0][0]))] ^= 1
    Path("m.pt").write_bytes(data)
    assert "CRC" in run_json("check", "m.pt", status=1)["errors"][0]["message"]


def test_a_plain_pickle_is_named():
    Path("m.bin").write_bytes(pickle.dumps({"w": [1.0]}))
    fails("inspect", "m.bin", saying="plain Python pickle")


@pytest.mark.parametrize("is_sharded", [False, True])
def test_a_folder_converts_as_its_safetensors_twin(is_sharded):
    os.mkdir("a")
    os.mkdir("b")
    for folder in ("a/model", "b/model"):
        write_folder(Path(folder), llama_tensors())
    arrays = dict(reversed(load_file("b/model/model.safetensors").items()))
    os.remove("b/model/model.safetensors")
    Path("b/model/training_args.bin").write_bytes(b"?")
    places = {n: f"pytorch_model-0000{1 + i % 2}-of-00002.bin" for i, n in enumerate(arrays)}
    if is_sharded:
        Path("b/model/pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": places}))
    for file in set(places.values()) if is_sharded else ["pytorch_model.bin"]:
        save(f"b/model/{file}", {n: x for n, x in arrays.items() if not is_sharded or places[n] == file})
    run("convert", "a/model", "a.gguf")
    run("convert", "b/model", "b.gguf")
    assert Path("a.gguf").read_bytes() == Path("b.gguf").read_bytes()
    run("convert", "b/model", "out/")
    assert set(os.listdir("out")) == set(os.listdir("a/model"))


def write_slices(count, embedding_axis=0):
    axes = {"tok_embeddings": embedding_axis, "output": 0, "layers.0.attention.wo": 1, "layers.0.feed_forward.w2": 1}
    axes |= {f"layers.0.{n}": 0 for n in ("attention.wq", "attention.wk", "feed_forward.w1", "feed_forward.w3")}
    whole = {f"{name}.weight": weights(8, 8, seed=i) for i, name in enumerate(axes)}
    norms = {"norm.weight": weights(8), "layers.0.ffn_norm.weight": weights(8, seed=1)}
    for i in range(count):
        parts = {f"{n}.weight": np.split(whole[f"{n}.weight"], count, axis)[i] for n, axis in axes.items()}
        save(f"consolidated.{i:02}.pth", parts | norms)
    return {name: x.tolist() for name, x in (whole | norms).items()}


@pytest.mark.parametrize(("count", "embedding_axis"), [(1, 0), (2, 0), (4, 1)])
def test_metas_slices_are_joined(count, embedding_axis):
    whole = write_slices(count, embedding_axis)
    assert values_of(".") == values_of(f"consolidated.{count - 1:02}.pth") == whole


@pytest.mark.parametrize("missing", [[0], [1], [3], [1, 2, 3]])
def test_some_of_metas_slices_are_not_taken_for_all(missing):
    write_slices(4)
    for number in missing:
        os.remove(f"consolidated.{number:02}.pth")
    fails("inspect", ".", saying=[f"consolidated.{missing[0]:02}", "missing"])


def test_slices_of_an_unknown_tensor_are_refused():
    for i in range(2):
        save(f"consolidated.{i:02}.pth", {"vision.weight": weights(2, 2)})
    fails("inspect", ".", saying=["vision.weight", "--raw"])
    assert tensors_of("consolidated.01.pth", "--raw").keys() == {"vision.weight"}

"""Models from Python: opening, writing, the tools, and long calls."""

import ast
import os
import signal
import threading

import ml_dtypes
import numpy as np
import pytest
from package import ingot, needs_package
from safetensors.numpy import load_file
from support import DATA, ROOT, f32_hash, read_gguf, run, weights

pytestmark = needs_package
GOOD = DATA / "containers/good"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def open_files():
    return len(os.listdir("/proc/self/fd"))


def test_a_model_is_a_mapping_whose_tensors_outlive_it():
    values = weights(4, 32)
    ingot.save("m.gguf", {"w": values, "q": ingot.quantize(values, "Q8_0"), "t": values.T})
    before = open_files()
    with ingot.open("m.gguf") as model:
        assert list(model) == ["w", "q", "t"] and "w" in model and model.get("absent") is None
        assert model["t"].hash() == f32_hash(values.T) and model.info("q").nbytes == 136
        tensor, array = model["q"], model["w"].numpy()
    assert np.array_equal(tensor[1:3].numpy("float32"), read_gguf("m.gguf")["q"][1:3])
    del tensor
    os.remove("m.gguf")
    assert np.array_equal(array, values) and not array.flags.writeable and open_files() == before
    with pytest.raises(ValueError, match="closed"):
        model["w"]


def test_metadata_keeps_its_values_and_types():
    given = {
        "count": 7,
        "negative": -1,
        "huge": 2**63,
        "half": 0.5,
        "tenth": 0.1,
        "small": np.float32(0.25),
        "flag": True,
        "text": "é\udcff",
        "ids": [1, 2],
        "bytes": np.array([3], np.uint8),
        "nested": [["a"], [1.5]],
        "none": [],
    }
    with pytest.warns(ingot.IngotWarning, match="nested array"):
        ingot.save("m.gguf", {}, given)
    metadata = ingot.open("m.gguf").metadata
    assert dict(metadata) == given | {"bytes": [3]}
    types = " ".join(map(metadata.type_of, metadata))
    assert types == "u32 i32 u64 f32 f64 f32 bool str i32[2] u8[1] array[2] str[0]"

    original = ingot.open(GOOD / "gguf/all_value_types.gguf").metadata
    ingot.save("copy.gguf", {}, original)
    copy = ingot.open("copy.gguf").metadata
    assert [(key, copy.type_of(key), copy[key]) for key in copy] == [
        (key, original.type_of(key), original[key]) for key in original
    ]


def test_convert_writes_what_the_command_does():
    ingot.save(
        "in.safetensors",
        {"a.weight": weights(8, 256).astype(ml_dtypes.bfloat16), "b.weight": weights(2, 96)},
        {"k": "v"},
    )
    calls = []
    with pytest.warns(ingot.IngotWarning, match="b.weight.*Q5_0"):
        result = ingot.convert(
            "in.safetensors",
            "ours.gguf",
            type="Q4_K",
            rename={"^a": "c"},
            progress=lambda *counts: calls.append(counts),
        )
    run("convert", "in.safetensors", "command.gguf", "--type", "Q4_K", "--rename", "^a=c")
    with open("ours.gguf", "rb") as ours, open("command.gguf", "rb") as command:
        assert ours.read() == command.read()
    assert result.files == {"ours.gguf": os.path.getsize("ours.gguf")} and calls[-1] == (4864, 4864)
    assert {info.name: info.dtype for info in result.tensors} == {"c.weight": "Q4_K", "b.weight": "Q5_0"}
    with pytest.warns(ingot.IngotWarning, match="requantizing"):
        ingot.quantize_model("ours.gguf", "again.gguf", "Q8_0", allow_requantize=True, dry_run=True)
    assert not os.path.exists("again.gguf")


def test_check_diff_edit_and_statistics():
    values = weights(4, 32)
    ingot.save("a.safetensors", {"w": values, "nan": np.array([np.nan, 1])}, {"old": "1"})
    report = ingot.check("a.safetensors")
    assert report.ok and [note.tensor for note in report.warnings] == ["nan"]
    assert "truncated" in ingot.check(DATA / "containers/bad/gguf/cut_data.gguf").errors[0].message
    assert ingot.open("a.safetensors")["w"].statistics().max == values.max()

    ingot.convert("a.safetensors", "b.gguf", type="Q8_0", exclude="nan")
    ingot.edit("b.gguf", set={"new": 3}, delete="old")
    found = ingot.diff("a.safetensors", "b.gguf", html="page.html")
    assert found.only_in_a == ["nan"] and not found.within_tolerance and os.path.exists("page.html")
    assert found.tensors["w"].max_abs_error == pytest.approx(np.abs(read_gguf("b.gguf")["w"] - values).max())
    assert (found.metadata["old"], found.metadata["new"]) == (("1", None), (None, 3))


def test_printing_keeps_names_as_text():
    ingot.save("m.gguf", {"<b>w": weights(4, 32)}, {"tokens": ["x"] * 9999})
    model = ingot.open("m.gguf")
    assert "1 tensors, 128 parameters" in repr(model) and "F32, shape=(4, 32)" in repr(model["<b>w"])
    assert repr(model.metadata) == "{'tokens': <str[9999]>}"
    assert "&lt;b&gt;w" in model._repr_html_() and "<b>w" not in model._repr_html_()


@pytest.mark.parametrize(
    ("call", "built_in", "words"),
    [
        (lambda: ingot.open("absent.gguf"), FileNotFoundError, "absent.gguf"),
        (lambda: ingot.open(None), TypeError, "NoneType"),
        (lambda: ingot.open("a\0b"), ValueError, "null"),
        (lambda: ingot.open("hf://alone"), ValueError, "owner/name"),
        (lambda: ingot.open(DATA / "containers/bad/gguf/lfs_pointer.gguf"), ValueError, "Git LFS"),
        (lambda: ingot.open(GOOD / "gguf/model.gguf")["absent"], KeyError, "absent"),
        (lambda: ingot.convert(GOOD / "gguf/model.gguf", GOOD / "gguf/names.gguf"), FileExistsError, "exists"),
        (lambda: ingot.convert(GOOD / "gguf/model.gguf", "o.gguf", typ="F16"), TypeError, "typ"),
        (lambda: ingot.save("o.gguf", {1: np.ones(1)}), TypeError, "text"),
        (lambda: ingot.save("o.gguf", {}, {"k": {}}), TypeError, "metadata"),
    ],
)
def test_failures_are_ours_and_the_matching_built_in(call, built_in, words):
    with pytest.raises(ingot.Error, match=words) as raised:
        call()
    assert isinstance(raised.value, built_in) and not os.listdir()


def test_ctrl_c_stops_a_long_call_while_other_threads_run():
    endless = ingot.tensor(weights(1, 256)).broadcast_to((2**21, 256))
    started, calls = threading.Event(), []

    def interrupt():  # It can run only if the call has released the GIL.
        started.wait()
        os.kill(os.getpid(), signal.SIGINT)

    def progress(done, total):
        calls.append(done / total)
        if done:
            started.set()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        ingot.save("m.gguf", {"w": endless}, type="IQ3_S", progress=progress)
    signal.signal(signal.SIGINT, previous)
    assert calls[-1] < 1 and not os.listdir()


def test_a_callback_may_close_the_model_or_raise():
    ingot.save("in.gguf", {"w": weights(4, 32)})
    model = ingot.open("in.gguf")
    ingot.convert(model, "out.safetensors", progress=lambda *_: model.close())
    assert np.array_equal(load_file("out.safetensors")["w"], weights(4, 32))
    with pytest.raises(ZeroDivisionError):
        ingot.convert("in.gguf", "never.gguf", progress=lambda *_: 1 / 0)
    assert not os.path.exists("never.gguf")


def test_threads_work_in_a_forked_child():
    values = weights(2048, 256)
    wanted = ingot.quantize(values, "Q8_0", threads=2).tobytes()
    if (child := os.fork()) == 0:
        os._exit(ingot.quantize(values, "Q8_0", threads=2).tobytes() != wanted)
    assert os.waitpid(child, 0)[1] == 0


def test_every_public_name_has_a_docstring():
    def undocumented(node):
        for child in node.body:
            if isinstance(child, ast.ClassDef | ast.FunctionDef) and not child.name.startswith("_"):
                is_setter = any(getattr(mark, "attr", "") == "setter" for mark in child.decorator_list)
                is_public = isinstance(node, ast.ClassDef) or child.name in ingot.__all__
                if is_public and not is_setter and not ast.get_docstring(child):
                    yield child.name
                if isinstance(child, ast.ClassDef):
                    yield from undocumented(child)

    modules = [ast.parse(path.read_text()) for path in (ROOT / "python/ingot").rglob("*.py")]
    assert modules and [name for module in modules for name in undocumented(module)] == []

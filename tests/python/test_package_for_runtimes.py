"""What the author of a runtime needs from Python: places in files, tiles, stored bytes and transformers' names."""

import gc
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from adapters import Q, factors, write_adapter
from hf_folders import llama_tensors, write_folder
from package import ingot
from support import read_gguf, run, run_json, weights

TENSORS = {"odd": np.arange(3, dtype="i1"), "w": weights(4, 32), "b": weights(32, seed=1).astype("f2")}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bytes_at(file, offset, size):
    return Path(file).read_bytes()[offset : offset + size]


def save_with_external_data(path):
    ingot.save("inner.onnx", TENSORS)
    onnx.save(onnx.load("inner.onnx"), path, save_as_external_data=True, location="data", size_threshold=200)
    return path


@pytest.mark.parametrize(
    ("write", "files"),
    [
        (lambda: ingot.save("m.gguf", TENSORS).files, 1),
        (lambda: ingot.save("m.gguf", TENSORS, parts=2).files, 2),
        (lambda: ingot.save("m.safetensors", TENSORS).files, 1),
        (lambda: ingot.save("m.safetensors", TENSORS, parts=3).files, 3),
        (lambda: np.savez("m.npz", **TENSORS) or ["m.npz"], 1),
        (lambda: [save_with_external_data("m.onnx")], 2),
    ],
    ids=["gguf", "gguf set", "safetensors", "shards", "npz", "onnx"],
)
def test_a_tensors_bytes_are_at_its_location(write, files):
    path = next(iter(write()))
    listed = {tensor["name"]: tensor for tensor in run_json("inspect", path, "--locations")["tensors"]}
    model = ingot.open(path)
    model["w"]  # Some containers make a tensor on first use.
    for name, values in TENSORS.items():
        assert model.location(name) == (listed[name]["file"], listed[name]["offset"])
        assert bytes_at(*model.location(name), values.nbytes) == values.tobytes()
    assert len({model.location(name).file for name in model}) == files
    assert f" {model.location('w').offset} of " in run("inspect", path, "--locations").stdout


def test_a_tensor_that_is_not_stored_plainly_has_no_location():
    np.savez_compressed("deflated.npz", w=TENSORS["w"])
    np.savez("others.npz", fortran=np.asfortranarray(TENSORS["w"]), big=TENSORS["w"].astype(">f4"))
    ingot.convert(write_folder(Path("llama")), "fp8/", scheme="fp8")
    weight = "model.layers.0.mlp.up_proj.weight"
    for path, name in [("deflated.npz", "w"), ("others.npz", "fortran"), ("others.npz", "big"), ("fp8", weight)]:
        assert ingot.open(path).location(name) is None
    assert ingot.open("fp8", raw=True).location(weight) is not None
    (listed,) = run_json("inspect", "deflated.npz", "--locations")["tensors"]
    assert (listed["file"], listed["offset"]) == (None, None)


def test_tiles_of_a_quantized_tensor_count_values_and_add_no_bytes():
    rows = ingot.quantize(weights(16, 512), "Q6_K")
    tiles = rows.relayout(ingot.Layout.tiles_for(rows, (8, 256)))
    blocks = rows.storage_data().reshape(2, 8, 2, 210)
    assert tiles.storage_data().tobytes() == blocks.transpose(0, 2, 1, 3).tobytes() == tiles.tobytes()
    assert np.shares_memory(tiles.storage_data(), tiles.storage_data())
    assert np.array_equal(tiles.numpy(), rows.numpy())
    with pytest.raises(ValueError, match="multiple of 256"):
        ingot.Layout.tiles_for(rows, (32, 32))


def test_storage_data_maps_a_file_and_copies_only_what_is_not_row_major():
    ingot.save("m.gguf", {"q": ingot.quantize(weights(4, 64), "Q4_0"), "w": TENSORS["w"]})
    model = ingot.open("m.gguf")
    nibbles = ingot.quantize(np.arange(6), "U4")
    shared = [model["q"], model["q"][1:3], model["w"][2]]
    copied = [model["q"][:, 32:], model["w"].T, model["w"][:0], nibbles[:3], nibbles[1:5]]
    for tensor in shared + copied:
        assert tensor.storage_data().tobytes() == tensor.tobytes()
        assert tensor.storage_data().flags.writeable == any(tensor is each for each in copied)


def test_hf_names_undo_a_conversion():
    ingot.convert(write_folder(Path("llama")), "m.gguf", type="F32")
    model = ingot.open("m.gguf", hf_names=True)
    assert (model.format, model.metadata["general.architecture"]) == ("gguf", "llama")
    gc.collect()
    assert {name: t.tobytes() for name, t in model.items()} == {n: v.tobytes() for n, v in llama_tensors().items()}
    assert len(model) == len(llama_tensors()) and set(ingot.open("llama", hf_names=True)) == set(model)


def test_llama_names_are_those_of_a_conversion():
    ingot.convert(write_folder(Path("llama")), "m.gguf", type="F32")
    model, converted = ingot.open("llama", llama_names=True), ingot.open("m.gguf", llama_names=True)
    assert {name: t.hash() for name, t in model.items()} == {name: t.hash() for name, t in converted.items()}
    assert model.metadata["llama.attention.head_count"] == converted.metadata["llama.attention.head_count"] == 4
    with pytest.raises(ValueError, match="not both"):
        ingot.open("llama", llama_names=True, hf_names=True)


def test_renamed_tensors_have_a_location_unless_their_rows_move():
    ingot.convert(write_folder(Path("llama")), "m.gguf", type="Q8_0", parts=2)
    for model in (ingot.open("llama", llama_names=True), ingot.open("m-00001-of-00002.gguf", hf_names=True)):
        moved = [name for name in model if re.search(r"attn[._][qk]", name)]
        assert len(moved) == 2 and not any(map(model.location, moved))
        for name in model.keys() - moved:
            assert bytes_at(*model.location(name), model[name].nbytes) == model[name].tobytes()


def test_a_model_under_other_names_converts_with_its_tokenizer():
    ingot.convert(write_folder(Path("llama")), "m.gguf")
    ingot.convert(ingot.open("llama", llama_names=True), "same.gguf")
    assert Path("same.gguf").read_bytes() == Path("m.gguf").read_bytes()
    ingot.convert("m.gguf", "by-option/", hf_names=True)
    ingot.convert(ingot.open("m.gguf", hf_names=True), "by-model/")
    by_option, by_model = ({p.name: p.read_bytes() for p in Path(f).iterdir()} for f in ("by-option", "by-model"))
    assert by_model == by_option and "config.json" in by_model


def test_tools_take_what_open_does():
    np.save("raw.npy", np.array([1, np.nan], ml_dtypes.bfloat16))
    assert "NaN" in ingot.check(ingot.open("raw.npy", npy_dtype="BF16")).warnings[0].message
    ingot.convert(write_folder(Path("llama")), "fp8/", scheme="fp8")
    assert ingot.diff("llama", "fp8", raw=True).only_in_b and not ingot.diff("llama", "fp8").only_in_b


def test_lists_of_budgets_and_adapters_come_in_any_form():
    def written(**options):
        return [Path(file).read_bytes() for file in ingot.convert("llama", "{type}.gguf", force=True, **options).files]

    write_folder(Path("llama"))
    adapter = write_adapter(Path("adapter"), factors(Q, 32, 32))
    assert written(bits=range(6, 8)) == written(bits=np.array([6, 7])) == written(bits="6,7")
    halved = [
        written(type="F32", lora=form) for form in ("adapter=0.5", (adapter, 0.5), [["adapter", 0.5]], {adapter: 0.5})
    ]
    assert all(each == halved[0] for each in halved) and halved[0] != written(type="F32", lora=adapter)


def test_to_takes_a_type_in_place_of_a_device():
    tensor = ingot.tensor(TENSORS["w"])
    assert [tensor.to(to).dtype for to in ("bf16", ml_dtypes.bfloat16, np.float16, "Q8_0", "cpu")] == [
        "BF16",
        "BF16",
        "F16",
        "Q8_0",
        "F32",
    ]
    with pytest.raises(ingot.Error, match="nowhere"):
        tensor.to("nowhere")


@pytest.mark.parametrize("name", ["m.gguf", "m.safetensors", "m.npz", "m.onnx"])
def test_a_model_opens_from_memory(name):
    ingot.save(name, TENSORS)
    data = Path(name).read_bytes()
    Path(name).unlink()
    model = ingot.open_buffer(data)
    assert model.format == name[2:] and data[model.location("w").offset :].startswith(TENSORS["w"].tobytes())
    ingot.convert(model, "out.gguf")
    assert all(np.array_equal(values, TENSORS[key]) for key, values in read_gguf("out.gguf").items())
    with pytest.raises(ValueError, match=r"^mine: "):
        ingot.open_buffer(bytearray(data[:-40]), "mine")


def test_a_model_from_memory_reads_no_file_beside_its_name():
    shard = next(iter(ingot.save("m.gguf", TENSORS, parts=2).files))
    for path in (shard, save_with_external_data("m.onnx")):
        with pytest.raises(FileNotFoundError):
            ingot.open_buffer(Path(path).read_bytes(), path)

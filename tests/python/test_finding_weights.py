"""Which of a folder's files are its weights, and which shards make a set, as people really publish them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hf_folders import write_folder
from package import PATH, needs_package
from safetensors.numpy import save_file
from support import DATA, dtypes_of, fails, not_on_windows, run, run_json, weights, write_gguf

INDEX = "model.safetensors.index.json"
DIFFUSERS = {"_class_name": "UNet2DModel", "_diffusers_version": "0.30.0"}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    """Beside JSON and text, a list is a file of tensors with those names: safetensors, as content decides."""
    for name, content in files.items():
        path = Path("m", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".json"):
            path.write_text(json.dumps(content))
        elif isinstance(content, str):
            path.write_text(content)
        else:
            save_file({tensor: weights(2) for tensor in content}, path)


def index(**places):
    return {"metadata": {}, "weight_map": places}


def shards(*files, index_name=INDEX):
    places = dict(zip("abcdefghijkl", files, strict=False))
    return {file: [name] for name, file in places.items()} | ({index_name: index(**places)} if index_name else {})


def names_in(path):
    return "".join(sorted(tensor["name"] for tensor in run_json("inspect", path)["tensors"]))


TWO = shards("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors")
STALE = {INDEX: index(x="model-00001-of-00009.safetensors")}
UNET = "diffusion_pytorch_model"
ADAPTER = {"adapter_config.json": {}, "adapter_model.safetensors": ["z"]}
POINTER = "version https://git-lfs.github.com/spec/v1\n"
PIPELINE = {"_class_name": "Pipeline", "unet": ["diffusers", "UNet2DModel"], "vae": ["diffusers", "AutoencoderKL"]}
PIPELINE |= {"scheduler": ["diffusers", "DDIMScheduler"], "safety_checker": [None, None], "requires_checker": False}
MODULES = [{"path": "0_Transformer"}, {"path": "1_Pooling"}]

# The files, the tensors that count, and a word of the warning.
FOLDERS = {
    "stale index": (STALE | {"model.safetensors": ["x"]}, "x", None),
    "file hides shards": (TWO | {"model.safetensors": ["x"]}, "x", INDEX),
    "stale index beside other shards": (TWO | STALE, "ab", "are not there"),
    "stale index beside Mistral's file": (STALE | {"consolidated.safetensors": ["x"]}, "x", "are not there"),
    "shards before Mistral's file": (TWO | {"consolidated.safetensors": ["x"]}, "ab", None),
    "old shards": (TWO | {"model-00001-of-00003.safetensors": ["x"]}, "ab", None),
    "safetensors before pickles": (TWO | {"pytorch_model.bin": ["x"]}, "ab", None),
    "usual pickle before others": ({"pytorch_model.bin": ["x"], "ema.safetensors": ["y"]}, "x", None),
    "pickle not fetched": ({"pytorch_model.bin": POINTER, "ema.safetensors": ["y"]}, "y", "are not there"),
    "trainer's state": ({"best.pt": ["x"], "optimizer.pt": ["y"], "training_args.bin": ["z"]}, "x", None),
    "named by config": (
        TWO | {"config.json": {"transformers_weights": "w/x.safetensors"}, "w/x.safetensors": ["x"]}, "x", None),
    "plain before variant": ({f"{UNET}.safetensors": ["x"], f"{UNET}.fp16.safetensors": ["y"]}, "x", None),
    "plain pickle before variant": ({f"{UNET}.bin": ["x"], f"{UNET}.fp16.safetensors": ["y"]}, "x", None),
    "only a variant": ({f"{UNET}.fp16.bin": ["x"], f"{UNET}.fp16.safetensors": ["y"]}, "y", None),
    "diffusers by its config": (
        {"config.json": DIFFUSERS, f"{UNET}.bin": ["x"], "model.safetensors": ["y"]}, "x", None),
    "diffusers' index first": (
        shards("s1", "s2", index_name=f"{UNET}.safetensors.index.json") | {f"{UNET}.safetensors": ["x"]}, "ab", None),
    "adapter": (ADAPTER | {"adapter_model.bin": ["y"], "optimizer.pt": ["x"]}, "z", None),
    "adapter with a config": (ADAPTER | {"config.json": {}}, "z", None),
    "adapter beside its base": (ADAPTER | TWO | {"config.json": {}}, "ab", "adapter"),
    "first module": ({"modules.json": MODULES, "0_Transformer/model.safetensors": ["x"]}, "x", None),
    "unlisted tensor": (TWO | {"model-00002-of-00002.safetensors": ["b", "c"]}, "abc", "'c'"),
    "tied head": (
        {"s": ["a"], INDEX: index(a="s", **{"lm_head.weight": "s"}), "config.json": {"tie_word_embeddings": True}},
        "a", None),
}  # fmt: skip


@pytest.mark.parametrize("case", FOLDERS)
def test_a_folder_is_what_its_loader_makes_of_it(case):
    files, names, warning = FOLDERS[case]
    write(files)
    assert names_in("m") == names
    said = run("inspect", "m").stderr
    assert warning in said if warning else not said


REFUSED = {
    "two variants": ({"model.fp16.safetensors": ["x"], "model.bf16.safetensors": ["y"]}, "more than one model"),
    "component with no weights": ({"model_index.json": PIPELINE, "vae/config.json": DIFFUSERS}, "m/vae: the folder"),
    "only subfolders": ({"checkpoint-500/model.safetensors": ["x"]}, "checkpoint-500"),
    "pieces": ({"m.gguf.part1of2": [], "m.gguf.part2of2": []}, "join the pieces"),
    "unfinished": ({"model.safetensors.crdownload": []}, "has not finished"),
    "shards gone": (STALE | {"mtp.safetensors": ["x"]}, "00001-of-00009.safetensors is missing"),
    "one shard gone": ({"s": ["a"], INDEX: index(a="s", b="t"), "pytorch_model.bin": ["x"]}, "m/t is missing"),
    "config leads outside": ({"config.json": {"transformers_weights": "../x.safetensors"}}, "outside"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_folder_with_no_one_model_says_why(case):
    write(REFUSED[case][0])
    fails("inspect", "m", saying=REFUSED[case][1])


@pytest.mark.parametrize("listing", ["model_index.json", "modules.json"])
def test_a_damaged_list_of_subfolders_is_named(listing):
    write({"unet/model.safetensors": ["x"]})
    Path("m", listing).write_text('{"unet": ["diffusers", "UNet2DModel"],}')
    fails("inspect", "m", saying=f"{listing}: invalid JSON")


@pytest.mark.parametrize("has_index", [False, True])
@pytest.mark.parametrize(
    ("pattern", "numbers", "index_name"),
    [
        ("model-{:05}-of-000002.safetensors", (1, 2), INDEX),
        ("model-{}-of-11.safetensors", range(1, 12), INDEX),
        ("model-{:02}-of-11.safetensors", range(1, 12), INDEX),
        ("model-{:05}-of-00002.safetensors", (0, 1, 2), INDEX),
        ("model-{:05}-of-00002.safetensors", (0, 1), INDEX),
        ("model_{:05}-of-00002.safetensors", (1, 2), INDEX),
        ("model.safetensors-{:05}-of-00002.safetensors", (1, 2), INDEX),
        ("model.fp16-{:05}-of-00002.safetensors", (1, 2), "model.safetensors.index.fp16.json"),
        (UNET + "-{:05}-of-00002.fp16.safetensors", (1, 2), UNET + ".safetensors.fp16.index.json"),
    ],
)
def test_a_shard_of_any_published_name_opens_its_set(pattern, numbers, index_name, has_index):
    files = [pattern.format(number) for number in numbers]
    write(shards(*files, index_name=has_index and index_name))
    assert names_in("m") == names_in(f"m/{files[-1]}") == "abcdefghijkl"[: len(files)]
    os.remove(f"m/{files[numbers.index(1)]}")
    if has_index or numbers != (0, 1):
        fails("inspect", f"m/{files[0] if numbers[0] == 0 else files[-1]}", saying="is missing")


def files_under(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}


def test_a_pipeline_converts_whole():
    kept = {"model_index.json": PIPELINE, "scheduler/scheduler_config.json": {}, "vae/config.json": DIFFUSERS}
    kept |= {"unet/config.json": DIFFUSERS, f"unet/{UNET}.safetensors": ["x"]}
    write(kept | {f"vae/{UNET}.fp16.safetensors": ["x"], "all-in-one.safetensors": ["z"]})
    assert names_in("m") == "unet.xvae.x"
    assert "all-in-one.safetensors" in run("convert", "m", "out/", "--type", "F64").stdout
    assert files_under("out") == {*kept, f"vae/{UNET}.safetensors"}
    assert dtypes_of("out") == {"unet.x": "F64", "vae.x": "F64"}
    run("diff", "m", "out")
    run("check", "out", "--strict")
    fails("convert", "m", "m", "--force", saying="same file as the input")
    fails("convert", "m", "no/such/", saying="cannot create")
    fails("convert", "m", "m.gguf", saying="unet, vae")
    fails("convert", "m", "other/", "--exclude", "vae", saying="unet, vae")
    fails("edit", "m", "--set", "a=str:b", saying="diffusers")
    shutil.rmtree("m/vae")
    assert "'vae'" in run("convert", "m", "less/").stderr


def test_a_first_module_in_a_subfolder_keeps_its_place_and_its_pooling():
    types = [{"type": f"sentence_transformers.models.{name}"} for name in ("Transformer", "Pooling")]
    write({"modules.json": [a | b for a, b in zip(MODULES, types, strict=True)]})
    write({"1_Pooling/config.json": {"pooling_mode_cls_token": True}})
    write_folder(Path("m/0_Transformer"))
    run("convert", "m", "out/", "--type", "F16")
    assert files_under("out") == files_under("m")
    run("convert", "m", "m.gguf")
    assert run_json("inspect", "m.gguf")["metadata"]["llama.pooling_type"] == 2


def test_a_whole_model_may_be_named_like_a_part():
    write({"epoch-3-of-10.safetensors": ["x"]})
    assert "read alone" in run("inspect", "m/epoch-3-of-10.safetensors").stderr


def test_of_two_copies_the_later_shard_wins():
    write(TWO)
    save_file({"a": weights(5), "b": weights(2)}, "m/model-00002-of-00002.safetensors")
    assert {t["name"]: t["shape"] for t in run_json("inspect", "m")["tensors"]} == {"a": [5], "b": [2]}
    assert "both" in run("inspect", "m").stderr


def test_gguf_parts_may_have_numbers_of_another_width():
    for part in (DATA / "containers/good/gguf/split").iterdir():
        shutil.copy(part, part.name.replace("0000", "0"))
    assert names_in("tiny-02-of-03.gguf") == names_in(DATA / "containers/good/gguf/split/tiny-00001-of-00003.gguf")


@pytest.mark.parametrize(
    "names", [(".part1of2", ".part2of2"), ("-split-a", "-split-b"), (".001", ".002"), (".a", ".b")]
)
def test_pieces_of_a_file_are_not_blamed_on_the_download(names):
    data = write_gguf(Path("whole"), {"a": weights(8, 64), "b": weights(8, 64)}).read_bytes()
    for name, piece in zip(names, (data[:2000], data[2000:]), strict=True):
        Path(f"m.gguf{name}").write_bytes(piece)
        assert "download" not in fails("inspect", f"m.gguf{name}", saying="join the pieces")


@not_on_windows("names are UTF-16")
def test_shards_need_a_name_that_their_index_can_hold():
    write(TWO)
    name = os.fsdecode(b"mod\xe8le")
    fails("convert", "m", f"{name}.safetensors", "--parts", 2, saying="UTF-8", errors="replace")
    run("convert", "m", f"{name}.gguf", "--parts", 2, errors="replace")
    run("diff", "m", f"{name}-00002-of-00002.gguf", errors="replace")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_text_that_is_not_utf8_is_refused_by_name(encoding):
    write(TWO)
    Path("m", INDEX).write_text(json.dumps(TWO[INDEX] | {"by": "é"}, ensure_ascii=False), encoding)
    fails("inspect", "m", saying=[INDEX, "UTF-8"])
    Path("chat.jinja").write_text("{{ é }}", encoding)
    write_gguf("m.gguf", {"a": weights(2)})
    fails("edit", "m.gguf", "--set-file", "k=chat.jinja", saying=["chat.jinja", "UTF-8"])


FORKING = """
import os, signal, threading, time, ingot, numpy as np
tensor, right = ingot.open("m.npz")["w"], np.load("m.npz")["w"]
def keep_reading():
    while True:
        tensor.numpy(copy=True)
threading.Thread(target=keep_reading, daemon=True).start()
for _ in range(8):
    time.sleep(0.01)
    if (child := os.fork()) == 0:
        signal.alarm(20)
        os._exit(not np.array_equal(tensor.numpy(copy=True), right))
    assert os.waitpid(child, 0)[1] == 0
os._exit(0)
"""


@needs_package
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_forked_child_reads_a_member_that_a_thread_was_reading(save):
    save("m.npz", w=weights(512, 1024))
    subprocess.run([sys.executable, "-c", FORKING], check=True, env=os.environ | {"PYTHONPATH": str(PATH)})

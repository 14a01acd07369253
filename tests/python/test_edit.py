"""`ingot edit` changes what it is asked to, or nothing."""

import contextlib
import json
import os
import resource
import shutil
import signal
import stat
import struct
import subprocess
import time
from pathlib import Path

import gguf
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from support import (
    COMMAND,
    DATA,
    UNDER_WINE,
    fails,
    not_on_windows,
    read_gguf,
    run,
    run_json,
    tensors_of,
    weights,
    write_gguf,
)

GOOD = DATA / "containers/good"
GGUF, SAFETENSORS = Path("m.gguf"), Path("m.safetensors")
TENSORS = {"a": weights(300, 512), "b": weights(3), "c": weights(300, 512, seed=1)}


@pytest.fixture(autouse=True)
def in_folder_with_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_gguf(GGUF, TENSORS, fill=lambda writer: writer.add_uint32("old", 1))
    save_file(TENSORS, SAFETENSORS, {"old": "1"})


def metadata_of(path):
    return run_json("inspect", path)["metadata"]


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_the_gguf_package_reads_every_type():
    values = {"u8": 255, "i8": -128, "u16": 65535, "i16": -3, "u32": 2**32 - 1, "i32": -(2**31), "u64": 2**64 - 1}
    values |= {"i64": -(2**63), "f32": 0.5, "f64": 0.1, "bool": True, "str": "é=a:b"}
    run("edit", GGUF, "--delete", "old", *(f"--set={kind}={kind}:{value}" for kind, value in values.items()))
    fields = gguf.GGUFReader(GGUF).fields
    assert {kind: fields[kind].contents() for kind in values} == values and "old" not in fields
    assert sorted(fields[kind].types[0] for kind in values) == [*range(9), 10, 11, 12]
    np.testing.assert_equal(read_gguf(GGUF), TENSORS)


@pytest.mark.parametrize("path", [GGUF, SAFETENSORS])
def test_a_long_text_comes_from_a_file_and_goes_again(path):
    before = path.read_bytes()
    Path("text").write_bytes(b"\xef\xbb\xbf" + 'é "line"\r\n'.encode() * 200_000)
    run("edit", path, "--set-file", "template=text")
    assert metadata_of(path)["template"] == 'é "line"\n' * 200_000
    run("edit", path, "--delete", "template")
    assert path.read_bytes() == before


def typed_keys(*keys):
    fields = gguf.GGUFReader(GGUF).fields
    return [([kind.name for kind in fields[key].types], fields[key].contents()) for key in keys]


def test_arrays_are_set_and_keys_keep_their_types():
    first = ["f=f32:1", "url=str:", "ids=i16[]:[]", 'words=STR[]:["a"]', "flags=bool[]:[true, 0]"]
    run("edit", GGUF, *(f"--set={text}" for text in first))
    Path("words.json").write_bytes('\ufeff["é", "\\n"]\r\n'.encode())
    Path("number").write_text("7\n")
    then = ["--set=f=0.5", "--set=url=https://x", "--set=ids=[-1, 2]", "--set-file=words=words.json"]
    assert run("edit", GGUF, *then, "--set-file=old=number").stderr == ""
    assert typed_keys("f", "url", "ids", "words", "flags", "old") == [
        (["FLOAT32"], 0.5),
        (["STRING"], "https://x"),
        (["ARRAY", "INT16"], [-1, 2]),
        (["ARRAY", "STRING"], ["é", "\n"]),
        (["ARRAY", "BOOL"], [True, False]),
        (["UINT32"], 7),
    ]
    assert "was i16[] and is now u8[]" in run("edit", GGUF, "--set", "ids=u8[]:[1]").stderr
    run("edit", SAFETENSORS, "--set", "new=7")
    assert metadata_of(SAFETENSORS)["new"] == "7"


def test_the_safetensors_package_reads_the_result():
    for change, wanted in [("--delete=old", None), ("--set=new=str:", {"new": ""})]:
        run("edit", SAFETENSORS, change)
        with safe_open(SAFETENSORS, "numpy") as file:
            assert file.metadata() == wanted
            np.testing.assert_equal({name: file.get_tensor(name) for name in TENSORS}, TENSORS)


def single_files(container):
    return [path for path in sorted((GOOD / container).glob(f"*.{container}")) if "-of-" not in path.name]


def test_nothing_else_in_a_gguf_changes():
    """These have both byte orders and versions, odd alignments, long names, gaps and unknown types."""
    unknown = bytearray(GGUF.read_bytes())
    struct.pack_into("<I", unknown, unknown.index(struct.pack("<QcIQ", 1, b"b", 1, 3)) + 21, 999)
    GGUF.write_bytes(unknown)
    for path in [GGUF, *single_files("gguf")]:
        run("edit", path, "--set", "added=u16:258", "--output", "out.gguf", "--force")
        listing = run_json("inspect", path)
        assert run_json("inspect", "out.gguf") == listing | {"metadata": listing["metadata"] | {"added": 258}}, path
        run("edit", "out.gguf", "--delete", "added")
        before, after = path.read_bytes(), Path("out.gguf").read_bytes()
        assert after == before or (not listing["tensors"] and after == before.ljust(len(after), b"\0")), path


def test_nothing_else_in_a_safetensors_file_changes():
    def entries_and_data(path):
        content = Path(path).read_bytes()
        end = 8 + struct.unpack_from("<Q", content)[0]
        return [entry for entry in json.loads(content[8:end]).items() if entry[0] != "__metadata__"], content[end:]

    for path in single_files("safetensors"):
        run("edit", path, "--set", "added=str:x", "--output", "out.safetensors", "--force")
        assert entries_and_data("out.safetensors") == entries_and_data(path), path
        assert metadata_of("out.safetensors") == metadata_of(path) | {"added": "x"}


@pytest.mark.parametrize("extension", ["gguf", "safetensors"])
def test_a_set_is_edited_in_its_first_part(extension):
    run("convert", GGUF, f"set.{extension}", "--parts", 2)
    first, last = sorted(Path().glob(f"set-*.{extension}"))
    before = contents()
    run("edit", last, "--set", "new=str:x", "--delete", "old")
    assert [path for path, content in contents().items() if content != before[path]] == [first]
    assert metadata_of(last)["new"] == "x" and "old" not in metadata_of(last)
    assert tensors_of(last) == tensors_of(GGUF)
    fails("edit", last, "--set", "a=str:b", "--output", f"out.{extension}", saying="only in place")


def test_a_key_that_shards_repeat_changes_in_all():
    run("convert", SAFETENSORS, "folder/", "--parts", 2)
    run("edit", "folder", "--set", "format=str:np")
    assert [safe_open(path, "numpy").metadata()["format"] for path in Path("folder").glob("*.safetensors")] == [
        "np"
    ] * 2
    run("edit", "folder", "--delete", "format")
    assert "format" not in metadata_of("folder")


needs_links = not_on_windows("Wine shows a link as the file that it leads to")


@needs_links
def test_a_link_is_followed_and_the_mode_is_kept():
    GGUF.chmod(0o640)
    os.symlink(GGUF, "link.gguf")
    assert "was u32 and is now i32" in run("edit", "link.gguf", "--set", "old=i32:2").stderr
    assert os.path.islink("link.gguf") and metadata_of(GGUF)["old"] == 2
    assert stat.S_IMODE(GGUF.stat().st_mode) == 0o640


@needs_links
def test_a_cache_keeps_its_blob():
    Path("snapshots/1").mkdir(parents=True)
    os.mkdir("blobs")
    shutil.copy(SAFETENSORS, "blobs/0a1b")
    os.symlink("../../blobs/0a1b", "snapshots/1/model.safetensors")
    assert "link into a cache" in run("edit", "snapshots/1", "--set", "old=str:2").stdout
    assert metadata_of("snapshots/1") == {"old": "2"}
    assert Path("blobs/0a1b").read_bytes() == SAFETENSORS.read_bytes()


def test_a_read_only_file_is_not_replaced():
    GGUF.chmod(0o444)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if subprocess.run([*as_a_user, "true"], check=False).returncode != 0:
        pytest.skip("root cannot give up its rights here")
    words = [*as_a_user, COMMAND, "edit", GGUF, "--delete", "old"]
    assert "use --output" in subprocess.run(words, capture_output=True, text=True, check=False).stderr
    assert "old" in metadata_of(GGUF)


def test_no_difference_writes_nothing():
    inode = GGUF.stat().st_ino
    assert "nothing was written" in run("edit", GGUF, "--set", "old=u32:1").stdout
    assert GGUF.stat().st_ino == inode


@pytest.mark.parametrize(
    ("words", "saying", "status"),
    [
        ([GGUF], "nothing to change", 2),
        ([GGUF, "--set", "a"], "KEY=[TYPE:]VALUE", 2),
        ([GGUF, "--set", "a=text"], "TYPE:VALUE", 2),
        ([GGUF, "--set", "general.architecture=string:x"], "TYPE:VALUE", 2),
        ([GGUF, "--set", "old=1.5"], "not a value of type u32", 2),
        ([GGUF, "--set", "old=-1"], "out of range for u32", 1),
        ([GGUF, "--set", "a=u8[]:[1,256]"], "item 1: '256' is out of range", 1),
        ([GGUF, "--set", "a=str[]:[1]"], "item 0", 2),
        ([GGUF, "--set", "a=i32[]:1,2"], "JSON array", 2),
        pytest.param(
            [GGUF, "--set", os.fsdecode(b"a=str:caf\xe9")], "UTF-8", 1, marks=not_on_windows("arguments are UTF-16")
        ),
        ([GGUF, "--set", "a=u8:256"], "out of range for u8", 2),
        ([GGUF, "--set", "=u8:1"], "not empty", 2),
        ([GGUF, "--set", "old=u8:1", "--delete", "old"], "two different options", 2),
        ([GGUF, "--delete", "old", "--output", "new.safetensors"], "ingot convert", 2),
        ([GGUF, "--set", "a=u8:1", "--delete", "absent"], [GGUF, "'absent'", "not found"], 1),
        ([GGUF, "--set-file", "a=absent"], ["absent", "No such file"], 1),
        ([GGUF, "--set", "general.alignment=u32:64"], "would damage", 1),
        ([GGUF, "--set", "split.count=u16:2"], "would damage", 1),
        ([GGUF, "--delete", "old", "--output", f"./{GGUF}"], "--force", 1),
        ([SAFETENSORS, "--set", "a=u32:1"], "only strings", 1),
        ([SAFETENSORS, "--set-file", f"a={GGUF}"], "UTF-8", 1),
    ],
)
def test_a_refused_edit_changes_nothing(words, saying, status):
    before = contents()
    fails("edit", *words, saying=saying, status=status)
    assert contents() == before


@not_on_windows("Windows has no limit on a process's file size")
def test_a_limit_on_file_size_loses_nothing():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    before = contents()
    fails("edit", GGUF, "--delete", "old", saying=[GGUF, "too large"], preexec_fn=limit)
    assert contents() == before


def test_a_full_disk_loses_nothing():
    script = """mount -t tmpfs -o size=2m none disk || exit
        cp m.gguf disk
        "$0" edit disk/m.gguf --delete old
        echo $? $(ls -A disk) $(cmp m.gguf disk/m.gguf 2>&1)"""
    os.mkdir("disk")
    result = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, COMMAND], capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        pytest.skip("a private file system cannot be mounted here")
    assert result.stdout == "1 m.gguf\n" and "No space left" in result.stderr


LARGE = 2**26


@pytest.mark.parametrize(
    ("number", "after_bytes"),
    [(signal.SIGTERM, 1), (signal.SIGKILL, 1), (signal.SIGKILL, LARGE // 2), (signal.SIGKILL, LARGE)],
)
def test_a_killed_edit_leaves_the_old_file_or_the_new(number, after_bytes):
    save_file({"w": np.arange(LARGE // 4, dtype="i4")}, SAFETENSORS, {"old": "1"})
    data = SAFETENSORS.read_bytes()[-LARGE:]
    process = subprocess.Popen([COMMAND, "edit", SAFETENSORS, "--set", "old=str:" + "2" * 100])
    counters = Path(f"/proc/{process.pid}/io")
    with contextlib.suppress(OSError):  # The counters close when the process ends.
        while process.poll() is None and int(counters.read_text().split()[3]) < after_bytes:
            time.sleep(0.0005)
    process.send_signal(number)
    assert process.wait() in (0, -number)
    assert metadata_of(SAFETENSORS) in ({"old": "1"}, {"old": "2" * 100})
    assert SAFETENSORS.read_bytes()[-LARGE:] == data
    for stray in set(Path().iterdir()) - {GGUF, SAFETENSORS}:
        assert stray.name.startswith(".ingot-")
        # On Linux it has no name, unless the kill came between linking the whole file and renaming it.
        assert UNDER_WINE or (number == signal.SIGKILL and stray.read_bytes()[-LARGE:] == data)


def test_a_key_without_its_prefix_is_pointed_to_the_whole_one():
    fails("edit", GGUF, "--set", "architecture=x", saying="unless you mean general.architecture", status=2)


def test_a_chat_template_that_is_given_by_the_wrong_file_or_option_is_a_warning():
    for name in ("chat.jinja", "tokenizer_config.json"):
        Path(name).write_text("{{ messages }}")
    assert run("edit", GGUF, "--set-file", "tokenizer.chat_template=chat.jinja").stderr == ""
    assert "--set-file would" in run("edit", GGUF, "--set", "tokenizer.chat_template=chat.jinja").stderr
    assert "JSON file" in run("edit", GGUF, "--set-file", "tokenizer.chat_template=tokenizer_config.json").stderr


def test_of_many_faults_only_the_new_one_is_warned_of(tmp_path):
    def fill(writer):
        writer.add_block_count(1)
        for i in range(20000):
            writer.add_string(f"llama.embedding_length_{i}", "text")

    path = write_gguf(tmp_path / "m.gguf", {"w": weights(2, 8)}, "llama", fill)
    said = run("edit", path, "--set", "llama.context_length=str:long").stderr
    assert said.count("would not load") == 1 and "llama.context_length is" in said

"""A build for another system does what this one does. INGOT_PORT names its folder: see scripts/cross-configure."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from hf_folders import write_folder
from hub_support import ADDRESS, contents, hub_fixture, write_plain  # noqa: F401
from llama_models import Model, write_imatrix
from support import COMMAND, CTRL_C_STATUS, DATA, ROOT, run, run_json, weights, write_gguf

PORT = Path(os.environ.get("INGOT_PORT", "")).resolve()
IS_WINDOWS = (PORT / "ingot.exe").exists()
OTHER = [PORT / "run", PORT / ("ingot.exe" if IS_WINDOWS else "ingot")]
CONTAINERS = ["gguf", "safetensors", "npy", "npz", "onnx"]

pytestmark = pytest.mark.skipif("INGOT_PORT" not in os.environ, reason="INGOT_PORT names no build for another system")
on_windows = pytest.mark.skipif(not IS_WINDOWS, reason="the other system is not Windows")


def outcome(program, words, folder, **environment):
    folder.mkdir(exist_ok=True)
    result = subprocess.run([*program, *words], cwd=folder, capture_output=True, env=os.environ | environment)
    return result.returncode, re.sub(rb" in [\d.]+ s", b"", result.stdout), contents(folder), result.stderr


@pytest.fixture
def alike(tmp_path):
    def check(*words, **environment):
        """Compares the exit status, stdout and every file, and says whether the command succeeded."""
        ours, theirs = outcome([COMMAND], words, tmp_path / "a"), outcome(OTHER, words, tmp_path / "b", **environment)
        assert theirs[:2] == ours[:2], theirs[3]
        assert [name for name in ours[2] | theirs[2] if ours[2].get(name) != theirs[2].get(name)] == [], words
        return ours[0] == 0

    return check


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("llama"), Model(layers=1)
    return model.write(folder / "model.gguf"), write_imatrix(folder / "imatrix.gguf", model.importance())


def presets():
    return re.findall(r"\S+", run("completion", "--next", "--", "convert", "--preset", "").stdout)


@pytest.mark.parametrize(
    ("isa", "options"),
    [
        ("", []),
        pytest.param("", ["--effort", "best"], marks=pytest.mark.thorough),
        pytest.param("", ["--threads", "3"], marks=pytest.mark.thorough),
        pytest.param("portable", [], marks=pytest.mark.thorough),
        pytest.param("avx2", [], marks=pytest.mark.thorough),
    ],
)
def test_every_preset_gives_the_same_bytes(alike, llama, isa, options):
    assert len(presets()) > 30
    words = ["convert", llama[0], "{type}.gguf", "--preset", ",".join(presets()), "--imatrix", llama[1], *options]
    assert alike(*words, INGOT_ISA=isa)


@pytest.mark.parametrize("source", CONTAINERS)
def test_every_container_gives_the_same_bytes(alike, source):
    files = sorted((DATA / "containers/good" / source).glob(f"*.{source}"))
    assert alike("inspect", files[0], "--hash", "--json")
    assert any([alike("convert", files[0], f"out.{output}") for output in CONTAINERS])  # noqa: C419


@pytest.mark.thorough
@pytest.mark.parametrize(
    "path", sorted([*(DATA / "containers").glob("good/*/*"), *(DATA / "checkpoints").glob("*/")]), ids=lambda p: p.name
)
def test_every_fixture_converts_alike(alike, path):
    alike("convert", path, f"out{path.suffix if path.is_file() else '.gguf'}", "--keep-names")


@pytest.mark.parametrize(
    "output", [["out.gguf", "--type", "Q8_0"], ["out/", "--parts", "2"], ["out/", "--type", "F16"]]
)
def test_a_folder_converts_alike_and_again_over_its_output(alike, tmp_path, output):
    folder = write_folder(tmp_path / "модель 模型")
    assert alike("convert", folder, *output)
    assert not alike("convert", folder, *output)
    assert alike("convert", folder, *output, "--force")


def test_a_file_is_edited_in_place(alike, llama):
    assert alike("convert", llama[0], "é.gguf")
    assert alike("edit", "é.gguf", "--set", "general.name=str:名前")
    assert alike("diff", llama[0], "é.gguf", "--json")


@pytest.mark.parametrize("address", [ADDRESS, "hf://acme/absent"])
def test_the_hub_is_read_alike(alike, hub, tmp_path, address):
    if "aarch64" in str(PORT):
        pytest.skip("qemu has no libcurl for it")
    hub.publish("acme/tiny", write_plain(tmp_path / "tiny"))
    assert alike("convert", address, "out.gguf") == (address == ADDRESS)


@on_windows
def test_paths_may_be_long_and_have_drives_and_backslashes(tmp_path):
    deep = tmp_path.joinpath(*["ü" * 60] * 6)
    deep.mkdir(parents=True)
    write_gguf(deep / "in.gguf", {"w": weights(4, 256)})
    spelled = "Z:" + str(deep).replace("/", "\\")
    for words in (
        ["convert", f"{spelled}\\in.gguf", f"{spelled}\\.\\absent\\..\\folder\\", "--parts", "1"],
        ["convert", f"\\\\?\\{spelled}\\folder", "Z:back.gguf"],
    ):
        subprocess.run([*OTHER, *words], cwd=tmp_path, check=True, capture_output=True)
    assert run_json("diff", deep / "in.gguf", tmp_path / "back.gguf")
    assert sorted(path.name for path in deep.iterdir()) == ["folder", "in.gguf"]


@on_windows
def test_ctrl_c_leaves_nothing(hub, tmp_path):
    hub.publish("acme/tiny", write_plain(tmp_path / "tiny", sizes=[8 << 20] * 2))
    hub.bytes_per_second = 1e6
    (out := tmp_path / "out").mkdir()
    with subprocess.Popen([*OTHER, "convert", ADDRESS, out / "model.gguf"], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(out.iterdir()):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == CTRL_C_STATUS
    assert not any(out.iterdir())


@on_windows
def test_the_dll_exports_the_public_functions_alone():
    headers = "".join(path.read_text() for path in (ROOT / "include/ingot").glob("*.h"))
    table = subprocess.check_output(["objdump", "-p", PORT / "ingot.dll"], text=True).split("[Ordinal/Name Pointer]")[1]
    exports = re.findall(r"\] +(\w+)$", table.split("\n\n")[0], re.MULTILINE)
    assert sorted(exports) == sorted(re.findall(r"^INGOT_API[^(]*\b(ingot_\w+)\(", headers, re.MULTILINE))

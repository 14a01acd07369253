"""Usage, help, `dtypes`, and what reaches a terminal."""

import os
import pty
import re
import subprocess

import pytest
from safetensors.numpy import save_file
from support import COMMAND, DATA, fails, run, run_json, weights, write_gguf

MODEL = DATA / "containers/good/safetensors/model.safetensors"


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        ([], "usage"),
        (["covnert"], "did you mean 'convert'"),
        (["convert", MODEL], "IN OUT"),
        (["inspect", MODEL, "extra"], "'extra'"),
        (["inspect", MODEL, "--jsno"], "did you mean --json"),
        (["inspect", MODEL, "--json=1"], "takes no value"),
        (["convert", MODEL, "x.gguf", "--type"], "needs a value"),
        (["convert", MODEL, "x.gguf", "--type", "Q9_Z"], "Q9_Z"),
        (["convert", MODEL, "x.gguf", "--type", "q4km"], "did you mean Q4_K_M?"),
        (["convert", MODEL, "x.gguf", "--type", "smallest"], "unknown type 'smallest'; 'ingot dtypes' lists"),
        (["convert", MODEL, "x.gguf", "--type=losless"], "did you mean lossless?"),
        (["convert", MODEL, "x.gguf", "--tensor-type", "a=b=IQ4-XS"], "did you mean IQ4_XS?"),
        (["convert", MODEL, "x/", "--scheme", "fp8_block"], "did you mean fp8-block?"),
        (["convert", MODEL, "x.gguf", "--effort", "high"], "'default' or 'best'"),
        (["quantize", MODEL, "Q5KM"], "did you mean Q5_K_M?"),
        (["convert", MODEL, "x.gguf", "--threads", "-1"], "--threads"),
        (["convert", MODEL, "x.gguf", "--split-max-size", "4Q"], "4Q"),
        (["convert", MODEL, "x.gguf", "--part", "2"], "--parts"),
        (["convert", MODEL, "x.gguf", "--include", "("], "regular expression"),
        (["convert", MODEL, "x.gguf", "--tensor-type", "Q8_0"], "REGEX=TYPE"),
        (["convert", MODEL, "x.bin"], ".gguf"),
    ],
)
def test_wrong_usage_exits_2(words, saying, tmp_path):
    fails(*words, saying=saying, status=2, cwd=tmp_path)
    assert not os.listdir(tmp_path)


def test_the_environment_caps_the_instruction_set():
    assert "(portable)" in run("--version", env=os.environ | {"INGOT_ISA": "portable"}).stdout
    fails("dtypes", saying="INGOT_ISA", status=2, env=os.environ | {"INGOT_ISA": "sse"})


def test_dtypes_lists_the_table():
    table = run_json("dtypes")
    assert len(table) == 59 and len(run("dtypes").stdout.splitlines()) == 60
    flags = {"is_universal": False, "is_float": False, "is_signed_int": False, "is_quantized": False}
    assert (
        table[19]
        == {
            "name": "I4",
            "block_bytes": 1,
            "block_elements": 2,
            "bit_width": 4,
            "is_packed": True,
            "is_packed_signed": True,
        }
        | flags
    )


def test_text_from_a_file_cannot_steer_the_terminal(tmp_path):
    name = "a\x1b[2J\x9b\u202e\nb"
    path = write_gguf(tmp_path / "m.gguf", {name: weights(2, 3)}, fill=lambda writer: writer.add_string(name, name))
    converted = run("convert", path, tmp_path / "q.gguf", "--type", "Q8_0", "--dry-run")
    refused = fails("convert", path, tmp_path / "q.gguf", "--type", "Q8_0", "--strict", saying="row length")
    for text in (run("inspect", path).stdout, converted.stdout, converted.stderr, refused):
        assert r"a\x1b[2J\u009b\u202e\nb" in text
        assert not set(text) & set("\x1b\x9b\u202e")
    assert run_json("inspect", path)["tensors"][0]["name"] == name


def test_inspect_shortens_long_values(tmp_path):
    def fill(writer):
        writer.add_array("tokens", [f"token{i}" for i in range(5000)])
        writer.add_string("template", "é" * 5000)

    text = run("inspect", write_gguf(tmp_path / "m.gguf", {"w": weights(4, 32)}, fill=fill)).stdout
    assert "5000 items" in text and "10000 bytes" in text and len(text) < 1000
    assert "128 parameters" in text and "32.00 bits per weight" in text


def test_progress_shows_only_on_a_terminal(tmp_path):
    save_file({"w": weights(64, 256)}, tmp_path / "in.safetensors")
    words = ["convert", tmp_path / "in.safetensors", tmp_path / "out.gguf", "--force"]
    assert run(*words).stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([COMMAND, *words], stderr=terminal, stdout=subprocess.DEVNULL, check=True)
    os.close(terminal)
    shown = b""
    while not shown.endswith(b"\r\x1b[K"):  # Wine's console also hides and shows the cursor.
        shown = re.sub(rb"\x1b\[\?25[hl]", b"", shown + os.read(screen, 4096))
    os.close(screen)
    assert b"100%" in shown and b"/s" in shown and b"left" in shown


def test_a_result_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        assert subprocess.run([COMMAND, "dtypes"], stdout=full, stderr=subprocess.DEVNULL, check=False).returncode == 1

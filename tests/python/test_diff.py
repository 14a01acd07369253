"""`ingot diff`, and its page as a browser shows it."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from support import fails, read_gguf, relative_rmse, run, run_json, weights, write_gguf

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
A, B = "a.safetensors", "b.safetensors"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_errors_agree_with_numpy_whatever_the_threads():
    tensors = {"w.weight": weights(700, 512), "w.bias": weights(700)}
    save_file(tensors, A)
    run("convert", A, "q.gguf", "--type", "Q4_K")
    result = run_json("diff", A, "q.gguf", "--threads", 1, status=1)
    assert result == run_json("diff", A, "q.gguf", "--threads", 3, status=1)
    assert len(result["tensors"]) == 2 and result["only_in_a"] == result["only_in_b"] == []
    decoded = read_gguf("q.gguf")
    for found in result["tensors"]:
        a, b = tensors[found["name"]], decoded[found["name"]].astype(np.float64)
        assert found["rmse"] == pytest.approx(np.sqrt(np.mean((a - b) ** 2)), rel=1e-12)
        assert found["relative_rmse"] == pytest.approx(relative_rmse(b, a), rel=1e-12)
        assert found["max_abs_error"] == np.abs(a - b).max()

    worst = max(found["relative_rmse"] for found in result["tensors"])
    assert "1 equal, 1 different, 0 above" in run("diff", A, "q.gguf", "--tolerance", worst).stdout
    run("diff", A, "q.gguf", "--tolerance", np.nextafter(worst, 0), status=1)


def test_names_and_shapes_must_match():
    save_file({"left": weights(2), "w": weights(2, 3), "same": weights(), "empty": weights(0, 3)}, A)
    save_file({"right": weights(2), "w": weights(3, 2), "same": weights(), "empty": weights(0, 3)}, B)
    result = run_json("diff", A, B, "--tolerance", "inf", status=1)
    assert (result["only_in_a"], result["only_in_b"]) == (["left"], ["right"])
    assert {found["name"]: found["relative_rmse"] for found in result["tensors"]} == {"same": 0, "empty": 0}
    [mismatch] = result["shape_mismatches"]
    assert (mismatch["name"], mismatch["a"]["shape"], mismatch["b"]["shape"]) == ("w", [2, 3], [3, 2])
    text = run("diff", A, B, status=1).stdout
    assert all(words in text for words in ["only in A", "only in B", "another shape", "3 not compared"])


def test_a_new_nan_is_past_any_tolerance():
    save_file({"w": np.array([1, np.nan], "f4")}, A)
    save_file({"w": np.array([np.nan, np.nan], "f2")}, B)
    run("diff", A, A)
    assert run_json("diff", A, B, "--tolerance", 1e300, status=1)["tensors"][0]["rmse"] == "inf"


def test_metadata_is_listed_and_does_not_fail():
    def fill(writer):
        writer.add_uint32("count", 7)
        writer.add_uint32("changed", 1)
        writer.add_custom_alignment(64)

    write_gguf("a.gguf", {"w": weights(2)}, fill=fill)
    save_file({"w": weights(2)}, B, {"count": "7", "changed": "2", "new": "x"})
    assert run_json("diff", "a.gguf", B)["metadata"] == [
        {"key": "general.architecture", "type_a": "str", "a": "test"},
        {"key": "changed", "type_a": "u32", "a": 1, "type_b": "str", "b": "2"},
        {"key": "new", "type_b": "str", "b": "x"},
    ]


def test_a_folder_meets_its_gguf_under_llama_names():
    query = weights(4, 4)
    config = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "num_hidden_layers": 1, "vocab_size": 2}
    config |= {"hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1, "max_position_embeddings": 8}
    config |= {"num_key_value_heads": 1, "rms_norm_eps": 1e-5, "tie_word_embeddings": True}
    matrices = [f"self_attn.{role}_proj" for role in "qkvo"] + [f"mlp.{role}_proj" for role in ("gate", "up", "down")]
    tensors = {f"model.layers.0.{name}.weight": query for name in matrices}
    tensors |= {f"model.layers.0.{name}_layernorm.weight": weights(4) for name in ("input", "post_attention")}
    os.mkdir("folder")
    Path("folder/config.json").write_text(json.dumps(config))
    tensors |= {"model.embed_tokens.weight": weights(2, 4), "model.norm.weight": weights(4)}
    save_file(tensors, "folder/model.safetensors")
    write_gguf("m.gguf", {"blk.0.attn_q.weight": query[[0, 2, 1, 3]], "blk.0.attn_v.weight": query}, "llama")
    for pair in [("folder", "m.gguf"), ("m.gguf", "folder")]:
        result = run_json("diff", *pair, status=1)
        assert "compared under llama.cpp's names" in result["notes"][0]["message"]
        assert [found["rmse"] for found in result["tensors"]] == [0, 0]


def test_bad_arguments_write_nothing():
    save_file({"w": weights(2)}, A)
    for tolerance in ["-1", "nan", "1x", ""]:
        fails("diff", A, A, "--tolerance", tolerance, saying="--tolerance", status=2)
    fails("diff", A, B, "--html", "page.html", saying=[B, "No such file"])
    fails("diff", A, A, "--html", "absent/page.html", saying="does not exist")
    fails("diff", A, A, "--html", f"./{A}", saying="would replace")
    assert os.listdir() == [A]
    run("check", A)


PROBE = """<iframe src="page.html" width="1200" height="900"></iframe><pre></pre><script>
onload = () => {
  const all = selector => [...frames[0].document.querySelectorAll(selector)];
  document.querySelector("pre").textContent = JSON.stringify({
    foreign: all("script, img, link, iframe, [src], [onerror], [href]:not([href^='#'])").length,
    heading: all("h1")[0].textContent,
    rows: all("tr:has(td)").map(row => [...row.cells].map(cell => cell.textContent.trim())),
    bars: all("svg a").map(bar => ({
      name: all(bar.getAttribute("href"))[0].cells[0].textContent,
      height: bar.getBoundingClientRect().height,
    })),
  });
};
</script>"""


def rendered_page():
    """What Chromium makes of page.html, with no network."""
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    Path("probe.html").write_text(PROBE)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--no-proxy-server"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files", "--user-data-dir=profile"]
    words = [CHROMIUM, *flags, "--dump-dom", Path("probe.html").resolve().as_uri()]
    document = subprocess.run(words, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", document, re.DOTALL)[1]))


def test_the_page_draws_errors_to_scale_and_keeps_names_as_text():
    markup = "</title></svg></code><img src=x onerror=\"document.write('&amp;')\"><script>"
    errors = {"blk.10.w": 0.25, "blk.2.w": 0.5, markup: 0.125, "same": 0}
    save_file({name: np.ones(4, "f4") for name in errors} | {"é\x1b\u202e": weights(1)}, A, {markup: markup})
    save_file({name: np.full(4, 1 + error, "f4") for name, error in errors.items()}, B)
    Path("page.html").write_text("an older page")
    run("diff", A, B, "--html", "page.html", status=1)
    page = rendered_page()
    assert page["foreign"] == 0 and page["heading"] == "The tensors differ"
    assert [bar["name"] for bar in page["bars"]] == [markup, "blk.2.w", "blk.10.w"]
    tallest = page["bars"][1]["height"]
    assert tallest > 200
    assert [bar["height"] / tallest for bar in page["bars"]] == pytest.approx([0.25, 1, 0.5], abs=0.01)
    assert [markup, "[4]", "F32", "F32", "0.125", "0.125", "0.125"] in page["rows"]
    assert ["é\\u001b\\u202e", "only in A", "F32 [1]", "absent"] in page["rows"]
    assert [markup, f"str {json.dumps(markup)}", "absent"] in page["rows"]


def test_the_page_is_red_only_where_something_is_wrong():
    tensors = {"sound.weight": weights(8, 256), "shuffled.weight": weights(8, 256)}
    save_file(tensors, A)
    save_file(tensors | {"shuffled.weight": weights(8, 256)[::-1].copy()}, B)
    run("convert", B, "q.gguf", "--type", "Q2_K")
    for options, red in [([], ["shuffled"]), (["--tolerance", 0.1], ["shuffled", "sound"])]:
        run("diff", A, "q.gguf", "--html", "page.html", *options, status=1)
        assert re.findall(r"<code>(\w+).* bad", Path("page.html").read_text()) == red


def test_a_page_of_many_tensors_keeps_the_worst_in_sight():
    tensors = {f"t{i}": np.ones(1) for i in range(12000)}
    save_file(tensors, A)
    save_file(
        {name: value + 1e-9 for name, value in tensors.items()} | {"t77": np.zeros(1), "t900": np.array([np.nan])}, B
    )
    run("diff", A, B, "--html", "page.html", status=1)
    page = Path("page.html").read_text()
    assert page.count("<rect") == 1000 and "logarithmic" in page and "2000 more are not shown" in page
    assert "<title>t77\nrelative RMSE 1<" in page and "<title>t900\nrelative RMSE &infin;<" in page

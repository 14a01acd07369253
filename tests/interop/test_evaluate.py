"""`ingot evaluate`: its figures beside llama-perplexity's, and its reports."""

import json
import os
import re
import shutil
from html.parser import HTMLParser

import ingot
import pytest
from llama_models import run_peer
from running import needs_companion, peer_sizes, sizes, write_text
from support import fails, run, run_json
from test_families import tiny  # noqa: F401

pytestmark = needs_companion
TEXT = ["--text", "text.txt"]


@pytest.fixture(autouse=True)
def ladder(tiny, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    write_text(tmp_path / "text.txt")
    run("convert", tiny("llama")[0], "{type}.gguf", "--type", "F32,Q8_0,Q4_0")


def test_figures_are_those_of_llama_perplexity():
    found = run_json("evaluate", "F32.gguf", "Q8_0.gguf", "Q4_0.gguf", "F32.gguf", *TEXT, *sizes(12))
    assert found["scored_tokens"] == 12 * 31
    common = ["-f", "text.txt", "--kl-divergence-base", "base.logits", *peer_sizes(12)]
    assert run_peer("llama-perplexity", "-m", "F32.gguf", *common).returncode == 0
    for ours, bits in zip(found["models"], (8.5, 4.5), strict=False):
        # On a busy machine it often exits before its logging thread has printed the figures.
        tries = (run_peer("llama-perplexity", "-m", ours["name"], *common, "--kl-divergence").stdout for _ in range(30))
        whole = next(report for report in tries if "Same top p:" in report)

        def theirs(label, report=whole):
            return [float(figure) for figure in re.search(label + r" *: +(\S+)(?: ± +(\S+))?", report).groups("0")]

        assert [ours["kl_mean"], ours["kl_mean_error"]] == pytest.approx(theirs("Mean +KLD"), rel=0.01, abs=3e-6)
        assert ours["kl_p99"] == pytest.approx(theirs("99.0% +KLD")[0], rel=0.02)
        assert ours["kl_median"] == pytest.approx(theirs("Median +KLD")[0], rel=0.02)
        assert 0 < ours["kl_p99_error"] < ours["kl_p99"] < ours["kl_max"]
        agreement = [100 * ours["top_token_agreement"], 100 * ours["top_token_agreement_error"]]
        assert agreement == pytest.approx(theirs("Same top p"), abs=0.3)
        assert [ours["perplexity"], ours["perplexity_error"]] == pytest.approx(theirs(r"Mean PPL\(Q\)"), rel=1e-3)
        assert ours["bytes"] == os.path.getsize(ours["name"]) and bits < ours["bits"] < bits + 0.1
    assert (found["models"][2]["kl_max"], found["models"][2]["top_token_agreement"]) == (0, 1)


def test_folders_and_shards_are_models_too(tiny, tmp_path):  # noqa: F811
    run("convert", "Q4_0.gguf", "part.gguf", "--parts", 3)
    parts = sorted(tmp_path.glob("part-*"))
    before = set(os.listdir())
    whole, split = run_json("evaluate", tiny("llama")[0], "Q4_0.gguf", *parts, *TEXT, *sizes(2))["models"]
    assert split["kl_mean"] == whole["kl_mean"] > 0 and split["bytes"] == sum(part.stat().st_size for part in parts)
    assert set(os.listdir()) == before


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_every_report(tmp_path):
    name = "<script>a|b *c* [d](e) &amp;\x1b[31m\n.gguf"
    shutil.copy("Q4_0.gguf", name)
    shutil.copy("text.txt", "<img src=x>.txt")
    words = ["evaluate", "F32.gguf", "Q8_0.gguf", name, "--text", "<img src=x>.txt", *sizes(1)]
    assert run_json(*words)["models"][1]["name"] == name
    table = run(*words, "--html", "page.html").stdout
    assert "\x1b" not in table and len(table.splitlines()) == 6
    markdown = run(*words, "--markdown").stdout
    assert [line.count("|") for line in markdown.splitlines()] == [8] * 5 + [0, 0]
    assert "| Q8_0.gguf |" in markdown and not set(markdown) & set("<*[\x1b")
    page = Page((tmp_path / "page.html").read_text())
    assert not {"script", "img"} & {tag for tag, _ in page.tags}
    assert name.replace("\x1b", r"\x1b").replace("\n", r"\n") in page.texts
    large, small = (attributes for tag, attributes in page.tags if tag == "circle")
    assert float(small["cx"]) < float(large["cx"]) and float(small["cy"]) < float(large["cy"])


def test_files_of_one_name_are_told_apart():
    os.mkdir("other")
    shutil.copy("Q8_0.gguf", "other/Q4_0.gguf")
    found = run_json("evaluate", "F32.gguf", "./Q4_0.gguf", "other/Q4_0.gguf", "./Q8_0.gguf", *TEXT, *sizes(1))
    assert [model["name"] for model in found["models"]] == ["./Q4_0.gguf", "other/Q4_0.gguf", "Q8_0.gguf"]


def test_refusals_name_the_cause(tiny, tmp_path):  # noqa: F811
    fails("evaluate", "F32.gguf", tiny("gemma3")[0], *TEXT, saying=["gemma3", "vocabulary"])
    run("calibrate", "F32.gguf", "estimate.gguf")
    fails("evaluate", "F32.gguf", "estimate.gguf", *TEXT, saying=["estimate.gguf", "no model that can be run"])
    write_text(tmp_path / "short.txt", words=30)
    fails("evaluate", "F32.gguf", "Q4_0.gguf", "--text", "short.txt", saying=["too little text", "--context"])
    fails("evaluate", "F32.gguf", "Q4_0.gguf", *TEXT, "--html", "Q4_0.gguf", saying="also an input")
    run("edit", "Q4_0.gguf", "--set", "general.architecture=str:novel")
    fails("evaluate", "F32.gguf", "Q4_0.gguf", *TEXT, *sizes(1), saying=["Q4_0.gguf", "llama.cpp cannot load", "novel"])


def test_python_has_the_same_figures_with_progress_warnings_and_errors():
    steps = []
    with pytest.warns(ingot.IngotWarning, match="too little text"):
        ours = ingot.evaluate(
            "F32.gguf",
            "Q4_0.gguf",
            text="text.txt",
            context=64,
            chunks=2,
            threads=1,
            progress=lambda *step: steps.append(step),
        )
    words = "evaluate", "F32.gguf", "Q4_0.gguf", *TEXT, *sizes(2)
    printed = json.loads(run(*words, "--json").stdout.replace('"bytes"', '"nbytes"'))
    assert [vars(score) for score in ours.models] == printed.pop("models")
    assert printed.pop("base").items() <= vars(ours.base).items() and printed.items() <= vars(ours).items()
    assert ours.markdown == run(*words, "--markdown").stdout
    assert steps == [(done, 256) for done in (64, 128, 192, 256)]
    with pytest.raises(FileNotFoundError, match=r"missing\.txt"):
        ingot.evaluate("F32.gguf", "Q4_0.gguf", text="missing.txt")
    with pytest.raises(TypeError, match="rank"):
        ingot.evaluate("F32.gguf", "Q4_0.gguf", text="text.txt", rank=3)

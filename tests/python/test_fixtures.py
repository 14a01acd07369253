"""Every file of the container fixtures: the good ones give their values, and the bad ones their cause."""

import json
import re

import pytest
from support import DATA, fails, run, run_json, tensors_of

FOLDER = DATA / "containers"
MANIFEST = json.loads((FOLDER / "manifest.json").read_text())

PAST_THE_END = "past the end|truncated|incomplete"
WORDS_FOR_CAUSE = {
    "alignment": "alignment",
    "bad compressed data": "deflate|compressed",
    "bad header": "bad header|offset",
    "bad shape": "negative",
    "checksum": "CRC",
    "count too large": PAST_THE_END,
    "duplicate name": "duplicate",
    "empty file": "is empty",
    "gap": "belong to no tensor",
    "Git LFS pointer": "Git LFS pointer",
    "HTML page": "HTML page",
    "missing file": "missing|No such file",
    "out of range": f"out of range|{PAST_THE_END}",
    "overflow": "overflows",
    "overlap": "overlaps",
    "partial block": "block",
    "path escape": "outside the model's folder",
    "pickle": "pickle",
    "removed type": "removed",
    "shard mismatch": "shard mismatch",
    "size mismatch": "size mismatch",
    "truncated": PAST_THE_END,
    "unknown type": "unknown (value )?type",
    "unrecognised format": "unrecognised format",
    "unsupported dtype": "unsupported",
    "unsupported version": "unsupported .*version",
}


def file_of(case):
    return case["file"]


@pytest.mark.parametrize("case", MANIFEST["good"], ids=file_of)
def test_a_good_file_gives_its_tensors_and_passes_check(case):
    listed = tensors_of(FOLDER / case["file"])
    assert len(listed) == len(case["tensors"])
    for wanted in case["tensors"]:
        assert {field: listed[wanted["name"]][field] for field in wanted} == wanted
    run("check", FOLDER / case["file"])


@pytest.mark.parametrize("case", MANIFEST["bad"], ids=file_of)
def test_a_bad_file_fails_with_its_cause(case, tmp_path):
    words = WORDS_FOR_CAUSE[case["cause"].split(":")[0]]
    errors = run_json("check", case["file"], status=1, cwd=FOLDER)["errors"]
    refusal = fails("convert", case["file"], tmp_path / "out.npz", saying="bad/", cwd=FOLDER)
    for message in (errors[0]["message"], refusal):
        assert re.search(words, re.sub(r"bad/\S+", "", message)), message  # A file's name gives its cause away.
    assert not list(tmp_path.iterdir())

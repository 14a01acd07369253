"""`make demo` ends with a model that llama.cpp runs."""

import os
import subprocess

import pytest
import tokenizers
from support import BUILD, PEER, ROOT

SENTENCE = " ingot made this little model, and llama.cpp runs it!"


@pytest.fixture(scope="module")
def said():
    words = ["make", "demo", "--assume-old=all", "--no-print-directory", f"BUILD={BUILD}"]
    return subprocess.run(words, cwd=ROOT, check=True, capture_output=True, text=True)


def test_its_last_line_runs_the_model(said, llama_cpp):
    assert "ingot: warning" not in said.stderr
    command = said.stdout.splitlines()[-1].partition(": ")[2]
    environment = os.environ | {"PATH": str(PEER / "bin")}
    result = subprocess.run(command.split(), cwd=ROOT, env=environment, check=True, capture_output=True, text=True)
    assert "Hello" + SENTENCE in result.stdout


def test_its_tokenizer_is_a_real_one(said, llama_cpp):
    texts = [SENTENCE, "Any\ttext\x7f at all:\n ça\xa0\xad東京 😀"]
    tokenizer = tokenizers.Tokenizer.from_file(str(ROOT / "build/demo/little-llama/tokenizer.json"))
    ids = [tokenizer.encode(text).ids for text in texts]
    assert llama_cpp.token_ids(ROOT / "build/demo/model.gguf", texts) == ids
    assert len(ids[0]) == 13 and tokenizer.decode_batch(ids) == texts

"""What the tests of ingot-llama share."""

import random

import pytest
from support import BUILD, PEER
from tiny_models import CORPUS

needs_companion = pytest.mark.skipif(
    PEER is None or not (BUILD / "ingot-llama").exists(), reason="ingot-llama is built where INGOT_PEER is set"
)
CONTEXT = 64


def write_text(path, words=2000, seed=0):
    path.write_text(" ".join(random.Random(seed).choices(" ".join(CORPUS).split(), k=words)))
    return path


def sizes(chunks):
    return ["--context", CONTEXT, "--chunks", chunks, "--threads", 1]


def peer_sizes(chunks):
    return ["-c", CONTEXT, "-b", CONTEXT, "--chunks", chunks, "-t", 1]

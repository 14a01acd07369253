"""The public headers are the C reference, so each call must be explained where it is declared."""

import re

import pytest
from support import ROOT

LEANS_ON_A_NEIGHBOUR = re.compile(r"^/\* (The same\b|These\b|Both\b|Each gives)|[Hh]ere and below|This and the next")


def calls_without_a_comment(header):
    """The calls that have no comment of their own directly above them."""
    calls = re.finditer(r"(^/\*(?:(?!\*/).)*\*/\n)?^INGOT_API [^(]*?(\w+)\(", header, re.M | re.S)
    return [call[2] for call in calls if not call[1] or LEANS_ON_A_NEIGHBOUR.search(call[1])]


def test_a_missing_or_leaning_comment_is_found():
    header = (
        "/* Adds. */\nINGOT_API int add(void);\nINGOT_API int bare(void); /* Beside it. */\n"
        "/* The same, but twice. */\nINGOT_API int leaning(void);\n"
        "/* A heading. */\n\nINGOT_API const char *\napart(void);\n"
    )
    assert calls_without_a_comment(header) == ["bare", "leaning", "apart"]


@pytest.mark.parametrize("path", sorted((ROOT / "include" / "ingot").glob("*.h")), ids=lambda path: path.name)
def test_every_public_call_has_a_comment_that_stands_alone(path):
    assert calls_without_a_comment(path.read_text()) == []

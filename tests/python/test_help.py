"""What the help says, where it must agree with something else."""

import re

from support import run


def test_convert_starts_with_the_five_options_that_most_people_need():
    first = run("convert", "--help").stdout.split("Options:\n")[1].split("\n\n")[0]
    assert re.findall(r"^  (--\S+)", first, re.M) == ["--type", "--size", "--auto-imatrix", "--lora", "--force"]


def test_convert_names_every_scheme():
    named = re.search(r"--scheme S .*: (.*)", run("convert", "--help").stdout)[1]
    assert (
        re.split(", | or ", named)
        == run("completion", "--next", "--", "convert", "a", "b", "--scheme", "").stdout.split()
    )

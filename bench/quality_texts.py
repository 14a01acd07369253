"""Two texts of prose, chat and code that share no source: one to calibrate on, and one to evaluate on.

They are cut from Debian's packages and from chatterbot-corpus. Passages of each kind take turns, so that any few
hundred tokens hold all three.
"""

import gzip
import sysconfig
import zlib
from collections.abc import Iterable
from importlib.resources import files
from itertools import chain
from pathlib import Path

import yaml

PASSAGE_CHARACTERS = 400
PASSAGES_OF_A_KIND = 96


def read(path: str | Path) -> str:
    data = Path(path).read_bytes()
    return (gzip.decompress(data) if str(path).endswith((".gz", ".dz")) else data).decode(errors="ignore")


def prose(path: str) -> list[str]:
    """Paragraphs of running text, once each and unwrapped: no tables or headings."""
    paragraphs = (" ".join(part.split()) for part in read(path).replace("\n%\n", "\n\n").split("\n\n"))
    running = (text for text in paragraphs if len(text) > 200 and sum(map(str.isalpha, text)) > 0.75 * len(text))
    return [text + "\n" for text in dict.fromkeys(running)]


def chat(*topics: str) -> list[str]:
    corpus = files("chatterbot_corpus") / "data" / "english"
    talks = (
        talk
        for topic in topics
        for talk in yaml.safe_load((corpus / f"{topic}.yml").read_text("utf-8"))["conversations"]
    )
    # Many talks are other answers to one question, which a model would predict by copying.
    distinct = {str(talk[0]): talk for talk in talks}.values()
    return ["".join(f"{('User', 'Assistant')[i % 2]}: {line}\n" for i, line in enumerate(talk)) for talk in distinct]


def code(*paths: str | Path) -> list[str]:
    return [line for path in paths for line in read(path).splitlines(keepends=True)]


def passages(pieces: Iterable[str], count: int) -> list[str]:
    """At most `count` runs of consecutive pieces, from all over their source, in a fixed but arbitrary order."""
    runs = [""]
    for piece in pieces:
        if len(runs[-1]) >= PASSAGE_CHARACTERS:
            runs.append("")
        runs[-1] += piece
    short = [run for run in runs if len(run) < 2 * PASSAGE_CHARACTERS]
    return sorted(short, key=lambda run: zlib.crc32(run.encode()))[:count]


def in_turns(lists: Iterable[list[str]]) -> list[str]:
    return list(chain.from_iterable(zip(*lists, strict=False)))


def mixed(*kinds: list[list[str]]) -> str:
    """Each kind is a list of sources, and each source a list of pieces."""
    by_kind = (in_turns(passages(source, PASSAGES_OF_A_KIND // len(kind)) for source in kind) for kind in kinds)
    return "\n".join(in_turns(by_kind))


def calibration_text() -> str:
    library = Path(sysconfig.get_path("stdlib"))
    return mixed(
        [
            prose("/usr/share/dictd/foldoc.dict.dz"),
            prose("/usr/share/games/fortunes/science"),
            prose("/usr/share/games/fortunes/people"),
        ],
        [chat("ai", "trivia", "psychology", "computers", "money", "politics", "gossip", "tech_support")],
        [code(library / "tarfile.py", library / "ftplib.py"), code("/usr/include/zlib.h", "/usr/include/pcre2.h")],
    )


def evaluation_text() -> str:
    library = Path(sysconfig.get_path("stdlib"))
    return mixed(
        [
            prose("/usr/share/doc/debian-history/docs/project-history.en.txt.gz"),
            prose("/usr/share/doc/jargon-text/jargon.txt.gz"),
            prose("/usr/share/dictd/devil.dict.dz"),
        ],
        [chat("conversations", "emotion", "humor", "literature", "science", "sports", "movies", "food", "history")],
        [code(library / "argparse.py", library / "fractions.py"), code(*sorted(Path("/usr/include/yajl").glob("*.h")))],
    )

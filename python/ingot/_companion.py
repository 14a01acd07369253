"""The work that runs a model on a text, which the program `ingot-llama` does with llama.cpp."""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, fields
from typing import Any

from ._arguments import PathLike, Progress, encoded_path
from ._model import Note, warn
from .errors import NotFoundError, _from_status
from .hub import download, resolve

_PROGRAM = "ingot-llama"
_WARNING = "ingot: warning: "


@dataclass(frozen=True, kw_only=True)
class Score:
    """One model's size, and how far its predictions are from its base's. Each `_error` is one standard error."""

    name: str
    nbytes: int
    bits: float
    perplexity: float
    perplexity_error: float
    kl_mean: float = 0
    kl_mean_error: float = 0
    kl_p99: float = 0
    kl_p99_error: float = 0
    kl_median: float = 0
    kl_max: float = 0
    top_token_agreement: float = 1
    top_token_agreement_error: float = 0


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """What `evaluate()` found, and on how much text. `markdown` is the table for a model card."""

    text: str
    chunks: int
    context: int
    scored_tokens: int
    base: Score
    models: list[Score]
    markdown: str


def _program() -> str:
    folders = [os.path.join(os.path.dirname(__file__), "bin"), *os.get_exec_path()]
    found = shutil.which(os.environ.get("INGOT_COMPANION") or _PROGRAM, path=os.pathsep.join(folders))
    if found:
        return found
    raise NotFoundError(
        f"cannot find {_PROGRAM}, which runs models. To get it, install llama.cpp (as with `conda install -c "
        "conda-forge llama.cpp`), then run `pip install . -C cmake.define.INGOT_LLAMA_CPP=PREFIX` in ingot's source, "
        "with llama.cpp's prefix"
    )


def flags_of(**options: object) -> list[str]:
    """The options as the command spells them, less those that are None or False."""
    return [
        "--" + name.replace("_", "-") + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value is not None and value is not False
    ]


def run_on_text(
    command: str, operands: list[bytes], text: PathLike, flags: list[str], progress: Progress | None
) -> tuple[str, list[Note]]:
    """Returns what the command prints, and its warnings, which it also raises."""
    source = os.fsdecode(encoded_path(text))
    words = [_program(), command, "--text", download(source) if source.startswith("hf://") else source, *flags]
    environment = os.environ | {"INGOT_COMPANION_REPORTS": "1"}
    status, os_error, complaints, notes = 0, 0, [], []
    with tempfile.TemporaryFile() as printed:
        line_of_words: list[str | bytes] = [*words, "--", *operands]
        with subprocess.Popen(line_of_words, stdout=printed, stderr=subprocess.PIPE, env=environment) as child:
            try:
                for line in (line.decode(errors="replace").rstrip() for line in child.stderr or ()):
                    if line.startswith("@status "):
                        status, os_error = map(int, line.split()[1:])
                    elif line.startswith(_WARNING):
                        notes.append(Note(None, line.removeprefix(_WARNING)))
                    elif not line.startswith("@progress "):
                        complaints.append(line.removeprefix("ingot: "))
                    elif progress:
                        progress(*map(int, line.split()[1:]))
            except BaseException:
                child.terminate()
                raise
        warn(notes, depth=2)
        if child.returncode != 0:
            raise _from_status(status, os_error, "\n".join(complaints) or f"{_PROGRAM} ended with {child.returncode}")
        printed.seek(0)
        return printed.read().decode(errors="replace"), notes


def _score(printed: dict[str, Any]) -> Score:
    """In JSON a figure that is not finite is text. A later program may print more of them."""
    known = printed.keys() & {field.name for field in fields(Score)} - {"name"}
    return Score(name=printed["name"], nbytes=printed["bytes"], **{key: float(printed[key]) for key in known})


def evaluate(
    base: PathLike,
    *others: PathLike,
    text: PathLike,
    chunks: int | None = None,
    context: int | None = None,
    parse_special: bool = False,
    gpu_layers: int | None = None,
    html: PathLike | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Runs each model on the file `text`, and compares each of `others` with `base`, as `ingot evaluate` does. `html`
    is a page to write, with a chart of size against divergence. `progress` counts tokens."""
    models = [resolve(encoded_path(path)) for path in (base, *others)]
    page = None if html is None else os.fsdecode(encoded_path(html))
    flags = flags_of(chunks=chunks, context=context, parse_special=parse_special, gpu_layers=gpu_layers)
    flags += flags_of(html=page, threads=threads or None, json=True)
    printed, _ = run_on_text("evaluate", models, text, flags, progress)
    found, end = json.JSONDecoder().raw_decode(printed)
    return Evaluation(
        **{key: found[key] for key in ("text", "chunks", "context", "scored_tokens")},
        base=_score(found["base"]),
        models=list(map(_score, found["models"])),
        markdown=printed[end:].lstrip(),
    )

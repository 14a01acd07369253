"""The work that runs a model on a text, which the program `ingot-llama` does with llama.cpp."""

import json
import os
import shutil
import subprocess
import tempfile
import warnings
from dataclasses import dataclass, fields
from typing import TypedDict, Unpack

from ._arguments import PathLike, Progress, check_options, encoded_path
from .errors import IngotWarning, NotFoundError, _from_status
from .hub import download, resolve

_PROGRAM = "ingot-llama"
_WARNING = "ingot: warning: "


class TextOptions(TypedDict, total=False):
    """The options of the commands that run a model on a text."""

    chunks: int
    context: int
    parse_special: bool
    gpu_layers: int


class CalibrationOptions(TextOptions, total=False):
    """The options of `ingot calibrate` that need a text."""

    rank: int
    memory: int | str
    no_probes: bool


@dataclass(frozen=True)
class Evaluation:
    """How far one model's predictions are from its base's. Each `_error` is one standard error."""

    name: str
    bytes: int
    bits: float
    kl_mean: float
    kl_mean_error: float
    kl_p99: float
    kl_p99_error: float
    kl_median: float
    kl_max: float
    top_token_agreement: float
    top_token_agreement_error: float
    perplexity: float
    perplexity_error: float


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


def run_on_text(
    command: str, operands: list[bytes], text: PathLike, options: dict[str, object], progress: Progress | None
) -> bytes:
    """Returns what the command prints. An option of None or False is left out."""
    source = os.fsdecode(encoded_path(text))
    words = [_program(), command, "--text", download(source) if source.startswith("hf://") else source]
    for name, value in options.items():
        if value is not None and value is not False:
            words.append("--" + name.replace("_", "-") + ("" if value is True else f"={value}"))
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
                        notes.append(line.removeprefix(_WARNING))
                    elif not line.startswith("@progress "):
                        complaints.append(line.removeprefix("ingot: "))
                    elif progress:
                        progress(*map(int, line.split()[1:]))
            except BaseException:
                child.terminate()
                raise
        for note in notes:
            warnings.warn(note, IngotWarning, stacklevel=3)
        if child.returncode != 0:
            raise _from_status(status, os_error, "\n".join(complaints) or f"{_PROGRAM} ended with {child.returncode}")
        printed.seek(0)
        return printed.read()


def evaluate(
    base: PathLike,
    *others: PathLike,
    text: PathLike,
    html: PathLike | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[TextOptions],
) -> list[Evaluation]:
    """Runs each model on the file `text`, and compares each of `others` with `base`, as `ingot evaluate` does. `html`
    is a page to write, with a chart of size against divergence. `progress` counts tokens."""
    check_options(options, TextOptions)
    models = [resolve(encoded_path(path)) for path in (base, *others)]
    page = None if html is None else os.fsdecode(encoded_path(html))
    printed = run_on_text(
        "evaluate", models, text, {**options, "html": page, "threads": threads or None, "json": True}, progress
    )
    found = json.loads(printed)["models"]
    return [Evaluation(**{field.name: figures[field.name] for field in fields(Evaluation)}) for figures in found]

"""Checking, comparing and editing models."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _core
from ._arguments import PathLike, Patterns, Progress, encoded, encoded_path, encoded_patterns
from ._metadata import fill_metadata
from ._model import ERROR, INFO, WARNING, Model, Note, as_model, notes_of, warn
from .hub import resolve


@dataclass(frozen=True)
class Report:
    """What `check()` found. Damage is an error; NaN, infinity and what only ggml would refuse are warnings."""

    errors: list[Note]
    warnings: list[Note]

    @property
    def ok(self) -> bool:
        """Whether there are no errors."""
        return not self.errors


def check(path: PathLike, *, threads: int | None = None, progress: Progress | None = None) -> Report:
    """Reads all of a model. One that is damaged, or does not open, gives a report and no exception."""
    notes = _core.check(resolve(encoded_path(path)), threads or 0, progress)
    return Report(notes_of(notes, ERROR), notes_of(notes, WARNING))


@dataclass(frozen=True)
class Distance:
    """How far B's values are from A's. `relative_rmse` is over the RMS of A's."""

    rmse: float
    relative_rmse: float
    max_abs_error: float


@dataclass(frozen=True)
class Diff:
    """What `diff()` found. `metadata` has A's and B's value of each key that differs, with None for an absent one."""

    tensors: dict[str, Distance]
    only_in_a: list[str]
    only_in_b: list[str]
    not_compared: list[str]  # Their shapes differ, or a type is unknown.
    metadata: dict[str, tuple[Any, Any]]
    within_tolerance: bool
    notes: list[Note]


def diff(
    a: Model | PathLike,
    b: Model | PathLike,
    *,
    tolerance: float = 0,
    html: PathLike | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Diff:
    """Compares two models in any containers and types. `html` is the path for a page with a chart."""
    page = b"" if html is None else encoded_path(html)
    pairs, keys, is_within, notes = _core.diff(
        as_model(a)._handle, as_model(b)._handle, tolerance, page, threads or 0, progress
    )
    compared, only_in_a, only_in_b = range(3)
    return Diff(
        {name: Distance(*distance) for name, pairing, *distance in pairs if pairing == compared},
        [name for name, pairing, *_ in pairs if pairing == only_in_a],
        [name for name, pairing, *_ in pairs if pairing == only_in_b],
        [name for name, pairing, *_ in pairs if pairing > only_in_b],
        {key: (in_a, in_b) for key, in_a, in_b in keys},
        is_within,
        notes_of(notes, INFO) + notes_of(notes, WARNING),
    )


def edit(
    path: PathLike,
    *,
    set: Mapping[str, Any] | None = None,
    set_file: Mapping[str, PathLike] | None = None,
    delete: Patterns | None = None,
    output: PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Deletes and then sets metadata of a GGUF or safetensors model, in place or into `output`.

    Values get their types as in `save()`. A crash at any moment leaves the old file or the new one.
    """
    values = _core.model_create()
    fill_metadata(values, set or {})
    changes = [(key, False, b"") for key in encoded_patterns(delete)]
    changes += [(encoded(key), True, b"") for key in set or {}]
    changes += [(encoded(key), False, encoded_path(file) or b".") for key, file in (set_file or {}).items()]
    target = b"" if output is None else encoded_path(output) or b"."
    notes = _core.edit(encoded_path(path), tuple(changes), values, target, force, threads or 0, progress)
    warn(notes_of(notes, WARNING), depth=1)

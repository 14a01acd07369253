"""Checking, comparing and editing models."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._arguments import PathLike, Patterns, Progress, encoded, encoded_path, encoded_patterns
from ._metadata import Metadata, fill_metadata
from ._model import ERROR, INFO, WARNING, Model, Note, NpyDType, as_model, notes_of, warn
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


def check(path: Model | PathLike, *, threads: int | None = None, progress: Progress | None = None) -> Report:
    """Reads all of a model. One that is damaged, or does not open, gives a report and no exception."""
    given = path._stored_handle if isinstance(path, Model) else resolve(encoded_path(path))
    notes = _core.check(given, threads or 0, progress)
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
    raw: bool = False,
    npy_dtype: NpyDType = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Diff:
    """Compares two models in any containers and types. `html` is the path for a page with a chart.

    `raw` and `npy_dtype` say how a path is opened, as in `open()`.
    """
    page = b"" if html is None else encoded_path(html)
    pairs, keys, is_within, notes = _core.diff(
        *(as_model(each, raw, npy_dtype)._handle for each in (a, b)), tolerance, page, threads or 0, progress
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


def _is_untyped(value: Any) -> bool:
    """Whether it is a number of Python's own, or a list of any numbers."""
    if isinstance(value, list | tuple):
        return all(isinstance(item, int | float | np.integer | np.floating | np.bool_) for item in value)
    return isinstance(value, int | float) and not isinstance(value, np.generic)


def _in_kept_types(path: PathLike, values: Mapping[str, Any], deleted: tuple[bytes, ...]) -> dict[str, str]:
    """As `--set` takes them, the values that are numbers, or lists, for keys that already hold such."""
    if not isinstance(values, Mapping) or isinstance(values, Metadata):
        return {}
    untyped = [key for key in values if _is_untyped(values[key]) and encoded(key) not in deleted and "=" not in key]
    old: Mapping[str, Any] = Model(path, raw=True).metadata if untyped else {}
    return {
        key: f"{key}={json.dumps(values[key], default=lambda number: number.item())}"
        for key in untyped
        if isinstance(old.get(key), list if isinstance(values[key], list | tuple) else int | float)
    }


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

    A number or a list of numbers takes the type that its key has, and must fit it. NumPy's numbers and arrays keep
    their own, and a new key gets its type as in `save()`. A crash at any moment leaves the old file or the new one.
    """
    deleted = encoded_patterns(delete)
    kept = _in_kept_types(path, set or {}, deleted)
    typed = {key: set[key] for key in set if key not in kept} if set and kept else set or {}
    values = _core.model_create()
    fill_metadata(values, typed)
    changes = [(key, False, b"") for key in deleted]
    changes += [(encoded(key), True, b"") for key in typed]
    changes += [(encoded(key), False, encoded_path(file) or b".") for key, file in (set_file or {}).items()]
    target = b"" if output is None else encoded_path(output) or b"."
    notes = _core.edit(
        encoded_path(path),
        tuple(changes),
        encoded_patterns(kept.values()),
        values,
        target,
        force,
        threads or 0,
        progress,
    )
    warn(notes_of(notes, WARNING), depth=1)

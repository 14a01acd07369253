"""A model's metadata."""

import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _core
from ._arguments import checked, encoded
from .errors import BadTypeError, MissingKeyError, OutOfRangeError

# GGUF's numbers for its types.
_NUMBER_TYPES = {
    "uint8": 0,
    "int8": 1,
    "uint16": 2,
    "int16": 3,
    "uint32": 4,
    "int32": 5,
    "float32": 6,
    "bool": 7,
    "uint64": 10,
    "int64": 11,
    "float64": 12,
}
_STRING, _ARRAY = 8, 9


class Metadata(Mapping[str, Any]):
    """A model's read-only `metadata`. Each value, a long array too, is decoded only when it is first asked for."""

    def __init__(self, _model: Any) -> None:
        self._model = _model
        self._index = {key: index for index, key in enumerate(_core.metadata_keys(_model))}
        self._decoded: dict[str, Any] = {}

    def _place(self, key: str) -> int:
        if key not in self._index:
            raise MissingKeyError(key)
        return self._index[key]

    def __getitem__(self, key: str) -> Any:
        if key not in self._decoded:
            self._decoded[key] = _core.metadata_value(self._model, self._place(key))
        return self._decoded[key]

    def __contains__(self, key: object) -> bool:
        return key in self._index

    def __iter__(self) -> Iterator[str]:
        return iter(self._index)

    def __len__(self) -> int:
        return len(self._index)

    def type_of(self, key: str) -> str:
        """The stored type, such as "u32", "str", or "f32[150000]" for an array."""
        name, count = _core.metadata_type(self._model, self._place(key))
        return str(name) if count is None else f"{name}[{count}]"

    def _summary(self, key: str) -> str:
        kind = self.type_of(key)
        return f"<{kind}>" if "[" in kind else reprlib.repr(self[key])

    def __repr__(self) -> str:
        return "{" + ", ".join(f"{key!r}: {self._summary(key)}" for key in self) + "}"


def _number_type(numbers: list[Any], integer_types: tuple[str, ...]) -> str:
    """The first type that keeps them all. llama.cpp wants u32 for counts, i32 for lists of them, and f32."""
    if all(isinstance(number, bool | np.bool_) for number in numbers):
        return "bool"
    if all(isinstance(number, int | np.integer) for number in numbers):
        for name in integer_types:
            if np.iinfo(name).min <= min(numbers) and max(numbers) <= np.iinfo(name).max:
                return name
        raise OutOfRangeError("an integer does not fit 64 bits")
    if not all(isinstance(number, int | float | np.integer | np.floating) for number in numbers):
        raise BadTypeError("a metadata value is text, a number, a boolean, or a list of one kind of those")
    with np.errstate(over="ignore"):
        return "float32" if np.array_equal(np.array(numbers, np.float32), numbers, equal_nan=True) else "float64"


def _typed_items(items: list[Any]) -> tuple[int, tuple[object, ...]]:
    if all(isinstance(item, str | bytes) for item in items):
        return _STRING, tuple(item if isinstance(item, bytes) else encoded(item) for item in items)
    if all(isinstance(item, list | tuple | np.ndarray) for item in items):
        return _ARRAY, tuple(_typed(item)[1] for item in items)
    return _NUMBER_TYPES[_number_type(items, ("int32", "uint32", "int64", "uint64"))], tuple(items)


def _typed(value: Any) -> tuple[int, object]:
    """NumPy's numbers and arrays keep their type."""
    if isinstance(value, np.generic | np.ndarray) and value.dtype.name in _NUMBER_TYPES and value.ndim <= 1:
        number_type = _NUMBER_TYPES[value.dtype.name]
        return (
            (_ARRAY, (number_type, tuple(value.tolist())))
            if isinstance(value, np.ndarray) and value.ndim
            else (number_type, value.item())
        )
    if isinstance(value, list | tuple | np.ndarray):
        return _ARRAY, _typed_items(list(value))
    if isinstance(value, str | bytes):
        return _STRING, value if isinstance(value, bytes) else encoded(value)
    return _NUMBER_TYPES[_number_type([value], ("uint32", "int32", "uint64", "int64"))], value


def fill_metadata(model: Any, metadata: Mapping[str, Any]) -> None:
    """Another model's metadata keeps its stored types."""
    if not isinstance(metadata, Mapping):
        raise BadTypeError(f"metadata is a mapping, not {type(metadata).__name__}")
    for key in metadata:
        if isinstance(metadata, Metadata):
            _core.metadata_copy(model, metadata._model, metadata._place(key))
        else:
            with checked():
                _core.metadata_set(model, encoded(key), _typed(metadata[key]))

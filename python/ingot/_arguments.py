"""Turning callers' arguments into what the extension takes."""

import numbers
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

from .errors import BadTypeError, InvalidError, _adopt

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Progress = Callable[[int, int], object]
Effort = Literal["default", "best"]
Patterns = str | Iterable[str]
Adapter = PathLike | tuple[PathLike, float]
Adapters = Adapter | Iterable[Adapter] | Mapping[PathLike, float]
Rules = Mapping[str, object] | Iterable[str] | str


@contextmanager
def checked() -> Iterator[None]:
    """Raises our exceptions in place of the built-in ones that a bad argument causes."""
    try:
        yield
    except (TypeError, ValueError, OverflowError, MemoryError) as error:
        adopted = _adopt(error)
        if adopted is error:
            raise
        raise adopted from None


def encoded_path(path: PathLike) -> bytes:
    with checked():
        return os.fsencode(path)


def encoded(text: object) -> bytes:
    """Lone surrogates stand for bytes that are not UTF-8, as they do in what ingot returns."""
    if not isinstance(text, str):
        raise BadTypeError(f"expected text, not {type(text).__name__}")
    with checked():
        return text.encode("utf-8", "surrogateescape")


def encoded_patterns(patterns: Patterns | None) -> tuple[bytes, ...]:
    with checked():
        return tuple(map(encoded, [patterns] if isinstance(patterns, str) else patterns or ()))


def encoded_rules(rules: Rules | None) -> tuple[bytes, ...]:
    """From a mapping, or from texts of the form "LEFT=RIGHT"."""
    return encoded_patterns(
        [f"{left}={right}" for left, right in rules.items()] if isinstance(rules, Mapping) else rules
    )


def _is_scaled(adapter: object) -> bool:
    return isinstance(adapter, tuple | list) and len(adapter) == 2 and isinstance(adapter[1], numbers.Real)


def encoded_adapters(adapters: Any) -> tuple[bytes, ...]:
    """From a path or a pair of a path and a scale, from several of those, or from a mapping of path to scale."""
    if isinstance(adapters, str | bytes | os.PathLike) or _is_scaled(adapters):
        adapters = [adapters]
    items: Iterable[Any] = adapters.items() if isinstance(adapters, Mapping) else adapters
    return tuple(
        b"%b=%r" % (encoded_path(item[0]), float(item[1])) if _is_scaled(item) else encoded_path(item) for item in items
    )


def check_options(options: Mapping[str, object], known: type) -> None:
    """`known` is a TypedDict."""
    if unknown := options.keys() - known.__annotations__.keys():
        raise BadTypeError(f"unknown option {min(unknown)!r}")


def choice(name: str, value: object, choices: tuple[str, ...]) -> int:
    if not isinstance(value, str) or value not in choices:
        raise InvalidError(f"{name} is one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def effort_number(effort: Effort) -> int:
    return choice("effort", effort, ("default", "best"))


def byte_count(size: int | str | None) -> int | None:
    """From a number, or a text such as "500M" or "2GiB"."""
    if not isinstance(size, str):
        return size
    found = re.fullmatch(r"(\d+(?:\.\d*)?) ?(?:([KMGT])(I?))?B?", size.upper())
    if not found:
        raise InvalidError(f"{size!r} is not a size such as '500M', '4G' or '2GiB'")
    power = "KMGT".index(found[2]) + 1 if found[2] else 0
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)

"""Lists the Python package's public names. Run as a program, it prints docs/python-reference.md."""

import dataclasses
import importlib
import inspect
import re
import typing
from collections.abc import Iterator
from typing import Any

MODULES = ["ingot", "ingot.errors", "ingot.hub", "ingot.ray", "ingot.compat.gguf"]
INTRODUCTION = """\
# Python reference

Every public name, with its docstring. [Python](python.md) shows them in use, and the package has type annotations.
`scripts/python_api.py` prints this page.
"""


def fields_of(kind: type) -> list[str]:
    """Those of a dataclass or a named tuple, or the keys of a dictionary of options."""
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(kind.__annotations__) if typing.is_typeddict(kind) or issubclass(kind, tuple) else []


def members_of(kind: type) -> Iterator[tuple[str, Any]]:
    """Its public methods and properties."""
    for name, member in vars(kind).items():
        if not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property)):
            yield name, getattr(kind, name)


def public_names() -> Iterator[tuple[str, Any]]:
    """Each once, with a class followed by its members."""
    seen = set()
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            thing = getattr(module, name)
            if id(thing) in seen:
                continue
            seen.add(id(thing))
            yield f"{module.__name__}.{name}", thing
            if inspect.isclass(thing):
                yield from ((f"{module.__name__}.{name}.{inner}", member) for inner, member in members_of(thing))


def parameters_of(thing: Any) -> list[inspect.Parameter] | None:
    """Without `self`, private ones or annotations. None for what is not called with arguments of ours."""
    function = vars(thing).get("__init__") if inspect.isclass(thing) else thing
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return None
    parameters = inspect.signature(function).parameters.values()
    return [each.replace(annotation=each.empty) for each in parameters if each.name != "self" and each.name[0] != "_"]


def describe(name: str, thing: Any) -> str:
    parameters = parameters_of(thing)
    call = "" if parameters is None else str(inspect.Signature(parameters))
    text = re.sub(r"\s+", " ", thing.__doc__ or "").strip()
    if not inspect.isclass(thing):
        owner, _, short = name.rpartition(".")
        return f"- `{name if owner in MODULES else '.' + short}{call}`: {text}".rstrip(": ")
    if issubclass(thing, BaseException):
        return f"- `{name}` ({', '.join(base.__name__ for base in thing.__bases__)}): {text}"
    if fields := fields_of(thing):
        call, text = "", f"{text}\n\nFields: {', '.join(f'`{field}`' for field in fields)}."
    return f"\n### `{name}{call if parameters else ''}`\n\n{text}\n"


def reference_page() -> str:
    page = INTRODUCTION
    names = list(public_names())
    classes = {name for name, thing in names if inspect.isclass(thing) and not issubclass(thing, BaseException)}
    for module in MODULES:
        loose = [(name, thing) for name, thing in names if name.rpartition(".")[0] == module and name not in classes]
        page += f"\n## {module}\n\n" + "".join(describe(*each) + "\n" for each in loose)
        for kind in (name for name, _ in names if name in classes and name.rpartition(".")[0] == module):
            page += "".join(describe(*each) + "\n" for each in names if kind in (each[0], each[0].rpartition(".")[0]))
    return re.sub(r"\n{3,}", "\n\n", page).rstrip() + "\n"


if __name__ == "__main__":
    print(reference_page(), end="")

"""The models that convert for llama.cpp."""

import itertools
from dataclasses import dataclass

from . import _core


@dataclass(frozen=True)
class Architecture:
    """A class of transformers, the `name` that llama.cpp has for it, and whether its vision tower converts too."""

    name: str
    hf_class: str
    model_type: str
    has_projector: bool


def architectures() -> list[Architecture]:
    """The models that convert for llama.cpp. A class that is not listed converts by its `model_type`."""
    rows = itertools.takewhile(bool, map(_core.architecture_at, itertools.count()))
    return [Architecture(*row) for row in rows]

"""The models that convert for llama.cpp."""

import itertools
from dataclasses import dataclass

from . import _core


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """A class of transformers, the `name` that llama.cpp has for it, and whether its vision tower converts too."""

    name: str
    hf_class: str
    model_type: str
    has_projector: bool


def architectures() -> list[Architecture]:
    """The models that convert for llama.cpp. A class that is not listed converts by its `model_type`."""
    rows = itertools.takewhile(bool, map(_core.architecture_at, itertools.count()))
    return [
        Architecture(name=name, hf_class=hf_class, model_type=model_type, has_projector=has_projector)
        for name, hf_class, model_type, has_projector in rows
    ]

"""Physical layouts."""

import json
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

from . import _core
from ._arguments import checked
from .errors import BadTypeError

if TYPE_CHECKING:
    from ._tensor import Tensor


def _numbers(values: Sequence[int]) -> list[int]:
    with checked():
        return list(map(operator.index, values))


def _padding(padded: Sequence[int] | None) -> object:
    return "exact" if padded is None else {"zero_fill": {"padded_dimensions": _numbers(padded)}}


class Layout:
    """Where each index of a shape lies in storage, made from its JSON text or by a class method.

    Extents and strides count elements, or blocks along the last axis for a quantized type.
    """

    def __init__(self, text: str) -> None:
        self._handle = _core.layout_from_json(text)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The layout that `to_json()` describes."""
        return cls(text)

    @classmethod
    def contiguous(cls, padded: Sequence[int] | None = None) -> Self:
        """Row-major, perhaps within the larger, zero-filled shape `padded`."""
        return cls(json.dumps({"contiguous": {"padding": _padding(padded)}}))

    @classmethod
    def strided(cls, strides: Sequence[int], padded: Sequence[int] | None = None) -> Self:
        """Index i lies at the sum of i[k] * strides[k]."""
        return cls(json.dumps({"strided": {"strides_in_elements": _numbers(strides), "padding": _padding(padded)}}))

    @classmethod
    def tiled(
        cls,
        tile_shape: Sequence[int],
        axis_order: Sequence[int],
        tile_strides: Sequence[int],
        padded: Sequence[int] | None = None,
    ) -> Self:
        """Dense tiles. Axis j of their grid runs along `axis_order[j]`, with tiles `tile_strides[j]` apart."""
        lists = {"tile_shape": tile_shape, "axis_order": axis_order, "tile_strides_in_elements": tile_strides}
        fields = {key: _numbers(values) for key, values in lists.items()}
        return cls(json.dumps({"tiled": {**fields, "padding": _padding(padded)}}))

    @classmethod
    def tiles_for(
        cls, shape: "Tensor | Sequence[int]", tile_shape: Sequence[int], axis_order: Sequence[int] | None = None
    ) -> Self:
        """The tiled layout of a tensor, or of a shape, that has no gaps and the least padding.

        For a tensor, `tile_shape` counts values, and is whole blocks if it is quantized. For a shape, both count units.
        """
        tensor = getattr(shape, "_handle", None)
        made = _core.layout_tiles_for(tensor, shape if tensor is None else None, tile_shape, axis_order)
        return cls(_core.layout_to_json(made))

    def to_json(self) -> str:
        """Its canonical JSON text."""
        return str(_core.layout_to_json(self._handle))

    @property
    def kind(self) -> str:
        """One of "contiguous", "strided" and "tiled"."""
        return str(next(iter(json.loads(self.to_json()))))

    def span(self, shape: Sequence[int]) -> int:
        """How many units of storage `shape` needs."""
        return int(_core.layout_span(self._handle, shape))

    def offset(self, shape: Sequence[int], index: Sequence[int]) -> int:
        """Where an index of `shape` lies."""
        return int(_core.layout_offset(self._handle, shape, index))

    def validate(self, shape: Sequence[int], dimensions: Sequence[int]) -> None:
        """Raises unless it maps `shape` onto a stored component of these dimensions."""
        _core.layout_validate(self._handle, shape, dimensions)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(self.to_json())

    def __reduce__(self) -> tuple[Callable[[str], "Layout"], tuple[str]]:
        return Layout, (self.to_json(),)

    def __repr__(self) -> str:
        return f"ingot.Layout({self.to_json()!r})"


def layout_handle(layout: Layout | str | None) -> Any:
    if isinstance(layout, str):
        layout = Layout(layout)
    if not isinstance(layout, Layout | None):
        raise BadTypeError(f"expected a Layout or its JSON text, not {type(layout).__name__}")
    return layout and layout._handle

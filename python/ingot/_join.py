"""Views that join several tensors."""

import operator
from collections.abc import Iterable
from typing import Any

from . import _core
from ._arguments import checked
from ._tensor import Tensor, tensor
from .errors import OutOfBoundsError


def _join(sources: Iterable[Any], axis: int, is_stack: bool) -> Tensor:
    with checked():
        parts, axis = list(sources), operator.index(axis)
    parts = [tensor(part) for part in parts]
    rank = parts[0].ndim + is_stack if parts else 1
    if not -rank <= axis < rank:
        raise OutOfBoundsError(f"a tensor of rank {rank} has no axis {axis}")
    return Tensor._of(_core.tensor_join(tuple(part._settled() for part in parts), axis % rank, is_stack))


def concatenate(tensors: Iterable[Any], axis: int = 0) -> Tensor:
    """A view of tensors, or of arrays, laid end to end along an axis.

    Floats and block types may be mixed, which gives F32. Only a part that views a `Storage` is copied.
    """
    return _join(tensors, axis, is_stack=False)


def stack(tensors: Iterable[Any], axis: int = 0) -> Tensor:
    """A view of tensors of one shape along a new axis. Types mix as in `concatenate()`."""
    return _join(tensors, axis, is_stack=True)

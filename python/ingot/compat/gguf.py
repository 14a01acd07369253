"""`quantize` and `dequantize` with the signatures of the `gguf` package, for every format.

Change `from gguf.quants import ...` to `from ingot.compat.gguf import ...`.
Either package's GGMLQuantizationType will do.
"""

import enum
import sys
from collections.abc import Sequence

import numpy as np

from .. import _arrays, _core
from .._arrays import Array
from .._dtypes import DTYPES, DType
from .._tensor import Tensor, tensor
from ..errors import InvalidError

__all__ = [
    "GGMLQuantizationType",
    "QuantError",
    "dequantize",
    "quant_shape_from_byte_shape",
    "quant_shape_to_byte_shape",
    "quantize",
]

_BY_ID = {dtype.ggml_id: dtype for dtype in DTYPES if dtype.ggml_id is not None}

GGMLQuantizationType = enum.IntEnum(  # type: ignore[misc]
    "GGMLQuantizationType", {dtype.name: number for number, dtype in sorted(_BY_ID.items())}
)
GGMLQuantizationType.__doc__ = "ggml's number for each type."


class QuantError(InvalidError):
    """Rows are not whole blocks. If the gguf package is in use, what is raised is its QuantError too."""


def _fail(message: str) -> QuantError:
    theirs = getattr(sys.modules.get("gguf.quants"), "QuantError", None)
    error: QuantError = (type("QuantError", (QuantError, theirs), {}) if theirs else QuantError)(message)
    return error


def _dtype_of(qtype: int) -> DType:
    if qtype not in _BY_ID:
        raise InvalidError(f"{qtype!r} is not a ggml type")
    return _BY_ID[qtype]


def _rescaled(shape: Sequence[int], unit: int, to_unit: int, dtype: DType) -> tuple[int, ...]:
    if not shape or shape[-1] % unit:
        raise _fail(f"shape {tuple(shape)} does not end in whole {dtype} blocks of {unit}")
    return (*shape[:-1], shape[-1] // unit * to_unit)


def quant_shape_to_byte_shape(shape: Sequence[int], quant_type: int) -> tuple[int, ...]:
    """The shape of the bytes that hold values of this shape."""
    dtype = _dtype_of(quant_type)
    return _rescaled(shape, dtype.block_elements, dtype.block_bytes, dtype)


def quant_shape_from_byte_shape(shape: Sequence[int], quant_type: int) -> tuple[int, ...]:
    """The shape of the values that bytes of this shape hold."""
    dtype = _dtype_of(quant_type)
    return _rescaled(shape, dtype.block_bytes, dtype.block_elements, dtype)


def quantize(data: Array, qtype: int) -> Array:
    """An array of bytes with a row for each row of `data`. F32, F16 and the other NumPy types give that type."""
    dtype, source = _dtype_of(qtype), tensor(data)
    if not dtype.is_quantized and dtype.name != "BF16":
        return source.numpy(dtype, copy=True)
    shape = quant_shape_to_byte_shape(source.shape, qtype)
    return source._encode(dtype).reshape(shape)


def dequantize(data: Array, qtype: int) -> Array:
    """The float32 values of an array of stored bytes."""
    dtype, stored = _dtype_of(qtype), np.ascontiguousarray(data).view(np.uint8)
    shape = quant_shape_from_byte_shape(stored.shape, qtype)
    return Tensor._of(_arrays.handle_of_bytes(_core.buffer_wrap(stored), dtype, shape)).numpy("F32", copy=True)

"""Element types and devices."""

import warnings
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from . import _core
from .errors import BadTypeError, Error, IngotWarning


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    """An element type, which stores `block_elements` values in `block_bytes` bytes. Get one with `ingot.dtype()`."""

    number: int
    name: str
    block_bytes: int
    block_elements: int
    bit_width: int
    is_universal: bool
    is_float: bool
    is_signed_int: bool
    is_packed: bool
    is_packed_signed: bool
    is_quantized: bool
    ggml_id: int | None
    onnx_id: int | None

    def storage_bytes(self, count: int) -> int:
        """The bytes that `count` values take."""
        return int(_core.dtype_storage_bytes(self.number, count))

    @property
    def numpy(self) -> "np.dtype[Any]":
        """The NumPy type that holds its values: float32 for a block type, and a byte each for a packed one."""
        return _NUMPY_TYPES.get(self.name, np.dtype(np.float32))

    def __eq__(self, other: object) -> bool:
        """A dtype also equals its own name."""
        return self.name == (other.name if isinstance(other, DType) else other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"ingot.dtype({self.name!r})"


# A DType, its name in any spelling, or a type of NumPy, ml_dtypes, PyTorch or JAX.
DTypeLike = object

DTYPES = tuple(DType(*row) for row in _core.dtype_table())

_NUMPY_NAMES = {
    "F16": "float16", "F32": "float32", "F64": "float64", "C64": "complex64", "C128": "complex128", "BOOL": "bool",
    "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64",
    "U8": "uint8", "U16": "uint16", "U32": "uint32", "U64": "uint64",
    "BITSET": "uint8", "I1": "int8", "U1": "uint8", "T1": "int8", "T2": "int8",
}  # fmt: skip
_ML_DTYPES_NAMES = {
    "BF16": "bfloat16", "F8_E4M3": "float8_e4m3fn", "F8_E4M3_FNUZ": "float8_e4m3fnuz", "F8_E5M2": "float8_e5m2",
    "F8_E5M2_FNUZ": "float8_e5m2fnuz", "F8_E8M0": "float8_e8m0fnu", "F6_E2M3": "float6_e2m3fn",
    "F6_E3M2": "float6_e3m2fn", "F4_E2M1": "float4_e2m1fn", "I4": "int4", "U4": "uint4", "I2": "int2", "U2": "uint2",
}  # fmt: skip
_NUMPY_TYPES = {ours: np.dtype(name) for ours, name in _NUMPY_NAMES.items()}
_NUMPY_TYPES |= {ours: np.dtype(getattr(ml_dtypes, name)) for ours, name in _ML_DTYPES_NAMES.items()}


def dtype(like: DTypeLike) -> DType:
    """The element type with this name, in any letter case or spelling, or that of this NumPy or PyTorch type."""
    if isinstance(like, DType):
        return like
    if isinstance(like, str):
        name = like
    elif type(like).__module__ == "torch":
        name = str(like).removeprefix("torch.")
    elif isinstance(like, np.dtype | type):
        name = np.dtype(like).name
    else:
        raise BadTypeError(f"{like!r} is not an element type")
    return DTYPES[int(_core.dtype_parse(name))]


def is_dtype_like(like: object) -> bool:
    try:
        dtype(like)
    except Error:
        return False
    return True


def dtypes() -> tuple[DType, ...]:
    """Every element type."""
    return DTYPES


def carrier_of(packed: DType) -> DType:
    """The plain type through which a packed one's values pass."""
    return dtype("F32" if packed.is_float else "I8")


@dataclass(frozen=True)
class Device:
    """A place for tensors. Its `name`, such as "vulkan:0", is what `Tensor.to()` takes."""

    name: str
    backend: str
    description: str

    def __str__(self) -> str:
        return self.name


def devices() -> list[Device]:
    """The devices that are here, starting with the CPU. A driver that is installed but fails gives a warning."""
    backends = _core.devices()
    for _, failure in backends:
        if failure:
            warnings.warn(failure, IngotWarning, stacklevel=2)
    return [Device(*row) for rows, _ in backends for row in rows]


def isa() -> str | None:
    """The instruction set that the codecs use. The environment variable INGOT_ISA caps it."""
    name: str | None = _core.isa()
    return name

"""ingot's C codec calls through ctypes, for benchmarks and tests that must not depend on the Python package."""

import ctypes
import enum
import functools
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
from common import load_library
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

SMALL_FLOATS = {
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E4M3_FNUZ": ml_dtypes.float8_e4m3fnuz,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E5M2_FNUZ": ml_dtypes.float8_e5m2fnuz,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
    "F6_E2M3": ml_dtypes.float6_e2m3fn,
    "F6_E3M2": ml_dtypes.float6_e3m2fn,
    "F4_E2M1": ml_dtypes.float4_e2m1fn,
}


class Overflow(enum.IntEnum):
    DEFAULT = 0
    SATURATE = 1
    ERROR = 2


class CodecError(ValueError):
    """A call that the library refused, with its message."""


class _Error(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int), ("os_error", ctypes.c_int), ("message", ctypes.c_char * 1024))


class _Options(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("importance", ctypes.c_void_p),
        ("overflow", ctypes.c_int),
        ("effort", ctypes.c_int),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    library = load_library()
    library.ingot_isa.restype = ctypes.c_char_p
    return library


def address(array: NDArray[Any] | None) -> ctypes.c_void_p:
    """A pointer that keeps its array alive."""
    if array is None:
        return ctypes.c_void_p()
    assert array.flags.c_contiguous
    return array.ctypes.data_as(ctypes.c_void_p)


def aligned(count: int, dtype: Any) -> NDArray[Any]:
    """Zeros that start on a cache line, in pages that are already mapped."""
    size = count * np.dtype(dtype).itemsize
    memory = np.full(size + 64, 0, np.uint8)
    start = -memory.ctypes.data % 64
    return np.frombuffer(memory.data, dtype, count, start)


def _raise_if_failed(status: Any, _function: object, arguments: tuple[Any, ...]) -> None:
    if status:
        raise CodecError(arguments[-1].contents.message.decode())


def _bind(function: Any, *arguments: object) -> Callable[[], None]:
    """Converts the arguments once, so that a timed call pays for little but the work."""
    function.errcheck = _raise_if_failed
    return functools.partial(function, *arguments, ctypes.pointer(_Error()))


def _number(dtype: str) -> int:
    number = ctypes.c_int()
    _bind(_library().ingot_dtype_parse, dtype.encode(), ctypes.byref(number))()
    return number.value


def instruction_set() -> str:
    return str(_library().ingot_isa().decode())


def block_values(dtype: str) -> int:
    return int(_library().ingot_dtype_block_elements(_number(dtype)))


def storage_bytes(dtype: str, count: int) -> int:
    size = ctypes.c_uint64()
    _bind(_library().ingot_dtype_storage_bytes, _number(dtype), ctypes.c_uint64(count), ctypes.byref(size))()
    return size.value


def encoder(
    dtype: str,
    values: Floats,
    out: Bytes,
    importance: Floats | None = None,
    best: bool = False,
    overflow: Overflow = Overflow.DEFAULT,
) -> Callable[[], None]:
    """A call that encodes `values` into `out`. Only the caller keeps `importance` alive."""
    rows, columns = map(ctypes.c_size_t, np.atleast_2d(values).shape)
    options = ctypes.byref(_Options(ctypes.sizeof(_Options), address(importance), overflow, best))
    return _bind(_library().ingot_encode, _number(dtype), address(values), address(out), rows, columns, options)


def decoder(dtype: str, stored: Bytes, out: Floats) -> Callable[[], None]:
    return _bind(_library().ingot_decode, _number(dtype), address(stored), address(out), ctypes.c_size_t(out.size))


def encode(
    dtype: str,
    values: Floats,
    importance: Floats | None = None,
    best: bool = False,
    overflow: Overflow = Overflow.DEFAULT,
) -> Bytes:
    out = aligned(storage_bytes(dtype, values.size), np.uint8)
    encoder(dtype, values, out, importance, best, overflow)()
    return out


def decode(dtype: str, stored: Bytes, shape: int | tuple[int, ...]) -> Floats:
    out = np.empty(shape, np.float32)
    decoder(dtype, stored, out)()
    return out

"""Between NumPy's memory and the extension's tensors."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arguments import checked
from ._dtypes import DType, carrier_of, dtype

Array = NDArray[Any]


class _Memory:
    """Read-only memory at an address, which lasts as long as `owner`."""

    def __init__(
        self, owner: object, address: int, itemsize: int, shape: tuple[int, ...], strides: tuple[int, ...] | None
    ) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (address, True),
            "typestr": f"|V{itemsize}",
            "shape": shape,
            "strides": strides,
        }


def view_of(mapped: Any, address: int, element: "np.dtype[Any]") -> Array:
    """The values of a tensor that lies in host memory."""
    _, shape, _, strides = _core.tensor_facts(mapped)
    byte_strides = tuple(stride * element.itemsize for stride in strides)
    return np.asarray(_Memory(mapped, address, element.itemsize, shape, byte_strides)).view(element)


def bytes_of(mapped: Any, address: int, size: int) -> Array | None:
    """The stored bytes of a tensor that lies in host memory, if they are row-major."""
    _, shape, _, strides = _core.tensor_facts(mapped)
    dense = (math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    if any(extent > 1 and stride != wanted for extent, stride, wanted in zip(shape, strides, dense, strict=True)):
        return None
    return np.asarray(_Memory(mapped, address, 1, (size,), None)).view(np.uint8)


def empty_bytes(size: int) -> Array:
    """Aligned to a cache line: kernels are faster so, and JAX shares only such memory."""
    with checked():
        room = np.empty(size + 64, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start + size]


def buffer_of(data: Any) -> Any:
    """A buffer with the bytes of any object that has some. Only `bytes` cannot change, so the rest are copied."""
    with checked():
        if isinstance(data, np.ndarray):
            data = data.tobytes()
        return _core.buffer_wrap(data if isinstance(data, bytes) else memoryview(data).tobytes())


def handle_of_bytes(buffer: Any, element: DType, shape: Any, layout: Any = None) -> Any:
    return _core.tensor_from_layout(_core.storage_new(buffer, element.number), shape, layout)


def handle_of_array(array: Array) -> Any:
    """Shares the array's memory, unless it is packed, byte-swapped, or has strides that split elements."""
    element = dtype(array.dtype)
    if element.is_packed:
        return _core.tensor_copy(handle_of_array(array.astype(carrier_of(element).numpy)), element.number, "cpu")
    if array.size == 0:
        return handle_of_bytes(buffer_of(b""), element, array.shape)
    if not array.dtype.isnative or any(stride % array.itemsize for stride in array.strides):
        array = array.astype(array.dtype.newbyteorder("="), order="C")

    reaches = [stride * (extent - 1) for stride, extent in zip(array.strides, array.shape, strict=True)]
    before = -sum(reach for reach in reaches if reach < 0)
    size = sum(map(abs, reaches)) + array.itemsize
    span = np.asarray(_Memory(array, array.ctypes.data - before, 1, (size,), None)).view(np.uint8)
    storage = _core.storage_new(_core.buffer_wrap(span), element.number)
    strides = [stride // array.itemsize for stride in array.strides]
    return _core.tensor_from_strides(storage, array.shape, strides, before // array.itemsize)


def handle_of_dlpack(source: Any) -> Any:
    if type(source).__module__.split(".")[0] == "torch":
        source = source.detach().resolve_conj().resolve_neg()  # DLPack has no place for a gradient or a lazy sign.
    try:
        capsule = source.__dlpack__(max_version=(1, 0))
    except TypeError:
        capsule = source.__dlpack__()
    return _core.tensor_from_dlpack(capsule)

"""Tensors."""

import importlib
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from . import _arrays, _core, _dtypes
from ._arguments import Effort, Progress, checked, effort_number
from ._arrays import Array
from ._dtypes import DTYPES, Device, DType, DTypeLike
from ._layout import Layout, layout_handle
from .errors import BadTypeError, DeviceError, ExportError, InvalidError, OutOfBoundsError

_NO_LOCK = nullcontext()
_DLPACK_DEVICE_TYPES = {"cpu": 1, "cuda": 2, "vulkan": 7}


@dataclass(frozen=True)
class Statistics:
    """The extremes, mean, RMS and standard deviation are of the finite values, and NaN if there are none."""

    count: int
    zeros: int
    nans: int
    infinities: int
    min: int | float
    max: int | float
    mean: float
    rms: float
    std: float


def _one_shape(extents: tuple[Any, ...]) -> list[int]:
    """NumPy's methods take a shape either whole or as separate numbers."""
    with checked():
        return list(map(operator.index, extents[0] if len(extents) == 1 and np.ndim(extents[0]) else extents))


class Tensor(_core.Exporter):
    """A read-only array of any element type, in a file, in memory or on a device.

    Indexing and the other views copy nothing and read nothing. Get one from a model, or with `ingot.tensor()`.
    """

    _handle: Any
    _lock: AbstractContextManager[Any]  # Held while reading, if a Storage can write to the same bytes.
    _dtype: DType
    _shape: tuple[int, ...]
    _device: str
    _layout: Layout | None = None
    _laid_out: Any = None  # With a layout: the storage, padding and gaps included.

    def __init__(self) -> None:
        raise BadTypeError("make a Tensor with ingot.tensor() or Tensor.from_bytes()")

    @classmethod
    def _of(cls, handle: Any, lock: AbstractContextManager[Any] = _NO_LOCK) -> Self:
        self = cls.__new__(cls)
        self._handle, self._lock = handle, lock
        number, self._shape, self._device, _ = _core.tensor_facts(handle)
        self._dtype = DTYPES[number]
        return self

    def _stored_in(self, layout: Layout | str | None) -> Self:
        if layout is not None:
            self._layout = Layout(layout) if isinstance(layout, str) else layout
            self._laid_out = _core.tensor_storage(self._handle)
        return self

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        with self._lock:
            return function(self._handle, *arguments)

    def _view(self, function: Callable[..., Any], *arguments: object) -> "Tensor":
        with self._lock:
            return Tensor._of(function(self._handle, *arguments), self._lock)

    def _settled(self) -> Any:
        """A handle whose values no Storage can change."""
        return self._handle if self._lock is _NO_LOCK else self._call(_core.tensor_relayout, None)

    @classmethod
    def from_bytes(cls, raw: Any, dtype: DTypeLike, shape: Sequence[int], layout: Layout | str | None = None) -> Self:
        """A tensor of stored bytes, which are row-major unless a layout or its JSON text is given."""
        handle = _arrays.handle_of_bytes(_arrays.buffer_of(raw), _dtypes.dtype(dtype), shape, layout_handle(layout))
        return cls._of(handle)._stored_in(layout)

    @property
    def dtype(self) -> DType:
        """The stored type, or F32 for values that have to be computed."""
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """Its extents, outermost first."""
        return self._shape

    @property
    def device(self) -> str:
        """Where it is, such as "cpu" or "vulkan:0". A tensor in a file is on the CPU."""
        return self._device

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of values."""
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        """The length of `tobytes()`."""
        laid_out = self._laid_out
        return self._dtype.storage_bytes(self.size) if laid_out is None else int(_core.storage_facts(laid_out)[1])

    @property
    def layout(self) -> Layout | None:
        """The layout that `from_bytes()` or `relayout()` gave it. None means row-major, or a view."""
        return self._layout

    # ---- Views

    def __getitem__(self, key: Any) -> "Tensor":
        """NumPy's basic indexing: integers, slices with any step, None and the ellipsis."""
        items = list(key) if isinstance(key, tuple) else [key]
        gaps = [at for at, item in enumerate(items) if item is Ellipsis] or [len(items)]
        spare = self.ndim - sum(item is not None and item is not Ellipsis for item in items)
        if spare < 0 or len(gaps) > 1:
            raise OutOfBoundsError(f"too many indices for a tensor of shape {self._shape}")
        items[gaps[0] : gaps[0] + 1] = [slice(None)] * spare

        view, shape, axis = self, [], 0
        for item in items:
            if item is None:
                shape.append(1)
                continue
            chosen = self._range_of(item, axis)
            if chosen != range(self._shape[axis]):
                step = chosen.step if len(chosen) > 1 else 1
                view = view._view(_core.tensor_slice, axis, chosen.start if chosen else 0, len(chosen), step)
            if isinstance(item, slice):
                shape.append(len(chosen))
            axis += 1
        return view if tuple(shape) == view.shape else view.reshape(shape)

    def _range_of(self, item: Any, axis: int) -> range:
        extent = self._shape[axis]
        with checked():
            if isinstance(item, slice):
                return range(extent)[item]
        if isinstance(item, bool) or not isinstance(item, int | np.integer):
            raise BadTypeError(f"a tensor takes integers and slices, not {type(item).__name__}; index its numpy()")
        if not -extent <= item < extent:
            raise OutOfBoundsError(f"index {item} is out of bounds for axis {axis} of extent {extent}")
        return range(int(item) % extent, int(item) % extent + 1)

    def __len__(self) -> int:
        if not self._shape:
            raise BadTypeError("a scalar has no length")
        return self._shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator["Tensor"]:
        return map(self.__getitem__, range(len(self)))

    def reshape(self, *shape: int | Sequence[int]) -> "Tensor":
        """The same values in the same order. One extent may be -1."""
        extents = _one_shape(shape)
        if extents.count(-1) == 1 and (known := -math.prod(extents)) > 0:
            extents[extents.index(-1)] = self.size // known
        return self._view(_core.tensor_reshape, extents)

    def transpose(self, *axes: int | Sequence[int]) -> "Tensor":
        """Axis k of the view is axis `axes[k]` of the tensor. With none given, they are reversed."""
        order = _one_shape(axes) or range(self.ndim)[::-1]
        return self._view(_core.tensor_permute, [axis + self.ndim if axis < 0 else axis for axis in order])

    @property
    def T(self) -> "Tensor":
        """The view with its axes reversed."""
        return self.transpose()

    def broadcast_to(self, shape: Sequence[int]) -> "Tensor":
        """Repeats along new leading axes and along axes of extent 1."""
        return self._view(_core.tensor_broadcast, shape)

    # ---- Copies

    def _encode(
        self,
        to: DType,
        importance: Array | None = None,
        saturate: bool = False,
        effort: Effort = "default",
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Array:
        result = _arrays.empty_bytes(to.storage_bytes(self.size))
        options = (1 if saturate else 0, effort_number(effort), threads or 0, progress)
        self._call(_core.tensor_encode, to.number, result, importance, *options)
        return result

    def _check_on_host(self) -> None:
        if self._device != "cpu":
            raise DeviceError(f"the tensor is on {self._device}; bring it to the host with .to(device='cpu')")

    def numpy(self, dtype: DTypeLike = None, *, copy: bool = False) -> Array:
        """The values as an array: by default of the tensor's own type, or float32 for a block type.

        Where it can, this shares the memory or maps the file, and the array is read-only. It stays valid after the
        model is closed, but the file must not shrink. With `copy`, the array is always new and writable.
        """
        self._check_on_host()
        to = self._dtype if dtype is None else _dtypes.dtype(dtype)
        if to.is_quantized:
            if dtype is not None:
                raise InvalidError(f"NumPy has no {to}; use ingot.quantize() and tobytes()")
            to = _dtypes.dtype("F32")
        if to.is_packed:
            packed = self if to == self._dtype else self.to(dtype=to)
            return packed.numpy(_dtypes.carrier_of(to)).astype(to.numpy)
        if to == self._dtype and not copy and self.size > 0 and (mapped := self._call(_core.tensor_map)):
            return _arrays.view_of(mapped[0], mapped[1], to.numpy)
        with checked():
            return self._encode(to).view(to.numpy).reshape(self._shape)

    def torch(self, dtype: DTypeLike = None) -> Any:
        """The values as a new PyTorch tensor on the CPU, which it alone owns.

        By default it has the tensor's own type, or float32 for a block type, or a byte or float32 for a packed one.
        """
        torch = importlib.import_module("torch")
        self._check_on_host()
        to = self._dtype if dtype is None else _dtypes.dtype(dtype)
        if to.is_quantized or to.is_packed:
            if dtype is not None:
                raise InvalidError(f"PyTorch has no {to}; use ingot.quantize() and storage_data()")
            to = _dtypes.carrier_of(to) if to.is_packed else _dtypes.dtype("F32")
        element = getattr(torch, to.numpy.name)
        if self.size == 0:
            return torch.empty(self._shape, dtype=element)
        return torch.from_numpy(self._encode(to)).view(element).reshape(self._shape)

    def storage_data(self) -> Array:
        """The bytes of `tobytes()`, such as tiles or quantized blocks, as a flat array of uint8.

        As `numpy()` does, this shares the memory or maps the file where it can, and the array is then read-only.
        """
        self._check_on_host()
        if self._laid_out is not None:
            return _as_bytes(self._laid_out).numpy()
        fills_its_bytes = self.size > 0 and self.size % self._dtype.block_elements == 0
        mapped = self._call(_core.tensor_map) if fills_its_bytes else None
        shared = _arrays.bytes_of(mapped[0], mapped[1], self.nbytes) if mapped else None
        return self._encode(self._dtype) if shared is None else shared

    def tobytes(self) -> bytes:
        """The stored bytes: in the tensor's `layout` if it has one, and otherwise row-major."""
        if self._laid_out is not None:
            return _as_bytes(self._laid_out).tobytes()
        return self._encode(self._dtype).tobytes()

    def tolist(self) -> Any:
        """The values as nested lists."""
        return self.numpy().tolist()

    def to(self, device: str | Device | DTypeLike = None, dtype: DTypeLike = None) -> "Tensor":
        """The tensor on another device, or as another type. Given both, it moves first and converts there.

        As in PyTorch, a type may be given alone: `t.to(torch.bfloat16)` or `t.to("Q4_K")`.
        """
        if dtype is None and _dtypes.is_dtype_like(device):
            device, dtype = None, device
        result = self
        if device is not None and str(device) != self._device:
            result = Tensor._of(self._call(_core.tensor_copy, self._dtype.number, str(device)))
        if dtype is None or _dtypes.dtype(dtype) == result.dtype:
            return result
        if result.device == "cpu":
            return quantize(result, dtype)
        return Tensor._of(result._call(_core.tensor_copy, _dtypes.dtype(dtype).number, result.device))

    def relayout(self, layout: Layout | str | None) -> "Tensor":
        """A copy with the same values, stored in this layout. None is row-major."""
        return Tensor._of(self._call(_core.tensor_relayout, layout_handle(layout)))._stored_in(layout)

    def statistics(self, *, threads: int | None = None, progress: Progress | None = None) -> Statistics:
        """Reads every value. Wide types never pass through float32."""
        return Statistics(*self._call(_core.statistics, threads or 0, progress))

    def hash(self, *, progress: Progress | None = None) -> str | None:
        """SHA-256 of the values as row-major little-endian float32, in hexadecimal. None for a complex tensor."""
        return str(self._call(_core.tensor_hash, progress)) or None

    # ---- Protocols

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        array = self.numpy(copy=bool(copy))
        if copy is False and array.size > 0 and (array.flags.writeable or dtype not in (None, array.dtype)):
            raise InvalidError("these values cannot be had without a copy")
        return array if dtype is None else array.astype(dtype, copy=False)

    def _exporter(self) -> Array:
        """What the buffer protocol exports. Raw bytes would mislead NumPy, which asks here first."""
        if self._dtype.block_elements > 1 or self._dtype.numpy.isbuiltin != 1 or self._device != "cpu":
            raise ExportError(
                f"the buffer protocol cannot describe {self._dtype} on {self._device}; use numpy() or tobytes()"
            )
        array = self.numpy()
        array.flags.writeable = False
        return array

    def __dlpack_device__(self) -> tuple[int, int]:
        backend, _, index = self._device.partition(":")
        return _DLPACK_DEVICE_TYPES[backend], int(index or 0)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Lends the values, read-only. Work on a device has finished by now, so `stream` has nothing to wait for."""
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise ExportError(f"the tensor is on {self._device}; move it with .to()")
        source = self.relayout(None) if copy else self
        try:
            capsule, is_copy = source._call(
                _core.tensor_to_dlpack, max_version is not None and max_version[0] >= 1, copy
            )
        except (InvalidError, DeviceError) as error:
            raise ExportError(str(error)) from None
        if is_copy and copy is False:
            raise ExportError("these values cannot be shared without a copy")
        return capsule

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor.from_bytes, (self.tobytes(), self._dtype.name, self._shape, self.layout)

    def __repr__(self) -> str:
        return f"ingot.Tensor({self._dtype}, shape={self._shape}, nbytes={self.nbytes}, device={self._device!r})"


def _as_bytes(storage: Any) -> Tensor:
    size = _core.storage_facts(storage)[1]
    return Tensor._of(_arrays.handle_of_bytes(_core.storage_buffer(storage, "cpu"), _dtypes.dtype("U8"), [size]))


def tensor(source: Any) -> Tensor:
    """A tensor of a NumPy or ml_dtypes array with any strides, of anything with `__dlpack__`, or of nested lists.

    It shares the source's memory where it can, and then sees later writes to it.
    """
    if isinstance(source, Tensor):
        return source
    if hasattr(source, "__dlpack__") and not isinstance(source, np.ndarray):
        return from_dlpack(source)
    with checked():
        array = np.asarray(source)
    if array.dtype.kind in "OSUMm" or array.dtype.names:
        raise BadTypeError(f"a tensor holds numbers, not {type(source).__name__} of {array.dtype}")
    return Tensor._of(_arrays.handle_of_array(array))


def from_dlpack(source: Any) -> Tensor:
    """A tensor over the host memory of a PyTorch, JAX or other array."""
    if not hasattr(source, "__dlpack__"):
        raise BadTypeError(f"{type(source).__name__} does not support DLPack")
    return Tensor._of(_arrays.handle_of_dlpack(source))


def quantize(
    values: Any,
    dtype: DTypeLike,
    importance: Any = None,
    *,
    effort: Effort = "default",
    saturate: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Tensor:
    """Encodes anything that `ingot.tensor()` takes as `dtype`, with one rounding.

    A block type needs rows of whole blocks, and refuses NaN and infinity. `importance` has one number per column.
    With `saturate`, a value that is too large becomes the largest one. `progress` is called with bytes done and in all.
    """
    source, to = tensor(values), _dtypes.dtype(dtype)
    weights = None
    if importance is not None:
        weights = np.ascontiguousarray(tensor(importance).numpy("F32").reshape(-1))
    result = source._encode(to, weights, saturate, effort, threads, progress)
    return Tensor._of(_arrays.handle_of_bytes(_core.buffer_wrap(result), to, source.shape))

"""Storage, with its encodings and bundles, and weight schemas over it."""

import json
import operator
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from . import _arrays, _core, _dtypes
from ._arguments import PathLike, checked, choice
from ._dtypes import DTYPES, Device, DType, DTypeLike
from ._layout import Layout, layout_handle
from ._model import Model, warn
from ._tensor import Tensor, _as_bytes, tensor
from .errors import BadTypeError, InvalidError, OutOfRangeError

_KINDS = ("ggml_block", "affine_block", "mx")
_GRANULARITIES = ("per_tensor", "per_token", "per_channel")


@dataclass(frozen=True)
class Encoding:
    """How a storage's bytes hold its values, if not as a plain array. Make one with a class method."""

    kind: str
    dtype: DType
    block_shape: tuple[int, ...] = ()
    scale: DType | None = None
    zero_point: DType | None = None
    granularity: str = "per_tensor"
    nf4: bool = False

    def __post_init__(self) -> None:
        _core.encoding_check(self._fields())

    @classmethod
    def ggml_block(cls, format: DTypeLike) -> Self:
        """ggml's blocks, with their scales inside."""
        return cls("ggml_block", _dtypes.dtype(format))

    @classmethod
    def affine_block(
        cls,
        codes: DTypeLike,
        block_shape: Sequence[int],
        scale: DTypeLike = "F32",
        zero_point: DTypeLike = None,
        *,
        granularity: str = "per_tensor",
        nf4: bool = False,
    ) -> Self:
        """Packed codes, whose value is scale * (code - zero point), with one scale and zero point for each block.

        One extent in `block_shape` cuts the flattened tensor into runs; one per axis cuts it into boxes.
        """
        zero = None if zero_point is None else _dtypes.dtype(zero_point)
        with checked():
            return cls(
                "affine_block", _dtypes.dtype(codes), tuple(block_shape), _dtypes.dtype(scale), zero, granularity, nf4
            )

    def _fields(self) -> tuple[object, ...]:
        granularity = choice("granularity", self.granularity, _GRANULARITIES)
        scale, zero = ((_dtypes.dtype(part or "F32").number, granularity) for part in (self.scale, self.zero_point))
        kind = choice("kind", self.kind, _KINDS)
        return kind, _dtypes.dtype(self.dtype).number, self.block_shape, scale, zero, bool(self.zero_point), self.nf4


def _fields_of(encoding: Encoding | None) -> tuple[object, ...] | None:
    if not isinstance(encoding, Encoding | None):
        raise BadTypeError(f"expected an Encoding, not {type(encoding).__name__}")
    return None if encoding is None else encoding._fields()


@dataclass(frozen=True)
class Slot:
    """One output of a bundle. Strides count elements, and are row-major by default.

    `byte_offset` and `window_elements` give its window. Leave them out to have slots placed one after another.
    """

    dtype: DTypeLike
    shape: Sequence[int]
    strides: Sequence[int] | None = None
    start: int = 0
    name: str | None = None
    byte_offset: int | None = None
    window_elements: int | None = None

    def _fields(self) -> tuple[object, ...]:
        elements = int(np.prod(self.shape, dtype=object)) if self.window_elements is None else self.window_elements
        return (
            _dtypes.dtype(self.dtype).number,
            self.shape,
            self.strides,
            self.start,
            self.name,
            self.byte_offset or 0,
            elements,
        )


def _slot_fields(slots: Iterable[Slot]) -> tuple[tuple[object, ...], ...]:
    with checked():
        listed = list(slots)
        if not all(isinstance(slot, Slot) for slot in listed):
            raise BadTypeError("a bundle is made of ingot.Slot objects")
        return tuple(slot._fields() for slot in listed)


class Storage:
    """Bytes with an element type and no shape, which can be written. `Storage(data, dtype)` copies the bytes."""

    def __init__(self, data: Any, dtype: DTypeLike) -> None:
        self._handle = _core.storage_new(_arrays.buffer_of(data), _dtypes.dtype(dtype).number)
        self._lock = threading.RLock()  # Tensors read without the GIL, and must not meet a write.

    @classmethod
    def _of(cls, handle: Any) -> Self:
        self = cls.__new__(cls)
        self._handle, self._lock = handle, threading.RLock()
        return self

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        with self._lock:
            return function(self._handle, *arguments)

    def _live(self, function: Callable[..., Any], *arguments: object) -> Tensor:
        with self._lock:
            return Tensor._of(function(self._handle, *arguments), self._lock)

    @classmethod
    def zeros(cls, dtype: DTypeLike, count: int, device: str | Device = "cpu") -> Self:
        """`count` elements whose bytes are all zero."""
        return cls._of(_core.storage_allocate(str(device), _dtypes.dtype(dtype).number, count))

    @classmethod
    def bundle(cls, slots: Iterable[Slot], device: str | Device = "cpu") -> Self:
        """One zero-filled buffer that is divided among the slots."""
        return cls._of(_core.storage_allocate_bundle(str(device), _slot_fields(slots)))

    @classmethod
    def encode(cls, values: Any, encoding: Encoding) -> Self:
        """Quantizes with an affine encoding, into a bundle of codes, scales and any zero points."""
        return cls._of(tensor(values)._call(_core.tensor_encode_affine, _fields_of(encoding)))

    @property
    def dtype(self) -> DType:
        """Its element type."""
        return DTYPES[int(self._call(_core.storage_facts)[0])]

    @property
    def nbytes(self) -> int:
        """The buffer's length."""
        return int(self._call(_core.storage_facts)[1])

    @property
    def device(self) -> str:
        """Where it is."""
        return str(self._call(_core.storage_facts)[3])

    @property
    def is_unique(self) -> bool:
        """Whether nothing else holds these bytes."""
        return bool(self._call(_core.storage_facts)[4])

    @property
    def encoding(self) -> Encoding | None:
        """None for a plain array. Setting it neither touches nor checks the bytes."""
        fields = self._call(_core.storage_encoding)
        if fields is None:
            return None
        kind, codes, block_shape, (scale, granularity), (zero, _), has_zero, nf4 = fields
        if _KINDS[kind] == "ggml_block":
            return Encoding.ggml_block(DTYPES[codes])
        zero_point = DTYPES[zero] if has_zero else None
        return Encoding.affine_block(
            DTYPES[codes], block_shape, DTYPES[scale], zero_point, granularity=_GRANULARITIES[granularity], nf4=nf4
        )

    @encoding.setter
    def encoding(self, encoding: Encoding | None) -> None:
        self._call(_core.storage_set_encoding, _fields_of(encoding))

    @property
    def slots(self) -> list[Slot]:
        """Its bundle's table. Empty if it is not a bundle."""
        return [Slot(DTYPES[number], *rest) for number, *rest in self._call(_core.storage_slots)]

    def attach(self, slots: Sequence[Slot]) -> None:
        """Makes it a bundle, and keeps its bytes."""
        fields = _slot_fields(slots)
        self._call(_core.storage_attach_bundle, fields, any(slot.byte_offset is not None for slot in slots))

    def clone(self) -> "Storage":
        """Behaves as a copy, and shares the bytes until either side writes."""
        return Storage._of(self._call(_core.storage_clone))

    def tobytes(self) -> bytes:
        """A copy of the whole buffer."""
        return _as_bytes(self.clone()._handle).tobytes()

    def write(self, offset: int, data: Any) -> None:
        """Replaces the bytes from `offset` with those of `data`."""
        self._call(_core.storage_write, offset, data.tobytes() if isinstance(data, np.ndarray) else data)

    def tensor(
        self,
        shape: Sequence[int],
        layout: Layout | str | None = None,
        *,
        strides: Sequence[int] | None = None,
        start: int = 0,
    ) -> Tensor:
        """A view through which later writes show: row-major, in a layout, or with signed strides from `start`."""
        if strides is None and start == 0:
            return self._live(_core.tensor_from_layout, shape, layout_handle(layout))
        if layout is not None:
            raise InvalidError("give a layout or strides, not both")
        return self._live(_core.tensor_from_strides, shape, strides, start)

    def view(self, slot: int) -> Tensor:
        """A slot of its bundle, through which later writes show."""
        return self._live(_core.tensor_of_slot, slot, False)

    def owned_view(self, slot: int) -> Tensor:
        """A row-major copy of a slot, on the same device."""
        return Tensor._of(self._call(_core.tensor_of_slot, slot, True))

    def decode(self, shape: Sequence[int] | None = None, scales: Any = None, zero_points: Any = None) -> Tensor:
        """The values of an affine encoding. A bundle from `encode()` needs no arguments."""
        if scales is None:
            return self._live(_core.tensor_from_affine_bundle)
        zeros = None if zero_points is None else tensor(zero_points)._settled()
        return self._live(_core.tensor_from_affine, shape, tensor(scales)._settled(), zeros)

    def _element(self) -> "np.dtype[Any]":
        dtype = self.dtype
        return (_dtypes.carrier_of(dtype) if dtype.is_packed else dtype).numpy

    def _position(self, index: int) -> int:
        with checked():
            index = operator.index(index)
        return index if index >= 0 else index + len(self) if index >= -len(self) else len(self)

    def __len__(self) -> int:
        return int(self._call(_core.storage_facts)[2])

    def __getitem__(self, index: int) -> Any:
        return np.frombuffer(self._call(_core.storage_get, self._position(index)), self._element())[0].item()

    def __setitem__(self, index: int, value: complex) -> None:
        with checked():
            element = np.array(value, self._element())
        if element.dtype.kind in "iu" and element != value:
            raise OutOfRangeError(f"{value!r} is not a value of {self.dtype}")
        self._call(_core.storage_set, self._position(index), element.tobytes())

    def __copy__(self) -> "Storage":
        return self.clone()

    def __repr__(self) -> str:
        return f"<ingot.Storage: {self._call(_core.storage_describe)}>"


class Schema:
    """Stored components, and for each logical tensor the tree that builds it from them. Made from its JSON text."""

    def __init__(self, text: str) -> None:
        self._handle = _core.schema_from_json(text)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The schema that `to_json()` describes."""
        return cls(text)

    def to_json(self) -> str:
        """Its canonical JSON text."""
        return str(_core.schema_to_json(self._handle))

    @property
    def components(self) -> list[str]:
        """The ids of its components."""
        return [component["id"] for component in json.loads(self.to_json())["components"]]

    @property
    def tensors(self) -> list[str]:
        """The ids of its tensors."""
        return [entry["id"] for entry in json.loads(self.to_json())["tensors"]]

    def tensor(self, id: str, components: Mapping[str, Any]) -> Tensor:
        """A tensor over its components, each given by id as bytes, an array or a tensor. Their bytes are copied."""
        given = (components.get(component) for component in self.components)
        buffers = tuple(
            None if data is None else _arrays.buffer_of(data.tobytes() if isinstance(data, Tensor) else data)
            for data in given
        )
        return Tensor._of(_core.schema_open_tensor(self._handle, id, buffers))

    def open(self, path: PathLike) -> Model:
        """Opens a model with the schema's tensors in place of their components, which go by their external names."""
        model = Model(path, raw=True)
        _core.model_apply_schema(model._stored, self._handle)
        model._start(model._stored)
        warn(model._notes, depth=1)
        return model

    def __repr__(self) -> str:
        return f"<ingot.Schema: {len(self.tensors)} tensors from {len(self.components)} components>"

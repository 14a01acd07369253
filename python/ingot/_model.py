"""Opened models."""

import html
import itertools
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

from . import _core, hub
from ._arguments import PathLike, encoded_path
from ._arrays import buffer_of
from ._dtypes import DTYPES, DType, DTypeLike, dtype
from ._metadata import Metadata
from ._tensor import Tensor
from .errors import IngotWarning, InvalidError, MissingKeyError

INFO, WARNING, ERROR = range(3)


@dataclass(frozen=True)
class Note:
    """Something that a call has to say, about one tensor or about the whole model."""

    tensor: str | None
    message: str

    def __str__(self) -> str:
        return self.message if self.tensor is None else f"tensor {self.tensor!r}: {self.message}"


def notes_of(rows: Iterable[tuple[int, str | None, str]], severity: int) -> list[Note]:
    return [Note(tensor, message) for level, tensor, message in rows if level == severity]


def warn(notes: Iterable[Note], depth: int) -> None:
    """`depth` is how many of our functions lie between here and the caller."""
    for note in notes:
        warnings.warn(str(note), IngotWarning, stacklevel=depth + 2)


@dataclass(frozen=True)
class TensorInfo:
    """A tensor as a file lists it. `dtype` is None if its type is unknown. `scheme` names a quantized checkpoint's."""

    name: str
    dtype: DType | None
    shape: tuple[int, ...]
    nbytes: int
    scheme: str | None = None


def info_of(row: tuple[Any, ...]) -> TensorInfo:
    name, number, shape, size, unknown_type, scheme = row
    return TensorInfo(name, None if unknown_type else DTYPES[number], shape, size, scheme)


class Location(NamedTuple):
    """A file, and the offset of a byte in it."""

    file: str
    offset: int


# One type, or a pair of different widths.
NpyDType = DTypeLike


def _names_of(npy_dtype: NpyDType) -> str | None:
    if npy_dtype is None or isinstance(npy_dtype, str):
        return npy_dtype
    return ",".join(dtype(each).name for each in (npy_dtype if isinstance(npy_dtype, tuple | list) else [npy_dtype]))


class Model(Mapping[str, Tensor]):
    """A read-only mapping of names to tensors, in the file's order. Tensors stay valid after it is closed."""

    def __init__(
        self,
        path: PathLike,
        *,
        raw: bool = False,
        hf_names: bool = False,
        llama_names: bool = False,
        npy_dtype: NpyDType = None,
    ) -> None:
        given = hub.resolve(encoded_path(path))
        self._shown: str = _core.address_shown(given) if _core.is_address(given) else os.fsdecode(given)
        self._start(_core.model_open(given, raw, _names_of(npy_dtype), None), hf_names, llama_names)

    @cached_property
    def path(self) -> str:
        """Where it is on this machine. For a model on the hub, asking for this downloads it, as `hub.download()` does.
        Without huggingface_hub, and for a URL, it is the address."""
        return hub.download(self._shown) if hub.can_download(self._shown) else self._shown

    def _start(self, stored: Any, hf_names: bool = False, llama_names: bool = False) -> None:
        if hf_names and llama_names:
            raise InvalidError("give hf_names or llama_names, not both")
        self._stored = stored
        self._open: Any = _core.model_with_names(stored, hf_names) if hf_names or llama_names else stored
        self._is_restored = hf_names and self._open is not stored  # Then only the stored model has the metadata.
        facts, listed = _core.model_facts(stored), _core.model_facts(self._open)
        self.format: str = facts[0]
        self._count: int = listed[1]
        self._notes = notes_of(facts[2] if self._open is stored else facts[2] + listed[2], WARNING)
        self._names: dict[str, int] | None = None
        self._metadata: Metadata | None = None

    @property
    def _handle(self) -> Any:
        handle = self._open
        if handle is None:
            raise InvalidError(f"{self._shown}: the model is closed")
        return handle

    @property
    def _stored_handle(self) -> Any:
        return self._stored or self._handle

    @property
    def _index(self) -> dict[str, int]:
        handle, names = self._handle, self._names
        if names is None:
            names = self._names = {name: index for index, name in enumerate(_core.model_names(handle))}
        return names

    def _place(self, name: str) -> int:
        if name not in self._index:
            raise MissingKeyError(name)
        return self._index[name]

    @property
    def metadata(self) -> Metadata:
        """Its keys and values."""
        handle = self._stored_handle if self._is_restored else self._handle
        self._metadata = metadata = Metadata(handle) if self._metadata is None else self._metadata
        return metadata

    def info(self, name: str) -> TensorInfo:
        """What the file says of a tensor, even one of unknown type."""
        return info_of(_core.model_info(self._handle, self._place(name)))

    def location(self, name: str) -> Location | None:
        """Where a tensor's `nbytes` lie, row-major and little-endian. None if it is compressed, a view or computed."""
        found = _core.model_tensor_location(self._handle, self._place(name))
        return None if found is None else Location(os.fsdecode(found[0]), found[1])

    def state_dict(self, dtype: DTypeLike = None) -> dict[str, Any]:
        """Every tensor as a new PyTorch tensor, for `load_state_dict()`.

        `dtype` goes to the floats and the quantized weights. Without it floats keep their type, and quantized weights
        become float32.
        """
        return {name: t.torch(dtype if t.dtype.is_float or t.dtype.is_quantized else None) for name, t in self.items()}

    def close(self) -> None:
        """Its files stay open only while a tensor or its metadata is still in use."""
        self._open = self._stored = self._metadata = None

    def __getitem__(self, name: str) -> Tensor:
        return Tensor._of(_core.model_tensor(self._handle, self._place(name)))

    def __contains__(self, name: object) -> bool:
        return name in self._index

    def __iter__(self) -> Iterator[str]:
        return iter(self._index)

    def __len__(self) -> int:
        return self._count

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _headline(self) -> str:
        if self._open is None:
            return "closed"
        infos = [self.info(name) for name in self]
        parameters, size = sum(math.prod(info.shape) for info in infos), sum(info.nbytes for info in infos)
        return f"{self.format}, {len(infos):,} tensors, {parameters:,} parameters, {size:,} bytes"

    def __repr__(self) -> str:
        return f"<ingot.Model {self._shown!r}: {self._headline()}>"

    def _repr_html_(self) -> str:
        """For notebooks."""
        page = f"<p><b>{_text(self._shown)}</b>: {self._headline()}</p>"
        if self._open is None:
            return page
        keys = ((key, self.metadata.type_of(key), self.metadata._summary(key)) for key in self.metadata)
        tensors = (
            (i.name, i.scheme or i.dtype or "unknown", list(i.shape), f"{i.nbytes:,}") for i in map(self.info, self)
        )
        page += _table("Metadata", ("Key", "Type", "Value"), keys, len(self.metadata))
        return page + _table("Tensors", ("Name", "Type", "Shape", "Bytes"), tensors, len(self))


def _text(value: object) -> str:
    return html.escape(str(value).encode("utf-8", "replace").decode())


def _table(title: str, heads: tuple[str, ...], rows: Iterable[tuple[object, ...]], count: int, most: int = 1000) -> str:
    body = "".join(
        "<tr>" + "".join(f"<td>{_text(cell)}</td>" for cell in row) + "</tr>" for row in itertools.islice(rows, most)
    )
    head = "".join(f"<th>{name}</th>" for name in heads)
    shown = f"{count:,}" if count <= most else f"the first {most:,} of {count:,}"
    return f"<details><summary>{title} ({shown})</summary><table><tr>{head}</tr>{body}</table></details>"


def open(
    path: PathLike, *, raw: bool = False, hf_names: bool = False, llama_names: bool = False, npy_dtype: NpyDType = None
) -> Model:
    """Opens a file, a shard, a shard index, a model folder or an address. No weights are read yet.

    With `raw`, a quantized checkpoint lists its stored components and not the tensors that they encode.
    With `hf_names`, a GGUF model's tensors have transformers' names, shapes and row order. With `llama_names`, those
    of a folder that `architectures()` lists have llama.cpp's, and `metadata` has its sizes under llama.cpp's keys.
    `npy_dtype` is the type of NumPy arrays that were saved as raw bytes: BF16, an FP8 type, or a pair of those.
    """
    model = Model(path, raw=raw, hf_names=hf_names, llama_names=llama_names, npy_dtype=npy_dtype)
    warn(model._notes, depth=1)
    return model


def open_buffer(
    data: Any, name: str = "buffer", *, raw: bool = False, hf_names: bool = False, npy_dtype: NpyDType = None
) -> Model:
    """Opens the content of one file, as `open()` does. `bytes` are shared, and any other buffer is copied.

    `name` stands for the file's path in messages, and names the tensor of an npy file.
    """
    model = Model.__new__(Model)
    model.path = model._shown = os.fsdecode(encoded_path(name))
    model._start(_core.model_open(encoded_path(name), raw, _names_of(npy_dtype), buffer_of(data)), hf_names)
    warn(model._notes, depth=1)
    return model


def as_model(source: Model | PathLike, raw: bool = False, npy_dtype: NpyDType = None) -> Model:
    return source if isinstance(source, Model) else Model(source, raw=raw, npy_dtype=npy_dtype)

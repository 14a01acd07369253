"""Tensors in any element type, layout and device, and fast, exact conversion between model files.

with ingot.open("model.gguf") as model:
    rows = model["blk.0.attn_q.weight"][:128].numpy("float32")
ingot.convert("model.safetensors", "model.gguf", type="Q4_K")
"""

import importlib
from types import ModuleType

from . import _core
from ._architectures import Architecture, architectures
from ._companion import Evaluation, Score, evaluate
from ._convert import Conversion, ConvertOptions, QuantizeOptions, calibrate, convert, quantize_model, save
from ._dtypes import Device, DType, devices, dtype, dtypes, isa
from ._join import concatenate, stack
from ._layout import Layout
from ._metadata import Metadata
from ._model import Location, Model, Note, TensorInfo, open, open_buffer
from ._schemes import schemes
from ._storage import Encoding, Schema, Slot, Storage
from ._tensor import Statistics, Tensor, from_dlpack, quantize, tensor
from ._tools import Diff, Distance, Report, check, diff, edit
from .errors import Error, IngotWarning

__version__: str = _core.version

__all__ = [
    "Architecture",
    "Conversion",
    "ConvertOptions",
    "DType",
    "Device",
    "Diff",
    "Distance",
    "Encoding",
    "Error",
    "Evaluation",
    "IngotWarning",
    "Layout",
    "Location",
    "Metadata",
    "Model",
    "Note",
    "QuantizeOptions",
    "Report",
    "Schema",
    "Score",
    "Slot",
    "Statistics",
    "Storage",
    "Tensor",
    "TensorInfo",
    "architectures",
    "calibrate",
    "check",
    "concatenate",
    "convert",
    "devices",
    "diff",
    "dtype",
    "dtypes",
    "edit",
    "evaluate",
    "from_dlpack",
    "isa",
    "open",
    "open_buffer",
    "quantize",
    "quantize_model",
    "save",
    "schemes",
    "stack",
    "tensor",
]


def __getattr__(name: str) -> ModuleType:
    """Few programs need `ingot.ray`, so it is imported on first use."""
    if name == "ray":
        return importlib.import_module(".ray", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""ggml's codecs through ctypes. It is a peer to measure against, and is never linked into the product."""

import ctypes
import functools
import importlib.util
from collections.abc import Callable
from pathlib import Path

import numpy as np
from codec_library import Bytes, Floats, address, aligned, storage_bytes
from common import PEER

TYPE_IDS = {
    "Q8_K": 15, "Q8_1": 9, "Q8_0": 8, "Q6_K": 14, "Q5_1": 7, "Q5_0": 6, "Q5_K": 13, "Q4_1": 3, "Q4_0": 2, "Q4_K": 12,
    "IQ4_NL": 20, "NVFP4": 40, "IQ4_XS": 23, "MXFP4": 39, "Q3_K": 11, "IQ3_S": 21, "IQ3_XXS": 18, "Q2_K": 10,
    "IQ2_S": 22, "IQ2_XS": 17, "Q2_0": 42, "IQ2_XXS": 16, "TQ2_0": 35, "IQ1_M": 29, "TQ1_0": 34, "IQ1_S": 19,
    "Q1_0": 41,
}  # fmt: skip
BLOCK_FORMATS = tuple(TYPE_IDS)
NEEDS_IMPORTANCE = ("IQ2_XXS", "IQ2_XS", "IQ1_S")

_ROW_ENCODER_ONLY = ("Q8_1", "Q8_K")
_HALVES = {"F16": "fp16", "BF16": "bf16"}


def _suffix(dtype: str) -> str:
    return dtype.lower().replace("_k", "_K")


class Ggml:
    """One build. Its SIMD routines for F16 and BF16 are in the CPU backend, and everything else is in the base."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self._folder = folder
        self._base = ctypes.CDLL(str(folder / "libggml-base.so"))
        self._base.ggml_validate_row_data.restype = ctypes.c_bool

    @functools.cached_property
    def _cpu(self) -> ctypes.CDLL:
        library = ctypes.CDLL(str(self._folder / "libggml-cpu.so"))
        library.ggml_cpu_init()
        return library

    def encodes(self, dtype: str) -> bool:
        names = (f"quantize_{_suffix(dtype)}", f"quantize_row_{_suffix(dtype)}_ref")
        return dtype in _HALVES or any(hasattr(self._base, name) for name in names)

    def decodes(self, dtype: str) -> bool:
        return dtype in _HALVES or hasattr(self._base, f"dequantize_row_{_suffix(dtype)}")

    def encoder(self, dtype: str, values: Floats, out: Bytes, importance: Floats | None = None) -> Callable[[], object]:
        """A call that encodes `values` into `out`. ggml's tables are built before this returns."""
        row = (address(values), address(out), ctypes.c_int64(values.size))
        if dtype in _HALVES:
            return functools.partial(self._cpu[f"ggml_cpu_fp32_to_{_HALVES[dtype]}"], *row)
        if dtype in _ROW_ENCODER_ONLY:
            return functools.partial(self._base[f"quantize_row_{_suffix(dtype)}_ref"], *row)
        if importance is None and dtype in NEEDS_IMPORTANCE:
            raise ValueError(f"ggml aborts on {dtype} without importance")
        self._base.ggml_quantize_init(TYPE_IDS[dtype])
        start_and_shape = map(ctypes.c_int64, (0, *values.shape))
        arguments = (TYPE_IDS[dtype], address(values), address(out), *start_and_shape, address(importance))
        return functools.partial(self._base.ggml_quantize_chunk, *arguments)

    def decoder(self, dtype: str, stored: Bytes, out: Floats) -> Callable[[], object]:
        if dtype in _HALVES:
            function = self._cpu[f"ggml_cpu_{_HALVES[dtype]}_to_fp32"]
        else:
            function = self._base[f"dequantize_row_{_suffix(dtype)}"]
        return functools.partial(function, address(stored), address(out), ctypes.c_int64(out.size))

    def encode(self, dtype: str, values: Floats, importance: Floats | None = None) -> Bytes:
        out = aligned(storage_bytes(dtype, values.size), np.uint8)
        self.encoder(dtype, values, out, importance)()
        return out

    def decode(self, dtype: str, stored: Bytes, shape: tuple[int, ...]) -> Floats:
        out = np.empty(shape, np.float32)
        self.decoder(dtype, stored, out)()
        return out

    def accepts(self, dtype: str, stored: Bytes) -> bool:
        return bool(self._base.ggml_validate_row_data(TYPE_IDS[dtype], address(stored), ctypes.c_size_t(stored.size)))


@functools.cache
def reference() -> Ggml | None:
    """conda-forge's llama.cpp, in the prefix that INGOT_PEER names. It has no fused multiply-add."""
    return Ggml("conda-forge", PEER / "lib") if (PEER / "lib").is_dir() else None


@functools.cache
def native() -> Ggml | None:
    """The -march=native build that the package llama-cpp-python makes."""
    package = importlib.util.find_spec("llama_cpp")
    return Ggml("native", Path(package.origin).parent / "lib") if package and package.origin else None


def builds() -> list[Ggml]:
    return [build for build in (reference(), native()) if build]

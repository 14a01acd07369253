"""Decoding on each GPU, against a copy on the same GPU: devices.py [MILLIONS OF VALUES]

Both rates count the bytes read and the bytes written.
"""

import ctypes
import sys
from collections.abc import Callable

import ingot
import numpy as np
from common import Table, best_seconds
from ingot.errors import InvalidError

COLUMNS = 4096
TILE_ROWS = 16
DEFAULT_MILLIONS = {"cuda": 512, "vulkan": 32}  # Enough to dwarf a CUDA launch; and to be quick in software.


def cuda_allocation_seconds(index: int, size: int) -> float:
    """Both calls allocate their output. On CUDA that can take as long as the work, which would flatter the ratio."""
    driver = ctypes.CDLL("libcuda.so.1")
    device, context, address = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_uint64()

    def call(name: str, *arguments: object) -> None:
        if result := getattr(driver, name)(*arguments):
            raise RuntimeError(f"{name} gave CUresult {result}")

    def allocate() -> None:
        call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(size))

    call("cuDeviceGet", ctypes.byref(device), index)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxPushCurrent_v2", context)
    allocate()
    seconds = best_seconds({"allocate": allocate}, before=lambda: call("cuMemFree_v2", address))["allocate"]
    call("cuMemFree_v2", address)
    call("cuCtxPopCurrent_v2", ctypes.byref(context))
    return seconds


def upload(dtype: ingot.DType, rows: int, device: ingot.Device) -> ingot.Tensor:
    tile = np.random.default_rng(0).normal(0, 0.02, (TILE_ROWS, COLUMNS)).astype(np.float32)
    stored = ingot.quantize(tile, dtype, importance=np.ones(COLUMNS, np.float32) if dtype.is_quantized else None)
    return ingot.Tensor.from_bytes(stored.tobytes() * (rows // TILE_ROWS), dtype, (rows, COLUMNS)).to(device)


def has_decoder(dtype: ingot.DType, device: ingot.Device) -> bool:
    stored = upload(dtype, TILE_ROWS, device)
    try:
        stored.to(dtype="F32")
    except InvalidError:
        return False
    return True


def compare(table: Table, stored: ingot.Tensor, plain: ingot.Tensor, overhead: float, target: float | None) -> None:
    outputs: list[ingot.Tensor] = []  # Held, so that freeing them is not timed.
    works: dict[str, Callable[[], None]] = {
        "decode": lambda: outputs.append(stored.to(dtype="F32")),
        "copy": lambda: outputs.append(plain.relayout(None)),
    }
    seconds = best_seconds(works, before=outputs.clear)
    decode = (stored.nbytes + plain.nbytes) / (seconds["decode"] - overhead) / 1e9
    copy = 2 * plain.nbytes / (seconds["copy"] - overhead) / 1e9
    measured = f"{decode:.1f} GB/s, against {copy:.1f}"
    table.row(f"decode {stored.dtype.name}", measured, 100 * decode / copy, at_least=target, unit="%")


def measure(device: ingot.Device, millions: int) -> None:
    rows = millions * 2**20 // COLUMNS
    plain = upload(ingot.dtype("F16"), rows, device).to(dtype="F32")
    is_cuda = device.backend == "cuda"
    overhead = cuda_allocation_seconds(int(device.name.partition(":")[2]), plain.nbytes) if is_cuda else 0
    table = Table(f"Decoding on {device.name} ({device.description}), against its copy bandwidth")
    for dtype in ingot.dtypes():
        if (dtype.is_quantized or dtype.name in ("F16", "BF16")) and has_decoder(dtype, device):
            compare(table, upload(dtype, rows, device), plain, overhead, 70 if is_cuda else None)


def main() -> None:
    gpus = [device for device in ingot.devices() if device.backend != "cpu"]
    if not gpus:
        print("\nDecoding on devices is skipped: there is no GPU.")
    for device in gpus:
        measure(device, int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_MILLIONS[device.backend])


if __name__ == "__main__":
    main()

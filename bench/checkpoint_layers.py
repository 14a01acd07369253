"""Random layers of any size in each checkpoint scheme, with the formula that decodes them. The tests use them too."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Settings = dict[str, Any]

DTYPES = {
    name: np.dtype(dtype)
    for name, dtype in {
        "F32": np.float32,
        "F16": np.float16,
        "BF16": ml_dtypes.bfloat16,
        "F8_E4M3": ml_dtypes.float8_e4m3fn,
        "F8_E5M2": ml_dtypes.float8_e5m2,
        "I8": np.int8,
        "I16": np.int16,
        "I32": np.int32,
        "I64": np.int64,
        "U8": np.uint8,
        "U32": np.uint32,
    }.items()
}
E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], np.float32)


def save(path: Path, tensors: Mapping[str, Array]) -> None:
    """The safetensors package has no BF16 or FP8 for NumPy."""
    names = {dtype: name for name, dtype in DTYPES.items()}
    header, offset = {}, 0
    for name, values in tensors.items():
        header[name] = {
            "dtype": names[values.dtype],
            "shape": values.shape,
            "data_offsets": [offset, offset + values.nbytes],
        }
        offset += values.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for values in tensors.values():
            file.write(values.tobytes())


def load(path: Path) -> dict[str, Array]:
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    return {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])], DTYPES[entry["dtype"]])
        .reshape(entry["shape"])
        .copy()
        for name, entry in header.items()
    }


def save_folder(folder: Path, tensors: Mapping[str, Array], config: Settings) -> Path:
    folder.mkdir(exist_ok=True)
    save(folder / "model.safetensors", tensors)
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@dataclass
class Layer:
    settings: Settings
    components: dict[str, Array]  # By suffix.
    values: Callable[[], Array]

    def named(self, name: str) -> dict[str, Array]:
        return {name + suffix: values for suffix, values in self.components.items()}

    def save(self, folder: Path) -> Path:
        return save_folder(folder, self.named("layer"), {"quantization_config": self.settings})


def bits_of(rng: np.random.Generator, dtype: DTypeLike, *shape: int) -> Array:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return rng.bit_generator.random_raw(-(-size // 8)).view(np.uint8)[:size].view(dtype).reshape(shape).copy()


def scales_of(rng: np.random.Generator, dtype: DTypeLike, *shape: int) -> Array:
    return (rng.random(shape, np.float32) * 0.004 + 0.001).astype(dtype)


def fp8_of(rng: np.random.Generator, *shape: int) -> Array:
    codes = bits_of(rng, np.uint8, *shape)
    codes[codes & 0x7F == 0x7F] = 0
    return np.asarray(codes.view(ml_dtypes.float8_e4m3fn))


def fields(rows: Array, bits: int) -> Array:
    """Each row as a little-endian bit string of fields."""
    data = np.pad(np.ascontiguousarray(rows).view(np.uint8), [(0, 0), (0, 1)]).astype(np.int32)
    starts = np.arange(0, 8 * (data.shape[1] - 1), bits, dtype=np.int32)
    pairs = data[:, :-1] | data[:, 1:] << 8
    return np.asarray(pairs.take(starts // 8, axis=1) >> starts % 8 & (1 << bits) - 1)


def spread(groups: Array, shape: tuple[int, int], rows: int, columns: int) -> Array:
    return groups.astype(np.float32).repeat(rows, 0).repeat(columns, 1)[: shape[0], : shape[1]]


def gptq(
    rng: np.random.Generator, n: int, k: int, bits: int = 4, group: int = 128, sym: bool = False, shuffled: bool = False
) -> Layer:
    count = -(-k // group)
    words, scales = bits_of(rng, np.int32, k * bits // 32, n), scales_of(rng, np.float16, count, n)
    zeros = bits_of(rng, np.int32, count, n * bits // 32)
    if sym:
        zeros.view(np.uint8)[:] = {2: 0xAA, 4: 0x88, 8: 0x80}[bits]
    index = (np.arange(k) // group).astype(np.int32)
    if shuffled:
        rng.shuffle(index)
    return Layer(
        {"quant_method": "gptq", "bits": bits, "group_size": group, "sym": sym, "checkpoint_format": "gptq_v2"},
        {".qweight": words, ".qzeros": zeros, ".scales": scales, ".g_idx": index},
        lambda: (fields(words.T, bits) - fields(zeros, bits)[index].T).astype(np.float32) * scales[index].T,
    )


def awq(rng: np.random.Generator, n: int, k: int, group: int = 128) -> Layer:
    words, zeros = bits_of(rng, np.int32, k, n // 8), bits_of(rng, np.int32, k // group, n // 8)
    scales = scales_of(rng, np.float16, k // group, n)
    row = np.arange(n)
    place = row // 8 * 8 + row % 8 // 2 + row % 2 * 4

    def values() -> Array:
        levels = (fields(words, 4) - fields(zeros, 4).repeat(group, 0))[:, place].T
        return np.asarray(levels.astype(np.float32) * spread(scales.T, (n, k), 1, group))

    settings = {"quant_method": "awq", "bits": 4, "group_size": group, "zero_point": True, "version": "gemm"}
    return Layer(settings, {".qweight": words, ".qzeros": zeros, ".scales": scales}, values)


def compressed(name: str, **weights: Any) -> Settings:
    groups = {"group_0": {"targets": ["Linear"], "weights": weights}}
    return {"quant_method": "compressed-tensors", "format": name, "config_groups": groups}


def packed_integers(
    rng: np.random.Generator, n: int, k: int, bits: int = 4, group: int = 128, sym: bool = True
) -> Layer:
    words, scales = bits_of(rng, np.int32, n, k * bits // 32), scales_of(rng, ml_dtypes.bfloat16, n, k // group)
    zeros = bits_of(rng, np.int32, n * bits // 32, k // group)

    def values() -> Array:
        middle = 1 << (bits - 1) if sym else fields(zeros.T, bits).T.repeat(group, 1)
        return np.asarray((fields(words, bits) - middle).astype(np.float32) * spread(scales, (n, k), 1, group))

    components = {".weight_packed": words, ".weight_scale": scales, ".weight_shape": np.array([n, k])}
    return Layer(
        compressed("pack-quantized", num_bits=bits, type="int", symmetric=sym, strategy="group", group_size=group),
        components if sym else components | {".weight_zero_point": zeros},
        values,
    )


def bytes_by_row(rng: np.random.Generator, n: int, k: int, kind: str) -> Layer:
    codes = fp8_of(rng, n, k) if kind == "float" else bits_of(rng, np.int8, n, k)
    scales = scales_of(rng, ml_dtypes.bfloat16, n, 1)
    return Layer(
        compressed(f"{kind}-quantized", num_bits=8, type=kind, strategy="channel"),
        {".weight": codes, ".weight_scale": scales},
        lambda: codes.astype(np.float32) * scales.astype(np.float32),
    )


def fp8_block(rng: np.random.Generator, n: int, k: int, block: tuple[int, int] = (128, 128)) -> Layer:
    codes, scales = fp8_of(rng, n, k), scales_of(rng, np.float32, -(-n // block[0]), -(-k // block[1]))
    return Layer(
        {"quant_method": "fp8", "weight_block_size": block},
        {".weight": codes, ".weight_scale_inv": scales},
        lambda: codes.astype(np.float32) * spread(scales, (n, k), *block),
    )


def nvfp4(rng: np.random.Generator, n: int, k: int, modelopt: bool = False) -> Layer:
    codes, scales, factor = bits_of(rng, np.uint8, n, k // 2), fp8_of(rng, n, k // 16), np.array([0.7], np.float32)
    if modelopt:
        return Layer(
            {"quant_method": "modelopt", "quant_algo": "NVFP4"},
            {".weight": codes, ".weight_scale": scales, ".weight_scale_2": factor},
            lambda: E2M1[fields(codes, 4)] * (spread(scales, (n, k), 1, 16) * factor),
        )
    return Layer(
        compressed("nvfp4-pack-quantized", num_bits=4, type="float", strategy="tensor_group", group_size=16),
        {".weight_packed": codes, ".weight_scale": scales, ".weight_global_scale": factor},
        lambda: E2M1[fields(codes, 4)] * (spread(scales, (n, k), 1, 16) / factor),
    )


def mxfp4(rng: np.random.Generator, n: int, k: int) -> Layer:
    codes, scales = bits_of(rng, np.uint8, n, k // 32, 16), bits_of(rng, np.uint8, n, k // 32) % 16 + 112
    return Layer(
        {"quant_method": "mxfp4"},
        {".weight_blocks": codes, ".weight_scales": scales},
        lambda: np.ldexp(E2M1[fields(codes.reshape(n, -1), 4)], scales.repeat(32, 1).astype(np.int32) - 127),
    )


def bitsandbytes(rng: np.random.Generator, n: int, k: int, nested: bool = False) -> Layer:
    blocks = -(-n * k // 64)
    codes, levels = bits_of(rng, np.uint8, -(-n * k // 2), 1), np.sort(rng.random(16, np.float32) * 2 - 1)
    state = {"quant_type": "nf4", "blocksize": 64, "dtype": "float16", "shape": [n, k]}
    scales = scales_of(rng, np.float32, blocks)
    components = {".weight": codes, ".weight.quant_map": levels, ".weight.absmax": scales}
    if nested:
        inner, table = bits_of(rng, np.uint8, blocks), rng.random(256, np.float32)
        outer = scales_of(rng, np.float32, -(-blocks // 256))
        scales = table[inner] * outer.repeat(256)[:blocks] + np.float32(0.01)
        state |= {"nested_blocksize": 256, "nested_offset": 0.01}
        components |= {".weight.absmax": inner, ".weight.nested_quant_map": table, ".weight.nested_absmax": outer}
    components[".weight.quant_state.bitsandbytes__nf4"] = np.frombuffer(json.dumps(state).encode(), np.uint8)
    return Layer(
        {"quant_method": "bitsandbytes", "load_in_4bit": True},
        components,
        lambda: (levels[fields(codes, 4)[:, ::-1]].ravel()[: n * k] * scales.repeat(64)[: n * k]).reshape(n, k),
    )


def mlx(rng: np.random.Generator, n: int, k: int, bits: int = 4, group: int = 64) -> Layer:
    words = bits_of(rng, np.uint32, n, k * bits // 32)
    scales = -scales_of(rng, np.float16, n, k // group)
    biases = scales * np.float16(0.5 - 2 ** (bits - 1))
    return Layer(
        {"bits": bits, "group_size": group},
        {".weight": words, ".scales": scales, ".biases": biases},
        lambda: (
            fields(words, bits).astype(np.float32) * spread(scales, (n, k), 1, group) + spread(biases, (n, k), 1, group)
        ),
    )


def bitnet(rng: np.random.Generator, n: int, k: int) -> Layer:
    codes, scale = bits_of(rng, np.uint8, n // 4, k), scales_of(rng, ml_dtypes.bfloat16, 1)
    codes &= ~((codes & 0x55) << 1)
    return Layer(
        {"quant_method": "bitnet", "linear_class": "autobitlinear"},
        {".weight": codes, ".weight_scale": scale},
        lambda: (np.vstack([codes >> shift & 3 for shift in (0, 2, 4, 6)]) - np.float32(1)) * scale.astype(np.float32),
    )


LAYERS: dict[str, Callable[[np.random.Generator, int, int], Layer]] = {
    "GPTQ 4-bit": partial(gptq, sym=True),
    "GPTQ 4-bit, groups of 32": partial(gptq, group=32),
    "GPTQ 4-bit, act-order": partial(gptq, shuffled=True),
    "GPTQ 2-bit": partial(gptq, bits=2, group=64),
    "GPTQ 3-bit": partial(gptq, bits=3),
    "GPTQ 8-bit": partial(gptq, bits=8, sym=True),
    "AWQ": awq,
    "compressed-tensors int4": packed_integers,
    "compressed-tensors int4, asymmetric": partial(packed_integers, sym=False),
    "compressed-tensors int8": partial(bytes_by_row, kind="int"),
    "compressed-tensors FP8": partial(bytes_by_row, kind="float"),
    "compressed-tensors NVFP4": nvfp4,
    "block FP8": fp8_block,
    "MXFP4": mxfp4,
    "ModelOpt NVFP4": partial(nvfp4, modelopt=True),
    "bitsandbytes NF4": bitsandbytes,
    "bitsandbytes NF4, nested": partial(bitsandbytes, nested=True),
    "MLX 3-bit": partial(mlx, bits=3),
    "MLX 4-bit": mlx,
    "MLX 5-bit": partial(mlx, bits=5),
    "MLX 6-bit": partial(mlx, bits=6, group=32),
    "MLX 8-bit": partial(mlx, bits=8),
    "BitNet": bitnet,
}

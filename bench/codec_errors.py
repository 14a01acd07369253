"""The error of the searched formats, as ratios to ggml's on the same weights."""

from collections.abc import Callable
from dataclasses import dataclass

import codec_library
import numpy as np
from codec_library import Floats
from ggml import NEEDS_IMPORTANCE, Ggml
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

K_FORMATS = ("Q6_K", "Q5_K", "Q4_K", "Q3_K", "Q2_K")
IQ4_FORMATS = ("IQ4_NL", "IQ4_XS")
GRID_FORMATS = ("IQ3_S", "IQ3_XXS", "IQ2_S", "IQ2_XS", "IQ2_XXS", "IQ1_M", "IQ1_S")
ALWAYS_SEARCHED = K_FORMATS + IQ4_FORMATS + GRID_FORMATS
SEARCHED_WITH_IMPORTANCE = ("Q5_1", "Q5_0", "Q4_1", "Q4_0")
SEARCHED = SEARCHED_WITH_IMPORTANCE + ALWAYS_SEARCHED

COLUMNS = 768  # GPT-2's width.


def gaussian(rows: int) -> Floats:
    return (0.02 * np.random.default_rng(1).standard_normal((rows, COLUMNS))).astype(np.float32)


def heavy_tailed(rows: int) -> Floats:
    """Student's t with 5 degrees of freedom."""
    return (0.02 * np.random.default_rng(2).standard_t(5, (rows, COLUMNS))).astype(np.float32)


def real(rows: int) -> Floats:
    """Output rows from the attention and MLP matrices of four of GPT-2's layers. Downloads 550 MB once."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    parts = ("attn.c_attn", "attn.c_proj", "mlp.c_fc")
    names = [f"h.{layer}.{part}.weight" for layer in (0, 4, 7, 11) for part in parts]
    with safe_open(hf_hub_download("openai-community/gpt2", "model.safetensors"), "np") as model:
        every_row = np.concatenate([model.get_tensor(name).T for name in names])
    return np.ascontiguousarray(every_row[np.linspace(0, len(every_row) - 1, rows).astype(int)], np.float32)


WEIGHTS: dict[str, Callable[[int], Floats]] = {"Gaussian": gaussian, "heavy-tailed": heavy_tailed, "real": real}


def log_normal_importance() -> Floats:
    return np.random.default_rng(3).lognormal(0, 1, COLUMNS).astype(np.float32)


def _mean_square(x: Doubles, run: int) -> Doubles:
    """For each value, that of the run that it lies in."""
    return np.repeat(np.square(x).reshape(-1, run).mean(axis=1), run).reshape(x.shape)


def _own_weights(dtype: str, x: Doubles, importance: Floats | None) -> Doubles:
    """The weights under which ggml's search minimises the error. They favour large values on purpose."""
    variance = _mean_square(x, x.shape[1] if dtype in SEARCHED_WITH_IMPORTANCE else codec_library.block_values(dtype))
    if importance is None:
        if dtype in ("Q4_K", "Q5_K"):
            return np.abs(x) + np.sqrt(_mean_square(x, 32))
        return {"Q2_K": np.abs(x), "IQ2_S": variance / 2 + x * x}.get(dtype, x * x)
    if dtype == "Q6_K":
        return np.ones_like(x) * importance
    share = 1 if dtype in (*SEARCHED_WITH_IMPORTANCE, "Q2_K", "IQ2_XXS", "IQ2_XS") else 2
    return np.sqrt(share * variance + x * x) * importance


@dataclass(frozen=True)
class Errors:
    own: float  # Under ggml's own weights.
    rmse: float  # Weighted by the importance, if there is any.

    def over(self, other: "Errors") -> "Errors":
        return Errors(self.own / other.own, self.rmse / other.rmse)


def errors_of(dtype: str, values: Floats, decoded: Floats, importance: Floats | None) -> Errors:
    x = values.astype(np.float64)
    error, weights = decoded - x, _own_weights(dtype, x, importance)
    if dtype == "Q2_K" and importance is None:
        own = np.average(np.abs(error), weights=weights)
    else:
        own = np.sqrt(np.average(error * error, weights=weights))
    return Errors(float(own), float(np.sqrt(np.average((error * error).mean(axis=0), weights=importance))))


def our_errors(dtype: str, values: Floats, importance: Floats | None, best: bool = False) -> Errors:
    stored = codec_library.encode(dtype, values, importance, best)
    return errors_of(dtype, values, codec_library.decode(dtype, stored, values.shape), importance)


def peer_errors(peer: Ggml, dtype: str, values: Floats, importance: Floats | None) -> Errors:
    return errors_of(
        dtype, values, peer.decode(dtype, peer.encode(dtype, values, importance), values.shape), importance
    )


def limits(weighted: bool) -> Errors:
    """The most that our errors may be, over ggml's."""
    return Errors(own=np.inf, rmse=1) if weighted else Errors(own=1, rmse=1.01)


def comparable_cases(dtype: str) -> list[bool]:
    """Whether there is importance, in each case where ggml searches too."""
    if dtype not in SEARCHED:
        return []
    return [True] if dtype in NEEDS_IMPORTANCE + SEARCHED_WITH_IMPORTANCE else [False, True]

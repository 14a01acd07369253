"""Made-up statistics of a model's inputs, and the calibration file that holds them."""

from dataclasses import dataclass

import numpy as np
from support import write_gguf


@dataclass
class Inputs:
    """One weight's: importance [matrices, columns], factors [matrices, rank, columns] or None, and counts."""

    importance: np.ndarray
    factors: np.ndarray | None
    counts: np.ndarray

    def error(self, got, wanted):
        """The mean squared error of each matrix's output, summed over its rows."""
        errors = (got.astype(np.float64) - wanted).reshape(len(self.counts), -1, wanted.shape[-1])
        errors *= np.sqrt(self.importance)[:, None]
        factors = self.factors.astype(np.float64)
        alone = errors**2 * (1 - (factors**2).sum(1))[:, None]
        return alone.sum((1, 2)) + ((errors @ factors.transpose(0, 2, 1)) ** 2).sum((1, 2))


def random_inputs(shape, seed=0, rank=8, share=0.8):
    rng, matrices = np.random.default_rng(seed), shape[0] if len(shape) == 3 else 1
    factors = rng.normal(size=(matrices, rank, shape[-1]))
    factors *= np.sqrt(share / (factors**2).sum(1, keepdims=True))
    importance = rng.lognormal(0, 1, (matrices, shape[-1])).astype(np.float32)
    return Inputs(importance, factors.astype(np.float16), np.full(matrices, 65536, np.float32))


def inputs_of(tensors, **options):
    matrices = {name: values for name, values in tensors.items() if values.ndim > 1}
    return {name: random_inputs(values.shape, i, **options) for i, (name, values) in enumerate(matrices.items())}


def write_calibration(path, inputs, model=None, shares=None, version=1, architecture="llama", sensitivity=1.0):
    """`model` has the tensors to take samples of, and `shares` maps a weight to the owner of its factors."""

    def describe(writer):
        writer.add_type("imatrix")
        writer.add_array("imatrix.datasets", ["text.txt"])
        writer.add_uint32("imatrix.chunk_count", 128)
        writer.add_uint32("imatrix.chunk_size", 512)
        writer.add_uint32("ingot.calibration.version", version)
        writer.add_string("ingot.calibration.architecture", architecture)
        writer.add_string("ingot.calibration.model", "measured")
        for name in inputs:
            writer.add_float32(f"ingot.calibration.sensitivity.{name}", sensitivity)
        for name, owner in (shares or {}).items():
            writer.add_string(f"ingot.calibration.shares.{name}", owner)

    tensors = {}
    for name, own in inputs.items():
        counts = own.counts.reshape(-1, 1)
        tensors |= {f"{name}.in_sum2": own.importance * counts, f"{name}.counts": counts}
        if own.factors is not None and name not in (shares or {}):
            tensors[f"{name}.factors"] = own.factors
        if model:
            tensors[f"{name}.sample"] = model[name].reshape(-1)[: min(model[name].shape[-1], 256)].astype(np.float32)
    return write_gguf(path, tensors, fill=describe)

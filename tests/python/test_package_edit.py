"""`ingot.edit` keeps the types that readers expect."""

import numpy as np
import pytest
from package import ingot


def typed_keys(path):
    metadata = ingot.open(path).metadata
    return {key: (metadata.type_of(key), metadata[key]) for key in ("count", "f", "ids", "scores", "new")}


def test_numbers_take_the_type_of_their_key(tmp_path):
    path = tmp_path / "m.gguf"
    old = {"count": np.uint64(1), "f": np.float32(1), "ids": np.ones(1, np.uint8), "scores": np.ones(1, np.float32)}
    ingot.save(path, {}, old)
    ingot.edit(path, set={"count": 2, "f": 1e-6, "ids": [np.int64(2), 3], "scores": (0.1, -np.inf), "new": 0.1})
    wanted = {
        "count": ("u64", 2),
        "f": ("f32", np.float32(1e-6)),
        "ids": ("u8[2]", [2, 3]),
        "scores": ("f32[2]", [np.float32(0.1), -np.inf]),
        "new": ("f64", 0.1),
    }
    assert typed_keys(path) == wanted
    for refused, cause in [(-1, "out of range for u64"), (0.5, "not a value of type u64"), (b"\xff", "UTF-8")]:
        with pytest.raises(ingot.Error, match=cause):
            ingot.edit(path, set={"f": 3, "count": refused})
    assert typed_keys(path) == wanted
    with pytest.warns(ingot.IngotWarning, match="now f64"):
        ingot.edit(path, set={"f": np.float64(2), "count": -1}, delete="count")
    assert typed_keys(path) == wanted | {"f": ("f64", 2), "count": ("i32", -1)}

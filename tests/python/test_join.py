"""ingot.stack() and ingot.concatenate(), against NumPy."""

import numpy as np
import pytest
from package import ingot
from support import weights


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
def test_any_box_of_a_join_is_numpys(axis):
    shapes = [[extent if k == axis % 3 else (3, 4, 5)[k] for k in range(3)] for extent in (2, 0, 1, 6)]
    pieces = [weights(*shape, seed=i) for i, shape in enumerate(shapes)]
    alike = [weights(3, 4, seed=i) for i in range(5)]
    for joined, wanted in [
        (ingot.concatenate(pieces, axis), np.concatenate(pieces, axis)),
        (ingot.stack(alike, axis), np.stack(alike, axis)),
    ]:
        np.testing.assert_array_equal(joined.numpy(), wanted)
        np.testing.assert_array_equal(joined[1:, 1:3, 2:].numpy(), wanted[1:, 1:3, 2:])
        np.testing.assert_array_equal(joined.T[::2].numpy(), wanted.T[::2])


def test_blocks_are_kept_unless_they_are_cut_or_mixed():
    parts = [ingot.quantize(weights(2, 64, seed=i), "Q4_0") for i in range(3)]
    values = [part.numpy("float32") for part in parts]
    assert ingot.stack(parts).tobytes() == b"".join(part.tobytes() for part in parts)
    for joined, dtype, wanted in [
        (ingot.concatenate(parts, 1), "Q4_0", np.concatenate(values, 1)),
        (ingot.stack(parts, 1), "Q4_0", np.stack(values, 1)),
        (ingot.stack(parts, 2), "F32", np.stack(values, 2)),
        (ingot.stack([parts[0], np.ones((2, 64), "float16")]), "F32", np.stack([values[0], np.ones((2, 64))])),
    ]:
        assert joined.dtype.name == dtype
        np.testing.assert_array_equal(joined.numpy("float32"), wanted)


@pytest.mark.parametrize(
    ("join", "saying"),
    [
        (lambda: ingot.stack([]), "no tensor"),
        (lambda: ingot.stack([weights(2), weights(3)]), r"\[3\] to \[2\]"),
        (lambda: ingot.concatenate([weights(2, 2), weights(2)]), r"\[2\] to \[2, 2\]"),
        (lambda: ingot.concatenate([weights(2), np.ones(2, "int64")]), "I64 to F32"),
        (lambda: ingot.concatenate([weights(2)], 1), "no axis 1"),
        (lambda: ingot.concatenate([np.float32(1)]), "no axis 0"),
    ],
)
def test_what_cannot_be_joined_is_named(join, saying):
    with pytest.raises(ingot.Error, match=saying):
        join()

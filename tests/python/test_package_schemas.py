"""A schema applied to a whole model, and the list of schemes."""

import json

import numpy as np
import pytest
from package import ingot
from support import ROOT, run

TEXT = (ROOT / "docs/weight-trees.md").read_text().split("```json")[1].split("```")[0]
SCALES = np.arange(1, 17, dtype=np.float16).reshape(4, 4)
STORED = {"w.codes": np.full((4, 64), 0x99, np.uint8), "norm": np.ones(3, np.float32), "w.scales": SCALES}


def saved(tmp_path, tensors):
    ingot.save(tmp_path / "in.safetensors", tensors, force=True)
    return tmp_path / "in.safetensors"


def test_tensors_take_the_place_of_their_components(tmp_path):
    with ingot.Schema(TEXT).open(saved(tmp_path, STORED)) as model:
        assert list(model) == ["norm", "w"]
        ingot.convert(model, tmp_path / "out.npz")
    assert np.array_equal(np.load(tmp_path / "out.npz")["w"], np.repeat(SCALES, 32, axis=1)[:, :100])


@pytest.mark.parametrize(
    ("change", "saying"),
    [
        ({"w.scales": None}, "component 'scales'"),
        ({"w.scales": SCALES.view(np.int16)}, "I16"),
        ({"w.scales": SCALES[:2]}, "32 bytes"),
        ({"w": SCALES}, "duplicate"),
    ],
)
def test_model_that_does_not_fit(change, saying, tmp_path):
    path = saved(tmp_path, {name: values for name, values in (STORED | change).items() if values is not None})
    with pytest.raises(ingot.Error, match=saying):
        ingot.Schema(TEXT).open(path)


def test_tensor_that_is_not_required_may_be_absent(tmp_path):
    schema = json.loads(TEXT)
    for entry in schema["components"] + schema["tensors"]:
        entry["required"] = False
    assert list(ingot.Schema(json.dumps(schema)).open(saved(tmp_path, {"norm": STORED["norm"]}))) == ["norm"]


def test_schemes_are_those_of_the_command():
    assert list(ingot.schemes()) == ["fp8-block", "fp8", "int4", "nvfp4", "nf4"]
    assert all(ingot.schemes().values())
    assert ", ".join(ingot.schemes()) in run("convert", "in", "out/", "--scheme", "other", status=2).stderr

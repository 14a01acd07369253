"""What each release wrote still opens whole, and programs that were written against it still work."""

import json

import pytest
from released import RELEASES, json_outputs, python_names
from support import options_of

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def recorded(release, name):
    return json.loads((release / name).read_text())


def assert_keeps(now, then, place):
    """Objects may gain fields, the list of dtypes may grow, and messages may be reworded."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), place
        for key in then.keys() - {"message"}:
            assert_keeps(now[key], then[key], f"{place}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then) or (place == "dtypes" and len(now) > len(then)), place
        for i, item in enumerate(then):
            assert_keeps(now[i], item, f"{place}[{i}]")
    else:
        assert now == (pytest.approx(then, rel=1e-12) if isinstance(then, float) else then), place


def test_its_files_give_the_same_values_and_json(release):
    then = recorded(release, "outputs.json")
    for line, now in json_outputs(release, then).items():
        assert_keeps(now, then[line], line)


def test_its_options_remain(release):
    for command, options in recorded(release, "options.json").items():
        assert options.items() <= options_of(command).items()


@pytest.mark.loads_library
def test_its_layouts_and_schemas_give_the_same_values(release):
    from package import ingot

    forms = recorded(release, "forms.json")
    for layout in forms["layouts"]:
        tensor = ingot.Tensor.from_bytes(bytes.fromhex(layout["bytes"]), "I8", (3, 5), layout["json"])
        assert tensor.tolist() == forms["values"]
    components = {name: bytes.fromhex(text) for name, text in forms["components"].items()}
    assert ingot.Schema(forms["schema"]).tensor("w", components).hash() == forms["f32_sha256"]


@pytest.mark.loads_library
def test_its_python_calls_still_bind(release):
    def by_position(parameters):
        return [each for each in parameters if "POSITIONAL" in each[1]]

    names = python_names()
    for name, then in recorded(release, "python.json").items():
        now = names[name]
        old, new = then["parameters"], now["parameters"]
        assert by_position(new)[: len(by_position(old))] == by_position(old), name
        assert all(each in new for each in old), name
        assert all(each in old or "=" in each[0] or each[0].startswith("*") for each in new), name
        assert set(then["fields"]) <= set(now["fields"]) and set(then["bases"]) <= set(now["bases"]), name

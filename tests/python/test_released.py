"""What each release wrote still opens whole, and programs that were written against it still work."""

import json

import pytest
from released import RELEASES, architectures, converted, fields_in, json_outputs, python_names
from support import BUILD, UNDER_WINE, options_of, run, run_json, tensors_of


def releases_with(name):
    """A record holds only what its release had."""
    return pytest.mark.parametrize("release", [r for r in RELEASES if (r / name).exists()], ids=lambda path: path.name)


every_release = releases_with(".")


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


@every_release
def test_its_files_give_the_same_values_and_json(release):
    then = recorded(release, "outputs.json")
    for line, now in json_outputs(release, then).items():
        assert_keeps(now, then[line], line)


@releases_with("fields.json")
@pytest.mark.parametrize("runs_a_model", [False, True], ids=["ingot", "ingot-llama"])
def test_its_other_json_has_the_same_fields(release, runs_a_model):
    if runs_a_model and (UNDER_WINE or not (BUILD / "ingot-llama").exists()):  # It is not built for Windows.
        pytest.skip("this build has no ingot-llama")
    then = recorded(release, "fields.json")
    for line, now in json_outputs(release, [line for line in then if ("--text" in line) == runs_a_model]).items():
        assert_keeps(fields_in(now), then[line], line)


@releases_with("conversions.json")
def test_its_adapters_and_folders_mean_the_same(release):
    for line, then in recorded(release, "conversions.json").items():
        assert_keeps(converted(release, line), then, line)


@releases_with("calibration.gguf")
def test_its_importance_and_correlations_are_used(release, tmp_path):
    """Each changes every matrix of the layer, though a later encoder may choose other codes."""

    def hashes(*words):
        out = tmp_path / "out.gguf"
        assert not run_json("convert", "base.gguf", out, "--type", "Q4_0", "--force", *words, cwd=release)["warnings"]
        return [t["f32_sha256"] for name, t in tensors_of(out).items() if t["dtype"] == "Q4_0" and "blk." in name]

    ways = ["", "--imatrix estimate.gguf", "--imatrix calibration.gguf", "--calibration calibration.gguf"]
    assert [len(set(each)) for each in zip(*(hashes(*way.split()) for way in ways), strict=True)] == [len(ways)] * 7


@releases_with("calibration.gguf")
def test_its_sensitivities_are_used(release):
    words = ["convert", "base.gguf", "out.gguf", "--bits", "6", "--calibration", "calibration.gguf", "--dry-run"]
    assert "chosen by the calibration's probes" in run(*words, cwd=release).stdout


@releases_with("architectures.json")
def test_its_architectures_still_convert(release):
    now = architectures()
    for kind, then in recorded(release, "architectures.json").items():
        assert set(then) <= set(now[kind])


@every_release
def test_its_options_remain(release):
    for command, options in recorded(release, "options.json").items():
        assert options.items() <= options_of(command).items()


@every_release
@pytest.mark.loads_library
def test_its_layouts_and_schemas_give_the_same_values(release):
    from package import ingot

    forms = recorded(release, "forms.json")
    for layout in forms["layouts"]:
        tensor = ingot.Tensor.from_bytes(bytes.fromhex(layout["bytes"]), "I8", (3, 5), layout["json"])
        assert tensor.tolist() == forms["values"]
    components = {name: bytes.fromhex(text) for name, text in forms["components"].items()}
    assert ingot.Schema(forms["schema"]).tensor("w", components).hash() == forms["f32_sha256"]


@every_release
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

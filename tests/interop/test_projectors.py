"""Every vision tower, as a projector, must give in llama.cpp the rows that transformers makes of a picture."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tiny_models
from safetensors.torch import load_file, save_file
from support import dtypes_of, fails, run, run_json
from test_families import error_of, probe, tiny  # noqa: F401

SEEING = [name for name, family in tiny_models.FAMILIES.items() if family.image]
WITHIN = 2e-3  # llama.cpp cuts a picture into patches as F16.


def convert(folder, out, *options):
    return run("convert", folder, out / "text.gguf", "--mmproj", out / "mmproj.gguf", "--force", *options)


def check_rows(probe, folder, expected, out, dtype="F32", within=WITHIN):  # noqa: F811
    """llama.cpp drops the first patch of a tower that has a class token, and ends with that token."""
    convert(folder, out, "--type", dtype)
    (count,), values = probe(out / "text.gguf", "image", out / "mmproj.gguf", folder / "image.ppm")
    rows, wanted = values.reshape(count, -1), np.array(expected["image"])
    assert rows.shape == wanted.shape
    if "v.class_embd" in dtypes_of(out / "mmproj.gguf"):
        rows, wanted = rows[:-1], wanted[1:]
    assert error_of(rows, wanted) <= within


def altered(folder, out, file="config.json", **members):
    """A copy with these members, where `a__b` is b of a, and None removes one."""
    copy = shutil.copytree(folder, out / folder.name, dirs_exist_ok=True) if folder.parent != out else folder
    settings = json.loads((copy / file).read_text()) if (copy / file).exists() else {}
    for path, value in members.items():
        *steps, key = path.split("__")
        place = settings[steps[0]] if steps else settings
        place.pop(key, None)
        place |= {} if value is None else {key: value}
    (copy / file).write_text(json.dumps(settings))
    return copy


def rewrite_tensors(folder, change):
    tensors = {name: values for path in folder.glob("*.safetensors") for name, values in load_file(path).items()}
    for path in folder.glob("*.safetensors*"):
        path.unlink()
    save_file(change(tensors), folder / "model.safetensors")


def keys_of(folder, out):
    convert(folder, out)
    keys = run_json("inspect", out / "mmproj.gguf")["metadata"]
    return {key.removeprefix("clip.vision."): value for key, value in keys.items()}


@pytest.mark.parametrize("name", SEEING)
def test_llama_cpp_sees_what_transformers_does(tmp_path, tiny, probe, name):  # noqa: F811
    folder, expected = tiny(name)
    for dtype, within in {"F32": WITHIN, "BF16": 3e-2, "Q8_0": 5e-2, "Q4_K_M": 5e-3}.items():
        check_rows(probe, folder, expected, tmp_path, dtype, within)
    assert "--mmproj" in run("convert", folder, tmp_path / "alone.gguf").stdout


def llava_with(tower, **members):
    usual = tiny_models.FAMILIES["llava"]
    return replace(usual, config=lambda s: usual.config(s) | members | {"vision_config": tower})


OTHER_LLAVAS = {
    "llava-siglip": llava_with(
        tiny_models.tower(model_type="siglip_vision_model", image_size=56),
        vision_feature_select_strategy="full",
        vision_feature_layer=-1,
    ),
    "llava-early-layer-no-bias": llava_with(
        tiny_models.tower(model_type="clip_vision_model", image_size=56),
        vision_feature_layer=1,
        multimodal_projector_bias=False,
    ),
}


@pytest.mark.parametrize("name", OTHER_LLAVAS)
def test_other_towers_under_llavas_class(tmp_path, tiny, probe, name):  # noqa: F811
    check_rows(probe, *tiny(name, OTHER_LLAVAS[name]), tmp_path)


def test_pixtral_has_llavas_class_and_merges_no_patches(tmp_path, tiny, probe):  # noqa: F811
    import torch
    import transformers

    folder = altered(
        tiny("mistral3")[0],
        tmp_path,
        architectures=["LlavaForConditionalGeneration"],
        model_type="llava",
        vision_feature_select_strategy="full",
        spatial_merge_size=None,
    )
    rewrite_tensors(folder, lambda all_: {k: v for k, v in all_.items() if "merger" not in k and "tor.norm" not in k})
    model = transformers.LlavaForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
    image = tiny_models.write_image(folder, (56, 42), 0)
    line_break = transformers.AutoTokenizer.from_pretrained(folder).convert_tokens_to_ids(["[IMG_BREAK]"])
    with torch.no_grad():
        rows = model.model.get_image_features(image, image_sizes=torch.tensor([[42, 56]])).pooler_output[0]
        lines = [part for line in rows.split(4) for part in (line, model.get_input_embeddings().weight[line_break])]
    check_rows(probe, folder, {"image": torch.cat(lines[:-1]).tolist()}, tmp_path)


# As transformers 4 saved the published models: members that equal its defaults are left out, and some are extra.
PUBLISHED = {
    "qwen25-vl": (
        {
            "in_chans": 3,
            "spatial_patch_size": 14,
            "in_channels": None,
            "rope_parameters": None,
            "hidden_act": None,
            "window_size": None,
        },
        lambda name: name,
    ),
    "qwen35": ({"deepstack_visual_indexes": [8], "rope_parameters": None, "model_type": "qwen3_5"}, lambda name: name),
    "gemma3-vl": (
        {"hidden_act": None, "layer_norm_eps": None, "num_channels": None},
        lambda name: name.replace("vision_tower.", "vision_tower.vision_model."),
    ),
    "mistral3": (
        {"rope_parameters": None, "rope_theta": 10000.0},
        lambda name: name if name.startswith("language_model") else f"model.{name}",
    ),
    "smolvlm": (
        {
            "max_image_size": {"longest_edge": 112},
            "size": {"longest_edge": 448},
            "use_base_siglip": True,
            "hidden_act": None,
        },
        lambda name: name,
    ),
    "llava": (
        {"hidden_act": None, "layer_norm_eps": None, "vocab_size": 32000},
        lambda name: name.replace("vision_tower.", "vision_tower.vision_model."),
    ),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_spellings_give_the_same_projector(tmp_path, tiny, name):  # noqa: F811
    members, rename = PUBLISHED[name]
    convert(tiny(name)[0], tmp_path)
    wanted = (tmp_path / "mmproj.gguf").read_bytes()
    folder = altered(tiny(name)[0], tmp_path, **{f"vision_config__{key}": value for key, value in members.items()})
    rewrite_tensors(folder, lambda tensors: {rename(key): values for key, values in tensors.items()})
    convert(folder, tmp_path)
    assert (tmp_path / "mmproj.gguf").read_bytes() == wanted


@pytest.mark.parametrize(
    ("name", "members", "saying"),
    [
        ("qwen25-vl", {"vision_config__window_size": 56}, "window_size 56"),
        ("qwen25-vl", {"vision_config__fullatt_block_indexes": [1, 2]}, "fullatt_block_indexes"),
        ("qwen25-vl", {"vision_config__fullatt_block_indexes": [1]}, "fullatt_block_indexes"),
        ("qwen25-vl", {"vision_config__spatial_merge_size": 4}, "spatial_merge_size 4"),
        ("qwen3-vl", {"vision_config__temporal_patch_size": 1}, "temporal_patch_size 1"),
        ("qwen3-vl", {"vision_config__deepstack_visual_indexes": [9]}, "deepstack_visual_indexes"),
        ("qwen3-vl", {"vision_config__hidden_act": "relu"}, "hidden_act"),
        ("qwen35", {"vision_config__depth": 3}, "blocks.3."),
        ("gemma3-vl", {"mm_tokens_per_image": 9}, "mm_tokens_per_image 9"),
        ("gemma3-vl", {"vision_config__intermediate_size": 32}, "intermediate_size"),
        ("gemma3-vl", {"vision_config__num_hidden_layers": 4}, "layers.3."),
        ("mistral3", {"vision_config__rope_parameters": {"rope_theta": 100}}, "rope_theta 100"),
        ("mistral3", {"vision_feature_layer": -2}, "vision_feature_layer -2"),
        ("mistral3", {"projector_hidden_act": "silu"}, "projector_hidden_act"),
        ("smolvlm", {"scale_factor": 3}, "scale_factor 3"),
        ("llava", {"vision_feature_select_strategy": "full"}, "vision_feature_select_strategy"),
        ("llava", {"vision_feature_layer": [-2, -3]}, "vision_feature_layer"),
        ("llava", {"vision_config__model_type": "dinov2"}, "dinov2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_llama_cpp_would_ignore_is_refused_and_nothing_is_written(tmp_path, tiny, name, members, saying):  # noqa: F811
    folder = altered(tiny(name)[0], tmp_path, **members)
    fails("convert", folder, tmp_path / "text.gguf", "--mmproj", tmp_path / "mmproj.gguf", saying=saying)
    assert not list(tmp_path.glob("*.gguf"))


def test_colours_come_from_the_file_that_transformers_reads(tmp_path, tiny):  # noqa: F811
    folder = altered(tiny("smolvlm")[0], tmp_path, "processor_config.json", image_seq_len=4)
    assert keys_of(folder, tmp_path)["image_mean"] == pytest.approx([0.48, 0.46, 0.41])
    for settings, mean, deviation in [
        ({}, 0.5, 0.5),
        ({"image_mean": 0.25, "rescale_factor": 2 / 255}, 0.125, 0.25),
        ({"do_normalize": False, "do_rescale": False}, 0, 1 / 255),
    ]:
        keys = keys_of(altered(folder, tmp_path, "processor_config.json", image_processor=settings), tmp_path)
        assert [*keys["image_mean"], *keys["image_std"]] == pytest.approx([mean] * 3 + [deviation] * 3)
        assert keys["preproc_image_size"] == 4 * 364

    altered(folder, tmp_path, "processor_config.json", image_processor={"image_std": [1, 0, 1]})
    arguments = ("convert", folder, tmp_path / "a.gguf", "--mmproj", tmp_path / "b.gguf")
    fails(*arguments, saying=["processor_config.json", "image_std"])
    for name in ("processor_config.json", "preprocessor_config.json"):
        (folder / name).unlink()
    fails(*arguments, saying=["preprocessor_config.json", "missing"])
    assert "--mmproj" in run(*arguments[:3]).stdout


def test_a_list_of_types_shares_a_projector_or_has_one_of_each(tmp_path, tiny):  # noqa: F811
    def planned(projector, *words):
        words = "convert", tiny("gemma3-vl")[0], "{type}.gguf", "--mmproj", projector, *words, "--dry-run"
        outputs = run_json(*words, cwd=tmp_path)["outputs"]
        return {out["files"][0]["path"]: {tensor["dtype"] for tensor in out["tensors"]} - {"F32"} for out in outputs}

    assert planned("p.gguf", "--type", "Q8_0,BF16") == {"Q8_0.gguf": {"Q8_0"}, "BF16.gguf": {"BF16"}, "p.gguf": {"F16"}}
    each = planned("p-{type}.gguf", "--type", "BF16,Q4_K_M,Q6_K")
    assert list(each.items())[3:] == [("p-BF16.gguf", {"BF16"}), ("p-F16.gguf", {"F16"})]
    assert "p.gguf" in planned("p.gguf", "--type", "F16", "--parts", 2, "--part", 1)


def test_a_projector_needs_a_name_of_its_own_and_appears_with_its_model(tmp_path, tiny):  # noqa: F811
    words = "convert", tiny("gemma3-vl")[0], "m.gguf", "--mmproj"
    fails(*words, "./m.gguf", "--force", saying="two outputs have this name", status=2, cwd=tmp_path)
    (tmp_path / "p.gguf").write_text("old")
    fails(*words, "p.gguf", saying=["p.gguf", "--force"], cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["p.gguf"]

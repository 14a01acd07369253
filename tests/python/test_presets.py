"""Each tensor gets the type that llama-quantize gives it."""

import re

import pytest
from llama_models import Model, peer_dry_run, write_imatrix, write_legacy_imatrix
from support import dtypes_of, fails, needs_peer, run, run_json, tensors_of, weights, write_gguf

MODELS = {
    "dense": Model(layers=17),
    "grouped-query": Model(layers=9, kv_heads=2),
    "tied": Model(layers=3, kv_heads=4, tied=True),
    "eight experts": Model(layers=9, experts=8),
    "shared experts": Model("qwen2moe", layers=17, experts=4, shared_expert=True),
    "width 96": Model(layers=8, width=96),
    "width 48": Model(layers=2, width=48, tied=True),
    "falcon": Model("falcon", layers=17, fused=True),
    "70B": Model(layers=80, kv_heads=1),
}


def presets():
    listing = run("quantize", "--help").stdout.split("need --imatrix:")[1].split("COPY")[0]
    return re.findall(r"\w+", listing)


def planned(*words):
    return {tensor["name"]: tensor["dtype"] for tensor in run_json(*words, "--dry-run")["tensors"]}


def test_the_help_lists_every_preset():
    assert len(set(presets())) == 35


@needs_peer
@pytest.mark.parametrize("kind", MODELS)
def test_every_preset_matches_the_peer(tmp_path, kind):
    model = MODELS[kind].write(tmp_path / "in.gguf")
    weighted = ["--imatrix", write_legacy_imatrix(tmp_path / "imatrix.dat", MODELS[kind].importance())]
    changed_by_importance = ["IQ3_XXS", "IQ4_NL", "IQ4_XS", "Q4_0", "Q5_0"]
    known = [name for name in presets() if name != "Q2_0"]  # The peer is older than that.
    for preset, flags in [(name, weighted) for name in known] + [(name, []) for name in changed_by_importance]:
        wanted = peer_dry_run(*flags, model, preset)
        if wanted is None:
            # The peer stops at rows that are not blocks of 32, where later builds fall back to F16.
            assert MODELS[kind].width % 32 or preset == "Q1_0"
            if preset == "Q1_0":
                fails("quantize", *flags, model, preset, saying="is not a multiple of")
            else:
                assert set(planned("quantize", *flags, model, preset).values()) == {"F16", "F32"}
            continue
        assert list(planned("quantize", *flags, model, preset).items()) == list(wanted.items()), preset
        if flags:
            assert planned("convert", model, tmp_path / "out.gguf", "--preset", preset, *flags) == wanted, preset


@needs_peer
@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3", "olmo", "deci"])
def test_which_models_of_80_layers_count_as_70b(tmp_path, architecture):
    model = Model(architecture, layers=80).write(tmp_path / "in.gguf")
    assert planned("quantize", model, "Q3_K_S") == peer_dry_run(model, "Q3_K_S")


def test_a_name_that_is_only_a_preset_mixes_and_a_dtype_does_not(tmp_path):
    model = Model(layers=8).write(tmp_path / "in.gguf")
    mixed = planned("convert", model, tmp_path / "out.gguf", "--type", "q4_k_m")
    raised = {name for name, dtype in mixed.items() if dtype == "Q6_K"}
    assert raised == {"output.weight"} | {
        f"blk.{i}.{role}.weight" for i in (0, 3, 6, 7) for role in ("attn_v", "ffn_down")
    }
    assert planned("convert", model, tmp_path / "out.gguf", "--preset", "Q4_K") == mixed
    assert set(planned("convert", model, tmp_path / "out.gguf", "--type", "Q4_K").values()) == {"Q4_K", "F32"}


def test_a_preset_is_recorded_and_its_fallbacks_explained(tmp_path):
    model, out = Model(width=96).write(tmp_path / "in.gguf"), tmp_path / "out.gguf"
    result = run("convert", model, out, "--type", "Q4_K_M")
    assert "bits per weight" in result.stdout
    assert "falls back to Q5_0: its row length 96" in result.stderr
    assert dtypes_of(out)["output.weight"] == "Q8_0"
    assert run_json("inspect", out)["metadata"]["general.file_type"] == 15


def test_wrong_requests_are_named(tmp_path):
    model, out = Model().write(tmp_path / "in.gguf"), tmp_path / "out.gguf"
    fails("convert", model, out, "--preset", "Q4_K_X", saying="unknown preset 'Q4_K_X'", status=2)
    fails("convert", model, out, "--preset", "Q4_K_M", "--type", "F16", saying="only one of", status=2)
    fails("convert", model, out, "--type", "IQ2_M", saying=["needs an importance matrix", "--imatrix"])
    fails("convert", model, tmp_path / "out.safetensors", "--type", "Q4_K_M", saying="cannot hold")
    assert [path.name for path in tmp_path.iterdir()] == ["in.gguf"]


@pytest.mark.parametrize(("preset", "is_wide"), [("IQ3_XXS", True), ("Q3_K_M", False)])
def test_the_grid_presets_search_their_k_formats_widely(preset, is_wide, tmp_path):
    model = Model(layers=1)
    source, importance = model.write(tmp_path / "in.gguf"), write_imatrix(tmp_path / "i.gguf", model.importance())

    def output_weight(*options):
        run("quantize", "--imatrix", importance, source, tmp_path / "out.gguf", preset, *options)
        return tensors_of(tmp_path / "out.gguf")["output.weight"]

    assert (output_weight() == output_weight("--effort", "best")) == is_wide


# ---- What llama-quantize has done since the peer's build


def types_with(tmp_path, shapes, *words, architecture="llama"):
    """Those of `shapes`, in a model that has them too. `convert` must agree wherever it has the options."""
    kind = Model(architecture, layers=1)
    tensors = kind.tensors() | {name: weights(*shape) for name, shape in shapes.items()}
    model = write_gguf(tmp_path / "in.gguf", tensors, architecture, kind.describe)
    types = planned("quantize", model, *words)
    if len(words) == 1:
        assert planned("convert", model, tmp_path / "out.gguf", "--preset", *words) == types
    return [types[name] for name in shapes]


@pytest.mark.parametrize(
    ("architecture", "name", "dtype", "elsewhere"),
    [
        ("llama", "blk.0.engram_gate", "F32", "F32"),
        ("llama", "blk.0.indexer.k_proj", "F32", "F32"),
        ("llama", "a.conv1d.0", "F32", "F32"),
        ("llama", "mm.a.conv1d.0", "Q4_0", "Q4_0"),
        ("glm5-next", "blk.0.hc_attn_fn", "F32", "Q4_0"),
        ("glm5-next", "blk.0.attn_q_a", "Q8_0", "Q4_0"),
        ("metis16", "cont_up", "F32", "Q4_0"),
        ("muse-spark", "blk.0.ffn_latent_up", "Q8_0", "Q4_0"),
    ],
)
def test_some_weights_are_spared(tmp_path, architecture, name, dtype, elsewhere):
    shapes = {name + ".weight": (4, 256)}
    assert types_with(tmp_path, shapes, "Q4_0", architecture=architecture) == [dtype]
    assert types_with(tmp_path, shapes, "Q4_0", architecture="qwen2") == [elsewhere]


def test_mxfp4_goes_only_to_experts(tmp_path):
    shapes = {"blk.0.ffn_up_exps.weight": (2, 4, 256), "blk.0.attn_k_b.weight": (4, 4, 128)}
    assert types_with(tmp_path, shapes, "MXFP4_MOE") == ["MXFP4", "Q8_0"]


def test_q2_0_mixes_as_the_ternary_presets_do(tmp_path):
    widths = {"token_embd": 256, "output": 256, "blk.0.attn_q": 256, "blk.0.ffn_down": 96}
    shapes = {name + ".weight": (4, width) for name, width in widths.items()}
    assert types_with(tmp_path, shapes, "41") == ["Q4_K", "Q6_K", "Q2_0", "Q4_0"]


def test_pure_turns_off_only_the_mix(tmp_path):
    shapes = {"output.weight": (4, 256), "blk.0.attn_v.weight": (4, 256), "blk.0.ffn_down.weight": (4, 96)}
    words = "Q4_K_M", "--pure", "--tensor-type", "attn_v=q8_0", "--max-buffer-size", 64
    assert types_with(tmp_path, shapes, *words) == ["Q4_K", "Q8_0", "Q5_0"]


def test_a_pattern_may_single_out_the_embedding_for_each_layer(tmp_path):
    shapes = {"token_embd.weight": (4, 256), "per_layer_token_embd.weight": (4, 256)}
    words = "Q4_K_M", "--token-embedding-type", "q8_0", "--tensor-type", "token_embd=q4_0"
    assert types_with(tmp_path, shapes, *words) == ["Q8_0", "Q4_0"]


@pytest.mark.parametrize("dtype", ["F16", "Q8_0"])
def test_a_projector_keeps_the_floats_that_llama_cpp_needs(tmp_path, dtype):
    kept = {"v.position_embd.weight": (16, 64), "v.blk.0.ln1.weight": (64,), "mm.0.bias": (64,)}
    shapes = kept | {"v.blk.0.attn_q.weight": (64, 64), "mm.input_projection.weight": (64, 64)}
    model = write_gguf(tmp_path / "in.gguf", {name: weights(*shape) for name, shape in shapes.items()}, "clip")
    result = run_json("convert", model, tmp_path / "out.gguf", "--type", dtype)
    assert [tensor["dtype"] for tensor in result["tensors"]] == ["F32", "F32", "F32", dtype, "F16"]
    assert result["notes"] == []

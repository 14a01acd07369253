"""--lora and --base, against the formulas. tests/interop has PEFT and llama.cpp as judges."""

import ctypes
import json
import os
import platform
import sys
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
from adapters import DOWN, Q, factors, product, write_adapter
from checkpoint_support import LLAMA_LAYERS, write_quantized_llama
from hf_folders import byte_level_tokenizer, llama_tensors, write_folder
from llama_models import keys_of
from package import ingot
from safetensors.numpy import load_file, save_file
from support import dtypes_of, fails, read_gguf, run, weights

K = "model.layers.0.self_attn.k_proj"
SUMS = factors(Q, 32, 32) | factors(K, 16, 32, seed=1) | factors(DOWN, 32, 64, seed=2)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def base(tmp_path):
    return write_folder(tmp_path / "base")


@pytest.fixture
def adapter(tmp_path):
    return write_adapter(tmp_path / "adapter", SUMS)


def merged(base, *adapters):
    run("convert", base, "out.safetensors", "--force", "--type", "F32", *(f"--lora={path}" for path in adapters))
    return load_file("out.safetensors")


def assert_close(got, wanted):
    assert got.keys() == wanted.keys()
    for name in wanted:
        np.testing.assert_allclose(got[name], wanted[name], rtol=1e-5, atol=1e-6, err_msg=name)


def with_sums(tensors, scale, sums=SUMS):
    modules = {name.removesuffix(".lora_A.weight") for name in sums if "lora_A" in name}
    return tensors | {f"{name}.weight": tensors[f"{name}.weight"] + scale * product(sums, name) for name in modules}


@pytest.mark.parametrize(
    ("settings", "suffix", "scale"),
    [
        ({}, "", 2),
        ({}, "=-0.25", -0.5),
        ({"use_rslora": True}, "", 4),
        ({"lora_alpha": 1.5, "new_thing": None}, "", 0.375),
    ],
)
def test_sums_are_scaled(base, tmp_path, settings, suffix, scale):
    adapter = write_adapter(tmp_path / "lr=0.001", SUMS, **settings)
    assert_close(merged(base, f"{adapter}{suffix}"), with_sums(llama_tensors(), scale))


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the modes' numbers are x86's")
@pytest.mark.parametrize("mode", [0x400, 0x800], ids=["downward", "upward"])
def test_a_scale_does_not_depend_on_the_callers_rounding_mode(base, tmp_path, mode):
    adapter, libm = write_adapter(tmp_path / "a", SUMS, lora_alpha=0.7), ctypes.CDLL("libm.so.6")
    ingot.convert(base, "usual.safetensors", lora=adapter, type="F32")
    assert libm.fesetround(mode) == 0
    try:
        ingot.convert(base, "other.safetensors", lora=adapter, type="F32")
        assert libm.fegetround() == mode
    finally:
        libm.fesetround(0)
    assert Path("other.safetensors").read_bytes() == Path("usual.safetensors").read_bytes()


def test_the_first_pattern_that_matches_counts(base, tmp_path):
    sums = factors(Q, 32, 32, rank=2) | factors(DOWN, 32, 64)
    alphas = {"proj": 100, r"self_attn\.[qk]_proj": 6, "q_proj": 50, "mlp.down_proj": 12, ".*": 70}
    got = merged(base, write_adapter(tmp_path / "a", sums, rank_pattern={"q_proj": 2}, alpha_pattern=alphas))
    assert_close(got, with_sums(llama_tensors(), 3, sums))


def test_adapters_add_up(base, adapter, tmp_path):
    other = factors(Q, 32, 32, seed=5)
    got = merged(base, adapter, f"{write_adapter(tmp_path / 'other', other)}=0.5")
    assert_close(got, with_sums(with_sums(llama_tensors(), 2), 1, other))


@pytest.mark.parametrize("dora", [False, True])
def test_a_large_weight_has_the_same_bytes_everywhere(tmp_path, dora):
    """It spans many panels, and its rows end inside a vector."""
    weight, sums = weights(700, 4099), factors("w", 700, 4099, rank=5)
    save_file({"w.weight": weight}, "base.safetensors")
    lengths = {"w.lora_magnitude_vector": 1 + weights(700)} if dora else {}
    write_adapter(tmp_path / "a", sums | lengths, r=5, lora_alpha=5, use_dora=dora)
    wanted = weight + product(sums, "w")
    for magnitudes in lengths.values():
        wanted *= (magnitudes / np.linalg.norm(wanted, axis=1))[:, None]
    first = merged("base.safetensors", "a")
    assert_close(first, {"w.weight": wanted})
    for isa, threads in [("portable", 3), ("avx2", 1)]:
        words = ["--lora", "a", "--threads", threads]
        run("convert", "base.safetensors", f"{isa}.safetensors", *words, env=os.environ | {"INGOT_ISA": isa})
        assert load_file(f"{isa}.safetensors")["w.weight"].tobytes() == first["w.weight"].tobytes()


@pytest.mark.parametrize("out", ["out/", "out.gguf"])
def test_a_merged_weight_keeps_its_type(adapter, tmp_path, out):
    base = write_folder(tmp_path / "base", llama_tensors(dtype=ml_dtypes.bfloat16))
    run("convert", base, "plain-" + out)
    run("convert", base, out, "--lora", adapter)
    assert dtypes_of(out) == dtypes_of("plain-" + out)


def test_every_pairing_of_names_gives_the_same_model(base, adapter, tmp_path):
    write_folder(
        tmp_path / "by-hand", {name: values.astype("float32") for name, values in with_sums(llama_tensors(), 2).items()}
    )
    run("convert", "by-hand", "wanted.gguf")
    run("convert", base, "base.gguf")
    run("convert", adapter, "adapter.gguf", "--base", base)
    run("convert", adapter, "again.gguf", "--base", "base.gguf")
    assert_close(read_gguf("again.gguf"), read_gguf("adapter.gguf"))
    for model in (base, "base.gguf"):
        for lora in (adapter, "adapter.gguf"):
            run("convert", model, "out.gguf", "--lora", lora, "--force")
            assert_close(read_gguf("out.gguf"), read_gguf("wanted.gguf"))


@pytest.mark.parametrize("model_type", ["gemma2", "gemma3_text"])
def test_a_stored_copy_of_a_tied_head_changes_nothing(adapter, tmp_path, model_type):
    """llama.cpp's model leaves the copy out, which moves every later weight up a place."""
    norms = ["pre_feedforward_layernorm", "post_feedforward_layernorm"]
    extra = dict.fromkeys(norms, 32) | (
        {} if model_type == "gemma2" else {"self_attn.q_norm": 8, "self_attn.k_norm": 8}
    )
    tensors = llama_tensors() | {f"model.layers.0.{name}.weight": weights(size) for name, size in extra.items()}
    del tensors["lm_head.weight"]
    settings = {"architectures": None, "model_type": model_type, "tie_word_embeddings": True, "head_dim": 8}
    settings |= {"query_pre_attn_scalar": 8, "hidden_act": "gelu_pytorch_tanh"}
    for name, head in (("without", {}), ("with", {"lm_head.weight": tensors["model.embed_tokens.weight"].copy()})):
        run("convert", adapter, f"{name}.gguf", "--base", write_folder(tmp_path / name, tensors | head, **settings))
    assert_close(read_gguf("with.gguf"), read_gguf("without.gguf"))


@pytest.mark.parametrize("wrapper", ["_orig_mod", "_checkpoint_wrapped_module", "_fsdp_wrapped_module"])
def test_a_base_may_have_wrapped_layers(base, adapter, tmp_path, wrapper):
    wrapped = {name.replace(".0.", f".0.{wrapper}."): values for name, values in llama_tensors().items()}
    got = merged(write_folder(tmp_path / "wrapped", wrapped), adapter)
    assert_close({name.replace(f".{wrapper}", ""): values for name, values in got.items()}, merged(base, adapter))


def test_a_quantized_base_is_decoded_first(adapter, tmp_path):
    write_quantized_llama(tmp_path / "gptq", LLAMA_LAYERS["Q4_0"])
    run("convert", "gptq", "plain.safetensors", "--type", "F32")
    plain = load_file("plain.safetensors")
    sums = factors(Q, *plain[Q + ".weight"].shape)
    run("convert", "gptq", "out/", "--lora", write_adapter(adapter, sums), "--type", "F32")
    assert_close(load_file("out/model.safetensors"), with_sums(plain, 2, sums))
    assert "quantization_config" not in (tmp_path / "out/config.json").read_text()


def test_new_tokens_bring_their_tokenizer(tmp_path):
    tensors = llama_tensors()
    del tensors["lm_head.weight"]
    base = write_folder(tmp_path / "base", tensors, tie_word_embeddings=True)
    (base / "chat_template.jinja").write_text("old")
    saved = {"model.embed_tokens.weight": weights(266, 32, seed=8), "lm_head.weight": weights(266, 32, seed=9)}
    adapter = write_adapter(tmp_path / "a", saved, modules_to_save=["embed_tokens", "lm_head"])
    tokenizer = byte_level_tokenizer()
    tokenizer["added_tokens"].append({"id": 265, "content": "<new>", "special": True})
    (adapter / "tokenizer.json").write_text(json.dumps(tokenizer))
    (adapter / "tokenizer_config.json").write_text('{"chat_template": "new"}')
    run("convert", base, "out/", "--lora", adapter)
    config = json.loads((tmp_path / "out/config.json").read_text())
    assert (config["vocab_size"], config["tie_word_embeddings"]) == (266, False)
    assert sorted(os.listdir("out")) == ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    assert_close(load_file("out/model.safetensors"), tensors | saved)
    assert "no tokenizer" not in run("convert", base, "out.gguf", "--lora", adapter).stderr
    keys = keys_of("out.gguf")
    assert (keys["tokenizer.ggml.tokens"][1][265], keys["tokenizer.chat_template"][1]) == ("<new>", "new")


def test_the_spare_copies_that_peft_saves_with_new_tokens_are_passed_over(base, tmp_path):
    trained = {"model.embed_tokens.weight": weights(266, 32, seed=8), "lm_head.weight": weights(266, 32, seed=9)}
    spares = {name.replace("weight", "modules_to_save.weight"): values for name, values in trained.items()}
    spares |= {name.replace("weight", "original_module.weight"): weights(266, 32) for name in trained}
    adapter = write_adapter(tmp_path / "a", trained | spares, modules_to_save=["embed_tokens", "lm_head"])
    assert_close(merged(base, adapter), llama_tensors() | trained)
    assert "266 tokens but no tokenizer" in run("convert", base, "out.gguf", "--lora", adapter).stderr
    fails("convert", base, "x.gguf", "--lora", write_adapter(adapter, spares), saying="lm_head.weight")


@pytest.mark.parametrize("prefix", ["_orig_mod.", "module._orig_mod."])
def test_an_adapter_may_be_saved_from_a_wrapped_model(base, adapter, prefix):
    file = adapter / "adapter_model.safetensors"
    save_file({prefix + name: values for name, values in load_file(file).items()}, file)
    assert_close(merged(base, adapter), with_sums(llama_tensors(), 2))


def test_an_adapter_may_lie_beside_its_base(base):
    write_adapter(base, SUMS)
    result = run("convert", base, "out/", "--lora", base)
    assert_close(load_file("out/model.safetensors"), with_sums(llama_tensors(), 2))
    assert not [name for name in os.listdir("out") if "adapter" in name] and "adapter" not in result.stderr


def test_parts_of_different_merges_do_not_mix(base, adapter):
    for part, lora in enumerate([adapter, f"{adapter}=0.5"], 1):
        run("convert", base, "out.gguf", "--lora", lora, "--parts", 2, "--part", part)
    fails("inspect", "out-00001-of-00002.gguf", saying="mismatch")


@pytest.mark.parametrize(
    ("tensors", "settings", "saying"),
    [
        (factors(Q, 32, 48), {}, [Q + ".lora_A.weight", "[32, 48]", "[32, 32]"]),
        (factors("model.layers.1.mlp.up_proj", 64, 32), {}, ["layers.1.mlp.up_proj.lora_A", "base has no"]),
        (factors(Q, 32, 32, rank=2), {}, [Q, "rank is 2"]),
        ({Q + ".lora_A.weight": weights(4, 32)}, {}, ["lacks", Q + ".lora_B.weight"]),
        ({Q + ".lora_B.weight": weights(32, 4)}, {}, ["lacks", Q + ".lora_A.weight"]),
        (SUMS | {Q + ".lora_E": weights(4, 1)}, {}, [Q + ".lora_E", "no part of"]),
        (SUMS | {Q + ".lora_B.bias": weights(32)}, {}, [Q + ".bias", "base has no"]),
        (SUMS | {"score.weight": weights(2, 32)}, {}, ["score.weight", "base has no"]),
        (SUMS | {"model.norm.weight": weights(16)}, {}, ["model.norm.weight", "[16]"]),
        ({"lm_head.weight": weights(266, 32)}, {}, ["lm_head.weight", "266 tokens"]),
        (SUMS, {"use_dora": True}, ["lora_magnitude_vector"]),
        (SUMS, {"init_lora_weights": "pissa_niter_4"}, ["pissa_niter_4", "alters the base", "lora_"]),
        (SUMS, {"alora_invocation_tokens": [1, 2]}, ["alora_invocation_tokens"]),
        (SUMS, {"new_thing": True}, ["new_thing"]),
        (SUMS, {"peft_type": "LOHA"}, ["LOHA"]),
        (SUMS, {"alpha_pattern": {"(": 2}}, ["alpha_pattern", "regular expression"]),
        ({}, {}, ["no tensors"]),
    ],
)
def test_an_adapter_that_does_not_fit_is_refused(base, tmp_path, tensors, settings, saying):
    fails("convert", base, "out.gguf", "--lora", write_adapter(tmp_path / "a", tensors, **settings), saying=saying)
    assert not os.path.exists("out.gguf")


def test_a_whole_model_is_no_adapter(base):
    fails("convert", base, "out.gguf", "--lora", base, saying="no LoRA adapter")
    (base / "adapter_config.json").write_text("{}")
    fails("convert", base, "out.gguf", "--lora", base, saying="no part of")


def test_an_adapter_is_not_overwritten(base, adapter):
    words = ["--lora", adapter, "--force"]
    fails("convert", base, adapter / "adapter_model.safetensors", *words, saying="same file")


# ---- kohya


def kohya(name, rows, shape, seed=0):
    down, up = weights(2, *shape, seed=seed), weights(rows, 2, *[1] * (len(shape) - 1), seed=seed + 1)
    change = (up.reshape(rows, 2) @ down.reshape(2, -1)).reshape(rows, *shape) * 3
    return {f"{name}.lora_down.weight": down, f"{name}.lora_up.weight": up, f"{name}.alpha": np.array(6, "f2")}, change


@pytest.mark.parametrize(
    ("name", "module", "shape"),
    [
        ("lora_unet_down_blocks_1_attentions_0_proj_in", "down_blocks.1.attentions.0.proj_in", (8,)),
        ("lora_unet_down_blocks_1_attentions_0_proj_in", "model.diffusion_model.input_blocks.4.1.proj_in", (8, 1, 1)),
        ("lora_unet_up_blocks_2_resnets_1_conv2", "model.diffusion_model.output_blocks.7.0.out_layers.3", (8, 3, 3)),
        ("lora_unet_up_blocks_1_upsamplers_0_conv", "model.diffusion_model.output_blocks.5.2.conv", (8, 3, 3)),
        ("lora_unet_down_blocks_0_downsamplers_0_conv", "model.diffusion_model.input_blocks.3.0.op", (8, 3, 3)),
        ("lora_unet_middle_block_1_proj_out", "mid_block.attentions.0.proj_out", (8,)),
        (
            "lora_te_text_model_encoder_layers_0_mlp_fc1",
            "cond_stage_model.transformer.text_model.encoder.layers.0.mlp.fc1",
            (8,),
        ),
        ("lora_te1_text_model_encoder_layers_0_mlp_fc1", "encoder.layers.0.mlp.fc1", (8,)),
    ],
)
def test_kohya_names_find_their_modules(name, module, shape):
    tensors, change = kohya(name, 6, shape)
    save_file(tensors, "lora.safetensors")
    save_file({module + ".weight": weights(6, *shape)}, "base.safetensors")
    assert_close(merged("base.safetensors", "lora.safetensors"), {module + ".weight": weights(6, *shape) + change})


def test_kohya_sums_for_another_network_are_named():
    own = kohya("lora_unet_a", 6, (8,))[0]
    save_file({"a.weight": weights(6, 8)}, "base.safetensors")
    save_file(own | kohya("lora_te_b", 6, (8,))[0], "both.safetensors")
    assert "lora_te_" in run("convert", "base.safetensors", "out.npz", "--lora", "both.safetensors").stderr
    save_file(own | kohya("lora_unet_b", 6, (8,))[0], "misfit.safetensors")
    fails("convert", "base.safetensors", "no.npz", "--lora", "misfit.safetensors", saying="lora_unet_b")


# ---- Adapters for llama.cpp


def test_an_adapter_finds_the_base_that_it_names(base, adapter):
    write_adapter(adapter, SUMS, base_model_name_or_path=str(base))
    assert "the adapter alone" in run("convert", adapter, "out.gguf").stdout
    fails("convert", "out.gguf", "back/", "--hf-names", saying="an adapter has no way back")
    keys, tensors = keys_of("out.gguf"), read_gguf("out.gguf")
    assert (keys["general.architecture"][1], keys["general.type"][1], keys["adapter.type"][1]) == (
        "llama",
        "adapter",
        "lora",
    )
    assert keys["adapter.lora.alpha"] == ([gguf.GGUFValueType.FLOAT32], 8)
    assert np.array_equal(tensors["blk.0.ffn_down.weight.lora_a"], SUMS[DOWN + ".lora_A.weight"])
    paired = SUMS[K + ".lora_B.weight"].reshape(2, 2, 4, 4).swapaxes(1, 2).reshape(16, 4)
    assert np.array_equal(tensors["blk.0.attn_k.weight.lora_b"], paired)
    run("convert", adapter, "half.gguf", "--type", "F16")
    assert set(dtypes_of("half.gguf").values()) == {"F16"}


def test_what_llama_cpp_cannot_adapt_is_refused(base, tmp_path):
    dora = write_adapter(
        tmp_path / "dora", factors(Q, 32, 32) | {Q + ".lora_magnitude_vector": weights(32)}, use_dora=True
    )
    fails("convert", dora, "out.gguf", "--base", base, saying=[Q, "DoRA", "--lora"])
    saved = write_adapter(tmp_path / "saved", SUMS | {"model.norm.weight": weights(32)})
    fails("convert", saved, "out.gguf", "--base", base, saying=["model.norm.weight", "--lora"])
    lost = write_adapter(tmp_path / "lost", SUMS, base_model_name_or_path="/nowhere/base")
    fails("convert", lost, "out.gguf", saying=["/nowhere/base", "--base"])
    fails("convert", lost, "out.safetensors", "--base", base, saying="--base is for", status=2)


@pytest.mark.loads_library
def test_python_takes_adapters(base, adapter):
    import ingot

    for lora, scale in [(adapter, 2), ([adapter, (adapter, 0.5)], 3), ({str(adapter): -1}, -2)]:
        ingot.convert(base, "out.safetensors", lora=lora, force=True)
        assert_close(load_file("out.safetensors"), with_sums(llama_tensors(), scale))
    assert len(ingot.convert(adapter, "out.gguf", base=base).tensors) == 6

"""Folders as people publish and save them, on the way to llama.cpp. tests/interop runs each family there."""

import dataclasses
import sys

import numpy as np
import pytest
from checkpoint_support import LLAMA_LAYERS, config_of, write_quantized_llama
from hf_folders import llama_tensors, write_folder
from llama_models import keys_of
from package import ingot
from safetensors.numpy import load_file, save_file
from support import COMMAND, ROOT, fails, read_gguf, run, run_json, weights

EMBEDDING, HEAD, LAYER = "model.embed_tokens.weight", "lm_head.weight", "model.layers.0."
EXPERTS = 11
MIXTRAL = {"architectures": ["MixtralForCausalLM"], "num_local_experts": EXPERTS}
GEMMA2 = {"architectures": ["Gemma2ForCausalLM"], "head_dim": 8, "query_pre_attn_scalar": 8}


def without(tensors, *parts):
    return {name: values for name, values in tensors.items() if not any(part in name for part in parts)}


def mixtral_tensors():
    tensors = without(llama_tensors(), ".mlp.") | {LAYER + "block_sparse_moe.gate.weight": weights(EXPERTS, 32)}
    for i in range(EXPERTS):
        for k, (name, shape) in enumerate({"w1": (64, 32), "w2": (32, 64), "w3": (64, 32)}.items()):
            tensors[f"{LAYER}block_sparse_moe.experts.{i}.{name}.weight"] = weights(*shape, seed=3 * i + k)
    return tensors


def gemma2_tensors():
    return llama_tensors() | {f"{LAYER}{side}_feedforward_layernorm.weight": weights(32) for side in ("pre", "post")}


@pytest.fixture
def convert(tmp_path):
    """Gives the output's tensors, its keys, and all that was said."""

    def convert(tensors=None, **settings):
        out = tmp_path / "out.gguf"
        result = run("convert", write_folder(tmp_path / "tiny", tensors, **settings), out, "--force")
        return read_gguf(out), {key: value for key, (_, value) in keys_of(out).items()}, result.stdout + result.stderr

    return convert


def test_the_command_python_and_the_manual_list_the_same():
    listed = run_json("architectures")
    assert listed == [dataclasses.asdict(row) for row in ingot.architectures()]
    assert {"name": "gemma3", "hf_class": "Gemma3ForCausalLM", "model_type": "gemma3_text"}.items() <= next(
        row for row in listed if row["hf_class"] == "Gemma3ForCausalLM"
    ).items()
    assert len(run("architectures").stdout.splitlines()) == len(listed) + 1
    sys.path.append(str(ROOT / "scripts"))
    from architectures import PAGE, current_page

    assert PAGE.read_text() == current_page(COMMAND), "run scripts/architectures.py"


@pytest.mark.parametrize("classes", [["MyOwnForCausalLM"], ["MyOwnModel"], None])
def test_an_unknown_class_converts_by_its_model_type(convert, classes):
    tensors, keys, said = convert(architectures=classes, model_type="llama")
    assert keys["general.architecture"] == "llama" and "model_type" in said
    np.testing.assert_equal(tensors, convert()[0])


def test_the_model_type_outranks_a_class_that_contradicts_it(convert):
    assert convert(model_type="granite")[1]["general.architecture"] == "granite"


def test_another_task_of_a_known_model_type_keeps_its_names(convert):
    stored = without(llama_tensors(), HEAD) | {"score.weight": weights(2, 32)}
    tensors, _, said = convert(stored, architectures=["LlamaForSequenceClassification"], model_type="llama")
    assert tensors.keys() == stored.keys() and "keep their names" in said


@pytest.mark.parametrize(
    "respell",
    [
        lambda name: "_orig_mod." + name,
        lambda name: "module." + name,
        lambda name: "base_model.model." + name,
        lambda name: name.replace("layers.0.", "layers.0._orig_mod._checkpoint_wrapped_module."),
        lambda name: name.replace("model.", "model.language_model."),
    ],
)
def test_what_wrappers_add_to_names_is_taken_off(convert, respell):
    np.testing.assert_equal(convert({respell(name): x for name, x in llama_tensors().items()})[0], convert()[0])


def test_a_tied_model_may_store_only_its_head(convert):
    tensors = convert(without(llama_tensors(), EMBEDDING), tie_word_embeddings=True)[0]
    np.testing.assert_array_equal(tensors["token_embd.weight"], llama_tensors()[HEAD])
    assert "output.weight" not in tensors


def test_gemma_loses_a_head_that_repeats_its_embedding_and_gains_one_in_its_norms(convert):
    stored = gemma2_tensors()
    tensors = convert(stored | {HEAD: stored[EMBEDDING]}, **GEMMA2)[0]
    assert "output.weight" not in tensors
    np.testing.assert_array_equal(tensors["output_norm.weight"], stored["model.norm.weight"] + 1)


def test_a_window_that_is_listed_by_layer_goes_back(tmp_path, convert):
    stored = without(gemma2_tensors(), HEAD)
    for layer in "12":
        stored |= renamed(stored, "layers.0.", f"layers.{layer}.")
    convert(stored, **GEMMA2, num_hidden_layers=3)
    ingot.edit(tmp_path / "out.gguf", set={"gemma2.attention.sliding_window_pattern": np.array([True, True, False])})
    run("convert", tmp_path / "out.gguf", f"{tmp_path}/back/", "--hf-names")
    assert config_of(tmp_path / "back")["layer_types"] == ["sliding_attention"] * 2 + ["full_attention"]


def test_what_changes_nothing_is_left_out_with_a_note(convert):
    spare = {"self_attn.rotary_emb.inv_freq": weights(4), "self_attn.k_scale": weights(1)}
    spare |= {"mlp.down_proj.bias": np.zeros(32, "float16")}
    tensors, _, said = convert(llama_tensors() | {LAYER + name: x for name, x in spare.items()}, mlp_bias=False)
    assert "left out 2 tensor(s)" in said and "biases of zeros" in said
    np.testing.assert_equal(tensors, convert()[0])


def test_rope_scaling_takes_the_place_of_rope_parameters(convert):
    ropes = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6}}
    ropes |= {"rope_scaling": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}}
    _, keys, said = convert(**ropes, rope_theta=1e6)
    assert [keys[f"llama.rope.{key}"] for key in ("freq_base", "scaling.type", "scaling.factor")] == [1e6, "yarn", 4]
    assert "rope_theta" not in said
    _, keys, said = convert(**ropes)
    assert keys["llama.rope.freq_base"] == 10000 and "rope_theta" in said
    assert convert(**ropes | {"rope_scaling": {}})[1]["llama.rope.freq_base"] == 1e6


@pytest.mark.parametrize("settings", [{"is_causal": False}, {"use_bidirectional_attention": True}])
def test_attention_that_is_not_causal(convert, settings):
    assert convert(**settings)[1]["llama.attention.causal"] is False
    assert "llama.attention.causal" not in convert()[1]


def test_an_unknown_setting_is_named(convert):
    said = convert(logit_multiplier=2, rope_scaling={"type": "linear", "factor": 2, "twist": 1}, use_cache=True)[2]
    assert "logit_multiplier, rope.twist" in said and "use_cache" not in said


def test_experts_are_stacked_by_number_in_any_form_and_go_back(tmp_path, convert):
    stored = mixtral_tensors()
    gate, down, up = (
        np.stack([stored[f"{LAYER}block_sparse_moe.experts.{i}.w{k}.weight"] for i in range(EXPERTS)]) for k in "123"
    )
    fused = {name.replace("block_sparse_moe", "mlp"): x for name, x in without(stored, ".experts.").items()}
    fused |= {LAYER + "mlp.experts.gate_up_proj": np.concatenate([gate, up], 1), LAYER + "mlp.experts.down_proj": down}
    stacked = without(stored, ".experts.")
    for name, values in {"gate": gate, "up": up, "down": down}.items():
        stacked[f"{LAYER}block_sparse_moe.switch_mlp.{name}_proj.weight"] = values
    for form in (stored, fused, stacked):
        tensors = convert(form, **MIXTRAL)[0]
        for name, wanted in {"gate": gate, "up": up, "down": down}.items():
            np.testing.assert_array_equal(tensors[f"blk.0.ffn_{name}_exps.weight"], wanted)
    run("convert", tmp_path / "out.gguf", f"{tmp_path}/back/", "--hf-names")
    np.testing.assert_equal(load_file(tmp_path / "back/model.safetensors"), stored)


def test_quantized_experts_keep_their_codes(tmp_path):
    rng, stored = np.random.default_rng(0), mixtral_tensors()
    tensors = without(stored, ".experts.")
    for name in stored.keys() - tensors.keys():
        layer = LLAMA_LAYERS["Q4_0"](rng, *stored[name].shape)
        tensors |= layer.named(name.removesuffix(".weight"))
    folder = write_folder(tmp_path / "tiny", tensors, quantization_config=layer.settings, **MIXTRAL)
    run("convert", folder, tmp_path / "f32.gguf", "--type", "F32")
    assert "lossless" in run("convert", folder, tmp_path / "codes.gguf", "--type", "lossless").stdout
    assert ingot.open(tmp_path / "codes.gguf")["blk.0.ffn_up_exps.weight"].dtype.name == "Q4_0"
    np.testing.assert_equal(read_gguf(tmp_path / "codes.gguf"), read_gguf(tmp_path / "f32.gguf"))


def test_the_biases_of_zeros_that_gptq_adds(tmp_path):
    folder = write_quantized_llama(tmp_path / "tiny", LLAMA_LAYERS["Q4_0"])
    config = (folder / "config.json").read_text().replace('"vocab_size"', '"attention_bias": false, "vocab_size"')
    (folder / "config.json").write_text(config)
    stored = load_file(folder / "model.safetensors") | {LAYER + "self_attn.o_proj.bias": np.zeros(32, "float16")}
    save_file(stored, folder / "model.safetensors")
    run("convert", folder, tmp_path / "out.gguf", "--type", "lossless")
    assert not [name for name in read_gguf(tmp_path / "out.gguf") if name.endswith(".bias")]


def renamed(tensors, old, new):
    return {name.replace(old, new): values for name, values in tensors.items()}


LORA = {LAYER + f"self_attn.q_proj.lora_{side}.default.weight": weights(32, 32) for side in "AB"}
REFUSALS = [
    (without(mixtral_tensors(), "experts.7.w3"), MIXTRAL, ["experts.7.w3.weight", "missing"]),
    (without(mixtral_tensors(), "experts.0."), MIXTRAL, ["experts.0.w1.weight", "missing"]),
    (mixtral_tensors() | {LAYER + "block_sparse_moe.experts.9.w2.weight": weights(32, 32)}, MIXTRAL, ["9.w2", "64]"]),
    (mixtral_tensors() | {LAYER + "block_sparse_moe.experts.11.w2.weight": weights(32, 64)}, MIXTRAL, "no place"),
    (mixtral_tensors(), MIXTRAL | {"num_experts_per_tok": 12}, "num_experts_per_tok"),
    (mixtral_tensors(), MIXTRAL | {"routed_scaling_factor": 2.5}, "routed_scaling_factor 2.5"),
    (renamed(llama_tensors(), "q_proj.", "q_proj.base_layer.") | LORA, {}, ["LoRA", "merge"]),
    ({"net." + name: x for name, x in llama_tensors().items()}, {}, ["net.model.embed_tokens", "--rename"]),
    (llama_tensors() | {"norm.weight": weights(32)}, {}, "same place"),
    (llama_tensors() | {LAYER + "mlp.up_proj.bias": weights(64)}, {"mlp_bias": False}, ["up_proj.bias", "no place"]),
    (llama_tensors(), {"attention_bias": True}, ["q_proj.bias", "missing"]),
    (without(llama_tensors(), EMBEDDING), {}, ["embed_tokens", "missing"]),
    (gemma2_tensors(), GEMMA2, ["lm_head", "tied"]),
    (None, GEMMA2 | {"query_pre_attn_scalar": 16}, ["query_pre_attn_scalar 16", "only with 8"]),
    (None, GEMMA2 | {"attn_logit_softcapping": None}, "attn_logit_softcapping"),
    (None, GEMMA2 | {"is_causal": False}, "is_causal"),
    (None, GEMMA2 | {"num_hidden_layers": 3, "layer_types": ["attention"] + ["sliding_attention"] * 2}, "layer_types"),
    (None, GEMMA2 | {"num_hidden_layers": 2, "layer_types": ["sliding_attention"]}, "no item for layer 1"),
    (None, {"architectures": ["Qwen3MoeForCausalLM"]}, "norm_topk_prob false"),
    (None, {"architectures": ["Qwen3MoeForCausalLM"], "norm_topk_prob": True, "mlp_only_layers": [0]}, "mlp_only"),
    (None, {"architectures": ["OlmoeForCausalLM"], "clip_qkv": 8}, "clip_qkv 8"),
    (None, {"architectures": ["SmolLM3ForCausalLM"], "no_rope_layers": [0]}, "no_rope_layers"),
    (None, {"architectures": ["FalconForCausalLM"], "alibi": True}, "alibi true"),
    (None, {"architectures": ["CohereForCausalLM"], "use_qk_norm": True}, "use_qk_norm"),
    (None, {"architectures": ["Exaone4ForCausalLM"]}, "sliding_window"),
    (None, {"architectures": ["DeepseekV3ForCausalLM"], "num_key_value_heads": 4, "q_lora_rank": None}, "q_lora_rank"),
    (None, {"architectures": ["LlavaForConditionalGeneration"], "text_config": {"model_type": "opt"}}, "opt in text_"),
]


@pytest.mark.parametrize(("tensors", "settings", "saying"), REFUSALS, ids=[str(row[2]) for row in REFUSALS])
def test_what_would_run_wrongly_is_refused_by_name(tmp_path, tensors, settings, saying):
    fails("convert", write_folder(tmp_path / "tiny", tensors, **settings), tmp_path / "out.gguf", saying=saying)
    assert not (tmp_path / "out.gguf").exists()

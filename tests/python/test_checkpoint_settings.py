"""Each setting of a quantization, and each tensor beside a weight, is understood, harmless, or refused by name."""

import json
import re

import numpy as np
import pytest
from checkpoint_layers import awq, compressed, gptq, load, packed_integers, save_folder
from checkpoint_support import MANIFEST, Case, Q, assert_same_values, config_of, decoded
from hf_folders import write_folder
from support import fails, run, weights

# What these tools write beside the settings that matter.
OPTIMUM = """batch_size=1 block_name_to_quantize="model.layers" cache_block_outputs=true damp_percent=0.1 dataset="c4"
    exllama_config={"version":1} max_input_length=null model_seqlen=4096 module_name_preceding_first_block=["a"]
    modules_in_block_to_quantize=[["q"]] pad_token_id=0 tokenizer="a/b" true_sequential=true use_cuda_fp16=true
    use_exllama=true disable_exllama=true backend="auto" act_group_aware=true"""
AUTO_GPTQ = 'damp_percent=0.01 static_groups=true model_name_or_path="a" model_file_base_name="model" lm_head=true'
GPTQMODEL = (
    'method="gptq" pack_dtype="int32" meta={"quantizer":["gptqmodel:7.7.0"]} rotation=null dynamic={} hyb_act=true'
)
AUTO_ROUND = """act_bits=16 act_data_type="int" act_dynamic=true act_group_size=128 act_sym=true amp=true
    autoround_version="0.5.1" batch_size=8 data_type="int" enable_minmax_tuning=true enable_norm_bias_tuning=true
    enable_quanted_input=true gradient_accumulate_steps=1 iters=1000 low_gpu_mem_usage=true lr=0.001 minmax_lr=0.001
    nsamples=512 scale_dtype="torch.float16" seqlen=2048 super_bits=null to_quant_block_names="model.layers" """
AUTO_AWQ = 'backend="autoawq" do_fuse=true fuse_max_seq_len=512 modules_to_fuse={"a":1} modules_to_not_convert=["gate"]'
LLM_COMPRESSOR = 'version="0.21.0" global_compression_ratio=1.4 kv_cache_scheme={"num_bits":8} sparsity_config={}'
DEEPSEEK = 'activation_scheme="dynamic" scale_fmt="ue8m0" ignored_layers=["lm_head"] modules_to_convert=["a"]'
MODELOPT = 'producer={"name":"modelopt"} group_size=16 kv_cache_quant_algo="FP8" has_zero_point=false'
BITSANDBYTES = '_load_in_4bit=true llm_int8_threshold=6.0 llm_int8_skip_modules=["a"] llm_int8_has_fp16_weight=true'


def settings_of(words):
    return {key: json.loads(value) for key, value in (word.split("=") for word in words.split())}


@pytest.mark.parametrize(
    ("name", "words"),
    [("gptq-4bit-g128-sym", words) for words in (OPTIMUM, AUTO_GPTQ, GPTQMODEL, AUTO_ROUND)]
    + [("awq-gemm-g128", words) for words in (AUTO_AWQ, AUTO_ROUND, OPTIMUM)]
    + [("ct-fp8-channel", LLM_COMPRESSOR), ("fp8-block-ragged", DEEPSEEK)]
    + [("modelopt-nvfp4", MODELOPT), ("bnb-nf4", BITSANDBYTES)],
    ids=lambda value: value[:12],
)
def test_harmless_settings(name, words, tmp_path):
    case = Case(name)
    case.settings.update(settings_of(words))
    case.assert_decodes(tmp_path)


ONE_OF_EACH = {Case(name).settings.get("quant_method"): name for name in MANIFEST}.values()


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_setting_that_is_not_known(name, tmp_path):
    case = Case(name)
    case.settings.update(off=False, unset=None, empty=[], twist="hadamard")
    fails("inspect", case.save(tmp_path), saying=["'twist'", "hadamard"])
    del case.settings["twist"]
    case.assert_decodes(tmp_path)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_tensor_beside_a_weight_that_is_not_known(name, tmp_path):
    case = Case(name)
    module = next(name for name in case.expected if "proj" in name and "bias" not in name).removesuffix(".weight")
    case.tensors[module + ".lora_A.weight"] = weights(2, 4)
    fails("inspect", case.save(tmp_path), saying=[module, "lora_A.weight"])


def group_of(case):
    return case.settings["config_groups"]["group_0"]


@pytest.mark.parametrize(
    ("name", "spoil", "saying"),
    [
        ("gptq-2bit-g64", lambda c: c.settings.update(rotation="hadamard"), "rotation"),
        ("gptq-2bit-g64", lambda c: c.settings.update(meta={"rotation": "random"}), "rotation"),
        ("gptq-2bit-g64", lambda c: c.settings.update(adapter={"name": "lora"}), "adapter"),
        ("gptq-2bit-g64", lambda c: c.settings.update(data_type="mx_fp"), "mx_fp"),
        ("gptq-2bit-g64", lambda c: c.settings.update(dynamic={".*": {"format": "gptq_v2"}}), "format"),
        ("gptq-4bit-g32-actorder", lambda c: c.tensors.pop(Q + ".g_idx"), "desc_act"),
        ("ct-int4-g128-sym", lambda c: group_of(c).update(transforms=[1]), "transforms"),
        ("ct-int4-g128-sym", lambda c: group_of(c)["weights"].update(sub_block_structure=[1, 8]), "sub_block"),
        ("ct-int4-g128-sym", lambda c: group_of(c)["weights"].update(type="float"), "float"),
        ("ct-fp8-channel", lambda c: c.tensors.update({Q + ".weight_global_scale": weights(1)}), "global_scale"),
        ("modelopt-nvfp4", lambda c: c.settings.update(quantized_layers={"a": {"quant_algo": "NVFP4_SVD"}}), "SVD"),
        ("modelopt-nvfp4", lambda c: c.tensors.update(up=c.tensors[Q + ".weight"], up_scale=weights(1)), "no known"),
        ("mlx-4bit-g64", lambda c: c.settings.update({Q: {"global_scale": True}}), "global_scale"),
        ("bitnet-bitlinear", lambda c: c.settings.update(use_rms_norm=True), "use_rms_norm"),
    ],
)
def test_what_changes_the_values_is_refused(name, spoil, saying, tmp_path):
    case = Case(name)
    spoil(case)
    fails("inspect", case.save(tmp_path), saying=saying)


@pytest.mark.parametrize(
    ("change", "saying"), [({"rotation": "random"}, "rotation"), ({"checkpoint_format": "gptq_v2"}, "disagree")]
)
def test_side_file_counts_beside_config_json(change, saying, tmp_path):
    case = Case("gptq-4bit-g128-sym")
    side = case.save(tmp_path) / "quantize_config.json"
    side.write_text(json.dumps(case.settings))
    case.assert_decodes(tmp_path)
    side.write_text(json.dumps(case.settings | change))
    fails("inspect", side.parent, saying=["quantize_config.json", saying])


@pytest.mark.parametrize("settings", [{"quant_method": "bitsandbytes", "load_in_8bit": True}, {"quant_method": "hqq"}])
def test_plain_floats_lose_leftover_settings(settings, tmp_path):
    folder = write_folder(tmp_path / "in", quantization_config=settings)
    run("convert", folder, tmp_path / "out.gguf")
    assert "settings are left out" in run("convert", folder, f"{tmp_path}/out/").stdout
    assert "quantization_config" not in config_of(tmp_path / "out")
    run("diff", folder, tmp_path / "out")


def test_floats_that_their_loader_changes_keep_their_settings(tmp_path):
    settings = {"quant_method": "bitnet", "linear_class": "autobitlinear", "quantization_mode": "online"}
    folder = write_folder(tmp_path / "in", quantization_config=settings)
    assert "quantization_mode" in run("convert", folder, f"{tmp_path}/out/", "--type", "F16").stderr
    assert config_of(tmp_path / "out")["quantization_config"] == settings
    fails("convert", folder, tmp_path / "out.gguf", saying="quantization_config")
    fails("convert", folder, f"{tmp_path}/small/", "--scheme", "fp8", saying="quantization_config")


def test_unpacked_bitnet_is_scaled(tmp_path):
    case = Case("bitnet-autobitlinear")
    case.tensors[Q + ".weight"] = np.sign(case.expected[Q + ".weight"])
    case.assert_decodes(tmp_path)


def test_symmetric_awq_needs_no_zero_points(tmp_path):
    layer = awq(np.random.default_rng(0), 16, 256)
    layer.components.pop(".qzeros").view(np.uint8)[:] = 0x88
    layer.settings["zero_point"] = False
    assert_same_values(decoded(layer.save(tmp_path / "in"), tmp_path), {"layer.weight": layer.values()})


@pytest.mark.parametrize(
    ("name", "packing"),
    [
        ("gptq-4bit-g128-sym", {}),
        ("gptq-4bit-g128-sym", {"packing_format": "auto_round:auto_gptq"}),
        ("gptq-v2-4bit-g64", {"packing_format": "auto_round"}),
        ("gptq-v2-4bit-g64", {"backend": "auto_round:exllamav2", "quant_method": "intel/auto-round"}),
        ("awq-gemm-g128", {"packing_format": "auto_round:auto_awq"}),
    ],
)
def test_auto_round(name, packing, tmp_path):
    case = Case(name)
    extra = {Q: {"bits": 4}, "model.layers": {"bits": 16, "data_type": "float"}, r".*\.mlp\..*": {"bits": 4}}
    settings = {"quant_method": "auto-round", "bits": 8, "group_size": case.settings["group_size"]}
    case.config["quantization_config"] = settings_of(AUTO_ROUND) | settings | packing | {"extra_config": extra}
    case.assert_decodes(tmp_path)
    case.config["quantization_config"]["packing_format"] = "auto_round:llm_compressor"
    fails("inspect", case.save(tmp_path), saying="llm_compressor")


def test_dynamic_patterns_match_as_python_does(tmp_path):
    rng = np.random.default_rng(0)
    names = [f"m.{layer}.{part}" for layer in (1, 2, 11, 12) for part in ("q", "q_a", "up", "q.x")]
    pieces = ["m", r"m\.1", "m.1.", "1.q", r"2\.q", "q.a", r"q\.x", "up", r"m\.12\.q", "m.11.q", "(1|2).u", r"\d\d"]
    for _ in range(12):
        patterns = [rng.choice(["", "^", ".*", "^.*"]) + p + rng.choice(["", "$", ".*"]) for p in rng.choice(pieces, 6)]
        dynamic = {pattern: {"group_size": 8 << i} for i, pattern in enumerate(patterns)}
        tensors = {}
        for name in names:
            group = next((own["group_size"] for pattern, own in dynamic.items() if re.match(pattern, name)), 512)
            tensors |= gptq(rng, 8, 512, group=group).named(name)
        settings = {"quant_method": "gptq", "bits": 4, "group_size": 512, "dynamic": dynamic}
        run("inspect", save_folder(tmp_path / "in", tensors, {"quantization_config": settings}))


def test_targets_rank_as_in_compressed_tensors(tmp_path):
    rng, groups = np.random.default_rng(0), {}
    layers = {name: packed_integers(rng, 8, 256, group=group) for name, group in {"ab": 32, "ac": 64, "b": 128}.items()}
    for target, group in [("Linear", 128), ("re:a", 256), ("re:.*c", 64), ("ab", 32)]:
        weights = compressed("", num_bits=4, strategy="group", group_size=group)["config_groups"]["group_0"]
        groups[target] = weights | {"targets": [target]}
    tensors = {k: v for name, layer in layers.items() for k, v in layer.named(name).items()}
    config = {"quantization_config": compressed("pack-quantized") | {"config_groups": groups}}
    wanted = {name + ".weight": layer.values() for name, layer in layers.items()}
    assert_same_values(decoded(save_folder(tmp_path / "in", tensors, config), tmp_path), wanted)


def test_patterns_have_a_limit_that_names_lack(tmp_path):
    case = Case("gptq-2bit-g64")
    case.settings["dynamic"] = {rf"+:.*layers\.{i}\.up.*": {"bits": 4} for i in range(5000)}
    case.assert_decodes(tmp_path)
    case.settings["dynamic"] = {rf"{i}\d": {"bits": 4} for i in range(5000)}
    fails("inspect", case.save(tmp_path), saying="4096 patterns")


def test_decoded_gpt_oss_folder_has_its_experts_as_floats_are_held(tmp_path):
    case = Case("mxfp4-gpt-oss")
    case.config["architectures"] = ["GptOssForCausalLM"]
    run("convert", case.save(tmp_path), f"{tmp_path}/out/", "--type", "F32")
    wanted = {name: v.swapaxes(1, 2) if v.ndim == 3 else v for name, v in case.expected.items()}
    assert_same_values(load(tmp_path / "out" / "model.safetensors"), wanted)

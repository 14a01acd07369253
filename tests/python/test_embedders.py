"""Pooling, projections and heads for scores. tests/interop runs each family."""

import json

import numpy as np
import pytest
from adapters import Q, factors, write_adapter
from hf_folders import byte_level_tokenizer, llama_tensors, write_folder
from safetensors.numpy import save
from support import fails, read_gguf, run, run_json, weights

NORMS = {f"model.layers.0.self_attn.{name}_norm.weight": weights(8) for name in "qk"}
GEMMA_NORMS = {f"model.layers.0.{name}_feedforward_layernorm.weight": weights(32) for name in ("pre", "post")}
GEMMA = {"use_bidirectional_attention": True, "query_pre_attn_scalar": 8, "sliding_window": 16}


def write_model(folder, files=(), hf_class="Qwen3ForCausalLM", more=(), **settings):
    tokenizer = byte_level_tokenizer()
    tokenizer["model"]["vocab"] |= {"<|end|>": 257, "no": 258, "yes": 259}
    tensors = llama_tensors() | NORMS | dict(more)
    if not hf_class.endswith("CausalLM"):
        del tensors["lm_head.weight"]
    files = {"tokenizer.json": tokenizer} | dict(files)
    return write_folder(folder, tensors, files, architectures=[hf_class], head_dim=8, **settings)


def converted(folder):
    run("convert", folder, folder.parent / "out.gguf")
    return run_json("inspect", folder.parent / "out.gguf")["metadata"], read_gguf(folder.parent / "out.gguf")


def modules(**settings):
    """The files of modules with these settings, in this order. A type may end in a digit, to tell two apart."""
    listed = [{"path": name, "type": "sentence_transformers.models." + name.rstrip("12")} for name in settings]
    return {"modules.json": [{"path": "", "type": "Transformer"}, *listed]} | {
        f"{name}/config.json": content for name, content in settings.items()
    }


@pytest.mark.parametrize(
    ("pooling", "number"),
    [
        ({"pooling_mode_cls_token": False, "pooling_mode_lasttoken": True}, 3),
        ({"pooling_mode": "cls", "pooling_mode_mean_tokens": True}, 2),
        ({"pooling_mode": ["lasttoken"]}, 3),
        ({}, 1),
    ],
)
@pytest.mark.parametrize("hf_class", ["Qwen3ForCausalLM", "Qwen3Model"])
def test_pooling(tmp_path, hf_class, pooling, number):
    keys, _ = converted(write_model(tmp_path / "tiny", modules(Pooling=pooling, Normalize={}), hf_class))
    assert keys["qwen3.pooling_type"] == number


def test_pooling_goes_back(tmp_path):
    converted(write_model(tmp_path / "tiny", modules(Pooling={"pooling_mode": "cls"})))
    run("convert", tmp_path / "out.gguf", f"{tmp_path}/back/", "--hf-names")
    path = json.loads((tmp_path / "back/modules.json").read_text())[1]["path"]
    pooling = json.loads((tmp_path / "back" / path / "config.json").read_text())
    assert [key for key, value in pooling.items() if value is True] == ["pooling_mode_cls_token"]


PLAIN = {"bias": False, "activation_function": "torch.nn.modules.linear.Identity"}


def projected(first=PLAIN, width=32):
    files = modules(Pooling={}, Dense1=first, Dense2=PLAIN)
    for name, shape in {"Dense1": (48, 32), "Dense2": (width, 48)}.items():
        files[f"{name}/model.safetensors"] = save({"linear.weight": weights(*shape)})
    return {"files": files, "hf_class": "Gemma3TextModel", "more": GEMMA_NORMS} | GEMMA


def test_projections(tmp_path):
    keys, tensors = converted(write_model(tmp_path / "tiny", **projected()))
    assert [keys[f"gemma-embedding.dense_{n}_feat_{end}"] for n in "23" for end in ("in", "out")] == [32, 48, 48, 32]
    assert np.array_equal(tensors["dense_3.weight"], weights(32, 48))


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("my-QWEN3-Reranker", {}),
        ("tiny", {"_name_or_path": "Qwen/Qwen3-Reranker-4B"}),
        ("tiny", {"files": {"README.md": "---\r\nlicense: mit\r\n---\r\n## Qwen3-Reranker-4B\r\n"}}),
    ],
)
def test_qwen3_reranker(tmp_path, name, contents):
    keys, tensors = converted(write_model(tmp_path / name, **contents))
    assert (keys["qwen3.pooling_type"], keys["qwen3.classifier.output_labels"]) == (4, ["yes", "no"])
    assert "<Query>: {query}\n<Document>: {document}" in keys["tokenizer.chat_template.rerank"]
    assert np.array_equal(tensors["cls.output.weight"], llama_tensors()["lm_head.weight"][[259, 258]])
    assert "output.weight" not in tensors


def test_a_card_that_only_mentions_the_reranker(tmp_path):
    keys, tensors = converted(write_model(tmp_path / "tiny", {"README.md": "# Tiny\nUse it with Qwen3-Reranker.\n"}))
    assert "qwen3.pooling_type" not in keys and "output.weight" in tensors


@pytest.mark.parametrize(("names", "labels"), [({"0": "fit"}, ["fit", "LABEL_1"]), ({"1": "b", "0": "a"}, ["a", "b"])])
def test_a_classifier_has_labels_and_at_least_two_scores(tmp_path, names, labels):
    head = {"score.weight": weights(len(names), 32)}
    folder = write_model(tmp_path / "tiny", hf_class="Qwen3ForSequenceClassification", more=head, id2label=names)
    keys, tensors = converted(folder)
    assert keys["qwen3.classifier.output_labels"] == labels
    assert np.array_equal(tensors["cls.output.weight"], np.pad(head["score.weight"], [(0, 2 - len(names)), (0, 0)]))


REFUSALS = [
    ({"files": modules(Pooling={"pooling_mode": "max"})}, ["Pooling/config.json", "max"]),
    ({"files": modules(Pooling={"pooling_mode_weightedmean_tokens": True})}, "weightedmean"),
    ({"files": modules(Pooling={"pooling_mode_cls_token": True, "pooling_mode_lasttoken": True})}, "lasttoken"),
    ({"files": modules(Pooling={}, Dense=PLAIN)}, ["modules.json", "Dense", "EmbeddingGemma"]),
    ({"files": modules(SpladePooling={})}, "SpladePooling"),
    ({"files": {"modules.json": modules(Pooling={})["modules.json"]}}, "Pooling/config.json"),
    ({"files": {"modules.json": [{"type": "Transformer"}, {"type": "Pooling", "path": "../other"}]}}, "modules.json"),
    (projected(PLAIN | {"activation_function": "torch.nn.modules.activation.Tanh"}), "activation_function"),
    (projected(width=16), "16 wide"),
    ({"hf_class": "BertModel", "position_embedding_type": "relative_key"}, "position_embedding_type"),
    ({"hf_class": "BertModel", "is_decoder": True}, "is_decoder"),
    ({"hf_class": "ModernBertForSequenceClassification"}, "classifier_pooling"),
    ({"hf_class": "NomicBertModel", "moe_every_n_layers": 2}, "moe_every_n_layers"),
    ({"hf_class": "T5ForConditionalGeneration", "feed_forward_proj": "gated-silu"}, "gated-silu"),
    ({"hf_class": "T5ForConditionalGeneration", "relative_attention_max_distance": 64}, "max_distance"),
]


@pytest.mark.parametrize(("contents", "saying"), REFUSALS, ids=[str(saying) for _, saying in REFUSALS])
def test_what_llama_cpp_would_compute_otherwise_is_refused(tmp_path, contents, saying):
    fails("convert", write_model(tmp_path / "tiny", **contents), tmp_path / "out.gguf", saying=saying)


def test_an_embedder_that_llama_cpp_cannot_run_keeps_its_names(tmp_path):
    folder = write_model(tmp_path / "tiny", modules(Pooling={}), "MPNetModel", model_type="mpnet")
    result = run("convert", folder, tmp_path / "out.gguf")
    assert "unsupported architecture MPNetModel" in result.stdout
    assert "llama.cpp will not run this file" in result.stdout
    run("diff", folder, tmp_path / "out.gguf")


@pytest.mark.parametrize(
    ("settings", "saying"),
    [
        ({"prompts": {"query": "query: "}, "default_prompt_name": "query"}, 'put "query: " before each text'),
        ({"truncate_dim": 16}, "the first 16 values"),
        ({"prompts": {"query": "query: ", "document": ""}, "default_prompt_name": "document"}, None),
        ({"prompts": {"query": "query: "}, "default_prompt_name": None, "truncate_dim": None}, None),
    ],
)
def test_what_sentence_transformers_does_unasked_is_a_warning(tmp_path, settings, saying):
    folder = write_model(tmp_path / "tiny", modules(Pooling={}) | {"config_sentence_transformers.json": settings})
    said = run("convert", folder, tmp_path / "out.gguf").stderr
    assert saying in said if saying else said == ""


@pytest.mark.parametrize("has_pooling", [False, True])
def test_an_encoder_with_no_pooling_is_noted(tmp_path, has_pooling):
    folder = write_model(tmp_path / "tiny", modules(Pooling={}) if has_pooling else {}, "Qwen3Model", is_causal=False)
    assert ("--pooling" in run("convert", folder, tmp_path / "out.gguf").stdout) != has_pooling


@pytest.mark.parametrize("base_has_pooling", [False, True])
def test_an_adapter_brings_its_own_pooling(tmp_path, base_has_pooling):
    def pooled_by(mode):
        listed = [{"path": "", "type": "Transformer"}, {"path": "1_Pooling", "type": "Pooling"}]
        return {"modules.json": listed, "1_Pooling/config.json": {"pooling_mode": mode}}

    base = write_model(tmp_path / "base", pooled_by("mean") if base_has_pooling else {}, "Qwen3Model")
    adapter = write_adapter(tmp_path / "adapter", factors(Q, 32, 32))
    (adapter / "1_Pooling").mkdir()
    for name, content in pooled_by("lasttoken").items():
        (adapter / name).write_text(json.dumps(content))
    run("convert", base, tmp_path / "direct.gguf", "--lora", adapter)
    assert run_json("inspect", tmp_path / "direct.gguf")["metadata"]["qwen3.pooling_type"] == 3
    run("convert", base, f"{tmp_path}/merged/", "--lora", adapter)
    assert converted(tmp_path / "merged")[0]["qwen3.pooling_type"] == 3

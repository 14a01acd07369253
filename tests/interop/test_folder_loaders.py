"""What a package saves, it loads again once ingot has cast it."""

import pytest
import torch
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel
from peft import LoraConfig, PeftModel, get_peft_model
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer
from support import run
from transformers import AutoTokenizer, BertConfig, BertModel, BertTokenizer

torch.set_num_threads(1)


def assert_same_weights(loaded, original):
    wanted = {name: values.half().float() for name, values in original.state_dict().items()}
    got = {name: values.half().float() for name, values in loaded.state_dict().items()}
    torch.testing.assert_close(got, wanted, rtol=0, atol=0)


def bert():
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    return BertModel(BertConfig(vocab_size=8, **sizes))


def save_bert(folder, chat_template=None):
    bert().save_pretrained(folder)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b", "c"]
    tokenizer = BertTokenizer(vocab={word: i for i, word in enumerate(words)})
    tokenizer.chat_template = chat_template
    tokenizer.save_pretrained(folder)


@pytest.fixture(scope="module")
def unet():
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"]}
    return UNet2DModel(sample_size=8, block_out_channels=[32], layers_per_block=1, **blocks)


@pytest.mark.parametrize("saved", [{}, {"variant": "fp16"}, {"max_shard_size": "200KB"}, {"safe_serialization": False}])
@pytest.mark.parametrize("parts", [1, 2])
def test_diffusers_loads_a_model(tmp_path, unet, saved, parts):
    unet.save_pretrained(tmp_path / "in", **saved)
    run("convert", tmp_path / "in", f"{tmp_path}/out/", "--type", "F16", "--parts", parts)
    assert_same_weights(UNet2DModel.from_pretrained(tmp_path / "out"), unet)


def test_diffusers_loads_a_pipeline(tmp_path, unet):
    DDPMPipeline(unet, DDPMScheduler()).save_pretrained(tmp_path / "in")
    run("convert", tmp_path / "in", f"{tmp_path}/out/", "--type", "F16")
    assert_same_weights(DDPMPipeline.from_pretrained(tmp_path / "out").unet, unet)


def test_peft_loads_an_adapter(tmp_path):
    tuned = get_peft_model(bert(), LoraConfig(target_modules=["query"], init_lora_weights=False))
    tuned.save_pretrained(tmp_path / "in")
    run("convert", tmp_path / "in", f"{tmp_path}/out/", "--type", "F16")
    assert_same_weights(PeftModel.from_pretrained(bert(), tmp_path / "out"), tuned)


def test_transformers_loads_every_chat_template(tmp_path):
    templates = {"default": "one", "tool_use": "two"}
    save_bert(tmp_path / "in", templates)
    run("convert", tmp_path / "in", f"{tmp_path}/out/", "--type", "F16")
    assert AutoTokenizer.from_pretrained(tmp_path / "out").chat_template == templates


def test_sentence_transformers_loads_every_module(tmp_path):
    save_bert(tmp_path / "bert")
    first = Transformer(str(tmp_path / "bert"))
    model = SentenceTransformer(modules=[first, Pooling(32, "cls"), Dense(32, 16), Normalize()])
    model.save(str(tmp_path / "in"), create_model_card=False)
    run("convert", tmp_path / "in", f"{tmp_path}/out/", "--type", "F16")
    got, wanted = (SentenceTransformer(str(tmp_path / name)).encode(["a b c"]) for name in ("out", "in"))
    assert got == pytest.approx(wanted, abs=1e-2)

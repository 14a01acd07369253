"""llama.cpp cuts text as the tokenizer's own library does, on every route and for every known structure."""

import io
import json

import pytest
import sentencepiece
from hf_folders import PATTERNS, write_folder
from support import fails, run, run_json
from texts import training_texts, varied_texts
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

SIZE = 900


def converted(tmp_path, files):
    folder = write_folder(tmp_path / "model", files=files, vocab_size=SIZE + 300, bos_token_id=1, eos_token_id=2)
    run("convert", folder, tmp_path / "out.gguf")
    return tmp_path / "out.gguf"


def byte_level_steps(name):
    last = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=name not in PATTERNS)
    if name in PATTERNS:
        return [pre_tokenizers.Split(Regex(PATTERNS[name]), "isolated"), last]
    return [pre_tokenizers.Digits(individual_digits=True), last] if name == "smollm" else [last]


@pytest.mark.parametrize("name", ["gpt-2", "smollm", *PATTERNS])
def test_byte_level_bpe(tmp_path, llama_cpp, name):
    takes_whole_words = name in ("llama-bpe", "tekken")
    tokenizer = Tokenizer(models.BPE(ignore_merges=takes_whole_words))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(byte_level_steps(name))
    alphabet, special = pre_tokenizers.ByteLevel.alphabet(), ["<unk>", "<s>", "</s>"]
    trainer = trainers.BpeTrainer(vocab_size=SIZE, initial_alphabet=alphabet, special_tokens=special)
    tokenizer.train_from_iterator(training_texts(), trainer)
    tokenizer.add_tokens(["<think>"])
    if takes_whole_words:
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    model = converted(tmp_path, {"tokenizer.json": tokenizer.to_str()})
    texts = [*varied_texts(), "a<think>b</s> c"]
    assert run_json("inspect", model)["metadata"]["tokenizer.ggml.pre"] == name
    assert llama_cpp.token_ids(model, texts) == [tokenizer.encode(text).ids for text in texts]


@pytest.mark.parametrize("space_first", [True, False])
def test_bpe_with_byte_fallback(tmp_path, llama_cpp, space_first):
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    first = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(vocab_size=SIZE, special_tokens=first, limit_alphabet=80)
    trained.train_from_iterator(training_texts(), trainer)
    merges = [tuple(pair) for pair in json.loads(trained.to_str())["model"]["merges"]]
    tokenizer = Tokenizer(models.BPE(trained.get_vocab(), merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.add_special_tokens(first[:3])
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁")] * space_first + [normalizers.Replace(" ", "▁")]
    )
    model = converted(tmp_path, {"tokenizer.json": tokenizer.to_str()})
    assert llama_cpp.token_ids(model, varied_texts()) == [[1, *tokenizer.encode(text).ids] for text in varied_texts()]


def train_sentencepiece(**options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(training_texts()),
        model_writer=model,
        vocab_size=SIZE,
        hard_vocab_limit=False,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    return model.getvalue()


@pytest.mark.parametrize("space_first", [True, False])
def test_sentencepiece(tmp_path, llama_cpp, space_first):
    proto = train_sentencepiece(model_type="bpe", add_dummy_prefix=space_first)
    wanted = sentencepiece.SentencePieceProcessor(model_proto=proto).encode(varied_texts(), add_bos=True)
    assert llama_cpp.token_ids(converted(tmp_path, {"tokenizer.model": proto}), varied_texts()) == wanted


def test_a_unigram_model_is_refused(tmp_path):
    folder = write_folder(tmp_path / "model", files={"tokenizer.model": train_sentencepiece()}, vocab_size=SIZE)
    fails("convert", folder, tmp_path / "out.gguf", saying=["tokenizer.model", "unigram"])

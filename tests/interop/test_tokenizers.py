"""llama.cpp cuts text as the tokenizer's own library does, for every kind and every known structure, and so does the
folder that --hf-names makes."""

import base64
import io
import json

import pytest
import sentencepiece
from hf_folders import PATTERNS, write_folder
from support import fails, run, run_json
from texts import training_texts, varied_texts
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoTokenizer

SIZE = 900


def converted(tmp_path, files):
    folder = write_folder(tmp_path / "model", files=files, vocab_size=SIZE + 300, bos_token_id=1, eos_token_id=2)
    run("convert", folder, tmp_path / "out.gguf")
    return tmp_path / "out.gguf"


def restored(model):
    run("convert", model, f"{model.parent}/back/", "--hf-names")
    return AutoTokenizer.from_pretrained(model.parent / "back")


def assert_same_ids(llama_cpp, model, texts, wanted):
    assert llama_cpp.token_ids(model, texts) == wanted
    assert restored(model)(texts).input_ids == wanted


def splits(*patterns):
    return [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns]


BYTES, GPT2 = (pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=flag) for flag in (False, True))
DIGIT = pre_tokenizers.Digits(individual_digits=True)
CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
MARKED_WORDS = PATTERNS["qwen2"].replace(r"\p{L}+", r"[\p{L}\p{M}]+").replace(r"[^\s\p{L}", r"[^\s\p{L}\p{M}")
CONTRACTED = (
    PATTERNS["tekken"].replace("}]+|", f"}}]+{CONTRACTION}|").replace(r"*|\p{N}", rf"*{CONTRACTION}|\p{{N}}{{1,3}}")
)
DEEPSEEK_WORDS = (
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
IDEOGRAPHS = "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"
STEPS = {name: [*splits(pattern), BYTES] for name, pattern in PATTERNS.items()} | {
    "gpt-2": [GPT2],
    "smollm": [DIGIT, GPT2],
    "qwen35": [*splits(MARKED_WORDS), BYTES],
    "gpt-4o": [*splits(CONTRACTED), BYTES],
    "deepseek-v3": [*splits(r"\p{N}{1,3}", "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+", DEEPSEEK_WORDS), BYTES],
    "deepseek-coder": [*splits("[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", IDEOGRAPHS), DIGIT, BYTES],
    "falcon": [pre_tokenizers.Punctuation("contiguous"), GPT2, pre_tokenizers.Digits(), *splits("[0-9][0-9][0-9]")],
}


@pytest.mark.parametrize("name", STEPS)
def test_byte_level_bpe(tmp_path, llama_cpp, name):
    takes_whole_words = name in ("llama-bpe", "tekken")
    tokenizer = Tokenizer(models.BPE(ignore_merges=takes_whole_words))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(STEPS[name])
    alphabet, special = pre_tokenizers.ByteLevel.alphabet(), ["<unk>", "<s>", "</s>"]
    trainer = trainers.BpeTrainer(vocab_size=SIZE, initial_alphabet=alphabet, special_tokens=special)
    tokenizer.train_from_iterator(training_texts(), trainer)
    tokenizer.add_tokens(["<think>"])
    if takes_whole_words:
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    model = converted(tmp_path, {"tokenizer.json": tokenizer.to_str()})
    texts = [*varied_texts(), "a<think>b</s> c"]
    if name == "falcon":  # llama.cpp's pattern differs beyond ASCII.
        texts = [text for text in texts if text.isascii()]
    assert run_json("inspect", model)["metadata"]["tokenizer.ggml.pre"] == name
    assert_same_ids(llama_cpp, model, texts, [tokenizer.encode(text).ids for text in texts])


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
        num_threads=1,
        minloglevel=2,
        **{"byte_fallback": True, "normalization_rule_name": "identity", "remove_extra_whitespaces": False} | options,
    )
    return model.getvalue()


@pytest.mark.parametrize("space_first", [True, False])
def test_sentencepiece(tmp_path, llama_cpp, space_first):
    proto = train_sentencepiece(model_type="bpe", add_dummy_prefix=space_first)
    wanted = sentencepiece.SentencePieceProcessor(model_proto=proto).encode(varied_texts(), add_bos=True)
    assert_same_ids(llama_cpp, converted(tmp_path, {"tokenizer.model": proto}), varied_texts(), wanted)


@pytest.mark.parametrize("legacy", [True, False])
def test_the_spaces_of_llamas_class_return(tmp_path, legacy):
    settings = {"tokenizer_class": "LlamaTokenizer", "legacy": legacy, "add_bos_token": True}
    model = converted(
        tmp_path, {"tokenizer.model": train_sentencepiece(model_type="bpe"), "tokenizer_config.json": settings}
    )
    texts = [*varied_texts(), "a</s>b </s> c"]
    assert restored(model)(texts).input_ids == AutoTokenizer.from_pretrained(tmp_path / "model")(texts).input_ids


def test_a_unigram_model_for_a_class_of_bpe_is_refused(tmp_path):
    folder = write_folder(tmp_path / "model", files={"tokenizer.model": train_sentencepiece()}, vocab_size=SIZE)
    fails("convert", folder, tmp_path / "out.gguf", saying=["tokenizer.model", "unigram"])


def unigram(**options):
    return train_sentencepiece(
        byte_fallback=False, normalization_rule_name="nmt_nfkc", remove_extra_whitespaces=True, **options
    )


def word_pieces():
    tokenizer = Tokenizer(models.WordPiece())
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokenizer.train_from_iterator(training_texts(), trainers.WordPieceTrainer(vocab_size=SIZE, special_tokens=special))
    return "\n".join(map(tokenizer.id_to_token, range(tokenizer.get_vocab_size())))


OLDER_FILES = {
    "T5Tokenizer": lambda: {"spiece.model": unigram(pad_id=0, eos_id=1, unk_id=2, bos_id=-1)},
    "XLMRobertaTokenizer": lambda: {"sentencepiece.bpe.model": unigram()},
    "BertTokenizer": lambda: {"vocab.txt": word_pieces()},
}


@pytest.mark.parametrize("saved", [False, True], ids=["older", "saved"])
@pytest.mark.parametrize("hf_class", OLDER_FILES)
def test_unigram_and_word_pieces(tmp_path, llama_cpp, hf_class, saved):
    files = OLDER_FILES[hf_class]() | {"tokenizer_config.json": {"tokenizer_class": hf_class}}
    tokenizer = AutoTokenizer.from_pretrained(write_folder(tmp_path / "model", files=files))
    if saved:
        tokenizer.save_pretrained(tmp_path / "model")
    texts = [*varied_texts(), *(f"a {token} b" for token in tokenizer.all_special_tokens[:8])]
    assert_same_ids(llama_cpp, converted(tmp_path, {}), texts, tokenizer(texts).input_ids)


def test_merges_made_from_ranks(tmp_path, llama_cpp):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(STEPS["qwen2"])
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer.train_from_iterator(training_texts(), trainers.BpeTrainer(vocab_size=SIZE, initial_alphabet=alphabet))
    printable = [ord(character) for character in alphabet if ord(character) < 256]
    byte_of = dict(zip(alphabet, printable + sorted(set(range(256)) - set(printable)), strict=True))
    ranks = tokenizer.get_vocab().items()
    lines = [f"{base64.b64encode(bytes(map(byte_of.get, token))).decode()} {rank}" for token, rank in ranks]
    folder = write_folder(tmp_path / "model", files={"tiktoken.model": "\n".join(lines)}, vocab_size=SIZE)
    run("convert", folder, tmp_path / "out.gguf", "--pre-tokenizer", "qwen2")
    wanted = [tokenizer.encode(text).ids for text in varied_texts()]
    assert_same_ids(llama_cpp, tmp_path / "out.gguf", varied_texts(), wanted)

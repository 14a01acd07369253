"""Which of a folder's tokenizer files count, and the keys that they give. tests/interop compares token ids."""

import base64
import json
import struct

import pytest
from hf_folders import LLAMA, PATTERNS, byte_level_tokenizer, write_folder
from support import fails, run, run_json


def converted(tmp_path, files, *words, name="tiny", **settings):
    """The tokenizer's keys without their prefixes, and what was said."""
    folder = write_folder(tmp_path / name, files=files, **settings)
    result = run("convert", folder, tmp_path / "out.gguf", *words)
    keys = run_json("inspect", tmp_path / "out.gguf")["metadata"].items()
    return {
        key.removeprefix("tokenizer.").removeprefix("ggml."): value for key, value in keys
    }, result.stdout + result.stderr


def tokenizer_keys(*arguments, **settings):
    return converted(*arguments, **settings)[0]


def test_added_and_special_tokens(tmp_path):
    added = {"259": {"content": "a▁b"}, "260": {"content": "<|x|>"}, "261": {"content": "<s>", "special": True}}
    settings = {"added_tokens_decoder": added, "bos_token": {"content": "<s>"}, "pad_token": "<|x|>"}
    template = {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]}
    description = byte_level_tokenizer(post_processor={"type": "Sequence", "processors": [template]})
    description["model"]["merges"] = [["a", "b"], [" ", "a"]]
    files = {"tokenizer.json": description, "tokenizer_config.json": settings}
    keys = tokenizer_keys(tmp_path, files, eos_token_id=[257, 260], pad_token_id=-1)
    assert keys["tokens"][256:] == ["ab", "<|end|>", "[PAD258]", "a b", "<|x|>", "<s>", "[PAD262]", "[PAD263]"]
    assert keys["token_type"][256:] == [1, 3, 5, 4, 3, 3, 5, 5]
    assert keys["merges"] == ["a b", "Ġ a"]
    assert [keys[kind + "_token_id"] for kind in ("bos", "eos", "padding")] == [261, 257, 260]
    assert (keys["model"], keys["pre"], keys["add_bos_token"], keys["add_eos_token"]) == ("gpt2", "gpt-2", True, False)


def field(number, data):
    return bytes([number << 3 | 2, len(data)]) + data


def sentencepiece_model(algorithm):
    pieces = [(b"<unk>", 0, 2), (b"<s>", 0, 3), (b"a", -1.5, 1), (b"<0x0A>", 0, 6)]
    encoded = [field(1, text) + struct.pack("<BfBB", 0x15, score, 0x18, kind) for text, score, kind in pieces]
    return b"".join(field(1, piece) for piece in encoded) + field(2, bytes([0x18, algorithm]))


def test_sentencepiece(tmp_path):
    files = {"tokenizer.model": sentencepiece_model(2), "added_tokens.json": {"new": 4}}
    keys = tokenizer_keys(tmp_path, files, vocab_size=6, eos_token_id=1)
    assert keys["tokens"] == ["<unk>", "<s>", "a", "<0x0A>", "new", "[PAD5]"]
    assert (keys["token_type"], keys["scores"]) == ([2, 3, 1, 6, 4, 5], [0, 0, -1.5, 0, -1000, -10000])
    assert (keys["model"], keys["pre"], keys["add_bos_token"]) == ("llama", "default", True)


def test_byte_fallback_scores_by_the_first_merge(tmp_path):
    vocabulary = {text: i for i, text in enumerate(["<0x0A>", "a", "b", "aab", "ab", "aa"])}
    model = {"type": "BPE", "byte_fallback": True, "vocab": vocabulary, "merges": ["a b", "a a", "a ab", "aa b"]}
    keys = tokenizer_keys(tmp_path, {"tokenizer.json": {"model": model}}, vocab_size=6, eos_token_id=1)
    assert keys["scores"][3:] == [-2, 0, -1] and max(keys["scores"][:3]) < -1e6
    assert keys["token_type"] == [6, 1, 1, 1, 1, 1]


def test_older_files_saved_on_windows(tmp_path):
    files = {
        "vocab.json": byte_level_tokenizer()["model"]["vocab"],
        "merges.txt": "\ufeff#version: 0.2\r\na b\r\n# #\r\n",
    }
    files["config.json"] = "\ufeff" + json.dumps(LLAMA | {"limit": float("inf")}, indent=1).replace("\n", "\r\n")
    keys = tokenizer_keys(tmp_path, files, "--pre-tokenizer", "smollm")
    assert (keys["merges"], keys["pre"]) == (["a b", "# #"], "smollm")


NAMED = [{"name": "default", "template": "{{ a }}"}, {"name": "tool-use", "template": "{{ b }}"}]


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer_config.json": {"chat_template": NAMED}, "chat_template.json": {"chat_template": "unused"}},
        {"tokenizer_config.json": {"chat_template": {item["name"]: item["template"] for item in NAMED}}},
        {"tokenizer_config.json": {"chat_template": NAMED}, "chat_template.jinja": ""},
        {
            "tokenizer_config.json": {"chat_template": "unused"},
            "chat_template.jinja": "{{ a }}",
            "additional_chat_templates/tool-use.jinja": "{{ b }}",
        },
        {"chat_template.json": {"chat_template": NAMED}},
    ],
)
def test_chat_templates(tmp_path, files):
    keys = tokenizer_keys(tmp_path, {"tokenizer.json": byte_level_tokenizer()} | files)
    assert (keys["chat_template"], keys["chat_template.tool_use"]) == ("{{ a }}", "{{ b }}")
    assert keys["chat_templates"] == ["tool_use"]


def added(*texts, first=257, **flags):
    return [{"id": i, "content": text, "special": True} | flags for i, text in enumerate(texts, first)]


def with_tokens(*texts, **changes):
    return {"tokenizer.json": byte_level_tokenizer(added_tokens=added("<|end|>", *texts), **changes)}


def template(*pieces):
    """None stands for the text."""
    single = [{"SpecialToken" if piece else "Sequence": {"id": piece or "A"}} for piece in pieces]
    return {"type": "TemplateProcessing", "single": single}


def stops(keys):
    return {keys[key] for key in ("eos_token_id", "eot_token_id", "eom_token_id") if key in keys}


@pytest.mark.parametrize(("step", "adds"), [(template("<a>", None), True), ({"type": "ByteLevel"}, False)])
def test_the_post_processor_outranks_the_flags(tmp_path, step, adds):
    settings = {"bos_token": "<a>", "add_bos_token": not adds, "add_eos_token": True}
    keys = tokenizer_keys(tmp_path, with_tokens("<a>", post_processor=step) | {"tokenizer_config.json": settings})
    assert (keys["add_bos_token"], keys["add_eos_token"]) == (adds, False)


def test_the_tokens_round_every_text_become_bos_and_eos(tmp_path):
    files = with_tokens("<a>", "<b>", post_processor=template("<a>", None, "<b>"))
    keys = tokenizer_keys(tmp_path, files, bos_token_id=257)
    assert [keys[kind + "_token_id"] for kind in ("bos", "eos", "eot")] == [258, 259, 257]
    assert keys["add_bos_token"] and keys["add_eos_token"]


@pytest.mark.parametrize(
    ("config", "generation", "wanted"),
    [
        ([257, 258], None, {257, 258}),
        (257, [259.0, 258], {257, 258, 259}),
        (2, 258, {257, 258}),  # LlamaConfig's default, which here is "#".
        ([257, 259], 258, {257, 258, 259}),
        (257, [260, 258, 259], {257, 258, 259}),  # llama.cpp knows <|im_end|>.
    ],
)
def test_every_stop_token_stops_the_model(tmp_path, config, generation, wanted):
    files = with_tokens("<a>", "<b>", "<|im_end|>") | {"tokenizer_config.json": {"eos_token": "<|end|>"}}
    files["generation_config.json"] = {"eos_token_id": generation}
    keys, said = converted(tmp_path, files, eos_token_id=config)
    assert stops(keys) == wanted and "warning" not in said


def marked_files(texts, merges=("a b",), pieces=("<unk>", "<s>", "<spare>", "a", "b", "ab", "ba")):
    """tokenizer.model holds `pieces`, and tokenizer.json `texts`."""
    kinds = [2, 3, 3, 1, 1, 1, 1]
    encoded = [
        field(1, text.encode()) + struct.pack("<BfBB", 0x15, -i, 0x18, kinds[i]) for i, text in enumerate(pieces)
    ]
    model = {"type": "BPE", "byte_fallback": True, "vocab": {text: i for i, text in enumerate(texts)}, "merges": merges}
    return {
        "tokenizer.model": b"".join(field(1, piece) for piece in encoded) + field(2, b"\x18\x02"),
        "tokenizer.json": {"model": model, "added_tokens": added(*texts[:3], first=0)},
    }


@pytest.mark.parametrize(
    ("texts", "merges", "scores"),
    [
        (["<unk>", "<s>", "<spare>", "a", "b", "ab", "ba"], ["a b", "b a"], [-5, -6]),
        (["<unk>", "<s>", "<|turn|>", "a", "b", "ab", "ba"], ["a b", "b a"], [-5, -6]),
        (["<unk>", "<s>", "<spare>", "a", "b", "ab", "ba"], ["b a", "a b"], [-1, 0]),
        (["<unk>", "<s>", "<spare>", "a", "b", "ab", "ba", "aa"], ["a b", "b a", "a a"], [0, -1, -2]),
    ],
    ids=["alike", "renamed", "reordered", "extended"],
)
def test_tokenizer_json_outranks_a_stale_sentencepiece_model(tmp_path, texts, merges, scores):
    keys = tokenizer_keys(tmp_path, marked_files(texts, merges), vocab_size=len(texts), eos_token_id=2)
    assert (keys["tokens"], keys["scores"][5:], keys["token_type"][2]) == (texts, scores, 3)


def test_a_broken_sentencepiece_model_beside_tokenizer_json_is_harmless(tmp_path):
    files = with_tokens() | {"tokenizer.model": "version https://git-lfs.github.com/spec/v1\n", "merges.txt": ""}
    assert tokenizer_keys(tmp_path, files)["merges"] == ["a b"]


def test_an_added_token_with_no_row_is_left_out(tmp_path):
    files = {"tokenizer.model": sentencepiece_model(2), "added_tokens.json": {"<pad>": 4}}
    keys, said = converted(
        tmp_path, files | {"tokenizer_config.json": {"pad_token": "<pad>"}}, vocab_size=4, eos_token_id=1
    )
    assert len(keys["tokens"]) == 4 and "padding_token_id" not in keys and "'<pad>', past" in said


@pytest.mark.parametrize(
    ("hf_class", "wanted"), [("PreTrainedTokenizerFast", ["<new>", "<old>"]), ("GPT2Tokenizer", ["<old>", "[PAD259]"])]
)
def test_the_class_decides_between_two_lists_of_added_tokens(tmp_path, hf_class, wanted):
    settings = {"tokenizer_class": hf_class, "added_tokens_decoder": {"258": {"content": "<old>"}}}
    settings["added_tokens_decoder"] = {"257": {"content": "<|end|>"}} | settings["added_tokens_decoder"]
    files = with_tokens("<new>") | {"tokenizer_config.json": settings, "added_tokens.json": {"<stale>": 259}}
    assert tokenizer_keys(tmp_path, files)["tokens"][258:260] == wanted


def test_special_tokens_that_no_list_has(tmp_path):
    files = with_tokens("<a>") | {
        "tokenizer_config.json": {"eos_token": "<|end|>", "pad_token": "!", "additional_special_tokens": ["<b>"]},
        "special_tokens_map.json": {"eos_token": {"content": "<a>"}},
    }
    keys = tokenizer_keys(tmp_path, files)
    assert (keys["eos_token_id"], keys["padding_token_id"], keys["tokens"][259]) == (258, 0, "<b>")
    assert (keys["token_type"][0], keys["token_type"][259]) == (4, 3)


def test_cleaning_of_spaces_carries_over(tmp_path):
    files = with_tokens() | {"tokenizer_config.json": {"clean_up_tokenization_spaces": False}}
    assert tokenizer_keys(tmp_path, files)["clean_spaces"] is False


def test_a_name_that_would_not_load_is_changed(tmp_path):
    assert tokenizer_keys(tmp_path, with_tokens(), name="my-Phi-3-phi3")["general.name"] == "my-Phi_3-phi_3"


def old_files(merges):
    return {"vocab.json": byte_level_tokenizer()["model"]["vocab"], "merges.txt": merges}


def test_spaces_round_a_line_of_merges_are_no_part_of_it(tmp_path):
    keys = tokenizer_keys(tmp_path, old_files("#version: 0.2\n a b \t\n\n"), "--pre-tokenizer", "gpt-2")
    assert keys["merges"] == ["a b"]


RANKED = [bytes([byte]) for byte in range(256)] + [b"ab", b"bc", b" \xad", b"abc"]
RANKS = "".join(f"{base64.b64encode(token).decode()} {rank}\r\n" for rank, token in enumerate(RANKED))


@pytest.mark.parametrize("name", ["tokenizer.model", "tiktoken.model", "my.tiktoken"])
def test_tiktoken(tmp_path, name):
    files = {name: RANKS, "tokenizer_config.json": {"added_tokens_decoder": {"262": {"content": "<|end|>"}}}}
    keys = tokenizer_keys(tmp_path, files, "--pre-tokenizer", "llama-bpe", eos_token_id=262)
    assert keys["merges"] == ["a b", "b c", "Ġ Ń", "a bc", "ab c"]
    assert keys["tokens"][258:263] == ["ĠŃ", "abc", "[PAD260]", "[PAD261]", "<|end|>"]


def test_tekken(tmp_path):
    config = {"pattern": PATTERNS["tekken"], "default_num_special_tokens": 4, "default_vocab_size": 262}
    specials = [{"rank": rank, "token_str": text} for rank, text in enumerate(["<unk>", "<s>", "</s>"])]
    ranked = [{"token_bytes": base64.b64encode(token).decode()} for token in RANKED]
    files = {"tekken.json": {"config": config, "vocab": ranked, "special_tokens": specials}}
    keys = tokenizer_keys(tmp_path, files, eos_token_id=None)
    assert keys["tokens"][2:5] + keys["tokens"][261:263] == ["</s>", "<SPECIAL_3>", "Ā", "bc", "[PAD262]"]
    assert [keys[key] for key in ("pre", "bos_token_id", "eos_token_id", "add_bos_token")] == ["tekken", 1, 2, True]


@pytest.mark.parametrize("spelling", [{"behavior": "Removed", "invert": True}, {"behavior": "Isolated"}])
def test_other_spellings_of_a_split(tmp_path, spelling):
    pattern = PATTERNS["qwen2"].replace(r"\r\n", "\r\n")
    last = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
    steps = {"type": "Sequence", "pretokenizers": [{"type": "Split", "pattern": {"Regex": pattern}} | spelling, last]}
    assert tokenizer_keys(tmp_path, with_tokens(pre_tokenizer=steps))["pre"] == "qwen2"


def tokenizer_with(**changes):
    return {"files": {"tokenizer.json": byte_level_tokenizer(**changes)}}


def word_pieces(*words, **settings):
    pieces = "\r\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])
    return {"vocab.txt": pieces, "tokenizer_config.json": {"tokenizer_class": "BertTokenizer"} | settings}


def test_word_pieces(tmp_path):
    keys = tokenizer_keys(tmp_path, word_pieces("a", "##a", "", "##"), vocab_size=9, eos_token_id=None)
    assert keys["tokens"][4:] == ["[MASK]", "▁a", "a", "[PAD7]", "▁##"]
    assert [keys[kind + "_token_id"] for kind in ("bos", "eos", "seperator", "unknown")] == [2, 3, 3, 1]


BPE = byte_level_tokenizer()["model"]
WARNINGS = [
    (tokenizer_with(added_tokens=added("<|end|>", "<a>", rstrip=True)), "rstrip"),
    (tokenizer_with(added_tokens=added("<|end|>", single_word=True)), "single_word"),
    (tokenizer_with(added_tokens=added("<|end|>", "ab")), "disagree on the id of 'ab'"),
    (tokenizer_with(added_tokens=added("<|end|>") + added("<a>", first=260)), "id 258"),
    (tokenizer_with(model=BPE | {"dropout": 0.1}), "dropout"),
    (tokenizer_with(model=BPE | {"merges": []}), "merges"),
    (tokenizer_with(normalizer={"type": "NFKC"}), "NFKC"),
    ({"files": with_tokens("<a>", "<b>", post_processor=template("<a>", "<b>", None))}, "2 tokens before"),
    ({"files": with_tokens("<a>", "<b>", "<c>"), "eos_token_id": [257, 258, 259, 260]}, "260, '<c>'"),
    ({"files": with_tokens(), "eos_token_id": [257, "258"]}, '"258"'),
    ({"files": with_tokens() | {"generation_config.json": "{"}}, "generation_config.json"),
    ({"files": with_tokens() | {"tokenizer_config.json": {"split_special_tokens": True}}}, "split_special_tokens"),
    (
        {"files": old_files("#version: 0.2\n") | {"tokenizer_config.json": {"tokenizer_class": "GPT2Tokenizer"}}},
        "cut short",
    ),
    ({"files": marked_files(["<unk>", "<s>", "<spare>", "a", "b", "ab", "ba"]), "eos_token_id": 2}, "'ba'"),
    ({"files": word_pieces("a", strip_accents=False)}, "strip_accents"),
]


@pytest.mark.parametrize(("contents", "saying"), WARNINGS, ids=[saying for _, saying in WARNINGS])
def test_what_llama_cpp_would_do_otherwise_is_a_warning(tmp_path, contents, saying):
    assert saying in run("convert", write_folder(tmp_path / "tiny", **contents), tmp_path / "out.gguf").stderr


REFUSALS = [
    ({"files": {}}, "tokenizer is missing"),
    ({"files": {"tokenizer.json": "{"}}, "tokenizer.json"),
    ({"files": {"tokenizer.model": sentencepiece_model(1)}}, "unigram"),
    ({"files": {"tokenizer.model": sentencepiece_model(2)[:30]}}, "tokenizer.model"),
    ({"files": {"tokenizer.model": "version https://git-lfs.github.com/spec/v1\n"}}, "LFS"),
    (tokenizer_with(model={"type": "WordPiece"}), "WordPiece"),
    (tokenizer_with(pre_tokenizer={"type": "Whitespace"}), ["Whitespace", "--pre-tokenizer"]),
    (tokenizer_with(pre_tokenizer={"type": "ByteLevel", "add_prefix_space": True}), "--pre-tokenizer"),
    (tokenizer_with(model=byte_level_tokenizer()["model"] | {"byte_fallback": True}), "byte_fallback"),
    (tokenizer_with(normalizer={"type": "Lowercase"}), "Lowercase"),
    (tokenizer_with(model={"type": "WordLevel"}), "WordLevel"),
    (tokenizer_with(model=BPE | {"vocab": {"far": 264}}), ["'far'", "vocab_size"]),
    (tokenizer_with(added_tokens=added("[PAD259]")), "duplicate"),
    ({"files": old_files("")}, ["merges.txt", "empty"]),
    ({"files": old_files("a b c")}, ["merges.txt", "merge 1"]),
    ({"files": {"tokenizer.model": RANKS}}, ["tokenizer.model", "--pre-tokenizer"]),
    ({"files": {"tiktoken.model": "QQ== one"}}, ["tiktoken.model", "entry 1"]),
    ({"files": word_pieces("Word", do_lower_case=False)}, ["cased", "'Word'"]),
    ({"files": with_tokens() | {"chat_template.jinja": "{{ a }}".encode("utf-16")}}, ["chat_template.jinja", "UTF-8"]),
]


@pytest.mark.parametrize(("contents", "saying"), REFUSALS, ids=[str(saying) for _, saying in REFUSALS])
def test_what_would_cut_text_wrongly_is_refused(tmp_path, contents, saying):
    fails("convert", write_folder(tmp_path / "tiny", **contents), tmp_path / "out.gguf", saying=saying)
    assert not (tmp_path / "out.gguf").exists()


@pytest.mark.parametrize(("merges", "is_damaged"), [(["a b"], False), (["a b", "a B", ["é", "b"]], True)])
def test_merges_that_make_no_token_are_a_warning(tmp_path, merges, is_damaged):
    description = byte_level_tokenizer()
    description["model"]["merges"] = merges
    _, said = converted(tmp_path, {"tokenizer.json": description})
    assert ("2 of the tokenizer's merges, such as number 2," in said) == ("make no token" in said) == is_damaged

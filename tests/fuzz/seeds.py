"""Usage: seeds.py PARSER CORPUS

Adds a fuzz target's first inputs to CORPUS, and fills the current folder with the files that it works among.
With no arguments, it lists the parsers.
"""

import base64
import hashlib
import json
import shutil
import sys
import zipfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))

import numpy as np
from adapters import DOWN, Q, factors, write_adapter
from calibrations import inputs_of, write_calibration
from hf_folders import LLAMA, PATTERNS, byte_level_tokenizer, write_folder
from llama_models import write_imatrix, write_legacy_imatrix
from safetensors.numpy import save_file
from support import DATA, read_gguf, run, weights, write_gguf
from test_model_cards import CARD
from test_tokenizer_files import NAMED, RANKED, RANKS, marked_files, sentencepiece_model, template, word_pieces

CONTAINERS = DATA / "containers"
FORMS = json.loads((DATA / "released" / "1.0.0" / "forms.json").read_text())

# ---- For container.c


def files_of(container, *neighbours):
    for pattern in neighbours:
        for folder in (CONTAINERS / "good" / container).glob(pattern):
            shutil.copytree(folder, ".", dirs_exist_ok=True)
    return [path.read_bytes() for path in CONTAINERS.glob(f"*/{container}/**/*") if path.is_file()]


def index():
    files_of("safetensors", "sharded")
    return [path.read_bytes() for path in CONTAINERS.rglob("*.index.json")]


def pytorch():
    return [path.read_bytes() for path in (DATA / "pytorch").iterdir()]


def pickle():
    archives = [zipfile.ZipFile(path) for path in (DATA / "pytorch").iterdir() if zipfile.is_zipfile(path)]
    archives = [archive for archive in archives if archive.infolist()[0].CRC]  # zipfile reads no others.
    return [archive.read(name) for archive in archives for name in archive.namelist() if name.endswith("data.pkl")]


# ---- For folder.c


def places(*patterns):
    """The files that match are those that inputs take the place of."""
    paths = sorted(path for pattern in patterns for path in Path().glob(f"*/{pattern}") if path.is_file())
    Path("places.txt").write_text("".join(f"{path}\n" for path in paths))
    return [bytes([number]) + path.read_bytes() for number, path in enumerate(paths)]


def llama(case, files=None, **settings):
    return write_folder(Path(case, "model"), files=files, **settings)


def config():
    ropes = {
        "llama3": {"low_freq_factor": 1, "high_freq_factor": 4},
        "yarn": {"beta_fast": 32, "beta_slow": 1, "mscale": 1},
        "linear": {},
    }
    for kind, settings in ropes.items():
        scaling = {"rope_type": kind, "factor": 4.0, "original_max_position_embeddings": 64} | settings
        llama(kind, rope_scaling=scaling, rope_theta=1e4, head_dim=8, rms_norm_eps=1e-5, tie_word_embeddings=False)
    llama("window", architectures=["MistralForCausalLM"], sliding_window=16, layer_types=["sliding_attention"])
    llama("named", transformers_weights="model.safetensors", model_type="llama")
    modules = [{"path": "", "type": "models.Transformer"}, {"path": "1_Pooling", "type": "models.Pooling"}]
    pooled = {"modules.json": modules, "1_Pooling/config.json": {"pooling_mode_mean_tokens": True}}
    llama("pooled", pooled | {"tokenizer.json": byte_level_tokenizer()})
    return places("model/**/config.json", "model/modules.json")


def tokenizers():
    split = {"type": "Split", "pattern": {"Regex": PATTERNS["qwen2"]}, "behavior": "Isolated"}
    last = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
    steps = {"type": "Sequence", "pretokenizers": [split, last]}
    settings = {"added_tokens_decoder": {"257": {"content": "<|end|>", "special": True}}, "chat_template": NAMED}
    described = byte_level_tokenizer(pre_tokenizer=steps, post_processor=template("<|end|>", None))
    side_files = {"special_tokens_map.json": {"eos_token": "<|end|>"}, "chat_template.json": {"chat_template": "a"}}
    llama("bpe", {"tokenizer.json": described, "tokenizer_config.json": settings} | side_files)
    llama("old", {"vocab.json": described["model"]["vocab"], "merges.txt": "#version: 0.2\na b\n"}, eos_token_id=1)
    llama("pieces", {"tokenizer.model": sentencepiece_model(2), "added_tokens.json": {"new": 4}}, eos_token_id=1)
    llama("both", marked_files(["<unk>", "<s>", "<t>", "a", "b", "ab", "ba"]), eos_token_id=1)
    llama("spiece", {"spiece.model": sentencepiece_model(1)}, eos_token_id=1)
    unigram = {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0], ["</s>", 0], ["▁a", -1.5]]}
    unigram = {"model": unigram, "normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAAAAA="}}
    llama("unigram", {"tokenizer.json": unigram | {"pre_tokenizer": {"type": "Metaspace"}}}, eos_token_id=1)
    llama("words", word_pieces("a", "##a"), eos_token_id=None)
    llama("ranks", {"tiktoken.model": RANKS}, eos_token_id=1)
    ranked = [{"token_bytes": base64.b64encode(token).decode()} for token in RANKED]
    tekken = {"pattern": PATTERNS["tekken"], "default_num_special_tokens": 4, "default_vocab_size": 262}
    llama("tekken", {"tekken.json": {"config": tekken, "vocab": ranked}}, eos_token_id=None)


def tokenizer():
    tokenizers()
    for case in ("old", "ranks"):
        Path(case, "needs_pre").touch()
    return places("model/[astv]*", "model/merges.txt", "model/chat_template.json")


def keys():
    tokenizers()
    for case in ("bpe", "pieces", "words"):
        narrow = {"hidden_size": 4, "intermediate_size": 2, "num_attention_heads": 2, "num_key_value_heads": 1}
        shapes = {"embed_tokens": (264, 4), "norm": (4,)} | {f"layers.0.{n}": s for n, s in NARROW_LAYER.items()}
        save_file({f"model.{n}.weight": weights(*s) for n, s in shapes.items()}, f"{case}/model/model.safetensors")
        settings = LLAMA | narrow | {"tie_word_embeddings": True, "eos_token_id": 3}
        Path(case, "model", "config.json").write_text(json.dumps(settings))
        run("convert", f"{case}/model", "model.gguf")
        shutil.rmtree(f"{case}/model")
        Path("model.gguf").rename(f"{case}/model")
    return places("model")


NARROW_LAYER = {"input_layernorm": (4,), "post_attention_layernorm": (4,), "mlp.down_proj": (4, 2)}
NARROW_LAYER |= {f"self_attn.{name}_proj": (rows, 4) for name, rows in {"q": 4, "k": 2, "v": 2, "o": 4}.items()}
NARROW_LAYER |= {"mlp.gate_proj": (2, 4), "mlp.up_proj": (2, 4)}


def scheme():
    for folder in (DATA / "checkpoints").glob("*/"):
        shutil.copytree(folder, f"{folder.name}/model", ignore=shutil.ignore_patterns("expected*"))
    return places("model/*.json", "model/model.safetensors")


def imatrix():
    importance = {"blk.0.attn_q.weight": abs(weights(1, 32)), "blk.0.ffn_down.weight": abs(weights(1, 64))}
    for write in (write_imatrix, write_legacy_imatrix):
        write(llama(write.__name__).parent / "imatrix", importance)
    return places("imatrix")


def calibration():
    run("convert", llama("dense"), "dense/llama.gguf")
    tensors = {name: values for name, values in read_gguf("dense/llama.gguf").items() if "blk.0.ffn" in name}
    shares = {"blk.0.ffn_up.weight": "blk.0.ffn_gate.weight"}
    write_calibration("dense/calibration", inputs_of(tensors, rank=2), tensors, shares)
    return places("calibration")


def card():
    sampling = {"top_k": 20, "top_p": 0.9, "temperature": 0.6, "do_sample": True, "eos_token_id": [257, 1]}
    llama("card", {"tokenizer.json": byte_level_tokenizer(), "README.md": CARD, "generation_config.json": sampling})
    return places("model/README.md", "model/generation_config.json")


def adapter():
    sums = factors(Q, 32, 32) | factors(DOWN, 32, 64)
    patterns = {"alpha_pattern": {"q_proj": 2}, "rank_pattern": {".*down_proj": 4}, "use_rslora": True}
    write_adapter(llama("peft").parent / "lora", sums, init_lora_weights=True, fan_in_fan_out=False, **patterns)
    rows = {"model.embed_tokens.token_adapter.trainable_tokens_delta": weights(2, 32)}
    tensors = factors(Q, 32, 32) | {f"{Q}.lora_magnitude_vector": weights(32)} | rows
    write_adapter(llama("dora").parent / "lora", tensors, use_dora=True, trainable_token_indices=[3, 1])
    name = "lora_te_" + Q.replace(".", "_")
    kohya = {"lora_down.weight": weights(2, 32), "lora_up.weight": weights(32, 2), "alpha": np.array(6, "f2")}
    save_file({f"{name}.{part}": values for part, values in kohya.items()}, llama("kohya").parent / "lora")
    run("convert", "peft/lora", "lora.gguf", "--base", "peft/model")
    Path("lora.gguf").rename(llama("llama").parent / "lora")
    return places("lora", "lora/*")


# ---- For text.c


def layout():
    cases = json.loads((DATA / "layouts.json").read_text())["cases"]
    return [json.dumps(case["layout"]) for case in cases] + [form["json"] for form in FORMS["layouts"]]


def options():
    write_gguf("model.gguf", {"a.weight": weights(2, 32)}, fill=lambda writer: writer.add_array("list", [1, 2]))
    return ["k=u32:1", "k=f32[]:[1.5,2]", "list=[3]", 'k=str[]:["a"]', "Q8_0,Q4_K_M", r"^a\.=F16", r"(\w+)\.=$1_\1"]


def hub():
    listing = [{"type": "file", "path": "a/b.json", "size": 3, "oid": "ab", "lfs": {"oid": "cd"}}]
    addresses = ["hf://datasets/a/b@refs/pr/1/c/../d", "https://u:p@huggingface.co/a/b/blob/main/c%20d?e#f"]
    return [*addresses, '</next?page=2>; rel="next"', json.dumps(listing)]


PARSERS = {
    "gguf": lambda: files_of("gguf", "split"),
    "safetensors": lambda: files_of("safetensors"),
    "npy": lambda: files_of("npy"),
    "npz": lambda: files_of("npz"),
    "onnx": lambda: files_of("onnx", "external*/"),
    "schema": lambda: [FORMS["schema"]],
}
PARSERS |= {make.__name__: make for make in (index, pytorch, pickle, config, tokenizer, keys, scheme, imatrix, card)}
PARSERS |= {make.__name__: make for make in (calibration, adapter, layout, options, hub)}

if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(*PARSERS)
    else:
        for seed in PARSERS[sys.argv[1]]():
            data = seed if isinstance(seed, bytes) else seed.encode()
            Path(sys.argv[2], hashlib.sha1(data).hexdigest()).write_bytes(data)

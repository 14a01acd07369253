"""Changes to a sound GGUF file's keys that llama.cpp does not load, with what `check` says of each."""

import gguf
from hf_folders import write_folder
from support import run

Type = gguf.GGUFValueType
TOKENS = "tokenizer.ggml.tokens"

# A change takes the key's old value. It gives None to delete the key, and otherwise a value and its types.
FAULTS = {
    "duplicate": (TOKENS, lambda old: (["ab", *old[1:]], Type.ARRAY), "both 'ab'"),
    "duplicate before NUL": (TOKENS, lambda old: (["ab\0c", *old[1:]], Type.ARRAY), "both 'ab'"),
    "too few tokens": (TOKENS, lambda old: (old[:-1], Type.ARRAY), "263 tokens"),
    "no tokens": (TOKENS, None, "tokens is missing"),
    "too few types": ("tokenizer.ggml.token_type", lambda old: (old[:-1], Type.ARRAY), "263 items"),
    "no merges": ("tokenizer.ggml.merges", None, "merges is missing"),
    "no model": ("tokenizer.ggml.model", None, "no vocabulary"),
    "unknown model": ("tokenizer.ggml.model", lambda _: ("bpe", Type.STRING), "'bpe'"),
    "unknown pre": ("tokenizer.ggml.pre", lambda _: ("mine", Type.STRING), "'mine'"),
    "signed id": ("tokenizer.ggml.eos_token_id", lambda old: (old, Type.INT32), "eos_token_id is i32"),
    "flag as a number": ("tokenizer.ggml.add_bos_token", lambda _: (0, Type.UINT8), "must be bool"),
    "wide count": ("llama.block_count", lambda old: (old, Type.UINT64), "block_count is u64"),
    "wide float": ("llama.rope.freq_base", lambda old: (old, Type.FLOAT64), "must be f32"),
    "wrong count of layers": ("llama.attention.head_count", lambda old: ([old, old], Type.ARRAY), "1 layers"),
    "no context": ("llama.context_length", None, "context_length is missing"),
    "name of another model": ("general.name", lambda _: ("Phi-3", Type.STRING), "</s>"),
}


def write_changed(folder, changed_key=None, change=None):
    run("convert", write_folder(folder / "tiny"), folder / "sound.gguf")
    reader, writer = gguf.GGUFReader(folder / "sound.gguf"), gguf.GGUFWriter(folder / "changed.gguf", "llama")
    for key, field in reader.fields.items():
        if key.startswith("GGUF.") or key == "general.architecture" or (key == changed_key and not change):
            continue
        writer.add_key_value(
            key, *(change(field.contents()) if key == changed_key else (field.contents(), field.types[0]))
        )
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return folder / "changed.gguf"

"""A published model's weights go to Q4_K and back."""

from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from support import f32_hash, read_gguf, relative_rmse, run, tensors_of


def test_gpt2_to_q4_k_and_back(tmp_path):
    source = hf_hub_download("openai-community/gpt2", "model.safetensors")
    run("convert", source, tmp_path / "gpt2.gguf", "--type", "Q4_K")
    run("convert", tmp_path / "gpt2.gguf", tmp_path / "back.safetensors")
    original, ours = load_file(source), tensors_of(tmp_path / "gpt2.gguf")
    theirs, back = read_gguf(tmp_path / "gpt2.gguf"), load_file(tmp_path / "back.safetensors")
    assert original.keys() == theirs.keys() == back.keys()
    for name, values in original.items():
        is_weight = values.ndim == 2 and name.endswith("weight")
        assert ours[name]["dtype"] == ("Q4_K" if is_weight else "F32")
        assert ours[name]["f32_sha256"] == f32_hash(theirs[name]) == f32_hash(back[name])
        assert relative_rmse(back[name], values) <= (0.11 if is_weight else 0)

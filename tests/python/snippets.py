"""The manual's Python snippets. Those of one page run in order, in a folder that has the files which they name."""

import os
import re
import subprocess
import sys

from package import PATH, ingot
from support import ROOT, weights

PAGES = {
    page.name: snippets
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (snippets := re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))
}


def needs_more(snippet):
    """Downloads, or a package that `make test` does not install."""
    return bool(re.search(r"hf://|\b(torch|jax|ray)\b", snippet))


def run_snippets(snippets, folder, **environment):
    tensors = {name: weights(256, 256) for name in ("token_embd.weight", "blk.0.attn_q.weight", "blk.0.ffn_up.weight")}
    metadata = {"general.architecture": "llama", "llama.block_count": 1, "llama.attention.head_count": 4}
    ingot.save(folder / "model.gguf", tensors, metadata)
    ingot.save(folder / "model.safetensors", tensors)
    environment |= {"PYTHONPATH": str(PATH)}
    subprocess.run([sys.executable, "-c", "\n".join(snippets)], cwd=folder, env=os.environ | environment, check=True)

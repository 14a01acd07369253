"""The manual's examples, and a folder that has the files which they name."""

import os
import re
import shutil
import subprocess
import sys

import onnx
from adapters import Q, factors, write_adapter
from calibrations import inputs_of, write_calibration
from checkpoint_support import LLAMA_LAYERS, write_quantized_llama
from hf_folders import llama_tensors, write_folder
from llama_models import write_imatrix
from support import BUILD, COMMAND, DATA, ROOT, read_gguf, run, weights

PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def every_block(language):
    return {f"{page}-{i}": block for page in PAGES for i, block in enumerate(blocks_of(page, language), 1)}


def runs_a_model(example):
    """It needs ingot-llama. tests/interop/test_publishing.py runs these."""
    return bool(re.search(r"--text\b|\btext=", example))


def help_examples(command):
    return re.search(r"\nExamples?:\n((?:  .*\n)+)", run(*command.split(), "--help").stdout)[1].splitlines(
        keepends=True
    )


def needs_more(example):
    """Downloads, or a package that `make test` does not install. tests/interop runs these."""
    return runs_a_model(example) or bool(re.search(r"hf://|\b(hf download|torch|jax|ray)\b", example))


def write_network(path):
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 32]) for name in "xy")
    nodes, tensors = [onnx.helper.make_node("MatMul", "xw", "y")], [onnx.numpy_helper.from_array(weights(32, 32), "w")]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, "network", [x], [y], tensors)), path)


def fill_folder(folder):
    def widened(name, shape):
        return (shape[0], 256) if "embed" in name or "lm_head" in name else tuple(8 * extent for extent in shape)

    tensors = {name: weights(*widened(name, values.shape)) for name, values in llama_tensors().items()}
    write_folder(folder / "my-model", tensors, hidden_size=256, intermediate_size=512)
    write_adapter(folder / "my-adapter", factors(Q, 256, 256))
    write_quantized_llama(folder / "model-gptq", LLAMA_LAYERS["Q4_0"])
    run("convert", "my-model", "model.gguf", "--type", "F32", cwd=folder)
    run("convert", "my-model", "quantized.gguf", "--type", "Q8_0", cwd=folder)
    for name in ("model.safetensors", "model.onnx"):
        run("convert", "my-model", name, cwd=folder)
    run("edit", "model.safetensors", "--set", "author=str:me", cwd=folder)
    matrices = {name: values for name, values in read_gguf(folder / "model.gguf").items() if values.ndim == 2}
    write_imatrix(folder / "imatrix.gguf", {name: abs(values[:1]) for name, values in matrices.items()})
    write_calibration(folder / "calibration.gguf", inputs_of(matrices), matrices)
    shutil.copy(DATA / "pytorch" / "training.pt", folder / "checkpoint.pt")
    write_network(folder / "network.onnx")
    (folder / "chat.jinja").write_text("{{ messages[0].content }}")
    return folder


def run_shell(commands, folder, **environment):
    """A job that is sent to the background cannot fail the script, so nothing may be reported on stderr either."""
    path = os.pathsep.join([str(COMMAND.parent), os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = os.environ | environment | {"PATH": path}
    result = subprocess.run(["bash", "-ec", commands], cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0 and not re.search("^ingot: (?!warning)", result.stderr, re.MULTILINE), result.stderr


def run_python(snippets, folder, **environment):
    environment |= {"PYTHONPATH": str(BUILD / "python")}
    subprocess.run([sys.executable, "-c", "\n".join(snippets)], cwd=folder, env=os.environ | environment, check=True)

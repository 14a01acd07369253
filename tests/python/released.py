"""What a release promises to keep. As a program, this records that for the build under test, in the folder given."""

import inspect
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
from support import DATA, ROOT, commands, options_of, run, run_json, weights

RELEASES = sorted(path for path in (DATA / "released").iterdir() if path.is_dir())
SCHEMES = ["fp8-block", "fp8", "int4", "nvfp4", "nf4"]
MODELS = [
    "folded.gguf",
    "llama.gguf",
    "parts-00002-of-00002.gguf",
    "parts.safetensors.index.json",
    "model.safetensors",
    "model.npz",
    "model.onnx",
    "vector.npy",
    *SCHEMES,
]
JSON_COMMANDS = [
    *(f"inspect {model} --hash --stats" for model in MODELS),
    "convert model.safetensors out.gguf --type Q4_K --dry-run",
    "quantize llama.gguf out.gguf Q8_0 --allow-requantize --dry-run",
    "diff model.safetensors parts-00001-of-00002.gguf",
    "check folded.gguf",
    "dtypes",
]


def json_outputs(folder, lines):
    return {line: run_json(*line.split(), cwd=folder) for line in lines}


def python_names():
    """Each name's parameters, as its signature shows them, and a class's fields."""
    import package  # noqa: F401
    from python_api import fields_of, parameters_of, public_names

    def describe(thing):
        parameters = [[str(each), each.kind.name] for each in parameters_of(thing) or []]
        is_class = inspect.isclass(thing)
        bases = [base.__name__ for base in thing.__mro__[1:]] if is_class and issubclass(thing, BaseException) else []
        return {"parameters": parameters, "fields": fields_of(thing) if is_class else [], "bases": bases}

    return {name: describe(thing) for name, thing in public_names()}


def write_models(folder):
    from hf_folders import write_folder
    from package import ingot

    tensors = {"a.weight": weights(4, 32), "b.weight": weights(2, 32).astype(np.float16), "ids": np.arange(3)}
    for extension in ("safetensors", "npz", "onnx"):
        ingot.save(folder / f"model.{extension}", tensors, None if extension == "npz" else {"note": "kept"})
    ingot.save(folder / "vector.npy", {"vector": weights(5)})
    folded = {"five": weights(2, 1, 3, 2, 2), "blocks": ingot.quantize(weights(1, 256), "Q4_K")}
    ingot.save(folder / "folded.gguf", folded, {"count": np.uint16(7), "words": ["a", "b"], "ratio": 0.5})
    for extension in ("gguf", "safetensors"):
        run("convert", "model.safetensors", f"parts.{extension}", "--parts", 2, cwd=folder)
    source = write_folder(folder / "source")
    run("convert", source, folder / "llama.gguf", "--type", "Q4_0")
    ingot.save(source / "model.safetensors", {"model.layers.0.mlp.up_proj.weight": weights(2, 128)})
    (source / "tokenizer.json").unlink()
    for scheme in SCHEMES:
        run("convert", source, f"{folder / scheme}/", "--scheme", scheme)
    for path in source.iterdir():
        path.unlink()
    source.rmdir()


def stored_forms():
    """Layouts and a schema, with bytes for each and the values that those stand for."""
    from package import ingot

    values = ingot.tensor(np.arange(15, dtype=np.int8).reshape(3, 5))
    layouts = [ingot.Layout.contiguous((4, 6)), ingot.Layout.strided((1, 4)), ingot.Layout.tiles_for((3, 5), (2, 4))]
    schema = ingot.Schema(re.search(r"```json\n(.*?)```", (ROOT / "docs/weight-trees.md").read_text(), re.DOTALL)[1])
    components = {"codes": bytes(range(256)), "scales": weights(4, 4).astype(np.float16).tobytes()}
    return {
        "layouts": [{"json": each.to_json(), "bytes": values.relayout(each).tobytes().hex()} for each in layouts],
        "values": values.tolist(),
        "schema": schema.to_json(),
        "components": {name: data.hex() for name, data in components.items()},
        "f32_sha256": schema.tensor("w", components).hash(),
    }


def write_lines(path, entries):
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record(folder):
    os.makedirs(folder)
    write_models(folder)
    write_lines(folder / "outputs.json", json_outputs(folder, JSON_COMMANDS))
    write_lines(folder / "options.json", {command: options_of(command) for command in commands()})
    write_lines(folder / "python.json", python_names())
    write_lines(folder / "forms.json", stored_forms())


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())

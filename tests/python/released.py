"""What a release promises to keep. As a program, this records that for the build under test, in the folder given."""

import inspect
import json
import os
import re
import shutil
import sys
import tempfile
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
    "base.gguf",
    "estimate.gguf",
    "calibration.gguf",
    "adapter.gguf",
    "projector.gguf",
    "restored",
    "half.onnx",
    "int8.onnx",
]
# Their JSON keeps its values.
JSON_COMMANDS = [
    *(f"inspect {model} --hash --stats" for model in MODELS),
    "convert model.safetensors out.gguf --type Q4_K --dry-run",
    "quantize llama.gguf out.gguf Q8_0 --allow-requantize --dry-run",
    "diff model.safetensors parts-00001-of-00002.gguf",
    "check folded.gguf",
    "dtypes",
    "inspect parts-00001-of-00002.gguf --locations",
    "convert base.gguf {type}.gguf --type Q8_0,F16 --dry-run",
    "convert base.gguf out.gguf --like llama.gguf --imatrix estimate.gguf --dry-run",
    "diff restored base.gguf",
]
# Their JSON keeps its fields. The values depend on the machine, or on choices that may improve.
FIELD_COMMANDS = [
    "architectures",
    "devices",
    "convert base.gguf out.gguf --bits 6 --calibration calibration.gguf --dry-run",
    "evaluate base.gguf llama.gguf --text text.txt --context 16",
]
# They read a release's files for what those mean, and involve no search, so `out.gguf` keeps its values and keys.
EXACT_CONVERSIONS = [
    "convert base.gguf out.gguf --lora adapter.gguf --type F32",
    "convert restored out.gguf",
]


def json_outputs(folder, lines):
    return {line: run_json(*line.split(), cwd=folder) for line in lines}


def fields_in(value):
    """JSON with each value's kind in its place. A list's first item stands for all."""
    if isinstance(value, dict):
        return {key: fields_in(item) for key, item in value.items()}
    if isinstance(value, list):
        return [fields_in(item) for item in value[:1]]
    return "number" if type(value) in (int, float) else type(value).__name__


def converted(folder, line):
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out.gguf")
        run(*(out if word == out.name else word for word in line.split()), cwd=folder)
        return run_json("inspect", out, "--hash")


def architectures():
    rows = run_json("architectures")
    return {
        "models": [f"{row['hf_class']} as {row['name']}" for row in rows],
        "projectors": [row["hf_class"] for row in rows if row["has_projector"]],
    }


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


def write_containers(folder):
    from package import ingot

    tensors = {"a.weight": weights(4, 32), "b.weight": weights(2, 32).astype(np.float16), "ids": np.arange(3)}
    for extension in ("safetensors", "npz", "onnx"):
        ingot.save(folder / f"model.{extension}", tensors, None if extension == "npz" else {"note": "kept"})
    ingot.save(folder / "vector.npy", {"vector": weights(5)})
    folded = {"five": weights(2, 1, 3, 2, 2), "blocks": ingot.quantize(weights(1, 256), "Q4_K")}
    ingot.save(folder / "folded.gguf", folded, {"count": np.uint16(7), "words": ["a", "b"], "ratio": 0.5})
    for extension in ("gguf", "safetensors"):
        run("convert", "model.safetensors", f"parts.{extension}", "--parts", 2, cwd=folder)


def write_networks(folder, scratch):
    from onnx import TensorProto, helper, numpy_helper, save

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 8]) for name in "xy")
    nodes, matrix = [helper.make_node("MatMul", ["x", "w"], ["y"])], numpy_helper.from_array(weights(8, 8), "w")
    save(helper.make_model(helper.make_graph(nodes, "network", [x], [y], [matrix])), scratch / "network.onnx")
    for name, dtype in (("half.onnx", "F16"), ("int8.onnx", "I8")):
        run("convert", scratch / "network.onnx", folder / name, "--type", dtype)


def write_checkpoints(folder, scratch):
    from hf_folders import write_folder

    source = write_folder(scratch / "matrix", {"model.layers.0.mlp.up_proj.weight": weights(2, 128)}, files={})
    for scheme in SCHEMES:
        run("convert", source, f"{folder / scheme}/", "--scheme", scheme)


def write_llama(folder, scratch):
    """A model that llama.cpp runs, and every file that goes with one."""
    from adapters import Q, factors, write_adapter
    from hf_folders import byte_level_tokenizer, llama_tensors, write_folder

    tensors = {name: values for name, values in llama_tensors(dtype="float16").items() if name != "lm_head.weight"}
    files = {
        "tokenizer.json": byte_level_tokenizer(),
        "chat_template.jinja": "{{ messages[0].content }}",
        "generation_config.json": {"do_sample": True, "temperature": 0.5},
        "README.md": "---\nlicense: mit\ntags: [small]\n---\n",
    }
    source = write_folder(scratch / "source", tensors, files, tie_word_embeddings=True)
    adapter = write_adapter(scratch / "adapter", factors(Q, 32, 32))
    (folder / "text.txt").write_text(" ".join(str(number**3) for number in range(100)) + "\n")
    for words in [
        ("convert", source, "base.gguf"),
        ("convert", source, "llama.gguf", "--type", "Q4_0"),
        ("convert", adapter, "adapter.gguf", "--base", source),
        ("convert", "base.gguf", "restored/", "--hf-names"),
        ("calibrate", "base.gguf", "estimate.gguf"),
        ("calibrate", "base.gguf", "calibration.gguf", "--text", "text.txt", "--context", 64, "--rank", 4),
    ]:
        run(*words, cwd=folder)


def write_projector(folder, scratch):
    """That of a LLaVA with one layer of SigLIP."""
    from hf_folders import LLAMA, byte_level_tokenizer, llama_tensors, write_folder

    layer = {f"self_attn.{name}_proj": (8, 8) for name in ("q", "k", "v", "out")}
    layer |= {"layer_norm1": (8,), "layer_norm2": (8,), "mlp.fc1": (16, 8), "mlp.fc2": (8, 16)}
    tower = {f"encoder.layers.0.{name}": shape for name, shape in layer.items()}
    tower |= {"embeddings.patch_embedding": (8, 3, 2, 2), "post_layernorm": (8,)}
    modules = {f"vision_tower.vision_model.{name}": shape for name, shape in tower.items()}
    modules |= {"multi_modal_projector.linear_1": (32, 8), "multi_modal_projector.linear_2": (32, 32)}
    tensors = {f"language_model.{name}": values for name, values in llama_tensors().items()}
    tensors["vision_tower.vision_model.embeddings.position_embedding.weight"] = weights(4, 8)
    for i, (name, shape) in enumerate(modules.items()):
        tensors |= {f"{name}.weight": weights(*shape, seed=i), f"{name}.bias": weights(shape[0], seed=i)}
    vision = {"model_type": "siglip_vision_model", "hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 1}
    vision |= {"num_attention_heads": 2, "image_size": 4, "patch_size": 2}
    config = {"architectures": ["LlavaForConditionalGeneration"], "text_config": LLAMA | {"model_type": "llama"}}
    config |= {"vision_config": vision, "vision_feature_layer": -1, "vision_feature_select_strategy": "full"}
    files = {"config.json": config, "tokenizer.json": byte_level_tokenizer(), "preprocessor_config.json": {}}
    source = write_folder(scratch / "llava", tensors, files)
    run("convert", source, scratch / "llava.gguf", "--mmproj", folder / "projector.gguf")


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


def write_record(folder, scratch):
    write_containers(folder)
    for write in (write_networks, write_checkpoints, write_llama, write_projector):
        write(folder, scratch)
    write_lines(folder / "outputs.json", json_outputs(folder, JSON_COMMANDS))
    write_lines(folder / "fields.json", fields_in(json_outputs(folder, FIELD_COMMANDS)))
    write_lines(folder / "conversions.json", {line: converted(folder, line) for line in EXACT_CONVERSIONS})
    write_lines(folder / "architectures.json", architectures())
    write_lines(folder / "options.json", {command: options_of(command) for command in commands()})
    write_lines(folder / "python.json", python_names())
    write_lines(folder / "forms.json", stored_forms())


def record(folder):
    """It is made elsewhere, so that a failure leaves no part of one."""
    version = run("--version").stdout.split()[1]
    if folder.name != version or folder.exists():
        sys.exit(f"{folder}: a record goes in a new folder that is named after this build's version, {version}")
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch, version)
        made.mkdir()
        write_record(made, Path(scratch))
        for file in filter(Path.is_file, made.rglob("*")):
            if any(os.fsencode(place) in file.read_bytes() for place in (scratch, ROOT)):
                sys.exit(f"{file.name} holds a path of this machine")
        shutil.copytree(made, folder)


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())

"""Writing models."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict, Unpack

from . import _arguments, _core, _dtypes
from ._arguments import Adapters, Effort, PathLike, Patterns, Progress, Rules, encoded, encoded_path
from ._companion import flags_of, run_on_text
from ._dtypes import DTypeLike
from ._metadata import fill_metadata
from ._model import INFO, WARNING, Model, Note, NpyDType, TensorInfo, as_model, info_of, notes_of, warn
from ._tensor import tensor
from .errors import BadTypeError, InvalidError
from .hub import resolve


class ConvertOptions(TypedDict, total=False):
    """The options of `ingot convert`. Rules are a mapping of pattern to value, or texts of the form "REGEX=VALUE"."""

    type: DTypeLike | Sequence[DTypeLike]
    preset: str | Sequence[str] | None
    size: float | str | Iterable[float | str] | None
    bits: float | str | Iterable[float | str] | None
    like: PathLike | None
    scheme: str | None
    auto_imatrix: bool
    imatrix: PathLike | None
    calibration: PathLike | None
    mmproj: PathLike | None
    lora: Adapters | None
    base: PathLike | None
    tensor_types: Rules | None
    include: Patterns | None
    exclude: Patterns | None
    rename: Rules | None
    keep_names: bool
    hf_names: bool
    pre_tokenizer: str | None
    effort: Effort
    raw: bool
    npy_dtype: NpyDType
    strict: bool
    saturate: bool
    force: bool
    split_max_size: int | str | None
    parts: int | None
    part: int | None
    threads: int | None
    dry_run: bool
    progress: Progress | None


class QuantizeOptions(TypedDict, total=False):
    """The options of `ingot quantize`. `override_kv` has texts of the form "KEY=TYPE:VALUE"."""

    imatrix: PathLike | None
    include_weights: Patterns | None
    exclude_weights: Patterns | None
    allow_missing_importance: bool
    token_embedding_type: DTypeLike
    output_tensor_type: DTypeLike
    tensor_types: Rules | None
    pure: bool
    leave_output_tensor: bool
    allow_requantize: bool
    prune_layers: Iterable[int] | None
    override_kv: Rules | None
    keep_split: bool
    effort: Effort
    threads: int | None
    dry_run: bool
    progress: Progress | None


@dataclass(frozen=True)
class Conversion:
    """What was written, or with `dry_run` would be. `files` maps each path to its exact size.

    `outputs` describes each output by itself: one for each entry of a list of types, and then any projectors. Here
    `format` and `tensors` are the first's, and the rest is that of them all.
    """

    format: str
    tensors: list[TensorInfo]
    files: dict[str, int]
    warnings: list[Note]
    notes: list[Note]
    outputs: list["Conversion"] = field(default_factory=list, compare=False)

    def __repr__(self) -> str:
        return f"<ingot.Conversion: {self.format}, {len(self.tensors):,} tensors, files {self.files}>"


def _type_name(like: DTypeLike) -> bytes:
    return encoded(like if isinstance(like, str) else _dtypes.dtype(like).name)


def _type_names(given: Any) -> bytes:
    return b",".join(map(_type_name, given)) if isinstance(given, list | tuple) else _type_name(given)


def _numbers(given: Any) -> bytes:
    return encoded(",".join(map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given])))


# How an option becomes what the extension takes. The others go as they are.
_ENCODERS: dict[str, Any] = {
    **dict.fromkeys(["token_embedding_type", "output_tensor_type"], _type_name),
    **dict.fromkeys(["scheme", "pre_tokenizer"], encoded),
    **dict.fromkeys(["include", "exclude", "include_weights", "exclude_weights"], _arguments.encoded_patterns),
    **dict.fromkeys(["tensor_types", "rename", "override_kv"], _arguments.encoded_rules),
    **dict.fromkeys(["type", "preset"], _type_names),
    **dict.fromkeys(["imatrix", "calibration", "mmproj", "base", "like"], encoded_path),
    **dict.fromkeys(["size", "bits"], _numbers),
    "lora": _arguments.encoded_adapters,
    "effort": _arguments.effort_number,
    "split_max_size": _arguments.byte_count,
    "prune_layers": lambda layers: _arguments.encoded_patterns(map(str, layers)),
}


def _review(rows: list[Any]) -> Conversion:
    """Takes the extension's description of each output, and raises their warnings, one for many of a kind."""
    outputs = []
    for container, tensors, files, notes, counts in rows:
        warnings = notes_of(notes, WARNING)
        outputs.append(Conversion(container, list(map(info_of, tensors)), dict(files), warnings, notes_of(notes, INFO)))
        shown = [
            (level, name, f"{message} ({count} tensors are like this)" if count > 1 else message)
            for (level, name, message), count in zip(notes, counts, strict=True)
            if count > 0
        ]
        warn(notes_of(shown, WARNING), depth=3)
    return _together(outputs)


def _together(outputs: list[Conversion]) -> Conversion:
    return replace(
        outputs[0],
        files={path: size for output in outputs for path, size in output.files.items()},
        warnings=[note for output in outputs for note in output.warnings],
        notes=[note for output in outputs for note in output.notes],
        outputs=outputs,
    )


def _write(model: Any, path: PathLike, options: Mapping[str, Any], preset: str | None = None) -> Conversion:
    _arguments.check_options(options, ConvertOptions if preset is None else QuantizeOptions)
    if options.get("keep_names") and options.get("hf_names"):
        raise InvalidError("give keep_names or hf_names, not both")
    given = {name: value for name, value in {"preset": preset, **options}.items() if value is not None}
    with _arguments.checked():
        fields = {name: _ENCODERS[name](value) if name in _ENCODERS else value for name, value in given.items()}
    fields["names"] = 1 if options.get("keep_names") else 2 if options.get("hf_names") else 0

    flags = (preset is not None, options.get("dry_run"), options.get("progress"))
    result: Conversion = _core.write_model(model, encoded_path(path), fields, *flags, _review)
    return result


def convert(source: Model | PathLike, output: PathLike, /, **options: Unpack[ConvertOptions]) -> Conversion:
    """Writes a model in another container or type, as `ingot convert` does.

    The output appears whole or not at all, and replaces a file only with `force`. `progress` is called with the bytes
    done and in all; an exception from it, or Ctrl-C, stops the work. Fallbacks are raised as IngotWarning too,
    before the work starts. A list in `type`, `preset`, `size` or `bits` gives an output for each entry, and "{type}"
    in `output` stands for the entry.
    """
    model = as_model(source, bool(options.get("raw")), options.get("npy_dtype"))
    # A model under other names has no tokenizer, so the conversion gives the stored one those names itself.
    if model._is_restored:
        return _write(model._stored_handle, output, {**options, "hf_names": True, "keep_names": False})
    if model._handle is not model._stored and encoded_path(output).lower().endswith(b".gguf"):
        return _write(model._stored_handle, output, {**options, "keep_names": False})
    return _write(model._handle, output, options)


def save(
    path: PathLike,
    tensors: Mapping[str, Any],
    metadata: Mapping[str, Any] | None = None,
    **options: Unpack[ConvertOptions],
) -> Conversion:
    """Writes anything that `ingot.tensor()` takes, by name, with the options of `convert()`.

    Like NumPy's and safetensors' own, it replaces a file that exists, unless `force` is False.
    """
    if not isinstance(tensors, Mapping):
        raise BadTypeError(f"tensors are a mapping of names, not {type(tensors).__name__}")
    model = _core.model_create()
    fill_metadata(model, {} if metadata is None else metadata)
    for name, values in tensors.items():
        _core.model_add(model, encoded(name), tensor(values)._settled())
    return _write(model, path, {"force": True, **options})


def calibrate(
    source: Model | PathLike,
    output: PathLike,
    /,
    *,
    text: PathLike | None = None,
    chunks: int | None = None,
    context: int | None = None,
    parse_special: bool = False,
    gpu_layers: int | None = None,
    rank: int | None = None,
    memory: int | str | None = None,
    no_probes: bool = False,
    force: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Conversion:
    """Writes an importance matrix, as `ingot calibrate` does. With the file `text` it runs the model, whose path it
    needs, and the result also serves as `calibration`; `progress` then counts tokens. Otherwise it is what
    `auto_imatrix` estimates, and takes only `force`, `threads` and `progress`."""
    options = flags_of(
        chunks=chunks,
        context=context,
        parse_special=parse_special,
        gpu_layers=gpu_layers,
        rank=rank,
        memory=memory,
        no_probes=no_probes,
    )
    if text is not None:
        if isinstance(source, Model):
            raise BadTypeError("running a model on a text needs its path, not an open model")
        path = encoded_path(output)
        given = options + flags_of(force=force, threads=threads or None)
        _, warnings = run_on_text("calibrate", [resolve(encoded_path(source)), path], text, given, progress)
        with as_model(path) as written:
            tensors = [written.info(name) for name in written]
        return _together([Conversion("gguf", tensors, {os.fsdecode(path): os.path.getsize(path)}, warnings, [])])
    if options:
        raise InvalidError(f"{options[0]} needs a text")
    model = as_model(source)
    result: Conversion = _core.calibrate(model._handle, encoded_path(output), force, threads or 0, progress, _review)
    return result


def quantize_model(
    source: Model | PathLike, output: PathLike, preset: str | int, /, **options: Unpack[QuantizeOptions]
) -> Conversion:
    """Quantizes a GGUF as `ingot quantize` and llama-quantize do, and like them replaces its output."""
    return _write(as_model(source)._handle, output, options, str(preset))

"""Conversion on a Ray cluster whose nodes share a file system. It needs Ray: pip install 'ingot-tensors[ray]'."""

import os
import re
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any, Literal, Unpack

from . import _convert, _core, hub
from ._arguments import PathLike, encoded_adapters, encoded_path
from ._convert import Conversion, ConvertOptions
from ._model import Model
from .errors import Error, ExistsError, IngotWarning, InvalidError, NotFoundError

__all__ = ["convert"]


def _ray() -> Any:
    try:
        import ray
    except ImportError:
        raise InvalidError("this needs Ray; pip install 'ingot-tensors[ray]'") from None
    return ray


def _write_part(source: str, output: str, options: Any) -> int | Error:
    """Returns the bytes written. A failure is returned too, so that it reaches the caller as it is."""
    with warnings.catch_warnings(action="ignore", category=IngotWarning):
        try:
            return sum(_convert.convert(source, output, **options).files.values())
        except Error as error:
            return error


def _run_parts(source: str, output: str, options: ConvertOptions, total: int, max_retries: int) -> None:
    ray, progress = _ray(), options.pop("progress", None)
    task = ray.remote(num_cpus=options["threads"], max_retries=max_retries)(_write_part)
    # A worker may die after its part is whole and before Ray knows that, so a retry has to replace it.
    pending = [
        task.remote(source, output, options | {"part": part + 1, "force": True})
        for part in range(options["parts"] or 1)
    ]
    done = 0
    try:
        while pending:
            ready, pending = ray.wait(pending)
            result = ray.get(ready[0])
            if isinstance(result, Error):
                raise result
            done += result
            if progress:
                progress(done, total)
    finally:
        for reference in pending:
            ray.cancel(reference, force=True)


def _publish(staged: dict[Path, Path]) -> None:
    """Takes each file's staged copy. The first file is the one that makes the set whole, so it comes last."""
    if any(map(os.path.lexists, staged)):
        for copy in staged.values():
            with copy.open("rb") as opened:
                os.fsync(opened.fileno())
    for file, copy in reversed(staged.items()):
        file.parent.mkdir(parents=True, exist_ok=True)
        os.replace(copy, file)


def _absolute(path: PathLike) -> str:
    """Keeps a trailing slash, which asks for a folder."""
    return os.path.join(os.getcwd(), os.fsdecode(encoded_path(path)))


def _for_workers(path: PathLike) -> str:
    """What names the same input on every node, even if a branch on the hub moves meanwhile."""
    given = hub.resolve(encoded_path(path))
    return str(_core.address_pin(given)) if _core.is_address(given) else _absolute(os.fsdecode(given))


def _adapter_for_workers(adapter: bytes) -> str:
    """A scale that follows an address on the hub is no part of its revision."""
    found = re.fullmatch(r"(hf://.*)(=[-+.\de]+)", os.fsdecode(adapter))
    return _for_workers(found[1]) + found[2] if found else _for_workers(os.fsdecode(adapter))


def convert(
    source: PathLike, output: PathLike, /, *, max_retries: int = 3, **options: Unpack[ConvertOptions]
) -> Conversion:
    """As `ingot.convert()` with `parts`, and with the same bytes, but each part is a Ray task.

    `parts` defaults to one per node, and `threads` to the CPUs of the smallest. Ray runs a part again, up to
    `max_retries` times, if its worker dies. Nothing appears at `output` until every part is whole. `progress` is called
    as parts end, with the bytes written and in all.
    """
    if options.get("part") or options.get("split_max_size"):
        raise InvalidError("a conversion on Ray is cut by `parts` alone")
    ray = _ray()
    if not ray.is_initialized():
        ray.init()
    source = _for_workers(source)
    model, target = Model(source, raw=bool(options.get("raw")), npy_dtype=options.get("npy_dtype")), _absolute(output)
    cpus = [
        int(node["Resources"]["CPU"]) for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1
    ]
    options["parts"] = options.get("parts") or max(1, min(len(cpus), len(model)))
    options["threads"] = options.get("threads") or min(cpus, default=1)
    name: Literal["imatrix", "calibration", "base", "like"]
    for name in ("imatrix", "calibration", "base", "like"):
        if path := options.get(name):
            options[name] = _for_workers(path)
    if projector := options.get("mmproj"):
        options["mmproj"] = _absolute(projector)
    if adapters := options.get("lora"):
        options["lora"] = list(map(_adapter_for_workers, encoded_adapters(adapters)))
    planning = options.copy()
    planning["dry_run"] = True
    plan = _convert.convert(model, target, **planning)
    if options.get("dry_run"):
        return plan

    files = list(map(Path, plan.files))
    if not options.get("force") and (taken := next(filter(os.path.lexists, files), None)):
        raise ExistsError(f"{taken}: already exists; pass force=True to replace it")
    is_folder = target.endswith("/") or os.path.isdir(target)
    home = Path(target) if os.path.isdir(target) else Path(target).parent
    if not home.is_dir():
        raise NotFoundError(f"{target}: the output directory {str(home)!r} does not exist")
    root = Path(target) if is_folder else home
    if stray := next((file for file in files if not file.is_relative_to(root)), None):
        raise InvalidError(f"{stray}: a conversion on Ray writes all its files in one folder, which is {root}")
    staging = Path(tempfile.mkdtemp(prefix=".ingot-", dir=home))
    try:
        staging.chmod(home.stat().st_mode)  # Workers may run as another user.
        if is_folder and files[0].name.endswith(".index.json"):
            (staging / files[0].name).touch()  # So that even a single part renews the index that the output has.
        staged = f"{staging}/" if is_folder else str(staging / Path(target).name)
        if projector:
            options["mmproj"] = staging / Path(_absolute(projector)).relative_to(root)
        _run_parts(source, staged, options, sum(plan.files.values()), max_retries)
        _publish({file: staging / file.relative_to(root) for file in files})
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return plan

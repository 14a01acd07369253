"""Local copies of models on the Hugging Face hub. They need huggingface_hub: pip install 'ingot-tensors[hub]'.

Opening or converting an address needs no copy, nor that package: the library reads from the hub itself.
"""

import glob
import importlib.util
import os
import re
import sys
import warnings
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from . import _core
from .errors import Error, FileError, IngotWarning, InvalidError, NotFoundError

__all__ = ["download"]

_ADDRESS = re.compile(
    r"hf://(?:(model|dataset|space|kernel)s/)?([^/@]+/[^/@]+)(?:@((?:refs/(?:pr|convert)/)?[^/]+))?(?:/(.*))?"
)
_PART = re.compile(r"-\d+-of-\d+(?=\.\w+$)")
# A repository often holds its model several times over. A folder opens as the first of these that it has.
_WEIGHTS = (r"model\.safetensors", r".*\.safetensors", r"pytorch_model\.bin", r".*\.(gguf|onnx|npz|npy|pth?|ckpt)")


def _weights_among(names: list[str]) -> list[str]:
    for pattern in _WEIGHTS:
        found = [name for name in names if re.fullmatch(pattern, _PART.sub("", PurePosixPath(name).name))]
        models = sorted({_PART.sub("", name) for name in found})
        if len(models) > 1 and not any(name.endswith(".safetensors.index.json") for name in names):
            raise InvalidError(f"it holds more than one model, such as {models[0]} and {models[1]}; name the file")
        if found:
            return found
    raise NotFoundError("it holds no weights")


def _files_needed(files: list[str], inner: str) -> list[str]:
    if inner in files and not inner.endswith(".index.json"):
        whole = _PART.sub("", inner)
        companions = (f"{whole}.index.json", f"{inner}_data", f"{inner}.data")
        return [name for name in files if _PART.sub("", name) == whole or name in companions]
    folder = PurePosixPath(inner).parent if inner in files else PurePosixPath(inner)
    below = {name: PurePosixPath(name).relative_to(folder) for name in files if folder in PurePosixPath(name).parents}
    names = [name for name, rest in below.items() if len(rest.parts) == 1]
    weights = [needed for name in _weights_among(names) for needed in _files_needed(names, name)]
    indexes = [name for name in names if name.endswith(".safetensors.index.json")]
    return sorted({*weights, *indexes, *(name for name, rest in below.items() if _core.is_side_file(bytes(rest)))})


def _snapshot(client: Any, inner: str, **place: str | None) -> str:
    """Without the hub, the cache's snapshot is used as it is."""
    from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError

    try:
        facts = getattr(client, f"{place['repo_type'] or 'model'}_info")(place["repo_id"], revision=place["revision"])
    except (RepositoryNotFoundError, RevisionNotFoundError) as error:
        raise NotFoundError("not found, or you lack access to it") from error
    except Exception as error:  # Its HTTP library's exceptions differ between releases.
        try:
            return str(client.snapshot_download(**place, allow_patterns=[], local_files_only=True))
        except Exception:
            raise error from None
    files = [file.rfilename for file in facts.siblings or []]
    try:
        return str(
            client.snapshot_download(**place, allow_patterns=list(map(glob.escape, _files_needed(files, inner))))
        )
    except RepositoryNotFoundError as error:
        raise NotFoundError("you lack access to it; accept its terms on the hub, and set HF_TOKEN") from error


def download(address: str) -> str:
    """Fetches what opening `address` needs into the Hugging Face cache, and returns its path there."""
    found = _ADDRESS.fullmatch(address)
    if not found:
        raise InvalidError(f"{address}: expected hf://owner/name, with an optional @revision and /path")
    revision, inner = found[3] and unquote(found[3]), (found[4] or "").strip("/")
    try:
        import huggingface_hub
    except ImportError:
        raise InvalidError(f"{address}: this needs huggingface_hub; pip install 'ingot-tensors[hub]'") from None
    try:
        snapshot = _snapshot(huggingface_hub, inner, repo_id=found[2], repo_type=found[1], revision=revision)
    except (InvalidError, NotFoundError) as error:
        raise type(error)(f"{address}: {error}") from error.__cause__
    except Exception as error:
        raise FileError(f"{address}: cannot download: {' '.join(str(error).split())}") from error
    return os.path.join(snapshot, inner) if inner else snapshot


def can_download(path: str) -> bool:
    has_client = sys.modules.get("huggingface_hub") or importlib.util.find_spec("huggingface_hub")
    return bool(has_client and _ADDRESS.fullmatch(path))


def resolve(path: bytes) -> bytes:
    """What to give the library for an input. That is a copy only if huggingface_hub reaches a repository and the
    library does not: on a machine with no libcurl, say, or with a login or a proxy that was set up in Python."""
    if not path.startswith(b"hf://") or not can_download(os.fsdecode(path)):
        return path
    try:
        _core.address_pin(path)
    except Error as failure:
        try:
            copy = download(os.fsdecode(path))
        except Error:
            raise failure from None
        warnings.warn(f"huggingface_hub downloaded it, since: {failure}", IngotWarning, stacklevel=2)
        return os.fsencode(copy)
    return path

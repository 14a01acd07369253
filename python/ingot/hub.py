"""Inputs of the form hf://owner/name, hf://owner/name@revision and hf://owner/name/path/in/repository.

They need huggingface_hub: pip install 'ingot-tensors[hub]'.
"""

import glob
import os
import re
from pathlib import PurePosixPath
from urllib.parse import unquote

from .errors import FileError, InvalidError, NotFoundError

__all__ = ["download"]

_PREFIX = "hf://"
_PART = re.compile(r"-\d{5}-of-\d{5}(?=\.\w+$)")
_SIDE_FILES = (".json", ".txt", ".model", ".jinja", ".tiktoken")


def _weights_among(names: list[str]) -> list[str]:
    """A repository often holds its model several times over. This takes the copy that a folder would open as."""
    for pattern in (r"model(-\d{5}-of-\d{5})?\.safetensors", r".*\.safetensors", r".*\.(gguf|onnx|npz|npy)"):
        found = [name for name in names if re.fullmatch(pattern, PurePosixPath(name).name)]
        models = sorted({_PART.sub("", name) for name in found})
        if len(models) > 1 and not any(name.endswith(".safetensors.index.json") for name in names):
            raise InvalidError(f"it holds more than one model, such as {models[0]} and {models[1]}; name the file")
        if found:
            return found
    raise NotFoundError("it holds no safetensors, GGUF or ONNX weights; pickles are never evaluated")


def _files_needed(files: list[str], inner: str) -> list[str]:
    if inner in files and not inner.endswith(".index.json"):
        whole = _PART.sub("", inner)
        companions = (f"{whole}.index.json", f"{inner}_data", f"{inner}.data")
        return [name for name in files if _PART.sub("", name) == whole or name in companions]
    folder = PurePosixPath(inner).parent if inner in files else PurePosixPath(inner)
    names = [name for name in files if PurePosixPath(name).parent == folder]
    templates = [name for name in files if PurePosixPath(name).parent == folder / "additional_chat_templates"]
    weights = [needed for name in _weights_among(names) for needed in _files_needed(names, name)]
    return sorted({*weights, *templates, *(name for name in names if name.endswith(_SIDE_FILES))})


def download(address: str) -> str:
    """Fetches what opening `address` needs into the Hugging Face cache, and returns its path there."""
    found = re.fullmatch(rf"{_PREFIX}([^/@]+/[^/@]+)(?:@([^/]+))?(?:/(.*))?", address)
    if not found:
        raise InvalidError(f"{address}: expected hf://owner/name, with an optional @revision and /path")
    repository, revision, inner = found[1], found[2] and unquote(found[2]), (found[3] or "").strip("/")
    try:
        import huggingface_hub
        from huggingface_hub.constants import HF_HUB_OFFLINE
        from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError
    except ImportError:
        raise InvalidError(f"{address}: this needs huggingface_hub; pip install 'ingot-tensors[hub]'") from None

    try:
        patterns = None  # Offline, the cache's snapshot is used as it is.
        if not HF_HUB_OFFLINE:
            files = [
                file.rfilename for file in huggingface_hub.model_info(repository, revision=revision).siblings or []
            ]
            patterns = [glob.escape(name) for name in _files_needed(files, inner)]
        snapshot = huggingface_hub.snapshot_download(repository, revision=revision, allow_patterns=patterns)
    except (InvalidError, NotFoundError) as error:
        raise type(error)(f"{address}: {error}") from None
    except (RepositoryNotFoundError, RevisionNotFoundError) as error:
        raise NotFoundError(f"{address}: not found, or you lack access to it") from error
    except Exception as error:  # Its HTTP library's exceptions differ between releases.
        raise FileError(f"{address}: cannot download: {' '.join(str(error).split())}") from error
    return os.path.join(str(snapshot), inner) if inner else str(snapshot)


def resolve(path: bytes) -> bytes:
    """Any other path comes back as it is."""
    return os.fsencode(download(os.fsdecode(path))) if path.startswith(_PREFIX.encode()) else path

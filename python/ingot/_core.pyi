# The extension is private: python/core has its functions, and the typed interface is the package around it.
from collections.abc import Callable
from typing import Any

version: str

class Exporter:
    def __buffer__(self, flags: int, /) -> memoryview: ...

def __getattr__(name: str) -> Callable[..., Any]: ...

"""Imports the Python package from the build under test. A build without it skips the importing module."""

import sys

import pytest
from support import BUILD

PATH = BUILD / "python"
if not (PATH / "ingot" / "_core.abi3.so").exists():
    pytest.skip("this build has no Python extension", allow_module_level=True)
sys.path.insert(0, str(PATH))

import ingot  # noqa: E402
from ingot.compat import gguf as compat  # noqa: E402

__all__ = ["PATH", "compat", "ingot"]

"""Imports the Python package from the build under test. In a build without it, the tests that use it are skipped."""

import sys

import pytest
from support import BUILD

PATH = BUILD / "python"
IS_BUILT = (PATH / "ingot" / "_core.abi3.so").exists()
REASON = "this build has no Python extension"
needs_package = pytest.mark.skipif(not IS_BUILT, reason=REASON)  # For a test that imports it in another process.


class Absent:
    def __getattr__(self, name):
        if name.startswith("_"):  # pytest asks these of whatever a module holds.
            raise AttributeError(name)
        pytest.skip(REASON, allow_module_level=True)


if IS_BUILT:
    sys.path.insert(0, str(PATH))
    import ingot
    from ingot.compat import gguf as compat
else:
    ingot = compat = Absent()

__all__ = ["PATH", "compat", "ingot", "needs_package"]

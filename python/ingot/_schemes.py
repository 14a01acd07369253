"""The quantized checkpoint schemes that can be written."""

from . import _core


def schemes() -> dict[str, str]:
    """The names that the `scheme` option takes, each with a line that says what it is."""
    return dict(_core.schemes())

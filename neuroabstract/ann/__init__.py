"""Patterns from any torch model."""

from importlib.util import find_spec

from neuroabstract.core.errors import InputError


def check_torch() -> None:
    """Refuse to go on without the optional library."""
    if find_spec("torch") is None:
        raise InputError("Networks need torch. Run: pip install torch")

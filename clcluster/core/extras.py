"""Packages that only some features need."""

from importlib import import_module
from typing import Any


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """The module, or a ValueError that says what to install."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ValueError(
            f"{purpose} needs {module}, which is in the {extra} extra: pip install {module} ({error})"
        ) from None

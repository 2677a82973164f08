"""Wildcards in the names of input files, which cmd and PowerShell pass on as they are typed."""

import glob
import os
from pathlib import Path


def expand(paths: list[Path]) -> list[Path]:
    """Each pattern gives way to its matches, sorted. One without any stays, so that the reader reports it."""
    return [match for path in paths for match in _matches(path) or [path]]


def _matches(path: Path) -> list[Path]:
    if os.path.lexists(path):
        return [path]
    # Only * and ? are wildcards. Windows allows neither in a name, but it does allow brackets.
    pattern = os.path.expanduser(path).replace("[", "[[]")
    return [Path(name) for name in sorted(glob.glob(pattern))]

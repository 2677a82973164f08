"""A run's options as run.json records them, and the way back, by which `regroup` repeats that run's reading."""

import os
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

Options = TypeVar("Options")


def from_flags(kind: type[Options], values: Mapping[str, Any]) -> Options:
    """One of the dataclasses of `options`. A flag that is not among the values has its default."""
    assert is_dataclass(kind)
    nested = {
        one.name: from_flags(one.type, values)
        for one in fields(kind)
        if isinstance(one.type, type) and is_dataclass(one.type)
    }
    return kind(**nested, **{one.name: values[flag] for one in fields(kind) if (flag := _flag(one.name)) in values})


def as_flags(options: Any) -> dict[str, Any]:
    return {_flag(name): value for name, value in asdict(options).items()}


def path_from(start: Path, path: Path) -> str:
    """Relative where it can be, so that it holds when both are moved together."""
    try:
        return os.path.relpath(path.resolve(), start.resolve())
    except ValueError:  # on another drive
        return str(path.resolve())


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"

"""The files that an input or an option stands for."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from clcluster.io.names import fold

Given = TypeVar("Given")

_FCS = (".fcs", ".lmd")
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".npy", ".npz", ".h5ad", ".arff")


def file_named(option: object, folders: bool = False) -> tuple[Path, str | None] | None:
    """The file that "FILE" or "FILE:PART" names, if it exists, and the part: a column, a sheet or a population."""
    text = os.fspath(option) if isinstance(option, str | os.PathLike) else ""
    splits = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == ":"]
    for path, part in [(text, None), *reversed(splits)]:
        if os.path.exists(path) and (folders or not os.path.isdir(path)):
            return Path(path), part
    return None


def files_named(options: Iterable[object]) -> list[Path]:
    """Those that exist."""
    return [path for path, _ in filter(None, map(file_named, options))]


def with_folders_listed(inputs: Sequence[Path | Given], not_inputs: Sequence[Path]) -> list[Path | Given]:
    """Each folder gives way to its files, other than the sheets and the like of `not_inputs`."""
    each = (_files_in(one, not_inputs) if isinstance(one, Path) and one.is_dir() else [one] for one in inputs)
    return [source for sources in each for source in sources]


def _files_in(folder: Path, not_inputs: Sequence[Path]) -> list[Path]:
    """Its FCS files in the order of their names, or if it has none, its tables. Subfolders are not searched.

    Hidden files, a spreadsheet's lock files and the labelled copies of files that are there too are passed over.
    """
    others = set(map(os.path.realpath, not_inputs))
    files = sorted(path for path in folder.iterdir() if not path.is_dir() and not path.name.startswith((".", "~$")))
    copies = {copy_name(path) for path in files}
    files = [path for path in files if path.name not in copies and os.path.realpath(path) not in others]
    for suffixes in (_FCS, _TABLES):
        if found := [path for path in files if path.name.lower().removesuffix(".gz").endswith(suffixes)]:
            return found
    raise ValueError(f"{folder}: this folder holds no FCS file and no table; its subfolders are not searched")


def closest(path: str, candidates: Mapping[int, str]) -> list[int]:
    """Of files of one name, those whose folders agree longest with this one's. It may come from another machine."""
    own = path_parts(path)[1:]
    shared = {
        n: len(list(takewhile(bool, map(str.__eq__, own, path_parts(other)[1:])))) for n, other in candidates.items()
    }
    return sorted(n for n, count in shared.items() if count == max(shared.values()))


def path_parts(path: str) -> list[str]:
    """From the name up, in any case, and with either kind of slash."""
    return [fold(part) for part in reversed(PureWindowsPath(path).parts)] or [""]


def bare_stem(name: str) -> str:
    """A file's name without the suffix of its format."""
    stem, suffix = os.path.splitext(name.removesuffix(".gz"))
    return stem if suffix.lower() in (*_FCS, *_TABLES) else stem + suffix


def copy_name(path: Path) -> str:
    return f"{Path(path.name.removesuffix('.gz')).stem}.labelled.fcs"

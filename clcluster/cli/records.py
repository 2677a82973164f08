"""The list of files in run.json, by which a later run knows what it may remove."""

import json
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from clcluster.io.folders import Destination
from clcluster.workflow import models

FILE = "run.json"
RESULTS = (
    *("centres.csv", "confusion.csv", "edges.csv", "features.csv", "genes.csv", "labels.csv", "model.clcluster"),
    *("points.csv", "scores.csv", "scores.npy", "shares.csv", "summary.csv", "units.csv"),
)
_KINDS = ("labels", "features", "genes")  # a run writes the table of just one
_NEVER_REMOVED = (".clcluster", ".fcs")
_BLOCK_BYTES = 1 << 22


class Neighbours:
    """Runs of another kind, which may share the folder: their tables have other names, and stay as they are.

    Attributes:
        files: Theirs.
        renamed: What this run calls its record and its model, if they have those names.
    """

    def __init__(self, folder: Path, names: Collection[str]) -> None:
        kind = _kind_of(names)
        self.files: set[str] = set()
        for record in (FILE, *(_of_kind(FILE, other) for other in _KINDS)):
            if _kind_of(listed := _listed(folder / record)) not in (None, kind):
                self.files |= {record, *listed, *_listed(folder / record, "kept")}
        self.renamed = {name: _of_kind(name, kind) for name in (FILE, models.FILE) if name in self.files}


def _kind_of(names: Collection[str]) -> str | None:
    return next((kind for kind in _KINDS if f"{kind}.csv" in names), None)


def _of_kind(name: str, kind: str | None) -> str:
    return name.replace(".", f".{kind}.")


def fingerprint(path: Path) -> dict[str, Any]:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
        return {"bytes": file.tell(), "crc32": f"{checksum:08x}"}


def leftovers(
    destination: Destination, written: Collection[str], neighbours: Neighbours
) -> tuple[list[str], list[str]]:
    """The files that would pass for this run's: those that may be removed, and the others.

    Only tables and pictures may, if the last run wrote them and nobody changed them.
    """
    listed = _listed(destination.folder / neighbours.renamed.get(FILE, FILE))
    ours: list[str] = []
    others: list[str] = []
    for name in sorted({*listed, *RESULTS, *neighbours.renamed.values()} - {*written, *neighbours.files}):
        path = destination.folder / name
        if path.name == name and path.is_file() and not destination.is_input(path):
            is_spent = name in listed and not name.endswith(_NEVER_REMOVED) and _is_unchanged(path, listed[name])
            (ours if is_spent else others).append(name)
    return ours, others


def kept_models(folder: Path, record: str, written: Collection[str]) -> dict[str, Any]:
    """The models of the run before that stay. This run's record lists them, so that other kinds leave them alone."""
    before = _listed(folder / record, "kept") | _listed(folder / record)
    return {name: about for name, about in before.items() if name.endswith(".clcluster") and name not in written}


def _listed(path: Path, key: str = "files") -> dict[str, Any]:
    """Nothing, if the file is missing, damaged or another program's."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(path.read_bytes())
        if record["program"] == "clcluster":
            return dict(record[key])
    return {}


def _is_unchanged(path: Path, recorded: object) -> bool:
    with suppress(OSError):
        return not path.is_symlink() and fingerprint(path) == recorded
    return False

"""What becomes of the results that are in the output folder already.

A folder holds one run, whose files its run.json lists. --force replaces that run with another of the same kind.
"""

import json
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from clcluster.io.folders import Destination

RECORD = "run.json"
RESULTS = (
    *("centres.csv", "comparison.csv", "confusion.csv", "edges.csv", "features.csv", "gates.csv", "genes.csv"),
    *("labels.csv", "medians.csv", "metaclusters.csv", "model.clcluster", "points.csv", "scores.csv", "scores.npy"),
    *("labels.parquet", "shares.csv", "study.h5ad", "summary.csv", "units.csv"),
    *("eigengenes.csv", "hubs.csv", "modules.csv", "network.graphml", "traits.csv"),
)
_NEVER_REMOVED = (".clcluster", ".fcs", ".h5ad")
_BLOCK_BYTES = 1 << 22


def require_same_kind(folder: Path, main_table: str) -> None:
    """Refuse to replace a run that wrote no `main_table`: an RBM's model must not take the place of a clustering's."""
    if (listed := _listed(folder)) and main_table not in listed:
        raise ValueError(f"{folder} holds the results of another kind of run; choose another output folder")


def leftovers(destination: Destination, written: Collection[str]) -> tuple[list[str], list[str]]:
    """The files that would pass for this run's: those that may be removed, and those that must stay.

    Only tables and pictures may be removed, if the earlier run wrote them and nobody has changed them.
    """
    listed = _listed(destination.folder)
    removable: list[str] = []
    kept: list[str] = []
    for name in sorted({*listed, *RESULTS} - {*written}):
        path = destination.folder / name
        if path.name == name and path.is_file() and not destination.is_input(path):
            is_removable = name in listed and not name.endswith(_NEVER_REMOVED) and _is_unchanged(path, listed[name])
            (removable if is_removable else kept).append(name)
    return removable, kept


def record_of_fit(folder: Path) -> dict[str, Any]:
    """The run.json of a run that fitted a clustering, and whose labels and model are as it wrote them."""
    record = _record(folder)
    for name in ("labels.csv", "model.clcluster"):
        if name not in record.get("files", ()):
            raise ValueError(f"{folder} does not hold a run that fitted a clustering: its {RECORD} lists no {name}")
        if not _is_unchanged(folder / name, record["files"][name]):
            raise ValueError(f"{folder / name} is missing or was changed, so the run cannot be regrouped; run it again")
    return record


def unchanged_files(folder: Path) -> list[str]:
    """The earlier run's files that nobody has edited, and its record."""
    return [RECORD, *(name for name, recorded in _listed(folder).items() if _is_unchanged(folder / name, recorded))]


def fingerprint(path: Path) -> dict[str, Any]:
    """A file's entry in run.json."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
        return {"bytes": file.tell(), "crc32": f"{checksum:08x}"}


def _listed(folder: Path) -> dict[str, Any]:
    """The earlier run's files with their fingerprints."""
    return dict(_record(folder).get("files", ()))


def _record(folder: Path) -> dict[str, Any]:
    """Empty, if run.json is missing, damaged or another program's."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((folder / RECORD).read_bytes())
        if record["program"] == "clcluster":
            return {**record, "files": dict(record["files"])}
    return {}


def _is_unchanged(path: Path, recorded: object) -> bool:
    with suppress(OSError):
        return not path.is_symlink() and fingerprint(path) == recorded
    return False

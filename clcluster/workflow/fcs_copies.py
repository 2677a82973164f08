"""Copies of a study's FCS files with each event's label, unit and any UMAP as channels, for FlowJo and the like."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from clcluster.core.errors import warn
from clcluster.core.files import Writer
from clcluster.io import Hints
from clcluster.io.fcs.reader import is_fcs
from clcluster.io.fcs.writer import fcs_writer
from clcluster.io.source import STANDARD_INPUT, open_source
from clcluster.workflow.paths import copy_name

if TYPE_CHECKING:
    from clcluster.workflow.study import Study


def names(paths: Sequence[Path]) -> list[str]:
    """The name of each file's copy. If names repeat, in any case, each begins with its file's number."""
    if any(path == STANDARD_INPUT or path.is_fifo() for path in paths):
        raise ValueError("`write_fcs=True` cannot copy what comes through a pipe; name the file")
    plain = list(map(copy_name, paths))
    if max(Counter(map(str.casefold, plain)).values()) > 1:
        return [f"{number}-{name}" for number, name in enumerate(plain, 1)]
    return plain


def originals(study: "Study") -> list[Path]:
    """The study's files. Raises ValueError unless each can be copied."""
    for file in study.files:
        if file.path is None or study.preparation.transpose or not is_fcs(open_source(file.path)):
            raise ValueError(f"{file.name}: `write_fcs=True` needs the events of an FCS file")
    return [file.path for file in study.files if file.path]


def writers(study: "Study", channels: Mapping[str, NDArray[Any]], populations: Mapping[int, str]) -> dict[str, Writer]:
    """Each channel has a value for each row of the files. NaN, which other programs refuse, is put 1 below the rest.

    A channel holds only numbers, so the names of the `populations` become keywords.
    """
    paths = originals(study)
    if study.preparation.spillover:
        warn(
            "the labels come from an outside spillover matrix, but an FCS copy keeps the raw events and its own "
            "matrix; apply the outside one in FlowJo too"
        )
    filled = {name: np.where(np.isnan(cells), np.nanmin(cells) - 1, cells) for name, cells in channels.items()}
    ends = pairwise(np.cumsum([0, *(file.n_rows for file in study.files)]))
    each = [{name: cells[start:stop] for name, cells in filled.items()} for start, stop in ends]
    notes = {f"CLCLUSTER_LABEL_{label}": name for label, name in populations.items()}
    return {
        name: partial(_copy, path, study.hints, own, notes)
        for name, path, own in zip(names(paths), paths, each, strict=True)
    }


def _copy(
    path: Path, hints: Hints, channels: Mapping[str, NDArray[Any]], notes: Mapping[str, str], file: BinaryIO
) -> None:
    """Opens the original only when it is its turn: there may be hundreds."""
    fcs_writer(path, channels, hints, notes)(file)

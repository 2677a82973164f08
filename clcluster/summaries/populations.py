"""The size and the medians of each population of rows: in all, and in each sample."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clcluster.core.types import Floats, Integers
from clcluster.runtime import Session
from clcluster.summaries.heuristics import SummaryHeuristics
from clcluster.summaries.medians import Level, SortedRows, key_bytes
from clcluster.summaries.selection import Selection

_ROWS_WORTH_A_THREAD = 1000


@dataclass(frozen=True)
class Populations:
    """One entry for each label that some row has, in the order of the labels."""

    labels: Integers
    sizes: Integers
    medians: Floats  # populations x columns

    @property
    def shares(self) -> Floats:
        return np.asarray(self.sizes / self.sizes.sum())


@dataclass(frozen=True)
class Summary:
    """Each array is samples x populations, and then columns or levels. A median of no values is NaN."""

    populations: Populations
    sizes: Integers
    medians: Floats
    n_above: Integers


class _Cells(NamedTuple):
    """A cell is the rows of one label in one sample. A label's cells are neighbours, and those of -1 come first."""

    labels: Integers
    samples: Integers | None
    shape: tuple[int, int]
    """Labels x samples."""

    def of(self, rows: slice) -> Integers:
        numbers = self.labels[rows] + np.int64(1)
        return numbers if self.samples is None else numbers * self.shape[1] + self.samples[rows]


class _Found(NamedTuple):
    sizes: Integers
    """Of every cell."""
    medians: Floats
    """Of each cell that has rows; and then, if there are several samples, of each label that has."""
    n_above: Integers
    """Beginning with each cell that has rows."""


def summarise(
    values: Any, labels: Integers, samples: Integers | None = None, n_samples: int = 1, levels: Sequence[Level] = ()
) -> Summary:
    """`values` is a Selection, or what one is made of. `labels` are from -1 up, and `samples` from 0."""
    selection, cells = Selection.of(values), _Cells(labels, samples, (int(labels.max()) + 2, n_samples))
    with selection.device(key_bytes(selection, cells.shape[0] * n_samples)) as session:
        found = _on_device(session, selection, cells, levels) if session else _on_host(selection, cells, levels)
    present = np.flatnonzero(found.sizes.reshape(cells.shape).any(axis=1))
    sizes = found.sizes.reshape(cells.shape)[present]
    medians = np.full((*sizes.shape, found.medians.shape[1]), np.nan, found.medians.dtype)
    n_above, n_filled = np.zeros((*sizes.shape, len(levels)), np.int64), np.count_nonzero(sizes)
    medians[sizes > 0], n_above[sizes > 0] = found.medians[:n_filled], found.n_above[:n_filled]
    populations = Populations(present - 1, sizes.sum(axis=1), found.medians[-len(present) :])
    return Summary(populations, sizes.T, medians.swapaxes(0, 1), n_above.swapaxes(0, 1))


def _on_device(session: Session, selection: Selection, cells: _Cells, levels: Sequence[Level]) -> _Found:
    n_labels, n_samples = cells.shape
    rows = SortedRows(session, selection, cells.of, n_labels * n_samples)
    spans = np.flatnonzero(rows.sizes)[:, None] + np.arange(2)
    if n_samples > 1:
        spans = np.vstack([spans, (np.unique(spans[:, 0] // n_samples)[:, None] + np.arange(2)) * n_samples])
    return _Found(rows.sizes, *rows.measure(spans, levels))


def _on_host(selection: Selection, cells: _Cells, levels: Sequence[Level]) -> _Found:
    """Medians do not add up over the chunks of a Dask array, so its columns come here, a few at a time."""
    numbers, n_cells, n_samples = cells.of(slice(None)), cells.shape[0] * cells.shape[1], cells.shape[1]
    sizes = np.bincount(numbers, minlength=n_cells)
    groups = _rows_of_each(numbers) + (_rows_of_each(numbers // n_samples) if n_samples > 1 else [])
    step, medians = max(1, SummaryHeuristics.current().host_cells // len(selection)), []
    n_above = np.zeros((n_cells, len(levels)), np.int64)
    for first in range(0, len(selection.columns), step):
        values = np.asarray(selection.part(first, step))
        with ThreadPoolExecutor() as pool:
            each = pool.map if len(values) >= _ROWS_WORTH_A_THREAD * len(groups) else map
            medians.append(np.array(list(each(partial(_medians, values), groups))))
        for counts, (column, level, is_included) in zip(n_above.T, levels, strict=True):
            if first <= column < first + step:
                own = values[:, column - first]
                counts += np.bincount(numbers[own >= level if is_included else own > level], minlength=n_cells)
    return _Found(sizes, np.hstack(medians), n_above[sizes > 0])


def _rows_of_each(numbers: Integers) -> list[Integers]:
    """For each number that occurs."""
    sizes = np.bincount(numbers)
    order = np.argsort(numbers.astype(np.min_scalar_type(len(sizes))), kind="stable")  # of 16 bits, in linear time
    return np.split(order, np.cumsum(sizes[sizes > 0])[:-1])


def _medians(values: Floats, rows: Integers) -> Floats:
    """By a vectorised selection along contiguous columns, which is several times as quick as np.median."""
    if values.flags.c_contiguous:
        taken = values.take(rows, axis=0).T
    else:  # `take` would first copy the whole array
        taken = np.array([column[rows] for column in values.T])
    columns = np.ascontiguousarray(taken, np.result_type(values.dtype, np.float32))
    with np.errstate(invalid="ignore", over="ignore"):
        if np.isnan(columns.sum()):
            present = (column[~np.isnan(column)] for column in columns)
            return np.array([np.median(column) if len(column) else np.nan for column in present], columns.dtype)
    middle = len(rows) // 2
    columns.partition(middle)
    upper = columns[:, middle].copy()
    return upper if len(rows) % 2 else np.asarray((columns[:, :middle].max(axis=1) + upper) / 2)

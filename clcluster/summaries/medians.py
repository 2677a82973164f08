"""Exact medians of groups of rows, on a device.

The rows are sorted into cells. A few columns at a time are then copied in that order, as keys, so that a cell is a
range of keys, and so are several neighbouring cells. kernels_cl/summaries/select_middles.cl finds each range's middle.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcluster.core.types import Floats, Integers
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.selfcheck import StageCase, trusted
from clcluster.shards.lists import RowLists
from clcluster.summaries.heuristics import SummaryHeuristics
from clcluster.summaries.selection import Selection, write_numbers

_WORK_PER_KEY = 200  # instructions, in all passes over it
_MOST_COLUMNS = 1024  # at a time
_WIDEST_VECTOR = 16


class Level(NamedTuple):
    """Rows are counted if their value in `column` exceeds it, or reaches it if it `is_included`."""

    column: int
    value: float
    is_included: bool


def key_bytes(selection: Selection, n_cells: int) -> int:
    """The most that the keys of one column take."""
    return (len(selection) + n_cells * _WIDEST_VECTOR) * selection.dtype.itemsize


class SortedRows:
    """`cells_of` gives the cell of each of some rows. `sizes` has each cell's number of rows."""

    def __init__(
        self, session: Session, selection: Selection, cells_of: Callable[[slice], Integers], n_cells: int
    ) -> None:
        with trusted(session, MediansCase(selection.dtype)):
            self._session, self._selection, self._dtype = session, selection, selection.dtype
        profile, n_rows, self._width = session.profile, len(selection), session.profile.vector_width(self._dtype)
        n_runs = max(1, min(4 * profile.compute_units, SummaryHeuristics.current().max_counters // n_cells))
        run = round_up(ceil_div(n_rows, n_runs), SEGMENT)
        shape, sort = (ceil_div(n_rows, run), n_cells), session.kernel("summaries/sort_rows", np.dtype(np.float32))
        self._places = write_numbers(session, "places", n_rows, cells_of)
        counters = session.write("counters", np.zeros(shape, np.uint32))
        sort(session.queue, shape[0], self._places, n_rows, run, n_cells, counters, False)
        counts = session.read(counters, shape, np.uint32)
        self.sizes = counts.sum(axis=0, dtype=np.int64)
        # Each cell begins with a new vector. The keys between cells are missing ones.
        self._starts = np.r_[0, np.cumsum(-(-self.sizes // self._width))]
        firsts = self._starts[:-1] * self._width + np.cumsum(counts, axis=0, dtype=np.int64) - counts
        counters = session.write("counters", firsts.astype(np.uint32))
        sort(session.queue, shape[0], self._places, n_rows, run, n_cells, counters, True)

    def measure(self, spans: Integers, levels: Sequence[Level] = ()) -> tuple[Floats, NDArray[np.int64]]:
        """Spans x columns of medians, and spans x levels of counts. A span is a range of cells, (start, stop)."""
        session, dtype, n_vectors = self._session, self._dtype, int(self._starts[-1])
        order = np.argsort(-np.diff(self._starts[spans]).ravel(), kind="stable")  # the longest must not begin last
        ranges = session.write("ranges", self._starts[spans[order]].astype(np.uint32))
        medians = np.empty((len(spans), len(self._selection.columns)), dtype)
        n_above = np.zeros((len(spans), len(levels)), np.int64)
        for columns in self._as_keys():
            keys, middles = session.buffer("keys", 1), session.buffer("middles", 2 * medians[:, columns].nbytes)
            select = session.kernel("summaries/select_middles", dtype)
            select(session.queue, (len(spans), len(columns)), keys, n_vectors, ranges, middles)
            lower, upper = session.read(middles, (len(columns), len(spans), 2), dtype).T
            with np.errstate(over="ignore", under="ignore", invalid="ignore"):
                medians[order, columns.start : columns.stop] = np.where(lower == upper, lower, (lower + upper) / 2)
            for number, (column, *level) in enumerate(levels):
                if column in columns:
                    count, counts = (
                        session.kernel("summaries/count_from", dtype),
                        session.buffer("counts", 4 * len(spans)),
                    )
                    count(session.queue, len(spans), keys, columns.index(column) * n_vectors, ranges, *level, counts)
                    n_above[order, number] = session.read(counts, len(spans), np.uint32)
        return medians, n_above

    def _as_keys(self) -> Iterator[range]:
        """Fills the buffer "keys" with the next few columns, and yields their numbers."""
        session, dtype, selection, profile = self._session, self._dtype, self._selection, self._session.profile
        pitch, n_columns = int(self._starts[-1]) * self._width, len(selection.columns)
        is_cached = not profile.gpu and not selection.shard(session)[0].streamed
        n_bytes = profile.scratch(1 if is_cached else SummaryHeuristics.current().key_scratch_scale)
        fitting = min(n_bytes // dtype.itemsize, profile.work_per_launch(dtype) // _WORK_PER_KEY, 1 << 31) // pitch
        step = max(1, min(fitting, n_columns, _MOST_COLUMNS))
        keys = session.buffer("keys", step * pitch * dtype.itemsize)
        RowLists(session, dtype, 1).run_each("lists/fill", step * pitch, step * pitch, np.nan, keys)
        scatter = session.kernel("summaries/scatter_keys", dtype)
        for first in range(0, n_columns, step):
            shard, columns = selection.part(first, step).shard(session)
            chosen = (shard.n_features, session.write("columns", np.array(columns, np.uint32)), len(columns))
            for block in shard.blocks():
                rows = (block.values, block.first_segment, block.n_rows)
                scatter(session.queue, block.n_segments, *rows, *chosen, self._places, block.first_row, pitch, keys)
            yield range(first, first + len(columns))


@dataclass(frozen=True)
class MediansCase(StageCase):
    stage: ClassVar[str] = "selection of medians"
    folder: ClassVar[str] = "summaries"

    def check(self, session: Session) -> None:
        rng, n_rows = np.random.default_rng(0), 2 * SEGMENT + 77
        values = np.column_stack([rng.normal(0, 9, n_rows), rng.integers(-2, 3, n_rows)]).astype(self.dtype)
        cells, spans = rng.integers(3, size=n_rows), np.array([[0, 1], [1, 2], [2, 3], [0, 3]])
        medians, n_above = SortedRows(session, Selection.of(values), cells.__getitem__, 3).measure(
            spans, [Level(1, 0, False)]
        )
        each = [values[(first <= cells) & (cells < end)] for first, end in spans]
        self.expect("medians", medians, [np.median(some, axis=0) for some in each], 0)
        self.expect("counts", n_above[:, 0], [np.count_nonzero(some[:, 1] > 0) for some in each], 0)

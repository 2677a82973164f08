"""Finds the rows and the column that only sum up the rest of a table. They would take a cluster, or weigh double."""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np

from clcluster.core.types import Doubles, Floats
from clcluster.io.names import words
from clcluster.io.selection.rounding import error_of_sum, last_places, medians, usual_places
from clcluster.io.selection.summaries import DISTINCTIVE, BlockMoments, Body, Row, SummaryMatch
from clcluster.io.table import Table, row_blocks

# The chance that ordinary rows agree as well as these do...
_CERTAIN = 1e-5  # ...below which values alone decide
_SUGGESTIVE = 0.02  # ...below which a row counts beside other summaries

_JUDGED_COLUMNS = 8  # agreement in so many settles it, and more would only take time
_SAMPLE_ROWS = 4096
_SAMPLE_CELLS = 1 << 20
_ROUNDED_ROWS = 64  # enough to show how many digits a column has
_MOST_LINES = 10  # of summaries at one end; pandas' `describe` has eight
_MOST_AT_BOTH_ENDS = 3
_FEWEST_ROWS = 4  # among fewer, one row is too easily the sum of the others, unless its name says so too
_FEWEST_TERMS = 3  # likewise for columns: an end is a start plus a length
_TOTAL_WORDS = {"total", "totals", "subtotal", "sum"}
_MOST_NAMED = 100  # of the largest rows, whose names are looked at
_CLEARLY_MORE = 1.5  # times the largest other row. "Total protein" may be a measurement
_FEWEST_SUMS = 8  # rows in which a column must be the sum of several others


def summary_rows(table: Table, positions: Sequence[int]) -> dict[int, str]:
    """The rows that sum up the others in these columns, each with what it holds, such as "total" or "mean".

    A total may stand anywhere. Other statistics are looked for above and below the data. The rows are gone through
    once, a block at a time, and only in the few columns that vary most.
    """
    if table.markers is not None or len(table.values) < 3 or not len(positions):
        return {}
    with np.errstate(all="ignore"):  # columns may be empty, constant or infinite
        search = _SummarySearch(table, positions)
        return dict(sorted((search.named_totals() | (search.at_ends() or search.total_within())).items()))


def total_column(table: Table, positions: Sequence[int]) -> int | None:
    """The column among these that is the sum of all the others, going by the first rows."""
    n_rows = min(_SAMPLE_ROWS, max(_ROUNDED_ROWS, _SAMPLE_CELLS // max(1, len(positions))))
    stored = np.asarray(table.values[:n_rows])[:, list(positions)]
    if len(positions) < 3 or len(stored) < _FEWEST_SUMS:
        return None
    with np.errstate(all="ignore"):
        cells = np.where(np.isfinite(stored), stored, 0).astype(np.float64)
        sums = cells.sum(axis=1)
        best = int(np.abs(2 * cells - sums[:, None]).sum(axis=0).argmin())  # a total is half of its row's sum
        total, terms = cells[:, best], np.delete(cells, best, axis=1)
        places = usual_places(stored[:_ROUNDED_ROWS, [best, *np.argsort(-np.abs(cells).sum(axis=0))[:_JUDGED_COLUMNS]]])
        gap, tolerance = np.abs(sums - 2 * total), error_of_sum(total, len(positions), places.max())
        # A row is evidence only if the total is plainly more than its largest term.
        is_clear = np.abs(np.abs(total) - np.abs(terms).max(axis=1)) > (2 * tolerance if gap.any() else 0)
    is_named = bool(_TOTAL_WORDS & set(words(table.columns[positions[best]]).split()))
    is_sum = (gap <= tolerance)[np.isfinite(stored[:, best])].all() and (is_clear & (total != 0)).sum() >= _FEWEST_SUMS
    return positions[best] if is_sum and (is_named or terms.shape[1] >= _FEWEST_TERMS) else None


class _SummarySearch:
    """The moments of the rows between the two ends are gathered once. Each guess adds the end rows that it keeps."""

    def __init__(self, table: Table, positions: Sequence[int]) -> None:
        self._values, self._names, self._n_rows = np.asarray(table.values), table.index, len(table.values)
        self._columns = _most_varied(self._values, positions)
        self._sampled = _evenly(self._n_rows, _SAMPLE_ROWS)
        stored = self._values[self._sampled[:, None], self._columns]
        self._sample = stored.astype(np.float64)
        self._places = usual_places(stored[_evenly(len(stored), _ROUNDED_ROWS)])
        self._origin = medians(self._sample)
        self._top = min(_MOST_LINES, self._n_rows // 2)
        self._bottom = max(self._top, self._n_rows - _MOST_LINES)
        between = self._values[self._top : self._bottom]
        self._blocks = [slice(self._top + rows.start, self._top + rows.stop) for rows in row_blocks(between)]
        self._of_blocks = [self._moments(rows) for rows in self._blocks]
        self._between = BlockMoments.joined([self._moments(slice(0)), *self._of_blocks])
        self._rows: dict[int, Row] = {}

    def at_ends(self) -> dict[int, str]:
        """Of the ways to split summaries from data, the one that explains the most rows and sets the fewest aside."""
        one_end = [guess for count in range(1, _MOST_LINES + 1) for guess in ((0, count), (count, 0))]
        guesses = sorted([*one_end, *product(range(1, _MOST_AT_BOTH_ENDS + 1), repeat=2)], key=sum)
        found = (self._explain(above, below) for above, below in guesses if above + below <= self._n_rows - 2)
        return max(found, key=lambda rows: sum(why != "summary" for why in rows.values()), default={})

    def total_within(self) -> dict[int, str]:
        """A total is half of the sum of all the rows. Only blocks whose range holds that half are read again."""
        ends = [slice(0, self._top), slice(self._bottom, self._n_rows)]
        blocks, parts = [*ends, *self._blocks], [*map(self._moments, ends), *self._of_blocks]
        whole = BlockMoments.joined(parts)
        half = whole.total(self._origin) / 2
        tolerance = error_of_sum(half, whole.n_cells, self._places) + np.abs(half) / 100  # it may have three digits
        if not (informative := np.abs(half) > tolerance).any():
            return {}
        nearest = []
        for number, (rows, part) in enumerate(zip(blocks, parts, strict=True)):
            if (informative & (part.lowest - tolerance <= half) & (half <= part.highest + tolerance)).any():
                gaps = np.abs(self._cells(rows) - half) / tolerance
                scores = np.fmax(1 - gaps, 0)[:, informative].sum(axis=1)
                nearest.append((scores.max(), rows.start + int(scores.argmax()), number))
        if not nearest:
            return {}
        _, row, number = max(nearest)
        around = slice(blocks[number].start, row), slice(row + 1, blocks[number].stop)
        parts[number : number + 1] = map(self._moments, around)
        others, cells = BlockMoments.joined(parts), self._row(row).cells
        body = Body(others, self._origin, self._sample[self._sampled != row], self._n_rows - 1, self._places)
        match = body.match(self._row(row), only_distinctive=True)
        if match is None or match.statistic != "total":
            return {}
        # Within the others' range, every row had the chance to match.
        n_tries = 1 if ((cells < others.lowest) | (cells > others.highest)).any() else self._n_rows
        is_certain = match.chance * n_tries < _CERTAIN and body.n_rows >= _FEWEST_ROWS
        return {row: "total"} if is_certain or match.is_named else {}

    def named_totals(self) -> dict[int, str]:
        """Rows that are called a total, and exceed all others in every column.

        They need not add up: they may be subtotals, or rows may have been deleted since.
        """
        if not self._names:
            return {}
        sizes = np.nan_to_num(np.abs(self._values[:, self._columns[0]]))
        largest = np.argpartition(-sizes, min(_MOST_NAMED, self._n_rows - 1))[:_MOST_NAMED].tolist()
        named = [row for row in largest if _TOTAL_WORDS & set(words(self._names[row]).split())]
        if not named or self._n_rows - len(named) < _FEWEST_ROWS:
            return {}
        others = np.zeros(len(self._columns))
        for rows in row_blocks(self._values):
            is_other = ~np.isin(np.arange(rows.start, rows.stop), named)
            others = np.fmax(others, np.fmax.reduce(np.abs(self._cells(rows)[is_other]), initial=0))
        return {row: "total" for row in named if (np.abs(self._row(row).cells) > _CLEARLY_MORE * others).all()}

    def _explain(self, n_above: int, n_below: int) -> dict[int, str]:
        """What so many first and last rows hold, if they are summaries of the rows between them."""
        first, end = n_above, self._n_rows - n_below
        if first <= self._top and end >= self._bottom:
            kept = [self._between, self._moments(slice(first, self._top)), self._moments(slice(self._bottom, end))]
        else:  # the table is so short that its ends meet
            kept = [self._moments(slice(first, end))]
        sample = self._sample[(self._sampled >= first) & (self._sampled < end)]
        body = Body(BlockMoments.joined(kept), self._origin, sample, end - first, self._places)
        ends = [range(first - 1, -1, -1), range(end, self._n_rows)]  # each from the data outwards
        matches = {row: body.match(self._row(row)) for rows in ends for row in rows}

        explained: dict[int, SummaryMatch] = {}
        for rows in ends:
            found = {row: match for row in rows if (match := matches[row]) and _is_evidence(match)}
            if 2 * len(found) < len(rows):
                return {}
            # Beyond a summary there are no data, so there any agreement will do.
            beyond = rows[rows.index(next(iter(found))) :] if found else ()
            explained |= {row: match for row in beyond if (match := matches[row])}
        chances = {match.statistic: match.chance for match in explained.values() if match.statistic in DISTINCTIVE}
        is_certain = prod(min(1, chance) for chance in chances.values()) < _CERTAIN and body.n_rows >= _FEWEST_ROWS
        if not is_certain:
            explained = {row: match for row, match in explained.items() if match.is_named}
            if len(explained) < len(matches) / 2:
                return {}
        others = dict.fromkeys(matches, "summary") if is_certain and len(explained) > 1 else {}
        return others | {row: match.statistic for row, match in explained.items()}

    def _cells(self, rows: slice) -> Doubles:
        return self._values[rows].take(self._columns, axis=1).astype(np.float64, copy=False)

    def _moments(self, rows: slice) -> BlockMoments:
        return BlockMoments.of(self._cells(rows), self._origin)

    def _row(self, row: int) -> Row:
        if row not in self._rows:
            stored = self._values[row, self._columns]
            name = self._names[row] if self._names else ""
            self._rows[row] = Row(stored.astype(np.float64), last_places(stored), name)
        return self._rows[row]


def _is_evidence(match: SummaryMatch) -> bool:
    return match.is_named or match.chance < _SUGGESTIVE


def _evenly(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def _most_varied(values: Floats, positions: Sequence[int]) -> list[int]:
    """The columns with the most distinct values, since zeros and codes agree with anything."""
    if len(positions) <= _JUDGED_COLUMNS:
        return list(positions)
    rows = _evenly(len(values), min(_SAMPLE_ROWS, max(_FEWEST_ROWS, _SAMPLE_CELLS // len(positions))))
    n_distinct = (np.diff(np.sort(values[rows[:, None], list(positions)], axis=0), axis=0) > 0).sum(axis=0)
    return [positions[n] for n in np.argsort(-n_distinct, kind="stable")[:_JUDGED_COLUMNS]]

"""Says which statistic of a table's other rows a row holds, and how likely an ordinary row is to hold it by chance."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from clcluster.core.types import Doubles
from clcluster.io.names import words
from clcluster.io.selection.rounding import error_of_sum

DISTINCTIVE = ("total", "mean", "SD")
"""Statistics that are evidence alone. An ordinary row may well be the minimum or the median of every column."""

_OTHER_SPELLINGS = {"total": "|sum", "mean": "|average|avg", "SD": "|st ?d"}
_SUMMED_FRACTION = 2 / 3  # of the columns; a line of totals may hold a rate or a mean in the others
_CHOICES_PER_MISS = 10  # a column that may differ gives chance about so many more ways to match
_EXACT = 1e-12  # relative error of arithmetic in double precision
_RANK_DEVIATIONS = 4  # a sample's quantile is never further than this from the whole table's


class BlockMoments(NamedTuple):
    """Each column's count, sums and range in some rows. Summing about an origin keeps an offset from costing digits."""

    n_cells: Doubles
    sums: Doubles
    squares: Doubles
    lowest: Doubles
    highest: Doubles

    @classmethod
    def of(cls, rows: Doubles, origin: Doubles) -> Self:
        columns = np.subtract(rows.T, origin[:, None], order="C")  # NumPy reduces contiguous numbers fastest
        lowest = np.fmin.reduce(columns, axis=1, initial=np.inf) + origin
        highest = np.fmax.reduce(columns, axis=1, initial=-np.inf) + origin
        n_cells, sums = np.full(len(origin), float(len(rows))), columns.sum(axis=1)
        if not np.isfinite(sums).all():
            is_present = np.isfinite(columns)
            columns[~is_present] = 0
            n_cells, sums = is_present.sum(axis=1, dtype=np.float64), columns.sum(axis=1)
        return cls(n_cells, sums, np.einsum("ij,ij->i", columns, columns), lowest, highest)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        n_cells, sums, squares, lowest, highest = np.array(parts).swapaxes(0, 1)
        return cls(n_cells.sum(axis=0), sums.sum(axis=0), squares.sum(axis=0), lowest.min(axis=0), highest.max(axis=0))

    def total(self, origin: Doubles) -> Doubles:
        return self.sums + self.n_cells * origin

    def variance(self, ddof: int) -> Doubles:
        return np.maximum(self.squares - self.sums**2 / self.n_cells, 0) / (self.n_cells - ddof)


class Row(NamedTuple):
    cells: Doubles
    places: Doubles  # the unit of each cell's last digit
    name: str


class SummaryMatch(NamedTuple):
    statistic: str
    chance: float
    is_named: bool  # whether the row's name says the same


@dataclass(frozen=True)
class Body:
    """The rows that a summary would be of."""

    moments: BlockMoments
    origin: Doubles
    sample: Doubles  # some or all of the rows
    n_rows: int
    places: Doubles  # the unit to which each column is rounded

    def match(self, row: Row, only_distinctive: bool = False) -> SummaryMatch | None:
        """The statistic that explains the row best, if one does."""
        is_present, matches = np.isfinite(row.cells) & (self.moments.n_cells > 0), []
        for statistic, value, error in self._moments if only_distinctive else self._moments + self._quantiles:
            if only_distinctive and statistic not in DISTINCTIVE:
                continue
            gap, tolerance = np.abs(row.cells - value), error + row.places / 2 + _EXACT * np.abs(value)
            agrees = is_present & np.isfinite(value) & (gap <= tolerance)
            n_agreeing, n_present = int(agrees.sum()), int(is_present.sum())
            if not n_agreeing or n_agreeing < n_present * (_SUMMED_FRACTION if statistic == "total" else 1):
                continue
            # Counts add up exactly, which is less likely by chance than adding up roughly.
            window = np.where(gap <= _EXACT * np.abs(value), row.places / 2, tolerance)
            informative = agrees & (row.cells != 0)  # rows of zeros are common, and so are sums of 0
            if statistic == "mean":  # the centre of a grid or of a designed experiment is the mean
                informative &= np.abs(value - (self.moments.lowest + self.moments.highest) / 2) > tolerance
            chance = self._chance(value, window, informative) * _CHOICES_PER_MISS ** (n_present - n_agreeing)
            spelling = rf"\b({statistic.lower()}{_OTHER_SPELLINGS.get(statistic, '')})"
            matches.append(SummaryMatch(statistic, chance, re.search(spelling, words(row.name)) is not None))
        return min(matches, key=lambda match: (not match.is_named, match.chance), default=None)

    def _chance(self, value: Doubles, window: Doubles, informative: np.ndarray) -> float:
        """The probability that an ordinary row is within the window of the value in all the informative columns."""
        if not informative.any():
            return 1.0
        sample, value, window = self.sample[:, informative], value[informative], window[informative]
        mean = (self.origin + self.moments.sums / self.moments.n_cells)[informative]
        # A column that follows from those before it adds no evidence, so only the rest of its spread counts.
        centred = np.nan_to_num(sample - mean, posinf=0, neginf=0)
        spreads = np.zeros(len(value))
        spreads[: len(sample)] = np.abs(np.diagonal(np.linalg.qr(centred, mode="r"))) / np.sqrt(len(sample))
        by_density = np.fmin(1, 2 * window / np.maximum(spreads, np.abs(value - mean)))
        is_near = np.abs(sample - value) <= window
        return float(max(np.maximum(by_density, is_near.mean(axis=0)).prod(), is_near.all(axis=1).mean()))

    @cached_property
    def _moments(self) -> list[tuple[str, Doubles, Doubles]]:
        """Each statistic's name, its values, and the errors that the rounding of the rows may have made in them."""
        moments, n_cells, rounding = self.moments, self.moments.n_cells, self.places / 2
        total = moments.total(self.origin)
        of_mean = error_of_sum(np.zeros_like(total), n_cells, self.places) / n_cells

        def spreads(ddof: int) -> Iterator[tuple[str, Doubles, Doubles]]:
            deviation = np.sqrt(moments.variance(ddof))
            yield "SD", deviation, of_mean
            yield "SEM", deviation / np.sqrt(n_cells), of_mean / np.sqrt(n_cells)
            yield "variance", deviation**2, 2 * deviation * of_mean

        return [
            ("total", total, error_of_sum(total, n_cells, self.places)),
            ("mean", total / n_cells, of_mean),
            *spreads(1),
            *spreads(0),
            ("min", moments.lowest, rounding),
            ("max", moments.highest, rounding),
            ("count", n_cells, np.zeros_like(total)),
        ]

    @cached_property
    def _quantiles(self) -> list[tuple[str, Doubles, Doubles]]:
        """Programs interpolate in different ways, so anything between the neighbouring rows will do."""
        ordered, n_cells = np.sort(self.sample, axis=0), (~np.isnan(self.sample)).sum(axis=0)
        margin = 0 if len(ordered) == self.n_rows else _RANK_DEVIATIONS * np.sqrt(n_cells) / 2
        found = []
        for statistic, level in (("median", 0.5), ("quartile", 0.25), ("quartile", 0.75)):
            rank = level * (n_cells - 1)
            ranks = np.clip([np.floor(rank - margin), np.ceil(rank + margin)], 0, np.maximum(n_cells - 1, 0))
            low, high = np.take_along_axis(ordered, ranks.astype(np.intp), axis=0)
            found.append((statistic, (low + high) / 2, (high - low + self.places) / 2))
        return found

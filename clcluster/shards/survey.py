"""Judge from a sample of rows which columns need an origin, and where single precision is not enough even then."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.core.choices import Precision
from clcluster.shards.magnitudes import FEWEST_STEPS, LARGEST_VALUE, LEAST_SQUARED
from clcluster.shards.origin import Frame, subtract_origin

_LARGE_OFFSET = 256  # times a column's spread: it takes a third of single precision's 24 bits
_TRUSTED_BITS = 46  # of a double's 53: the rest can be the noise of arithmetic, as in 0.1 + 0.2
_MOST_MERGED = 1 / 4  # of a column's distinct values: rounding merges so many only if it is coarse for their spread
# A group has at least so many distinct values, and one more for so many rows. Fewer lie close together by chance.
_LEAST_GROUP, _ROWS_PER_MEMBER = 4, 128
# Eigenvalues of the correlations that double precision resolves, and single precision hardly or not at all.
_DEPENDENT = (1e-14, 2e-5)
_EPSILON = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Survey:
    """Passed to `open_shards` by a fit, to have a Frame chosen from a sample of the rows."""

    shift: bool = True
    """False for a model that a shift would change. It gets no origin, and so needs double precision sooner."""
    negligible: float = 0.0
    """A length that is of no consequence to the model, so that rounding may lose it."""
    inverts: bool = False
    """Whether the model inverts covariance matrices, for which columns that nearly depend on each other need double."""

    def of(self, sample: NDArray[Any], may_widen: bool, every_column: bool = False) -> Frame:
        """A column's origin is the median of its distinct values, which wild values and sentinels hardly move.

        If the fit `may_widen`, it gets double precision for values that single precision cannot square or invert.
        Tiny values count only if all the columns are tiny, unless `every_column` is to be kept.
        """
        columns = _sorted_columns(sample)
        with np.errstate(all="ignore"):  # loading refuses what overflows here
            lower, median, upper = _quartiles(columns)
            origin, seen = np.zeros(len(columns)), columns.astype(np.float64, copy=False)
            spreads = np.where(upper > lower, upper - lower, 1)
            coarse = self._merges(columns, origin)
            if self.shift and len(far := np.flatnonzero(coarse | (np.abs(median) > _LARGE_OFFSET * spreads))):
                still = self._merges(columns[far], median[far])
                # An origin far from 0 is of no use if it costs the values near 0 their digits.
                origin[far] = np.where(still & ~coarse[far], 0, median[far])
                coarse[far] &= still
                seen = subtract_origin(columns, origin[:, None])
            sizes = np.fmax.reduce(np.abs(seen), axis=1)
        largest, least = np.fmax.reduce(sizes), FEWEST_STEPS * LEAST_SQUARED[4]
        tiny = ((sizes > 0) & (sizes < least)).any() if every_column else self.negligible < largest < least
        out_of_range = tiny or largest > LARGEST_VALUE[4]
        widens = may_widen and (out_of_range or (self.inverts and _nearly_dependent(sample)))
        precision: Precision = "double" if widens else "single"
        return Frame(origin if origin.any() else None, np.flatnonzero(coarse).tolist(), precision)

    def _merges(self, columns: NDArray[Any], origin: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Whether single precision, about this origin, merges many values of each column or blurs a group of them."""
        values = subtract_origin(columns, origin[:, None])
        distinct, steps = columns[:, 1:] > columns[:, :-1], _EPSILON * np.abs(values[:, 1:])
        gaps = (values[:, 1:] - values[:, :-1]) / steps
        close = (gaps < FEWEST_STEPS) & (steps > self.negligible)
        if not (crowded := close & distinct).any():
            return np.zeros(len(columns), bool)
        merges: NDArray[np.bool_] = (crowded & (gaps < 1)).sum(axis=1) > _MOST_MERGED * distinct.sum(axis=1)
        merges |= _has_narrow_group(gaps, close, distinct)
        # Values that single precision holds exactly lose nothing, however close they are.
        for column in np.flatnonzero(merges):
            rounded = np.abs(values[column] - values[column].astype(np.float32)) > 0
            merges[column] = rounded.any() or (gaps[column, distinct[column]] == 0).any()
        return merges


def _nearly_dependent(sample: NDArray[Any]) -> bool:
    """Whether some columns correlate more closely than single precision resolves, as start and end times do."""
    if len(sample) < 2 * sample.shape[1]:  # so few rows correlate by chance
        return False
    with np.errstate(all="ignore"):
        values = subtract_origin(sample, sample[0].astype(np.float64))
        values -= values.mean(axis=0)
        products = values.T @ values
        lengths = np.sqrt(products.diagonal())
        correlations = products / lengths / lengths[:, None]
    eigenvalues = np.linalg.eigvalsh(np.where(np.isfinite(correlations), correlations, np.eye(len(lengths))))
    return bool(((_DEPENDENT[0] < eigenvalues) & (eigenvalues < _DEPENDENT[1])).any())


def _sorted_columns(sample: NDArray[Any]) -> NDArray[Any]:
    """Each column as a row, ascending. What is not finite comes last, as NaN."""
    columns = np.array(sample.T, sample.dtype.newbyteorder("="), order="C")
    if columns.dtype == np.float64:
        with np.errstate(all="ignore"):
            scaled = columns * (2.0 ** (53 - _TRUSTED_BITS) + 1)  # Veltkamp's splitting, which turns infinity to NaN
            columns = scaled - (scaled - columns)
    elif columns.dtype.kind == "f":
        columns[np.isinf(columns)] = np.nan
    columns.sort()
    return columns


def _quartiles(columns: NDArray[Any]) -> NDArray[np.float64]:
    """Of each column's distinct values: (3, columns). They are 0 for a column that has none."""
    ranks = np.zeros(columns.shape, np.int16)
    np.cumsum(columns[:, 1:] > columns[:, :-1], axis=1, dtype=np.int16, out=ranks[:, 1:])
    wanted = (np.arange(1, 4, dtype=np.int16)[:, None, None] * ranks[:, -1:] + 2) // 4
    places = (ranks >= wanted).argmax(axis=2)
    quartiles = columns[np.arange(len(columns)), places].astype(np.float64)
    return np.where(np.isfinite(quartiles), quartiles, 0)


def _has_narrow_group(
    gaps: NDArray[np.float64], close: NDArray[np.bool_], distinct: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Whether each column has a run of close values, apart from the rest, that spans too few steps of rounding."""
    least = _LEAST_GROUP + gaps.shape[1] // _ROWS_PER_MEMBER
    found = np.zeros(len(gaps), bool)
    for column in np.flatnonzero((close & distinct).sum(axis=1) >= least - 1):
        inside = close[column]
        runs = np.cumsum(~inside)[inside]
        sizes, spans = 1 + np.bincount(runs, distinct[column, inside]), np.bincount(runs, gaps[column, inside])
        found[column] = ((sizes >= least) & (spans < FEWEST_STEPS)).any()
    return found

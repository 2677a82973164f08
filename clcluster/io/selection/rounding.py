"""How far a printed number, or a sum of printed numbers, may be from the true one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.core.types import Doubles

_FEWEST_DIGITS = 3  # 1,230,000 may be rounded to ten thousands, but 1,000,000 is not rounded to millions
_DEVIATIONS = 5  # of a sum of rounding errors; more never happens by chance
_SUM_ERROR = 1e-5  # relative: of six printed digits, or of adding in single precision


def last_places(cells: NDArray[Any]) -> Doubles:
    """The unit of each number's last digit, such as 0.01 for 1.25 and 1 for 20. NaN for a missing one."""
    noise, sizes = 4 * float(np.finfo(cells.dtype).eps), np.abs(cells, dtype=np.float64)
    places = noise * sizes
    with np.errstate(all="ignore"):
        leading = 10 ** np.floor(np.log10(sizes))
        for n_digits in range(np.finfo(cells.dtype).precision, 0, -1):
            unit = leading / 10 ** (n_digits - 1)
            fits = np.abs(sizes - unit * np.round(sizes / unit)) <= noise * sizes
            places = np.where(fits & ((unit <= 1) | (n_digits >= _FEWEST_DIGITS)), unit, places)
    return np.where((sizes == np.round(sizes)) & (places < 1), 1.0, places)


def usual_places(cells: NDArray[Any]) -> Doubles:
    """For each column, the unit to which its numbers are rounded. A 0 says nothing about that."""
    return medians(np.where(cells == 0, np.nan, last_places(cells)))


def medians(cells: Doubles) -> Doubles:
    """Each column's middle cell among those that are finite, or 0 if none is."""
    is_finite = np.isfinite(cells)
    ordered = np.sort(np.where(is_finite, cells, np.nan), axis=0)
    return np.asarray(np.nan_to_num(ordered[is_finite.sum(axis=0) // 2, np.arange(cells.shape[1])]))


def error_of_sum(total: Doubles, n_terms: Doubles | int, place: Doubles | float) -> Doubles:
    """How far numbers that were rounded to `place` may add up from the total of the unrounded ones."""
    likely = _DEVIATIONS * np.sqrt(n_terms / 12)  # an error within one unit has variance 1/12
    return np.asarray(place * np.minimum(n_terms / 2, likely) + _SUM_ERROR * np.abs(total))

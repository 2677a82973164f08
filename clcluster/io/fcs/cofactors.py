"""The arcsinh cofactor that suits an instrument."""

from collections.abc import Sequence

import numpy as np

from clcluster.io.fcs.instruments import instrument
from clcluster.io.table import Table

_USUAL = {"mass": 5.0, "conventional": 150.0, "spectral": 6000.0}
_DIGITAL_RANGE = 1 << 17  # the usual cofactor is for instruments whose range is at least this
_RANGE_PER_COFACTOR = 2000  # as on those, and so 5 for four logarithmic decades
DEVIATIONS_PER_MEDIAN = 1.48  # of a normal distribution's absolute values


def top_of_range(table: Table, positions: Sequence[int]) -> float | None:
    """The highest value that the instrument can record in these channels, if the file says."""
    top = max(table.ceilings[position] for position in positions) if table.ceilings else np.inf
    return float(top) if np.isfinite(top) else None


def usual_cofactor(table: Table, positions: Sequence[int]) -> tuple[float, str]:
    """The cofactor that suits these raw channels, and the kind of instrument.

    Arcsinh is linear within the cofactor and logarithmic beyond. So a conventional instrument with a short range
    needs a smaller one; and noise that is much wider than the cofactor would split unstained cells into two peaks.
    """
    kind = instrument(table)
    cofactor = _USUAL[kind]
    if kind == "conventional":
        values = table.sample(positions)
        top = top_of_range(table, positions) or np.inf
        if top < _DIGITAL_RANGE and not (values > 2 * top).any():  # some writers give any range for floats
            cofactor = _one_digit(max(top / _RANGE_PER_COFACTOR, 1))
        # Only noise takes a value below zero.
        negatives = (-column[column < 0] for column in values.T)
        noise = DEVIATIONS_PER_MEDIAN * np.median([np.median(some) if len(some) else 0 for some in negatives])
        if noise > 2 * cofactor:
            cofactor = _one_digit(noise)
    return cofactor, kind


def _one_digit(number: float) -> float:
    """Rounded so that like files get the same."""
    return float(f"{number:.0e}")

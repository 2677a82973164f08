"""The cofactor of each column's arcsinh: as it is asked for, or to suit the instrument."""

from collections.abc import Mapping, Sequence

import numpy as np

from clcluster import io
from clcluster.core.phrases import listed
from clcluster.io.fcs.instruments import instrument
from clcluster.io.table import Table
from clcluster.io.transforms import each_cofactor
from clcluster.workflow.preparation.request import ALL_OTHERS

_USUAL = {"mass": 5.0, "conventional": 150.0, "spectral": 6000.0}
_DIGITAL_RANGE = 1 << 17  # the usual cofactor is for instruments whose range is at least this
_RANGE_PER_COFACTOR = 2000  # as on those, and so 5 for four logarithmic decades
_DEVIATIONS_PER_MEDIAN = 1.48  # of a normal distribution's absolute values


def given_cofactors(
    table: Table, positions: Sequence[int], given: float | Mapping[str, float | None] | None
) -> list[float | None]:
    """One for each position. A whole panel's cofactors may be given by name, used or not."""
    if not isinstance(given, Mapping):
        return each_cofactor(given, len(positions))
    named = {name: cofactor for name, cofactor in given.items() if name != ALL_OTHERS}
    try:
        own = dict(zip(io.find_columns(table, list(named)), named.values(), strict=True))
    except ValueError as error:
        raise ValueError(f"`arcsinh=`: {error}") from None
    titles = table.titles
    if ALL_OTHERS not in given and (lacking := [titles[position] for position in positions if position not in own]):
        raise ValueError(f"`arcsinh=` has no cofactor for {listed(lacking)}; add one for all the rest, or none")
    return each_cofactor([own[n] if n in own else given[ALL_OTHERS] for n in positions], len(positions))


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
        noise = _DEVIATIONS_PER_MEDIAN * np.median([np.median(some) if len(some) else 0 for some in negatives])
        if noise > 2 * cofactor:
            cofactor = _one_digit(noise)
    return cofactor, kind


def _one_digit(number: float) -> float:
    """Rounded so that like files get the same."""
    return float(f"{number:.0e}")

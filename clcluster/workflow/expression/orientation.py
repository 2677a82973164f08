"""Tells from a table of expression's values whether its genes are the columns, and not the rows."""

import numpy as np
import scipy

from clcluster.core.types import Floats

_FEWEST_COLUMNS, _FEWEST_LEVELS = 50, 100  # a table with fewer columns may well have that many samples
_WIDE = 10  # columns to a row
_PLAIN_SHARE, _PLAIN_RATIO = 0.5, 3
_JUDGED = 400  # rows, and columns


def sign_of_transposing(values: Floats) -> str | None:
    """Why the columns look like genes, or None if they do not.

    Genes differ in their levels far more than samples do. Ratios and centred values have no levels, so there the
    shape decides.
    """
    if values.shape[1] < _FEWEST_COLUMNS:
        return None
    by_rows, by_columns = _shares_of_levels(values)
    if values.shape[1] >= _FEWEST_LEVELS and by_columns > max(_PLAIN_SHARE, _PLAIN_RATIO * by_rows):
        return "its columns differ in level as genes do, and its rows do not"
    if values.shape[1] > _WIDE * len(values) and by_rows <= max(_PLAIN_SHARE, _PLAIN_RATIO * by_columns):
        return "it has far more columns than rows"
    return None


def _shares_of_levels(values: Floats) -> tuple[float, float]:
    """Of the variance of the values' ranks: that between the rows' means, and that between the columns'."""
    sample = values[np.ix_(*(np.linspace(0, n - 1, min(n, _JUDGED), dtype=np.intp) for n in values.shape))]
    ranks = np.ma.masked_invalid(scipy.stats.rankdata(sample, nan_policy="omit").reshape(sample.shape))
    if not (total := ranks.var() if ranks.count() else 0):
        return 0.0, 0.0
    return ranks.mean(axis=1).var() / total, ranks.mean(axis=0).var() / total

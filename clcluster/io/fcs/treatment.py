"""Tells whether a cytometry table is raw, or was compensated or transformed before it was saved.

Exported files keep the keywords of the raw ones, so the evidence is in the channels' names and in the values.
"""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from clcluster.core.types import Floats
from clcluster.io.curves import inverse
from clcluster.io.fcs.channel_names import channel_role, is_named_compensated
from clcluster.io.fcs.channels import is_cytometry
from clcluster.io.fcs.instruments import instrument
from clcluster.io.fcs.spillover import Spillover, partial_spillover
from clcluster.io.table import Table, finite_or_zero

TRANSFORMED_LIMIT = 20  # arcsinh, logicle and logarithmic values stay below this

_FEWEST_EVENTS = 50  # fewer say nothing by their distribution
_EVENTS_PER_OUTLIER = 5000
_FEWEST_DIM_METALS = 3  # one or two raw mass channels may stay below the limit
_NARROW_RANGE = 10_000  # an instrument whose range ends here may have raw channels below the limit
_DISPLAY_TOPS = (200, 5000)  # programs also write transformed values on axes of 256 to 4,096 steps
_DISPLAY_FLOOR = 0.1  # of such an axis, below which few markers have their median
_RAW_SKEW = 4  # some raw channel reaches this many times as far above its median as below
_FEWEST_ON_DISPLAY = (1000, 4)  # the events and markers that it takes to doubt that an FCS file is linear

_BRIGHTEST_FRACTION, _FEWEST_BRIGHT = 0.01, 10
_QUANTILES = (0.1, 0.3, 0.5)  # of a pair's ratios. Cells that carry the second dye too are above these
_WIDEST_SCATTER = 0.6  # from the first of them to the last, beyond which the pair gets no vote
_NARROWEST_SCATTER = 0.05  # so that no one pair outvotes all others
_RAW_RATIOS, _COMPENSATED_RATIOS = (0.7, 1.5), (-np.inf, 0.4)
_LEAST_WEIGHT = 10  # that of one pair whose ratios scatter by about 0.3
_CLEAR_LEAD = 3


class Compensation(Enum):
    RAW = auto()  # the spill that the matrix predicts is in the values
    DONE = auto()
    UNCLEAR = auto()  # some channels look raw, and others compensated
    NO_EVIDENCE = auto()  # there is no matrix, or too few events or too little spill to tell


class Transform(Enum):
    LINEAR = auto()
    DONE = auto()
    LIKELY = auto()  # the values look transformed, but linear ones could look so too
    PARTLY = auto()  # some channels are transformed, and others are not
    NO_EVIDENCE = auto()  # the table is not a cytometer's


def compensation_of(table: Table, spillover: Spillover | None = None, from_cytometer: bool = False) -> Compensation:
    """By what was done to the table, else by the channels' names, else by the spill that is left in the values.

    Names count only if the table shows that it is `from_cytometer`, or the caller knows so.
    """
    has_channels = from_cytometer or spillover or is_cytometry(table)
    if table.compensated or (has_channels and any(map(is_named_compensated, table.columns))):
        return Compensation.DONE
    # The file's own matrix describes its events best, whichever is to be applied.
    for candidate in (None, spillover) if spillover else (None,):
        try:
            positions, matrix = partial_spillover(table, candidate)
        except ValueError:
            continue
        if (verdict := _judge_spill(_linear_sample(table, positions), matrix)) is not Compensation.NO_EVIDENCE:
            return verdict
    return Compensation.NO_EVIDENCE


def transform_of(table: Table, positions: Sequence[int] | None = None, from_cytometer: bool = False) -> Transform:
    """Whether the markers among these columns, by default among all, are on a linear scale.

    A table is judged only if it shows that it is `from_cytometer`, or the caller knows so.
    """
    every = range(len(table.columns))
    is_cytometers = from_cytometer or is_cytometry(table)
    # Time and scatter stay linear in most transformed files.
    names = zip(table.columns, table.markers or [""] * len(every), strict=True)
    markers = [n for n, channel in enumerate(names) if not channel_role(*channel)] if is_cytometers else []
    judged = [n for n in markers if positions is None or n in positions] or list(positions or every)
    if table.curves and any(taken := [table.curves[position] for position in judged]):
        return Transform.DONE if all(taken) or table.chosen or not is_cytometers else Transform.PARTLY
    if not is_cytometers:
        return Transform.NO_EVIDENCE
    values = finite_or_zero(table.sample(judged, np.result_type(table.values.dtype, np.float32)))
    is_small = _are_small(values)
    if len(values) < _FEWEST_EVENTS:
        return Transform.LIKELY if is_small.all() else Transform.LINEAR

    # Whole numbers are counts or codes, whatever their size.
    small = values[:, is_small]
    has_fractions = (small != np.round(small)).any(axis=0)
    is_mass = has_fractions.any() and instrument(table) == "mass"
    if is_small.all() and has_fractions.any():
        may_be_dim = is_mass and len(judged) < _FEWEST_DIM_METALS and 2 * len(judged) < len(markers)
        return transform_of(table, markers, True) if may_be_dim else Transform.DONE
    if is_mass:
        n_small = np.count_nonzero(has_fractions)
        is_partly = bool(n_small >= _FEWEST_DIM_METALS and 2 * n_small > len(judged))
    else:
        # An unused detector's noise may be small too, but that lies on both sides of zero.
        lowest, highest = np.quantile(small, [0.01, 0.99], axis=0)
        is_signal = has_fractions & (highest > np.maximum(1, -2 * lowest))
        is_partly = bool(is_signal.any() and np.abs(values).max() > _NARROW_RANGE)
    if is_partly:
        return Transform.PARTLY
    return Transform.LIKELY if _is_on_display_scale(table, values) else Transform.LINEAR


def transformed_columns(table: Table, positions: Sequence[int], transform: Transform) -> list[bool]:
    """Which of these columns must not be transformed, given what `transform_of` says of them all."""
    if table.curves and any(taken := [bool(table.curves[position]) for position in positions]):
        return taken
    # Small mass channels beside large ones may only be dim.
    if transform is Transform.DONE or (transform is Transform.PARTLY and instrument(table) != "mass"):
        return list(map(bool, _are_small(np.nan_to_num(table.sample(positions)))))
    return [False] * len(positions)


def _are_small(values: Floats) -> NDArray[np.bool_]:
    """Whether each column stays below the limit, but for an outlier in a large file."""

    def have_few(some: Floats) -> NDArray[np.bool_]:
        return np.asarray((np.abs(some) >= TRANSFORMED_LIMIT).sum(axis=0) <= len(values) // _EVENTS_PER_OUTLIER)

    are_small = have_few(values[:_EVENTS_PER_OUTLIER])  # which settles it for most raw columns
    are_small[are_small] = have_few(values[:, are_small])
    return are_small


def _is_on_display_scale(table: Table, values: Floats) -> bool:
    """Linear intensities span decades, so most have a long upper tail. On a plot's axis, only rare markers have."""
    if table.markers is not None and np.less(values.shape, _FEWEST_ON_DISPLAY).any():
        return False
    top = values.max()
    # Half of the values of half of the columns must be above the floor. Counting them is quicker than any quantile.
    if (
        not _DISPLAY_TOPS[0] < top < _DISPLAY_TOPS[1]
        or 4 * np.count_nonzero(values > _DISPLAY_FLOOR * top) < values.size
    ):
        return False
    lowest, median, highest = np.quantile(values, [0.001, 0.5, 0.999], axis=0)
    fills_an_axis = bool(np.median(median) > _DISPLAY_FLOOR * top)
    have_tails = np.mean(highest - median > _RAW_SKEW * (median - lowest)) >= 0.5
    return fills_an_axis and not have_tails and compensation_of(table) is not Compensation.RAW


def _linear_sample(table: Table, positions: list[int]) -> Floats:
    """Some rows of these columns, with a known transform undone. After any other there are none to judge by."""
    values = table.sample(positions)
    for column, position in zip(values.T, positions, strict=True):
        if table.curves and (curve := table.curves[position]):
            column[:] = inverse(curve, column)
    return values[:0] if _are_small(values).all() else values


def _judge_spill(values: Floats, matrix: NDArray[np.float64]) -> Compensation:
    """Among the events that are brightest in one dye, divide each other detector's signal by that dye's spill into it.

    In raw data the ratio is about 1, and in compensated data about 0. A second dye on the same cells only raises
    it. Each pair of a dye and a detector votes, with more weight the less its ratios scatter.
    """
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < _FEWEST_EVENTS:
        return Compensation.NO_EVIDENCE
    dyes, n_bright = values @ np.linalg.inv(matrix), max(_FEWEST_BRIGHT, int(_BRIGHTEST_FRACTION * len(values)))
    ratios, weights = [], []
    for dye, spill in enumerate(matrix):
        bright = np.argpartition(dyes[:, dye], -n_bright)[-n_bright:]
        detectors = np.flatnonzero((spill > 0) & (np.arange(len(spill)) != dye))
        if dyes[bright, dye].min() > 0:
            predicted = np.outer(dyes[bright, dye], spill[detectors])
            lower, middle, upper = np.quantile(values[np.ix_(bright, detectors)] / predicted, _QUANTILES, axis=0)
            ratios += middle.tolist()
            weights += ((upper - lower < _WIDEST_SCATTER) / np.maximum(upper - lower, _NARROWEST_SCATTER) ** 2).tolist()
    for_raw, for_done = (
        sum(weight for ratio, weight in zip(ratios, weights, strict=True) if low < ratio < high)
        for low, high in (_RAW_RATIOS, _COMPENSATED_RATIOS)
    )
    if for_done < _LEAST_WEIGHT:
        return Compensation.RAW if for_raw >= _LEAST_WEIGHT else Compensation.NO_EVIDENCE
    if for_raw > _CLEAR_LEAD * for_done:
        return Compensation.RAW
    return Compensation.DONE if for_done > _CLEAR_LEAD * for_raw else Compensation.UNCLEAR

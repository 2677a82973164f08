"""Choose the visible units from the data: binary ones for values from 0 to 1, or Gaussian ones that standardise it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clcluster.core.columns import list_columns
from clcluster.core.errors import warn
from clcluster.core.types import Floats
from clcluster.rbm.machine import Layer, Machine
from clcluster.shards import Shard, Shards, Survey
from clcluster.shards.moments import column_counts, column_moments
from clcluster.shards.origin import is_wider
from clcluster.units import Binary, Gaussian, Unit

FROM_DATA = ("auto", "standardized")
"""The values of `RBM.visible` that name no type of unit, but ask for one to be chosen."""
SURVEY = Survey(negligible=np.inf)
"""Choose only an origin, never double precision: a Gaussian unit cannot use detail far below a deviation."""

_ROUNDING = 1e-6  # how far beyond 0 or 1 the rounding in a scaler or a mean may leave a value
_OVERSHOOT = 1.0  # how far beyond them a later batch may reach, as it does after a scaler that was fitted to other rows
_FAR = 20  # in sigmas from a unit's offset, where training saturates or diverges
_RESIDUE = 4 * float(np.finfo(np.float64).eps)  # a deviation of this share of the mean is the noise of arithmetic


class RunningMoments(NamedTuple):
    """The mean and variance of each column, over all the rows that a machine has been trained on."""

    counts: NDArray[np.float64]
    """Of the values that were not missing. One number may stand for all columns."""
    means: NDArray[np.float64]
    variances: NDArray[np.float64]

    @classmethod
    def of(cls, shards: Shards) -> Self:
        """A column without any value is taken to be like the others."""
        (means, variances), counts = column_moments(shards), column_counts(shards)
        means, is_seen = shards.table.unshift(means), counts > 0
        if not is_seen.any():
            raise ValueError("Every value of X is missing.")
        means, variances = (np.where(is_seen, values, np.median(values[is_seen])) for values in (means, variances))
        return cls(counts, means, variances)

    def pooled(self, other: Self) -> Self:
        counts = self.counts + other.counts
        share, gaps = other.counts / np.maximum(counts, 1), other.means - self.means
        variances = (1 - share) * self.variances + share * other.variances + share * (1 - share) * gaps**2
        return type(self)(counts, self.means + share * gaps, variances)


def first_layer(asked: str | Unit, shards: Shards) -> tuple[Layer, Floats, RunningMoments | None]:
    """The visible layer of a new machine, its first biases, and the moments that it standardises by, if it does."""
    table, moments = shards.table, RunningMoments.of(shards)
    # Rounding is in proportion to the values, so in a table of tiny ones even a tiny negative value is real.
    margin = _ROUNDING * float(np.hypot(moments.means, np.sqrt(moments.variances)).max().clip(max=1))
    standardised = asked == "standardized" or (asked == "auto" and not _in_unit_interval(shards, margin))
    if standardised and not moments.variances.any():
        shards.check_resolved()  # which refuses columns that only seem constant, since their squares underflow
    unit = _standardising(moments, table.values.dtype) if standardised else "binary" if asked == "auto" else asked
    layer = Layer(unit, table.n_features, table.origin)
    if asked not in FROM_DATA:
        _warn_if_unsuited(layer, moments, table.columns)
    return layer, layer.unit.bias_for(moments.means - layer.offset), moments if standardised else None


def follow_batch(
    machine: Machine, earlier: RunningMoments | None, shards: Shards
) -> tuple[Machine, RunningMoments | None]:
    """The machine for one more batch, and the moments with that batch's rows.

    A first batch may be a single row, so the means and deviations are those of all rows so far. In deviations, the
    machine stays as it is.
    """
    table = shards.table
    if earlier is None:
        if isinstance(machine.visible.unit, Binary) and not _in_unit_interval(shards, _OVERSHOOT):
            raise ValueError(
                "The visible units are binary, since the first rows lay from 0 to 1, but these lie far outside that "
                "range. Start again with visible='standardized', or scale these rows as the first."
            )
        return machine, None
    moments = earlier.pooled(RunningMoments.of(shards))
    layer = Layer(_standardising(moments, table.values.dtype), table.n_features, table.origin)
    biases = machine.visible_biases / machine.visible.scale * layer.scale
    return replace(machine, visible=layer, visible_biases=biases), moments


def outside_unit_interval(means: NDArray[np.float64]) -> list[int]:
    return [int(column) for column in np.flatnonzero(np.abs(means - 0.5) > 0.5 + _ROUNDING)]


def _warn_if_unsuited(layer: Layer, moments: RunningMoments, columns: Sequence[str] | None) -> None:
    if layer.unit.bounded and (outside := outside_unit_interval(moments.means)):
        warn(
            f"{type(layer.unit).__name__} visible units take values from 0 to 1, but the mean of "
            f"{list_columns(outside, columns)} is outside that range. Scale the data, or use visible='auto'."
        )
    far = np.flatnonzero(np.hypot(moments.means - layer.offset, np.sqrt(moments.variances)) > _FAR * layer.scale)
    if layer.unit.name in ("gaussian", "linear") and len(far):
        warn(
            f"The values of {list_columns(far, columns)} lie over {_FAR} sigmas from "
            f"{'the offset' if layer.offset.any() else 0}, where training saturates or diverges. "
            "Use visible='standardized', or give their deviations and means as "
            "clcluster.units.Gaussian(sigma, offset=means)."
        )


def _standardising(moments: RunningMoments, given: np.dtype[np.generic]) -> Gaussian:
    """The unit under which each column has the mean 0 and the deviation 1. A constant column's counts as 1.

    Rows of a `given` type that single precision holds get an offset that it holds too, so kernels subtract just that.
    """
    deviations, noise = np.sqrt(moments.variances), _RESIDUE * np.abs(moments.means)
    offset = moments.means if is_wider(given, np.float32) else moments.means.astype(np.float32)
    return Gaussian(np.where(deviations > noise, deviations, np.maximum(noise, 1)), offset=offset)


def _in_unit_interval(shards: Shards, margin: float) -> bool:
    """Whether no value is further than `margin` from the range 0 to 1."""
    bounds = shards.table.shift(np.tile([[-margin], [1 + margin]], shards.table.n_features)).T
    with np.errstate(over="ignore", under="ignore"):  # an origin beyond single precision is outside all the same
        return not any(shards.each(_any_outside, bounds.astype(shards.dtype)))


def _any_outside(shard: Shard, bounds: Floats) -> bool:
    session, kernel = shard.session, shard.session.kernel("rbm/out_of_bounds", shard.dtype)
    found, limits = session.write("outside", np.zeros(1, np.uint32)), session.write("bounds", bounds)
    for chunk in shard.chunks(session.profile.segments_per_launch(shard.dtype, 16 * shard.n_features)):
        rows = (chunk.values, chunk.weights, chunk.first_segment, shard.n_features)
        kernel(session.queue, chunk.n_segments, *rows, limits, found)
    return bool(session.read(found, 1, np.uint32)[0])

"""Batch training: in each epoch, find the BMUs and sum each unit's rows, then update the codebook from those sums."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.core.choices import Metric, Neighborhood
from clcluster.core.memory import require_memory
from clcluster.core.progress import Report
from clcluster.estimator.metaclusters import sizes_in_rows
from clcluster.nearest import FusedAssign, passes
from clcluster.nearest.centres import Centres, SearchScaling
from clcluster.nearest.sums import count_sums
from clcluster.runtime import SEGMENT
from clcluster.runtime.launch_graph import LaunchGraph
from clcluster.runtime.profile import round_up
from clcluster.runtime.totals import Totals
from clcluster.shards import CheckedTable, Shard, Shards
from clcluster.shards.shard import RequiredBuffer
from clcluster.som import engine
from clcluster.som.lattice import Lattice
from clcluster.som.update import CodebookUpdater, NeighborhoodRule, update_codebooks

_MAX_VALUES = 1 << 29  # kernels number the codebooks' sums, and the errors of all epochs, in 32 bits

_EPOCHS, _EPOCHS_WITH_A_RADIUS = 30, 20
# In steps of the lattice. A Gaussian gives a neighbour's rows the weight 3e-4 there, so that even a unit with a
# thousandth of its neighbours' rows is free to follow its own.
_LAST_ORDERING_RADIUS = 0.25


# After one more BMU pass: the final codebooks, and the error sums of every pass, end to end.
_Finished = tuple[NDArray[np.floating], NDArray[np.float64]]


@dataclass(frozen=True)
class Trained:
    codebooks: NDArray[np.floating]
    errors: NDArray[np.float64]
    """Each map's quantisation error at the start and after each epoch: (epochs + 1, maps)."""
    best: int
    sizes: NDArray[np.float64]
    """How many rows have each unit of the best map as their BMU."""
    labels: NDArray[np.int64] | None
    """None for rows on a cluster, where their labels stay too."""


def train(
    shards: Shards,
    start: NDArray[np.floating],
    lattice: Lattice,
    neighborhood: Neighborhood,
    metric: Metric,
    radii: NDArray[np.float64],
    report: Report,
) -> Trained:
    """Train the codebooks `start` (maps x units x features) for one epoch at each of the `radii`."""
    (n_maps, n_units, _), codebooks = start.shape, start.astype(shards.dtype)
    maps = Centres(codebooks, n_maps, n_units, SearchScaling.of_rows(shards), metric, ties_last=True)
    rule = NeighborhoodRule(lattice, neighborhood, radii.max(initial=0), shards.has_missing, shards.dtype)
    epochs: _DeviceEpochs | _HostEpochs
    if shards.only_shard and len(radii):
        epochs = _DeviceEpochs(shards.only_shard, maps, codebooks, rule, len(radii))
    else:
        epochs = _HostEpochs(shards, maps, codebooks, rule)
    for epoch, radius in enumerate(radii.tolist()):
        report("Training", epoch, len(radii))
        epochs.step(epoch, radius)
    labels = None if shards.table.on_dask else np.empty(shards.table.n_rows, np.int64)
    codebooks, errors = epochs.finish(labels if n_maps == 1 else None)
    report("Training", len(radii), len(radii))

    means = mean_of_sums(errors.reshape(-1, 2 * n_maps))
    best = int(means[-1].argmin())
    sizes = _unit_sizes(epochs.unit_sums(best).reshape(n_units, -1), shards.table)
    if n_maps > 1 and labels is not None and not epochs.fetch_labels(best, labels):
        shards.each(passes.fill_labels, replace(maps, values=codebooks[best], n_sets=1), labels)
    return Trained(codebooks, means, best, sizes, labels)


class _DeviceEpochs:
    """With one shard, nothing is read back until the last epoch is queued."""

    def __init__(
        self, shard: Shard, maps: Centres, codebooks: NDArray[np.floating], rule: NeighborhoodRule, n_epochs: int
    ) -> None:
        self._session, self._updater = shard.session, CodebookUpdater(shard.session, codebooks, rule)
        bmu_pass = engine.FusedBMUPass if FusedAssign.suits(shard, maps, rule.missing) else engine.BMUPass
        self._bmu_pass = bmu_pass(shard, replace(maps, values=self._updater.codebooks), rule.missing)
        self._width = 2 * len(codebooks)
        self._map_size = maps.n_centres * count_sums(shard.n_features, rule.missing)
        self._history = Totals(shard.session, shard.dtype, n_epochs * self._width, "history")
        self._find_bmus = LaunchGraph(shard.session, self._bmu_pass.enqueue)
        self._refresh_codebooks = LaunchGraph(shard.session, self._bmu_pass.refresh_codebooks)

    def step(self, epoch: int, radius: float) -> None:
        self._find_bmus()
        errors, first = self._bmu_pass.errors.buffer, self._bmu_pass.error_offset
        copy = (errors, first, self._width, self._history.buffer, epoch * self._width)
        self._updater.step(self._bmu_pass.sums.buffer, radius, copy)
        self._refresh_codebooks()
        if (epoch + 1) % self._bmu_pass.epochs_per_wait == 0:
            self._session.throttle()

    def finish(self, labels_out: NDArray[np.int64] | None) -> _Finished:
        self._bmu_pass.enqueue(labels_out)
        codebooks, errors, first = self._updater.read(), self._bmu_pass.errors, self._bmu_pass.error_offset
        return codebooks, np.concatenate([self._history.read(), errors.read(range(first, first + self._width))])

    def unit_sums(self, map: int) -> NDArray[np.float64]:
        return self._bmu_pass.sums.read(range(map * self._map_size, (map + 1) * self._map_size))

    def fetch_labels(self, map: int, out: NDArray[np.int64]) -> bool:
        """Whether the last pass still had them."""
        if bmus := self._bmu_pass.bmus:
            out[:] = self._session.read(bmus, len(out), np.int32, first=map * round_up(len(out), SEGMENT))
        return bool(bmus)


class _HostEpochs:
    """With several shards or no epochs: the host adds their sums, and one device updates the codebooks."""

    def __init__(self, shards: Shards, maps: Centres, codebooks: NDArray[np.floating], rule: NeighborhoodRule) -> None:
        self._shards, self._maps, self._codebooks, self._rule = shards, maps, codebooks, rule
        self._errors: list[NDArray[np.float64]] = []

    def step(self, epoch: int, radius: float) -> None:
        self._codebooks = self._shards.once(update_codebooks, self._codebooks, self._accumulate(), self._rule, radius)

    def finish(self, labels_out: NDArray[np.int64] | None) -> _Finished:
        self._last_sums = self._accumulate(labels_out)
        return self._codebooks, np.ravel(self._errors)

    def unit_sums(self, map: int) -> NDArray[np.float64]:
        return np.split(self._last_sums, len(self._codebooks))[map]

    def fetch_labels(self, map: int, out: NDArray[np.int64]) -> bool:
        return False

    def _accumulate(self, labels_out: NDArray[np.int64] | None = None) -> NDArray[np.float64]:
        """Returns the units' sums, and keeps the errors."""
        maps = replace(self._maps, values=self._codebooks)
        totals = self._shards.sum(engine.accumulate, maps, self._rule.missing, labels_out)
        self._errors.append(totals[-2 * maps.n_sets :].copy())
        return totals[: -2 * maps.n_sets]


def fit_needs(table: CheckedTable, lattice: Lattice, n_maps: int, n_epochs: int) -> list[RequiredBuffer]:
    """The buffers of a fit. Refuses one that is too large on any device."""
    n_values, n_errors = n_maps * lattice.n_units * table.n_features, n_maps * n_epochs
    for what, size in ("Maps x units x features", n_values), ("Maps x epochs", n_errors):
        if size > _MAX_VALUES:
            raise ValueError(f"{what} comes to {size:,}, and the limit is {_MAX_VALUES:,}.")
    maps, remedy = f"{n_maps:,} map(s) of {lattice.n_units:,} x {table.n_features:,}", "Use fewer maps or units."
    require_memory(16 * (n_values + n_errors), f"{maps} and their errors", remedy)
    if not table.on_dask:
        require_memory(8 * table.n_rows, f"The labels of {table.n_rows:,} rows", "Fit a sample, or use a Dask cluster.")
    needs = [
        RequiredBuffer(2 * (n_values + n_maps * lattice.n_units), maps, remedy),
        RequiredBuffer(SEGMENT * n_maps // 2, maps, remedy),
    ]
    if n_epochs and lattice.distances is not None:
        needs.append(RequiredBuffer(lattice.distances.size, "unit_distances", "Use a regular lattice, or fewer units."))
    return needs


def count_epochs(n_epochs: int | None, radius: Any) -> int:
    if n_epochs is not None:
        return int(n_epochs)
    return _EPOCHS if radius is None else _EPOCHS_WITH_A_RADIUS


def radius_schedule(radius: Any, lattice: Lattice, n_epochs: int) -> NDArray[np.float64]:
    """A straight line between the ends that the caller gave, or else the default.

    The default's first half orders the map. Its geometric fall spends several epochs under one step, where units
    leave the crowds for the rare rows. The second half is at 0, so that no unit is held by its neighbours' rows.
    """
    if radius is None:
        fall = np.linspace(0, 1, n_epochs - n_epochs // 2)
        ordering = (lattice.extent() / 2) ** (1 - fall) * (_LAST_ORDERING_RADIUS * lattice.step()) ** fall
        return np.concatenate([ordering, np.zeros(n_epochs // 2)])
    if np.shape(radius) != (2,) or not all(isinstance(end, Real) and 0 <= float(end) < np.inf for end in radius):
        raise ValueError(f"radius must be (first, last), two finite numbers that are not negative, not {radius!r}.")
    return np.linspace(float(radius[0]), float(radius[1]), n_epochs)


def mean_of_sums(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """From pairs of a weighted sum and its weight, along the last axis."""
    if not sums[..., 1::2].all():
        raise ValueError("X has no value in any row of non-zero weight: all are NaN.")
    return sums[..., ::2] / sums[..., 1::2]


def _unit_sizes(sums: NDArray[np.float64], table: CheckedTable) -> NDArray[np.float64]:
    """Each unit's number of rows, from its sums. With missing values, the count of its commonest feature."""
    return sizes_in_rows(sums[:, table.n_features :].max(axis=1), table)

"""Plain references for the search and for the sums by label, which are checked before their first use on a device."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from clcluster.core.choices import Metric
from clcluster.core.types import Doubles
from clcluster.nearest.centres import Centres
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.profile import power_of_two_above
from clcluster.runtime.totals import Totals
from clcluster.shards import Shard
from clcluster.shards.selfcheck import RowsCase

if TYPE_CHECKING:
    from clcluster.nearest.fused import FusedAssign
    from clcluster.nearest.search import NearestSearch
    from clcluster.nearest.sums import LabelSums

_MAX_CENTRES, MAX_FEATURES, _N_SETS = 1024, 2048, 2  # more would choose no other kernel
_MAX_MANHATTAN_FEATURES = 67  # its reference is slow, and its kernels are the same at any width


def checked_centres(n_centres: int) -> int:
    """Jobs with about as many centres run the same kernels, so they share a case. It leaves tiles part empty."""
    n_checked, limits = min(_MAX_CENTRES, max(16, power_of_two_above(n_centres))) - 3, NearestHeuristics.current()
    for least in limits.fp32_min_centres, limits.filter_min_centres:  # it must lie on the job's side of each
        n_checked = min(n_checked, least - 1) if n_centres < least else max(n_checked, least)
    return n_checked


@dataclass(frozen=True)
class _CentresCase(RowsCase):
    folder = "nearest"

    n_centres: int
    metric: Metric
    missing: bool

    @classmethod
    def like(cls, shard: Shard, centres: Centres, missing: bool, *more: Any) -> Self:
        n_features = min(shard.n_features, _MAX_MANHATTAN_FEATURES if centres.metric == "manhattan" else MAX_FEATURES)
        return cls(shard.dtype, n_features, checked_centres(centres.n_centres), centres.metric, missing, *more)

    def _job(self) -> tuple[Doubles, Doubles, Doubles]:
        """Rows, their weights and sets of centres, from one cloud, so that many rows are close to a tie."""
        rng, n = np.random.default_rng(0), self.n_features
        n_rows, middle = self.count_rows(8 * _N_SETS * self.n_centres * n), rng.uniform(-2, 2, n)
        rows, centres = rng.normal(middle, 1, (n_rows, n)), rng.normal(middle, 1, (_N_SETS, self.n_centres, n))
        if self.missing:
            rows[::3, 1:][rng.random(rows[::3, 1:].shape) < 0.3] = np.nan
        return self.rounded(rows), self.rounded(rng.uniform(0.5, 1.5, n_rows)), self.rounded(centres)

    def _expect_nearest(self, labels: NDArray[np.int32], rows: Doubles, centres: Doubles) -> None:
        """A near tie may go either way, so distances are compared and not labels."""
        self.expect("labels", labels, labels.clip(0, self.n_centres - 1), 0)
        for own_labels, own_centres in zip(labels, centres, strict=True):
            distances = _distances(rows, own_centres, self.metric)
            chosen, least = distances[np.arange(len(rows)), own_labels], distances.min(axis=1)
            self.expect("distances to the nearest centre", chosen, least, least + (self.metric == "cosine"))

    def _expect_sums(
        self, sums: Doubles, labels: NDArray[np.int32], rows: Doubles, weights: Doubles, centres: Doubles
    ) -> None:
        counted = weights[:, None] * ~np.isnan(rows)
        for found, own_labels, own_centres in zip(sums.reshape(*centres.shape[:2], -1), labels, centres, strict=True):
            offsets = counted * np.nan_to_num(rows - own_centres[own_labels])
            wanted = np.zeros_like(found)
            np.add.at(wanted, own_labels, np.c_[offsets, counted if self.missing else weights])
            self.expect("sums of the centres' rows", found, wanted, wanted[:, -1:] + 1)


def _distances(rows: Doubles, centres: Doubles, metric: Metric) -> Doubles:
    """Over the features that each row has. Euclidean ones are squared."""
    present, values = ~np.isnan(rows), np.nan_to_num(rows)
    if metric == "manhattan":
        return np.column_stack([(np.abs(values - centre) * present).sum(axis=1) for centre in centres])
    dots, row_norms, norms = values @ centres.T, np.square(values).sum(axis=1)[:, None], present @ np.square(centres).T
    distances: Doubles = 1 - dots / np.sqrt(row_norms * norms) if metric == "cosine" else row_norms + norms - 2 * dots
    return distances.clip(1e-4)  # below which the subtraction has lost too many digits


@dataclass(frozen=True)
class SearchCase(_CentresCase):
    """The twin is the exact search alone."""

    stage = "nearest-centre search"

    approximate: bool
    row_major: bool
    search: type["NearestSearch"] = field(repr=False)

    def pinned(self) -> AbstractContextManager[None]:
        work = 0 if self.approximate else math.inf
        return NearestHeuristics.force(approximate_min_work=work, approximate_min_rows_per_compute_unit=0)

    def twin(self) -> AbstractContextManager[None]:
        return NearestHeuristics.force(approximate_min_work=math.inf)

    def check(self, session: Session) -> None:
        rows, _, centres = self._job()
        centres = centres[:1] if self.row_major else centres
        search = self.search(self.shard(session, rows), Centres.of(centres, self.metric), row_major=self.row_major)
        labels = [
            session.read(search.labels(chunk), (len(centres), chunk.n_segments * SEGMENT), np.int32)[:, : chunk.n_rows]
            for chunk in search.chunks()
        ]
        self._expect_nearest(np.hstack(labels), rows, centres)

    def workload(self, session: Session) -> Callable[[], object]:
        rows, _, centres = self._job()
        shard = self.full_shard(session, rows, centres[0].size, 1)
        search = self.search(shard, Centres.of(centres[0], self.metric), row_major=self.row_major)
        return lambda: [search.labels(chunk) for chunk in search.chunks()]


@dataclass(frozen=True)
class SumsCase(_CentresCase):
    stage = "sum of rows by label"

    row_major: bool
    search: type["NearestSearch"] = field(repr=False)
    sums: type["LabelSums"] = field(repr=False)

    def pinned(self) -> AbstractContextManager[None]:
        return NearestHeuristics.force(approximate_min_work=math.inf)  # the labels are made up

    def check(self, session: Session) -> None:
        rows, weights, centres = self._job()
        shard = self.shard(session, rows, weights)
        centres = centres[:1] if self.row_major else centres
        search = self.search(shard, Centres.of(centres, self.metric), row_major=self.row_major)
        sums = self.sums(shard, search, self.missing)
        labels = np.random.default_rng(0).integers(self.n_centres, size=(len(centres), len(rows)), dtype=np.int32)
        for chunk in sums.chunks():
            padding = ((0, 0), (0, -chunk.n_rows % SEGMENT))
            sums.add(chunk, session.write("labels", np.pad(labels[:, chunk.rows], padding, constant_values=-1)))
        self._expect_sums(sums.totals.read(), labels, rows, weights, centres)


@dataclass(frozen=True)
class FusedCase(_CentresCase):
    """The twin is a search followed by sums."""

    stage, essential = "fused search and sum", False

    fused: type["FusedAssign"] = field(repr=False)

    def check(self, session: Session) -> None:
        rows, weights, centres = self._job()
        shard = self.shard(session, rows, weights)
        fused = self.fused(shard, Centres.of(centres, self.metric), self.missing)
        totals, pitch = Totals(session, self.dtype, fused.size), shard.held[0].n_segments * SEGMENT
        labels = session.read(fused.fill(totals), (_N_SETS, pitch), np.int32)[:, : len(rows)]
        self._expect_nearest(labels, rows, centres)
        self._expect_sums(totals.read()[: fused.n_sums], labels, rows, weights, centres)

"""The MeanShift estimator."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClusterMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from clcluster.arrays import check_numbers
from clcluster.base import DeviceEstimator
from clcluster.errors import PrecisionWarning, warn
from clcluster.fitted import check_features
from clcluster.meanshift.bandwidth import estimate
from clcluster.meanshift.bins import bin_seeds
from clcluster.meanshift.climb import Ends, Landscape, climb
from clcluster.meanshift.index import Stopping, Window
from clcluster.meanshift.labels import nearest_labels
from clcluster.meanshift.modes import merge_modes
from clcluster.meanshift.tables import check_weighted
from clcluster.meanshift.workspace import Workspace, check_room, choose_precision
from clcluster.progress import progress_bar
from clcluster.rollback import all_or_nothing
from clcluster.runtime import DeviceSelector, Session, open_sessions
from clcluster.runtime.together import at_once
from clcluster.shards import Shard, Table, check_table, open_shards, record_features
from clcluster.shards.blocks import Span
from clcluster.shards.lazy import lazy_on_dask
from clcluster.shards.magnitudes import LARGEST_VALUE, check_centres, check_magnitude, warn_if_weights_vanish
from clcluster.shards.shards import LocalShards

_MOST_STEPS = 1 << 31
_SHORTEST_GAUSSIAN_TAIL = 9  # in bandwidths: templates/exp.mako gives 0 not far beyond
_FEWEST_VALUES_PER_BANDWIDTH = 64


class MeanShift(ClusterMixin, DeviceEstimator):  # type: ignore[misc]
    """Mean shift on an OpenCL device: seeds climb to the modes of the density, and each mode is a cluster.

    With the flat kernel it takes the place of `sklearn.cluster.MeanShift`.

    Parameters
    ----------
    bandwidth : float, default=None
        The radius of the flat kernel, or the standard deviation of the Gaussian. Modes within one bandwidth are
        merged. By default, that of `estimate_bandwidth`.
    seeds : array-like of shape (n_seeds, n_features), default=None
        By default, every row is a seed.
    bin_seeding : bool, default=False
        Without `seeds`, start from the points of a lattice, a bandwidth apart, that are nearest to some row.
    min_bin_freq : int, default=1
        Leave out lattice points with fewer rows.
    cluster_all : bool, default=True
        If false, a row that is more than a bandwidth from every centre has the label -1 in `labels_`.
    n_jobs : int, default=None
        Accepted and unused.
    max_iter : int, default=300
        A seed moves at most `max_iter + 1` times.
    kernel : {"flat", "gaussian"}, default="flat"
    cutoff : float, default=None
        Rows beyond this distance from a seed have no weight. By default, one bandwidth for the flat kernel, and
        three for the Gaussian.
    tol : float, default=None
        A seed stops once it moves by no more than this distance. By default, bandwidth / 1000.
    assign : {"nearest", "basin"}, default="nearest"
        Label a row by the centre nearest to it, or nearest to where it climbs to. `predict` does the first.
    verbose : int, default=0
        If true, show a progress bar on standard error.
    device : str, Device, list or None, default=None
        See `clcluster.context`. Several devices each hold all rows, and share the seeds.
    precision : {"auto", "single", "double"}, default="auto"
        "auto" computes float64 and integer input in double precision, and anything else in single.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The strongest first.
    labels_ : ndarray of shape (n_rows,)
    points_ : ndarray of shape (n_seeds, n_features)
        Where each seed ended. One without neighbours stays where it began.
    bandwidth_ : float
        The bandwidth that was given or estimated.
    n_iter_ : int
        The most moves of any seed, less one.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had column names.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **{name: DeviceEstimator._parameter_constraints[name] for name in ("device", "precision", "verbose")},
        "bandwidth": [Interval(Real, 0, None, closed="neither"), None],
        "seeds": ["array-like", None],
        "bin_seeding": ["boolean"],
        "min_bin_freq": [Interval(Integral, 1, None, closed="left")],
        "cluster_all": ["boolean"],
        "n_jobs": [Integral, None],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "kernel": [StrOptions({"flat", "gaussian"})],
        "cutoff": [Interval(Real, 0, math.inf, closed="right"), None],
        "tol": [Interval(Real, 0, None, closed="left"), None],
        "assign": [StrOptions({"nearest", "basin"})],
    }

    def __init__(
        self,
        *,
        bandwidth: float | None = None,
        seeds: ArrayLike | None = None,
        bin_seeding: bool = False,
        min_bin_freq: int = 1,
        cluster_all: bool = True,
        n_jobs: int | None = None,
        max_iter: int = 300,
        kernel: str = "flat",
        cutoff: float | None = None,
        tol: float | None = None,
        assign: str = "nearest",
        verbose: int = 0,
        device: DeviceSelector = None,
        precision: str = "auto",
    ) -> None:
        self.bandwidth = bandwidth
        self.seeds = seeds
        self.bin_seeding = bin_seeding
        self.min_bin_freq = min_bin_freq
        self.cluster_all = cluster_all
        self.n_jobs = n_jobs
        self.max_iter = max_iter
        self.kernel = kernel
        self.cutoff = cutoff
        self.tol = tol
        self.assign = assign
        self.verbose = verbose
        self.device = device
        self.precision = precision

    @all_or_nothing
    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the modes of X, and label its rows. A row of weight 2 counts as two rows."""
        self._validate_params()
        table = check_weighted(self, X, sample_weight)
        with open_sessions(self.device, table.queue) as sessions, progress_bar(bool(self.verbose)) as report:
            dtype = choose_precision(self.precision, table, sessions)
            warn_if_weights_vanish(table, dtype)
            seeds = self._given_seeds(sessions, table, dtype)
            copies = _copy_to_each(sessions, table, dtype)
            works = [Workspace(session, dtype, table.n_features) for session in sessions]

            bandwidth = estimate(works[0], table) if self.bandwidth is None else self.bandwidth
            window = self._window(float(bandwidth), works[0])
            if seeds is None and self.bin_seeding:
                seeds = bin_seeds(works[0], table, copies[0].held[0], bandwidth, self.min_bin_freq)
            tol = 1e-3 * window.bandwidth if self.tol is None else float(self.tol)
            stopping = Stopping(min(tol, works[0].largest), min(int(self.max_iter), _MOST_STEPS))
            landscapes = at_once(sessions, lambda n: Landscape(works[n], copies[n].held[0], window, stopping))
            ends = climb(landscapes, table, seeds, report)
            basins = climb(landscapes, table, None, report) if self.assign == "basin" and seeds else ends
            centres = merge_modes(works[0], ends.points, _strengths(ends, table, seeds, window), window.bandwidth)

            rows = labelled = LocalShards(table, [copies[0]])
            if self.assign == "basin":
                climbed = Table(basins.points)
                labelled = LocalShards(climbed, [Shard.passing(sessions[0], climbed, dtype)])
            labels = nearest_labels(labelled, centres, window.bandwidth, cluster_all=self.cluster_all)
        _warn_if_coarse(centres, labels, window.bandwidth)

        record_features(self, X, table)
        result = rows.result_dtype
        self.cluster_centers_, self.points_ = centres.astype(result), ends.points.astype(result, copy=False)
        self.labels_, self.n_iter_, self.bandwidth_ = labels, ends.n_iter, window.bandwidth
        return self

    def predict(self, X: Any) -> NDArray[np.int64]:
        """The nearest centre of each row."""
        return self._nearest(X, cluster_all=True)

    @lazy_on_dask(labels=True)
    def _nearest(self, X: Any, *, cluster_all: bool) -> NDArray[np.int64]:
        check_is_fitted(self)
        table, centres = check_table(self, X, fitted=True), np.asarray(self.cluster_centers_)
        check_features(table, "cluster_centers_", centres)
        with open_sessions(self.device, table.queue) as sessions:
            dtype = choose_precision(self.precision, table, sessions)
        check_centres("cluster_centers_", centres, dtype)
        with open_shards(table, self.device, "single" if dtype == np.float32 else "double", one_pass=True) as shards:
            return nearest_labels(shards, centres, self.bandwidth_, cluster_all=cluster_all)

    def _given_seeds(self, sessions: Sequence[Session], table: Table, dtype: np.dtype[np.floating]) -> Table | None:
        if self.seeds is None:
            return None
        seeds = check_numbers(self.seeds, "seeds", dtype=(np.float64, np.float32))
        if seeds.shape[1] != table.n_features:
            raise ValueError(f"seeds has {seeds.shape[1]} features, but X has {table.n_features}.")
        for session in sessions:
            check_room(session, len(seeds), table.n_features, dtype)
        check_magnitude("seeds", seeds, dtype, LARGEST_VALUE[dtype.itemsize])
        return Table(seeds)

    def _window(self, bandwidth: float, work: Workspace) -> Window:
        gaussian = self.kernel == "gaussian" and bandwidth > 0
        reach = (3 if gaussian else 1) * bandwidth if self.cutoff is None or not bandwidth else float(self.cutoff)
        work.check_squarable("The bandwidth", bandwidth)
        work.check_squarable("The cutoff", reach)
        return Window("gaussian" if gaussian else "flat", reach, bandwidth)


def _copy_to_each(sessions: Sequence[Session], table: Table, dtype: np.dtype[np.floating]) -> list[Shard]:
    """All the rows, as one block on each device."""
    for session in sessions:
        check_room(session, table.n_rows, table.n_features, dtype)
    return at_once(sessions, lambda number: Shard.of(sessions[number], [Span.whole(table)], dtype))


def _strengths(ends: Ends, table: Table, seeds: Table | None, window: Window) -> NDArray[np.floating]:
    """A row without weight climbs, but founds no cluster."""
    strengths = ends.strengths if seeds or table.weights is None else ends.strengths * (table.weights > 0)
    if not strengths.any():
        if window.job == "gaussian" and window.reach > _SHORTEST_GAUSSIAN_TAIL * window.bandwidth:
            raise ValueError(
                f"No point was near enough to any seed to have weight in a Gaussian of bandwidth={window.bandwidth:g}. "
                "Try a different seeding strategy or increase the bandwidth."
            )
        name = "bandwidth" if window.reach == window.bandwidth else "cutoff"
        reach = f"{window.reach:f}" if window.reach >= 1e-3 else f"{window.reach:g}"  # the first is scikit-learn's
        raise ValueError(
            f"No point was within {name}={reach} of any seed. Try a different seeding strategy or increase the {name}."
        )
    return strengths


def _warn_if_coarse(centres: NDArray[np.floating], labels: NDArray[np.int64], bandwidth: float) -> None:
    """An outlier that is a cluster of its own loses nothing, however coarse its values are."""
    if centres.dtype != np.float32:
        return
    sizes = np.abs(centres).max(axis=1)
    coarse = _FEWEST_VALUES_PER_BANDWIDTH * np.spacing(sizes).astype(np.float64) > bandwidth
    if not (bandwidth and coarse.any()):
        return
    coarse[1:] &= np.bincount(labels + 1, minlength=len(centres) + 1)[2:] > 1
    if coarse.any():
        spacing = np.spacing(sizes[coarse].max())
        warn(
            f"Near some modes, single precision has steps of {spacing:g}, which is coarse for a bandwidth of "
            f"{bandwidth:g}. Use precision='double', or subtract an offset first.",
            PrecisionWarning,
        )

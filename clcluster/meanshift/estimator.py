"""The MeanShift estimator."""

import math
from collections.abc import Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClusterMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from clcluster.core.choices import Assignment, KernelShape, Precision
from clcluster.core.errors import PrecisionWarning, warn
from clcluster.core.progress import Report, progress_bar
from clcluster.core.types import Floats
from clcluster.estimator.base import DeviceEstimator, all_or_nothing
from clcluster.estimator.fitted import check_features
from clcluster.estimator.tables import fits_table, takes_table
from clcluster.meanshift.bandwidth import estimate
from clcluster.meanshift.bandwidth_search import choose_bandwidth
from clcluster.meanshift.climb import Endpoints, climb
from clcluster.meanshift.density import Density, check_weighted, precision_for, with_frame
from clcluster.meanshift.index import RangeQuery, StopRule
from clcluster.meanshift.modes import nearest_labels
from clcluster.meanshift.workspace import Workspace, check_capacity
from clcluster.nearest.ahead import build_search_ahead
from clcluster.runtime import DeviceSelector, Session, open_sessions
from clcluster.runtime.arrays import on_host
from clcluster.shards import (
    CheckedTable,
    Survey,
    centres_of,
    check_table,
    frame_of,
    open_shards,
    record_features,
    record_frame,
)
from clcluster.shards.dask.lazy import lazy_on_dask
from clcluster.shards.framing import load_framed, result_dtype, without_double
from clcluster.shards.magnitudes import (
    FEWEST_STEPS,
    LARGEST_VALUE,
    check_centres,
    check_magnitude,
    warn_if_weights_vanish,
)
from clcluster.shards.origin import is_wider
from clcluster.shards.table import check_numbers

_MAX_STEPS = 1 << 31


class MeanShift(ClusterMixin, DeviceEstimator):  # type: ignore[misc]
    """Mean shift on an OpenCL device: seeds climb to the modes of the density, and each mode is a cluster.

    With the flat kernel, it is a drop-in replacement for `sklearn.cluster.MeanShift`.

    Parameters
    ----------
    bandwidth : float or "auto", default=None
        The radius of the flat kernel, or the standard deviation of the Gaussian. Modes within one bandwidth are
        merged. "auto" tries many on a sample, and keeps the one whose clusters explain it best. By default it is
        scikit-learn's, that of `estimate_bandwidth`, which suits only two or three clusters.
    seeds : array-like of shape (n_seeds, n_features), default=None
        The starting points. By default, every row is a seed.
    bin_seeding : bool, default=False
        Without `seeds`, start from the points of a grid, a bandwidth apart, that are nearest to some row.
    min_bin_freq : int, default=1
        With `bin_seeding`, leave out grid points with fewer rows.
    cluster_all : bool, default=True
        If false, a row that is more than a bandwidth from every centre has the label -1 in `labels_`.
    n_jobs : int, default=None
        Accepted and unused.
    max_iter : int, default=300
        A seed moves at most `max_iter + 1` times.
    kernel : {"flat", "gaussian"}, default="flat"
        How rows are weighted by their distance from a seed.
    cutoff : float, default=None
        Rows beyond this distance from a seed have no weight. By default, one bandwidth for the flat kernel, and
        three for the Gaussian.
    tol : float, default=None
        A seed stops once it moves by no more than this distance. By default, bandwidth / 1000.
    assign : {"nearest", "basin"}, default="nearest"
        Label a row by its nearest centre, or by the mode that it climbs to. For "basin", the model keeps a copy of
        the training rows, whose density new rows climb.
    verbose : int, default=0
        If true, show a progress bar on standard error.
    device : str, Device, list or None, default=None
        See `clcluster.context`. Several devices each hold all rows, and share the seeds.
    precision : {"auto", "single", "double"}, default="auto"
        "auto" is double for integers, and for a float64 array on a device with fast doubles. Otherwise it is single,
        unless the values need double.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The modes, the densest first.
    labels_ : ndarray of shape (n_rows,)
        The cluster of each row.
    points_ : ndarray of shape (n_seeds, n_features)
        Where each seed ended. One without neighbours stays where it began.
    bandwidth_ : float
        The bandwidth that was given, chosen or estimated.
    n_iter_ : int
        The greatest number of moves that a seed made, less one, as in scikit-learn.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        The names of those columns, if X had any.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **{name: DeviceEstimator._parameter_constraints[name] for name in ("device", "precision", "verbose")},
        "bandwidth": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"}), None],
        "seeds": ["array-like", None],
        "bin_seeding": ["boolean"],
        "min_bin_freq": [Interval(Integral, 1, None, closed="left")],
        "cluster_all": ["boolean"],
        "n_jobs": [Integral, None],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "kernel": [StrOptions(set(get_args(KernelShape)))],
        "cutoff": [Interval(Real, 0, math.inf, closed="right"), None],
        "tol": [Interval(Real, 0, None, closed="left"), None],
        "assign": [StrOptions(set(get_args(Assignment)))],
    }

    def __init__(
        self,
        *,
        bandwidth: float | Literal["auto"] | None = None,
        seeds: ArrayLike | None = None,
        bin_seeding: bool = False,
        min_bin_freq: int = 1,
        cluster_all: bool = True,
        n_jobs: int | None = None,
        max_iter: int = 300,
        kernel: KernelShape = "flat",
        cutoff: float | None = None,
        tol: float | None = None,
        assign: Assignment = "nearest",
        verbose: int = 0,
        device: DeviceSelector = None,
        precision: Precision = "auto",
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
    @fits_table
    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the modes of X, (n_rows, n_features), and label its rows. A row of weight 2 counts as two rows."""
        self._validate_params()
        given = check_weighted(self, X, sample_weight)
        with open_sessions(self.device, given.queue) as sessions, progress_bar(bool(self.verbose)) as report:
            choose, load = partial(with_frame, given, frame=Survey(), sessions=sessions), partial(self._load, sessions)
            density, seeds = load_framed(choose, self.precision, load)
            build_search_ahead(sessions[0], density.work.dtype, given.n_features, n_centres=1, with_sums=False)
            bandwidth = self._bandwidth(density, report)
            ends, centres, labels = self._find(density, seeds, bandwidth, report)
            step = _coarse_rounding(centres, labels, bandwidth)
            may_widen = self.precision == "auto" and not without_double(sessions)
            if step and may_widen and is_wider(given.values.dtype, np.float32):
                density, seeds = load(*choose("double"))
                ends, centres, labels = self._find(density, seeds, bandwidth, report)
            elif step:
                warn(
                    f"Near some modes, single precision has steps of {step:g}, which is coarse for a bandwidth of "
                    f"{bandwidth:g}. Use precision='double', or subtract an offset first.",
                    PrecisionWarning,
                )

        table, by_basin = density.table, self.assign == "basin"
        record_features(self, X, table)
        record_frame(self, table, centres)
        result = result_dtype(table.values.dtype, single=density.work.dtype == np.float32)
        self.cluster_centers_ = table.unshift(centres).astype(result)
        self.points_ = table.unshift(ends.points).astype(result, copy=False)
        self.labels_, self.n_iter_, self.bandwidth_ = labels, ends.n_iter, bandwidth
        self._training_rows = np.array(on_host(table.values)) if by_basin else None
        self._training_weights = table.weights if by_basin else None
        return self

    @takes_table("labels")
    def predict(self, X: Any) -> NDArray[np.int64]:
        """Label each row by its nearest centre: as in scikit-learn, never -1. With assign="basin", this is `label`."""
        return self._basins(X) if self._climbs else self._nearest(X, cluster_all=True)

    @takes_table("labels")
    def label(self, X: Any) -> NDArray[np.int64]:
        """Label rows by the rule of `labels_`: as `assign` says, and with -1 where `cluster_all` is false."""
        if self.assign == "basin" and hasattr(self, "cluster_centers_") and not self._climbs:
            warn("The model lacks its training rows, so a row takes the nearest mode and not its basin's. Fit again.")
        return self._basins(X) if self._climbs else self._nearest(X, cluster_all=self.cluster_all)

    @property
    def _climbs(self) -> bool:
        """Whether new rows are labelled by basin. Without its training rows, a model can only use its centres."""
        return self.assign == "basin" and getattr(self, "_training_rows", None) is not None

    @lazy_on_dask(labels=True)
    def _nearest(self, X: Any, *, cluster_all: bool) -> NDArray[np.int64]:
        table = self._new_rows(X)
        with open_sessions(self.device, table.queue) as sessions:
            precision = precision_for(self.precision, table, sessions)
        with open_shards(table, self.device, precision, one_pass=True, frame=frame_of(self)) as shards:
            centres = self._centres(shards.table, shards.dtype)
            return nearest_labels(shards, centres, self.bandwidth_, cluster_all=cluster_all)

    @lazy_on_dask(labels=True)
    def _basins(self, X: Any) -> NDArray[np.int64]:
        """Each row climbs the density of the training rows, in the fit's precision whatever its own type is."""
        table, frame, precision = self._new_rows(X), frame_of(self), self.precision
        self._validate_params()
        training = CheckedTable(self._training_rows, getattr(self, "_training_weights", None))
        check_features(table, "The model's copy of its training rows", training.values)
        with open_sessions(self.device, table.queue) as sessions:
            if frame and precision == "auto" and not without_double(sessions):
                precision = frame.precision
            density = Density(sessions, *with_frame(training, precision, frame, sessions))
            centres = self._centres(density.table, density.work.dtype)
            ends = density.climb_rows(table, *self._shift_rules(density.work, self.bandwidth_))
            return density.labels(ends, centres, self.bandwidth_, cluster_all=self.cluster_all)

    def _new_rows(self, X: Any) -> CheckedTable:
        check_is_fitted(self)
        table = check_table(self, X, fitted=True)
        check_features(table, "cluster_centers_", self.cluster_centers_)
        return table

    def _centres(self, table: CheckedTable, dtype: np.dtype[np.floating]) -> Floats:
        """Relative to the table's origin."""
        centres = centres_of(self, table, np.asarray(self.cluster_centers_))
        check_centres("cluster_centers_", centres, dtype)
        return centres

    def _load(
        self, sessions: Sequence[Session], table: CheckedTable, dtype: np.dtype[np.floating]
    ) -> tuple[Density, CheckedTable | None]:
        """The rows on the devices, and the caller's seeds."""
        warn_if_weights_vanish(table, dtype)
        if self.seeds is None:
            return Density(sessions, table, dtype), None
        seeds = check_numbers(self.seeds, "seeds", dtype=(np.float64, np.float32, np.int64))
        if seeds.shape[1] != table.n_features:
            raise ValueError(f"seeds has {seeds.shape[1]} features, but X has {table.n_features}.")
        for session in sessions:
            check_capacity(session, len(seeds), table.n_features, dtype)
        seeds = table.shift(seeds)
        check_magnitude("seeds", seeds, dtype, LARGEST_VALUE[dtype.itemsize])
        return Density(sessions, table, dtype), CheckedTable(seeds, frame=table.frame)

    def _bandwidth(self, density: Density, report: Report) -> float:
        if isinstance(self.bandwidth, str):
            return choose_bandwidth(density, partial(self._shift_rules, density.work), report)
        return float(estimate(density.work, density.table) if self.bandwidth is None else self.bandwidth)

    def _shift_rules(self, work: Workspace, bandwidth: float) -> tuple[RangeQuery, StopRule]:
        """How seeds move and when they stop, at this bandwidth."""
        gaussian = self.kernel == "gaussian" and bandwidth > 0
        cutoff = (3 if gaussian else 1) * bandwidth if self.cutoff is None or not bandwidth else float(self.cutoff)
        work.check_squarable("The bandwidth", bandwidth)
        work.check_squarable("The cutoff", cutoff)
        tol = 1e-3 * bandwidth if self.tol is None else float(self.tol)
        stop_rule = StopRule(min(tol, work.largest), min(int(self.max_iter), _MAX_STEPS))
        return RangeQuery("gaussian" if gaussian else "flat", cutoff, bandwidth), stop_rule

    def _find(
        self, density: Density, seeds: CheckedTable | None, bandwidth: float, report: Report
    ) -> tuple[Endpoints, Floats, NDArray[np.int64]]:
        """The endpoints and the centres, relative to the table's origin, and the labels."""
        query, stop_rule = self._shift_rules(density.work, bandwidth)
        if seeds is None and self.bin_seeding:
            seeds = density.bin_seeds(bandwidth, self.min_bin_freq)
        climbers = density.climbers(query, stop_rule)
        ends, basins = climb(climbers, density.table, seeds, report), None
        if self.assign == "basin":
            basins = (climb(climbers, density.table, None, report) if seeds else ends).points
        centres = density.modes(ends, query, of_rows=seeds is None)
        return ends, centres, density.labels(basins, centres, bandwidth, cluster_all=self.cluster_all)


def restore_training_rows(model: MeanShift, rows: Floats) -> None:
    """Give a model the rows that assign="basin" needs. Files of release 0.1.0 store them outside the estimator."""
    model._training_rows = rows  # noqa: SLF001


def _coarse_rounding(centres: Floats, labels: NDArray[np.int64], bandwidth: float) -> float:
    """Single precision's largest rounding step near the modes, if that is coarse for the bandwidth; otherwise 0.

    An outlier that is a cluster of its own loses nothing, however coarse its values are.
    """
    if centres.dtype != np.float32 or not bandwidth:
        return 0.0
    steps = np.spacing(np.abs(centres).max(axis=1)).astype(np.float64)
    coarse = FEWEST_STEPS * steps > bandwidth
    if coarse.any():
        coarse[1:] &= np.bincount(labels + 1, minlength=len(steps) + 1)[2:] > 1
    return float(steps.max(where=coarse, initial=0))

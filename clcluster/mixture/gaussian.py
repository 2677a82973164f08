"""The GaussianMixture estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import DensityMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from clcluster.core.memory import require_memory
from clcluster.core.progress import Report, progress_bar
from clcluster.core.types import Precision
from clcluster.estimator import metaclusters
from clcluster.estimator.base import DeviceEstimator, generator
from clcluster.estimator.fitted import check_features
from clcluster.estimator.rollback import all_or_nothing
from clcluster.estimator.tables import fits_table, group_rows, takes_table
from clcluster.mixture import scoring
from clcluster.mixture.criteria import CRITERIA
from clcluster.mixture.diagnosis import DEFAULT_REG_COVAR, warn_about_fit
from clcluster.mixture.em import EM, EMResult
from clcluster.mixture.initialisation import INITIALISERS, check_given, initial_model
from clcluster.mixture.limits import check_representable, fit_needs
from clcluster.mixture.m_step import EMPTY_COUNT
from clcluster.mixture.model import FORMS, CovarianceForm, Floats, Model, diagonals, triangular_roots
from clcluster.mixture.rounding import RoundingSteps
from clcluster.mixture.sampling import draw_rows
from clcluster.runtime import DeviceSelector, open_sessions
from clcluster.shards import (
    CheckedTable,
    Shards,
    Survey,
    centres_of,
    check_table,
    choose_frame,
    frame_of,
    open_shards,
    record_features,
    record_frame,
)
from clcluster.shards.dask.lazy import lazy_on_dask
from clcluster.shards.magnitudes import remedy


class GaussianMixture(DensityMixin, DeviceEstimator):  # type: ignore[misc]
    """A Gaussian mixture, fitted by expectation-maximisation on an OpenCL device.

    It takes the place of `sklearn.mixture.GaussianMixture`. A component that empties or collapses does not
    fail the fit: its variance is held at a floor, and a `CollapseWarning` names the columns.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A matrix for each component, one matrix for all, a diagonal for each, or one variance for each.
    tol : float, default=1e-3
        Stop once the mean log-likelihood changes by less than this.
    reg_covar : float, default=1e-6
        Added to the diagonal of every covariance.
    max_iter : int, default=100
        With 0, the fit is its start.
    n_init : int, default=1
        Starts to run. The one with the highest likelihood is kept.
    init_params : {"kmeans", "k-means++", "random", "random_from_data", "spaced"}, default="kmeans"
        "spaced" has means at evenly spaced rows, identity covariances and equal weights.
    weights_init, means_init, precisions_init : array-like, default=None
        Each replaces its part of the start, and has the shape of the fitted attribute.
    random_state : int, RandomState or None, default=None
        For starts and `sample`. A seed does not give the same start as it does in scikit-learn.
    warm_start : bool, default=False
        Let `fit` go on from the fitted model.
    verbose : int, default=0
        If true, show a progress bar on standard error.
    verbose_interval : int, default=10
        Iterations between updates of the log-likelihood beside the bar.
    dynamic_range : float, default=None
        Add the features' mean variance, divided by this, to the diagonal of each component's scatter
        before that is divided by the component's size.
    device : str, Device, list or None, default=None
        See `clcluster.context`.
    precision : {"auto", "single", "double"}, default="auto"
        "auto" computes a float64 array in double precision, and anything else in single unless its values need double.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    means_ : ndarray of shape (n_components, n_features)
    covariances_, precisions_, precisions_cholesky_ : ndarray
        Of shape (n_components, n_features, n_features) if full, (n_features, n_features) if tied,
        (n_components, n_features) if diag, and (n_components,) if spherical. A `precisions_cholesky_` that is set by
        hand may be any M for which M M' is the precision.
    converged_ : bool
    n_iter_ : int
    lower_bound_ : float
        The mean log-likelihood before the last update.
    lower_bounds_ : list of float
        The same for every iteration.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had column names.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **DeviceEstimator._parameter_constraints,
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "covariance_type": [StrOptions(set(FORMS))],
        "tol": [Interval(Real, 0, None, closed="left")],
        "reg_covar": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "init_params": [StrOptions(set(INITIALISERS))],
        "weights_init": ["array-like", None],
        "means_init": ["array-like", None],
        "precisions_init": ["array-like", None],
        "warm_start": ["boolean"],
        "verbose_interval": [Interval(Integral, 1, None, closed="left")],
        "dynamic_range": [Interval(Real, 0, None, closed="neither"), None],
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = DEFAULT_REG_COVAR,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        dynamic_range: float | None = None,
        device: DeviceSelector = None,
        precision: Precision = "auto",
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.dynamic_range = dynamic_range
        self.device = device
        self.precision = precision

    @all_or_nothing
    @fits_table
    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the mixture to the rows of X. A row of weight 2 counts as two rows."""
        with self._fitting(X, sample_weight):
            return self

    @all_or_nothing
    @fits_table
    def fit_predict(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> NDArray[np.int64]:
        """`fit`, then `predict`, with one transfer of X."""
        with self._fitting(X, sample_weight) as shards:
            return self.predict(X) if shards.table.on_cluster else self._labels(shards)

    @takes_table("labels")
    @lazy_on_dask(labels=True)
    def predict(self, X: Any) -> NDArray[np.int64]:
        """The likeliest component of each row."""
        with self._open(X) as shards:
            return self._labels(shards)

    @takes_table("rows")
    @lazy_on_dask(width=lambda mixture: len(mixture.weights_))
    def predict_proba(self, X: Any) -> NDArray[np.floating]:
        """Each component's probability for each row: (rows, components)."""
        with self._open(X) as shards:
            return scoring.probabilities(shards, self._model(shards))

    @takes_table("rows")
    @lazy_on_dask()
    def confidence(self, X: Any, groups: NDArray[np.integer] | None = None) -> NDArray[np.floating]:
        """The probability of each row's likeliest component, or of all that are in its group of `groups`."""
        with self._open(X) as shards:
            if groups is not None and len(groups) != len(self.weights_):
                raise ValueError(f"There are metaclusters for {len(groups)} components, not {len(self.weights_)}.")
            return scoring.confidences(shards, self._model(shards), groups)

    @takes_table("rows")
    @lazy_on_dask()
    def score_samples(self, X: Any) -> NDArray[np.floating]:
        """The log of the mixture's density at each row. That of a wild row is very low, or -inf."""
        with self._open(X) as shards:
            return scoring.log_densities(shards, self._model(shards))

    @takes_table("summary")
    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log-likelihood of the rows."""
        total, n_rows = self._log_likelihood(X, sample_weight)
        return total / n_rows

    @takes_table("summary")
    def bic(self, X: Any) -> float:
        """The Bayesian information criterion on X. Lower is better."""
        return self._criterion("bic", X)

    @takes_table("summary")
    def aic(self, X: Any) -> float:
        """Akaike's information criterion on X. Lower is better."""
        return self._criterion("aic", X)

    def sample(self, n_samples: int = 1) -> tuple[Floats, NDArray[np.int64]]:
        """Random rows from the mixture, ordered by component, and the component of each."""
        check_is_fitted(self)
        if not isinstance(n_samples, Real) or n_samples < 1 or n_samples % 1:
            raise ValueError(f"Invalid value for 'n_samples': {n_samples!r}. It must be a whole number, at least 1.")
        weights, means, covariances = self._parameters("covariances_")
        require_memory(
            8 * int(n_samples) * (means.shape[1] + 1), f"{int(n_samples):,} samples", "Draw fewer at a time."
        )
        rng = generator(self.random_state)
        counts = rng.multinomial(int(n_samples), weights / weights.sum())
        with open_sessions(self.device) as sessions:
            table = CheckedTable(np.asarray(self.means_))
            table, dtype = choose_frame(table, self.precision, frame_of(self), sessions[:1], means.__getitem__)
            means = centres_of(self, table, means)
            check_representable(dtype, {"means_": means, "The root of covariances_": np.sqrt(np.abs(covariances))})
            rows = draw_rows(sessions[0], dtype, means, covariances, counts, int(rng.integers(2**63)))
        if table.origin is not None:
            rows += table.origin
        return rows, np.repeat(np.arange(len(counts)), counts)

    def metacluster(self, n: int, labels: ArrayLike | None = None) -> NDArray[np.int64]:
        """A group for each component, by average linkage of the means; or, given rows' `labels`, for each row."""
        check_is_fitted(self)
        groups = metaclusters.metacluster(self.means_, n, used=self.weights_ > 2 * EMPTY_COUNT)
        return groups if labels is None else group_rows(self, labels, groups)

    @contextmanager
    def _fitting(self, X: Any, sample_weight: ArrayLike | None) -> Iterator[Shards]:
        """Fit, and keep the rows on the device for the body."""
        self._validate_params()
        resuming = self.warm_start and hasattr(self, "converged_")
        table = check_table(self, X, sample_weight, fitted=resuming, min_rows=2, allow_cluster=True)
        given = self._check_start(table)
        with self._open_to_fit(table) as shards:
            em = self._em(shards)
            with progress_bar(bool(self.verbose)) as report:
                run = self._resume(em, report) if resuming else self._best_run(em, given, report)
            warn_about_fit(em, run)
            self._publish(X, shards, run)
            yield shards

    def _check_start(self, table: CheckedTable) -> dict[str, Floats]:
        n_usable = table.n_usable
        if n_usable < self.n_components:
            raise ValueError(
                f"Expected n_samples >= n_components but got n_components = {self.n_components}, "
                f"n_samples = {n_usable}{'' if n_usable == table.n_rows else ' of non-zero weight'}."
            )
        given = (self.weights_init, self.means_init, self.precisions_init)
        return check_given(*given, self._form, self.n_components, table.n_features)

    @contextmanager
    def _open_to_fit(self, table: CheckedTable) -> Iterator[Shards]:
        takes_sums = self.max_iter > 0 or self.init_params in ("kmeans", "random")
        needs = fit_needs(self._form, int(self.n_components), table.n_features) if takes_sums else []
        survey = Survey(negligible=self.reg_covar**0.5 / 100, inverts=self._form.full)
        with open_shards(table, self.device, self.precision, required=needs, frame=survey) as shards:
            shards.check_resolved(survey.negligible)
            yield shards

    def _em(self, shards: Shards, steps: RoundingSteps | None = None) -> EM:
        return EM(shards, self._form, self.reg_covar, self.dynamic_range, steps)

    def _best_run(self, em: EM, given: dict[str, Floats], report: Report) -> EMResult:
        rng = generator(self.random_state)

        def run_start(number: int) -> EMResult:
            title = f"{self.n_components} components" + (f", start {number + 1}" if self.n_init > 1 else "")
            report(title, 0, self.max_iter)
            start = initial_model(em, self.init_params, int(self.n_components), given, rng)
            return self._iterate(em, start, report, title)

        return max(map(run_start, range(self.n_init)), key=lambda run: run.lower_bound)

    def _resume(self, em: EM, report: Report) -> EMResult:
        expected = self._form.shape(self.n_components, em.shards.table.n_features)
        if len(self.weights_) != self.n_components or self.covariances_.shape != expected:
            raise ValueError(
                f"warm_start cannot go on from {len(self.weights_)} components with covariances of shape "
                f"{self.covariances_.shape}, because n_components or covariance_type has changed."
            )
        return self._iterate(em, self._model(em.shards), report, f"{self.n_components} components", self.lower_bound_)

    def _iterate(self, em: EM, model: Model, report: Report, title: str, previous: float = -np.inf) -> EMResult:
        shown = title

        def describe(text: str, done: int, total: int) -> None:
            nonlocal shown
            if done % self.verbose_interval == 0 or done == total:
                shown = f"{title}: {text}"
            report(shown, done, total)

        return em.run(model, self.max_iter, self.tol, describe, previous)

    def _publish(self, X: Any, shards: Shards, run: EMResult) -> None:
        model, dtype = run.model, shards.result_dtype
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            shaped = (run.covariances(dtype), model.precisions.astype(dtype, copy=False), model.factors.astype(dtype))
        if not all(np.isfinite(diagonals(values)).all() for values in shaped[:2]):  # no other entry is larger
            advice = "Check reg_covar, dynamic_range and precisions_init against the scale of the data"
            raise ValueError(f"The covariances, or their inverses, are too large for {dtype}. {remedy(dtype, advice)}")
        covariances, precisions, factors = (np.ascontiguousarray(self._form.to_public(values)) for values in shaped)
        record_features(self, X, shards.table)
        record_frame(self, shards.table, model.means)
        self.weights_, self.means_ = model.weights.astype(dtype), shards.table.unshift(model.means).astype(dtype)
        self.covariances_, self.precisions_, self.precisions_cholesky_ = covariances, precisions, factors
        self.converged_, self.n_iter_ = run.converged, len(run.lower_bounds)
        self.lower_bound_, self.lower_bounds_ = run.lower_bound, run.lower_bounds

    @property
    def _form(self) -> CovarianceForm:
        return FORMS[self.covariance_type]

    def _model(self, shards: Shards) -> Model:
        weights, means, factors = self._parameters("precisions_cholesky_")
        model = Model(weights, centres_of(self, shards.table, means), triangular_roots(factors))
        parts = {"weights_": model.weights, "means_": model.means, "precisions_cholesky_": model.factors}
        check_representable(shards.dtype, parts)
        return model

    def _parameters(self, shaped: str) -> tuple[Floats, Floats, Floats]:
        """The weights, the means and the attribute `shaped`, any of which a caller may have set by hand."""
        weights, means = np.asarray(self.weights_, np.float64), np.asarray(self.means_, np.float64)
        expected = self._form.shape(*means.shape)
        if np.shape(getattr(self, shaped)) != expected or weights.shape != means.shape[:1]:
            raise ValueError(
                f"The fitted attributes do not match: means_ {means.shape} and covariance_type="
                f"{self.covariance_type!r} call for weights_ {means.shape[:1]} and {shaped} {expected}."
            )
        return weights, means, self._form.from_public(getattr(self, shaped), means.shape[1])

    @contextmanager
    def _open(self, X: Any, sample_weight: ArrayLike | None = None) -> Iterator[Shards]:
        check_is_fitted(self)
        table = replace(check_table(self, X, sample_weight, fitted=True, allow_cluster=True), clips=True)
        check_features(table, "means_", self.means_)
        with open_shards(table, self.device, self.precision, one_pass=True, frame=frame_of(self)) as shards:
            yield shards

    def _labels(self, shards: Shards) -> NDArray[np.int64]:
        return scoring.labels(shards, self._model(shards))

    def _log_likelihood(self, X: Any, sample_weight: ArrayLike | None = None) -> tuple[float, int]:
        with self._open(X, sample_weight) as shards:
            return scoring.log_likelihood(shards, self._model(shards)), shards.table.n_rows

    def _criterion(self, name: str, X: Any) -> float:
        total, n_rows = self._log_likelihood(X)
        return CRITERIA[name](total, self._n_parameters(), n_rows, self.means_.shape[1])

    def _n_parameters(self) -> int:
        return self._form.n_parameters(*self.means_.shape)

"""The GaussianMixture estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import DensityMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from clcluster.core.choices import CovarianceType, Criterion, Precision
from clcluster.core.memory import require_memory
from clcluster.core.progress import progress_bar
from clcluster.estimator import metaclusters
from clcluster.estimator.base import DeviceEstimator, all_or_nothing, generator
from clcluster.estimator.fitted import check_features
from clcluster.estimator.tables import fits_table, group_rows, takes_table
from clcluster.mixture import scoring
from clcluster.mixture.diagnosis import DEFAULT_REG_COVAR, warn_about_fit
from clcluster.mixture.em import EM, EMResult
from clcluster.mixture.engine import draw_rows
from clcluster.mixture.fitting import MixtureFitter, fitted_model, fitted_parameters, store_result
from clcluster.mixture.initialisation import InitParams
from clcluster.mixture.m_step import EMPTY_COUNT
from clcluster.mixture.model import CRITERIA, FORMS, Floats, Model, check_representable
from clcluster.runtime import DeviceSelector, open_sessions
from clcluster.shards import CheckedTable, Shards, centres_of, check_table, choose_frame, frame_of, open_shards
from clcluster.shards.dask.lazy import lazy_on_dask


class GaussianMixture(DensityMixin, DeviceEstimator):  # type: ignore[misc]
    """A Gaussian mixture, fitted by expectation-maximisation on an OpenCL device.

    It takes the place of `sklearn.mixture.GaussianMixture`. A component that empties or collapses does not
    fail the fit: its variance is held at a floor, and a `CollapseWarning` names the columns.

    Parameters
    ----------
    n_components : int, default=1
        The number of Gaussians.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A matrix for each component, one matrix for all, a diagonal for each, or one variance for each.
    tol : float, default=1e-3
        Stop once the mean log-likelihood changes by less than this.
    reg_covar : float, default=1e-6
        Added to the diagonal of every covariance.
    max_iter : int, default=100
        The most iterations from each start. With 0, the fitted model is the start itself.
    n_init : int, default=1
        The number of starts. The fit with the highest likelihood is kept.
    init_params : {"kmeans", "k-means++", "random", "random_from_data", "spaced"}, default="kmeans"
        How to start: from the clusters of k-means, from means at the rows that k-means++ picks, from random
        responsibilities, from means at random rows, or from means at evenly spaced rows with identity covariances.
    weights_init : array-like of shape (n_components,), default=None
        Initial weights, which replace those of `init_params`. They must add up to 1.
    means_init : array-like of shape (n_components, n_features), default=None
        Initial means, which replace those of `init_params`.
    precisions_init : array-like, default=None
        Initial inverse covariances, in the shape of `precisions_`, which replace those of `init_params`.
    random_state : int, RandomState or None, default=None
        Seeds the starts and `sample`. A seed does not give the same start as it does in scikit-learn.
    warm_start : bool, default=False
        If true, `fit` continues from the fitted model.
    verbose : int, default=0
        If true, show a progress bar on standard error.
    verbose_interval : int, default=10
        Iterations between updates of the log-likelihood beside the bar.
    dynamic_range : float, default=None
        Regularises small components most. The features' mean variance, divided by this, is added to the diagonal
        of each component's scatter matrix before that is divided by the component's size.
    device : str, Device, list or None, default=None
        Where to compute, such as "gpu" or "cpu". None is the default device: see `clcluster.context`.
    precision : {"auto", "single", "double"}, default="auto"
        "auto" is double for a float64 array on a device with fast doubles, and otherwise single unless the values need
        double.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        Each component's mixing weight.
    means_ : ndarray of shape (n_components, n_features)
        Each component's mean.
    covariances_ : ndarray
        Of shape (n_components, n_features, n_features) if full, (n_features, n_features) if tied,
        (n_components, n_features) if diag, and (n_components,) if spherical.
    precisions_ : ndarray
        The inverses of the covariances, in the same shape.
    precisions_cholesky_ : ndarray
        Upper triangular M for which M M' is the precision, in the same shape. One set by hand need not be triangular.
    converged_ : bool
        Whether the best start reached `tol`.
    n_iter_ : int
        The iterations that it took.
    lower_bound_ : float
        The mean log-likelihood before the last M-step.
    lower_bounds_ : list of float
        The same for every iteration.
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **DeviceEstimator._parameter_constraints,
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "covariance_type": [StrOptions(set(get_args(CovarianceType)))],
        "tol": [Interval(Real, 0, None, closed="left")],
        "reg_covar": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "init_params": [StrOptions(set(get_args(InitParams)))],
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
        covariance_type: CovarianceType = "full",
        tol: float = 1e-3,
        reg_covar: float = DEFAULT_REG_COVAR,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: InitParams = "kmeans",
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
            return self.predict(X) if shards.table.on_dask else scoring.labels(shards, fitted_model(self, shards))

    @takes_table("labels")
    @lazy_on_dask(labels=True)
    def predict(self, X: Any) -> NDArray[np.int64]:
        """The likeliest component of each row.

        For a `Table`, a model that was fitted with metaclusters gives those, as `clcluster predict` does.
        """
        with self._open(X) as (shards, model):
            return scoring.labels(shards, model)

    @takes_table("rows")
    @lazy_on_dask(width=lambda mixture: len(mixture.weights_))
    def predict_proba(self, X: Any) -> NDArray[np.floating]:
        """Each component's probability for each row: (rows, components). Sparse rows must be in an AnnData."""
        if issparse(X):  # scikit-learn's checks take whatever gives probabilities for sparse rows to be a classifier
            raise TypeError(
                "predict_proba takes no bare sparse matrix. Pass AnnData(X) or X.toarray(), or use confidence."
            )
        with self._open(X) as (shards, model):
            return scoring.probabilities(shards, model)

    @takes_table("rows")
    @lazy_on_dask()
    def confidence(self, X: Any, groups: NDArray[np.integer] | None = None) -> NDArray[np.floating]:
        """The probability of each row's likeliest component, or of its whole group, given `metacluster`'s `groups`."""
        with self._open(X) as (shards, model):
            if groups is not None and len(groups) != len(self.weights_):
                raise ValueError(f"There are metaclusters for {len(groups)} components, not {len(self.weights_)}.")
            return scoring.confidences(shards, model, groups)

    @takes_table("rows")
    @lazy_on_dask()
    def score_samples(self, X: Any) -> NDArray[np.floating]:
        """The log of the mixture's density at each row. That of an extreme outlier is very low, or -inf."""
        with self._open(X) as (shards, model):
            return scoring.log_densities(shards, model)

    @takes_table("summary")
    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log-likelihood of the rows."""
        with self._open(X, sample_weight) as (shards, model):
            return scoring.log_likelihood(shards, model) / shards.table.n_rows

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
        weights, means, covariances = fitted_parameters(self, "covariances_")
        n_samples = int(n_samples)
        require_memory(8 * n_samples * (means.shape[1] + 1), f"{n_samples:,} samples", "Draw fewer at a time.")
        rng = generator(self.random_state)
        counts = rng.multinomial(n_samples, weights / weights.sum())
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
        """Join the components into `n` groups, by average linkage of their means.

        Returns the group of each component or, given `labels` from `predict`, of each row.
        """
        check_is_fitted(self)
        groups = metaclusters.metacluster(self.means_, n, used=self.weights_ > 2 * EMPTY_COUNT)
        return groups if labels is None else group_rows(self, labels, groups)

    @contextmanager
    def _fitting(self, X: Any, sample_weight: ArrayLike | None) -> Iterator[Shards]:
        """Fit, and keep the rows on the device for the body of the `with`."""
        self._validate_params()
        resuming = self.warm_start and hasattr(self, "converged_")
        table = check_table(self, X, sample_weight, fitted=resuming, min_rows=2, allow_dask=True)
        fitter = MixtureFitter(self, table)

        def fit(shards: Shards) -> tuple[EMResult, EM]:
            em = EM(shards, fitter.form, self.reg_covar, self.dynamic_range)
            with progress_bar(bool(self.verbose)) as report:
                return fitter.resume(em, report) if resuming else fitter.best_of_starts(em, report), em

        with fitter.fitted(fit) as (shards, result, em):
            warn_about_fit(em, result)
            store_result(self, X, shards, result)
            yield shards

    @contextmanager
    def _open(self, X: Any, sample_weight: ArrayLike | None = None) -> Iterator[tuple[Shards, Model]]:
        check_is_fitted(self)
        table = replace(check_table(self, X, sample_weight, fitted=True, allow_dask=True), clips=True)
        check_features(table, "means_", self.means_)
        with open_shards(table, self.device, self.precision, one_pass=True, frame=frame_of(self)) as shards:
            yield shards, fitted_model(self, shards)

    def _criterion(self, name: Criterion, X: Any) -> float:
        with self._open(X) as (shards, model):
            likelihood, table = scoring.log_likelihood(shards, model), shards.table
        return CRITERIA[name](likelihood, self._n_parameters(), table.n_rows, table.n_features)

    def _n_parameters(self) -> int:
        return FORMS[self.covariance_type].n_parameters(*self.means_.shape)

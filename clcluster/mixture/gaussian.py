"""The GaussianMixture estimator."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval

from clcluster.core.choices import CovarianceType, Criterion, Precision
from clcluster.estimator.base import all_or_nothing
from clcluster.estimator.tables import fits_table, takes_table
from clcluster.mixture import scoring
from clcluster.mixture.base import BaseMixture
from clcluster.mixture.diagnosis import DEFAULT_REG_COVAR
from clcluster.mixture.em import EM, EMResult
from clcluster.mixture.fitting import MixtureFitter
from clcluster.mixture.initialisation import InitParams
from clcluster.mixture.model import CRITERIA, FORMS, CovarianceForm
from clcluster.mixture.stepwise import take_step
from clcluster.runtime import DeviceSelector
from clcluster.shards import Shards, check_table

_STARTS_OF_STREAM = 8  # later pieces do not lead out of a poor optimum, and a stream cannot be run again


class GaussianMixture(BaseMixture):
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
    n_samples_seen_ : float
        The rows that the model has learnt from, by their weights. `partial_fit` adds to it.
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseMixture._parameter_constraints,
        "weights_init": ["array-like", None],
        "means_init": ["array-like", None],
        "precisions_init": ["array-like", None],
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
    def partial_fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from one more piece of the rows, which should be a random sample of them, by a step of stepwise EM.

        A new model is fitted to its first piece, from at least 8 starts. Later pieces may have any size.
        """
        if not hasattr(self, "means_"):
            with self._fitting(X, sample_weight, _STARTS_OF_STREAM):
                return self
        self._validate_params()
        if not hasattr(self, "n_samples_seen_"):
            raise ValueError("Set n_samples_seen_ to the number of rows behind this model, to weigh new ones against.")
        table, n_seen = check_table(self, X, sample_weight, fitted=True, allow_dask=True), self.n_samples_seen_
        fitter = MixtureFitter(self, table, is_whole=False)

        def step(shards: Shards) -> tuple[EMResult, EM]:
            em = self._new_em(shards, fitter.form)
            return take_step(em, fitter.earlier_model(shards, "partial_fit"), n_seen), em

        with fitter.fitted(step) as (_, result, em):
            self._publish(X, em, result)
        self.n_samples_seen_: float = n_seen + table.total_weight
        return self

    @takes_table("summary")
    def bic(self, X: Any) -> float:
        """The Bayesian information criterion on X. Lower is better."""
        return self._criterion("bic", X)

    @takes_table("summary")
    def aic(self, X: Any) -> float:
        """Akaike's information criterion on X. Lower is better."""
        return self._criterion("aic", X)

    def _new_em(self, shards: Shards, form: CovarianceForm) -> EM:
        return EM(shards, form, self.reg_covar, self.dynamic_range)

    def _given_start(self) -> tuple[Any, Any, Any]:
        return self.weights_init, self.means_init, self.precisions_init

    def _criterion(self, name: Criterion, X: Any) -> float:
        with self._open(X) as (shards, model):
            likelihood, table = scoring.log_likelihood(shards, model), shards.table
        return CRITERIA[name](likelihood, self._n_parameters(), table.n_rows, table.n_features)

    def _n_parameters(self) -> int:
        return FORMS[self.covariance_type].n_parameters(*self.means_.shape)

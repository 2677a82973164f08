"""The BayesianGaussianMixture estimator."""

from copy import copy
from numbers import Real
from typing import Any, ClassVar, Self, cast, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from clcluster.core.choices import CovarianceType, Precision
from clcluster.mixture.base import BaseMixture
from clcluster.mixture.diagnosis import DEFAULT_REG_COVAR
from clcluster.mixture.em import EM, EMResult
from clcluster.mixture.initialisation import InitParams, check_shape, definite_factors
from clcluster.mixture.merging import MIN_ROWS
from clcluster.mixture.model import FORMS, CovarianceForm, Floats
from clcluster.mixture.prior import Posterior, Prior, WeightPrior, expected_weights
from clcluster.mixture.variational import VariationalEM, data_covariance
from clcluster.runtime import DeviceSelector
from clcluster.shards import Shards

_POSITIVE = Interval(Real, 0, None, closed="neither")


class BayesianGaussianMixture(BaseMixture):
    """A Gaussian mixture with priors, fitted by variational inference. It switches off components that it can spare.

    It takes the place of `sklearn.mixture.BayesianGaussianMixture`. The arguments that are not listed here are those
    of `GaussianMixture`.

    Parameters
    ----------
    n_components : int, default=1
        The most components that the fit may use.
    tol : float, default=1e-3
        Stop once the lower bound, which is a sum over the rows, changes by less than this or than its own rounding.
        With 0, all `max_iter` iterations run.
    weight_concentration_prior_type : {"dirichlet_process", "dirichlet_distribution"}, default="dirichlet_process"
        The prior of the weights: stick-breaking, which favours the first components, or a symmetric Dirichlet.
    weight_concentration_prior : float, default=None
        The lower it is, the fewer components stay on. By default, 1 / `n_components`.
    mean_precision_prior : float, default=None
        How many rows `mean_prior` counts as. By default, 1.
    mean_prior : array-like of shape (n_features,), default=None
        Where the means are expected. By default, the mean of X.
    degrees_of_freedom_prior : float, default=None
        That of the Wishart prior of the precisions. It must exceed n_features - 1, and is n_features by default.
    covariance_prior : float or array-like, default=None
        What is added to each component's scatter: a matrix if full or tied, a diagonal if diag, and a number if
        spherical. By default, the covariance of X.

    Attributes
    ----------
    weights_, means_, precisions_ : ndarray
        Their expected values under the posterior, in the shapes that `GaussianMixture` has.
    covariances_, precisions_cholesky_ : ndarray
        The inverses and the factors of `precisions_`.
    weight_concentration_ : ndarray of shape (n_components,), or a tuple of two
        The parameters of the weights' Dirichlet distribution, or of each stick's Beta distribution.
    mean_precision_ : ndarray of shape (n_components,)
        `mean_precision_prior_` plus each component's number of rows.
    degrees_of_freedom_ : ndarray of shape (n_components,), or float if tied
        Those of each Wishart distribution.
    weight_concentration_prior_, mean_precision_prior_, mean_prior_, degrees_of_freedom_prior_, covariance_prior_
        The priors that were used.
    lower_bound_ : float
        The evidence lower bound, without its constant terms. `lower_bounds_` has it for every iteration.
    converged_, n_iter_, n_samples_seen_, n_features_in_, feature_names_in_
        As in `GaussianMixture`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseMixture._parameter_constraints,
        "weight_concentration_prior_type": [StrOptions(set(get_args(WeightPrior)))],
        "weight_concentration_prior": [_POSITIVE, None],
        "mean_precision_prior": [_POSITIVE, None],
        "mean_prior": ["array-like", None],
        "degrees_of_freedom_prior": [_POSITIVE, None],
        "covariance_prior": ["array-like", _POSITIVE, None],
    }

    def __init__(
        self,
        *,
        n_components: int = 1,
        covariance_type: CovarianceType = "full",
        tol: float = 1e-3,
        reg_covar: float = DEFAULT_REG_COVAR,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: InitParams = "kmeans",
        weight_concentration_prior_type: WeightPrior = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: ArrayLike | None = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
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
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.device = device
        self.precision = precision

    def pruned(self) -> Self:
        """A copy without the components that are switched off: those that hold under half a row between all rows.

        The others keep their order, and `n_components` becomes their number.
        """
        check_is_fitted(self)
        sizes, model = self.mean_precision_ - self.mean_precision_prior_, copy(self)
        kept = sizes >= min(MIN_ROWS, sizes.max())
        names = ["means_", "mean_precision_"]
        if "k" in FORMS[self.covariance_type].axes:
            names += ["covariances_", "precisions_", "precisions_cholesky_", "degrees_of_freedom_"]
        for name in (*names, "_shifted_centres"):
            if (values := getattr(self, name, None)) is not None:
                setattr(model, name, values[kept])
        _set_concentrations(model, np.array(self.weight_concentration_)[..., kept])
        model.n_components = int(kept.sum())
        return model

    def _new_em(self, shards: Shards, form: CovarianceForm) -> EM:
        return VariationalEM(shards, form, self.reg_covar, self._prior)

    def _prior(self, em: EM) -> Prior:
        n_features, form, mean = len(em.mean), em.form, em.mean
        if (degrees := self.degrees_of_freedom_prior or n_features) <= n_features - 1:
            raise ValueError(
                f"The parameter 'degrees_of_freedom_prior' should be greater than {n_features - 1}, "
                f"but got {degrees:.3f}."
            )
        if self.mean_prior is not None:
            mean = em.shards.table.shift(check_shape(self.mean_prior, (n_features,), "mean_prior", "means"))
        if self.covariance_prior is None:
            scatter = data_covariance(em)
        else:
            term, shape = f"{self.covariance_type} covariance_prior", (n_features,) * form.axes.count("d")
            given = check_shape(self.covariance_prior, shape, "covariance_prior", term)
            scatter = form.from_public(given.reshape(form.shape(1, n_features)), n_features)
            definite_factors(scatter, "covariance_prior", term)
        concentration, precision = self.weight_concentration_prior, self.mean_precision_prior or 1.0
        kind = self.weight_concentration_prior_type
        return Prior(kind, concentration or 1 / self.n_components, precision, mean, degrees, scatter)

    def _publish(self, X: Any, em: EM, result: EMResult) -> None:
        super()._publish(X, em, result)
        prior, model = cast(VariationalEM, em).m_step.prior, cast(Posterior, result.model)
        is_tied, scatter = "k" not in em.form.axes, em.form.to_public(prior.scatter)
        _set_concentrations(self, model.concentrations)
        self.mean_precision_: Floats = model.mean_precisions
        self.degrees_of_freedom_ = model.degrees[0] if is_tied else model.degrees
        self.weight_concentration_prior_, self.mean_precision_prior_ = prior.concentration, prior.mean_precision
        self.mean_prior_, self.degrees_of_freedom_prior_ = em.shards.table.unshift(prior.mean), prior.degrees
        self.covariance_prior_ = scatter if is_tied else scatter[0]

    def _model(self, shards: Shards) -> Posterior:
        model = super()._model(shards)
        concentrations, precisions, degrees = (
            np.array(values, np.float64)
            for values in (self.weight_concentration_, self.mean_precision_, self.degrees_of_freedom_)
        )
        degrees = np.broadcast_to(degrees, precisions.shape)
        return Posterior(model.weights, model.means, model.factors, concentrations, precisions, degrees)


def _set_concentrations(mixture: BayesianGaussianMixture, concentrations: Floats) -> None:
    mixture.weight_concentration_ = tuple(concentrations) if concentrations.ndim == 2 else concentrations
    with np.errstate(under="ignore"):
        mixture.weights_ = expected_weights(concentrations).astype(mixture.means_.dtype)

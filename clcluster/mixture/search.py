"""The MixtureSearch estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, ClassVar, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import DensityMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from clcluster.core.choices import Criterion, Precision
from clcluster.core.errors import warn
from clcluster.core.memory import require_memory
from clcluster.core.progress import progress_bar
from clcluster.estimator.base import DeviceEstimator, all_or_nothing
from clcluster.estimator.tables import fits_table
from clcluster.mixture import scoring
from clcluster.mixture.diagnosis import warn_about_fit
from clcluster.mixture.em import EM, EMResult
from clcluster.mixture.fitting import MixtureFitter, fitted_model, store_result
from clcluster.mixture.gaussian import GaussianMixture
from clcluster.mixture.merging import reduce_order
from clcluster.mixture.model import CRITERIA, Model
from clcluster.mixture.rounding import RoundingCells
from clcluster.runtime import DeviceSelector
from clcluster.shards import Shards, check_table, record_features


class MixtureSearch(DensityMixin, DeviceEstimator):  # type: ignore[misc]
    """Choose a mixture's number of components: fit many, then merge the closest pair and refit, down to few.

    Parameters
    ----------
    max_components : int
        The number of components in the first fit.
    min_components : int, default=1
        The number in the last.
    criterion : {"mdl", "bic", "aic"}, default="mdl"
        What to minimise: the description length, or the Bayesian or Akaike information criterion.
    estimator : GaussianMixture, default=None
        The settings of every fit, and the start of the first. Its `n_components` is not used.
    random_state : int, RandomState or None, default=None
        Seeds the first fit. This and the next three replace the estimator's own, unless they are at their defaults.
    verbose : int, default=0
        If true, show a progress bar on standard error.
    device : str, Device, list or None, default=None
        As in `GaussianMixture`.
    precision : {"auto", "single", "double"}, default="auto"
        As in `GaussianMixture`.

    Attributes
    ----------
    best_estimator_ : GaussianMixture
        The fit with the lowest criterion. A tie goes to the smallest.
    n_components_ : int
        Its number of components.
    scores_ : dict
        The criterion for each number of components. Numbers are skipped where components emptied.
    steps_ : ndarray of shape (n_components_, n_features)
        The gap between a rounded or counted column's values near each component's mean, or 0. If there is more than
        one size to try, no variance is much under its square, and the criterion allows for the rounding.
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **DeviceEstimator._parameter_constraints,
        "max_components": [Interval(Integral, 1, None, closed="left")],
        "min_components": [Interval(Integral, 1, None, closed="left")],
        "criterion": [StrOptions(set(get_args(Criterion)))],
        "estimator": [GaussianMixture, None],
    }

    def __init__(
        self,
        max_components: int,
        min_components: int = 1,
        criterion: Criterion = "mdl",
        estimator: GaussianMixture | None = None,
        *,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        device: DeviceSelector = None,
        precision: Precision = "auto",
    ) -> None:
        self.max_components = max_components
        self.min_components = min_components
        self.criterion = criterion
        self.estimator = estimator
        self.random_state = random_state
        self.verbose = verbose
        self.device = device
        self.precision = precision

    @all_or_nothing
    @fits_table
    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Search on the rows of X, which stay on the device throughout. A row of weight 2 counts as two rows."""
        with self._fitting(X, sample_weight):
            return self

    @all_or_nothing
    @fits_table
    def fit_predict(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> NDArray[np.int64]:
        """`fit`, then `predict`, with one transfer of X."""
        with self._fitting(X, sample_weight) as shards:
            best = self.best_estimator_
            return best.predict(X) if shards.table.on_dask else scoring.labels(shards, fitted_model(best, shards))

    def predict(self, X: Any) -> NDArray[np.int64]:
        """The likeliest component of each row."""
        return self._best().predict(X)

    def predict_proba(self, X: Any) -> NDArray[np.floating]:
        """Each component's probability for each row: (rows, components)."""
        return self._best().predict_proba(X)

    def score_samples(self, X: Any) -> NDArray[np.floating]:
        """The log of the best mixture's density at each row."""
        return self._best().score_samples(X)

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log-likelihood of the rows."""
        return self._best().score(X, sample_weight=sample_weight)

    def metacluster(self, n: int, labels: ArrayLike | None = None) -> NDArray[np.int64]:
        """Join the best mixture's components into `n` groups: see `GaussianMixture.metacluster`."""
        return self._best().metacluster(n, labels)

    def _best(self) -> GaussianMixture:
        check_is_fitted(self)
        return self.best_estimator_

    def _first_mixture(self) -> GaussianMixture:
        self._validate_params()
        if self.min_components > self.max_components:
            raise ValueError(f"min_components={self.min_components} exceeds max_components={self.max_components}.")
        mixture: GaussianMixture = GaussianMixture() if self.estimator is None else clone(self.estimator)
        defaults = {"random_state": None, "verbose": 0, "device": None, "precision": "auto"}
        own = {name: getattr(self, name) for name, default in defaults.items() if getattr(self, name) != default}
        mixture.set_params(n_components=self.max_components, **own)._validate_params()
        return mixture

    @contextmanager
    def _fitting(self, X: Any, sample_weight: ArrayLike | None) -> Iterator[Shards]:
        """Search, and keep the rows on the device for the body of the `with`."""
        mixture = self._first_mixture()
        table = check_table(self, X, sample_weight, fitted=False, min_rows=2, allow_dask=True)
        fitter = MixtureFitter(mixture, table)
        if table.total_weight < max(2, self.max_components):
            raise ValueError(
                f"The criteria take sample_weight as counts of rows, and its sum, {table.total_weight:g}, "
                f"is too few for {self.max_components} components. "
                "Scale the weights to add up to the number of observations."
            )
        if self.max_components > self.min_components:
            pairs = f"The merging costs of max_components={self.max_components:,}"
            require_memory(8 * int(self.max_components) ** 2, pairs, "Use fewer.")

        def search(shards: Shards) -> tuple[EMResult, tuple[EM, RoundingCells, dict[int, float]]]:
            cells, choosing = RoundingCells(shards), self.min_components < self.max_components
            em = EM(shards, fitter.form, mixture.reg_covar, mixture.dynamic_range, cells.steps if choosing else None)
            scores = {}
            with progress_bar(bool(mixture.verbose)) as report:
                result = best = fitter.best_of_starts(em, report)
                while True:
                    size = len(result.model.weights)
                    scores[size] = self._criterion(em, result.model, cells if choosing else None)
                    best = result if scores[size] <= min(scores.values()) else best
                    if size == self.min_components:
                        return best, (em, cells, scores)
                    result = fitter.run(em, reduce_order(em, result.model, self.min_components, cells), report)

        with fitter.fitted(search) as (shards, best, (em, cells, scores)):
            warn_about_fit(em, best)
            size = len(best.model.weights)
            if self.min_components < size == self.max_components:
                warn(
                    f"The search stopped at its cap: the best size tried is the largest, {self.max_components}, "
                    "so a larger one may be better. Raise `max_components=`.",
                    ConvergenceWarning,
                )

            # A start given for the first fit has the wrong size for any other.
            mixture.set_params(n_components=size, weights_init=None, means_init=None, precisions_init=None)
            store_result(mixture, X, shards, best)
            record_features(self, X, shards.table)
            self.best_estimator_: GaussianMixture = mixture
            self.n_components_, self.scores_ = size, dict(sorted(scores.items()))
            self.steps_ = cells.steps.at(best.model.means)
            yield shards

    def _criterion(self, em: EM, model: Model, cells: RoundingCells | None) -> float:
        table = em.shards.table
        likelihood = scoring.log_likelihood(em.shards, model) * table.mean_weight
        free = em.form.n_parameters(*model.means.shape)
        if cells:
            likelihood += cells.correction(model) * table.total_weight
            free -= em.floor.n_floored(model, table.total_weight)
        return CRITERIA[self.criterion](likelihood, free, table.total_weight, table.n_features)

"""What GaussianMixture and BayesianGaussianMixture share: the outline of a fit, and the uses of a fitted model."""

from abc import ABC, abstractmethod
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

from clcluster.core.choices import CovarianceType
from clcluster.core.memory import require_memory
from clcluster.core.progress import progress_bar
from clcluster.estimator import metaclusters
from clcluster.estimator.base import DeviceEstimator, all_or_nothing, generator
from clcluster.estimator.fitted import check_features
from clcluster.estimator.tables import fits_table, group_rows, takes_table
from clcluster.mixture import scoring
from clcluster.mixture.diagnosis import warn_about_fit
from clcluster.mixture.em import EM, EMResult
from clcluster.mixture.engine import draw_rows
from clcluster.mixture.fitting import MixtureFitter, fitted_model, fitted_parameters, store_result
from clcluster.mixture.initialisation import InitParams
from clcluster.mixture.m_step import EMPTY_COUNT
from clcluster.mixture.model import CovarianceForm, Floats, Model, check_representable
from clcluster.runtime import open_sessions
from clcluster.shards import CheckedTable, Shards, centres_of, check_table, choose_frame, frame_of, open_shards
from clcluster.shards.dask.lazy import lazy_on_dask


class BaseMixture(DensityMixin, DeviceEstimator, ABC):  # type: ignore[misc]
    n_components: int
    covariance_type: CovarianceType
    tol: float
    reg_covar: float
    max_iter: int
    n_init: int
    init_params: InitParams
    random_state: int | np.random.RandomState | None
    warm_start: bool
    verbose: int
    verbose_interval: int

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **DeviceEstimator._parameter_constraints,
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "covariance_type": [StrOptions(set(get_args(CovarianceType)))],
        "tol": [Interval(Real, 0, None, closed="left")],
        "reg_covar": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "init_params": [StrOptions(set(get_args(InitParams)))],
        "warm_start": ["boolean"],
        "verbose_interval": [Interval(Integral, 1, None, closed="left")],
    }

    @abstractmethod
    def _new_em(self, shards: Shards, form: CovarianceForm) -> EM: ...

    def _given_start(self) -> tuple[Any, Any, Any]:
        """The weights, means and precisions that the caller has chosen, each of which may be None."""
        return None, None, None

    def _publish(self, X: Any, em: EM, result: EMResult) -> None:
        store_result(self, X, em.shards, result)

    def _model(self, shards: Shards) -> Model:
        """That of the fitted attributes, in the coordinates that the shards' rows have."""
        return fitted_model(self, shards)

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
            return self.predict(X) if shards.table.on_dask else scoring.labels(shards, self._model(shards))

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
    def _fitting(self, X: Any, sample_weight: ArrayLike | None, fewest_starts: int = 1) -> Iterator[Shards]:
        """Fit, and keep the rows on the device for the body of the `with`."""
        self._validate_params()
        resuming = self.warm_start and hasattr(self, "converged_")
        table = check_table(self, X, sample_weight, fitted=resuming, min_rows=2, allow_dask=True)
        fitter = MixtureFitter(self, table)

        def fit(shards: Shards) -> tuple[EMResult, EM]:
            em = self._new_em(shards, fitter.form)
            with progress_bar(bool(self.verbose)) as report:
                return fitter.resume(em, report) if resuming else fitter.best_of_starts(em, report, fewest_starts), em

        with fitter.fitted(fit) as (shards, result, em):
            warn_about_fit(em, result)
            self._publish(X, em, result)
            yield shards

    @contextmanager
    def _open(self, X: Any, sample_weight: ArrayLike | None = None) -> Iterator[tuple[Shards, Model]]:
        check_is_fitted(self)
        table = replace(check_table(self, X, sample_weight, fitted=True, allow_dask=True), clips=True)
        check_features(table, "means_", self.means_)
        with open_shards(table, self.device, self.precision, one_pass=True, frame=frame_of(self)) as shards:
            yield shards, self._model(shards)

"""The stages of fitting a GaussianMixture, by its settings. Its own `fit` and MixtureSearch both go through them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from clcluster.core.progress import Report
from clcluster.estimator.base import generator
from clcluster.mixture.attributes import fitted_model
from clcluster.mixture.em import EM, EMResult
from clcluster.mixture.initialisation import check_given, initial_model
from clcluster.mixture.limits import fit_needs
from clcluster.mixture.model import FORMS, Model
from clcluster.shards import CheckedTable, Shards, Survey, open_shards

if TYPE_CHECKING:
    from clcluster.mixture.gaussian import GaussianMixture


class MixtureFitter:
    """Checks the settings against the table before any row is sent. It does not change the estimator."""

    def __init__(self, mixture: "GaussianMixture", table: CheckedTable) -> None:
        self._mixture, self._table, self._n_components = mixture, table, int(mixture.n_components)
        self.form = FORMS[mixture.covariance_type]
        if (n_usable := table.n_usable) < self._n_components:
            raise ValueError(
                f"Expected n_samples >= n_components but got n_components = {self._n_components}, "
                f"n_samples = {n_usable}{'' if n_usable == table.n_rows else ' of non-zero weight'}."
            )
        given = (mixture.weights_init, mixture.means_init, mixture.precisions_init)
        self._given = check_given(*given, self.form, self._n_components, table.n_features)

    @contextmanager
    def open_shards(self) -> Iterator[Shards]:
        """Put the rows on the devices."""
        mixture, table = self._mixture, self._table
        needs_statistics = mixture.max_iter > 0 or mixture.init_params in ("kmeans", "random")
        needs = fit_needs(self.form, self._n_components, table.n_features) if needs_statistics else []
        survey = Survey(negligible=mixture.reg_covar**0.5 / 100, inverts=self.form.full)
        with open_shards(table, mixture.device, mixture.precision, required=needs, frame=survey) as shards:
            shards.check_resolved(survey.negligible)
            yield shards

    def best_of_starts(self, em: EM, report: Report) -> EMResult:
        """Run EM from each of `n_init` starts, and keep the likeliest result."""
        mixture, rng = self._mixture, generator(self._mixture.random_state)

        def run_start(number: int) -> EMResult:
            title = f"{self._n_components} components" + (f", start {number + 1}" if mixture.n_init > 1 else "")
            report(title, 0, mixture.max_iter)
            start = initial_model(em, mixture.init_params, self._n_components, self._given, rng)
            return self.run(em, start, report, title)

        return max(map(run_start, range(mixture.n_init)), key=lambda result: result.lower_bound)

    def resume(self, em: EM, report: Report) -> EMResult:
        """Run EM from the fitted model, for `warm_start`."""
        mixture, expected = self._mixture, self.form.shape(self._n_components, self._table.n_features)
        if len(mixture.weights_) != self._n_components or mixture.covariances_.shape != expected:
            raise ValueError(
                f"warm_start cannot go on from {len(mixture.weights_)} components with covariances of shape "
                f"{mixture.covariances_.shape}, because n_components or covariance_type has changed."
            )
        return self.run(em, fitted_model(mixture, em.shards), report, previous=mixture.lower_bound_)

    def run(self, em: EM, model: Model, report: Report, title: str = "", previous: float = -np.inf) -> EMResult:
        """Run EM from `model`. The title of the progress report gains the log-likelihood every `verbose_interval`."""
        mixture = self._mixture
        shown = title = title or f"{len(model.weights)} components"

        def describe(text: str, done: int, total: int) -> None:
            nonlocal shown
            if done % mixture.verbose_interval == 0 or done == total:
                shown = f"{title}: {text}"
            report(shown, done, total)

        return em.run(model, mixture.max_iter, mixture.tol, describe, previous)

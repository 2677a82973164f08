"""The stages of fitting a mixture, by its settings. Its own `fit` and MixtureSearch both go through them.

The last stage stores a Model as fitted attributes, and `fitted_model` reads it back. A caller may set them too.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from clcluster.core.choices import Precision
from clcluster.core.errors import PrecisionWarning, warn
from clcluster.core.memory import require_memory
from clcluster.core.progress import Report
from clcluster.estimator.base import generator
from clcluster.mixture.diagnosis import needs_double
from clcluster.mixture.em import EM, EMResult
from clcluster.mixture.initialisation import check_given, initial_model
from clcluster.mixture.model import (
    FORMS,
    CovarianceForm,
    Floats,
    Model,
    check_representable,
    diagonals,
    triangular_roots,
)
from clcluster.mixture.selfcheck_m_step import build_iteration_ahead
from clcluster.nearest.ahead import build_search_ahead
from clcluster.runtime import SEGMENT
from clcluster.shards import CheckedTable, Shards, Survey, centres_of, open_shards, record_features, record_frame
from clcluster.shards.framing import wants_double
from clcluster.shards.magnitudes import remedy
from clcluster.shards.shard import RequiredBuffer

if TYPE_CHECKING:
    from clcluster.mixture.base import BaseMixture

T = TypeVar("T")

_MAX_SUMS = (1 << 32) - 1  # kernels number them in 32 bits

_TOO_NARROW = (
    "A component is too narrow for single precision, and the device has no double, so its covariance may be that of "
    "the rounding. Use another device, or pass precision='single' to accept that."
)


class MixtureFitter:
    """Checks the settings against the table before any row is sent. It does not change the estimator."""

    def __init__(self, mixture: "BaseMixture", table: CheckedTable, is_whole: bool = True) -> None:
        """Unless the table `is_whole`, it is one more piece for a fitted model, and may have any number of rows."""
        self._mixture, self._table, self._n_components = mixture, table, int(mixture.n_components)
        self.form = FORMS[mixture.covariance_type]
        if is_whole and (n_usable := table.n_usable) < self._n_components:
            raise ValueError(
                f"Expected n_samples >= n_components but got n_components = {self._n_components}, "
                f"n_samples = {n_usable}{'' if n_usable == table.n_rows else ' of non-zero weight'}."
            )
        given = mixture._given_start()
        self._given = check_given(*given, mixture.covariance_type, self._n_components, table.n_features)

    @contextmanager
    def fitted(self, fit: Callable[[Shards], tuple[EMResult, T]]) -> Iterator[tuple[Shards, EMResult, T]]:
        """The shards, and what `fit` returns for them. If single precision was only tried, it may run again."""
        for precision in self._mixture.precision, "double":
            with self._open_shards(precision) as shards:
                result, rest = fit(shards)
                narrowed = shards.dtype.itemsize == 4 and wants_double(precision, self._table.asked_dtype)
                if narrowed and needs_double(result):
                    if shards.table.provisional:
                        continue
                    warn(_TOO_NARROW, PrecisionWarning)
                yield shards, result, rest
                return

    @contextmanager
    def _open_shards(self, precision: Precision) -> Iterator[Shards]:
        """Put the rows on the devices."""
        mixture, table = self._mixture, self._table
        needs_statistics = mixture.max_iter > 0 or mixture.init_params in ("kmeans", "random")
        needs = _fit_needs(self.form, self._n_components, table.n_features) if needs_statistics else []
        survey = Survey(negligible=mixture.reg_covar**0.5 / 100, inverts=self.form.full)
        with open_shards(table, mixture.device, precision, required=needs, frame=survey) as shards:
            shards.check_resolved(survey.negligible)
            if (shard := shards.only_shard) and mixture.max_iter > 0:
                build_iteration_ahead(shard, self.form, self._n_components)
            if shard and mixture.init_params == "kmeans" and not self._given:
                build_search_ahead(shard.session, shard.dtype, shard.n_features, self._n_components, with_sums=True)
            yield shards

    def best_of_starts(self, em: EM, report: Report, fewest: int = 1) -> EMResult:
        """Run EM from `n_init` starts, and keep the likeliest result. Random starts are at least the `fewest`."""
        mixture, rng = self._mixture, generator(self._mixture.random_state)
        n_starts = max(mixture.n_init, 1 if "means" in self._given or mixture.init_params == "spaced" else fewest)

        def run_start(number: int) -> EMResult:
            title = f"{self._n_components} components" + (f", start {number + 1}" if n_starts > 1 else "")
            report(title, 0, mixture.max_iter)
            start = initial_model(em, mixture.init_params, self._n_components, self._given, rng)
            return self.run(em, start, report, title)

        return max(map(run_start, range(n_starts)), key=lambda result: result.lower_bound)

    def resume(self, em: EM, report: Report) -> EMResult:
        """Run EM from the fitted model, for `warm_start`."""
        return self.run(em, self.earlier_model(em.shards, "warm_start"), report, previous=self._mixture.lower_bound_)

    def earlier_model(self, shards: Shards, caller: str) -> Model:
        """The fitted model, if it suits the settings."""
        mixture, expected = self._mixture, self.form.shape(self._n_components, self._table.n_features)
        if len(mixture.weights_) != self._n_components or mixture.covariances_.shape != expected:
            raise ValueError(
                f"{caller} cannot go on from {len(mixture.weights_)} components with covariances of shape "
                f"{mixture.covariances_.shape}, because n_components or covariance_type has changed."
            )
        return mixture._model(shards)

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


def _fit_needs(form: CovarianceForm, n_components: int, n_features: int) -> list[RequiredBuffer]:
    """The buffers of a fit. Refuses a model that is too large on any device."""
    what = f"{n_components:,} components of {n_features:,} features"
    advice = "Use fewer features or components" + (", or covariance_type='diag'." if form.full else ".")
    n_products = n_features * (n_features + 1) // 2 if form.full else n_features
    if (n_sums := n_components * (1 + n_features + n_products)) > _MAX_SUMS:
        raise ValueError(f"{what} have {n_sums:,} sums, and the limit is {_MAX_SUMS:,}. {advice}")
    n_copies = 5 if "k" in form.axes else 3  # of every component's scatter, at the least, during an M-step
    require_memory(8 * n_copies * n_components * n_features ** (1 + form.full), what, advice)
    return [RequiredBuffer(max(2 * n_sums, SEGMENT * n_components), what, advice)]


def store_result(mixture: "BaseMixture", X: Any, shards: Shards, result: EMResult) -> None:
    model, dtype, form = result.model, shards.result_dtype, FORMS[mixture.covariance_type]
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        shaped = (result.covariances(dtype), model.precisions.astype(dtype, copy=False), model.factors.astype(dtype))
    if not all(np.isfinite(diagonals(values)).all() for values in shaped[:2]):  # no other entry is larger
        advice = "Check reg_covar, dynamic_range and precisions_init against the scale of the data"
        raise ValueError(f"The covariances, or their inverses, are too large for {dtype}. {remedy(dtype, advice)}")
    covariances, precisions, factors = (np.ascontiguousarray(form.to_public(values)) for values in shaped)
    record_features(mixture, X, shards.table)
    record_frame(mixture, shards.table, model.means)
    mixture.weights_, mixture.means_ = model.weights.astype(dtype), shards.table.unshift(model.means).astype(dtype)
    mixture.covariances_, mixture.precisions_, mixture.precisions_cholesky_ = covariances, precisions, factors
    mixture.converged_, mixture.n_iter_ = result.converged, len(result.lower_bounds)
    mixture.lower_bound_, mixture.lower_bounds_ = result.lower_bound, result.lower_bounds
    mixture.n_samples_seen_ = shards.table.total_weight


def fitted_model(mixture: "BaseMixture", shards: Shards) -> Model:
    """The model, in the coordinates that the shards' rows have."""
    weights, means, factors = fitted_parameters(mixture, "precisions_cholesky_")
    model = Model(weights, centres_of(mixture, shards.table, means), triangular_roots(factors))
    arrays = {"weights_": weights, "means_": model.means, "precisions_cholesky_": model.factors}
    check_representable(shards.dtype, arrays)
    return model


def fitted_parameters(mixture: "BaseMixture", name: str) -> tuple[Floats, Floats, Floats]:
    """The weights, the means, and the attribute `name`, whose shape depends on the covariance type."""
    weights, means = np.asarray(mixture.weights_, np.float64), np.asarray(mixture.means_, np.float64)
    form, values = FORMS[mixture.covariance_type], getattr(mixture, name)
    if np.shape(values) != (expected := form.shape(*means.shape)) or weights.shape != means.shape[:1]:
        raise ValueError(
            f"The fitted attributes do not match: means_ {means.shape} and covariance_type="
            f"{mixture.covariance_type!r} call for weights_ {means.shape[:1]} and {name} {expected}."
        )
    return weights, means, form.from_public(values, means.shape[1])

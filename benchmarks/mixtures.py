"""Mixture workloads. Every contender runs the same number of iterations from the same start."""

import os
import runpy
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import sklearn.mixture
from sklearn.exceptions import ConvergenceWarning

import clcluster
import clcluster.io
from benchmarks.harness import Contender, installed, label_difference
from clcluster.runtime import force_profile
from clcluster.runtime.session import last_peak_bytes

PARAMETERS = ("weights", "means", "covariances")


@dataclass(frozen=True)
class MixtureWorkload:
    n_rows: int
    n_features: int
    n_components: int
    n_iter: int
    covariance_type: str = "full"
    dtype: str = "float32"
    kmeans_start: bool = False
    """Each library runs its own default start, so only the likelihoods reached can be compared."""

    def __str__(self):
        start = "each library's k-means" if self.kmeans_start else "spaced rows"
        return (
            f"{self.n_rows:,} x {self.n_features} {self.dtype}, {self.n_components} components, "
            f"{self.covariance_type}, {self.n_iter} iterations from {start}"
        )

    def resized(self, n_rows):
        return replace(self, n_rows=n_rows or self.n_rows)

    @property
    def tolerance(self):
        return 1e-2 if self.kmeans_start else 1e-3 if self.dtype == "float32" else 1e-8

    def difference(self, answer, ours):
        """The largest difference in any parameter, as a share of that parameter's largest value."""
        names = ["lower_bound"] if self.kmeans_start else PARAMETERS
        return max(np.abs(answer[name] - ours[name]).max() / np.abs(ours[name]).max() for name in names)

    def rows(self):
        """Unit Gaussians about standard normal centres. The spaced rows lie one in each."""
        rng = np.random.default_rng(0)
        centres = rng.standard_normal((self.n_components, self.n_features), self.dtype)
        labels = rng.integers(self.n_components, size=self.n_rows)
        labels[self.spaced()] = np.arange(self.n_components)
        return centres[labels] + rng.standard_normal((self.n_rows, self.n_features), self.dtype)

    def spaced(self):
        spacing = np.float32(self.n_rows - 1) / np.float32(self.n_components - 1)
        return np.minimum((np.arange(self.n_components, dtype=np.float32) * spacing).astype(int), self.n_rows - 1)

    def contenders(self, device, originals):
        """Ours first. A CPU meets scikit-learn; a GPU meets the peers that can use it."""
        X, full = self.rows(), self.covariance_type == "full"
        ours, theirs = ({}, {}) if self.kmeans_start else ({"init_params": "spaced"}, self.start(X))
        fit = self.estimator_fit(clcluster.GaussianMixture, X, ours)
        yield Contender("clcluster", fit, last_peak_bytes)
        if device.kind != "gpu" or self.kmeans_start:
            yield Contender(
                "scikit-learn", self.estimator_fit(sklearn.mixture.GaussianMixture, X, theirs), max_repeats=1
            )
            return
        yield Contender("portable", force_profile(tensor_cores="", ptx=False)(fit), last_peak_bytes, variant=True)
        if installed("torch"):
            from benchmarks.torch_mixture import array_api_contender, torch_contender

            yield torch_contender(X, self.covariance_type, *self.start(X).values())
            if os.environ.get("SCIPY_ARRAY_API"):
                yield array_api_contender(self.estimator_fit, X, theirs)
        if originals and full and self.dtype == "float32":
            yield original_contender(originals, X, self.n_components)

    def start(self, X):
        k, d = self.n_components, self.n_features
        identity = {"full": np.tile(np.eye(d), (k, 1, 1)), "tied": np.eye(d), "diag": np.ones((k, d))}
        start = {
            "weights_init": np.full(k, 1 / k),
            "means_init": X[self.spaced()],
            "precisions_init": identity[self.covariance_type],
        }
        return {name: value.astype(X.dtype) for name, value in start.items()}

    def estimator_fit(self, estimator, X, start):
        k = self.n_components

        def fit(n_iter):
            model = estimator(k, covariance_type=self.covariance_type, max_iter=n_iter, tol=0, random_state=0, **start)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(X)
            return {name: getattr(model, f"{name}_") for name in (*PARAMETERS, "lower_bound")}

        return fit


class MixturePrediction(MixtureWorkload):
    tolerance = 1e-3

    def __str__(self):
        return f"{super().__str__().rpartition(', ')[0]}, predict"

    difference = staticmethod(label_difference)

    def contenders(self, device, originals):
        """The model is that of one iteration."""
        X, settings = self.rows(), {"covariance_type": self.covariance_type, "max_iter": 1}
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            ours = clcluster.GaussianMixture(self.n_components, **settings, **self.start(X)).fit(X)
        yield Contender("clcluster", lambda _: {"labels": ours.predict(X)}, last_peak_bytes)
        model = {name: getattr(ours, name) for name in ("weights_", "means_", "precisions_cholesky_")}
        if device.kind != "gpu":
            theirs = sklearn.mixture.GaussianMixture(self.n_components, **settings)
            vars(theirs).update(model)
            yield Contender("scikit-learn", lambda _: {"labels": theirs.predict(X)})
        elif installed("torch"):
            from benchmarks.torch_mixture import torch_predictor

            yield torch_predictor(X, self.covariance_type, *model.values())


class BayesianWorkload(MixtureWorkload):
    def __str__(self):
        return f"{super().__str__()}, Bayesian"

    def contenders(self, device, originals):
        """A CPU meets scikit-learn, and a GPU our own plain mixture. All go on from the same posterior."""
        X, settings = self.rows(), {"n_components": self.n_components, "tol": 0, "warm_start": True}
        start = vars(clcluster.BayesianGaussianMixture(**settings, init_params="spaced", max_iter=0).fit(X))
        start = {name: value for name, value in start.items() if name.endswith("_")}

        def fit_of(estimator):
            def fit(n_iter):
                vars(model := estimator(**settings, max_iter=n_iter)).update(start)
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    model.fit(X)
                answer = {name: getattr(model, f"{name}_") for name in PARAMETERS}
                return answer | {"is_bayesian": hasattr(model, "mean_prior")}

            return fit

        yield Contender("clcluster", fit_of(clcluster.BayesianGaussianMixture), last_peak_bytes)
        if device.kind == "gpu":
            yield Contender("GaussianMixture", fit_of(clcluster.GaussianMixture), last_peak_bytes)
        else:
            yield Contender("scikit-learn", fit_of(sklearn.mixture.BayesianGaussianMixture), max_repeats=1)

    def difference(self, answer, ours):
        """The plain mixture is another model."""
        return super().difference(answer, ours) if answer["is_bayesian"] else None


@dataclass(frozen=True)
class DefaultMixture:
    """A fit with every setting at its default: the k-means start, and iterations until it converges."""

    n_rows: int
    n_components: int
    table: Path | None = None
    """A file of cells to draw the rows from, with noise. By default, they are 36 markers of made-up populations."""

    n_iter = tolerance = 0

    def __str__(self):
        return f"{self.n_rows:,} cells, {self.n_components} full components, all other settings at their defaults"

    def resized(self, n_rows):
        return replace(self, n_rows=n_rows or self.n_rows)

    def difference(self, answer, ours):
        return None

    def contenders(self, device, originals):
        rng = np.random.default_rng(0)
        if self.table:
            table = clcluster.read_table(self.table)
            cells = table.take(clcluster.io.default_columns(table)[0]).values
        else:
            cells = rng.normal(0, 1, (24, 36))[rng.integers(24, size=2000)] + rng.normal(0, 0.5, (2000, 36))
        X = cells.astype(np.float32)[rng.choice(len(cells), self.n_rows)]
        X += 0.25 * rng.standard_normal(X.shape, np.float32)
        model = clcluster.GaussianMixture(self.n_components, random_state=0)
        print(f"{X.shape[1]} features; it converges after {model.fit(X).n_iter_} iterations")
        yield Contender("clcluster", lambda _: model.fit(X), last_peak_bytes)


def original_contender(folder, X, n_components):
    """Its driver also reads back every responsibility, so its whole fit is no fair figure; its iteration is."""
    import cupy

    driver, timings = runpy.run_path(str(folder / "drivers.py"))["gmm"], []

    def fit(n_iter):
        answer = driver(X, n_components, n_iter)
        timings.append(answer["seconds"] / n_iter)
        return answer

    return Contender("original kernels", fit, cupy.get_default_memory_pool().total_bytes, lambda: min(timings), 1)


WORKLOADS = {
    "gmm": MixtureWorkload(1 << 22, 16, 32, 20),
    "gmm-bayesian": BayesianWorkload(1 << 22, 16, 32, 20),
    "gmm-bayesian-cpu": BayesianWorkload(200_000, 16, 32, 5),
    "gmm-bayesian-cpu-double": BayesianWorkload(200_000, 16, 32, 5, dtype="float64"),
    "gmm-default": DefaultMixture(4_000_000, 40),
    "gmm-double": MixtureWorkload(1 << 22, 16, 32, 20, dtype="float64"),
    "gmm-wide": MixtureWorkload(1 << 20, 128, 1024, 5, "diag"),
    "gmm-cpu": MixtureWorkload(200_000, 16, 32, 5),
    "gmm-cpu-double": MixtureWorkload(200_000, 16, 32, 5, dtype="float64"),
    "gmm-cpu-kmeans": MixtureWorkload(200_000, 16, 32, 5, kmeans_start=True),
}

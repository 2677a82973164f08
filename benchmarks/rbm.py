"""Restricted Boltzmann machines. Every contender takes the same batches, in order, with the same rule and rate."""

from dataclasses import dataclass, replace

import numpy as np
import sklearn.neural_network
from scipy.special import expit

import clcluster
from benchmarks.harness import Contender, installed
from clcluster.runtime import force_profile
from clcluster.runtime.session import last_peak_bytes

RATE = 0.1
_JUDGED_ROWS = 1000


@dataclass(frozen=True)
class RBMWorkload:
    n_rows: int
    batch_size: int
    n_iter: int
    persistent: bool = False
    """Whether the rule is scikit-learn's; otherwise it is CD-1, which torch runs."""
    dtype: str = "float32"
    n_visible: int = 784
    n_hidden: int = 500

    # Each library draws its own samples, so only the errors reached can be compared.
    tolerance = 0.1

    def __str__(self):
        return (
            f"{self.n_rows:,} x {self.n_visible} {self.dtype} to {self.n_hidden} hidden units, "
            f"batch {self.batch_size}, {self.n_iter} epochs of {'persistent ' * self.persistent}CD-1"
        )

    def resized(self, n_rows):
        return replace(self, n_rows=n_rows or self.n_rows)

    def rows(self):
        """Twenty patterns with 13% of their bits on. A row is a pattern with 5% of its bits drawn again."""
        rng, shape = np.random.default_rng(0), (self.n_rows, self.n_visible)
        patterns = rng.random((20, self.n_visible)) < 0.13
        draws = rng.random(shape, np.float32)
        return np.where(draws < 0.05, draws < 0.05 * 0.13, patterns[np.arange(self.n_rows) % 20]).astype(self.dtype)

    def difference(self, answer, ours):
        """Between the mean squared reconstruction errors, as a share of the error of the column means."""
        X = self.resized(_JUDGED_ROWS).rows()

        def error(fit):
            hidden = expit(X @ fit["components"].T + fit["intercept_hidden"])
            return np.mean((expit(hidden @ fit["components"] + fit["intercept_visible"]) - X) ** 2)

        return abs(error(answer) - error(ours)) / X.var(axis=0).mean()

    def contenders(self, device, originals):
        X = self.rows()
        if self.persistent:
            yield Contender("clcluster", self.estimator_fit(clcluster.BernoulliRBM, X), last_peak_bytes)
            yield Contender("scikit-learn", self.estimator_fit(sklearn.neural_network.BernoulliRBM, X), max_repeats=3)
            return
        fit = self.estimator_fit(clcluster.RBM, X, shuffle=False)
        yield Contender("clcluster", fit, last_peak_bytes)
        yield Contender("shuffled", self.estimator_fit(clcluster.RBM, X), last_peak_bytes, variant=True)
        if device.kind != "gpu":
            return
        yield Contender("portable", force_profile(tensor_cores="", ptx=False)(fit), last_peak_bytes, variant=True)
        if installed("torch"):
            from benchmarks.torch_rbm import torch_contender

            yield torch_contender(X, self.n_hidden, self.batch_size, RATE)

    def estimator_fit(self, estimator, X, **settings):
        def fit(n_iter):
            options = {"learning_rate": RATE, "batch_size": self.batch_size, "n_iter": n_iter, "random_state": 0}
            model = estimator(self.n_hidden, **options, **settings).fit(X)
            return {
                name: getattr(model, f"{name}_") for name in ("components", "intercept_visible", "intercept_hidden")
            }

        return fit


class RBMTransform(RBMWorkload):
    tolerance = 1e-5

    def __str__(self):
        return f"{self.n_rows:,} x {self.n_visible} {self.dtype} to {self.n_hidden} hidden units, transform"

    def difference(self, answer, ours):
        return np.abs(answer["hidden"] - ours["hidden"]).max()

    def contenders(self, device, originals):
        X = self.rows()
        ours, theirs = (
            estimator(self.n_hidden, n_iter=1, random_state=0).fit(X[:100])
            for estimator in (clcluster.BernoulliRBM, sklearn.neural_network.BernoulliRBM)
        )
        theirs.components_, theirs.intercept_hidden_ = ours.components_, ours.intercept_hidden_
        yield Contender("clcluster", lambda _: {"hidden": ours.transform(X)}, last_peak_bytes)
        if device.kind != "gpu":
            yield Contender("scikit-learn", lambda _: {"hidden": theirs.transform(X)})
        elif installed("torch"):
            from benchmarks.torch_rbm import torch_transformer

            yield torch_transformer(X, ours.components_, ours.intercept_hidden_)


WORKLOADS = {
    "rbm": RBMWorkload(60_000, 100, 5),
    "rbm-1000": RBMWorkload(60_000, 1000, 10),
    "rbm-double": RBMWorkload(60_000, 1000, 10, dtype="float64"),
    "rbm-cpu": RBMWorkload(6_000, 100, 2, persistent=True),
    "rbm-cpu-double": RBMWorkload(6_000, 100, 2, persistent=True, dtype="float64"),
}

"""A mixture's parameters, the four forms that its covariances can take, and the information criteria.

Inside the library, covariances are either matrices, (components or 1, features, features), or diagonals,
(components, features). A CovarianceForm converts those to and from scikit-learn's shapes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dtrtri

from clcluster.core.choices import CovarianceType, Criterion
from clcluster.shards.magnitudes import check_magnitude

Floats = NDArray[np.float64]

MAX_DISTANCE = {4: 1e30, 8: 1e290}
"""By the bytes of a real: what kernels clamp a squared Mahalanobis distance to, as in responsibilities.mako."""

# Of the log-likelihood and the numbers of free parameters, rows and features. Lower is better.
CRITERIA: dict[Criterion, Callable[[float, int, float, int], float]] = {
    "mdl": lambda likelihood, free, rows, features: -likelihood + free * log(rows * features) / 2,
    "bic": lambda likelihood, free, rows, features: -2 * likelihood + free * log(rows),
    "aic": lambda likelihood, free, rows, features: -2 * likelihood + 2 * free,
}


@dataclass(frozen=True)
class CovarianceForm:
    full: bool
    """Whether covariances are matrices."""
    axes: str
    """The public shape: k for components, d for features."""
    pool: Callable[[Floats, Floats], Floats]
    """Constrains the components' own covariances to the form, given their sizes."""

    def shape(self, n_components: int, n_features: int) -> tuple[int, ...]:
        return tuple(n_components if axis == "k" else n_features for axis in self.axes)

    def to_public(self, values: Floats) -> Floats:
        return values[:, 0] if "d" not in self.axes else values if "k" in self.axes else values[0]

    def from_public(self, public: NDArray[Any], n_features: int) -> Floats:
        values = np.asarray(public, np.float64)
        if "d" not in self.axes:
            return np.repeat(values[:, None], n_features, axis=1)
        return values if "k" in self.axes else values[None]

    def n_parameters(self, n_components: int, n_features: int) -> int:
        each = n_features * (n_features + 1) // 2 if self.full else n_features if "d" in self.axes else 1
        return each * (n_components if "k" in self.axes else 1) + n_components * (n_features + 1) - 1


def _tied(covariances: Floats, sizes: Floats) -> Floats:
    return np.tensordot(sizes / sizes.sum(), covariances, 1)[None]


def _spherical(variances: Floats, sizes: Floats) -> Floats:
    return np.repeat(variances.mean(axis=1, keepdims=True), variances.shape[1], axis=1)


FORMS: dict[CovarianceType, CovarianceForm] = {
    "full": CovarianceForm(True, "kdd", lambda covariances, sizes: covariances),
    "tied": CovarianceForm(True, "dd", _tied),
    "diag": CovarianceForm(False, "kd", lambda covariances, sizes: covariances),
    "spherical": CovarianceForm(False, "k", _spherical),
}


@dataclass(frozen=True)
class Model:
    weights: Floats
    means: Floats
    factors: Floats
    """scikit-learn's precisions_cholesky_: upper triangular U, or its diagonal, where U U' is the precision."""

    @property
    def covariances(self) -> Floats:
        if not self.full:
            return self.factors**-2
        inverse = _invert_upper(self.factors)
        return inverse.transpose(0, 2, 1) @ inverse

    @property
    def precisions(self) -> Floats:
        return self.factors @ self.factors.transpose(0, 2, 1) if self.full else self.factors**2

    @property
    def log_weights(self) -> Floats:
        """What the E-step adds to each component's log-density."""
        with np.errstate(divide="ignore"):
            return np.log(self.weights)

    @property
    def log_constants(self) -> Floats:
        """The log of each component's weight times its density at its mean."""
        logs = self.log_weights + np.log(diagonals(self.factors)).sum(axis=1)
        constants: Floats = logs - self.means.shape[1] / 2 * np.log(2 * np.pi)
        return constants

    @property
    def full(self) -> bool:
        return self.factors.ndim == 3


def diagonals(values: Floats) -> Floats:
    """A writable view of the diagonals of matrices, or diagonals as they are."""
    return np.einsum("kii->ki", values) if values.ndim == 3 else values


def outer(rows: Floats, full: bool) -> Floats:
    """Each row's outer product with itself, or that product's diagonal."""
    return rows[:, :, None] * rows[:, None, :] if full else rows**2


def per_component(values: Floats, like: Floats) -> Floats:
    """One number for each component, shaped to multiply the covariances `like`."""
    return values.reshape(-1, *[1] * (like.ndim - 1))


def factors_of_covariances(covariances: Floats) -> Floats:
    """Raises LinAlgError unless every matrix is positive definite."""
    if covariances.ndim == 2:
        return 1 / np.sqrt(covariances)
    return _invert_upper(np.linalg.cholesky(covariances).transpose(0, 2, 1))


def triangular_roots(roots: Floats) -> Floats:
    """For any matrices M, the upper triangular U with U U' = M M' and no negative diagonal. Of diagonals, |M|."""
    if roots.ndim == 2:
        return np.abs(roots)
    if np.tril(roots, -1).any():
        # With the features reversed, M' = Q R gives M M' = R' R. Forming M M' would lose half of the digits.
        roots = np.matrix_transpose(np.linalg.qr(roots[:, ::-1].mT, mode="r"))[:, ::-1, ::-1]
    return np.ascontiguousarray(roots * np.where(diagonals(roots) < 0, -1.0, 1.0)[:, None])


def _invert_upper(triangles: NDArray[Any]) -> Floats:
    return np.array([dtrtri(triangle)[0] for triangle in triangles])


def check_representable(dtype: np.dtype[np.floating], arrays: dict[str, Floats]) -> None:
    """Refuse a model, perhaps of another precision, that this one cannot hold."""
    for name, values in arrays.items():
        check_magnitude(name, values, dtype, MAX_DISTANCE[dtype.itemsize])

"""Keep covariances positive definite, at the least cost that the precision allows.

A component collapses in two ways. Its variance in a column can vanish (saturated or zero values): once that is
lost in the rounding of the component's own mean, it is set to a tiny fraction of the column's variance in the data.
Or its columns can depend on each other: the eigenvalues of its correlation matrix are held just above the
rounding noise of the sums. A variance that the precision resolves is never raised, however far outliers
stretch the data's. A search for the number of components adds a third floor, for rounded columns: see rounding.py.
"""

import numpy as np
from numpy.typing import NDArray

from clcluster.mixture.model import CovarianceForm, Floats, Model, diagonals, factors_of_covariances, triangular_roots
from clcluster.mixture.rounding import RoundingSteps

_VARIANCE_FRACTION = 2.0**-46
# By the bytes of a real:
_NEGLIGIBLE_FRACTION = {4: 1e-28, 8: 1e-44}
_MIN_VARIANCE = {4: 1e-30, 8: 1e-280}
_MIN_EIGENVALUE = {4: 2e-6, 8: 1e-12}
_LOADING = 1e-3  # a column is named in a dependence if it has this fraction of the largest loading
_AT_FLOOR = 1 - 1e-6  # a variance is at its floor if their ratio is this near 1


class CovarianceFloor:
    def __init__(
        self, data_variances: Floats, steps: RoundingSteps | None, form: CovarianceForm, dtype: np.dtype[np.floating]
    ) -> None:
        self.form, self.steps, size = form, steps, dtype.itemsize
        # For each column, the highest floor that its steps can call for, or 0.
        self.rounding = steps.floors * steps.largest**2 if steps else np.zeros_like(data_variances)
        if not form.full:
            data_variances, self.rounding = form.pool(np.array([data_variances, self.rounding]), np.ones(2))
        self.scales = np.where(data_variances > 0, data_variances, 1)
        # What a lost variance is set to, and a variance that is lost even at a mean of 0.
        self.variances = np.maximum(_VARIANCE_FRACTION * self.scales, _MIN_VARIANCE[size])
        self.negligible = np.maximum(_NEGLIGIBLE_FRACTION[size] * data_variances, _MIN_VARIANCE[size])
        self.epsilon = float(np.finfo(dtype).eps)
        # Noise in every entry of a matrix moves its eigenvalues by the root of its size.
        self.eigenvalue = _MIN_EIGENVALUE[size] * max(1, len(self.scales) / 16) ** 0.5

    def lost(self, variances: Floats, means: Floats) -> NDArray[np.bool_]:
        """Which variances need the floor. One that components or columns share needs it only if all of them do."""
        lost = variances < np.minimum((self.epsilon * means) ** 2 + self.negligible, self.variances)
        shared = tuple(axis for axis, name in enumerate("kd") if name not in self.form.axes)
        return np.broadcast_to(lost.all(axis=shared, keepdims=True), variances.shape) if shared else lost

    def factors(self, covariances: Floats, means: Floats, sizes: Floats, added: float = 0.0) -> tuple[Floats, bool]:
        """Precision factors of the covariances plus `added`, above the floors; and whether no floor was needed."""
        factors, regular = self._definite_factors(covariances, means, added)
        if not self.rounding.any():
            return factors, regular
        if not self.form.full:
            excess = self._in_floor_units(factors, means, sizes)
            return factors / np.maximum(excess, 1), regular and bool((factors**2 * self.rounding).max() <= 1)
        # In units of the floor, no eigenvalue of a precision U U' may exceed 1. None does unless their sum does.
        # As on the device, the sum is judged by the highest floor.
        suspects = np.square(factors).sum(axis=2) @ self.rounding >= 1
        if suspects.any():
            factors[suspects] = _widened(factors[suspects], self._in_floor_units(factors, means, sizes)[suspects])
        return factors, regular and not suspects.any()

    def n_floored(self, model: Model, n_rows: float) -> int:
        """How many of the covariances' parameters the steps set, and the fit did not.

        A component of too few rows to span the columns is flat whatever their values, so none of its own count.
        """
        if not self.rounding.any():
            return 0
        scaled, n_features = self._in_floor_units(model.factors, model.means, model.weights), len(self.rounding)
        rows = n_rows * model.weights if "k" in self.form.axes else np.array([n_rows])
        scaled = scaled[rows > n_features + 1]
        if not self.form.full:
            return int(np.count_nonzero(self.form.to_public(scaled) >= _AT_FLOOR))
        directions = np.count_nonzero(np.linalg.svdvals(scaled) >= _AT_FLOOR, axis=1)
        return int(directions @ (directions + 1)) // 2

    def _in_floor_units(self, factors: Floats, means: Floats, sizes: Floats) -> Floats:
        """Precision factors, in units of the least deviations that the steps at each component's mean allow."""
        assert self.steps is not None
        deviations = np.sqrt(self.form.pool(self.steps.floors * self.steps.at(means) ** 2, sizes))
        return factors * (deviations[:, :, None] if self.form.full else deviations)

    def _definite_factors(self, covariances: Floats, means: Floats, added: float) -> tuple[Floats, bool]:
        floored = covariances.copy()
        variances = diagonals(floored)
        variances += added
        lost = self.lost(variances, means)
        np.copyto(variances, self.variances, where=lost)
        factors, suspects = self._factors_and_suspects(floored)
        if factors is not None and not suspects.any():
            return factors, not lost.any()
        values, vectors, deviations = self._spectra(floored[suspects])
        # Raising only the small eigenvalues gives the likeliest covariance above the floor. Unlike adding a
        # ridge, it leaves no noise in the determinant to keep a fit from converging.
        directions = vectors * deviations[:, :, None] * np.sqrt(np.maximum(self.eigenvalue - values, 0))[:, None]
        floored[suspects] += directions @ directions.transpose(0, 2, 1)
        return factors_of_covariances(floored), False

    def collapsed(
        self, covariances: Floats, model: Model, added: float | None, flat_below: float
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """For each covariance and column: whether it is flat, and whether it depends on other columns.

        Unless `added` is None, the model's factors are those of the covariances with that on their diagonals.
        """
        flat = self.lost(diagonals(covariances), model.means) | (diagonals(covariances) <= flat_below)
        dependent = np.zeros_like(flat)
        if covariances.ndim == 3 and (added is None or flat.any() or not self._above_floor(covariances, model, added)):
            rest = covariances * ~flat[:, :, None] * ~flat[:, None, :]
            diagonals(rest)[flat] = 1
            suspects = self._factors_and_suspects(rest)[1]
            values, vectors, _ = self._spectra(rest[suspects])
            loadings = (vectors**2 * (values < self.eigenvalue)[:, None]).sum(axis=2)
            dependent[suspects] = loadings > _LOADING * loadings.max(axis=1, keepdims=True)
        return flat, dependent

    def _above_floor(self, covariances: Floats, model: Model, added: float) -> bool:
        """Taking `added` away lowers an eigenvalue of the correlations by at most its ratio to the least variance."""
        least = 1 / _traces(model.factors, covariances) - added / diagonals(covariances).min(axis=1)
        return bool((least > self.eigenvalue).all())

    def _factors_and_suspects(self, covariances: Floats) -> tuple[Floats | None, NDArray[np.bool_]]:
        """The factors, if all exist; and which covariances may have an eigenvalue below the floor."""
        try:
            factors = factors_of_covariances(covariances)
        except np.linalg.LinAlgError:
            return None, np.ones(len(covariances), bool)
        if covariances.ndim == 2:
            return factors, np.zeros(len(covariances), bool)
        return factors, ~(_traces(factors, covariances) * self.eigenvalue < 1)

    @staticmethod
    def _spectra(covariances: Floats) -> tuple[Floats, Floats, Floats]:
        deviations = np.sqrt(diagonals(covariances))
        values, vectors = np.linalg.eigh(covariances / deviations[:, :, None] / deviations[:, None, :])
        return values, vectors, deviations


def _widened(factors: Floats, scaled: Floats) -> Floats:
    """Cutting each singular value of `scaled` to 1 gives the likeliest covariance above the floor."""
    _, values, directions = np.linalg.svd(scaled)
    return triangular_roots(factors @ directions.transpose(0, 2, 1) / np.maximum(values, 1)[:, None])


def _traces(factors: Floats, covariances: Floats) -> Floats:
    """Of the inverse correlation matrices. Each is at least 1 / the least eigenvalue."""
    traces: Floats = np.vecdot(np.einsum("kij,kij->ki", factors, factors), diagonals(covariances))
    return traces

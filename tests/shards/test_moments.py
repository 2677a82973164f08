import numpy as np
import pytest

from clcluster.shards.moments import column_moments
from tests.shards.readback import shards_of

N_ROWS = 100_001


def normals():
    return np.random.default_rng(0).normal(size=(N_ROWS, 3))


def check(X, weights=None, tolerance=1e-5):
    """Means are compared in standard deviations."""
    with shards_of(X, weights) as shards:
        mean, variance = column_moments(shards)
    exact = X.astype(np.longdouble)
    expected_mean = np.average(exact, axis=0, weights=weights)
    expected_variance = np.average((exact - expected_mean) ** 2, axis=0, weights=weights)
    assert (np.abs(mean - expected_mean) <= tolerance * np.sqrt(expected_variance)).all()
    np.testing.assert_allclose(variance, expected_variance.astype(float), rtol=tolerance)


@pytest.mark.parametrize(
    ("scales", "shifts"),
    [(1, 0), (1, [1e4, -262_144, 1e6]), ([1e-12, 1, 1e12], 0), ([1e-6, 1e3, 1e9], [1e-2, 1e8, -1e13])],
    ids=["standard", "shifted", "scaled", "both"],
)
def test_badly_scaled_columns_in_single(place, scales, shifts):
    check((normals() * scales + shifts).astype(np.float32))


def test_badly_scaled_columns_in_double(place):
    check(normals() * [1e-100, 1, 1e100] + [0, 1e4, 1e103], tolerance=1e-11)


def test_a_first_row_far_from_the_rest(place):
    X = normals().astype(np.float32)
    X[0] = [300, -1e4, 0]
    check(X)


def test_weights_and_a_wild_first_row_without_any(place):
    X, weights = normals().astype(np.float32), np.arange(N_ROWS) % 5
    X[0] = 1e13
    check(X, weights)


def test_a_constant_column_has_no_variance_at_all(place):
    X = np.tile(np.float32([0, 0.1, 262_143]), (N_ROWS, 1))
    with shards_of(X) as shards:
        mean, variance = column_moments(shards)
    assert mean.tolist() == X[0].tolist()
    assert variance.tolist() == [0, 0, 0]

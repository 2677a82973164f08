"""A tied covariance found as a difference equals the plain one, and gives way where it would lose digits."""

import numpy as np
import pytest

from clcluster import CollapseWarning, GaussianMixture
from clcluster.mixture import em
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.runtime import context, force_profile
from tests.reference import BIG_GPU, PlainMixture, relative

TOLERANCE = {np.float32: 2e-5, np.float64: 1e-11}
BOTH_PRECISIONS = pytest.mark.parametrize("dtype", TOLERANCE)


@pytest.fixture
def by_difference(monkeypatch, force):
    """For each iteration on the device, whether it took a difference. No job is too small for one."""
    taken, steps = [], em.iterate_on_device

    def spy(*arguments):
        running = steps(*arguments)
        try:
            while True:
                step = next(running)
                taken.append(arguments[-1] is not None)
                yield step
        except StopIteration as end:
            return end.value

    force(MixtureHeuristics, difference_min_launches=0)
    monkeypatch.setattr(em, "iterate_on_device", spy)
    return taken


def groups(apart=1.0, n_rows=4000):
    rng = np.random.default_rng(0)
    centres = apart * rng.normal(size=(4, 9))
    return centres[np.arange(n_rows) % 4] + rng.normal(size=(n_rows, 9)) @ (np.eye(9) + 0.1)


def fit(X, n_iter=6, weights=None, **changes):
    """From the groups' means, and as wide as the data."""
    means = [X[k::4].mean(axis=0, dtype=float).astype(X.dtype) for k in range(4)]
    settings = {"n_components": 4, "covariance_type": "tied", "weights_init": np.full(4, 0.25), "means_init": means}
    settings |= {"precisions_init": np.diag(1 / (X.var(axis=0, dtype=float) + 1e-6))} | changes
    return GaussianMixture(max_iter=n_iter, tol=0, **settings).fit(X, sample_weight=weights), settings


def assert_plain(X, tolerance):
    model, settings = fit(X)
    expected = PlainMixture(X, 6, **settings)
    assert expected.error_of(model) < tolerance


@BOTH_PRECISIONS
@pytest.mark.parametrize("changes", [{}, BIG_GPU], ids=["own", "gpu"])
@pytest.mark.parametrize(
    ("scale", "shift"), [(1, 0), (1, 300), (np.geomspace(1, 1e10, 9), 0)], ids=["plain", "far", "uneven"]
)
def test_a_difference_equals_the_plain_covariance(by_difference, dtype, changes, scale, shift):
    with force_profile(**changes):
        assert_plain((groups() * scale + shift).astype(dtype), TOLERANCE[dtype])
    assert by_difference == [True] * 6


@BOTH_PRECISIONS
def test_groups_far_apart_give_it_up_for_good(by_difference, dtype):
    assert_plain(groups(apart=1e3 if dtype is np.float32 else 1e4).astype(dtype), 5 * TOLERANCE[dtype])
    assert by_difference == [False] * 5  # the host took the first iteration, which was flagged


@BOTH_PRECISIONS
def test_dependent_columns_are_still_found(by_difference, dtype):
    X = groups()
    X[:, 8] = X[:, 0] - X[:, 1]
    with pytest.warns(CollapseWarning):
        fit(X.astype(dtype), reg_covar=0)
    assert not any(by_difference)


def test_weights_a_ridge_a_constant_column_and_streaming(by_difference, force):
    X, weights = groups(n_rows=20_000), 1 + np.arange(20_000) % 7
    X[:, 3] = 2
    with context(memory_limit="2MB"):
        quick = fit(X, weights=weights, dynamic_range=10)[0]
    force(MixtureHeuristics, difference_min_launches=np.inf)
    plain = fit(X, weights=weights, dynamic_range=10)[0]
    assert by_difference == [True] * 6 + [False] * 6
    assert relative(quick.covariances_, plain.covariances_) < 1e-13

"""A GPU takes a batch of quick iterations before the host checks them. That changes no result."""

import numpy as np
import pytest

from clcluster import GaussianMixture
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.runtime import Session, force_profile
from tests.reference import SMALL_GPU, blobs, relative

pytestmark = [pytest.mark.thorough, pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def both_ways(session, monkeypatch, force):
    """Compares a batched fit with an unbatched one. Returns the first, and the size of each of its batches."""
    batches, read = [], Session.read

    def spy(session, buffer, shape, dtype, after=None, first=0):
        if after is not None and isinstance(shape, tuple) and not session.is_scratch:  # the status of a fit's batch
            batches.append(shape[0])
        return read(session, buffer, shape, dtype, after, first)

    def fit(X, **settings):
        with force_profile(**{} if session.profile.gpu else SMALL_GPU):
            with monkeypatch.context() as patch:
                patch.setattr(Session, "read", spy)
                batched = GaussianMixture(3, init_params="spaced", **settings).fit(X)
            force(MixtureHeuristics, batch_iterations=1)
            single = GaussianMixture(3, init_params="spaced", **settings).fit(X)
        assert batched.n_iter_ == single.n_iter_
        for name in ("weights_", "means_", "covariances_", "lower_bounds_"):
            assert relative(np.array(getattr(batched, name)), np.array(getattr(single, name))) < 1e-11
        return batched, batches

    return fit


@pytest.mark.parametrize("form", ["full", "tied", "diag"])
def test_a_fixed_number_of_iterations(both_ways, form):
    _, batches = both_ways(blobs(900, 3, 4), covariance_type=form, max_iter=21, tol=0)
    assert batches == [16, 5]


def test_convergence_within_a_batch(both_ways):
    model, batches = both_ways(blobs(900, 3, 3) + 30 * (np.arange(900) // 300)[:, None] * [1, 0, 0], tol=1e-13)
    assert model.converged_
    assert sum(batches) > model.n_iter_


def test_an_iteration_that_is_flagged_within_a_batch(both_ways):
    """The first component closes in on the saturated values, until its variance needs the floor."""
    X = blobs(900, 3, 4)
    X[:300, 0] = X[:, 0].max()
    model, batches = both_ways(X, reg_covar=0, max_iter=14, tol=0)
    assert batches == [14]
    assert model.covariances_[:, 0, 0].min() < 1e-10 < model.covariances_[:, 0, 0].max()

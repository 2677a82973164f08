"""The scatter that lists each component's rows, beside plain double precision."""

import numpy as np
import pytest
import sklearn.mixture

from clcluster import GaussianMixture
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.mixture.scatter import Scatter
from clcluster.runtime import force_profile
from tests.fits import FIXED_ITERATIONS

pytestmark = [FIXED_ITERATIONS, pytest.mark.optimised, pytest.mark.thorough]


@pytest.mark.parametrize(("apart", "is_compact"), [(3, True), (0.1, False)])
def test_it_is_taken_for_separate_components_and_keeps_their_digits(apart, is_compact, force, monkeypatch):
    """Columns range from 1e-3 to 1e5 and lie far from zero; one component has a hundredth of another's rows."""
    rng, (n_rows, n_features, k) = np.random.default_rng(0), (21_000, 33, 8)
    shares, scales = np.array([1, 100, 30, 30, 30, 30, 30, 30]) / 281, np.geomspace(1e-3, 1e5, n_features)
    means = rng.normal(0, apart, (k, n_features)) + 30
    X = ((means[rng.choice(k, n_rows, p=shares)] + rng.normal(size=(n_rows, n_features))) * scales).astype(np.float32)
    settings = {"max_iter": 2, "tol": 0, "reg_covar": 0, "weights_init": shares, "means_init": means * scales}
    settings["precisions_init"] = np.tile(np.diag(scales**-2), (k, 1, 1))
    launches, compact = [], Scatter._compact
    monkeypatch.setattr(Scatter, "_compact", lambda *given: launches.append(given) or compact(*given))
    force(MixtureHeuristics, compact_min_work=0)
    # With so little memory, a pass has several chunks.
    with force_profile(kind="gpu", many_registers=True, local_memory=48 << 10, compute_units=1, scratch_scale=1e-3):
        ours = GaussianMixture(k, **settings).fit(X)
    theirs = sklearn.mixture.GaussianMixture(k, init_params="random_from_data", **settings).fit(X.astype(float))
    assert (len(launches) > 2) == is_compact
    np.testing.assert_allclose(ours.weights_, theirs.weights_, rtol=1e-4)
    np.testing.assert_allclose(ours.means_ / scales, theirs.means_ / scales, atol=1e-4)
    np.testing.assert_allclose((ours.covariances_ - theirs.covariances_) / np.outer(scales, scales), 0, atol=1e-4)

"""The E-steps that multiply before they subtract, on data that would show it, against plain double precision."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from clcluster import GaussianMixture
from clcluster.mixture import em
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.runtime import Session, force_profile
from tests.reference import BIG_GPU, PlainMixture, blobs, log_joint, matrices, relative, start

pytestmark = [pytest.mark.thorough, pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")]
FULL, DIAGONAL = (17, 11), (26, 35)  # features and components


@pytest.fixture
def built(monkeypatch):
    """The names of the kernels that are asked for."""
    names, kernel = set(), Session.kernel
    monkeypatch.setattr(Session, "kernel", lambda *given, **values: names.add(given[1]) or kernel(*given, **values))
    return names


@pytest.fixture
def tensor_cores(session):
    """The device's own, if it has them."""
    with force_profile(**{} if session.profile.tensor_cores else BIG_GPU | {"tensor_cores": "simulated sm_90"}):
        yield


@pytest.fixture(params=["e_step_fp16", "e_step_centred"])
def centred_kernel(request):
    """The two that subtract one origin from the rows."""
    if request.param == "e_step_fp16":
        request.getfixturevalue("tensor_cores")
    with force_profile(**BIG_GPU if request.param == "e_step_centred" else {}):
        yield f"mixture/{request.param}"


@pytest.fixture(params=["e_step_expanded", "e_step_wide", "e_step"])
def diagonal_kernel(request, built, untuned):
    if request.param == "e_step" and untuned.gpu:
        pytest.skip("tests a CPU's kernels")
    if request.param == "e_step_expanded":
        request.getfixturevalue("tensor_cores")
    with force_profile(
        **{"e_step_wide": BIG_GPU, "e_step": {"kind": "cpu", "tensor_cores": ""}}.get(request.param, {})
    ):
        yield
    assert f"mixture/{request.param}" in built


class Drawn:
    """A model that is set by hand, rows from it, and their scores in double precision."""

    def __init__(self, shape, form, apart=1.0, shift=0.0, scales=1.0, narrowed=(), dtype=np.float32):
        (n_features, n_components), rng = shape, np.random.default_rng(0)
        means = rng.normal(0, apart, (n_components, n_features)) * scales + shift
        roots = np.eye(n_features) * rng.uniform(0.5, 1.5, (n_components, 1, n_features))
        if form == "full":
            roots += np.triu(rng.normal(0, 0.15, roots.shape), 1)
        roots[list(narrowed)] *= 1e-3
        roots *= scales
        labels = rng.integers(n_components, size=600)
        self.X = (means[labels] + np.einsum("ni,nij->nj", rng.normal(size=(600, n_features)), roots[labels])).astype(
            dtype
        )
        self.model = model = GaussianMixture(n_components, covariance_type=form)
        model.weights_, model.means_, factors = rng.dirichlet([5] * n_components), means, np.linalg.inv(roots)
        model.precisions_cholesky_ = factors if form == "full" else np.einsum("kii->ki", factors).copy()
        self._covariances = matrices(roots.transpose(0, 2, 1) @ roots, "full", n_components, n_features)

    def check(self, tolerance=3e-6):
        """Errors are judged by the terms of a score, since those can cancel."""
        scores = log_joint(self.X.astype(np.float64), self.model.weights_, self.model.means_, self._covariances)
        densities = logsumexp(scores, axis=1)
        sizes = np.abs(densities) + np.abs(np.linalg.slogdet(self._covariances)[1][scores.argmax(axis=1)])
        assert (np.abs(self.model.score_samples(self.X) - densities) / sizes).max() < tolerance
        np.testing.assert_array_equal(self.model.predict(self.X), scores.argmax(axis=1))
        return scores


SCALED = {
    "plain": {},
    "shifted": {"shift": 1e4},
    "cytometry": {"shift": 2e5, "scales": 300.0},
    "tiny": {"scales": 1e-9},
    "huge": {"scales": 1e12},
}


@pytest.mark.parametrize("scaling", [*SCALED, "unequal columns", "at the limits"])
def test_one_origin_on_badly_scaled_rows(scaling, centred_kernel, built):
    special = {"unequal columns": {"scales": np.logspace(-6, 6, FULL[0])}, "at the limits": {"apart": 4}}
    Drawn(FULL, "full", **(SCALED | special)[scaling]).check()
    assert centred_kernel in built


def test_rows_far_from_the_origin(centred_kernel, built):
    drawn = Drawn(FULL, "full")
    drawn.X[[3, 40, 41, 599]] *= np.array([[1e4], [1e5], [1e8], [1e12]], np.float32)
    drawn.check()
    assert centred_kernel in built


@pytest.mark.parametrize("beyond", [{"apart": 1e3}, {"narrowed": [4]}], ids=["far apart", "one narrow"])
def test_a_model_too_spread_for_one_origin_subtracts_each_mean(beyond, centred_kernel, built):
    Drawn(FULL, "full", **beyond).check()
    assert centred_kernel not in built


@pytest.mark.usefixtures("tensor_cores")
@pytest.mark.parametrize(("scale", "expanded"), [(3e-15, True), (1e-19, False), (1e-25, False)])
def test_a_column_too_narrow_to_square_subtracts_first(scale, expanded, built):
    Drawn(DIAGONAL, "diag", scales=np.r_[scale, np.ones(DIAGONAL[0] - 1)]).check()
    assert ("mixture/e_step_expanded" in built) == expanded


def test_a_fit_that_spreads_too_far_for_one_origin(centred_kernel, built):
    X = blobs(1500, FULL[0], 3, spread=1e3).astype(np.float32)
    arguments = start(X, 3)
    fitted = GaussianMixture(max_iter=4, tol=0, **arguments).fit(X)
    assert PlainMixture(X, 4, **arguments).error_of(fitted) < 1e-5
    assert built >= {centred_kernel, "mixture/e_step"}


@pytest.mark.usefixtures("diagonal_kernel")
@pytest.mark.parametrize("scaling", [*SCALED, "far apart", "some narrow"])
def test_diagonals_on_badly_scaled_rows(scaling):
    special = {"far apart": {"apart": 1e3}, "some narrow": {"narrowed": [0, 9, 34]}}
    Drawn(DIAGONAL, "diag", **(SCALED | special)[scaling]).check()


@pytest.mark.doubles
@pytest.mark.usefixtures("diagonal_kernel")
def test_diagonals_in_double_precision():
    Drawn(DIAGONAL, "diag", shift=1e5, narrowed=[3], dtype=np.float64).check(tolerance=1e-12)


@pytest.mark.usefixtures("diagonal_kernel")
def test_distant_components_that_overlap_keep_their_small_probabilities():
    drawn = Drawn(DIAGONAL, "diag")
    drawn.model.means_[::2, 0] += 3e3
    drawn.X[::2, 0] += 3e3
    expected = softmax(drawn.check(), axis=1)
    assert ((expected > 1e-35) & (expected < 1e-20)).any()
    np.testing.assert_allclose(drawn.model.predict_proba(drawn.X), expected, rtol=2e-4, atol=1e-36)


@pytest.mark.usefixtures("tensor_cores")
@pytest.mark.parametrize(("shape", "form"), [(FULL, "full"), (DIAGONAL, "diag")])
def test_of_equal_components_the_first_wins(shape, form):
    drawn = Drawn(shape, form)
    for values in (drawn.model.weights_, drawn.model.means_, drawn.model.precisions_cholesky_):
        values[[7, 8, 10]] = values[6]
    labels = set(drawn.model.predict(drawn.X).tolist())
    assert labels & {6, 7, 8, 10} == {6}


@pytest.mark.parametrize("form", ["full", "tied"])
def test_large_m_steps_on_the_device_equal_those_on_the_host(form, built, monkeypatch, force):
    X = blobs(900, 67, 2)
    settings = start(X, 2, form) | {"max_iter": 3, "tol": 0, "dynamic_range": 1.0}
    with force_profile(**BIG_GPU):
        with monkeypatch.context() as patch:
            patch.delattr(em.EM, "host_iteration")
            on_device = GaussianMixture(**settings).fit(X)
        force(MixtureHeuristics, device_m_step=False)
        on_host = GaussianMixture(**settings).fit(X)
    assert "mixture/factorise" in built
    for name in ("covariances_", "precisions_cholesky_", "lower_bounds_"):
        assert relative(getattr(on_device, name), getattr(on_host, name)) < 1e-11

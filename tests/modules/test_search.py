"""Planted modules are found whole, and unrelated genes give none."""

import numpy as np
import pytest
from scipy.stats import zscore
from sklearn.metrics import adjusted_rand_score

from clcluster.modules.heuristics import ModuleHeuristics
from clcluster.modules.peaks import climb
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.network import Network
from clcluster.workflow import read_genes
from tests.similarity.reference import UNDEFINED_IS_EXPECTED, planted_modules, reference_correlations

pytestmark = UNDEFINED_IS_EXPECTED


def modules(X, measure="pearson", signed=False, **options):
    return read_genes(X, transpose=False, counts=False).network(measure, signed=signed, **options).modules


def of_one_sign(X, planted):
    """Each gene is turned the way of the first of its module."""
    firsts = np.unique(planted, return_index=True)[1][planted - planted.min()]
    return X * np.sign(np.corrcoef(X)[np.arange(len(X)), firsts])[:, None]


@pytest.mark.parametrize("measure", ["pearson", "spearman", "bicor", "sssim"])
@pytest.mark.parametrize(
    ("sizes", "n_conditions", "n_strays"),
    [([50] * 6, 28, 0), ([50] * 6, 28, 600), ([400, 100, 30, 15], 20, 0), ([15] * 30, 24, 0), ([12] * 4, 24, 0)],
    ids=["equal", "among unrelated genes", "unequal", "many", "few genes"],
)
def test_planted_modules_are_recovered(sizes, n_conditions, n_strays, measure):
    X, planted = planted_modules(sizes, n_conditions, 0.3, n_strays)
    assert adjusted_rand_score(planted, modules(X, measure, reference="rms").labels) >= 0.95
    if measure != "sssim":
        assert adjusted_rand_score(planted, modules(of_one_sign(X, planted), measure, signed=True).labels) >= 0.95


@pytest.mark.parametrize("rule", [{"threshold": 0.7}, {"top": 100}, {"top": 1}], ids=str)
def test_so_they_are_from_other_networks(rule):
    X, planted = planted_modules([120, 60, 15], 28, 0.3)
    assert adjusted_rand_score(planted, modules(X, **rule).labels) >= 0.95


def test_so_they_are_with_missing_values_and_in_many_blocks(force):
    X, planted = planted_modules([30] * 20, 40, 0.3, 100)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    X[planted.argmin()] = np.nan
    whole = modules(X)
    assert adjusted_rand_score(planted, whole.labels) >= 0.95
    force(SimilarityHeuristics, steps_per_launch=1, resident_panels_fraction=0)
    force(ModuleHeuristics, max_copied_values=5000)
    parts = modules(X)
    np.testing.assert_array_equal(parts.labels, whole.labels)
    np.testing.assert_allclose(parts.eigengenes, whole.eigengenes, atol=1e-3)


def test_a_signed_network_parts_mirror_images_and_an_unsigned_one_gives_their_signs():
    X, planted = planted_modules([100], 28, 0.3)
    signs = np.repeat([1, -1], [70, 30])
    X = of_one_sign(X, planted) * signs[:, None]
    signed, unsigned = modules(X, signed=True), modules(X)
    np.testing.assert_array_equal(signed.labels, signs < 0)
    assert (signed.memberships > 0.8).all()
    np.testing.assert_array_equal([unsigned.labels, np.sign(unsigned.memberships)], [planted, signs])


def test_eigengenes_are_first_principal_components():
    X, _ = planted_modules([60, 25], 30, 0.8, 40)
    found = modules(X)
    assert len(found.eigengenes) == 2
    for label, eigengene in enumerate(found.eigengenes):
        own = X[found.labels == label]
        axis = np.linalg.svd(zscore(own, axis=1))[2][0]
        np.testing.assert_allclose(eigengene, zscore(axis * np.sign(axis @ eigengene), ddof=1), atol=1e-3)
        assert (np.diff(np.abs(found.memberships[found.members(label)])) <= 0).all()


@pytest.mark.parametrize("measure", ["pearson", "spearman", "bicor"])
def test_a_membership_is_the_correlation_with_the_eigengene(measure):
    X, _ = planted_modules([30, 20], 30, 0.3, 20)
    X[::3, 4] = np.nan
    found = modules(X, measure)
    expected = reference_correlations(X, found.eigengenes, measure)[np.arange(len(X)), found.labels]
    np.testing.assert_allclose(found.memberships, np.where(found.labels < 0, np.nan, expected), atol=1e-5)


def test_the_order_of_the_samples_changes_nothing():
    X, order = planted_modules([30, 20], 12, 0.6, 50)[0].round(), np.random.default_rng(0).permutation(12)
    first, second = (read_genes(values).network(signed=False) for values in (X, X[:, order]))
    np.testing.assert_array_equal(first.edges, second.edges)
    np.testing.assert_array_equal(first.modules.eigengenes[:, order], second.modules.eigengenes)
    assert first.labels.tolist() == second.labels.tolist() != [-1] * 100


def test_labels_go_by_size_and_small_modules_are_unassigned():
    X, planted = planted_modules([20, 40, 30], 28, 0.1)
    np.testing.assert_array_equal(modules(X, min_module_size=21).labels, np.array([-1, 0, 1])[planted])


def test_a_module_of_three_gets_the_shuffles_that_it_needs():
    X, planted = planted_modules([3], 40, 0.1, 30)
    np.testing.assert_array_equal(modules(X, min_module_size=3).labels, planted)


NOISE = {
    **{f"{n} samples": lambda rng, n=n: rng.normal(size=(1000, n)) for n in (3, 6, 28, 100)},
    "heavy tails": lambda rng: np.exp(2 * rng.normal(size=(1000, 20))),
    "mostly zeros": lambda rng: rng.poisson(0.05, (1000, 60)),
    "half missing": lambda rng: np.where(rng.random((1000, 16)) < 0.5, np.nan, rng.normal(size=(1000, 16))),
}


@pytest.mark.parametrize("kind", NOISE)
@pytest.mark.parametrize("min_size", [3, 10])
def test_unrelated_genes_have_no_modules(kind, min_size):
    found = modules(NOISE[kind](np.random.default_rng(0)), signed=True, min_module_size=min_size)
    assert (found.eigengenes.size, set(found.labels)) == (0, {-1})


def test_it_is_the_shuffling_that_rejects_genes_which_share_an_outlier(force):
    force(ModuleHeuristics, significance=2)
    assert len(modules(NOISE["heavy tails"](np.random.default_rng(0)), signed=True).sizes) >= 15


def test_a_real_module_is_found_beside_genes_that_share_an_outlier():
    X, planted = planted_modules([30], 20, 0.2)
    found = modules(np.r_[of_one_sign(X, planted), NOISE["heavy tails"](np.random.default_rng(0))], signed=True)
    assert (len(found.sizes), set(found.labels[:30])) == (1, {0})


def spoilt(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 30)) + rng.uniform(4, 12, (2000, 1))
    X[:, :2] += {"noisy": rng.normal(0, 4, (2000, 2)), "low": -X[:, :2] * [1, 0]}.get(kind, 0)
    return np.repeat(X[:700], 3, axis=0) if kind == "each gene thrice" else X


@pytest.mark.parametrize("kind", ["noisy", "low", "each gene thrice"])
@pytest.mark.parametrize("signed", [True, False])
def test_spoilt_samples_and_repeated_genes_make_no_module(kind, signed):
    assert len(modules(spoilt(kind), signed=signed).sizes) == 0


def test_a_repeated_sample_is_refused():
    with pytest.raises(ValueError, match="very same values: column3 and column31; leave one of each out"):
        modules(spoilt("")[:, [*range(30), 2]])


def test_a_weak_module_is_not_found_in_parts():
    X, planted = planted_modules([200, 100], 100, 2, 2000)
    found = modules(X)
    assert [np.bincount(planted[found.members(label)] + 1).argmax() - 1 for label in range(len(found.sizes))] == [0, 1]


def test_modules_whose_eigengenes_correlate_by_two_thirds_stay_apart():
    rng, planted = np.random.default_rng(0), np.repeat(range(4), [60, 50, 40, 30])
    profiles = rng.normal(size=(4, 200)) + 2**0.5 * rng.normal(size=200)
    np.testing.assert_array_equal(modules(profiles[planted] + rng.normal(size=(180, 200))).labels, planted)


def test_genes_climb_to_the_denser_neighbour_that_they_are_most_like():
    edges = np.array([(0, 1, 0.9), (1, 2, 0.8), (2, 3, 0.1), (3, 4, 0.7), (4, 5, 0.6), (5, 6, -0.9)])
    network = Network(edges[:, 0].astype(int), edges[:, 1].astype(int), edges[:, 2])
    assert climb(network, network.scores, 8, 2).tolist() == [1, 1, 1, 4, 4, 4, 6, 7]

"""UMAP's graph beside a plain one, and what its embedding keeps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.manifold import spectral_embedding
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import clcluster
from benchmarks.accuracy import embedded_sets, embedding_quality
from clcluster import UMAP
from clcluster.check.nearest import fuzzy_graph
from clcluster.manifold.layout import fit_curve
from clcluster.runtime import force_profile

RNG = np.random.default_rng(0)
GROUPS = np.arange(600) % 6
ISLANDS = np.float32(RNG.normal(size=(600, 5)) + 40 * RNG.normal(size=(6, 5))[GROUPS])
DIGITS, NUMBERS = load_digits(return_X_y=True)

# What `embedding_quality` gives for umap-learn 0.6.1 with its defaults: trustworthiness, and a classifier's accuracy.
UMAP_LEARN = {"digits": (0.9869, 0.987), "mnist": (0.9594, 0.919), "hipc": (0.9747, 0.939)}


def assert_as_good_as_umap_learn(name, X, labels):
    scores = [embedding_quality(X, labels, UMAP(random_state=seed).fit_transform(X)) for seed in range(3)]
    trust, accuracy = np.median(scores, axis=0)
    assert trust > UMAP_LEARN[name][0] - 0.005
    assert accuracy > UMAP_LEARN[name][1] - 0.01


def assert_apart(embedding, groups):
    """Each point's nearest is of its own group."""
    distances = cdist(embedding, embedding) + np.diag(np.full(len(embedding), np.inf))
    assert_array_equal(groups[distances.argmin(axis=1)], groups)


def test_digits():
    assert_as_good_as_umap_learn("digits", np.float32(DIGITS), NUMBERS)


@pytest.mark.shared
def test_mnist_and_t_cells(shared):
    sets = embedded_sets(shared / "data")
    for name in "mnist", "hipc":
        assert_as_good_as_umap_learn(name, *sets[name])


@pytest.mark.parametrize("scale", [1, 1e-12, 1e10])
@pytest.mark.parametrize("n_neighbors", [3, 15, 200])
def test_the_graph_is_the_fuzzy_union_at_any_scale(n_neighbors, scale):
    rows = np.float32(np.random.default_rng(1).normal(size=(600, 5)) * scale)
    graph = UMAP(n_neighbors, n_epochs=0).fit(rows).graph_
    assert_allclose(graph.toarray(), fuzzy_graph(np.float64(rows) / scale, n_neighbors), atol=2e-3)
    assert graph.has_canonical_format
    assert (graph != graph.T).nnz == 0


def test_the_curve_has_the_published_parameters():
    assert fit_curve(0.1, 1) == pytest.approx((1.577, 0.895), abs=1e-3)
    assert fit_curve(0.001, 1) == pytest.approx((1.929, 0.7915), abs=1e-3)


@pytest.mark.parametrize(
    "init", ["spectral", "pca", "random", ISLANDS[:, :2]], ids=["spectral", "pca", "random", "array"]
)
def test_parts_that_no_edge_joins_stay_apart(init):
    assert_apart(UMAP(init=init, random_state=0).fit_transform(ISLANDS), GROUPS)


def test_the_spectral_start_is_close_to_the_graphs_spectral_embedding():
    def likeness(init):
        model = UMAP(init=init, n_epochs=0, random_state=0).fit(np.float32(DIGITS))
        planes = model.embedding_, spectral_embedding(np.float64(1) * model.graph_, n_components=2, random_state=0)
        return np.cos(subspace_angles(*(plane - plane.mean(axis=0) for plane in planes))).min()

    assert likeness("pca") < 0.5 < 0.9 < likeness("spectral")


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("n_distinct", [1, 6, 60])
def test_copies_of_rows(n_distinct, metric):
    embedding = UMAP(metric=metric, random_state=0).fit_transform(ISLANDS[np.arange(600) % n_distinct])
    assert np.abs(embedding).max() < 100
    assert_apart(embedding, GROUPS % n_distinct)


@pytest.mark.parametrize(("n_rows", "n_features", "n_components"), [(2, 1, 2), (3, 5, 1), (14, 1, 7)])
def test_the_least_rows_and_features(n_rows, n_features, n_components):
    with pytest.warns(UserWarning, match=f"so n_neighbors is {n_rows} and not 15"):
        model = UMAP(n_components=n_components).fit(ISLANDS[:n_rows, :n_features])
    assert np.isfinite(model.embedding_).all()
    assert np.isfinite(model.transform(ISLANDS[20:25, :n_features])).all()
    assert model.embedding_.shape == (n_rows, n_components)


def test_a_seed_gives_the_same_bits_however_the_work_is_cut():
    first, other = (UMAP(n_epochs=20, random_state=seed).fit_transform(DIGITS[:1200]) for seed in (0, 1))
    with force_profile(unit_size=1e-5, long_launches=False):
        assert_array_equal(UMAP(n_epochs=20, random_state=0).fit_transform(DIGITS[:1200]), first)
    assert not np.allclose(first, other)


def test_new_rows_land_among_their_kind_whatever_their_batch(tmp_path):
    model, new = UMAP(random_state=0).fit(DIGITS[::2]), DIGITS[1::2]
    places = model.transform(new)
    accuracy = KNeighborsClassifier(15).fit(model.embedding_, NUMBERS[::2]).score(places, NUMBERS[1::2])
    assert accuracy > 0.947  # umap-learn 0.6.1's median over eight seeds
    assert_array_equal(model.transform(DIGITS[::2]), model.embedding_)
    assert_array_equal(model.transform(new[700:650:-1]), places[700:650:-1])
    with force_profile(scratch_scale=1e-5):
        assert_array_equal(model.transform(new), places)
    clcluster.save(model, tmp_path / "model")
    assert_array_equal(clcluster.load(tmp_path / "model").transform(new), places)


def test_a_larger_min_dist_spreads_the_points():
    def typical_gap(min_dist):
        embedding = UMAP(min_dist=min_dist, random_state=0).fit_transform(ISLANDS)
        return np.median(np.sort(cdist(embedding, embedding))[:, 5])

    assert typical_gap(0.8) > 2 * typical_gap(0)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"min_dist": 2}, ValueError, "must not exceed spread"),
        ({"init": np.zeros((600, 3))}, ValueError, r"init should have the shape \(600, 2\)"),
        ({"n_neighbors": 1}, ValueError, "n_neighbors"),
        ({"metric": "jaccard"}, ValueError, "'correlation'"),
    ],
)
def test_bad_settings_are_refused(settings, error, message):
    with pytest.raises(error, match=message):
        UMAP(**settings).fit(ISLANDS)


def test_a_graph_too_large_is_refused_before_the_search():
    with force_profile(max_allocation=1 << 20), pytest.raises(MemoryError, match="place the rest with transform"):
        UMAP(500).fit(ISLANDS)


def test_progress_is_shown(capsys):
    UMAP(n_epochs=7, verbose=1).fit(ISLANDS)
    assert "7/7" in capsys.readouterr().err


@pytest.mark.doubles
@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:X has only")
@parametrize_with_checks([UMAP(n_epochs=5)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.doubles
@pytest.mark.parametrize("place", [0, 4999])
def test_a_wild_row_spoils_no_other(place):
    rows = np.tile(np.float64(ISLANDS), (9, 1))[:5000] + np.random.default_rng(0).normal(size=(5000, 5))
    rows[place] = 1e100
    assert_apart(UMAP(n_epochs=50, random_state=0).fit_transform(rows)[1:600], GROUPS[1:])

"""Groups of units, and the way from them to rows."""

import pickle
from itertools import combinations
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from clcluster import SOM, context, load, save
from clcluster.estimator import metaclusters
from clcluster.estimator.heuristics import MetaclusterHeuristics
from clcluster.nearest.heuristics import NearestHeuristics
from tests.reference import blobs

DATA = Path(__file__).parents[1] / "data"


def on_units(vectors, counts):
    """A map of exactly these vectors, each with so many rows."""
    vectors = np.asarray(vectors, float).reshape(len(counts), -1)
    return SOM((1, len(vectors)), init=vectors, n_epochs=0).fit(vectors.repeat(counts, axis=0))


@pytest.mark.parametrize("radius", [None, (5, 0.5)])
def test_no_group_is_spent_on_the_empty_units_between_blobs(radius, tmp_path):
    table = np.loadtxt(DATA / "five_blobs.csv", delimiter=",", skiprows=1)
    som = SOM(radius=radius).fit(table[:, :3])
    assert not som.hits(table[:, :3]).all()
    save(som, tmp_path / "model")
    for model in som, load(tmp_path / "model"), pickle.loads(pickle.dumps(som)):
        assert adjusted_rand_score(table[:, 3], model.metacluster(5, som.labels_)) == 1
        for n in 5, 9, 20:
            assert set(model.metacluster(n)[som.labels_]) == set(range(n))


def test_there_are_no_more_groups_than_units_with_rows():
    assert on_units([0, 1, 2, 50, 99], [9, 9, 0, 0, 9]).metacluster(4).tolist() == [0, 1, 1, 1, 2]


def test_groups_are_those_of_average_linkage_over_rows():
    vectors, counts = blobs(25, 3, 2), np.random.default_rng(0).integers(1, 30, 25)
    distances = cdist(vectors, vectors) / np.sqrt(1 + 4 * (1 / counts + 1 / counts[:, None]))
    model, groups = on_units(vectors, counts), np.arange(25)

    def between(pair):
        first, second = (counts * (groups == group) for group in pair)
        return first @ distances @ second / first.sum() / second.sum()

    for n in range(24, 0, -1):
        kept, gone = min(combinations(set(groups), 2), key=between)
        groups[groups == gone] = kept
        assert adjusted_rand_score(model.metacluster(n), groups) == 1


def test_a_stray_row_takes_a_group_only_if_it_is_far_away():
    assert on_units([0, 10, 25], [500, 500, 1]).metacluster(2).tolist() == [0, 1, 1]
    assert on_units([0, 10, 25], [500, 500, 30]).metacluster(2).tolist() == [0, 0, 1]
    assert on_units([0, 10, 40], [500, 500, 1]).metacluster(2).tolist() == [0, 0, 1]


@pytest.mark.parametrize("centres", [np.zeros((40, 2)), np.eye(40), np.arange(40.0)[:, None]])
def test_ties_still_give_every_group(centres):
    for n in 1, 7, 39:
        assert len(set(metaclusters.metacluster(centres, n, sizes=np.full(40, 3.0)))) == n


@pytest.mark.parametrize("max_sums", [0, 1024], ids=["unfused", "fused"])
def test_units_are_sized_by_the_rows_of_the_best_map(max_sums, force):
    force(NearestHeuristics, fused_max_sums=max_sums)
    X, weights = blobs(600, 3, 4), np.arange(600) % 4
    X[::5, 1] = np.nan
    model = SOM((3, 4), init=np.nan_to_num([X[:12] + 50, X[:12]]), n_maps=2, n_epochs=1, radius=(0, 0))
    model.fit(X, sample_weight=weights)
    assert model.quantization_errors_.argmin() == 1
    np.testing.assert_allclose(model._unit_sizes, np.bincount(model.labels_, weights, 12))


def test_streamed_rows_size_the_units_too():
    with context(memory_limit=1 << 20):
        model = SOM((3, 4), n_epochs=2).fit(blobs(30_000, 3, 4))
    np.testing.assert_array_equal(model._unit_sizes, np.bincount(model.labels_, minlength=12))


@pytest.mark.parametrize("scale", [1, 1e-30, 1e305])
def test_rows_without_weight_get_no_group_of_their_own(scale):
    vectors = np.array([[0.0], [10], [21], [500]])
    weights = np.repeat([1, 1, 1, 0], [5000, 5000, 30, 50]) * scale
    model = SOM((1, 4), init=vectors, n_epochs=0).fit(vectors.repeat([5000, 5000, 30, 50], 0), sample_weight=weights)
    assert model.metacluster(2).tolist() == [0, 0, 1, 1]


def test_a_model_saved_without_sizes_links_every_unit_once():
    model = load(DATA / "models/SOM.clcluster").set_params(metric="euclidean")
    model.codebook_ = blobs(42, 4, 1)
    expected = fcluster(linkage(model.codebook_, "average"), 9, "maxclust")
    assert adjusted_rand_score(model.metacluster(9), expected) == 1


def test_a_row_without_a_unit_has_no_group():
    model = on_units([0, 1, 50], [9, 9, 9])
    with pytest.warns(UserWarning, match="nothing but NaN"):
        labels = model.predict([[49], [np.nan], [1]])
    assert model.metacluster(2, labels).tolist() == [1, -1, 0]
    lazy = model.metacluster(2, da.from_array(labels, 2))
    assert lazy.compute(scheduler="sync").tolist() == [1, -1, 0]


@pytest.mark.parametrize("labels", [[3], [-2], [0.5], [True]])
def test_labels_of_no_unit_are_refused(labels):
    with pytest.raises(ValueError, match="labels must be whole numbers from -1 to 2"):
        metaclusters.regroup(labels, [0, 0, 1])


def test_a_large_map_links_a_sample_of_its_units(force):
    force(MetaclusterHeuristics, max_linked_centres=50)
    model = on_units(np.arange(400)[:, None] % 4 * 100 + blobs(400, 3, 1) + 1e9, [1] * 400)
    np.testing.assert_array_equal(model.metacluster(4), np.arange(400) % 4)
    assert len(set(model.metacluster(120))) == 120


def test_a_large_map_keeps_a_lone_unit_apart_unless_it_is_empty(force):
    force(MetaclusterHeuristics, max_linked_centres=20)
    for unit in range(0, 400, 57):
        lone = np.arange(400) == unit
        vectors = blobs(400, 1, 1) + 1000 * lone[:, None]
        groups = on_units(vectors, [1] * 400).metacluster(2)
        assert (groups == groups[unit]).sum() == 1
        assert set(on_units(vectors, 1 - lone).metacluster(2)[~lone]) == {0, 1}

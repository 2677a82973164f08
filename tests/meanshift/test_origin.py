"""A column's offset does not take its digits."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

from clcluster import MeanShift, PrecisionWarning, estimate_bandwidth
from clcluster.core.columns import Named
from tests.meanshift.reference import blobs

pytestmark = pytest.mark.filterwarnings("error")

UTM = np.loadtxt(Path(__file__).parents[1] / "data/utm.csv", delimiter=",", skiprows=1)
X, KINDS = UTM[:, :3], UTM[:, 3]


@pytest.mark.parametrize(
    "settings",
    [{}, {"bandwidth": "auto"}, {"bin_seeding": True}, {"seeds": X[::5]}, {"assign": "basin"}],
    ids=lambda settings: str(list(settings)),
)
def test_map_coordinates_in_single_precision(settings):
    model = MeanShift(**{"bandwidth": 0.08, **settings}, precision="single").fit(X)
    assert (len(model.cluster_centers_), adjusted_rand_score(KINDS, model.labels_)) == (4, 1)
    means = [X[model.labels_ == label].mean(axis=0) for label in range(4)]
    assert_allclose(model.cluster_centers_, means, rtol=0, atol=0.01)
    assert np.linalg.norm(model.points_[:, None] - model.cluster_centers_, axis=2).min(axis=1).max() < 0.08
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.labels_)


@pytest.mark.parametrize("size", [4, 6.5])
def test_bins_lie_where_scikit_learn_puts_them(size):
    """With a size of 4, a quarter of these whole numbers lie midway between two bins."""
    rows = (10 * blobs(300, 2)).round() + np.array([100_001, -70_006])
    expected = cluster.get_bin_seeds(rows, size)
    model = MeanShift(bandwidth=size, bin_seeding=True, cutoff=0.01, max_iter=0, precision="single").fit(rows)
    assert model._origin.all()
    assert_allclose(model.points_, expected, rtol=0, atol=0.02)


@pytest.mark.parametrize("precision", ["auto", "single"])
@pytest.mark.parametrize("assign", ["nearest", "basin"])
def test_nanosecond_times_keep_their_last_digits(precision, assign):
    steps = np.random.default_rng(0).integers(-3, 4, (200, 1)) + np.arange(200)[:, None] % 2 * 40
    times = steps + 1_700_000_000_123_456_789
    model = MeanShift(bandwidth=10, assign=assign, seeds=times[:20], precision=precision).fit(times)
    assert adjusted_rand_score(np.arange(200) % 2, model.labels_) == 1
    assert_array_equal(model.predict(times), model.labels_)


@pytest.mark.parametrize("n_samples", [None, 100])
def test_the_estimate_does_not_depend_on_an_offset(n_samples):
    rows = blobs(300, 2)
    expected = estimate_bandwidth(rows, n_samples=n_samples)
    found = estimate_bandwidth(rows + np.array([1.7e9, 0]), n_samples=n_samples, precision="single")
    assert found == pytest.approx(expected, rel=1e-5)


@pytest.mark.doubles
def test_a_files_rows_go_to_double_precision_where_single_is_coarse_for_the_bandwidth():
    """Two close rows are too few to show in a survey of the column."""
    rows = np.r_[np.linspace(-1e6, 1e6, 100), 987_654 + np.array([0, 0.02])][:, None]
    model = MeanShift(bandwidth=0.005).fit(Named(rows, ["a"]))
    assert len(model.cluster_centers_) == 102
    assert_array_equal(model.predict(Named(rows, ["a"])), model.labels_)
    with pytest.warns(PrecisionWarning, match="coarse for a bandwidth"):
        MeanShift(bandwidth=0.005, precision="single").fit(rows)

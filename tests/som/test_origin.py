"""A column's offset does not take its digits."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from clcluster import SOM, load, save
from tests.reference import blobs
from tests.som.reference import distances

pytestmark = pytest.mark.filterwarnings("error")

OFFSET = np.array([1.7e9, 0, -5e6])


def test_map_coordinates_in_single_precision(tmp_path):
    table = np.loadtxt(Path(__file__).parents[1] / "data/utm.csv", delimiter=",", skiprows=1)
    save(SOM(precision="single").fit(table[:, :3]), tmp_path / "model")
    model = load(tmp_path / "model")
    assert_array_equal(model.predict(table[:, :3]), model.labels_)
    assert adjusted_rand_score(table[:, 3], model.metacluster(4, model.labels_)) == 1


@pytest.mark.parametrize("init", ["pca", "random", "given"])
def test_an_offset_moves_the_maps_and_changes_nothing_else(init):
    X = blobs(600, 3, 4)
    X[20::9, 0] = np.nan

    def fit(offset, precision):
        start = X[:12] + offset if init == "given" else init
        return SOM((3, 4), init=start, n_maps=2, n_epochs=1, random_state=0, precision=precision).fit(X + offset)

    model, expected = fit(OFFSET, "single"), fit(0, "double")
    assert_allclose(model.codebooks_ - OFFSET, expected.codebooks_, rtol=0, atol=1e-4)
    assert_allclose(model.transform(X + OFFSET), expected.transform(X), rtol=0, atol=1e-4)
    for number in 0, 1:
        assert_array_equal(model.predict(X + OFFSET, map=number), expected.predict(X, map=number))


@pytest.mark.parametrize("precision", ["single", "double"])
def test_nanosecond_times_keep_their_last_digits(precision):
    kinds = np.arange(300) % 3
    times = (np.random.default_rng(0).integers(-3, 4, 300) + 40 * kinds + 1_700_000_000_123_456_789)[:, None]
    model = SOM((2, 3), precision=precision).fit(times)
    assert adjusted_rand_score(kinds, model.metacluster(3, model.predict(times))) == 1


@pytest.mark.parametrize("fitted_by", ["cosine", "euclidean"])
def test_directions_are_from_the_callers_zero(fitted_by):
    X = blobs(300, 3, 4) + np.array([3e4, 0, 0])
    model = SOM((2, 3), metric=fitted_by, precision="single").fit(X).set_params(metric="cosine")
    new = blobs(50, 3, 4)
    assert_allclose(model.transform(new), distances(new, model.codebook_, "cosine"), rtol=0, atol=1e-6)

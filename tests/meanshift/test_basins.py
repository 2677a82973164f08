"""New rows are labelled by the rule that labelled the training rows."""

import pickle

import dask.array as da
import numpy as np
import pyopencl.array as cl_array
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import norm

from clcluster import MeanShift, context, load, save
from clcluster.meanshift.estimator import restore_training_rows

# The wide cluster's right tail is nearer to the narrow cluster's mode, but climbs to the left.
X = np.r_[norm.ppf(np.linspace(0.01, 0.99, 400), 0, 2), np.linspace(6.9, 7.1, 100)][:, None]
BASINS = np.repeat([0, 1], [400, 100])


def by_basin(**settings):
    return MeanShift(**{"bandwidth": 1.5, "assign": "basin", **settings})


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"precision": "single"},
        {"bin_seeding": True},
        {"seeds": [[1]], "cluster_all": False},
        {"kernel": "gaussian", "bandwidth": 0.6},
    ],
    ids=str,
)
def test_the_training_rows_get_their_labels_from_any_copy_of_the_model(settings, tmp_path):
    rows = X.copy()
    model = by_basin(**settings).fit(rows)
    rows[:] = 0
    assert model.labels_[399] == model.labels_[0] != model.labels_[400]
    save(model, tmp_path / "model")
    for copy in model, pickle.loads(pickle.dumps(model)), load(tmp_path / "model"):
        assert_array_equal(copy.predict(X), model.labels_)
        assert_array_equal(copy.label(X[::-7]), model.labels_[::-7])


def test_new_rows_climb_the_training_density_and_not_their_own():
    new = np.r_[np.full((50, 1), 4.3), [[6.2], [100]]]
    assert_array_equal(by_basin().fit(X).predict(new), [0] * 50 + [1, 1])
    assert_array_equal(by_basin(cluster_all=False).fit(X).predict(new), [0] * 50 + [1, -1])
    assert_array_equal(by_basin(cluster_all=False).fit(X).predict([[100]]), [-1])


def test_the_density_keeps_its_weights():
    model = by_basin().fit(X, sample_weight=np.abs(X[:, 0] - 4) > 2)  # the tail has nothing to climb
    assert model.labels_[399] == model.labels_[400]
    assert_array_equal(model.predict(X), model.labels_)


def test_rows_on_the_device_on_dask_and_in_batches(queue):
    on_device = cl_array.to_device(queue, X)
    model = by_basin().fit(on_device)
    assert_array_equal(model.predict(on_device), BASINS)
    assert_array_equal(model.predict(da.from_array(X, 170)).compute(scheduler="sync"), BASINS)
    many = np.tile(X, (100, 1))
    with context(memory_limit=1 << 20):
        assert_array_equal(model.predict(many), np.tile(BASINS, 100))
        many[40_000] = np.nan
        with pytest.raises(ValueError, match="NaN, first in row 40000"):
            model.predict(many)


def test_a_model_without_its_rows_takes_the_nearest_mode_until_it_is_given_them():
    fitted, model = by_basin().fit(X), by_basin()
    model.cluster_centers_, model.bandwidth_ = fitted.cluster_centers_, fitted.bandwidth_
    assert model.predict(X)[399] == 1
    restore_training_rows(model, X)
    assert_array_equal(model.predict(X), BASINS)


def test_only_a_fit_by_basin_keeps_the_rows():
    assert by_basin().fit(X).set_params(assign="nearest").fit(X)._training_rows is None


def test_label_leaves_far_rows_out_where_scikit_learns_predict_does_not():
    model = MeanShift(bandwidth=1.5, cluster_all=False).fit(X)
    assert model.labels_.min() == -1
    assert_array_equal(model.label(X), model.labels_)
    assert model.predict(X).min() == 0

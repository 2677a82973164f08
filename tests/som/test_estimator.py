"""SOM as a scikit-learn estimator: its starts, its measures, and what it refuses."""

import pickle

import numpy as np
import pandas as pd
import pyopencl.array as cl_array
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.utils import estimator_checks

from clcluster import SOM
from tests.reference import blobs
from tests.som.reference import distances, train, unit_distances


@pytest.mark.doubles
@estimator_checks.parametrize_with_checks([SOM(), SOM((2, 3), n_epochs=3)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    ["dataframe_column_names_consistency", "transformer_get_feature_names_out_pandas", "set_output_transform_pandas"],
)
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_names_of_columns(check):
    getattr(estimator_checks, f"check_{check}")("SOM", SOM((2, 3), n_epochs=2))


def test_a_seed_gives_the_same_bits_to_a_clone_and_a_pickle():
    X = blobs(3000, 4, 3).astype(np.float32)
    model = SOM((4, 5), init="random", n_maps=3, random_state=0).fit(X)
    np.testing.assert_array_equal(clone(model).fit(X).codebooks_, model.codebooks_)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.labels_)
    assert not np.array_equal(clone(model).set_params(random_state=1).fit(X).codebooks_, model.codebooks_)


def test_rows_on_the_device(queue):
    X = blobs(900, 4, 3).astype(np.float32)
    np.testing.assert_array_equal(SOM((3, 4)).fit(cl_array.to_device(queue, X)).codebook_, SOM((3, 4)).fit(X).codebook_)


def test_one_epoch_is_one_finite_update_at_the_first_radius():
    X = np.random.default_rng(0).random((500, 3)).astype("f4")
    start = SOM((5, 6), n_epochs=0).fit(X).codebook_
    expected, _ = train(X, start, unit_distances((5, 6)), (3, 3), 1)
    np.testing.assert_allclose(SOM((5, 6), n_epochs=1, radius=(3, 1)).fit(X).codebook_, expected, rtol=1e-5)


def test_stored_bmus_and_errors_belong_to_the_stored_codebook():
    X = np.random.default_rng(0).random((2000, 7))
    model = SOM((6, 8), lattice="hexagonal", toroid=True, n_epochs=3).fit(X)
    np.testing.assert_array_equal(model.labels_, model.predict(X))
    np.testing.assert_array_equal(model.labels_, model.transform(X).argmin(1))
    error = distances(X, model.codebook_).min(1).mean()
    found = [model.quantization_errors_[0], model.history_[-1], model.quantization_error(X), -model.score(X)]
    np.testing.assert_allclose(found, error, rtol=1e-12)


def tilted(n_features=5):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(n_features, n_features)))[0]
    return rng.normal(size=(400, n_features)) * np.r_[0.1, 9, 0.1, 3, [0.1] * (n_features - 4)] @ axes + 1000, axes


@pytest.mark.parametrize(("n_features", "dtype"), [(5, np.float64), (5, np.float32), (301, np.float32)])
@pytest.mark.parametrize("shape", [(4, 7), (7, 4)])
def test_the_pca_start_spans_the_two_largest_components(shape, n_features, dtype):
    X, axes = tilted(n_features)
    grid = SOM(shape, n_epochs=0).fit(X.astype(dtype)).codebook_.astype(np.float64).reshape(*shape, -1)
    grid = grid if shape[0] > shape[1] else grid.transpose(1, 0, 2)
    np.testing.assert_allclose(grid.mean((0, 1)), X.mean(0), rtol=2e-7)
    _, lengths, components = np.linalg.svd((X - X.mean(0)) / len(X) ** 0.5, full_matrices=False)
    for side, length, component, axis in zip(
        [grid[-1, 0], grid[0, -1]], lengths, components, axes[[1, 3]], strict=False
    ):
        assert abs((side - grid[0, 0]) @ component) == pytest.approx(2 * length, rel=1e-4)
        assert abs(component @ axis) > 0.99


def test_weights_count_as_repeats_in_the_pca_start():
    X, counts = tilted()[0], np.arange(400) % 4
    weighted = SOM((3, 4), n_epochs=0).fit(X, sample_weight=counts)
    np.testing.assert_allclose(weighted.codebook_, SOM((3, 4), n_epochs=0).fit(X.repeat(counts, 0)).codebook_)


@pytest.mark.parametrize("init", ["pca", "random"])
@pytest.mark.parametrize("X", [tilted()[0][:1], tilted()[0][:, :1], np.ones((9, 3)), np.zeros((9, 3))])
def test_degenerate_rows_give_a_codebook_within_them(X, init):
    codebook = SOM(init=init).fit(X).codebook_
    assert (codebook >= X.min(0) - 1e-9).all()
    assert (codebook <= X.max(0) + 1e-9).all()


def test_maps_after_the_first_start_from_distinct_rows_of_non_zero_weight():
    X = blobs(200, 3, 2)
    model = SOM((4, 5), n_epochs=0, n_maps=3, random_state=0).fit(X, sample_weight=np.arange(200) % 2)
    np.testing.assert_allclose(model.codebooks_[0].mean(0), X[1::2].mean(0))
    chosen = [{X.tolist().index(vector) for vector in codebook.tolist()} for codebook in model.codebooks_[1:]]
    assert chosen[0] != chosen[1]
    assert all(len(rows) == 20 and all(row % 2 for row in rows) for rows in chosen)


def test_starts_leave_missing_values_out():
    X = blobs(600, 3, 2) + 1e6
    X[::3, 1] = X[1::7, 2] = np.nan
    np.testing.assert_allclose(SOM(n_epochs=0).fit(X).codebook_.mean(0), np.nanmean(X, 0), rtol=1e-13)
    assert np.abs(SOM(n_epochs=0, init="random").fit(X).codebook_ - 1e6).max() < 20


def test_a_row_without_values_has_no_unit_and_no_say():
    X = blobs(300, 3, 2)
    holed = np.insert(X, [5, 9], np.nan, axis=0)
    with pytest.warns(UserWarning, match=r"2 row\(s\) of nothing but NaN, first row 5"):
        model = SOM((3, 3), init=X[:9]).fit(holed)
    expected = SOM((3, 3), init=X[:9]).fit(X)
    np.testing.assert_allclose(model.codebook_, expected.codebook_)
    np.testing.assert_array_equal(model.labels_, np.insert(expected.labels_, [5, 9], -1))
    np.testing.assert_array_equal(model.hits(holed), expected.hits(X))
    assert model.quantization_error(holed) == pytest.approx(expected.quantization_error(X))
    assert model.topographic_error(holed) == pytest.approx(expected.topographic_error(X))
    assert np.isnan(model.transform(holed)[5]).all()


def test_zero_vectors_are_at_right_angles_to_everything():
    model = SOM((1, 3), metric="cosine", init=[[1.0, 0], [0, 0], [-2, 0]], n_epochs=0).fit([[0.0, 0], [3, 0]])
    np.testing.assert_allclose(model.transform([[0.0, 0], [3, 0]]), [[1, 1, 1], [0, 1, 2]], atol=1e-15)
    assert model.labels_.tolist() == [2, 0]


@pytest.mark.parametrize("shape", [(4, 5), (2, 2), (2, 1), (6, 2)])
@pytest.mark.parametrize("toroid", [False, True])
@pytest.mark.parametrize("lattice", ["rectangular", "hexagonal"])
@pytest.mark.parametrize("given", [False, True], ids=["regular", "by distances"])
def test_measures_of_a_map(given, lattice, toroid, shape):
    X, apart = blobs(700, 4, 3), unit_distances(shape, lattice, toroid)
    options = {"unit_distances": 3 * apart} if given else {"lattice": lattice, "toroid": toroid}
    model = SOM(shape, init="random", n_epochs=0, random_state=0, **options).fit(X)
    near, order = (apart > 0) & (apart < 1.5), distances(X, model.codebook_).argsort(1)
    errors, weights = ~near[order[:, 0], order[:, 1]], np.arange(len(X))
    assert model.topographic_error(X) == pytest.approx(errors.mean())
    assert model.topographic_error(X, weights) == pytest.approx(np.average(errors, weights=weights))
    np.testing.assert_array_equal(model.hits(X), np.bincount(order[:, 0], minlength=len(apart)).reshape(shape))
    expected = (distances(model.codebook_, model.codebook_) * near).sum(1) / near.sum(1)
    np.testing.assert_allclose(model.umatrix(), expected.reshape(shape))


@pytest.mark.parametrize("metric", ["cosine", "manhattan"])
def test_the_umatrix_is_in_the_maps_metric(metric):
    start = blobs(2, 4, 1) * 1e-18
    model = SOM((1, 2), metric=metric, init=start, n_epochs=0).fit(start)
    np.testing.assert_allclose(model.umatrix(), distances(start, start, metric)[0, 1])


def test_one_unit_has_no_topographic_error_and_a_flat_umatrix():
    model = SOM((1, 1)).fit(X := blobs(50, 2, 1))
    assert (model.topographic_error(X), model.umatrix().tolist(), model.metacluster(1).tolist()) == (0, [[0]], [0])


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1e-21), (np.float64, 1e-170)])
def test_rows_too_small_to_square_are_refused(dtype, scale):
    with pytest.raises(ValueError, match="too small to square"):
        SOM((2, 2)).fit((blobs(50, 3, 2) * scale).astype(dtype))


def test_a_map_of_250_by_250_units():
    X = np.random.default_rng(0).random((300, 2)).astype(np.float32)
    model = SOM((250, 250), n_epochs=2, radius=(20, 0)).fit(X)
    assert model.history_[1] < model.history_[0] / 3
    assert model.umatrix().shape == (250, 250)
    assert len(set(model.metacluster(7))) == 7


def test_ten_thousand_features():
    X = blobs(40, 10_000, 4).astype(np.float32)
    model = SOM((2, 2), radius=(1, 0), n_epochs=5, init=X[:4]).fit(X)
    expected, _ = train(X, X[:4], unit_distances((2, 2)), (1, 0), 5)
    np.testing.assert_allclose(model.codebook_, expected, atol=1e-5)


def test_digits_beat_minisoms_errors():
    X = load_digits().data
    model = SOM(radius=(3, 0)).fit(X)
    errors = model.quantization_error(X), model.topographic_error(X)
    print("digits: quantisation error {:.2f}, topographic error {:.3f}".format(*errors))
    assert errors[0] < 18.07
    assert errors[1] < 0.285


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": (0, 3)}, "shape must be two positive whole numbers"),
        ({"shape": (2.5, 3)}, "shape must be two positive whole numbers"),
        ({"shape": (2, 3, 4)}, "shape must be two positive whole numbers"),
        ({"shape": (1 << 15, 1 << 15)}, "the limit is"),
        ({"shape": (3, 4), "lattice": "hexagonal", "toroid": True}, "even number of rows"),
        ({"radius": (3, -1)}, "radius must be"),
        ({"radius": (np.nan, 1)}, "radius must be"),
        ({"radius": 3}, "'radius' parameter"),
        ({"init": np.zeros((100, 2))}, r"init has the shape \(100, 2\)"),
        ({"init": np.zeros((2, 100, 3))}, "with n_maps=1"),
        ({"init": np.full((100, 3), np.nan)}, "init contains NaN"),
        ({"init": np.full((100, 3), 1e30), "precision": "single"}, "init contains a value too large to square"),
        ({"unit_distances": 1 - np.eye(4)}, r"pass shape=\(1, N\)"),
        ({"unit_distances": np.eye(100) - 1}, "must not be negative"),
        ({"unit_distances": np.ones((100, 100))}, "0 from a unit to itself"),
        ({"unit_distances": 1 - np.eye(100), "toroid": True}, "replaces the lattice"),
    ],
)
def test_bad_arguments_are_named(options, message):
    model = SOM(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(blobs(50, 3, 2))
    assert not hasattr(model, "n_features_in_")


def test_bad_values_are_named():
    X = pd.DataFrame(blobs(50, 3, 2), columns=["a", "b", "c"])
    model = SOM((2, 2)).fit(X)
    X["b"] = np.nan
    with pytest.raises(ValueError, match="nothing but NaN in column b"):
        SOM().fit(X)
    with pytest.raises(ValueError, match="all are NaN"):
        model.quantization_error(X * np.nan)
    with pytest.raises(ValueError, match="map must be a whole number from 0 to 0"):
        model.predict(X, map=1)
    X.loc[7, "c"] = np.inf
    with pytest.raises(ValueError, match="infinity, first in row 7, column c"):
        model.predict(X)

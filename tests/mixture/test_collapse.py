"""Empty and collapsing components give a usable model and a warning that names the columns."""

import numpy as np
import pandas as pd
import pytest

import clcluster
from clcluster import CollapseWarning, GaussianMixture
from tests.reference import COVARIANCE_TYPES, blobs, matrices, start

DTYPES = [np.float32, np.float64]


def assert_usable(model, X):
    covariances = matrices(model.covariances_, model.covariance_type, *model.means_.shape)
    assert np.isfinite(np.linalg.cholesky(covariances)).all()
    assert np.isfinite(model.precisions_).all()
    assert np.isfinite(model.score_samples(X)).all()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1, rtol=1e-5)
    assert model.weights_.sum() == pytest.approx(1)


def saturated(dtype, scale=1.0):
    X = blobs(3000, 3, 2) * 1e4 + 1e5
    X[1::4, 1] = 262143
    return (X * scale).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_channel_that_is_the_sum_of_two_others(dtype):
    pair = np.random.default_rng(0).normal(5e4, 1e4, (2000, 2)).astype(dtype)
    X = np.c_[pair, pair.sum(1)]
    with pytest.warns(CollapseWarning, match="linearly dependent values in columns 0, 1, 2"):
        model = GaussianMixture(3, random_state=0).fit(X)
    assert model.converged_
    assert_usable(model, X)
    assert np.linalg.eigvalsh(model.covariances_).min() > 0


@pytest.mark.parametrize("covariance_type", ["full", "tied"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_only_the_dependent_columns_are_named(dtype, covariance_type):
    frame = pd.DataFrame(blobs(1000, 2, 2).astype(dtype), columns=["CD4", "CD8"]).assign(twin=lambda f: 3 * f.CD4)
    with pytest.warns(CollapseWarning, match=r"dependent values in columns CD4, twin\."):
        assert_usable(GaussianMixture(2, covariance_type=covariance_type, random_state=0).fit(frame), frame)


@pytest.mark.parametrize("reg_covar", [0, 1e-6])
@pytest.mark.parametrize("covariance_type", ["full", "diag"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_saturated_events(dtype, covariance_type, reg_covar):
    X = saturated(dtype)
    with pytest.warns(CollapseWarning, match=r"1 of 2 components collapsed, with no spread in column 1\."):
        model = GaussianMixture(reg_covar=reg_covar, **start(X, 2, covariance_type)).fit(X)
    assert model.converged_
    assert_usable(model, X)
    assert np.array_equal(model.predict(X) == 1, X[:, 1] == 262143)


@pytest.mark.filterwarnings("ignore::clcluster.CollapseWarning")
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_floor_scales_with_the_data(dtype):
    floors = [
        GaussianMixture(reg_covar=0, **start(X, 2)).fit(X).covariances_[1, 1, 1]
        for X in (saturated(dtype), saturated(dtype, 2.0**-20))
    ]
    assert floors[0] / floors[1] == pytest.approx(2.0**40, rel=1e-4)


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_an_empty_component_stays_where_it_is(dtype, covariance_type):
    X = blobs(1000, 3, 2).astype(dtype)
    arguments = start(X, 3, covariance_type)
    arguments["means_init"][2] = 1e6
    with pytest.warns(CollapseWarning, match="1 of 3 components are empty"):
        model = GaussianMixture(**arguments).fit(X)
    assert_usable(model, X)
    assert model.means_[2].tolist() == [1e6] * 3
    assert set(model.predict(X)) == {0, 1}
    assert model.metacluster(2)[:2].tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore::clcluster.CollapseWarning")
@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize(("dtype", "outlier"), [(np.float32, 2**32 - 1), (np.float64, 1e14)])
def test_a_far_outlier_widens_no_other_component(dtype, outlier, covariance_type):
    X = blobs(900, 3, 3, spread=20).astype(dtype)
    clean = GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(X)
    model = GaussianMixture(4, covariance_type=covariance_type, random_state=0)
    labels = model.fit_predict(np.r_[X, np.array([[outlier, 0, 0]], dtype)])
    np.testing.assert_allclose(
        matrices(model.covariances_, covariance_type, 4, 3)[labels[:3]],
        matrices(clean.covariances_, covariance_type, 3, 3)[clean.predict(X[:3])],
        rtol=2e-3,  # a tied covariance is averaged over one more row
    )


@pytest.mark.parametrize("init_params", ["kmeans", "k-means++", "random", "random_from_data", "spaced"])
@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_rows_that_are_all_the_same(covariance_type, init_params):
    X = np.full((50, 3), 7, np.float32)
    model = GaussianMixture(3, covariance_type=covariance_type, init_params=init_params, reg_covar=0, random_state=0)
    with pytest.warns(CollapseWarning, match="no spread in columns 0, 1, 2"):
        assert_usable(model.fit(X), X)


@pytest.mark.filterwarnings("error::clcluster.CollapseWarning")
def test_a_reg_covar_that_suits_the_scale_is_floor_enough():
    X = saturated(np.float32)
    model = GaussianMixture(reg_covar=1e6, **start(X, 2)).fit(X)
    assert model.covariances_[1, 1, 1] == pytest.approx(1e6, rel=1e-3)


@pytest.mark.shared
@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("name", ["calibur_B08", "accuri_c6"])
def test_real_files_on_which_scikit_learn_fails(shared, name, precision):
    table = clcluster.read_table(shared / f"data/cytometry/{name}.fcs")
    frame = pd.DataFrame(table.values, columns=table.columns).drop(columns="Time")
    for seed in range(3):
        with pytest.warns(CollapseWarning):
            assert_usable(GaussianMixture(10, random_state=seed, precision=precision).fit(frame), frame)


def embeddings(n_rows, dtype):
    """Unit-length rows in two groups, whose columns vary as little as those of far wider embeddings."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2, 16))[np.arange(n_rows) % 2] / 20 + 1 + rng.normal(size=(n_rows, 16)) / 50
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(dtype)


@pytest.mark.parametrize(("covariance_type", "n_rows"), [("full", 10), ("full", 32), ("tied", 17)])
@pytest.mark.parametrize("dtype", [np.float32, pytest.param(np.float64, marks=pytest.mark.thorough)])
def test_components_with_fewer_rows_than_columns(dtype, covariance_type, n_rows):
    X = embeddings(n_rows, dtype)
    for scale in 1, 1000:
        with pytest.warns(CollapseWarning, match="2 of 2 components collapsed, with fewer rows than 16 col.*'diag'"):
            GaussianMixture(2, covariance_type=covariance_type, random_state=0).fit(X * scale)


@pytest.mark.filterwarnings("error::clcluster.CollapseWarning")
def test_embeddings_with_enough_rows_or_a_chosen_floor_need_no_warning():
    GaussianMixture(2, random_state=0).fit(embeddings(200, np.float32))
    GaussianMixture(2, random_state=0, covariance_type="diag").fit(embeddings(10, np.float32))
    GaussianMixture(2, random_state=0, reg_covar=1e-3).fit(embeddings(10, np.float32))


@pytest.mark.parametrize("covariance_type", ["full", "diag", "spherical"])
def test_a_component_of_one_row_in_small_columns(covariance_type):
    X = np.r_[blobs(300, 3, 1), [[60, 0, 0]]] / 1000
    with pytest.warns(CollapseWarning, match="1 of 2 components collapsed, with (fewer rows|a single row)"):
        GaussianMixture(2, covariance_type=covariance_type, random_state=0).fit(X)

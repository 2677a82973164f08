"""Estimators and functions take a Table, and a model keeps its steps."""

import copy
import logging
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import clcluster
from clcluster import RBM, SOM, BernoulliRBM, GaussianMixture, MeanShift, MixtureSearch, plot, read_table
from clcluster.io import arcsinh, compensate, find_columns
from clcluster.rbm import normalize_columns
from tests.cli.samples import SPILLOVER, cells, save_csv, save_fcs
from tests.io.test_models import VERSION_1

GROUPS, X = cells()
ESTIMATORS = [
    GaussianMixture(3, random_state=0),
    clcluster.BayesianGaussianMixture(n_components=3, random_state=0),
    MixtureSearch(4, random_state=0),
    SOM((3, 3)),
    clcluster.KMeans(3, random_state=0),
    clcluster.UMAP(n_epochs=2, random_state=0),
    MeanShift(bandwidth=1),
    RBM(2, n_iter=2, random_state=0),
    BernoulliRBM(2, n_iter=1, learning_rate=1e-4, random_state=0),
]
METHODS = (
    *("predict", "label", "predict_proba", "confidence", "score", "score_samples", "bic", "aic", "transform", "hits"),
    *("quantization_error", "topographic_error", "reconstruct", "impute", "free_energy", "reconstruction_error"),
)
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)

pytestmark = pytest.mark.usefixtures("run")  # for its empty folder


@pytest.fixture
def raw():
    return read_table(save_fcs("raw.fcs", X))


def results(model, rows):
    return model.transform(rows) if not hasattr(model, "predict") else model.predict(rows)


@each_estimator
@pytest.mark.filterwarnings("ignore:.*visible units take values")
def test_a_table_gives_what_its_prepared_rows_give(estimator, raw):
    prepared = arcsinh(compensate(raw).take([1, 2, 3]), 150).values
    model, plain = clone(estimator).fit(raw), clone(estimator).fit(prepared)
    assert str(model.preparation_) == "the columns FL1, FL2, FL3, compensated, arcsinh(x / 150)"
    assert not hasattr(plain, "preparation_")
    for name in filter(lambda name: hasattr(model, name), METHODS):
        expected = getattr(plain, name)(prepared)
        for fitted, rows in ((model, raw), (model, prepared), (plain, raw)):
            assert_array_equal(getattr(fitted, name)(rows), expected, name)
    both = "fit_predict" if hasattr(model, "predict") else "fit_transform"
    assert_array_equal(getattr(clone(estimator), both)(raw), results(plain, prepared))
    with pytest.raises(NotFittedError):
        results(clone(estimator), raw)


@pytest.mark.parametrize(
    "command", ["gmm -k 5 --metaclusters 3", "gmm -k auto", "som --shape 3x3 --metaclusters 3", "meanshift"]
)
def test_a_commands_model_keeps_its_steps_through_copying_pickling_and_saving(run, command):
    run(*command.split(), save_fcs("a.fcs", X, saturated=[4]), "--drop-margins", "--arcsinh", "150,CD8=50", "-o", "fit")
    labels = pd.read_csv("fit/labels.csv").label
    other = read_table(save_fcs("b.fcs", X, SPILLOVER.T, order=("FL3", "FL7", "FL2", "FL1"), saturated=[4]))
    loaded = clcluster.load("fit/model.clcluster")
    clcluster.save(copy.deepcopy(loaded), "again")
    for model in (loaded, copy.copy(loaded), pickle.loads(pickle.dumps(loaded)), clcluster.load("again")):
        assert_array_equal(model.predict(other), labels)
    assert labels[4] == -1


@pytest.mark.parametrize("name", ["gmm", "search", "som", "meanshift", "transposed"])
def test_a_model_of_the_first_release_labels_a_table_as_it_did(name):
    path = VERSION_1 / f"commands/{name}.clcluster"
    model, table = clcluster.load(path), read_table(path.with_name("tube.fcs"))
    assert_array_equal(getattr(model, "label", model.predict)(table), pd.read_csv(path.with_suffix(".csv")).label)


@each_estimator
@pytest.mark.filterwarnings("ignore:.*visible units take values")
def test_a_model_with_steps_refuses_rows_on_another_scale(estimator, raw):
    model = clone(estimator).fit(raw)
    linear = raw.values[:, 1:]
    for rows in (linear, linear[:1], linear.tolist(), pd.DataFrame(linear), np.arcsinh(X / 150)):
        with pytest.raises(ValueError, match=r"not on the scale .* arcsinh\(x / 150\)"):
            results(model, rows)
    assert len(results(model, np.r_[X, [[1e4, 0, 0]]])) == 201
    assert len(results(model, X[GROUPS == 2])) == 20


def test_a_model_of_the_first_release_refuses_raw_rows_too():
    model = clcluster.load(VERSION_1 / "commands/som.clcluster")
    with pytest.raises(ValueError, match="not on the scale"):
        model.predict(150 * np.sinh(X[:, : model.n_features_in_]))


def test_metaclusters_are_not_grouped_again(run, raw):
    run("som", "raw.fcs", "--metaclusters", 3, "-o", "fit")
    som = clcluster.load("fit/model.clcluster")
    with pytest.raises(ValueError, match="the model's own metaclusters"):
        som.metacluster(2, som.predict(raw))
    assert_array_equal(som.metacluster(3, som.predict(X)), som.predict(raw))
    assert_array_equal(som.predict(raw, map=None), som.predict(raw))


def test_a_table_without_rows_is_refused(raw):
    with pytest.raises(ValueError, match="no rows"):
        SOM().fit(raw.take_rows([]))


def test_a_plain_tables_model_scores_outliers_but_refuses_other_units():
    model = GaussianMixture(3, random_state=0).fit(read_table(save_csv("a.csv", X)))
    for outliers in (X + 500, 1000 * X[:3]):
        assert model.score_samples(outliers).max() < -1000
    for factor in (1000, 0.001):
        with pytest.raises(ValueError, match="not on the scale"):
            model.predict(factor * X)


def test_steps_that_were_taken_by_hand_are_kept_and_not_repeated(raw):
    by_hand = arcsinh(compensate(raw).take(find_columns(raw, ["CD8", "CD3", "CD4"])), [100, 500, 150])
    model = GaussianMixture(3, random_state=0).fit(by_hand)
    assert_array_equal(model.means_, GaussianMixture(3, random_state=0).fit(by_hand.values).means_)
    assert_array_equal(model.score_samples(raw), model.score_samples(by_hand))
    with pytest.raises(ValueError, match="other cofactors"):
        model.predict(arcsinh(compensate(raw), 150))


def test_columns_that_were_taken_by_hand_are_all_used():
    table = read_table(save_csv("a.csv", X[:, :2], "a,b", id=range(200)))
    assert SOM((2, 2)).fit(table).preparation_.columns == ["a", "b"]
    assert SOM((2, 2)).fit(table.take([2, 0, 1])).preparation_.columns == ["id", "a", "b"]


def test_a_model_of_linear_values_gets_no_step_unasked(raw):
    model = GaussianMixture(3, random_state=0).fit(raw.values[:, 1:])
    assert_array_equal(model.score_samples(raw), model.score_samples(raw.values[:, 1:]))


@pytest.mark.filterwarnings("error")
def test_a_model_of_a_dataframe_finds_its_columns_in_a_table():
    frame = pd.DataFrame(X, columns=[*"abc"])
    model = GaussianMixture(3, random_state=0).fit(frame)
    assert_array_equal(model.predict(read_table(save_csv("a.csv", X[:, ::-1], "c,b,a"))), model.predict(frame))


def test_a_total_keeps_its_place_and_takes_no_cluster():
    table = read_table(save_csv("a.csv", np.insert(X, 7, X.sum(axis=0), axis=0)))
    weights = np.linspace(1, 2, 201)
    model = SOM((2, 2)).fit(table, sample_weight=weights)
    plain = SOM((2, 2), precision="single").fit(X, sample_weight=np.delete(weights, 7))
    assert_array_equal(model.labels_, np.insert(plain.labels_, 7, -1))
    assert_array_equal(model.predict(table), model.labels_)
    assert np.isnan(model.transform(table)).any(axis=1).nonzero()[0].tolist() == [7]
    assert model.hits(table).sum() == 200


def test_a_fit_that_goes_on_keeps_the_steps_and_a_new_one_does_not(raw):
    other = read_table(save_fcs("b.fcs", X, SPILLOVER.T, order=("FL3", "FL2", "FL1")))
    machine, expected = RBM(2, random_state=0).partial_fit(raw), RBM(2, random_state=0).partial_fit(np.float32(X))
    assert_allclose(machine.partial_fit(other).components_, expected.partial_fit(np.float32(X)).components_, atol=1e-5)
    assert machine.partial_fit(X).preparation_.arcsinh == 150
    assert not hasattr(machine.fit(X), "preparation_")


def test_the_choices_are_logged_and_an_error_points_to_the_keywords(raw, caplog):
    with caplog.at_level(logging.INFO, "clcluster"):
        model = SOM((2, 2)).fit(raw)
    assert "Using CD3, CD4, CD8; compensated by the file's own matrix; arcsinh(x / 150)" in caplog.text
    with pytest.raises(ValueError, match=r"(?s)`compensate=False`.*keywords of clcluster\.workflow"):
        model.predict(read_table(save_csv("a.csv", 150 * np.sinh(X), "CD3,CD4,CD8")))


def test_functions_take_a_table(raw):
    assert clcluster.estimate_bandwidth(raw) == pytest.approx(clcluster.estimate_bandwidth(X), rel=1e-5)
    assert_allclose(normalize_columns(raw), X / X.sum(axis=0), rtol=1e-4)


def test_genes_are_scored_on_the_samples_and_keep_their_places():
    counts = np.random.default_rng(0).poisson(80, (30, 6)).astype(float)
    frame = pd.DataFrame(counts, [f"g{n}" for n in range(29)] + ["__no_feature"], [f"s{n}" for n in range(6)])
    frame.iloc[3, 2] = np.nan
    frame.assign(Length=np.arange(30) * 97 + 900).to_csv("genes.csv", index_label="gene")
    table, values = read_table("genes.csv"), frame.to_numpy(copy=True)
    values[-1] = np.nan
    settings = {"missing": "skip", "precision": "single"}
    assert_array_equal(clcluster.sssim(table), clcluster.sssim(values, **settings))
    assert_array_equal(clcluster.sssim_neighbors(table, 2)[1], clcluster.sssim_neighbors(values, 2, **settings)[1])
    assert (clcluster.sssim_edges(table, 0.6) != clcluster.sssim_edges(values, 0.6, **settings)).nnz == 0
    with pytest.raises(ValueError, match="in row 3"):
        clcluster.sssim(table, missing="raise")


def test_pictures_show_a_table_as_the_model_sees_it(raw):
    from matplotlib.figure import Figure

    def points(*arguments, **options):
        return plot.scatter(*arguments, **options, ax=Figure().add_subplot()).collections[0].get_offsets()

    model = GaussianMixture(3, random_state=0).fit(raw)
    assert_allclose(points(raw, model, features=["CD8", "CD3"]), X[:, [2, 0]], atol=1e-5)
    assert_allclose(points(raw, features=["Time", "CD4"]), np.c_[np.arange(200), X[:, 1]], atol=1e-5)
    ax = plot.heatmap(raw, GROUPS, ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["CD3", "CD4", "CD8"]

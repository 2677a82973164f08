"""NearestNeighbors and KNeighborsTransformer in scikit-learn's places."""

import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import DBSCAN
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from clcluster import UMAP, KNeighborsTransformer, NearestNeighbors, read_table
from tests.cli.samples import save_csv
from tests.reference import blobs

X = blobs(400, 3, 4)


@pytest.mark.doubles
@pytest.mark.thorough
@parametrize_with_checks([NearestNeighbors(), KNeighborsTransformer()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("settings", [{}, {"p": 1}, {"metric": "cityblock"}, {"metric": "cosine"}], ids=str)
def test_the_graph_is_scikit_learns(mode, settings):
    kinds = KNeighborsTransformer, sklearn.neighbors.KNeighborsTransformer
    ours, theirs = (kind(n_neighbors=4, mode=mode, **settings).fit_transform(X) for kind in kinds)
    assert (sparse.issparse(ours), ours.format, ours.shape) == (True, "csr", theirs.shape)
    assert_array_equal(ours.indptr, theirs.indptr)  # so each row's own 0 is stored
    assert_array_equal(ours.indices, theirs.indices)
    assert_allclose(ours.data, theirs.data, atol=1e-6)


@pytest.mark.filterwarnings("error::sklearn.exceptions.EfficiencyWarning")
def test_before_estimators_that_take_a_precomputed_graph():
    y = X[:, 0] > X[:, 1]
    plain, given = (sklearn.neighbors.KNeighborsClassifier(metric=metric) for metric in ("l2", "precomputed"))
    chained = make_pipeline(KNeighborsTransformer(), given).fit(X[:300], y[:300])
    assert_array_equal(chained.predict_proba(X[300:]), plain.fit(X[:300], y[:300]).predict_proba(X[300:]))
    labels = make_pipeline(KNeighborsTransformer(60), DBSCAN(metric="precomputed")).fit_predict(X)
    assert_array_equal(labels, DBSCAN().fit_predict(X))


def test_sparse_rows_and_later_changes_to_the_array():
    rows = X.copy()
    dense, compressed = NearestNeighbors().fit(rows), NearestNeighbors().fit(sparse.csr_array(X))
    rows[:] = 0
    assert_array_equal(compressed.kneighbors(sparse.csr_array(X[:9])), dense.kneighbors(X[:9]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda model: model.kneighbors(n_neighbors=400), ValueError, "n_neighbors < n_samples_fit"),
        (lambda model: model.kneighbors(X, 401), ValueError, "n_neighbors <= n_samples_fit"),
        (lambda model: model.kneighbors(X, 0), ValueError, "n_neighbors > 0"),
        (lambda model: model.kneighbors(X, 2.5), TypeError, "integer"),
        (lambda model: model.kneighbors_graph(mode="ones"), ValueError, "mode must be one of"),
        (lambda model: model.set_params(p=3).fit(X), ValueError, "p=1 or p=2"),
        (lambda model: model.set_params(metric_params={"w": 1}).fit(X), ValueError, "only 'p'"),
        (lambda model: model.set_params(metric="chebyshev").fit(X), ValueError, "'correlation'"),
    ],
)
def test_what_cannot_be_done_is_said(call, error, message):
    with pytest.raises(error, match=message):
        call(NearestNeighbors().fit(X))


def test_a_tables_row_of_totals_keeps_its_place_and_is_nobodys_neighbour(tmp_path):
    rows, names = np.round(X[:40] + 20, 2), [*(f"cell {n}" for n in range(40))]
    values = np.vstack([rows.sum(axis=0).round(2), rows])
    table = read_table(save_csv(tmp_path / "a.csv", values, name=["Total", *names]))
    model, plain = NearestNeighbors(3).fit(table), NearestNeighbors(3).fit(np.float32(rows))
    assert_array_equal(model.kneighbors()[1], np.vstack([[-1] * 3, plain.kneighbors()[1] + 1]))
    assert_array_equal(model.kneighbors(table)[1][:, 0], [-1, *range(1, 41)])
    assert_array_equal(model.kneighbors_graph().toarray(), np.pad(plain.kneighbors_graph().toarray(), (1, 0)))

    umap = UMAP(n_epochs=1).fit(table)
    assert np.isnan(umap.embedding_).any(axis=1).tolist() == [True] + [False] * 40
    assert (umap.graph_.shape, umap.graph_[0].nnz) == ((41, 41), 0)
    assert_array_equal(umap.transform(table), umap.embedding_)


def test_progress_is_shown(capsys):
    NearestNeighbors(verbose=1).fit(X).kneighbors()
    assert "400/400" in capsys.readouterr().err

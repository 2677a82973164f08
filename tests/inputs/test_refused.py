"""Tables that have no right answer, and the errors that every estimator and function gives for them."""

from functools import cache, partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

from clcluster import (
    RBM,
    SOM,
    UMAP,
    BernoulliRBM,
    GaussianMixture,
    KMeans,
    KNeighborsTransformer,
    MeanShift,
    MixtureSearch,
    NearestNeighbors,
    estimate_bandwidth,
    sssim,
    sssim_edges,
    sssim_neighbors,
)
from tests.inputs.forms import ONLY_EXPECTED_WARNINGS, clustered, unchanged
from tests.reference import COVARIANCE_TYPES

pytestmark = [ONLY_EXPECTED_WARNINGS, pytest.mark.usefixtures("profile")]

X = clustered(41, 3, np.float32)
MIXTURE = ["fit", "fit_predict", "predict", "predict_proba", "score_samples", "score"]
MAP = ["fit", "fit_predict", "predict", "transform", "quantization_error", "topographic_error", "score", "hits"]
MACHINE = ["fit", "partial_fit", "transform", "gibbs", "score_samples"]
GENERAL = ["inverse_transform", "reconstruct", "impute", "free_energy", "reconstruction_error"]
ESTIMATORS = {
    **{
        f"mixture {kind}": (partial(GaussianMixture, 2, covariance_type=kind, random_state=0), [*MIXTURE, "bic", "aic"])
        for kind in COVARIANCE_TYPES
    },
    "mixture search": (partial(MixtureSearch, 2, random_state=0), MIXTURE),
    **{f"som {name}": (partial(SOM, (2, 2), metric=name), MAP) for name in ("euclidean", "cosine", "manhattan")},
    "kmeans": (partial(KMeans, 2, random_state=0), ["fit", "fit_predict", "predict", "transform", "score"]),
    "neighbors": (partial(NearestNeighbors, 1), ["fit", "kneighbors", "kneighbors_graph"]),
    "neighbors cosine": (partial(KNeighborsTransformer, metric="cosine"), ["fit", "transform"]),
    "umap": (partial(UMAP, 2, n_epochs=1), ["fit", "transform"]),
    "meanshift": (MeanShift, ["fit", "fit_predict", "predict"]),
    "rbm general": (partial(RBM, 3, n_iter=1), MACHINE + GENERAL),
    "rbm bernoulli": (partial(BernoulliRBM, 3, n_iter=1), MACHINE),
}
FUNCTIONS = {
    "meanshift estimate_bandwidth": estimate_bandwidth,
    "sssim": sssim,
    "sssim with Y": partial(sssim, X),
    "sssim_edges": partial(sssim_edges, threshold=0.9),
    "sssim_neighbors": partial(sssim_neighbors, k=2),
}


@cache
def fitted(name):
    """Shared by the tests, since a refusal changes nothing."""
    return ESTIMATORS[name][0](precision="single").fit(X)


def calls():
    """Every way to pass a table, by name."""
    yield from ((name, partial(function, precision="single")) for name, function in FUNCTIONS.items())
    for name, (_, methods) in ESTIMATORS.items():
        yield from ((f"{name} {method}", getattr(fitted(name), method)) for method in methods)


def assert_refused(given, error, message, chosen=lambda name: True):
    chosen_calls, faults = [(name, call) for name, call in calls() if chosen(name)], []
    assert chosen_calls
    for name, call in chosen_calls:
        try:
            with unchanged(given, getattr(call, "__self__", None)), pytest.raises(error, match=message):
                call(given)
        except (Exception, pytest.fail.Exception) as fault:
            faults.append(f"{name}: {fault!r}")
    assert not faults, "\n".join([f"{len(faults)} calls, of which the first are:", *faults[:5]])


def holding(value, dtype=np.float32):
    values = X.astype(dtype)
    values[40, 1] = value
    return values


def with_column(values):
    return pd.DataFrame({0: X[:, 0], 1: X[:, 1], 2: values})


OF_GAPPED_RBM = ("fit", "partial_fit", "transform", "reconstruct", "impute")


def takes_nan(name):
    """The general RBM takes it in training, and so in a machine's later `transform` and `reconstruct`."""
    return name.startswith("som") or name in (f"rbm general {method}" for method in OF_GAPPED_RBM)


NO_TABLES = {
    "no rows": (X[:0], ValueError, "0 sample"),
    "no columns": (X[:, :0], ValueError, "0 feature"),
    "three axes": (X[None], ValueError, "dim 3"),
    "a number": (1.5, ValueError, "2D array"),
    "ragged": ([[1, 2, 3], [1, 2]], ValueError, "inhomogeneous"),
    "complex": (X + 0j, ValueError, "Complex data"),
    "strings": (X.astype(str), ValueError, "strings"),
    "a word among objects": (holding("high", object), ValueError, "could not convert string to float: 'high'"),
    "dates": (X.astype(int).astype("datetime64[s]"), ValueError, "must hold numbers"),
    "a column of words": (with_column("high"), ValueError, "must hold numbers, and does not in column 2"),
    "a column of dates": (with_column(pd.Timestamp(0)), ValueError, "must hold numbers, and does not in column 2"),
    "a complex column": (with_column(1j), ValueError, "must hold numbers, and does not in column 2"),
    "np.matrix": (X.view(np.matrix), TypeError, "np.matrix is not supported"),
    "infinity": (holding(np.inf), ValueError, "infinity, first in row 40, column 1"),
    "half's infinity": (holding(-np.inf, np.float16), ValueError, "infinity, first in row 40, column 1"),
    "an integer beyond double": (holding(10**400, object), ValueError, "integer too large for float64"),
}


@pytest.mark.parametrize(("given", "error", "message"), NO_TABLES.values(), ids=NO_TABLES)
def test_what_nothing_takes(given, error, message):
    assert_refused(given, error, message)


def takes_wild_rows(name):
    return name.startswith("mixture") and " fit" not in name


def test_a_value_near_the_largest_double():
    message = r"too large .* 1e\+308 in row 40, column 1"
    assert_refused(holding(1e308, np.float64), ValueError, message, lambda name: not takes_wild_rows(name))


@pytest.mark.parametrize(
    "given", [holding(2e14), holding(-1e19), holding(3e38), holding(1e39, np.float64), holding(2**62, np.int64)]
)
def test_values_too_large_for_single_precision(given):
    """Genes' steps are taken in double."""
    message = r"too large .* float32: \S+ in row 40, column 1, where the limit is 1e\+14.*precision='double'"
    assert_refused(given, ValueError, message, lambda name: not name.startswith("sssim") and not takes_wild_rows(name))


MASKED = np.ma.masked_invalid(holding(np.nan))
MASKED.data[40, 1] = 50
NAN = r"NaN, first in row 40, column 1|row 40 of [XY] has a missing value"
MISSING = {
    "NaN": (holding(np.nan), NAN),
    "None": (holding(None, object), NAN),
    "NA": (holding(pd.NA, object), NAN),
    "nullable": (pd.DataFrame(holding(np.nan)).astype("Float32"), r"NaN, first in row 40, column 1|\(row 40\) of"),
    "masked": (MASKED, r"masked entries, first at \[40, 1\]|row 40 of [XY] has a missing value"),
    "masked rows": (list(MASKED), r"masked entries, first at \[40, 1\]|row 40 of [XY] has a missing value"),
}


@pytest.mark.parametrize(("given", "message"), MISSING.values(), ids=MISSING)
def test_missing_values_where_they_have_no_meaning(given, message):
    assert_refused(given, ValueError, message, lambda name: not takes_nan(name))


def test_a_mask_counts_in_a_single_row_and_in_dasks_chunks():
    with pytest.raises(ValueError, match=r"masked entries, first at \[0, 1\]"):
        fitted("rbm general").gibbs(MASKED[40])
    chunked = da.from_array(MASKED, (16, 3))
    for call in GaussianMixture().fit, lambda rows: fitted("mixture full").predict(rows).compute(scheduler="sync"):
        with pytest.raises(ValueError, match="NaN"):
            call(chunked)


@pytest.mark.parametrize("given", [given for given, _ in MISSING.values()], ids=MISSING)
def test_every_mark_of_a_missing_value_is_imputed(given):
    impute = fitted("rbm general").impute
    with unchanged(given):
        np.testing.assert_array_equal(impute(given), impute(holding(np.nan)))


def test_a_masked_entry_is_refused_even_in_a_row_without_weight_and_the_remedy_works():
    weights, model = np.arange(len(X)) != 40, GaussianMixture(2, random_state=0)
    with pytest.raises(ValueError, match=r"masked entries, first at \[40, 1\]"):
        model.fit(MASKED, None, weights)
    expected = model.fit(X, None, weights).means_
    np.testing.assert_allclose(model.fit(MASKED.filled(0), None, weights).means_, expected, rtol=1e-6)


def test_imputes_mask_may_be_masked_where_values_are_missing():
    impute, chosen = fitted("rbm general").impute, np.ma.greater(MASKED, np.median(X))
    np.testing.assert_array_equal(impute(MASKED, chosen), impute(MASKED, chosen.filled(False)))
    with pytest.raises(ValueError, match="mask has masked entries of its own"):
        impute(X, chosen)


def test_probabilities_of_a_bare_sparse_matrix():
    assert_refused(sparse.csr_array(X), TypeError, r"Pass AnnData\(X\)", lambda name: name.endswith("predict_proba"))


def test_an_anndata_without_a_matrix():
    assert_refused(AnnData(shape=X.shape), ValueError, "The AnnData has no X")


def test_one_axis():
    assert_refused(X[:, 0], ValueError, "2D array", lambda name: not name.endswith("gibbs"))


def test_one_row_is_too_few_for_a_mixture_or_for_neighbours():
    assert_refused(X[:1], ValueError, "minimum of 2", lambda name: name.startswith("mixture") and " fit" in name)
    assert_refused(X[:1], ValueError, "the 0 other genes", lambda name: name == "sssim_neighbors")


@pytest.mark.parametrize("n_features", [2, 4])
def test_the_wrong_number_of_features(n_features):
    def has_a_model(name):
        return " fit" not in name and (name not in FUNCTIONS or name == "sssim with Y")

    assert_refused(clustered(41, n_features), ValueError, f"has {n_features}\\b", has_a_model)


def test_mixed_column_names_are_refused_before_the_rows_are_read():
    given = pd.DataFrame(holding(np.inf), columns=["a", "b", 2])
    assert_refused(given, TypeError, "string names", lambda name: " fit" in name)


def needs_distances(name):
    fits = name.startswith(("som", "meanshift", "kmeans", "neighbors fit", "umap")) and " fit" in name
    return fits or name.endswith("estimate_bandwidth")


@pytest.mark.parametrize(
    "given",
    [
        X * np.float32(1e-22),
        X * np.float32(1e-38),
        X * np.float32(1e-44),
        X * np.float64(1e-60),
        X * np.float64(1e-320),
    ],
    ids=["squares vanish", "1e-38", "denormal", "values vanish", "denormal doubles"],
)
def test_rows_too_small_for_single_precision(given):
    assert_refused(given, ValueError, "too small .*float32.*precision='double'", needs_distances)
    assert_refused(given, ValueError, "Row 0 of X is too small", lambda name: name.startswith("som cosine"))
    for kind in COVARIANCE_TYPES:
        with pytest.raises(ValueError, match="too small to square in float32"):
            GaussianMixture(2, covariance_type=kind, reg_covar=0, precision="single").fit(given)


@pytest.mark.parametrize("given", [X + np.float64(1e12), X.astype(np.int64) + 2**40], ids=["doubles", "integers"])
def test_differences_that_single_precision_would_round_away_are_not_refused(given):
    near, single = given - given.min(), {"precision": "single"}
    assert estimate_bandwidth(given, **single) == pytest.approx(estimate_bandwidth(near, **single), rel=1e-5)
    for model in SOM((2, 2), **single), SOM((2, 2), metric="manhattan", **single), MeanShift(**single):
        np.testing.assert_array_equal(model.fit_predict(given), model.fit_predict(near))

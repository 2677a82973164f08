"""Visible units that follow the data, and the offset of Gaussian units."""

import pickle

import numpy as np
import pyopencl.array as cl_array
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import clcluster
from clcluster import RBM, units
from clcluster.core.columns import Named
from clcluster.runtime import force_profile
from tests.rbm.reference import bits, parameters

pytestmark = pytest.mark.filterwarnings("error")

GROUPS = np.arange(1200) % 2
# Multiples of 1/16, which keep their digits beside every offset below.
NEAR = np.round(16 * (2 * GROUPS[:, None] - 1 + np.random.default_rng(0).normal(0, 0.3, (1200, 3)))) / 16
FAR = {
    "float64": (NEAR + np.array([1.7e9, 1e6, -3e12]), "auto"),
    "float64 in single": (NEAR + np.array([1.7e9, 1e6, -3e12]), "single"),
    "float32": ((NEAR + 1e6).astype(np.float32), "auto"),
    "Unix times": ((16 * NEAR).astype(np.int64) + 1_700_000_000, "auto"),
    "nanoseconds over years": ((16 * NEAR).astype(np.int64) * 10**15 + 17 * 10**17, "auto"),
    "unequal scales": (NEAR * [1e-6, 1, 1e7] + [0.5, 0, 0], "single"),
}


def machine(**params):
    return RBM(4, **{"n_iter": 20, "random_state": 0} | params)


def standardised(X):
    X = X.astype(np.longdouble)
    return ((X - X.mean(axis=0)) / X.std(axis=0)).astype(np.float64)


def separates(features):
    return np.abs(np.corrcoef(features.T, GROUPS)[-1, :-1]).max() > 0.9


def test_raw_digits_serve_as_well_as_scaled_ones(digits):
    X, X_test, y, y_test = train_test_split(*digits, test_size=0.4, random_state=0)
    scaled, raw = (
        make_pipeline(RBM(64, random_state=0), LogisticRegression(max_iter=2000))
        .fit(n * X, y)
        .score(n * X_test, y_test)
        for n in (1, 16)
    )
    assert raw > max(0.8, scaled - 0.02)


def test_values_from_0_to_1_get_binary_units_and_no_argument_changes():
    X = bits(1300, 20)
    X[0, :2] = -1e-16, 1 + 2e-16  # as a scaler leaves them
    model, before = machine(n_iter=1), machine(n_iter=1).get_params()
    assert model.fit(X).visible_ == units.Binary()
    assert_array_equal(parameters(model), parameters(machine(n_iter=1, visible="binary").fit(X)))
    assert isinstance(model.fit(NEAR).visible_, units.Gaussian)
    assert model.get_params() == before


@pytest.mark.parametrize("limits", [{}, {"memory": 200_000}], ids=["held", "streamed"])
@pytest.mark.parametrize(("place", "value"), [((0, 0), -0.01), ((700, 7), 2), ((1299, 19), 1.01)])
def test_one_value_outside_gets_gaussian_units(place, value, limits):
    X = bits(1300, 20)
    X[place], X[:, 3] = value, 0.1
    with force_profile(**limits):
        unit = machine(n_iter=0).fit(X).visible_
    assert_allclose(unit.offset, X.mean(axis=0))
    assert_allclose(unit.sigma, np.where(np.arange(20) == 3, 1, X.std(axis=0)))


def test_tiny_values_of_both_signs_are_standardised_or_refused():
    assert_allclose(machine().fit_transform(1e-12 * NEAR), machine().fit_transform(NEAR), atol=1e-9)
    with pytest.raises(ValueError, match="too small to square in float32"):
        machine().fit((1e-25 * NEAR).astype(np.float32))


def test_a_narrow_column_from_0_to_1_is_binary_whatever_its_origin():
    X = np.c_[bits(600, 2), 0.9 + 1e-5 * NEAR[:600, 0]]
    model = machine(n_iter=1, precision="single").fit(X)
    assert model.visible_ == units.Binary()
    assert_allclose(parameters(model), parameters(clone(model).set_params(visible="binary").fit(X)), atol=1e-5)


def test_standardized_is_gaussian_on_standardised_columns():
    X = (NEAR + 3) / 7
    ours, plain = machine(visible="standardized").fit(X), machine(visible="gaussian").fit(standardised(X))
    assert plain.visible_ == units.Gaussian(1)
    assert_allclose(ours.components_, plain.components_, atol=1e-10)
    assert_allclose(ours.history_, plain.history_, atol=1e-10)


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=pytest.mark.doubles) if case == "nanoseconds over years" else case for case in FAR],
)
def test_columns_far_from_0_give_the_features_of_standardised_ones(case):
    X, precision = FAR[case]
    model = machine(precision=precision)
    features = model.fit_transform(X)
    assert separates(features)
    assert_array_equal(model.transform(X[5:6]), features[5:6])
    inputs = (X.astype(np.longdouble) - model.visible_.offset) / model.visible_.sigma
    assert_allclose(features, expit(inputs.astype(float) @ model.components_.T + model.intercept_hidden_), atol=1e-5)
    assert_allclose(features, machine(visible="gaussian").fit_transform(standardised(X)), atol=0.05)


def test_a_files_rows_are_computed_in_single():
    X, names = FAR["float64"][0], ["time", "x", "y"]
    for visible, rows in ("auto", X), ("binary", 1.0 * (NEAR > 0)):
        single = machine(visible=visible, precision="single").fit_transform(rows)
        assert_array_equal(machine(visible=visible).fit_transform(Named(rows, names)), single)


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("offset", [np.array([1.7e9, 1e6, -50]), np.array([3, 0, -50])], ids=["far", "near"])
def test_every_method_speaks_in_the_columns_own_units(offset, precision):
    sigma = np.array([0.5, 1, 30])
    X, holes = offset + sigma * NEAR, bits(*NEAR.shape) > 0
    plain = machine(visible="gaussian", precision=precision).fit(NEAR)
    weights = plain.components_, sigma * plain.intercept_visible_, plain.intercept_hidden_
    unit = units.Gaussian(sigma, offset=offset)
    model = RBM.from_weights(*weights, visible=unit, random_state=0, precision=precision)
    del plain.random_state_
    calls = [
        lambda model, X: model.reconstruct(X, 3, 0.5),
        lambda model, X: model.inverse_transform(model.transform(X)),
        lambda model, X: model.impute(X, holes, n_steps=1),
        lambda model, X: model.impute(X, holes, n_steps=1, start=X[0]),
        lambda model, X: model.gibbs(X[:50]),
        lambda model, X: model.sample(50, n_steps=2),
    ]
    for call in calls:
        assert_allclose((call(model, X) - offset) / sigma, call(plain, NEAR), atol=1e-4)
    assert_allclose(model.score_samples(X), plain.score_samples(NEAR), atol=1e-4)
    for given, near in (None, None), (X[::-1], NEAR[::-1]):
        errors = model.reconstruction_error(X, "column", given)
        assert_allclose(errors / sigma, plain.reconstruction_error(NEAR, "column", near), atol=1e-4)
    assert_allclose(model.partial_fit(X).components_, plain.partial_fit(NEAR).components_, atol=1e-4)
    assert model.visible_ == unit


def test_hidden_units_may_have_an_offset():
    plain, moved = (
        machine(hidden=units.Gaussian(2, offset=offset), persistent=True, n_iter=1).fit(NEAR).partial_fit(NEAR)
        for offset in (0, 100)
    )
    assert_allclose(moved.transform(NEAR) - 100, plain.transform(NEAR), atol=1e-10)
    assert_allclose(moved.inverse_transform(moved.transform(NEAR)), plain.reconstruct(NEAR), atol=1e-10)


@pytest.mark.parametrize(
    "case", [pytest.param("float64 in single", marks=pytest.mark.doubles), "float32", "Unix times"]
)
def test_every_form_of_input_gives_the_same_machine(case, queue):
    X, precision = FAR[case]
    model = machine(n_iter=2, precision=precision)
    expected = model.fit_transform(X)
    for form in np.asfortranarray(X), sparse.csr_array(X), cl_array.to_device(queue, X):
        assert_allclose(clone(model).fit_transform(form), expected, atol=1e-5)
    with force_profile(memory=40_000):
        assert_allclose(clone(model).fit_transform(X), expected, atol=1e-5)


@pytest.mark.parametrize("size", [1, 40])
def test_a_stream_standardises_by_all_its_rows_so_far(size):
    X, model = FAR["float64"][0][: 400 * min(size, 3)] * [1, 1000, 1], machine(precision="single")
    for batch in np.split(X, len(X) // size) * (1 if size == 1 else 10):
        model.partial_fit(batch)
    assert_allclose(model.visible_.sigma, X.std(axis=0), rtol=1e-2)
    assert_allclose((model.visible_.offset - X.mean(axis=0)) / X.std(axis=0), 0, atol=1e-2)
    assert separates(model.transform(FAR["float64"][0] * [1, 1000, 1]))


def test_a_stream_that_leaves_the_range_of_its_binary_units_is_stopped():
    X = bits(50, 20)
    model = machine().partial_fit(X).partial_fit(1.2 * X)
    with pytest.raises(ValueError, match=r"first rows lay from 0 to 1.*visible='standardized'"):
        model.partial_fit(16 * X)
    assert len(model.history_) == 2


def test_copies_give_the_same_features_and_train_on_alike(tmp_path):
    X = FAR["float64"][0]
    model = machine(precision="single").fit(X)
    clcluster.save(model, tmp_path / "model")
    copies = [clcluster.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    weights = model.components_, model.intercept_visible_, model.intercept_hidden_
    rebuilt = RBM.from_weights(*weights, visible=model.visible_, precision="single")
    assert_array_equal(rebuilt.transform(X), model.transform(X))
    model.partial_fit(X[:7])
    for copy in copies:
        assert_array_equal(copy.partial_fit(X[:7]).transform(X), model.transform(X))


@pytest.mark.parametrize("visible", ["binary", "gaussian", "sigma"])
def test_a_pickle_of_release_0_1_has_none_of_the_newer_state(visible):
    X = 1.0 * (NEAR > 0)
    model = machine(visible=units.Gaussian(2) if visible == "sigma" else visible, n_iter=1).fit(X)
    old = pickle.loads(pickle.dumps(model))
    del old.visible_, old.learning_rate_, old._moments, old._n_lowerings
    if visible == "sigma":
        del vars(old.visible)["offset"]
    assert_array_equal(old.transform(X), model.transform(X))
    assert_array_equal(parameters(old.partial_fit(X)), parameters(model.partial_fit(X)))


def test_weights_alone_have_binary_units():
    weights, X = (np.eye(3), np.zeros(3), np.zeros(3)), 4 * NEAR
    by_hand = RBM(3)
    by_hand.components_, by_hand.intercept_visible_, by_hand.intercept_hidden_ = weights
    for model in RBM.from_weights(*weights), by_hand:
        assert_allclose(model.reconstruct(X), expit(expit(X)))
    with pytest.raises(ValueError, match="visible='auto' needs rows"):
        RBM.from_weights(*weights, visible="auto")

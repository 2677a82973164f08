"""The process's own state is left alone and changes no result, but for what `random_state=None` draws from."""

import copy
import logging
import os
import pickle
import random
import signal
import sys
import threading
import warnings

import numpy as np
import pytest
import sklearn
from sklearn import neural_network
from sklearn.utils.validation import has_fit_parameter

import clcluster
from tests.embedding.jobs import ESTIMATORS, assert_same_bits, estimator, predictions, results, rows
from tests.processes import run_python


def state():
    return {
        "environment": dict(os.environ),
        "NumPy's random state": pickle.dumps(np.random.get_state()),  # noqa: NPY002
        "Python's random state": random.getstate(),
        "warnings": (list(warnings.filters), warnings.showwarning),
        "logging": (list(logging.root.handlers), logging.root.level, logging.root.manager.disable),
        "signals": {number: signal.getsignal(number) for number in signal.valid_signals()},
        "NumPy's settings": (np.geterr(), np.get_printoptions()),
        "scikit-learn's settings": sklearn.get_config(),
        "hooks": (sys.stdout, sys.stderr, sys.excepthook, threading.excepthook, list(sys.path), os.getcwd()),
    }


def use_everything(folder):
    X = rows()
    for name in ESTIMATORS:
        model = estimator(name).fit(X)
        predictions(model, X)
        for method, argument in {"sample": 2, "gibbs": X, "partial_fit": X, "metacluster": 2}.items():
            if hasattr(model, method):
                getattr(model, method)(argument)
        clcluster.save(model, folder / name)
        clcluster.load(folder / name)
    results("sssim", X)
    assert clcluster.estimate_bandwidth(X, n_samples=50) > 0
    np.save(folder / "rows.npy", X)
    clcluster.read_table(folder / "rows.npy")


def test_calls_print_nothing_and_change_nothing(tmp_path, capfd):
    _ = [getattr(clcluster, name) for name in clcluster.__all__]  # other packages' imports do change some
    before = state()
    use_everything(tmp_path)
    assert state() == before
    assert capfd.readouterr() == ("", "")


def after_seeding(seed, call):
    """The results of two calls in a row."""
    before = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        return np.array(call()), np.array(call())
    finally:
        np.random.set_state(before)  # noqa: NPY002


def assert_follows_numpys_seed(call):
    first, second = after_seeding(1, call)
    assert_same_bits(after_seeding(1, call), (first, second))
    assert not np.array_equal(first, second)
    assert not np.array_equal(first, after_seeding(2, call)[0])


@pytest.mark.parametrize(
    ("name", "attribute", "changes"),
    [
        ("GaussianMixture", "means_", {"init_params": "random_from_data"}),
        ("SOM", "codebook_", {}),
        ("RBM", "components_", {}),
        ("BernoulliRBM", "components_", {}),
    ],
)
def test_an_unseeded_fit_follows_numpys_seed(name, attribute, changes):
    assert_follows_numpys_seed(lambda: getattr(estimator(name, random_state=None, **changes).fit(rows()), attribute))


def test_an_unseeded_search_follows_numpys_seed():
    X = np.random.default_rng(0).random((600, 3), np.float32)  # without clusters, so that the start matters
    assert_follows_numpys_seed(lambda: estimator("MixtureSearch", random_state=None).fit(X).score(X))


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("GaussianMixture", lambda model, X: model.sample(20)[0]),
        ("RBM", lambda model, X: model.sample(20, n_steps=2)),
        ("RBM", lambda model, X: model.gibbs(X)),
        ("BernoulliRBM", lambda model, X: model.score_samples(X)),
        ("BernoulliRBM", lambda model, X: copy.copy(model).partial_fit(X).components_),
    ],
    ids=["mixture's sample", "machine's sample", "gibbs", "score_samples", "partial_fit"],
)
def test_an_unseeded_model_follows_a_seed_that_is_set_after_its_fit(name, use):
    X = rows()
    model = estimator(name, random_state=None).fit(X)
    assert_follows_numpys_seed(lambda: use(model, X))


def test_a_copy_of_an_unseeded_machine_follows_numpys_seed_too():
    model = pickle.loads(pickle.dumps(estimator("RBM", random_state=None).fit(rows())))
    assert_follows_numpys_seed(lambda: model.gibbs(rows()))


def test_an_unseeded_machine_starts_where_scikit_learns_does():
    ours, theirs = (
        after_seeding(1, lambda kind=kind: kind(8, n_iter=0).fit(rows()).components_)[0]
        for kind in (clcluster.BernoulliRBM, neural_network.BernoulliRBM)
    )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.thorough
def test_no_module_changes_anything_as_it_is_imported():
    code = f"""
        import importlib, pkgutil, sys
        from {__name__} import state
        names = [name for name in sys.modules if name.startswith("clcluster")]
        found = pkgutil.walk_packages(sys.modules["clcluster"].__path__, "clcluster.")
        names += [module.name for module in found if not module.name.endswith("__main__")]
        for name in names:  # first for the sake of the other packages that they import
            importlib.import_module(name)
        for name in set(names):
            del sys.modules[name]
        import os, warnings
        warnings.resetwarnings()
        os.environ.clear()
        before = state()
        for name in names:
            importlib.import_module(name)
        assert state() == before
    """
    result = run_python(code)
    assert (result.stdout, result.stderr) == ("", "")


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_application_may_make_numpy_raise_at_underflow(name):
    X, weights = rows().astype(np.float64), np.ones(600)
    X[0, 0] = weights[1] = 1e-60

    def use():
        model = estimator(name, precision="single")
        model.fit(X, **({"sample_weight": weights} if has_fit_parameter(model, "sample_weight") else {}))
        return predictions(model, 3000 * X)

    with warnings.catch_warnings(action="ignore"):
        expected = use()
        with np.errstate(all="raise"):
            assert_same_bits(use(), expected)

"""The process's own state is left alone, and changes no result."""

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


def use_everything_unseeded(folder):
    X = rows()
    for name in ESTIMATORS:
        model = estimator(name, **({} if name == "MeanShift" else {"random_state": None})).fit(X)
        predictions(model, X)
        for method, argument in {"sample": 2, "gibbs": X, "partial_fit": X, "metacluster": 2}.items():
            if hasattr(model, method):
                getattr(model, method)(argument)
        clcluster.save(model, folder / name)
        clcluster.load(folder / name)
    results("sssim", X)
    assert clcluster.estimate_bandwidth(X, n_samples=50, random_state=None) > 0
    np.save(folder / "rows.npy", X)
    clcluster.read_table(folder / "rows.npy")


def test_calls_print_nothing_and_change_nothing(tmp_path, capfd):
    _ = [getattr(clcluster, name) for name in clcluster.__all__]  # other packages' imports do change some
    before = state()
    use_everything_unseeded(tmp_path)
    assert state() == before
    assert capfd.readouterr() == ("", "")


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
        model = estimator(name, precision="single").fit(X, **({} if "RBM" in name else {"sample_weight": weights}))
        return predictions(model, 3000 * X)

    with warnings.catch_warnings(action="ignore"):
        expected = use()
        with np.errstate(all="raise"):
            assert_same_bits(use(), expected)

"""A fit that does not complete leaves its estimator as it was, and the next call works."""

import copy
import pickle
import sys
import warnings
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import clcluster
from tests.embedding.jobs import ESTIMATORS, assert_same_bits, estimator, fitted_values, results, rows

PACKAGE = str(Path(clcluster.__file__).parent)
X = rows(200)
NAMED = pd.DataFrame(rows(300, seed=1), columns=list("abc"))

CALLS = [
    *((name, "fit", {}) for name in ESTIMATORS),
    ("GaussianMixture", "fit", {"warm_start": True}),
    ("GaussianMixture", "fit_predict", {}),
    ("MixtureSearch", "fit_predict", {}),
    ("SOM", "fit_transform", {}),
    ("RBM", "fit_transform", {}),
    ("RBM", "partial_fit", {}),
    ("BernoulliRBM", "partial_fit", {}),
]


def interrupt(call, moment=None):
    """Press Ctrl-C at this one of the package's moments, which are where Python looks for signals. Counts them."""
    moments = count()

    def watch(frame, event, _):
        name = frame.f_code.co_filename
        if event in ("call", "c_return") and name.startswith(PACKAGE) and next(moments) == moment:
            raise KeyboardInterrupt

    sys.setprofile(watch)
    try:
        call()
    finally:
        sys.setprofile(None)
    return next(moments)


def assert_survives(prepare, n_spread, n_last, check):
    """`prepare` gives a new call each time."""
    n_moments = interrupt(prepare())
    moments = {*np.linspace(0, n_moments - 1, n_spread, dtype=int), *range(n_moments - n_last, n_moments)}
    n_raised = 0
    for moment in sorted(moments):
        try:
            interrupt(prepare(), moment)
        except KeyboardInterrupt:
            n_raised += 1
            check()
    assert n_raised > len(moments) / 2  # Python ignores one in a generator that it is closing


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(("name", "method", "changes"), CALLS, ids=str)
def test_ctrl_c_at_any_moment(name, method, changes):
    resumes = method == "partial_fit" or changes
    if "random_state" in estimator(name).get_params():
        changes = changes | {"random_state": np.random.RandomState(0)}
    original, models = estimator(name, **changes).fit(rows(300, seed=1) if resumes else NAMED), []

    def prepare():
        models[:] = [copy.deepcopy(original)]
        return partial(getattr(models[0], method), X)

    def check():
        assert pickle.dumps(models[0]) == before
        getattr(models[0], method)(X)
        assert_same_bits(fitted_values(models[0]), expected)

    before = pickle.dumps(copy.deepcopy(original))
    prepare()()
    expected = fitted_values(models[0])
    assert_survives(prepare, 30, 15, check)


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(("job", "n_rows"), [("sssim", 300), ("SOM", 40_000)])
def test_ctrl_c_among_streamed_rows_and_large_results(job, n_rows):
    given = rows(n_rows)
    with clcluster.context(memory_limit="2MB"), warnings.catch_warnings(action="ignore"):
        expected = results(job, given)
        call = partial(results, job, given)
        assert_survives(lambda: call, 30, 0, lambda: assert_same_bits(call(), expected))


@pytest.mark.parametrize("name", sorted(set(ESTIMATORS) - {"MeanShift", "NearestNeighbors", "UMAP"}))  # which refuse it
def test_a_last_warning_that_is_raised_leaves_a_new_estimator_unfitted(name):
    model = estimator(name)
    before = pickle.dumps(model)
    raised = pytest.raises(UserWarning, match="memory limit of 1,000 bytes")
    with clcluster.context(memory_limit=1000), warnings.catch_warnings(action="error"), raised:
        model.fit(X)
    assert pickle.dumps(model) == before

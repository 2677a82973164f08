"""The installed scikit-learn's own test files, with clcluster's classes swapped in; and its import paths."""

import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

import clcluster
from clcluster.cluster import get_bin_seeds, kmeans_plusplus
from tests.fits import blobs
from tests.processes import anywhere

FILES = {
    "mixture": ("gaussian_mixture", "bayesian_mixture", "mixture"),
    "cluster": ("k_means", "mean_shift"),
    "neural_network": ("rbm",),
}
# A run in which most tests were skipped would end with 0 too.
FEWEST_PASSED = {"mixture": 75, "cluster": 250, "neural_network": 15}


@pytest.mark.thorough
@pytest.mark.doubles
@pytest.mark.parametrize("package", FILES)
def test_its_own_tests(package, tmp_path):
    modules = [f"sklearn.{package}.tests.test_{name}" for name in FILES[package]]
    options = ["-q", "-p", "tests.sklearn_suite.swap", "-p", "no:cacheprovider", "--tb=short", "--pyargs"]
    environment = anywhere() | {"SKLEARN_RUN_FLOAT32_TESTS": "1"}
    command = [sys.executable, "-m", "pytest", *options, *modules]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.split(" passed")[-2].split()[-1]) >= FEWEST_PASSED[package]


@pytest.mark.parametrize("path", ["cluster", "mixture", "neighbors", "neural_network"])
def test_every_name_that_both_have_is_under_the_same_path(path):
    shared = set(import_module(f"sklearn.{path}").__all__) & set(clcluster.__all__)
    assert shared
    assert all(getattr(getattr(clcluster, path), name) is getattr(clcluster, name) for name in shared)


@pytest.mark.parametrize("fewest", [1, 20, 10_000])
def test_bin_seeds(fewest):
    X = blobs(dtype=np.float64)
    assert_allclose(get_bin_seeds(X, 1.5, fewest), sklearn.cluster.get_bin_seeds(X, 1.5, fewest).reshape(-1, 3))


@pytest.mark.parametrize("limit", [None, "400KB"], ids=["held", "sampled"])
def test_seeds_are_the_rows_at_their_indices(limit):
    X = blobs(60_000)
    X[40_000:] += 1000
    with clcluster.context(memory_limit=limit):
        centres, indices = kmeans_plusplus(X, 2, random_state=0)
        assert_array_equal(centres, X[indices])
        assert sorted(indices >= 40_000) == [False, True]
        X[31_001, 1] = np.nan
        with pytest.raises(ValueError, match="NaN"):
            kmeans_plusplus(X, 2, random_state=0)

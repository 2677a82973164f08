"""Edges and neighbours are exactly those of the dense matrix."""

import re

import numpy as np
import pytest

from clcluster import context, sssim, sssim_edges, sssim_neighbors
from clcluster.runtime import force_profile
from clcluster.similarity import edges
from tests.processes import run_on_two_devices
from tests.reference import BIG_GPU
from tests.similarity.reference import UNDEFINED_IS_EXPECTED, assert_edges_of, assert_neighbors_of, genes

pytestmark = UNDEFINED_IS_EXPECTED


def check_selections(X, ks=(1, 7), **settings):
    dense = sssim(X, undefined=np.nan, **settings)
    for threshold in (0, 0.6, 0.75, np.sort(dense, axis=None)[len(X)], 1):
        assert_edges_of(dense, threshold, sssim_edges(X, threshold, **settings))
    for k in (*ks, len(X) - 1):
        assert_neighbors_of(dense, k, sssim_neighbors(X, k, **settings))


@pytest.mark.parametrize("limit", [None, 1 << 20], ids=["one block", "many blocks"])
@pytest.mark.parametrize("settings", [{}, {"reference": "rms", "precision": "double"}], ids=["single", "double rms"])
def test_selections_are_the_dense_matrixs(settings, limit):
    with context(memory_limit=limit):
        check_selections(genes(301, 9), **settings)


@pytest.mark.parametrize(
    ("n_genes", "limit"),
    [pytest.param(1100, None, marks=[pytest.mark.thorough, pytest.mark.optimised]), (301, 1 << 20)],
)
def test_a_gpus_selections(n_genes, limit):
    with force_profile(**BIG_GPU), context(memory_limit=limit):
        check_selections(genes(n_genes, 9), ks=(1, 50, 200))


@pytest.mark.parametrize("profile", [{}, BIG_GPU], ids=["own", "gpu"])
def test_ties_go_to_the_lower_index(profile):
    counts = np.random.default_rng(0).integers(3, size=(200, 4))
    with force_profile(**profile), context(memory_limit=1 << 20):
        check_selections(counts)


def test_a_threshold_between_two_singles_is_compared_as_numpy_does():
    X = genes(20, 9)
    dense = sssim(X, undefined=np.nan)
    just_above = float(dense[0, 1]) + 1e-12
    assert sssim_edges(X, just_above)[0, 1] == dense[0, 1]
    assert sssim_edges(X, np.float64(just_above))[0, 1] == 0
    for threshold in (just_above, np.float64(just_above)):
        assert_edges_of(dense, threshold, sssim_edges(X, threshold))


def test_undefined_genes_have_no_edges_or_neighbours():
    X = np.array([[1, 2, 4, 3], [5, 5, 5, 5], [0, 0, 0, 0], [2, 4, 8, 6], [1, np.nan, 2, 3]], np.float32)
    assert sssim_edges(X, 0, missing="skip").todok().keys() == {(0, 3)}
    scores, indices = sssim_neighbors(X, 2, missing="skip")
    assert indices.tolist() == [[3, -1], [-1, -1], [-1, -1], [0, -1], [-1, -1]]
    np.testing.assert_array_equal(scores, np.where(indices < 0, np.nan, 1))
    assert sssim_edges(X[1:3], 0).nnz == 0


def test_too_many_edges_are_refused_with_their_count(monkeypatch):
    X = np.random.default_rng(0).normal(size=(400, 9)).astype(np.float32)
    count = sssim_edges(X, 0.5).nnz
    monkeypatch.setattr(edges, "available_memory", lambda: 100_000)
    with pytest.raises(MemoryError, match=rf"0\.5 keeps {count:,} edges.*memory for 5,000\. Raise the threshold"):
        sssim_edges(X, 0.5)
    with context(memory_limit=1 << 20), pytest.raises(MemoryError, match="among the first") as early:
        sssim_edges(X, 0.5)
    estimate = re.search(r"about ([\d,]+) edges", str(early.value))[1]
    assert int(estimate.replace(",", "")) == pytest.approx(count, rel=0.1)
    assert 0 < sssim_edges(X, 0.8).nnz < 5000


def test_edges_that_just_fit_are_fetched_after_the_count(monkeypatch):
    X = genes(400, 9)
    dense = sssim(X, undefined=np.nan)
    monkeypatch.setattr(edges, "available_memory", lambda: 20 * np.count_nonzero(np.triu(dense >= 0.5, 1)))
    with context(memory_limit=1 << 20):
        assert_edges_of(dense, 0.5, sssim_edges(X, 0.5))


@pytest.mark.thorough
def test_two_devices_give_what_one_does(pocl):
    run_on_two_devices(check_two_devices, pocl)


def check_two_devices(platform):
    both = [f"{platform}:0", f"{platform}:1"]
    for X in (genes(150, 9), genes(10, 9)):  # the second is one block
        np.testing.assert_array_equal(sssim(X, device=both), sssim(X, device=both[0]))
        np.testing.assert_array_equal(sssim(X, X[:40], device=both), sssim(X, X[:40], device=both[0]))
        check_selections(X, device=both)

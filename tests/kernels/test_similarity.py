"""The similarity kernels in their GPU and CPU forms, on cases small enough for a simulator."""

import numpy as np
import pyopencl.array as cl_array
import pytest

from clcluster import context, sssim, sssim_edges, sssim_neighbors
from clcluster.runtime import force_profile
from tests.similarity.reference import (
    UNDEFINED_IS_EXPECTED,
    assert_edges_of,
    assert_neighbors_of,
    genes,
    reference_scores,
)

pytestmark = [pytest.mark.kernels, UNDEFINED_IS_EXPECTED]

GPU, CPU = {"kind": "gpu", "compute_units": 1}, {"kind": "cpu", "compute_units": 1}
CASES = {
    "large gpu": (GPU | {"many_registers": True}, "single", "first"),
    "gpu without doubles": (GPU | {"fp64": False, "max_group_size": 32}, "single", "rms"),
    "gpu in double": (GPU | {"max_group_size": 32, "local_memory": 4 << 10}, "double", "rms"),
    "small cpu": (CPU | {"many_registers": False}, "single", "first"),
    "large cpu": (CPU | {"many_registers": True}, "double", "rms"),
}


@pytest.fixture(params=CASES)
def settings(request):
    profile, precision, reference = CASES[request.param]
    with force_profile(**profile):
        yield {"precision": precision, "reference": reference, "missing": "skip"}


def test_scores_edges_and_neighbours(settings):
    X = genes(35, 4)
    X[7, 2] = np.nan
    dense = sssim(X, undefined=np.nan, **settings)
    expected = reference_scores(X, None, settings["reference"], np.nan)
    np.testing.assert_allclose(dense, expected, rtol=0, atol=1e-5 if settings["precision"] == "single" else 1e-12)
    assert_edges_of(dense, 0.6, sssim_edges(X, 0.6, **settings))
    assert_neighbors_of(dense, 3, sssim_neighbors(X, 3, **settings))


def test_several_runs_of_steps_into_an_array_on_the_device(settings, queue):
    X = genes(6, 67 if settings["precision"] == "single" else 11)
    out = cl_array.empty(queue, (6, 3), np.float32 if settings["precision"] == "single" else np.float64)
    expected = reference_scores(X, X[:3], settings["reference"])
    np.testing.assert_allclose(sssim(X, X[:3], out, **settings).get(), expected, rtol=0, atol=1e-5)


@pytest.mark.doubles
def test_a_gpus_group_takes_several_rounds_and_blocks():
    """Groups of 2 take 16 columns in a round, and move a list of 5 in three steps."""
    X = genes(40, 3)
    with force_profile(**GPU, max_group_size=2, max_allocation=16 << 10), context(memory_limit=80 << 10):
        dense = sssim(X, undefined=np.nan)
        np.testing.assert_allclose(dense, reference_scores(X, undefined=np.nan), rtol=0, atol=1e-5)
        assert_edges_of(dense, 0.6, sssim_edges(X, 0.6))
        assert_neighbors_of(dense, 5, sssim_neighbors(X, 5))

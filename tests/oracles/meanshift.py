import numpy as np
from scipy.spatial.distance import cdist

from clcluster import MeanShift, estimate_bandwidth
from clcluster.runtime import select
from tests.meanshift.reference import mean_shift
from tests.oracles.case import assert_least, assert_within, extent


def _seen(case):
    """Integers are computed in double precision, where the device has it."""
    return case.seen(exact_integers=all(device.fp64 for device in select()))


def check_mean_shift(case, kernel):
    (X, eps), w = _seen(case), case.w
    diameter = np.linalg.norm(np.ptp(X, axis=0)) or extent(X)
    cutoff = 0.37 * diameter
    bandwidth = cutoff / 2 if kernel == "gaussian" else cutoff
    settings = {"bandwidth": bandwidth, "kernel": kernel, "cutoff": cutoff, "max_iter": 0}
    model = MeanShift(precision=case.precision, **settings).fit(case.given, sample_weight=case.weights)

    # A squared distance may be a product about any row. A row at the edge may count or not, and pull that far.
    squared, squared_error = cdist(X, X, "sqeuclidean"), (X.shape[1] + 8) * eps * diameter**2
    pulls = w * np.exp(-squared / (2 * bandwidth**2)) if kernel == "gaussian" else w
    doubtful = ((np.abs(squared - cutoff**2) <= squared_error) * pulls).sum(1)
    certain = ((squared < cutoff**2 - squared_error) * pulls).sum(1)
    edges = 2 * cutoff * np.minimum(doubtful / np.maximum(certain, 1e-300), 1)
    summing = (len(X) / 2 + 8) * eps + (kernel == "gaussian") * squared_error / bandwidth**2
    expected = X[0] + mean_shift(X - X[0], sample_weight=w, **settings).points_
    terms = np.maximum(np.abs(X).max(0), diameter) if kernel == "flat" else diameter  # flat sums are about 0
    assert_within(model.points_, expected, edges[:, None] + summing * terms + eps * np.abs(expected), "points_")

    # The centres are ends, more than a bandwidth apart, and within one of every end that can found a cluster.
    centres, ends = model.cluster_centers_.astype(np.float64), model.points_.astype(np.float64)[w > 0]
    to_ends, between = cdist(centres, ends, "sqeuclidean"), cdist(centres, centres, "sqeuclidean")
    assert not to_ends.min(1).any()
    assert (to_ends.min(0) <= bandwidth**2 + squared_error).all()
    assert (between[np.triu_indices(len(centres), 1)] > bandwidth**2 - squared_error).all()
    table = cdist(X, centres)
    for what, labels in ("labels_", model.labels_), ("predict", model.predict(case.given)):
        assert_least(labels, table, 2 * (X.shape[1] + 4) * eps * table, what)


def check_bandwidth(case):
    """The k-th distance moves no more than any distance does, so ties do not matter."""
    X, eps = _seen(case)
    rows = np.repeat(X, case.w.astype(int), axis=0)
    nth = max(1, int(len(rows) * 0.3)) - 1
    expected = np.average(np.partition(cdist(X, rows), nth)[:, nth], weights=case.w)
    found = estimate_bandwidth(case.given, sample_weight=case.weights, precision=case.precision)
    assert_within(found, expected, (X.shape[1] + 16) * eps * expected, "estimate_bandwidth")

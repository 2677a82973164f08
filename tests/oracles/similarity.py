import numpy as np
from scipy.ndimage import correlate1d

from clcluster import sssim, sssim_edges, sssim_neighbors
from tests.oracles.case import assert_within
from tests.similarity.reference import assert_edges_of, assert_neighbors_of, reference_scores, units_of

_CUT_OFF = 1e-5


def _bounds(X, Y, reference, eps):
    """A step's term is a ratio of differences of slopes, and counts only if its span reaches the cut-off."""
    with np.errstate(all="ignore"):
        steps = [np.diff(genes) for genes in (X, Y)]
        units = [units_of(d, reference) for d in steps]
        a, b = (np.nan_to_num(d / unit, posinf=0, neginf=0) for d, unit in zip(steps, units, strict=True))

    def window(values):
        return correlate1d(values, np.ones(3), mode="constant")

    a, n_steps, found = a[:, None], a.shape[1], []
    errors = (n_steps / 2 * (reference == "rms") * (eps < 1e-10) + 8) * eps * window(np.abs(a) + np.abs(b))
    for other in (b,) if reference == "first" else (b, -b):
        mean = window(a + other) / window(np.full(n_steps, 2.0))
        spans = 2 * np.maximum(np.abs(mean - a), np.abs(mean - other))
        certain, doubtful = spans > _CUT_OFF + errors, np.abs(spans - _CUT_OFF) <= errors
        terms = certain * 2 * errors / np.maximum(spans - errors, _CUT_OFF) + doubtful
        found.append(terms.sum(2) / np.maximum(certain.sum(2), 1) + (n_steps + 4) * eps)
    return np.max(found, axis=0)


def check_similarity(case, reference):
    """Slopes are taken in double precision, so the rows are not rounded first."""
    X, eps = case.values.astype(np.float64), case.seen()[1]
    settings = {"reference": reference, "missing": "skip", "precision": case.precision}
    some = np.unique(np.linspace(0, len(X) - 1, 7).astype(int))
    scaled = np.ldexp(X, -np.frexp(np.abs(np.nan_to_num(X)).max(1, keepdims=True))[1])  # keeps squares in range
    expected = reference_scores(scaled[some], scaled, reference, undefined=-1)
    bounds = _bounds(scaled[some], scaled, reference, eps) * (expected >= 0)

    dense = np.asarray(sssim(case.given, undefined=np.nan, **settings))
    assert_within(np.nan_to_num(dense[some], nan=-1), expected, bounds, "sssim")
    np.testing.assert_array_equal(dense, dense.T)
    across = sssim(case.values[some], case.given, undefined=-1, **settings)
    assert_within(across, expected, bounds, "sssim with Y")
    assert_edges_of(dense, 0.8, sssim_edges(case.given, 0.8, **settings))
    if k := min(3, len(X) - 1):
        assert_neighbors_of(dense, k, list(map(np.asarray, sssim_neighbors(case.given, k, **settings))))

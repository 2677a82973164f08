"""Score the outliers: rows that the E-step cannot, being too large to load or too far from every component.

The E-step gives such a row a placeholder, and reports it. Here it is scaled down by a power of two and measured again,
so one outlier changes no other row's result, and the E-step's kernels need no care for it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcluster.mixture.model import Floats, Model
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.profile import ceil_div
from clcluster.shards import Shards
from clcluster.shards.magnitudes import pieces_of


class OutlierScores(NamedTuple):
    rows: NDArray[np.int64]
    log_densities: Floats
    """These are -inf only beyond the range of double precision."""
    probabilities: Floats


def rescore(shards: Shards, model: Model, rows: NDArray[np.int64]) -> Iterator[OutlierScores]:
    """These rows, in order, and as many at a time as the host can hold."""
    for piece in pieces_of(range(len(rows)), max(model.means.shape)):
        values = shards.take_unrounded(rows[piece])
        exponents = np.frexp(np.maximum(np.abs(values).max(axis=1), np.abs(model.means).max()))[1][:, None]
        with np.errstate(under="ignore"):
            scaled = np.ldexp(values, -exponents).astype(shards.dtype)
        distances = shards.once(_scaled_distances, model, scaled, exponents.astype(np.int32))
        yield OutlierScores(rows[piece], *_softmax(model, distances, exponents))


def _softmax(model: Model, distances: Floats, exponents: NDArray[np.integer]) -> tuple[Floats, Floats]:
    """Scores are taken relative to the nearest component's, so probabilities add up to 1 even at a density of 0."""
    distances = np.where(model.weights > 0, distances, np.inf)
    nearest = distances.min(axis=1, keepdims=True)
    with np.errstate(over="ignore", under="ignore"):
        scores = model.log_constants - np.ldexp((distances - nearest) * (distances + nearest), 2 * exponents - 1)
        row_max = scores.max(axis=1, keepdims=True)
        terms = np.exp(scores - row_max)
        sums = terms.sum(axis=1, keepdims=True)
        return (row_max + np.log(sums) - np.ldexp(nearest, exponents) ** 2 / 2)[:, 0], terms / sums


def _scaled_distances(
    session: Session, model: Model, scaled: NDArray[np.floating], exponents: NDArray[np.int32]
) -> Floats:
    dtype, (n_components, n_features), size = scaled.dtype, model.means.shape, model.factors[0].size
    kernel = session.kernel("mixture/outlier_distances", dtype)
    means, factors = (session.write(name, getattr(model, name).astype(dtype)) for name in ("means", "factors"))
    parameters = (n_features, means, factors, size if len(model.factors) > 1 else 0, model.full)
    out = np.empty((len(scaled), n_components))
    step = SEGMENT * session.profile.segments_per_launch(64 * n_components * size, n_components * dtype.itemsize)
    for start in range(0, len(out), step):
        rows = slice(start, start + step)
        given = (session.write("outliers", scaled[rows]), session.write("exponents", exponents[rows]), len(out[rows]))
        distances = session.buffer("outlier distances", out[rows].size * dtype.itemsize)
        groups = (ceil_div(len(out[rows]), kernel.group_size), n_components)
        kernel(session.queue, groups, *given, *parameters, distances)
        session.download(distances, dtype, out[rows])
    return out

"""Draw rows from a mixture, on the device."""

import numpy as np
from numpy.typing import NDArray

from clcluster.mixture.model import Floats
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.profile import ceil_div


def draw_rows(
    session: Session,
    dtype: np.dtype[np.floating],
    means: Floats,
    covariances: Floats,
    counts: NDArray[np.int64],
    seed: int,
) -> Floats:
    """counts[k] rows from each component k, in that order."""
    n_features, full = means.shape[1], covariances.ndim == 3
    roots = np.linalg.cholesky(covariances) if full else np.sqrt(covariances)
    parameters = (
        session.write("ends", counts.cumsum().astype(np.uint64)),
        len(counts),
        n_features,
        session.write("means", means.astype(dtype)),
        session.write("roots", roots.astype(dtype)),
        roots[0].size if len(roots) > 1 else 0,
        full,
    )
    kernel, row_bytes = session.kernel("mixture/sample", dtype), n_features * dtype.itemsize
    out = np.empty((counts.sum(), n_features))
    step = SEGMENT * session.profile.segments_per_launch(8 * roots[0].size + 512 * n_features, row_bytes)
    for start in range(0, len(out), step):
        piece = out[start : start + step]
        drawn = session.buffer("drawn", len(piece) * row_bytes)
        kernel(session.queue, ceil_div(len(piece), kernel.group_size), seed, start, len(piece), *parameters, drawn)
        session.download(drawn, dtype, piece)
    return out

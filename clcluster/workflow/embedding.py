"""A study's rows on a UMAP. A large study's is fitted to a sample that keeps rare clusters, and the rest are placed."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from clcluster.core.columns import Named
from clcluster.core.types import Integers
from clcluster.estimator.fitted import with_dropped
from clcluster.estimator.tables import set_preparation
from clcluster.workflow import distributed

if TYPE_CHECKING:
    from clcluster.workflow.study import Study

MAX_ROWS = 100_000
_GOLDEN_STEP = 0x9E3779B9  # 2^32 / the golden ratio: its multiples spread evenly, and never fall into a short cycle
_RARE_ROWS = 500  # enough to make an island of their own


def embed(study: "Study", clusters: Integers, umap: Any, max_rows: int) -> tuple[Any, NDArray[np.float32]]:
    """The fitted estimator, and each row's place. A row with a missing value has NaN."""
    missing = np.asarray(np.isnan(study.values).any(axis=1)) if study.preparation.allow_missing else None
    values = study.values
    if missing is not None and missing.any():
        values, clusters = values[~missing], clusters[~missing]
    else:
        missing = None
    if hasattr(umap, "embedding_"):
        return umap, with_dropped(np.asarray(umap.transform(Named(values, study.titles))), missing)
    if len(clusters) < 2:
        raise ValueError(f"a UMAP needs 2 rows without missing values, and {study.origin} has {len(clusters)}")

    chosen, umap = stratified_sample(clusters, max_rows), clone(umap)
    is_whole = len(chosen) == len(clusters)
    sample = values if is_whole else values[chosen]
    umap.set_params(n_neighbors=min(umap.n_neighbors, len(chosen)))
    umap = distributed.fit_on_a_worker(umap, sample) if study.on_dask else umap.fit(Named(sample, study.titles))
    places = umap.embedding_ if is_whole else np.asarray(umap.transform(Named(values, study.titles)))
    set_preparation(umap, study.preparation.without_metaclusters())
    return umap, with_dropped(places, missing)


def stratified_sample(clusters: Integers, max_rows: int) -> NDArray[np.intp]:
    """About `max_rows` rows, ascending. Each cluster first gets up to 500, and the rest go by the clusters' sizes.

    Where clusters are so many that this would take over half of the sample, each first gets fewer.
    """
    if len(clusters) <= max_rows:
        return np.arange(len(clusters))
    sizes = np.bincount(clusters + 1)  # the unassigned rows, with -1, are one more
    firsts = np.minimum(sizes, min(_RARE_ROWS, max_rows / 2 / np.count_nonzero(sizes)))
    quotas = firsts + (sizes - firsts) * (max_rows - firsts.sum()) / (sizes - firsts).sum()
    chances = quotas / np.maximum(sizes, 1)
    # Not random numbers, which would follow the rows of a file that was itself drawn with the same seed.
    fractions = np.arange(len(clusters), dtype=np.uint32) * np.uint32(_GOLDEN_STEP) / np.float32(2**32)
    return np.flatnonzero(fractions < chances[clusters + 1])
